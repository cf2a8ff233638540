"""The cases for a tool. Each holds its whole arguments as its `body`."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from api_mcp.cases.choices import spread
from api_mcp.cases.edits import content_digest, digest
from api_mcp.cases.probes import Probe, boundary_values, invalid_values
from api_mcp.cases.values import Values
from api_mcp.errors import InputError
from api_mcp.mcp_target.arguments import waits
from api_mcp.mcp_target.selectors import selectors
from api_mcp.mcp_target.tools import METHOD, Prompt, Resource, Tool
from api_mcp.model.plan import Case, Category, Intent
from api_mcp.openapi.flatten import options_of, resolve, type_of

MAX_FIELDS = 40
MAX_PROBES = 24
"""For one tool, of invalid values and of boundaries each."""
_MAX_OPTIONS = 8
_CATEGORIES: dict[Intent, Category] = {"valid": "happy-path", "boundary-value": "edge-case"}
_LARGE = ("huge-integer", "largest")


def valid_case(tool: Tool, arguments: dict[str, Any], *, full: bool = False) -> Case:
    reason = f"A valid call{' with its optional arguments' if full else ''} should succeed."
    return _case(tool, "valid", reason, arguments, variant=str(full))


def variations(tool: Tool, working: dict[str, Any], values: Values) -> Iterator[Case]:
    """One change at a time. A write is never left without what it acts on, nor pointed at something else."""
    fields = dict(list(tool.fields.items())[:MAX_FIELDS])
    fixed = selectors(tool)
    for name in fields:
        if name in tool.required and tool.method != Resource.method and not (tool.destructive and name in fixed):
            rest = {other: value for other, value in working.items() if other != name}
            yield _case(tool, "missing-field", f"A call without {name} should be refused.", rest, name)

    invalid = {
        name: [probe for probe in invalid_values(schema, values) if name not in fixed or probe.kind == "type"]
        for name, schema in fields.items()
    }
    # A prompt and a resource take only text, which the protocol sees to.
    for name, probe in spread(invalid, MAX_PROBES if tool.method == METHOD else 0):
        reason = f"{name} is given {probe.description}, which should be refused."
        yield _case(tool, "invalid-field", reason, working | {name: probe.value}, name, probe.kind)

    extremes = {name: list(_extremes(tool, name, values)) for name in fields if name not in fixed}
    for name, probe in spread(extremes, MAX_PROBES):
        if working.get(name, ...) != probe.value:
            reason = f"{name} is given {probe.description}, which should not crash the tool."
            yield _case(tool, "boundary-value", reason, working | {name: probe.value}, name, probe.kind)


def callers_cases(cases: Sequence[Case], tools: Mapping[str, Tool]) -> list[Case]:
    """Checked before anything is called. Only a negative case may break the schema."""
    refusals = [
        f"Case {case.id or number} ({case.path[:80]}) was refused. {refusal}"
        for number, case in enumerate(cases, start=1)
        if (refusal := _refusal(case, tools))
    ]
    if refusals:
        raise InputError(" ".join(refusals), "Correct `cases` and call again.")
    return [
        replace(
            case,
            id=case.id or f"own-{content_digest(case)}",
            method=case.method.upper(),
            origin="caller",
            reason=case.reason or "Added by the caller.",
            body=case.body or {},
        )
        for case in cases
        if case.enabled
    ]


def _refusal(case: Case, tools: Mapping[str, Tool]) -> str:
    method = case.method.upper()
    if method not in (METHOD, Prompt.method, Resource.method) or not isinstance(case.body, dict | None):
        return (
            f"Its method must be {METHOD}, {Prompt.method} or {Resource.method}, and its body an object of arguments."
        )
    if (tool := tools.get(f"{method} {case.path}")) is None:
        nearest = difflib.get_close_matches(case.path, [each.name for each in tools.values()], n=1)
        return f"There is no such {method.lower()}." + (f" Did you mean {nearest[0]}?" if nearest else "")
    if case.expect_status or case.query or case.headers or case.path_values or case.target:
        return "A tool takes only a body. To expect a refusal, give the case the category `negative`."
    problems = [] if case.category == "negative" else tool.problems(case.body or {})
    if problems:
        place = f" at {problems[0].at}" if problems[0].at else ""
        return f"It is not `negative`, but its body breaks the input schema{place}: {problems[0].message}."
    return ""


def _extremes(tool: Tool, name: str, values: Values) -> Iterator[Probe]:
    schema = tool.fields[name]
    flat = resolve(schema, tool.definitions)
    # A tool that is slow on purpose would only take longer over a large number.
    is_slow = any(map(waits, tool.fields))
    yield from (probe for probe in boundary_values(schema, name, values) if not (is_slow and probe.kind in _LARGE))
    if tool.read_only:  # on a write, a switch such as `all` or `force` could widen what it touches
        options = [True, False] if type_of(flat) == "boolean" else options_of(flat)[:_MAX_OPTIONS]
        yield from (Probe(f"option {option}", option, f"the option {option!r}") for option in options)


def _case(tool: Tool, intent: Intent, reason: str, body: dict[str, Any], name: str = "", variant: str = "") -> Case:
    return Case(
        id=digest(tool.key, intent, name, variant),
        method=tool.method,
        path=tool.name,
        category=_CATEGORIES.get(intent, "negative"),
        intent=intent,
        reason=reason,
        origin="generated",
        target=name and f"body.{name}",
        value=body.get(name),
        body=body,
    )
