"""Spring MVC and WebFlux, in Java and Kotlin."""

import re
from functools import cached_property

from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.declarations import classes_in
from detectors.engine.scope import Module
from detectors.engine.values import Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import SourceFile
from detectors.servers.annotated.hosts import Hosts
from detectors.servers.spring.application import Application, is_combined_prefix
from detectors.servers.spring.controllers import mappings_of
from detectors.servers.spring.functional import RouterFunctions
from detectors.servers.spring.properties import SETTINGS_FILE
from detectors.servers.spring.security.settings import Security

CONTROLLER = re.compile(rb"@[\w.]*(?:Controller|Mapping)\b")
ENTRY = re.compile(rb"Spring(?:BootApplication\b|Application\.run\()")
CONFIGURATION_SIGNS = (b"HttpSecurity", b"WebSecurity", b"MethodSecurity", b"addPathPrefix", b"RequestMappingInfo")


class Spring(Framework):
    markers = (b"org.springframework", b"@RestController", b"@RequestMapping")
    trigger = re.compile(rb"addPathPrefix\(|RequestMappingInfo\s{0,40}\.paths\(|RouterFunction<|outer \{")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        # Java and Kotlin make up one application, so the first language's instance reads both.
        self._main: Spring = next((one for one in self.ev.frameworks if isinstance(one, Spring)), self)
        self._modules: list[Module] = []
        self._functions = RouterFunctions(self.ev)
        self._prefix_calls: list[Call] = []
        self._applications: dict[str, Application] = {}
        self._security: Security | None = None

    def wants(self, file: SourceFile) -> bool:
        source = file.source
        if b"org.springframework.web" in source and (b"RouterFunction" in source or b"outer {" in source):
            return True
        return CONTROLLER.search(source) is not None or any(sign in source for sign in CONFIGURATION_SIGNS)

    def on_module(self, module: Module) -> None:
        self._main._modules.append(module)

    def on_call(self, call: Call) -> Value | None:
        if self._main is not self:
            return self._main.on_call(call)
        if self._security and (chain := self._security.running):
            return chain.on_bare_call(call) if call.receiver is None else None
        if call.name == "addPathPrefix" or is_combined_prefix(call):
            self._prefix_calls.append(call)
        return self._functions.on_call(call)

    def finish(self) -> None:
        for module in self._modules:
            for application in self._applications_of(module.file.path):
                self._security = application.security
                with self.ev.guarded(Context(), module.file):
                    for cls in classes_in(self.ev, module):
                        application.mappings += mappings_of(self.scan, cls)
                        application.security.read(cls)
        for mapping in self._functions.mappings():
            for application in self._applications_of(mapping.place.file):
                application.mappings.append(mapping)
        self._security = None
        self.ev.speculator.run()  # nested classes have only now been defined
        for call in self._prefix_calls:
            if not call.context.stale:
                for application in self._applications_of(call.place.file):
                    application.prefix_calls.append(call)
        for application in self._applications.values():
            application.add_routes()

    def _applications_of(self, path: str) -> list[Application]:
        project, hosts = self.scan.project, self._hosts.of(path)
        for host in hosts:
            if host not in self._applications:
                own = self._paths_by_host[host]
                files = [project.files[one] for one in own if one in project.files]
                settings = [one for one in own if one not in project.files and project.app_of(one) == host]
                home = self._hosts.home(host, SourceLocation(path, 1))
                self._applications[host] = Application(self.scan, home, files, settings)
        return [self._applications[host] for host in hosts]

    @cached_property
    def _files(self) -> list[SourceFile]:
        return [file for one in self.ev.frameworks if isinstance(one, Spring) for file in one.language.files]

    @cached_property
    def _paths_by_host(self) -> dict[str, list[str]]:
        """Source and settings files."""
        settings = self.scan.project.named(SETTINGS_FILE.pattern)
        return self._hosts.grouped([*(file.path for file in self._files), *settings])

    @cached_property
    def _hosts(self) -> Hosts:
        return Hosts(self.scan.project, [file.path for file in self._files if ENTRY.search(file.source)])
