"""JSON Schemas of records, flat enough for every host: no references or unions, and one type per property."""

from collections.abc import Collection, Mapping

from msgspec import inspect

from api_mcp.model.reading import bare, type_info
from detectors.model import JsonSchema

SCALARS = {inspect.StrType: "string", inspect.BoolType: "boolean", inspect.IntType: "integer"}


def record_schema(record: type, keys: Collection[str], wording: Mapping[str, str] | None = None) -> JsonSchema:
    """`wording` replaces the descriptions of some keys."""
    schema = flat_schema(type_info(record))
    reworded = {key: {"description": text} for key, text in (wording or {}).items()}
    return schema | {"properties": {key: schema["properties"][key] | reworded.get(key, {}) for key in keys}}


def record_keys(record: type) -> tuple[str, ...]:
    return tuple(flat_schema(type_info(record))["properties"])


def flat_schema(kind: inspect.Type) -> JsonSchema:
    described = kind.extra_json_schema if isinstance(kind, inspect.Metadata) else None
    return _shape(bare(kind)) | (described or {})


def _shape(kind: inspect.Type) -> JsonSchema:
    match kind:
        case inspect.StructType():
            properties = {field.encode_name: _property(field) for field in kind.fields}
            required = [field.encode_name for field in kind.fields if field.required]
            schema = {"type": "object", "properties": properties, "additionalProperties": False}
            return schema | ({"required": required} if required else {})
        case inspect.ListType():
            return {"type": "array", "items": flat_schema(kind.item_type)}
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object"}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": flat_schema(kind.value_type)}
        case inspect.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case inspect.IntType() | inspect.FloatType():
            bounds = {"minimum": kind.ge, "exclusiveMinimum": kind.gt, "maximum": kind.le}
            stated = {name: bound for name, bound in bounds.items() if bound is not None}
            return {"type": SCALARS.get(type(kind), "number"), **stated}
    return {"type": SCALARS[type(kind)]} if type(kind) in SCALARS else {}


def _property(field: inspect.Field) -> JsonSchema:
    has_default = isinstance(field.default, int | float | str) and field.default != ""
    return flat_schema(field.type) | ({"default": field.default} if has_default else {})
