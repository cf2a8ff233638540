"""Lowers a switch, whatever the language calls it, to a chain of conditions."""

from collections.abc import Sequence
from functools import reduce

from detectors.engine import ir

Case = tuple[Sequence[ir.Node], Sequence[ir.Node]]
"""The tests, any of which selects it, and the body. The default has no tests."""
SUBJECT = ir.Name("$subject")
"""Holds the value that is switched on, so that it is evaluated once."""


def first_match(cases: Sequence[Case]) -> ir.Node:
    chain: Sequence[ir.Node] = ()
    for tests, body in reversed(cases):
        if tests:
            either = reduce(lambda left, right: ir.Binary("or", left, right), tests)
            chain = [ir.If(either, body, chain)]
        else:
            chain = body
    return ir.Block(chain)


def any_of(bodies: Sequence[Sequence[ir.Node]]) -> ir.Node:
    """One of them, such as the handlers of a `try`, when which is not known."""
    return first_match([*(([ir.Opaque()], body) for body in bodies[:-1]), ([], bodies[-1])])
