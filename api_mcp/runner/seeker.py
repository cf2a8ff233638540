"""Looks for a request that an endpoint serves: other IDs after a 404, a repaired body after a 400."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.paths import UUID
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.binder import Binder
from api_mcp.runner.binding.blueprint import Blueprint
from api_mcp.runner.binding.drafts import first_tries
from api_mcp.runner.binding.lessons import Lessons, Note, Style
from api_mcp.runner.binding.uploads import likely_takes_a_file
from api_mcp.runner.meaning import shows_no_route
from api_mcp.runner.owned.tracker import Tracker
from detectors.model import MULTIPART, Endpoint, Example

PURPOSE = "look for a request that works"

_FIRST_BUDGET = 14
_LATER_BUDGET = 3
"""For an endpoint that has served someone, or on which another user's search was spent in vain."""
_LIFETIME_BUDGET = 20
"""Failed requests to one endpoint as one user, over all rounds."""
_AIMS_TRIED = 6
_SCOPES_TRIED = 2
_REFUSALS = 3
_VARIATIONS: list[tuple[Style, int]] = [("lean", 1), ("seen", 0), ("seen", 1), ("full", 0), ("seen", 2), ("seen", 3)]
"""Which fields to send, and which set of foreign keys."""
_FINAL = ("unavailable", "throttled", "no-answer", "not-the-api", "redirected")

BeforeEach = Callable[[Lessons], Awaitable[None]]


@dataclass
class _History:
    """Of one identity at one endpoint."""

    spent: set[int] = field(default_factory=set)
    """The requests that there is no point in sending again."""
    failures: int = 0
    aim_that_worked: Aim | None = None


@dataclass
class _Search:
    blueprint: Blueprint
    identity: Identity
    history: _History
    lessons: Lessons
    budget: int
    refusals_left: int
    before_each: BeforeEach | None
    last: Attempt | None = None
    served: Attempt | None = None
    was_let_in: bool = False

    def note(self, attempt: Attempt) -> None:
        answer = attempt.answer
        self.last = attempt
        self.budget -= 1
        self.was_let_in |= answer.meaning != "refused"
        if answer.served:
            self.served, self.lessons.proven = attempt, True
            return
        self.history.failures += answer.meaning != "withheld"
        if answer.meaning == "refused":
            # Some servers answer 403 for an object that does not exist, so another ID is worth a try.
            self.refusals_left -= _REFUSALS if answer.status == 401 else 1
        may_yet_take_effect = answer.meaning == "no-answer" and self.blueprint.kind != "read"
        if shows_no_route(answer) or may_yet_take_effect:
            self.history.failures = _LIFETIME_BUDGET
        if answer.meaning in _FINAL or self.refusals_left <= 0 or self.history.failures >= _LIFETIME_BUDGET:
            self.budget = 0

    def variations(self) -> Iterator[bool]:
        """Changes the lessons in one way after another, for a failure that comes with no explanation."""
        style, turn = self.lessons.style, self.lessons.reference_turn
        if self.lessons.media_type == MULTIPART and not self.lessons.files and not self.lessons.proven:
            self.lessons = Lessons()
            yield True
        for other_style, other_turn in _VARIATIONS:
            # Some servers refuse a creation that they cannot make sense of.
            may_hide_a_complaint = self.blueprint.kind == "create" and not self.lessons.proven
            is_about_content = self.last is None or may_hide_a_complaint or _is_about_content(self.last.answer)
            if not self.lessons.proven or not is_about_content:
                self.lessons.reference_turn = other_turn
                self.lessons.style = other_style if is_about_content else self.lessons.style
                yield True
        self.lessons.style, self.lessons.reference_turn = style, turn


