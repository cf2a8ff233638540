"""Takes the test of an `if` apart, and rewrites it."""

from collections.abc import Iterator

from detectors.engine import ir


def parts_of(test: ir.Node) -> Iterator[ir.Node]:
    """What `and`, `or` and `not` join."""
    match test:
        case ir.Not(inner) | ir.Opaque(parts=[inner]):
            yield from parts_of(inner)
        case ir.Binary("and" | "or", left, right):
            yield from parts_of(left)
            yield from parts_of(right)
        case _:
            yield test


def assuming(test: ir.Node, part: ir.Node, holds: bool) -> ir.Node:
    """The test with one of its parts decided."""
    match test:
        case ir.Not(inner):
            return ir.Not(assuming(inner, part, holds))
        case ir.Opaque(parts=[inner]) if part in parts_of(inner):
            return assuming(inner, part, holds)
        case ir.Binary("and" | "or" as operator, left, right):
            return ir.Binary(operator, assuming(left, part, holds), assuming(right, part, holds))
    return ir.Constant(holds) if test is part else test
