"""The `Route` facade, its groups and the files that they load."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from detectors.engine.call import Call, Context
from detectors.engine.flow import Returned
from detectors.engine.reading import field_of, flatten
from detectors.engine.scope import Module, Scope
from detectors.engine.text import string
from detectors.engine.values import Const, Function, Model, Obj, Value
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.languages.php.standard import entries
from detectors.project import SourceFile
from detectors.routing.routers import VERBS
from detectors.servers.laravel.declarations import Attributes, Declaration
from detectors.servers.laravel.files import file_at
from detectors.servers.verbs import methods_in

RESOURCES = ("resource", "apiResource", "singleton", "apiSingleton")
SHORTHANDS = {"view": "GET", "inertia": "GET", "livewire": "GET", "redirect": "ANY", "permanentRedirect": "ANY"}


class RouteTable:
    def __init__(self, scan: Scan, language: Language) -> None:
        self.scan = scan
        self.language = language
        self.declarations: list[Declaration] = []
        self.patterns = Attributes()
        """The rules that hold for a parameter's name everywhere."""
        self.group = self.patterns
        self.macros: dict[str, Value] = {}
        self._runs: list[tuple[SourceFile, Context]] = []
        self._running: set[SourceFile] = set()

    @contextmanager
    def inside(self, attributes: Attributes) -> Iterator[None]:
        outer, self.group = self.group, attributes
        try:
            yield
        finally:
            self.group = outer

    def has_run(self, file: SourceFile) -> bool:
        return any(one is file and not context.stale for one, context in self._runs)

    def load(self, routes: Value | None, call: Call) -> None:
        """Runs a closure, a file or a list of them."""
        for one in flatten([routes]):
            if isinstance(one, Function):
                self.scan.ev.call(one, [Registrar(self)], at=call)
            elif file := file_at(self.language, one, call.scope.module.file):
                self.run(file, call.scope)

    def run(self, file: SourceFile, caller: Scope | None = None) -> None:
        """Anew each time, since one file may be loaded under several prefixes."""
        if file in self._running:
            return
        self._runs.append((file, self.scan.ev.context))
        self._running.add(file)
        module = Module(file, self.language)
        module.scope.variables = {**(caller.variables if caller else {}), "$router": Registrar(self)}
        try:
            with suppress(Returned):
                self.scan.ev.run(module.statements, module.scope)
        finally:
            self._running.remove(file)


class Registrar(Model):
    """Attributes that are gathered call by call, until a group or a route takes them."""

    def __init__(self, table: RouteTable, attributes: Attributes | None = None) -> None:
        self._table = table
        self._attributes = attributes

    def invoke(self, method: str, call: Call) -> Value | None:
        table = self._table
        if table.scan.ev.context.watcher:
            return None
        attributes = Attributes(self._attributes or table.group)
        if method == "group":
            attributes.update(call.argument(0) if len(call.held) > 1 else None, call.place)
            with table.inside(attributes):
                table.load(call.argument(-1), call)
        elif declared := self._declare(method, call, attributes):
            return declared
        elif method in ("pattern", "patterns"):
            table.patterns.set("where", call.arguments, call.place)
        elif method == "macro":
            table.macros[string(call.argument(0)) or ""] = call.argument(1) or Obj()
        elif method in table.macros:
            return table.scan.ev.call(_as_method(table.macros[method], self), call.held, at=call)
        else:
            attributes.set(method, call.arguments, call.place)
        return Registrar(table, attributes)

    def _declare(self, method: str, call: Call, attributes: Attributes) -> Value | None:
        def declare(kind: str, methods: list[str], path: Value | None, action: Value | None) -> Declaration:
            declaration = Declaration(kind, methods, path or Const(""), action, attributes, call)
            self._table.declarations.append(declaration)
            return declaration

        if method in RESOURCES:
            attributes.update(call.argument(2, "options"), call.place)
            return declare(method, [], call.argument(0, "name"), call.argument(1, "controller"))
        if method.removesuffix("s") in RESOURCES:
            attributes.update(call.argument(1, "options"), call.place)
            made = [declare(method[:-1], [], Const(name), controller) for name, controller in entries(call.argument(0))]
            return next(iter(made), None)
        if method == "fallback":
            return declare(method, ["GET"], Const("{path}"), call.argument(0, "action"))
        if method in SHORTHANDS:
            return declare(method, [SHORTHANDS[method]], call.argument(0, "uri"), None)
        if method in ("match", "addRoute"):
            methods, path_at = methods_in(call.argument(0, "methods")), 1
        elif method in VERBS:
            methods, path_at = [VERBS[method]], 0
        else:
            return None
        action = call.argument(path_at + 1, "action")
        if isinstance(action, Obj):
            attributes.update(action, call.place)
            action = field_of(action, "uses", "0")
        return declare(method, methods, call.argument(path_at, "uri"), action)


def _as_method(macro: Value, registrar: Registrar) -> Value:
    return replace(macro, this=registrar) if isinstance(macro, Function) else macro
