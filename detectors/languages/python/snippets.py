"""Code of our own for the evaluator, which says in Python what a library does."""

from collections.abc import Sequence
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


def function(parameters: Sequence[str], result: ir.Node, near: Scope, name: str, **variables: Value) -> Function:
    scope = near.child()
    scope.variables.update(variables)
    definition = ir.FunctionDef(name, [ir.Variable(one) for one in parameters], lambda: [ir.Return(result)])
    return Function(definition, scope, name=name)
