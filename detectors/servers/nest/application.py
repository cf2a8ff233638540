"""A Nest application: its prefix, its versioning, and the modules that bring controllers and guards."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from detectors.engine.call import Call, Context
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import field_of, flatten, unwrap
from detectors.engine.text import spell, string
from detectors.engine.values import Applied, Class, Const, Items, Model, Obj, Symbol, Unknown, Value
from detectors.routing.paths import join
from detectors.routing.resolve import spellings
from detectors.servers.nest.decorators import arguments_of

MAX_ROUTER_DEPTH = 8


def path_covers(pattern: Value, path: str) -> bool:
    """Whether a route pattern of `exclude` or `forRoutes` takes in a path."""
    written = spell(field_of(pattern, "path") or pattern).strip("/")
    start, *wildcard = re.split(r"/?(?:\{/?\*|\*|\(\.\*\))", written, maxsplit=1)
    shape = re.sub(r":\w+", "[^/]+", re.escape(start)) + ("(/.*)?" if wildcard else "")
    return (bool(wildcard) and not start) or re.fullmatch(shape, path.strip("/")) is not None


@dataclass(eq=False)
class Application(Model):
    root: Value | None = None
    context: Context = field(default_factory=Context)
    prefix: Value | None = None
    unprefixed: list[Value] = field(default_factory=list)
    versioning: Value | None = None
    guards: list[Value] = field(default_factory=list)

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "setGlobalPrefix":
            self.prefix = Items(call.held[:1])
            self.unprefixed = list(flatten([field_of(call.argument(1), "exclude")]))
        elif method == "enableVersioning":
            kind = field_of(call.argument(0), "type")
            self.versioning = (call.argument(0) or Obj()) if kind is None or kind.name == "URI" else None
        elif method == "useGlobalGuards" and not call.scope.frame.open_branches:
            self.guards += call.arguments
        elif method == "get" and isinstance(wanted := call.argument(0), Class | Symbol | Applied):
            return call.scope.module.language.ev.instance_of(wanted, Unknown(wanted.name), call.scope)
        elif not method.startswith(("use", "enable", "set")):
            return None
        return self

    def mounted(self, path: str, version: Value | None) -> Value:
        """A controller's path with the prefix and each version."""
        is_excluded = any(path_covers(pattern, path) for pattern in self.unprefixed)
        prefix = next((text for text, _ in spellings(self.prefix)), "") if self.prefix and not is_excluded else ""
        return Items([Const(join(join(prefix, segment), path)) for segment in self._version_segments(version)])

    def _version_segments(self, declared: Value | None) -> list[str]:
        if self.versioning is None:
            return [""]
        marker = field_of(self.versioning, "prefix")
        start = "" if marker == Const(False) else string(marker) or "v"
        versions = flatten([declared or field_of(self.versioning, "defaultVersion")])
        return [start + spell(one) if isinstance(one, Const) else "" for one in versions] or [""]


@dataclass(eq=False)
class Binding(Model):
    """What `consumer.apply(middleware)` sets up."""

    middleware: list[Value]
    routes: list[Value] = field(default_factory=list)
    excluded: list[Value] = field(default_factory=list)

    def invoke(self, method: str, call: Call) -> Value:
        (self.routes if method == "forRoutes" else self.excluded).extend(flatten(call.arguments))
        return self

    def covers(self, controller: Class, method: str, path: str) -> bool:
        def takes_in(route: Value) -> bool:
            verb = field_of(route, "method")
            return (verb is None or verb.name in ("ALL", method)) and (route is controller or path_covers(route, path))

        is_in_doubt = any(isinstance(route, Unknown) for route in self.excluded)
        return not is_in_doubt and any(map(takes_in, self.routes)) and not any(map(takes_in, self.excluded))


class Modules(Model):
    """All that an application's root module imports. It is also the `consumer` of their `configure` methods."""

    def __init__(self, ev: Evaluator, root: Value | None) -> None:
        self._ev = ev
        self.controllers: dict[Class, Value] = {}
        """Each with the module that lists it."""
        self.guards: list[Value] = []
        self.prefixes: dict[Value, str] = {}
        self.bindings: list[Binding] = []
        self._seen: set[Value] = set()
        if root:
            self.visit(root)

    def invoke(self, method: str, call: Call) -> Value:
        binding = Binding(list(flatten(call.arguments)))
        if not call.scope.frame.open_branches:
            self.bindings.append(binding)
        return binding

    def visit(self, module: Value) -> None:
        if module in self._seen:
            return
        self._seen.add(module)
        if isinstance(module, Class):
            for settings in arguments_of(self._ev.annotations(module.definition.annotations, module.scope), "Module"):
                self._read(settings, module)
            if any(method.name == "configure" for method in module.definition.methods):
                self._ev.call(self._ev.member(module, "configure"), [self])
        elif isinstance(module, Obj) and (declared := module.get("module")):
            self.visit(declared)
            self._read(module, declared)
        elif isinstance(module, Symbol) and module.call and ".RouterModule." in module.path:
            self._read_prefixes(module.call.argument(0), "")
        elif module.name == "forwardRef" and (function := unwrap(module)):
            self.visit(self._ev.call(function, []))

    def _read(self, settings: Value, module: Value) -> None:
        listed = flatten([field_of(settings, "controllers")])
        self.controllers |= {controller: module for controller in listed if isinstance(controller, Class)}
        if isinstance(module, Class) and b"APP_GUARD" in module.module.file.source:
            for provider in flatten([field_of(settings, "providers")]):
                if (token := field_of(provider, "provide")) and token.name == "APP_GUARD":
                    self.guards += flatten([field_of(provider, "useClass", "useExisting", "useValue")])
        for imported in flatten([field_of(settings, "imports")]):
            self.visit(imported)

    def _read_prefixes(self, routes: Value | None, prefix: str, depth: int = MAX_ROUTER_DEPTH) -> None:
        for route in flatten([routes]) if depth else ():
            path = join(prefix, string(field_of(route, "path")) or "")
            self.prefixes[field_of(route, "module") or route] = path
            self._read_prefixes(field_of(route, "children"), path, depth - 1)
