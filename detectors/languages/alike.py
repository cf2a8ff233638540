"""What Kotlin, Swift and Dart have alike."""

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import Lowering, child_of, children, dotted, text


def name_of(node: Node | None) -> str:
    """Backticks let a keyword be a name."""
    return text(node).strip("`")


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
