"""Writes Python source. Text from a project or a server goes in only as a literal, a comment or a cleaned name."""

import json
import math
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from api_mcp.config import VARIABLE
from api_mcp.model.run import Finding
from api_mcp.reports.text import one_line, place
from api_mcp.reports.view import RunView

WIDTH = 110
INDENT = "    "
_LITERAL_WIDTH = WIDTH - 20
"""Leaves room for the name or key before it."""


def literal(value: Any, indent: str = "") -> str:
    """On one line where that fits, and else with an item on each."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else ascii(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if not isinstance(value, dict | list | tuple):
        return repr(value)
    inner = indent + INDENT
    if isinstance(value, dict):
        brackets, items = "{}", [f"{literal(key)}: {literal(item, inner)}" for key, item in value.items()]
    else:
        brackets, items = "[]" if isinstance(value, list) else "()", [literal(item, inner) for item in value]
    line = brackets[0] + ", ".join(items) + brackets[1]
    if "\n" not in line and len(inner + line) <= _LITERAL_WIDTH:
        return line
    return "\n".join([brackets[0], *(f"{inner}{item}," for item in items), indent + brackets[1]])


def header(view: RunView, notes: list[str]) -> str:
    variables = sorted({name for escaped, name in VARIABLE.findall(json.dumps(view.run.setup)) if not escaped})
    lines = ["Written by api-mcp. Each finding's test fails until its fault is fixed.", "", *notes]
    if variables:
        lines += ["Set these environment variables first:", *(f"{INDENT}{name}" for name in variables)]
    return '"""' + "\n".join(lines).strip() + '\n"""'


def finding_tests(view: RunView) -> Iterator[tuple[Finding, str, str]]:
    """Each finding with its test's name and the comment that opens its body."""
    for finding in view.findings:
        name = re.sub(r"[^a-z0-9]+", "_", f"{finding.check} {finding.path[-60:]} {finding.id[-8:]}".lower())
        where = place(finding.file, finding.line)
        about = f"{finding.severity}, {finding.confidence}: {finding.title}{f' ({where})' if where else ''}."
        yield finding, f"test_{name}", comment(about, INDENT) + "\n" + comment(f"Fix: {finding.fix}", INDENT)


def marks(finding: Finding, skipped: str = "") -> str:
    """As in the audit, only a confirmed finding that is not accepted fails."""
    if skipped:
        return f"@pytest.mark.skip(reason={literal(skipped)})\n"
    if finding.accepted or finding.confidence == "suspected":
        reason = f"Accepted: {finding.accepted}" if finding.accepted else "Suspected, not confirmed."
        return f"@pytest.mark.xfail(reason={literal(reason)}, raises=AssertionError)\n"
    return ""


def comment(text: str, indent: str = "") -> str:
    return textwrap.fill(one_line(text), WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
