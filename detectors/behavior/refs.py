"""What a summary knows of a value: where it comes from, and its type or definition if that is known."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

from msgspec import Struct, structs

from detectors.engine import ir
from detectors.engine.values import Const, Value

Origin = Literal["new", "shared", "store", "request", "library", "unknown", "this"] | ir.Variable
"""`shared` is state that the server keeps in memory, and `store` a database handle, a model or a row.

`this` and a parameter are open: they stand for whatever the caller passes.
"""

ELEMENT = "[]"
"""In a path, the step from a collection or a query to one of its members."""
MAX_PATH = 6
MAX_OPEN_PATH = 3
MAX_ALTERNATIVES = 8

PLAIN = Value()
"""A list, a map or a scalar: it has no methods but the language's own."""


@dataclass(unsafe_hash=True)
class Many(Value):
    """A list or a query whose elements have a known type."""

    element: Value


class Frozen(Struct, frozen=True, cache_hash=True):
    """Quicker to make and to hash than a named tuple, which counts for the many that a scan puts into sets."""

    def replace(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)


class Ref(Frozen, frozen=True):
    origin: Origin
    value: Value | None = None
    path: tuple[str, ...] = ()
    """How it was reached from its origin: `("db", "notes", "[]")`. For `store`, it starts with the model or table."""
    copied: bool = False
    """It is a new container, such as a filtered list, whose contents have this origin."""
    mine: bool = False
    """It is the signed-in user, or was reached from them."""

    @property
    def is_open(self) -> bool:
        return self.origin == "this" or type(self.origin) is not str

    @property
    def is_passed(self) -> bool:
        """Whether it is a parameter, or a part of one."""
        return type(self.origin) is not str

    @property
    def is_new(self) -> bool:
        return self.origin == "new" or self.copied

    @property
    def is_row(self) -> bool:
        """Whether it is a member of a collection, or a part of one."""
        return ELEMENT in self.path

    @property
    def text(self) -> str:
        return self.value.value if isinstance(self.value, Const) and isinstance(self.value.value, str) else ""

    def step(self, name: str, value: Value | None = None) -> Ref:
        """A field or an element of it."""
        if self.origin in ("new", "unknown"):
            return Ref(self.origin if value else "unknown", value, (name,))
        path = (*self.path, name)
        if len(path) > (MAX_OPEN_PATH if self.is_open else MAX_PATH):
            # Code that walks a tree would make ever longer paths.
            path = (*path[:-3], ELEMENT if ELEMENT in path[-3:-1] else path[-3], name)
        return Ref(self.origin, value, path, False, self.mine)

    def copy(self, value: Value | None = PLAIN) -> Ref:
        """A new container with the same contents."""
        if self.origin in ("new", "library"):
            return Ref("new", value)
        return Ref(self.origin, value, self.path, True, self.mine)

    def holding(self, value: Value | None) -> Ref:
        return Ref(self.origin, value, self.path, self.copied, self.mine)


Refs = tuple[Ref, ...]
"""The alternatives."""

NEW = Ref("new", PLAIN)
UNKNOWN = Ref("unknown")
REQUEST = Ref("request")
CALLER = Ref("store", path=("user", ELEMENT), mine=True)


def distinct(refs: Iterable[Ref]) -> Refs:
    given = tuple(refs)
    return tuple(dict.fromkeys(given))[:MAX_ALTERNATIVES] if len(given) > 1 else given or (UNKNOWN,)


def listed(elements: Iterable[Ref]) -> Refs:
    """A new list of these."""
    return distinct([one.copy(Many(PLAIN) if one.origin == "new" else PLAIN) for one in elements] or [NEW])
