"""A client calls a method and path that the server does not have."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from api_mcp.cases.choices import UNUSED_NUMBER
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Request
from api_mcp.paths import PARAMETER, parameter_names, segments, shape
from detectors.model import Endpoint, Inventory

CHECK = "client-server-drift"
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
    """The calls that no route fits. If none of a client's calls fits, it talks to another API and is left out."""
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


@dataclass
class ClientCall(Trial):
    """`attempt` is a GET for a call that reads, and otherwise an OPTIONS, since the call itself would write."""

    check = CHECK
    call: Endpoint
    options: Attempt | None
    control: Attempt | None
    """The same method as `attempt`, on a route that exists."""

    @property
    def endpoint(self) -> Endpoint:
        return self.call

    def judge(self, facts: Facts) -> Fault | None:
        answer = self.attempt.answer
        is_unknown = answer.unknown_route or answer.status == 404
        if self.attempt.request.method == "GET":
            # A route that the scan missed may say "no such object" in the words of "no such route".
            exists = is_unknown and self.options is not None and self.options.answer.status == 405
            is_missing = (answer.unknown_route or answer.status == 405) and not exists
            is_proven = True
        else:
            is_missing = self.call.method not in answer.headers.get("allow", "").upper()
            # OPTIONS tells routes apart only on a server that answers it differently for one that exists.
            is_proven = is_unknown and self.control is not None and self.control.answer.status != answer.status
        if not is_missing:
            return None
        likeness = ", as it does for a made-up path" if answer.unknown_route else ""
        return self.fault(
            {"the server's answer": self.attempt, "control: a route that exists": self.control},
            confirmed=is_proven,
            roles=[],
            title="A client calls a route that the server does not have",
            expected=f"The server has a route for {self.call.key}, because a client calls it.",
            observed=f"No route in the source fits, and the server answered {answer.request.method} "
            f"with {answer.status}{likeness}.",
        )


async def probe(facts: Facts, stray: StrayCall) -> list[Trial]:
    place = replace(stray.call, path=stray.prefix + stray.call.path)
    values = dict.fromkeys(parameter_names(place.path), 1)
    control = next(iter(facts.reads), None)
    if place.method in ("GET", "ANY"):
        attempt = await _send(facts, Request(place, values))
        needs_options = values and attempt.answer.unknown_route
        options = await _send(facts, Request(place, values, method="OPTIONS")) if needs_options else None
    else:
        # What the client calls its function, such as `deleteNote`, says nothing about an OPTIONS.
        # The ID is of nothing, in case a route that the scan missed acts on any method.
        unused = dict.fromkeys(values, UNUSED_NUMBER)
        attempt = options = await _send(facts, Request(replace(place, handler=""), unused, method="OPTIONS"))
        if control:
            control = await _send(facts, Request(control.endpoint, control.request.path_values, method="OPTIONS"))
    is_answered = attempt.answer.unknown_route or (is_conclusive(attempt) and attempt.answer.meaning != "refused")
    return [ClientCall(attempt, stray.call, options, control)] if is_answered else []


async def _send(facts: Facts, request: Request) -> Attempt:
    caller = next(iter(facts.identities), facts.anonymous)
    return await facts.send(request, caller, "does the server have the route that a client calls?", valid=False)
