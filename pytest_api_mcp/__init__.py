"""api-mcp's pytest fixtures.

pytest imports this at the start of every run, before coverage is measured. So it lives outside `api_mcp`, and imports
that only when a test asks for a fixture.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

import pytest

if TYPE_CHECKING:
    from api_mcp.testing import McpClient


@pytest.fixture
def http_app() -> Iterator[Callable[..., str]]:
    """`http_app(command, ready_url, cwd=, env=)` starts an app and gives its origin. It is stopped after the test."""
    from api_mcp.launcher import running_app

    with ExitStack() as started:

        def start(command: str | Sequence[str], ready_url: str, **options: Any) -> str:
            started.enter_context(running_app(command, ready_url, **options))
            return urljoin(ready_url, "/").removesuffix("/")

        yield start


@pytest.fixture
def mcp_server() -> Iterator[Callable[..., "McpClient"]]:
    """`mcp_server(command=[...])` or `mcp_server(url=...)` gives a client. Its server is stopped after the test."""
    from api_mcp.testing import McpClient

    with ExitStack() as started:
        yield lambda **server: started.enter_context(McpClient(**server))
