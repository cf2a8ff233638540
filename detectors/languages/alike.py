"""What Kotlin, Swift and Dart have alike."""

import re
from collections import defaultdict

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import Lowering, child_of, children, dotted, text
from detectors.project import SourceFile

MAX_DIGITS = 20
EXTENDED = "+"
"""Ends the name of the class that holds one file's extensions of a type."""


class Extensions:
    """A type and its extensions are lowered as bases of each other, so that each sees the members of all."""

    def __init__(self, files: list[SourceFile], pattern: re.Pattern[bytes]) -> None:
        """The pattern finds the names of the types that a file extends."""
        self._paths: dict[str, list[str]] = defaultdict(list)
        for file in files:
            for name in set(pattern.findall(file.source)):
                self._paths[name.decode()].append(file.path)

    def of(self, name: str, outside: str = "") -> list[ir.Node]:
        """The classes that extend a type, in every file but `outside`."""
        paths = [path for path in self._paths.get(name, ()) if path != outside]
        return [ir.Import(ir.Constant(path), name + EXTENDED) for path in paths]


def name_of(node: Node | None) -> str:
    """Backticks let a keyword be a name."""
    return text(node).strip("`")


def string_of(parts: list[ir.Node]) -> ir.Node:
    """A string literal, which is a template only if something is written into it."""
    if len(parts) == 1 and isinstance(parts[0], ir.Constant):
        return parts[0]
    return ir.Template(parts) if parts else ir.Constant("")


def computed(getter: ir.FunctionDef) -> ir.Node:
    """The value of a static getter.

    A bare call would be made as soon as the class has an instance: too early for a getter that returns that instance.
    """
    return ir.Block([ir.Call(getter)])


class AlikeLowering(Lowering):
    """The nodes that the grammars of Kotlin and Swift share."""

    def last(self, node: Node) -> ir.Node:
        """For a node whose value follows a keyword, a label or a modifier."""
        return self.lower(children(node)[-1])

    def on_this_expression(self, node: Node) -> ir.Node:
        return ir.This()

    on_self_expression = on_this_expression

    def on_super_expression(self, node: Node) -> ir.Node:
        return ir.Super()

    def on_user_type(self, node: Node) -> ir.Node:
        kind = dotted(name_of(child) for child in children(node) if child.type.endswith("identifier"))
        arguments = child_of(node, "type_arguments")
        return ir.Generic(kind, self.each(children(arguments))) if arguments else kind
