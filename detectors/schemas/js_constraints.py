"""Constraints that JavaScript's validation libraries express alike."""

from typing import Literal

from detectors.engine.text import string
from detectors.engine.values import Symbol, Value
from detectors.languages.javascript.standard import regex_source
from detectors.model import JsonSchema

FORMATS = {
    "email": "email",
    **dict.fromkeys(("uuid", "guid", "uuidv4"), "uuid"),
    **dict.fromkeys(("url", "uri"), "uri"),
    **dict.fromkeys(("date", "datetime", "isodate", "isotimestamp", "datestring", "iso8601"), "date-time"),
}
KEYWORDS = {"string": "{}Length", "array": "{}Items", "integer": "{}imum", "number": "{}imum"}


def bound(schema: JsonSchema, side: Literal["min", "max"], limit: object) -> JsonSchema:
    """A limit on a length, a count or a number, whichever the schema is about."""
    keyword = KEYWORDS.get(schema.get("type", ""))
    is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
    return {keyword.format(side): limit} if keyword and is_number and schema.get("format") != "date-time" else {}


def pattern_of(value: Value | None) -> JsonSchema:
    """JSON Schema has no flags, so an expression that ignores case is left out."""
    source = regex_source(value) if value else None
    flags = string(value.call.argument(1)) if isinstance(value, Symbol) and value.call else ""
    return {"pattern": source} if source and "i" not in (flags or "") else {}
