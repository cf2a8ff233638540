"""Checks values against schemas. It never fetches a reference, and its messages hold no value."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple

import jsonschema_rs

from api_mcp.json_values import nesting
from api_mcp.openapi.flatten import Definitions, flatten
from api_mcp.openapi.subschemas import SAME_VALUE, map_subschemas, references
from api_mcp.paths import as_text
from detectors.model import JsonSchema

MAX_PROBLEMS = 20
MAX_VALUE_DEPTH = 100

_ANNOTATIONS = frozenset({"$defs", "$schema", "$id", "title", "description", "examples", "default", "discriminator"})
_TRUTH_WORDS = {"1": True, "yes": True, "on": True, "true": True, "0": False, "no": False, "off": False, "false": False}
# These messages would list the value's own keys, which may be data.
_FIXED_MESSAGES = dict.fromkeys(
    ("additionalProperties", "unevaluatedProperties", "propertyNames"), "the value has a field that is not allowed"
)


class Problem(NamedTuple):
    at: str
    """A dotted path into the value, such as `items.0.name`; empty for the whole value."""
    keyword: str
    message: str


class Validator:
    """Keep one for an inventory: it remembers what it has compiled.

    A request need not hold `readOnly` fields, nor a response `writeOnly` ones.
    A response is not held to formats, on which servers disagree, and may fit several alternatives of a `oneOf`.
    A schema that is itself broken proves nothing, so it accepts every value.
    """

    def __init__(
        self, definitions: Definitions, direction: Literal["request", "response"] = "request", allows_null: bool = False
    ) -> None:
        self._definitions = definitions
        self._allows_null = allows_null
        self._exempting = "readOnly" if direction == "request" else "writeOnly"
        self._is_strict = direction == "request"
        self._prepared: dict[str, tuple[JsonSchema, set[tuple[str, int]]]] = {}
        self._compile = lru_cache(maxsize=2048)(self._compile_uncached)

    def accepts(self, schema: JsonSchema, value: Any) -> bool:
        return not self.problems(schema, value, limit=1)

    def accepts_text(self, schema: JsonSchema, value: Any) -> bool:
        """Whether a server could read the value as valid once it is text in a path, query, header or form."""
        return any(self.accepts(schema, reading) for reading in _readings(as_text(value)))

    def problems(self, schema: JsonSchema, value: Any, limit: int = MAX_PROBLEMS) -> list[Problem]:
        depth = nesting(value)
        compiled = self._compile(json.dumps(schema), depth) if depth <= MAX_VALUE_DEPTH else None
        if compiled is None:
            return []
        try:
            errors = [] if compiled.is_valid(value) else list(islice(compiled.iter_errors(value), limit))
        except ValueError:  # a value that JSON cannot hold, such as half a surrogate pair
            return []
        return [
            Problem(
                ".".join(map(str, error.instance_path)),
                error.kind.name,
                _FIXED_MESSAGES.get(error.kind.name, error.message),
            )
            for error in errors
        ]

    def _compile_uncached(self, schema_text: str, depth: int) -> jsonschema_rs.Draft202012Validator | None:
        schema = self._prepare(json.loads(schema_text))
        try:
            return jsonschema_rs.Draft202012Validator(
                {**schema, "$defs": self._definitions_within(schema, depth)},
                validate_formats=self._is_strict,
                offline=True,
                mask="the value",
            )
        except (ValueError, jsonschema_rs.ReferencingError):
            return None

    def _definitions_within(self, schema: JsonSchema, depth: int) -> dict[str, JsonSchema]:
        """Only what a value this deep can meet: in a large API every schema leads to all the others."""
        found: dict[str, JsonSchema] = {}
        shallowest: dict[str, int] = {}
        pending = list(references(schema))
        while pending:
            name, level = pending.pop()
            found.setdefault(name, {})
            if level >= shallowest.get(name, depth + 1):
                continue
            shallowest[name] = level
            if name not in self._prepared:
                prepared = self._prepare(self._definitions.get(name, {}))
                self._prepared[name] = prepared, set(references(prepared))
            found[name], named = self._prepared[name]
            pending += [(inner, level + below) for inner, below in named]
        return found

    def _prepare(self, schema: JsonSchema, exempt: frozenset[str] = frozenset()) -> JsonSchema:
        if schema.keys() & {"required", "allOf", "anyOf", "oneOf"}:
            fields = flatten(schema, self._definitions).get("properties", {})
            exempt |= {name for name, field in fields.items() if flatten(field, self._definitions).get(self._exempting)}
        kept = {keyword: value for keyword, value in schema.items() if keyword not in _ANNOTATIONS}
        if not self._is_strict and "oneOf" in kept and "anyOf" not in kept:
            kept["anyOf"] = kept.pop("oneOf")
        if isinstance(kept.get("required"), list):
            kept["required"] = [name for name in kept["required"] if name not in exempt]
        if self._allows_null:
            kept = _or_null(kept)
        return map_subschemas(
            kept, lambda keyword, child: self._prepare(child, exempt if keyword in SAME_VALUE else frozenset())
        )


def _or_null(schema: JsonSchema) -> JsonSchema:
    widened = dict(schema)
    if types := schema.get("type"):
        widened["type"] = [*dict.fromkeys([*([types] if isinstance(types, str) else types), "null"])]
    if "enum" in schema:
        widened["enum"] = [*schema["enum"], None]
    return widened


def _readings(text: str) -> Iterator[Any]:
    yield text
    yield (parsed := _parsed(text))
    yield [text]
    yield [parsed]
    yield text.split(",")
    yield [_parsed(part) for part in text.split(",")]
    if text.lower() in _TRUTH_WORDS:
        yield _TRUTH_WORDS[text.lower()]


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
