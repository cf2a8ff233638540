"""hapi."""

from __future__ import annotations

import re
from functools import partial

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of_path
from detectors.engine.reading import field_of, flatten
from detectors.engine.text import string, strings
from detectors.engine.values import FALSE, Function, Native, Obj, Unknown, Value
from detectors.framework import Part
from detectors.model import Endpoint, Guard
from detectors.routing.inputs import declare
from detectors.routing.routers import NO_PREFIX, Dialect, Middleware, Mount, Route, Router, Use
from detectors.schemas.shapes import object_schema
from detectors.servers.node import NodeFramework
from detectors.servers.verbs import methods_in

PARTS: dict[str, Part] = {"payload": "body", "query": "query", "params": "path", "headers": "header"}
HAPI = Dialect("hapi", {f"$0.{name}": part for name, part in PARTS.items()}, trailing_slash=True)


def _guard(auth: Value | None, place: SourceLocation, *, is_default: bool = False) -> list[Middleware]:
    """`false`, a strategy's name, or settings. Scopes are rights, which a project may or may not use as roles."""
    if auth is None or isinstance(auth, Unknown):
        return []
    if auth == FALSE or string(field_of(auth, "mode")) in ("try", "optional"):
        return [Middleware(None, place, Guard(access="public", evidence="auth"))]
    scopes = strings(field_of(auth, "scope") or field_of(field_of(auth, "access"), "scope"))
    guard = Guard(access="signed-in", permissions=scopes, evidence="auth")
    return [Middleware(None, place, guard, indirect=is_default)]


class Server(Router):
    """The server, or what a plugin is handed as one."""

    def member(self, name: str) -> Value | None:
        return Obj({"default": Native(self._set_default_auth)}, open=True) if name == "auth" else None

    def _set_default_auth(self, call: Call) -> None:
        self.add(Use(_guard(call.argument(0), call.place, is_default=True)))

    def invoke(self, method: str, call: Call) -> Value | None:
        for given in flatten([call.argument(0)]):
            if method == "route":
                self._add_route(given, call)
            elif method == "register" and not call.context.watcher:
                self._register(given, call)
        return None

    def _add_route(self, route: Value, call: Call) -> None:
        settings, path = field_of(route, "options", "config"), field_of(route, "path") or Unknown()
        handler = field_of(route, "handler") or field_of(settings, "handler")
        place = place_of_path(call, path)
        if isinstance(handler, Function) and _is_written_beside(handler, path):
            place = SourceLocation(handler.scope.module.file.path, handler.definition.line)
        middleware = _guard(field_of(settings, "auth"), place)
        describe = partial(self._describe, field_of(settings, "validate"))
        self.add(Route(methods_in(field_of(route, "method")), path, place, handler, middleware, describe))

    def _describe(self, rules: Value | None, endpoint: Endpoint) -> None:
        schemas = self.scan.schemas
        for name, part in PARTS.items():
            rule = field_of(rules, name)
            if isinstance(rule, Obj):
                fields = {key: schemas.declared_by(held) or {} for key, held in rule.entries()}
                declare(schemas, endpoint, part, object_schema(fields, []))
            elif rule and (schema := schemas.declared_by(rule)):
                declare(schemas, endpoint, part, schema)

    def _register(self, entry: Value, call: Call) -> None:
        ev, plugin = self.scan.ev, entry
        for _ in range(2):  # `{ plugin: require("./notes") }`, where the module exports `plugin` too
            plugin = ev.find(plugin, "plugin") or plugin
        routes = field_of(entry, "routes") or field_of(call.argument(1), "routes")
        if isinstance(register := ev.find(plugin, "register"), Function):
            inner = Server(self.scan, HAPI, call.place)
            self.add(Mount(inner, field_of(routes, "prefix") or NO_PREFIX))
            ev.call(register, [inner, field_of(entry, "options") or Obj(open=True)], at=call)


def _is_written_beside(handler: Function, path: Value) -> bool:
    """Whether the route is written in its handler's file, which is then a better place than the call that lists it."""
    return (string(path) or "\0").encode() in handler.scope.module.file.source


class Hapi(NodeFramework):
    markers = (b"@hapi/hapi", b"'hapi'", b'"hapi"', b"@hapi/glue")
    trigger = re.compile(rb"\.route\(|\.register\(|api\.[sS]erver\(|auth\.default\(")
    dialect = HAPI
    router_class = Server
    apps = frozenset({"@hapi/hapi.server", "@hapi/hapi.Server", "hapi.server", "hapi.Server"})
