"""A 500 that repeats, on the smallest request that shows it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from api_mcp.cases.probes import PAST_INT64
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.names import noun_of
from api_mcp.checks.siblings import is_read
from api_mcp.checks.trial import Trial, is_settled
from api_mcp.model.settings import Severity
from api_mcp.paths import parameter_names
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity, Request
from detectors.model import Endpoint

_REPEATS = 2
_MAX_CANDIDATES = 3
_MAX_SHRINK_STEPS = 24
_ABSENT = object()

# These go wrong in middleware that every endpoint shares.
_SHARED_CAUSES = {
    "malformed-json": "a body that is not valid JSON",
    "wrong-method": "a method that the route does not take",
    "no-credentials": "a request without credentials",
}

Place = tuple[str, str]
"""A part of a request (`path_values`, `query` or `body`) and a name in it."""


def subject_of(attempt: Attempt) -> str:
    """The part of the request that the attempt puts to the test. Each part usually has its own fix."""
    case = attempt.case
    if case is None or case.intent in ("valid", "custom"):
        return ""
    if case.intent in _SHARED_CAUSES:
        return case.intent
    return case.target.partition(".")[0] or "body"


@dataclass
class Crash(Trial):
    check = "server-error"
    part: str
    repeat: Attempt | None = None
    """None if the request did not crash again."""
    control: Attempt | None = None
    culprits: list[Place] = field(default_factory=list)
    others: list[Attempt] = field(default_factory=list)
    """Further cases that crashed in the same part."""

    @property
    def subject(self) -> str:
        return self.part

    def judge(self, facts: Facts) -> Fault | None:
        if self.repeat is None:
            return None
        trigger = _SHARED_CAUSES.get(self.part) or self._describe_culprits() or "a valid request"
        if self.control is None and not self.part and self.attempt.request.body is not None:
            trigger = "the best body that could be made for it"
        if self.control and self.control.identity is not self.attempt.identity and not self.part and not self.culprits:
            trigger += f" from {self.attempt.identity.name}"
        targets = sorted({each.case.target for each in self.others if each.case and each.case.target})
        further = f" Other values for {', '.join(targets)} crash it too." if targets else ""
        severity, fix, cause = self._weigh()
        return self.fault(
            {"it crashes": self.attempt, "it crashes again": self.repeat, "control: without that": self.control},
            confirmed=True,
            severity=severity,
            fix=fix,
            cause=cause,
            title=f"Crashes on {trigger}",
            expected="An answer, or a 4xx that says what is wrong: no request should cause a 500.",
            observed=f"With {trigger} it answered 500, every time it was sent.{further}",
        )

    def _weigh(self) -> tuple[Severity, str, str]:
        """The severity, the fix if there is a better one than the usual, and the cause if others may share it."""
        if self.part in _SHARED_CAUSES:
            return "medium", "", self.part
        sent = _values(self.attempt.request)
        if self.culprits and all(sent.get(place) in (PAST_INT64, [PAST_INT64]) for place in self.culprits):
            return "low", "Give the number a maximum that the database can hold.", f"overflow at {self.endpoint.key}"
        if self.part or self.culprits:
            return "medium", "", f"{self.culprits} at {self.endpoint.key}" if self.culprits else ""
        return "high", "Find the exception in the server's log, and handle it.", ""

    def _describe_culprits(self) -> str:
        if self.attempt.request.body == {} and self.part == "body":
            return "an empty body"
        return " and ".join(_describe(self.attempt.request, place) for place in self.culprits[:3])


def _describe(request: Request, place: Place) -> str:
    value = _values(request).get(place, _ABSENT)
    if value is _ABSENT:
        return f"{place[1]} left out"
    text = json.dumps(value, default=str)
    return f"{place[1]}={text if len(text) <= 60 else f'{text[:40]}... ({len(text)} characters)'}"


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    await _read_odd_objects(facts, endpoint)
    crashes: dict[str, list[Attempt]] = defaultdict(list)
    answered: dict[tuple[str, str], Attempt] = {}
    for attempt in list(facts.attempts.of(endpoint)):
        if attempt.answer.meaning == "crashed":
            crashes[subject_of(attempt)].append(attempt)
        elif is_settled(attempt) and _reached_the_handler(attempt):
            answered.setdefault((subject_of(attempt), attempt.identity.role), attempt)
    trials: list[Trial] = [Crash(attempt, part) for (part, _), attempt in answered.items() if part not in crashes]
    for part in sorted(crashes):
        if crash := await _first_that_repeats(facts, part, crashes[part]):
            trials.append(crash)
            if not part and crash.control is None:
                # What crashes on every valid request crashes on the others for the same reason.
                break
    return trials


async def _read_odd_objects(facts: Facts, endpoint: Endpoint) -> None:
    """A handler that works for one object may crash on another, most often on one with an empty field."""
    names = parameter_names(endpoint.path)
    if not names or not is_read(endpoint):
        return
    noun = noun_of(endpoint.path.rpartition("{")[0])
    read: set[frozenset[str]] = set()
    unread: dict[frozenset[str], tuple[Request, Identity]] = {}
    for working in facts.permitted(endpoint):
        for values in facts.survey.seen(endpoint, working.identity):
            listed = facts.sightings.of(working.identity, noun, values.get(names[-1]))
            filled = frozenset(name for each in listed[:1] for name, value in each.row.items() if value)
            if values == working.request.path_values:
                read.add(filled)
            elif listed:
                unread.setdefault(filled, (replace(working.request, path_values=values), working.identity))
    for filled in sorted(unread.keys() - read, key=lambda kind: (len(kind), sorted(kind)))[:_MAX_CANDIDATES]:
        await facts.survey.send(*unread[filled], "another kind of object")


def _reached_the_handler(attempt: Attempt) -> bool:
    if not subject_of(attempt):
        return attempt.answer.served
    return attempt.answer.meaning != "refused" or attempt.identity.is_anonymous


async def _first_that_repeats(facts: Facts, part: str, crashed: list[Attempt]) -> Crash | None:
    ordered = sorted(crashed, key=lambda each: (each.identity.is_anonymous, len(str(_values(each.request)))))
    for attempt in ordered[:_MAX_CANDIDATES]:
        sender = _Sender(facts, attempt.identity)
        repeats = [await sender.send(attempt.request) for _ in range(_REPEATS)]
        if any(repeat.answer.meaning != "crashed" for repeat in repeats):
            continue
        crash = Crash(attempt, part, repeats[-1])
        control = facts.attempts.working(attempt.endpoint, attempt.identity) or facts.attempts.working(attempt.endpoint)
        crash.control = control
        if part not in _SHARED_CAUSES:
            await _shrink(sender, crash)
        crash.others = [each for each in crashed if each.case and not _is_about(each, crash.culprits)]
        return crash
    return None


def _is_about(attempt: Attempt, places: list[Place]) -> bool:
    return attempt.case is not None and any(attempt.case.target.endswith(f".{name}") for _, name in places)


@dataclass
class _Sender:
    facts: Facts
    identity: Identity

    async def send(self, request: Request) -> Attempt:
        """A write whose object is gone is aimed at a new one."""
        survey = self.facts.survey
        own = None if is_read(request.endpoint) else survey.target_of(request)
        was_removed = request.path_values and not is_read(request.endpoint) and (own is None or own.deleted)
        if was_removed and (fresh := await survey.own_request(request.endpoint, self.identity)):
            request = replace(request, path_values=fresh.path_values)
        return await survey.send(request, self.identity, "does the crash repeat?", valid=False)


async def _shrink(sender: _Sender, crash: Crash) -> None:
    """Undoes, one at a time, each way in which the request differs from one that works."""
    working = _values(crash.control.request) if crash.control else {}
    differences = list(_differences(crash, working))
    if crash.control and len(differences) == 1:
        crash.culprits = differences
        return
    tied: list[Place] = []
    for place in differences[:_MAX_SHRINK_STEPS]:
        smaller = await sender.send(_with(crash.attempt.request, place, working.get(place, _ABSENT)))
        if smaller.answer.meaning == "crashed":
            crash.attempt = smaller
        elif crash.control:
            # A value whose undoing is rejected, such as a name that must be new, is needed but not to blame.
            (crash.culprits if smaller.answer.served else tied).append(place)
    crash.culprits = crash.culprits or tied
    case = crash.attempt.case
    if not crash.culprits and crash.part and case:
        crash.culprits = [place for place in _values(crash.attempt.request) if _is_about(crash.attempt, [place])]


def _differences(crash: Crash, working: dict[Place, Any]) -> Iterator[Place]:
    request = crash.attempt.request
    sent = _values(request)
    for place in {**sent, **working}:
        if place[0] == "path_values" and (crash.control is None or not is_read(request.endpoint)):
            continue
        if place[0] == "body" and not isinstance(request.body, dict):
            continue
        if json.dumps(sent.get(place, ...), default=str) != json.dumps(working.get(place, ...), default=str):
            yield place


def _values(request: Request) -> dict[Place, Any]:
    body = request.body if isinstance(request.body, dict) else {}
    parts = {"path_values": request.path_values, "query": request.query, "body": body}
    return {(part, name): value for part, values in parts.items() for name, value in values.items()}


def _with(request: Request, place: Place, value: Any) -> Request:
    part, name = place
    values = {other: kept for other, kept in getattr(request, part).items() if other != name}
    changes: dict[str, Any] = {part: values if value is _ABSENT else values | {name: value}}
    return replace(request, **changes)
