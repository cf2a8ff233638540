"""ASP.NET: controllers and minimal APIs."""

import re
from collections import defaultdict
from functools import cache, cached_property, partial
from itertools import product

from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.declarations import classes_in, is_concrete, source_of
from detectors.engine.functions import result_of
from detectors.engine.scope import Module
from detectors.engine.values import Const, Function, Obj, Symbol, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.model import Endpoint
from detectors.project import SourceFile
from detectors.routing.routers import NO_PREFIX, Dialect, Route, Router
from detectors.servers.annotated.access import as_middleware
from detectors.servers.annotated.binding import bind_value
from detectors.servers.annotated.hosts import Hosts
from detectors.servers.aspnet.actions import Action
from detectors.servers.aspnet.authorization import Authorization
from detectors.servers.aspnet.controllers import Controller, is_controller
from detectors.servers.aspnet.conventions import CONTROLLER_MAPS, Conventions
from detectors.servers.aspnet.discovery import BUILDER_TYPES, Discovery
from detectors.servers.aspnet.minimal import Builder, Tree
from detectors.servers.aspnet.parameters import Binder
from detectors.servers.aspnet.policies import Definition, Options, Policy
from detectors.servers.aspnet.templates import VERSION, as_path, versions_of, with_versions

ASPNET = Dialect("ASP.NET", inputs={"Request.Query": "query", "HttpRequest.Query": "query"}, binds_parameters=True)
START_UP = re.compile(
    rb"\.(?:Map(?:Get|Post|Put|Patch|Delete|Methods|Group|IdentityApi|\w*Route|Controllers)?[(<]|AddAuthorization"
    rb"|Use(?:Endpoints|Mvc|PathBase)|AddPolicy\(|FallbackPolicy|Filters\.Add|Conventions\.(?:Add|Insert)|Create\w*Builder\()"
)
DECLARES_CONTROLLER = re.compile(rb"class [^{;]{0,300}Controller")
OPTIONS_TYPES = ("AuthorizationOptions", "AuthorizationBuilder")