class Seeker:
    def __init__(self, binder: Binder, tracker: Tracker) -> None:
        self._binder = binder
        self._tracker = tracker
        self._pool = tracker.pool
        self._lessons: dict[str, Lessons] = defaultdict(Lessons)
        self._histories: dict[tuple[str, Identity], _History] = defaultdict(_History)
        self._first_seeker: dict[str, Identity] = {}
        self._examples: dict[str, Example] = {}
        self._made_up = re.compile(rf"{tracker.session.marker}[a-z]*|{UUID.pattern}")

    def bind(self, endpoint: Endpoint, identity: Identity, aim: Aim) -> Request:
        """A request with fresh values, made in the way that worked."""
        return self._binder.bind(endpoint, identity, aim, self._lessons[endpoint.key])

    def aim_that_worked(self, endpoint: Endpoint, identity: Identity) -> Aim | None:
        return self._histories[endpoint.key, identity].aim_that_worked

    def forget_tries(self, endpoint: Endpoint, identity: Identity) -> None:
        self._histories[endpoint.key, identity].spent.clear()

    def example(self, endpoint: Endpoint) -> Example | None:
        return self._examples.get(endpoint.key, endpoint.example)

    def teach(self, endpoint: Endpoint, example: Example) -> None:
        """A request that was served. Unless one was found already, the search starts over from it."""
        if not self._lessons[endpoint.key].proven:
            self._examples.setdefault(endpoint.key, example)
            for identity in self._tracker.session.identities:
                self._histories.pop((endpoint.key, identity), None)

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
        search = self._start(endpoint, identity, before_each)
        aims_tried = 0
        for aim in aims if search.budget else ():
            budget_before = search.budget
            await self._try(search, aim, vary=not aims_tried)
            aims_tried += search.budget < budget_before
            has_enough = search.served is not None and not (wants_data and search.served.answer.empty)
            if has_enough or not search.budget or aims_tried == _AIMS_TRIED:
                break
        if search.was_let_in:
            self._first_seeker.setdefault(endpoint.key, identity)
        if search.served or not self._lessons[endpoint.key].proven:
            self._lessons[endpoint.key] = search.lessons
        return search.served or search.last

    async def find_scope(self, endpoint: Endpoint, identity: Identity) -> None:
        """A listing that was empty may have data once it is given an optional ID, such as a tenant's."""
        search = self._start(endpoint, identity, None)
        lessons = search.lessons
        for item in self._binder.possible_scopes(search.blueprint, identity)[:_SCOPES_TRIED]:
            search.lessons = lessons.afresh()
            search.lessons.notes[item.location, (item.name,)] = Note(required=True)
            if (answer := await self._send(search, Aim())) and answer.served and not answer.empty:
                self._lessons[endpoint.key] = search.lessons
                self._binder.scopes.add((item.location, item.name))
                return

    def _start(self, endpoint: Endpoint, identity: Identity, before_each: BeforeEach | None) -> _Search:
        blueprint, history = self._binder.blueprint(endpoint), self._histories[endpoint.key, identity]
        lessons = self._lessons[endpoint.key].afresh()
        is_first = self._first_seeker.get(endpoint.key, identity) is identity and not lessons.proven
        if is_first and likely_takes_a_file(blueprint):
            lessons.media_type = MULTIPART
        # A route that the server lacks for one user it lacks for all, unless it hides routes behind a 404.
        answers = (attempt.answer for attempt in self._tracker.attempts.of(endpoint) if attempt.valid)
        is_absent = not lessons.proven and any(shows_no_route(each) and each.status != 404 for each in answers)
        is_spent = is_absent or history.failures >= _LIFETIME_BUDGET
        budget = 0 if is_spent else _FIRST_BUDGET if is_first else _LATER_BUDGET
        return _Search(blueprint, identity, history, lessons, budget, 1 if lessons.proven else _REFUSALS, before_each)

    async def _try(self, search: _Search, aim: Aim, *, vary: bool) -> None:
        lessons = search.lessons
        for following in first_tries(None if lessons.proven else self.example(search.blueprint.endpoint)):
            search.lessons = following
            if search.budget and (answer := await self._send(search, aim)) and answer.served:
                if search.budget and answer.request.method == "GET" and answer.request.query:
                    # The example's filters may hide objects, so the read is better made without them if it can be.
                    search.lessons = lessons
                    plain = await self._send(search, aim)
                    search.lessons = lessons if plain and plain.served and not plain.empty else following
                return
        search.lessons = lessons
        variations = search.variations() if vary else iter(())
        while search.budget:
            if answer := await self._send(search, aim):
                if answer.served:
                    return
                if _is_about_content(answer) and search.lessons.learn(answer, search.blueprint):
                    continue
            if not next(variations, False):
                return

    async def _send(self, search: _Search, aim: Aim) -> Answer | None:
        """None if the same request has been tried."""
        if search.before_each:
            await search.before_each(search.lessons)
        request = self._binder.bind(search.blueprint.endpoint, search.identity, aim, search.lessons)
        if (signature := self._signature(request)) in search.history.spent:
            return None
        search.history.spent.add(signature)
        attempt = await self._tracker.send(request, search.identity, PURPOSE)
        search.note(attempt)
        if attempt.answer.served:
            self._profit(search, aim, attempt.answer)
        elif attempt.answer.meaning == "redirected" and not request.path_values:
            self._pool.follow_links(attempt.answer)
        elif attempt.answer.meaning == "throttled":  # it was never looked at, so a later round may ask anew
            search.history.spent.discard(signature)
        return attempt.answer

    def _profit(self, search: _Search, aim: Aim, answer: Answer) -> None:
        search.history.aim_that_worked = aim
        if search.blueprint.kind in ("create", "change"):
            # What it shows is the run's own and may be gone in a moment, and the same request makes another.
            search.history.spent.clear()
        else:
            self._pool.harvest(answer)

    def _signature(self, request: Request) -> int:
        """The same for requests that differ only in their made-up text."""
        values = str((request.query, request.headers, request.body, request.media_type))
        bare = self._made_up.sub(lambda found: found[0] if self._pool.has_seen(found[0]) else "", values)
        return hash((str(request.path_values), bare))


def _is_about_content(answer: Answer) -> bool:
    """Whether other fields or parameters might be served. A read with no ID in its path can miss only by its query."""
    if answer.meaning == "missing":
        return answer.request.method == "GET" and not answer.request.path_values and not answer.unknown_route
    return answer.meaning in ("invalid", "crashed")
