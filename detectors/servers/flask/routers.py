"""Flask's applications and blueprints, and the extensions' APIs and namespaces."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of, place_of_path
from detectors.engine.reading import flatten
from detectors.engine.text import is_text, string
from detectors.engine.values import Class, Const, Function, Items, Model, Obj, Unknown, Value
from detectors.routing.routers import HTTP_METHODS, NO_PREFIX, Dialect, Middleware, Mount, Route, Router, Use
from detectors.servers.flask.arguments import NOTES, Note, RequestParser, RestModel, describe_view
from detectors.servers.python.framework import PythonFramework, routers_in
from detectors.servers.python.views import as_view_call, run_class_body, unwrap_view, verb_methods
from detectors.servers.verbs import methods_in

FLASK = Dialect(
    "Flask",
    inputs={
        "flask.request.json": "body",
        "flask.request.get_json": "body",
        "flask.request.data": "body",
        "flask.request.form": "form",
        "flask.request.files": "file",
        "flask.request.args": "query",
        "flask.request.values": "any",
        "flask.request.headers": "header",
    },
    trailing_slash=True,
)
HOOK = Dialect("Flask hook")


class WithNamespaces(PythonFramework):
    def namespace(self, call: Call) -> Router:
        """The router that a call of `Namespace` or `api.namespace` makes."""
        raise NotImplementedError


class Config(Model):
    """`app.config`, for the prefixes that it may hold."""

    live = False

    def __init__(self, framework: WithNamespaces) -> None:
        self._framework = framework
        self._own = Obj()
        self._sources: list[Value] = [self._own]
        """What is assigned, and then what is loaded, latest first."""

    def member(self, name: str) -> Value | None:
        sources = self._sources if name.isupper() else []
        return next(filter(is_text, (self._framework.ev.find(source, name) for source in sources)), None)

    def assign(self, name: str, value: Value) -> None:
        self._own.fields[name] = value

    def invoke(self, method: str, call: Call) -> Value | None:
        first = call.argument(0)
        if method == "get":
            default = call.argument(1)
            return self.member(string(first) or "") or (default if is_text(default) else None)
        if method in ("from_object", "from_mapping", "update"):
            dotted = string(first)
            source = self._framework.python.dotted(dotted, call.scope.module) if dotted else first
            self._sources[1:1] = [Obj(call.held_keywords), *flatten([source])]
        return None


class Blueprint(Router):
    """A blueprint or an application."""

    def __init__(self, framework: WithNamespaces, place: SourceLocation, prefix: Value | None = None) -> None:
        super().__init__(framework.scan, FLASK, place, prefix)
        self.framework = framework
        self.endpoint_prefix: str | None = None
        """What `request.endpoint` starts with in its views, if that is known."""
        self._config = Config(framework)

    def member(self, name: str) -> Value | None:
        return {"config": self._config, "url_prefix": self.prefix, "app": self}.get(name)

    def invoke(self, method: str, call: Call) -> Value | None:
        framework = self.framework
        if method == "route" or method.upper() in HTTP_METHODS:
            methods = methods_in(call.argument(None, "methods")) if method == "route" else [method.upper()]
            return framework.decorator(call, lambda view: self.add_view(call, self.paths_in(call), view, methods))
        if method in NOTES:
            return Note(call)
        if method in ("before_request", "before_app_request") and not framework.is_undecided:
            framework.defer(call, lambda: self._add_hook(call))
            return call.argument(0)
        if declare := self.declaring_methods().get(method):
            framework.defer(call, lambda: declare(call))
        return None

    def declaring_methods(self) -> dict[str, Callable[[Call], None]]:
        return {
            "add_url_rule": self._add_url_rule,
            "register_blueprint": self._register,
            "register_api": self._register,
        }

    def paths_in(self, call: Call) -> Value:
        return call.argument(0, "rule") or Unknown()

    def _add_url_rule(self, call: Call) -> None:
        if view := call.argument(2, "view_func"):
            self.add_view(call, self.paths_in(call), view, methods_in(call.argument(None, "methods")))

    def _register(self, call: Call) -> None:
        self.mount(call, call.argument(0, "blueprint"), call.argument(None, "url_prefix"))

    def mount(self, call: Call, child: Value | None, prefix: Value | None) -> None:
        for router in self.framework.mounted_by(call, child):
            self.add(Mount(router, prefix or NO_PREFIX, replaces_prefix=prefix is not None))
            if isinstance(router, Blueprint) and (not self.is_app or call.argument(None, "name")):
                router._forget_endpoint_names()

    def _forget_endpoint_names(self) -> None:
        self.endpoint_prefix = None
        for entry in self.entries:
            if isinstance(entry, Route):
                entry.config = None

    def _endpoint_name(self, call: Call, view: Value | None) -> Value | None:
        """Hooks exempt views by it."""
        name = string(call.argument(1, "endpoint")) or (view.name if isinstance(view, Function) else "")
        return Const(self.endpoint_prefix + name) if name and self.endpoint_prefix is not None else None

    def _add_hook(self, call: Call) -> None:
        hook = call.argument(0)
        self.add(Use([*self.framework.decorators.on(hook), Middleware(hook, call.place, dialect=HOOK)]))

    def add_view(self, call: Call, path: Value, wrapped: Value | None, methods: list[str]) -> None:
        decorators = self.framework.decorators
        view, wrappers = unwrap_view(wrapped)
        outer = decorators.middleware(wrappers, call.place)
        cls = as_view.receiver if (as_view := as_view_call(view)) else view
        handlers = self._handlers(cls, methods) if isinstance(cls, Class) else dict.fromkeys(methods or ["GET"], view)
        name = self._endpoint_name(call, view)
        for method, handler in handlers.items():
            shared = self._class_middleware(cls, method) if isinstance(cls, Class) else []
            written = [value for one in dict.fromkeys([handler, cls]) for value, _ in decorators.written_on(one)]
            describe = partial(describe_view, self.scan, handler, written)
            middleware = [*outer, *shared, *decorators.on(handler)]
            self.add(Route([method], path, place_of_path(call, path), handler, middleware, describe, config=name))

    def _handlers(self, cls: Class, methods: list[str]) -> dict[str, Value | None]:
        ev = self.scan.ev
        run_class_body(ev, cls)
        instance = ev.speculator.instance_of(cls)
        verbs = verb_methods(ev, instance)
        if verbs:
            return {method: handler for method, handler in verbs.items() if not methods or method in methods}
        allowed = methods or methods_in(ev.find(cls, "methods")) or ["GET"]
        return dict.fromkeys(allowed, ev.find(instance, "dispatch_request"))

    def _class_middleware(self, cls: Class, method: str) -> list[Middleware]:
        ev = self.scan.ev
        listed = [ev.find(cls, "decorators"), ev.find(cls, "method_decorators")]
        listed = [one.get(method.lower()) if isinstance(one, Obj) else one for one in listed]
        return self.framework.decorators.middleware(listed, place_of(cls))


class Api(Blueprint):
    """An extension's `Api` or `Namespace`, whose views are resource classes."""

    def __init__(self, framework: WithNamespaces, constructor: Call, prefix: Value | None) -> None:
        super().__init__(framework, constructor.place, prefix)
        if decorators := constructor.argument(None, "decorators"):
            framework.defer(constructor, partial(self._add_decorators, decorators))

    def _add_decorators(self, decorators: Value) -> None:
        self.add(Use(self.framework.decorators.middleware([decorators], self.place)))

    def member(self, name: str) -> Value | None:
        return None

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "namespace":
            namespace = self.framework.namespace(call)
            self.add(Mount(namespace))
            return namespace
        if method == "resource":
            return super().invoke("route", call)
        if method == "parser":
            return RequestParser(self.scan)
        return RestModel(call) if method in ("model", "inherit", "clone") else super().invoke(method, call)

    def declaring_methods(self) -> dict[str, Callable[[Call], None]]:
        own = {"init_app": self.attach, "add_resource": self._add_resource, "add_namespace": self._add_namespace}
        return super().declaring_methods() | own

    def paths_in(self, call: Call) -> Value:
        return Items(call.arguments)

    def attach(self, call: Call) -> None:
        for parent in routers_in(call.argument(0, "app")):
            parent.add(Mount(self))

    def _add_resource(self, call: Call) -> None:
        methods = methods_in(call.argument(None, "methods"))
        self.add_view(call, Items(call.arguments[1:]), call.argument(0), methods)

    def _add_namespace(self, call: Call) -> None:
        self.mount(call, call.argument(0, "ns"), call.argument(1, "path"))