class AspNet(Framework):
    markers = (b"Microsoft.AspNetCore", b"WebApplication", b"System.Web.", b"IEndpointRouteBuilder", b"[ApiController")
    trigger = START_UP

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._tree = Tree(scan)
        self._discovery = Discovery(language)
        self._modules: list[Module] = []
        self._policies: list[Definition] = []
        self._additions: list[tuple[Call, bool]] = []
        """Filters and conventions for all controllers, and whether each is added unconditionally."""

    def wants(self, file: SourceFile) -> bool:
        source = file.source
        if b"[Http" in source or (b"Controller" in source and DECLARES_CONTROLLER.search(source)):
            return True
        # Mapping libraries have a `Map` too.
        return any(found[0] not in (b".Map(", b".Map<") for found in START_UP.finditer(source))

    def on_module(self, module: Module) -> None:
        self._modules.append(module)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        if not isinstance(kind, Symbol):
            return None
        if kind.name in BUILDER_TYPES:
            builder = Builder(self._tree, None)
            builder.is_mounted = kind.name != "RouteGroupBuilder"
            return builder
        return Options(self.ev, place, self._policies) if kind.name in OPTIONS_TYPES else None

    def on_call(self, call: Call) -> Value | None:
        if call.symbol.endswith("WebApplication.Create") or _builds_application(call):
            return Builder(self._tree, None)
        if call.name == "CarterModule" and call.symbol:
            return Builder(self._tree, None, call.argument(0, "basePath") or NO_PREFIX)
        this = call.scope.this
        if call.name == "RequireAuthorization" and isinstance(this, Obj) and isinstance(this.base, Builder):
            return this.base.invoke(call.name, call)
        if "Authorization" in call.name or call.name == "AddPolicy":
            return self._on_authorization(call)
        if call.symbol.endswith("Attribute"):
            # Keeps what a project's attribute hands to its base class.
            return result_of(call)
        if isinstance(call.receiver, Unknown) and _maps_routes(call):
            return Builder(self._tree, None).invoke(call.name, call)
        if call.receiver and call.receiver.name in ("Filters", "Conventions"):
            self._additions.append((call, self.ev.journal is None))
        return self._discovery.on_call(call)

    def _on_authorization(self, call: Call) -> Value | None:
        options = Options(self.ev, call.place, self._policies)
        if call.name in ("AddAuthorization", "AddAuthorizationCore") and isinstance(call.argument(0), Function):
            self.ev.call(call.arguments[0], [options], at=call)
        elif call.name == "AddPolicy" and b".Require" in source_of(call.argument(-1, "configurePolicy")):
            # The options were handed down through code that was not followed. CORS has policies too.
            return options.invoke(call.name, call)
        return {"AuthorizationPolicyBuilder": Policy(), "AddAuthorizationBuilder": options}.get(call.name)

    def finish(self) -> None:
        self._map_carter_modules()
        actions: dict[str, list[Action]] = defaultdict(list)
        for action in self._tree.actions():
            for host in self._hosts.of(action.place.file):
                actions[host].append(action)
        conventions = cache(self._conventions)
        for module in self._modules:
            with self.ev.guarded(Context(), module.file):
                controllers = filter(is_controller, classes_in(self.ev, module))
                for cls, host in product(controllers, self._hosts.of(module.file.path)):
                    actions[host] += Controller(self.scan, cls, conventions(host)).actions()
        for host, served in actions.items():
            self._add_routes(host, served, conventions(host))

    def _map_carter_modules(self) -> None:
        """Carter gives each module a group, with the base path and the demands of its constructor."""
        for module in [one for one in self._modules if b"CarterModule" in one.file.source]:
            with self.ev.guarded(Context(), module.file):
                for instance in map(self.ev.speculator.instance_of, filter(is_concrete, classes_in(self.ev, module))):
                    if isinstance(instance.base, Builder):
                        self.ev.call(self.ev.member(instance, "AddRoutes"), [instance.base])

    def _conventions(self, host: str) -> Conventions:
        maps = [(call, one) for call, one in self._tree.controller_maps if self._is_in(host, call) and not one.is_stale]
        found = Conventions.from_maps([(call, builder.marks) for call, builder in maps])
        for call, is_certain in self._additions:
            if self._is_in(host, call):
                found.add(call.argument(-1), is_certain=is_certain)
        return found

    def _is_in(self, host: str, call: Call) -> bool:
        outermost = call.context.stack[0] if call.context.stack else call
        return host in self._hosts.of(outermost.place.file) and not call.context.stale

    def _add_routes(self, host: str, actions: list[Action], conventions: Conventions) -> None:
        policies = [one for one in self._policies if not one.context.stale]
        authorization = Authorization(self.ev, [one for one in policies if host in self._hosts.of(one.file)], policies)
        routers: dict[bool, Router] = {}
        for action in actions:
            if action.is_sure not in routers:
                routers[action.is_sure] = Router(self.scan, ASPNET, self._hosts.home(host, action.place))
                routers[action.is_sure].is_app = action.is_sure
            versions = versions_of(action.levels)
            guards = [] if action.controller and conventions.may_be_open else authorization.guards(action.levels)
            middleware = as_middleware(guards, action.place)
            describe = partial(self._describe, action, [] if VERSION.search(action.template) else versions)
            for path in with_versions(as_path(action.template), versions):
                route = Route([action.method], Const(path), action.place, action.handler, middleware, describe)
                routers[action.is_sure].add(route)

    def _describe(self, action: Action, versions: list[str], endpoint: Endpoint) -> None:
        """A version that is not in the path is asked for in the query."""
        Binder(self.scan, action, endpoint).describe()
        if versions:
            spelled = [version if "." in version else f"{version}.0" for version in versions]
            bind_value(endpoint, "query", "api-version", {"type": "string", "examples": spelled}, required=True)

    @cached_property
    def _hosts(self) -> Hosts:
        project = self.scan.project
        return Hosts(project, [path for path in project.named(r".*\.csproj") if "Sdk.Web" in project.text(path)])


def _builds_application(call: Call) -> bool:
    """`builder.Build()`, wherever the builder came from."""
    if call.name != "Build" or not isinstance(call.receiver, Unknown):
        return False
    declared = call.receiver.type.name if call.receiver.type else ""
    return declared == "WebApplicationBuilder" or "WebApplication.Create" in call.symbol


def _maps_routes(call: Call) -> bool:
    """On something whose type was lost, these names leave no doubt."""
    is_verb = call.name in ("MapGet", "MapPost", "MapPut", "MapPatch", "MapDelete") and len(call.held) == 2
    return is_verb or call.name in CONTROLLER_MAPS or call.name in ("MapGroup", "UseEndpoints")
