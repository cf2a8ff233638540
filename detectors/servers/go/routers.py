"""The routers of net/http, gin, echo, chi, gorilla/mux, fiber and httprouter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Self

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of_path
from detectors.engine.reading import flatten, made_by
from detectors.engine.text import concatenate, is_text, parts_of
from detectors.engine.values import Function, Items, Model, Native, Symbol, Unknown, Value
from detectors.routing.routers import NO_PREFIX, VERBS, Dialect, Middleware, Mount, Route, Router, Use
from detectors.servers.go import dialects
from detectors.servers.go.handlers import Wrapped, Wrappers, methods_served
from detectors.servers.verbs import methods_in

PATTERN_START = re.compile(r"(?:([A-Z]+)\s+)?(?:[\w.-]+(?=/))?")
FILE_SERVER = re.compile(r"http\.(FileServer|NotFound)")


class GoRouter(Router):
    """Has `GET(path, ...)` and its like, `Handle(method, path, ...)`, `Group(prefix, ...)` and `Use(...)`."""

    style: ClassVar[Dialect]
    middleware_wraps: ClassVar[bool] = True
    """Whether a middleware is a function from handler to handler, rather than one more handler."""
    handler_comes_last: ClassVar[bool] = False

    def __init__(self, wrappers: Wrappers, place: SourceLocation) -> None:
        super().__init__(wrappers.scan, self.style, place)
        self.wrappers = wrappers

    def invoke(self, method: str, call: Call) -> Value | None:
        if method.lower() in VERBS and len(call.held) > 1:
            self.route([VERBS[method.lower()]], call.arguments[0], call.arguments[1:], call)
        elif method in ("Handle", "Add", "Match", "Method", "MethodFunc", "HandlerFunc", "Handler") and call.held[2:]:
            self.route(methods_in(call.arguments[0]), call.arguments[1], call.arguments[2:], call)
        elif method in ("StaticFile", "File") and call.held:
            self.route(["GET"], call.arguments[0], [], call)
        elif method in ("Use", "Pre"):
            self.add(Use(self.middleware(call.arguments, call)))
        elif method in ("Group", "Route") and call.held:
            return self.group(call.arguments[0], call.arguments[1:], call)
        else:
            return None
        return self

    def member(self, name: str) -> Value | None:
        if name in ("Handle", "HandleFunc", "Add", "Method") or name.lower() in VERBS:
            # As a value that can be handed on, as in `notes.Register(api.Handle)`.
            return Native(partial(self.invoke, name), name)
        return self if name == "RouterGroup" else None

    def middleware(self, values: Sequence[Value], call: Call) -> list[Middleware]:
        return [self.wrappers.middleware(one, call.place, wraps=self.middleware_wraps) for one in flatten(values)]

    def group(self, prefix: Value, middleware: Sequence[Value], call: Call) -> Self:
        inner = type(self)(self.wrappers, call.place)
        self.add(Mount(inner, prefix, self.middleware(middleware, call)))
        return inner

    def nest(self, prefix: Value, declare: Value | None, call: Call) -> Self:
        """A group whose routes a function declares."""
        inner = self.group(prefix, [], call)
        if isinstance(declare, Function):
            self.scan.ev.call(declare, [inner], at=call)
        return inner

    def route(self, methods: list[str], path: Value, handlers: list[Value], call: Call) -> list[Route]:
        handler = handlers.pop(-1 if self.handler_comes_last else 0) if handlers else Unknown()
        before, routes = self.middleware(handlers, call), []
        peeled = self.wrappers.peel(Wrapped(handler), call.place) if self.middleware_wraps else [Wrapped(handler)]
        for found in list(peeled) or [Wrapped(Unknown())]:
            if isinstance(found.core, Router):
                self.delegate(path, found, call)
            elif not _serves_files(found.core):
                served = methods_served(self.scan, found.core) if methods == ["ANY"] else methods
                routes.append(Route(served, path, place_of_path(call, path), found.core, [*before, *found.middleware]))
                self.add(routes[-1])
        return routes

    def delegate(self, path: Value, found: Wrapped, call: Call) -> None:
        """Another router gets the requests under a path, and sees that path unless it is stripped."""
        assert isinstance(found.core, Router)
        between = self.group(NO_PREFIX, [], call)
        between.add(Use(list(found.middleware), path))
        between.add(Mount(found.core, found.prefix, sees_whole_path=found.core.dialect is not dialects.CHI))

    def mount(self, prefix: Value, handler: Value, call: Call) -> None:
        for found in self.wrappers.peel(Wrapped(handler), call.place):
            if isinstance(found.core, Router):
                # Only a router of the same library learns where it is mounted.
                is_kin = found.core.dialect is self.dialect and found.prefix == NO_PREFIX
                self.add(Mount(found.core, prefix if is_kin else found.prefix, list(found.middleware)))


def _serves_files(handler: Value) -> bool:
    if isinstance(handler, Symbol) and FILE_SERVER.match(handler.path):
        return True
    call = made_by(handler)
    return call is not None and any(map(_serves_files, call.arguments))


def _method_and_path(pattern: Value) -> tuple[str, Value]:
    """From a pattern such as `GET example.com/orders/{$}`."""
    first, *rest = parts_of(pattern)
    method = "ANY"
    if isinstance(first, str) and (start := PATTERN_START.match(first)):
        method, first = start[1] or method, first[start.end() :]
    return method, concatenate(part.removesuffix("{$}") if isinstance(part, str) else part for part in (first, *rest))


class ServeMux(GoRouter):
    style = dialects.NET_HTTP

    def invoke(self, method: str, call: Call) -> Value | None:
        if method not in ("Handle", "HandleFunc") or len(call.held) != 2:
            return None
        for pattern in flatten([call.arguments[0]]):
            verb, path = _method_and_path(pattern)
            self.route([verb], path, [call.arguments[1]], call)
        return self


class Chi(ServeMux):
    style = dialects.CHI

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "With":
            return self.group(NO_PREFIX, call.arguments, call)
        if method in ("Route", "Group") and call.held:
            return self.nest(call.arguments[0] if method == "Route" else NO_PREFIX, call.argument(-1), call)
        if method == "Mount" and len(call.held) == 2:
            self.mount(call.arguments[0], call.arguments[1], call)
        return super().invoke(method, call) or GoRouter.invoke(self, method, call)


class RouteGroup(ServeMux):
    """go-pkgz/routegroup, which adds groups and middleware to the standard router."""

    style = dialects.ROUTEGROUP

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "Mount" and call.held:
            return self.group(call.arguments[0], [], call)
        if method in ("Group", "With"):
            return self.group(NO_PREFIX, call.arguments, call)
        if method == "Route":
            return self.nest(NO_PREFIX, call.argument(0), call)
        return GoRouter.invoke(self, method, call) if method == "Use" else super().invoke(method, call)


class Gin(GoRouter):
    style = dialects.GIN
    middleware_wraps = False
    handler_comes_last = True


class Echo(GoRouter):
    style = dialects.ECHO


class HttpRouter(GoRouter):
    style = dialects.HTTPROUTER


class Fiber(Gin):
    style = dialects.FIBER

    def middleware(self, values: Sequence[Value], call: Call) -> list[Middleware]:
        return [self.wrappers.awaiting_next(one) for one in super().middleware(values, call)]

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "Route" and call.held:
            return self.nest(call.arguments[0], call.argument(1), call)
        if method not in ("Use", "Mount"):
            return super().invoke(method, call)
        given = call.arguments
        prefix = given.pop(0) if given and is_text(given[0]) else NO_PREFIX
        for value in given:
            self.add(Mount(value, prefix) if isinstance(value, Router) else Use(self.middleware([value], call), prefix))
        return self


class Gorilla(GoRouter):
    style = dialects.GORILLA

    def invoke(self, method: str, call: Call) -> Value | None:
        if method in ("StrictSlash", "SkipClean", "UseEncodedPath"):
            return self
        return super().invoke(method, call) if method == "Use" else GorillaRoute(self).invoke(method, call)


class GorillaRoute(Model):
    """A route that is built up call by call, in any order."""

    def __init__(self, router: Gorilla) -> None:
        self._router = router
        self._path: Value = NO_PREFIX
        self._methods = ["ANY"]
        self._routes: list[Route] = []

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "Subrouter":
            return self._router.group(self._path, [], call)
        if method in ("Path", "PathPrefix", "Handle", "HandleFunc") and call.held:
            self._path = concatenate([self._path, call.arguments[0]])
        if method in ("Handle", "HandleFunc", "Handler", "HandlerFunc") and call.held:
            self._routes = self._router.route(self._methods, self._path, call.arguments[-1:], call)
        if method == "Methods":
            self._methods = methods_in(Items(call.arguments))
            for route in self._routes:
                route.methods = self._methods
        return self if method else None
