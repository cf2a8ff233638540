"""Sanic."""

from __future__ import annotations

from detectors.engine.builtins import join_paths
from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import flatten
from detectors.engine.text import concatenate, string
from detectors.engine.values import Const, Items, Symbol, Unknown, Value
from detectors.routing.routers import HTTP_METHODS, NO_PREFIX, Dialect, Middleware, Mount, Route, Router, Use
from detectors.servers.python.framework import PythonFramework, library_name
from detectors.servers.python.routers import ViewRouter, name_first
from detectors.servers.verbs import methods_in

SANIC = Dialect(
    "Sanic",
    inputs={"$0.json": "body", "$0.form": "form", "$0.files": "file", "$0.args": "query", "$0.headers": "header"},
)
HOOK = Dialect("Sanic middleware")


def _version(call: Call) -> Value | None:
    """It stands before every prefix, wherever it is given."""
    version = call.argument(None, "version")
    if not isinstance(version, Const):
        return None
    return concatenate([string(call.argument(None, "version_prefix")) or "/v", str(version.value).lstrip("v")])


class Blueprint(ViewRouter):
    """An application, a blueprint or a group of them."""

    style = SANIC
    version: Value | None = None

    def invoke(self, method: str, call: Call) -> Value | None:
        framework = self.framework
        if method == "route" or method.upper() in HTTP_METHODS:
            methods = methods_in(call.argument(1, "methods")) if method == "route" else [method.upper()]
            return framework.decorator(call, lambda view: self._add(call, call.argument(0, "uri"), view, methods))
        if method == "add_route":
            view, path = call.argument(0, "handler"), call.argument(1, "uri")
            framework.defer(call, lambda: self._add(call, path, view, methods_in(call.argument(2, "methods"))))
        elif method in ("blueprint", "register_blueprint"):
            framework.defer(call, lambda: self.register(call, call.argument(0, "blueprint")))
        elif method == "on_request" and call.held and not framework.is_undecided:
            self.add(Use([Middleware(call.argument(0), call.place, dialect=HOOK)]))
        return None

    def _add(self, call: Call, path: Value | None, view: Value | None, methods: list[str]) -> None:
        router = self
        if version := _version(call):
            router = Blueprint(self.framework, call.place)
            router.version = version
            self.add(Mount(router))
        router.add_view(call, name_first(path), view, methods)

    def register(self, call: Call, children: Value | None) -> None:
        prefix = call.argument(None, "url_prefix") if self.is_app else None
        for child in flatten([children]):
            is_group = isinstance(child, Group)
            self.mount(call, child, prefix, replaces_prefix=prefix is not None and not is_group)

    def put_versions_first(self, prefix: Value = NO_PREFIX, version: Value | None = None) -> None:
        """The innermost version wins."""
        version = self.version or version
        for entry in self.entries:
            if isinstance(entry, Mount) and isinstance(inner := entry.router, Blueprint) and inner is not self:
                own = [] if entry.replaces_prefix else [inner.prefix]
                inner.put_versions_first(join_paths([prefix, entry.prefix, *own]), version)
            elif isinstance(entry, Route) and version and not entry.absolute:
                entry.path, entry.absolute = join_paths([version, prefix, entry.path]), True


class Group(Blueprint):
    """Its prefix is put before its blueprints' own."""


class Sanic(PythonFramework):
    markers = (b"from sanic", b"import sanic")
    declarations = (rb"Sanic\(", rb"Blueprint[(.]", rb"blueprint\(", rb"\.add_route\(", rb"\.on_request\b")
    _apps: tuple[Blueprint, ...] = ()

    def on_call(self, call: Call) -> Value | None:
        name = library_name(call.callee, "sanic.") if "." in call.symbol else ""
        if name == "Sanic":
            self._apps = (*self._apps, Blueprint(self, call.place, is_app=True))
        if name in ("Sanic", "get_app"):
            return self._apps[-1] if self._apps else Blueprint(self, call.place)
        if name not in ("Blueprint", "group"):
            return None
        prefix = call.argument(None if name == "group" else 1, "url_prefix")
        router = (Group if name == "group" else Blueprint)(self, call.place, prefix)
        router.version = _version(call)
        if name == "group":
            self.defer(call, lambda: router.register(call, Items(call.arguments)))
        return router

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Router | None:
        is_router = isinstance(kind, Symbol) and kind.path in ("sanic.Sanic", "sanic.Blueprint")
        return Blueprint(self, place) if is_router else None

    def finish(self) -> None:
        super().finish()
        for app in self._apps:
            app.put_versions_first()
