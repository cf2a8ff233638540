"""Where names live."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from detectors.engine import ir
from detectors.engine.values import Class, Value

if TYPE_CHECKING:
    from detectors.engine.hooks import Semantics
    from detectors.project import SourceFile


class Frame:
    """One run of a function."""

    __slots__ = ("open_branches", "returned")

    def __init__(self) -> None:
        self.returned: list[Value] = []
        self.open_branches = 0


class Scope:
    __slots__ = ("frame", "module", "owner", "parent", "sees_members", "this", "variables")

    def __init__(self, module: Module, parent: Scope | None = None) -> None:
        self.module = module
        self.parent = parent
        self.variables: dict[str, Value] = {}
        self.frame: Frame = parent.frame if parent else Frame()
        self.this: Value | None = parent.this if parent else None
        self.owner: Class | None = parent.owner if parent else None
        self.sees_members = False
        """Whether a bare name may be a member of `this`."""

    def child(self) -> Scope:
        return Scope(self.module, self)

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class Module(Value):
    """A file that has been run, or is being run."""

    def __init__(self, file: SourceFile, language: Semantics) -> None:
        self.file = file
        self.language = language
        self.scope = Scope(self)
        self.wildcards: list[str] = []
        """The modules whose names it takes in wholesale."""
        self._statements: Sequence[ir.Node] | None = None

    @property
    def statements(self) -> Sequence[ir.Node]:
        if self._statements is None:
            self._statements = self.language.lower(self)
        return self._statements
