"""Ends work early when a run is told to stop."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def until_stopped(work: Awaitable[T], stop: asyncio.Event) -> asyncio.Future[T]:
    """The work, done or cancelled, once its own clean-up is over. Raises what the work raised."""
    working, stopping = asyncio.ensure_future(work), asyncio.create_task(stop.wait())
    try:
        if not stop.is_set():
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        stopping.cancel()
        await asyncio.wait([working, stopping])
    if not working.cancelled():
        working.result()
    return working
