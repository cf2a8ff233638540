"""Keeps every answer of a run within a memory budget, and turns them into redacted exchanges."""

import re
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import httpx

from api_mcp.knowledge.documents import entities_in
from api_mcp.knowledge.messages import Answer
from api_mcp.knowledge.objects import values_in_path
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.model.run import Exchange
from api_mcp.redaction import Redactor, is_secret_name
from api_mcp.redaction.contents import Contents, is_generated_id
from api_mcp.redaction.environment import LEFT_OUT
from api_mcp.redaction.redactor import BODY_EXCERPT

WHOLE_BODY_BUDGET = 32 * 2**20
"""Past this many bytes the oldest bodies are cut to their start. Parsed, they take several times as much."""
EXCERPT_BUDGET = 64 * 2**20
"""Past this many more, the start that is kept is a shorter one."""

_KEPT_BYTES = 2 * BODY_EXCERPT
_SHORT_KEPT_BYTES = 400
_TOO_SHORT_TO_RECOGNISE = 12

_HEADER_SETS_SHARED = 256


class Recording:
    def __init__(self, redactor: Redactor) -> None:
        self.answers: list[Answer] = []
        self._redactor = redactor
        self._whole: deque[Answer] = deque()
        self._whole_bytes = 0
        self._excerpt_bytes = 0
        self._shared_dict: Callable[[Any], dict[str, str]] = lru_cache(_HEADER_SETS_SHARED)(dict)
        self._shared_headers = lru_cache(_HEADER_SETS_SHARED)(httpx.Headers)

    def add(self, answer: Answer) -> None:
        # Headers are most of a short answer, and most answers have the same ones as a recent one.
        answer.sent_headers = self._shared_dict(tuple(answer.sent_headers.items()))
        answer.headers = self._shared_headers(tuple(answer.headers.raw))
        self.answers.append(answer)
        answer.id = len(self.answers)
        self._whole.append(answer)
        self._whole_bytes += len(answer.content)
        while self._whole_bytes > WHOLE_BODY_BUDGET:
            oldest = self._whole.popleft()
            self._whole_bytes -= len(oldest.content)
            size = _KEPT_BYTES if self._excerpt_bytes < EXCERPT_BUDGET else _SHORT_KEPT_BYTES
            if len(oldest.content) > size:
                oldest.shorten(size)
            self._excerpt_bytes += len(oldest.content)

    def exchanges(self) -> list[Exchange]:
        # A secret that the last answer names may be in the first one too.
        for answer in self.answers:
            self._redactor.learn(_excerpt(answer.content, answer.cut), sent=_excerpt(answer.sent_body))
        if contents := self._redactor.contents:
            for answer in self.answers:
                self._note_contents(answer, contents)
        return [self._redacted(answer) for answer in self.answers]

    def _redacted(self, answer: Answer) -> Exchange:
        exchange, contents = _exchange(answer), self._redactor.contents
        exchange = self._redactor.scrub_exchange(
            _without_contents(exchange, answer, contents) if contents else exchange
        )
        exchange.request_headers = self._shared_dict(tuple(exchange.request_headers.items()))
        exchange.response_headers = self._shared_dict(tuple(exchange.response_headers.items()))
        return exchange

    def _note_contents(self, answer: Answer, contents: Contents) -> None:
        request = answer.request
        contents.note_sent([request.query, request.body])
        if not answer.served:
            return
        resource = resource_of(request.endpoint.path)
        # A bare value in a list may be an ID, but nothing shows it.
        shown = [each for each in entities_in(answer.outline, frozenset()) if len(each.content) > 1]
        keys = [str(each.fields[name]) for each in shown for name in ID_WORDS if name in each.fields]
        for each in shown:
            contents.note_object(each.content, each.fields.get("id", ""))
        if is_secret_name(resource):
            # The ID of a session may be the credential itself.
            self._redactor.add(*(key for key in keys if not is_generated_id(key)))
        contents.note_served(answer.outline, [*keys, *values_in_path(request)])


def _without_contents(exchange: Exchange, answer: Answer, contents: Contents) -> Exchange:
    """Error answers stay readable, apart from what they repeat of served ones."""
    if answer.meaning not in ("served", "not-the-api") or exchange.response_body in ("", LEFT_OUT):
        exchange.response_body = contents.hide(exchange.response_body)
    elif answer.json is None:
        size = f"{'over ' if answer.cut else ''}{len(answer.content):,} bytes"
        exchange.response_body = f"{contents.mask(answer.text)}: {size} of {answer.media_type or 'no stated type'}"
        exchange.response_cut = answer.cut
    else:
        exchange.response_body, exchange.response_cut = contents.shape_of(answer.json, _KEPT_BYTES), answer.cut
    exchange.url = contents.hide_in_url(exchange.url, [answer.request.path_values, answer.request.query])
    exchange.request_body = contents.hide(exchange.request_body)
    exchange.response_headers = {
        name: contents.header(name, value) for name, value in exchange.response_headers.items()
    }
    return exchange


def _exchange(answer: Answer) -> Exchange:
    headers = {name: "\n".join(answer.headers.get_list(name)) for name in answer.headers}
    return Exchange(
        id=answer.id or 0,
        identity=answer.identity.name,
        purpose=answer.purpose,
        method=answer.request.method,
        url=answer.url,
        request_headers=answer.sent_headers,
        request_body=_excerpt(answer.sent_body),
        status=answer.status,
        response_headers={name: value[:_KEPT_BYTES] for name, value in headers.items()},
        response_body=_excerpt(answer.content, answer.cut),
        response_cut=answer.cut or len(answer.content) > _KEPT_BYTES,
        duration_ms=round(answer.duration_ms, 1),
        error=answer.reason if answer.status is None else "",
    )


def _excerpt(content: bytes, is_cut: bool = False) -> str:
    text = content[:_KEPT_BYTES].decode("utf-8-sig", errors="replace")
    if is_cut or len(content) > _KEPT_BYTES:
        # What is left of the last word may be too little of a secret to be recognised.
        return text[:-_TOO_SHORT_TO_RECOGNISE] + re.sub(r"[^\s\"']+$", "", text[-_TOO_SHORT_TO_RECOGNISE:])
    return text
