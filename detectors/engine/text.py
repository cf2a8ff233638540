"""Builds strings from values, and reads them back."""

from collections.abc import Iterable
from itertools import islice, product
from typing import Any

from detectors.engine.reading import flatten
from detectors.engine.values import MAX_ALTERNATIVES, Const, Either, Items, Obj, Text, Value, either, options

MAX_TEXT_LENGTH = 4096
MAX_TEXT_PARTS = 64


def concatenate(pieces: Iterable[Value | str]) -> Value:
    choices: list[tuple[Value | str, ...]] = [
        (piece,) if isinstance(piece, str) else options(piece) for piece in pieces
    ]
    return either(_joined(choice) for choice in islice(product(*choices), MAX_ALTERNATIVES))


def _joined(pieces: Iterable[Value | str]) -> Value:
    parts: list[str | Value] = []
    for part in (part for piece in pieces for part in parts_of(piece)):
        if isinstance(part, str) and parts and isinstance(parts[-1], str):
            parts[-1] = (parts[-1] + part)[:MAX_TEXT_LENGTH]
        elif part != "":
            parts.append(part)
    if all(isinstance(part, str) for part in parts):
        return Const(str(parts[0]) if parts else "")
    return Text(tuple(parts[:MAX_TEXT_PARTS]))


def with_query(url: Value, query: Value | None) -> Value:
    """Adds the keys of a map to a URL as its query."""
    names = [name for one in flatten([query]) if isinstance(one, Obj) and not one.cls for name in one.fields]
    return concatenate([url, "?" + "&".join(f"{name}=" for name in names)]) if names else url


def parts_of(value: Value | str) -> tuple[str | Value, ...]:
    """Literal stretches, and the values that fill the holes between them."""
    if isinstance(value, Text):
        return value.parts
    if isinstance(value, Const):
        return ("" if value.value is None else str(value.value),)
    return (value,)


def literals(value: Value | None) -> list[str]:
    """The literal stretches of every string that a value may be."""
    texts = [one for one in flatten([value]) if isinstance(one, Text) or string(one)]
    return [part for text in texts for part in parts_of(text) if isinstance(part, str)]


def spell(value: Value) -> str:
    """With each hole as `{name}`."""
    if isinstance(value, Const) and isinstance(value.value, str):
        return value.value
    return "".join(part if isinstance(part, str) else f"{{{part.name or 'param'}}}" for part in parts_of(value))


def string(value: Value | None) -> str | None:
    """The string that it is, or the first that it may be."""
    if isinstance(value, Const):
        return value.value if isinstance(value.value, str) else None
    return next(iter(strings(value)), None) if isinstance(value, Either) else None


def strings(value: Value | None) -> list[str]:
    """Every whole string in a value, a list or a set of alternatives."""
    candidates = flatten([value]) if isinstance(value, (Items, Either)) else (value,)
    return [one.value for one in candidates if isinstance(one, Const) and isinstance(one.value, str)]


def is_text(value: Value | None) -> bool:
    return any(isinstance(one, Text) or string(one) is not None for one in flatten([value]))


def plain(value: Value | None, depth: int = 16) -> Any:
    """As JSON data, without the parts that are not known."""
    if isinstance(value, Const):
        return value.value
    if isinstance(value, Items) and depth:
        return [data for item in value.items if (data := plain(item, depth - 1)) is not None]
    if isinstance(value, Obj) and depth:
        return {name: data for name, item in value.entries() if (data := plain(item, depth - 1)) is not None}
    return None
