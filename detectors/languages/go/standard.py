"""Go's built-in functions, the parts of its library that paths and guards are written with, and its literals.

A name that starts with `$` is a piece of syntax.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPMethod, HTTPStatus

from detectors.engine import builtins, ir
from detectors.engine.call import Call
from detectors.engine.flow import elements
from detectors.engine.methods import call_method
from detectors.engine.operators import combine
from detectors.engine.text import string
from detectors.engine.values import (
    FALSE,
    NONE,
    Applied,
    Class,
    Const,
    Items,
    Model,
    Obj,
    Symbol,
    Unknown,
    Value,
    either,
    from_truth,
    options,
)

INTEGERS = [sign + size for sign in ("int", "uint") for size in ("", "8", "16", "32", "64")]
ZEROS: dict[str, ir.Scalar] = {
    "string": "",
    "bool": False,
    **dict.fromkeys((*INTEGERS, "float32", "float64"), 0),
    **dict.fromkeys(("error", "any", "func", "Array", "Map"), None),
}
CONSTANTS: dict[str, ir.Scalar] = {
    **{f"{package}.Method{one.title()}": one.value for package in ("http", "fiber") for one in HTTPMethod},
    **{f"echo.{one.value}": one.value for one in HTTPMethod},
    **{f"{package}.HeaderAuthorization": "Authorization" for package in ("echo", "fiber")},
    **{
        f"{package}.Status{name.title().replace('_', '')}": status.value
        for package in ("http", "fiber")
        for name, status in HTTPStatus.__members__.items()
    },
}
# Each is the method of its first argument that other languages have.
TEXT_METHODS = {
    **{name: name for name in ("ToLower", "ToUpper", "HasPrefix", "HasSuffix", "Split", "Contains", "ReplaceAll")},
    "Replace": "replace",
    "SplitN": "split",
    "Fields": "fields",
    "Cut": "cut",
    "TrimSpace": "trim",
    "Trim": "strip",
    "TrimPrefix": "removeprefix",
    "CutPrefix": "cutprefix",
    "TrimSuffix": "removesuffix",
    "TrimLeft": "lstrip",
    "TrimRight": "rstrip",
    "Join": "join",
}


class Results(Obj):
    """What a function with several results returns."""


@dataclass(unsafe_hash=True)
class Zero(Const):
    """A variable that has only been declared. A decoder may yet fill it."""

    type: Value | None = None


def _first(call: Call) -> Value:
    return call.held[0] if call.held else Unknown()


def _zero(call: Call) -> Value:
    kind = _first(call).force()
    if isinstance(kind, Class):
        return Obj(cls=kind, open=True)
    return Zero(ZEROS[kind.name], kind) if kind.name in ZEROS else Unknown(type=kind)


def _address(call: Call) -> Value:
    value = _first(call)
    if isinstance(value, Zero):
        return Unknown(type=value.type)
    return Unknown() if isinstance(value, Const) else value


def _literal(call: Call) -> Value:
    """A library's struct may be a server, and one that names a method may describe a route."""
    kind, content = call.arguments
    value = _build(kind, content)
    if isinstance(kind, Symbol) or (isinstance(value, Obj) and "Method" in value.fields):
        return call.scope.module.language.ev.offer(replace(call, callee=kind, held=[value])) or value
    return value


def _build(kind: Value, content: Value) -> Value:
    """The literals inside a slice or a map may leave their type out."""
    if not isinstance(content, Items | Obj) or (isinstance(content, Obj) and content.cls):
        return content
    if isinstance(kind, Applied) and kind.name == "Array" and isinstance(content, Items):
        return Items([_build(kind.arguments[0], item) for item in content.held])
    fields = content.fields if isinstance(content, Obj) else {}
    if isinstance(kind, Applied):
        return Obj({key: _build(kind.arguments[0], item) for key, item in fields.items()}, open=True)
    if not isinstance(kind, Class):
        return content if isinstance(content, Items) and content.held else Obj(fields, open=True)
    if isinstance(content, Items):
        fields = dict(zip((field.name for field in kind.definition.fields), content.held, strict=False))
    return Obj(fields, kind, open=True)


