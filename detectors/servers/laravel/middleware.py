"""Turns the names of middleware into what they run."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.evaluator import Evaluator
from detectors.engine.text import parts_of, spell, string
from detectors.engine.values import Class, Const, Function, Model, Obj, Unknown, Value
from detectors.languages.php.standard import entries, values
from detectors.model import Guard
from detectors.routing import guard_names, signs
from detectors.routing.adapters import adapted
from detectors.routing.routers import Middleware
from detectors.servers.laravel.declarations import Named, named

GLOBAL = ""
"""The group that every route is in."""
MAX_GROUP_DEPTH = 6
# By alias or by class, those of the framework, Sanctum, Passport, jwt-auth and the permission packages.
SIGNED_IN = re.compile(r"auth|auth\.basic|jwt\.auth|verified|Authenticate(WithBasicAuth)?|EnsureEmailIsVerified")
BY_ROLE = {"role", "RoleMiddleware"}
AUTH_GUARDS = {"web", "api", "sanctum"}
BY_RIGHT = re.compile(
    r"permission|role_or_permission|abilit(y|ies)|scopes?|(RoleOr)?PermissionMiddleware|Check(ForAny)?(Abilit|Scope)\w*"
)
OVERRIDES = {"handle", "authenticate"}


class Kernel(Model):
    """The aliases and groups of an application. It is also what `withMiddleware` is handed."""

    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._aliases: dict[str, Value] = {}
        self._groups: dict[str, list[Value]] = defaultdict(list, {GLOBAL: []})
        self._steps: dict[Hashable, Function | None] = {}

    def read(self, cls: Class) -> None:
        for name in ("routeMiddleware", "middlewareAliases"):
            self._aliases |= entries(self._ev.find(cls, name))
        for name, members in entries(self._ev.find(cls, "middlewareGroups")):
            self._groups[name] = values(members)
        self._groups[GLOBAL] = values(self._ev.find(cls, "middleware"))

    def invoke(self, method: str, call: Call) -> Value:
        first, second = call.argument(0), call.argument(1)
        if method in ("alias", "routeMiddleware"):
            self._aliases |= entries(first)
        elif method == "aliasMiddleware" and second:
            self._aliases[string(first) or ""] = second
        elif method in ("web", "api"):
            self._groups[method] += values(call.argument(0, "append")) + values(call.argument(1, "prepend"))
        elif method in ("group", "appendToGroup", "prependToGroup", "middlewareGroup") and (name := string(first)):
            self._groups[name] += values(second)
        elif method in ("append", "prepend", "use"):
            self._groups[GLOBAL] += values(first)
        return self

    def stack(self, used: list[Named], excluded: list[Named]) -> list[Middleware]:
        """An opt-out makes a route public only if nothing that is left may ask who is calling."""
        lifted = [one for each in excluded for one in self._expanded(each)]
        # Laravel tells `auth` from `auth:api`, but whoever lifts either does not mean the route to be guarded.
        targets = [self._target(one)[0] for one in lifted]
        everything = [one for each in used for one in self._expanded(each)]
        kept = [self._middleware(one) for one in everything if self._target(one)[0] not in targets]
        opt_outs = [one for one in lifted if (self._middleware(one).guard or Guard()).access == "signed-in"]
        may_ask = any(signs.ABOUT_ACCESS.search(one.evidence) for one in kept if "Session" not in one.evidence)
        if opt_outs and not may_ask:
            guard = Guard(access="public", evidence=f"withoutMiddleware('{_label(opt_outs[0].value)}')")
            return [Middleware(None, opt_outs[0].place, guard), *kept]
        return kept

    def _expanded(self, one: Named, depth: int = MAX_GROUP_DEPTH) -> Iterator[Named]:
        name = string(one.value)
        if name not in self._groups:
            yield one
        elif depth and name is not None:
            for member in named(self._groups[name], one.place, {"group": one.value}):
                yield from self._expanded(member, depth - 1)

    def _target(self, one: Named) -> tuple[Value, list[str]]:
        """The class or the bare name, and its parameters."""
        first = parts_of(one.value)[0]
        name, _, given = spell(one.value).partition(":")
        target = first if isinstance(first, Value) else self._aliases.get(name) or Const(name)
        return target, given.split(",") if given else []

    def _middleware(self, one: Named) -> Middleware:
        target, given = self._target(one)
        label, shared = _label(one.value), "group" in one.options
        if step := self._step(target, tuple(given)):
            return Middleware(step, one.place, shared=shared, evidence=label)
        if isinstance(target, Class):
            target = next(iter(target.library_bases()), target)
        return Middleware(None, one.place, _library_guard(_label(target), given), evidence=label)

    def _step(self, target: Value, given: tuple[str, ...]) -> Function | None:
        """`handle($request, $next)`, with its other parameters filled in."""
        if not isinstance(target, Class):
            return target if isinstance(target, Function) else None
        if (target, given) not in self._steps:
            own = [method for method in self._ev.methods(target) if method.name in OVERRIDES]
            handle = next((method for method in own if method.name == "handle"), next(iter(own), None))
            self._steps[target, given] = self._calling(handle, target, given) if handle else None
        return self._steps[target, given]

    @staticmethod
    def _calling(handle: Function, cls: Class, given: tuple[str, ...]) -> Function:
        arguments = [ir.Name("$request"), ir.Name("$next"), *map(ir.Constant, given)]
        # What only overrides `authenticate` is left to its name.
        step = ir.Call(ir.Name("$handle"), arguments) if handle.name == "handle" else ir.Call(ir.Name("$next"))
        bound = {"$handle": replace(handle, this=Obj(cls=cls, open=True))}
        # A parameter such as `optional` belies the class's name.
        name = " ".join([cls.name, *filter(guard_names.LENIENT.search, given)])
        return replace(adapted(handle, ["$request", "$next"], bound, [ir.Return(step)]), name=name)


def _label(value: Value) -> str:
    return string(value) or value.name or "inline middleware"


def _library_guard(name: str, given: list[str]) -> Guard | None:
    listed = given[0].split("|") if given else []
    if SIGNED_IN.fullmatch(name):
        return Guard(access="signed-in")
    if name in BY_ROLE and listed:
        # After a comma, one package takes more roles and another the name of an authentication guard.
        return Guard(access="roles", roles=[*listed, *(one for one in given[1:] if one not in AUTH_GUARDS)])
    if BY_RIGHT.fullmatch(name):
        return Guard(access="signed-in", permissions=listed)
    if name in ("can", "Authorize"):
        # A policy may let guests in.
        return Guard(permissions=listed)
    return guard_names.judge_library(Unknown(name)) if guard_names.leaves_no_doubt(Unknown(name)) else None
