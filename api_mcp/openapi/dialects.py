"""Rewrites one level of a schema, in any OpenAPI or JSON Schema dialect, as well-formed JSON Schema 2020-12."""

from functools import lru_cache
from typing import Any

import jsonschema_rs

from api_mcp.openapi.literals import as_number
from api_mcp.openapi.subschemas import HOLDS_LIST, HOLDS_MAP, HOLDS_ONE
from detectors.model import JsonSchema

MAX_EXAMPLES = 3

_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"int": "integer", "long": "integer", "float": "number", "double": "number", "bool": "boolean"}
_TYPES |= {"file": "string", "date": "string", "datetime": "string", "text": "string", "none": "null"}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_FLAGS = ("readOnly", "writeOnly", "uniqueItems")


def normalised(raw: dict[str, Any]) -> JsonSchema:
    """What cannot be understood is left out, so the result never refuses more than the author meant."""
    schema = _structure(raw) | _limits(raw)
    if types := _types(raw):
        schema["type"] = types[0] if len(types) == 1 else types
    schema |= _values(raw, types)
    schema |= {flag: True for flag in _FLAGS if raw.get(flag) is True}
    if isinstance(raw.get("$ref"), str):
        schema["$ref"] = raw["$ref"]
    if raw.get("type") == "file":
        schema["format"] = "binary"
    elif isinstance(raw.get("format"), str):
        schema["format"] = raw["format"]
    elif raw.get("contentMediaType") == "application/octet-stream":
        schema["format"] = "binary"
    if isinstance(raw.get("pattern"), str) and _is_regex(pattern := _without_slashes(raw["pattern"])):
        schema["pattern"] = pattern
    if required := _required(raw):
        schema["required"] = required
    return schema


def is_nullable(raw: dict[str, Any]) -> bool:
    return raw.get("nullable") is True or raw.get("x-nullable") is True


def _types(raw: dict[str, Any]) -> list[str]:
    declared = raw["type"] if isinstance(raw.get("type"), list) else [raw.get("type", "")]
    names = [str(name).lower() for name in declared]
    if not all(name in _TYPES for name in names):
        return []
    types = [_TYPES[name] for name in names]
    return list(dict.fromkeys([*types, "null"] if types and is_nullable(raw) else types))


def _structure(raw: dict[str, Any]) -> JsonSchema:
    schema: JsonSchema = {}
    for keyword, held in raw.items():
        if keyword == "items" and isinstance(held, list):
            # A list of one is a common slip for "every item"; a longer one is a tuple.
            keyword, held = ("items", held[0]) if len(held) == 1 else ("prefixItems", held)
        if keyword in HOLDS_ONE and isinstance(held, dict | bool):
            schema[keyword] = held
        elif keyword in HOLDS_LIST and isinstance(held, list) and held:
            schema[keyword] = [_as_schema(child) for child in held]
        elif keyword in HOLDS_MAP and isinstance(held, dict):
            usable = (name for name in held if keyword != "patternProperties" or _is_regex(name))
            schema[keyword] = {name: _as_schema(held[name]) for name in usable}
    return schema


def _as_schema(raw: Any) -> dict[str, Any]:
    if raw is False:
        return {"not": {}}
    return raw if isinstance(raw, dict) else {}


def _limits(raw: dict[str, Any]) -> JsonSchema:
    limits = {keyword: as_number(raw[keyword]) for keyword in (*_BOUNDS, *_COUNTS) if keyword in raw}
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if raw.get(exclusive) is True:
            limits[exclusive] = limits.pop(inclusive, None)
    return {
        keyword: int(limit) if keyword in _COUNTS else limit
        for keyword, limit in limits.items()
        if limit is not None and _is_possible(keyword, limit)
    }


def _is_possible(keyword: str, limit: float) -> bool:
    if keyword in _COUNTS:
        return 0 <= limit < 2**53
    return keyword != "multipleOf" or limit > 0


def _values(raw: dict[str, Any], types: list[str]) -> JsonSchema:
    schema: JsonSchema = {keyword: raw[keyword] for keyword in ("const", "default") if keyword in raw}
    options = raw.get("enum")
    if isinstance(options, list) and options:
        if "array" in types and not any(isinstance(option, list) for option in options):
            schema["items"] = {"enum": options} | _as_schema(raw.get("items"))  # it was meant for the items
        else:
            schema["enum"] = [*options, None] if is_nullable(raw) and None not in options else options
    examples = [raw[keyword] for keyword in ("example", "x-example") if keyword in raw]
    examples += raw["examples"] if isinstance(raw.get("examples"), list) else []
    if examples:
        schema["examples"] = examples[:MAX_EXAMPLES]
    return schema


def _required(raw: dict[str, Any]) -> list[str]:
    listed = raw["required"] if isinstance(raw.get("required"), list) else []
    fields = raw["properties"] if isinstance(raw.get("properties"), dict) else {}
    flagged = [name for name, field in fields.items() if _as_schema(field).get("required") is True]
    return list(dict.fromkeys(str(name) for name in (*listed, *flagged)))


def _without_slashes(pattern: str) -> str:
    """`/^a$/` is a JavaScript literal; as a pattern it could match nothing."""
    if pattern.startswith("/^") or (pattern.startswith("/") and pattern.endswith("$/")):
        body, _, flags = pattern[1:].rpartition("/")
        return f"(?i){body}" if "i" in flags else body
    return pattern


@lru_cache(maxsize=4096)
def _is_regex(pattern: str) -> bool:
    try:
        jsonschema_rs.Draft202012Validator({"pattern": pattern}, offline=True)
    except ValueError:
        return False
    return True
