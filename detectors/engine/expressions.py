"""What each kind of node evaluates to. A result may be `Lazy`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from detectors.engine import builtins, flow, functions, ir, members, operators
from detectors.engine.call import Call
from detectors.engine.evaluator import Evaluator
from detectors.engine.scope import Scope
from detectors.engine.text import concatenate, spell
from detectors.engine.values import (
    FALSE,
    NONE,
    Applied,
    Class,
    Const,
    Either,
    Function,
    Items,
    Lazy,
    Model,
    Obj,
    Text,
    Unknown,
    Value,
    either,
    options,
)

COMPUTED = {ir.Call, ir.MapOf, ir.ListOf, ir.Template, ir.Binary, ir.If}


def _opaque(ev: Evaluator, node: ir.Opaque, scope: Scope) -> Value:
    ev.run(node.parts, scope)
    return Unknown(node.name)


def _template(ev: Evaluator, node: ir.Template, scope: Scope) -> Value:
    pieces = [ev.evaluate(part, scope) for part in node.parts]
    if not scope.module.language.null_is_blank:
        # Nobody means to write "null" into a string, so something sets that variable first.
        present = [[option for option in options(piece) if option != NONE] for piece in pieces]
        pieces = [either(kept or [Unknown(ir.last_name(part))]) for kept, part in zip(present, node.parts, strict=True)]
    return concatenate(pieces)


def _member(ev: Evaluator, node: ir.Member, scope: Scope) -> Value:
    if type(node.owner) is ir.Super:
        return _super_member(ev, node.name, scope)
    owner = ev.peek(node.owner, scope)
    if isinstance(owner, Lazy):
        return ev.later(lambda: members.member(ev, owner.force(), node.name), node.name)
    return members.member(ev, owner, node.name)


def _super_member(ev: Evaluator, name: str, scope: Scope, arity: int | None = None) -> Value:
    if scope.owner is None or scope.this is None:
        return Unknown(name)
    found = members.inherited(ev, scope.owner.lineage()[1:], scope.this, name, arity)
    base = scope.this.base if isinstance(scope.this, Obj) else None
    return found or members.member(ev, base or next(iter(scope.owner.library_bases()), Unknown()), name)


def _items(ev: Evaluator, nodes: Sequence[ir.Node], scope: Scope) -> list[Value]:
    found: list[Value] = []
    for node in nodes:
        if type(node) is ir.Spread:
            found += flow.spread(ev.evaluate(node.value, scope))
        else:
            found.append(ev.peek(node, scope))
    return found


def _map(ev: Evaluator, node: ir.MapOf, scope: Scope) -> Value:
    result = Obj()
    for key, value in node.entries:
        if type(value) is ir.Spread:
            builtins.merge([result, ev.evaluate(value.value, scope)])
            continue
        name = ev.evaluate(key, scope)
        result.open |= not isinstance(name, Const)
        spelled = spell(name)
        result.fields[spelled] = members.named(ev.peek(value, scope), spelled)
    _bind_methods(result, node, scope)
    return result


def _bind_methods(literal: Obj, node: ir.MapOf, scope: Scope) -> None:
    """In `{url: "/notes", list() {...}}`, `list` needs `this.url` if run alone. Vue's `methods: {...}` is no `this`."""
    written = [value for _, value in node.entries if type(value) is ir.FunctionDef]
    fields = literal.fields.values()
    if written and scope.this is None and any(isinstance(one, Const | Text) and "/" in spell(one) for one in fields):
        literal.open = True
        for held in fields:
            if isinstance(held, Function) and held.definition in written:
                held.this = literal


def prepare_call(ev: Evaluator, node: ir.Call, scope: Scope) -> Call:
    """A call with its arguments, before its callee is known."""
    keywords: dict[str, Value] = {}
    arguments = _items(ev, node.arguments, scope) if node.arguments else []
    for name, value in node.keywords:
        if isinstance(value, ir.Spread):
            builtins.merge([Obj(keywords), ev.evaluate(value.value, scope)])
        else:
            keywords[name] = ev.peek(value, scope)
    return Call(NONE, arguments, keywords, node, scope, ev.context, None, ir.last_name(node.callee))


