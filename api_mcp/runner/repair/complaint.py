"""One thing that a server says is wrong with one field."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from detectors.model import JsonSchema

FieldPath = tuple[str | int, ...]
"""Keys and list positions; empty for the whole body."""

Fault = Literal["missing", "unwanted", "taken", "wrong"]

MAX_PATH_LENGTH = 8
_LOCATIONS = {
    "body": "body",
    "json": "body",
    "form": "body",
    "query": "query",
    "querystring": "query",
    "header": "header",
    "headers": "header",
    "path": "path",
    "params": "path",
}
_STEP = re.compile(r"[^./\[\]$#\s]+")


@dataclass(frozen=True)
class Complaint:
    path: FieldPath
    fault: Fault
    location: str = ""
    """`body`, `query`, `header` or `path`; empty when the server does not say."""
    wanted: JsonSchema = field(default_factory=dict)
    """What the message tells of a value that would do."""


def field_path(steps: Any) -> FieldPath:
    """From a list of steps, or from text such as `items[0].name`, `/items/0/name` or `$.items`."""
    if isinstance(steps, str):
        steps = _STEP.findall(steps)
    if not isinstance(steps, list):
        return ()
    names = [str(step) for step in steps[:MAX_PATH_LENGTH] if isinstance(step, str | int)]
    # We send lists of one, so any position means the first.
    return tuple(0 if name.isdecimal() else name for name in names)


def split_location(path: FieldPath) -> tuple[str, FieldPath]:
    """For the families that start each path with the part of the request."""
    if path and path[0] in _LOCATIONS:
        return location_named(path[0]), path[1:]
    return "", path


def location_named(name: Any) -> str:
    return _LOCATIONS.get(str(name).lower(), "")
