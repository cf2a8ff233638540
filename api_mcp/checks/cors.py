"""Any origin is allowed along with cookie credentials."""

import re
from dataclasses import dataclass, replace

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.names import own_segments
from api_mcp.checks.trial import Trial
from api_mcp.runner.attempts import Attempt
from detectors.model import Endpoint

_STRANGER = "https://stranger.example.test"
_SAME_SITE = re.compile(r"samesite=(lax|strict)", re.IGNORECASE)


@dataclass
class CrossOrigin(Trial):
    check = "cors"
    control: Attempt

    def judge(self, facts: Facts) -> Fault | None:
        headers, cookies = self.attempt.answer.headers, self.attempt.identity.cookies
        # Browsers refuse credentials with `*`, so only a repeated origin counts.
        allows_origin = headers.get("access-control-allow-origin") == _STRANGER
        if not allows_origin or headers.get("access-control-allow-credentials", "").lower() != "true":
            return None
        logins = (answer for answer in facts.survey.session.answers if answer.purpose == "login")
        is_same_site = any(_SAME_SITE.search(line) for each in logins for line in each.headers.get_list("set-cookie"))
        caveat = " The cookie's SameSite setting limits this to pages of the same site." if is_same_site else ""
        return self.fault(
            {"a made-up origin is allowed": self.attempt, "control: without an Origin": self.control},
            confirmed=bool(cookies),
            severity="low" if not cookies else "medium" if is_same_site else "high",
            roles=[],
            cause="the CORS policy",
            title="Any website may read answers with the user's cookies",
            expected="Only listed origins are allowed to send credentials and read the answer.",
            observed=f"The origin {_STRANGER} was allowed, with credentials."
            + (caveat if cookies else " This login uses no cookie, so that matters only if another kind does."),
        )


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    served = (facts.attempts.working(endpoint, identity) for identity in reversed(facts.survey.identities))
    control = next(filter(None, served), None)
    if control is None or control.request.method != "GET" or facts.attempts.working(endpoint, facts.survey.anonymous):
        return []
    # A policy is set for the whole app or for a router, so one request for each leading segment is enough.
    if not facts.first_time("cors", *own_segments(endpoint.path)[:1]) and not facts.is_under_review(endpoint):
        return []
    request = replace(control.request, headers=control.request.headers | {"Origin": _STRANGER})
    attempt = await facts.survey.send(request, control.identity, "is a made-up origin allowed?", valid=False)
    return [CrossOrigin(attempt, control)] if attempt.answer.meaning in ("served", "refused") else []
