"""Turns Nest's controllers into routes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from detectors.engine import ir
from detectors.engine.call import Annotation, Call, Context, SourceLocation
from detectors.engine.declarations import place_of
from detectors.engine.reading import field_of
from detectors.engine.text import string
from detectors.engine.values import Class, Const, Function, Obj, Symbol, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.model import Endpoint
from detectors.project import SourceFile
from detectors.routing.inputs import add_read_fields, declare
from detectors.routing.paths import join
from detectors.routing.resolve import spellings
from detectors.routing.routers import NO_PREFIX, Dialect, Middleware, Part, Route, Router
from detectors.schemas.shapes import formatted
from detectors.searching import occurs
from detectors.servers.express import EXPRESS
from detectors.servers.nest.application import Application, Modules
from detectors.servers.nest.decorators import arguments_of, decorators, restore_compiled
from detectors.servers.nest.guards import NestGuards, PassportGuard, Reflector
from detectors.servers.nest.settings import Settings

NEST = Dialect("NestJS", colon_anywhere=True, binds_parameters=True)
CONTROLLER = re.compile(rb"@\w{0,40}Controller\(|\.Controller\)?\(|  Controller\(")
ROUTE_DECORATORS = {name: name.upper() for name in ("Get", "Post", "Put", "Patch", "Delete", "Head", "Options")}
ROUTE_DECORATORS |= {"All": "ANY", "Sse": "GET"}
PARTS: dict[str, Part] = {"Body": "body", "Query": "query", "Param": "path", "Headers": "header"}
PIPES = {"ParseIntPipe": {"type": "integer"}, "ParseUUIDPipe": formatted("uuid")}


@dataclass
class Controller:
    cls: Class
    decorators: list[Annotation]
    """Its base classes' first."""
    application: Application
    modules: Modules

    @property
    def _settings(self) -> Value:
        return next(reversed(arguments_of(self.decorators, "Controller")), NO_PREFIX)

    @property
    def version(self) -> Value | None:
        return field_of(self._settings, "version")

    @property
    def guards(self) -> list[Value]:
        return [*self.application.guards, *self.modules.guards, *arguments_of(self.decorators, "UseGuards")]

    def paths(self, written: Value | None) -> list[str]:
        """A route's paths, short of the application's prefix and version."""
        module_prefix = self.modules.prefixes.get(self.modules.controllers.get(self.cls, self.cls), "")
        own = field_of(self._settings, "path") if isinstance(self._settings, Obj) else self._settings
        return [
            join(join(module_prefix, start), end)
            for start, _ in spellings(own or NO_PREFIX)
            for end, _ in spellings(written or NO_PREFIX)
        ]


