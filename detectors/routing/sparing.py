"""A trace for frameworks in which every helper is handed the request, though few read anything of it."""

from weakref import WeakKeyDictionary

from detectors.engine import functions, ir
from detectors.engine.call import Call
from detectors.engine.values import Const, Function, Model, Unknown, Value, options
from detectors.framework import Scan
from detectors.routing.requests import handed, is_request
from detectors.routing.routers import Dialect, Part
from detectors.routing.tracing import EFFECT, MAX_FOLLOWED_DEPTH, Input, Trace

_IDLE: WeakKeyDictionary[Scan, set[ir.FunctionDef]] = WeakKeyDictionary()


class SparingTrace(Trace):
    """A helper that once read nothing and changed nothing is not entered again."""

    def __init__(self, scan: Scan, dialect: Dialect, method: Value) -> None:
        super().__init__(scan, dialect, method)
        self._idle = _IDLE.setdefault(scan, set())
        self._touches = 0

    def input(self, part: Part) -> Input:
        self._touches += 1
        return super().input(part)

    def member(self, owner: Unknown, name: str) -> Value | None:
        found = super().member(owner, name)
        self._touches += found is not None
        return found

    def skip(self, call: Call) -> Value | None:
        self._touches += EFFECT.match(call.name) is not None
        return super().skip(call)

    def _carries_request(self, call: Call) -> bool:
        """A closure may have it already."""
        return (isinstance(call.callee, Function) and call.callee.is_closure) or super()._carries_request(call)

    def call(self, call: Call) -> Value | None:
        self._touches += EFFECT.match(call.name) is not None or len(call.context.stack) >= MAX_FOLLOWED_DEPTH
        decided, callee = super().call(call), call.callee
        if (
            decided
            or not isinstance(callee, Function)
            or any(isinstance(one, Model | Function) for one in handed(call))
        ):
            return decided
        if callee.definition in self._idle:
            return Unknown(call.name)
        before = self._touches
        result = functions.enter(self._scan.ev, call)
        # What a helper returns may be read from, or be read into.
        is_spent = all(isinstance(one, Unknown | Const) and not is_request(one) for one in options(result))
        if self._touches == before and is_spent:
            self._idle.add(callee.definition)
        return result
