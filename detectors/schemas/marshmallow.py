"""marshmallow, and the fields of Flask-RESTX and webargs, which follow it."""

from detectors.engine.text import plain, string, strings
from detectors.engine.values import TRUE, Class, Function, Obj, Symbol, Value, flatten
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.fields import (
    call_of,
    choices_schema,
    declared_fields,
    kind_of,
    limited,
    meta,
    options_of,
    scalar_schema,
)
from detectors.schemas.types import Schemas, nullable, object_schema

BASES = {"Schema", "SQLAlchemySchema", "SQLAlchemyAutoSchema", "ModelSchema"}


class Marshmallow(Framework):
    markers = (b"arshmallow", b"apiflask")

    def schema_of(self, value: Value) -> JsonSchema | None:
        cls = value.cls if isinstance(value, Obj) else value
        if not isinstance(cls, Class) or not any(_is_schema_base(base) for base in cls.library_bases()):
            return None
        reference, definition = self.scan.schemas.define(cls)
        if definition is not None:
            definition |= self._definition(cls)
        options = options_of(value) if isinstance(value, Obj) else {}
        if options.keys() & {"partial", "only", "exclude"}:
            reference = {key: held for key, held in self.scan.schemas.resolved(reference).items() if key != "required"}
        return {"type": "array", "items": reference} if options.get("many") == TRUE else reference

    def _definition(self, cls: Class) -> JsonSchema:
        excluded = strings(meta(self.ev, cls, "exclude"))
        fields = {name: field for name, field in declared_fields(self.ev, cls).items() if name not in excluded}
        schema = schema_of_fields(self.scan.schemas, fields, strings(meta(self.ev, cls, "dump_only")))
        listed = [name for name in strings(meta(self.ev, cls, "fields")) if name not in fields]
        schema["properties"] |= {name: {} for name in listed}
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
    kind, options, call = kind_of(field), options_of(field), call_of(field)
    inner = call.argument(0) if call else None
    if kind == "nested":
        nested = schemas.ev.call(inner, []) if isinstance(inner, Function) else inner
        schema = (schemas.declared_by(nested) if nested else None) or {"type": "object"}
        return {"type": "array", "items": schema} if options.get("many") == TRUE else schema
    if kind == "enum" or "enum" in options:
        return (
            choices_schema(schemas.ev, options.get("enum") or inner) if kind != "enum" or "by_value" in options else {}
        )
    schema = limited(scalar_schema(field), options)
    if kind == "list" and inner:
        schema["items"] = _field_schema(schemas, inner)
    for validator in flatten([options.get("validate")]):
        schema = _validated(schemas, schema, validator)
    return schema


def _validated(schemas: Schemas, schema: JsonSchema, validator: Value) -> JsonSchema:
    call = call_of(validator)
    if call is None:
        return schema
    if validator.name == "OneOf":
        return schema | choices_schema(schemas.ev, call.argument(0, "choices"))
    if validator.name == "Regexp" and (pattern := plain(call.argument(0, "regex"))):
        return schema | {"pattern": pattern}
    if validator.name == "Email":
        return schema | {"format": "email"}
    suffix = {"Length": "_length", "Range": "_value"}.get(validator.name)
    bounds = {f"{end}{suffix}": call.argument(position, end) for position, end in enumerate(("min", "max"))}
    return limited(schema, {name: bound for name, bound in bounds.items() if bound})
