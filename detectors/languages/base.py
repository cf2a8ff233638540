"""What a language supplies: a grammar, a lowering to the shared tree, and a way to find other files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from importlib import import_module
from typing import Any, ClassVar

import tree_sitter
from tree_sitter import Node

from detectors.engine import ir
from detectors.engine.evaluator import Evaluator
from detectors.engine.hooks import Semantics
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Symbol, Unknown, Value
from detectors.project import SourceFile, ancestors

OPERATORS = {"&&": "and", "||": "or"}
SPACES = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@cache
def grammar(package: str, function: str = "language") -> tree_sitter.Language:
    return tree_sitter.Language(getattr(import_module(package), function)())


def parse_with(grammar_name: tuple[str, ...], source: bytes) -> Node:
    return tree_sitter.Parser(grammar(*grammar_name)).parse(source).root_node


def blank(stretch: bytes) -> bytes:
    """Spaces, so that what follows keeps its offset and its line."""
    return stretch.translate(SPACES)


def text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node else ""


def line(node: Node) -> int:
    return node.start_point[0] + 1


def children(node: Node | None) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if not child.is_extra or child.is_error] if node else []


def child_of(node: Node | None, *types: str) -> Node | None:
    for child in node.named_children if node else ():
        if child.type in types:
            return child
    return None


def after(node: Node, token: str) -> Node | None:
    """The named child that follows a token, such as the value after `=`."""
    for mark in node.children:
        if mark.type == token:
            return next((child for child in children(node) if child.start_byte >= mark.end_byte), None)
    return None


def dotted(names: Iterable[str]) -> ir.Node:
    first, *rest = list(names) or [""]
    value: ir.Node = ir.Name(first)
    for name in rest:
        value = ir.Member(value, name)
    return value


def array_of(element: ir.Node) -> ir.Node:
    return ir.Generic(ir.Name("Array"), [element])


def optional_of(kind: ir.Node) -> ir.Node:
    return ir.Generic(ir.Name("Optional"), [kind])


def assignment(node: Node, target: ir.Node, value: ir.Node) -> ir.Node:
    """For `=`, `+=` and the like, in a node that has an `operator` field."""
    operator = text(node.child_by_field_name("operator")).removesuffix("=")
    return ir.Assign(target, ir.Binary(operator, target, value) if operator else value, declares=False)


def _shared_folders(first: SourceFile, second: SourceFile) -> int:
    return len(set(ancestors(first.folder)).intersection(ancestors(second.folder)))


def _errors(root: Node) -> list[Node]:
    found, pending = [], [root]
    while pending:
        node = pending.pop()
        if node.is_error:
            found.append(node)
        else:
            pending += [child for child in node.children if child.has_error]
    return found


class Lowering:
    """Turns a syntax node of type `x` into the shared tree with the method `on_x`."""

    _by_node_type: ClassVar[dict[str, Callable[[Any, Node], ir.Node]]]

    def __init_subclass__(cls) -> None:
        cls._by_node_type = {
            name.removeprefix("on_"): getattr(cls, name) for name in dir(cls) if name.startswith("on_")
        }

    def lower(self, node: Node | None) -> ir.Node:
        if node is None:
            return ir.NULL
        method = self._by_node_type.get(node.type)
        return method(self, node) if method else self.otherwise(node)

    def otherwise(self, node: Node) -> ir.Node:
        return ir.Opaque(parts=self.each(children(node)))

    def each(self, nodes: Iterable[Node]) -> list[ir.Node]:
        return [self.lower(node) for node in nodes]

    def aside(self, nodes: Iterable[Node | None]) -> ir.Node:
        return ir.Aside(cache(lambda: self.each(filter(None, nodes))))

    def field(self, node: Node, name: str) -> ir.Node:
        return self.lower(node.child_by_field_name(name))

    def optional(self, node: Node, name: str) -> ir.Node | None:
        child = node.child_by_field_name(name)
        return self.lower(child) if child else None

    def inner(self, node: Node) -> ir.Node:
        """For a node that only wraps another, such as parentheses or `await`."""
        first = node.named_child(0) if node.named_child_count else None
        return self.lower(next(iter(children(node)), None) if first and first.is_extra else first)


class Language(Semantics):
    grammar_name: ClassVar[tuple[str, ...]]
    """The package that holds its grammar and, unless that is `language`, the function that gives it."""

    def __init__(self, ev: Evaluator, files: list[SourceFile]) -> None:
        super().__init__(ev, files)
        self.project = ev.project
        self.damaged: dict[SourceFile, list[tuple[int, int]]] = {}
        """The stretches of files that did not parse."""
        self._trees: dict[SourceFile, Node] = {}
        self._likely: dict[tuple[Module, str, int], list[SourceFile]] = {}
        self._searching: set[tuple[Module, str]] = set()

    def resolve(self, specifier: str, importer: SourceFile) -> SourceFile | None:
        """The file that an import names. None if it is a library."""
        return None

    def syntax_tree(self, file: SourceFile) -> Node:
        """Override this to repair a source first."""
        return parse_with(self.grammar_name, file.source)

    def parse(self, file: SourceFile) -> Node:
        if file not in self._trees:
            self._trees[file] = self.syntax_tree(file)
        root = self._trees[file]
        if root.has_error and file.triggers:
            self.damaged[file] = [node.byte_range for node in _errors(root)]
        return root

    def imported(self, specifier: Value, name: str, importer: Module) -> Value:
        written = string(specifier)
        if written is None:
            return Unknown(name)
        file = self.resolve(written, importer.file)
        if file is None:
            return Symbol.named(f"{written}.{name}" if name else written)
        module = self.ev.load(file)
        return (self.exported(module, name) or Unknown(name)) if name else module

    def exported(self, module: Module, name: str) -> Value | None:
        return module.scope.variables.get(name) or self.from_wildcards(module, name)

    def from_wildcards(self, module: Module, name: str) -> Value | None:
        if not module.wildcards or (module, name) in self._searching:
            return None
        self._searching.add((module, name))
        try:
            likely = self._likely_sources(module, name)
            return next(filter(None, (self.exported(self.ev.load(file), name) for file in likely)), None)
        finally:
            self._searching.discard((module, name))

    def _likely_sources(self, module: Module, name: str) -> list[SourceFile]:
        """The files behind a module's wildcards that may offer a name."""
        # A module that is still running may gain wildcards.
        key = (module, name, len(module.wildcards))
        if key not in self._likely:
            files = filter(None, (self.resolve(specifier, module.file) for specifier in module.wildcards))
            self._likely[key] = [file for file in files if name.encode() in file.source or self.passes_names_on(file)]
        return self._likely[key]

    def passes_names_on(self, file: SourceFile) -> bool:
        """Whether a file may offer names that it does not spell out."""
        return True

    def global_name(self, name: str, module: Module) -> Value:
        found = self.from_wildcards(module, name)
        for file in () if found else self.declaring(name, module.file):
            if found := self.ev.load(file).scope.variables.get(name):
                break
        return found or Symbol.named(name)

    def declaring(self, name: str, near: SourceFile) -> list[SourceFile]:
        """The files that declare a name, nearest first."""
        return self.nearest_first(self._declarations.get(name.encode(), []), near)

    @staticmethod
    def nearest_first(files: list[SourceFile], near: SourceFile) -> list[SourceFile]:
        if len(files) == 1:
            return files
        return sorted(files, key=lambda file: (file.folder != near.folder, -_shared_folders(file, near)))

    @cached_property
    def _declarations(self) -> dict[bytes, list[SourceFile]]:
        index = defaultdict(list)
        if self.declaration:
            for file in self.files:
                for name in {found[found.lastindex or 0] for found in self.declaration.finditer(file.source)}:
                    index[name].append(file)
        return index
