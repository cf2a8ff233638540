"""The crashes that are no handler's fault, since a path that has no handler crashes in the same way."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.server_error.shrinking import NO_CRASH, is_crash
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.runner.meaning import fingerprint
from detectors.model import Endpoint

_COMPARED_LENGTH = 200
"""An error's message comes first. The calls that led to it differ from route to route."""


class Cause(NamedTuple):
    name: str
    """Gives the finding its ID."""
    title: str
    fix: str


_NOT_FOUND = Cause(
    "not-found",
    "Crashes where it should answer 404",
    "Mend the code that answers unknown paths and missing objects, such as the 404 page.",
)
_MIDDLEWARE = "Look in the code that runs before every handler, such as middleware."


@dataclass
class SharedCrash(Trial):
    check = "server-error"
    spans_endpoints = True
    cause: Cause
    control: Attempt

    @property
    def subject(self) -> str:
        return self.cause.name

    def judge(self, facts: Facts) -> Fault:
        return self.fault(
            {"it crashes": self.attempt, "control: a made-up path crashes alike": self.control},
            confirmed=True,
            in_handler=False,
            reproduction=facts.tracer.reproduction(self.attempt.answer),
            title=self.cause.title,
            fix=self.cause.fix,
            expected=NO_CRASH,
            observed="It answered 500, just as a made-up path does, so the cause is not in this endpoint's handler.",
        )


async def explain(facts: Facts, crashed: Attempt) -> SharedCrash | None:
    endpoint, identity, case = crashed.endpoint, crashed.identity, crashed.case
    plain = await _ask(facts, endpoint, identity, {})
    if _alike(crashed, plain):
        served = facts.attempts.working(endpoint)
        if served and is_conclusive(await _ask(facts, endpoint, served.identity, {})):
            cause = Cause(f"as {identity.role}", f"Crashes on any request from {identity.role}", _MIDDLEWARE)
            return SharedCrash(crashed, cause, plain)
        return SharedCrash(crashed, _NOT_FOUND, plain) if _finds_nothing(facts, crashed) else None
    name = case.target.removeprefix("query.") if case and case.target.startswith("query.") else ""
    if name in crashed.request.query and not is_crash(plain):
        control = await _ask(facts, endpoint, identity, {name: crashed.request.query[name]})
        if _alike(crashed, control):
            return SharedCrash(
                crashed, Cause(f"query {name}", f"Crashes on a bad {name} at any path", _MIDDLEWARE), control
            )
    return None


async def _ask(facts: Facts, beside: Endpoint, identity: Identity, query: dict[str, Any]) -> Attempt:
    prefix = beside.path.partition("{")[0].rstrip("/").rpartition("/")[0]
    made_up = Endpoint(method="GET", path=f"{prefix}/no-such-route/{facts.marker}/here")
    asked = (each for each in facts.attempts.of(made_up, identity) if each.request.query == query)
    request = Request(made_up, query=query)
    return next(asked, None) or await facts.send(request, identity, "control: a made-up path", valid=False)


def _alike(crashed: Attempt, control: Attempt) -> bool:
    first, second = (fingerprint(each.answer)[-1][:_COMPARED_LENGTH] for each in (crashed, control))
    return is_crash(control) and first == second


def _finds_nothing(facts: Facts, crashed: Attempt) -> bool:
    """Most servers show one page for every crash, so being alike is not enough: the right answer must be a 404."""
    case, endpoint = crashed.case, crashed.endpoint
    if facts.survey.is_guess(crashed.request) or (case and (case.intent == "wrong-method" or "path." in case.target)):
        return True
    # A guard would have turned the anonymous caller away, if this build had the route.
    is_guarded = endpoint.guard.access in ("signed-in", "roles")
    return (
        is_guarded
        and all(map(is_crash, facts.attempts.of(endpoint)))
        and bool(facts.attempts.of(endpoint, facts.anonymous))
    )
