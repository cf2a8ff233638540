"""Litestar, where a handler knows its own path and is then listed in a controller, a router or the application."""

from __future__ import annotations

from functools import partial

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of
from detectors.engine.members import class_scope
from detectors.engine.reading import flatten, made_by
from detectors.engine.scope import Module
from detectors.engine.values import TRUE, Class, Function, Unknown, Value
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.model import Endpoint, Guard
from detectors.routing.inputs import declare
from detectors.routing.routers import HTTP_METHODS, NO_PREFIX, Dialect, Middleware, Route, Use
from detectors.servers.annotated.binding import bind_value, is_simple
from detectors.servers.python.framework import PythonFramework, library_name
from detectors.servers.python.routers import ViewRouter
from detectors.servers.python.views import certain, summarise, view_instance
from detectors.servers.verbs import methods_in

LITESTAR = Dialect("Litestar", binds_parameters=True)
GUARD = Dialect("Litestar guard")
LIBRARIES = ("litestar", "starlite")
DECORATORS = ("route", *(method.lower() for method in HTTP_METHODS))


def _guards(listed: Value | None, place: SourceLocation) -> list[Middleware]:
    return [Middleware(one, place, dialect=GUARD) for one in certain(listed)]


class Layer(ViewRouter):
    """An application, a router, a controller or a lone handler."""

    style = LITESTAR
    framework: Litestar

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "register":
            self.framework.defer(call, lambda: self.register(call, call.argument(0, "value")))
        return None

    def register(self, call: Call, handlers: Value | None) -> None:
        for one in flatten([handlers]):
            self.mount(call, self.framework.layer_of(one) or one, None)

    def add_handler(self, handler: Function) -> None:
        for value, place in self.framework.decorators.written_on(handler):
            if library_name(value, *LIBRARIES) in DECORATORS and (call := made_by(value)):
                listed = call.argument(None, "http_method")
                middleware = _guards(call.argument(None, "guards"), place)
                if call.argument(None, "exclude_from_auth") == TRUE and not middleware:
                    middleware = [Middleware(None, place, Guard(access="public", evidence="exclude_from_auth"))]
                methods, path = methods_in(listed) or [value.name.upper()], call.argument(0, "path") or NO_PREFIX
                self.add(Route(methods, path, place, handler, middleware, partial(self._describe, handler)))

    def _describe(self, handler: Function, endpoint: Endpoint) -> None:
        """`data` is the body. A parameter of a plain type is in the query, and any other is a dependency."""
        summarise(handler, endpoint)
        schemas = self.scan.schemas
        for parameter in handler.definition.parameters:
            schema = schemas.of(self.scan.ev.evaluate(parameter.type, handler.scope)) if parameter.type else {}
            if parameter.name == "data":
                declare(schemas, endpoint, "body", schema or {"type": "object"})
            elif is_simple(schema):
                bind_value(endpoint, "query", parameter.name, schema, required=parameter.value is None)


class Litestar(PythonFramework):
    markers = (b"from litestar", b"from starlite")
    declarations = (rb"Litestar\(", rb"Starlite\(", rb"Router\(", rb"@(?:get|post|put|patch|delete|route)\(")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._layers: dict[Value, Layer] = {}
        self._modules: list[Module] = []

    def on_module(self, module: Module) -> None:
        self._modules.append(module)

    def on_call(self, call: Call) -> Value | None:
        name = library_name(call.callee, *LIBRARIES)
        if (declaration := made_by(call.callee)) and library_name(declaration.callee, *LIBRARIES) in DECORATORS:
            return call.argument(0) or Unknown()  # read where the handler is listed
        if name not in ("Litestar", "Starlite", "Router"):
            return None
        is_app = name != "Router"
        layer = Layer(self, call.place, call.argument(None if is_app else 0, "path"), is_app=is_app)
        self.defer(call, lambda: layer.add(Use(_guards(call.argument(None, "guards"), call.place))))
        self.defer(call, lambda: layer.register(call, call.argument(0 if is_app else None, "route_handlers")))
        return layer

    def layer_of(self, value: Value) -> Layer | None:
        if isinstance(value, Class | Function) and value not in self._layers:
            layer = self._layers[value] = Layer(self, place_of(value))
            if isinstance(value, Function):
                layer.add_handler(value)
            elif any(library_name(base, *LIBRARIES) == "Controller" for base in value.library_bases()):
                layer.prefix = self.ev.find(value, "path") or NO_PREFIX
                layer.add(Use(_guards(self.ev.find(value, "guards"), layer.place)))
                for method in self.ev.methods(value):
                    method.this, method.scope = view_instance(value), class_scope(method.owner or value)
                    layer.add_handler(method)
        return self._layers.get(value)

    def finish(self) -> None:
        """Handlers that a plug-in discovers are listed nowhere."""
        super().finish()
        for module in self._modules:
            for value in list(module.scope.variables.values()):
                self.layer_of(value)
