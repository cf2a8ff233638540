"""class-validator's decorators, and Nest's mapped types such as `PartialType(Dto)`."""

from functools import reduce

from detectors.engine.call import Annotation, Call
from detectors.engine.reading import field_of
from detectors.engine.values import TRUE, Class, Symbol, Value
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.js_constraints import selected
from detectors.schemas.shapes import merged, object_schema
from detectors.schemas.types import Field
from detectors.schemas.validator_js import TYPES, constraint

# With what each does to the fields of its arguments.
MAPPED_TYPES = {"PartialType": "partial", "PickType": "pick", "OmitType": "omit", "IntersectionType": ""}


class ClassValidator(Framework):
    markers = (b"class-validator", b"@nestjs/")

    def schema_of(self, value: Value) -> JsonSchema | None:
        if isinstance(value, Symbol) and value.call and value.name in MAPPED_TYPES:
            return self._mapped(value.call, MAPPED_TYPES[value.name])
        if isinstance(value, Class) and _mapped_base(value):
            return self.scan.schemas.define(value, self._extending_mapped)
        return None

    def _mapped(self, call: Call, operation: str) -> JsonSchema:
        schemas = self.scan.schemas
        parts = [schemas.resolved(schemas.of(one)) for one in call.arguments if isinstance(one, Class | Symbol)]
        whole = reduce(merged, parts, object_schema({}, []))
        return selected(whole, operation, call.argument(1)) if operation else whole

    def _extending_mapped(self, cls: Class) -> JsonSchema:
        return merged(self.scan.schemas.of(_mapped_base(cls)), self.scan.schemas.object_of(cls))

    def refine_field(self, field: Field) -> None:
        checks = [one for one in field.annotations if one.call.symbol.startswith("class-validator.")]
        if any(one.name in ("IsOptional", "ValidateIf") for one in checks):
            field.required = False
        # Types first, since they decide what a bound is a bound on.
        for check in sorted(checks, key=lambda one: one.name.lower() not in TYPES):
            is_for_each = any(field_of(one, "each") == TRUE for one in check.call.arguments)
            if is_for_each and field.schema.get("type") == "array":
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


def _mapped_base(cls: Class) -> Symbol | None:
    return next((base for base in cls.library_bases() if base.name in MAPPED_TYPES), None)
