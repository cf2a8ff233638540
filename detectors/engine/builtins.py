"""The operations on strings, lists and maps that the standard libraries of all languages share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from detectors.engine.reading import flatten
from detectors.engine.text import concatenate, parts_of
from detectors.engine.values import Const, Function, Items, Model, Obj, Symbol, Unknown, Value, either, equal, options

MAX_LIST_LENGTH = 20_000
PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?[sdv@]|\{(\w*)(?:![rs])?(?::[^{}]*)?\}")


def any_or_all(answers: Iterable[bool | None], *, is_any: bool) -> bool | None:
    """None stands for an answer that is not known."""
    distinct = set(answers)
    if is_any in distinct:
        return is_any
    return None if None in distinct else not is_any


def contains(collection: Value, wanted: Value) -> bool | None:
    if isinstance(collection, Model):
        return collection.equals(wanted)
    if isinstance(collection, Items):
        return any_or_all((equal(item, wanted) for item in collection.items), is_any=True)
    if isinstance(collection, Obj) and isinstance(wanted, Model) and wanted.truth() is False:
        return False  # a missing credential is no map's key
    if isinstance(collection, Obj) and isinstance(wanted, Const):
        return str(wanted.value) in collection.fields or (None if collection.open else False)
    if isinstance(collection, Const) and isinstance(wanted, Const):
        return str(wanted.value) in str(collection.value)
    return None


def fill(template: Value, positional: list[Value], named: dict[str, Value]) -> Value:
    """`format` in its percent and brace styles. A placeholder with no value stays as it is."""
    remaining = iter(positional)
    by_key = {str(position): value for position, value in enumerate(positional)} | named
    pieces: list[Value | str] = []
    for part in parts_of(options(template)[0]):
        if not isinstance(part, str):
            pieces.append(part)
            continue
        end = 0
        for found in PLACEHOLDER.finditer(part):
            key = found[1] or found[2]
            value = by_key.get(key) if key else next(remaining, None)
            pieces += [part[end : found.start()], value or found[0]]
            end = found.end()
        pieces.append(part[end:])
    return concatenate(pieces)


def join(items: list[Value], separator: Value | str) -> Value:
    return concatenate([piece for item in items for piece in (separator, item)][1:])


def join_paths(segments: list[Value]) -> Value:
    return map_text(join(segments, "/"), lambda text: re.sub(r"(?<!:)/{2,}", "/", text))


def map_text(value: Value, change: Callable[[str], str]) -> Value:
    """Changes the literal stretches of a string."""
    return either(
        concatenate(change(part) if isinstance(part, str) else part for part in parts_of(option))
        for option in options(value)
    )


def view(mapping: Value, method: str) -> Value | None:
    """A map's keys, values or entries."""
    if not isinstance(mapping, Obj):
        return None
    if method == "keys":
        return Items([Const(name) for name in mapping.fields])
    if method in ("items", "entries"):
        return Items([Items([Const(name), value]) for name, value in mapping.fields.items()])
    return Items(list(mapping.fields.values())) if method == "values" else None


def merge(maps: list[Value]) -> Value:
    """Copies the fields of the others into the first."""
    target, *sources = maps
    if isinstance(target, Obj | Function):
        for source in flatten(sources):
            _copy_fields(source, target)
    return target


def _copy_fields(source: Value, target: Obj | Function) -> None:
    if isinstance(source, Obj):
        target.fields.update(source.fields)
    elif isinstance(source, Symbol) and source.path.startswith("window."):
        # Settings that the page is served with replace their defaults.
        target.fields.update({name: Unknown(name) for name in target.fields})
    if isinstance(target, Obj):
        target.unknown_spreads += source.unknown_spreads if isinstance(source, Obj) else (source,)
        target.open |= source.open if isinstance(source, Obj) else not isinstance(source, Const)
