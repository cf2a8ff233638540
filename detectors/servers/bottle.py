"""Bottle."""

from __future__ import annotations

from functools import cached_property

from detectors.engine.call import Call, SourceLocation
from detectors.engine.values import Symbol, Unknown, Value
from detectors.routing.routers import HTTP_METHODS, Dialect, Router
from detectors.servers.python.framework import PythonFramework, library_name
from detectors.servers.python.routers import ViewRouter, name_first
from detectors.servers.verbs import methods_in

BOTTLE = Dialect(
    "Bottle",
    inputs={
        "bottle.request.json": "body",
        "bottle.request.forms": "form",
        "bottle.request.POST": "form",
        "bottle.request.files": "file",
        "bottle.request.query": "query",
        "bottle.request.GET": "query",
        "bottle.request.params": "any",
        "bottle.request.headers": "header",
    },
    trailing_slash=True,
)
DECORATORS = {"route", *(method.lower() for method in HTTP_METHODS)}


class Application(ViewRouter):
    style = BOTTLE

    def invoke(self, method: str, call: Call) -> Value | None:
        if method in ("mount", "merge"):
            prefix = call.argument(0, "prefix") if method == "mount" else None
            self.framework.defer(call, lambda: self.mount(call, call.argument(-1, "app"), prefix))
        if method not in DECORATORS:
            return None
        methods = methods_in(call.argument(1, "method")) or ["GET" if method == "route" else method.upper()]

        def add(view: Value) -> None:
            self.add_view(call, name_first(call.argument(0, "path")), view, methods)

        if callback := call.argument(2, "callback"):
            self.framework.defer(call, lambda: add(callback))
        return callback or self.framework.decorator(call, add)


class Bottle(PythonFramework):
    markers = (b"from bottle", b"import bottle")
    declarations = (rb"Bottle\(", rb"\.mount\(", rb"route\(")

    @cached_property
    def _default_app(self) -> Application:
        return Application(self, SourceLocation(self.language.files[0].path, 1), is_app=True)

    def on_call(self, call: Call) -> Value | None:
        name = library_name(call.callee, "bottle.")
        if name == "Bottle":
            return Application(self, call.place, is_app=True)
        if call.symbol in ("bottle.default_app", "bottle.app"):
            return self._default_app
        is_shortcut = call.symbol in (name, f"bottle.{name}") and name in (*DECORATORS, "mount")
        return self._default_app.invoke(name, call) if is_shortcut else None

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Router | None:
        return Application(self, place) if isinstance(kind, Symbol) and kind.path == "bottle.Bottle" else None
