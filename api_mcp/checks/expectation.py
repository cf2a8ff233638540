"""Who is meant to be able to call each endpoint, before any request is sent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from api_mcp.checks.names import fixed_segments, is_public_by_custom, is_read
from api_mcp.checks.roles import is_administrator, is_junior, is_ordinary, is_senior, role_key, standing
from api_mcp.checks.siblings import Siblings
from api_mcp.model.run import ANONYMOUS
from api_mcp.paths import matches_pattern
from api_mcp.words import squashed, words
from detectors.model import Endpoint, Guard

_SIGNED_IN = "signed-in"
_FEW_ENDPOINTS = 10
_ABOUT_AN_OBJECT = frozenset({"self", "own", "owner", "same", "author", "creator", "me"})
_STAFF = frozenset({"admin", "administrator", "superuser", "staff", "manager", "moderator"})
_DEMANDS = frozenset({"is", "only", "require", "requires", "required", "ensure", "must"})
_SCOPES = frozenset({"project", "team", "org", "organization", "workspace", "group", "board", "membership", "tenant"})


@dataclass(frozen=True)
class Expectation:
    access: Literal["allowed", "denied", "unknown"]
    basis: str
    """Why, as a clause: `requireAdmin asks for the role admin`."""
    source: Literal["config", "guard", "siblings", "none"] = "none"
    """`siblings` stands for any inference, also one from a name."""
    stated: bool = False
    """The config, the code or the spec says so outright; nothing was inferred."""
    guard: Guard | None = None
    """The guard that says so: the endpoint's own, or a sibling's."""


class Expectations:
    def __init__(
        self,
        endpoints: Sequence[Endpoint],
        role_names: Iterable[str],
        access: Mapping[str, list[str]],
        claimed_roles: Mapping[str, list[str]] | None = None,
    ) -> None:
        """`claimed_roles` holds, by the user's name for a role, what the server calls that user's roles."""
        self._endpoints = endpoints
        self._role_names = list(dict.fromkeys(role_names))
        self._claimed_roles = claimed_roles or {}
        self._rules = sorted(access.items(), key=lambda rule: len(rule[0].replace("*", "")), reverse=True)
        self._siblings: dict[str, Siblings] = {}

    def of(self, endpoint: Endpoint, role: str) -> Expectation:
        declared = self._declared(endpoint, role)
        if declared.source == "config" or declared.access == "denied" or endpoint.guard.access in ("public", "roles"):
            return declared
        return self._inferred(endpoint, role) or declared

    def _declared(self, endpoint: Endpoint, role: str) -> Expectation:
        for pattern, permitted in self._rules:
            if matches_pattern(pattern, endpoint.method, endpoint.path):
                return _from_config(pattern, permitted, role)
        expectation = self._from_guard(endpoint, role)
        if (switch := endpoint.guard.switch) and expectation.access == "denied":
            return replace(expectation, stated=False, basis=f"{expectation.basis}, subject to {switch}")
        return expectation

    def _from_guard(self, endpoint: Endpoint, role: str) -> Expectation:
        guard = endpoint.guard
        if guard.access == "unknown":
            return Expectation("unknown", "no guard was found")
        if guard.access == "public":
            return Expectation("allowed", f"{_name(guard)} makes it public", "guard", True, guard)
        if role == ANONYMOUS:
            return Expectation("denied", f"{_name(guard)} asks for a login", "guard", True, guard)
        if guard.roles and "{" in endpoint.path and _SCOPES & set(words(guard.evidence)):
            return Expectation(
                "unknown", f"{_name(guard)} asks for a role that differs from object to object", guard=guard
            )
        if guard.roles:
            return self._from_roles(guard, guard.roles, role)
        if guard.permissions and all(map(self._is_a_role, guard.permissions)):
            return replace(self._from_roles(guard, guard.permissions, role), stated=False)
        if guard.permissions or guard.access == "roles":
            rights = ", ".join(guard.permissions) or "rights"
            return Expectation("unknown", f"{_name(guard)} asks for {rights}, which any role may hold", guard=guard)
        return Expectation("allowed", f"{_name(guard)} asks only for a login", "guard", True, guard)

    def _is_a_role(self, name: str) -> bool:
        return any(role_key(name) == role_key(role) for role in self._role_names)

    def _from_roles(self, guard: Guard, permitted: list[str], role: str) -> Expectation:
        basis = f"{_name(guard)} asks for the role {' or '.join(permitted)}"
        claimed = self._claimed_roles.get(role, [])
        standings = {standing(name, permitted) for name in (role, *claimed)}
        if "named" in standings:
            return Expectation("allowed", basis, "guard", True, guard)
        if "alike" in standings:
            return Expectation("allowed", f"{basis}, which {role} resembles", "guard", False, guard)
        if "above" in standings:
            return Expectation("unknown", f"{basis}, which {role} may outrank", guard=guard)
        if _ABOUT_AN_OBJECT & set(words(guard.evidence)) - {role_key(name) for name in self._role_names}:
            return Expectation("unknown", f"{basis}, or the object's owner", guard=guard)
        # Unless the server or another login shows otherwise, `alice` may be the user's name for an administrator.
        distinct = bool(claimed) or any(standing(other, permitted) == "named" for other in self._role_names)
        stated = "below" in standings and (distinct or (is_junior(role) and all(map(is_senior, permitted))))
        return Expectation("denied", basis, "guard", stated, guard)

    def _inferred(self, endpoint: Endpoint, role: str) -> Expectation | None:
        if role not in self._siblings:
            self._siblings[role] = Siblings(
                self._endpoints,
                lambda other: self._declared(other, role).access == "denied" and not may_be_optional(other),
            )
        if endpoint.guard.permissions:
            return None
        # Users often may read their own entry in a collection that is not theirs to list.
        least = 2 if role != ANONYMOUS and "{" in endpoint.path and is_read(endpoint) else 1
        if sibling := self._siblings[role].protected_sibling(endpoint, least):
            reason = self._declared(sibling, role)
            basis = f"its siblings are guarded: on {sibling.key}, {reason.basis}"
            return Expectation("denied", basis, "siblings", False, reason.guard)
        held = (role, *self._claimed_roles.get(role, []))
        if _is_named_for_staff(endpoint.guard) and all(map(is_ordinary, held)):
            return Expectation(
                "denied", f"{_name(endpoint.guard)} is named for staff", "siblings", guard=endpoint.guard
            )
        is_an_administrator = any(map(is_administrator, held))
        if _is_under_admin(endpoint) and self._admin_paths_stand_out and not is_an_administrator:
            return Expectation("denied", "its path marks it as for administrators", "siblings")
        if all(map(is_ordinary, held)) and _is_backstage(endpoint):
            return Expectation("denied", "its path marks it as for staff", "siblings")
        return None

    @cached_property
    def _admin_paths_stand_out(self) -> bool:
        """Where most of an API lies under `/admin`, that names the product's console, which every role uses."""
        return sum(map(_is_under_admin, self._endpoints)) <= max(len(self._endpoints) / 2, _FEW_ENDPOINTS)


