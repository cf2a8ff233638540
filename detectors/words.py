"""Splits names into words, whatever their casing convention."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


@lru_cache(maxsize=65536)
def words(name: str) -> tuple[str, ...]:
    """`ownerId`, `owner_id` and `OWNER-ID` all give ("owner", "id")."""
    return tuple(word.lower() for word in _WORD.findall(name))
