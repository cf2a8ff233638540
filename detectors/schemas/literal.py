"""JSON Schema that is written out in the source, with references to schemas shared by `$id`."""

from typing import Any

from detectors.engine.text import plain, string
from detectors.engine.values import Obj, Value, field_of
from detectors.model import JsonSchema
from detectors.schemas.types import REFERENCE, Schemas, nullable, object_schema

KEYWORDS = {"type", "properties", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"}
SCHEMA_MAPS = ("properties", "patternProperties")
SUBSCHEMAS = ("items", "additionalProperties", "not", "allOf", "anyOf", "oneOf", "if", "then", "else")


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
        schema = {key: held for key, held in data.items() if key not in ("$id", "$schema", "$ref", "nullable")}
        for key in schema.keys() & SCHEMA_MAPS:
            schema[key] = (
                {name: self._clean(one) for name, one in schema[key].items()} if isinstance(schema[key], dict) else {}
            )
        for key in schema.keys() & SUBSCHEMAS:
            held = schema[key]
            if not isinstance(held, bool):
                schema[key] = (
                    [*map(self._clean, held)] if isinstance(held, list) and key.endswith("Of") else self._clean(held)
                )
        schema = {
            key: held for key, held in schema.items() if held != [] and (key != "required" or isinstance(held, list))
        }
        schema |= self._reference(str(data.get("$ref", "")).removesuffix("#"))
        return nullable(schema) if data.get("nullable") else schema

    def _reference(self, name: str) -> JsonSchema:
        if name not in self._shared or not name.isidentifier():
            return {}
        if name not in self._schemas.definitions:
            self._schemas.definitions[name] = {}
            self._schemas.definitions[name] = self.read(self._shared[name])
        return {"$ref": REFERENCE + name}
