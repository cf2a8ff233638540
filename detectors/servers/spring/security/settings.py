"""Runs an application's security configuration, and says what it asks of each route."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from msgspec.structs import replace

from detectors.engine.call import Annotation, Context, SourceLocation
from detectors.engine.declarations import argument_of, is_concrete, methods_of, named, source_of, type_name
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import unwrap
from detectors.engine.text import plain, string, strings
from detectors.engine.values import Class, Function, Unknown
from detectors.model import Guard
from detectors.project import SourceFile
from detectors.servers.annotated.access import any_of
from detectors.servers.spring.annotations import annotations_of
from detectors.servers.spring.beans import Beans
from detectors.servers.spring.properties import Properties
from detectors.servers.spring.security.chains import Chain, Rule
from detectors.servers.spring.security.matchers import EVERYTHING, Answer, Matcher, all_answer, any_answer, path_matches

BUILDERS = ("HttpSecurity", "ServerHttpSecurity", "WebSecurity")
# With the order that each has by default.
ADAPTERS = {"WebSecurityConfigurerAdapter": 100, "KeycloakWebSecurityConfigurerAdapter": 100}
ADAPTERS |= {"ResourceServerConfigurerAdapter": 3}
METHOD_SECURITY = ("EnableMethodSecurity", "EnableGlobalMethodSecurity", "EnableReactiveMethodSecurity")
ALWAYS_MET = ("ConditionalOnWebApplication", "ConditionalOnClass")
# Strings and comments match too, without the group, so that what they hold does not.
OPENING = re.compile(rb'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/|(\.permitAll\(\))', re.DOTALL)
LAST = sys.maxsize


@dataclass
class Placed:
    """A filter chain, among the application's others."""

    chain: Chain
    owner: Class
    order: int
    certain: bool
    switch: str = ""
    """The annotation by which a deployment may leave it out."""


