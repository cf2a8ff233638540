"""Compares names by their words, whatever their casing convention or number."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from detectors.words import words

if TYPE_CHECKING:
    from pluralizer import Pluralizer

__all__ = ["noun", "singular", "snake", "some", "squashed", "words"]


@lru_cache(maxsize=65536)
def squashed(name: str) -> str:
    """`sign-out`, `signOut` and `signout` all give `signout`."""
    return "".join(words(name))


@lru_cache(maxsize=65536)
def snake(name: str) -> str:
    return "_".join(words(name))


@lru_cache(maxsize=65536)
def singular(word: str) -> str:
    # To an API, `data` and `metadata` are no plurals.
    return word if not word or word.endswith("data") else _english().singular(word)


@cache
def _english() -> "Pluralizer":
    from pluralizer import Pluralizer

    english = Pluralizer()  # type: ignore[no-untyped-call]
    english.add_singular_rule(re.compile(r"(cache|sku|uri)s$"), "$1")
    return english


def noun(name: str) -> str:
    """`lineItems` and `line_item` both give `lineitem`."""
    return singular(squashed(name))


def some(names: Sequence[str], shown: int = 3) -> str:
    """`a, b, c and 2 more`."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more
