"""Ruby on Rails."""

import re
from dataclasses import replace

from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.reading import made_by
from detectors.engine.scope import Module
from detectors.engine.text import spell
from detectors.engine.values import FALSE, NONE, Class, Function, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.languages.ruby import Ruby
from detectors.model import Behavior, Endpoint
from detectors.routing.routers import Mount, Route, Router
from detectors.servers.rails.controllers import Controllers
from detectors.servers.rails.mapper import Drawn, Mapper
from detectors.servers.rails.parameters import RAILS
from detectors.servers.rails.scopes import Position

API_ONLY = re.compile(r"(?m)^\s*config\.api_only\s*=\s*true")


class Rails(Framework):
    markers = (b".routes.draw",)
    trigger = re.compile(rb"\.routes\.(?:draw|append|prepend)\b")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._mappers: dict[Class | str, tuple[Mapper, Module]] = {}
        """By engine, or by the folder of an application."""

    def on_call(self, call: Call) -> Value | None:
        if call.name == "test?" and call.receiver and call.receiver.name == "env":
            return FALSE  # what is drawn only for the test suite is not served
        routes, block = call.receiver, call.held[-1] if call.held else None
        is_route_set = isinstance(routes, Unknown) and routes.name == "routes"
        if call.name not in ("draw", "append", "prepend") or not is_route_set or not isinstance(block, Function):
            return None
        owner = getter.receiver if (getter := made_by(routes)) else None
        engine = owner if isinstance(owner, Class) and owner.name.endswith("Engine") else None
        key = engine or self.scan.project.app_of(call.place.file)
        if key not in self._mappers:
            self._mappers[key] = self._new_mapper(engine, call.place.file), call.scope.module
        mapper, _ = self._mappers[key]
        self.ev.call(replace(block, this=mapper), [], at=call)
        return NONE

    def _new_mapper(self, engine: Class | None, routes_file: str) -> Mapper:
        settings = self.scan.project.text(routes_file.rpartition("config/")[0] + "config/application.rb")
        is_isolated = engine is not None and b"isolate_namespace" in engine.module.file.source
        module = engine.name.rpartition("::")[0] if engine and is_isolated else ""
        return Mapper(self.scan, Position(module=module), api_only=API_ONLY.search(settings) is not None)

    def finish(self) -> None:
        controllers = Controllers(self.ev)
        routers = {
            key: Router(self.scan, RAILS, SourceLocation(module.file.path, 1))
            for key, (_, module) in self._mappers.items()
        }
        for key, (mapper, module) in self._mappers.items():
            router = routers[key]
            router.is_app = isinstance(key, str)
            # Of two routes for one path, the one that any request reaches tells who may call it.
            for drawn in sorted(mapper.drawn, key=lambda one: one.position.conditions):
                with self.ev.guarded(Context(), module.file, drawn.place.line):
                    router.add(self._route(drawn, controllers, module))
            for app, path, position, place in mapper.mounted:
                if isinstance(app, Class) and app in routers:
                    router.add(Mount(routers[app], path, list(position.middleware)))
                else:
                    self.scan.project.skip(place.file, f"the routes of the Rack application {app.name}", place.line)

    def _route(self, drawn: Drawn, controllers: Controllers, near: Module) -> Route:
        assert isinstance(self.language, Ruby)
        route = Route(drawn.methods, drawn.path, drawn.place, middleware=list(drawn.position.middleware))
        if not drawn.controller and drawn.action == "create" and spell(drawn.path).endswith("sign_in"):
            route.describe = _describe_login
        controller = self.language.constant(f"{drawn.controller}_controller", near) if drawn.controller else None
        if isinstance(controller, Class):
            route.handler = controllers.handler(controller, drawn.action)
            route.middleware += controllers.middleware(controller, drawn.action)
        return route


def _describe_login(endpoint: Endpoint) -> None:
    endpoint.behavior = Behavior(issues_credential=True, checks_password=True)
