"""Keeps a tool that writes away from what exists, by giving it names and IDs that nothing has."""

from typing import Any

from api_mcp.cases.choices import unused_identifier
from api_mcp.cases.values import Values
from api_mcp.lexicon import actions
from api_mcp.lexicon.fields import meaning
from api_mcp.mcp_target.tools import Tool
from api_mcp.openapi.flatten import options_of, resolve, type_of
from api_mcp.words import singular, words
from detectors.model import JsonSchema

FOLDER_WORDS = frozenset({"path", "dir", "directory", "folder"})
KEY_MEANINGS = ("identifier", "uuid", "handle")

_SELECTING_WORDS = FOLDER_WORDS | {"file", "source", "destination", "target", "name", "pattern", "filter", "query"}
_CONTENT_WORDS = frozenset({"content", "body", "text", "reason", "description"})
_ACTS_ON_EXISTING = actions.CHANGING | actions.UPDATING | actions.NOUN_OR_VERB


def selectors(tool: Tool) -> set[str]:
    """The arguments that may choose what a write acts on. For `kill_process`, that is whatever it requires."""
    if tool.read_only:
        return set()
    named = set(filter(_is_selector_name, tool.fields))
    if _ACTS_ON_EXISTING.isdisjoint(words(tool.name)):
        return named
    return named | {name for name in tool.required if _CONTENT_WORDS.isdisjoint(words(name))}


def unused_arguments(tool: Tool, generated: dict[str, Any], values: Values) -> dict[str, Any]:
    """A generated ID such as 1, or a schema's example, may well name something real."""
    chosen = selectors(tool)
    # Left out, a destructive tool's selector would fall back on its default.
    left_out = [name for name in tool.fields if name in chosen and name not in generated and tool.destructive]
    arguments = generated | {name: values.valid(tool.fields[name], name) for name in left_out}
    return {
        name: _unused(value, tool.fields.get(name, {}), name, values, selects=name in chosen)
        for name, value in arguments.items()
    }


def _unused(value: Any, schema: JsonSchema, name: str, values: Values, *, selects: bool) -> Any:
    flat = resolve(schema, values.definitions)
    if isinstance(value, list):
        return [_unused(item, flat.get("items", {}), name, values, selects=selects) for item in value]
    if isinstance(value, dict):
        fields = flat.get("properties", {})
        return {
            key: _unused(item, fields.get(key, {}), key, values, selects=selects or _is_selector_name(key))
            for key, item in value.items()
        }
    if not selects or options_of(flat) or isinstance(value, bool):
        return value
    if type_of(flat) in ("integer", "number") or meaning(name) == "identifier":
        return unused_identifier(flat, name, values, as_text=False) or value
    return values.valid({keyword: flat[keyword] for keyword in flat if keyword not in ("examples", "default")}, name)


def _is_selector_name(name: str) -> bool:
    return meaning(name) in KEY_MEANINGS or not _SELECTING_WORDS.isdisjoint(map(singular, words(name)))
