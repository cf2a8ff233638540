"""Text that is likely to match a regular expression. The caller checks it."""

import re
import warnings
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from rstr.xeger import Xeger

_TRIES = 40
_MAX_STEPS = 20_000
# Python's `re` has no Unicode or POSIX classes; an ASCII part of each will do.
_CLASS_MEMBERS = {"Lu": "A-Z", "Upper": "A-Z", "N": "0-9", "Nd": "0-9", "Digit": "0-9", "Z": " ", "Zs": " ", "P": "_"}
_UNICODE_CLASS = r"\\([pP])(?:\{(\w+)\}|(\w))"
_TOKEN = re.compile(rf"{_UNICODE_CLASS}|\\.|\(\?<(?![=!])\w+>|[\[\]]", re.DOTALL)


class _TooLong(Exception):
    pass


class _PlainRandom(Random):
    """Prefers letters and digits, and makes the choice independent of the order of a set."""

    def choice(self, seq: Any) -> Any:
        if isinstance(seq[0], str):
            seq = sorted(character for character in seq if character.isascii() and character.isalnum()) or sorted(seq)
        return super().choice(seq)


class _BoundedXeger(Xeger):
    """Keeps repeats near `length`, and gives up on patterns such as `(a{9999}){9999}`."""

    def __init__(self, random: Random, length: int) -> None:
        super().__init__(random, star_plus_limit=length)
        self._steps = 0

    def _handle_repeat(self, start_range: int, end_range: int, value: Any) -> str:
        most = max(start_range, min(end_range, self.star_plus_limit))
        return super()._handle_repeat(max(start_range, most // 2), most, value)

    def _handle_state(self, state: Sequence[Any]) -> Any:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise _TooLong
        return super()._handle_state(state)

    def _handle_in(self, value: Any) -> Any:
        # A range such as \u0020-\uffff would be spelled out for every character.
        return super()._handle_in(
            [(code, (held[0], min(held[1], held[0] + 127)) if code.name == "RANGE" else held) for code, held in value]
        )


def matching(pattern: str, shortest: int, random: Random) -> Iterator[str]:
    translated = _for_python(pattern)
    plain = _PlainRandom(random.getrandbits(32))
    varied = Random(random.getrandbits(32))
    lengths = (max(shortest, 6), shortest * 2 + 2, 1, 3)
    for attempt in range(_TRIES):
        xeger = _BoundedXeger(plain if attempt < _TRIES // 2 else varied, lengths[attempt % len(lengths)])
        try:
            with warnings.catch_warnings(action="ignore"):
                text = xeger.xeger(translated)
        except (IndexError, KeyError):
            continue
        except (_TooLong, re.error, OverflowError, RecursionError):
            return
        yield text


def _for_python(pattern: str) -> str:
    in_brackets = False

    def translate(token: re.Match[str]) -> str:
        nonlocal in_brackets
        if token[1]:
            name = token[2] or token[3]
            members = _CLASS_MEMBERS.get(name, "a-z")
            if name.startswith("C"):
                members = r"\x00-\x1f"
            if token[1] == "P":
                members = "0-9" if members == "a-z" else "a-z"
            return members if in_brackets else f"[{members}]"
        if token[0] in ("[", "]"):
            in_brackets = token[0] == "["
        return "(" if token[0].startswith("(") else token[0].replace(r"\z", r"\Z")

    return _TOKEN.sub(translate, pattern)
