"""The helpers of React, Vue, Angular and redux-saga that a URL or a request function passes through."""

from detectors.engine.call import Call
from detectors.engine.functions import apply
from detectors.engine.text import literals
from detectors.engine.values import Function, Items, Model, Unknown, Value
from detectors.framework import Framework

SAGA_CALL = ("redux-saga/effects.call", "typed-redux-saga.call")


class Reactive(Model):
    """Vue reads one as `url.value`, and Angular as `url()`."""

    live = False

    def __init__(self, held: Value) -> None:
        self.held = held

    def member(self, name: str) -> Value | None:
        return self._current() if name == "value" else None

    def invoke(self, method: str, call: Call) -> Value | None:
        return None if method else self._current()

    def _current(self) -> Value | None:
        """Anything but a path is only what the page starts with."""
        return self.held.force() if holds_path(self.held.force()) else None


def holds_path(value: Value) -> bool:
    return any("/" in piece for piece in literals(value))


class Frontend(Framework):
    def on_call(self, call: Call) -> Value | None:
        if not call.held or not call.symbol:
            return None
        first = call.held[0]
        match call.name:
            case "useMemo":
                return apply(self.ev, self.ev.prepare(first.force(), [], at=call))
            case "useCallback" if isinstance(first, Function):
                return first
            case "computed" if isinstance(first, Function):
                return Reactive(self.ev.later(lambda: self.ev.call(first, [], at=call)))
            case "ref" | "signal" if holds_path(first):
                return Reactive(first)
            case "unref" | "toValue":
                return first.member("value") if isinstance(first, Reactive) else first
            case "useState" if holds_path(first):
                return Items([first, Unknown("setState")])
        return self._saga_call(call) if call.symbol in SAGA_CALL else None

    def _saga_call(self, call: Call) -> Value:
        function = call.arguments[0]
        if isinstance(function, Items) and function.held:
            # `call([owner, owner.method], ...)`
            function = function.items[-1]
        return apply(self.ev, self.ev.prepare(function, call.held[1:], at=call))
