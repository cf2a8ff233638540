"""FastAPI, and the Starlette routes beneath it."""

from __future__ import annotations

from collections.abc import Callable

from detectors.engine.call import Call, Place
from detectors.engine.functions import result_of
from detectors.engine.text import string
from detectors.engine.values import NONE, Class, Function, Items, Obj, Symbol, Unknown, Value, flatten
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.model import Endpoint
from detectors.routing.routers import HTTP_METHODS, NO_PREFIX, Dialect, Middleware, Mount, Route, Router, Use
from detectors.servers.fastapi.dependencies import SCHEMES, Dependencies
from detectors.servers.fastapi.operations import describe_operation
from detectors.servers.fastapi.signatures import marker_in
from detectors.servers.python.framework import PythonFramework, library_name, methods_in, routers_in
from detectors.servers.python.views import certain, summary_of, verb_methods, view_instance

FASTAPI = Dialect(
    "FastAPI",
    inputs={
        "$0.json": "body",
        "$0.body": "body",
        "$0.form": "form",
        "$0.query_params": "query",
        "$0.path_params": "path",
        "$0.headers": "header",
    },
    trailing_slash=True,
)
HTTP_MIDDLEWARE = Dialect("ASGI middleware", next_position=1)
LIBRARIES = ("fastapi", "starlette")
APPS = {"FastAPI", "Starlette"}
ROUTERS = {"InferringRouter", "Router"}


class AsgiRouter(Router):
    def __init__(self, framework: FastApi, place: Place, made_by: Call | None = None) -> None:
        super().__init__(framework.scan, FASTAPI, place, made_by.argument(None, "prefix") if made_by else None)
        self._framework = framework
        self._made_by = made_by
        self._routes = Items([])
        if made_by:
            framework.defer(
                made_by, lambda: self._add_listed(Items([made_by.argument(None, "routes") or Items([]), self._routes]))
            )

    def member(self, name: str) -> Value | None:
        return {"router": self, "prefix": self.prefix, "routes": self._routes}.get(name)

    def assign(self, name: str, value: Value) -> None:
        if name == "prefix":
            self.prefix = value

    def invoke(self, method: str, call: Call) -> Value | None:
        framework = self._framework
        if method.upper() in HTTP_METHODS:
            return framework.decorator(call, lambda handler: self._add_operation(call, handler, [method.upper()]))
        if method == "api_route":
            return framework.decorator(call, lambda handler: self._add_operation(call, handler))
        if method == "route":
            return framework.decorator(
                call, lambda handler: self._add_plain(call, handler, call.argument(1, "methods"))
            )
        if method in ("middleware", "add_middleware") and framework.is_undecided:
            return None
        if method == "middleware":
            return framework.decorator(call, lambda function: self._add_middleware(function, call))
        declarations: dict[str, Callable[[Call], None]] = {
            "add_api_route": self._add_api_route,
            "add_route": self._add_route,
            "include_router": self._include,
            "mount": self._mount,
            "add_middleware": self._add_middleware_class,
        }
        if method in declarations:
            framework.defer(call, lambda: declarations[method](call))
        return None

    def _dependencies(self, call: Call) -> list[Value]:
        """The router's and a declaration's. They do not reach mounted apps or plain routes."""
        return [
            marker for one in (self._made_by, call) if one for marker in certain(one.argument(None, "dependencies"))
        ]

    def _add_api_route(self, call: Call) -> None:
        self._add_operation(call, call.argument(1, "endpoint"))

    def _add_operation(self, call: Call, handler: Value | None, methods: list[str] | None = None) -> None:
        framework, path = self._framework, call.argument(0, "path") or Unknown()
        if isinstance(path, Unknown) and call.context.trial and self in routers_in(call.scope.this):
            return  # a subclass's own `api_route`, tried with no caller
        operation = framework.dependencies.operation(handler, self._dependencies(call))
        listed = call.argument(None, "methods")
        self.add(
            Route(
                methods or (methods_in(listed) if listed else ["GET"]),
                path,
                call.place_of(path),
                operation.handler,
                [*operation.middleware, *framework.decorators.on(handler)],
                lambda endpoint: describe_operation(framework.scan, endpoint, call, handler, operation.inputs),
                sees_caller=operation.sees_caller,
            )
        )

    def _add_route(self, call: Call) -> None:
        self._add_plain(call, call.argument(1, "endpoint", "route"), call.argument(2, "methods"))

    def _add_plain(self, call: Call, view: Value | None, methods: Value | None) -> None:
        path = call.argument(0, "path") or Unknown()
        if isinstance(view, Class):
            handlers: dict[str, Value | None] = dict(verb_methods(self.scan.ev, view_instance(view)))
        else:
            handlers = dict.fromkeys(methods_in(methods) or ["GET"], view)
        for method, handler in handlers.items():

            def describe(endpoint: Endpoint, handler: Value | None = handler) -> None:
                endpoint.summary = summary_of(handler)

            middleware = self._framework.decorators.on(handler)
            self.add(Route([method], path, call.place_of(path), handler, middleware, describe))

    def _add_listed(self, routes: Value | None) -> None:
        for entry in flatten([routes]):
            call = entry.call if isinstance(entry, Symbol) else None
            add = {"Route": self._add_route, "APIRoute": self._add_api_route, "Mount": self._mount}.get(entry.name)
            if call and add:
                add(call)

    def _include(self, call: Call) -> None:
        routers = routers_in(call.argument(0, "router"))
        if not routers:
            self._framework.note_unread(call)
        middleware = self._framework.dependencies.operation(None, self._dependencies(call)).middleware
        for router in routers:
            self.add(Mount(router, call.argument(None, "prefix") or NO_PREFIX, middleware))

    def _mount(self, call: Call) -> None:
        routers = routers_in(call.argument(1, "app"))
        if listed := call.argument(None, "routes"):
            routers = [group := AsgiRouter(self._framework, call.place)]
            group._add_listed(listed)
        for router in routers:
            self.add(Mount(router, call.argument(0, "path") or NO_PREFIX))

    def _add_middleware_class(self, call: Call) -> None:
        cls = call.argument(0)
        own = self.scan.ev.find(Obj(call.keywords, cls, open=True), "dispatch") if isinstance(cls, Class) else None
        self._add_middleware(own or call.argument(None, "dispatch"), call)

    def _add_middleware(self, function: Value | None, call: Call) -> None:
        if isinstance(function, Function):
            self.add(Use([Middleware(function, call.place, dialect=HTTP_MIDDLEWARE)]))


