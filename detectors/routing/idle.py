"""Spares a watcher the helpers that have shown it nothing: most handlers call the same few."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from detectors.engine.call import Call, Watcher
from detectors.engine.values import NONE, Const, Function, Lazy, Model, Symbol, Unknown, Value, options
from detectors.routing.refusals import is_denial
from detectors.routing.requests import handed, is_request

if TYPE_CHECKING:
    from detectors.framework import Scan


class Idle(NamedTuple):
    """A run of a helper that showed nothing."""

    depth: int
    returns_null: bool


class SparingWatcher(Watcher):
    """A helper that showed nothing and returned nothing known is not entered again with arguments of those kinds."""

    min_spared_steps: ClassVar[int] = 50
    """A shorter helper is always run: it saves little, and may only pass its arguments on."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._touches = 0
        """Counts up at everything that the watcher takes note of."""

    def _circumstances(self, call: Call) -> Hashable:
        """All that may change what a helper shows. None if it must be run."""
        return tuple(map(_kind_of, handed(call)))

    def _progress(self) -> int:
        return self._touches

    def enter(self, call: Call, run: Callable[[], Value]) -> Value:
        callee, context = call.callee, self._scan.ev.context
        depth = len(context.stack)
        if not depth or not isinstance(callee, Function) or (circumstances := self._circumstances(call)) is None:
            return run()
        idle = self._scan.idle_helpers
        key = (type(self), callee.definition, callee.scope, circumstances)
        # Nearer the handler, more of its own calls would be followed.
        if key in idle and idle[key].depth <= depth:
            return NONE if idle[key].returns_null else Unknown(call.name)
        progress, steps = self._progress(), context.budget.steps
        result = run()
        is_costly = steps - context.budget.steps >= self.min_spared_steps
        if is_costly and self._progress() == progress and _is_blank(result):
            idle[key] = Idle(depth, result == NONE)
        return result


def _kind_of(value: Value) -> object:
    if isinstance(value, Const):
        return value if is_denial(value) or not isinstance(value.value, str) else str
    if isinstance(value, Function):
        return value.definition
    return value.path if isinstance(value, Symbol) and is_request(value) else type(value)


def _is_blank(result: Value) -> bool:
    """Whether an unknown value would do as well."""
    alternatives = options(result)
    if any(isinstance(one, (Model, Function, Lazy)) or is_request(one) for one in alternatives):
        return False
    return result == NONE or any(isinstance(one, Unknown) for one in alternatives)
