"""Rewrites what the Kotlin grammar cannot parse. Every byte keeps its offset and its line."""

import re

from detectors.languages.base import blank

LITERAL_DOLLAR = "\x01"
"""Stands for a `$` that starts no interpolation."""

_MULTI_DOLLAR_STRING = re.compile(rb'(\$\$+)(""".*?"""|"(?:\\.|[^"\\\n])*")', re.DOTALL)
_WHEN_GUARD = re.compile(rb"(?m)^([ \t]*!?is [\w.]+ )(if [^\n]*?)(?=->)")
_CONSTRUCTOR_BELOW = re.compile(rb"(\bclass \w+(?:<[^<>\n]*>)?)(\s*\n\s*(?:@\w+(?:\([^()]*\))?\s+|\w+ )*constructor)\(")
_COMMA_AFTER_TYPES = re.compile(rb",(?=\s*>)")
_EMPTY_ARRAY = re.compile(rb"= \[\]")
_ONE_LINE_BODY = re.compile(rb"(?m)^([ \t]*(?:\w+ )*(?:object|class|interface)\b[^{\n]*\{[^{}\n]*[^{}\s;]) \}")
_TOKEN = re.compile(
    rb'""".*?"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'|//[^\n]*|/\*.*?\*/'
    rb"|(?<!::)\b(?:class|interface|object|fun)\b|[{}]",
    re.DOTALL,
)


def without_known_traps(source: bytes) -> bytes:
    dollar = LITERAL_DOLLAR.encode()
    source = _MULTI_DOLLAR_STRING.sub(lambda found: blank(found[1]) + found[2].replace(b"$", dollar), source)
    source = _WHEN_GUARD.sub(lambda found: found[1] + blank(found[2]), source)
    source = _CONSTRUCTOR_BELOW.sub(lambda found: found[1] + b"(" + blank(found[2]), source)
    source = _COMMA_AFTER_TYPES.sub(b" ", source)
    source = _ONE_LINE_BODY.sub(rb"\1;}", source)
    return _EMPTY_ARRAY.sub(b"=[0]", source)


def without_function_bodies(source: bytes) -> bytes:
    """The last resort, since one bad statement can cost the parser a whole file's declarations."""
    kept = bytearray(source)
    # The depth counts the braces inside a body that is being left out.
    depth = start = 0
    opens_class = False
    for token in _TOKEN.finditer(source):
        if token[0] == b"{" and (depth or not opens_class):
            start = start if depth else token.end()
            depth += 1
        elif token[0] == b"}" and depth:
            depth -= 1
            if not depth:
                kept[start : token.start()] = blank(source[start : token.start()])
        elif token[0].isalpha() or token[0] == b"{":
            opens_class = not depth and token[0] not in (b"fun", b"{")
    return bytes(kept)
