"""How a request and its answer read."""

import html
import re
from collections.abc import Mapping, Sequence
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
_RARE_HEADER = re.compile("origin|location|access-control-allow-.*", re.IGNORECASE)
_PAGE = re.compile(r"\s*<(!doctype|html|head|body)", re.IGNORECASE)
_UNSHOWN = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(r"<[^<>]*(?:>|\Z)")
_GIST_LINES = 8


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


def gist(exchange: Exchange, limit: int, about: Sequence[str] = ()) -> str:
    """A response's body in a few lines: a page's words without its markup, or the part that holds one of `about`."""
    body = exchange.response_body
    if _PAGE.match(body):
        body = html.unescape(_TAG.sub("\n", _UNSHOWN.sub("", body)))
    lines = dict.fromkeys(" ".join(line.split()) for line in body.split("\n"))
    text = ("\n" if len(lines) <= _GIST_LINES else "  ").join(filter(None, lines))
    place = next((found for word in about if (found := text.find(word)) >= 0), 0)
    shown = excerpt(text if place < limit * 0.8 else "… " + text[place - limit // 4 :], limit)
    return shown + CUT_MARK if exchange.response_cut and not shown.endswith(CUT_MARK) else shown


def brief_text(exchange: Exchange, base_url: str, limit: int, about: Sequence[str] = ()) -> str:
    """An exchange without the headers that every one has."""

    def notable(headers: Mapping[str, str]) -> str:
        return header_lines({name: value for name, value in headers.items() if _RARE_HEADER.fullmatch(name)})

    target = f"{exchange.method} {exchange.url.removeprefix(base_url)}"
    parts = [target, notable(exchange.request_headers), exchange.request_body, f"-> {status_line(exchange)}"]
    parts.append(notable(exchange.response_headers))
    return "\n".join(filter(None, [*(excerpt(part, limit) for part in parts), gist(exchange, limit, about)]))


def _message(first_line: str, headers: Mapping[str, str], body: str, limit: int) -> str:
    head = excerpt(header_lines(headers), limit)
    parts = [excerpt(first_line, limit), head, f"\n{body}" if head and body else body]
    return "\n".join(filter(None, parts))
