"""How a door follows and stops a workflow that sends requests."""

import asyncio
from dataclasses import dataclass, field

from api_mcp.store import new_run_id


@dataclass
class Watch:
    run_id: str = field(default_factory=new_run_id)
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    stage: str = "starting"
    done: int = 0
    total: int = 0

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.stage, self.done, self.total = stage, done, total

    @property
    def position(self) -> str:
        return f"{self.stage}, {self.done} of {self.total}" if self.total else self.stage
