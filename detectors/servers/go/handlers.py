"""Go's handlers, and the middleware that wraps them."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from detectors.engine import ir
from detectors.engine.call import SourceLocation
from detectors.engine.declarations import source_of
from detectors.engine.reading import chain, field_of, flatten, made_by
from detectors.engine.text import concatenate
from detectors.engine.values import Function, Obj, Symbol, Unknown, Value
from detectors.framework import Scan
from detectors.model import Guard
from detectors.routing import guard_names
from detectors.routing.adapters import adapted
from detectors.routing.methods import methods_tested
from detectors.routing.routers import NO_PREFIX, Middleware, Router

MAX_WRAPPERS = 24
REQUEST_TYPE = re.compile(r"http\.(ResponseWriter|Request)|(gin|echo)\.Context|fiber\.Ctx")
LIBRARY_GUARD = re.compile(
    r"(echojwt|jwtware|(gin)?jwt|basicauth|keyauth)\.(WithConfig|New)\(\)(\.MiddlewareFunc\(\))?"
    r"|middleware\.(JWT|BasicAuth|KeyAuth)WithConfig\(\)|jwtauth\.Authenticator(\(\))?"
)
EXEMPTIONS = ("Skipper", "Filter", "Next", "ContinueOnIgnoredError")
REJECTS_OTHER_METHODS = re.compile(
    rb"MethodNotAllowed|\b405\b|switch \w+\.Method|\.Method != |\.Method == .*\.Method ==", re.DOTALL
)
HEADING = re.compile(rb"\nfunc (?:\([^)]*\) )?(\w+)")
HANDED_ON = ("$0", "$1", "$next")


@dataclass(frozen=True)
class Wrapped:
    """A handler or a router, and what stands before it."""

    core: Value
    middleware: tuple[Middleware, ...] = ()
    prefix: Value = NO_PREFIX


class Wrappers:
    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self._adapted: dict[Hashable, Function] = {}

    def middleware(self, value: Value, place: SourceLocation, *, wraps: bool) -> Middleware:
        """With `wraps`, it is a function from the next handler to a handler. Without, it is handed the request."""
        if not isinstance(value, Function):
            return Middleware(None, place, _library_guard(value))
        if not wraps:
            return Middleware(value, place)
        if value not in self._adapted:
            request, after = [ir.Name(name) for name in HANDED_ON[:2]], ir.Name(HANDED_ON[2])
            body = [ir.Return(ir.Call(ir.Call(ir.Name("$wrap"), [after]), request))]
            self._adapted[value] = adapted(value, HANDED_ON, {"$wrap": value}, body)
        return Middleware(self._adapted[value], place)

    def awaiting_next(self, middleware: Middleware) -> Middleware:
        """For a framework in which to return without calling `Next` is to end the request."""
        if not isinstance(middleware.value, Function):
            return middleware
        return replace(middleware, value=self._handing_on(middleware.value, "$next"))

    def peel(self, outer: Wrapped, place: SourceLocation) -> Iterator[Wrapped]:
        """Takes `logged(auth(handler))` apart."""
        for value in flatten([outer.core]):
            here = replace(outer, core=value)
            inner = self._inside(here, place) if len(outer.middleware) < MAX_WRAPPERS else None
            yield from self.peel(inner, place) if inner else [here]

    def _inside(self, outer: Wrapped, place: SourceLocation) -> Wrapped | None:
        value = outer.core
        if isinstance(value, Obj):
            served = _served_by(value)
            return replace(outer, core=served) if served else None
        if isinstance(value, Function):
            if (found := _called_handler(value)) is None:
                return None
            variable, handler = found
            layer = Middleware(self._handing_on(value, variable), place)
            return Wrapped(handler, (*outer.middleware, layer), outer.prefix)
        call = made_by(value)
        inner = next(filter(is_handler, call.arguments), None) if call else None
        if call is None or inner is None:
            return None
        if call.symbol == "http.StripPrefix":
            return Wrapped(inner, outer.middleware, concatenate([outer.prefix, call.arguments[0]]))
        layers = [Middleware(None, place, _library_guard(call.callee))]
        if call.name in ("Then", "ThenFunc"):
            chained = [one for link in chain(value)[:-1] for one in flatten(link.arguments)]
            layers = [self.middleware(one, place, wraps=True) for one in chained]
        return Wrapped(inner, (*outer.middleware, *layers), outer.prefix)

    def _handing_on(self, closure: Function, name: str) -> Function:
        """The closure with the handler that it calls as its third parameter. Those that are alike are one."""
        mentioned = {word.decode() for word in re.findall(rb"\w+", source_of(closure))}
        mentioned -= {name, *(parameter.name for parameter in closure.definition.parameters)}
        settings = [value for variable, value in _captured(closure).items() if variable in mentioned]
        key = (closure.definition, closure.this, *settings)
        if key not in self._adapted:
            names = [*(parameter.name for parameter in closure.definition.parameters), "_", "_"]
            self._adapted[key] = adapted(closure, [*names[:2], name], {other: Unknown(other) for other in names[2:]})
            self._adapted[key].name = maker = _maker(closure)
            if closure.call and closure.call.name != maker:
                self._adapted[key].call = None
        return self._adapted[key]


def _maker(function: Function) -> str:
    """The name of the declaration that it is, or is written in."""
    source = function.scope.module.file.source
    heading = HEADING.match(source, source.rfind(b"\nfunc ", 0, function.definition.span[0] + len("func ")))
    return heading[1].decode() if heading else function.name


def _captured(closure: Function) -> dict[str, Value]:
    scopes = [scope for scope in closure.scope.outwards() if scope.parent]
    return {name: value for scope in reversed(scopes) for name, value in scope.variables.items()}


def _called_handler(closure: Function) -> tuple[str, Value] | None:
    """The variable that holds the handler which a closure hands the request to, and that handler."""
    captured = _captured(closure)
    called = re.findall(rb"(?<![\w.])(\w+)(?:\.ServeHTTP)?\(", source_of(closure)) if captured else []
    names = dict.fromkeys(name.decode() for name in called if name.decode() in captured)
    found = [(name, held) for name in names if is_handler(held := captured[name].force()) and held is not closure]
    return found[0] if len(found) == 1 else None


def _served_by(instance: Obj) -> Value | None:
    """The router or the handler that a struct holds, or else its own `ServeHTTP`."""
    if instance.cls is None:
        return None
    router = next((one for one in instance.fields.values() if isinstance(one, Router)), None)
    return router or instance.get("Handler") or instance.cls.module.language.ev.find(instance, "__call__")


def is_handler(value: Value, depth: int = MAX_WRAPPERS) -> bool:
    for one in flatten([value]) if depth else ():
        if isinstance(one, Function):
            types = [ir.render(parameter.type) for parameter in one.definition.parameters if parameter.type]
            return any(map(REQUEST_TYPE.fullmatch, types))
        inside = call.arguments if (call := made_by(one)) else []
        if isinstance(one, Obj):
            return _served_by(one) is not None
        if isinstance(one, Router) or any(is_handler(held, depth - 1) for held in inside):
            return True
    return False


def _is_known_guard(value: Value) -> bool:
    if isinstance(value, Symbol):
        return LIBRARY_GUARD.fullmatch(value.path) is not None
    # gin-jwt's is often handed to the function that declares the routes.
    call = made_by(value)
    kind = call.receiver.type if call and isinstance(call.receiver, Unknown) else None
    return kind is not None and (kind.name, value.name) == ("GinJWTMiddleware", "MiddlewareFunc")


def _library_guard(value: Value) -> Guard | None:
    if any(field_of(one, *EXEMPTIONS) for call in chain(value) for one in call.arguments):
        return None
    guard = Guard(access="signed-in") if _is_known_guard(value) else guard_names.judge_library(value)
    if guard:
        guard.evidence = guard_names.evidence(value)
    return guard


def methods_served(scan: Scan, handler: Value) -> list[str]:
    """For a handler that is given every method, those that it tells apart."""
    if not isinstance(handler, Function) or b".Method" not in (source := source_of(handler)):
        return ["ANY"]
    tested = [method for method in methods_tested(scan, handler) if method not in ("OPTIONS", "HEAD")]
    if tested and REJECTS_OTHER_METHODS.search(source):
        return tested
    # What is left of a handler that picks out POST serves GET.
    return ["GET", *tested] if tested and "GET" not in tested else ["ANY"]
