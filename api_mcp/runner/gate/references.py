"""The objects that a request's body and query name."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

from api_mcp.knowledge.messages import Request
from api_mcp.knowledge.objects import Objects
from api_mcp.knowledge.owned import OwnObject, OwnObjects
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon.actions import SELECTORS
from api_mcp.lexicon.envelopes import PAYLOADS
from api_mcp.lexicon.fields import meaning
from api_mcp.paths import LONG_ID, as_text
from api_mcp.words import noun, singular, squashed, words
from detectors.model import FORM

_SMALL_ID_DIGITS = 3


@dataclass(frozen=True)
class Reference:
    field: str
    value: str
    resource: str
    """Empty if neither the field's name nor its value says."""
    own: OwnObject | None
    is_listed: bool
    """It is one of a list of objects, which the server may take over."""


def references(request: Request, owned: OwnObjects, objects: Objects, resources: Collection[str]) -> list[Reference]:
    """A field names an object if it is called so, holds a long ID that was seen, or lists numbers."""
    found = []
    for field, value, is_listed in _values([request.query, request.body]):
        parts = words(field)
        says_id = bool(parts) and parts[-1] in SELECTORS
        stem = parts[:-1] if says_id else parts
        named = [singular("".join(stem[start:])) for start in range(len(stem))] or [resource_of(request.endpoint.path)]
        candidates = resources if LONG_ID.fullmatch(value) else named
        own = owned.named(value, *candidates)
        seen = next((each for each in candidates if objects.of(each, value)), "")
        known = next((each for each in named if each in resources), "")
        looks_like_an_id = value.isdigit() or LONG_ID.fullmatch(value)
        is_unlikely = (
            value.isdigit() and len(value) > _SMALL_ID_DIGITS and not any(objects.of(each, value) for each in resources)
        )
        is_named_so = says_id and bool(stem) and (parts[-1] not in ("key", "keys") or bool(known))
        if (
            own
            or seen
            or (looks_like_an_id and (known or (is_listed and not is_unlikely)))
            or (is_named_so and owned.marker not in value)
        ):
            found.append(
                Reference(field, value, own.claims[0].place.resource if own else seen or known, own, is_listed)
            )
    return [each for each in found if each.value]


def stray_numbers(request: Request, named: Collection[Reference]) -> list[str]:
    """The whole numbers in fields whose names say nothing that is known. Any of them may be an ID."""
    fields = {each.field for each in named}
    values = _values([request.query, request.body])
    return [value for field, value, _ in values if value.isdigit() and field not in fields and not meaning(field)]


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every plain value in a body, with the name of the field that it is in."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    elif isinstance(value, str | int | float):
        yield key, as_text(value)


def described(body: Any, resource: str) -> Iterator[dict[str, Any]]:
    """The objects that a body describes: itself, each item of a list, or what `data` or `note` wraps."""
    for item in body if isinstance(body, list) else [body]:
        if isinstance(item, dict):
            yield item
            for key, inner in item.items():
                if noun(key) in (resource, "entity") or squashed(key) in PAYLOADS:
                    yield from described(inner, resource)


def as_read_by_server(request: Request) -> Request:
    """A raw body that is well formed is judged by its fields, like any other."""
    if not isinstance(request.body, bytes):
        return request
    text = request.body.decode("utf-8-sig", errors="replace")
    try:
        return replace(request, body=dict(parse_qsl(text)) if request.media_type == FORM else json.loads(text))
    except (ValueError, RecursionError):
        return request


def _values(value: Any, field: str = "", is_listed: bool = False) -> Iterator[tuple[str, str, bool]]:
    """As `leaves`, but the `id` in `photos: [{id}]` is given as one of the `photos`."""
    if isinstance(value, dict):
        for name, item in value.items():
            is_its_id = field and field not in PAYLOADS and squashed(str(name)) == "id"
            yield from _values(item, f"{field}_id", is_listed) if is_its_id else _values(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, field, is_listed=True)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield field, str(value), is_listed
