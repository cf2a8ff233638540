"""Audits an HTTP API from its source code and one login per role, and MCP servers from their tools' schemas."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from api_mcp.api import audit, audit_mcp

__all__ = ["audit", "audit_mcp"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the CLI and the server start without them."""
    if name in __all__:
        return getattr(import_module("api_mcp.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
