"""Gives an endpoint what its handler and middleware show about the request."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from detectors.behavior.endpoints import Served, ServedRoutes
from detectors.engine.reading import flatten, unwrap, wrapped_chain
from detectors.engine.values import Const, Function, Unknown, Value
from detectors.framework import Scan
from detectors.model import Endpoint
from detectors.routing import signs
from detectors.routing.inputs import add_read_fields, declare, folded, validated_parts
from detectors.routing.requests import (
    bound_arguments,
    identity,
    is_inline,
    request_arguments,
    run_watched,
)
from detectors.routing.routers import Dialect, Middleware, Route
from detectors.routing.tracing import WORTH_TRACING, Facts, Trace
from detectors.words import words


class Handlers:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._facts: dict[tuple[Hashable, str], Facts] = {}

    def describe(self, endpoint: Endpoint, route: Route, dialect: Dialect, shared: Sequence[Middleware] = ()) -> None:
        """Fills in what the framework has not declared. `shared` is all the middleware that stands before the route."""
        handlers = [one for handler in flatten([route.handler]) for one in wrapped_chain(handler)]
        self._scan.shared(ServedRoutes).append(
            Served(endpoint, handlers, [one.value for one in shared or route.middleware if one.value], route.view)
        )
        before = [(one.value, one.dialect or dialect) for one in route.middleware if one.value]
        steps = [(value, style) for value, style in before if style.inputs]
        found = [self._trace_step(value, style, endpoint.method) for value, style in steps]
        found += [self._trace_handler(handler, dialect, endpoint.method) for handler in flatten([route.handler])]
        wrappers = [*(value for value, _ in steps), *wrapped_chain(route.handler)[:-1]]
        declared = [pair for value in wrappers for pair in validated_parts(self._scan, value)]
        for part, schema in [*(pair for facts in found for pair in facts.schemas.items()), *folded(declared)]:
            declare(self._scan.schemas, endpoint, part, schema)
        for facts in found:
            for part, fields in facts.fields.items():
                add_read_fields(endpoint, part, fields)
        for hook in route.hooks:
            add_read_fields(
                endpoint, "query", self._trace(unwrap(hook), dialect, endpoint.method).fields.get("query", {})
            )
        # Middleware before many routes may pick the tenant or the project that their handlers work in.
        for step in (one.value for one in shared if one not in route.middleware and dialect.inputs):
            query = self._trace(unwrap(step), dialect, "GET").fields.get("query", {})
            add_read_fields(
                endpoint, "query", {name: one for name, one in query.items() if words(name)[-1:] == ("id",)}
            )

    def _trace_step(self, step: Value, dialect: Dialect, method: str) -> Facts:
        facts = self._trace(unwrap(step), dialect, method)
        return facts if is_inline(step) else _without_credentials(facts)

    def _trace_handler(self, handler: Value, dialect: Dialect, method: str) -> Facts:
        """Through its wrappers only if it reads nothing by itself: they may be what takes the request apart."""
        wrappers = wrapped_chain(handler)
        function = wrappers.pop() if wrappers else None
        facts = self._trace(function, dialect, method)
        if wrappers and method != "GET" and not facts.fields and not facts.schemas:
            return _without_credentials(self._trace(wrappers[0], dialect, method))
        return facts

    def _trace(self, function: Function | None, dialect: Dialect, method: str) -> Facts:
        if function is None:
            return Facts()
        key = (identity(function), method)
        if key not in self._facts:
            trace = (dialect.trace or Trace)(self._scan, dialect, Unknown() if method == "ANY" else Const(method))
            assert isinstance(trace, Trace)
            if not dialect.binds_parameters:
                run_watched(self._scan.ev, trace, function, request_arguments(function))
            elif WORTH_TRACING.search(function.scope.module.file.source, *function.definition.span):
                run_watched(self._scan.ev, trace, _without_members(function), bound_arguments(function))
            self._facts[key] = trace.facts
        return self._facts[key]


def _without_credentials(facts: Facts) -> Facts:
    """Shared middleware also reads tokens and tracing headers, which are no input of the endpoint."""
    fields = {
        part: {name: schema for name, schema in read.items() if not signs.TOKEN.fullmatch(name)}
        for part, read in facts.fields.items()
        if part != "header"
    }
    return Facts({part: read for part, read in fields.items() if read}, facts.schemas)


def _without_members(method: Function) -> Function:
    """Its class's injected services then stay mere names, and their files are not read."""
    return Function(method.definition, method.owner.scope) if method.owner else method
