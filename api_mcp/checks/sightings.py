"""Which objects each user's listings held while exploring."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from api_mcp.checks.bodies import Row, rows
from api_mcp.checks.names import noun_of
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.ids.slots import KEY_WORDS
from api_mcp.runner.messages import Identity
from api_mcp.words import snake

_MAX_SIGHTINGS = 8
_KEY_WORDS = frozenset({*KEY_WORDS, "title", "reference", "no", "sku", "isbn"})


def keys_of(row: Row, noun: str) -> set[str]:
    """The values by which a path may name this row. `owner_id` is not among them."""
    return {
        str(value)
        for name, value in row.items()
        if isinstance(value, str | int) and snake(name).removeprefix(f"{noun}_") in _KEY_WORDS
    }


@dataclass(frozen=True)
class Sighting:
    row: Row
    listing: Attempt


class Sightings:
    def __init__(self, reads: Iterable[Attempt]) -> None:
        self._found: dict[tuple[Identity, str, str], list[Sighting]] = defaultdict(list)
        self._descriptions: set[tuple[Identity, str, str]] = set()
        for attempt in sorted(reads, key=lambda read: len(read.request.path_values)):
            noun = noun_of(attempt.endpoint.path)
            for row in rows(attempt.answer.json) or []:
                if not attempt.request.path_values:
                    self._descriptions.update((attempt.identity, *pair) for pair in _descriptions(row))
                for key in keys_of(row, noun):
                    found = self._found[attempt.identity, noun, key]
                    if len(found) < _MAX_SIGHTINGS and all(s.listing.endpoint is not attempt.endpoint for s in found):
                        found.append(Sighting(row, attempt))

    def of(self, identity: Identity, noun: str, value: Any) -> list[Sighting]:
        """Top-level listings come first."""
        return self._found.get((identity, noun, str(value)), [])

    def shows_anywhere(self, identity: Identity, record: Row) -> bool:
        """Whether a listing under another name, such as a feed, holds the object."""
        return any((identity, *pair) in self._descriptions for pair in _descriptions(record))


def _descriptions(row: Row) -> list[tuple[str, str]]:
    """IDs repeat from table to table; an ID together with a name seldom does."""
    return [(str(row.get("id")), str(row[name])) for name in ("title", "name", "subject") if row.get(name)]
