"""Who is meant to be able to call each endpoint, by the config, its guard or spec, and its neighbours.

The policy file is held against the finished run, in `checks/against_policy.py`: it changes no request.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from api_mcp.knowledge.access import is_read
from api_mcp.knowledge.hints import fixed_segments, is_about_the_caller, is_public_by_custom
from api_mcp.lexicon.intent import DEMANDS, OWNERSHIP, STAFF, TENANTS
from api_mcp.lexicon.roles import is_administrator, is_ordinary, role_key, standing
from api_mcp.model.access import Level
from api_mcp.model.run import ANONYMOUS
from api_mcp.paths import matches_pattern
from api_mcp.policy.neighbours import Neighbours
from api_mcp.words import squashed, words
from detectors.model import Endpoint, Guard

_SIGNED_IN = "signed-in"
_FEW_ENDPOINTS = 10


@dataclass(frozen=True)
class Expectation:
    access: Literal["allowed", "denied", "unknown"]
    basis: str
    """Why, as a clause: `requireAdmin asks for the role admin`."""
    source: Literal["config", "guard", "siblings", "none"] = "none"
    """`siblings` stands for any inference, also one from a name."""
    stated: bool = False
    """The config, the code or the spec says so outright, and nothing seen casts doubt on it. Only this can confirm."""
    guard: Guard | None = None
    """The guard that says so: the endpoint's own, or a neighbour's."""


def guard_key(guard: Guard) -> str:
    """The same for every use of one guard."""
    return f"{guard.origin} {guard.evidence} {sorted(guard.roles)} {sorted(guard.permissions)} {guard.switch}"


def may_be_optional(endpoint: Endpoint) -> bool:
    """FastAPI lists a scheme in its spec even where the dependency makes the login optional."""
    return endpoint.guard.origin == "spec" and endpoint.framework == "FastAPI"


class Expectations:
    def __init__(
        self,
        endpoints: Sequence[Endpoint],
        role_names: Iterable[str],
        access: Mapping[str, list[str]],
        claimed_roles: Mapping[str, list[str]] | None = None,
        observed: Callable[[Endpoint, str], Level | None] = lambda endpoint, role: None,
        outranks: Callable[[str, str], bool] = lambda role, other: False,
    ) -> None:
        """`endpoints` is the whole API, also in a narrowed run.

        `claimed_roles` holds, by the user's name for a role, what the server calls that user's roles.
        `observed` and `outranks` tell what the run has seen so far.
        """
        self._endpoints = endpoints
        self._role_names = list(dict.fromkeys(role_names))
        self._claimed_roles = claimed_roles or {}
        self._rules = sorted(access.items(), key=lambda rule: len(rule[0].replace("*", "")), reverse=True)
        self._observed = observed
        self._outranks = outranks
        self._declarations: dict[tuple[str, str], Expectation] = {}

    def of(self, endpoint: Endpoint, role: str) -> Expectation:
        declared = self._declared(endpoint, role)
        if declared.source == "config" or declared.access == "denied" or endpoint.guard.access in ("public", "roles"):
            return declared
        if self._observed(endpoint, role) == "none" and role != ANONYMOUS:
            # A login is the least that it asks for. Its handler may well ask for more.
            return Expectation("unknown", f"{declared.basis}, and the server asks for more", guard=declared.guard)
        return self._from_neighbours(endpoint, role) or self._from_names(endpoint, role) or declared

    def refuses(self, guard: Guard, role: str) -> bool:
        """Whether the guard was seen to turn the role away somewhere."""
        return "none" in self._levels_by_guard.get((guard_key(guard), role), ())

    def closed_neighbour(self, endpoint: Endpoint, role: str) -> Endpoint | None:
        """One that keeps the role out, if most of the endpoint's neighbours do."""
        neighbour = self._neighbours.refusing(endpoint, role, self._refuses_role, least=1)
        if neighbour is None or role == ANONYMOUS:
            return neighbour
        # Users often may read their own entry in a collection that is not theirs to list.
        if _reads_an_object(endpoint) or self._declared(neighbour, role).access != "denied":
            return self._neighbours.refusing(endpoint, role, self._refuses_role, least=2)
        return neighbour

    @cached_property
    def is_mostly_private(self) -> bool:
        """Whether most reads turn an anonymous caller away. One that was not tried counts by its guard."""
        opinions = [self._refuses_role(each, ANONYMOUS) for each in self._endpoints if is_read(each)]
        return opinions.count(True) > opinions.count(False)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._endpoints)

    @cached_property
    def _levels_by_guard(self) -> dict[tuple[str, str], set[Level]]:
        """By guard and role."""
        seen = defaultdict(set)
        for endpoint in self._endpoints:
            for role in (*self._role_names, ANONYMOUS):
                if level := self._observed(endpoint, role):
                    seen[guard_key(endpoint.guard), role].add(level)
        return seen

    def _declared(self, endpoint: Endpoint, role: str) -> Expectation:
        if (endpoint.key, role) not in self._declarations:
            expectation = self._from_config(endpoint, role) or self._from_guard(endpoint, role)
            switch = endpoint.guard.switch
            is_seen_on = role != ANONYMOUS and self.refuses(endpoint.guard, role)
            if switch and expectation.source == "guard" and expectation.access == "denied" and not is_seen_on:
                expectation = replace(expectation, stated=False, basis=f"{expectation.basis}, subject to {switch}")
            self._declarations[endpoint.key, role] = expectation
        return self._declarations[endpoint.key, role]

    def _from_config(self, endpoint: Endpoint, role: str) -> Expectation | None:
        for pattern, permitted in self._rules:
            if matches_pattern(pattern, endpoint.method, endpoint.path):
                basis = f"the config gives {pattern} to {', '.join(permitted) or 'nobody'}"
                open_to_role = ANONYMOUS in permitted or (role != ANONYMOUS and _SIGNED_IN in permitted)
                allowed = open_to_role or role_key(role) in map(role_key, permitted)
                return Expectation("allowed" if allowed else "denied", basis, "config", stated=True)
        return None

    def _from_guard(self, endpoint: Endpoint, role: str) -> Expectation:
        guard = endpoint.guard
        if guard.access == "unknown":
            return Expectation("unknown", "no guard was found")
        if guard.access == "public":
            return Expectation("allowed", f"{_name(guard)} makes it public", "guard", True, guard)
        if role == ANONYMOUS:
            return Expectation("denied", f"{_name(guard)} asks for a login", "guard", True, guard)
        is_per_tenant = bool(TENANTS & set(words(guard.evidence)))
        if guard.roles and is_per_tenant and "{" in endpoint.path:
            basis = f"{_name(guard)} asks for a role that differs from object to object"
            return Expectation("unknown", basis, guard=guard)
        if guard.roles:
            expectation = self._from_roles(guard, guard.roles, role)
            # Served some objects and refused others: the guard is about the object, whatever it is called.
            is_per_object = "{" in endpoint.path and self._observed(endpoint, role) == "own"
            return replace(expectation, stated=False) if is_per_tenant or is_per_object else expectation
        if guard.permissions and set(map(role_key, guard.permissions)) <= set(map(role_key, self._role_names)):
            expectation = self._from_roles(guard, guard.permissions, role)
            return replace(expectation, stated=expectation.access == "denied" and self.refuses(guard, role))
        if guard.permissions or guard.access == "roles":
            rights = ", ".join(guard.permissions) or "rights"
            return Expectation("unknown", f"{_name(guard)} asks for {rights}, which any role may hold", guard=guard)
        return Expectation("allowed", f"{_name(guard)} asks only for a login", "guard", True, guard)

    def _from_roles(self, guard: Guard, permitted: list[str], role: str) -> Expectation:
        basis = f"{_name(guard)} asks for the role {' or '.join(permitted)}"
        standings = self._standings(role, permitted)
        if "named" in standings:
            return Expectation("allowed", basis, "guard", True, guard)
        if OWNERSHIP & set(words(guard.evidence)) - set(map(role_key, self._role_names)):
            return Expectation("unknown", f"{basis}, or the object's owner", guard=guard)
        if self.refuses(guard, role):
            return Expectation("denied", basis, "guard", True, guard)
        if "alike" in standings:
            return Expectation("allowed", f"{basis}, which {role} resembles", "guard", False, guard)
        others = [other for other in self._role_names if other != role]
        named = [other for other in others if "named" in self._standings(other, permitted)]
        is_on_top = bool(others) and all(self._outranks(role, other) for other in named or others)
        if "above" in standings or (is_on_top and "below" not in standings):
            return Expectation("unknown", f"{basis}, which {role} may outrank", guard=guard)
        # Unless the server or another login shows otherwise, `alice` may be the user's name for an administrator.
        is_another_role = bool(named or self._claimed_roles.get(role))
        # A guard that does its job on some role may rank the rest in its own way.
        may_rank = any(self.refuses(guard, other) for other in others)
        is_below = any(self._outranks(other, role) for other in named or others)
        is_stated = is_another_role and not is_on_top and (is_below or not may_rank)
        return Expectation("denied", basis, "guard", is_stated, guard)

    def _standings(self, role: str, permitted: list[str]) -> set[str]:
        return {standing(name, permitted) for name in self._names_of(role)}

    def _names_of(self, role: str) -> list[str]:
        return [role, *self._claimed_roles.get(role, [])]

    def _from_neighbours(self, endpoint: Endpoint, role: str) -> Expectation | None:
        if endpoint.guard.permissions or _is_open_by_custom(endpoint):
            return None
        if (neighbour := self.closed_neighbour(endpoint, role)) is None:
            return None
        reason = self._declared(neighbour, role)
        if reason.access == "denied":
            basis = f"its neighbours are guarded: on {neighbour.key}, {reason.basis}"
        else:
            basis = f"its neighbours, such as {neighbour.key}, turn {role} away"
        return Expectation("denied", basis, "siblings", False, reason.guard)

    def _refuses_role(self, endpoint: Endpoint, role: str) -> bool | None:
        """By what was declared or seen. None if it says nothing about its neighbours."""
        declared, level = self._declared(endpoint, role), self._observed(endpoint, role)
        if declared.access == "denied" and (level == "none" or not may_be_optional(endpoint)):
            return True
        if level == "none":
            # A feature that is switched off refuses everybody, and a read of one object may be refused for its sake.
            serves_others = any(self._observed(endpoint, other) in ("own", "all") for other in self._role_names)
            return True if role == ANONYMOUS or (serves_others and not _reads_an_object(endpoint)) else None
        is_unread = level is None and (endpoint.guard.permissions or self.refuses(endpoint.guard, role))
        return None if is_unread or _is_open_by_custom(endpoint) else False

    def _from_names(self, endpoint: Endpoint, role: str) -> Expectation | None:
        guard, names = endpoint.guard, self._names_of(role)
        if guard.permissions:
            return None
        if _is_named_for_staff(guard) and all(map(is_ordinary, names)):
            return Expectation("denied", f"{_name(guard)} is named for staff", "siblings", guard=guard)
        if _is_under(endpoint, "admin") and self._admin_paths_stand_out and not any(map(is_administrator, names)):
            return Expectation("denied", "its path marks it as for administrators", "siblings")
        if _is_under(endpoint, "backoffice") and all(map(is_ordinary, names)):
            return Expectation("denied", "its path marks it as for staff", "siblings")
        return None

    @cached_property
    def _admin_paths_stand_out(self) -> bool:
        """Where most of an API lies under `/admin`, that names the product's console, which every role uses."""
        under = sum(_is_under(endpoint, "admin") for endpoint in self._endpoints)
        return under <= max(len(self._endpoints) / 2, _FEW_ENDPOINTS)


def _reads_an_object(endpoint: Endpoint) -> bool:
    return "{" in endpoint.path and is_read(endpoint)


def _is_open_by_custom(endpoint: Endpoint) -> bool:
    return is_public_by_custom(endpoint.path) or is_about_the_caller(endpoint.path)


def _is_named_for_staff(guard: Guard) -> bool:
    """`IsOfficeStaff` is, whatever its code does; `IsAdminOrReadOnly` and `admin.verifyToken` are not."""
    named = set(words(guard.evidence))
    return bool(named & STAFF and named & DEMANDS) and named.isdisjoint(OWNERSHIP | {"or"})


def _is_under(endpoint: Endpoint, word: str) -> bool:
    return word in map(squashed, fixed_segments(endpoint.path)) and not is_public_by_custom(endpoint.path)


def _name(guard: Guard) -> str:
    if guard.origin == "spec":
        return "the spec's security"
    return guard.evidence or "its guard"
