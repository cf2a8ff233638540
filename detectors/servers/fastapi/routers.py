"""The applications and routers of FastAPI and Starlette."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of_path
from detectors.engine.reading import flatten, made_by
from detectors.engine.values import Class, Const, Function, Items, Obj, Unknown, Value
from detectors.routing.routers import HTTP_METHODS, NO_PREFIX, Dialect, Middleware, Mount, Route, Router, Use
from detectors.servers.fastapi.dependencies import WithDependencies
from detectors.servers.fastapi.operations import describe_login, describe_operation
from detectors.servers.python.framework import routers_in
from detectors.servers.python.views import certain, summarise, verb_methods, view_instance
from detectors.servers.verbs import methods_in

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


class AsgiRouter(Router):
    def __init__(self, framework: WithDependencies, place: SourceLocation, constructor: Call | None = None) -> None:
        super().__init__(framework.scan, FASTAPI, place)
        self._framework = framework
        self._constructor = constructor
        self._has_routes = False
        self._routes = Items([])
        """What the project appends to `routes`."""
        if constructor:
            self.prefix = constructor.argument(None, "prefix") or NO_PREFIX
            framework.defer(constructor, lambda: self._add_listed(constructor.argument(None, "routes"), self._routes))

    def member(self, name: str) -> Value | None:
        return {"router": self, "prefix": self.prefix, "routes": self._routes}.get(name)

    def assign(self, name: str, value: Value) -> None:
        # A route takes the prefix as it is declared, so a later one changes nothing for it.
        if name == "prefix" and not self._has_routes:
            self.prefix = value

    def invoke(self, method: str, call: Call) -> Value | None:
        if method in ("middleware", "add_middleware") and self._framework.is_undecided:
            return None
        decorators: dict[str, Callable[[Call, Value | None], None]] = {
            **{verb.lower(): partial(self._add_operation, method=verb) for verb in HTTP_METHODS},
            "api_route": self._add_operation,
            "route": partial(self._add_plain, methods_at=1),
            "middleware": self._add_middleware,
        }
        declarations: dict[str, Callable[[Call], None]] = {
            "add_api_route": self._add_api_route,
            "add_route": self._add_route,
            "include_router": self._include,
            "mount": self._mount,
            "add_middleware": self._add_middleware_class,
        }
        self._has_routes |= method in decorators or method in declarations
        if method in decorators:
            return self._framework.decorator(call, partial(decorators[method], call))
        if method in declarations:
            self._framework.defer(call, partial(declarations[method], call))
        return None

    def _dependencies(self, call: Call) -> list[Value]:
        """The router's and a declaration's. They do not reach mounted apps or plain routes."""
        lists = [one.argument(None, "dependencies") for one in (self._constructor, call) if one]
        return [marker for listed in lists for marker in certain(listed)]

    def _add_api_route(self, call: Call) -> None:
        self._add_operation(call, call.argument(1, "endpoint"))

    def _add_operation(self, call: Call, handler: Value | None, method: str = "GET") -> None:
        framework, path = self._framework, call.argument(0, "path") or Unknown()
        if isinstance(path, Unknown) and call.context.speculation and self in routers_in(call.scope.this):
            return  # a subclass's own `api_route`, tried with no caller
        operation = framework.dependencies.operation(handler, self._dependencies(call))
        listed = call.argument(None, "methods")
        route = Route(methods_in(listed) if listed else [method], path, place_of_path(call, path), operation.handler)
        route.middleware = [*operation.middleware, *framework.decorators.on(handler)]
        route.describe = partial(describe_operation, framework.scan, call, handler, operation.inputs)
        route.sees_caller = operation.sees_caller
        self.add(route)

    def _add_route(self, call: Call) -> None:
        self._add_plain(call, call.argument(1, "endpoint", "route"), methods_at=2)

    def _add_plain(self, call: Call, view: Value | None, *, methods_at: int) -> None:
        """Starlette's kind of route, whose handler takes the request."""
        path = call.argument(0, "path") or Unknown()
        handlers: Mapping[str, Value | None]
        if isinstance(view, Class):
            handlers = verb_methods(self.scan.ev, view_instance(view))
        else:
            handlers = dict.fromkeys(methods_in(call.argument(methods_at, "methods")) or ["GET"], view)
        for method, handler in handlers.items():
            middleware = self._framework.decorators.on(handler)
            self.add(Route([method], path, place_of_path(call, path), handler, middleware, partial(summarise, handler)))

    def _add_listed(self, *lists: Value | None) -> None:
        adders = {"Route": self._add_route, "APIRoute": self._add_api_route, "Mount": self._mount}
        for entry in flatten(lists):
            if entry.name in adders and (call := made_by(entry)):
                adders[entry.name](call)

    def _include(self, call: Call) -> None:
        included = call.argument(0, "router")
        routers = self._framework.mounted_by(call, included)
        if included and included.name == "get_auth_router":
            # This route of fastapi-users is needed to log in, whether or not the package can be read.
            routers.insert(0, AsgiRouter(self._framework, call.place))
            routers[0].add(Route(["POST"], Const("/login"), call.place, describe=describe_login))
        middleware = self._framework.dependencies.operation(None, self._dependencies(call)).middleware
        for router in routers:
            self.add(Mount(router, call.argument(None, "prefix") or NO_PREFIX, middleware))

    def _mount(self, call: Call) -> None:
        routers = routers_in(call.argument(1, "app"))
        if listed := call.argument(None, "routes"):
            group = AsgiRouter(self._framework, call.place)
            group._add_listed(listed)
            routers = [group]
        for router in routers:
            self.add(Mount(router, call.argument(0, "path") or NO_PREFIX))

    def _add_middleware_class(self, call: Call) -> None:
        cls = call.argument(0)
        own = self.scan.ev.find(Obj(call.keywords, cls, open=True), "dispatch") if isinstance(cls, Class) else None
        self._add_middleware(call, own or call.argument(None, "dispatch"))

    def _add_middleware(self, call: Call, function: Value | None) -> None:
        if isinstance(function, Function):
            self.add(Use([Middleware(function, call.place, dialect=HTTP_MIDDLEWARE)]))
