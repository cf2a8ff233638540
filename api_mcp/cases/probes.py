"""Values that break a schema, and values at the edge of what code expects. Each list has the likeliest fault first."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from api_mcp.cases.values import Values
from api_mcp.cases.values.strings import kind_of
from api_mcp.lexicon.fields import meaning
from api_mcp.openapi.flatten import options_of, resolve, type_of
from detectors.model import JsonSchema

PAST_INT64 = 2**63
_LONG_TEXT = 300
_MAX_PROBE_LENGTH = 5000
_WRONG_TYPE = {
    "integer": "not-a-number",
    "number": "not-a-number",
    "boolean": "not-a-boolean",
    "array": "not-a-list",
    "object": "not-an-object",
    "string": {"unexpected": "object"},
}
_IMPOSSIBLE_DATES = {"date": "2024-13-45", "date-time": "2024-13-45T25:61:00Z"}
# Moving the first moment of the calendar to UTC takes it out of range.
_EARLIEST_DATES = {"date": "0001-01-01", "date-time": "0001-01-01T00:00:00+14:00"}


class Probe(NamedTuple):
    kind: str
    """Such as `huge-integer`, or the keyword that the value breaks."""
    value: Any
    description: str
    """Such as `an integer past 64 bits`."""


def invalid_values(schema: JsonSchema, values: Values, *, as_text: bool = False) -> list[Probe]:
    """Values that the schema refuses. With `as_text`, it refuses every reading of them in a URL, header or form."""
    flat = resolve(schema, values.definitions)
    return [probe for probe in _breaches(flat, as_text) if not is_allowed(schema, probe.value, values, as_text=as_text)]


def boundary_values(schema: JsonSchema, name: str, values: Values, *, as_text: bool = False) -> list[Probe]:
    """Values that the schema allows and that code often fails to handle."""
    flat = resolve(schema, values.definitions)
    if type_of(flat) == "array":
        inner = _extremes(resolve(flat.get("items"), values.definitions), name, as_text)
        probes = [probe._replace(value=[probe.value]) for probe in inner]
        probes += [] if as_text else [Probe("empty", [], "an empty list")]
    else:
        probes = list(_extremes(flat, name, as_text))
    return [probe for probe in probes if is_allowed(schema, probe.value, values, as_text=as_text)]


def is_allowed(schema: JsonSchema, value: Any, values: Values, *, as_text: bool) -> bool:
    return values.validator.accepts_text(schema, value) if as_text else values.validator.accepts(schema, value)


def _breaches(flat: JsonSchema, as_text: bool) -> Iterator[Probe]:
    if options_of(flat):
        yield Probe("enum", "not-an-option", "a value that is not among the allowed ones")
    if declared := flat.get("format"):
        yield Probe("format", _IMPOSSIBLE_DATES.get(declared, "not valid ["), f"a value that is no valid {declared}")
    yield from _past_bounds(flat)
    if "pattern" in flat:
        yield Probe("pattern", "!! no match !!", "text that does not match the pattern")
    if (declared_type := type_of(flat)) in _WRONG_TYPE:
        yield Probe("type", _WRONG_TYPE[declared_type], f"a value that is no {declared_type}")
    if not as_text:
        yield Probe("null", None, "null")


def _past_bounds(flat: JsonSchema) -> Iterator[Probe]:
    if "minimum" in flat:
        yield Probe("minimum", math.ceil(flat["minimum"]) - 1, "a number below the minimum")
    if "exclusiveMinimum" in flat:
        yield Probe("minimum", math.floor(flat["exclusiveMinimum"]), "a number below the minimum")
    if "maximum" in flat:
        yield Probe("maximum", math.floor(flat["maximum"]) + 1, "a number above the maximum")
    if "exclusiveMaximum" in flat:
        yield Probe("maximum", math.ceil(flat["exclusiveMaximum"]), "a number above the maximum")
    if flat.get("maxLength", _MAX_PROBE_LENGTH) < _MAX_PROBE_LENGTH:
        yield Probe("maxLength", "x" * (int(flat["maxLength"]) + 1), "text that is too long")
    if 0 < flat.get("minLength", 0) < _MAX_PROBE_LENGTH:
        yield Probe("minLength", "x" * (int(flat["minLength"]) - 1), "text that is too short")
    if flat.get("minItems"):
        yield Probe("minItems", [], "a list with too few items")


def _extremes(flat: JsonSchema, name: str, as_text: bool) -> Iterator[Probe]:
    declared_type = type_of(flat)
    # What a handler reads from a URL is text to the scanner, even when it is used as a number.
    may_be_anything = not declared_type or (as_text and declared_type == "string" and "format" not in flat)
    numeric_name = meaning(name) in ("identifier", "number", "page-size", "offset")
    if declared_type in ("integer", "number") or (may_be_anything and numeric_name):
        yield from _extreme_numbers(flat)
    if may_be_anything and numeric_name:
        yield Probe("not-a-number", "not-a-number", "text where a number or an ID is likely expected")
    if declared_type in ("string", ""):
        yield from _extreme_strings(flat, name)
    if not as_text:
        yield Probe("null", None, "null")
        if not declared_type:
            yield Probe("object", _WRONG_TYPE["string"], "an object where a plain value is likely expected")


def _extreme_numbers(flat: JsonSchema) -> Iterator[Probe]:
    yield Probe("huge-integer", PAST_INT64, "an integer past 64 bits")
    yield Probe("negative", -1, "a negative number")
    yield Probe("zero", 0, "zero")
    if flat.get("minimum", 0) not in (0, -1):
        yield Probe("smallest", flat["minimum"], "the smallest number allowed")
    if "maximum" in flat:
        yield Probe("largest", flat["maximum"], "the largest number allowed")


def _extreme_strings(flat: JsonSchema, name: str) -> Iterator[Probe]:
    kind = kind_of(flat, name)
    if kind == "sort":
        yield Probe("unknown-sort-key", "no_such_field", "a sort key that does not exist")
    if kind in _IMPOSSIBLE_DATES:
        yield Probe("impossible-date", _IMPOSSIBLE_DATES[kind], "a date that does not exist")
        yield Probe("earliest-date", _EARLIEST_DATES[kind], "the first day of the calendar")
    yield Probe("special-characters", "a\x00'\"%\\([*é😀", "text with NUL, quotes and pattern characters")
    yield Probe("empty", "", "empty text")
    length = min(int(flat.get("maxLength", _LONG_TEXT)), _MAX_PROBE_LENGTH)
    yield Probe("long-text", "x" * length, f"text of {length} characters")