def _unpack(call: Call) -> Value:
    """Several results, or a value with the error or the `ok` that comes with it."""
    whole, count, ends_in_error = call.arguments
    assert isinstance(count, Const) and isinstance(count.value, int)
    rows = []
    for one in options(whole):
        if isinstance(one, Results):
            rows.append(list(one.fields.values()))
            continue
        found = one.truth() if isinstance(one, Model) else None
        failure = Obj(open=True) if found is False else Unknown()
        rows.append([one] * (count.value - 1) + [failure if ends_in_error.truth() else from_truth(found)])
    return Items([either(column) for column in zip(*rows, strict=False)])


def _failed(call: Call) -> Value:
    error, watcher = _first(call).force(), call.context.watcher
    is_assumed_absent = isinstance(error, Unknown) and watcher is not None and watcher.assumes_success
    return FALSE if is_assumed_absent else combine("!=", error, NONE)


def _range(call: Call) -> Value:
    collection = _first(call).force()
    if isinstance(collection, Obj) and collection.fields:
        return builtins.view(collection, "entries") or Unknown()
    if isinstance(collection, Items):
        return Items([Items([Const(position), item]) for position, item in enumerate(collection.held)])
    if isinstance(collection, Zero):
        return Items([])
    # As alternatives, these may each be seen or not.
    return either([Items([Items([Unknown(), one]) for one in elements(collection)]), Items([])])


def _append(call: Call) -> Value:
    start = _first(call).force()
    # A slice that was added to in one branch holds all that any branch gave it.
    held = [item for one in options(start) if not isinstance(one, Zero) for item in elements(one)]
    return Items([*dict.fromkeys(held), *call.held[1:]][: builtins.MAX_LIST_LENGTH])


def _length(call: Call) -> Value:
    value = _first(call).force()
    if (text := string(value)) is not None and isinstance(value, Const):
        return Const(len(text))
    if isinstance(value, Items):
        return call.scope.module.language.ev.member(value, "length")
    return Const(0) if value.truth() is False else Unknown()


def _as_method(name: str, call: Call) -> Value | None:
    receiver, rest = _first(call).force(), replace(call, held=call.held[1:], name=name)
    if isinstance(receiver, Model):
        return receiver.invoke(name, rest)
    return call_method(call.scope.module.language.ev, receiver, rest)


def _contains(call: Call) -> Value:
    return from_truth(builtins.contains(_first(call).force(), call.argument(1) or NONE))


def _error(call: Call) -> Value:
    return Obj(open=True)


FUNCTIONS: dict[str, Callable[[Call], Value | None]] = {
    "$zero": _zero,
    "$nil": lambda call: Zero(None, _first(call).force()),
    "$address": _address,
    "$literal": _literal,
    "$results": lambda call: Results({str(position): value for position, value in enumerate(call.held)}),
    "$unpack": _unpack,
    "$failed": _failed,
    "$range": _range,
    "$slice": lambda call: _first(call) if isinstance(_first(call), Model) else None,
    "new": _zero,
    "make": lambda call: _build(_first(call).force(), Items([])),
    "append": _append,
    "len": _length,
    "fmt.Sprintf": lambda call: builtins.fill(_first(call).force(), call.arguments[1:], {}),
    "path.Join": lambda call: builtins.join_paths(call.arguments),
    "slices.Contains": _contains,
    **{f"strings.{name}": partial(_as_method, method) for name, method in TEXT_METHODS.items()},
    **dict.fromkeys(("errors.New", "fmt.Errorf", "errors.Errorf"), _error),
    **dict.fromkeys(("errors.Is", "errors.As"), lambda call: None),
    **dict.fromkeys(("http.HandlerFunc", "gin.HandlerFunc", "echo.HandlerFunc", "errors.Wrap"), _first),
    **dict.fromkeys(("json.NewDecoder", "io.ReadAll", "ioutil.ReadAll", "io.LimitReader"), _first),
}
