"""Code of our own for the evaluator, which says in Python what a library does."""

from functools import cache

from tree_sitter import Parser

from detectors.engine import ir
from detectors.engine.scope import Scope
from detectors.engine.values import Function, Value
from detectors.languages.base import grammar
from detectors.languages.python.definitions import Definitions
from detectors.project import SourceFile


@cache
def expression(source: str) -> ir.Node:
    root = Parser(grammar("tree_sitter_python")).parse(source.encode()).root_node
    return Definitions(SourceFile("", "python", b"")).block(root)[0]


def function(definition: ir.Node, near: Scope, name: str = "", **variables: Value) -> Function:
    """A closure of a lambda over `variables`."""
    assert isinstance(definition, ir.FunctionDef)
    scope = near.child()
    scope.variables.update(variables)
    return Function(definition, scope, name=name)
