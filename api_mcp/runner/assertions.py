"""Holds a body against what a case expects of it."""

import json
from typing import Any

from api_mcp.model.plan import Assertion

_ABSENT = object()


def unmet(assertion: Assertion, body: Any) -> str:
    """Why the assertion does not hold; empty if it does. The body's own values are not quoted."""
    found = _value_at(body, assertion.at)
    place = assertion.at or "The body"
    if assertion.op == "absent":
        return "" if found is _ABSENT else f"{place} is there."
    if found is _ABSENT:
        return f"{place} is missing."
    if assertion.op == "equals" and found != assertion.value:
        return f"{place} is not {json.dumps(assertion.value)}."
    if assertion.op == "contains" and not _contains(found, assertion.value):
        return f"{place} does not contain {json.dumps(assertion.value)}."
    return ""


def _value_at(value: Any, at: str) -> Any:
    for step in at.split(".") if at else ():
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(item == part or (isinstance(item, dict) and _contains(item, part)) for item in whole)
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(whole.get(name, _ABSENT) == value for name, value in part.items())
    return isinstance(whole, str | dict) and str(part) in whole
