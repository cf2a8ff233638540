"""Works out an endpoint's guard from the middleware before it and from its handler.

A guard that is claimed wrongly becomes a false finding, so whatever is in doubt stays unknown.
"""

from dataclasses import dataclass, replace

from detectors.engine.evaluator import Evaluator
from detectors.engine.text import plain
from detectors.engine.values import Const, Function, Value, unwrap
from detectors.model import Endpoint, Guard
from detectors.routing import guard_names
from detectors.routing.probes import ABOUT_ACCESS_IN_SOURCE, Outcome, probe
from detectors.routing.requests import identity
from detectors.routing.routers import Dialect, Middleware, Route


@dataclass(frozen=True)
class Layer:
    middleware: Middleware
    dialect: Dialect | None
    """None for the handler itself."""
    shared: bool = False
    """Whether it stands before a whole router rather than one route."""
    mounted_at: str = ""
    config: Value | None = None


class Guards:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._outcomes: dict[tuple[object, ...], Outcome] = {}
        self._by_name: dict[Value, Guard | None] = {}

    def of(self, endpoint: Endpoint, route: Route, dialect: Dialect, layers: list[Layer]) -> Guard:
        found: list[Guard] = []
        handler = Layer(Middleware(route.handler, route.place), None)
        for layer in [*layers, handler]:
            value = layer.middleware.value
            guard = (
                None
                if value and value.name in route.skips
                else self._judge(replace(layer, config=route.config), endpoint)
            )
            if guard and guard.access == "public":
                found.clear()
            if guard:
                found.append(_placed(guard, layer.middleware))
        return combine(found)

    def _judge(self, layer: Layer, endpoint: Endpoint) -> Guard | None:
        value = layer.middleware.value
        if layer.middleware.guard or value is None:
            return layer.middleware.guard
        function = unwrap(value)
        if layer.dialect is None:
            return self._of_handler(layer, function, endpoint)
        if function is None:
            return self._named(value)
        outcome = self._outcome(layer, function, endpoint)
        if outcome.verdict == "refuses":
            return _from_outcome(outcome, guard_names.permissions_named(value))
        is_selective = bool(outcome.consulted - {"method"}) or (layer.shared and outcome.verdict == "may refuse")
        if outcome.verdict != "passes" and not is_selective and guard_names.demands_login(value):
            return _from_outcome(outcome, guard_names.permissions_named(value))
        permissions = outcome.asked.permissions or guard_names.permissions_named(value)
        return Guard(permissions=permissions) if permissions else None

    def _named(self, value: Value) -> Guard | None:
        if value not in self._by_name:
            self._by_name[value] = guard_names.judge_library(value)
        return self._by_name[value]

    def _of_handler(self, layer: Layer, function: Function | None, endpoint: Endpoint) -> Guard | None:
        """A handler may check the caller itself, or be wrapped in something that does."""
        if function is None:
            return None
        source = function.scope.module.file.source
        if not function.call and not ABOUT_ACCESS_IN_SOURCE.search(source, *function.definition.span):
            return None
        outcome = self._outcome(layer, function, endpoint)
        return _from_outcome(outcome, []) if outcome.verdict == "refuses" else None

    def _outcome(self, layer: Layer, function: Function, endpoint: Endpoint) -> Outcome:
        """Tried with the route's own method and path only if it looks at them."""
        outcome = self._probe(layer, function, {})
        if outcome.verdict != "may refuse" or not outcome.consulted:
            return outcome
        known = {"method": Const(endpoint.method) if endpoint.method != "ANY" else None, "config": layer.config}
        facts = {name: fact for name, fact in known.items() if fact and name in outcome.consulted}
        if "path" not in outcome.consulted:
            return self._probe(layer, function, facts)
        # Frameworks differ on whether the path is counted from the root or from the mount.
        paths = {endpoint.path, endpoint.path.removeprefix(layer.mounted_at.rstrip("/")) or "/"}
        outcomes = [self._probe(layer, function, facts | {"path": Const(path)}) for path in sorted(paths)]
        return outcomes[0] if all(one.verdict == "refuses" for one in outcomes) else outcome

    def _probe(self, layer: Layer, function: Function, facts: dict[str, Value]) -> Outcome:
        given = layer.middleware.arguments
        key = (
            identity(function),
            layer.dialect,
            *(given or ()),
            repr({name: plain(fact) for name, fact in facts.items()}),
        )
        if key not in self._outcomes:
            self._outcomes[key] = probe(self._ev, function, layer.dialect, given, facts)
        return self._outcomes[key]


def _from_outcome(outcome: Outcome, named: list[str]) -> Guard:
    roles, permissions = list(dict.fromkeys(outcome.asked.roles)), list(dict.fromkeys(outcome.asked.permissions))
    if roles and not permissions:
        return Guard(access="roles", roles=roles)
    return Guard(access="signed-in", permissions=permissions or named)


def _placed(guard: Guard, middleware: Middleware) -> Guard:
    value, place = middleware.value, middleware.place
    return Guard(
        access=guard.access,
        roles=guard.roles,
        permissions=guard.permissions,
        evidence=guard.evidence or middleware.evidence or (guard_names.evidence(value) if value else ""),
        file=guard.file or place.file,
        line=guard.line or place.line,
    )


def combine(guards: list[Guard]) -> Guard:
    """The guard that several amount to when all must be passed."""
    strength = ("unknown", "public", "signed-in", "roles")
    if not guards:
        return Guard()
    strongest = max(
        reversed(guards) if any(one.roles for one in guards) else guards, key=lambda one: strength.index(one.access)
    )
    shared = [role for role in strongest.roles if all(role in one.roles for one in guards if one.roles)]
    strongest.roles = shared or strongest.roles
    strongest.permissions = list(dict.fromkeys(name for one in guards for name in one.permissions))
    return strongest
