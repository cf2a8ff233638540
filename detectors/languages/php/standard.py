"""The functions of PHP's library that routes, rules and guards are written with. One that starts with `$` is syntax."""

import posixpath
from collections.abc import Callable

from detectors.engine import builtins
from detectors.engine.call import Call
from detectors.engine.flow import elements
from detectors.engine.operators import combine, negate
from detectors.engine.text import string
from detectors.engine.values import NONE, Const, Items, Obj, Symbol, Unknown, Value, from_truth, options


def entries(array: Value | None) -> list[tuple[str, Value]]:
    """Keys and values, whether it is a list or a map. A position is spelled in digits."""
    found: list[tuple[str, Value]] = []
    for one in options(array) if array else ():
        # Alternatives share most of their entries. Taken from each, a list would double at every `if` that extends it.
        earlier = set(map(_identity, found))
        found += [entry for entry in _own_entries(one) if _identity(entry) not in earlier]
    return found


def _own_entries(array: Value) -> list[tuple[str, Value]]:
    if isinstance(array, Obj) and not array.cls:
        return list(array.entries())
    items = array.items if isinstance(array, Items) else [] if array == NONE else [array]
    return [(str(position), item) for position, item in enumerate(items)]


def _identity(entry: tuple[str, Value]) -> tuple[str, int]:
    key, value = entry
    return "" if key.isdigit() else key, id(value)


def values(array: Value | None) -> list[Value]:
    return [value for _, value in entries(array)]


def _merge(arrays: list[Value]) -> Value:
    pairs = [pair for array in arrays for pair in entries(array)]
    if all(key.isdigit() for key, _ in pairs):
        return Items([value for _, value in pairs][: builtins.MAX_LIST_LENGTH])
    return Obj({str(position) if key.isdigit() else key: value for position, (key, value) in enumerate(pairs)})


def _plus(call: Call) -> Value:
    left, right = call.arguments
    return _merge([right, left]) if isinstance(left, Obj) or isinstance(right, Obj) else combine("+", left, right)


def _first(call: Call) -> Value:
    return call.argument(0) or NONE


def _entries(call: Call) -> Value:
    if isinstance(_first(call), Obj | Items):
        return Items([Items([Const(key), value]) for key, value in entries(_first(call))])
    return Unknown()


def _session(call: Call) -> Value:
    session, key = Symbol.named("request.session"), string(call.argument(0))
    return call.scope.module.language.ev.member(session, key) if key else session


def _dirname(call: Call) -> Value | None:
    path = string(_first(call))
    return Const(posixpath.dirname(path)) if path and len(call.held) == 1 else None


FUNCTIONS: dict[str, Callable[[Call], Value | None]] = {
    "$plus": _plus,
    "$entries": _entries,
    "array_values": lambda call: builtins.view(_first(call), "values") or _first(call),
    "array_keys": lambda call: builtins.view(_first(call), "keys"),
    "array_merge": lambda call: _merge(call.arguments),
    "in_array": lambda call: from_truth(builtins.contains(call.argument(1) or Unknown(), _first(call))),
    "implode": lambda call: builtins.join(elements(call.argument(1) or NONE), _first(call)),
    "sprintf": lambda call: builtins.fill(_first(call), call.arguments[1:], {}),
    "strtolower": lambda call: builtins.map_text(_first(call), str.lower) if string(_first(call)) else _first(call),
    "session": _session,
    "dirname": _dirname,
    "empty": lambda call: negate(_first(call)),
    "is_null": lambda call: combine("==", _first(call), NONE),
    "isset": lambda call: combine("!=", _first(call), NONE),
    **dict.fromkeys(("trim", "realpath", "optional"), _first),
}
