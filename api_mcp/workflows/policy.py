"""Tools that write the policy file from a saved run. They send nothing."""

import textwrap
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from api_mcp.checks.against_policy import judge_again
from api_mcp.errors import InputError
from api_mcp.files import read_file, replace_file, within
from api_mcp.model.access import LEVELS, Decision, Level, Question
from api_mcp.model.results import ReviewResult, ToolResult
from api_mcp.model.run import Run
from api_mcp.policy.comparing import ACCESS_CHECKS, all_endpoints, endpoints_of, entries_gone
from api_mcp.policy.editing import with_rules
from api_mcp.policy.file import POLICY_FILE, Policy, read_policy, route_of
from api_mcp.policy.questions import open_questions
from api_mcp.policy.saving import additions, first_policy, unsettled_cells, with_decisions
from api_mcp.redaction import Redactor
from api_mcp.reports.text import counted, excerpt, place
from api_mcp.words import some
from api_mcp.workflows.call import Call
from api_mcp.workflows.saved import republish
from detectors.model import Endpoint, Span

_SOURCE_PARTS = 3
_PART_LENGTH = 1300
_EVIDENCE_LENGTH = 400
_LINES_WITHOUT_A_SPAN = 30
_EDITING = threading.Lock()
"""A host may send several calls at once, and each must build on the file that the one before it wrote."""


def policy_for_audit(call: Call) -> tuple[Policy | None, list[str]]:
    """With the problem, if a file was named and is not there. The audit goes on, so that it can be saved."""
    path = _policy_path(call)
    policy = read_policy(path, {role.role for role in call.arguments.roles})
    if policy is None and (misnamed := path.with_suffix(".yml")).exists():
        raise InputError(f"{misnamed} would not be read.", f"Rename it to {path.name}, or name it in `policy`.")
    problem = f"There is no policy file {path}. Check its path, or save it from this run with `api-mcp policy save`."
    return policy, [problem] if call.arguments.policy and policy is None else []


def _policy_path(call: Call) -> Path:
    """Only the user's own flag may lead out of the project."""
    name = call.arguments.policy
    if "policy" in call.commands:
        return Path(name).expanduser().resolve()
    if name and not name.endswith((".yaml", ".yml")):
        raise InputError(f"The policy file {name[:80]} is not named as YAML.", "End its name in .yaml.")
    return within(call.project, name or POLICY_FILE)


def save_policy(call: Call) -> ToolResult:
    with _EDITING:
        return _save(call)


def review_access(call: Call) -> ReviewResult:
    with _EDITING:
        return _review(call)


def _save(call: Call) -> ToolResult:
    path, run, old = _latest(call)
    unsettled = unsettled_cells(run, old)
    new = with_rules(old or Policy(path.name), additions(old, all_endpoints(run), run.cells, unsettled))
    _write(path, old, new)
    before, after = _levels(old), _levels(new)
    entries = len(new.rules) - (len(old.rules) if old else 0)
    added = f"Added {counted(entries, 'endpoint')} and {counted(len(after) - len(before), 'cell')} to {path.name}"
    if closed := sum(after[cell] != level for cell, level in before.items()):
        added += f", and narrowed {counted(closed, 'cell')} to `none`"
    is_same = old is not None and new.text == old.text
    summary = f"{path.name} is unchanged: the run adds nothing to it." if is_same else f"{added}. Review and commit it."
    notes = [*_notes_on_saving(run, old, after, unsettled), *entries_gone(run, new)]
    return ToolResult(summary=summary, project=str(call.project), artifacts=[str(path)], notes=notes)


def _review(call: Call) -> ReviewResult:
    path, run, policy = _latest(call)
    result = ReviewResult(summary="", project=str(call.project))
    if decisions := call.arguments.decisions:
        old, policy = policy, with_decisions(run, policy or first_policy(path.name, run), decisions)
        _write(path, old, policy)
        run = judge_again(run, policy, call.arguments.accepted)
        decided = {route_of(decision.endpoint) for decision in decisions}
        result.findings = [
            finding
            for finding in run.findings
            if finding.check in ACCESS_CHECKS
            and finding.confidence == "confirmed"
            and decided.intersection(map(route_of, endpoints_of(finding)))
        ]
        result.notes = list(_notes_on_deciding(run, decisions))
        result.artifacts = [str(each) for each in (path, *republish(run, call.store))]
        result.exit_status = run.exit_status
        entered = f"Entered {counted(len(decisions), 'decision')} in {path.name}"
        result.summary = f"{entered}; {counted(len(result.findings), 'finding')} confirmed there. "
    endpoints = {endpoint.key: endpoint for endpoint in run.endpoints}
    result.questions = [
        _with_source(call.project, each, endpoints[each.endpoint]) for each in open_questions(run, policy)
    ]
    result.summary += f"{counted(len(result.questions), 'question')} open."
    return result