def _call(ev: Evaluator, node: ir.Call, scope: Scope) -> Value:
    target = node.callee
    if type(target) is ir.Super:
        if isinstance(scope.this, Obj) and scope.owner:
            functions.initialise(ev, scope.this, scope.owner.lineage()[1:], prepare_call(ev, node, scope))
        return NONE
    if type(target) is ir.Member and type(target.owner) is not ir.Super:
        receiver = ev.peek(target.owner, scope)
        return _call_on(ev, receiver, prepare_call(ev, node, scope))
    if type(target) is ir.Index:
        receiver, key = ev.evaluate(target.owner, scope), ev.evaluate(target.key, scope)
        call = prepare_call(ev, node, scope)
        if names := [one.value for one in options(key) if isinstance(one, Const) and isinstance(one.value, str)]:
            return either(_call_on(ev, receiver, replace(call, name=name)) for name in names)
        call.callee = members.index(ev, receiver, key).force()
        return functions.apply(ev, call)
    callee = ev.lookup(target.name, scope, len(node.arguments)) if type(target) is ir.Name else ev.peek(target, scope)
    call = prepare_call(ev, node, scope)
    if isinstance(callee, Lazy) and (skipped := _skip(ev, call)):
        return skipped
    call.callee = callee.force()
    return functions.apply(ev, call)


def _skip(ev: Evaluator, call: Call) -> Value | None:
    """Lets a watcher answer for a call before another file is read to find the callee."""
    return ev.context.watcher.skip(call) if ev.context.watcher else None


def _call_on(ev: Evaluator, receiver: Value, call: Call) -> Value:
    if isinstance(receiver, Lazy) and (skipped := _skip(ev, call)):
        return skipped
    receiver = receiver.force()
    if isinstance(receiver, Either):
        known = [option for option in receiver.options if option != NONE]
        return either(_call_on(ev, option, replace(call)) for option in known)
    call.receiver = receiver
    if isinstance(receiver, Unknown):
        call.callee = members.member(ev, receiver, call.name)
    elif isinstance(receiver, Model):
        call.callee = Unknown(call.name, receiver)
    elif (found := members.find(ev, receiver, call.name, len(call.held))) and not isinstance(found, Const | Text):
        call.callee = found.force()
    elif isinstance(receiver, Obj) and isinstance(receiver.base, Model):
        return _call_on(ev, receiver.base, call)
    else:
        call.callee = Unknown(call.name, receiver)
    return functions.apply(ev, call)


def _import(ev: Evaluator, node: ir.Import, scope: Scope) -> Value:
    specifier = ev.evaluate(node.module, scope)
    language = scope.module.language

    def load() -> Value:
        return either([language.imported(one, node.name, scope.module) for one in options(specifier)])

    return load() if language.is_library(specifier, scope.module) else ev.later(load, node.name, detached=True)


def _import_all(ev: Evaluator, node: ir.ImportAll, scope: Scope) -> Value:
    scope.module.wildcards.append(node.module)
    return NONE


def _assign(ev: Evaluator, node: ir.Assign, scope: Scope) -> Value:
    name = ir.last_name(node.target)
    value: Value
    if node.value is None:
        # A function that has not been run may be what sets a module's variable.
        value = NONE if scope.parent else Unknown(name)
    elif _can_wait(node, scope):
        expression = node.value
        value = ev.later(lambda: members.named(ev.evaluate(expression, scope), name), name, detached=True)
    else:
        value = ev.peek(node.value, scope)
        if (
            scope.parent is None
            and isinstance(value, Const)
            and value in (NONE, FALSE)
            and scope.module.file.reassigns(name)
        ):
            value = Unknown(name)
    if node.type:
        value = ev.typed(value, node.type, scope)
    bind(ev, node.target, value, scope, node.declares)
    return value


def _type_alias(ev: Evaluator, node: ir.TypeAlias, scope: Scope) -> Value:
    aliased = ev.later(
        lambda: members.named(ev.evaluate(node.lower_type(), scope), node.name), node.name, detached=True
    )
    return scope.variables.setdefault(node.name, aliased)


def _can_wait(node: ir.Assign, scope: Scope) -> bool:
    """In a file that was only imported, a new variable's value is worked out when it is first used."""
    if scope.parent or scope.module.file.triggers or type(node.value) not in COMPUTED:
        return False
    return isinstance(node.target, ir.Name) and node.target.name not in scope.variables


