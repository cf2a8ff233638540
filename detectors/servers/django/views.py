"""Turns a Django or REST framework view into routes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of, place_of_path, source_of
from detectors.engine.text import string, strings
from detectors.engine.values import Class, Const, Function, Obj, Symbol, Unknown, Value
from detectors.model import Endpoint, Guard
from detectors.routing.routers import Dialect, Middleware, Route
from detectors.servers.django import library
from detectors.servers.django.generics import describe_action, hooks_of, serializer_of
from detectors.servers.django.permissions import Permissions
from detectors.servers.django.settings import Settings
from detectors.servers.python.framework import PythonFramework
from detectors.servers.python.views import (
    as_view_call,
    base_names,
    summarise,
    summary_of,
    unwrap_view,
    verb_methods,
    view_instance,
)
from detectors.servers.verbs import methods_in

DJANGO = Dialect(
    "Django",
    inputs={
        "$0.data": "body",
        "$0.body": "body",
        "$0.POST": "form",
        "$0.FILES": "file",
        "$0.GET": "query",
        "$0.query_params": "query",
        "$0.headers": "header",
    },
    trailing_slash=True,
)
METHOD_DECORATORS = {"require_GET": "GET", "require_safe": "GET", "require_POST": "POST"}
LOGIN_MIXINS = {"LoginRequiredMixin", "PermissionRequiredMixin"}
SITE_LOGIN = "django.contrib.auth.middleware.LoginRequiredMiddleware"
PLAIN_VIEWS = ("django.views", "django.contrib.auth.mixins", "django.contrib.messages")
FRAMEWORKS = ("django.", "rest_framework.")
EXEMPTS = re.compile(rb"login_not_required|login_required\W+False")

Overrides = dict[str, Value]
"""The keywords of `as_view` or `@action`, which take the place of a view's attributes."""


