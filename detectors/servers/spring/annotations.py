"""Reads annotations, through the project's own that are composed of others."""

from collections.abc import Sequence
from dataclasses import replace

from detectors.engine import ir
from detectors.engine.call import Annotation
from detectors.engine.evaluator import Evaluator
from detectors.engine.scope import Scope
from detectors.engine.values import Class, Function

MAX_COMPOSITION = 4
DOCUMENTATION = {"Operation", "ApiResponse", "ApiResponses", "ApiOperation", "Parameter", "Parameters", "Tag", "Schema"}


def annotations_of(ev: Evaluator, declaration: Class | Function) -> list[Annotation]:
    return expanded(ev, declaration.definition.annotations, declaration.scope)


def expanded(ev: Evaluator, nodes: Sequence[ir.Node], scope: Scope, depth: int = MAX_COMPOSITION) -> list[Annotation]:
    found = ev.annotations([node for node in nodes if ir.last_name(node) not in DOCUMENTATION], scope)
    for outer in list(found):
        kind = outer.call.callee
        if isinstance(kind, Class) and depth:
            inner = expanded(ev, kind.definition.annotations, kind.scope, depth - 1)
            found += [_used_through(outer, one) for one in inner]
    return found


def _used_through(outer: Annotation, inner: Annotation) -> Annotation:
    """It stands where the composed one does, and a mapping takes that one's arguments as aliases."""
    call = replace(inner.call, scope=outer.call.scope, node=outer.call.node)
    if inner.name.endswith("Mapping"):
        call.held = outer.call.held or call.held
        call.held_keywords = call.held_keywords | outer.call.held_keywords
    return Annotation(inner.name, call)
