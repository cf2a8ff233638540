"""Works out an endpoint's guard from the middleware before it and from its handler.

A guard that is claimed wrongly becomes a false finding, so whatever is in doubt stays unknown.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

from detectors.engine.evaluator import Evaluator
from detectors.engine.text import plain
from detectors.engine.values import Const, Function, Unknown, Value, unwrap
from detectors.model import Endpoint, Guard
from detectors.routing import guard_names, signs
from detectors.routing.probes import Outcome, Subject, probe
from detectors.routing.requests import identity, is_inline, wrapped_chain
from detectors.routing.routers import Dialect, Middleware, Route

LONG_STEP_BYTES = 250


@dataclass(frozen=True)
class Layer:
    middleware: Middleware
    dialect: Dialect | None
    """None for the handler itself."""
    shared: bool = False
    """Whether it stands before a whole application."""
    mounted_at: str | None = None
    """For a router's middleware, the path that it was added under."""
    inner: Function | None = None
    """For a wrapper or decorator around the handler, what it wraps."""


class Guards:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._outcomes: dict[tuple[object, ...], Outcome] = {}
        self._by_name: dict[Value, Guard | None] = {}

    def of(self, endpoint: Endpoint, route: Route, layers: list[Layer]) -> Guard:
        found: list[Guard] = []
        for layer in [*layers, *_handler_layers(route)]:
            value = layer.middleware.value
            is_skipped = value is not None and value.name in route.skips
            guard = None if is_skipped else self._judge(layer, route, endpoint, found)
            if guard and guard.access == "public":
                found.clear()
            if guard:
                found.append(_placed(guard, layer.middleware))
        return combine(found)

    def _judge(self, layer: Layer, route: Route, endpoint: Endpoint, earlier: list[Guard]) -> Guard | None:
        value = layer.middleware.value
        if layer.middleware.guard or value is None:
            return layer.middleware.guard
        function = unwrap(value)
        if function is None:
            return self._named(value)
        if _is_handler(layer):
            if not _may_check_caller(wrapped_chain(function)[-1] if layer.dialect else function, earlier):
                return None
            outcome = self._outcome(layer, function, route, endpoint)
            return _from_outcome(outcome, []) if outcome.verdict == "refuses" else None
        outcome = self._outcome(layer, function, route, endpoint)
        guard = _from_outcome(outcome, guard_names.permissions_named(value))
        intended = guard_names.roles_intended(value, outcome.compared, refuses=outcome.verdict != "passes")
        if outcome.verdict == "refuses" or self._is_meant_as_guard(value, layer, outcome, intended):
            return Guard(access="roles", roles=intended) if intended and not guard.roles else guard
        permissions = outcome.asked.permissions or guard_names.permissions_named(value)
        return Guard(permissions=permissions) if permissions else None

    @staticmethod
    def _is_meant_as_guard(value: Value, layer: Layer, outcome: Outcome, roles: list[str]) -> bool:
        """A guard that is broken is still what the code intends, and that is the fault to find."""
        if outcome.consulted - {"method"}:
            return False
        if (roles or guard_names.leaves_no_doubt(value)) and layer.middleware.arguments is None:
            return True
        is_selective = layer.shared and outcome.verdict == "may refuse"
        if outcome.verdict == "passes" or is_selective:
            return False
        return guard_names.demands_login(value) or (
            outcome.verdict == "may refuse" and guard_names.is_about_login(value)
        )

    def _named(self, value: Value) -> Guard | None:
        if value not in self._by_name:
            self._by_name[value] = guard_names.judge_library(value)
        return self._by_name[value]

    def _outcome(self, layer: Layer, function: Function, route: Route, endpoint: Endpoint) -> Outcome:
        """Tried with the route's own method and path only if it looks at them."""
        outcome = self._probe(layer, function, {})
        if outcome.verdict != "may refuse" or not outcome.consulted:
            return outcome
        known = {"method": Const(endpoint.method) if endpoint.method != "ANY" else None, "config": route.config}
        facts = {name: fact for name, fact in known.items() if fact and name in outcome.consulted}
        if "path" not in outcome.consulted:
            return self._probe(layer, function, facts)
        # Frameworks differ on whether the path is counted from the root or from the mount.
        paths = {endpoint.path, endpoint.path.removeprefix((layer.mounted_at or "").rstrip("/")) or "/"}
        outcomes = [self._probe(layer, function, facts | {"path": Const(path)}) for path in sorted(paths)]
        return outcomes[0] if all(one.verdict == "refuses" for one in outcomes) else outcome

    def _probe(self, layer: Layer, function: Function, facts: dict[str, Value]) -> Outcome:
        given = layer.middleware.arguments
        key = (
            identity(function, layer.inner),
            layer.dialect,
            *(given or ()),
            repr({name: plain(fact) for name, fact in facts.items()}),
        )
        if key not in self._outcomes:
            self._outcomes[key] = probe(
                self._ev, Subject(function, layer.dialect, given, layer.inner, _is_handler(layer)), facts
            )
        return self._outcomes[key]


def _handler_layers(route: Route) -> list[Layer]:
    """The handler's wrappers, outermost first, and then the handler."""
    chain = wrapped_chain(route.handler) if route.sees_caller else []
    layers = []
    if chain and isinstance(route.handler, Unknown) and guard_names.leaves_no_doubt(route.handler):
        layers.append(Layer(Middleware(route.handler, route.place, guard_names.judge_library(route.handler)), None))
    for wrapper, inner in pairwise(chain):
        layers.append(Layer(Middleware(replace(wrapper, name=""), route.place), None, inner=inner))
    layers += [Layer(Middleware(one, route.place, evidence="a check in the handler"), None) for one in chain[-1:]]
    return layers


def _is_handler(layer: Layer) -> bool:
    """A long step that was written for one route is its handler too, with something else to send the answer."""
    value = layer.middleware.value
    if layer.dialect is None or value is None:
        return layer.inner is None
    if layer.mounted_at is not None or not is_inline(value) or guard_names.demands_login(value):
        return False
    start, end = wrapped_chain(value)[-1].definition.span
    return end - start > LONG_STEP_BYTES


def _may_check_caller(handler: Function, earlier: list[Guard]) -> bool:
    """Whether a handler's own text hints at a check that would add to what is known."""
    is_signed_in = any(guard.access in ("signed-in", "roles") for guard in earlier)
    hint = signs.ABOUT_ROLES_IN_SOURCE if is_signed_in else signs.ABOUT_ACCESS_IN_SOURCE
    return hint.search(handler.scope.module.file.source, *handler.definition.span) is not None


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
