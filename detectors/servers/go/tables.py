"""Structs that describe a route, such as `Route{Method: ..., Path: ..., Handler: ...}`."""

from collections.abc import Iterator, Sequence

from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.text import spell, string
from detectors.engine.values import Obj, Value
from detectors.routing.routers import Route, Router
from detectors.servers.go.handlers import is_handler
from detectors.servers.verbs import methods_in


def is_route_struct(call: Call) -> bool:
    return len(call.held) == 1 and isinstance(call.held[0], Obj) and {"Method", "Path"} <= call.held[0].fields.keys()


def unregistered(literals: Sequence[Call], routers: Sequence[Router]) -> Iterator[tuple[Call, list[str], Value, Value]]:
    """With the methods, path and handler of each that was not seen to reach a router, as when plug-ins supply them."""
    routes = (entry for router in routers for entry in router.entries if isinstance(entry, Route))
    served = {spell(route.path) for route in routes} if literals else set()
    for call in literals:
        path, handler = field_of(call.held[0], "Path"), field_of(call.held[0], "Handler", "HandlerFunc")
        written = string(path) or ""
        is_new = written.startswith("/") and not call.context.stale and not any(one.endswith(written) for one in served)
        if is_new and path and handler and is_handler(handler):
            yield call, methods_in(field_of(call.held[0], "Method")), path, handler
