"""The order in which the checks' requests are sent."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import product

from api_mcp.checks import drift
from api_mcp.checks.catalogue import KINDS, hooks
from api_mcp.checks.facts import Facts
from api_mcp.checks.object_access import hiding
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.objects import rows_of
from api_mcp.model.run import Finding
from api_mcp.runner.survey import Survey
from api_mcp.runner.workers import for_each
from detectors.model import Endpoint

Probe = Callable[[Facts, Endpoint], Awaitable[list[Trial]]]


@dataclass
class Probes:
    """Filled in as answers arrive, so a cancelled run keeps what it had."""

    trials: list[Trial] = field(default_factory=list)
    examined: set[tuple[str, str]] = field(default_factory=set)
    answers_examined: int = 0
    awaiting_edge_cases: list[Endpoint] = field(default_factory=list)
    facts: Facts | None = None
    """Kept for the disposable steps, each of which adds only one endpoint."""
    sent_before_lifting: int = 0
    """How many requests were sent before the disposable steps."""
    cleared: set[str] = field(default_factory=set)
    """The earlier findings whose recorded steps were sent again, and no longer fail."""


async def probe(survey: Survey, probes: Probes, edge_cases_sent: bool = True, *, only: Finding | None = None) -> None:
    """A later call looks only at the endpoints that were first sent something since."""
    is_lifted = survey.session.gate.is_lifted
    facts = probes.facts if probes.facts and is_lifted else Facts(survey, only)
    probes.facts = facts if survey.settings.disposable else None
    if is_lifted:
        facts.history.note_reset()
    answered = {answer.request.endpoint.key for answer in survey.session.answers[probes.answers_examined :]}
    probes.answers_examined = len(survey.session.answers)
    sent = [each for each in survey.endpoints if each.key in answered and _last_sent(facts, each)]
    new = [each for each in sent if _claim(facts, probes, each)]
    reading = [each for each in new if facts.kind(each) == "read"]
    writing = sorted((each for each in new if facts.kind(each) != "read"), key=lambda each: not facts.only_reads(each))
    strays = [] if is_lifted else drift.stray_calls(survey.inventory)
    strays = [each for each in strays if _claim(facts, probes, each.call)]
    steps = hooks("probe")

    async def run(chosen: list[tuple[str, Probe]], endpoint: Endpoint) -> None:
        for check, ask in chosen:
            if _applies(facts, check, endpoint):
                probes.trials.extend(await ask(facts, endpoint))

    async def follow(stray: drift.StrayCall) -> None:
        probes.trials.extend(await drift.probe(facts, stray))

    if reading:
        await _read_listings_again(facts)
    if reading and survey.settings.disposable and not (is_lifted or probes.sent_before_lifting):
        await for_each(survey.endpoints, partial(hiding.prepare, facts), workers=1)
    # Step by step, so that the endpoint that stands for its neighbours does not depend on which answer came first.
    for step in steps:
        await for_each(reading, partial(run, [step]))
    await for_each(strays, follow)

    # Writes come after reads, and those to one resource in turn, so that no answer changes between a request and its
    # control. A crash is repeated with nothing else under way, since two writes at once may have been its cause.
    *on_inputs, on_crashes = [step for step in steps if KINDS[step[0]].needs_edge_cases]
    on_access = [step for step in steps if not KINDS[step[0]].needs_edge_cases]
    await survey.scheduler.by_resource(writing, partial(run, on_access), lambda each: each)
    probes.awaiting_edge_cases += writing
    if edge_cases_sent:
        writing, probes.awaiting_edge_cases = probes.awaiting_edge_cases, []
        await survey.scheduler.by_resource(writing, partial(run, on_inputs), lambda each: each)
        await for_each(writing, partial(run, [on_crashes]), workers=1)
    if not is_lifted:
        probes.sent_before_lifting = len(survey.session.answers)
        await _probe_last(facts, probes)


async def _probe_last(facts: Facts, probes: Probes) -> None:
    """They wait for the destructive stage, which may have registered a user that may be changed."""
    survey = facts.survey

    async def run(ask: Probe, endpoint: Endpoint) -> None:
        probes.trials.extend(await ask(facts, endpoint))

    if not (survey.settings.include_destructive and survey.maker.may_register):
        return
    writes = [each for each in survey.endpoints if facts.is_in_scope(each) and not facts.only_reads(each)]
    for (check, ask), endpoint in product(hooks("probe_last"), writes):
        if not facts.replayed or facts.replayed.check == check:
            if survey.settings.disposable:
                survey.disposable.postponed.append(partial(run, ask, endpoint))
            else:
                await run(ask, endpoint)


async def _read_listings_again(facts: Facts) -> None:
    """Every user reads each listing once more after the writes, so that they can be compared as of one moment."""

    async def read(pair: tuple[Attempt, Identity]) -> None:
        listing, identity = pair
        if facts.attempts.working(listing.endpoint, identity):
            await facts.ask(listing.request, identity, "control: what this user's listing holds")

    working = (facts.attempts.working(each) for each in facts.endpoints if facts.only_reads(each))
    listings = [each for each in working if each and not each.request.path_values and rows_of(each.answer) is not None]
    await for_each(product(listings, facts.identities), read)


def _last_sent(facts: Facts, endpoint: Endpoint) -> int:
    """The number of its latest exchange, apart from a check's controls."""
    return max((each.answer.id or 0 for each in facts.attempts.of(endpoint) if each.valid or each.case), default=0)


def _claim(facts: Facts, probes: Probes, endpoint: Endpoint) -> bool:
    """True once for each endpoint in scope. One that was not served gets another turn when it is, or is tried anew."""
    is_tried_anew = facts.survey.session.gate.is_lifted and _last_sent(facts, endpoint) > probes.sent_before_lifting
    stage = "served" if facts.attempts.working(endpoint) else "tried anew" if is_tried_anew else "tried"
    task = (f"{stage} {endpoint.kind}", endpoint.key)
    if not facts.is_in_scope(endpoint) or task in probes.examined:
        return False
    probes.examined.add(task)
    return True


def _applies(facts: Facts, check: str, endpoint: Endpoint) -> bool:
    if facts.replayed:
        return facts.replayed.check in (check, KINDS[check].also_finds)
    kind = facts.kind(endpoint)
    is_about_the_login = kind in ("sign-in", "sign-out") or (kind == "account" and "{" not in endpoint.path)
    return check == "server-error" or not is_about_the_login
