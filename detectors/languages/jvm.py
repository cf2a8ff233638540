"""How Java and Kotlin find a name: by package, in either language."""

import re
from functools import cached_property

from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Class, Symbol, Unknown, Value
from detectors.languages.base import Language
from detectors.languages.packages import Packages
from detectors.project import SourceFile

PACKAGE = re.compile(rb"(?m)^[ \t]*package +([\w.`]+)")


class JvmLanguage(Language):
    implicit_this = True

    def imported(self, specifier: Value, name: str, importer: Module) -> Value:
        names = [*(string(specifier) or "").split("."), name]
        return self._qualified(names, importer.file) or Symbol.named(".".join(names))

    def global_name(self, name: str, module: Module) -> Value:
        for package in (*self._packages.of[module.file], *module.wildcards):
            if found := self._qualified([*package.split("."), name] if package else [name], module.file):
                return found
        return Symbol.named(name)

    def _qualified(self, names: list[str], near: SourceFile) -> Value | None:
        """A package, a declaration in it, and maybe members of that."""
        for position, name in enumerate(names):
            if files := self._packages.declaring(".".join(names[:position]), name):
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

    @cached_property
    def _packages(self) -> Packages:
        files = [file for one in self.ev.languages.values() if isinstance(one, JvmLanguage) for file in one.files]
        return Packages(self.ev, {file: [_package_of(file)] for file in files})


def _package_of(file: SourceFile) -> str:
    found = PACKAGE.search(file.source)
    return found[1].decode().replace("`", "") if found else ""
