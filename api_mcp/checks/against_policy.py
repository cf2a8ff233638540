"""Judges a finished run by the policy file. It reads the record alone, so a saved run can be judged again."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from api_mcp.checks.findings import Fault, make_findings
from api_mcp.checks.history import with_history
from api_mcp.model.access import Cell, Comparison, Level
from api_mcp.model.run import ANONYMOUS, AccessRow, Evidence, Finding, Result, Run
from api_mcp.model.settings import AcceptedFinding
from api_mcp.paths import PathIndex
from api_mcp.policy.comparing import (
    ACCESS_CHECKS,
    Limits,
    changes,
    endpoints_of,
    leaked_fields,
    limit_of,
    limits_not_renewed,
    notes_on_policy,
    ranked_roles,
    standing,
)
from api_mcp.policy.file import Policy, Rule
from detectors.model import Endpoint

_MEANINGS = {"none": "is refused", "own": "does not get other callers' objects", "all": "is served"}
_TITLES = {
    "opened": "More access than the policy gives",
    "opened since": "Served what an earlier run was refused",
    "shown": "Shows fields that the policy hides",
    "unlisted": "An endpoint that the policy does not list",
    "closed": "Refused to a role that the policy lets in",
}


def judge_by_policy(
    run: Run,
    policy: Policy | None,
    *,
    earlier: Limits,
    known: Sequence[Finding],
    accepted: Sequence[AcceptedFinding],
    with_command: Callable[[Finding], Finding],
) -> Run:
    """`earlier` is what earlier runs saw withheld, and `known` what they found."""
    run = replace(run, cells=[_with_rule(cell, policy) for cell in run.cells])
    judge = _Judge(run, policy, earlier)
    remaining = [
        left for each in run.findings if each.title not in _TITLES.values() and (left := judge.after_rules(each))
    ]
    reported: dict[str, list[Finding]] = defaultdict(list)
    for finding in remaining:
        for key in endpoints_of(finding):
            reported[key].append(finding)
    faults = [each for each in judge.faults() if not any(_covers(other, each) for other in reported[each.endpoint.key])]
    proven: dict[str, list[Fault]] = defaultdict(list)
    for fault in (each for each in faults if each.confirmed and each.check in ACCESS_CHECKS):
        proven[fault.endpoint.key].append(fault)
    kept = [rest for each in remaining if (rest := judge.without(each, _superseded(each, proven)))]
    familiar = {each.id for each in known} | {each.id for each in accepted}
    # A replay is about one finding alone.
    new = (each for each in make_findings(faults, familiar) if run.replayed in ("", each.id))
    added = with_history(map(with_command, new), known, accepted)
    # One that has moved to another endpoint needs that one's command.
    findings = _merged([each if each.repro or not each.evidence else with_command(each) for each in kept], added)
    ids = {finding.id for finding in findings}
    fixed = [replace(each, history="fixed") for each in known if judge.is_fixed(each)]
    held, untried = judge.tally()
    judged = replace(
        run,
        findings=[judge.at_its_handler(each) for each in findings],
        fixed=[each for each in {each.id: each for each in (*fixed, *run.fixed)}.values() if each.id not in ids],
        matrix=[judge.row(row) for row in run.matrix],
        results=_without_failures(run.results, [each for each in run.findings if each.id not in ids]),
        comparison=Comparison(
            file=policy.name if policy else "",
            changes=list(changes(run.cells, policy, earlier)),
            held=held,
            untried=untried,
            earlier=limits_not_renewed(earlier, run.cells),
        ),
    )
    judged.comparison.notes = list(notes_on_policy(judged, policy))
    judged.notes = [*judged.comparison.notes, *(note for note in run.notes if note not in run.comparison.notes)]
    return judged


def judge_again(run: Run, policy: Policy | None, accepted: Sequence[AcceptedFinding]) -> Run:
    """A saved run, by the file as it is now."""
    commands = {each.evidence[0].exchange: each for each in run.findings if each.evidence and each.repro}

    def with_command(finding: Finding) -> Finding:
        # The record holds a command only for the requests that showed a finding.
        shown = commands.get(finding.evidence[0].exchange)
        return replace(finding, repro=shown.repro, variables=shown.variables) if shown else finding

    known = [each for each in run.findings if each.history == "known"]
    return judge_by_policy(
        run, policy, earlier=run.comparison.earlier, known=known, accepted=accepted, with_command=with_command
    )


def _with_rule(cell: Cell, policy: Policy | None) -> Cell:
    rule = (policy.rule(cell.endpoint) if policy else None) or Rule(cell.endpoint)
    role = cell.role
    return replace(cell, policy=rule.levels.get(role), policy_within=role in rule.within, why=rule.why_for(role))


def _covers(finding: Finding, fault: Fault) -> bool:
    """Whether another check's finding at the same endpoint has already reported as much."""
    if fault.check not in ACCESS_CHECKS or fault.subject:
        return False
    if finding.accepted and finding.id != fault.id:
        return False
    is_alike = finding.check == fault.check and set(fault.roles) <= set(finding.roles)
    return (is_alike or finding.check == "missing-auth") and (finding.confidence == "confirmed" or not fault.confirmed)


