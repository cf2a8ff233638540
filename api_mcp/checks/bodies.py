"""Reads and compares response bodies, whatever envelope they come in."""

import re
from typing import Any

from api_mcp.json_values import fields
from api_mcp.runner.messages import Answer

Row = dict[str, Any]

_MOSTLY = 0.8
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_VOLATILE_KEY = re.compile(r"time|uptime|(request|trace|correlation)_?id|nonce|elapsed|duration|took|^now$", re.I)
_WRAPPERS = ("data", "result", "item", "payload", "attributes")


def rows(value: Any) -> list[Row] | None:
    """The objects of a listing; None if the body is not one."""
    if isinstance(value, list):
        return [row for row in value if isinstance(row, dict)]
    if not isinstance(value, dict) or "id" in value or "_id" in value:
        return None
    inner = [found for name, child in value.items() if "link" not in name and (found := rows(child)) is not None]
    return max(inner, key=len, default=None)


def unwrap(value: Any) -> Row:
    """The one object that a body is about."""
    if not isinstance(value, dict):
        return {}
    if "id" in value or "_id" in value:
        return value
    nested = {name: child for name, child in value.items() if isinstance(child, dict)}
    wrapper = next((name for name in _WRAPPERS if name in nested), None)
    if wrapper is None and len(nested) == 1 and len(value) <= 3:
        wrapper = next(iter(nested))
    return unwrap(nested[wrapper]) if wrapper else value


def content_of(answer: Answer) -> set[tuple[str, Any]]:
    """What an answer says, without what changes on every request."""
    if answer.json is None:
        return {("", line) for line in answer.content.splitlines()}
    return {
        (at, value)
        for at, value in fields(answer.json)
        if not _VOLATILE_KEY.search(at.rpartition(".")[2]) and not (isinstance(value, str) and _TIMESTAMP.match(value))
    }


def has_data(answer: Answer) -> bool:
    return answer.served and not answer.empty


def carries(answer: Answer, other: Answer) -> bool:
    """Whether `answer` holds nearly all that `other` does."""
    theirs = content_of(other)
    if not theirs:
        return same_form(answer, other)
    return has_data(answer) and len(content_of(answer) & theirs) >= _MOSTLY * len(theirs)


def same_form(answer: Answer, other: Answer) -> bool:
    """Whether two answers are the same kind of thing, whatever their values."""
    if not has_data(answer) or answer.media_type != other.media_type:
        return False
    mine, theirs = ({at for at, _ in fields(each.json)} for each in (answer, other))
    return len(mine & theirs) >= _MOSTLY * len(theirs)
