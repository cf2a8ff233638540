"""Tells a request that names its endpoint from one that leaves it to other code."""

import re
from collections.abc import Iterator

from detectors.clients.addresses import addresses
from detectors.clients.holes import PATH_NAME
from detectors.clients.payloads import unencoded
from detectors.clients.sent import Sent
from detectors.engine import ir
from detectors.engine.reading import flatten
from detectors.engine.text import literals
from detectors.engine.values import Class, Function, Obj, Text, Unknown, Value

MAX_ORIGIN_DEPTH = 5
LOGIN_PATH = re.compile(r"(?i)(log_?-?in|sign_?-?in|auth|authenticate|tokens?|sessions?)/?$")


def open_parts(sent: Sent) -> list[Value]:
    """The unknown values that decide which endpoint is called."""
    parts = [] if sent.verbs or not isinstance(sent.method, Value) else list(flatten([sent.method]))
    has_own_path = any(address.segments for address in addresses(sent.url)) or bool(literals(sent.url))
    for address in sent.addresses:
        parts += address.structural_holes if has_own_path else [*address.holes.values(), *flatten([sent.url])]
        parts += [] if address.is_known else address.ending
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
        if isinstance(parameter.pattern, ir.Name):
            yield parameter.pattern.name
        if isinstance(parameter.type, ir.Name):
            kind = function.scope.module.language.ev.lookup(parameter.type.name, function.scope).force()
            if isinstance(kind, Class) and kind.instance:
                yield kind.name
                yield from (field.name for field in kind.definition.fields)


def _origins(value: Value, depth: int) -> Iterator[Value]:
    """The objects and the unknown values that it was made from."""
    for one in flatten([value]):
        if isinstance(one, Obj | Unknown):
            yield one
        for source in _sources(one) if depth > 1 else ():
            yield from _origins(source, depth - 1)


def _sources(value: Value) -> list[Value]:
    if isinstance(value, Text):
        return [part for part in value.parts if isinstance(part, Value)]
    if isinstance(value, Unknown) and value.call:
        return [*value.call.arguments, value.call.callee]
    return [value.parent] if isinstance(value, Unknown) and value.parent else []


def lacks_login_fields(sent: Sent) -> bool:
    """Whether it signs in with a body that only its callers know."""
    is_login = sent.verbs == ["POST"] and any(LOGIN_PATH.search(address.path) for address in sent.addresses)
    return is_login and any(is_argument(body, sent) for body in flatten([unencoded(sent.body)[0]]))
