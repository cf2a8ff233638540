"""Finds the method that serves a route, and the middleware that its controller asks for."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import takewhile

from detectors.engine import ir
from detectors.engine.call import Call, Watcher
from detectors.engine.declarations import place_of
from detectors.engine.evaluator import Evaluator
from detectors.engine.functions import constructor_of, unknown_arguments
from detectors.engine.reading import chain
from detectors.engine.text import string
from detectors.engine.values import Class, Const, Function, Items, Model, Obj, Symbol, Unknown, Value
from detectors.languages.php import Php
from detectors.languages.php.standard import values
from detectors.project import SourceFile
from detectors.routing.adapters import adapted
from detectors.routing.requests import run_watched
from detectors.routing.routers import Middleware
from detectors.servers.laravel.declarations import Attributes, Named, named
from detectors.servers.laravel.requests import REQUEST

REQUEST_CLASS = re.compile(r"Request$|\\Requests\\")


class Constructor(Watcher):
    """Notes the `$this->middleware(...)` calls that a constructor is sure to make."""

    def __init__(self) -> None:
        self.middleware: list[Named] = []

    def follows(self, call: Call) -> bool:
        return isinstance(call.callee, Function) and call.callee.this is call.scope.this

    def skip(self, call: Call) -> Value:
        return Unknown(call.name)

    def call(self, call: Call) -> Value | None:
        if call.name != "middleware" or call.receiver is not call.scope.this or call.scope.frame.open_branches:
            return None
        limits = Limits()
        limits.attributes.update(call.argument(1), call.place)
        self.middleware += named(call.arguments[:1], call.place, limits.attributes.options)
        return limits


class Limits(Model):
    """Takes `->only(...)` and `->except(...)`."""

    def __init__(self) -> None:
        self.attributes = Attributes()

    def invoke(self, method: str, call: Call) -> Value:
        self.attributes.set(method, call.arguments, call.place)
        return self


class Controllers:
    def __init__(self, ev: Evaluator, language: Php) -> None:
        self._ev = ev
        self._language = language
        self._middleware: dict[Class, list[Named]] = {}
        self._handlers: dict[tuple[object, ...], Function] = {}
        self._authorizations: dict[Class, list[Middleware]] = {}

    def target(self, action: Value | None, attributes: Attributes, near: SourceFile) -> tuple[Value | None, str]:
        """The controller and the name of its method, from any of the ways of writing them."""
        if isinstance(action, Items) and action.held:
            return self._class(action.items[0], attributes, near), string(action.items[-1]) or "__invoke"
        written = string(action)
        if written is None:
            return action, "__invoke"
        controller, _, method = written.partition("@")
        shared = [one.options["controller"] for one in attributes.lineage() if "controller" in one.options]
        if shared and not method:
            return self._class(shared[-1], attributes, near), written
        return self._class(Const(controller), attributes, near), method or "__invoke"

    def _class(self, controller: Value, attributes: Attributes, near: SourceFile) -> Value | None:
        """A class named in a string is in the groups' namespaces, or is the only one of its name."""
        written = string(controller)
        if written is None:
            return controller
        spaces = [string(one.options.get("namespace")) or "" for one in attributes.lineage()]
        name = written.rpartition("\\")[2]
        ending = "/".join(filter(None, "\\".join([*spaces, written]).split("\\")))
        files = self._language.nearest_first(self._language.named_like(name), near)
        file = max(files, key=lambda one: _fit(one, ending), default=None)
        return self._ev.load(file).scope.variables.get(name) if file else None

    def handler(self, controller: Value | None, method: str) -> Function | None:
        """With the request in each parameter that is declared as one."""
        found = self._method(controller, method)
        if found is None:
            return None
        key = (controller, found.definition)
        if key not in self._handlers:
            bound: dict[str, Value] = {}
            prologue: list[ir.Node] = []
            for parameter in found.definition.parameters:
                is_request = _is_request(parameter)
                bound[f"${parameter.name}"] = REQUEST if is_request else Unknown(parameter.name)
                if is_request and parameter.type:
                    prologue.append(ir.Call(ir.Name("$form_request"), [parameter.type]))  # for `LaravelTrace`
            self._handlers[key] = adapted(found, [], bound, [*prologue, *found.definition.body])
        return self._handlers[key]

    def _method(self, controller: Value | None, name: str) -> Function | None:
        found = self._ev.find(Obj(cls=controller, open=True), name) if isinstance(controller, Class) else controller
        return found if isinstance(found, Function) else None

    def authorizations(self, controller: Value | None, method: str) -> list[Middleware]:
        """The `authorize` methods of the form requests that a handler takes."""
        if (found := self._method(controller, method)) is None:
            return []
        types = [one.type for one in found.definition.parameters if one.type and _is_request(one)]
        requests = [self._ev.evaluate(kind, found.scope) for kind in types]
        return [step for cls in requests if isinstance(cls, Class) for step in self._authorization(cls)]

    def _authorization(self, request: Class) -> list[Middleware]:
        if request not in self._authorizations:
            self._authorizations[request] = []
            if method := self._method(request, "authorize"):
                test, evidence = replace(method, this=REQUEST, name=""), f"{request.name}::authorize"
                self._authorizations[request] = [Middleware(test, place_of(method), arguments=[], evidence=evidence)]
        return self._authorizations[request]

    def middleware(self, controller: Value | None) -> list[Named]:
        if not isinstance(controller, Class):
            return []
        if controller not in self._middleware:
            self._middleware[controller] = self._declared(controller) + self._constructed(controller)
        return self._middleware[controller]

    def _declared(self, cls: Class) -> list[Named]:
        """By a static `middleware()` method."""
        method = self._ev.find(cls, "middleware")
        if not isinstance(method, Function) or method.definition.kind != "static":
            return []
        place, found = place_of(method), []
        for value in values(self._ev.call(method, [])):
            calls = chain(value) if isinstance(value, Symbol) else []
            made = next(iter(calls), None)
            limits = Limits()
            for position, name in enumerate(("only", "except"), 1):
                if made and (listed := made.argument(position, name)):
                    limits.attributes.set(name, [listed], place)
            for call in calls[1:]:
                limits.invoke(call.name, call)
            found += named(made.arguments[:1] if made else [value], place, limits.attributes.options)
        return found

    def _constructed(self, cls: Class) -> list[Named]:
        found = constructor_of(cls.lineage())
        if found is None or not any(b"middleware(" in one.module.file.source for one in cls.lineage()):
            return []
        owner, definition = found
        watcher, constructor = Constructor(), Function(definition, owner.scope, Obj(cls=cls, open=True), owner)
        run_watched(self._ev, watcher, constructor, unknown_arguments(definition))
        return watcher.middleware


def _is_request(parameter: ir.Variable) -> bool:
    match parameter.type:
        case ir.Import(ir.Constant(str(name))):
            return REQUEST_CLASS.search(name) is not None
    return False


def _fit(file: SourceFile, ending: str) -> tuple[int, int]:
    """How many of the last folders agree, and then how near the top the file is."""
    pairs = zip(reversed(file.path.removesuffix(".php").split("/")), reversed(ending.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), -file.path.count("/")
