"""Tells a request that names its endpoint from one that leaves it to other code, and keeps the best of each."""

from collections.abc import Iterator

from detectors.clients.addresses import PATH_NAME
from detectors.clients.sent import Route, Sent
from detectors.engine.values import Text, Unknown, Value, flatten

MAX_ORIGIN_DEPTH = 5


def open_parts(sent: Sent) -> list[Value]:
    """The unknown values that decide which endpoint is called."""
    parts = [] if sent.verbs or not isinstance(sent.method, Value) else list(flatten([sent.method]))
    for address in sent.addresses:
        parts += address.structural_holes
        # The server's address is no part of the endpoint, but `${url}/count` may start with a path.
        parts += [hole for hole in address.base if not address.is_known or _is_path_argument(hole, sent)]
    return parts


def _is_path_argument(hole: Value, sent: Sent) -> bool:
    return PATH_NAME.search(hole.name) is not None and is_argument(hole, sent)


def is_argument(value: Value, sent: Sent) -> bool:
    """Whether a value comes from a parameter of the function that was tried."""
    names = {parameter.name for parameter in sent.root.definition.parameters} if sent.root else set()
    return any(origin.name in names for origin in _origins(value, MAX_ORIGIN_DEPTH))


def _origins(value: Value, depth: int) -> Iterator[Value]:
    for one in flatten([value]):
        if isinstance(one, Text) and depth:
            sources = [part for part in one.parts if isinstance(part, Value)]
        elif isinstance(one, Unknown) and depth:
            yield one
            sources = [*one.call.arguments, one.call.callee] if one.call else [one.parent] if one.parent else []
        else:
            continue
        for source in sources:
            yield from _origins(source, depth - 1)


def most_telling(all_sent: list[Sent]) -> list[Sent]:
    """A wrapper's own trial gives way to its callers, and a complete function's callers to its own trial.

    So `get(path)` is listed once for each path that it is given, and `user(7)` as `/users/{id}`.
    """
    is_open = {sent: bool(open_parts(sent)) for sent in all_sent}
    complete = {sent.route for sent in all_sent if not is_open[sent]}
    self_contained = {
        sent.route for sent in all_sent if not is_open[sent] and sent.root and not sent.root.is_closure
    } - {sent.route for sent in all_sent if is_open[sent] and any(is_argument(part, sent) for part in open_parts(sent))}
    called = {ending for sent in all_sent for ending in endings(sent.route)}
    return [
        sent
        for sent in all_sent
        if self_contained.isdisjoint(endings(sent.route))
        and not (is_open[sent] and (sent.route in called or sent.route in complete))
    ]


def endings(route: Route) -> list[Route]:
    return [route[start:] for start in range(1, len(route))]
