"""Laravel, and Lumen."""

import re

from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.reading import field_of
from detectors.engine.text import string
from detectors.engine.values import FALSE, Class, Const, Symbol, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.languages.php import Php
from detectors.project import SourceFile
from detectors.routing.routers import Router
from detectors.servers.laravel.controllers import Controllers
from detectors.servers.laravel.declarations import Attributes
from detectors.servers.laravel.files import file_at, file_function
from detectors.servers.laravel.middleware import Kernel
from detectors.servers.laravel.registrar import Registrar, RouteTable
from detectors.servers.laravel.requests import LARAVEL
from detectors.servers.laravel.routes import routes_of

FACADE = re.compile(r"(Illuminate\.Support\.Facades\.)?Route\.\w+|Livewire\.Volt\.Volt\.route")
ROUTER_TYPES = {"Illuminate.Routing.Router", "Illuminate.Contracts.Routing.Registrar", "Laravel.Lumen.Routing.Router"}
DECLARES_CLASS = re.compile(rb"\n(?:(?:abstract|final|readonly) )*(?:class|trait) ")
DECLARES_ROUTES = re.compile(
    rb"(?:Route::|\$router->)(?:get|post|put|patch|delete|any|match|group|prefix|middleware|name|namespace|domain|as"
    rb"|controller|view|macro|patterns?|(?:apiR|r)esources?|(?:apiS|s)ingleton|aliasMiddleware)\("
)
# What `Auth::routes()` declares, by the option that switches it off.
AUTH_ROUTES = {
    "login": ["get login", "post login"],
    "logout": ["post logout"],
    "register": ["get register", "post register"],
    "reset": ["get password/reset", "post password/email", "get password/reset/{token}", "post password/reset"],
}


def _loading_order(script: SourceFile) -> tuple[int, bool]:
    """Those that may load others come first."""
    return script.path.count("/"), not script.path.endswith(("api.php", "web.php"))


class Laravel(Framework):
    markers = (b"Route::", b"Laravel\\Lumen")
    trigger = re.compile(DECLARES_ROUTES.pattern + rb"|->(?:withRouting|loadRoutesFrom|router->group)\(")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._table = RouteTable(scan, language)
        self._kernels: dict[str, Kernel] = {}
        self._scripts: list[SourceFile] = []

    def wants(self, file: SourceFile) -> bool:
        """A file of routes is run by whatever loads it, which gives it its prefix."""
        if file.path.endswith("Kernel.php"):
            return b"iddleware" in file.source
        if not re.search(rb"oute(?:::|r->|sFrom)|withRouting", file.source) or file.path.endswith(".blade.php"):
            return False
        is_script = not DECLARES_CLASS.search(file.source) and not file.path.endswith("bootstrap/app.php")
        if is_script and DECLARES_ROUTES.search(file.source):
            self._scripts.append(file)
        return not is_script and super().wants(file)

    def on_class(self, cls: Class) -> None:
        if cls.name.endswith("Kernel"):
            self._kernel(cls.module.file.path).read(cls)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        return Registrar(self._table) if isinstance(kind, Symbol) and kind.path in ROUTER_TYPES else None

    def on_call(self, call: Call) -> Value | None:
        if call.name in ("aliasMiddleware", "routeMiddleware", "middlewareGroup"):
            return self._kernel(call.place.file).invoke(call.name, call)
        if FACADE.fullmatch(call.symbol) or (call.name == "group" and call.receiver and call.receiver.name == "router"):
            return Registrar(self._table).invoke("view" if call.name == "route" else call.name, call)
        if found := file_function(self.language, call):
            return found
        if call.name in ("config", "env") and call.receiver is None:
            return call.argument(1) if string(call.argument(1)) else None
        if call.name in ("make", "app", "resolve") and len(call.held) == 1 and not call.context.watcher:
            return self._from_container(call)
        if call.symbol == "auth().routes":
            self._auth_routes(call)
        elif call.name in ("require", "loadRoutesFrom"):
            self._require(call)
        elif call.name == "withRouting":
            self._with_routing(call)
        elif call.name == "withMiddleware" and call.held:
            self.ev.call(call.arguments[0], [self._kernel(call.place.file)], at=call)
        return None

    def _from_container(self, call: Call) -> Value | None:
        """An instance of a class that declares routes, given the class or its name."""
        wanted = call.arguments[0]
        if string(wanted):
            wanted = self.language.imported(wanted, "", call.scope.module)
        if isinstance(wanted, Class) and self.ev.speculator.is_triggered(wanted):
            return self.ev.speculator.instance_of(wanted)
        return None

    def _require(self, call: Call) -> None:
        file = file_at(self.language, call.argument(0) or Unknown(), call.scope.module.file)
        if file and not DECLARES_CLASS.search(file.source):
            self._table.run(file, call.scope)

    def _auth_routes(self, call: Call) -> None:
        for feature, routes in AUTH_ROUTES.items():
            if field_of(call.argument(0), feature) != FALSE:
                for verb, path in map(str.split, routes):
                    Registrar(self._table).invoke(verb, self.ev.prepare(call.callee, [Const(path)], at=call))

    def _with_routing(self, call: Call) -> None:
        for position, group in enumerate(("web", "api"), 1):
            prefix = call.held_keywords.get("apiPrefix", Const("api")).force() if group == "api" else Const("")
            with self._table.inside(self._group(group, prefix, call.place)):
                self._table.load(call.argument(position, group), call)
        self._table.load(call.argument(0, "using"), call)
        self._table.load(call.argument(None, "then"), call)
        if health := call.argument(None, "health"):
            Registrar(self._table).invoke("view", self.ev.prepare(call.callee, [health], at=call))

    def _group(self, name: str, prefix: Value, place: SourceLocation) -> Attributes:
        attributes = Attributes(self._table.patterns, prefix)
        attributes.set("middleware", [Const(name)], place)
        return attributes

    def _kernel(self, path: str) -> Kernel:
        app = self.scan.project.app_of(path)
        if app not in self._kernels:
            self._kernels[app] = Kernel(self.ev)
        return self._kernels[app]

    def finish(self) -> None:
        assert isinstance(self.language, Php)
        self._run_other_scripts()
        controllers = Controllers(self.ev, self.language)
        routers: dict[str, Router] = {}
        # Of two routes for one path, Laravel keeps the later.
        for declaration in reversed(self._table.declarations):
            if declaration.call.context.stale:
                continue
            place = declaration.call.place
            app = self.scan.project.app_of(place.file)
            if app not in routers:
                routers[app] = Router(self.scan, LARAVEL, place)
            with self.ev.guarded(Context(), declaration.call.scope.module.file, place.line):
                for route in routes_of(declaration, controllers, self._kernel(place.file)):
                    routers[app].add(route)

    def _run_other_scripts(self) -> None:
        """Those that nothing was seen to load get the prefix that is usual for their name."""
        for file in sorted(self._scripts, key=_loading_order):
            if not self._table.has_run(file):
                is_api = file.path.endswith("/api.php")
                group = self._group(
                    "api" if is_api else "web", Const("api" if is_api else ""), SourceLocation(file.path, 1)
                )
                with self.ev.guarded(Context(), file), self._table.inside(group):
                    self._table.run(file)
