"""The dates in a body that writes."""

import re
from datetime import date, timedelta
from typing import Any

from api_mcp.runner.binding.fields import fields_in, name_of, with_value
from api_mcp.words import words

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_END_WORDS = frozenset({"end", "ends", "to", "until", "out", "return", "departure"})
_PAST, _FUTURE = date(2024, 1, 15), date(2034, 1, 16)
_SPAN_DAYS = 2
_PERIODS = 300


def redated(body: Any, period: int, *, in_future: bool) -> Any:
    """Moves the dates to the numbered period. It is short, since a server may do work for each day of a range."""
    for path, value in list(fields_in(body)):
        if not (isinstance(value, str) and (found := _DATE.match(value))):
            continue
        is_end = not _END_WORDS.isdisjoint(words(name_of(path)))
        is_deadline = found[0] >= _FUTURE.isoformat()[:4] and not is_end
        is_birth = not {"birth", "birthday", "dob", "born"}.isdisjoint(words(name_of(path)))
        start = _PAST.replace(year=1990) if is_birth else _FUTURE if in_future or is_deadline else _PAST
        day = start + timedelta((period % _PERIODS) * (_SPAN_DAYS + 1) + is_end * _SPAN_DAYS)
        body = with_value(body, path, day.isoformat() + value[found.end() :])
    return body
