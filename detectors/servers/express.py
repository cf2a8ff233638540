"""Express."""

import re

from detectors.engine.call import Call, Place
from detectors.engine.values import Model, Symbol, Unknown, Value, flatten
from detectors.framework import Framework
from detectors.routing.routers import VERBS, Dialect
from detectors.servers.node import ROUTE_CALL, NodeRouter

EXPRESS = Dialect(
    "Express",
    inputs={
        "$0.body": "body",
        "$0.query": "query",
        "$0.params": "path",
        "$0.headers": "header",
        "$0.header": "header",
        "$0.get": "header",
        "$0.files": "file",
    },
    next_position=2,
    ordered=True,
)
APPS = {"express", "express.Express", "express.Application"}
ROUTERS = {"express.Router", "express.IRouter", "express-promise-router", "router"}
ROUTER_NAME = re.compile(r"(?i)app|server|\w*router")


class ExpressRouter(NodeRouter):
    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "route" and call.held:
            return PathRoutes(self, call.arguments[0])
        if method in ("set", "enable", "disable", "engine", "param"):
            return self
        return super().invoke(method, call)


class PathRoutes(Model):
    """What `router.route(path)` returns."""

    def __init__(self, router: ExpressRouter, path: Value) -> None:
        self._router = router
        self._path = path
        self._before: list[Value] = []

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "all":
            self._before += flatten(call.arguments)
        elif method in VERBS:
            self._router.add_route([VERBS[method]], self._path, [*self._before, *call.arguments], call)
        return self


class Express(Framework):
    markers = (b"'express'", b'"express"', b"express-promise-router")
    trigger = re.compile(ROUTE_CALL + rb"|express\w{0,12}(?:\.default\))?\(\)|Router\)?\(")

    def on_call(self, call: Call) -> Value | None:
        if call.symbol in APPS or call.symbol in ROUTERS:
            router = ExpressRouter(self.scan, EXPRESS, call.place)
            router.is_app = call.symbol in APPS
            return router
        return None

    def on_type(self, kind: Value, value: Unknown, place: Place) -> Value | None:
        if isinstance(kind, Symbol) and kind.path in APPS | ROUTERS:
            return ExpressRouter(self.scan, EXPRESS, place)
        return None
