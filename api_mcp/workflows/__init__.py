"""One function per tool, named after it, that chains the stages. Both doors call these.

A workflow takes a `Call`. One that sends requests is a coroutine, and takes a `Watch` as well.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from api_mcp.tools import Tool


def workflow(tool: Tool) -> Callable[..., Any]:
    """Imported only now, so that the server and `scan` start without the runner or the report libraries."""
    function: Callable[..., Any] = getattr(import_module(f"{__name__}.{tool.module}"), tool.name)
    return function
