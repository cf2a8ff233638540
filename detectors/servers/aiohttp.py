"""aiohttp's server."""

from __future__ import annotations

from functools import partial

from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import flatten, made_by
from detectors.engine.values import Function, Model, Symbol, Unknown, Value
from detectors.routing.routers import HTTP_METHODS, Dialect, Middleware, Router, Use
from detectors.servers.python.framework import PythonFramework, library_name
from detectors.servers.python.routers import ViewRouter
from detectors.servers.verbs import methods_in

AIOHTTP = Dialect(
    "aiohttp",
    inputs={
        "$0.json": "body",
        "$0.post": "form",
        "$0.query": "query",
        "$0.rel_url.query": "query",
        "$0.match_info": "path",
        "$0.headers": "header",
    },
    trailing_slash=True,
)
MIDDLEWARE = Dialect("aiohttp middleware", next_position=1)
# `web.get`, `@routes.get` and `router.add_get` take the same arguments.
DECLARATIONS = {*(method.lower() for method in HTTP_METHODS), "route", "view"}
ADDS = {f"add_{name}" for name in (*DECLARATIONS, "routes", "resource", "subapp")}


class Application(ViewRouter):
    """An application, its `router`, or a table of routes."""

    style = AIOHTTP

    def member(self, name: str) -> Value | None:
        return self if name == "router" else None

    def invoke(self, method: str, call: Call) -> Value | None:
        if method in DECLARATIONS and not self.is_app:
            return self.framework.decorator(call, partial(self._declare, method, call))
        if method == "add_resource":
            return Resource(self, call.argument(0, "path"))
        if method in ADDS:
            self.framework.defer(call, partial(self._add, method.removeprefix("add_"), call))
        return None

    def _add(self, kind: str, call: Call) -> None:
        if kind == "subapp":
            self.mount(call, call.argument(1, "subapp"), call.argument(0, "prefix"))
        elif kind != "routes":
            self._declare(kind, call)
        for entry in flatten([call.argument(0, "routes")] if kind == "routes" else []):
            if entry.name in DECLARATIONS and (declaration := made_by(entry)):
                self._declare(entry.name, declaration)
            elif entry.name != "static":
                self.mount(call, entry, None)

    def _declare(self, kind: str, call: Call, view: Value | None = None) -> None:
        start = int(kind == "route")
        methods = methods_in(call.argument(0, "method")) if start else ["ANY" if kind == "view" else kind.upper()]
        self.add_view(call, call.argument(start, "path"), view or call.argument(start + 1, "handler"), methods)

    def use(self, call: Call) -> None:
        functions = [one for one in flatten([call.argument(None, "middlewares")]) if isinstance(one, Function)]
        self.add(Use([Middleware(one, call.place, dialect=MIDDLEWARE) for one in functions]))


class Resource(Model):
    """One path, to which methods are added."""

    def __init__(self, application: Application, path: Value | None) -> None:
        self._application = application
        self._path = path

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "add_route":
            self._application.add_view(call, self._path, call.argument(1, "handler"), methods_in(call.argument(0)))
        return None


class Aiohttp(PythonFramework):
    markers = (b"aiohttp.web", b"from aiohttp import web")
    declarations = (
        rb"Application\(",
        rb"RouteTableDef\(",
        rb"\.add_(?:get|post|put|patch|delete|routes?|view|resource|subapp)\(",
    )

    def on_call(self, call: Call) -> Value | None:
        name = library_name(call.callee, "aiohttp.web")
        if name in ("Application", "RouteTableDef") and "." in call.symbol:
            application = Application(self, call.place, is_app=name == "Application")
            self.defer(call, partial(application.use, call))
            return application
        if call.name == "add" and isinstance(resource := call.argument(0), Resource):
            return resource  # aiohttp-cors hands back what it is given
        is_router = type(call.receiver) is Unknown and (call.receiver.name == "router" or call.name == "add_routes")
        if is_router and call.name in ADDS:
            return Application(self, call.place).invoke(call.name, call)  # on the app that a plug-in is handed
        return None

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Router | None:
        is_app = isinstance(kind, Symbol) and kind.path in ("aiohttp.web.Application", "aiohttp.web.UrlDispatcher")
        return Application(self, place) if is_app else None
