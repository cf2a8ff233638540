"""Which application serves the code of a module."""

from collections.abc import Iterable

from detectors.engine.call import Place
from detectors.project import Project


class Hosts:
    def __init__(self, project: Project, entries: Iterable[str]) -> None:
        """`entries` are files that mark their module as an application that can be started."""
        self._app_of = project.app_of
        self._entries = {project.app_of(path): path for path in entries}

    def of(self, path: str) -> str:
        """A module's folder. A library belongs to the application, if the repository has just one."""
        return next(iter(self._entries)) if len(self._entries) == 1 else self._app_of(path)

    def home(self, place: Place) -> Place:
        """Where a router stands, for its routes to count as the application's."""
        entry = self._entries.get(self.of(place.file))
        return Place(entry, 1) if entry else place
