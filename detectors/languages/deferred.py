"""Puts off the lowering of a definition's parts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Part = TypeVar("Part")


class Deferred(Sequence[Part]):
    """Parts that are lowered when first read. Most definitions in an imported file never are."""

    __slots__ = ("_lower", "_lowered")

    def __init__(self, lower: Callable[[], list[Part]]) -> None:
        self._lower = lower
        self._lowered: list[Part] | None = None

    def _parts(self) -> list[Part]:
        if self._lowered is None:
            self._lowered = self._lower()
        return self._lowered

    def __getitem__(self, position: Any) -> Any:
        return self._parts()[position]

    def __len__(self) -> int:
        return len(self._parts())

    def __iter__(self) -> Iterator[Part]:
        return iter(self._parts())
