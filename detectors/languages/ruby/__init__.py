"""Ruby. A constant is found by its file's path, as Zeitwerk finds it."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from detectors.engine import builtins, ir
from detectors.engine.call import Call
from detectors.engine.flow import elements
from detectors.engine.reading import flatten
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Function, Items, Obj, Symbol, Value
from detectors.languages.base import Language, children
from detectors.languages.ruby.statements import RubyLowering
from detectors.project import SourceFile

LOOPS = {"each", "each_pair", "each_key", "each_with_index"}


def _squashed(name: str) -> str:
    """`API::UserFiles` and `api/user_files` both give `api/userfiles`."""
    return name.replace("::", "/").replace("_", "").lower()


class Ruby(Language):
    grammar_name = ("tree_sitter_ruby",)
    returns_last_value = True

    def lower(self, module: Module) -> Sequence[ir.Node]:
        return RubyLowering().each(children(self.parse(module.file)))

    def imported(self, specifier: Value, name: str, importer: Module) -> Value:
        """A library's constant is spelled with dots: `ActionController.API`."""
        candidates = (string(specifier) or "").split()
        found = next(filter(None, (self.constant(candidate, importer) for candidate in candidates)), None)
        return found or Symbol.named(candidates[-1].replace("::", "."))

    def constant(self, name: str, near: Module) -> Value | None:
        """By its full name or its path. It is in this file, in its own, or in that of the module around it."""
        if name in near.scope.variables:
            return near.scope.variables[name]
        wanted = _squashed(name)
        for path in (wanted, posixpath.dirname(wanted)):
            for file in self._files_of(path, name.rpartition("::")[2] if path != wanted else "", near.file):
                declared = self.ev.load(file).scope.variables
                if found := next((value for key, value in declared.items() if _squashed(key) == wanted), None):
                    return found
        return None

    def _files_of(self, path: str, mentioned: str, near: SourceFile) -> list[SourceFile]:
        """Nearest first, and among those the one with the fewest folders that could be modules."""
        namesakes = self._by_stem.get(posixpath.basename(path), ())
        files = [file for ending, file in namesakes if ending.endswith(f"/{path}")]
        app = self.project.app_of(near.path)
        files.sort(key=lambda file: (self.project.app_of(file.path) != app, file.path.count("/")))
        return [file for file in files if mentioned.encode() in file.source]

    def call_builtin(self, call: Call) -> Value | None:
        receiver, block = call.receiver, call.held[-1] if call.held else None
        if call.name == "Array":
            return Items(list(flatten(call.arguments)))
        if call.name not in LOOPS or not isinstance(block, Function) or not isinstance(receiver, Items | Obj):
            return None
        takes_pairs = isinstance(receiver, Obj) or len(block.definition.parameters) > 1
        for element in elements(builtins.view(receiver, "entries") or receiver):
            is_taken_apart = takes_pairs and isinstance(element, Items)
            self.ev.call(block, elements(element) if is_taken_apart else [element], at=call)
        return receiver

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, SourceFile]]]:
        index = defaultdict(list)
        for file in self.files:
            path = _squashed("/" + file.path.removesuffix(".rb"))
            index[posixpath.basename(path)].append((path, file))
        return index
