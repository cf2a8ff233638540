"""Runs that outlive the call that started them."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from api_mcp.model.results import RunResult, ToolResult
from api_mcp.workflows import workflow
from api_mcp.workflows.call import Call
from api_mcp.workflows.watch import Watch

ANSWER_SECONDS = 40.0
"""Some hosts give up on a call after 60 s."""
REJOIN_SECONDS = 3.0
"""A host cancels a call both when the user says stop and when it is about to retry."""
PROGRESS_SECONDS = 0.5

Report = Callable[[float, float | None, str], Awaitable[None]]


@dataclass(eq=False)
class LiveRun:
    call: Call
    watch: Watch
    task: asyncio.Task[ToolResult]
    followers: int = 0
    announced: bool = False
    """A caller has its ID, and so can cancel it by name."""

    async def wait(self, report: Report) -> ToolResult:
        """Its result, or where it stands once the caller has to be answered."""
        self.followers += 1
        started = time.monotonic()
        try:
            while not self.task.done() and (waited := time.monotonic() - started) < ANSWER_SECONDS:
                # Each stage counts from zero, but progress must only grow.
                await report(waited, None, self.watch.position)
                await asyncio.wait([self.task], timeout=min(PROGRESS_SECONDS, ANSWER_SECONDS - waited))
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(REJOIN_SECONDS, self._stop_if_abandoned)
            raise
        finally:
            self.followers -= 1
        if self.task.done():
            return self.task.result()
        self.announced = True
        summary = f"Still running: {self.watch.position}."
        return RunResult(summary=summary, project=str(self.call.project), run_id=self.watch.run_id, status="running")

    def _stop_if_abandoned(self) -> None:
        if not self.followers and not self.announced:
            self.watch.stop.set()


class Runs:
    """The runs whose result no caller has had yet. After that, the store answers for them."""

    def __init__(self) -> None:
        self._live: list[LiveRun] = []
        self._projects: dict[str, Path] = {}

    def start_or_join(self, call: Call) -> LiveRun:
        """A repeated call joins the run that it started, so that no write is sent twice."""
        for run in self._live:
            if _identity(run.call) == _identity(call) and not run.watch.stop.is_set():
                return run
        watch = Watch()
        self._projects[watch.run_id] = call.project
        self._live.append(LiveRun(call, watch, asyncio.create_task(workflow(call.tool)(call, watch))))
        return self._live[-1]

    async def follow(self, run: LiveRun, report: Report) -> ToolResult:
        try:
            return await run.wait(report)
        finally:
            if run.task.done() and run in self._live:
                self._live.remove(run)

    def find(self, call: Call) -> LiveRun | None:
        """The run that the call names, or else the latest of its project. A finding is of a saved run."""
        if call.arguments.finding and not call.arguments.run_id:
            return None
        runs = (run for run in reversed(self._live) if run.call.project == call.project)
        return next((run for run in runs if call.arguments.run_id in ("", run.watch.run_id)), None)

    def project_of(self, run_id: object) -> Path | None:
        return self._projects.get(str(run_id))

    async def stop_all(self) -> None:
        """Waits, because a stopped run still removes what it created."""
        for run in self._live:
            run.watch.stop.set()
        await asyncio.gather(*(run.task for run in self._live), return_exceptions=True)


def _identity(call: Call) -> str:
    arguments = {key: value for key, value in call.given.items() if key != "projectPath"}
    return json.dumps([call.tool.name, str(call.project), arguments], sort_keys=True)
