"""The order of a run. The most capable user reaches everything first, since every later request builds on that."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from enum import IntEnum, auto
from functools import partial

from api_mcp.knowledge.messages import Identity
from api_mcp.model.plan import Case
from api_mcp.model.run import ANONYMOUS, Progress
from api_mcp.paths import shape
from api_mcp.runner.binding.blueprint import READING_KINDS
from api_mcp.runner.explore.cases import CaseRunner, is_edge_case
from api_mcp.runner.explore.outcomes import result_of
from api_mcp.runner.explore.reads import Reads, Visit
from api_mcp.runner.explore.writes import DestructiveWrites, Writes, ends_the_object, keeps_it_in_use
from api_mcp.runner.survey import Survey
from api_mcp.runner.workers import for_each
from detectors.model import Endpoint

_DESTRUCTIVE_ORDER = ("change", "setting", "action", "sign-in", "account", "wipe")

Check = Callable[[bool], Awaitable[None]]
"""Has the checks examine what was newly sent. It is told whether the edge cases are among that."""
_Schedule = Callable[[list[Endpoint], Callable[[Endpoint], Awaitable[None]]], Awaitable[None]]


class _Harm(IntEnum):
    """The stages in which a disposable run sends what may cost existing data."""

    CHANGES = auto()
    ACTS = auto()
    DELETES = auto()
    CHANGES_ACCOUNTS = auto()
    WIPES = auto()
    ENDS_ACCOUNTS = auto()


class Explorer:
    def __init__(
        self,
        survey: Survey,
        tested: list[Endpoint],
        cases: list[Case],
        progress: Progress,
        after_first_reads: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._after_first_reads = after_first_reads
        self._survey = survey
        self._gate = survey.session.gate
        self._gate.patterns.require_matches()
        self._scheduler = survey.scheduler
        self._steps = survey.disposable
        self._progress = progress
        self._destructive = DestructiveWrites(survey)
        self._run_again_at: dict[str, int] = {}
        """By case, how many results there were when it last started over."""
        self._cases: dict[str, list[Case]] = defaultdict(list)
        keys = {(endpoint.method, shape(endpoint.path)): endpoint.key for endpoint in tested}
        for case in cases:
            if case.enabled and (key := keys.get((case.method, shape(case.path)))):
                self._cases[key].append(case)
        self.planned = [endpoint for endpoint in tested if self._cases[endpoint.key]]
        """An endpoint whose cases were all taken out of the plan is sent nothing."""
        unplanned = {endpoint.key for endpoint in tested} - {endpoint.key for endpoint in self.planned}
        with self._gate.lifted():
            self._open = [each for each in survey.endpoints if not (each.key in unplanned or self._gate.forbids(each))]
        self._safe = [each for each in self._open if not (self._gate.is_destructive(each) or self._gate.forbids(each))]
        survey.routes.leave_out(unplanned)

    async def explore(self) -> None:
        """Everything but the destructive requests."""
        safe = self._safe
        callers = {endpoint.key: self._callers(endpoint) for endpoint in safe}
        first = [(each, callers[each.key][0]) for each in safe]
        # A route that the spec leaves out may not be mounted. Only existing data needs all the reads before a write.
        likely = [visit for visit in first if "spec" in visit[0].origins or self._is_plain_read(visit[0])]
        has_spec = any("spec" in each.origins for each in safe)
        if self._survey.settings.disposable and has_spec and len(likely) < len(first):
            await self._reach("reaching endpoints", likely)
        await self._reach("reaching endpoints", first)
        await self._reach("trying each role", [(each, caller) for each in safe for caller in callers[each.key][1:]])

        # Reads go first, so that no odd value that a write stores can upset them.
        rest = [endpoint for endpoint in self.planned if self._gate.forbids(endpoint) or endpoint.key in callers]
        await self._run_cases("testing reads", [each for each in rest if self._only_reads(each)], for_each)
        schedule = partial(self._scheduler.each, size=lambda endpoint: len(self._cases[endpoint.key]))
        await self._run_cases("testing writes", [each for each in rest if not self._only_reads(each)], schedule)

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
        if not survey.settings.disposable:
            await self._run_last(_DESTRUCTIVE_ORDER)

    async def run_disposable(self, check: Check) -> None:
        """Whatever the gate has held back, the least harmful first."""
        if not self._survey.settings.disposable:
            return
        harms = {each.key: self._harm(each) for each in self._open if self._was_held_back(each)}
        waiting = sorted((each for each in self._open if each.key in harms), key=lambda each: harms[each.key])
        stages = {stage: [each for each in waiting if harms[each.key][0] == stage] for stage in _Harm}
        tick = self._counter("changing existing data", len(waiting))
        for stage, endpoints in stages.items():
            while stage > _Harm.CHANGES and self._steps.postponed:
                async with self._steps.step():
                    await self._steps.postponed.pop(0)()
            await self._send_held_back(endpoints, stage, check, tick)
            if stage == _Harm.ACTS and (endpoints or stages[_Harm.CHANGES]):
                await self._read_with_new_ids(check)
                unsent = [each for each in stages[_Harm.CHANGES] if not self._was_sent(each)]
                await self._send_held_back(unsent, _Harm.CHANGES, check, lambda: None)

    async def _send_held_back(
        self, endpoints: list[Endpoint], harm: _Harm, check: Check, tick: Callable[[], None]
    ) -> None:
        may_end_logins = harm not in (_Harm.CHANGES, _Harm.DELETES)
        step = partial(self._steps.step, may_end_logins=may_end_logins)
        # With no reset, an odd value may spoil the only object on which the next endpoint's access can be tested.
        postpones_edge_cases = harm < _Harm.DELETES and not self._steps.can_reset

        async def in_one_step(*parts: Callable[[], Awaitable[None]]) -> None:
            async with step():
                for part in parts:
                    # What one caller deleted must be back for the next.
                    async with step() if harm > _Harm.CHANGES else nullcontext():
                        await part()

        for endpoint in endpoints:
            callers = self._callers(endpoint)
            if harm > _Harm.CHANGES and not self._steps.can_reset:
                # A refusal uses nothing up. If it ends a login, let that be the one which the run needs least.
                callers.reverse()
            self._survey.maker.forget_failures()
            await in_one_step(
                *(partial(self._reach_held_back, endpoint, caller) for caller in callers),
                partial(self._run_again, [endpoint], lambda case: not (postpones_edge_cases and is_edge_case(case))),
                partial(check, not postpones_edge_cases),
            )
            tick()
        for endpoint in endpoints if postpones_edge_cases else ():
            await in_one_step(partial(self._run_again, [endpoint], is_edge_case))
        if endpoints and postpones_edge_cases:
            await in_one_step(partial(check, True))

    async def _reach_held_back(self, endpoint: Endpoint, caller: Identity) -> None:
        attempts = self._survey.attempts
        is_used_up = self._deletes(endpoint) and not self._steps.can_reset and attempts.working(endpoint)
        if not (is_used_up or attempts.working(endpoint, caller)):
            self._survey.seeker.forget_tries(endpoint, caller)
            await self._destructive.reach(endpoint, caller)

    async def _read_with_new_ids(self, check: Check) -> None:
        """An action's answer may hold the only IDs that some reads take."""
        attempts, reads = self._survey.attempts, list(filter(self._only_reads, self._safe))
        unreached = [each for each in reads if not attempts.working(each)]
        await Reads(self._survey, lambda: None).revisit(
            [(each, user) for each in reads for user in self._callers(each)]
        )
        if reached := list(filter(attempts.working, unreached)):
            async with self._steps.step():
                await self._run_again(reached)
                await check(True)

    def _was_sent(self, endpoint: Endpoint) -> bool:
        return any(each.answer.id is not None for each in self._survey.attempts.of(endpoint))

    def _was_held_back(self, endpoint: Endpoint) -> bool:
        attempts = self._survey.attempts
        if self._gate.kind(endpoint) in ("read", "sign-out"):
            return False
        is_case_withheld = any(each.case and each.answer.meaning == "withheld" for each in attempts.of(endpoint))
        return is_case_withheld or not attempts.working(endpoint)

    def _harm(self, endpoint: Endpoint) -> tuple[_Harm, bool, int]:
        """A child is deleted before its parent."""
        kind, deletes = self._gate.kind(endpoint), self._deletes(endpoint)
        if kind == "account" or (kind not in ("create", "query") and self._survey.maker.may_name_a_user(endpoint)):
            harm = _Harm.ENDS_ACCOUNTS if deletes else _Harm.CHANGES_ACCOUNTS
        elif kind == "wipe" or deletes:
            harm = _Harm.WIPES if self._gate.forbids(endpoint) and not endpoint.body else _Harm.DELETES
        else:
            harm = _Harm.CHANGES if kind in ("create", "query") or "{" in endpoint.path else _Harm.ACTS
        return harm, kind != "create", -endpoint.path.count("/")

    def _deletes(self, endpoint: Endpoint) -> bool:
        impact = self._gate.impact(endpoint)
        is_seen_to = impact.kind != "create" and any(write.kind == "deletes" for write in impact.alterations)
        return ends_the_object(endpoint) or (is_seen_to and endpoint.method in ("GET", "POST"))

    async def end_logins(self) -> None:
        """After clean-up, which needs them."""
        with self._gate.lifted(), self._survey.session.accounts.expecting_losses():
            await self._run_last(("sign-out",))

    def complete_results(self, reason: str) -> None:
        """A case that ran again keeps its last results, and one that has not run gets a result all the same."""
        results = self._survey.results
        results[:] = [each for at, each in enumerate(results) if at >= self._run_again_at.get(each.case_id, 0)]
        has_result = {result.case_id for result in results}
        for endpoint in self._open:
            for case in self._cases[endpoint.key]:
                if case.id not in has_result:
                    first = ANONYMOUS if case.intent == "no-credentials" else self._callers(endpoint)[0].name
                    results.append(result_of(case, endpoint, case.role or first, ("not-tested", reason)))

    def _callers(self, endpoint: Endpoint) -> list[Identity]:
        survey = self._survey
        permitted = [identity for identity in survey.identities if not survey.is_denied(endpoint, identity)]
        # A guard that excludes everybody is still to be tried, and no permitted caller's request is there to copy.
        return permitted or survey.identities[:1] or [survey.anonymous]

    def _only_reads(self, endpoint: Endpoint) -> bool:
        return self._gate.kind(endpoint) in READING_KINDS

    def _is_plain_read(self, endpoint: Endpoint) -> bool:
        needs_values = "{" in endpoint.path or any(each.required for each in endpoint.parameters)
        return self._only_reads(endpoint) and not needs_values

    async def _reach(self, stage: str, visits: list[Visit]) -> None:
        tick = self._counter(stage, len(visits))
        reads, writes = Reads(self._survey, tick), Writes(self._survey, tick)
        reading = [visit for visit in visits if self._only_reads(visit[0])]
        await reads.reach(reading)
        if hook := self._after_first_reads:
            self._after_first_reads = None
            await hook()
        if len(reading) < len(visits):
            await writes.create(visits)
            await writes.change([visit for visit in visits if keeps_it_in_use(visit[0])])
            await reads.revisit(reading)
            await writes.change(visits)
        await reads.guess(reading)
        await reads.reach(reading)
        await reads.as_members(reading)

    async def _run_cases(self, stage: str, endpoints: list[Endpoint], schedule: _Schedule) -> None:
        tick = self._counter(stage, len(endpoints))

        async def run(endpoint: Endpoint) -> None:
            await CaseRunner(self._survey, endpoint).run(self._cases[endpoint.key])
            tick()

        await schedule(endpoints, run)

    async def _run_again(self, endpoints: list[Endpoint], wanted: Callable[[Case], bool] = lambda _: True) -> None:
        async def run(endpoint: Endpoint) -> None:
            cases = list(filter(wanted, self._cases[endpoint.key]))
            self._run_again_at |= {case.id: len(self._survey.results) for case in cases}
            await CaseRunner(self._survey, endpoint).run(cases)

        await self._scheduler.each(endpoints, run)

    async def _run_last(self, kinds: tuple[str, ...]) -> None:
        endpoints = [each for each in self._open if self._gate.is_destructive(each) and self._gate.kind(each) in kinds]
        endpoints.sort(key=lambda each: (kinds.index(self._gate.kind(each)), _login_order(each)))
        tick = self._counter("destructive requests", len(endpoints))
        for endpoint in endpoints:
            callers = self._callers(endpoint)
            for caller in callers[:1] if self._gate.kind(endpoint) == "account" else callers:
                await self._destructive.reach(endpoint, caller)
            await CaseRunner(self._survey, endpoint).run(self._cases[endpoint.key])
            tick()

    def _counter(self, stage: str, total: int) -> Callable[[], None]:
        done = 0

        def tick() -> None:
            nonlocal done
            done = min(done + 1, total)
            self._progress(stage, done, total)

        return tick


def _login_order(endpoint: Endpoint) -> tuple[bool, bool]:
    """A refresh needs the login that a logout ends, and a password change the account that a DELETE closes."""
    return "refresh" not in endpoint.path, endpoint.method == "DELETE"
