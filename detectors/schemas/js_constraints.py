"""Constraints that JavaScript's validation libraries express alike."""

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


def pattern_of(value: Value | None) -> JsonSchema:
    """JSON Schema has no flags, so an expression that ignores case is left out."""
    source = regex_source(value) if value else None
    flags = string(value.call.argument(1)) if isinstance(value, Symbol) and value.call else ""
    return {"pattern": source} if source and "i" not in (flags or "") else {}
