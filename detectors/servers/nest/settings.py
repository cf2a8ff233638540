"""@nestjs/config, as far as the defaults in the source go."""

from detectors.engine.call import Call
from detectors.engine.evaluator import Evaluator
from detectors.engine.text import string
from detectors.engine.values import Function, Model, Unknown, Value, either


class Settings(Model):
    """A `ConfigService`."""

    live = False

    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self.sections: dict[str, Value | None] = {}
        """The factory of each `registerAs`."""

    def invoke(self, method: str, call: Call) -> Value | None:
        # The file that registers a section may not have been run yet.
        return self._ev.later(lambda: self._look_up(call)) if method in ("get", "getOrThrow") else None

    def _look_up(self, call: Call) -> Value:
        section, *names = (string(call.argument(0)) or "").split(".")
        factory, default = self.sections.get(section), call.argument(1)
        if not isinstance(factory, Function):
            return either([Unknown(section), default]) if default and string(default) else Unknown(section)
        value = self._ev.call(factory, [])
        for name in names:
            value = self._ev.member(value, name)
        return value
