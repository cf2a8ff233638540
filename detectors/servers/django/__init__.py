"""Django's URL configuration."""

from __future__ import annotations

import re

from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.reading import flatten, made_by
from detectors.engine.scope import Module
from detectors.engine.text import string, strings
from detectors.engine.values import TRUE, Const, Items, Symbol, Unknown, Value, options
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.routing.paths import regex_path
from detectors.routing.routers import NO_PREFIX, Mount, Router
from detectors.servers.django.library import login_route
from detectors.servers.django.permissions import SAFE_METHODS, PermissionsModule
from detectors.servers.django.settings import Settings
from detectors.servers.django.views import DJANGO, Views
from detectors.servers.django.viewsets import ViewSetRouter
from detectors.servers.python.framework import PythonFramework, library_name, routers_in

PATTERNS = {"path", "re_path", "url"}
ROUTER_CLASS = re.compile(r"(Nested|Extended|Bulk)?(Default|Simple)?(Bulk)?Router")
DERIVED_ROUTER = re.compile(r"(Default|Simple)\w*Router$")
"""Other libraries extend REST framework's routers, and keep these names."""


class Django(PythonFramework):
    markers = (b"from django",)
    declarations = (rb"urlpatterns\b", rb"outer\.register\(", rb"DefaultRouter\(", rb"SimpleRouter\(")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._settings = Settings(self.python)
        self._views = Views(self, self._settings)
        self._modules: list[Module] = []
        self._routers: dict[Value, Router] = {}
        self._placed: set[Value] = set()
        self.python.provided |= {
            "django.conf.settings": self._settings,
            "rest_framework.permissions": PermissionsModule(),
            "rest_framework.permissions.SAFE_METHODS": SAFE_METHODS,
        }

    def on_module(self, module: Module) -> None:
        if "urlpatterns" in module.scope.variables:
            self._modules.append(module)

    def on_call(self, call: Call) -> Value | None:
        is_router = ROUTER_CLASS.fullmatch(library_name(call.callee, "rest_framework"))
        is_router = is_router or DERIVED_ROUTER.search(call.symbol)
        return ViewSetRouter(self.ev, call) if is_router else None

    def on_project_call(self, call: Call) -> Value | None:
        # An override of `as_view` still makes a view of its class.
        return Unknown(call.name, call=call) if call.name == "as_view" else None

    def finish(self) -> None:
        roots = [module for module in self._modules if self._is_root(module)]
        for module in [*roots, *self._modules]:
            with self.ev.guarded(Context(), module.file):
                # Patterns that another module has taken into its own list are served there.
                if not self._placed.issuperset(flatten([self.ev.find(module, "urlpatterns")])):
                    self._router_of(module).is_app = module in roots

    def _is_root(self, module: Module) -> bool:
        names = self._settings.near("ROOT_URLCONF", module.file)
        dotted = f".{self.scan.project.root.name}/{module.file.path}".removesuffix(".py").removesuffix("/__init__")
        return any(dotted.replace("/", ".").endswith(f".{name}") for name in strings(Items(names)))

    def _router_of(self, module: Module) -> Router:
        if module not in self._routers:
            router = self._routers[module] = Router(self.scan, DJANGO, SourceLocation(module.file.path, 1))
            self._add(router, self.ev.find(module, "urlpatterns"))
        return self._routers[module]

    def _add(self, router: Router, patterns: Value | None) -> None:
        for entry in flatten([patterns]):
            self._placed.add(entry)
            # What `*i18n_patterns(...)` unpacks to has that call's result as its parent.
            made = entry.parent if type(entry) is Unknown and not entry.call else entry
            call = made_by(made)
            if isinstance(entry, ViewSetRouter):
                for route in entry.routes(self._views):
                    router.add(route)
            elif call and call.callee.name in PATTERNS:
                with self.ev.guarded(Context(), call.scope.module.file, call.place.line):
                    self._add_pattern(router, call)
            elif call and call.callee.name == "i18n_patterns":
                router.add(Mount(self._router_of_list(Items(call.arguments), call), self._language_prefix(call)))
            elif call and any(map(_is_pattern, flatten(call.arguments))):
                # A library's wrapper, such as `format_suffix_patterns`.
                self._add(router, Items(call.arguments))

    def _language_prefix(self, call: Call) -> Value:
        """The default language's. Without it a request is redirected, and a POST loses its body."""
        if call.argument(None, "prefix_default_language") not in (None, TRUE):
            return NO_PREFIX
        codes = strings(Items(self._settings.near("LANGUAGE_CODE", call.scope.module.file)))
        return Const(next(iter(codes), "en").lower().removesuffix("-us") + "/")

    def _add_pattern(self, router: Router, call: Call) -> None:
        path = call.argument(0, "route", "regex") or NO_PREFIX
        path = path if call.callee.name == "path" else regex_path(path)
        for view in options(call.argument(1, "view") or Unknown()):
            included, decorators = _inclusion(view)
            if apis := routers_in(view):
                for api in apis:
                    router.add(Mount(api, path))
            elif included or isinstance(view, Items):
                for inner in self._included(included or view, call):
                    router.add(Mount(inner, path, self.decorators.middleware(decorators, call.place)))
            elif not isinstance(view, Unknown) or view.name != "urls":  # the admin site's, or another library's
                for route in self._views.routes(path, view, call):
                    router.add(route)

    def _included(self, target: Value, call: Call) -> list[Router]:
        if isinstance(target, Items) and len(target.held) in (2, 3) and string(target.items[1]) is not None:
            target = target.items[0]  # the rest name the app and the namespace
        found = []
        for option in options(target):
            named = self.python.imported(option, "", call.scope.module) if string(option) else option
            if isinstance(named, Symbol) and (login := login_route(named.path, call.place)):
                found.append(Router(self.scan, DJANGO, call.place))
                found[-1].add(login)
            named = self.python.installed(named)
            if module := self.python.module_of(named):
                found.append(self._router_of(module))
            elif isinstance(named, Unknown):
                self.note_unread(call)
            else:
                found.append(self._router_of_list(named, call))
        return found

    def _router_of_list(self, patterns: Value, call: Call) -> Router:
        if patterns not in self._routers:
            self._routers[patterns] = Router(self.scan, DJANGO, call.place)
            self._add(self._routers[patterns], patterns)
        return self._routers[patterns]


def _is_pattern(value: Value) -> bool:
    return isinstance(value, ViewSetRouter) or (value.name in PATTERNS and made_by(value) is not None)


def _inclusion(view: Value) -> tuple[Value | None, list[Value]]:
    """What `include(urls)` or a library's `decorator_include(decorators, urls)` brings in, and the decorators."""
    call = made_by(view)
    if call is None:
        return None, []
    if call.callee.name == "include":
        return call.argument(0, "arg"), []
    for position, given in enumerate(call.arguments):
        is_urls = (string(given) or "").endswith("urls") or any(map(_is_pattern, flatten([given])))
        if urls := given if is_urls else _inclusion(given)[0]:
            return urls, call.arguments[:position]
    return None, []
