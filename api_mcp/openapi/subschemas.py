"""Where a JSON Schema holds other schemas, so that a walk never mistakes an example or a field name for one."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from itertools import chain, count
from typing import Any

from detectors.model import JsonSchema

REFERENCE_PREFIX = "#/$defs/"

HOLDS_ONE = frozenset(
    {"items", "contains", "additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else"}
)
HOLDS_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
HOLDS_MAP = frozenset({"properties", "patternProperties", "dependentSchemas"})
SAME_VALUE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})
"""These describe the value itself; the others describe something inside it."""


def referenced_name(schema: JsonSchema) -> str | None:
    reference = schema.get("$ref")
    return reference.removeprefix(REFERENCE_PREFIX) if isinstance(reference, str) else None


def subschemas(schema: JsonSchema) -> Iterator[tuple[str, JsonSchema]]:
    """Each schema directly inside, with the keyword that holds it."""
    for keyword, held in schema.items():
        if keyword in HOLDS_ONE:
            children = [held]
        elif keyword in HOLDS_LIST and isinstance(held, list):
            children = held
        elif keyword in HOLDS_MAP and isinstance(held, dict):
            children = list(held.values())
        else:
            continue
        yield from ((keyword, child) for child in children if isinstance(child, dict))


def map_subschemas(schema: JsonSchema, change: Callable[[str, JsonSchema], JsonSchema]) -> JsonSchema:
    """A copy in which `change(keyword, child)` replaces each schema directly inside."""

    def changed(keyword: str, child: Any) -> Any:
        return change(keyword, child) if isinstance(child, dict) else child

    copy = dict(schema)
    for keyword, held in schema.items():
        if keyword in HOLDS_ONE:
            copy[keyword] = changed(keyword, held)
        elif keyword in HOLDS_LIST and isinstance(held, list):
            copy[keyword] = [changed(keyword, child) for child in held]
        elif keyword in HOLDS_MAP and isinstance(held, dict):
            copy[keyword] = {name: changed(keyword, child) for name, child in held.items()}
    return copy


def references(schema: JsonSchema, depth: int = 0) -> Iterator[tuple[str, int]]:
    """Each definition that is named, with how deep inside the value it applies."""
    if name := referenced_name(schema):
        yield name, depth
    for keyword, child in subschemas(schema):
        yield from references(child, depth if keyword in SAME_VALUE else depth + 1)


def with_references_renamed(schema: JsonSchema, names: Mapping[str, str]) -> JsonSchema:
    def renamed(reference: str) -> str:
        name = reference.removeprefix(REFERENCE_PREFIX)
        return REFERENCE_PREFIX + names.get(name, name)

    copy = map_subschemas(schema, lambda _, child: with_references_renamed(child, names))
    if referenced_name(copy):
        copy["$ref"] = renamed(copy["$ref"])
    if mapping := copy.get("discriminator", {}).get("mapping"):
        renamed_mapping = {tag: renamed(target) for tag, target in mapping.items()}
        copy["discriminator"] = {**copy["discriminator"], "mapping": renamed_mapping}
    return copy


def unused_name(wanted: str, taken: Container[str]) -> str:
    """A name that needs no escaping in a reference."""
    stem = re.sub(r"[^A-Za-z0-9._-]+", "_", wanted) or "Schema"
    return next(name for name in chain([stem], (f"{stem}_{number}" for number in count(2))) if name not in taken)
