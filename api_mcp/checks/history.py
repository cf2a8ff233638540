"""Holds a run's findings against the last run's, and against those that the config accepts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from api_mcp.checks.findings import Fault
from api_mcp.model.run import Finding
from api_mcp.model.settings import AcceptedFinding


class Retried:
    """Which possible findings a run put to the test, with an answer that settles them."""

    def __init__(self) -> None:
        self._roles: dict[str, set[str]] = defaultdict(set)

    def add(self, finding_id: str, role: str) -> None:
        self._roles[finding_id].add(role)

    def covers(self, finding: Finding) -> bool:
        return finding.id in self._roles and self._roles[finding.id].issuperset(finding.roles)


def _places(finding: Finding) -> set[tuple[str, str]]:
    """Only a finding that spans endpoints is matched by them: it takes another ID when its first one is mended."""
    return {(finding.check, key) for key in finding.also}


def with_history(
    findings: Iterable[Finding], earlier: Sequence[Finding], accepted: Iterable[AcceptedFinding]
) -> list[Finding]:
    reasons = {entry.id: entry.reason for entry in accepted}
    known_ids = {finding.id for finding in earlier}
    known_places = {place for finding in earlier for place in _places(finding)}

    def is_known(finding: Finding) -> bool:
        return finding.id in known_ids or (finding.check, f"{finding.method} {finding.path}") in known_places

    return [
        replace(finding, history="known" if is_known(finding) else "new", accepted=reasons.get(finding.id, ""))
        for finding in findings
    ]


def faults_behind(finding: Finding, faults: Iterable[Fault]) -> list[Fault]:
    places = _places(finding)
    return [fault for fault in faults if fault.id == finding.id or (fault.check, fault.endpoint.key) in places]


def fixed_since(earlier: Iterable[Finding], faults: Sequence[Fault], retried: Retried) -> list[Finding]:
    """A finding that merely was not seen again is not fixed: its endpoint may have been down or left out."""
    standing_ids = {fault.id for fault in faults}
    standing_places = {(fault.check, fault.endpoint.key) for fault in faults}
    return [
        replace(finding, history="fixed")
        for finding in earlier
        if retried.covers(finding) and finding.id not in standing_ids and not _places(finding) & standing_places
    ]