def _latest(call: Call) -> tuple[Path, Run, Policy | None]:
    """The latest audit, judged by the file as it is now."""
    runs = map(call.store.load_run, call.store.run_ids())
    run = next((each for each in runs if not each.replayed and not each.tool.startswith("audit_mcp")), None)
    if run is None or not (run.cells or run.scope):
        raise InputError(f"{call.store.folder} holds no audit that recorded who got what.", "Run an audit first.")
    if run.status != "done" or not all(login.ok for login in run.logins):
        raise InputError(f"The latest run, {run.id}, was cut short or lacked a login.", "Run the audit again.")
    path = _policy_path(call)
    policy = read_policy(path, {cell.role for cell in run.cells})
    return path, judge_again(run, policy, call.arguments.accepted), policy


def _write(path: Path, old: Policy | None, new: Policy) -> None:
    if old is None or new.text != old.text:
        replace_file(path, new.text.encode(new.encoding))


def _levels(policy: Policy | None) -> dict[tuple[str, str], Level]:
    rules = policy.rules.items() if policy else ()
    return {(route, role): level for route, rule in rules for role, level in rule.levels.items()}


def _notes_on_saving(
    run: Run, policy: Policy | None, saved: dict[tuple[str, str], Level], unsettled: set[tuple[str, str]]
) -> Iterator[str]:
    review = "review_access, or `api-mcp policy review`"
    if left := sorted(f"{key} ({role})" for key, role in unsettled if (route_of(key), role) not in saved):
        yield f"Not saved, since a finding is open: {some(left)}. Fix it, edit the file, or decide with {review}."
    narrower = (
        each
        for each in run.cells
        if each.level
        and LEVELS.index(each.level) < LEVELS.index(saved.get((route_of(each.endpoint), each.role), "none"))
    )
    if closed := [f"{each.endpoint} ({each.role}: {each.level})" for each in narrower]:
        yield f"The file gives more than the server does, and was left so: {some(closed)}. Edit it if that is meant."
    if unasked := [f"{each.endpoint} ({each.roles[0]})" for each in open_questions(run, policy) if not each.finding]:
        yield f"Saved as it is today, and worth a second look: {some(unasked, 10)}."
    if not run.include_writes:
        yield "The run only read, so the writes have no cells. An audit with `disposable` settles them."


def _notes_on_deciding(run: Run, decisions: list[Decision]) -> Iterator[str]:
    cells = {(route_of(cell.endpoint), cell.role): cell for cell in run.cells}
    for decision in decisions:
        cell = cells.get((route_of(decision.endpoint), decision.role))
        subject = f"{decision.endpoint} ({decision.role})"
        if cell is None or cell.level is None:
            yield f"{subject} was not tried in this run, so a later one will judge it."
        elif cell.stated == "config":
            yield f"{subject} is also under `access` in the config, which wins."


def _with_source(project: Path, question: Question, endpoint: Endpoint) -> Question:
    """The handler and then its guards, in parts that a result does not cut."""
    declared = Span(endpoint.file, endpoint.line, endpoint.line + (0 if endpoint.code else _LINES_WITHOUT_A_SPAN))
    is_apart = all(
        span.file != declared.file or not span.first <= declared.first <= span.last for span in endpoint.code
    )
    spans = [*([declared] if is_apart else []), *endpoint.code]
    lines = [line for span in spans for line in _lines(project, span)]
    parts = [""]
    for line in Redactor().scrub("\n".join(lines)).split("\n"):
        if len(parts[-1]) + len(line) > _PART_LENGTH:
            parts.append("")
        parts[-1] += f"{excerpt(line, 200)}\n"
    source = parts[:_SOURCE_PARTS] + ["… [cut]"] * (len(parts) > _SOURCE_PARTS)
    evidence = [excerpt(line, _EVIDENCE_LENGTH) for line in question.evidence]
    return replace(
        question, evidence=evidence, place=place(endpoint.file, endpoint.line), source=source if lines else []
    )


def _lines(project: Path, span: Span) -> Iterator[str]:
    with suppress(InputError):  # a route may come from the server's spec, and a file may be gone
        text = read_file(within(project, span.file), max_megabytes=2).decode("utf-8-sig", errors="replace")
        lines = text.replace("\r\n", "\n").split("\n")[max(span.first - 1, 0) : span.last]
        yield f"--- {span.file}:{span.first}"
        yield from filter(str.strip, textwrap.dedent("\n".join(lines)).split("\n"))
