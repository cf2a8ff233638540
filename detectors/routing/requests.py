"""Runs a handler or a middleware on a symbolic request, under a watcher."""

from collections.abc import Sequence

from detectors.engine.call import Budget, Call, Context, Watcher
from detectors.engine.evaluator import Evaluator
from detectors.engine.values import Function, Obj, Symbol, Value

MAX_REQUEST_STEPS = 3000


def request_arguments(function: Function, count: int = 3) -> list[Value]:
    """`$0`, `$1` and so on."""
    parameters = [parameter for parameter in function.definition.parameters if not parameter.collects]
    return [Symbol.named(f"${position}") for position in range(max(count, len(parameters)))]


def is_request(value: Value | None) -> bool:
    """Whether it is one of the arguments, or was reached from one."""
    return isinstance(value, Symbol) and value.path.startswith("$")


def handed(call: Call, depth: int = 2) -> list[Value]:
    """A call's arguments and what their maps hold, without forcing any."""
    found = level = [*call.held, *call.held_keywords.values()]
    for _ in range(depth):
        level = [
            inner for value in level if isinstance(value, Obj) and not value.cls for inner in value.fields.values()
        ]
        found = found + level
    return found


def run_watched(
    ev: Evaluator, watcher: Watcher, function: Function, arguments: Sequence[Value]
) -> tuple[Value | None, bool]:
    """Its result, which is None if no path returns, and whether it ran to the end."""
    context = Context(watcher=watcher, budget=Budget(MAX_REQUEST_STEPS))
    result = None
    with ev.guarded(context, function.scope.module.file, function.definition.line):
        result = ev.call(function, arguments)
    return result, context.budget.steps >= 0
