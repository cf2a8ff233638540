"""Where a line of `routes.rb` stands: under which path, module and resource."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from detectors.engine.builtins import map_text
from detectors.engine.reading import field_of, flatten, made_by
from detectors.engine.text import concatenate, spell, string
from detectors.engine.values import FALSE, TRUE, Obj, Value
from detectors.routing import paths, resources
from detectors.routing.routers import NO_PREFIX, Middleware

Options = Mapping[str, Value]
Level = Literal["", "resource", "collection", "member", "new", "nested"]
# The options of a scope that its routes and resources take as their own.
INHERITED = ("only", "except", "via", "to", "action", "param", "path_names", "format")


def below(path: Value, segment: Value | str) -> Value:
    return concatenate([path, "/", segment])


@dataclass(frozen=True)
class Resource:
    path: Value
    name: str
    parameter: str
    is_single: bool
    is_shallow: bool


@dataclass(frozen=True)
class Position:
    path: Value = NO_PREFIX
    shallow_path: Value = NO_PREFIX
    module: str = ""
    controller: str = ""
    resource: Resource | None = None
    level: Level = ""
    shallow: bool = False
    options: Options = field(default_factory=dict)
    rules: Mapping[str, str] = field(default_factory=dict)
    middleware: tuple[Middleware, ...] = ()
    conditions: int = 0
    """How many tests a request must pass to be routed here. One that fails may find another route of this path."""

    def scoped(self, options: Options) -> Position:
        inner = self.constrained(options)
        if path := options.get("path"):
            inner = replace(inner, path=below(self.path, path))
        if shallow_path := options.get("shallow_path") or (path if self.level != "nested" else None):
            inner = replace(inner, shallow_path=below(self.shallow_path, shallow_path))
        return replace(
            inner,
            module=paths.join(self.module, string(options.get("module")) or ""),
            controller=string(options.get("controller")) or self.controller,
            shallow=options["shallow"] != FALSE if "shallow" in options else self.shallow,
            options={**self.options, **{name: options[name] for name in INHERITED if name in options}},
        )

    def constrained(self, options: Options) -> Position:
        given = options.get("constraints")
        written = {**options, **dict(given.entries() if isinstance(given, Obj) else ())}
        rules = {name: rule for name, value in written.items() if (rule := _regex_source(value))}
        is_tested = given is not None and not (isinstance(given, Obj) and given.fields.keys() <= rules.keys())
        return replace(self, rules={**self.rules, **rules}, conditions=self.conditions + is_tested)

    def at(self, level: str) -> Position:
        """Inside a resource's `member`, `collection` or `new` block, or where its children are."""
        resource = self.resource
        if resource is None:
            return self
        collection = below(self.path, resource.path)
        one = below(self.shallow_path, resource.path) if resource.is_shallow else collection
        if level == "collection":
            return replace(self, level="collection", path=collection)
        if level == "new":
            return replace(self, level="new", path=below(collection, self.page("new")))
        name = resource.parameter if level == "member" else f"{resources.singular(resource.name)}_{resource.parameter}"
        rules = {name: self.rules.get(resource.parameter, ""), **self.rules}
        path = collection if resource.is_single else below(one, f":{name}")
        return replace(self, level="member" if level == "member" else "nested", path=path, rules=rules)

    def for_children(self) -> Position:
        """What stands directly in a resource's block is nested under one of its objects."""
        return self.at("nested") if self.level == "resource" else self

    def page(self, action: str) -> str:
        return string(field_of(self.options.get("path_names"), action)) or action

    def full_path(self, segment: Value | str) -> Value:
        path = below(self.path, segment)
        if self.options.get("format") == TRUE and ":format" not in spell(path):
            path = concatenate([map_text(path, lambda text: text.rstrip("/")), ".:format"])
        return resources.with_rules(map_text(path, _tidied), self.rules)

    def target(self, written: Value, options: Options) -> tuple[str, str]:
        """The controller's path and the action. Both are empty for a redirect or a Rack application."""
        to, name = string(options.get("to")), spell(written).strip("/")
        if "to" in options and to is None:
            return "", ""
        controller, _, action = (to or "").rpartition("#")
        action = action or string(options.get("action")) or ""
        if not action and re.fullmatch(r"[\w-]+(/[\w-]+)+", name):
            controller, _, name = name.rpartition("/")
        controller = controller or string(options.get("controller")) or self.controller
        whole = controller if controller.startswith("/") else paths.join(self.module, controller)
        return whole.strip("/"), action or name.replace("-", "_")


def _tidied(path: str) -> str:
    path = re.sub(r"\(\.:\w+\)", "", path)
    return re.sub(r":(\w+)", r"{\1}", re.sub(r"/+\(/?", "(/", path))


def _regex_source(value: Value) -> str | None:
    made = made_by(value)
    return string(made.argument(0)) if made and made.symbol == "Regexp" else None


def options_of(arguments: list[Value]) -> dict[str, Value]:
    maps = [one for one in flatten(arguments[-1:]) if isinstance(one, Obj) and not one.cls]
    return {name: value for one in maps for name, value in one.entries()}
