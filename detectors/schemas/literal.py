"""JSON Schema that is written out in the source, with references to schemas shared by `$id`."""

from typing import Any

from detectors.engine.reading import field_of
from detectors.engine.text import plain, string
from detectors.engine.values import Obj, Value
from detectors.model import JsonSchema
from detectors.schemas.shapes import REFERENCE, nullable, object_schema, without
from detectors.schemas.types import Schemas

KEYWORDS = {"type", "properties", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"}
SCHEMA_MAPS = ("properties", "patternProperties")
SCHEMA_LISTS = ("allOf", "anyOf", "oneOf")
SUBSCHEMAS = ("items", "additionalProperties", "not", "if", "then", "else")


class LiteralSchemas:
    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._shared: dict[str, Value] = {}

    def share(self, value: Value) -> None:
        if name := string(field_of(value, "$id")):
            self._shared[name] = value

    def read(self, value: Value | None) -> JsonSchema:
        if not isinstance(value, Obj):
            return self._schemas.of(value)
        data = plain(value)
        if data and KEYWORDS.isdisjoint(data):
            # The short form lists the properties alone.
            data = object_schema(data, [])
        return self._clean(data)

    def _clean(self, data: Any) -> JsonSchema:
        if not isinstance(data, dict):
            return {}
        kept = without(data, "$id", "$schema", "$ref", "nullable")
        schema = {key: self._clean_keyword(key, held) for key, held in kept.items() if _is_usable(key, held)}
        schema |= self._reference(str(data.get("$ref", "")).removesuffix("#"))
        return nullable(schema) if data.get("nullable") else schema

    def _clean_keyword(self, keyword: str, held: Any) -> Any:
        if keyword in SCHEMA_MAPS:
            return {name: self._clean(one) for name, one in held.items()} if isinstance(held, dict) else {}
        if keyword in SCHEMA_LISTS and isinstance(held, list):
            return [self._clean(one) for one in held]
        is_schema = keyword in (*SUBSCHEMAS, *SCHEMA_LISTS) and not isinstance(held, bool)
        return self._clean(held) if is_schema else held

    def _reference(self, name: str) -> JsonSchema:
        if name not in self._shared or not name.isidentifier():
            return {}
        if name not in self._schemas.definitions:
            self._schemas.definitions[name] = {}
            self._schemas.definitions[name] = self.read(self._shared[name])
        return {"$ref": REFERENCE + name}


def _is_usable(keyword: str, held: Any) -> bool:
    """A list is empty when none of its items is known, and `required: true` is no longer JSON Schema."""
    return held != [] and (keyword != "required" or isinstance(held, list))
