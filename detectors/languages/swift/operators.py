"""Gives Swift's operators their precedence, which the grammar gets wrong: it reads `a == b || c` as `a == (b || c)`."""

from collections.abc import Sequence
from dataclasses import dataclass

from detectors.engine import ir
from detectors.languages.base import OPERATORS
from detectors.languages.swift.cases import case_of

LOOSEST_FIRST = ("?", "||", "&&", "== != < <= > >=", "??", "+ -")
PRECEDENCE = {mark: level for level, marks in enumerate(LOOSEST_FIRST) for mark in marks.split()}


@dataclass
class Operator:
    mark: str
    middle: ir.Node = ir.NULL
    """What stands between `?` and `:`."""

    @property
    def precedence(self) -> int:
        return PRECEDENCE.get(self.mark, len(LOOSEST_FIRST))


def grouped(operands: Sequence[ir.Node], operators: Sequence[Operator]) -> ir.Node:
    """The tree of a flat run in which an operator stands between each two operands."""
    if not operators:
        return operands[0]
    loosest = min(operator.precedence for operator in operators)
    places = [place for place, operator in enumerate(operators) if operator.precedence == loosest]
    # Only conditional expressions group to the right.
    place = places[0] if loosest == PRECEDENCE["?"] else places[-1]
    left = grouped(operands[: place + 1], operators[:place])
    right = grouped(operands[place + 1 :], operators[place + 1 :])
    return _applied(operators[place], left, right)


def _applied(operator: Operator, left: ir.Node, right: ir.Node) -> ir.Node:
    if operator.mark == "?":
        return ir.If(left, [operator.middle], [right])
    if operator.mark in ("==", "!="):
        left, right = case_of(left), case_of(right)
    return ir.Binary(OPERATORS.get(operator.mark, operator.mark), left, right)
