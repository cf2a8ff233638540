"""Finds the calls in client code that no route of the server fits."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from api_mcp.paths import PARAMETER, segments, shape
from detectors.model import Endpoint, Inventory

_MAX_PREFIX = 3
_STATIC_FILE = re.compile(r"\.(json|html?|css|js|svg|png|txt|md|wasm)$")


class StrayCall(NamedTuple):
    call: Endpoint
    prefix: str
    """What the client's base URL adds in front, going by its other calls."""


class _Routes:
    """The server's routes as a client may write them: with or without the leading part that its base URL holds."""

    def __init__(self, inventory: Inventory) -> None:
        self._by_start: dict[tuple[int, str], list[tuple[str, list[str], Endpoint]]] = defaultdict(list)
        for route in (endpoint for endpoint in inventory.endpoints if endpoint.kind == "server"):
            parts = segments(shape(route.path))
            for skipped, part in enumerate(parts[: _MAX_PREFIX + 1]):
                prefix = "".join(f"/{each}" for each in parts[:skipped])
                if "{}" in part:
                    break
                self._by_start[len(parts) - skipped, _anchor(parts[skipped:])].append((prefix, parts[skipped:], route))

    def at(self, call: Endpoint) -> list[tuple[str, Endpoint]]:
        """Each with the prefix that the call leaves out."""
        parts = segments(shape(call.path))
        candidates = self._by_start.get((len(parts), _anchor(parts)), [])
        return [(prefix, route) for prefix, template, route in candidates if all(map(_can_match, template, parts))]


def _anchor(parts: list[str]) -> str:
    """The segments up to the first that names a resource."""
    for index, part in enumerate(parts):
        if not re.fullmatch(r"api|v\d+", part):
            return "/".join(parts[: index + 1]).lower()
    return "/".join(parts)


def _can_match(route_part: str, call_part: str) -> bool:
    return route_part.lower() == call_part.lower() or "{}" in route_part or "{}" in call_part


def stray_calls(inventory: Inventory) -> list[StrayCall]:
    """A client none of whose calls fits any route talks to another API, and is left out."""
    routes = _Routes(inventory)
    prefixes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    unserved: dict[tuple[str, str], Endpoint] = {}
    for call in inventory.endpoints:
        if call.kind != "client" or call.confidence == "low" or not _is_definite(call.path):
            continue
        found = routes.at(call)
        prefixes[_client_of(call)].update(sorted({prefix for prefix, _ in found})[:1])
        if not any("ANY" in (route.method, call.method) or route.method == call.method for _, route in found):
            unserved.setdefault((call.method, shape(call.path)), call)
    return [
        StrayCall(call, prefixes[_client_of(call)].most_common(1)[0][0])
        for call in unserved.values()
        if prefixes[_client_of(call)]
    ]


def _client_of(call: Endpoint) -> tuple[str, str]:
    return call.app, call.file.rpartition("/")[0].partition("/")[0]


def _is_definite(path: str) -> bool:
    """A computed part at the start, or inside a segment, may stand for anything."""
    parts = segments(path)
    is_plain = all("{" not in part or PARAMETER.fullmatch(part) for part in parts)
    return bool(parts) and "{" not in _anchor(parts) and is_plain and not _STATIC_FILE.search(path)
