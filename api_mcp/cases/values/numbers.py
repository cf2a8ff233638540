"""Candidate numbers for a schema, most plausible first."""

import math
from collections.abc import Iterator
from fractions import Fraction

from api_mcp.lexicon.fields import meaning
from api_mcp.words import words
from detectors.model import JsonSchema

_BY_WORD = {"year": 2024, "age": 30, "port": 8080, "price": 10, "amount": 10}
_UPPER_WORDS = {"end", "stop"}
_BY_MEANING = {"page-size": 10, "offset": 0, "date-time": 1_705_314_600}


def candidates(flat: JsonSchema, name: str, *, whole: bool) -> Iterator[int | float]:
    last_word = "".join(words(name)[-1:])
    usual = _BY_WORD.get(last_word, _BY_MEANING.get(meaning(name), 1))
    usual += bool(_UPPER_WORDS.intersection(words(name)[:1]))  # `end_offset` lies past `start_offset`
    yield usual

    # Fractions, because 3 * 0.1 as floats is no multiple of 0.1.
    step = Fraction(str(flat.get("multipleOf", 1))) or Fraction(1)
    if whole:
        step = Fraction(step.numerator)
    lows = [Fraction(str(flat[bound])) for bound in ("minimum", "exclusiveMinimum") if bound in flat]
    highs = [Fraction(str(flat[bound])) for bound in ("maximum", "exclusiveMaximum") if bound in flat]
    target = min([max([Fraction(usual), *lows]), *highs])
    nearest = math.ceil(target / step)
    for offset in (0, 1, -1, 2, -2, 3, 4, 5):
        yield _plain((nearest + offset) * step)
    if lows and highs and not whole:
        yield _plain((max(lows) + min(highs)) / 2)


def _plain(number: Fraction) -> int | float:
    return number.numerator if number.denominator == 1 else float(number)