class Views:
    def __init__(self, framework: PythonFramework, settings: Settings) -> None:
        self._scan = framework.scan
        self._ev = framework.ev
        self._decorators = framework.decorators
        self._python = framework.python
        self._completed: set[Class] = set()
        self._settings = settings
        self._permissions = Permissions(framework, settings)

    def routes(self, path: Value, wrapped: Value, call: Call) -> list[Route]:
        view, wrappers = unwrap_view(wrapped)
        as_view, place = as_view_call(view), place_of_path(call, path)
        if as_view and as_view.receiver:
            routes = list(self._class_routes(path, self.readable(as_view.receiver), as_view, place))
        else:
            routes = [self._function_route(path, view, place)]
        before = self._site_login(as_view.receiver if as_view else view, call)
        before += self._decorators.middleware(wrappers, call.place)
        for route in routes:
            route.middleware = [*before, *route.middleware]
        return routes

    def readable(self, view: Value) -> Value:
        """A view class with its code, and that of its bases, from installed packages whose views are not known here."""
        if isinstance(view, Symbol) and view.name not in library.BODIES and not view.path.startswith(FRAMEWORKS):
            view = self._python.installed(view)
        if isinstance(view, Class) and view not in self._completed:
            self._completed.add(view)
            view.inherited.held = list(map(self.readable, view.inherited.items))
        return view

    def _site_login(self, view: Value | None, call: Call) -> list[Middleware]:
        """`LoginRequiredMiddleware`. A library's view may exempt itself, as REST framework's and the login page do."""
        file = call.scope.module.file
        listed = [name for one in self._settings.near("MIDDLEWARE", file) for name in strings(one)]
        if SITE_LOGIN not in listed or not isinstance(view, Function | Class):
            return []
        bases = view.library_bases() if isinstance(view, Class) else []
        if self._decorators.call_of(view, "api_view") or not all(base.path.startswith(PLAIN_VIEWS) for base in bases):
            return []
        code: list[Value] = [*view.lineage()] if isinstance(view, Class) else []
        code += [value for value, _ in self._decorators.written_on(view)]
        exempting = next((one for one in code if EXEMPTS.search(source_of(one))), None)
        name = SITE_LOGIN.rpartition(".")[2]
        switch = f"whether {exempting.name} exempts it" if exempting else self._settings.doubt_about(name, file)
        return [Middleware(None, call.place, Guard(access="signed-in", evidence=name, indirect=True), switch=switch)]

    def _function_route(self, path: Value, view: Value | None, place: SourceLocation) -> Route:
        if view and not isinstance(view, Function) and view.name in library.VIEWS:
            return self._library_route(path, view.name, library.VIEWS[view.name][0], place)
        decorators = self._decorators
        middleware = decorators.on(view)
        written = [value.name for value, _ in decorators.written_on(view)]
        methods = [METHOD_DECORATORS[name] for name in written if name in METHOD_DECORATORS]
        if listed := decorators.call_of(view, "require_http_methods", "api_view"):
            methods = methods_in(listed.argument(0, "request_method_list", "http_method_names")) or ["GET"]
        if "api_view" in written and isinstance(view, Function):
            declared = self._permissions.decorated(view)
            classes, named_at = (declared.argument(0), declared.place) if declared else (None, place)
            middleware = [*self._permissions.middleware(classes, view.scope, Obj(open=True), named_at), *middleware]
        return Route(methods or ["ANY"], path, place, view, middleware, partial(summarise, view))

    def _library_route(self, path: Value, name: str, method: str, place: SourceLocation) -> Route:
        return Route([method], path, place, describe=partial(library.describe, [name]))

    def _class_routes(self, path: Value, cls: Value, as_view: Call, place: SourceLocation) -> Iterator[Route]:
        if not isinstance(cls, Class):
            for method in library.VIEWS.get(cls.name, ["GET"]):
                yield self._library_route(path, cls.name, method, place)
            return
        mapping = as_view.argument(0, "actions")
        if isinstance(mapping, Obj):
            actions = {method.upper(): string(action) or "" for method, action in mapping.entries()}
        else:
            inherited = [method for base in base_names(cls) for method in library.VIEWS.get(base, ())]
            methods = [*inherited, *verb_methods(self._ev, view_instance(cls))]
            actions = {method: method.lower() for method in methods} or {"ANY": "dispatch"}
        yield from self.action_routes(path, cls, actions, as_view.keywords)

    def action_routes(self, path: Value, cls: Class, actions: dict[str, str], settings: Overrides) -> Iterator[Route]:
        """`actions` names the method of the class for each HTTP method."""
        allowed = methods_in(settings.get("http_method_names") or self._ev.find(cls, "http_method_names"))
        for method, action in actions.items():
            if not allowed or method in (*allowed, "ANY"):
                yield self._action_route(path, cls, method, action, settings)

    def _of_mixins(self, cls: Class, view: Obj) -> list[Middleware]:
        bases, found = base_names(cls), []
        if mixin := next((base for base in bases if base in LOGIN_MIXINS), None):
            found.append(Middleware(None, place_of(cls), Guard(access="signed-in", evidence=mixin)))
        if "UserPassesTestMixin" in bases and isinstance(test := self._ev.find(view, "test_func"), Function):
            found.append(Middleware(test, place_of(test), arguments=[]))
        return found

    def _action_route(self, path: Value, cls: Class, method: str, action: str, settings: Overrides) -> Route:
        ev, decorators = self._ev, self._decorators
        if declared := self._permissions.decorated(cls):
            settings = {"permission_classes": declared.argument(0) or Unknown(), **settings}
        view = view_instance(cls, **{**settings, "action": Const(action)})
        # Methods such as `get_permissions` choose by the request's method.
        chooser = Obj(view.fields | {"request": Obj({"method": Const(method)}, open=True)}, cls, open=True)
        handler = next(filter(None, (ev.find(view, name) for name in library.handler_names(cls, action))), None)
        defined_at = place_of(cls)
        middleware = [one for owner in reversed(cls.lineage()) for one in decorators.on(owner, action)]
        middleware += decorators.on(ev.find(view, "dispatch")) if action != "dispatch" else []
        middleware += self._of_mixins(cls, view)
        if any(base.path.startswith("rest_framework") for base in cls.library_bases()):
            middleware += self._permissions.of_view(chooser, view, defined_at)
            if ignored := self._permissions.decorated(handler):
                # On a method it does nothing. What it demands is still what was meant.
                meant = self._permissions.middleware(ignored.argument(0), cls.scope, view, ignored.place)
                middleware += [one for one in meant if one.guard is None]
            if method in ("POST", "PUT", "PATCH") and (serializer := serializer_of(ev, chooser)):
                view.fields["get_serializer"] = serializer
        if isinstance(handler, Function) and place_of(handler).file not in self._scan.project.installed:
            defined_at = place_of(handler)

        def describe(endpoint: Endpoint) -> None:
            endpoint.handler = f"{cls.name}.{action}"
            endpoint.summary = summary_of(handler)
            describe_action(self._scan, endpoint, view, action, handler)

        middleware += decorators.on(handler)
        hooks = hooks_of(ev, view, method, action, handler)
        return Route([method], path, defined_at, handler, middleware, describe, view=view, hooks=hooks)
