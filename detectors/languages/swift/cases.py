"""Enum cases, and the `.login` shorthand for a member of whichever type is expected.

Until its type is known, `.login` is held as the string `login`, and `.note(id: 7)` as a call of the symbol `.note`.
"""

from collections.abc import Sequence
from dataclasses import replace

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.functions import apply
from detectors.engine.text import spell, string
from detectors.engine.values import Class, Const, Function, Obj, Symbol, Unknown, Value, either, options
from detectors.languages.base import dotted

NEW_CASE = "$new_case"
CASE_OF = "$case_of"
AS_TYPE = "$as_type"
RENAMED = "$renamed"
CASE_NAME = "$name"
PLAIN_TYPES = {"String", "Int", "Bool", "Double", "Data", "URL", "Array", "Map", "Any", "Void"}


def new_case(fields: dict[str, ir.Node]) -> ir.Node:
    return ir.Call(ir.Name(NEW_CASE), [ir.This()], list(fields.items()))


def is_case(field: ir.Variable) -> bool:
    return field.value is not None and ir.last_name(field.value) == NEW_CASE


def case_of(value: ir.Node) -> ir.Node:
    """The name of an enum's value, to compare with a shorthand. Any other value stays as it is."""
    return ir.Call(ir.Name(CASE_OF), [value])


def renamed(parameter: ir.Node, label: str) -> ir.Node:
    """An unknown argument goes by its label, such as `for`. The name after that says more."""
    return ir.Call(ir.Name(RENAMED), [parameter, ir.Constant(label)])


def as_type(value: ir.Node, kind: ir.Node | None) -> ir.Node:
    """Looks a shorthand up in the type that is expected."""
    while isinstance(kind, ir.Generic):
        kind = kind.arguments[0] if ir.last_name(kind) == "Optional" else kind.base
    if not isinstance(kind, ir.Name | ir.Member) or kind.name in PLAIN_TYPES:
        return value
    return ir.Call(ir.Name(AS_TYPE), [value, ir.Constant(ir.render(kind))])


def results_as_type(body: Sequence[ir.Node], kind: ir.Node | None, *, is_result: bool = True) -> list[ir.Node]:
    """Does so for what a function returns, which may be the last expression of each branch."""
    return [_result_as_type(node, kind, is_result and node is body[-1]) for node in body]


def _result_as_type(node: ir.Node, kind: ir.Node | None, is_result: bool) -> ir.Node:
    match node:
        case ir.Return(value):
            return ir.Return(_result_as_type(value, kind, is_result=True))
        case ir.If(test, then, otherwise):
            return ir.If(test, *(results_as_type(body, kind, is_result=is_result) for body in (then, otherwise)))
        case ir.Block(body):
            return ir.Block(results_as_type(body, kind, is_result=is_result))
        case ir.Constant() | ir.Call(callee=ir.Name()) if is_result:
            return as_type(node, kind)
    return node


def call_cases(call: Call) -> Value | None:
    """Runs the calls that the functions above write."""
    if call.symbol == AS_TYPE:
        value = call.arguments[0]
        return either(_member(one, call) or one for one in options(value))
    if call.symbol == RENAMED:
        value = call.arguments[0]
        if type(value) is Unknown and value.name == string(call.argument(1)):
            return replace(value, name=ir.last_name(call.node.arguments[0]))
        return value
    if call.symbol == CASE_OF:
        return either((isinstance(one, Obj) and one.get(CASE_NAME)) or one for one in options(call.arguments[0]))
    if call.symbol == NEW_CASE and isinstance(enum := call.arguments[0], Class):
        return Obj(call.held_keywords, enum, open=True)
    return None


def _member(shorthand: Value, call: Call) -> Value | None:
    ev = call.scope.module.language.ev
    called = shorthand.call if isinstance(shorthand, Symbol) and shorthand.path.startswith(".") else None
    name = shorthand.name.removeprefix(".") if called else string(shorthand) if isinstance(shorthand, Const) else None
    # The type is only looked up now, since that may read another file.
    kind = ev.evaluate(dotted(spell(call.arguments[1]).split(".")), call.scope) if name else None
    if not name or not isinstance(kind, Class):
        return None
    found = kind if name == "init" else ev.find(kind, name)
    return apply(ev, replace(called, callee=found)) if called and isinstance(found, Function | Class) else found
