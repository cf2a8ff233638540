"""What `Route::...` calls say. They are kept as they are until every file has run, since each may be added to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import flatten
from detectors.engine.text import concatenate, string, strings
from detectors.engine.values import TRUE, Const, Items, Model, Value
from detectors.languages.php.standard import entries, values
from detectors.routing.routers import NO_PREFIX

NAMED_RULES = {"whereNumber": "int", "whereUuid": "uuid"}


class Named(NamedTuple):
    """A middleware as a route names it: `auth:api`, a class or a closure."""

    value: Value
    place: SourceLocation
    options: dict[str, Value]
    """`only` and `except`, for the actions of a resource or a controller."""


def named(given: list[Value], place: SourceLocation, options: dict[str, Value] | None = None) -> list[Named]:
    listed = flatten(value for array in given for value in values(array))
    return [Named(value, place, {} if options is None else options) for value in listed]


@dataclass(eq=False)
class Attributes:
    """What a group hands down, and what is chained to a route."""

    outer: Attributes | None = None
    prefix: Value = NO_PREFIX
    middleware: list[Named] = field(default_factory=list)
    excluded: list[Named] = field(default_factory=list)
    rules: dict[str, str] = field(default_factory=dict)
    options: dict[str, Value] = field(default_factory=dict)

    def set(self, name: str, given: list[Value], place: SourceLocation) -> None:
        if name == "prefix" and given:
            self.prefix = given[0]
        elif name in ("middleware", "middlewareFor"):
            only = {"only": given.pop(0)} if name == "middlewareFor" and given else None
            self.middleware += named(given, place, only)
        elif name in ("withoutMiddleware", "excluded_middleware", "withoutMiddlewareFor"):
            only = {"only": given.pop(0)} if name == "withoutMiddlewareFor" and given else None
            self.excluded += named(given, place, only)
        elif name == "can" and given:
            self.middleware += named([concatenate(["can:", given[0]])], place)
        elif name.startswith("where") and given:
            self.rules |= _rules(name, given)
        elif name in ("only", "except"):
            self.options[name] = Items([value for array in given for value in values(array)])
        else:
            self.options[name] = given[0] if given else TRUE

    def update(self, array: Value | None, place: SourceLocation) -> None:
        for name, value in entries(array):
            self.set(name, [value], place)

    def lineage(self) -> list[Attributes]:
        """Outermost first."""
        return [*(self.outer.lineage() if self.outer else ()), self]


def _rules(method: str, given: list[Value]) -> dict[str, str]:
    if method in NAMED_RULES:
        return dict.fromkeys(strings(given[0]), NAMED_RULES[method])
    if given[1:]:
        return dict.fromkeys(strings(given[0]), "|".join(strings(given[1])))
    return {name: string(rule) or "" for name, rule in entries(given[0])}


@dataclass(eq=False)
class Declaration(Model):
    """A route or a resource."""

    kind: str
    """The method that made it, such as `get` or `apiResource`."""
    methods: list[str]
    path: Value
    action: Value | None
    attributes: Attributes
    call: Call

    live = False

    def invoke(self, method: str, call: Call) -> Value:
        if method == "parameter":
            self.attributes.options[f"parameter {string(call.argument(0))}"] = call.argument(1) or Const("")
        else:
            self.attributes.set(method, call.arguments, call.place)
        return self
