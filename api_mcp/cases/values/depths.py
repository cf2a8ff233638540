"""How deep the smallest value of a schema is, where records require other records."""

import json
from functools import lru_cache
from typing import Any

from api_mcp.openapi.flatten import Definitions, alternatives, is_nullable, type_of, writable_fields
from detectors.model import JsonSchema

MAX_DEPTH = 16


class Depths:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._fits = lru_cache(maxsize=16384)(self._fits_uncached)

    def least(self, schema: JsonSchema) -> int:
        """The levels that a value needs below itself; more than `MAX_DEPTH` if they never end."""
        text = json.dumps(schema)
        return next((levels for levels in range(MAX_DEPTH + 1) if self._fits(text, levels)), MAX_DEPTH + 1)

    def _fits_uncached(self, schema_text: str, levels: int) -> bool:
        return any(
            all(levels > 0 and self._fits(json.dumps(part), levels - 1) for part in self._required_parts(flat))
            for flat in alternatives(json.loads(schema_text), self._definitions)
        )

    def _required_parts(self, flat: JsonSchema) -> list[Any]:
        if is_nullable(flat):
            return []
        if type_of(flat) == "array":
            return [flat.get("items", {})] if flat.get("minItems") else []
        fields = writable_fields(flat, self._definitions) if type_of(flat) == "object" else {}
        return [field for name, field in fields.items() if name in flat.get("required", [])]
