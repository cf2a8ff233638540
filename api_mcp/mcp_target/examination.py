"""Puts one tool through its cases."""

from dataclasses import dataclass, field
from typing import Any

from api_mcp.cases.probes import PAST_INT64
from api_mcp.checks.findings import Fault, finding_id
from api_mcp.checks.history import Retried
from api_mcp.mcp_target.arguments import ArgumentSource
from api_mcp.mcp_target.cases import valid_case, variations
from api_mcp.mcp_target.judges import judge_reply
from api_mcp.mcp_target.link import Link
from api_mcp.mcp_target.recording import CALLER, Recording
from api_mcp.mcp_target.replies import Reply
from api_mcp.mcp_target.tools import METHOD, Tool
from api_mcp.model.plan import Case
from api_mcp.model.run import Evidence, Outcome, Result
from api_mcp.runner.explore.assertions import failure_of

MAX_RESTARTS = 4
"""For one tool. After that its remaining cases are not tested."""
REPEAT_PATIENCE = 2
_MUST_REPEAT = ("server-crash", "hang", "server-error")


@dataclass
class Examination:
    tool: Tool
    link: Link
    source: ArgumentSource
    recording: Recording
    results: list[Result] = field(default_factory=list)
    faults: dict[str, Fault] = field(default_factory=dict)
    """The first of each check, or the first confirmed one."""
    working: Reply | None = None
    obstacle: str = ""
    """What the first valid call met instead of a result."""
    has_written: bool = False
    is_complete: bool = False
    _fatal_targets: list[str] = field(default_factory=list)
    """The arguments whose values cost the connection. An empty name stands for a plain valid call."""

    async def run(self, own_cases: list[Case]) -> None:
        for case in own_cases:
            await self._try(case)
        values = self.source.values_for(self.tool)
        arguments: dict[str, Any] = {}
        for arguments in self.source.candidates(self.tool, values):
            if (reply := await self._try(valid_case(self.tool, arguments))) and reply.meaning != "refused":
                break
        if self.tool.read_only:
            full = next(self.source.candidates(self.tool, values, full=True))
            if full.keys() != arguments.keys():
                await self._try(valid_case(self.tool, full | arguments, full=True))
            arguments = self.working.arguments if self.working else arguments
        for case in variations(self.tool, arguments, values):
            await self._try(case)
        self.is_complete = self.working is not None and not self._fatal_targets

    def settle(self, retried: Retried, checks: set[str]) -> None:
        """Only a tool that works and got through all its cases shows that an earlier fault is gone."""
        for check in checks if self.is_complete else ():
            retried.add(finding_id(check, self.tool.endpoint), "")

    async def _try(self, case: Case) -> Reply | None:
        if self._is_spared(case):
            self._note(case, "not-tested", "An earlier call of this tool cost the connection.")
            return None
        reply = await self._send(case.body, case.reason)
        if reply.failure:
            self._fatal_targets.append(case.target if case.intent != "custom" else case.id)
        if case.category != "negative":
            self._learn(reply)
        faults = [fault for fault in judge_reply(reply, self.tool) if not _asked_for_it(fault, case, reply)]
        for fault in faults:
            await self._keep(fault, reply)
        failures = [f"{fault.title}." for fault in faults if self.faults[fault.check].confirmed]
        outcome, detail = _outcome(case, reply, failures)
        self._note(case, outcome, detail, reply.id)
        return reply

    def _is_spared(self, case: Case) -> bool:
        """What a plain valid call does to the server, the others would do too."""
        fatal = self._fatal_targets
        is_hopeless = "" in fatal and self.working is None
        return is_hopeless or len(fatal) >= MAX_RESTARTS or bool(case.target and case.target in fatal)

    async def _send(self, arguments: dict[str, Any], purpose: str, patience: float = 1) -> Reply:
        reply = await self.link.call(self.tool, arguments, patience=patience)
        self.recording.add(reply, self.tool, purpose)
        self.has_written |= reply.meaning == "served" and not self.tool.read_only
        return reply

    def _learn(self, reply: Reply) -> None:
        if reply.meaning != "served":
            self.obstacle = self.obstacle or _describe(reply)
        elif self.working is None:
            self.working = reply
            self.source.learn(reply, self.tool)

    async def _keep(self, fault: Fault, reply: Reply) -> None:
        if fault.check in self.faults and self.faults[fault.check].confirmed:
            return
        self.faults[fault.check] = fault
        fault.evidence = [Evidence(label="the call that shows it", exchange=reply.id)]
        control = self.working if self.working is not reply else None
        if fault.check in _MUST_REPEAT:
            await self._repeat(fault, reply)
        if control:
            fault.evidence.append(Evidence(label="control: a call that works", exchange=control.id))

    async def _repeat(self, fault: Fault, reply: Reply) -> None:
        if not self.tool.read_only:
            # A write is never sent twice, so one that seems to hang may only be slow.
            fault.confirmed = fault.check != "hang"
            return
        again = await self._send(reply.arguments, "Does it happen again?", REPEAT_PATIENCE)
        fault.confirmed = any(other.check == fault.check for other in judge_reply(again, self.tool))
        label = "it happens again" if fault.confirmed else "it does not happen again"
        fault.evidence.append(Evidence(label=label, exchange=again.id))

    def _note(self, case: Case, outcome: Outcome, detail: str, exchange: int | None = None) -> None:
        result = Result(
            case_id=case.id,
            method=METHOD,
            path=self.tool.endpoint.path,
            identity=CALLER,
            category=case.category,
            reason=case.reason,
            origin="sampled" if case.origin == "generated" and self.source.has_samples(self.tool) else case.origin,
            outcome=outcome,
            detail=detail,
            exchange=exchange,
        )
        self.results.append(result)


def _asked_for_it(fault: Fault, case: Case, reply: Reply) -> bool:
    """A server that stays responsive may be doing just what an enormous number told it to."""
    return fault.check == "hang" and case.value in (PAST_INT64, [PAST_INT64]) and not reply.blocked


def _outcome(case: Case, reply: Reply, failures: list[str]) -> tuple[Outcome, str]:
    if failures:
        return "failed", " ".join(failures)
    if reply.meaning not in ("served", "refused"):
        return "not-tested", _describe(reply)
    if case.origin == "caller":
        return _callers_outcome(case, reply)
    if case.category == "happy-path" and reply.meaning == "refused":
        return "not-tested", _describe(reply)
    return "passed", ""


def _callers_outcome(case: Case, reply: Reply) -> tuple[Outcome, str]:
    if case.category == "negative" and reply.meaning == "served":
        return "failed", "It was not refused."
    if case.category == "happy-path" and reply.meaning == "refused":
        return "failed", _describe(reply)
    body = reply.text if reply.data is None else reply.data
    failures = [failure for assertion in case.expect_body if (failure := failure_of(assertion, body))]
    return ("failed", " ".join(failures)) if failures else ("passed", "")


def _describe(reply: Reply) -> str:
    if reply.meaning == "unavailable":
        return f"The server answered HTTP {reply.http_status}."
    if reply.progressed and reply.meaning == "timeout":
        return f"{reply.reason} It was still reporting progress."
    return reply.reason or f"It answered: {reply.quote}"