class FastApi(PythonFramework):
    markers = (b"fastapi", b"starlette")
    declarations = (
        rb"FastAPI\(",
        rb"Starlette\(",
        rb"Router\(",
        rb"\.include_router\(",
        rb"\.add_(?:api_)?route\(",
        rb"\.mount\((?!\s{0,20}f?.http)",
        rb"\.middleware\(",
    )

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self.dependencies = Dependencies(self)

    def on_call(self, call: Call) -> Value | None:
        if library_name(call.callee, *LIBRARIES) in SCHEMES:
            return result_of(call)  # so that an instance of a subclass keeps it as its base
        if call.name in ("append", "extend") and self.is_undecided and marker_in(call.argument(0)):
            return NONE
        if type(call.receiver) is Unknown and call.name in ("include_router", "add_api_route"):
            return AsgiRouter(self, call.place).invoke(call.name, call)  # on the app that a plug-in is handed
        return self._router(call.callee, call.place, call)

    def on_type(self, kind: Value, value: Unknown, place: Place) -> Value | None:
        return self._router(kind, place, None)

    def _router(self, kind: Value, place: Place, call: Call | None) -> Router | None:
        name = library_name(kind, *LIBRARIES)
        if (
            name not in APPS
            and name not in ROUTERS
            and not (isinstance(kind, Symbol) and kind.name.endswith("APIRouter"))
        ):
            return None
        router = AsgiRouter(self, place, call)
        router.is_app = name in APPS
        if call and (root := string(call.argument(None, "root_path"))) and root not in self.scan.inventory.base_paths:
            self.scan.inventory.base_paths.append(root)
        return router
