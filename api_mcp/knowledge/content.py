"""Compares answers by their data, and tells IDs and timestamps by their form."""

import re
from typing import Any

from api_mcp.json_values import fields
from api_mcp.knowledge.documents import is_key
from api_mcp.knowledge.messages import Answer
from api_mcp.knowledge.objects import rows_of
from api_mcp.lexicon.volatile import VOLATILE_FIELD

_MOSTLY = 0.8
_UNKNOWN_NUMBER = 987654321
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_UNIQUE = re.compile(r"(?=.*\d)[\w-]{16,}|[^@\s]+@[^@\s]+")
_ID_FORM = re.compile(r"[\w-]*\d[\w-]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def is_timestamp(value: Any) -> bool:
    return isinstance(value, str) and bool(_TIMESTAMP.match(value))


def looks_like_an_id(value: Any) -> bool:
    return is_key(value) and bool(_ID_FORM.fullmatch(str(value))) and not _DATE.match(str(value))


def is_unique(value: Any) -> bool:
    """A UUID or an e-mail address means the same wherever it turns up. A small number does not."""
    return isinstance(value, str) and bool(_UNIQUE.fullmatch(value))


def unknown_like(key: Any) -> Any:
    """A key of the same form that names nothing."""
    if str(key).isdecimal():
        return type(key)(_UNKNOWN_NUMBER)
    return str(key)[:-6] + "0f1e2d" if looks_like_an_id(key) else f"no-such-{key}"


def content_of(answer: Answer) -> set[tuple[str, Any]]:
    """What an answer says, without what changes on every request."""
    if answer.json is None:
        return {("", line) for line in answer.content.splitlines()}
    return steady_fields(answer.json)


def steady_fields(value: Any) -> set[tuple[str, Any]]:
    return {
        (at, plain)
        for at, plain in fields(value)
        if not VOLATILE_FIELD.search(at.rpartition(".")[2]) and not is_timestamp(plain)
    }


def has_data(answer: Answer) -> bool:
    return answer.served and not answer.empty


def holds_most_of(mine: set[Any], theirs: set[Any]) -> bool:
    return len(mine & theirs) >= _MOSTLY * len(theirs)


def contains(answer: Answer, other: Answer) -> bool:
    """Whether `answer` holds nearly all that `other` does."""
    theirs = content_of(other)
    if rows_of(other) == [] and rows_of(answer):
        return False  # only their envelopes are alike
    return has_data(answer) and holds_most_of(content_of(answer), theirs) if theirs else same_form(answer, other)


def same_form(answer: Answer, other: Answer) -> bool:
    """Whether two answers are the same kind of thing, whatever their values."""
    mine, theirs = ({at for at, _ in fields(each.json)} for each in (answer, other))
    return has_data(answer) and answer.media_type == other.media_type and holds_most_of(mine, theirs)
