"""class-validator's decorators, and Nest's mapped types such as `PartialType(Dto)`."""

from functools import reduce

from detectors.engine.call import Annotation
from detectors.engine.text import plain
from detectors.engine.values import TRUE, Class, Symbol, Value, field_of
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.fluent import selected
from detectors.schemas.js_constraints import FORMATS, pattern_of
from detectors.schemas.types import Field, bound, enumeration, merged, object_schema

TYPES: dict[str, JsonSchema] = {
    **{f"is{name}": {"type": name} for name in ("string", "number", "boolean", "object")},
    **{f"is{name}": {"type": "string", "format": format_name} for name, format_name in FORMATS.items()},
    "isint": {"type": "integer"},
    "ispositive": {"exclusiveMinimum": 0},
    "ismongoid": {"type": "string", "pattern": "^[0-9a-f]{24}$"},
}
MAPPED_TYPES = {"PartialType": "partial", "PickType": "pick", "OmitType": "omit", "IntersectionType": ""}


def constraint(schema: JsonSchema, name: str, arguments: list[Value]) -> JsonSchema:
    """What one of validator.js's checks adds to a schema. `name` is in lower case."""
    first, second = [*map(plain, arguments), None, None][:2]
    if name in TYPES:
        return TYPES[name]
    if name in ("min", "minlength", "arrayminsize", "max", "maxlength", "arraymaxsize"):
        return bound(schema, "min" if "min" in name else "max", first)
    if name in ("length", "islength"):
        least, most = (first.get("min"), first.get("max")) if isinstance(first, dict) else (first, second)
        return bound(schema, "min", least) | bound(schema, "max", most)
    if name in ("isnotempty", "notempty") and schema.get("type") == "string" and "minLength" not in schema:
        return {"minLength": 1}
    if name in ("isin", "isenum") and isinstance(first, list | dict):
        return enumeration(list(first.values()) if isinstance(first, dict) else first)
    return pattern_of(arguments[0]) if name == "matches" and arguments else {}


class ClassValidator(Framework):
    markers = (b"class-validator", b"@nestjs/")

    def schema_of(self, value: Value) -> JsonSchema | None:
        if isinstance(value, Symbol) and value.call and value.name in MAPPED_TYPES:
            schemas, arguments = self.scan.schemas, value.call.arguments
            parts = [schemas.resolved(schemas.of(one)) for one in arguments if isinstance(one, Class | Symbol)]
            whole = reduce(merged, parts, object_schema({}, []))
            return (
                selected(whole, MAPPED_TYPES[value.name], value.call.argument(1)) if MAPPED_TYPES[value.name] else whole
            )
        mapped = (
            [base for base in value.library_bases() if base.name in MAPPED_TYPES] if isinstance(value, Class) else []
        )
        if not mapped or not isinstance(value, Class):
            return None
        reference, definition = self.scan.schemas.define(value)
        if definition is not None:
            definition |= merged(self.scan.schemas.of(mapped[0]), self.scan.schemas.object_of(value))
        return reference

    def refine_field(self, field: Field) -> None:
        checks = [one for one in field.annotations if one.call.symbol.startswith("class-validator.")]
        if any(one.name in ("IsOptional", "ValidateIf") for one in checks):
            field.required = False
        # Types first, since they decide what a bound is a bound on.
        for check in sorted(checks, key=lambda one: one.name.lower() not in TYPES):
            if field.schema.get("type") == "array" and any(
                field_of(one, "each") == TRUE for one in check.call.arguments
            ):
                field.schema = field.schema | {"items": self._checked(field.schema["items"], check)}
            else:
                field.schema = self._checked(field.schema, check)

    def _checked(self, schema: JsonSchema, check: Annotation) -> JsonSchema:
        if check.name == "IsEnum" and isinstance(choices := check.call.argument(0), Class):
            return self.scan.schemas.of(choices)
        if "anyOf" in schema:
            return {"anyOf": [one if one == {"type": "null"} else self._checked(one, check) for one in schema["anyOf"]]}
        if check.name == "IsNumber" and schema.get("type") == "integer":
            return schema
        return schema | constraint(schema, check.name.lower(), check.call.arguments)
