"""The random text that a run puts in what it creates, by which it knows its own objects."""

import re
import secrets
from typing import Any

MARKER = re.compile(r"amcp[0-9a-f]{6}")
MARKER_FIELD = "api_mcp"
"""Where an object has no text of its own, the marker goes under this key in a free-form field."""


def new_marker() -> str:
    return "amcp" + secrets.token_hex(3)


def has_marker(marker: str, row: dict[str, Any], key: str = "") -> bool:
    """Only the object's own fields count: a parent that merely embeds the run's object is not the run's."""
    values = [key, *row.values()]
    values += [value.get(MARKER_FIELD) for value in values if isinstance(value, dict)]
    return any(isinstance(value, str) and marker in value for value in values)
