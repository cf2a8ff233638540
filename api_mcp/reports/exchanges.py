"""How a request and its answer read."""

import re
from collections.abc import Mapping
from http import HTTPStatus

from api_mcp.model.run import CallStatus, Exchange
from api_mcp.reports.palette import Label, Tone
from api_mcp.reports.text import CUT_MARK, excerpt

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_STATUS_TONES: dict[int, Tone] = {2: "good", 3: "info", 4: "plain", 5: "bad"}
_CALL_STATUSES = {
    "result": Label("Result", "good"),
    "refused": Label("Refused"),
    "error": Label("Internal error", "bad"),
}
# Evidence shows only the headers that bear on a finding. The workbook and the HTML report's dialog show them all.
_ROUTINE_REQUEST_HEADERS = ("accept", "accept-encoding", "user-agent")
_TELLING_RESPONSE_HEADER = re.compile(
    "content-type|location|set-cookie|www-authenticate|allow|retry-after|access-control-.*", re.IGNORECASE
)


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


def header_lines(headers: Mapping[str, str], separator: str = "\n") -> str:
    return separator.join(f"{name}: {value}" for name, value in headers.items())


def response_body(exchange: Exchange, limit: int) -> str:
    body = excerpt(exchange.response_body, limit)
    return body + CUT_MARK if exchange.response_cut and not body.endswith(CUT_MARK) else body


def request_text(exchange: Exchange, limit: int) -> str:
    sent = exchange.request_headers
    headers = {name: value for name, value in sent.items() if name.lower() not in _ROUTINE_REQUEST_HEADERS}
    return _message(f"{exchange.method} {exchange.url}", headers, excerpt(exchange.request_body, limit), limit)


def response_text(exchange: Exchange, limit: int) -> str:
    received = exchange.response_headers
    headers = {name: value for name, value in received.items() if _TELLING_RESPONSE_HEADER.fullmatch(name)}
    return _message(status_line(exchange), headers, response_body(exchange, limit), limit)


def exchange_text(exchange: Exchange, limit: int) -> str:
    return f"{request_text(exchange, limit)}\n\n{response_text(exchange, limit)}"


def _message(first_line: str, headers: Mapping[str, str], body: str, limit: int) -> str:
    head = excerpt(header_lines(headers), limit)
    parts = [excerpt(first_line, limit), head, f"\n{body}" if head and body else body]
    return "\n".join(filter(None, parts))