def bind(ev: Evaluator, target: ir.Node, value: Value, scope: Scope, declares: bool) -> None:
    if type(target) is ir.Name:
        _set_variable(ev, target.name, value, scope, declares)
        return
    match target:
        case ir.Member(owner, name):
            members.assign(ev, ev.evaluate(owner, scope), name, value)
        case ir.Index(owner, key):
            members.assign(ev, ev.evaluate(owner, scope), spell(ev.evaluate(key, scope)), value)
        case ir.Binary(_, inner, default):
            given = [option for option in options(value.force()) if option != NONE]
            may_be_missing = len(given) < len(options(value.force()))
            bind(ev, inner, either([*given, ev.peek(default, scope)] if may_be_missing else given), scope, declares)
        case ir.ListOf(targets):
            _unpack_list(ev, targets, value.force(), scope, declares)
        case ir.MapOf(entries):
            for key, inner in entries:
                if isinstance(inner, ir.Spread):
                    bind(ev, inner.value, value, scope, declares)
                else:
                    bind(ev, inner, _part(ev, value, spell(ev.evaluate(key, scope))), scope, declares)


def _part(ev: Evaluator, whole: Value, name: str) -> Value:
    if isinstance(whole, Lazy):
        return ev.later(lambda: members.member(ev, whole.force(), name), name)
    return members.member(ev, whole, name)


def _unpack_list(ev: Evaluator, targets: Sequence[ir.Node], value: Value, scope: Scope, declares: bool) -> None:
    for position, target in enumerate(targets):
        if isinstance(target, ir.Spread):
            bind(ev, target.value, Items(value.held[position:]) if isinstance(value, Items) else value, scope, declares)
        elif isinstance(value, Unknown):
            bind(ev, target, Unknown(ir.last_name(target), value), scope, declares)
        else:
            bind(ev, target, members.index(ev, value, Const(position)), scope, declares)


def _set_variable(ev: Evaluator, name: str, value: Value, scope: Scope, declares: bool) -> None:
    for outer in () if declares else scope.outwards():
        if name in outer.variables:
            scope = outer
            break
        if outer.sees_members and outer.this and members.find(ev, outer.this, name):
            members.assign(ev, outer.this, name, value)
            return
        if outer.parent is None and not ev.context.watcher:
            scope = scope.module.language.home_of(name, scope.module) or scope
    ev.store(scope.variables, name, members.named(value, name))


def _function(ev: Evaluator, node: ir.FunctionDef, scope: Scope) -> Value:
    function = Function(node, scope, name=node.name)
    ev.speculator.note_definition(function)
    return function


def _class(ev: Evaluator, node: ir.ClassDef, scope: Scope) -> Value:
    bases: list[Value] = [ev.later(partial(ev.evaluate, base, scope), detached=True) for base in node.bases]
    cls = Class(node, scope, Items(bases), node.name)
    ev.report_class(cls)
    return cls


def _generic(ev: Evaluator, node: ir.Generic, scope: Scope) -> Value:
    base = ev.evaluate(node.base, scope)
    return Applied(base.name, base, arguments=[ev.evaluate(argument, scope) for argument in node.arguments])


HANDLERS: dict[type[ir.Node], Callable[[Evaluator, Any, Scope], Value]] = {
    ir.Constant: lambda ev, node, scope: NONE if node.value is None else Const(node.value),
    ir.Opaque: _opaque,
    ir.Aside: lambda ev, node, scope: NONE,
    ir.Name: lambda ev, node, scope: ev.lookup(node.name, scope),
    ir.This: lambda ev, node, scope: scope.this or Unknown("this"),
    ir.Super: lambda ev, node, scope: Unknown("super"),
    ir.Template: _template,
    ir.Member: _member,
    ir.Index: lambda ev, node, scope: members.index(ev, ev.evaluate(node.owner, scope), ev.evaluate(node.key, scope)),
    ir.Generic: _generic,
    ir.Cast: lambda ev, node, scope: ev.typed(ev.peek(node.value, scope), node.type, scope),
    ir.Spread: lambda ev, node, scope: ev.peek(node.value, scope),
    ir.ListOf: lambda ev, node, scope: Items(_items(ev, node.items, scope)),
    ir.MapOf: _map,
    ir.Call: _call,
    ir.Binary: operators.run_binary,
    ir.Not: lambda ev, node, scope: operators.negate(ev.evaluate(node.value, scope)),
    ir.Import: _import,
    ir.ImportAll: _import_all,
    ir.Assign: _assign,
    ir.TypeAlias: _type_alias,
    ir.If: flow.run_if,
    ir.ForEach: flow.run_loop,
    ir.Block: lambda ev, node, scope: ev.run(node.body, scope.child()),
    ir.Try: flow.run_try,
    ir.Return: flow.run_return,
    ir.Raise: flow.run_raise,
    ir.Jump: flow.run_jump,
    ir.FunctionDef: _function,
    ir.ClassDef: _class,
}
