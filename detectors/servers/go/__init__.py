"""Go's HTTP routers."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import product

from detectors.engine.call import Call, SourceLocation
from detectors.engine.functions import enter
from detectors.engine.reading import class_of, field_of
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Class, Const, Function, Obj, Symbol, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.languages.go import Go
from detectors.routing.routers import NO_PREFIX, VERBS, Mount, Route, Router, Routers
from detectors.servers.go.handlers import Wrapped, Wrappers, is_handler
from detectors.servers.go.routers import Chi, Echo, Fiber, Gin, Gorilla, GoRouter, HttpRouter, RouteGroup, ServeMux
from detectors.servers.go.tables import is_route_struct, unregistered
from detectors.servers.verbs import methods_in

# Each library's constructors and types.
LIBRARIES: dict[type[GoRouter], str] = {
    ServeMux: "http.NewServeMux http.ServeMux",
    Gin: "gin.New gin.Default gin.Engine gin.RouterGroup gin.IRouter gin.IRoutes",
    Echo: "echo.New echo.NewWithConfig echo.Echo echo.Group",
    Chi: "chi.NewRouter chi.NewMux chi.Router chi.Mux",
    RouteGroup: "routegroup.New routegroup.Bundle",
    Gorilla: "mux.NewRouter mux.Router",
    Fiber: "fiber.New fiber.App fiber.Router",
    HttpRouter: "httprouter.New httprouter.Router",
}
ROUTERS = {symbol: kind for kind, symbols in LIBRARIES.items() for symbol in symbols.split()}
NEVER_MOUNTED = {"gin.Engine", "echo.Echo"}
ROUTING_METHOD = re.compile(r"(?i:get|post|put|patch|delete|any)|Handle(Func)?|Group|Use")
LISTENERS = {"http.ListenAndServe", "http.ListenAndServeTLS", "http.Serve"}


class GoServers(Framework):
    markers = (b'"net/http"', b"gin-gonic/gin", b"labstack/echo", b"go-chi/chi", b"gofiber/fiber")
    trigger = re.compile(
        rb"\.(?:(?:GET|POST|PUT|PATCH|DELETE|HandleFunc|Mount\w*|NewServeMux|NewRouter|NewMux|Subrouter)\("
        rb"|(?:Get|Post|Put|Patch|Delete|Any|All|Handle|Route|Group)\(\s{0,20}"
        rb'(?:[\w.]{1,40} ?\+ ?)?"(?:/|",|"\)|[A-Z]+[" ])'
        rb"|(?<=huma\.)(?:Register|Get|Post|Put|Patch|Delete)\("
        rb"|(?i:add|register|handle|route|method|get|post|put|patch|delete)\w{0,20}"
        rb'\((?:"/|"[A-Z]{3,6}", "/|http\.Method)'
        rb"|Method[A-Z][a-z]{2,6},\s{1,20}Path:|Handle(?:Func)?[)\r\n]"
        rb"|(?:(?<=ux\.)|(?<=outer\.))Handle\(|(?:Register|Add)Route\("
        rb"|(?<=http\.)(?:ListenAndServe|Server\{|Handle\(|StripPrefix\()"
        rb"|(?:(?<=\bgin\.)|(?<=echo\.)|(?<=fiber\.)|(?<=httprouter\.))(?:New|Default)\()"
    )

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._wrappers = Wrappers(scan)
        self._default_muxes: dict[str, Router] = {}
        self._adopted: dict[Value, Router] = {}
        self._owners: dict[Router, Class | None] = {}
        """The struct that embeds each router."""
        self._strippings: list[Call] = []
        self._route_structs: list[Call] = []
        self._through_interfaces: dict[str, list[Call]] = defaultdict(list)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        if not isinstance(kind, Symbol) or kind.path not in ROUTERS:
            return None
        router = ROUTERS[kind.path](self._wrappers, place)
        router.is_app = kind.path in NEVER_MOUNTED
        return router

    def on_call(self, call: Call) -> Value | None:
        if call.symbol in ROUTERS:
            router = ROUTERS[call.symbol](self._wrappers, call.place)
            router.is_app = True
            return router
        if call.symbol in ("http.Handle", "http.HandleFunc"):
            return self._default_mux(call.place).invoke(call.name, call)
        if call.symbol.startswith("huma"):
            return self._huma(call)
        if call.symbol in LISTENERS or call.symbol == "http.Server":
            self._serve(call.argument(-1) if call.symbol in LISTENERS else field_of(call.argument(0), "Handler"), call)
        elif call.symbol == "http.StripPrefix":
            self._strippings.append(call)
        elif is_route_struct(call) and call.name == "$literal":
            self._route_structs.append(call)
        elif embedded := self._embedded_router(call.receiver):
            self._owners[embedded] = class_of(call.receiver)
            return embedded.invoke(call.name, call)
        elif adopted := self._adopt(call):
            return adopted.invoke(call.name, call)
        elif call.receiver and not call.symbol and any(isinstance(value, GoRouter) for value in call.held):
            self._through_interfaces[call.name].append(call)
        return None

    def _huma(self, call: Call) -> Value | None:
        """Huma's API is the router that it wraps, and its operations are that router's routes."""
        given = call.arguments
        routers = [one for one in given if isinstance(one, GoRouter)]
        if call.name in ("New", "NewWithGroup") and routers:
            return routers[-1]
        if call.name == "NewGroup" and routers:
            return routers[0].group(call.argument(1) or NO_PREFIX, [], call)
        if len(given) > 2 and (call.name == "Register" or call.name.lower() in VERBS):
            router = routers[0] if routers else self._router_like(call, Chi)
            method, path = field_of(given[1], "Method") or Const(call.name), field_of(given[1], "Path") or given[1]
            router.add(Route(methods_in(method), path, call.place, given[2], sees_caller=False))
        return None

    def on_module(self, module: Module) -> None:
        assert isinstance(self.language, Go)
        self.language.initialise(module)

    def on_project_call(self, call: Call) -> Value | None:
        """An `init` may hand its routes to a registry, as in `router.Register(addRoutes)`."""
        stack = call.context.stack
        if (
            len(stack) == 1
            and stack[0].name == "init"
            and any(isinstance(one, Function | Obj) for one in call.arguments)
        ):
            return enter(self.ev, call)
        return None

    def finish(self) -> None:
        self._follow_interfaces()
        if self._has_loose_routes():
            self._run_programs()
            self._follow_interfaces()
        self._mount_stripped()
        for call, methods, path, handler in list(unregistered(self._route_structs, self.scan.shared(Routers))):
            self._router_like(call, Chi).route(methods, path, [handler], call)

    def _mounted(self) -> set[Router]:
        return {entry.router for one in self.scan.shared(Routers) for entry in one.entries if isinstance(entry, Mount)}

    def _has_loose_routes(self) -> bool:
        """Whether a group has routes, but nothing was seen to give it a prefix."""
        mounted = self._mounted()
        groups = [one for one in self.scan.shared(Routers) if isinstance(one, GoRouter) and not one.is_app]
        return any(group.entries and group not in mounted for group in groups)

    def _run_programs(self) -> None:
        """A `main` that declares no route may still be what hands the modules to the server."""
        programs = [file for file in self.language.files if not file.triggers and b"\nfunc main()" in file.source]
        for file in programs:
            if isinstance(main := self.ev.load(file).scope.variables.get("main"), Function):
                self.ev.speculator.attempt(main)

    def _mount_stripped(self) -> None:
        """A `ServeHTTP` of the project's own may hand requests on with `http.StripPrefix(prefix, handler)`."""
        mounted = self._mounted()
        for call in self._strippings:
            handler = call.argument(1)
            routers = [router for router, owner in self._owners.items() if owner is class_of(handler)]
            for router in [handler] if isinstance(handler, Router) else routers:
                if router not in mounted and not call.context.stale:
                    self._new_server(router.place).add(Mount(router, call.arguments[0], sees_whole_path=True))

    def _follow_interfaces(self) -> None:
        """Follows `module.Register(router)` to the methods of that name, unless it is unclear which gets what."""
        assert isinstance(self.language, Go)
        while self._through_interfaces:
            name, seen = self._through_interfaces.popitem()
            calls = [call for call in seen if not call.context.stale]
            methods = self.language.methods_named(name) if calls else []
            routers = {value for call in calls for value in call.held if isinstance(value, GoRouter)}
            if len(methods) == 1 or len(routers) == 1:
                for method, call in product(methods, calls):
                    self._call_if_fitting(method, call)

    def _call_if_fitting(self, method: Function, call: Call) -> None:
        if len(call.held) == len(method.definition.parameters):
            with self.ev.guarded(replace(call.context, stack=()), method.scope.module.file):
                self.ev.call(method, call.held, at=call)

    def _default_mux(self, place: SourceLocation) -> Router:
        app = self.scan.project.app_of(place.file)
        if app not in self._default_muxes:
            self._default_muxes[app] = self._new_server(place)
        return self._default_muxes[app]

    def _serve(self, handler: Value | None, call: Call) -> None:
        """Middleware may be wrapped around a whole router on its way to the server."""
        for found in self._wrappers.peel(Wrapped(handler), call.place) if handler else ():
            if isinstance(found.core, Router):
                self._new_server(found.core.place).add(Mount(found.core, found.prefix, list(found.middleware)))

    def _new_server(self, place: SourceLocation) -> Router:
        server = ServeMux(self._wrappers, place)
        server.is_app = True
        return server

    def _adopt(self, call: Call) -> Router | None:
        """A router that came from somewhere that could not be followed, or from a library that is like these."""
        receiver = call.receiver
        if not isinstance(receiver, Unknown) or not ROUTING_METHOD.fullmatch(call.name):
            return None
        if receiver not in self._adopted:
            is_path = (string(call.argument(0)) or "").startswith("/")
            if not is_path or not (call.name == "Group" or any(map(is_handler, call.arguments[1:]))):
                return None
            self._adopted[receiver] = self._router_like(call, Gin if call.name == "Group" else Chi)
        return self._adopted[receiver]

    def _router_like(self, call: Call, default: type[GoRouter]) -> GoRouter:
        """A new router of the library that the call's file imports."""
        source = call.scope.module.file.source
        named = (kind for kind in LIBRARIES if kind is not ServeMux and f"/{kind.style.name}".encode() in source)
        return next(named, default)(self._wrappers, call.place)

    def _embedded_router(self, receiver: Value | None) -> Router | None:
        if not isinstance(receiver, Obj) or receiver.cls is None:
            return None
        held = [self.ev.find(receiver, base.name) for base in receiver.cls.library_bases() if base.path in ROUTERS]
        return next((value for value in held if isinstance(value, Router)), None)
