"""A call as frameworks see it, and the circumstances in which code runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from detectors.engine import ir
from detectors.engine.scope import Scope
from detectors.engine.values import NONE, Symbol, Unknown, Value

MAX_STEPS = 400_000


class SourceLocation(NamedTuple):
    file: str
    line: int


@dataclass(eq=False)
class Call:
    callee: Value
    held: list[Value]
    held_keywords: dict[str, Value]
    node: ir.Call
    scope: Scope
    context: Context
    receiver: Value | None = None
    """What a method is called on."""
    name: str = ""
    """The method's name, or the function's as the caller wrote it."""

    @property
    def arguments(self) -> list[Value]:
        return [value.force() for value in self.held]

    @property
    def keywords(self) -> dict[str, Value]:
        return {name: value.force() for name, value in self.held_keywords.items()}

    @property
    def symbol(self) -> str:
        """The callee's path if it comes from a library, such as `express.Router`."""
        return self.callee.path if isinstance(self.callee, Symbol) else ""

    @property
    def place(self) -> SourceLocation:
        return SourceLocation(self.scope.module.file.path, self.node.line)

    def argument(self, position: int | None, *names: str) -> Value | None:
        """By any of its keywords, else by position. A null counts as not given."""
        given = [self.held_keywords[name] for name in names if name in self.held_keywords]
        if position is not None and -len(self.held) <= position < len(self.held):
            given.append(self.held[position])
        value = given[0].force() if given else NONE
        return None if value == NONE else value


@dataclass(eq=False)
class Annotation:
    """An annotation, attribute or decorator that describes what it stands on."""

    name: str
    """Its last name, as its library spells it: `GetMapping`."""
    call: Call
    """Without parentheses, a call with no arguments."""

    @property
    def text(self) -> str:
        return "@" + ir.render(self.call.node).removesuffix("()")


class Watcher:
    """Observes the run of one function, and may supply the values of unknown things."""

    assumes_success = False
    """Whether an error that a call may have returned is taken to be absent."""

    def enter(self, call: Call, run: Callable[[], Value]) -> Value:
        """Wraps the call of a project function. It may return a result without calling `run`."""
        return run()

    def condition(self, test: ir.Node, scope: Scope) -> ir.Node:
        """Sees a test that decides what happens next, and gives the one to use."""
        return test

    def undecided(self, test: ir.Node) -> None:
        """Called when both branches of an `if` are run."""

    def member(self, owner: Unknown, name: str) -> Value | None:
        return None

    def call(self, call: Call) -> Value | None:
        """Sees every call first. A value returned here is its result."""
        return None

    def assign(self, owner: Unknown, name: str, value: Value) -> None:
        """Sees a field of something unknown being set."""

    def leave(self, value: Value, *, returns: bool) -> None:
        """Sees a value being returned or raised."""

    def typed(self, value: Value, declared: ir.Node, scope: Scope) -> None:
        """Sees a value being given a type."""

    def skip(self, call: Call) -> Value | None:
        """Sees a call of something imported before its file is read, and may give a result to save the reading."""
        return None

    def follows(self, call: Call) -> bool:
        """Whether to run this function of the project even if its result is never used."""
        return False


@dataclass(eq=False)
class Speculation:
    """A run of a function that nothing was seen to call, with unknown arguments."""

    definition: ir.Node
    parent: Speculation | None
    superseded: bool = False
    """Set when a real caller turns up after all."""

    @property
    def stale(self) -> bool:
        return self.superseded or (self.parent is not None and self.parent.stale)


class Exit(Exception):
    """Ends a path. Of two paths' exits, the one of lower rank carries on further."""

    rank = 0


class OutOfStepsError(Exception):
    pass


@dataclass
class Budget:
    steps: int = MAX_STEPS
    outer: Budget | None = None
    """For a deferred call, the budget of the run that made it."""
    side_steps: int = MAX_STEPS // 40
    """The steps that its deferred calls may take in all. After that only short ones finish."""
    deep_runs: dict[ir.Node, int] = field(default_factory=dict, init=False)
    """How often each function has been run deep in the stack."""


@dataclass
class Context:
    stack: tuple[Call, ...] = ()
    """The calls of the project's functions that led here, outermost first."""
    speculation: Speculation | None = None
    watcher: Watcher | None = None
    budget: Budget = field(default_factory=Budget)

    @property
    def stale(self) -> bool:
        """Whether what was recorded here should be dropped, since it was recorded again with real arguments."""
        return self.speculation is not None and self.speculation.stale
