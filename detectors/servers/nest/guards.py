"""Stands in for what Nest hands to a guard, so that the guard's own code can be tried."""

import re

from detectors.engine import ir
from detectors.engine.call import Annotation, Call, SourceLocation
from detectors.engine.declarations import source_of
from detectors.engine.evaluator import Evaluator
from detectors.engine.flow import Raised
from detectors.engine.reading import class_of, flatten
from detectors.engine.text import plain, spell, strings
from detectors.engine.values import FALSE, NONE, TRUE, Class, Const, Function, Items, Model, Obj, Symbol, Unknown, Value
from detectors.model import Guard
from detectors.routing.guard_names import judge_library
from detectors.routing.routers import Middleware
from detectors.servers.nest.decorators import arguments_of

OPT_OUT = re.compile(r"(?i)(is_?)?public|(allow_?)?anonymous|(skip|no|optional)_?auth\w*|unprotected")
PACKAGE = re.compile(r"(@[\w-]+/)?[\w-]+")
NO_METADATA = {"", "@nestjs/common", "@nestjs/passport"}
"""Their guards and base classes read no opt-out."""
ROLES = re.compile(r"(Has|Require|Allow)?Roles")
ASKS_GUARD = ir.FunctionDef(
    "canActivate",
    [ir.Variable("context")],
    lambda: [ir.Return(ir.Call(ir.Member(ir.This(), "canActivate"), [ir.Name("context")]))],
)


def _key(value: Value | None) -> str:
    """A metadata key is a string, or a decorator that `Reflector.createDecorator` made."""
    return f"#{id(value)}" if isinstance(value, Symbol) and value.call else spell(value or NONE)


def metadata_of(found: list[Annotation]) -> dict[str, Value]:
    metadata = {}
    for one in found:
        if one.name == "SetMetadata":
            metadata[_key(one.call.argument(0))] = one.call.argument(1) or NONE
        elif one.name == "createDecorator":
            metadata[_key(one.call.callee)] = one.call.argument(0) or TRUE
    return metadata


class Target(Model):
    """A handler or a controller, as far as its metadata goes."""

    live = False

    def __init__(self, metadata: dict[str, Value]) -> None:
        self.metadata = metadata


class Reflector(Model):
    live = False

    def invoke(self, method: str, call: Call) -> Value | None:
        key, targets = _key(call.argument(0)), list(flatten([call.argument(1)]))
        if not targets or not all(isinstance(target, Target) for target in targets):
            return None
        found = [target.metadata[key] for target in targets if isinstance(target, Target) and key in target.metadata]
        if method in ("getAll", "getAllAndMerge"):
            return Items(list(flatten(found)))
        return found[0] if found else NONE


class ExecutionContext(Model):
    live = False

    def __init__(self, handler: Target, controller: Target) -> None:
        self._answers: dict[str, Value] = {
            "getHandler": handler,
            "getClass": controller,
            "switchToHttp": self,
            "getRequest": Symbol.named("$0"),
            "getResponse": Symbol.named("$1"),
            "getType": Const("http"),
        }

    def invoke(self, method: str, call: Call) -> Value | None:
        return self._answers.get(method)


class PassportGuard(Model):
    """The base class that `AuthGuard("jwt")` makes."""

    live = False

    def __init__(self, ev: Evaluator, made: Value) -> None:
        self._ev = ev
        self._checks_token = judge_library(made) is not None
        self.instance: Obj | None = None

    def invoke(self, method: str, call: Call) -> Value | None:
        if method not in ("canActivate", "handleRequest") or not self._checks_token:
            return None
        user = self._ev.member(Symbol.named("$0"), "user")
        own = self._ev.find(self.instance, "handleRequest") if self.instance and method == "canActivate" else None
        if own:
            self._ev.call(own, [NONE, user, Unknown("info"), *call.held], at=call)
        elif user.truth() is False:
            self._ev.call(Symbol.named("UnauthorizedException"), [], at=call)
            raise Raised
        return TRUE


