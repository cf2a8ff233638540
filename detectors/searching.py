"""Searches whole files for a pattern, quickly.

`re` looks for a pattern that starts with a literal about ten times as fast as for `a|b`, so alternatives are looked for
one at a time.
"""

import re
from collections.abc import Iterator
from functools import cache

# An escape, a character class, or any other character.
TOKEN = re.compile(rb"\\.|\[\^?\]?(?:\\.|[^\]])*\]|.", re.DOTALL)
STARTS_WITH_LITERAL = re.compile(rb"""[\w@"'#<:]|\\\W""")


def occurs(pattern: re.Pattern[bytes], source: bytes) -> bool:
    return any(part.search(source) for part in _parts(pattern))


@cache
def _parts(pattern: re.Pattern[bytes]) -> list[re.Pattern[bytes]]:
    alternatives = list(_alternatives(pattern.pattern))
    # Splitting would renumber the groups.
    if pattern.groups or len(alternatives) == 1:
        return [pattern]
    quick = [one for one in alternatives if STARTS_WITH_LITERAL.match(one)]
    slow = [one for one in alternatives if one not in quick]
    return [re.compile(part, pattern.flags) for part in ([*quick, b"|".join(slow)] if slow else quick)]


def _alternatives(written: bytes) -> Iterator[bytes]:
    """Split at each `|` outside parentheses."""
    start = depth = 0
    for token in TOKEN.finditer(written):
        if token[0] == b"(":
            depth += 1
        elif token[0] == b")":
            depth -= 1
        elif token[0] == b"|" and not depth:
            yield written[start : token.start()]
            start = token.end()
    yield written[start:]
