"""Looks for a request that an endpoint serves: other IDs after a 404, a repaired body after a 400."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import replace

from api_mcp.runner.attempts import Attempt
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.binder import Binder
from api_mcp.runner.binding.lessons import Lessons, Style
from api_mcp.runner.ids.pool import Pool
from api_mcp.runner.messages import Identity, Request
from api_mcp.runner.owned.ledger import Ledger
from detectors.model import Endpoint

PURPOSE = "look for a request that works"

_FIRST_BUDGET = 14
_LATER_BUDGET = 3
"""For an endpoint that has served someone, or on which a first search was spent in vain."""
_AIMS_TRIED = 6
_VARIATIONS: list[tuple[Style, int]] = [("lean", 1), ("seen", 0), ("seen", 1), ("full", 0), ("seen", 2), ("seen", 3)]
"""Which fields to send, and which set of foreign keys."""
_REFUSALS = 3
_FINAL = ("unavailable", "throttled", "no-answer", "not-the-api", "redirected")

BeforeEach = Callable[[Lessons], Awaitable[None]]


class Seeker:
    def __init__(self, binder: Binder, ledger: Ledger, pool: Pool, marker: str) -> None:
        self._binder = binder
        self._ledger = ledger
        self._pool = pool
        self._lessons: dict[str, Lessons] = defaultdict(Lessons)
        self._aims: dict[tuple[str, Identity], Aim] = {}
        self._first_seeker: dict[str, Identity] = {}
        self._spent: dict[tuple[str, Identity], set[int]] = defaultdict(set)
        self._fresh_text = re.compile(rf"{marker}[a-z]*|[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}")

    def bind(self, endpoint: Endpoint, identity: Identity, aim: Aim) -> Request:
        """A request with fresh values, made in the way that worked."""
        return self._binder.bind(endpoint, identity, aim, self._lessons[endpoint.key])

    def aim_that_worked(self, endpoint: Endpoint, identity: Identity) -> Aim | None:
        return self._aims.get((endpoint.key, identity))

    def forget_tries(self, endpoint: Endpoint, identity: Identity) -> None:
        self._spent.pop((endpoint.key, identity), None)

    async def pursue(
        self,
        endpoint: Endpoint,
        identity: Identity,
        aims: Iterable[Aim],
        *,
        before_each: BeforeEach | None = None,
        wants_data: bool = False,
    ) -> Attempt | None:
        """The attempt that was served, or else the last one; None if there was nothing new to try."""
        lessons = self._lessons[endpoint.key].afresh()
        is_first = self._first_seeker.get(endpoint.key, identity) is identity and not lessons.proven
        search = _Search(endpoint, identity, lessons, _FIRST_BUDGET if is_first else _LATER_BUDGET)
        aims_tried = 0
        for aim in aims:
            sent_before = search.budget
            await self._try(search, aim, before_each, vary=not aims_tried)
            aims_tried += search.budget < sent_before
            if search.is_over(wants_data) or aims_tried == _AIMS_TRIED:
                break
        if search.was_let_in:
            self._first_seeker.setdefault(endpoint.key, identity)
        if search.served or not self._lessons[endpoint.key].proven:
            self._lessons[endpoint.key] = search.lessons
        return search.served or search.last

    async def _try(self, search: "_Search", aim: Aim, before_each: BeforeEach | None, *, vary: bool) -> None:
        spent = self._spent[search.endpoint.key, search.identity]
        variations = _variations(search) if vary else iter(())
        while search.budget:
            if before_each:
                await before_each(search.lessons)
            request = self._binder.bind(search.endpoint, search.identity, aim, search.lessons)
            if (signature := self._signature(request)) not in spent:
                spent.add(signature)
                attempt = await self._ledger.send(request, search.identity, PURPOSE)
                search.note(attempt)
                if attempt.answer.served:
                    self._pool.harvest(attempt.answer)
                    self._aims[search.endpoint.key, search.identity] = aim
                    if request.method != "GET":
                        spent.clear()
                    return
                if attempt.answer.meaning in _FINAL:
                    return
                if attempt.answer.meaning in ("invalid", "crashed") and search.lessons.learn(attempt.answer):
                    continue
            if not next(variations, False):
                return

    def _signature(self, request: Request) -> int:
        """The same for requests that differ only in their made-up text."""
        text = str((request.path_values, request.query, request.headers, request.body, request.media_type))
        return hash(self._fresh_text.sub(lambda found: found[0] if self._pool.has_seen(found[0]) else "", text))


class _Search:
    def __init__(self, endpoint: Endpoint, identity: Identity, lessons: Lessons, budget: int) -> None:
        self.endpoint = endpoint
        self.identity = identity
        self.lessons = lessons
        self.budget = budget
        self.last: Attempt | None = None
        self.served: Attempt | None = None
        self.was_let_in = False
        self._refusals_left = 1 if lessons.proven else _REFUSALS

    def note(self, attempt: Attempt) -> None:
        answer = attempt.answer
        self.last = attempt
        self.budget -= 1
        self.was_let_in |= answer.meaning != "refused"
        if answer.served:
            self.served = attempt
            self.lessons.proven = True
        elif answer.meaning == "refused":
            # Some servers answer 403 for an object that does not exist, so another ID is worth a try.
            self._refusals_left -= _REFUSALS if answer.status == 401 else 1
        if answer.meaning in _FINAL or answer.unknown_route or self._refusals_left <= 0:
            self.budget = 0

    def is_over(self, wants_data: bool) -> bool:
        return not self.budget or (self.served is not None and not (wants_data and self.served.answer.empty))


def _variations(search: _Search) -> Iterator[bool]:
    """Changes the lessons in one way after another, for a failure that comes with no explanation."""
    start = search.lessons
    for style, turn in _VARIATIONS:
        is_about_content = search.last is None or search.last.answer.meaning in ("invalid", "crashed")
        search.lessons = replace(search.lessons, reference_turn=turn)
        if is_about_content and not start.proven:
            search.lessons.style = style
        yield True
    search.lessons = replace(search.lessons, style=start.style, reference_turn=start.reference_turn)