def _superseded(finding: Finding, proven: dict[str, list[Fault]]) -> set[str]:
    """The endpoints at which a suspicion is now proven."""
    if finding.check not in ACCESS_CHECKS or finding.confidence == "confirmed":
        return set()
    found = defaultdict(set)
    for fault in (each for key in endpoints_of(finding) for each in proven.get(key, ())):
        found[fault.endpoint.key].update(finding.roles if fault.check == "missing-auth" else fault.roles)
    return {key for key, roles in found.items() if roles >= set(finding.roles)}


def _merged(kept: list[Finding], added: list[Finding]) -> list[Finding]:
    """One finding to an ID: the better proven, with the roles of both if both are as sure."""
    by_id = {finding.id: finding for finding in kept}
    for finding in added:
        other = by_id.setdefault(finding.id, finding)
        if other.confidence == finding.confidence:
            by_id[finding.id] = replace(other, roles=sorted({*other.roles, *finding.roles}))
        elif finding.confidence == "confirmed":
            by_id[finding.id] = finding
    return sorted(by_id.values(), key=lambda finding: finding.rank)


def _without_failures(results: list[Result], closed: list[Finding]) -> list[Result]:
    """The tests that failed only through a finding which the policy has closed."""
    ids = {finding.id for finding in closed}
    symptoms = {(key, f"{finding.title}.") for finding in closed for key in endpoints_of(finding)}
    return [
        replace(each, outcome="passed", detail="") if (f"{each.method} {each.path}", each.detail) in symptoms else each
        for each in results
        if each.case_id not in ids
    ]


