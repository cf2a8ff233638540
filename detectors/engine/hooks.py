"""What the evaluator asks of a language, and what it tells frameworks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.scope import Module, Scope
from detectors.engine.values import Class, Function, Unknown, Value
from detectors.project import SourceFile

if TYPE_CHECKING:
    from detectors.engine.evaluator import Evaluator


class Listener:
    """Is told of calls and definitions while the code is run. If a hook returns None, the next listener is asked."""

    def on_call(self, call: Call) -> Value | None:
        """A call of a library's symbol or of something unknown."""
        return None

    def on_project_call(self, call: Call) -> Value | None:
        """A call of a function or class of the project, before it is run."""
        return None

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        """What an unknown value is, given its declared type."""
        return None

    def on_assignment(self, owner: Unknown, name: str, value: Value) -> None:
        """A field of a library's object is set."""

    def on_class(self, cls: Class) -> None:
        """A class is defined. The rest of its file has not run yet, so keep it for `finish`."""


class Semantics:
    """How one language differs from the shared tree, and how names cross its files."""

    implicit_this: ClassVar[bool] = False
    """Whether a bare name in a method may be a member."""
    class_body_sees_members: ClassVar[bool] = True
    """Whether a bare name in a field's value may be another member."""
    returns_last_value: ClassVar[bool] = False
    returns_errors: ClassVar[bool] = False
    """Whether a failure is a value that the caller may ignore, rather than something raised."""
    null_is_blank: ClassVar[bool] = True
    """Whether a null in a string template leaves nothing, rather than a word."""
    declaration: ClassVar[re.Pattern[bytes] | None] = None
    """Where names are visible without an import: finds, as its last group, each name that a file declares."""

    def __init__(self, ev: Evaluator, files: list[SourceFile]) -> None:
        self.ev = ev
        self.files = files
        self.frameworks: list[Listener] = []

    def lower(self, module: Module) -> Sequence[ir.Node]:
        """The file's top level."""
        raise NotImplementedError

    def imported(self, specifier: Value, name: str, importer: Module) -> Value:
        """The value of an `ir.Import`."""
        raise NotImplementedError

    def exported(self, module: Module, name: str) -> Value | None:
        raise NotImplementedError

    def global_name(self, name: str, module: Module) -> Value:
        """A name that no scope of the file holds."""
        raise NotImplementedError

    def home_of(self, name: str, module: Module) -> Scope | None:
        """Where a variable lives that a file assigns to and another declares."""
        return None

    def is_library(self, specifier: Value, importer: Module) -> bool:
        """Whether an import is known to read no file, so that there is nothing to gain by putting it off."""
        return False

    def call_builtin(self, call: Call) -> Value | None:
        """The result of a function of the standard library, such as a path join."""
        return None

    def outside_method(self, cls: Class, name: str) -> Function | None:
        """A method that is declared outside its class's body."""
        return None
