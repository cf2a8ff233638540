"""Finds the default of a prefix that was lost on its way through a project's configuration."""

import re
from functools import cache

from detectors.engine.text import concatenate, parts_of
from detectors.engine.values import Text, Unknown, Value
from detectors.project import Project

SETTING = re.compile(r"[A-Z\d_]*(API_|_PREFIX)[A-Z\d_]*")
"""Only such a name is distinctive enough to be looked for in the text."""


class Prefixes:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._default = cache(self._search)

    def filled(self, path: Value, app: str) -> Value:
        """With the default of the setting that it starts with, as in `config.API_PREFIX + "notes"`."""
        first, *rest = parts_of(path) if isinstance(path, Text | Unknown) else [None]
        default = self._default(first.name, app) if isinstance(first, Unknown) and SETTING.fullmatch(first.name) else ""
        return concatenate([default, *rest]) if default else path

    def _search(self, name: str, app: str) -> str:
        """Empty unless the application gives the name exactly one path."""
        spelled = name.encode()
        given = re.compile(rb"""%b(?<!\w%b)["']?(?:: \w+)? ?[:=] ?["'](/[\w/.-]*)["']""" % (spelled, spelled))
        paths = {
            found
            for file in self._project.files.values()
            for found in given.findall(file.source)
            if self._project.app_of(file.path) == app
        }
        return paths.pop().decode() if len(paths) == 1 else ""
