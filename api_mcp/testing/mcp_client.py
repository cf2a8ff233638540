"""A blocking client of an MCP server."""

from collections.abc import Awaitable, Mapping
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from anyio.from_thread import start_blocking_portal

from api_mcp.api import split_server
from api_mcp.mcp_target.replies import Reply
from api_mcp.mcp_target.tools import Tool
from api_mcp.model.arguments import Arguments
from api_mcp.model.reading import read_record, refuse_unknown_keys
from api_mcp.tools import MCP_CONNECTION_KEYS

T = TypeVar("T")
Values = Mapping[str, Any] | None


class McpClient:
    """Use as `with McpClient(command=[...])` or `(url=...)`. After a crash, the next request starts the server again.

    An error, a crash and a time-out are replies too: only failing to connect raises.
    """

    def __init__(self, **settings: Any) -> None:
        from api_mcp.mcp_target.link import Link  # tests of an HTTP API do without the SDK

        server, given = split_server(settings)
        refuse_unknown_keys(given, MCP_CONNECTION_KEYS, "McpClient")
        self._link = Link(server, read_record(given, Arguments, "McpClient"))
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self._portal.wrap_async_context_manager(self._link))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def listed(self, kind: str) -> list[dict[str, Any]]:
        """The server's `tools`, `resources`, `resourceTemplates` or `prompts`, as it sent them."""
        return self._wait(self._link.listed(kind))

    def tool(self, name: str) -> Tool:
        return self._wait(self._link.tool(name))

    def call(self, name: str, arguments: Values = None, *, meta: Values = None) -> Reply:
        return self._wait(self._link.call(self.tool(name), arguments or {}, meta))

    def read(self, uri: str, *, meta: Values = None) -> Reply:
        return self._wait(self._link.read("resources/read", {"uri": uri}, meta))

    def prompt(self, name: str, arguments: Values = None, *, meta: Values = None) -> Reply:
        return self._wait(self._link.read("prompts/get", {"name": name, "arguments": arguments or {}}, meta))

    def stop(self) -> list[str]:
        """Stops the server, and gives what it printed on stdout outside tool calls that is not protocol."""
        self._wait(self._link.close())
        return self._link.idle_output

    def _wait(self, work: Awaitable[T]) -> T:
        return self._portal.call(lambda: work)
