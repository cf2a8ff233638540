"""Dart."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from tree_sitter import Node

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.scope import Module
from detectors.engine.values import Unknown, Value
from detectors.languages.alike import Extensions
from detectors.languages.base import Language, parse_with
from detectors.languages.dart.declarations import DartLowering
from detectors.languages.dart.repair import without_typed_calls
from detectors.languages.dart.uris import call_uri
from detectors.project import SourceFile

LOCATORS = {"getIt", "sl", "locator", "serviceLocator", "inject", "instance", "I", "get", "find", "read", "watch", "of"}
"""Functions that give the registered object of a type, as in `getIt<Api>()`."""
EXTENSION = re.compile(rb"extension (?:\w+ )?on (\w+)")
PACKAGE_NAME = re.compile(r"(?m)^name:\s*['\"]?(\w+)")


class Dart(Language):
    grammar_name = ("tree_sitter_dart",)
    implicit_this = True
    null_is_blank = False
    declaration = re.compile(
        rb"(?m)^(?:[a-z]+ )*(?:class|enum|mixin|extension) (\w+)|^\w[^\n=(;]{0,100} (\w+)(?:<[\w, ]+>)? ?[=(;]"
    )

    def syntax_tree(self, file: SourceFile) -> Node:
        return parse_with(self.grammar_name, without_typed_calls(file.source))

    def lower(self, module: Module) -> Sequence[ir.Node]:
        return DartLowering(self._extensions).file(self.parse(module.file))

    def resolve(self, specifier: str, importer: SourceFile) -> SourceFile | None:
        folder = importer.folder
        if specifier.startswith("package:"):
            package, _, specifier = specifier.removeprefix("package:").partition("/")
            if package not in self._libraries:
                return None
            folder = self._libraries[package]
        files = self.project.files
        # An extension is named by its path in the project.
        return files.get(posixpath.normpath(posixpath.join(folder, specifier))) or files.get(specifier)

    def declaring(self, name: str, near: SourceFile) -> list[SourceFile]:
        """Files that are imported by name come first. A private name is seen only from such a file."""
        files = super().declaring(name, near)
        named = [file for file in files if posixpath.basename(file.path).encode() in near.source]
        return named if named or name.startswith("_") else files

    def call_builtin(self, call: Call) -> Value | None:
        if call.name in LOCATORS and len(call.node.type_arguments) == 1:
            kind = self.ev.evaluate(call.node.type_arguments[0], call.scope)
            return self.ev.instance_of(kind, Unknown(call.name), call.scope)
        return call_uri(call)

    @cached_property
    def _extensions(self) -> Extensions:
        return Extensions(self.files, EXTENSION)

    @cached_property
    def _libraries(self) -> dict[str, str]:
        """The `lib` folder of each package of the project."""
        return {
            found[1]: posixpath.join(posixpath.dirname(path), "lib")
            for path in self.project.named(r"pubspec\.yaml")
            if (found := PACKAGE_NAME.search(self.project.text(path)))
        }
