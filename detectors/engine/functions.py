"""Runs the project's functions and constructors, and hands other calls to frameworks."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from detectors.engine import ir, members, methods
from detectors.engine.call import Budget, Call, Context
from detectors.engine.evaluator import Evaluator
from detectors.engine.flow import Halted, Jumped, Raised, Returned, branch
from detectors.engine.reading import unwrap
from detectors.engine.scope import Frame, Scope
from detectors.engine.values import (
    NONE,
    Applied,
    Builtin,
    Class,
    Either,
    Function,
    Items,
    Lazy,
    Model,
    Obj,
    Symbol,
    Unknown,
    Value,
    either,
)

MAX_CALL_DEPTH = 32
MAX_RECURSION = 4
# For a call that is run only for its result.
MAX_SIDE_STEPS = 1500
MIN_SIDE_STEPS = 60


def apply(ev: Evaluator, call: Call) -> Value:
    callee, watcher = call.callee, ev.context.watcher
    if isinstance(callee, Either):
        calls = [replace(call, callee=option) for option in callee.options if option != NONE]
        return branch(ev, call.scope, [partial(apply, ev, one) for one in calls])
    if isinstance(callee, Builtin):
        return callee.run(call) or Unknown()
    if watcher and (decided := watcher.call(call)) is not None:
        return decided
    if isinstance(callee, Applied) and callee.parent:
        return apply(ev, replace(call, callee=callee.parent))
    if isinstance(callee, Obj) and (method := members.find(ev, callee, "__call__")):
        return apply(ev, replace(call, callee=method.force()))
    if not isinstance(callee, (Function, Class)):
        return _call_library(ev, call) or result_of(call)
    if isinstance(callee, Function) and call.held_keywords:
        call.callee = callee = members.overload_by_labels(callee, set(call.held_keywords))
    if (claimed := ev.intercept(call)) is not None:
        return claimed
    if watcher:
        return enter(ev, call) if watcher.follows(call) or _may_record(ev, call) else _defer(ev, call)
    if _may_record(ev, call):
        return _enter_with(ev, call, ev.context.budget.outer or ev.context.budget)
    return _defer(ev, call)


def _defer(ev: Evaluator, call: Call) -> Value:
    """A value that takes long to work out is no path or setting, so such a call gets few steps."""

    def compute() -> Value:
        budget = ev.context.budget
        if budget.outer:
            return enter(ev, call).force()
        allowed = max(min(MAX_SIDE_STEPS, budget.side_steps), MIN_SIDE_STEPS)
        side = Budget(allowed, budget)
        try:
            return _enter_with(ev, call, side).force()
        finally:
            # A file's top level has many such values, each worked out whenever someone needs it.
            budget.side_steps -= allowed - side.steps if ev.context.stack else 0

    return ev.later(compute, call.name)


def _enter_with(ev: Evaluator, call: Call, budget: Budget) -> Value:
    outer = ev.context
    if budget is outer.budget:
        return enter(ev, call)
    ev.context = replace(outer, budget=budget)
    try:
        return enter(ev, call)
    finally:
        ev.context = outer


def result_of(call: Call) -> Unknown:
    if isinstance(call.callee, Symbol):
        return Symbol(call.name, call=call, path=call.callee.path + "()")
    return Unknown(call.name, call=call)


def _call_library(ev: Evaluator, call: Call) -> Value | None:
    callee = call.callee
    if isinstance(callee, Model):
        return callee.invoke("", call)
    if not isinstance(callee, Unknown):
        return None
    if isinstance(callee.parent, Model):
        return callee.parent.invoke(callee.name, call)
    result = ev.offer(call) or call.scope.module.language.call_builtin(call)
    if result is None and call.receiver:
        result = methods.call_method(ev, call.receiver, call)
    if result is None and callee.call and (wrapped := unwrap(callee)):
        result = apply(ev, replace(call, callee=wrapped))
        # In `user_passes_test(is_staff)(view)`, the library wraps the view and does not hand it to the test.
        if len(call.held) == 1 and unwrap(call.held[0].force()) and not unwrap(result.force()):
            return result if isinstance(result.force(), Model | Obj) else None
    return result


def _may_record(ev: Evaluator, call: Call) -> bool:
    """Whether a call may declare something. Any other waits until its result is needed, which most never are."""
    callee = call.callee
    if isinstance(callee, Function | Class) and ev.speculator.is_worth_running(callee):
        return True
    this = callee.this if isinstance(callee, Function) else None
    return any(_is_live(value) for value in [*call.held, *call.held_keywords.values(), this])


def _is_live(value: Value | None) -> bool:
    if isinstance(value, Lazy):
        return _is_live(value.settled)
    if isinstance(value, Obj):
        fields = (held.settled if isinstance(held, Lazy) else held for held in [value.base, *value.fields.values()])
        return any(isinstance(held, Model) and held.live for held in fields)
    if isinstance(value, Either):
        return any(map(_is_live, value.options))
    return isinstance(value, Model) and value.live


def enter(ev: Evaluator, call: Call) -> Value:
    callee = call.callee
    if isinstance(callee, Class):
        return construct(ev, callee, call)
    assert isinstance(callee, Function)
    watcher = ev.context.watcher
    result = watcher.enter(call, partial(_run, ev, callee, call)) if watcher else _run(ev, callee, call)
    if isinstance(result, Lazy):
        return Lazy(lambda: _with_maker(result.force(), call), call.name)
    return _with_maker(result, call)


def _with_maker(result: Value, call: Call) -> Value:
    """A closure remembers the call that returned it."""
    if isinstance(result, Function) and result.scope.parent and result not in call.held:
        return replace(result, call=call)
    return result


def _run(ev: Evaluator, function: Function, call: Call) -> Value:
    definition, outer = function.definition, ev.context
    if _is_too_deep(outer.stack, definition):
        return result_of(call)
    ev.speculator.note_call(definition)
    scope = _scope_for(function)
    ev.context = Context((*outer.stack, call), outer.speculation, outer.watcher, outer.budget)
    try:
        _bind_parameters(ev, definition, call, scope)
        last = ev.run(definition.body, scope)
        scope.frame.returned.append(last if scope.module.language.returns_last_value else NONE)
    except (Returned, Jumped):
        pass
    except (Raised, Halted):
        if outer.watcher and not scope.frame.returned:
            raise
    finally:
        ev.context = outer
    result = either(scope.frame.returned) if definition.body else result_of(call)
    return ev.typed(result, definition.returns, function.scope)


def _is_too_deep(stack: tuple[Call, ...], definition: ir.FunctionDef) -> bool:
    if len(stack) < MAX_RECURSION:
        return False
    running = [call.callee.definition for call in stack if isinstance(call.callee, Function)]
    if len(stack) >= MAX_CALL_DEPTH or running.count(definition) < MAX_RECURSION:
        return len(stack) >= MAX_CALL_DEPTH
    # A function such as `group(prefix, callback)` that a new callback calls again is nested, not recursive.
    since = takewhile(lambda one: one is not definition, reversed(running))
    return not any(not one.name and running.count(one) == 1 for one in since)


def _scope_for(function: Function) -> Scope:
    scope = function.scope.child()
    scope.frame = Frame()
    if function.this is not None:
        scope.this, scope.owner = function.this, function.owner or scope.owner
        scope.sees_members = scope.module.language.implicit_this
        if function.definition.receiver:
            scope.variables[function.definition.receiver] = function.this
    return scope


def _bind_parameters(ev: Evaluator, definition: ir.FunctionDef, call: Call, scope: Scope) -> None:
    positional, keywords = list(call.held), dict(call.held_keywords)
    for parameter in definition.parameters:
        value: Value
        if parameter.collects == "arguments":
            value, positional = Items(positional), []
        elif parameter.collects == "keywords":
            value = Obj(keywords, open=ev.context.watcher is not None)  # a request may bring more
        else:
            if parameter.name in keywords:
                value = keywords.pop(parameter.name)
            else:
                value = positional.pop(0) if positional else NONE
            if value is NONE and parameter.value:
                value = ev.peek(parameter.value, scope)
            value = ev.typed(value, parameter.type, scope)
        if isinstance(value, Function) and parameter.name:
            # It keeps the name that it had, or none.
            scope.variables[parameter.name] = value
        else:
            ev.bind(parameter.pattern or ir.Name(parameter.name), value, scope)
        if parameter.is_field and isinstance(scope.this, Obj):
            scope.this.fields[parameter.name] = value


def _constructors(cls: Class) -> list[ir.FunctionDef]:
    return [method for method in cls.definition.methods if method.kind == "constructor"]


def constructor_of(lineage: list[Class], arity: int | None = None) -> tuple[Class, ir.FunctionDef] | None:
    for cls in lineage:
        if found := _constructors(cls):
            return cls, members.overload(found, arity)
    return None


def _constructor_for(lineage: list[Class], call: Call) -> tuple[Class, ir.FunctionDef] | None:
    """Chosen by the call's keywords, if it has any. None if they only name fields, as in a memberwise initialiser."""
    nearest, labels = constructor_of(lineage, len(call.held)), set(call.held_keywords)
    if nearest is None or not labels or any(parameter.collects for parameter in nearest[1].parameters):
        return nearest
    for cls in lineage:
        if fitting := members.shortest_taking(_constructors(cls), labels):
            return cls, fitting
    return None if labels.issubset(_field_names(lineage)) else nearest


