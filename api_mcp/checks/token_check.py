"""The user's own token is still accepted with its signature altered or removed."""

import base64
import re
from dataclasses import dataclass, replace

from api_mcp.checks.bodies import has_data, same_form
from api_mcp.checks.facts import Facts, guard_key
from api_mcp.checks.findings import Fault
from api_mcp.checks.names import is_read
from api_mcp.checks.trial import Trial, is_settled
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity
from detectors.model import Endpoint

_JWT = re.compile(r"eyJ[\w-]+\.(?P<claims>[\w-]+)\.[\w-]+")
_NO_ALGORITHM = base64.urlsafe_b64encode(b'{"alg":"none","typ":"JWT"}').decode().rstrip("=")
_SIGNATURE = re.compile(r"(?<=[.:|])[\w%+/-]{16,}=*$|(?<=--)[0-9a-f]{32,}$")


def forgeries(token: str) -> dict[str, str]:
    """By what was done to the token. One without a signature to forge gives none."""
    signature = _SIGNATURE.search(token)
    if signature is None:
        return {}
    # The last character of base64 holds spare bits and hex ignores case, so digits go in near the start.
    start = signature.start() + 4
    altered = "".join("1" if character == "0" else "0" for character in token[start : start + 6])
    forged = {"an altered signature": token[:start] + altered + token[start + 6 :]}
    if jwt := _JWT.fullmatch(token):
        forged["no signature and the algorithm `none`"] = f"{_NO_ALGORITHM}.{jwt['claims']}."
        forged["its signature removed"] = token[: signature.start()]
    return forged


@dataclass
class Forgery(Trial):
    check = "token-not-verified"
    change: str
    control: Attempt
    anonymous: Attempt

    @property
    def is_accepted(self) -> bool:
        return same_form(self.attempt.answer, self.control.answer)

    def judge(self, facts: Facts) -> Fault | None:
        if not self.is_accepted:
            return None
        return self.fault(
            {
                "the forged token is served": self.attempt,
                "control: the real token is served": self.control,
                "control: no token is turned away": self.anonymous,
            },
            confirmed=True,
            roles=[],
            cause="the code that reads tokens",
            title="A forged token is accepted",
            expected="A token whose signature does not match is turned away, as a request with no token is.",
            observed=f"{self.control.identity.name}'s token with {self.change} was served like the real one.",
        )


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    anonymous = facts.survey.anonymous
    if not is_read(endpoint) or not facts.is_refused(endpoint, anonymous):
        return []
    served = (facts.attempts.working(endpoint, identity) for identity in reversed(facts.survey.identities))
    control = next((each for each in served if each and has_data(each.answer) and _signed(each.identity)), None)
    if control is None:
        return []
    refusal = next(each for each in facts.attempts.of(endpoint, anonymous) if each.answer.meaning == "refused")
    trials: list[Trial] = []
    holder = replace(control.identity, token=_signed(control.identity))
    for change, token in _worth_sending(facts, endpoint, holder.token).items():
        attempt = await facts.survey.send(control.request, holder.with_token(token), f"a token with {change}")
        if not is_settled(attempt):
            continue
        trial = Forgery(attempt, change, control, refusal)
        trials = [trial]
        if trial.is_accepted:
            break
    return trials


def _signed(identity: Identity) -> str:
    """Its token, or else a cookie that holds JSON and a signature. Empty if it has nothing to forge."""
    cookies = (value for value in identity.cookies.values() if value.startswith("eyJ"))
    return next(filter(forgeries, (identity.token, *cookies)), "")


def _worth_sending(facts: Facts, endpoint: Endpoint, token: str) -> dict[str, str]:
    """Each guard gets every forgery once. Where none is in sight the handler reads the token, so each gets one."""
    forged = forgeries(token)
    if facts.first_time("forge", guard_key(endpoint.guard), endpoint.file) or facts.is_under_review(endpoint):
        return forged
    is_guarded_in_source = endpoint.guard.access != "unknown" and endpoint.guard.origin == "source"
    return {} if is_guarded_in_source else dict(list(forged.items())[:1])
