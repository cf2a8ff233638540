"""Fastify, with its plugins, hooks, decorators, route schemas and autoloader."""

from __future__ import annotations

import re

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of_path
from detectors.engine.reading import field_of, flatten, made_by, unwrap
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Function, Items, Obj, Symbol, Unknown, Value
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.model import Endpoint
from detectors.routing.inputs import PART_NAMES, declare
from detectors.routing.routers import NO_PREFIX, VERBS, Dialect, Middleware, Mount, Route, Router, Use, middleware_of
from detectors.schemas.literal import LiteralSchemas
from detectors.servers.fastify.autoload import AUTOLOADERS, Autoloader, PluginHost
from detectors.servers.node import ROUTE_CALL, NodeFramework
from detectors.servers.verbs import methods_in

FASTIFY = Dialect(
    "Fastify",
    inputs={"$0.body": "body", "$0.query": "query", "$0.params": "path", "$0.headers": "header"},
    next_position=2,
    colon_anywhere=True,
)
HOOKS = ("onRequest", "preParsing", "preValidation", "preHandler")


class Instance(PluginHost):
    """The server as one plugin sees it."""

    def __init__(self, fastify: Fastify, place: SourceLocation) -> None:
        super().__init__(fastify.scan, FASTIFY, place)
        self._fastify = fastify

    def member(self, name: str) -> Value | None:
        return self._fastify.decorations.get(name)

    def invoke(self, method: str, call: Call) -> Value | None:
        first, second = call.argument(0), call.argument(1)
        if method in VERBS and first and second:
            handler = call.argument(2) or field_of(second, "handler") or second
            self._add_route([VERBS[method]], first, second, handler, call)
        elif method == "route" and first:
            methods = methods_in(field_of(first, "method"))
            self._add_route(methods, field_of(first, "url", "path") or first, first, field_of(first, "handler"), call)
        elif method == "register" and first:
            self.register(first, second or Obj(), call)
        elif method == "addHook" and string(first) in HOOKS:
            self.add(Use(self._hooks([second], call)))
        elif method == "decorate" and second:
            self._fastify.decorations[string(first) or ""] = second
        elif method == "addSchema" and first:
            self._fastify.schemas.share(first)
        elif method in ("after", "ready") and first:
            self.scan.ev.call(first, [], at=call)
        elif not method.startswith(("with", "set", "add", "decorate")):
            return self._call_decoration(method, call)
        return self

    def _call_decoration(self, name: str, call: Call) -> Value | None:
        if isinstance(function := self.member(name), Function):
            return self.scan.ev.later(lambda: self.scan.ev.call(function, call.held, at=call))
        # @fastify/auth passes a request that any one of its functions accepts.
        alternatives = list(flatten(call.arguments[:1])) if name == "auth" else []
        needs_all = len(alternatives) == 1 or string(field_of(call.argument(1), "relation")) == "and"
        return Items(alternatives) if alternatives and needs_all else None

    def _hooks(self, values: list[Value | None], call: Call) -> list[Middleware]:
        found = middleware_of(values, call)
        self._fastify.hooks += found
        return found

    def _add_route(self, methods: list[str], path: Value, options: Value, handler: Value | None, call: Call) -> None:
        hooks = self._hooks([field_of(options, name) for name in HOOKS], call)
        route = Route(
            methods, path, place_of_path(call, path), handler, hooks, config=field_of(options, "config") or Obj()
        )
        route.describe = lambda endpoint: self._describe(endpoint, field_of(options, "schema"))
        self.add(route)

    def _describe(self, endpoint: Endpoint, declared: Value | None) -> None:
        schemas = self._fastify.schemas
        endpoint.summary = string(field_of(declared, "summary")) or ""
        for name, part in PART_NAMES.items():
            if schema := schemas.read(field_of(declared, name)):
                declare(self.scan.schemas, endpoint, part, schema)

    def register(self, plugin: Value, options: Value, call: Call, prefix: Value | None = None) -> None:
        if isinstance(plugin, Symbol) and plugin.path in AUTOLOADERS:
            Autoloader(self._fastify.language, options, call).load(self)
            return
        if isinstance(plugin, Module):
            plugin = self.scan.ev.member(plugin, "default")
        for option in flatten([plugin]):
            if function := unwrap(option):
                is_shared = isinstance(option, Symbol) and option.path.startswith("fastify-plugin")
                instance = self if is_shared else self.child(prefix or field_of(options, "prefix"), call)
                self.scan.ev.call(function, [instance, options, Unknown("done")], at=call)

    def child(self, prefix: Value | None, call: Call) -> Instance:
        child = Instance(self._fastify, call.place)
        self.add(Mount(child, prefix or NO_PREFIX))
        return child


class Fastify(NodeFramework):
    markers = (b"'fastify", b'"fastify', b"@fastify/")
    trigger = re.compile(ROUTE_CALL + rb"|\.(?:register|addHook|addSchema|decorate)\(|astify\(")
    dialect = FASTIFY
    apps = frozenset({"fastify", "fastify.fastify", "fastify.Fastify"})
    routers = frozenset({"fastify.FastifyInstance"})

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self.decorations: dict[str, Value] = {}
        self.hooks: list[Middleware] = []
        self.schemas = LiteralSchemas(scan.schemas)

    def new_router(self, place: SourceLocation) -> Router:
        return Instance(self, place)

    def finish(self) -> None:
        """A hook may name a decorator whose plugin was read after it."""
        for hook in self.hooks:
            call = made_by(hook.value)
            named = call.callee if call else hook.value
            if isinstance(named, Unknown) and isinstance(named.parent, Instance) and named.name in self.decorations:
                decoration = self.decorations[named.name]
                hook.value = self.ev.call(decoration, call.held, at=call) if call else decoration