def _field_names(lineage: list[Class]) -> list[str]:
    return [field.name for cls in reversed(lineage) for field in cls.definition.fields if not field.static]


def construct(ev: Evaluator, cls: Class, call: Call) -> Value:
    instance = Obj(cls=cls, open=True)
    ev.speculator.note_call(cls.definition)
    initialise(ev, instance, cls.lineage(), call)
    ev.speculator.note_instance(instance)
    return instance


def initialise(ev: Evaluator, instance: Obj, lineage: list[Class], call: Call) -> None:
    """Runs the nearest constructor. Without one, arguments go to a library's base class or fill the fields."""
    if found := _constructor_for(lineage, call):
        owner, definition = found
        constructor = Function(definition, owner.scope, instance, owner)
        with suppress(Raised):
            _run(ev, constructor, replace(call, callee=constructor))
        return
    instance.fields.update(zip(_field_names(lineage), call.held, strict=False))
    instance.fields.update(call.held_keywords)
    for base in instance.cls.library_bases()[:1] if instance.cls else ():
        instance.base = ev.offer(replace(call, callee=base, receiver=None, name=base.name))


def unknown_arguments(definition: ir.FunctionDef) -> list[Value]:
    return [Unknown(parameter.name) for parameter in definition.parameters if parameter.collects != "keywords"]
