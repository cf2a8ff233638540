"""Kotlin."""

import re
from collections.abc import Sequence

from detectors.engine import ir
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Symbol, Unknown, Value
from detectors.languages.base import Language, grammar
from detectors.languages.kotlin.declarations import KotlinLowering
from detectors.languages.kotlin.repair import without_function_bodies, without_known_traps
from detectors.project import SourceFile

PACKAGE = re.compile(rb"(?m)^package +([\w.`]+)")


class Kotlin(Language):
    implicit_this = True
    declaration = re.compile(
        rb"(?m)^(?:@\w+ )?(?:[a-z]+ )*(?:class|interface|object|typealias|fun|val|var) (?:<[^>\n]*> )?(?:\w+\.)?(\w+)"
    )

    def lower(self, module: Module) -> Sequence[ir.Node]:
        file, kotlin = module.file, grammar("tree_sitter_kotlin")
        root = self.parse(file, kotlin)
        source = file.source
        for repair in (without_known_traps, without_function_bodies):
            if root.has_error:
                source = repair(source)
                self.damaged.pop(file, None)
                root = self.parse(file, kotlin, source)
        return KotlinLowering().file(root)

    def imported(self, specifier: Value, name: str, importer: Module) -> Value:
        return self._qualified([*(string(specifier) or "").split("."), name], importer.file)

    def _qualified(self, names: list[str], near: SourceFile) -> Value:
        """A package, a declaration in it, and maybe members of that."""
        for position, name in enumerate(names):
            package = ".".join(names[:position])
            for file in self.declaring(name, near):
                if _package_of(file) == package:
                    value = self.ev.load(file).scope.variables.get(name) or Unknown(name)
                    for member in names[position + 1 :]:
                        value = value if member == "Companion" else self.ev.member(value.force(), member)
                    return value
        return Symbol.named(".".join(names))

    def global_name(self, name: str, module: Module) -> Value:
        for package in (_package_of(module.file), *module.wildcards):
            found = self._qualified([*package.split("."), name] if package else [name], module.file)
            if type(found.force()) not in (Symbol, Unknown):
                return found
        return Symbol.named(name)


def _package_of(file: SourceFile) -> str:
    found = PACKAGE.search(file.source)
    return found[1].decode().replace("`", "") if found else ""
