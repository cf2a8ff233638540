"""PHP. A class is found by its file's name, as autoloaders find it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from detectors.engine import ir
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Builtin, Symbol, Value
from detectors.languages.base import Language, children
from detectors.languages.php.standard import FUNCTIONS
from detectors.languages.php.statements import PhpLowering
from detectors.project import SourceFile

NAMESPACE = re.compile(rb"namespace\s+([\w\\]+)\s*[;{]")


class Php(Language):
    grammar_name = ("tree_sitter_php", "language_php")
    class_body_sees_members = False

    def lower(self, module: Module) -> Sequence[ir.Node]:
        root = self.parse(module.file)
        return PhpLowering(module.file.path).each(children(root))

    def resolve(self, specifier: str, importer: SourceFile) -> SourceFile | None:
        namespace, _, name = specifier.strip("\\").rpartition("\\")
        files = [file for file in self.named_like(name) if _namespace(file) == namespace]
        return next(iter(self.nearest_first(files, importer)), None)

    def named_like(self, name: str) -> list[SourceFile]:
        """The files that may declare a class, in any namespace."""
        return self._by_stem.get(name, [])

    def is_library(self, specifier: Value, importer: Module) -> bool:
        return self.resolve(string(specifier) or "", importer.file) is None

    def imported(self, specifier: Value, name: str, importer: Module) -> Value:
        """A library's class is spelled with dots: `Illuminate.Http.Request`."""
        written = string(specifier) or ""
        file = self.resolve(written, importer.file) or importer.file
        found = self.ev.load(file).scope.variables.get(written.rpartition("\\")[2])
        is_its_own = found is not None and _namespace(file) == written.strip("\\").rpartition("\\")[0]
        return found if found and is_its_own else Symbol.named(written.replace("\\", "."))

    def global_name(self, name: str, module: Module) -> Value:
        if name in FUNCTIONS:
            return Builtin(FUNCTIONS[name], name)
        return Symbol.named(name.lstrip("$"))

    @cached_property
    def _by_stem(self) -> dict[str, list[SourceFile]]:
        index = defaultdict(list)
        for file in self.files:
            index[posixpath.basename(file.path).removesuffix(".php")].append(file)
        return index


def _namespace(file: SourceFile) -> str:
    found = NAMESPACE.search(file.source)
    return found[1].decode() if found else ""
