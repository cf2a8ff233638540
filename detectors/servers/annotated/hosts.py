"""Which applications serve the code of a module."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from detectors.engine.call import SourceLocation
from detectors.project import Project

MANIFEST = r"pom\.xml|build\.gradle(\.kts)?|.*\.csproj"
# The name of another module in a Maven, Gradle or MSBuild file.
DEPENDENCY = re.compile(
    r"<dependency>\s*(?:<groupId>[^<]*</groupId>\s*)?<artifactId>([\w.-]+)"
    r"""|project\(["'](?:[\w:-]*:)?([\w.-]+)["']|<ProjectReference Include="[^"]*?([\w.-]+)[\\/][\w.-]+\.csproj"""
)


class Hosts:
    def __init__(self, project: Project, entries: Iterable[str]) -> None:
        """`entries` are files that mark their module as an application that can be started."""
        self._project = project
        self._entries = {project.app_of(path): path for path in entries}
        self._manifests = {posixpath.dirname(path): path for path in project.named(MANIFEST)}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for module in self._manifests:
            self._by_name[posixpath.basename(module)].append(module)
        self._serving = cache(self._find_serving)
        self._used_by = cache(self._find_used_by)

    def of(self, path: str) -> list[str]:
        """The folders of the applications that a file is part of. A module that none uses stands alone."""
        return self._serving(self._project.app_of(path))

    def grouped(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """By the applications that they are part of."""
        found = defaultdict(list)
        for path in paths:
            for host in self.of(path):
                found[host].append(path)
        return found

    def home(self, host: str, otherwise: SourceLocation) -> SourceLocation:
        """Where a router stands, for its routes to count as the application's."""
        return SourceLocation(self._entries[host], 1) if host in self._entries else otherwise

    def _find_serving(self, module: str) -> list[str]:
        if module in self._entries:
            return [module]
        if len(self._entries) == 1:
            return list(self._entries)
        return [host for host in self._entries if module in self._used_by(host)] or [module]

    def _find_used_by(self, host: str) -> set[str]:
        """The modules that it depends on, directly or not. They go by their folders' names."""
        reached = [host]
        for module in reached:
            manifest = self._project.text(self._manifests.get(module, ""))
            namesakes = [self._by_name.get("".join(groups)) for groups in DEPENDENCY.findall(manifest)]
            reached += {_nearest(modules, module) for modules in namesakes if modules}.difference(reached)
        return set(reached)


def _nearest(modules: list[str], near: str) -> str:
    return max(modules, key=lambda module: len(posixpath.commonpath([module, near])))
