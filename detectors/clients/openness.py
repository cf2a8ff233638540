"""Tells a request that names its endpoint from one that leaves it to other code, and keeps the best of each."""

import re
from collections.abc import Iterator

from detectors.clients.addresses import PATH_NAME, addresses
from detectors.clients.payloads import unencoded
from detectors.clients.sent import Route, Sent
from detectors.engine import ir
from detectors.engine.text import literals
from detectors.engine.values import Class, Function, Obj, Text, Unknown, Value, flatten

MAX_ORIGIN_DEPTH = 5
LOGIN_PATH = re.compile(r"(?i)(log_?-?in|sign_?-?in|auth|authenticate|tokens?|sessions?)/?$")


def open_parts(sent: Sent) -> list[Value]:
    """The unknown values that decide which endpoint is called."""
    parts = [] if sent.verbs or not isinstance(sent.method, Value) else list(flatten([sent.method]))
    has_own_path = any(address.segments for address in addresses(sent.url)) or bool(literals(sent.url))
    for address in sent.addresses:
        parts += address.structural_holes if has_own_path else [*address.holes.values(), *flatten([sent.url])]
        # The server's address is no part of the endpoint, but `${url}/count` may start with a path.
        parts += [hole for hole in address.base if not address.is_known or _is_path_argument(hole, sent)]
    return parts


def _is_path_argument(hole: Value, sent: Sent) -> bool:
    return PATH_NAME.search(hole.name) is not None and is_argument(hole, sent)


def is_argument(value: Value, sent: Sent) -> bool:
    """Whether a value comes from a parameter of the function that was tried."""
    names = set(_argument_names(sent.root)) if sent.root else set()
    origins = _origins(value, MAX_ORIGIN_DEPTH)
    return any((one.cls.name if isinstance(one, Obj) and one.cls else one.name) in names for one in origins)


def _argument_names(function: Function) -> Iterator[str]:
    """A parameter of one of the project's classes is tried with an instance, whose fields go by their own names."""
    for parameter in function.definition.parameters:
        yield parameter.name
        if isinstance(parameter.type, ir.Name):
            kind = function.scope.module.language.ev.lookup(parameter.type.name, function.scope).force()
            if isinstance(kind, Class) and kind.instance:
                yield kind.name
                yield from (field.name for field in kind.definition.fields)


def _origins(value: Value, depth: int) -> Iterator[Value]:
    for one in flatten([value]):
        if isinstance(one, Text) and depth:
            sources = [part for part in one.parts if isinstance(part, Value)]
        elif isinstance(one, Unknown) and depth:
            yield one
            sources = [*one.call.arguments, one.call.callee] if one.call else [one.parent] if one.parent else []
        else:
            yield from [one] if isinstance(one, Obj) else []
            continue
        for source in sources:
            yield from _origins(source, depth - 1)


def lacks_login_fields(sent: Sent) -> bool:
    """Whether it signs in with a body that only its callers know."""
    is_login = sent.verbs == ["POST"] and any(LOGIN_PATH.search(address.path) for address in sent.addresses)
    return is_login and any(is_argument(body, sent) for body in flatten([unencoded(sent.body)[0]]))


def most_telling(all_sent: list[Sent]) -> list[Sent]:
    """A wrapper's own trial gives way to its callers, and a complete function's callers to its own trial.

    So `get(path)` is listed once for each path that it is given, and `user(7)` as `/users/{id}`.
    """
    parts = {sent: open_parts(sent) for sent in all_sent}
    length = {sent: max((len(address.segments) for address in sent.addresses), default=0) for sent in all_sent}
    complete: dict[Route, int] = {}
    longest_caller: dict[Route, int] = {}
    for sent in all_sent:
        if not parts[sent]:
            complete[sent.route] = max(length[sent], complete.get(sent.route, 0))
        for route in inner_routes(sent.route):
            longest_caller[route] = max(length[sent], longest_caller.get(route, 0))
    self_contained = {sent.route for sent in all_sent if not parts[sent] and sent.root and not sent.root.is_closure}
    self_contained -= {sent.route for sent in all_sent if any(is_argument(part, sent) for part in parts[sent])}

    def is_needless(sent: Sent) -> bool:
        # A caller that adds segments shows that the function was a wrapper after all.
        if any(route in self_contained and length[sent] <= complete[route] for route in inner_routes(sent.route)):
            return True
        if parts[sent]:
            return sent.route in longest_caller or sent.route in complete
        return (
            not sent.endings
            and sent.route in self_contained
            and longest_caller.get(sent.route, 0) > complete[sent.route]
        )

    return [sent for sent in all_sent if not is_needless(sent)]


def inner_routes(route: Route) -> list[Route]:
    """The route as each function along it sees it."""
    return [route[start:] for start in range(1, len(route))]
