"""The authorization policies that start-up code defines."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from detectors.engine import ir
from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import flatten
from detectors.engine.text import string, strings
from detectors.engine.values import Function, Model, Value
from detectors.languages.csharp import call_extension
from detectors.model import Guard
from detectors.routing.guards import combine
from detectors.servers.annotated.access import written

SIGNED_IN = Guard(access="signed-in")
DEFAULT, FALLBACK = "the default policy", "the fallback policy"
SETTERS = {
    **dict.fromkeys(("DefaultPolicy", "SetDefaultPolicy", "AddDefaultPolicy"), DEFAULT),
    **dict.fromkeys(("FallbackPolicy", "SetFallbackPolicy", "AddFallbackPolicy"), FALLBACK),
}


def all_of(guards: Iterable[Guard]) -> Guard:
    return combine([replace(one) for one in guards])


def roles_guard(given: list[Value], written_as: str) -> Guard:
    """Lists may be joined by commas. A number is an enum's member whose name was lost."""
    texts = [string(one) for one in flatten(given)]
    if not texts or not all(text and not text[0].isdigit() for text in texts):
        return Guard(access="signed-in", permissions=[written_as])
    return Guard(access="roles", roles=[role.strip() for text in texts for role in (text or "").split(",")])


def _roles_asserted(assertion: Value | None) -> list[Value]:
    """Of a function that is no more than `context.User.IsInRole(a) || context.User.IsInRole(b)`."""
    match assertion:
        case Function(definition=ir.FunctionDef(body=[ir.Return(test)]), scope=scope):
            return [scope.module.language.ev.evaluate(node, scope) for node in _role_tests(test)]
    return []


def _role_tests(test: ir.Node) -> list[ir.Node]:
    match test:
        case ir.Call(ir.Member(name="IsInRole"), [role]):
            return [role]
        case ir.Binary("or", left, right):
            sides = _role_tests(left), _role_tests(right)
            return [*sides[0], *sides[1]] if all(sides) else []
    return []


class Policy(Model):
    """Stands for an `AuthorizationPolicyBuilder`, and for what it builds."""

    def __init__(self, demands: Iterable[Guard] = ()) -> None:
        self.demands = list(demands)
        self.is_free_form = False
        """Whether code of the project's own decides. It may let anyone in."""
        self.has_assertion = False

    def invoke(self, method: str, call: Call) -> Value:
        first = call.argument(0)
        claim = (string(first) or first.name) if first else ""
        if method == "RequireAuthenticatedUser":
            self.demands.append(SIGNED_IN)
        elif method == "RequireRole":
            self.demands.append(roles_guard(call.arguments, ir.render(call.node)))
        elif method == "RequireClaim" and claim.lower().rpartition("/")[2] == "role":
            self.demands.append(roles_guard(call.arguments[1:], claim))
        elif method in ("RequireClaim", "RequireUserName", "RequireScope"):
            self.demands.append(Guard(access="signed-in", permissions=strings(call.argument(1)) or [claim]))
        elif method == "RequireAssertion" and (roles := _roles_asserted(first)):
            self.demands.append(roles_guard(roles, ir.render(call.node)))
        elif method not in ("Build", "AddAuthenticationSchemes") and not call_extension(call):
            self.is_free_form = True
            self.has_assertion |= method == "RequireAssertion"
        return self

    def member(self, name: str) -> None:
        self.is_free_form |= name == "Requirements"

    def guard(self, name: str) -> Guard:
        return all_of([*self.demands, Guard(permissions=[name] if self.is_free_form else [])])


def policy_of(ev: Evaluator, given: Value | None) -> Policy | None:
    """A policy is given built, or as a function that fills a builder."""
    if isinstance(given, Function):
        ev.call(given, [policy := Policy()])
        return policy
    return given if isinstance(given, Policy) else None


@dataclass
class Definition:
    name: str
    guard: Guard
    context: Context
    file: str


class Options(Model):
    """Stands for `AuthorizationOptions` and `AuthorizationBuilder`."""

    def __init__(self, ev: Evaluator, place: SourceLocation, definitions: list[Definition]) -> None:
        self._ev = ev
        self._place = place
        self._definitions = definitions

    def invoke(self, method: str, call: Call) -> Value:
        if method == "GetPolicy":
            return Policy(one.guard for one in self._definitions if one.name == string(call.argument(0)))
        if method not in SETTERS and method != "AddPolicy":
            return call_extension(call) or self
        self._place, given = call.place, call.argument(-1, "configurePolicy", "policy")
        names = strings(call.argument(0, "name")) if method.startswith("Add") else []
        for name in [*names, *([SETTERS[method]] if method in SETTERS else [])]:
            self.define(name, given)
        return self

    def member(self, name: str) -> Value | None:
        return Policy([SIGNED_IN]) if name == "DefaultPolicy" else None

    def assign(self, name: str, value: Value) -> None:
        if name in SETTERS:
            self.define(SETTERS[name], value)

    def define(self, name: str, given: Value | None) -> None:
        policy = policy_of(self._ev, given)
        guard = policy.guard(name) if policy else Guard(permissions=[name])
        if name == DEFAULT:
            # Whatever else it asks, `[Authorize]` means a login, unless an assertion may let anyone in.
            is_off = policy is None or (policy.has_assertion and not policy.demands)
            guard = Guard() if is_off else all_of([SIGNED_IN, *(policy.demands if policy else ())])
        elif name == FALLBACK:
            guard = written(guard, name, self._place) if self._ev.journal is None else Guard()
        self._definitions.append(Definition(name, guard, self._ev.context, self._place.file))
