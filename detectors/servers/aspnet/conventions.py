"""What an application's start-up code says about all its controllers."""

import re
from dataclasses import dataclass, field

from detectors.engine.call import Annotation, Call
from detectors.engine.declarations import named
from detectors.engine.reading import class_of, made_by
from detectors.engine.text import plain, string
from detectors.engine.values import Obj, Value

WITH_PATTERN = {"MapControllerRoute", "MapAreaControllerRoute", "MapRoute", "MapAreaRoute", "MapHttpRoute"}
WITH_DEFAULT_PATTERN = {"MapDefaultControllerRoute", "UseMvcWithDefaultRoute"}
CONTROLLER_MAPS = {"MapControllers"} | WITH_PATTERN | WITH_DEFAULT_PATTERN
DEFAULT_PATTERN = "{controller=Home}/{action=Index}/{id?}"
OPTIONAL = re.compile(r"/?\{(\w+)[^{}]*\?\}")
KEBAB_CASE = re.compile("Slug|Kebab|Dash|Hyphen|Spinal")


@dataclass
class Conventions:
    patterns: list[Call] = field(default_factory=list)
    prefix: str = ""
    kebab_case: bool = False
    marks: list[Annotation] = field(default_factory=list)
    may_be_open: bool = False
    """Whether authorization can be switched off for all of them, as it often is in development."""

    @classmethod
    def from_maps(cls, maps: list[tuple[Call, list[Annotation]]]) -> "Conventions":
        """From the calls that map controllers, each with the conventions chained to it."""
        chained = [marks for _, marks in maps]
        return cls(
            patterns=[call for call, _ in maps if call.name != "MapControllers"],
            marks=list(chained[0]) if chained and all(chained) else [],
            may_be_open=any(named(marks, "AllowAnonymous") for marks in chained),
        )

    def add(self, added: Value | None, *, is_certain: bool) -> None:
        """A global filter or convention."""
        if "Prefix" in _class_name(added):
            self.prefix = _first_string(added)
        made = made_by(added)
        if made is None:
            return
        if made.name == "RouteTokenTransformerConvention":
            self.kebab_case = KEBAB_CASE.search(_class_name(made.argument(0))) is not None
        elif made.name == "AllowAnonymousFilter":
            self.may_be_open = True
        elif made.name == "AuthorizeFilter" and is_certain:
            self.marks.append(Annotation(made.name, made))

    def template_for(self, tokens: dict[str, str], parameters: set[str]) -> str | None:
        """The first pattern that reaches an action, without the optional parameters that it does not take."""
        for call in self.patterns:
            pattern, defaults = _pattern(call)
            fixed = {name: value for name, value in tokens.items() if "{" + name not in pattern}
            if call.name == "MapHttpRoute":
                # Web API 2 picks the action by the request's method and parameters.
                fixed.pop("action", None)
                pattern = pattern.replace("{id}", "{id?}")
            is_reached = all(str(defaults.get(name, "")).lower() == value.lower() for name, value in fixed.items())
            if is_reached and (tokens["area"] or "{area" not in pattern):
                return OPTIONAL.sub(lambda found: found[0] if found[1].lower() in parameters else "", pattern)
        return None


def _pattern(call: Call) -> tuple[str, dict[str, object]]:
    """With its defaults."""
    if call.name in WITH_DEFAULT_PATTERN:
        return DEFAULT_PATTERN, {}
    position = 2 if "Area" in call.name else 1
    defaults = plain(call.argument(position + 1, "defaults"))
    area = {"area": string(call.argument(1, "areaName"))} if "Area" in call.name else {}
    pattern = string(call.argument(position, "pattern", "template", "routeTemplate")) or ""
    return pattern, (defaults if isinstance(defaults, dict) else {}) | area


def _class_name(value: Value | None) -> str:
    return cls.name if (cls := class_of(value)) else ""


def _first_string(convention: Value | None) -> str:
    """That an object was made with, as in `new RoutePrefixConvention(new RouteAttribute("api"))`."""
    pending = [value for _, value in convention.entries()] if isinstance(convention, Obj) else []
    for value in pending:
        if text := string(value):
            return text
        if made := made_by(value):
            pending += made.arguments
    return ""