class Security:
    def __init__(self, ev: Evaluator, properties: Properties, files: list[SourceFile]) -> None:
        self._ev = ev
        self._properties = properties
        self._beans = Beans(ev, properties)
        self._files = files
        self._chains: list[Placed] = []
        self._ignored: list[Rule] = []
        self._method_switches: list[bool] = []
        self.running: Chain | None = None
        self.paths: list[str] = []
        """Of all the application's routes."""
        self._is_served = cache(lambda pattern: any(path_matches(pattern, path) for path in self.paths))

    @property
    def checks_methods(self) -> bool:
        """Annotations that nothing enables are still intended, unlike those that a setting turns off."""
        return any(self._method_switches) or not self._method_switches

    def read(self, cls: Class) -> None:
        source = cls.module.file.source
        if b"Security" not in source or not is_concrete(cls):
            return
        shared = annotations_of(self._ev, cls)
        if named(shared, *METHOD_SECURITY):
            self._method_switches.append(self._is_active(shared) is not False)
        is_for_tests = "test" in strings(argument_of(shared, "Profile", "value"))
        if is_for_tests or not any(name.encode() in source for name in BUILDERS):
            return
        adapter = next((ADAPTERS[base.name] for base in cls.library_bases() if base.name in ADAPTERS), None)
        for method, *_ in methods_of(cls):
            own = annotations_of(self._ev, method)
            if named(own, "Bean") or (adapter and method.name == "configure"):
                self._run(cls, method, own + shared, adapter or LAST)

    def _run(self, cls: Class, method: Function, marks: list[Annotation], default_order: int) -> None:
        definition, chain = method.definition, Chain(self._ev, self._properties.expand)
        kinds = [type_name(one) for one in definition.parameters]
        is_customizer = b"WebSecurityCustomizer" in source_of(method)
        if not is_customizer and set(kinds).isdisjoint(BUILDERS):
            return
        arguments = [
            chain if type_name(one) in BUILDERS else self._beans.injected(one, method.scope) or Unknown(one.name)
            for one in definition.parameters
        ]
        bound = Function(definition, method.scope, self._beans.instance_of(cls), method.owner, name=method.name)
        self.running = chain
        with self._ev.guarded(Context(), cls.module.file, definition.line):
            result = self._ev.call(bound, arguments)
            if is_customizer and (customizer := unwrap(result)):
                self._ev.call(customizer, [chain])
        self.running = None
        self._ignored += chain.ignored
        if not is_customizer and "WebSecurity" not in kinds:
            self._place(chain, cls, marks, default_order)

    def _place(self, chain: Chain, cls: Class, marks: list[Annotation], default_order: int) -> None:
        given = argument_of(marks, "Order", "value")
        order = plain(given) if given else default_order
        if isinstance(order, int):
            self._chains.append(Placed(chain, cls, order, self._is_active(marks) is True, _switch_among(marks)))
        else:
            self._chains.append(Placed(chain, cls, -LAST, certain=False))
        self._chains.sort(key=lambda one: one.order)

    def _is_active(self, marks: list[Annotation]) -> Answer:
        """Whether a bean exists under the project's own settings."""
        return all_answer(map(self._is_met, marks))

    def _is_met(self, mark: Annotation) -> Answer:
        call = mark.call
        if mark.name == "Profile":
            active = self._properties.active_profiles
            profiles = strings(call.argument(0, "value"))
            return any(one[1:] not in active if one.startswith("!") else one in active for one in profiles)
        if mark.name != "ConditionalOnProperty":
            return None if mark.name.startswith("Conditional") and mark.name not in ALWAYS_MET else True
        prefix, wanted = string(call.argument(None, "prefix")), string(call.argument(None, "havingValue"))
        name = string(call.argument(0, "name", "value")) or ""
        setting = self._properties.get(f"{prefix.rstrip('.')}.{name}" if prefix else name)
        if setting is None:
            return plain(call.argument(None, "matchIfMissing")) is True
        return self._properties.expand(setting).lower() == (wanted or "true").lower()

    def guard(self, method: str, path: str) -> Guard:
        """The first chain and rule that match decide. Where that is in doubt, what all candidates demand does."""

        def takes_in(matchers: list[Matcher]) -> Answer:
            return any_answer(one.takes_in(method, path, self._is_served) for one in matchers)

        guards, settled = _candidates(self._ignored, takes_in)
        settled_by: Placed | None = None
        for placed in () if settled else self._chains:
            if settled_by and (placed.order > settled_by.order or placed.owner is settled_by.owner):
                continue
            applies = placed.chain.scope is None or takes_in(placed.chain.scope)
            if applies is not False:
                found, is_decided = _candidates(placed.chain.rules, takes_in)
                guards += found if is_decided else [*found, Guard()]
                settled_by = settled_by or (placed if applies and placed.certain else None)
        guard = any_of(guards if settled or settled_by else [*guards, Guard()])
        is_in_doubt = guard.access == "unknown" or (guard.access != "public" and self._has_unseen_openings)
        return Guard() if is_in_doubt else replace(guard, switch=settled_by.switch if settled_by else "")

    @cached_property
    def _has_unseen_openings(self) -> bool:
        """Whether the source holds a `permitAll()` that was never run, so that any route may be open."""
        visited = {place for placed in self._chains for place in placed.chain.visited}
        return any(
            found[1] and SourceLocation(file.path, file.line_at(found.start())) not in visited
            for file in self._files
            if b".permitAll()" in file.source and b'@Profile("test")' not in file.source
            for found in OPENING.finditer(file.source)
        )


def _switch_among(marks: list[Annotation]) -> str:
    """No server runs under the test profile."""
    switches = named(marks, "Profile", "ConditionalOnProperty")
    return next((one.text for one in switches if strings(one.call.argument(0, "value")) != ["!test"]), "")


def _candidates(rules: list[Rule], takes_in: Callable[[list[Matcher]], Answer]) -> tuple[list[Guard], bool]:
    """The guards of the rules that may apply to a route, and whether the last of them surely does."""
    found = []
    for rule in rules:
        answer = takes_in(rule.matchers)
        if answer is not False:
            # Opening everything says nothing about one route: something else may guard it.
            opens_everything = EVERYTHING in rule.matchers and rule.guard.access == "public"
            found.append(Guard() if opens_everything else rule.guard)
        if answer and rule.certain:
            return found, True
    return found, False
