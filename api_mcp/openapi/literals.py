"""Gives the values that a schema quotes the type that it declares.

People write `enum: [1, 2]` or `example: 1.10` for a string, and `default: "5"` for a number.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from api_mcp.openapi.documents import Numeral
from api_mcp.openapi.subschemas import referenced_name
from detectors.model import JsonSchema

Definitions = Mapping[str, JsonSchema]

_SINGLE_VALUES = ("const", "default")
_VALUE_LISTS = ("enum", "examples")


def with_declared_types(schema: JsonSchema, definitions: Definitions) -> JsonSchema:
    """A copy whose own values are changed, but not those of the schemas inside it."""
    typed = dict(schema)
    for keyword, held in schema.items():
        if keyword in _SINGLE_VALUES:
            typed[keyword] = as_declared(held, schema, definitions)
        elif keyword in _VALUE_LISTS:
            typed[keyword] = [as_declared(value, schema, definitions) for value in held]
    return typed


def as_declared(value: Any, schema: JsonSchema, definitions: Definitions) -> Any:
    parts = _parts(schema, definitions)
    if isinstance(value, dict):
        fields = {name: field for part in parts for name, field in part.get("properties", {}).items()}
        return {name: as_declared(item, fields.get(name, {}), definitions) for name, item in value.items()}
    if isinstance(value, list):
        items: JsonSchema = next((part["items"] for part in parts if isinstance(part.get("items"), dict)), {})
        return [as_declared(item, items, definitions) for item in value]
    wanted = {name for part in parts for name in _type_names(part)} - {"null"}
    if wanted == {"string"} and isinstance(value, int | float):
        return json.dumps(value) if isinstance(value, bool) else str(value)
    if wanted and wanted <= {"integer", "number"} and (number := as_number(value)) is not None:
        return number
    if wanted == {"boolean"} and value in ("true", "false"):
        return value == "true"
    return float(value) if isinstance(value, Numeral) else value


def as_number(value: Any) -> int | float | None:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e308:
        return None
    return float(value) if isinstance(value, Numeral) else value


def _parts(schema: JsonSchema, definitions: Definitions) -> list[JsonSchema]:
    """The schema, and all that it refers to or is composed of."""
    parts, seen = [schema], set()
    for part in parts:
        name = referenced_name(part) or ""
        if name in definitions and name not in seen:
            seen.add(name)
            parts.append(definitions[name])
        parts += [inner for keyword in ("allOf", "anyOf", "oneOf") for inner in part.get(keyword, [])]
    return parts


def _type_names(schema: JsonSchema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else declared
