"""What a run comes to, in a headline and a sentence. An incomplete run never reads as clean."""

from collections import Counter
from typing import NamedTuple

from api_mcp.model.run import Finding, Run
from api_mcp.reports.palette import SEVERITY_TONES, Tone
from api_mcp.reports.text import counted

_INCOMPLETE = "Incomplete run: this is not a pass"
_UNFINISHED = {
    "running": "The run has not finished.",
    "cancelled": "The run was cancelled before it finished.",
    "failed": "The run stopped before it finished.",
}


class Verdict(NamedTuple):
    headline: str
    sentence: str
    tone: Tone
    problems: list[str]
    """Why the run is incomplete; empty when it did the whole job."""


def judge_run(run: Run, noun: str) -> Verdict:
    problems = _problems(run, noun)
    if run.replayed and not problems:
        return _judge_replay(run)
    failing = run.failing_findings
    sentence = " ".join(filter(None, [_severities(failing), _other_findings(run), _reach(run, noun)]))
    to_fix = f"{counted(len(failing), 'confirmed finding')} to fix"
    if problems and failing:
        return Verdict(f"Incomplete run, with {to_fix}", sentence, "bad", problems)
    if problems:
        return Verdict(_INCOMPLETE, sentence, "warn", problems)
    if failing:
        return Verdict(f"Failed: {to_fix}", sentence, "bad", [])
    if to_review := sum(not finding.accepted for finding in run.findings):
        return Verdict(f"Passed, with {counted(to_review, 'finding')} to review", sentence, "info", [])
    if run.findings:
        return Verdict(f"Passed, with {counted(len(run.findings), 'accepted finding')}", sentence, "good", [])
    if failed_tests := sum(result.outcome == "failed" for result in run.results):
        return Verdict(f"No findings, but {counted(failed_tests, 'test')} failed", sentence, "warn", [])
    return Verdict("Passed: no findings in what was tested", sentence, "good", [])


def _judge_replay(run: Run) -> Verdict:
    sentence = "Only this finding was tried again. Nothing is claimed about the rest of the API."
    if run.findings:
        return Verdict("The finding is still there", sentence, "bad" if run.failing_findings else "warn", [])
    if run.fixed:
        return Verdict("The finding is fixed", sentence, "good", [])
    return Verdict(_INCOMPLETE, sentence, "warn", ["The finding could not be tried again."])


def _problems(run: Run, noun: str) -> list[str]:
    problems = [_UNFINISHED[run.status]] if run.status in _UNFINISHED else []
    problems += run.problems
    for login in run.logins:
        if not login.ok and not any(login.detail in problem for problem in run.problems):
            problems.append(f"Could not log in as {login.identity}: {login.detail}")
    if not (problems or run.coverage.reached or run.findings or run.fixed):
        problems.append(f"No {noun} was reached.")
    return problems


def _severities(failing: list[Finding]) -> str:
    counts = Counter[str](finding.severity for finding in failing)
    parts = [f"{counts[severity]:,} {severity}" for severity in SEVERITY_TONES if counts[severity]]
    return f"By severity: {', '.join(parts)}." if parts else ""


def _other_findings(run: Run) -> str:
    accepted = sum(bool(finding.accepted) for finding in run.findings)
    suspected = sum(finding.confidence == "suspected" and not finding.accepted for finding in run.findings)
    minor = len(run.findings) - len(run.failing_findings) - accepted - suspected
    counts = {
        f"confirmed below {run.fail_on} severity": minor,
        "suspected": suspected,
        "accepted": accepted,
        "fixed since the last run": len(run.fixed),
    }
    parts = [f"{number:,} {kind}" for kind, number in counts.items() if number]
    lead = "Other findings" if run.failing_findings else "Findings"
    return f"{lead}: {', '.join(parts)}." if parts else ""


def _reach(run: Run, noun: str) -> str:
    reached, total = run.coverage.reached, run.coverage.endpoints
    claim = f"Reached {reached:,} of {counted(total, noun)}"
    if reached >= total:
        return f"{claim}."
    return f"{claim}; the {'other' if reached else 'remaining'} {total - reached:,} may hide more."
