"""The `pytest` format: a test file that replays a run's findings and what worked."""

from api_mcp.reports.replay import http, mcp
from api_mcp.reports.view import RunView


def render(view: RunView) -> bytes:
    blocks = (mcp if view.run.health else http).blocks(view)
    return ("\n\n\n".join(block.strip("\n") for block in blocks) + "\n").encode("utf-8")
