"""Counts the cases behind a confirmed finding as failed."""

from collections.abc import Iterable

from msgspec.structs import replace

from api_mcp.checks.findings import Fault
from api_mcp.model.run import Result
from api_mcp.runner.survey import Survey

_ACCESS_CHECKS = ("missing-auth", "role-bypass")


def mark_failures(survey: Survey, faults: Iterable[Fault]) -> list[Result]:
    """A fault that a check's own request showed, which no case stands for, gets a failed result of its own."""
    confirmed = [fault for fault in faults if fault.confirmed]
    answers = {answer.id: answer for answer in survey.session.answers}
    by_exchange = {fault.evidence[0].exchange: fault for fault in confirmed}
    by_caller = {(fault.endpoint.key, fault.roles[0]): fault for fault in confirmed if fault.check in _ACCESS_CHECKS}
    results = []
    counted = set()
    for result in survey.results:
        answer = answers.get(result.exchange)
        fault = by_exchange.get(result.exchange) if result.exchange is not None else None
        if fault is None and answer is not None and answer.served:
            fault = by_caller.get((f"{result.method} {result.path}", answer.identity.role))
        if fault:
            counted.add(fault.id)
        results.append(replace(result, outcome="failed", detail=f"{fault.title}.") if fault else result)
    # A crash is shrunk with requests of its own, but the case that met it has failed already.
    extra = {fault.id: fault for fault in confirmed if fault.id not in counted and fault.check != "server-error"}
    return results + [_result_of(fault, answers[fault.evidence[0].exchange].identity.name) for fault in extra.values()]


def _result_of(fault: Fault, identity: str) -> Result:
    return Result(
        case_id=fault.id,
        method=fault.endpoint.method,
        path=fault.endpoint.path,
        identity=identity,
        category="security",
        reason=fault.expected,
        origin="check",
        outcome="failed",
        detail=f"{fault.title}.",
        exchange=fault.evidence[0].exchange,
    )
