"""Tells the project's own API from other people's."""

import re
from collections import defaultdict

from detectors.base_urls.addresses import is_local
from detectors.clients.addresses import PREFIX_SEGMENT, Address
from detectors.clients.sent import Sent
from detectors.framework import Scan

MANY = 5


class Hosts:
    def __init__(self, scan: Scan, requests: dict[Sent, list[Address]]) -> None:
        self._project = scan.project
        routes = scan.inventory.endpoints
        self._server_apps = {route.app for route in routes}
        self._served = {_resource(route.path) for route in routes}
        paths: dict[str, set[str]] = defaultdict(set)
        for addresses in requests.values():
            for address in addresses:
                if address.is_known:
                    paths[_site(address.origin)].add(address.shape)
        if routes:
            self._sites = {site for site, used in paths.items() if self._mostly_served(used)}
        else:
            most = max(map(len, paths.values()), default=0)
            self._sites = {site for site, used in paths.items() if len(used) == most or len(used) > max(most / 2, MANY)}

    def _mostly_served(self, paths: set[str]) -> bool:
        return sum(_resource(path) in self._served for path in paths) > max(len(paths) / 2, 1)

    def is_own(self, address: Address, sent: Sent) -> bool:
        if site := _site(address.origin):
            return site in self._sites
        # A server that is told a host at run time is seldom calling itself.
        in_server = self._project.app_of(sent.place(address).file) in self._server_apps
        return not (in_server and address.base) or _resource(address.path) in self._served


def _site(origin: str) -> str:
    """`shop.test` for `https://api.shop.test`. Empty for this machine."""
    host = re.sub(r"^\w+://|:[\d*]*$", "", origin)
    if not host or is_local(host.strip("[]")) or host[0].isdigit():
        return ""
    return ".".join(host.split(".")[-2:])


def _resource(path: str) -> str:
    """The first segment after any prefix such as `/api/v1`."""
    return next(
        (segment.lower() for segment in path.split("/") if segment and not PREFIX_SEGMENT.fullmatch(segment)), ""
    )
