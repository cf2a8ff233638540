"""Ajv: `{"instancePath": "/age", "keyword": "required", "params": {...}, "message": "..."}`."""

from collections.abc import Iterator
from typing import Any

from api_mcp.runner.repair.complaint import Complaint, field_path, split_location
from api_mcp.runner.repair.wording import complaint_from, options


def read(error: dict[str, Any]) -> Iterator[Complaint]:
    details = error.get("params")
    if "keyword" not in error or not isinstance(details, dict):
        return
    location, path = split_location(field_path(error.get("instancePath", error.get("dataPath"))))
    if name := details.get("missingProperty"):
        yield Complaint((*path, *field_path(name)), "missing", location)
    elif name := details.get("additionalProperty"):
        yield Complaint((*path, *field_path(name)), "unwanted", location)
    else:
        yield complaint_from(path, str(error.get("message", "")), location, options(details.get("allowedValues")))
