"""Keeps every answer of a run within a memory budget, and turns them into redacted exchanges."""

import re
from collections import deque

from api_mcp.model.run import Exchange
from api_mcp.redaction import Redactor
from api_mcp.redaction.redactor import BODY_EXCERPT
from api_mcp.runner.messages import Answer

WHOLE_BODY_BUDGET = 32 * 2**20
"""Past this many bytes the oldest bodies are cut to their start. Parsed, they take several times as much."""
EXCERPT_BUDGET = 64 * 2**20
"""Past this many more, the start that is kept is a shorter one."""

_KEPT_BYTES = 2 * BODY_EXCERPT
_SHORT_KEPT_BYTES = 400
_TOO_SHORT_TO_RECOGNISE = 12


class Recording:
    def __init__(self, redactor: Redactor) -> None:
        self.answers: list[Answer] = []
        self._redactor = redactor
        self._whole: deque[Answer] = deque()
        self._whole_bytes = 0
        self._excerpt_bytes = 0

    def add(self, answer: Answer) -> None:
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
        raw = [_exchange(answer) for answer in self.answers]
        # A secret that the last answer names may be in the first one too.
        for exchange in raw:
            self._redactor.learn(exchange.response_body, sent=exchange.request_body)
        return [self._redactor.scrub_exchange(exchange) for exchange in raw]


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
