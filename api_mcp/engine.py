"""One run from start to end: connect, explore, check, clean up, judge."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from api_mcp.model.plan import Plan
from api_mcp.model.run import Finding, LoginReport, Run
from api_mcp.model.settings import Settings
from detectors.model import Inventory


@dataclass(kw_only=True)
class Target:
    """The API to talk to, and on whose word."""

    project: Path
    inventory: Inventory
    settings: Settings
    host_named: bool = False
    named_urls: Sequence[str] = ()
    kept: Any = None


@dataclass(kw_only=True)
class Job(Target):
    run: Run
    plan: Plan
    previous: Run | None = None
    finding: Finding | None = None
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None
    stop: asyncio.Event = field(default_factory=asyncio.Event)


async def execute(job: Job) -> Run:
    raise NotImplementedError


async def sign_in(target: Target) -> list[LoginReport]:
    raise NotImplementedError
