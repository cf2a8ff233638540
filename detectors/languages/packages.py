"""Finds the files that declare a name in a package or namespace."""

from collections import defaultdict

from detectors.engine.evaluator import Evaluator
from detectors.project import SourceFile


class Packages:
    def __init__(self, ev: Evaluator, of: dict[SourceFile, list[str]]) -> None:
        self._ev = ev
        self.of = of
        """The packages that each file declares."""
        self.files: dict[str, list[SourceFile]] = defaultdict(list)
        for file, packages in of.items():
            for package in packages:
                self.files[package].append(file)
        self._indexes: dict[str, dict[bytes, list[SourceFile]]] = {}

    def declaring(self, package: str, name: str) -> list[SourceFile]:
        """A package's files are searched when the first name is wanted from it."""
        if package not in self._indexes:
            index = self._indexes[package] = defaultdict(list)
            for file in self.files.get(package, ()):
                declaration = self._ev.languages[file.language].declaration
                for declared in set(declaration.findall(file.source)) if declaration else ():
                    index[declared].append(file)
        return self._indexes[package].get(name.encode(), [])
