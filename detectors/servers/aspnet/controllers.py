"""Finds controllers and the routes of their actions, by attributes or by convention."""

from collections.abc import Iterator, Sequence
from itertools import product

from detectors.engine import ir
from detectors.engine.call import Annotation
from detectors.engine.declarations import argument_of, is_concrete, methods_of, named, place_of
from detectors.engine.text import string
from detectors.engine.values import Class, Function, Items, Value
from detectors.framework import Scan
from detectors.routing.paths import join
from detectors.routing.routers import HTTP_METHODS
from detectors.schemas.naming import kebab_case
from detectors.servers.aspnet.actions import Action
from detectors.servers.aspnet.attributes import attributes_of
from detectors.servers.aspnet.conventions import Conventions
from detectors.servers.aspnet.templates import with_tokens
from detectors.servers.verbs import methods_in

VERBS = {"Http" + verb.title(): verb for verb in HTTP_METHODS}
ROUTES = ("Route", "RoutePrefix")
NOT_ACTIONS = ("OnAction", "OnResult", "OnException", "Dispose", "ToString", "Equals", "GetHashCode")


def is_controller(cls: Class) -> bool:
    if not is_concrete(cls) or cls.definition.type_parameters:
        return False
    lineage = cls.lineage()
    marks = {ir.last_name(node) for owner in lineage for node in owner.definition.annotations}
    inherits = any(base.name.endswith(("Controller", "ControllerBase")) for base in cls.library_bases())
    has_routes = any(ir.last_name(node) in VERBS for method in cls.definition.methods for node in method.annotations)
    is_named = cls.name.endswith("Controller") and ("Route" in marks or (bool(cls.library_bases()) and has_routes))
    is_marked = inherits or is_named or not marks.isdisjoint(("ApiController", "Controller"))
    return (is_marked or (has_routes and bool(cls.bases))) and "NonController" not in marks


class Controller:
    def __init__(self, scan: Scan, cls: Class, conventions: Conventions) -> None:
        self._scan = scan
        self._cls = cls
        self._conventions = conventions
        self._shared = [attributes_of(scan.ev, owner) for owner in cls.lineage()]
        # The parts of a partial class are one level.
        parts = sum(owner.name == cls.name for owner in cls.lineage())
        self._shared[:parts] = [[mark for marks in self._shared[:parts] for mark in marks]]

    def actions(self) -> Iterator[Action]:
        for versions in methods_of(self._cls):
            handler = versions[0]
            definition = handler.definition
            if "public" not in definition.modifiers or definition.kind == "static":
                continue
            in_classes = [one for one in versions if one.owner and one.owner.definition.kind == "class"]
            own = [attributes_of(self._scan.ev, one) for one in in_classes]
            if not own or handler.name.startswith(NOT_ACTIONS) or any(named(marks, "NonAction") for marks in own):
                continue
            levels = [self._conventions.marks, *reversed(self._shared), *reversed(own)]
            for method, template in self._routes(handler, own):
                yield Action(method, template, place_of(handler), handler, levels, self._cls)

    def _routes(self, handler: Function, own: list[list[Annotation]]) -> Iterator[tuple[str, str]]:
        tokens = self._tokens(handler, [mark for marks in (*own, *self._shared) for mark in marks])
        outer = next(filter(None, (named(marks, *ROUTES) for marks in self._shared)), [])
        inner = next(filter(None, (named(marks, "Route", "AcceptVerbs", *VERBS) for marks in own)), [])
        templates = [_template(one) for one in (*outer, *inner)]
        if any(template and string(template) is None for template in templates):
            self._scan.project.skip(place_of(handler).file, "a route whose path is computed", handler.definition.line)
            return
        prefixes: Sequence[str | None] = [string(_template(one)) or "" for one in outer]
        for prefix, (method, path) in product(prefixes or [None], _selectors(inner, self._default_method(handler))):
            if prefix is None and path is None:
                parameters = {one.name.lower() for one in handler.definition.parameters}
                template = self._conventions.template_for(tokens, parameters)
            elif path and path.startswith(("/", "~/")):
                template = path.removeprefix("~")
            else:
                template = join(self._conventions.prefix, join((prefix or "").removeprefix("~"), path or ""))
            if template is not None:
                yield method, with_tokens(template, self._spelled(tokens))
            elif not self._conventions.patterns and inner:
                self._scan.project.skip(place_of(handler).file, "actions that no route attribute or pattern reaches")

    def _tokens(self, handler: Function, marks: list[Annotation]) -> dict[str, str]:
        return {
            "controller": string(argument_of(marks, "ControllerName")) or self._cls.name.removesuffix("Controller"),
            "action": string(argument_of(marks, "ActionName")) or handler.name.removesuffix("Async"),
            "area": string(argument_of(marks, "Area")) or "",
        }

    def _spelled(self, tokens: dict[str, str]) -> dict[str, str]:
        if not self._conventions.kebab_case:
            return tokens
        return {name: kebab_case(value) for name, value in tokens.items()}

    def _default_method(self, handler: Function) -> str:
        """Web API 2 takes it from the action's name."""
        if all(base.name != "ApiController" for base in self._cls.library_bases()):
            return "ANY"
        return next((verb for verb in HTTP_METHODS if handler.name.upper().startswith(verb)), "POST")


def _template(mark: Annotation) -> Value | None:
    return mark.call.argument(None if mark.name == "AcceptVerbs" else 0, "template", "Template", "Route")


def _selectors(marks: list[Annotation], default_method: str) -> list[tuple[str, str | None]]:
    """A verb with no template applies to the action's `[Route]`s, if it has any."""
    found: list[tuple[str, str | None]] = []
    bare: list[str] = []
    for mark in named(marks, "AcceptVerbs", *VERBS):
        methods = [VERBS[mark.name]] if mark.name in VERBS else methods_in(Items(mark.call.arguments))
        path = string(_template(mark))
        if path is None:
            bare += methods
        else:
            found += [(method, path) for method in methods]
    paths = [string(_template(one)) for one in named(marks, "Route")]
    if paths or bare or not found:
        found += product(bare or [default_method], paths or [None])
    return found
