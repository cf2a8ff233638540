"""A caller with no credential gets what the code guards, or what its siblings show to be private."""

import re

from api_mcp.checks.denied import DeniedTrial, try_as
from api_mcp.checks.expectation import Expectation, may_be_optional
from api_mcp.checks.facts import Facts, guard_key
from api_mcp.checks.findings import Fault
from api_mcp.checks.names import fixed_segments, is_public_by_custom, is_read
from api_mcp.checks.privacy import (
    PRIVATE_FIELD,
    fields_like,
    is_catalogue,
    is_confidential_thing,
    is_private_thing,
    personal_fields,
)
from api_mcp.checks.trial import Trial
from api_mcp.model.run import ANONYMOUS
from api_mcp.words import snake, words
from detectors.model import Endpoint

_OPTIONAL = re.compile(r"optional|maybe|(^|_)(try|soft)_|or_none|or_anon|if_present|auto_error_false|required_false")
_INSISTENT = re.compile(r"requir|ensure|must|protect|guard|verif|check|only|need|assert|authenticated|authorize|admin")
_PASSWORD = re.compile("password")
_BACKSTAGE = frozenset({
    "internal", "private", "debug", "backup", "backups", "dump", "env", "logs", "audit", "reports", "revenue", "staff",
    "users", "customers", "employees", "patients", "secrets",
})  # fmt: skip


class MissingAuth(DeniedTrial):
    check = "missing-auth"

    def judge(self, facts: Facts) -> Fault | None:
        expectation = self._expectation(facts) if self.got_through else None
        if expectation is None:
            return None
        unguarded = self.endpoint.guard.access == "unknown"
        confirmed = self.is_proven and self._guard_is_binding(facts, expectation)
        return self.fault(
            self.evidence,
            confirmed=confirmed,
            severity="critical" if confirmed and (self.write or self.endpoint.guard.roles) else None,
            cause=self._cause(facts, expectation),
            title="Served without a login",
            expected=f"A caller with no credential is turned away, because {expectation.basis}.",
            observed=self.observed,
            guard=expectation.guard,
            fix="Put a guard in front of this route, or list it for `anonymous` under `access`." if unguarded else "",
        )

    def _cause(self, facts: Facts, expectation: Expectation) -> str:
        guard = self.endpoint.guard
        if expectation.source != "guard":
            return ""
        if guard.origin == "spec":
            is_harmless = not (self._shows_private_data or self._changed_data)
            return "the spec's blanket security" if facts.has_a_blanket_spec and is_harmless else ""
        return "" if (guard_key(guard), ANONYMOUS) in facts.guards_that_refuse else guard_key(guard)

    def _expectation(self, facts: Facts) -> Expectation | None:
        """Why the endpoint should be private, if it should."""
        endpoint = self.endpoint
        expectation = facts.expects(endpoint, self.attempt.identity)
        if expectation.source == "config":
            return expectation if expectation.access == "denied" else None
        if expectation.access == "allowed":
            return self._despite_opting_out(facts)
        if _OPTIONAL.search(snake(endpoint.guard.evidence)):
            return None
        if is_public_by_custom(endpoint.path) and not endpoint.guard.roles and not self._shows_private_data:
            return None
        if self._guard_is_binding(facts, expectation):
            return expectation
        is_a_catalogue = not self.write and is_catalogue(endpoint.path) and not self._personal_fields
        if is_a_catalogue or self._is_signing_up() or self.attempt.answer.media_type == "text/html":
            return None
        return expectation if expectation.access == "denied" else self._inferred(facts)

    def _inferred(self, facts: Facts) -> Expectation | None:
        endpoint = self.endpoint
        if sibling := facts.siblings_by_refusal.protected_sibling(endpoint):
            return Expectation("denied", f"its siblings, such as {sibling.key}, ask for a login", "siblings")
        if facts.is_mostly_private and (sign := self._sign_of_privacy()):
            return Expectation("denied", f"most of this API asks for a login, and this route {sign}", "siblings")
        if not self.write and facts.survey.identities and is_confidential_thing(endpoint.path):
            return Expectation("denied", "the API has logins, and such data is hardly ever public", "siblings")
        return None

    def _despite_opting_out(self, facts: Facts) -> Expectation | None:
        """The code makes it public in so many words, which takes more to doubt than a guard that is missing."""
        path, sibling = self.endpoint.path, facts.siblings_by_refusal.protected_sibling(self.endpoint)
        if is_public_by_custom(path) or is_catalogue(path) or not self._personal_fields:
            return None
        if sibling is None and not (facts.is_mostly_private and is_confidential_thing(path)):
            return None
        others = f"its siblings, such as {sibling.key}, ask" if sibling else "most of this API asks"
        basis = f"{others} for a login, and this route {self._sign_of_privacy()}, though the code makes it public"
        return Expectation("denied", basis, "siblings")

    def _is_signing_up(self) -> bool:
        request = self.attempt.request
        sets_a_password = request.method == "POST" and bool(fields_like(_PASSWORD, request.body))
        return sets_a_password and fixed_segments(self.endpoint.path) in (["users"], ["user"], ["accounts"])

    @property
    def _changed_data(self) -> bool:
        return self.write is not None and bool(self.write.took_effect)

    @property
    def _personal_fields(self) -> set[str]:
        body = self.attempt.answer.json
        is_a_spec = isinstance(body, dict) and "paths" in body and bool(body.keys() & {"openapi", "swagger"})
        return set() if self.write or is_a_spec else personal_fields(self.endpoint.path, body)

    @property
    def _shows_private_data(self) -> bool:
        return bool(self._personal_fields & fields_like(PRIVATE_FIELD, self.attempt.answer.json))

    def _sign_of_privacy(self) -> str:
        if self.attempt.request.method in ("PUT", "PATCH", "DELETE"):
            return "changes stored data"
        if self._personal_fields:
            return f"shows {', '.join(sorted(self._personal_fields)[:3])}"
        is_private = is_private_thing(self.endpoint.path) or not _BACKSTAGE.isdisjoint(words(self.endpoint.path))
        return "is about something that is usually private" if is_private else ""

    def _guard_is_binding(self, facts: Facts, expectation: Expectation) -> bool:
        """Middleware such as `authenticate` may only note who is calling, or keep its own list of open paths."""
        guard = self.endpoint.guard
        refuses_elsewhere = (guard_key(guard), ANONYMOUS) in facts.guards_that_refuse
        is_switched_on = expectation.source == "guard" and refuses_elsewhere
        if not (expectation.stated or is_switched_on):
            return False
        if expectation.source == "config" or guard.roles:
            return True
        if is_public_by_custom(self.endpoint.path) or guard_key(guard) in facts.guards_with_exceptions:
            return False
        if guard.origin == "spec":
            return not may_be_optional(self.endpoint) and (self._changed_data or not facts.has_a_blanket_spec)
        return refuses_elsewhere or bool(_INSISTENT.search(snake(guard.evidence)))


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    anonymous = facts.survey.anonymous
    if facts.expects(endpoint, anonymous).access == "allowed" and not is_read(endpoint):
        return []
    gathered = await try_as(facts, endpoint, anonymous)
    return [MissingAuth(*gathered)] if gathered else []
