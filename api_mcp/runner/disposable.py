"""The steps of a `disposable` run that may change existing data, and the reset between them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from api_mcp.errors import TargetError
from api_mcp.launcher import run_reset
from api_mcp.runner.owned.tracker import Tracker


class DisposableSteps:
    def __init__(self, tracker: Tracker) -> None:
        self.postponed: list[Callable[[], Awaitable[object]]] = []
        """What a check wants done once nothing else needs the existing data. Each runs as a step."""
        self.can_reset = tracker.session.settings.disposable and bool(tracker.session.settings.reset)
        self._tracker = tracker
        self._session = tracker.session
        self._writes_at_reset = 0

    @asynccontextmanager
    async def step(self, *, may_end_logins: bool = True) -> AsyncIterator[None]:
        """In a disposable run, everything in it is sent. Nothing else may be under way, since a reset may follow."""
        writes = self._tracker.writes
        with self._session.gate.lifted():
            yield
        has_written = self._session.settings.disposable and self._tracker.writes > writes
        if has_written and ((was_reset := await self.reset()) or may_end_logins):
            await self._session.accounts.log_in_again(was_reset=was_reset)

    async def reset(self) -> bool:
        """Whether the data is as it was at the start. A failure stops the run."""
        session, tracker = self._session, self._tracker
        if not self.can_reset or tracker.writes == self._writes_at_reset:
            return self.can_reset
        try:
            await asyncio.to_thread(run_reset, session.settings.reset)
        except TargetError as error:
            session.sender.stop_reason, self.can_reset = str(error), False
            return False
        self._writes_at_reset = tracker.writes
        tracker.start_over()
        return True
