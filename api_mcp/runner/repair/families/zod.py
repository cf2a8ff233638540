"""Zod's issues: `{"code": "too_small", "minimum": 3, "path": ["name"], "message": "..."}`."""

from collections.abc import Iterator
from typing import Any

from api_mcp.runner.repair.complaint import Complaint, field_path, split_location
from api_mcp.runner.repair.wording import bounds, complaint_from, options

_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_FORMATS = {"email": "email", "url": "uri", "uuid": "uuid", "datetime": "date-time", "date": "date"}


def read(issue: dict[str, Any]) -> Iterator[Complaint]:
    if not isinstance(issue.get("path"), list) or not isinstance(issue.get("code"), str):
        return
    location, path = _locate(issue["path"])
    if issue["code"] == "unrecognized_keys":
        yield from (Complaint((*path, key), "unwanted", location) for key in field_path(issue.get("keys")))
        return
    # The message is often the project's own, so the details are taken from the other keys.
    wanted = options(issue.get("options") or issue.get("values"))
    wanted |= bounds(issue.get("minimum"), issue.get("maximum"), str(issue.get("origin") or issue.get("type")))
    if issue.get("expected") in _TYPES:
        wanted["type"] = issue["expected"]
    if format_name := _FORMATS.get(str(issue.get("format") or issue.get("validation") or issue.get("expected"))):
        wanted |= {"type": "string", "format": format_name}
    message = "required" if issue.get("received") == "undefined" else str(issue.get("message", ""))
    yield complaint_from(path, message, location, wanted)


def _locate(steps: list[Any]) -> tuple[str, tuple[str | int, ...]]:
    path = field_path(steps)
    return split_location(path) if len(path) > 1 else ("", path)
