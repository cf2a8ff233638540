"""Gives the verdict on what exploring and probing gathered. It sends nothing."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from api_mcp.checks import drift, written_tests
from api_mcp.checks.catalogue import hooks
from api_mcp.checks.denied import DeniedTrial
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault, finding_id, make_findings
from api_mcp.checks.history import Retried, faults_behind, fixed_since, places_of, with_history
from api_mcp.checks.matrix import access_matrix, settled_cells
from api_mcp.checks.notes import notes_on
from api_mcp.checks.probing import Probes
from api_mcp.checks.repro import with_command
from api_mcp.checks.trial import Trial
from api_mcp.model.access import Cell
from api_mcp.model.run import AccessRow, Finding, Result, Run
from api_mcp.model.settings import SEVERITIES
from api_mcp.policy.comparing import ACCESS_CHECKS
from api_mcp.runner.survey import Survey

_SHORTLISTED_CHECKS = (*ACCESS_CHECKS, "mass-assignment")
_ROLE_CHECKS = ("missing-auth", "role-bypass")
_MAX_SUSPICIONS = 6


@dataclass
class Judgement:
    findings: list[Finding]
    fixed: list[Finding]
    matrix: list[AccessRow]
    cells: list[Cell]
    results: list[Result]
    notes: list[str]
    problems: list[str]
    with_command: Callable[[Finding], Finding]
    """For the findings that the policy adds."""


def judge(survey: Survey, probes: Probes, previous: Run | None, only: Finding | None = None) -> Judgement:
    """With `only`, the verdict is about that finding alone: it is among the findings, or fixed, or a problem."""
    facts = Facts(survey, only, [trial.attempt for trial in probes.trials if trial.is_a_silent_refusal])
    endpoints = [endpoint for endpoint in survey.endpoints if facts.is_in_scope(endpoint)]
    reviews = [review for _, review in hooks("review")]
    reviewed = [trial for endpoint in endpoints for review in reviews for trial in review(facts, endpoint)]
    trials = probes.trials + reviewed + written_tests.review(survey)
    trials = [each for each in trials if not _rests_on_a_grant(facts, each)]
    faults = [fault for trial in trials if (fault := trial.judge(facts))]
    earlier = [only] if only else previous.findings if previous else []
    fixed = fixed_since(earlier, faults, _retried(facts, trials, earlier, probes.cleared))
    if only:
        faults = faults_behind(only, faults) or _unchanged(only, trials)
    findings = _findings(facts, faults, earlier)
    without_effect = {
        (trial.endpoint.key, trial.attempt.identity.role)
        for trial in trials
        if isinstance(trial, DeniedTrial) and trial.control and not trial.got_through
    }
    matrix = access_matrix(facts, endpoints, without_effect)
    return Judgement(
        findings=findings,
        fixed=fixed,
        matrix=matrix,
        cells=settled_cells(facts, endpoints),
        with_command=partial(with_command, facts),
        results=_with_failures(survey, faults),
        notes=[] if only else [*written_tests.notes(survey), *notes_on(facts, matrix, findings)],
        problems=[_undecided(only)] if only and not findings and not fixed else [],
    )


def _rests_on_a_grant(facts: Facts, trial: Trial) -> bool:
    is_about_rights = trial.check in ("role-bypass", "object-access") and trial.attempt.answer.served
    return (
        is_about_rights
        and not trial.is_after_a_grant
        and facts.owners.rests_on_a_grant(trial.attempt.identity, trial.attempt.request, trial.attempt.answer)
    )


def _findings(facts: Facts, faults: list[Fault], earlier: list[Finding]) -> list[Finding]:
    accepted = facts.settings.accepted
    findings = make_findings(
        _shortlisted(_root_causes(faults)), {each.id for each in earlier} | {each.id for each in accepted}
    )
    return with_history([with_command(facts, each) for each in findings], earlier, accepted)


def _unchanged(finding: Finding, trials: list[Trial]) -> list[Fault]:
    """A replay sees too little of the API to raise a suspicion again, so it keeps one that is still served."""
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
        # Staff may be served by right, before and after the fix.
        if trial.attempt.identity.role in finding.roles or not finding.roles
    ]


def _root_causes(faults: list[Fault]) -> list[Fault]:
    """Where anyone gets in, it is no second finding that the wrong role does, unless that is better proven."""
    by_endpoint: dict[str, list[Fault]] = defaultdict(list)
    for fault in faults:
        by_endpoint[fault.endpoint.key].append(fault)
    return [fault for fault in faults if not any(_explains(other, fault) for other in by_endpoint[fault.endpoint.key])]


def _shortlisted(faults: list[Fault]) -> list[Fault]:
    """The strongest suspicions about access stand alone. The rest make one finding for each check."""
    proven = {fault.id for fault in faults if fault.confirmed}
    suspected = [fault for fault in faults if fault.check in _SHORTLISTED_CHECKS and fault.id not in proven]
    suspected.sort(key=lambda fault: (SEVERITIES.index(fault.severity or "high"), fault.endpoint.key))
    causes = list(dict.fromkeys(fault.cause or fault.id for fault in suspected))
    weakest = set(causes[_MAX_SUSPICIONS:]) if len(causes) > _MAX_SUSPICIONS + len(_SHORTLISTED_CHECKS) else set()
    folded = [fault for fault in suspected if (fault.cause or fault.id) in weakest]
    worst = {fault.check: fault.severity for fault in reversed(folded)}
    folded_ids = set(map(id, folded))
    return [
        replace(fault, cause="further suspicions", particulars=fault.expected, severity=worst[fault.check])
        if id(fault) in folded_ids
        else fault
        for fault in faults
    ]


def _explains(cause: Fault, fault: Fault) -> bool:
    if fault.confirmed and not cause.confirmed:
        return False
    if cause.check == fault.check == "object-access":
        # A read that names the object says more than the same object turning up.
        return cause.subject != fault.subject and (cause.confirmed > fault.confirmed or not cause.subject)
    if cause.check == "role-bypass":
        return fault.check == "object-access" and fault.roles == cause.roles
    return cause.check == "missing-auth" and fault.check in ("role-bypass", "object-access")


def _retried(facts: Facts, trials: list[Trial], earlier: list[Finding], cleared: set[str]) -> Retried:
    retried = Retried(cleared)
    for trial in trials:
        if trial.shows_a_fix:
            only_at = trial.endpoint.key if trial.spans_endpoints else ""
            retried.add(trial.finding_id, trial.attempt.identity.role, only_at)
    if any(finding.check == drift.CHECK for finding in earlier):
        # Drift is also fixed by changing the client, or by adding the route: the scan shows both.
        inventory = facts.inventory
        stray = {finding_id(drift.CHECK, each.call) for each in drift.stray_calls(inventory)}
        unread = {each.file for each in inventory.unread}
        was_scanned = any(each.kind == "client" for each in inventory.endpoints)
        for finding in earlier:
            if finding.check == drift.CHECK and was_scanned and finding.id not in stray and finding.file not in unread:
                retried.add(finding.id, "")
    return retried


def _with_failures(survey: Survey, faults: list[Fault]) -> list[Result]:
    """Fails the cases behind each confirmed fault. A fault that no case stands for gets a failed result of its own."""
    confirmed = [fault for fault in faults if fault.confirmed]
    answers = {answer.id: answer for answer in survey.session.answers}
    by_exchange = {fault.evidence[0].exchange: fault for fault in confirmed}
    by_caller = {(fault.endpoint.key, fault.roles[0]): fault for fault in confirmed if fault.check in _ROLE_CHECKS}
    results = []
    counted = set()
    for result in survey.results:
        answer = answers.get(result.exchange)
        fault = by_exchange.get(result.exchange) if result.exchange is not None else None
        if fault is None and answer is not None and answer.served:
            fault = by_caller.get((f"{result.method} {result.path}", answer.identity.role))
        if fault:
            counted.add(fault.id)
        results.append(msgspec.structs.replace(result, outcome="failed", detail=f"{fault.title}.") if fault else result)
    # A crash is shrunk with requests of its own, but the case that met it has failed already.
    extra = {fault.id: fault for fault in confirmed if fault.id not in counted and fault.check != "server-error"}
    return results + [_result_of(fault, answers[fault.evidence[0].exchange].identity.name) for fault in extra.values()]


def _result_of(fault: Fault, identity: str) -> Result:
    return Result(
        case_id=fault.id,
        method=fault.endpoint.method,
        path=fault.endpoint.path,
        identity=identity,
        category="security",
        reason=fault.expected,
        origin="check",
        outcome="failed",
        detail=f"{fault.title}.",
        exchange=fault.evidence[0].exchange,
    )


def _undecided(finding: Finding) -> str:
    only_reads = all(place.startswith(("GET ", "ANY ")) for place in places_of(finding))
    writes = "" if only_reads else ", with includeWrites"
    others = ", or another of its endpoints," if finding.also else ""
    roles = f", with a login for {', '.join(finding.roles)}" if finding.roles else ""
    return (
        f"Could not tell whether {finding.id} is fixed: {finding.method} {finding.path}{others} gave no answer "
        f"that settles it. Run it again while the endpoint works{roles}{writes}."
    )
