"""Any origin is allowed along with cookie credentials."""

import re
from dataclasses import dataclass, replace

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.resources import own_segments
from detectors.model import Endpoint

_STRANGER = "https://stranger.example.test"
_SAME_SITE = re.compile(r"samesite=(lax|strict)", re.IGNORECASE)


@dataclass
class CrossOrigin(Trial):
    check = "cors"
    control: Attempt
    by_cookie: Attempt | None = None
    """The request as a browser would send it for another site: with cookies and no other credential."""

    @property
    def is_allowed(self) -> bool:
        """Browsers refuse credentials with `*`, so only a repeated origin counts."""
        headers = self.attempt.answer.headers
        allows_credentials = headers.get("access-control-allow-credentials") == "true"
        return bool(allows_credentials and headers.get("access-control-allow-origin") == _STRANGER)

    def judge(self, facts: Facts) -> Fault | None:
        if not self.is_allowed:
            return None
        cookies_suffice = self.by_cookie is not None and self.by_cookie.answer.served
        severity, caveat = "high", ""
        if not cookies_suffice:
            severity, caveat = "low", " This login needs more than a cookie, so that matters only if another does not."
        elif any(_SAME_SITE.search(line) for login in facts.logins for line in login.headers.get_list("set-cookie")):
            severity, caveat = "medium", " The cookie's SameSite setting limits this to pages of the same site."
        return self.fault(
            {
                "a made-up origin is allowed": self.attempt,
                "with cookies alone": self.by_cookie,
                "control: without an Origin": self.control,
            },
            confirmed=cookies_suffice,
            severity=severity,
            roles=[],
            cause="the CORS policy",
            title="Any website may read answers with the user's cookies",
            expected="Only listed origins are allowed to send credentials and read the answer.",
            observed=f"The origin {_STRANGER} was allowed, with credentials.{caveat}",
        )


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    control = next(filter(None, (facts.attempts.working(endpoint, each) for each in reversed(facts.identities))), None)
    if control is None or control.request.method != "GET" or not facts.is_refused(endpoint, facts.anonymous):
        return []
    # A policy is set for the whole app or for a router, so one request for each leading segment is enough.
    if not facts.first_time("cors", *own_segments(endpoint.path)[:1]) and not facts.is_under_review(endpoint):
        return []
    user, request = control.identity, replace(control.request, headers=control.request.headers | {"Origin": _STRANGER})
    trial = CrossOrigin(await facts.send(request, user, "is a made-up origin allowed?", valid=False), control)
    if trial.is_allowed and user.cookies:
        browser = Identity(user.name, user.role, cookies=dict(user.cookies), forged_from=user)
        trial.by_cookie = await facts.send(request, browser, "are cookies alone enough?", valid=False)
    return [trial] if is_conclusive(trial.attempt) else []
