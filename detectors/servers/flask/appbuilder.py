"""Flask-AppBuilder's APIs and views, whose methods are marked with `@expose`."""

from collections.abc import Iterator
from functools import partial

from detectors.engine.call import Call
from detectors.engine.declarations import place_of
from detectors.engine.reading import class_of, made_by
from detectors.engine.text import string, strings
from detectors.engine.values import Applied, Class, Const, Value
from detectors.model import Guard
from detectors.routing.paths import join
from detectors.routing.routers import Middleware, Route, Router
from detectors.servers.flask.routers import FLASK
from detectors.servers.python.framework import PythonFramework
from detectors.servers.python.views import base_names, summarise
from detectors.servers.verbs import methods_in

# What `ModelRestApi` has by itself, by the name of the method.
MODEL_API = {
    "info": ("GET", "/_info"),
    "get_list": ("GET", "/"),
    "post": ("POST", "/"),
    "get": ("GET", "/<pk>"),
    "put": ("PUT", "/<pk>"),
    "delete": ("DELETE", "/<pk>"),
}


class AppBuilder(PythonFramework):
    markers = (b"flask_appbuilder",)
    declarations = (rb"\.add_(?:api|view|view_no_menu)\(",)

    def on_call(self, call: Call) -> Value | None:
        if call.name in ("add_api", "add_view", "add_view_no_menu"):
            self.defer(call, lambda: self._register(call))
        return None

    def _register(self, call: Call) -> None:
        cls = class_of(call.argument(0, "baseview"))
        if cls is None or "ModelView" in base_names(cls):
            self.note_unread(call)
        if cls:
            router = Router(self.scan, FLASK, call.place, Const(self._prefix(cls, is_api=call.name == "add_api")))
            router.is_app = True
            for name, route in [*self._exposed(cls), *self._inherited(cls)]:
                if self._is_served(cls, name):
                    router.add(route)

    def _prefix(self, cls: Class, *, is_api: bool) -> str:
        def setting(name: str, default: str) -> str:
            given = string(self.ev.find(cls, name))
            return default if given is None else given

        resource = setting("resource_name", cls.name).lower()
        return setting("route_base", join(f"/api/{setting('version', 'v1')}", resource) if is_api else cls.name.lower())

    def _exposed(self, cls: Class) -> Iterator[tuple[str, Route]]:
        for method in self.ev.methods(cls):
            for decorator, place in self.decorators.written_on(method):
                if decorator.name == "expose" and (call := made_by(decorator)):
                    route = Route(
                        methods_in(call.argument(1, "methods")) or ["GET"], call.argument(0, "url") or Const("/"), place
                    )
                    route.handler, route.middleware = method, self.decorators.on(method)
                    route.describe = partial(summarise, method)
                    yield method.name, route

    def _inherited(self, cls: Class) -> Iterator[tuple[str, Route]]:
        if "ModelRestApi" not in base_names(cls):
            return
        guard = Middleware(None, place_of(cls), Guard(access="signed-in", evidence="ModelRestApi"))
        for name, (verb, path) in MODEL_API.items():
            if self.ev.find(cls, name) is None:
                yield name, Route([verb], Const(path), place_of(cls), middleware=[guard])

    def _is_served(self, cls: Class, method: str) -> bool:
        included = _names_in(self.ev.find(cls, "include_route_methods"))
        return method not in _names_in(self.ev.find(cls, "exclude_route_methods")) and (
            not included or method in included
        )


def _names_in(value: Value | None) -> list[str]:
    """Of a set, or of a union of sets."""
    if isinstance(value, Applied):
        return [name for part in value.arguments for name in _names_in(part)]
    return strings(value)
