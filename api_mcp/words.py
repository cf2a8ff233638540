"""Compares names by their words, whatever their casing convention or number."""

from functools import lru_cache

from detectors.words import words

__all__ = ["noun", "singular", "snake", "squashed", "words"]


def squashed(name: str) -> str:
    """`sign-out`, `signOut` and `signout` all give `signout`."""
    return "".join(words(name))


@lru_cache(maxsize=65536)
def snake(name: str) -> str:
    return "_".join(words(name))


def singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes", "statuses")):
        return word[:-2]
    return word if word.endswith(("ss", "us")) else word.removesuffix("s")


def noun(name: str) -> str:
    """`lineItems` and `line_item` both give `lineitem`."""
    return singular(squashed(name))
