"""Finds the class or namespace that a C# name stands for, from what a file's usings let it see."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from detectors.engine.call import Call
from detectors.engine.values import Model, Symbol, Value
from detectors.project import SourceFile

if TYPE_CHECKING:
    from detectors.languages.base import Language

NAMESPACE = re.compile(rb"namespace +([\w.]+)")
USING = re.compile(rb"using +([\w.]+);")
STATIC_USING = re.compile(rb"using +static +([\w.]+);")
GLOBAL_USING = re.compile(rb"global using [^\n]*")
PROJECT_USING = re.compile(r'<Using Include="([\w.]+)"')


def _found(pattern: re.Pattern[bytes], source: bytes) -> list[str]:
    return [name.decode() for name in pattern.findall(source)]


def _with_enclosing(namespace: str) -> list[str]:
    return list(accumulate(namespace.split("."), "{}.{}".format))


class Namespace(Model):
    live = False

    def __init__(self, names: Names, path: str, near: SourceFile) -> None:
        self._names = names
        self._path = path
        self._near = near

    def member(self, name: str) -> Value:
        return self._names.inside({self._path}, name, self._near) or Symbol.named(f"{self._path}.{name}")

    def invoke(self, method: str, call: Call) -> Value:
        return call.scope.module.language.ev.call(self.member(method).force(), call.held, at=call)


class Names:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._ev = language.ev
        self._sights: dict[SourceFile, tuple[set[str], list[str]]] = {}

    def find(self, name: str, file: SourceFile) -> Value | None:
        if file not in self._sights:
            self._sights[file] = self._sight(file)
        namespaces, opened_classes = self._sights[file]
        if found := self.inside(namespaces, name, file):
            return found
        for opened in opened_classes:
            for holder in self._language.declaring(opened, file):
                cls = self._ev.load(holder).scope.variables.get(opened) if name.encode() in holder.source else None
                if cls and (found := self._ev.find(cls, name)):
                    return found
        return None

    def inside(self, namespaces: set[str], name: str, near: SourceFile) -> Value | None:
        files = [file for file in self._language.declaring(name, near) if not namespaces.isdisjoint(self.of(file))]
        if files:
            return self._ev.later(lambda: self._declared(name, files), name, detached=True)
        inner = [path for path in self._by_last_name.get(name, ()) if path.rpartition(".")[0] in namespaces]
        return Namespace(self, max(inner, key=len), near) if inner else None

    def _declared(self, name: str, files: list[SourceFile]) -> Value:
        """A class that is nested in another is not among its file's names."""
        declared = (self._ev.load(file).scope.variables.get(name) for file in files)
        return next(filter(None, declared), None) or Symbol.named(name)

    def of(self, file: SourceFile) -> list[str]:
        return self._namespaces[file]

    def _sight(self, file: SourceFile) -> tuple[set[str], list[str]]:
        """The namespaces whose classes it sees, and the classes whose static members it sees."""
        source = file.source + self._global_usings.get(self._language.project.app_of(file.path), b"")
        enclosing = [outer for namespace in self.of(file) for outer in _with_enclosing(namespace)]
        opened = [name.rpartition(".")[2] for name in _found(STATIC_USING, source)]
        return {"", *enclosing, *_found(USING, source)}, opened

    @cached_property
    def _namespaces(self) -> dict[SourceFile, list[str]]:
        return {file: _found(NAMESPACE, file.source) or [""] for file in self._language.files}

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        declared = {namespace for namespaces in self._namespaces.values() for namespace in namespaces}
        index: dict[str, list[str]] = {}
        for path in sorted({outer for namespace in declared for outer in _with_enclosing(namespace)}):
            index.setdefault(path.rpartition(".")[2], []).append(path)
        return index

    @cached_property
    def _global_usings(self) -> dict[str, bytes]:
        """The directives that hold for a whole project, by its folder."""
        project = self._language.project
        directives = {file.path: GLOBAL_USING.findall(file.source) for file in self._language.files}
        for path in project.named(r".*\.csproj"):
            directives[path] = [f"using {name};".encode() for name in PROJECT_USING.findall(project.text(path))]
        found: dict[str, bytes] = {}
        for path, lines in directives.items():
            app = project.app_of(path)
            found[app] = found.get(app, b"") + b"".join(lines)
        return found
