"""Finds and sets the members of objects, classes and modules."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from detectors.engine import ir
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import class_of
from detectors.engine.scope import Module, Scope
from detectors.engine.values import (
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
    Symbol,
    Unknown,
    Value,
    either,
    options,
)

MAX_SYMBOL_LENGTH = 300


def member(ev: Evaluator, owner: Value, name: str) -> Value:
    if isinstance(owner, Either):
        present = [option for option in owner.options if option != NONE]
        return either(member(ev, option, name) for option in present)
    if isinstance(owner, Unknown):
        watcher = ev.context.watcher
        if watcher:
            return watcher.member(owner, name) or unknown_member(owner, name)
        return _typed_field(ev, owner, name) or unknown_member(owner, name)
    found = find(ev, owner, name)
    if isinstance(found, Function) and found.definition.kind == "getter" and not found.owner:
        return ev.call(found, [])  # an object literal's
    if found is not None:
        return Unknown(name, owner) if _is_blank_id(ev, owner, name, found) else found
    if isinstance(owner, Obj) and owner.base:
        return member(ev, owner.base, name)
    if owner == NONE or (isinstance(owner, Obj) and not owner.open):
        return NONE
    watcher, unknown = ev.context.watcher, Unknown(owner.name, owner)
    return (watcher and not isinstance(owner, Model) and watcher.member(unknown, name)) or Unknown(name, owner)


def _is_blank_id(ev: Evaluator, owner: Value, name: str, held: Value) -> bool:
    """A model is often made with an empty ID, until the real one is loaded."""
    is_instance = isinstance(owner, Obj) and owner.cls is not None
    return is_instance and name.endswith(("id", "Id", "ID")) and not ev.context.watcher and held.force() == Const("")


def _typed_field(ev: Evaluator, owner: Unknown, name: str) -> Value | None:
    """An interface may say that a field holds an instance, as one that gathers an app's controllers does."""
    if not isinstance(owner.type, Class) or owner.type.definition.kind != "interface":
        return None
    for cls in owner.type.lineage():
        declared = next((field.type for field in cls.definition.fields if field.name == name), None)
        # A library's type would give a new router or client at each use of the field.
        if declared and isinstance(ev.evaluate(declared, cls.scope), Class):
            return ev.typed(Unknown(name, owner), declared, cls.scope)
    return None


def unknown_member(owner: Value, name: str) -> Unknown:
    if not isinstance(owner, Symbol):
        return Unknown(name, owner)
    if name == "default" and not owner.parent and not owner.call:
        return owner
    return Symbol(name, owner, path=f"{owner.path[:MAX_SYMBOL_LENGTH]}.{name}")


def find(ev: Evaluator, owner: Value, name: str, arity: int | None = None) -> Value | None:
    """A member that the owner is known to have."""
    if isinstance(owner, Obj):
        if name in owner.fields:
            return _bound(owner.fields[name], owner)
        if name == "name" and owner.name and owner.cls and owner.cls.definition.kind == "enum":
            return Const(owner.name)
        return inherited(ev, owner.cls.lineage(), owner, name, arity) if owner.cls else None
    match owner:
        case Function() | Class() if name == "__name__":
            return Const(owner.definition.name)
        case Class():
            return owner if name == "prototype" else inherited(ev, owner.lineage(), owner, name, arity)
        case Module():
            return owner.language.exported(owner, name)
        case Model():
            return owner.member(name)
        case Function():
            return owner.fields.get(name)
    return _intrinsic(owner, name)


def _intrinsic(owner: Value, name: str) -> Value | None:
    if isinstance(owner, Items) and name in ("length", "size", "count"):
        return Unknown(name) if any(isinstance(item, Unknown) for item in owner.held) else Const(len(owner.held))
    if isinstance(owner, Const) and name == "path" and str(owner.value).startswith("/"):
        return owner  # the path of a URL that has no origin
    if isinstance(owner, Const) and owner != NONE and name in ("value", "rawValue", "name"):
        return owner
    return None


def _bound(value: Value, this: Value) -> Value:
    """A function that was written outside any class takes the object that holds it as `this`."""
    if isinstance(value, Function) and value.this is None and value.scope.this is None:
        return replace(value, this=this)
    return value


def inherited(ev: Evaluator, lineage: list[Class], this: Value, name: str, arity: int | None = None) -> Value | None:
    for cls in lineage:
        if name in cls.fields:
            held = cls.fields[name]
            return None if isinstance(held, Lazy) and held.running else _bound(held, this)
        if methods := [method for method in cls.definition.methods if method.name == name]:
            function = Function(overload(methods, arity), cls.scope, this, cls, name=name)
            is_read = function.definition.kind == "getter" and isinstance(this, Obj)
            return ev.call(function, []) if is_read else function
        for variable in cls.definition.fields:
            if variable.name == name:
                holder = this if isinstance(this, Obj) and not variable.static else cls
                holder.fields[name] = _initial(ev, cls, variable, holder)
                return holder.fields[name]
        if outside := cls.module.language.outside_method(cls, name):
            return replace(outside, this=this, owner=cls)
    return None


