"""Finds the objects in a body, and the fields that identify them."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from api_mcp.paths import as_text, segments
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.messages import Answer
from api_mcp.words import noun, squashed, words


class Holder(NamedTuple):
    """The field and the record in which a value identifies an object."""

    key: str
    record: dict[str, Any]


def records(value: Any, resource: str) -> Iterator[dict[str, Any]]:
    """The objects in a body and its envelopes. What an object embeds belongs to other resources."""
    if isinstance(value, list):
        for item in value:
            yield from records(item, resource)
    elif isinstance(value, dict):
        if any(identifiers(value, resource)):
            yield value
        if not any(is_primary(key, resource) for key in value):
            for item in _contents(value, resource):
                yield from records(item, resource)


def _contents(envelope: dict[str, Any], resource: str) -> list[Any]:
    """In `{"users": [], "roles": []}` the roles are no users, and in any envelope its `owner` is no note."""
    named = [item for key, item in envelope.items() if isinstance(item, list) and _is_named_for(key, resource)]
    others = {"user", "owner", "author", "role"} - {resource}
    if named:
        others |= {noun(key) for key, item in envelope.items() if isinstance(item, list) and _names_things(key)}
    return named + [item for key, item in envelope.items() if noun(key) not in others]


def _names_things(key: str) -> bool:
    """`roles` does, while `pinned` and `results` may hold more of what the envelope is about."""
    return noun(key) not in (squashed(key), "item", "result", "row", "record")


def _is_named_for(key: str, resource: str) -> bool:
    name = noun(key)
    return name not in ("", squashed(key)) and (resource.startswith(name) or resource.endswith(name))


def identifiers(record: dict[str, Any], resource: str) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, str | int) and not isinstance(value, bool):
            name = squashed(key).removeprefix(resource)
            if is_primary(key, resource) or not name or name in said.NATURAL_KEYS:
                yield key, str(value)


def is_primary(key: str, resource: str) -> bool:
    """`id`, `_id`, `lineItemId` and `item_id` all are, for a `lineitem`."""
    *stem, ending = words(key) or ("",)
    return ending in said.PRIMARY_KEYS and (resource.endswith("".join(stem)) or stem in (["insert"], ["inserted"]))


def primary_keys(record: dict[str, Any], resource: str) -> list[str]:
    return [value for key, value in identifiers(record, resource) if is_primary(key, resource)]


def holder_of(answer: Answer, value: str, resource: str) -> Holder | None:
    """Where the value identifies the answer's object itself, and not its owner or parent."""
    for record in records(answer.outline, resource):
        if keys := [key for key, item in identifiers(record, resource) if item == value]:
            return Holder(max(keys, key=lambda key: is_primary(key, resource)), record)
    location = segments(unquote(answer.headers.get("location", "").partition("?")[0]))
    bare = answer.outline.get("data") if isinstance(answer.outline, dict) else answer.outline
    is_bare = value in map(as_text, bare if isinstance(bare, list) else [bare]) or value == answer.text.strip()
    return Holder("id", {}) if is_bare or value in location[-1:] else None
