"""A trace for frameworks in which every helper is handed the request, though few read anything of it."""

from collections.abc import Hashable

from detectors.engine.call import Call
from detectors.engine.values import Function, Model
from detectors.routing.requests import handed
from detectors.routing.tracing import Trace


class SparingTrace(Trace):
    """A helper that once read nothing and changed nothing is not entered again, whatever its size and arguments."""

    min_spared_steps = 0

    def _circumstances(self, call: Call) -> Hashable:
        is_given_more = any(isinstance(one, (Model, Function)) for one in handed(call))
        # Validation rules are a map that a method returns.
        return None if is_given_more or "rules" in call.name.lower() else ()

    def _carries_request(self, call: Call) -> bool:
        """A closure may have it already."""
        return (isinstance(call.callee, Function) and call.callee.is_closure) or super()._carries_request(call)
