"""The SDK's two HTTP transports, on a client that notes the status that the SDK hides."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from api_mcp.mcp_target.server import McpServer
from api_mcp.mcp_target.stdio import MAX_MESSAGE
from api_mcp.runner.transport import trusting
from api_mcp.trust import is_loopback


class HttpTransport:
    """The SDK follows no redirect to another origin, so the headers go nowhere else."""

    ending = ""

    def __init__(self, server: McpServer, ca_bundle: str, *, sse: bool) -> None:
        self.name = "SSE" if sse else "Streamable HTTP"
        self.stray_output: list[str] = []
        self.status: int | None = None
        """Of the latest answer."""
        self._server = server
        self._sse = sse
        self._verify = trusting(Path(ca_bundle)) if ca_bundle else True

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Any]:
        url = self._server.url
        if self._sse:
            async with sse_client(url, httpx_client_factory=self._client, max_sse_event_size=MAX_MESSAGE) as streams:
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(url, http_client=client, max_sse_event_size=MAX_MESSAGE) as streams,
        ):
            yield streams

    def _client(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        """Has no deadlines of its own: the link sets them."""
        return httpx2.AsyncClient(
            headers=dict(self._server.headers),
            timeout=None,
            verify=self._verify,
            trust_env=not is_loopback(self._server.url),
            event_hooks={"response": [self._note_status]},
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        # Streamable HTTP also tries a GET for notifications, which a server may refuse.
        if self._sse or response.request.method == "POST":
            self.status = response.status_code
