"""A credential is accepted with its signature altered or removed, or with a made-up value in its place."""

import base64
import hashlib
import itertools
import re
from dataclasses import dataclass, replace

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive, is_read
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data, same_form
from api_mcp.knowledge.messages import Identity
from api_mcp.policy.expectations import guard_key
from detectors.model import Endpoint

_JWT = re.compile(r"eyJ[\w-]+\.(?P<claims>[\w-]+)\.[\w-]+")
_NO_ALGORITHM = base64.urlsafe_b64encode(b'{"alg":"none","typ":"JWT"}').decode().rstrip("=")
_SHORTEST_CREDENTIAL = 8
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
                "the forged credential is served": self.attempt,
                "control: the real one is served": self.control,
                "control: a request with none is turned away": self.anonymous,
            },
            confirmed=True,
            roles=[],
            cause="the code that reads tokens",
            title="A forged credential is accepted",
            expected="A credential that the server did not issue is turned away, as a request with none is.",
            observed=f"{self.control.identity.name}'s credential with {self.change} was served like the real one.",
        )


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    if not is_read(endpoint) or not facts.is_refused(endpoint, facts.anonymous):
        return []
    served = [each for identity in reversed(facts.identities) if (each := facts.attempts.working(endpoint, identity))]
    # Roles may sign in in different ways, each read by its own code.
    controls = {_carriers(each.identity): each for each in reversed(served) if has_data(each.answer)}
    refusal = next(each for each in facts.attempts.of(endpoint, facts.anonymous) if each.answer.meaning == "refused")
    trials: list[Trial] = []
    for control in controls.values():
        for change, forger in _worth_sending(facts, endpoint, control.identity).items():
            attempt = await facts.send(control.request, forger, f"a credential with {change}")
            if is_conclusive(attempt):
                trials = [trial := Forgery(attempt, change, control, refusal)]
                if trial.is_accepted:
                    return trials
    return trials


def _carriers(identity: Identity) -> tuple[str, ...]:
    return (*identity.headers, *identity.query, *identity.cookies)


def _made_up(identity: Identity, context: dict[str, str]) -> Identity | None:
    """With another value of the same form for each credential. `context` holds the headers that are none."""

    def replaced(carriers: dict[str, str]) -> dict[str, str]:
        # A short value, such as a user's number, might become another valid one, so it is left out.
        return {
            name: _scrambled(value)
            for name, value in carriers.items()
            if name not in context and len(value) >= _SHORTEST_CREDENTIAL
        }

    headers, query, cookies = map(replaced, (identity.headers, identity.query, identity.cookies))
    if not (headers or query or cookies):
        return None
    kept = {name: identity.headers.get(name, value) for name, value in context.items()}
    token = _scrambled(identity.token) if identity.token else ""
    return Identity(
        identity.name,
        identity.role,
        token=token,
        headers=headers | kept,
        query=query,
        cookies=cookies,
        forged_from=identity,
    )


def _scrambled(credential: str) -> str:
    """Its scheme and any prefix such as `sk_` stay. Basic credentials name nobody, so that no account gets locked."""
    scheme, space, secret = credential.rpartition(" ")
    if scheme.lower() == "basic":
        return f"{scheme} {base64.b64encode(b'nobody-of-that-name:made-up').decode()}"
    kept = len(secret) // 3
    digits = itertools.cycle(hashlib.sha256(secret.encode()).hexdigest())
    return scheme + space + secret[:kept] + "".join(next(digits) if each.isalnum() else each for each in secret[kept:])


def _signed(identity: Identity) -> str:
    """Its token, or else a cookie that holds JSON and a signature. Empty if it has nothing to forge."""
    cookies = (value for value in identity.cookies.values() if value.startswith("eyJ"))
    return next(filter(forgeries, (identity.token, *cookies)), "")


def _worth_sending(facts: Facts, endpoint: Endpoint, identity: Identity) -> dict[str, Identity]:
    """Each guard gets every forgery once. Where none is in sight the handler reads the credential, so each gets one."""
    holder = replace(identity, token=_signed(identity))
    forgers = {change: holder.with_token(token) for change, token in forgeries(holder.token).items()}
    if not _JWT.fullmatch(holder.token) and (forger := _made_up(identity, facts.anonymous.headers)):
        forgers["a made-up value"] = forger
    is_first = facts.first_time("forge", guard_key(endpoint.guard), endpoint.file, *_carriers(identity))
    if is_first or facts.is_under_review(endpoint):
        return forgers
    is_guarded_in_source = endpoint.guard.access != "unknown" and endpoint.guard.origin == "source"
    return {} if is_guarded_in_source else dict(list(forgers.items())[:1])
