"""What a request is about, before its other values are chosen."""

from dataclasses import dataclass, field
from typing import Any

from api_mcp.runner.ids.chains import Chain


@dataclass
class Aim:
    """The values here are settled, and nothing overrides them."""

    path_values: Chain = field(default_factory=dict)
    query: dict[str, Any] = field(default_factory=dict)
    body: Any = None
    """Fields to send, or the whole body if it is no object."""
    known: dict[str, Any] = field(default_factory=dict)
    """Values by squashed name, for whichever fields turn out to be needed."""
    example: dict[str, Any] | None = None
    """What the object was created with."""
    only_known: bool = False
    """Fields without a known value are left out rather than made up."""
