"""The wording of findings, exchanges and statuses that the formats share."""

from http import HTTPStatus

from api_mcp.model.run import CallStatus, Exchange, Finding
from api_mcp.reports.palette import OUTCOMES, Label, Tone
from api_mcp.reports.text import CUT_MARK, excerpt, place
from api_mcp.reports.view import Gap, RunView

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_STATUS_TONES: dict[int, Tone] = {2: "good", 3: "info", 4: "plain", 5: "bad"}
_CALL_STATUSES = {
    "result": Label("Result", "good"),
    "refused": Label("Refused"),
    "error": Label("Internal error", "bad"),
}

GUIDE = {
    OUTCOMES["passed"]: "The API answered as it should. For a bad or forbidden request, that means refusing it.",
    OUTCOMES["failed"]: "The answer was wrong, such as a crash or data that the caller should not get.",
    OUTCOMES["not-tested"]: "Nothing was learnt, for the reason given. This is never counted as a pass.",
    Label("Reached", "good"): "A valid request got a successful answer from the API.",
    Label("Confirmed", "bad"): "The recorded requests prove the finding, against a control request.",
    Label("Suspected", "warn"): "The signs point to a fault, but a person must check. It does not fail the run.",
    Label("Accepted"): "The project's configuration accepts the finding, with a reason. It does not fail the run.",
}
STATUS_GUIDE = {
    Label("2xx", "good"): "Served. A fault only if the caller should have been refused, or the answer leaks.",
    Label("3xx", "info"): "Sent elsewhere. A redirect to a login page counts as a refusal.",
    Label("400, 422"): "The input was refused, which is right for a bad request.",
    Label("401, 403"): "The caller was refused: not logged in, or not permitted. Usually a guard at work.",
    Label("404, 405"): "No such object or method. Right for a made-up one; otherwise the request proved nothing.",
    Label("429", "warn"): "Too many requests. The run waits and tries again, up to a limit.",
    Label("500", "bad"): "The server crashed. It is a finding when it repeats.",
    Label("502-504", "warn"): "The service, or one behind it, was unavailable. This is not counted as a crash.",
}


def standing(finding: Finding) -> str:
    return "Accepted" if finding.accepted else finding.confidence.capitalize()


def finding_facts(finding: Finding) -> list[tuple[str, str]]:
    facts = {
        "Expected": finding.expected,
        "Observed": finding.observed,
        "Fix": finding.fix,
        "Accepted": finding.accepted,
        "Also affects": ", ".join(finding.also),
        "Roles": ", ".join(finding.roles),
        "Source": place(finding.file, finding.line),
        "Guard": place(finding.guard_file, finding.guard_line),
        "Class": finding.classification,
        "Finding": f"{finding.id} ({finding.check}, {finding.history})",
    }
    return [(name, value) for name, value in facts.items() if value]


def remarks(view: RunView) -> dict[str, list[str]]:
    """The short lists that close a report, by title. Empty ones are left out."""
    run = view.run
    lists = {
        "Why the run is incomplete": view.verdict.problems,
        "Fixed since the last run": [f"{item.method} {item.path}: {item.title}" for item in run.fixed],
        "Created and not removed": [f"{item.url}  {item.reason}".rstrip() for item in run.leftovers],
        "Source that could not be read": [f"{place(item.file, item.line)}: {item.reason}" for item in run.unread],
        "Logins": [f"{item.identity}: {'logged in' if item.ok else 'FAILED'}. {item.detail}" for item in run.logins],
        "Remarks": run.notes,
    }
    return {title: items for title, items in lists.items() if items}


def gap_endpoints(gap: Gap, limit: int) -> list[str]:
    names = [f"{item.method} {item.path}" for item in gap.endpoints[:limit]]
    rest = len(gap.endpoints) - limit
    return [*names, f"and {rest:,} more"] if rest > 0 else names


def status_label(status: int | CallStatus | None) -> Label:
    if isinstance(status, str):
        return _CALL_STATUSES[status]
    if status is None:
        return Label("No answer", "warn")
    tone = "warn" if status in (429, 502, 503, 504) else _STATUS_TONES.get(status // 100, "plain")
    return Label(f"{status} {_PHRASES.get(status, '')}".rstrip(), tone)


def status_line(exchange: Exchange) -> str:
    status = status_label(exchange.status).text
    return f"{status}: {exchange.error}" if exchange.error else status


def header_lines(headers: dict[str, str], separator: str = "\n") -> str:
    return separator.join(f"{name}: {value}" for name, value in headers.items())


def response_body(exchange: Exchange, limit: int) -> str:
    body = excerpt(exchange.response_body, limit)
    return body + CUT_MARK if exchange.response_cut and not body.endswith(CUT_MARK) else body


def request_text(exchange: Exchange, limit: int, *, headers: bool = False) -> str:
    head = header_lines(exchange.request_headers) if headers else ""
    return _message(f"{exchange.method} {exchange.url}", head, excerpt(exchange.request_body, limit), limit)


def response_text(exchange: Exchange, limit: int, *, headers: bool = False) -> str:
    head = header_lines(exchange.response_headers) if headers else ""
    return _message(status_line(exchange), head, response_body(exchange, limit), limit)


def exchange_text(exchange: Exchange, limit: int) -> str:
    return f"{request_text(exchange, limit, headers=True)}\n\n{response_text(exchange, limit, headers=True)}"


def evidence_title(label: str, exchange: Exchange) -> str:
    return f"Evidence: {label} (as {exchange.identity})"


def _message(first_line: str, head: str, body: str, limit: int) -> str:
    parts = [excerpt(first_line, limit), excerpt(head, limit), f"\n{body}" if head and body else body]
    return "\n".join(filter(None, parts))
