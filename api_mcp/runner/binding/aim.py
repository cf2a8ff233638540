"""What a request is about, before its other values are chosen."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from api_mcp.knowledge.chains import Chain


@dataclass
class Aim:
    """The values here are settled, and nothing overrides them."""

    path_values: Chain = field(default_factory=dict)
    query: dict[str, Any] = field(default_factory=dict)
    body: Any = None
    """Fields to send on top of the made-up ones."""
    is_whole: bool = False
    """`body` is sent with nothing added."""
    known: dict[str, Any] = field(default_factory=dict)
    """Values by squashed name, for whichever fields turn out to be needed."""
    offers_known: bool = False
    """A declared field with a known value is sent even if it is optional."""
    without: Collection[str] = ()
    """Squashed names of fields that must not be sent."""
    example: dict[str, Any] | None = None
    """What the object was created with."""
