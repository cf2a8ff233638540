"""Finds the project when a call does not name it."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from pydantic import BaseModel, ValidationError

from api_mcp.errors import InputError

ROOTS_SECONDS = 3
ROOTS_REQUEST = "roots"


class RootsNeeded(Exception):
    """Without a handshake a server cannot ask; it answers with a question, and the client calls again."""

    question = types.InputRequiredResult(input_requests={ROOTS_REQUEST: types.ListRootsRequest()})


class _Roots(BaseModel):
    """Looser than the SDK's own model, because Cursor sends bare paths."""

    roots: list[dict[str, Any]]


async def find_project(
    context: ServerRequestContext, params: types.CallToolRequestParams, started_with: str | None
) -> Path:
    named = str((params.arguments or {}).get("projectPath") or "")
    if named and Path(named).expanduser().is_absolute():
        return Path(named)
    hints = (started_with, os.environ.get("CLAUDE_PROJECT_DIR"))
    hinted = next((hint for hint in hints if hint and "${" not in hint), None)
    workspace = Path(hinted) if hinted else await _first_root(context, params) or Path.cwd()
    project = (workspace / named).resolve()
    if project in (Path.home().resolve(), Path(project.anchor)):
        raise InputError(
            f"The host did not say which project is open, and {project} is not one.",
            "Pass projectPath: the absolute path of the project's folder.",
        )
    return project


async def _first_root(context: ServerRequestContext, params: types.CallToolRequestParams) -> Path | None:
    capabilities = context.session.client_capabilities
    if not capabilities or capabilities.roots is None:
        return None
    roots: list[dict[str, Any]] = []
    if context.session.can_send_request:
        with anyio.move_on_after(ROOTS_SECONDS):
            try:
                roots = (await context.session.send_request(types.ListRootsRequest(), _Roots)).roots
            except (MCPError, ValidationError):
                return None
    elif params.input_responses is None:
        raise RootsNeeded
    elif isinstance(answer := params.input_responses.get(ROOTS_REQUEST), types.ListRootsResult):
        roots = answer.model_dump(mode="json")["roots"]
    folders = (_folder(str(root.get("uri", ""))) for root in roots)
    return next((folder for folder in folders if folder.is_absolute() and folder.is_dir()), None)


def _folder(uri: str) -> Path:
    # VS Code writes the colon after a drive letter as %3A.
    return Path(url2pathname(urlsplit(uri).path.replace("%3A", ":")) if "://" in uri else uri)
