"""Works through a list a few items at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

READERS = 8
"""The pacer may let fewer through."""


async def for_each(items: Iterable[T], action: Callable[[T], Awaitable[object]], workers: int = READERS) -> None:
    queue = iter(items)

    async def work() -> None:
        for item in queue:
            await action(item)
            # An item that sends nothing never waits, and thousands of them would keep a cancel from being seen.
            await asyncio.sleep(0)

    async with asyncio.TaskGroup() as group:
        for _ in range(workers):
            group.create_task(work())
