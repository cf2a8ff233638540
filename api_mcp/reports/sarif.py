"""The findings as SARIF 2.1.0, for code scanning."""

import json
import re
from typing import Any
from urllib.parse import quote

from api_mcp import __version__
from api_mcp.model.run import Finding
from api_mcp.reports.text import one_line, printable
from api_mcp.reports.view import RunView

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
# GitHub turns these scores back into the same four words.
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}


def render(view: RunView) -> bytes:
    worst_of_check: dict[str, Finding] = {}
    for finding in view.findings:
        worst_of_check.setdefault(finding.check, finding)
    driver = {"name": "api-mcp", "version": __version__, "rules": list(map(_rule, worst_of_check.values()))}
    problems = [{"level": "error", "message": _message(problem)} for problem in view.verdict.problems]
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not problems, "toolExecutionNotifications": problems}],
        "results": list(map(_result, view.findings)),
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2, ensure_ascii=False).encode("utf-8")


def _rule(finding: Finding) -> Json:
    return {
        "id": one_line(finding.check),
        "shortDescription": _message(finding.check.replace("-", " ").capitalize()),
        "fullDescription": _message(finding.classification),
        "help": _message(finding.fix),
        "properties": {"tags": ["security"], "security-severity": _SCORES[finding.severity]},
    }


def _result(finding: Finding) -> Json:
    endpoint = one_line(f"{finding.method} {finding.path}")
    location: Json = {"logicalLocations": [{"name": endpoint, "kind": "resource"}]}
    if finding.file:
        location["physicalLocation"] = _physical_location(finding.file, finding.line)
    lines = [
        f"{endpoint}: {finding.title}",
        f"Expected: {finding.expected}",
        f"Observed: {finding.observed}",
        f"Fix: {finding.fix}",
    ]
    result: Json = {
        "ruleId": one_line(finding.check),
        "level": _LEVELS[finding.severity] if finding.confidence == "confirmed" else "note",
        "message": _message("\n".join(lines)),
        "locations": [location],
        "partialFingerprints": {"apiMcpFinding/v1": one_line(finding.id)},
        "baselineState": "new" if finding.history == "new" else "unchanged",
        "suppressions": [{"kind": "external", "justification": one_line(finding.accepted)}] if finding.accepted else [],
        "properties": {
            "severity": finding.severity,
            "confidence": finding.confidence,
            "roles": list(map(one_line, finding.roles)),
            "also": list(map(one_line, finding.also)),
            "repro": printable(finding.repro),
        },
    }
    if finding.guard_file:
        guard = _physical_location(finding.guard_file, finding.guard_line)
        result["relatedLocations"] = [{"physicalLocation": guard, "message": _message("The guard.")}]
    return result


def _physical_location(file: str, line: int | None) -> Json:
    location: Json = {"artifactLocation": {"uri": quote(printable(file)), "uriBaseId": "%SRCROOT%"}}
    if line:
        location["region"] = {"startLine": line}
    return location


def _message(text: str) -> Json:
    """In a SARIF message, braces mark placeholders and square brackets mark links."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}
