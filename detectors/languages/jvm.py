"""How Java and Kotlin find a name: by package, in either language."""

import re
from functools import cached_property

from detectors.engine.evaluator import Evaluator
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Class, Symbol, Unknown, Value
from detectors.languages.base import Language
from detectors.project import SourceFile

PACKAGE = re.compile(rb"(?m)^[ \t]*package +([\w.`]+)")


class JvmLanguage(Language):
    implicit_this = True

    def __init__(self, ev: Evaluator, files: list[SourceFile]) -> None:
        super().__init__(ev, files)
        self._indexes: dict[str, dict[str, list[SourceFile]]] = {}

    def imported(self, specifier: Value, name: str, importer: Module) -> Value:
        names = [*(string(specifier) or "").split("."), name]
        return self._qualified(names, importer.file) or Symbol.named(".".join(names))

    def global_name(self, name: str, module: Module) -> Value:
        for package in (self._package_names[module.file], *module.wildcards):
            if found := self._qualified([*package.split("."), name] if package else [name], module.file):
                return found
        return Symbol.named(name)

    def _qualified(self, names: list[str], near: SourceFile) -> Value | None:
        """A package, a declaration in it, and maybe members of that."""
        for position, name in enumerate(names):
            if files := self._declared_in(".".join(names[:position])).get(name):
                return self._declaration(self.nearest_first(files, near)[0], name, names[position + 1 :])
        return None

    def _declaration(self, file: SourceFile, name: str, members: list[str]) -> Value | None:
        def load() -> Value:
            return self.ev.load(file).scope.variables.get(name) or Unknown(name)

        value: Value | None = self.ev.later(load, name, detached=True)
        for member in members:
            if value and member != "Companion":
                owner = value.force()
                value = self.ev.find(owner, member) if isinstance(owner, Class) else None
        return value

    def _declared_in(self, package: str) -> dict[str, list[SourceFile]]:
        """A package's files are searched when the first name is wanted from it."""
        if package not in self._indexes:
            index = self._indexes[package] = {}
            for file in self._packages.get(package, ()):
                declaration = self.ev.languages[file.language].declaration
                for name in set(declaration.findall(file.source)) if declaration else ():
                    index.setdefault(name.decode(), []).append(file)
        return self._indexes[package]

    @cached_property
    def _package_names(self) -> dict[SourceFile, str]:
        languages = [one for one in self.ev.languages.values() if isinstance(one, JvmLanguage)]
        matches = {file: PACKAGE.search(file.source) for language in languages for file in language.files}
        return {file: found[1].decode().replace("`", "") if found else "" for file, found in matches.items()}

    @cached_property
    def _packages(self) -> dict[str, list[SourceFile]]:
        packages: dict[str, list[SourceFile]] = {}
        for file, package in self._package_names.items():
            packages.setdefault(package, []).append(file)
        return packages
