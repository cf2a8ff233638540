"""Holds a run's findings against the last run's, and against those that the config accepts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from api_mcp.checks.findings import Fault, place_of
from api_mcp.model.run import Finding
from api_mcp.model.settings import AcceptedFinding

_Symptom = tuple[str, str]
"""What goes wrong, and at which endpoint."""


class Retried:
    """Which possible findings a run put to the test, with an answer that settles them."""

    def __init__(self, cleared: Collection[str] = ()) -> None:
        """`cleared` holds the IDs of those whose recorded steps were all sent again, and no longer fail."""
        self._cleared = cleared
        self._roles: dict[str, set[str]] = defaultdict(set)
        self._places: dict[str, set[str]] = defaultdict(set)

    def add(self, finding_id: str, role: str, only_at: str = "") -> None:
        """`only_at` is the endpoint, for a finding that spans endpoints and may be fixed at one and not the next."""
        self._roles[finding_id].add(role)
        if only_at:
            self._places[finding_id].add(place_of(only_at))

    def covers(self, finding: Finding) -> bool:
        if finding.reproductions:
            return finding.id in self._cleared
        if finding.id in self._places and not self._places[finding.id].issuperset(places_of(finding)):
            return False
        return finding.id in self._roles and self._roles[finding.id].issuperset(finding.roles)


def places_of(finding: Finding) -> set[str]:
    return {place_of(key) for key in (f"{finding.method} {finding.path}", *finding.also)}


def with_history(
    findings: Iterable[Finding], earlier: Sequence[Finding], accepted: Iterable[AcceptedFinding]
) -> list[Finding]:
    reasons = {entry.id: entry.reason for entry in accepted}
    known_ids = {finding.id for finding in earlier}
    known_symptoms = {symptom for finding in earlier for symptom in _elsewhere(finding)}

    def is_known(finding: Finding) -> bool:
        return finding.id in known_ids or _symptom(finding, f"{finding.method} {finding.path}") in known_symptoms

    return [
        replace(finding, history="known" if is_known(finding) else "new", accepted=reasons.get(finding.id, ""))
        for finding in findings
    ]


def faults_behind(finding: Finding, faults: Iterable[Fault]) -> list[Fault]:
    symptoms = _elsewhere(finding)
    return [fault for fault in faults if fault.id == finding.id or _symptom(fault, fault.endpoint.key) in symptoms]


def fixed_since(earlier: Iterable[Finding], faults: Sequence[Fault], retried: Retried) -> list[Finding]:
    """A finding that merely was not seen again is not fixed: its endpoint may have been down or left out."""
    current_ids = {fault.id for fault in faults}
    current_symptoms = {_symptom(fault, fault.endpoint.key) for fault in faults}
    return [
        replace(finding, history="fixed")
        for finding in earlier
        if retried.covers(finding) and finding.id not in current_ids and not _elsewhere(finding) & current_symptoms
    ]


def _elsewhere(finding: Finding) -> set[_Symptom]:
    """A finding with other endpoints is matched by them too: it may take another ID when its first one is fixed."""
    return {_symptom(finding, key) for key in finding.also}


def _symptom(seen: Fault | Finding, key: str) -> _Symptom:
    # An endpoint may crash in several ways, which their titles tell apart.
    return seen.title if seen.check == "server-error" else seen.check, key