class _Judge:
    def __init__(self, run: Run, policy: Policy | None, earlier: Limits) -> None:
        self._run = run
        self._policy = policy
        self._earlier = earlier
        self._endpoints = {endpoint.key: endpoint for endpoint in run.endpoints}
        self._roles = {login.identity: login.role for login in run.logins}
        self._cells: dict[str, dict[str, Cell]] = defaultdict(dict)
        for cell in run.cells:
            self._cells[cell.endpoint][cell.role] = cell
        self._doubted = {
            (key, role)
            for finding in run.findings
            if finding.check == "object-access"
            for key in endpoints_of(finding)
            for role in finding.roles
        }

    def faults(self) -> Iterator[Fault]:
        top = ranked_roles(self._run, self._policy)[:1]
        for key, cells in self._cells.items():
            found = [fault for cell in cells.values() for fault in self._faults_at(cell)]
            # Where anyone gets in, it is no second finding that a role does.
            is_open = any(each.check == "missing-auth" and each.confirmed and not each.subject for each in found)
            yield from (each for each in found if not is_open or each.roles == [ANONYMOUS])
            if self._policy and not self._policy.rule(key):
                served = [cell for cell in cells.values() if cell.served and cell.role not in top]
                yield from (self._unlisted(cell) for cell in reversed(served))

    def _faults_at(self, cell: Cell) -> Iterator[Fault]:
        rule, given = self._rule(cell.endpoint), limit_of(cell, self._earlier)
        result = standing(cell, given) if given else "untried"
        # Someone has decided that these objects are private, which is all that the suspicion lacked.
        if cell.policy == "own" and cell.why and (cell.endpoint, cell.role) in self._doubted and cell.served:
            result = "opened"
        if given and result == "opened" and (cell.stated != "config" or given == "own"):
            yield self._opened(cell, given)
        elif cell.policy and result == "closed" and cell.stated != "config":
            yield self._fault(
                cell,
                "locked-out",
                confirmed=False,
                cause=cell.role,
                title=_TITLES["closed"],
                expected=f"{_caller(cell)} {_MEANINGS['all']}, because {self._basis(cell)}.",
                observed=f"{_caller(cell)} was refused.",
            )
        elif rule and (leaked := leaked_fields(cell, rule.hides.get(cell.role, ()))):
            yield self._fault(
                cell,
                _check_for(cell, "none"),
                subject="hidden fields",
                confirmed=True,
                title=_TITLES["shown"],
                expected=f"{_caller(cell)} does not get {', '.join(leaked)}, because {self._line(rule)} hides it.",
                observed=f"{_caller(cell)} got {', '.join(leaked)}.",
                fix="Leave these fields out of the answer for this role, or take them out of `hides`.",
            )

    def _opened(self, cell: Cell, given: Level) -> Fault:
        check = _check_for(cell, given)
        got = "was served" if given == "none" else "got objects that are not its own"
        only_failed = bool(cell.let_by) and not (
            cell.gets_others or cell.lists_alike or (cell.served and given == "none")
        )
        if cell.policy:
            is_within = cell.policy_within and cell.level == given
            got = "was not refused, though its request then failed" if only_failed else got
            got += ", inside a parent that is shared with it" if is_within else ""
            edit = f"take {cell.role} out of `within`" if is_within else f"write `{cell.role}: {cell.level or 'all'}`"
            title = _TITLES["opened"]
            expected = f"{_caller(cell)} {_MEANINGS[given]}, because {self._basis(cell)}."
            fix = f"Restore the check. If the change is meant, {edit} in the policy file."
        else:
            title = _TITLES["opened since"]
            expected = f"{_caller(cell)} {_MEANINGS[given]}, as in an earlier run."
            fix = "Restore the check. If the change is meant, say so with review_access, or `api-mcp policy review`."
        observed = f"{_caller(cell)} {got}."
        confirmed = cell.policy is not None and not (only_failed and cell.let_by == "perhaps")
        return self._fault(cell, check, confirmed=confirmed, title=title, expected=expected, observed=observed, fix=fix)

    def _unlisted(self, cell: Cell) -> Fault:
        assert self._policy
        return self._fault(
            cell,
            "not-in-policy",
            confirmed=True,
            severity="high" if cell.role == ANONYMOUS else None,
            title=_TITLES["unlisted"],
            expected=f"{self._policy.name} has an entry for each endpoint that serves anyone but the top role.",
            observed=f"{_caller(cell)} was served, and the file has no entry for it.",
        )

    def _fault(self, cell: Cell, check: str, **details: Any) -> Fault:
        endpoint = self._endpoints[cell.endpoint]
        return Fault(check=check, endpoint=endpoint, roles=[cell.role], evidence=_evidence(cell), **details)

    def _rule(self, endpoint: str) -> Rule | None:
        return self._policy.rule(endpoint) if self._policy else None

    def _line(self, rule: Rule) -> str:
        assert self._policy
        return f"{self._policy.name}:{rule.line}"

    def _basis(self, cell: Cell) -> str:
        rule = self._rule(cell.endpoint)
        assert rule
        reason = f" ({rule.why.rstrip('.')})" if rule.why else ""
        return f"{self._line(rule)} says `{cell.role}: {cell.policy}`{reason}"

    def after_rules(self, finding: Finding) -> Finding | None:
        """What is left of another check's finding, where the policy gives that access."""
        if finding.check not in ACCESS_CHECKS or not finding.roles:
            return finding
        head, *others = endpoints_of(finding)
        roles = [role for role in finding.roles if not self._is_given(finding, head, role)]
        closed = {key for key in others if all(self._is_given(finding, key, role) for role in finding.roles)}
        rest = self.without(replace(finding, roles=roles or finding.roles), closed | (set() if roles else {head}))
        if rest is None or rest.check == "object-access":
            return rest
        cells = [self._cells[key].get(role) for key in endpoints_of(rest) for role in rest.roles]
        if not all(cell and cell.policy in ("own", "all") and cell.stated == "guard-excludes" for cell in cells):
            return rest
        fix = "The guard and the policy file disagree. Make the guard work, or remove it, or add a `why` to the entry."
        return replace(rest, confidence="suspected", fix=fix)

    def _is_given(self, finding: Finding, key: str, role: str) -> bool:
        """A saved `all` is only the weakest claim, so it takes a `why` to outweigh a proof or a guard."""
        cell = self._cells[key].get(role)
        if cell is None or cell.policy in (None, "none"):
            return False
        if finding.check == "object-access":
            return cell.policy == "all" and (bool(cell.why) or finding.confidence == "suspected")
        return cell.stated != "config" and (bool(cell.why) or cell.stated != "guard-excludes")

    def without(self, finding: Finding, closed: set[str]) -> Finding | None:
        """The finding at its other endpoints, if it has any."""
        left = [key for key in endpoints_of(finding) if key not in closed]
        if not left:
            return None
        head, *also = left
        particulars = {key: text for key, text in finding.particulars.items() if key in also}
        if head == endpoints_of(finding)[0] or head not in self._endpoints:
            return replace(finding, also=also, particulars=particulars)
        cell = self._cells[head].get(finding.roles[0]) or Cell(endpoint=head, role=finding.roles[0])
        texts = {"title": finding.title, "expected": finding.expected, "fix": finding.fix}
        fault = self._fault(cell, finding.check, confirmed=False, observed=f"{_caller(cell)} was served.", **texts)
        (moved,) = make_findings([fault])
        kept = {name: getattr(finding, name) for name in ("confidence", "severity", "roles", "history", "accepted")}
        return replace(moved, also=also, particulars=particulars, **kept)

    def at_its_handler(self, finding: Finding) -> Finding:
        """A server's spec may list `/items/articles`, where its code has one handler for `/items/{collection}`."""
        fitting = self._handlers.match(finding.path) if finding.file and not finding.line else []
        handler = next((each for each in fitting if each.method == finding.method), None)
        return replace(finding, file=handler.file, line=handler.line) if handler else finding

    @cached_property
    def _handlers(self) -> PathIndex[Endpoint]:
        return PathIndex((each.path, each) for each in self._run.endpoints if each.line)

    def is_fixed(self, finding: Finding) -> bool:
        """Of a finding that this pass made in an earlier run: whether its limit was tried again, and held."""
        cells = [self._cells[key].get(role) for key in endpoints_of(finding) for role in finding.roles]
        return finding.title in _TITLES.values() and all(cell and self._is_fixed_at(finding, cell) for cell in cells)

    def _is_fixed_at(self, finding: Finding, cell: Cell) -> bool:
        rule, given = self._rule(cell.endpoint), limit_of(cell, self._earlier)
        if finding.title == _TITLES["unlisted"]:
            return rule is not None or cell.level == "none"
        if finding.title == _TITLES["shown"]:
            return bool(rule and rule.hides.get(cell.role) and cell.shown)
        # A limit that was only widened is not fixed.
        is_a_limit = given in ("none", "own") or finding.check == "locked-out"
        return given is not None and is_a_limit and standing(cell, given) == "held"

    def tally(self) -> tuple[int, int]:
        """How many of the file's cells held, and how many were untried."""
        results = [
            standing(self._cells[key][role], level) if role in self._cells[key] else "untried"
            for key in self._endpoints
            if (rule := self._rule(key))
            for role, level in rule.levels.items()
        ]
        return results.count("held"), results.count("untried")

    def row(self, row: AccessRow) -> AccessRow:
        shown = dict(row.cells)
        for identity, seen in row.cells.items():
            cell = self._cells[f"{row.method} {row.path}"].get(self._roles.get(identity, identity))
            if cell and cell.policy and cell.stated != "config":
                # One user may be refused where the role as a whole is not.
                is_let_in = seen.observed != "denied" or cell.level == "none"
                expected = "denied" if cell.policy == "none" else "allowed" if is_let_in else "unknown"
                shown[identity] = replace(seen, expected=expected, basis=self._basis(cell))
        return replace(row, cells=shown)


def _check_for(cell: Cell, given: Level) -> str:
    return "object-access" if given == "own" else "missing-auth" if cell.role == ANONYMOUS else "role-bypass"


def _caller(cell: Cell) -> str:
    return "A caller with no credential" if cell.role == ANONYMOUS else f"The role {cell.role}"


def _evidence(cell: Cell) -> list[Evidence]:
    outcome = "served" if cell.served else "not refused" if cell.let_by else "refused"
    labels = {f"{cell.role} is {outcome}": cell.exchange, "control: another caller is served": cell.control}
    return [Evidence(label=label, exchange=number) for label, number in labels.items() if number is not None]
