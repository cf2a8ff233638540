"""Reads and changes the fields of a body. A change gives a copy and leaves the body as it was."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any

from api_mcp.cases.values.strings import LATER_YEAR
from api_mcp.lexicon.bodies import BIRTH_WORDS, END_WORDS
from api_mcp.openapi.flatten import Definitions, resolve
from api_mcp.runner.repair import FieldPath
from api_mcp.words import squashed, words
from detectors.model import JsonSchema

ABSENT: Any = object()

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PAST_MONDAY = date(2024, 1, 15)
_BIRTHDAY = date(1990, 1, 15)
_NOTICE = timedelta(weeks=3)
_SPAN = timedelta(days=2)
"""A range is short, since a server may do work for each of its days."""
_WEEKS = 100


def value_at(body: Any, path: FieldPath) -> Any:
    for step in path:
        members = dict(enumerate(body)) if isinstance(body, list) else body
        body = members.get(step, ABSENT) if isinstance(members, dict) else ABSENT
    return body


def with_value(body: Any, path: FieldPath, value: Any) -> Any:
    """Makes any missing containers on the way. `ABSENT` takes the field out."""
    if not path:
        return value
    if value is ABSENT and value_at(body, path) is ABSENT:
        return body
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        items = list(body) if isinstance(body, list) else []
        inner = with_value(items[step] if step < len(items) else None, rest, value)
        items[step : step + 1] = [] if inner is ABSENT else [inner]
        return items
    fields = dict(body) if isinstance(body, dict) else {}
    fields[step] = with_value(fields.get(step), rest, value)
    return {name: field for name, field in fields.items() if field is not ABSENT}


def fields_in(body: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each named field that holds a plain value or a list of them."""
    if isinstance(body, dict):
        for name, value in body.items():
            yield from fields_in(value, (*path, name))
    elif isinstance(body, list) and any(isinstance(item, dict) for item in body):
        for position, item in enumerate(body):
            yield from fields_in(item, (*path, position))
    elif path and isinstance(path[-1], str):
        yield path, body


def schema_at(schema: JsonSchema, path: FieldPath, definitions: Definitions) -> JsonSchema:
    for step in path:
        flat = resolve(schema, definitions)
        inner = flat.get("items") if isinstance(step, int) else flat.get("properties", {}).get(step)
        schema = inner if isinstance(inner, dict) else {}
    return schema


def name_of(path: FieldPath) -> str:
    return next((step for step in reversed(path) if isinstance(step, str)), "")


def as_spelled(path: FieldPath, body: Any, declared: Iterable[str]) -> FieldPath:
    """A message may say `FirstName` for `first_name`, leave out the object around it, or give only its last word."""
    if len(path) == 2 and str(path[0])[:1].isupper() and value_at(body, path[:1]) is ABSENT:
        path = path[1:]  # an ORM puts the model first, as in `Device.type`
    if len(path) != 1 or value_at(body, path) is not ABSENT:
        return path
    wanted = squashed(name_of(path))
    known: list[FieldPath] = [*(found for found, _ in fields_in(body)), *((name,) for name in declared)]
    exact = [found for found in known if squashed(name_of(found)) == wanted]
    partial = [found for found in known if words(name_of(found))[-1:] == (wanted,) and value_at(body, found) is ABSENT]
    if exact:
        return exact[0]
    if len(partial) == 1 and wanted not in ("name", "id"):
        return partial[0]
    # The capital most often only opens a sentence, and the servers that mean it ignore case.
    return (name_of(path).lower(),) if name_of(path).istitle() else path


def is_date(value: Any) -> bool:
    return isinstance(value, str) and bool(_DATE.match(value))


def redated(body: Any, week: int, *, in_future: bool) -> Any:
    """Moves the dates to working days of the numbered week."""
    for path, value in list(fields_in(body)):
        if is_date(value):
            day = _first_day(name_of(path), value, in_future=in_future) + timedelta(weeks=week % _WEEKS)
            body = with_value(body, path, _DATE.sub(day.isoformat(), value, count=1))
    return body


def _first_day(name: str, drafted: str, *, in_future: bool) -> date:
    if BIRTH_WORDS.intersection(words(name)):
        return _BIRTHDAY
    if END_WORDS.intersection(words(name)):
        return (_coming_monday() if in_future else _PAST_MONDAY) + _SPAN
    is_deadline = drafted >= LATER_YEAR
    return _coming_monday() if in_future or is_deadline else _PAST_MONDAY


def _coming_monday() -> date:
    """Soon, since bookings and expiries often have a horizon."""
    day = datetime.now(UTC).date() + _NOTICE
    return day - timedelta(days=day.weekday())