def may_be_optional(endpoint: Endpoint) -> bool:
    """FastAPI lists a scheme in its spec even where the dependency makes the login optional."""
    return endpoint.guard.origin == "spec" and endpoint.framework == "FastAPI"


def _from_config(pattern: str, permitted: list[str], role: str) -> Expectation:
    basis = f"the config gives {pattern} to {', '.join(permitted) or 'nobody'}"
    open_to_role = ANONYMOUS in permitted or (role != ANONYMOUS and _SIGNED_IN in permitted)
    allowed = open_to_role or role_key(role) in map(role_key, permitted)
    return Expectation("allowed" if allowed else "denied", basis, "config", stated=True)


def _is_named_for_staff(guard: Guard) -> bool:
    """`IsOfficeStaff` is, whatever its code does; `IsAdminOrReadOnly` and `admin.verifyToken` are not."""
    named = set(words(guard.evidence))
    return bool(named & _STAFF and named & _DEMANDS) and named.isdisjoint(_ABOUT_AN_OBJECT | {"or"})


def _is_under_admin(endpoint: Endpoint) -> bool:
    return "admin" in fixed_segments(endpoint.path) and not is_public_by_custom(endpoint.path)


def _is_backstage(endpoint: Endpoint) -> bool:
    return "backoffice" in map(squashed, fixed_segments(endpoint.path)) and not is_public_by_custom(endpoint.path)


def _name(guard: Guard) -> str:
    if guard.origin == "spec":
        return "the spec's security"
    return guard.evidence or "its guard"
