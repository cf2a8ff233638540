"""Keeps the calls of a run, and turns them into redacted exchanges."""

import json
import statistics
from typing import Any

from msgspec.structs import replace

from api_mcp.checks.secret_exposure import find_secrets
from api_mcp.mcp_target.replies import Reply
from api_mcp.mcp_target.tools import METHOD, Tool
from api_mcp.model.run import CallStatus, Exchange, Health
from api_mcp.redaction import Redactor
from api_mcp.redaction.environment import LEFT_OUT, without_environment
from api_mcp.redaction.redactor import BODY_EXCERPT

CALLER = "client"

_KEPT = 2 * BODY_EXCERPT
_STATUSES: dict[str, CallStatus] = {"served": "result", "refused": "refused", "error": "error"}


class Recording:
    def __init__(self, redactor: Redactor) -> None:
        self.environment_dumps: set[str] = set()
        """The tools whose results were left out."""
        self._redactor = redactor
        self._raw: list[Exchange] = []

    def add(self, reply: Reply, tool: Tool, purpose: str) -> None:
        reply.id = len(self._raw) + 1
        body = shown_body(reply)
        if body == LEFT_OUT:
            self.environment_dumps.add(tool.name)
        sent = json.dumps(reply.arguments)
        self._redactor.learn(reply.text[:_KEPT], sent)
        self._redactor.add(*(secret.value for secret in find_secrets(reply.data, sent) if secret.at))
        exchange = Exchange(
            id=reply.id,
            identity=CALLER,
            purpose=purpose,
            method=METHOD,
            url=tool.endpoint.path,
            request_body=sent,
            status=_STATUSES.get(reply.meaning) or (reply.http_status if reply.meaning == "unavailable" else None),
            response_body=body[:_KEPT],
            response_cut=len(body) > _KEPT,
            duration_ms=round(reply.duration_ms, 1),
            error=reply.reason,
        )
        self._raw.append(exchange)

    def __len__(self) -> int:
        return len(self._raw)

    def exchanges(self) -> list[Exchange]:
        """Arguments stay whole, so that they can be sent again: they hold no secret that the redactor was not given."""
        redactor = self._redactor
        return [
            replace(redactor.scrub_exchange(raw), url=raw.url, request_body=redactor.scrub(raw.request_body))
            for raw in self._raw
        ]

    def with_latency(self, health: Health) -> Health:
        times = sorted(raw.duration_ms for raw in self._raw if raw.status)
        if not times:
            return health
        median = round(statistics.median(times), 1)
        return replace(health, median_ms=median, p95_ms=times[len(times) * 95 // 100], slowest_ms=times[-1])


def shown_body(reply: Reply) -> str:
    """Text is kept as text, so that the redactor reads any JSON in it without a second layer of quotes."""
    rest: dict[str, Any] = {**reply.error, **reply.result}
    rest.pop("message", None)
    if isinstance(content := rest.pop("content", []), list):
        rest["content"] = [block for block in content if not (isinstance(block, dict) and "text" in block)]
    rest = {key: value for key, value in rest.items() if value or key == "code"}
    body = "\n".join(filter(None, [reply.text, json.dumps(rest, ensure_ascii=False) if rest else ""]))
    return without_environment(body)