def _declared_roles(found: list[Annotation], guards: list[Value], place: SourceLocation) -> list[Middleware]:
    """The nearest `@Roles(...)`, where trying the guards cannot show what it means.

    Either none of them looks at roles, which is a fault, or the roles are numbers and only the decorator has the names.
    """
    mark = next((one for one in found if ROLES.fullmatch(one.call.name) or ROLES.fullmatch(one.name)), None)
    if mark is None:
        return []
    names = strings(Items(mark.call.arguments))
    if names and any(map(_looks_at_roles, flatten(guards))):
        return []
    roles = names or [node.name for node in mark.call.node.arguments if isinstance(node, ir.Member)]
    return [Middleware(None, place, Guard(access="roles", roles=roles, evidence=mark.text))] if roles else []


def _looks_at_roles(guard: Value) -> bool:
    cls = class_of(guard)
    source = b"".join(map(source_of, cls.lineage())) if cls else b""
    return "role" in guard.name.lower() or re.search(rb"(?i)role|reflect", source) is not None


def _package(value: Value) -> str:
    """`@acme/auth` for what is imported from `@acme/auth/guards`. Empty for the project's own."""
    found = PACKAGE.match(value.path) if isinstance(value, Symbol) else None
    return found[0] if found else ""


def _is_on(mark: Annotation) -> bool:
    return mark.call.argument(0) != FALSE


def _is_library_flag(mark: Annotation) -> bool:
    """A decorator that sets metadata which we cannot see. One that is given names demands something instead."""
    is_theirs = _package(mark.call.callee) not in ("", "@nestjs/common")
    return is_theirs and _is_on(mark) and not strings(Items(mark.call.arguments))


def _unseen_by_speculation(guard: Value, marks: list[Annotation], opt_outs: list[str]) -> list[str]:
    """What may let a caller past a guard, though trying the guard cannot show it, since one side is a library's."""
    cls = class_of(guard)
    packages = {_package(base) for base in (cls.library_bases() if cls else [guard])} - NO_METADATA
    hidden = [one.text for one in marks if _package(one.call.callee) in packages or one.name in opt_outs]
    return hidden or (opt_outs if packages else [])


class NestGuards:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._contexts: dict[str, ExecutionContext] = {}
        self._functions: dict[Value, Value] = {}

    def middleware(
        self, guards: list[Value], own: list[Annotation], inherited: list[Annotation], place: SourceLocation
    ) -> list[Middleware]:
        handler, controller = metadata_of(own), metadata_of(inherited)
        # Routes with the same metadata share a context, so each guard is tried once for all of them.
        key = repr([{name: plain(value) or id(value) for name, value in one.items()} for one in (handler, controller)])
        # A guard that asks only the handler, or only the controller, misses what the code means it to see.
        targets = Target(controller | handler), Target(handler | controller)
        context = self._contexts.setdefault(key, ExecutionContext(*targets))
        marks = [one for one in own + inherited if _is_library_flag(one)]
        opt_outs = [name for name, value in (controller | handler).items() if OPT_OUT.fullmatch(name) and value.truth()]
        opt_outs += [one.name for one in own + inherited if OPT_OUT.fullmatch(one.name) and _is_on(one)]
        written = arguments_of(own + inherited, "UseGuards")
        found = []
        for guard in flatten(guards):
            unseen = _unseen_by_speculation(guard, marks, opt_outs)
            if not (opt_outs and unseen) or guard in arguments_of(own, "UseGuards"):
                switch = f"what it makes of {unseen[0]}" if unseen else ""
                function, is_global = self._function(guard), guard not in flatten(written)
                found.append(Middleware(function, place, arguments=[context], switch=switch, indirect=is_global))
        found += _declared_roles(own + inherited, guards, place)
        return [Middleware(None, place, Guard(access="public", evidence=name)) for name in opt_outs[:1]] + found

    def _function(self, guard: Value) -> Value:
        if guard not in self._functions:
            instance = self._ev.speculator.instance_of(guard) if isinstance(guard, Class) else guard
            self._functions[guard] = guard
            if isinstance(instance, Obj) and instance.cls:
                if isinstance(instance.base, PassportGuard):
                    instance.base.instance = instance
                self._functions[guard] = Function(ASKS_GUARD, instance.cls.scope, instance, name=instance.cls.name)
        return self._functions[guard]
