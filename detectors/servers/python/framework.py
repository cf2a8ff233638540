"""The base of the Python frameworks."""

import re
from collections import deque
from collections.abc import Callable
from typing import ClassVar

from detectors.engine.call import Call, Context
from detectors.engine.reading import base_of, flatten
from detectors.engine.values import Items, Native, Symbol, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.languages.python import Python
from detectors.model import SecurityScheme
from detectors.routing.routers import Router
from detectors.servers.python.decorators import Decorators


class PythonFramework(Framework):
    declarations: ClassVar[tuple[bytes, ...]] = ()
    """The alternatives of its trigger."""

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        assert isinstance(language, Python)
        self.python = language
        self.decorators = Decorators(scan.ev)
        self._waiting: deque[tuple[Call, Callable[[], object]]] = deque()
        self._finished = False
        scan.project.server_triggers += filter(None, [self.trigger])

    def __init_subclass__(cls) -> None:
        cls.trigger = re.compile(b"|".join(cls.declarations))

    def defer(self, call: Call, work: Callable[[], object]) -> None:
        """Reads a declaration once every file has run, so that circular imports and forward references resolve."""
        if not call.context.watcher:
            self._waiting.append((call, work))
        if self._finished:
            self.finish()

    def decorator(self, call: Call, apply: Callable[[Value], object]) -> Native:
        """What `router.get(path)` returns."""

        def decorate(decoration: Call) -> Value:
            target = decoration.argument(0) or Unknown()
            self.defer(decoration, lambda: apply(target))
            return target

        return Native(decorate, call.name)

    @property
    def is_undecided(self) -> bool:
        """Whether a condition, such as a setting, may skip the running code. A guard added there is in doubt."""
        return self.ev.journal is not None

    def note_scheme(self, scheme: SecurityScheme) -> None:
        if scheme not in self.scan.inventory.security:
            self.scan.inventory.security.append(scheme)

    def mounted_by(self, call: Call, value: Value | None) -> list[Router]:
        """The routers that a call mounts, which may be an installed package's."""
        found = routers_in(value) or routers_in(Items([self.python.installed(one) for one in flatten([value])]))
        if not found:
            self.note_unread(call)
        return found

    def note_unread(self, call: Call) -> None:
        self.scan.project.skip(call.place.file, "routes that a library or the running app makes", call.place.line)

    def finish(self) -> None:
        self._finished = False
        while self._waiting:
            call, work = self._waiting.popleft()
            if not call.context.stale:
                with self.ev.guarded(
                    Context(speculation=call.context.speculation), call.scope.module.file, call.place.line
                ):
                    work()
        self._finished = True


def library_name(value: Value | None, *libraries: str) -> str:
    """A symbol's last name, if it comes from a library whose name starts like one of these, or from `import *`."""
    is_theirs = isinstance(value, Symbol) and (value.path.startswith(libraries) or "." not in value.path)
    return value.name if value and is_theirs else ""


def routers_in(value: Value | None) -> list[Router]:
    """The routers that a value may be: itself, an instance of a subclass, or wrapped in library middleware."""
    found = []
    for option in flatten([value]):
        if isinstance(option, Symbol) and option.call:
            found += routers_in(option.call.argument(0, "app"))
        elif isinstance(router := base_of(option), Router):
            found.append(router)
    return found
