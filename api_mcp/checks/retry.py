"""Sends the steps of earlier crashes again. Only that shows a fix, since a run may miss a crash by chance."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec

from api_mcp.checks import stack_trace
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.probing import Probes
from api_mcp.checks.server_error.shrinking import is_crash
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.model.run import Finding, Reproduction, Run
from api_mcp.paths import shape
from api_mcp.redaction.contents import has_mask
from api_mcp.runner.reproduction import Rebuilder
from api_mcp.runner.survey import Survey
from detectors.model import Endpoint


@dataclass
class RepeatedCrash(Trial):
    check = "server-error"
    finding: Finding
    reproduction: Reproduction

    @property
    def finding_id(self) -> str:
        return self.finding.id

    def judge(self, facts: Facts) -> Fault:
        finding = self.finding
        return self.fault(
            {"it still crashes": self.attempt},
            known_id=finding.id,
            confirmed=True,
            in_handler=bool(finding.file),
            reproduction=self.reproduction,
            severity=finding.severity,
            title=finding.title,
            particulars=finding.particulars.get(self.endpoint.key, ""),
            fix=finding.fix,
            expected=finding.expected,
            observed=finding.observed,
        )


async def retry(survey: Survey, probes: Probes, previous: Run | None, only: Finding | None = None) -> None:
    """Comes after the checks, so that what they have found anyway is not sent again."""
    facts = Facts(survey, only)
    earlier = [only] if only else previous.findings if previous else []
    crashes = [trial for trial in probes.trials if trial.check == "server-error"]
    met: dict[str, set[str]] = defaultdict(set)
    for fault in filter(None, (trial.judge(facts) for trial in crashes if earlier)):
        met[fault.endpoint.key] |= {fault.id, fault.title}
    for finding in earlier:
        cleared = 0
        for reproduction in finding.reproductions:
            method, _, path = reproduction.steps[-1].endpoint.partition(" ")
            endpoint = survey.routes.at(method, shape(path))
            if (
                endpoint
                and facts.is_in_scope(endpoint)
                and not _was_found_again(facts, finding, endpoint, met[endpoint.key])
            ):
                cleared += await _is_cleared(facts, probes, finding, reproduction)
        if finding.reproductions and cleared == len(finding.reproductions):
            probes.cleared.add(finding.id)


def _was_found_again(facts: Facts, finding: Finding, endpoint: Endpoint, crashes: set[str]) -> bool:
    if finding.check == "stack-trace":
        return any(trial.judge(facts) for trial in stack_trace.review(facts, endpoint))
    return finding.id in crashes or finding.title in crashes


async def _is_cleared(facts: Facts, probes: Probes, finding: Finding, reproduction: Reproduction) -> bool:
    if any(has_mask(step.values) for step in reproduction.steps):
        return False
    rebuilder = Rebuilder(facts.survey)
    attempt = await rebuilder.send(reproduction, f"is {finding.id} still there?")
    if attempt is None:
        return False
    if is_crash(attempt) and finding.check == "server-error":
        traced = facts.tracer.reproduction(attempt.answer, (each.answer for each in rebuilder.built.values()))
        again = msgspec.structs.replace(traced, complete=reproduction.complete)
        probes.trials.append(RepeatedCrash(attempt, finding, again))
        return False
    # Whether an error still shows a trace is for that check to say.
    return reproduction.complete and (is_crash(attempt) or _reached_the_same_code(facts.survey, attempt, reproduction))


def _reached_the_same_code(survey: Survey, attempt: Attempt, reproduction: Reproduction) -> bool:
    identity, endpoint, meaning = attempt.identity, attempt.endpoint, attempt.answer.meaning
    if meaning == "refused":
        return identity.is_anonymous or survey.is_denied(endpoint, identity)
    if meaning == "missing" and reproduction.on_existing:
        return attempt.request.path_values in survey.seen(endpoint, identity)
    return is_conclusive(attempt)
