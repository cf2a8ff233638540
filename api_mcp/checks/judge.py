"""Runs the checks. `probe` sends what they ask for; `judge` sends nothing and gives the verdict."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from api_mcp.checks import (
    cors,
    drift,
    invalid_input,
    mass_assignment,
    missing_auth,
    object_access,
    object_listings,
    role_bypass,
    schema_mismatch,
    secret_exposure,
    server_error,
    stack_trace,
    token_check,
)
from api_mcp.checks.client_calls import StrayCall, stray_calls
from api_mcp.checks.denied import DeniedTrial
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault, finding_id, make_findings
from api_mcp.checks.history import Retried, faults_behind, fixed_since, places_of, with_history
from api_mcp.checks.matrix import access_matrix
from api_mcp.checks.names import is_read
from api_mcp.checks.notes import notes_on
from api_mcp.checks.repro import Repros
from api_mcp.checks.results import mark_failures
from api_mcp.checks.trial import Trial
from api_mcp.model.run import AccessRow, Finding, Result, Run
from api_mcp.paths import matches_any
from api_mcp.runner.survey import Survey
from api_mcp.runner.workers import for_each
from detectors.model import Endpoint

# Crashes come last, so that those which the other checks' requests cause are repeated too.
_PROBES = {
    "missing-auth": missing_auth.probe,
    "role-bypass": role_bypass.probe,
    "object-access": object_access.probe,
    "secret-exposure": secret_exposure.probe,
    "token-not-verified": token_check.probe,
    "cors": cors.probe,
    "mass-assignment": mass_assignment.probe,
    "invalid-input-accepted": invalid_input.probe,
    "server-error": server_error.probe,
}
_REVIEWS = (object_listings.review, secret_exposure.review, stack_trace.review, schema_mismatch.review)


@dataclass
class Probes:
    """Filled in as answers arrive, so a cancelled run keeps what it had."""

    trials: list[Trial] = field(default_factory=list)
    examined: set[tuple[str, str]] = field(default_factory=set)


@dataclass
class Verdict:
    findings: list[Finding]
    fixed: list[Finding]
    matrix: list[AccessRow]
    results: list[Result]
    notes: list[str]
    problems: list[str]


async def probe(survey: Survey, probes: Probes, only: Finding | None = None) -> None:
    """A later call looks only at the endpoints that were first sent something since."""
    facts = Facts(survey, only)
    endpoints = [each for each in survey.endpoints if _is_due(facts, probes, each)]
    reads, writes = [each for each in endpoints if is_read(each)], [each for each in endpoints if not is_read(each)]
    strays = [
        each for each in stray_calls(survey.inventory) if _is_in_scope(facts, each.call) and _claim(probes, each.call)
    ]

    async def examine(endpoint: Endpoint, checks: Collection[str] = _PROBES) -> None:
        for check in (check for check in _checks_for(facts, endpoint) if check in checks):
            probes.trials.extend(await _PROBES[check](facts, endpoint))

    async def follow(stray: StrayCall) -> None:
        probes.trials.extend(await drift.probe(facts, stray))

    # Check by check, so that the endpoint that stands for its neighbours does not depend on which answer came first.
    for check in _PROBES:
        await for_each(reads, partial(examine, checks=[check]))
    await for_each(strays, follow)
    # Writes come after reads, and one at a time, so that no answer changes between a request and its control.
    await for_each(writes, examine, workers=1)


def _is_due(facts: Facts, probes: Probes, endpoint: Endpoint) -> bool:
    was_sent = any(attempt.answer.id is not None for attempt in facts.attempts.of(endpoint))
    return was_sent and _is_in_scope(facts, endpoint) and _claim(probes, endpoint)


def _is_in_scope(facts: Facts, endpoint: Endpoint) -> bool:
    if facts.replayed:
        return facts.is_under_review(endpoint)
    include, exclude = facts.survey.settings.include, facts.survey.settings.exclude
    is_included = not include or matches_any(include, endpoint.method, endpoint.path)
    return is_included and not matches_any(exclude, endpoint.method, endpoint.path)


def _claim(probes: Probes, endpoint: Endpoint) -> bool:
    is_new = (endpoint.kind, endpoint.key) not in probes.examined
    probes.examined.add((endpoint.kind, endpoint.key))
    return is_new


def _checks_for(facts: Facts, endpoint: Endpoint) -> list[str]:
    if facts.replayed:
        return [check for check in _PROBES if check == facts.replayed.check]
    is_about_the_login = facts.survey.session.gate.kind(endpoint) in ("sign-in", "sign-out", "account")
    return ["server-error"] if is_about_the_login else list(_PROBES)


def judge(survey: Survey, probes: Probes, previous: Run | None, only: Finding | None = None) -> Verdict:
    """With `only`, the verdict is about that finding alone: it is among the findings, or fixed, or a problem."""
    facts = Facts(survey, only)
    endpoints = [endpoint for endpoint in survey.endpoints if _is_in_scope(facts, endpoint)]
    reviewed = [trial for endpoint in endpoints for review in _REVIEWS for trial in review(facts, endpoint)]
    trials = probes.trials + reviewed
    faults = [fault for trial in trials if (fault := trial.judge(facts))]
    earlier = [only] if only else previous.findings if previous else []
    fixed = fixed_since(earlier, faults, _retried(facts, trials, earlier))
    if only:
        faults = faults_behind(only, faults) or _unchanged(only, trials)
    findings = _findings(survey, faults, earlier)
    fruitless = {
        (trial.endpoint.key, trial.attempt.identity.role)
        for trial in trials
        if isinstance(trial, DeniedTrial) and trial.control and not trial.got_through
    }
    matrix = access_matrix(facts, endpoints, fruitless)
    return Verdict(
        findings=findings,
        fixed=fixed,
        matrix=matrix,
        results=mark_failures(survey, faults),
        notes=[] if only else notes_on(facts, matrix, findings),
        problems=[_undecided(only)] if only and not findings and not fixed else [],
    )


def _findings(survey: Survey, faults: list[Fault], earlier: list[Finding]) -> list[Finding]:
    accepted = survey.settings.accepted
    findings = make_findings(_root_causes(faults), {each.id for each in earlier} | {each.id for each in accepted})
    answers, repros = {answer.id: answer for answer in survey.session.answers}, Repros(survey)
    findings = [replace(each, repro=repros.of(answers[each.evidence[0].exchange])) for each in findings]
    return with_history(findings, earlier, accepted)


def _unchanged(finding: Finding, trials: list[Trial]) -> list[Fault]:
    """A replay sees too little of the API to form a suspicion anew, but it does see that the request is served."""
    return [
        trial.fault(
            {"it is still served": trial.attempt},
            confirmed=False,
            title=finding.title or "Still served",
            expected=finding.expected,
            observed=f"{trial.attempt.identity.name} was answered {trial.attempt.answer.status}, as before.",
        )
        for trial in trials
        if trial.finding_id == finding.id and not trial.shows_a_fix
    ]


def _root_causes(faults: list[Fault]) -> list[Fault]:
    """Where anyone gets in, it is no second finding that the wrong role does, unless that is better proven."""
    by_endpoint: dict[str, list[Fault]] = defaultdict(list)
    for fault in faults:
        by_endpoint[fault.endpoint.key].append(fault)
    return [fault for fault in faults if not any(_explains(other, fault) for other in by_endpoint[fault.endpoint.key])]


def _explains(cause: Fault, fault: Fault) -> bool:
    if fault.confirmed and not cause.confirmed:
        return False
    if cause.check == "role-bypass":
        return fault.check == "object-access" and fault.roles == cause.roles
    return cause.check == "missing-auth" and fault.check in ("role-bypass", "object-access")


def _retried(facts: Facts, trials: list[Trial], earlier: list[Finding]) -> Retried:
    retried = Retried()
    for trial in trials:
        if trial.shows_a_fix:
            only_at = trial.endpoint.key if trial.spans_endpoints else ""
            retried.add(trial.finding_id, trial.attempt.identity.role, only_at)
    if any(finding.check == drift.CHECK for finding in earlier):
        # Drift is also mended by changing the client, or by adding the route: the scan shows both.
        inventory = facts.survey.inventory
        stray = {finding_id(drift.CHECK, each.call) for each in stray_calls(inventory)}
        unread = {each.file for each in inventory.unread}
        was_scanned = any(each.kind == "client" for each in inventory.endpoints)
        for finding in earlier:
            if finding.check == drift.CHECK and was_scanned and finding.id not in stray and finding.file not in unread:
                retried.add(finding.id, "")
    return retried


def _undecided(finding: Finding) -> str:
    only_reads = all(place.startswith(("GET ", "ANY ")) for place in places_of(finding))
    writes = "" if only_reads else ", with includeWrites"
    others = ", or another of its endpoints," if finding.also else ""
    roles = f", with a login for {', '.join(finding.roles)}" if finding.roles else ""
    return (
        f"Could not tell whether {finding.id} is fixed: {finding.method} {finding.path}{others} gave no answer "
        f"that settles it. Run it again while the endpoint works{roles}{writes}."
    )
