"""What a path is about. Every part of a run names a resource through here, so that they all agree."""

import re
from functools import lru_cache

from api_mcp.lexicon.actions import QUERYING, VERBS
from api_mcp.lexicon.paths import COLLECTIVES, EXTENSION, OPERATIONS, PREFIXES, QUALIFIERS
from api_mcp.paths import segments, shape
from api_mcp.words import noun, singular, words

_VERSION = re.compile(r"v?\d+(\.\d+)*")
_CLOSING_VERBS = (VERBS | {"archive", "unarchive"}) - {"defaults"}


def own_segments(path: str) -> list[str]:
    """The parts of a path after any `/api/v1`."""
    parts = segments(path)
    while parts and (parts[0] in PREFIXES or _VERSION.fullmatch(parts[0])):
        parts.pop(0)
    return parts


@lru_cache(maxsize=65536)
def resource_of(template: str) -> str:
    """`note` for `/notes.json`, `/users/{id}/notes/{id}`, `/notes/mine`, `/notes.publish` and `/deleteNote`.

    The name is only a label: a word that is not known stays as it is, so `/kirjat/{id}` is about `kirjat`.
    """
    fixed = _fixed_segments(template)
    for part in reversed(fixed):
        # `notes.info` is about notes, whereas `res.partner` and `res.users` are two resources.
        before, _, last = EXTENSION.sub("", part).rpartition(".")
        named = words(before if before and last in QUERYING else f"{before} {last}")
        # Only at the end is any verb sure to be one: `/seed-lots` is not about lots.
        named = named[:-1] if named and named[-1] in _CLOSING_VERBS else named
        if named[:1] != ("by",) and (nouns := [word for word in named if word not in QUALIFIERS | OPERATIONS]):
            # `/getNoteList` and `/notes.list` only read notes.
            is_collective = not before and named[-1] in COLLECTIVES and QUALIFIERS.isdisjoint(named[:-1])
            return singular("".join([*nouns, named[-1]] if is_collective else nouns))
    return singular("".join(words(fixed[-1]))) if fixed else ""


@lru_cache(maxsize=65536)
def collection_name(template: str) -> str:
    """Its last fixed segment whole, as a field would spell it. That of `/notes/batch` is `batch`."""
    fixed = [part for part in _fixed_segments(template) if words(part)[:1] != ("by",)]
    return noun(EXTENSION.sub("", fixed[-1])) if fixed else ""


def _fixed_segments(template: str) -> list[str]:
    return [part for part in own_segments(template) if "{" not in part and not _VERSION.fullmatch(part)]


def collection_above(template: str) -> str:
    """The shape of the path that would list the object which the last parameter names; empty without one."""
    before, hole, _ = shape(template).rpartition("{}")
    return before.rpartition("/")[0] if hole else ""


@lru_cache(maxsize=65536)
def is_item_route(template: str) -> bool:
    """Whether the path ends in a parameter, as `/notes/{id}` and `/notes/{id}.json` do."""
    return EXTENSION.sub("", template.rstrip("/")).endswith("}")
