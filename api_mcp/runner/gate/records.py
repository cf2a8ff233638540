"""Finds the objects in a body, and the fields that identify them."""

from collections.abc import Iterator
from typing import Any

from api_mcp.runner.gate import vocabulary as said
from api_mcp.words import noun, squashed, words


def records(value: Any, resource: str) -> Iterator[dict[str, Any]]:
    """The objects in a body and its envelopes. What an object embeds belongs to other resources."""
    if isinstance(value, list):
        for item in value:
            yield from records(item, resource)
    elif isinstance(value, dict):
        if any(identifiers(value, resource)):
            yield value
        if not any(is_primary(key, resource) for key in value):
            for key, item in value.items():
                if isinstance(item, dict | list) and noun(key) not in {"user", "owner", "author"} - {resource}:
                    yield from records(item, resource)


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
