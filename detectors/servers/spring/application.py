"""One Spring application: its routes, with the prefixes and the guards that its configuration gives them."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import source_of
from detectors.engine.reading import chain, flatten, made_by
from detectors.engine.text import string
from detectors.engine.values import Const, Function, Unknown, Value
from detectors.framework import Scan
from detectors.model import Guard
from detectors.project import SourceFile
from detectors.routing.paths import join
from detectors.routing.routers import Dialect, Route, Router
from detectors.servers.annotated.access import DEMANDING, as_middleware
from detectors.servers.spring.controllers import Mapping
from detectors.servers.spring.properties import Properties, is_unresolved
from detectors.servers.spring.security.methods import Hierarchy, method_guards
from detectors.servers.spring.security.settings import Security

CLASS_LITERAL = re.compile(r"(\w+)(?:\.|::)class\b")
SPRING = Dialect(
    "Spring",
    inputs={"HttpServletRequest.getParameter": "query", "ServerRequest.queryParam": "query"},
    trailing_slash=True,
    binds_parameters=True,
)
CONTEXT_PATH = ("server.servlet.context-path", "server.context-path", "spring.webflux.base-path")
SERVLET_PATH = "spring.mvc.servlet.path"


class Application:
    def __init__(self, scan: Scan, home: SourceLocation, files: list[SourceFile], settings: list[str]) -> None:
        self._scan = scan
        self._home = home
        self._properties = Properties(scan.project, settings)
        self._hierarchy = Hierarchy(files)
        self.security = Security(scan.ev, self._properties, files)
        self.mappings: list[Mapping] = []
        self.prefix_calls: list[Call] = []
        """Calls of `addPathPrefix`."""

    def add_routes(self) -> None:
        base = join(self._setting(*CONTEXT_PATH), self._setting(SERVLET_PATH))
        router = Router(self._scan, SPRING, self._home, Const(base))
        router.is_app = True
        self.security.paths = [self._path(mapping) for mapping in self.mappings]
        for mapping, path in zip(self.mappings, self.security.paths, strict=True):
            place = mapping.place
            if is_unresolved(path):
                self._scan.project.skip(place.file, f"a route whose path is a setting: {path}", place.line)
                continue
            middleware = as_middleware(self._guards(mapping, path), place)
            route = Route([mapping.method], Const(path), place, mapping.handler, middleware, mapping.describe)
            route.sure = mapping.sure
            router.add(route)

    def _setting(self, *keys: str) -> str:
        """A prefix that only the environment sets is part of the base URL."""
        value = self._properties.expand(self._properties.get(*keys) or "")
        return "" if "${" in value or "@" in value else value.rstrip("/")

    def _path(self, mapping: Mapping) -> str:
        prefixes = [string(call.argument(0)) for call in self.prefix_calls if _is_chosen(mapping, call)]
        return self._properties.expand(join(next(iter(prefixes), None) or "", mapping.path))

    def _guards(self, mapping: Mapping, path: str) -> list[Guard]:
        """A method's `permitAll()` does not lift what the filter chain demands."""
        outer = replace(self.security.guard(mapping.method, path), indirect=True)
        inner = method_guards(mapping.marks) if self.security.checks_methods else []
        demands = [one for one in inner if one.access != "public"]
        if outer.access == "public" and demands:
            # An annotation that could not be read may still refuse.
            outer = Guard()
        is_open = outer.access not in DEMANDING and not demands
        return [self._hierarchy.applied(one) for one in (outer, *(inner if is_open else demands))]


def is_combined_prefix(call: Call) -> bool:
    """`RequestMappingInfo.paths(prefix)` in a handler mapping of the project's own, which combines it with others."""
    owner = call.scope.owner
    return call.symbol.endswith("RequestMappingInfo.paths") and owner is not None and b".combine(" in source_of(owner)


def _is_chosen(mapping: Mapping, prefix_call: Call) -> bool:
    """Whether a prefix is for a controller: by the annotations and packages that the code choosing them names."""
    if mapping.controller is None:
        return False
    header = mapping.controller.module.file.source.partition(b"import")[0]
    kinds = {mark.name for level in mapping.marks for mark in level}
    if "RestController" in kinds:
        kinds.add("Controller")
    kinds |= {one.name for one in mapping.controller.lineage()}
    if is_combined_prefix(prefix_call):
        tested = CLASS_LITERAL.findall(source_of(prefix_call.scope.owner).decode("utf-8", "replace"))
        kinds |= {ir.last_name(node) for node in mapping.controller.definition.annotations}
        return not kinds.isdisjoint(tested)

    def fits(named: Value) -> bool:
        package = string(named)
        return named.name in kinds if package is None else package.encode() in header

    predicate = prefix_call.argument(1)
    return predicate is not None and all(map(fits, _named_in(predicate)))


def _named_in(predicate: Value) -> Iterator[Value]:
    if isinstance(predicate, Function):
        ev = predicate.scope.module.language.ev
        yield from _named_in(ev.call(predicate, [Unknown()]))
    for step in chain(predicate):
        for argument in flatten(step.arguments):
            yield from _named_in(argument) if made_by(argument) else [argument]
