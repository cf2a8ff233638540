"""What both controllers and minimal APIs come down to."""

from collections.abc import Sequence
from dataclasses import dataclass

from detectors.engine.call import Annotation, SourceLocation
from detectors.engine.values import Class, Function


@dataclass
class Action:
    method: str
    template: str
    place: SourceLocation
    handler: Function | None
    levels: list[list[Annotation]]
    """Attributes and conventions, from the outermost group or base class to the handler."""
    controller: Class | None = None
    is_sure: bool = True
    """False when a prefix may be missing."""
    fields: Sequence[str] = ()
    """The strings that it takes, where its handler is a library's."""