def overload(methods: list[ir.FunctionDef], arity: int | None) -> ir.FunctionDef:
    return next((method for method in reversed(methods) if len(method.parameters) == arity), methods[-1])


def overload_by_labels(function: Function, labels: set[str]) -> Function:
    """The method of this name that takes these keywords. It may be in a base class or an extension."""
    if function.owner is None:
        return function
    owners = [function.owner]
    if not any(parameter.collects for parameter in function.definition.parameters):
        owners += (class_of(function.this) or function.owner).lineage()
    for owner in owners:
        namesakes = [method for method in owner.definition.methods if method.name == function.definition.name]
        if fitting := shortest_taking(namesakes, labels):
            if owner is function.owner:
                return function if len(namesakes) == 1 else replace(function, definition=fitting)
            return replace(function, definition=fitting, scope=owner.scope, owner=owner)
    return function


def shortest_taking(methods: list[ir.FunctionDef], labels: set[str]) -> ir.FunctionDef | None:
    fitting = [method for method in methods if labels <= {parameter.name for parameter in method.parameters}]
    return min(fitting, key=lambda method: len(method.parameters), default=None)


def class_scope(cls: Class, this: Value | None = None) -> Scope:
    """Where a class's field values, types and annotations are evaluated."""
    scope = cls.scope.child()
    scope.this, scope.owner, scope.sees_members = this or cls, cls, cls.module.language.class_body_sees_members
    return scope


def type_scope(ev: Evaluator, cls: Class) -> Scope:
    """Where the types of a class's members are named: it holds the nested classes, and no other member."""
    scope = cls.scope.child()
    for field in cls.definition.fields:
        if isinstance(field.value, ir.ClassDef):
            scope.variables[field.name] = ev.later(partial(member, ev, cls, field.name), field.name, detached=True)
    return scope


def _initial(ev: Evaluator, cls: Class, variable: ir.Variable, this: Value) -> Value:
    if variable.value is None and cls.definition.kind == "enum" and variable.static:
        return Const(variable.name)

    def compute() -> Value:
        scope = class_scope(cls, this)
        value = ev.evaluate(variable.value, scope) if variable.value else NONE
        if value == NONE or (is_state(value) and cls.module.file.reassigns(variable.name)):
            value = Unknown(variable.name)
        return named(ev.typed(value, variable.type, cls.scope), variable.name)

    return ev.later(compute, variable.name, detached=True)


def is_state(value: Value) -> bool:
    """A flag or a blank. In a variable that changes, it says nothing of what other functions will find there."""
    return isinstance(value, Const) and (value.value is True or not value.value)


def named(value: Value, name: str) -> Value:
    """Lets an anonymous value go by the name of the variable that first holds it."""
    if type(value) is Unknown and (value.call or not value.name):
        return Unknown(name, value.parent, value.call, value.type)
    if not value.name and isinstance(value, (Function, Model, Obj, Class)) and name not in ("exports", "default"):
        value.name = name
    return value


def index(ev: Evaluator, owner: Value, key: Value) -> Value:
    if isinstance(owner, Either) or isinstance(key, Either):
        return either(index(ev, one, each) for one in options(owner) for each in options(key))
    if isinstance(owner, Obj) and isinstance(key, Model):
        key = key.among([Const(name) for name in owner.fields])
        if isinstance(key, Model) and key.taints:
            return key
    position = key.value if isinstance(key, Const) else None
    if isinstance(owner, Items):
        if isinstance(position, int):
            return owner.held[position] if -len(owner.held) <= position < len(owner.held) else NONE
        return either(owner.held)
    if isinstance(owner, Symbol | Class) and owner.name.endswith("Literal"):
        return Applied(owner.name, owner, arguments=key.items if isinstance(key, Items) else [key])
    if position is not None:
        return member(ev, owner, str(position))
    if isinstance(owner, Obj) and not owner.cls:
        return either([*owner.fields.values(), Unknown(key.name)])
    if isinstance(owner, Symbol | Class):
        return Applied(owner.name, owner, arguments=key.items if isinstance(key, Items) else [key])
    return (isinstance(owner, Model) and owner.member("[]")) or Unknown(key.name, owner)


def _changes_state(ev: Evaluator, target: Value, value: Value) -> bool:
    """All the speculative runs of a class's methods share one instance."""
    running = ev.context.stack[-1].callee if ev.context.stack and not ev.context.watcher else None
    in_method = isinstance(running, Function) and running.definition.kind != "constructor"
    return in_method and isinstance(target, Obj) and target.cls is not None and is_state(value)


def assign(ev: Evaluator, owner: Value, name: str, value: Value) -> None:
    for target in options(owner):
        if _changes_state(ev, target, value):
            value = Unknown(name)
        if isinstance(target, Obj | Class | Function):
            ev.store(target.fields, name, named(value, name))
        elif isinstance(target, Module):
            ev.store(target.scope.variables, name, value)
        elif isinstance(target, Model):
            target.assign(name, value.force())
        elif isinstance(target, Unknown):
            ev.report_assignment(target, name, value)
