"""The order of a run. The most capable user reaches everything first, since every later request builds on that."""

from collections import defaultdict
from collections.abc import Callable

from api_mcp.model.plan import Case
from api_mcp.model.run import Progress, Result
from api_mcp.paths import shape
from api_mcp.runner.binding.blueprint import READING_KINDS
from api_mcp.runner.explore.destructive import Destructive
from api_mcp.runner.explore.reads import Reads, Visit
from api_mcp.runner.explore.trials import Trials
from api_mcp.runner.explore.writes import Writes
from api_mcp.runner.messages import Identity
from api_mcp.runner.survey import Survey
from api_mcp.runner.workers import READERS, for_each
from detectors.model import Endpoint

_DESTRUCTIVE_ORDER = ("change", "setting", "action", "sign-in", "account")


class Explorer:
    def __init__(self, survey: Survey, tested: list[Endpoint], cases: list[Case], progress: Progress) -> None:
        self._survey = survey
        self._gate = survey.session.gate
        self._progress = progress
        self._destructive = Destructive(survey)
        self._cases: dict[str, list[Case]] = defaultdict(list)
        keys = {(endpoint.method, shape(endpoint.path)): endpoint.key for endpoint in tested}
        for case in cases:
            if case.enabled and (key := keys.get((case.method, shape(case.path)))):
                self._cases[key].append(case)
        self.planned = [endpoint for endpoint in tested if self._cases[endpoint.key]]
        """An endpoint whose cases were all taken out of the plan is sent nothing."""
        unplanned = {endpoint.key for endpoint in tested} - {endpoint.key for endpoint in self.planned}
        self._open = [each for each in survey.endpoints if each.key not in unplanned and not self._gate.forbids(each)]
        self._safe = [endpoint for endpoint in self._open if not self._gate.is_destructive(endpoint)]
        survey.routes.leave_out(unplanned)

    async def explore(self) -> None:
        """Everything but the destructive requests."""
        safe = self._safe
        callers = {endpoint.key: self._callers(endpoint) for endpoint in safe}
        await self._reach("reaching endpoints", [(each, caller) for each in safe for caller in callers[each.key][:1]])
        await self._reach("trying each role", [(each, caller) for each in safe for caller in callers[each.key][1:]])

        # Reads go first, so that no odd value that a write stores can upset them.
        rest = [endpoint for endpoint in self.planned if self._gate.forbids(endpoint) or endpoint.key in callers]
        await self._run_cases("testing reads", [each for each in rest if self._only_reads(each)], READERS)
        await self._run_cases("testing writes", [each for each in rest if not self._only_reads(each)], workers=1)

    async def run_destructive(self) -> None:
        survey = self._survey
        survey.maker.may_register = True
        await self._run_last(("create",))
        if survey.settings.include_destructive:
            # A user who has registered is an object of the run's own, which may open up further endpoints.
            late = [each for each in self._safe if self._gate.kind(each) == "change" and not survey.attempts.of(each)]
            visits = [(each, caller) for each in late for caller in self._callers(each)[:1]]
            await Writes(survey, lambda: None).change(visits)
            await self._run_again([each for each in late if survey.attempts.of(each)])
        await self._run_last(_DESTRUCTIVE_ORDER)

    async def end_logins(self) -> None:
        """After clean-up, which needs them."""
        await self._run_last(("sign-out",))

    def give_up(self, reason: str) -> None:
        """Every case that has not run gets a result all the same."""
        has_result = {result.case_id for result in self._survey.results}
        for endpoint in self._open:
            caller = self._callers(endpoint)[0]
            self._survey.results += [
                _unrun(case, endpoint, caller, reason)
                for case in self._cases[endpoint.key]
                if case.id not in has_result
            ]

    def _callers(self, endpoint: Endpoint) -> list[Identity]:
        survey = self._survey
        permitted = [identity for identity in survey.identities if not survey.is_denied(endpoint, identity)]
        # A guard that excludes everybody is still to be tried, and no permitted caller's request is there to copy.
        return permitted or survey.identities[:1] or [survey.anonymous]

    def _only_reads(self, endpoint: Endpoint) -> bool:
        return self._gate.kind(endpoint) in READING_KINDS

    async def _reach(self, stage: str, visits: list[Visit]) -> None:
        tick = self._counter(stage, len(visits))
        reads, writes = Reads(self._survey, tick), Writes(self._survey, tick)
        reading = [visit for visit in visits if self._only_reads(visit[0])]
        await reads.reach(reading)
        if self._survey.settings.include_writes:
            await writes.create(visits)
            await reads.revisit(reading)
            await writes.change(visits)
        await reads.guess(reading)
        await reads.reach(reading)

    async def _run_cases(self, stage: str, endpoints: list[Endpoint], workers: int) -> None:
        tick = self._counter(stage, len(endpoints))

        async def run(endpoint: Endpoint) -> None:
            await Trials(self._survey, endpoint).run(self._cases[endpoint.key])
            tick()

        await for_each(endpoints, run, workers)

    async def _run_again(self, endpoints: list[Endpoint]) -> None:
        stale = {case.id for endpoint in endpoints for case in self._cases[endpoint.key]}
        self._survey.results[:] = [result for result in self._survey.results if result.case_id not in stale]
        await self._run_cases("testing writes", endpoints, workers=1)

    async def _run_last(self, kinds: tuple[str, ...]) -> None:
        endpoints = [each for each in self._open if self._gate.is_destructive(each) and self._gate.kind(each) in kinds]
        endpoints.sort(key=lambda each: (kinds.index(self._gate.kind(each)), _finality(each)))
        tick = self._counter("destructive requests", len(endpoints))
        for endpoint in endpoints:
            callers = self._callers(endpoint)
            for caller in callers[:1] if self._gate.kind(endpoint) == "account" else callers:
                await self._destructive.reach(endpoint, caller)
            await Trials(self._survey, endpoint).run(self._cases[endpoint.key])
            tick()

    def _counter(self, stage: str, total: int) -> Callable[[], None]:
        done = 0

        def tick() -> None:
            nonlocal done
            done = min(done + 1, total)
            self._progress(stage, done, total)

        return tick


def _finality(endpoint: Endpoint) -> tuple[bool, bool]:
    """A refresh needs the login that a logout ends, and a password change the account that a DELETE closes."""
    return "refresh" not in endpoint.path, endpoint.method == "DELETE"


def _unrun(case: Case, endpoint: Endpoint, caller: Identity, reason: str) -> Result:
    return Result(
        case_id=case.id,
        method=endpoint.method,
        path=endpoint.path,
        identity=case.role or ("anonymous" if case.intent == "no-credentials" else caller.name),
        category=case.category,
        reason=case.reason,
        origin=case.origin,
        outcome="not-tested",
        detail=reason,
    )
