"""The HTML forms of Django and WTForms."""

from detectors.engine.reading import class_of, flatten
from detectors.engine.values import FALSE, Value
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.fields import declared_fields, kind_of, limited, listed_fields, options_of, scalar_schema
from detectors.schemas.shapes import object_schema

FORMS = {"Form", "ModelForm", "FlaskForm"}
REQUIRING_VALIDATORS = {"DataRequired", "InputRequired"}


class Forms(Framework):
    markers = (b"wtforms", b"import forms", b"django.forms")

    def schema_of(self, value: Value) -> JsonSchema | None:
        cls = class_of(value)
        bases = [base for base in cls.library_bases() if base.name in FORMS] if cls else []
        if cls is None or not bases:
            return None
        fields = {name: field for name, field in declared_fields(self.ev, cls).items() if kind_of(field) != "submit"}
        properties: dict[str, JsonSchema] = {name: {} for name in listed_fields(self.ev, cls)}
        properties |= {name: limited(scalar_schema(field), options_of(field)) for name, field in fields.items()}
        is_django = bases[0].path.startswith("django")
        return object_schema(properties, [name for name, field in fields.items() if _is_required(field, is_django)])


def _is_required(field: Value, is_django: bool) -> bool:
    options = options_of(field)
    if is_django:
        return options.get("required") != FALSE
    return any(validator.name in REQUIRING_VALIDATORS for validator in flatten([options.get("validators")]))