class Nest(Framework):
    markers = (b"@nestjs/",)
    trigger = re.compile(
        rb"NestFactory\.create[(<]|\.(?:setGlobalPrefix|enableVersioning|useGlobalGuards)\(|registerAs[(<]"
    )

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._applications: list[Application] = []
        self._classes: list[Class] = []
        self._uses: dict[Class, Function] = {}
        self._settings = Settings(language)
        self._guards = NestGuards(self.ev)

    def wants(self, file: SourceFile) -> bool:
        is_controller = b"Controller" in file.source and occurs(CONTROLLER, file.source)
        return is_controller or b"APP_GUARD" in file.source or super().wants(file)

    def on_project_call(self, call: Call) -> Value | None:
        cls = restore_compiled(call) if call.name == "__decorate" and call.held else None
        if cls and len(call.held) == 2 and cls not in self._classes:
            self._classes.append(cls)
        return cls

    def on_call(self, call: Call) -> Value | None:
        if call.name == "__decorate":
            return self.on_project_call(call)
        if call.symbol == "@nestjs/core.NestFactory.create":
            self._applications.append(Application(call.argument(0), call.context))
            return self._applications[-1]
        if call.symbol == "@nestjs/passport.AuthGuard()":
            return PassportGuard(self.ev, call.callee)
        if call.symbol == "@nestjs/config.registerAs":
            self._settings.sections[string(call.argument(0)) or ""] = call.argument(1)
        return Reflector() if call.symbol == "@nestjs/core.Reflector" else None

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        services = {"@nestjs/core.Reflector": Reflector(), "@nestjs/config.ConfigService": self._settings}
        return services.get(kind.path) if isinstance(kind, Symbol) else None

    def on_class(self, cls: Class) -> None:
        if cls.definition.annotations:
            self._classes.append(cls)

    def finish(self) -> None:
        # An application that is made only to read its settings gives way to the later one of the same module.
        by_root = {one.root: one for one in self._applications if not one.context.stale}
        applications = list(by_root.values()) or [Application()]
        graphs = {application: Modules(self.ev, application.root) for application in applications}
        if applications[0].root is None:
            for cls in list(self._classes):
                graphs[applications[0]].visit(cls)
        for cls in list(self._classes):
            with self.ev.guarded(Context(), cls.module.file, cls.definition.line):
                listing = [application for application, modules in graphs.items() if cls in modules.controllers]
                for application in listing or [self._nearest(applications, cls)]:
                    self._read_controller(cls, application, graphs[application])

    def _nearest(self, applications: list[Application], cls: Class) -> Application:
        """For a controller whose module could not be followed."""
        app_of = self.scan.project.app_of
        homes = {one: app_of(place_of(one.root).file) for one in applications if isinstance(one.root, Class)}
        return next((one for one, home in homes.items() if home == app_of(place_of(cls).file)), applications[0])

    def _read_controller(self, cls: Class, application: Application, modules: Modules) -> None:
        if not any(ir.last_name(node).endswith("Controller") for node in cls.definition.annotations):
            return
        shared = [
            one
            for owner in reversed(cls.lineage())
            for one in decorators(self.ev, owner.definition.annotations, owner.scope)
        ]
        if not any(one.name == "Controller" for one in shared):
            return
        home = application.root if isinstance(application.root, Class) else cls
        router = Router(self.scan, NEST, place_of(home))
        controller = Controller(cls, shared, application, modules)
        for method in self.ev.methods(cls):
            own = decorators(self.ev, method.definition.annotations, method.scope)
            for mapping in [one for one in own if one.name in ROUTE_DECORATORS]:
                for route in self._routes(controller, method, own, mapping):
                    router.add(route)

    def _routes(
        self, controller: Controller, method: Function, own: list[Annotation], mapping: Annotation
    ) -> Iterator[Route]:
        verb, place = ROUTE_DECORATORS[mapping.name], mapping.call.place
        used = [*controller.guards, *arguments_of(own, "UseGuards")]
        guards = self._guards.middleware(used, own, controller.decorators, place)
        paths = controller.paths(mapping.call.argument(0))
        if not paths:
            self.scan.project.skip(place.file, "a route whose path is computed", place.line)
        for path in paths:
            bindings = [one for one in controller.modules.bindings if one.covers(controller.cls, verb, path)]
            bound = [self._middleware(value, place) for binding in bindings for value in binding.middleware]
            mounted = controller.application.mounted(path, next(iter(arguments_of(own, "Version")), controller.version))
            yield Route([verb], mounted, place, method, guards + bound, partial(self._describe, method))

    def _middleware(self, value: Value, place: SourceLocation) -> Middleware:
        function = self.ev.find(self.ev.speculator.instance_of(value), "use") if isinstance(value, Class) else value
        if isinstance(function, Function) and isinstance(value, Class):
            # One value for all its routes, so that it is tried once.
            function = self._uses.setdefault(value, replace(function, name=value.name))
        return Middleware(function, place, dialect=EXPRESS, shared=True)

    def _describe(self, method: Function, endpoint: Endpoint) -> None:
        for parameter in method.definition.parameters:
            for one in decorators(self.ev, parameter.annotations, method.scope):
                if one.name == "UploadedFile":
                    add_read_fields(endpoint, "file", {parameter.name: {}})
                elif one.name in PARTS:
                    self._declare(endpoint, PARTS[one.name], one.call, parameter, method)

    def _declare(self, endpoint: Endpoint, part: Part, call: Call, parameter: ir.Variable, method: Function) -> None:
        schemas = self.scan.schemas
        schema = schemas.of(self.ev.evaluate(parameter.type, method.scope)) if parameter.type else {}
        pipes = [argument for argument in call.arguments if not isinstance(argument, Const)]
        given = [held for pipe in pipes if isinstance(pipe, Obj) for _, held in pipe.entries()]
        schema = next(filter(None, map(schemas.declared_by, given)), schema)
        schema = next((PIPES[pipe.name] for pipe in pipes if pipe.name in PIPES), schema)
        name = string(call.argument(0))
        if name is None:
            declare(schemas, endpoint, part, schema or {"type": "object"})
        else:
            add_read_fields(endpoint, part, {name: schema})
