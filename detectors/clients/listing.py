"""Turns the requests that were seen into endpoints, and sets those to other people's servers apart."""

import re
from collections import defaultdict
from urllib.parse import urlsplit

from detectors.clients.addresses import Address
from detectors.clients.choosing import most_telling, with_verbs
from detectors.clients.descriptions import with_descriptions_placed
from detectors.clients.hosts import Hosts
from detectors.clients.payloads import Payloads
from detectors.clients.sent import Requests, Route, Sent, inner_routes
from detectors.engine.call import Context, SourceLocation
from detectors.engine.values import Function
from detectors.framework import Scan
from detectors.model import Endpoint, JsonSchema, Parameter, ThirdPartyCall

MAX_CALLERS = 8
MIN_BASE_URL_SCORE = 50
"""A URL that scores less is seldom the API's."""
# Webhooks and bots carry their secret in the path.
TOKEN_SEGMENT = re.compile(r"(?<=/)(?=[^/{]*\d)[^/{]{20,}")
TRANSPORT_HEADERS = {"accept", "content-type", "content-length", "authorization", "cookie", "user-agent"}


def list_client_calls(scan: Scan) -> None:
    """Adds to the inventory, which already holds the server's routes."""
    _Listing(scan).run()


class _Listing:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._payloads = Payloads(scan)
        self._endpoints: dict[tuple[str, str, str], Endpoint] = {}
        self._third_party: dict[tuple[str, str], ThirdPartyCall] = {}
        self._is_listed: dict[SourceLocation, bool] = defaultdict(bool)
        callees = [frame.callee for sent in scan.shared(Requests) for frame in sent.frames if frame.name]
        self._called = {callee.definition for callee in callees if isinstance(callee, Function)}
        self._through: dict[Route, list[Sent]] = defaultdict(list)

    def run(self) -> None:
        scan = self._scan
        for sent in scan.shared(Requests):
            for route in inner_routes(sent.route):
                self._through[route].append(sent)
        kept = most_telling(with_descriptions_placed(scan.shared(Requests)))
        hosts = Hosts(scan, kept)
        for sent in sorted(kept, key=_precedence):
            with scan.ev.guarded(Context(), sent.call.scope.module.file, sent.call.node.line):
                self._add(sent, kept[sent], hosts)
        for (file, line), is_listed in self._is_listed.items():
            if not is_listed:
                scan.project.skip(file, "a request whose path is computed", line)
        if not scan.inventory.endpoints and self._endpoints:
            scan.inventory.base_paths += self._unused_base_paths()
        scan.inventory.endpoints += self._endpoints.values()
        scan.inventory.third_party += self._third_party.values()

    def _unused_base_paths(self) -> list[str]:
        """The paths of the base URLs in a client's settings, where the calls were not seen to start with them."""
        from detectors.base_urls import base_urls_of  # a project with a server needs none of it

        candidates = [one for one in base_urls_of(self._scan.project) if one.score >= MIN_BASE_URL_SCORE]
        paths = dict.fromkeys(urlsplit(candidate.url).path for candidate in candidates)
        calls = [endpoint.path for endpoint in self._endpoints.values()]
        return [path for path in paths if sum(call.startswith(path + "/") for call in calls) <= len(calls) / 2]

    def _add(self, sent: Sent, addresses: list[Address], hosts: Hosts) -> None:
        if _start(sent).file in self._scan.project.installed:
            return
        known = [address for address in addresses if address.is_known]
        own = [address for address in known if hosts.is_own(address, sent)]
        foreign = [address for address in addresses if address.origin and not hosts.is_own(address, sent)] or known
        for address, verb in with_verbs(own or foreign, sent.verbs or ["ANY"]):
            file, line = sent.place(address)
            if own:
                new = Endpoint(kind="client", method=verb, path=address.path, file=file, line=line)
                self._add_endpoint(new, sent, address)
            else:
                url = (address.origin or "{host}") + TOKEN_SEGMENT.sub("{token}", address.path)
                self._third_party.setdefault((verb, url), ThirdPartyCall(method=verb, url=url, file=file, line=line))
        # A branch of a wrapper that none of its callers takes hides nothing.
        is_idle_branch = sent.root is not None and sent.root.definition in self._called
        if addresses:
            self._is_listed[_start(sent)] |= bool(own or foreign or is_idle_branch)

    def _add_endpoint(self, new: Endpoint, sent: Sent, address: Address) -> None:
        new.app, new.framework = self._scan.project.app_of(new.file), sent.library
        new.handler = sent.handler or (sent.root.name if sent.root else "")
        new.open_prefix = ".." if address.climbs else ""
        new.confidence = "high" if sent.verbs and not address.climbs else "low"
        new.parameters = [
            Parameter(
                name=name, location="path", required=True, schema=self._payloads.schema(hole) or {"type": "string"}
            )
            for name, hole in address.holes.items()
        ]
        endpoint = self._endpoints.setdefault((new.app, new.method, address.shape), new)
        # The callers of a complete function add nothing to its path, but may know what it sends.
        for one in (sent, *self._through[sent.route][:MAX_CALLERS]):
            self._add_inputs(endpoint, one, address)

    def _add_inputs(self, endpoint: Endpoint, sent: Sent, address: Address) -> None:
        query: dict[str, JsonSchema] = {name: {} for name in address.query}
        for given in (*address.query_holes, sent.query):
            query |= self._payloads.fields(given)
        headers = [name for name in self._payloads.fields(sent.headers) if name.lower() not in TRANSPORT_HEADERS]
        inputs = [Parameter(name=name, location="query", schema=schema) for name, schema in query.items()]
        inputs += [Parameter(name=name, location="header") for name in headers]
        known = {(one.location, one.name) for one in endpoint.parameters}
        endpoint.parameters += [one for one in inputs if (one.location, one.name) not in known]
        body = self._payloads.body(sent) if endpoint.method not in ("GET", "HEAD") else None
        bodies = filter(None, [endpoint.body, body])
        endpoint.body = max(bodies, key=lambda one: self._payloads.detail(one.schema), default=None)


def _precedence(sent: Sent) -> tuple[bool, bool, SourceLocation]:
    """An endpoint is placed by the first request for it. A wrapper's own closure is the least telling place."""
    return not sent.is_described, sent.root is not None and not sent.root.name, _start(sent)


def _start(sent: Sent) -> SourceLocation:
    """A callback that a file's top level hands to a library, such as an interceptor, is where its requests start."""
    is_callback = sent.root is None and not all(frame.name for frame in sent.frames)
    return (sent.frames[0] if sent.frames and not is_callback else sent.call).place
