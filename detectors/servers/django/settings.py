"""Django's settings, read from the files that look like settings modules."""

import re

from detectors.engine.reading import field_of
from detectors.engine.text import is_text
from detectors.engine.values import Class, Items, Model, Obj, Value, either
from detectors.languages.python import Python
from detectors.project import SourceFile

SETTINGS_FILE = re.compile(r"(^|/)(\w*settings\w*|config|conf)(\.py$|/\w+\.py$)")
FOR_TESTS = re.compile(r"test|\bci\b|example|sample")


class Settings(Model):
    """Stands for `django.conf.settings`."""

    live = False

    def __init__(self, python: Python) -> None:
        self._python = python
        self._files = [
            file
            for file in python.files
            if SETTINGS_FILE.search(file.path) and not FOR_TESTS.search(file.path.rpartition("/")[2])
        ]
        self._found: dict[str, dict[SourceFile, Value]] = {}

    def member(self, name: str) -> Value | None:
        """Only names and paths. A switch may be set either way where the app runs."""
        values = self._definitions(name).values()
        return next((value for value in values if is_text(value) and not isinstance(value, Items | Obj)), None)

    def near(self, name: str, file: SourceFile) -> list[Value]:
        """Its values in the settings of the service that a file belongs to, one for each environment."""
        app_of, found = self._python.project.app_of, self._definitions(name)
        own = [value for source, value in found.items() if app_of(source.path) == app_of(file.path)]
        return own or list(found.values())

    def of_rest_framework(self, name: str, file: SourceFile) -> Value | None:
        values = [value for one in self.near("REST_FRAMEWORK", file) if (value := field_of(one, name))]
        return either(values) if values else None

    def _definitions(self, name: str) -> dict[SourceFile, Value]:
        if name not in self._found:
            self._found[name] = found = {}
            assignment = re.compile(rb"\b%b(?:\[.*\]|:.*)? ?=" % re.escape(name.encode()))
            for file in self._files:
                if assignment.search(file.source) and (value := self._read(file, name)):
                    found[file] = value
        return self._found[name]

    def _read(self, file: SourceFile, name: str) -> Value | None:
        ev = self._python.ev
        module = ev.load(file)
        # django-configurations keeps settings in classes.
        classes = [value for value in module.scope.variables.values() if isinstance(value, Class)]
        return next(filter(None, (ev.find(holder, name) for holder in [module, *classes])), None)
