"""Sends a request that crashed again, and finds by controls which state and which values are to blame."""

import json
import random
import re
import string
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from api_mcp.checks.facts import Facts
from api_mcp.knowledge.access import is_read
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import READS, Answer, Request
from api_mcp.model.run import Reproduction
from api_mcp.runner.binding.fields import ABSENT
from api_mcp.runner.reproduction import Rebuilder, shared_fields, unique_texts

NO_CRASH = "An answer, or a 4xx that says what is wrong: no request should cause a 500."

_MAX_STEPS = 24
_MAX_TWINS = 2
_MAX_SHARED_FIELDS = 6
_MAX_STATE = 12
_LONGEST_SHOWN = 60
REPEATING = "does the crash repeat?"

Input = tuple[str, str]
"""A part of a request (`path_values`, `query`, `headers` or `body`) and a name in it."""


def is_crash(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.answer.meaning == "crashed"


class Resender:
    """Sends a crashed request, and variations of it, each with fresh unique values and in the same state."""

    def __init__(self, facts: Facts, crashed: Attempt, *, isolated: bool = True) -> None:
        """If `isolated`, the objects that it names are created anew, so nothing else that the run did bears on it."""
        self.crashed = crashed
        self.request = crashed.request
        """The smallest that is known to crash."""
        self.shown = crashed
        """The answer to that."""
        self.state: list[Answer] = []
        """The earlier writes that it needs, besides the creations of the objects that it names."""
        self.complete = True
        self._survey, self._tracer = facts.survey, facts.tracer
        self._isolated = isolated
        self._rebuilder = Rebuilder(self._survey, self._kept)
        self._is_literal = self._is_buildable = False

    @property
    def reproduction(self) -> Reproduction:
        traced = self._trace(self.request)
        return msgspec.structs.replace(traced, complete=traced.complete and self.complete)

    async def send(self, request: Request, purpose: str) -> Attempt | None:
        survey = self._survey
        if self._is_literal:
            attempt: Attempt | None = await survey.send(request, self.crashed.identity, purpose, valid=False)
        else:
            attempt = await self._rebuilder.send(self._trace(request), purpose)
        self._is_buildable |= attempt is not None
        if attempt and attempt.answer.served and not is_read(request.endpoint):
            own = survey.made_by(attempt)
            if not (
                own and own.removal and (await survey.send(own.removal, attempt.identity, "undoing")).answer.served
            ):
                self._start_over(self.state)
        return attempt

    async def repeat(self) -> Attempt | None:
        """The second of two repeats; None unless both crash."""
        if not is_crash(await self.send(self.request, REPEATING)):
            return None
        second = await self.send(self.request, REPEATING)
        if not is_crash(second) and self._rebuilder.built:  # the crash may come after the write took effect
            self._start_over(self.state)
            second = await self.send(self.request, REPEATING)
        if second is None or not is_crash(second):
            return None
        self.shown = second
        return second

    async def repeat_in_earlier_state(self) -> Attempt | None:
        """For a crash that does not repeat on new objects: finds the fewest earlier writes after which it does."""
        related = self._tracer.related_writes(self.crashed.answer)[:_MAX_STATE]
        states = [*([twin] for twin in self._twins()), *([related] if related else [])]
        for state in states if self._is_buildable else ():
            if repeat := await self._repeat_after(state):
                while smaller := await self._smaller_state(state, related):
                    state = smaller
                self._start_over(state)
                return repeat
        self._start_over([])
        if len(self._trace(self.request).steps) == 1 and self._survey.session.marker not in str(self.request.body):
            return None
        self._is_literal, self.complete = True, False
        return await self.repeat()

    async def shrink(self, control: Attempt | None) -> tuple[list[Input], Attempt | None]:
        """Undoes, one at a time, each way in which the request differs from the control.

        Gives the values whose undoing ends the crash, and the answer that shows it.
        """
        working = values_of(control.request) if control else {}
        differences = list(self._differences(control))
        if control and len(differences) == 1 and is_read(self.request.endpoint):
            return differences, control
        request, shown = self.request, self.shown
        culprits: dict[Input, Attempt] = {}
        for place in differences[:_MAX_STEPS]:
            undone = _with(request, place, working.get(place, ABSENT))
            attempt = await self.send(undone, "is this value needed for the crash?")
            if attempt and is_crash(attempt):
                request, shown = undone, attempt
            elif attempt and (attempt.answer.served or (control and _was_tested(self.crashed, place, attempt))):
                culprits[place] = attempt
        if control or culprits:
            self.request, self.shown = request, shown
        return list(culprits), next(iter(culprits.values()), control)

    async def repeated_values(self, culprits: list[Input]) -> tuple[list[str], Attempt | None] | None:
        """If it crashes because an earlier write sent the same: the fields that a control shows, and that control."""
        blamed = [name for part, name in culprits if part == "body"]
        if len(blamed) < len(culprits):
            return None
        twins = self._twins(sharing=blamed)
        for twin in twins:
            shared = shared_fields(twin.request, self.request)
            controls: dict[str, Attempt] = {}
            for name in (blamed or shared)[:_MAX_SHARED_FIELDS]:
                if (other := _similar_text(self.request.body[name])) is not ABSENT:
                    attempt = await self.send(_with(self.request, ("body", name), other), "control: another value")
                    controls |= {name: attempt} if attempt and attempt.answer.served else {}
            if twin in self.state or controls or await self._now_crashes(twin):
                self.state = self.state if twin in self.state else [*self.state, twin]
                return list(controls) or blamed, next(iter(controls.values()), None)
        if blamed:  # the controls may have failed for a reason of their own, so the steps keep the twin to be safe
            self.state = [*self.state, *twins[:1]]
        return None

    def assume_writes_since(self, served: Attempt) -> None:
        """The same request was served before, so the cause is in data that the run cannot set apart."""
        since = [
            each for each in self._tracer.earlier_writes(self.crashed.answer) if each.started > served.answer.started
        ]
        self.state = since[:_MAX_STATE]
        self.complete = 0 < len(since) <= _MAX_STATE

    def describe(self, place: Input) -> str:
        value = values_of(self.request).get(place, ABSENT)
        if value is ABSENT:
            return f"{place[1]} left out"
        if any(tuple(link.at[:2]) == place for link in self._trace(self.request).steps[-1].links):
            return f"this {place[1]}"
        text = json.dumps(value, default=str)
        if len(text) > _LONGEST_SHOWN:
            text = f"{text[:40]}... ({len(text)} characters)"
        return f"{place[1]}={text}"

    def _trace(self, request: Request) -> Reproduction:
        return self._tracer.reproduction(self.crashed.answer, self.state, request)

    def _kept(self, step: int) -> Attempt | None:
        own, answer = self._tracer.created_by(step), self._tracer.answer(step)
        if answer.request.method in READS and not self._tracer.step(answer).links:
            return Attempt(answer, valid=True)
        if own is None or own.deleted:
            return None
        would_be_left_behind = own.removal is None and own.parent is None
        return own.creation if would_be_left_behind or not self._isolated else None

    def _start_over(self, state: list[Answer]) -> None:
        self.state, self._rebuilder = state, Rebuilder(self._survey, self._kept)

    async def _repeat_after(self, state: list[Answer]) -> Attempt | None:
        self._start_over(state)
        return await self.repeat()

    async def _smaller_state(self, state: list[Answer], related: list[Answer]) -> list[Answer]:
        """A half that suffices. In place of one write, the creation of the object that it acts on may."""
        middle, needed = len(state) // 2, {link.step for link in self._tracer.step(state[0]).links}
        creations = [[each] for each in related if each.id in needed]
        for smaller in [state[:middle], state[middle:]] if middle else creations:
            if await self._repeat_after(smaller):
                return smaller
        return []

    async def _now_crashes(self, twin: Answer) -> bool:
        if twin.request.endpoint.key != self.request.endpoint.key or self._rebuilder.built:
            return False
        return is_crash(await self._rebuilder.send(self._tracer.reproduction(twin), "control: what was served, again"))

    def _twins(self, sharing: Collection[str] = ()) -> list[Answer]:
        twins = self._tracer.twins(self.crashed.answer)
        return [each for each in twins if set(sharing) <= set(shared_fields(each.request, self.request))][:_MAX_TWINS]

    def _differences(self, control: Attempt | None) -> Iterator[Input]:
        request = self.request
        sent, working = values_of(request), values_of(control.request) if control else {}
        unique = unique_texts(self._survey.session.marker)
        for place in sent | working:
            if place[0] == "path_values" and (control is None or not self._varies_the_path):
                continue
            if place[0] == "body" and not isinstance(request.body, dict):
                continue
            # As JSON, since Python takes 1 and True for equal.
            ours, theirs = (unique.sub("~", json.dumps(each.get(place, ...), default=str)) for each in (sent, working))
            if ours != theirs:
                yield place

    @property
    def _varies_the_path(self) -> bool:
        """Two writes always name different objects of the run's own, so that is not counted as a difference."""
        case = self.crashed.case
        return is_read(self.request.endpoint) or (case is not None and case.target.startswith("path."))


def values_of(request: Request) -> dict[Input, Any]:
    body = request.body if isinstance(request.body, dict) else {}
    parts = {"path_values": request.path_values, "query": request.query, "headers": request.headers, "body": body}
    return {(part, name): value for part, values in parts.items() for name, value in values.items()}


def _was_tested(crashed: Attempt, place: Input, undone: Attempt) -> bool:
    """A rejection shows only that a value is needed, unless it is the very one that the case changed."""
    is_rejected = undone.answer.meaning in ("invalid", "missing")
    return is_rejected and crashed.case is not None and crashed.case.target.endswith(f".{place[1]}")


def _similar_text(value: Any) -> Any:
    """Text that differs in its last few letters or digits alone, and so is as valid or invalid as the original."""
    found = (
        re.search(r"([a-z]{1,3}|[A-Z]{1,3}|[0-9]{1,3})[^A-Za-z0-9]*$", value.partition("@")[0])
        if isinstance(value, str)
        else None
    )
    if found is None:
        return ABSENT
    alphabet = next(
        each for each in (string.ascii_lowercase, string.ascii_uppercase, string.digits) if found[1][0] in each
    )
    other = "".join(random.choice(alphabet.replace(character, "")) for character in found[1])
    return value[: found.start(1)] + other + value[found.end(1) :]


def _with(request: Request, place: Input, value: Any) -> Request:
    part, name = place
    values = {other: kept for other, kept in getattr(request, part).items() if other != name}
    changes: dict[str, Any] = {part: values if value is ABSENT else values | {name: value}}
    return replace(request, **changes)
