"""C#."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from detectors.engine import functions, ir
from detectors.engine.builtins import fill, join
from detectors.engine.call import Call
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import flatten
from detectors.engine.scope import Module
from detectors.engine.text import concatenate, string
from detectors.engine.values import Class, Const, Function, Symbol, Unknown, Value, from_truth
from detectors.languages.base import Language
from detectors.languages.csharp.declarations import CSharpLowering
from detectors.languages.csharp.names import Names
from detectors.project import SourceFile

EXTENSION = re.compile(rb"\(\s*this\s")


class CSharp(Language):
    grammar_name = ("tree_sitter_c_sharp",)
    implicit_this = True
    declaration = re.compile(rb"(?:class|record|struct|interface|enum) ([A-Z]\w*)")

    def __init__(self, ev: Evaluator, files: list[SourceFile]) -> None:
        # Designers' files, such as the snapshots of a database, are most of the bytes and none of the API.
        super().__init__(ev, [file for file in files if not file.path.endswith(".Designer.cs")])
        self._names = Names(self)
        self._extensions: dict[str, list[Function]] = {}

    def lower(self, module: Module) -> Sequence[ir.Node]:
        nodes = CSharpLowering().file(self.parse(module.file))
        for node in nodes:
            match node:
                case ir.Assign(value=ir.ClassDef() as cls) if "partial" in cls.modifiers:
                    cls.bases = [*self._other_parts(cls.name, module.file), *cls.bases]
        return nodes

    def _other_parts(self, name: str, file: SourceFile) -> list[ir.Node]:
        """Each part of a partial class inherits from the others."""
        app_of = self.project.app_of
        parts = self._names.declaring(self._names.of(file), name, file)
        others = [one for one in parts if one is not file and app_of(one.path) == app_of(file.path)]
        return [ir.Import(ir.Constant(one.path), name) for one in others]

    def resolve(self, specifier: str, importer: SourceFile) -> SourceFile | None:
        return self.project.files.get(specifier)

    def global_name(self, name: str, module: Module) -> Value:
        return self._names.find(name, module.file) or Symbol.named(name)

    def call_builtin(self, call: Call) -> Value | None:
        if not isinstance(call.receiver, Symbol) or call.receiver.name.lower() != "string" or not call.held:
            return None
        first, *rest = call.arguments
        if call.name == "Format":
            return fill(first, rest, {})
        if call.name == "Join":
            return join(list(flatten(rest)), first)
        if call.name in ("IsNullOrEmpty", "IsNullOrWhiteSpace"):
            return from_truth(not string(first)) if isinstance(first, Const) else Unknown()
        return concatenate(call.arguments) if call.name == "Concat" else None

    def extensions_named(self, name: str) -> list[Function]:
        if name not in self._extensions:
            declares = re.compile(rb" " + re.escape(name.encode()) + rb"(?:<[^>\n]*>)?\(")
            modules = [self.ev.load(file) for file in self._with_extensions if declares.search(file.source)]
            classes = [one for module in modules for one in module.scope.variables.values() if isinstance(one, Class)]
            self._extensions[name] = [
                Function(method, cls.scope, cls, cls, name=name)
                for cls in classes
                for method in cls.definition.methods
                if method.name == name and any("this" in one.modifiers for one in method.parameters)
            ]
        return self._extensions[name]

    @cached_property
    def _with_extensions(self) -> list[SourceFile]:
        static = [file for file in self.files if b"static" in file.source]
        return [file for file in static if b"extension(" in file.source or EXTENSION.search(file.source)]


def call_extension(call: Call) -> Value | None:
    """Runs the project's extension method that a call names, if there is one."""
    language = call.scope.module.language
    if call.receiver is None or not isinstance(language, CSharp):
        return None
    running = [one.callee.definition for one in call.context.stack if isinstance(one.callee, Function)]
    named = [one for one in language.extensions_named(call.name) if one.definition not in running]
    if not named:
        return None
    arguments = [call.receiver, *call.held]
    files = language.nearest_first([one.scope.module.file for one in named], call.scope.module.file)

    def distance(method: Function) -> tuple[int, bool]:
        return files.index(method.scope.module.file), len(method.definition.parameters) != len(arguments)

    best = min(named, key=distance)
    return functions.enter(language.ev, replace(call, callee=best, held=arguments, receiver=None)).force()
