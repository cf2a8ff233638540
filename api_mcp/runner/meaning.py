"""What an answer means. The body decides, not the status alone."""

import html
import json
import re
from typing import Any
from urllib.parse import unquote

from api_mcp.knowledge.messages import LOGIN, Answer, Meaning
from api_mcp.lexicon.errors import (
    CODE_FIELDS,
    DENIED,
    ERROR_FIELDS,
    EXPLAINING_FIELDS,
    MESSAGE_FIELDS,
    NOT_FOUND,
    SIGNED_OUT,
    THROTTLED,
)
from api_mcp.lexicon.logins import LOGIN_URL
from api_mcp.paths import segments
from api_mcp.words import squashed
from detectors.model import Endpoint

Fingerprint = tuple[int | None, str, str]

_PAGE_LENGTH = 64_000
_COMPARED_LENGTH = 4000
_FINGERPRINT_LENGTH = 1000
_LONGEST_ERROR = 4000
_LONGEST_PLAIN_ERROR = 200
_SHOWN_LENGTH = 200

_PASSWORD_INPUT = re.compile(r"<input\b[^<>]{0,500}?type=[\"']?password", re.IGNORECASE)
_FIELD = re.compile(
    r"<(?:select|textarea|input(?![^<>]{0,500}?type=[\"']?(?:hidden|submit|button|checkbox|radio)))\b", re.IGNORECASE
)
_MAX_LOGIN_FIELDS = 5
"""A user, a password, and room for a code, a language and a search box."""
_LOGIN_TITLE = re.compile(r"<(title|h1|h2)\b[^<>]{0,200}>\s*(please )?(log ?in|sign ?in)\b", re.IGNORECASE)
_LOGOUT_WORDS = re.compile(r"(log|sign)[ _-]?out", re.IGNORECASE)


