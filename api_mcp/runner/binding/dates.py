"""The dates in a body that writes."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

from api_mcp.cases.values.strings import LATER_YEAR
from api_mcp.runner.binding.fields import fields_in, name_of, with_value
from api_mcp.words import words

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_END_WORDS = frozenset({"end", "ends", "to", "until", "out", "return", "departure"})
_BIRTH_WORDS = frozenset({"birth", "birthday", "dob", "born"})
_PAST_MONDAY = date(2024, 1, 15)
_BIRTHDAY = date(1990, 1, 15)
_NOTICE = timedelta(weeks=3)
_SPAN = timedelta(days=2)
"""A range is short, since a server may do work for each of its days."""
_WEEKS = 100


def is_date(value: Any) -> bool:
    return isinstance(value, str) and bool(_DATE.match(value))


def redated(body: Any, week: int, *, in_future: bool) -> Any:
    """Moves the dates to working days of the numbered week."""
    for path, value in list(fields_in(body)):
        if is_date(value):
            day = _first_day(name_of(path), value, in_future=in_future) + timedelta(weeks=week % _WEEKS)
            body = with_value(body, path, _DATE.sub(day.isoformat(), value, count=1))
    return body


def _first_day(name: str, drafted: str, *, in_future: bool) -> date:
    if _BIRTH_WORDS.intersection(words(name)):
        return _BIRTHDAY
    if _END_WORDS.intersection(words(name)):
        return (_coming_monday() if in_future else _PAST_MONDAY) + _SPAN
    is_deadline = drafted >= LATER_YEAR
    return _coming_monday() if in_future or is_deadline else _PAST_MONDAY


def _coming_monday() -> date:
    """Soon, since bookings and expiries often have a horizon."""
    day = datetime.now(UTC).date() + _NOTICE
    return day - timedelta(days=day.weekday())
