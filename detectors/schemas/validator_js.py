"""The checks of validator.js, which class-validator and express-validator both offer."""

from detectors.engine.text import plain
from detectors.engine.values import Value
from detectors.model import JsonSchema
from detectors.schemas.js_constraints import FORMATS, pattern_of
from detectors.schemas.shapes import between, bound, enumeration, formatted

# By the check's name in lower case.
TYPES: dict[str, JsonSchema] = {
    **{f"is{name}": {"type": name} for name in ("string", "number", "boolean", "object")},
    **{f"is{name}": formatted(format_name) for name, format_name in FORMATS.items()},
    "isint": {"type": "integer"},
    "ispositive": {"exclusiveMinimum": 0},
    "ismongoid": {"type": "string", "pattern": "^[0-9a-f]{24}$"},
}


def constraint(schema: JsonSchema, name: str, arguments: list[Value]) -> JsonSchema:
    """What a check adds to a schema. `name` is in lower case."""
    first, second = [*map(plain, arguments), None, None][:2]
    if name in TYPES:
        return TYPES[name]
    if name in ("min", "minlength", "arrayminsize"):
        return bound(schema, "min", first)
    if name in ("max", "maxlength", "arraymaxsize"):
        return bound(schema, "max", first)
    if name in ("length", "islength"):
        least, most = (first.get("min"), first.get("max")) if isinstance(first, dict) else (first, second)
        return between(schema, least, most)
    if name in ("isnotempty", "notempty") and schema.get("type") == "string" and "minLength" not in schema:
        return {"minLength": 1}
    if name in ("isin", "isenum") and isinstance(first, list | dict):
        return enumeration(list(first.values()) if isinstance(first, dict) else first)
    return pattern_of(arguments[0]) if name == "matches" and arguments else {}