_MEANINGS: dict[int, Meaning] = {
    401: "refused", 403: "refused", 407: "refused", 419: "refused", 440: "refused", 498: "refused", 404: "missing",
    410: "missing", 429: "throttled", 500: "crashed",
}  # fmt: skip
_UNSHOWN = re.compile(r"<(script|style|title|head)\b.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(r"<(\w++)[^<>]*+>")
_INPUTS = re.compile(r"<(textarea|select)\b.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
_INPUT_NAME = re.compile(r"<(?:input|textarea|select)\b[^<>]{0,500}?\bname=[\"']?([^\"'\s>]+)", re.IGNORECASE)
_TELLING_LENGTH = 8
_VARYING = re.compile(r"[\w+/=-]{16,}|[0-9a-f-]{0,16}\d[0-9a-f-]*")


def interpret(answer: Answer, status: int, unknown_routes: set[Fingerprint]) -> None:
    """Fill in `meaning`, `reason` and `unknown_route`."""
    answer.meaning, answer.reason = _meaning(answer, status)
    is_comparable = answer.meaning != "refused" and any(status == known[0] for known in unknown_routes)
    if is_comparable and is_among(answer, unknown_routes):
        answer.unknown_route = True
        if status < 300:
            answer.meaning, answer.reason = "not-the-api", "A made-up path gets the same answer."


def fingerprint(answer: Answer, is_echo: bool = True) -> Fingerprint:
    """What is left of an answer without times, counters and nonces, and without its echo of the request."""
    text = answer.headers.get("location", "") + _steady_part(answer)
    text = unquote(html.unescape(text.replace("\\/", "/")))
    if is_echo:
        target = unquote(answer.url.split("/", 3)[-1])
        for echo in filter(None, (target, target.partition("?")[0], answer.request.method)):
            text = re.sub(rf"(?<![^\W_]){re.escape(echo)}(?!\w)", "", text) if echo in text else text
    return answer.status, answer.media_type, _VARYING.sub("", text)[:_FINGERPRINT_LENGTH]


def _steady_part(answer: Answer) -> str:
    if "html" not in answer.media_type:
        return answer.content[:_COMPARED_LENGTH].decode(errors="replace")
    # A front end puts a nonce, a title or the route's state in the page that it serves for every path.
    page = _UNSHOWN.sub("", answer.content[:_PAGE_LENGTH].decode(errors="replace"))
    return _TAG.sub(r"<\1>", page)[:_COMPARED_LENGTH]


def is_among(answer: Answer, known: set[Fingerprint]) -> bool:
    # A catch-all page may hold the request's path by chance, as a link.
    return fingerprint(answer) in known or fingerprint(answer, is_echo=False) in known


def message_of(answer: Answer) -> str:
    """The server's own words in an error. A page has too many others."""
    message = answer.json if answer.json is not None else "" if "html" in answer.media_type else answer.text
    while isinstance(message, dict | list) and message:
        holder = message if isinstance(message, dict) else {"message": message[0]}
        key = next((key for key in EXPLAINING_FIELDS if holder.get(key)), None)
        message = holder[key] if key else json.dumps(holder, ensure_ascii=False)
    return " ".join(str(message or "")[:_LONGEST_ERROR].split())


def shows_no_route(answer: Answer) -> bool:
    """A 404 for an ID may be the same as one for a made-up path."""
    is_unknown = answer.unknown_route and (answer.meaning == "not-the-api" or not answer.request.path_values)
    return is_unknown or answer.status == 405


def is_login_place(url: str) -> bool:
    return bool(LOGIN_URL.search(url))


def is_login_page(answer: Answer) -> bool:
    if "html" not in answer.media_type:
        return False
    page = answer.text
    # Forms that change a password ask for it twice, or sit on a page that offers to log out.
    # One that edits a user or the settings asks for much else.
    asks_for_password = len(_PASSWORD_INPUT.findall(page)) == 1 and len(_FIELD.findall(page)) <= _MAX_LOGIN_FIELDS
    return (asks_for_password or bool(_LOGIN_TITLE.search(page))) and not _LOGOUT_WORDS.search(page)


def _meaning(answer: Answer, status: int) -> tuple[Meaning, str]:
    if status < 300:
        return _meaning_of_success(answer)
    if status < 400:
        location = answer.headers.get("location", "")
        if is_login_place(location):
            return "refused", "It redirects to a login."
        return "redirected", f"It redirects to {location.partition('?')[0][:_SHOWN_LENGTH] or 'nowhere'}."
    if status == 403 and THROTTLED.search(answer.text[:_LONGEST_ERROR]):
        return "throttled", "The 403 speaks of a rate limit."
    return _MEANINGS.get(status, "invalid" if status < 500 else "unavailable"), ""


def _meaning_of_success(answer: Answer) -> tuple[Meaning, str]:
    if is_login_page(answer) and not is_login_place(answer.request.endpoint.path):
        return "refused", "It answers with a login page."
    if is_graphql(answer.request.endpoint):
        return "not-the-api", "GraphQL was not tested."
    if _shows_the_form_again(answer):
        return "invalid", "It answers with the form again, and shows nothing stored."
    if len(answer.content) > _LONGEST_ERROR or not _is_error(answer):
        return "served", ""
    reason = f"It answers {answer.status} with an error for a body."
    codes = _codes(answer.json) if isinstance(answer.json, dict) else []
    if SIGNED_OUT.search(answer.text) or DENIED.search(answer.text) or {401, 403} & set(codes):
        return "refused", reason
    if THROTTLED.search(answer.text) or 429 in codes:
        return "throttled", reason
    return "missing" if NOT_FOUND.search(answer.text) or 404 in codes else "invalid", reason


def is_graphql(endpoint: Endpoint) -> bool:
    """It answers 200 to anything, so that shows nothing of its operations."""
    return not {"graphql", "graphiql", "gql"}.isdisjoint(segments(endpoint.path.lower()))


def _shows_the_form_again(answer: Answer) -> bool:
    """A form that is accepted redirects, or shows what was sent outside its own inputs."""
    sent = answer.request.body
    if "html" not in answer.media_type or not isinstance(sent, dict) or answer.purpose == LOGIN:
        return False
    page = answer.text[:_PAGE_LENGTH]
    shown = html.unescape(_TAG.sub("", _INPUTS.sub("", page)))
    is_shown = any(
        isinstance(value, str) and len(value) >= _TELLING_LENGTH and value in shown for value in sent.values()
    )
    inputs = set(_INPUT_NAME.findall(page))
    return bool(inputs) and (not sent or not inputs.isdisjoint(sent)) and not is_shown


def _is_error(answer: Answer) -> bool:
    body = answer.json
    if not isinstance(body, dict):
        return not isinstance(body, list) and len(answer.content) < _LONGEST_PLAIN_ERROR and _is_complaint(answer.text)
    fields = {squashed(key): value for key, value in body.items()}
    if fields.get("success") is False or fields.get("ok") is False:
        return "id" not in fields
    # A record about something that failed, such as a job, has other fields and is data.
    if any(value for key, value in fields.items() if key not in ERROR_FIELDS):
        return False
    if isinstance(fields.get("result"), dict | list) and fields["result"]:
        return False
    return (
        any(fields.get(key) for key in ("error", "errors", "err"))
        or any(str(fields.get(key)).lower() in ("error", "fail", "failure") for key in CODE_FIELDS)
        or any(code >= 400 or code < 0 for code in _codes(body))
        or any(_is_complaint(str(fields.get(key, ""))) for key in MESSAGE_FIELDS | {"status", "code"})
    )


def _is_complaint(text: str) -> bool:
    return bool(DENIED.search(text) or NOT_FOUND.search(text) or SIGNED_OUT.search(text))


def _codes(body: dict[str, Any]) -> list[int]:
    values = (str(value) for key, value in body.items() if squashed(key) in CODE_FIELDS)
    return [int(value) for value in values if re.fullmatch(r"-?[0-9]{1,5}", value)]
