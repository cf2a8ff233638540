"""@nestjs/config, as far as the defaults in the source go."""

from detectors.engine.call import Call
from detectors.engine.text import string
from detectors.engine.values import Function, Model, Unknown, Value, either
from detectors.languages.base import Language


class Settings(Model):
    """A `ConfigService`."""

    live = False

    def __init__(self, language: Language) -> None:
        self._ev = language.ev
        self._files = [file for file in language.files if b"registerAs" in file.source]
        self.sections: dict[str, Value | None] = {}
        """The factory of each `registerAs`."""

    def invoke(self, method: str, call: Call) -> Value | None:
        return self._ev.later(lambda: self._look_up(call)) if method in ("get", "getOrThrow") else None

    def _look_up(self, call: Call) -> Value:
        for file in self._files:
            self._ev.load(file)  # it may not have been run yet
        section, *names = (string(call.argument(0)) or "").split(".")
        factory, default = self.sections.get(section), call.argument(1)
        if not isinstance(factory, Function):
            return either([Unknown(section), default]) if default and string(default) else Unknown(section)
        value = self._ev.call(factory, [])
        for name in names:
            value = self._ev.member(value, name)
        return value
