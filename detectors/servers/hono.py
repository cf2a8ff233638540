"""Hono, and its OpenAPI routers."""

import re

from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.values import Items, Obj, Value
from detectors.model import Endpoint
from detectors.routing.inputs import PART_NAMES, declare
from detectors.routing.routers import NO_PREFIX, VERBS, Dialect, Mount, Route, middleware_of
from detectors.servers.node import ROUTE_CALL, NodeFramework, NodeRouter, is_path
from detectors.servers.verbs import methods_in

HONO = Dialect(
    "Hono",
    inputs={
        "$0.req.json": "body",
        "$0.req.parseBody": "form",
        "$0.req.formData": "form",
        "$0.req.query": "query",
        "$0.req.queries": "query",
        "$0.req.param": "path",
        "$0.req.header": "header",
    },
    next_position=1,
    ordered=True,
)


class HonoRouter(NodeRouter):
    exact_use = True
    _last_path: Value = NO_PREFIX

    def invoke(self, method: str, call: Call) -> Value | None:
        arguments = call.arguments
        if method in VERBS and arguments:
            # A chained verb may leave the path out.
            if len(arguments) > 1 and (is_path(arguments[0]) or not self.hands_on(arguments[0])):
                self._last_path = arguments.pop(0)
            self.add_route([VERBS[method]], self._last_path, arguments, call)
        elif method == "on" and len(arguments) > 2:
            self.add_route(methods_in(arguments[0]), arguments[1], arguments[2:], call)
        elif method == "route" and len(arguments) > 1:
            self.mount(arguments[1], arguments[0])
        elif method == "basePath" and arguments:
            return self._under(arguments[0], call)
        elif method == "openapi" and len(arguments) > 1:
            self._add_described(arguments[0], arguments[1], call)
        elif method in ("doc", "doc31") and arguments:
            self.add_route(["GET"], arguments[0], [], call)
        elif method not in ("onError", "notFound"):
            return super().invoke(method, call)
        return self

    def _under(self, prefix: Value, call: Call) -> "HonoRouter":
        if not self.entries and not self.name:
            self.prefix = prefix
            return self
        child = HonoRouter(self.scan, HONO, call.place, prefix)
        self.add(Mount(child))
        return child

    def _add_described(self, config: Value, handler: Value, call: Call) -> None:
        def describe(endpoint: Endpoint) -> None:
            request = field_of(config, "request")
            for name, declared in request.entries() if isinstance(request, Obj) else ():
                content = field_of(declared, "content")
                media = content.entries()[0][1] if isinstance(content, Obj) and content.fields else None
                schema = self.scan.schemas.of(field_of(media, "schema") or declared)
                if schema and name in PART_NAMES:
                    declare(self.scan.schemas, endpoint, PART_NAMES[name], schema)

        methods = methods_in(field_of(config, "method"))
        middleware = middleware_of([field_of(config, "middleware")], call)
        self.add(Route(methods, field_of(config, "path") or config, call.place, handler, middleware, describe))


class Hono(NodeFramework):
    markers = (b"'hono", b'"hono', b"@hono/", b":hono")
    trigger = re.compile(ROUTE_CALL + rb"|\.(?:openapi|basePath)\(|\.on\(\s{0,40}\[?[\"'][A-Z]{3}")
    dialect = HONO
    router_class = HonoRouter
    apps = frozenset(
        {"hono.Hono", "hono/tiny.Hono", "hono/quick.Hono", "@hono/hono.Hono", "@hono/zod-openapi.OpenAPIHono"}
    )

    def on_call(self, call: Call) -> Value | None:
        if call.symbol == "@hono/zod-openapi.createRoute":
            return call.argument(0)
        if call.symbol in ("hono/factory.createFactory().createHandlers", "hono/combine.every"):
            return Items(call.arguments)
        if call.symbol == "hono/factory.createFactory().createApp":
            return self.new_router(call.place)
        return super().on_call(call)
