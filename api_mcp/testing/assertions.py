"""Assertions whose failures say what was asked and what came back, without any secret."""

import json
from typing import Any

from api_mcp.checks.catalogue import KINDS
from api_mcp.mcp_target.judges import judge_listing, judge_reply
from api_mcp.mcp_target.recording import shown_body
from api_mcp.mcp_target.replies import Reply
from api_mcp.mcp_target.tools import Tool
from api_mcp.model.results import RunResult
from api_mcp.reports.text import excerpt, place

__tracebackhide__ = True

_SHOWN = 1000


def assert_clean(result: RunResult) -> None:
    """The audit did its whole job, and no finding fails it."""
    if result.exit_status:
        findings = [
            f"{one.severity} {one.check} ({one.confidence}) at {one.method} {one.path} {place(one.file, one.line)}\n"
            f"  {one.title}. {one.observed}\n  {one.repro}"
            for one in result.findings
            if not one.accepted
        ]
        raise AssertionError("\n".join([result.summary, *result.problems, *findings]))


def assert_result(reply: Reply, *, text: str = "", data: Any = None) -> None:
    """A tool gave a result that fits its output schema, whose text contains `text` and whose data equals `data`."""
    _require_answer(reply, text)
    _require(data is None or reply.data == data, reply, f"the data {json.dumps(data)}")
    assert_free_of(reply, "schema-mismatch")


def assert_refused(reply: Reply, *, text: str = "") -> None:
    """The answer is a clean error, not a crash or an unhandled exception, and contains `text`."""
    _require(reply.meaning == "refused", reply, "a refusal")
    _require(text in reply.text, reply, f"a refusal that contains {text!r}")


def assert_resource(reply: Reply, *, text: str = "", mime_type: str = "") -> None:
    _require_answer(reply, text)
    types = [content.get("mimeType") for content in reply.listed("contents")]
    _require(bool(types), reply, "some content")
    _require(not mime_type or mime_type in types, reply, f"the type {mime_type}, not {types}")


def assert_prompt(reply: Reply, *, text: str = "", roles: list[str] | None = None) -> None:
    _require_answer(reply, text)
    speakers = [message.get("role") for message in reply.listed("messages")]
    _require(bool(speakers), reply, "some messages")
    _require(roles in (None, speakers), reply, f"messages from {roles}, not {speakers}")


def assert_free_of(subject: Reply | Tool, check: str) -> None:
    """A tool's reply, or its listing, does not show the fault that one of the audit's checks looks for."""
    if check not in KINDS:
        raise ValueError(f"There is no check {check!r}. Use one of: {', '.join(KINDS)}.")
    if isinstance(subject, Tool):
        if faults := [fault for fault in judge_listing(subject) if fault.check == check]:
            raise AssertionError(f"{subject.name}: {faults[0].title}. {faults[0].observed}")
        return
    for fault in judge_reply(subject, subject.tool) if subject.tool else ():
        _require(fault.check != check, subject, f"no {check}. {fault.title}. {fault.expected}".removesuffix("."))
    # A fault that gave way to a crash is not fixed.
    _require(subject.answered, subject, "an answer")


def _require_answer(reply: Reply, text: str) -> None:
    _require(reply.answered and not reply.is_error, reply, "a result")
    _require(text in reply.text, reply, f"text that contains {text!r}")


def _require(holds: bool, reply: Reply, expected: str) -> None:
    if holds:
        return
    got = reply.reason or f"{'an error' if reply.is_error else 'a result'}: {shown_body(reply)}"
    lines = [f"{reply.method} {json.dumps(reply.params)}", f"Expected {expected}.", f"Got {got}"]
    lines += [f"It printed: {line}" for line in reply.stray_output]
    raise AssertionError("\n".join(excerpt(reply.scrub(line), _SHOWN) for line in lines))
