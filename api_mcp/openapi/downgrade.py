"""Writes JSON Schema 2020-12 in the narrower dialect of OpenAPI 3.0."""

import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

import jsonschema_rs

from api_mcp.openapi.dialects import normalised
from api_mcp.openapi.literals import with_declared_types
from api_mcp.openapi.subschemas import SAME_VALUE, map_subschemas, referenced_name, references, unused_name
from detectors.model import JsonSchema

_COMPONENTS = "#/components/schemas/"
_SHARED_KEYWORDS = frozenset(
    {"format", "multipleOf", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"}
    | {"minProperties", "maxProperties", "required", "properties", "additionalProperties", "readOnly", "writeOnly"}
    | {"allOf", "anyOf", "oneOf", "not", "items"}
)


class Components:
    """Converts schemas, and gathers the definitions that they refer to."""

    def __init__(self, definitions: Mapping[str, JsonSchema]) -> None:
        self._definitions = definitions
        self._names: dict[str, str] = {}
        self._schemas: dict[str, JsonSchema] = {}
        self._waiting: list[str] = []

    def schemas(self) -> dict[str, JsonSchema]:
        while self._waiting:
            name = self._waiting.pop()
            self._schemas[self._names[name]] = self.convert(self._definitions[name], owner=name)
        return dict(sorted(self._schemas.items()))

    def convert(self, original: JsonSchema, owner: str = "") -> JsonSchema:
        """`owner` is the definition of which this schema describes the whole value."""
        schema, nullable = _without_null(normalised(original))
        converted = _own_keywords(with_declared_types(schema, self._definitions))
        converted = map_subschemas(
            converted, lambda keyword, child: self.convert(child, owner if keyword in SAME_VALUE else "")
        )
        if isinstance(original.get("description"), str):
            converted["description"] = original["description"]
        if nullable:
            converted["nullable"] = True

        name = referenced_name(schema)
        if name is not None and name in self._definitions and not self._leads_back(name, owner):
            converted["allOf"] = [self._reference(name), *converted.get("allOf", [])]
        if "allOf" in converted and "required" in converted:  # validators look for these among the properties
            converted["properties"] = {name: {} for name in converted["required"]} | converted.get("properties", {})
        parts: list[JsonSchema] = converted["allOf"] if converted.keys() == {"allOf"} else []
        return parts[0] if len(parts) == 1 else converted

    def _reference(self, name: str) -> JsonSchema:
        if name not in self._names:
            self._names[name] = unused_name(name, self._schemas)
            self._schemas[self._names[name]] = {}
            self._waiting.append(name)
        return {"$ref": _COMPONENTS + self._names[name]}

    def _leads_back(self, name: str, owner: str) -> bool:
        """Whether `owner` would be defined as itself, which sends other tools round for ever."""
        pending, seen = [name] if owner else [], set()
        while pending:
            if (current := pending.pop()) == owner:
                return True
            if current not in seen:
                seen.add(current)
                pending += [inner for inner, depth in references(self._definitions.get(current, {})) if depth == 0]
        return False


def _without_null(schema: JsonSchema) -> tuple[JsonSchema, bool]:
    types = schema.pop("type", [])
    types = [types] if isinstance(types, str) else types
    nullable = "null" in types
    others = [name for name in types if name != "null"]
    if len(others) == 1:
        schema["type"] = others[0]
    elif others:
        schema["allOf"] = [*schema.get("allOf", []), {"anyOf": [{"type": name} for name in others]}]
    for keyword in ("anyOf", "oneOf"):
        branches = [branch for branch in schema.get(keyword, []) if branch.get("type") != "null"]
        if len(branches) == len(schema.get(keyword, [])):
            continue
        nullable = True
        del schema[keyword]
        if len(branches) == 1 and not branches[0].keys() & schema.keys():
            schema = _without_null(normalised(branches[0] | schema))[0]
        elif branches:
            schema[keyword] = branches
    return schema, nullable


def _own_keywords(schema: JsonSchema) -> JsonSchema:
    converted = {"type": schema["type"]} if "type" in schema else {}
    converted |= {keyword: value for keyword, value in schema.items() if keyword in _SHARED_KEYWORDS}
    for keyword in ("items", "not"):
        if isinstance(converted.get(keyword), bool):
            del converted[keyword]
    if "prefixItems" in schema:
        converted["items"] = {"anyOf": schema["prefixItems"]}
    if "patternProperties" in schema:
        converted.pop("additionalProperties", None)
    if converted.get("type") == "array":
        converted.setdefault("items", {})
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in schema:
            converted |= {inclusive: schema[exclusive], exclusive: True}
    if "pattern" in schema:
        converted["pattern" if _is_portable(schema["pattern"]) else "x-pattern"] = schema["pattern"]
    return converted | _values(schema)


def _values(schema: JsonSchema) -> JsonSchema:
    converted: JsonSchema = {}
    if options := [schema["const"]] if "const" in schema else schema.get("enum"):
        converted["enum"] = list({_identity(option): option for option in options}.values())
    if "examples" in schema:
        converted["example"] = schema["examples"][0]
    if schema.get("default") is not None:
        converted["default" if _is_plainly_valid(schema["default"], schema) else "x-default"] = schema["default"]
    return converted


def _identity(option: Any) -> str:
    return json.dumps(int(option) if isinstance(option, float) and option.is_integer() else option, sort_keys=True)


def _is_plainly_valid(default: Any, schema: JsonSchema) -> bool:
    """OpenAPI 3.0 requires a default to be valid, and tools disagree on all but the plain cases."""
    if isinstance(default, dict | list) or schema.keys() & {"$ref", "pattern", "multipleOf", *SAME_VALUE}:
        return False
    fits_any_format = isinstance(default, int) and abs(default) < 2**31
    if "format" in schema and not fits_any_format:
        return False
    if schema.get("type") == "integer" and isinstance(default, float):
        return False
    try:
        return jsonschema_rs.is_valid(schema, default, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError):
        return False


def _is_portable(pattern: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True
