"""marshmallow, and the fields of Flask-RESTX and webargs, which follow it."""

from detectors.engine.reading import class_of, flatten, made_by
from detectors.engine.text import plain, string, strings
from detectors.engine.values import TRUE, Class, Function, Symbol, Value
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.fields import (
    choices_schema,
    declared_fields,
    kind_of,
    limited,
    listed_fields,
    meta,
    options_of,
    scalar_schema,
)
from detectors.schemas.shapes import array_schema, between, nullable, object_schema, without
from detectors.schemas.types import Schemas

BASES = {"Schema", "SQLAlchemySchema", "SQLAlchemyAutoSchema", "ModelSchema"}


class Marshmallow(Framework):
    markers = (b"arshmallow", b"apiflask")

    def schema_of(self, value: Value) -> JsonSchema | None:
        cls = class_of(value)
        if cls is None or not any(_is_schema_base(base) for base in cls.library_bases()):
            return None
        schema, options = self.scan.schemas.define(cls, self._definition), options_of(value)
        if options.keys() & {"partial", "only", "exclude"}:
            schema = without(self.scan.schemas.resolved(schema), "required")
        return array_schema(schema) if options.get("many") == TRUE else schema

    def _definition(self, cls: Class) -> JsonSchema:
        excluded = strings(meta(self.ev, cls, "exclude"))
        fields = {name: field for name, field in declared_fields(self.ev, cls).items() if name not in excluded}
        schema = schema_of_fields(self.scan.schemas, fields, strings(meta(self.ev, cls, "dump_only")))
        schema["properties"] |= {name: {} for name in listed_fields(self.ev, cls) if name not in fields}
        return schema


def _is_schema_base(base: Symbol) -> bool:
    return base.name in BASES and not base.path.startswith("ninja")


def schema_of_fields(schemas: Schemas, fields: dict[str, Value], read_only: list[str] | None = None) -> JsonSchema:
    properties, required = {}, []
    for attribute, field in fields.items():
        options = options_of(field)
        name = string(options.get("data_key") or options.get("load_from")) or attribute
        schema = _field_schema(schemas, field)
        schema = nullable(schema) if options.get("allow_none") == TRUE else schema
        if TRUE in (options.get("dump_only"), options.get("readonly")) or attribute in (read_only or ()):
            schema = schema | {"readOnly": True}
        elif options.get("required") == TRUE:
            required.append(name)
        properties[name] = schema | {"writeOnly": True} if options.get("load_only") == TRUE else schema
    return object_schema(properties, required)


def _field_schema(schemas: Schemas, field: Value) -> JsonSchema:
    kind, options, call = kind_of(field), options_of(field), made_by(field)
    inner = call.argument(0) if call else None
    if kind == "nested":
        nested = schemas.ev.call(inner, []) if isinstance(inner, Function) else inner
        schema = (schemas.declared_by(nested) if nested else None) or {"type": "object"}
        return array_schema(schema) if options.get("many") == TRUE else schema
    if kind == "enum" and "by_value" not in options:
        return {}  # it takes the members' names
    if kind == "enum" or "enum" in options:
        return choices_schema(schemas.ev, options.get("enum") or inner)
    schema = limited(scalar_schema(field), options)
    if kind == "list" and inner:
        schema["items"] = _field_schema(schemas, inner)
    for validator in flatten([options.get("validate")]):
        schema = _validated(schemas, schema, validator)
    return schema


def _validated(schemas: Schemas, schema: JsonSchema, validator: Value) -> JsonSchema:
    call = made_by(validator)
    if call is None:
        return schema
    if validator.name == "OneOf":
        return schema | choices_schema(schemas.ev, call.argument(0, "choices"))
    if validator.name == "Regexp" and (pattern := plain(call.argument(0, "regex"))):
        return schema | {"pattern": pattern}
    if validator.name == "Email":
        return schema | {"format": "email"}
    if validator.name in ("Length", "Range"):
        return schema | between(schema, plain(call.argument(0, "min")), plain(call.argument(1, "max")))
    return schema
