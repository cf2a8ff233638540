"""Express."""

import re

from detectors.engine.call import Call
from detectors.engine.text import string, strings
from detectors.engine.values import Items, Model, Obj, Symbol, Value, field_of, flatten, made_by
from detectors.model import Guard, JsonSchema
from detectors.routing.routers import VERBS, Dialect, Middleware, Part, Use, middleware_of
from detectors.schemas.shapes import object_schema
from detectors.servers.node import ROUTE_CALL, NodeFramework, NodeRouter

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


class ExpressRouter(NodeRouter):
    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "route" and call.held:
            return PathRoutes(self, call.arguments[0])
        if method in ("set", "enable", "disable", "engine", "param"):
            return self
        return super().invoke(method, call)

    def add_middleware(self, value: Value, prefix: Value, call: Call) -> None:
        """`guard.unless({ path: [...] })` is a guard with exemptions, if those are plain paths."""
        unless = made_by(value) if value.name == "unless" and self.is_app else None
        exempt = _exempt_paths(unless.argument(0)) if unless else None
        if unless is None or exempt is None:
            super().add_middleware(value, prefix, call)
            return
        self.add(Use(middleware_of([unless.receiver], call), prefix))
        opt_out = Middleware(None, unless.place, Guard(access="public", evidence="unless"))
        self.add(Use([opt_out], exempt, exact=True))


def _exempt_paths(options: Value | None) -> Value | None:
    if not isinstance(options, Obj) or list(options.fields) != ["path"]:
        return None
    paths = list(flatten([options.get("path")]))
    return Items(paths) if all(map(string, paths)) else None


class PathRoutes(Model):
    """What `router.route(path)` returns."""

    def __init__(self, router: ExpressRouter, path: Value) -> None:
        self._router = router
        self._path = path
        self._before: list[Value] = []

    def invoke(self, method: str, call: Call) -> Value | None:
        given = list(flatten(call.arguments))
        if method == "all" and given and self._router.hands_on(given[-1]):
            self._before += given
        elif method in VERBS:
            self._router.add_route([VERBS[method]], self._path, [*self._before, *given], call)
        return self


class Express(NodeFramework):
    markers = (b"'express'", b'"express"', b"express-promise-router")
    trigger = re.compile(ROUTE_CALL)
    dialect = EXPRESS
    router_class = ExpressRouter
    apps = frozenset({"express", "express.Express", "express.Application"})
    routers = frozenset({"express.Router", "express.IRouter", "express-promise-router", "router"})

    def validated_by(self, middleware: Value) -> list[tuple[Part, JsonSchema]]:
        if not isinstance(middleware, Symbol) or not middleware.call or not middleware.path.startswith("multer()."):
            return []
        listed = [field_of(one, "name") or one for one in flatten([middleware.call.argument(0)])]
        return [("file", object_schema({name: {} for one in listed for name in strings(one)}, []))]
