"""What JavaScript's validation libraries express alike."""

from detectors.engine.text import string, strings
from detectors.engine.values import Obj, Symbol, Value
from detectors.languages.javascript.standard import regex_source
from detectors.model import JsonSchema
from detectors.schemas.shapes import object_schema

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


def selected(schema: JsonSchema, operation: str, keys: Value | None) -> JsonSchema:
    """An object after `pick`, `omit` or `partial`. Without keys, these are about every field."""
    properties, required = schema.get("properties", {}), schema.get("required", ())
    listed = list(keys.fields) if isinstance(keys, Obj) else strings(keys) or list(properties)
    if operation == "partial":
        return object_schema(properties, [key for key in required if key not in listed])
    kept = {key: held for key, held in properties.items() if (key in listed) == (operation == "pick")}
    return object_schema(kept, [key for key in required if key in kept])
