"""Reads a schema without its indirections: references, `allOf`, `anyOf` and `oneOf`."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from api_mcp.openapi.subschemas import REFERENCE_PREFIX, referenced_name
from detectors.model import JsonSchema

Definitions = Mapping[str, JsonSchema]

_MAX_ALTERNATIVES = 24
_MAX_CHOICE_DEPTH = 6
_LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
_TYPE_HINTS = {
    "object": ("properties", "required", "additionalProperties", "minProperties"),
    "array": ("items", "prefixItems", "minItems"),
    "string": ("pattern", "minLength", "maxLength", "format"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def flatten(schema: Any, definitions: Definitions) -> JsonSchema:
    """One schema for the top level, with `$ref` and `allOf` merged in. What is nested stays as it is."""
    flat: JsonSchema = {}
    pending = [schema]
    seen: set[str] = set()
    while pending:
        part = pending.pop()
        if not isinstance(part, dict):
            continue
        _merge_into(flat, part)
        pending += reversed(part.get("allOf", []))
        if (name := referenced_name(part)) and name not in seen:
            seen.add(name)
            pending.append(definitions.get(name))
    return flat


def _merge_into(flat: JsonSchema, part: JsonSchema) -> None:
    for keyword, value in part.items():
        if keyword in ("$ref", "allOf"):
            continue
        if keyword in ("anyOf", "oneOf") and keyword in flat:
            # Both choices must be made, so the second goes inside each branch of the first.
            flat[keyword] = [{"allOf": [branch, {keyword: value}]} for branch in flat[keyword][:_MAX_ALTERNATIVES]]
        else:
            flat[keyword] = _stricter(keyword, flat[keyword], value) if keyword in flat else value


def _stricter(keyword: str, first: Any, second: Any) -> Any:
    if keyword in _LOWER_BOUNDS:
        return max(first, second)
    if keyword in _UPPER_BOUNDS:
        return min(first, second)
    if keyword == "required":
        return list(dict.fromkeys([*first, *second]))
    if keyword == "enum":
        return [option for option in first if option in second] or first
    if keyword == "type":
        return _common_types(_listed(first), _listed(second)) or first
    if keyword == "properties":
        shared = {name: {"allOf": [first[name], second[name]]} for name in second if name in first}
        return {**first, **second, **shared}
    if keyword == "items":
        return {"allOf": [first, second]}
    return first


def _listed(types: str | list[str]) -> list[str]:
    return [types] if isinstance(types, str) else types


def _common_types(first: list[str], second: list[str]) -> list[str]:
    common = [name for name in first if name in second]
    return common or (["integer"] if {"integer", "number"} <= {*first, *second} else [])


def alternatives(schema: Any, definitions: Definitions) -> Iterator[JsonSchema]:
    """Flat schemas, one for each way through `oneOf` and `anyOf`. Never empty; null comes last."""
    nulls = []
    for flat in islice(_choose(schema, schema, definitions, 0), _MAX_ALTERNATIVES):
        if type_of(flat) == "null":
            nulls.append(flat)
        else:
            yield flat
    yield from nulls


def _choose(schema: Any, chosen: Any, definitions: Definitions, depth: int) -> Iterator[JsonSchema]:
    flat = flatten(schema, definitions)
    keyword = "oneOf" if flat.get("oneOf") else "anyOf"
    if not flat.get(keyword) or depth == _MAX_CHOICE_DEPTH:
        yield _with_discriminator_value(flat, chosen)
        return
    for branch in flat.pop(keyword):
        yield from _choose({"allOf": [branch, flat]}, branch, definitions, depth + 1)


def _with_discriminator_value(flat: JsonSchema, chosen: Any) -> JsonSchema:
    discriminator = flat.get("discriminator")
    name = referenced_name(chosen) if isinstance(chosen, dict) else None
    if not name or not isinstance(discriminator, dict) or "propertyName" not in discriminator:
        return flat
    tags = [tag for tag, target in discriminator.get("mapping", {}).items() if target == REFERENCE_PREFIX + name]
    field = discriminator["propertyName"]
    tagged = {"properties": {field: {"examples": tags or [name], "x-discriminates": True}}, "required": [field]}
    return flatten({"allOf": [tagged, flat]}, {})


def resolve(schema: Any, definitions: Definitions) -> JsonSchema:
    """The first of the `alternatives`: `Optional[Item]` reads as `Item`."""
    return next(alternatives(schema, definitions))


def json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def type_of(flat: JsonSchema) -> str:
    """The declared type other than null, else the one that the keywords imply, else an empty string."""
    if types := _listed(flat.get("type", [])):
        return next((name for name in types if name != "null"), "null")
    if options := options_of(flat):
        return json_type(options[0])
    return next((name for name, hints in _TYPE_HINTS.items() if any(hint in flat for hint in hints)), "")


def is_nullable(flat: JsonSchema) -> bool:
    return "null" in _listed(flat.get("type", []))


def options_of(flat: JsonSchema) -> list[Any]:
    """The only values allowed, null last; empty when the schema does not list them."""
    options = [flat["const"]] if "const" in flat else flat.get("enum", [])
    return sorted(options, key=lambda option: option is None)


def writable_fields(schema: Any, definitions: Definitions) -> dict[str, JsonSchema]:
    """The properties of an object that a request may set, required ones first."""
    flat = resolve(schema, definitions)
    fields = {name: {} for name in flat.get("required", [])} | flat.get("properties", {})
    return {
        name: field if isinstance(field, dict) else {}
        for name, field in fields.items()
        if field is not False and not flatten(field, definitions).get("readOnly")
    }
