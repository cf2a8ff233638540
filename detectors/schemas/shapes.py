"""Builds and takes apart JSON Schemas, whatever they were read from."""

from typing import Literal

from detectors.engine import ir
from detectors.model import JsonSchema

REFERENCE = "#/$defs/"
JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
NUMBER_BOUNDS = {"min": "minimum", "max": "maximum"}
BOUNDS = {
    "string": {"min": "minLength", "max": "maxLength"},
    "array": {"min": "minItems", "max": "maxItems"},
    "integer": NUMBER_BOUNDS,
    "number": NUMBER_BOUNDS,
}


def by_name(names: str, schema: JsonSchema) -> dict[str, JsonSchema]:
    """For a table in which several names have one schema."""
    return dict.fromkeys(names.split(), schema)


def formatted(format_name: str) -> JsonSchema:
    return {"type": "string", "format": format_name}


def file_schema() -> JsonSchema:
    return formatted("binary")


def array_schema(items: JsonSchema) -> JsonSchema:
    return {"type": "array", "items": items}


def object_schema(properties: dict[str, JsonSchema], required: list[str]) -> JsonSchema:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def required_strings(names: list[str]) -> JsonSchema:
    """An object of these fields, such as a library's login takes."""
    return object_schema({name: {"type": "string"} for name in names}, list(names))


def merged(first: JsonSchema, second: JsonSchema) -> JsonSchema:
    """The fields of both objects. Where they share one, the second decides."""
    added = second.get("properties", {})
    kept = [name for name in first.get("required", ()) if name not in added]
    return object_schema(first.get("properties", {}) | added, kept + second.get("required", []))


def without(schema: JsonSchema, *keywords: str) -> JsonSchema:
    return {keyword: held for keyword, held in schema.items() if keyword not in keywords}


def enumeration(values: list[ir.Scalar]) -> JsonSchema:
    if not values:
        return {}
    kind, *other_kinds = {JSON_TYPES.get(type(value)) for value in values}
    return {"type": kind, "enum": values} if kind and not other_kinds else {"enum": values}


def any_of(schemas: list[JsonSchema]) -> JsonSchema:
    if len(schemas) == 1:
        return schemas[0]
    if not schemas or {} in schemas:
        return {}
    if all("enum" in schema for schema in schemas):
        return enumeration([value for schema in schemas for value in schema["enum"]])
    return {"anyOf": schemas}


def nullable(schema: JsonSchema) -> JsonSchema:
    return any_of([schema, {"type": "null"}])


def without_null(schema: JsonSchema) -> JsonSchema:
    """Undoes `nullable`, since text in a URL or a form cannot be null."""
    present = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    return without(schema, "anyOf") | present[0] if len(present) == 1 else schema


def is_file(schema: JsonSchema) -> bool:
    """Or a list of files, or maybe one."""
    inner = [schema.get("items", {}), *schema.get("anyOf", ())]
    return any(one.get("format") == "binary" for one in (schema, *inner))


def bound(schema: JsonSchema, side: Literal["min", "max"], limit: object) -> JsonSchema:
    """A limit on a length, a count or a number, whichever the schema is about."""
    keywords = BOUNDS.get(schema.get("type", ""))
    is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
    return {keywords[side]: limit} if keywords and is_number and schema.get("format") != "date-time" else {}


def between(schema: JsonSchema, least: object, most: object) -> JsonSchema:
    return bound(schema, "min", least) | bound(schema, "max", most)
