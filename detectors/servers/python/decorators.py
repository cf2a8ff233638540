"""Turns the decorators of a view into middleware, for the guard that they may be."""

import re
from collections.abc import Iterable

from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import class_of, made_by
from detectors.engine.text import string, strings
from detectors.engine.values import Class, Function, Model, Symbol, Unknown, Value
from detectors.languages.python import snippets
from detectors.model import Guard
from detectors.routing.routers import Dialect, Middleware
from detectors.servers.python.views import certain

WRAPPER = Dialect("decorator", next_position=1)
# The request comes first for a function and second for a method.
WRAPPED_CALL = "lambda request, proceed: decorator(lambda *arguments, **keywords: proceed())(request, request)"
TEST_OF_USER = "lambda request: test(request.user)"
DEMAND_RIGHTS = {"django.contrib.auth.decorators.permission_required", "starlette.authentication.requires"}
DOCUMENTATION = re.compile(r"(?i)schema|swag|^doc$|^wraps$|^atomic$|^(static|class)method$")


class Decorators:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._written: dict[ir.Node, list[tuple[Value, SourceLocation]]] = {}
        self._alike: dict[tuple[str, str], Value] = {}
        self._wrapped_calls: dict[Value, tuple[Function, Function | None]] = {}

    def written_on(self, target: Value | None) -> list[tuple[Value, SourceLocation]]:
        """Outermost first."""
        if not isinstance(target, Function | Class):
            return []
        definition = target.definition
        if definition not in self._written:
            nodes = [node for node in definition.annotations if not DOCUMENTATION.search(ir.last_name(node))]
            self._written[definition] = [self._evaluate(node, target) for node in nodes]
        return self._written[definition]

    def _evaluate(self, node: ir.Node, target: Function | Class) -> tuple[Value, SourceLocation]:
        path, written = target.scope.module.file.path, ir.render(node)
        place = SourceLocation(path, node.line if isinstance(node, ir.Call) else target.definition.line)
        if "..." in written or target.scope.parent:
            return self._ev.evaluate(node, target.scope), place
        # Decorators that are spelled alike share one value, and so are judged once.
        if (path, written) not in self._alike:
            self._alike[path, written] = self._ev.evaluate(node, target.scope)
        return self._alike[path, written], place

    def call_of(self, target: Value | None, *names: str) -> Call | None:
        """The call in a library's decorator, such as `@api_view(["GET"])`."""
        found = (value for value, _ in self.written_on(target) if isinstance(value, Symbol) and value.name in names)
        return next((value.call for value in found), None)

    def on(self, target: Value | None, method: str = "") -> list[Middleware]:
        """For a class, `method` is the name of the one that handles the request."""
        return [one for value, place in self.written_on(target) for one in self.middleware([value], place, method)]

    def middleware(
        self, decorators: Iterable[Value | None], place: SourceLocation, method: str = ""
    ) -> list[Middleware]:
        found = []
        for decorator in (one for listed in decorators for one in certain(listed)):
            if origin := decorator if isinstance(decorator, Function) else class_of(decorator):
                found += self._of_project(decorator, origin, place)
            elif not isinstance(decorator, Model):
                found += self._of_library(decorator, place, method)
        return found

    def _of_project(self, decorator: Value, origin: Function | Class, place: SourceLocation) -> list[Middleware]:
        if decorator not in self._wrapped_calls:
            name = decorator.name or origin.name
            wrapped_call = snippets.function(snippets.expression(WRAPPED_CALL), origin.scope, name, decorator=decorator)
            wrapped_call.call = decorator.call if isinstance(decorator, Function) else None
            self._wrapped_calls[decorator] = wrapped_call, self._wrapper_of(decorator)
        wrapped_call, wrapper = self._wrapped_calls[decorator]
        inner = [value for value, _ in self.written_on(wrapper) if value is not decorator]
        evidence = "@" + (ir.render(wrapped_call.call.node) if wrapped_call.call else wrapped_call.name)
        return [*self.middleware(inner, place), Middleware(wrapped_call, place, dialect=WRAPPER, evidence=evidence)]

    def _wrapper_of(self, decorator: Value) -> Function | None:
        """The function that it puts in the view's place, which may have decorators of its own."""
        result = self._ev.call(decorator, [Unknown("view")]) if isinstance(decorator, Function) else None
        return result if isinstance(result, Function) else None

    def _of_library(self, decorator: Value, place: SourceLocation, method: str) -> list[Middleware]:
        call = made_by(decorator)
        first = call.argument(0) if call else None
        evidence = "@" + (ir.render(call.node) if call else decorator.name)
        if call and decorator.name == "method_decorator":
            applies = string(call.argument(1, "name")) in (None, "dispatch", method)
            return self.middleware([first], place) if applies else []
        if decorator.name == "user_passes_test" and isinstance(first, Function):
            test = snippets.function(snippets.expression(TEST_OF_USER), first.scope, evidence, test=first)
            return [Middleware(test, place, arguments=[Symbol.named("$0")])]
        if decorator.name == "staff_member_required":
            return [Middleware(None, place, Guard(access="roles", roles=["staff"], evidence=evidence))]
        if decorator.name == "login_not_required":
            return [Middleware(None, place, Guard(access="public", evidence=evidence))]
        if call and call.symbol in DEMAND_RIGHTS:
            permissions = [name for name in strings(first) if name != "authenticated"]
            return [Middleware(None, place, Guard(access="signed-in", permissions=permissions, evidence=evidence))]
        takes_function = call is not None and any(isinstance(value, Function) for value in call.arguments)
        return [] if takes_function else [Middleware(decorator, place, evidence=evidence)]
