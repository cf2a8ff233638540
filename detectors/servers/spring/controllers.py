"""Finds Spring's controllers and the mappings of their methods."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product

from detectors.engine import ir
from detectors.engine.call import Annotation, SourceLocation
from detectors.engine.declarations import is_concrete, methods_of, named, place_of
from detectors.engine.reading import flatten
from detectors.engine.text import strings
from detectors.engine.values import Class, Function, Value
from detectors.framework import Scan
from detectors.model import Endpoint
from detectors.routing.paths import join
from detectors.routing.routers import HTTP_METHODS
from detectors.servers.spring.annotations import annotations_of
from detectors.servers.spring.parameters import describe
from detectors.servers.verbs import methods_in

VERBS = {verb.title() + suffix: verb for verb in HTTP_METHODS for suffix in ("Mapping", "Exchange")}
MAPPINGS = (*VERBS, "RequestMapping", "HttpExchange")
CONTROLLERS = ("RestController", "Controller", "RepositoryRestController", "BasePathAwareController")
COMPONENTS = ("Component", "Service", "ResponseBody")


@dataclass
class Mapping:
    method: str
    path: str
    """It may still hold `${property}` placeholders."""
    place: SourceLocation
    handler: Value | None
    controller: Class | None = None
    marks: tuple[list[Annotation], ...] = ()
    """The annotations of the method and of those that it overrides, then of the classes."""
    describe: Callable[[Endpoint], None] | None = None
    sure: bool = True


def mappings_of(scan: Scan, cls: Class) -> Iterator[Mapping]:
    if not cls.definition.annotations or not is_concrete(cls):
        return
    own = annotations_of(scan.ev, cls)
    if not named(own, *CONTROLLERS, *COMPONENTS):
        return
    shared = [own, *(annotations_of(scan.ev, base) for base in cls.lineage()[1:])]
    outer = _nearest_mapping(shared)
    if not outer and not any(named(marks, *CONTROLLERS) for marks in shared):
        return
    for versions in methods_of(cls):
        marks = [annotations_of(scan.ev, one) for one in versions]
        if inner := _nearest_mapping(marks):
            yield from _combined(scan, cls, versions, [one for one in (outer, inner) if one], (*marks, *shared))
        elif _is_generated_elsewhere(cls, versions):
            scan.project.skip(place_of(cls).file, "its routes are in an interface that is not in the source tree")


def _nearest_mapping(levels: list[list[Annotation]]) -> Annotation | None:
    return next((one for marks in levels for one in named(marks, *MAPPINGS)), None)


def _is_generated_elsewhere(cls: Class, versions: list[Function]) -> bool:
    """As when a build writes `PetsApi` from an OpenAPI file."""
    returned = ir.last_name(versions[0].definition.returns or ir.NULL)
    is_handler = len(versions) == 1 and returned in ("ResponseEntity", "Mono")
    return is_handler and any(base.name.endswith("Api") for base in cls.library_bases())


def _combined(
    scan: Scan, cls: Class, versions: list[Function], mappings: list[Annotation], marks: tuple[list[Annotation], ...]
) -> Iterator[Mapping]:
    handler, mapping = versions[0], mappings[-1]
    is_here = mapping.call.place.file == place_of(handler).file and mapping.call.place.line
    place = mapping.call.place if is_here else place_of(handler)
    paths = [_paths(one) for one in mappings]
    if not all(paths):
        scan.project.skip(place.file, "a route whose path is computed", place.line)
    methods = [method for one in mappings for method in _methods(one)] or ["ANY"]
    details = partial(describe, scan, cls, versions, mappings)
    for method, parts in product(methods, product(*paths)):
        yield Mapping(method, reduce(join, parts), place, handler, cls, marks, details)


def _paths(mapping: Annotation) -> list[str]:
    """Empty if one of them is not known."""
    call = mapping.call
    given = list(flatten([call.argument(None, "value", "path", "url"), *call.arguments]))
    paths = [path for one in given for path in strings(one)]
    return (paths or [""]) if len(paths) == len(given) else []


def _methods(mapping: Annotation) -> list[str]:
    return [VERBS[mapping.name]] if mapping.name in VERBS else methods_in(mapping.call.argument(None, "method"))
