"""Pydantic, as in FastAPI and Django Ninja: `{"loc": ["body", "age"], "msg": "...", "type": "int_parsing"}`."""

from collections.abc import Iterator
from typing import Any

from api_mcp.runner.repair.complaint import Complaint, field_path, split_location
from api_mcp.runner.repair.wording import complaint_from

_TYPES = {"model_attributes_type": "object", "model_type": "object", "list_type": "array"}


def read(error: dict[str, Any]) -> Iterator[Complaint]:
    if not isinstance(error.get("loc"), list) or not isinstance(error.get("msg"), str):
        return
    location, path = split_location(field_path(error["loc"]))
    wanted = {"type": _TYPES[kind]} if (kind := str(error.get("type"))) in _TYPES else {}
    yield complaint_from(path, error["msg"], location, wanted)
