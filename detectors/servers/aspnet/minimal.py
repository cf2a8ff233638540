"""Minimal APIs: the application, its groups and their endpoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from detectors.engine.call import Annotation, Call, SourceLocation
from detectors.engine.declarations import source_of
from detectors.engine.reading import flatten
from detectors.engine.text import strings
from detectors.engine.values import MAX_ALTERNATIVES, NONE, Class, Const, Function, Model, Obj, Value
from detectors.framework import Scan
from detectors.languages.csharp import call_extension
from detectors.routing.paths import join
from detectors.routing.resolve import spellings
from detectors.routing.routers import HTTP_METHODS, NO_PREFIX
from detectors.servers.aspnet.actions import Action
from detectors.servers.aspnet.attributes import attributes_of, metadata_of
from detectors.servers.aspnet.authorization import AUTHORIZING
from detectors.servers.aspnet.conventions import CONTROLLER_MAPS
from detectors.servers.verbs import methods_in

VERBS = {"Map" + verb.title(): verb for verb in HTTP_METHODS} | {"Map": "ANY", "MapMethods": ""}
MARKS = {"RequireAuthorization", "AllowAnonymous", "MapToApiVersion", "WithApiVersionSet"}
MARKS |= {"HasApiVersion", "HasDeprecatedApiVersion"}
# What `MapIdentityApi` adds, with the fields that each takes. Logging in needs them.
IDENTITY_API = {
    ("POST", "register"): ["email", "password"],
    ("POST", "login"): ["email", "password"],
    ("POST", "refresh"): ["refreshToken"],
    ("POST", "resendConfirmationEmail"): ["email"],
    ("POST", "forgotPassword"): ["email"],
    ("POST", "resetPassword"): ["email", "resetCode", "newPassword"],
    ("GET", "confirmEmail"): ["userId", "code"],
}


@dataclass
class Mapped:
    builder: Builder
    methods: list[str]
    place: SourceLocation
    handler: Function | None = None
    fields: Sequence[str] = ()


class Builder(Model):
    """The application, a group or an endpoint: something that conventions apply to."""

    def __init__(self, tree: Tree, parent: Builder | None, path: Value = NO_PREFIX) -> None:
        self._tree = tree
        self._ev = tree.scan.ev
        self.parent = parent
        self.path = path
        self.context = self._ev.context
        self.marks: list[Annotation] = []
        self.is_mounted = True
        self._branch = self._ev.journal

    def equals(self, other: Value) -> bool | None:
        return False if other == NONE else super().equals(other)

    def invoke(self, method: str, call: Call) -> Value | None:
        first = call.argument(0, "pattern", "prefix")
        if method in VERBS and first and not isinstance(first, Function):
            return self._map(method, first, call)
        if method == "MapGroup" and first and not isinstance(first, Model | Obj | Class):
            return Builder(self._tree, self, first)
        if method == "NewVersionedApi":
            return Builder(self._tree, self)
        if method in CONTROLLER_MAPS:
            self._tree.controller_maps.append((call, conventions := Builder(self._tree, self)))
            return conventions
        if method.startswith("Require") and "Permission" in method:
            # An extension of the project's own, which is run below as well.
            self._mark(method, call)
        if method in MARKS:
            self._mark(method, call)
        elif method == "WithMetadata":
            for mark in (mark for given in flatten(call.arguments) for mark in metadata_of(self._ev, given, call)):
                self._mark(mark.name, mark.call)
        elif method in ("UseEndpoints", "UseMvc") and isinstance(first, Function):
            self._ev.call(first, [self], at=call)
        elif method == "UsePathBase":
            self._tree.scan.inventory.base_paths += strings(first)
        else:
            return call_extension(call) or self._from_library(method, call)
        return self

    def _mark(self, method: str, call: Call) -> None:
        """A demand that is made under a condition may not be made."""
        is_conditional = self._ev.journal is not None and self._ev.journal is not self._branch
        if method not in AUTHORIZING or not is_conditional:
            self.marks.append(Annotation(method, call))

    def _map(self, method: str, path: Value, call: Call) -> Builder:
        endpoint = Builder(self._tree, self, path)
        handler = next((one for one in flatten([call.argument(-1, "handler")]) if isinstance(one, Function)), None)
        methods = [VERBS[method]] if VERBS[method] else methods_in(call.argument(1, "httpMethods"))
        # `Map` also starts a pipeline of middleware.
        if method != "Map" or (handler and b".Use" not in source_of(handler)):
            self._tree.endpoints.append(Mapped(endpoint, methods, _place(call, handler), handler))
        return endpoint

    def _from_library(self, method: str, call: Call) -> Builder:
        """What a library maps has conventions of its own, which must not reach the group."""
        mapped = Builder(self._tree, self) if method.startswith("Map") else self
        if method == "MapIdentityApi":
            for (verb, path), fields in IDENTITY_API.items():
                endpoint = Builder(self._tree, mapped, Const(path))
                self._tree.endpoints.append(Mapped(endpoint, [verb], call.place, fields=fields))
        return mapped

    def lineage(self) -> list[Builder]:
        """From the application down to this."""
        return [*self.parent.lineage(), self] if self.parent else [self]

    @property
    def is_stale(self) -> bool:
        return any(one.context.stale for one in self.lineage())


def _place(call: Call, handler: Function | None) -> SourceLocation:
    """Where the handler was named: here, or at the call of a wrapper that handed it down."""
    return next((outer.place for outer in call.context.stack if handler in outer.held), call.place)


class Tree:
    """All that an application's builders map."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.endpoints: list[Mapped] = []
        self.controller_maps: list[tuple[Call, Builder]] = []

    def actions(self) -> Iterator[Action]:
        for mapped in self.endpoints:
            if not mapped.builder.is_stale:
                yield from self._actions_of(mapped)

    def _actions_of(self, mapped: Mapped) -> Iterator[Action]:
        builders, place, handler = mapped.builder.lineage(), mapped.place, mapped.handler
        levels = [one.marks for one in builders]
        levels[-1] = levels[-1] + (attributes_of(self.scan.ev, handler) if handler else [])
        if not mapped.methods or not spellings(mapped.builder.path):
            self.scan.project.skip(place.file, "a route whose path or method is computed", place.line)
        for template, is_sure in _templates(builders):
            for method in mapped.methods:
                yield Action(method, template, place, handler, levels, is_sure=is_sure, fields=mapped.fields)


def _templates(builders: list[Builder]) -> list[tuple[str, bool]]:
    """With whether each is fully known."""
    found = [("", builders[0].is_mounted)]
    for builder in builders:
        parts = spellings(builder.path) or ([] if builder is builders[-1] else [("", False)])
        found = [(join(start, part), is_sure and is_known) for start, is_sure in found for part, is_known in parts]
    return found[:MAX_ALTERNATIVES]
