"""Rewrites what the Dart grammar misreads. Every byte keeps its offset and its line."""

import re

from detectors.languages.base import blank

MAX_NESTING = 4


def _type_arguments(depth: int) -> bytes:
    nested = b"|" + _type_arguments(depth - 1) if depth > 1 else b""
    return rb"<(?:[\w\s,.?]%b){1,200}+>" % nested


_CONTEXT_OF_LOOKUP = re.compile(rb"(\.of<\w+>\()(\w+(?:, listen: \w+)?)(?=\))")
_TYPED_CALL = re.compile(rb"%b(?=\((?!\s*\)))" % _type_arguments(MAX_NESTING))


def without_typed_calls(source: bytes) -> bytes:
    """The grammar reads `get<User>(path)` as two comparisons. A call needs its arguments, and a lookup its type."""
    source = _CONTEXT_OF_LOOKUP.sub(lambda found: found[1] + blank(found[2]), source)
    return _TYPED_CALL.sub(lambda found: blank(found[0]), source)
