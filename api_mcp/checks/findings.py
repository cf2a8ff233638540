"""Makes findings from faults. Nothing here knows about HTTP."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from api_mcp.checks.catalogue import KINDS
from api_mcp.model.run import Evidence, Finding
from api_mcp.model.settings import SEVERITIES, Severity
from api_mcp.paths import shape
from detectors.model import Endpoint, Guard


@dataclass(kw_only=True)
class Fault:
    """One thing that a check saw go wrong at one endpoint."""

    check: str
    endpoint: Endpoint
    subject: str = ""
    """Tells apart the faults of one check at one endpoint that need different fixes."""
    spans_endpoints: bool = False
    """The subject is itself the cause, so it gives the same ID at every endpoint."""
    particulars: str = ""
    """What sets this endpoint apart from the others that show the cause."""
    cause: str = ""
    """Faults of one check that give the same cause make one finding, across endpoints."""
    confirmed: bool
    severity: Severity | None = None
    """The check's usual one unless given; `fix` likewise."""
    fix: str = ""
    roles: list[str] = field(default_factory=list)
    title: str
    expected: str
    observed: str
    guard: Guard | None = None
    evidence: list[Evidence] = field(default_factory=list)
    """The exchange that shows the fault comes first."""
    repro: str = ""
    """May be left for whoever makes the findings to fill in."""

    @property
    def id(self) -> str:
        return finding_id(self.check, None if self.spans_endpoints else self.endpoint, self.subject)


def finding_id(check: str, endpoint: Endpoint | None, subject: str = "") -> str:
    """Holds no line number, parameter name or value, so it outlives edits and fresh data."""
    place = f"{place_of(endpoint.key)} {subject}" if endpoint else subject
    return f"{check}-{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:8]}"


def place_of(key: str) -> str:
    """An endpoint's method and path, without the names of its parameters."""
    method, _, path = key.partition(" ")
    return f"{method} {shape(path)}"


def make_findings(faults: Iterable[Fault], familiar_ids: Collection[str] = ()) -> list[Finding]:
    """One finding for each cause, worst first. A cause keeps the ID under which it is already familiar."""
    by_place: dict[tuple[str, str], list[Fault]] = defaultdict(list)
    for fault in faults:
        by_place[fault.id, place_of(fault.endpoint.key)].append(fault)
    by_cause: dict[tuple[str, str], list[list[Fault]]] = defaultdict(list)
    for (id_, _), alike in by_place.items():
        alike.sort(key=lambda fault: not fault.confirmed)
        by_cause[alike[0].check, alike[0].cause or id_].append(alike)

    def precedence(alike: list[Fault]) -> tuple[bool, bool, bool, str]:
        first = alike[0]
        return not first.confirmed, first.id not in familiar_ids, first.endpoint.method != "GET", first.endpoint.key

    findings = [_finding(*sorted(places, key=precedence)) for places in by_cause.values()]
    return sorted(findings, key=_worst_first)


def _finding(here: list[Fault], *elsewhere: list[Fault]) -> Finding:
    fault = here[0]
    kind = KINDS[fault.check]
    guard = fault.guard or fault.endpoint.guard
    others = {first.endpoint.key: first for first, *_ in elsewhere if first.endpoint.key != fault.endpoint.key}
    return Finding(
        id=fault.id,
        check=fault.check,
        severity=fault.severity or kind.severity,
        confidence="confirmed" if fault.confirmed else "suspected",
        method=fault.endpoint.method,
        path=fault.endpoint.path,
        also=sorted(others),
        particulars={key: other.particulars for key, other in sorted(others.items()) if other.particulars},
        roles=sorted({role for other in here if other.confirmed == fault.confirmed for role in other.roles}),
        file=fault.endpoint.file,
        line=fault.endpoint.line,
        guard_file=guard.file,
        guard_line=guard.line,
        title=fault.title,
        classification=kind.classification,
        expected=fault.expected,
        observed=fault.observed,
        fix=fault.fix or kind.fix,
        repro=fault.repro,
        evidence=fault.evidence,
    )


def _worst_first(finding: Finding) -> tuple[bool, int, str, str]:
    return finding.confidence != "confirmed", SEVERITIES.index(finding.severity), finding.path, finding.id
