"""The random text that a run puts in what it creates, by which it knows its own objects."""

import re
import secrets
from typing import Any

from api_mcp.paths import UUID

_PREFIX = "amcp"
MARKER = re.compile(_PREFIX + "[0-9a-f]{6}")
UNUSED_UUID = "7e57ab1e-0000-4000-8000-000000000404"
"""What a plan, which has no marker, gives as the ID of nothing."""
MARKER_FIELD = "api_mcp"
"""Where an object has no text of its own, the marker goes under this key in a free-form field."""


def new_marker() -> str:
    return _PREFIX + secrets.token_hex(3)


def marked_uuid(marker: str, text: str) -> str:
    """`amcp` is not hexadecimal, so a UUID ends in the rest of the marker. It keeps its case."""
    ending = marker.removeprefix(_PREFIX) if MARKER.fullmatch(marker) else ""
    return text[: len(text) - len(ending)] + (ending.upper() if text.isupper() else ending)


def marked_uuid_pattern(marker: str) -> re.Pattern[str]:
    return re.compile(rf"{UUID.pattern}(?<={re.escape(marker.removeprefix(_PREFIX))})", re.IGNORECASE)


def has_marker(marker: str, row: dict[str, Any], key: str = "") -> bool:
    """Only the object's own fields count: a parent that merely embeds the run's object is not the run's."""
    values = [key, *row.values()]
    values += [value.get(MARKER_FIELD) for value in values if isinstance(value, dict)]
    return any(isinstance(value, str) and marker in value for value in values)
