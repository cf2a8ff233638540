"""What the routers of Express, Koa and Hono have in common."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import ClassVar

from detectors.engine import functions, ir
from detectors.engine.call import Call, SourceLocation, Speculation
from detectors.engine.declarations import place_of_path, source_of
from detectors.engine.reading import base_of, field_of, flatten, made_by, unwrap
from detectors.engine.text import is_text, string, strings
from detectors.engine.values import Class, Const, Function, Items, Obj, Symbol, Unknown, Value, options
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.languages.javascript.standard import regex_source
from detectors.model import Guard
from detectors.project import SourceFile
from detectors.routing.guard_names import judge_library
from detectors.routing.paths import from_regex
from detectors.routing.routers import (
    NO_PREFIX,
    VERBS,
    Dialect,
    Middleware,
    Mount,
    Route,
    Router,
    Routers,
    Use,
    middleware_of,
)
from detectors.servers.registries import run_if_registering

PATH_ENDINGS = ("path", "prefix", "url", "uri", "base", "root")
ROUTER_NAME = re.compile(r"(?i)app|server|fastify|\w*router")
_VERB = rb"(?:get|post|put|patch|delete|del|all|options|head)(?:<[^()]{0,200}>)?\(\s{0,40}"
_PATH = rb"""(?:["'`][/*]|`\$|/\^?\\/|\[\s{0,40}["'`/]|[\w.]{0,60}(?:[A-Z]{3}|[Pp]ath|[Rr]oute|[Pp]refix|[Bb]ase))"""
# It looks back, so that the search can start with the dot, which is much faster.
_AFTER_ROUTER = rb"(?:(?<=[aA]pp\.)|(?<=outer\.)|(?<=erver\.)|(?<=stify\.)|(?<=oute\.)|(?<=utes\.))"
# `.get("/x"`, `.get(PATH`, `router.get(`, `.use(`, `.route(`, `Router()` and `router[method]`
BASE_CLASS = re.compile("Base|Abstract")
ROUTE_CALL = rb"\.(?:%b%b|%b%b|use\(|route\()|Router\(\)|app\[[\w\"']|outer\[[\w\"']" % (
    _VERB,
    _PATH,
    _AFTER_ROUTER,
    _VERB,
)


def route_path(value: Value | None) -> Value:
    """A path, a regular expression or a list of them."""
    if isinstance(value, Items):
        return Items([route_path(item) for item in value.items if not isinstance(item, Items)])
    source = regex_source(value) if value else None
    return Const(from_regex(source)) if source else value or Unknown()


def is_path(value: Value | None) -> bool:
    """Whether the first argument of `use` is a path rather than a middleware."""
    if is_text(route_path(value)):
        return True
    return isinstance(value, Unknown) and not value.call and value.name.lower().endswith(PATH_ENDINGS)


def router_in(value: Value) -> Router | None:
    router = base_of(value)
    return router if isinstance(router, Router) else None


def _forwarded_to(value: Value) -> Router | None:
    """The router in `(req, res, next) => router(req, res, next)`."""
    if not isinstance(value, Function) or value.name:
        return None
    match value.definition.body:
        case [ir.Return(ir.Call(callee, [_, _, _])) | ir.Call(callee, [_, _, _])]:
            target = callee.owner if isinstance(callee, ir.Member) and callee.name == "handle" else callee
            return router_in(value.scope.module.language.ev.evaluate(target, value.scope).force())
    return None


def _wrapped_in(value: Value) -> Iterator[Router]:
    """The routers in a library's call, as in `vhost(host, app)` and `lazy(() => makeRouter())`."""
    call = made_by(value)
    for given in flatten(call.arguments if call else ()):
        made = given
        if isinstance(given, Function) and not given.definition.parameters:
            made = given.scope.module.language.ev.call(given, []).force()
        yield from filter(None, map(router_in, flatten([made])))


def _one_handler(value: Value) -> Value:
    """A helper may return a handler either wrapped or as it is. These are not two steps."""
    found = [one for one in options(value) if isinstance(one, Function)]
    plain = [one for one in found if not any(held in found for held in one.scope.variables.values())]
    return next(iter(plain or found), value)


def _exempt_paths(settings: Value | None) -> Value | None:
    """None if the root is among them, since as a prefix it would exempt everything."""
    if not isinstance(settings, Obj) or list(settings.fields) != ["path"]:
        return None
    paths = list(flatten([settings.get("path")]))
    return Items(paths) if all(string(path) not in (None, "/") for path in paths) else None


def _may_overrule_refusals(value: Value) -> bool:
    """An error handler that calls `next()` sends a refused request on. A compiler's wrapper may hide that call."""
    if not isinstance(value, Function) or sum(not one.collects for one in value.definition.parameters) != 4:
        return False
    return re.search(rb"\bnext\(\)|\barguments\)", source_of(value)) is not None


class NodeRouter(Router):
    """Has `get(path, ...handlers)` and its like, and `use(path?, ...middleware or routers)`."""

    exact_use = False

    @cached_property
    def _own_methods(self) -> dict[str, Function]:
        return {}

    def assign(self, name: str, value: Value) -> None:
        if isinstance(value, Function):
            self._own_methods[name] = replace(value, this=self)

    def invoke(self, method: str, call: Call) -> Value | None:
        if method in VERBS and len(call.held) > 1:
            self.add_route([VERBS[method]], call.arguments[0], call.arguments[1:], call)
        elif method == "use":
            self.use(call)
        elif method in self._own_methods:
            return functions.enter(self.scan.ev, replace(call, callee=self._own_methods[method]))
        else:
            return None
        return self

    def mount(self, value: Value, prefix: Value) -> None:
        for router in filter(None, map(router_in, flatten([value]))):
            self.add(Mount(router, prefix))

    def hands_on(self, value: Value) -> bool:
        """Whether something in a handler's place may be a middleware."""
        function = unwrap(value)
        return function is None or len(function.definition.parameters) > (self.dialect.next_position or 0)

    def add_route(self, methods: list[str], path: Value, handlers: list[Value], call: Call) -> None:
        *before, handler = list(flatten([*handlers[:-1], *map(_one_handler, handlers[-1:])])) or [Unknown()]
        is_catch_all = any(text.endswith("*") for text in strings(path))
        if is_catch_all and methods in (["ANY"], ["OPTIONS"]) and self.hands_on(handler):
            self.add(Use(middleware_of([*before, handler] if methods == ["ANY"] else [], call), path))
            return
        if before and not self.hands_on(before[-1]) and self.hands_on(handler) and judge_library(handler):
            # A guard that is listed after the handler never runs, but it says what was meant.
            before[-1], handler = handler, before[-1]
        elif not unwrap(handler) and (made_by(handler) or judge_library(handler)):
            # A library's middleware in the handler's place still guards or checks the request.
            before.append(handler)
        self.add(Route(methods, route_path(path), place_of_path(call, path), handler, middleware_of(before, call)))

    def use(self, call: Call) -> None:
        arguments = call.arguments
        prefix = route_path(arguments.pop(0)) if len(arguments) > 1 and is_path(arguments[0]) else NO_PREFIX
        for value in flatten(arguments):
            if router := router_in(value) or _forwarded_to(value):
                self.add(Mount(router, prefix))
            else:
                self._add_middleware(value, prefix, call)
                for wrapped in _wrapped_in(value):
                    self.add(Mount(wrapped, prefix, is_guess=True))

    def _add_middleware(self, value: Value, prefix: Value, call: Call) -> None:
        """`guard.unless({ path: [...] })` is a guard with exemptions, if those are plain paths."""
        unless = made_by(value) if value.name == "unless" and self.is_app else None
        if unless and (exempt := _exempt_paths(unless.argument(0))):
            opt_out = Middleware(None, unless.place, Guard(access="public", evidence="unless"))
            self.add(Use(middleware_of([unless.receiver], call), prefix))
            self.add(Use([opt_out], exempt, exact=True))
        else:
            self.add(Use(middleware_of([value], call), prefix, exact=self.exact_use))
        # One that stands after a route is too late for it, so only a guard with no route behind it yet is in doubt.
        if _may_overrule_refusals(value):
            latest = takewhile(lambda one: isinstance(one, Use), reversed(self.entries))
            for earlier in (one for entry in latest if isinstance(entry, Use) for one in entry.middleware):
                earlier.switch = earlier.switch or f"the error handler at {call.place.file}:{call.place.line}"


class NodeFramework(Framework):
    """Makes routers for the library's constructors and types, and for `app.get("/x", handler)` on an unknown app."""

    dialect: ClassVar[Dialect]
    apps: ClassVar[frozenset[str]]
    routers: ClassVar[frozenset[str]] = frozenset()
    router_class: ClassVar[type[Router]]

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._adopted: dict[tuple[str, str, Speculation | None], Router] = {}
        self._bases: list[Class] = []
        scan.project.server_triggers.append(re.compile(ROUTE_CALL))

    def new_router(self, place: SourceLocation) -> Router:
        return self.router_class(self.scan, self.dialect, place)

    def on_call(self, call: Call) -> Value | None:
        if call.symbol not in self.apps and call.symbol not in self.routers:
            return self._adopt(call)
        router = self.new_router(call.place)
        router.is_app = call.symbol in self.apps
        router.prefix = field_of(call.argument(0), "prefix") or NO_PREFIX
        return router

    def on_project_call(self, call: Call) -> Value | None:
        return run_if_registering(self.ev, call)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        is_router = isinstance(kind, Symbol) and (kind.path in self.apps or kind.path in self.routers)
        return self.new_router(place) if is_router else None

    def on_class(self, cls: Class) -> None:
        if BASE_CLASS.search(cls.name or cls.definition.name) and self.ev.speculator.is_triggered(cls):
            self._bases.append(cls)

    def finish(self) -> None:
        """A subclass may declare all its routes through its base's methods, and so match no trigger itself."""
        for base in filter(self._owns_router, list(self._bases)):
            declaring = [one.name for one in base.definition.methods if base.module.file.is_triggered(*one.span)]
            trigger = re.compile(rf"this\.(?:{'|'.join(map(re.escape, declaring))})\(".encode())
            heading = f"extends {base.name}".encode()
            for file in self.language.files:
                if not file.triggers and heading in file.source and trigger.search(file.source):
                    self.ev.modules.pop(file.path, None)  # whatever was run of it left nothing to try
                    file.triggers.append(trigger)
                    self.ev.load(file)

    def _owns_router(self, cls: Class) -> bool:
        start, end = cls.definition.span
        own = [one.place for one in self.scan.shared(Routers) if one.dialect is self.dialect]
        file = cls.module.file
        return any(path == file.path and file.line_at(start) <= line <= file.line_at(end) for path, line in own)

    def _adopt(self, call: Call) -> Value | None:
        target = call.node.callee
        name = ir.last_name(target.owner) if isinstance(target, ir.Member) else ""
        if not ROUTER_NAME.fullmatch(name) or not isinstance(call.receiver, Unknown):
            return None
        key = (call.place.file, name, call.context.speculation)
        if key not in self._adopted:
            if not _looks_like_routing(call) or not self._is_likeliest(call.scope.module.file):
                return None
            self._adopted[key] = self.new_router(call.place)
        return self._adopted[key].invoke(call.name, call)

    def _is_likeliest(self, file: SourceFile) -> bool:
        """Of the frameworks that the project uses, the first that the file names."""
        rivals = [one for one in self.language.frameworks if isinstance(one, NodeFramework)]
        named = [one for one in rivals if one.dialect.name.lower().encode() in file.source]
        return (named or rivals)[0] is self


def _looks_like_routing(call: Call) -> bool:
    if call.name in ("use", "register", "addHook"):
        return call.name != "use" or any(map(router_in, call.arguments)) or not isinstance(call.receiver, Symbol)
    if call.name == "route":
        given = flatten(call.arguments[:1])
        return any(field_of(one, "handler", "method") for one in given) or (string(call.argument(0)) or "").startswith(
            "/"
        )
    if call.name not in VERBS or len(call.held) < 2 or not is_text(call.argument(0)):
        return False
    return any(unwrap(one) or field_of(one, "handler") for one in flatten(call.arguments[1:]))
