"""A 500 that repeats, on the smallest request that shows it."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from api_mcp.cases.probes import PAST_INT64
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.limits import LimitCrashes
from api_mcp.checks.names import is_read, noun_of
from api_mcp.checks.shrinking import Place, Resender, describe, shrink, values_of
from api_mcp.checks.trial import Trial, is_settled
from api_mcp.model.settings import Severity
from api_mcp.paths import parameter_names
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity, Request
from detectors.model import Endpoint

_MAX_CANDIDATES = 3

# These go wrong in middleware that every endpoint shares.
_SHARED_CAUSES = {
    "malformed-json": "a body that is not valid JSON",
    "wrong-method": "a method that the route does not take",
    "no-credentials": "a request without credentials",
}


def _part_under_test(attempt: Attempt) -> str:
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
            trigger = "the best body that could be made"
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
        sent = values_of(self.attempt.request)
        cause = f"{self.culprits} at {self.endpoint.key}" if self.culprits else ""
        if self.culprits and all(sent.get(place) in (PAST_INT64, [PAST_INT64]) for place in self.culprits):
            return "low", "Give the number a maximum.", cause
        if self.part or self.culprits:
            return "medium", "", cause
        return "high", "Find the exception in the server's log, and handle it.", ""

    def _describe_culprits(self) -> str:
        if self.attempt.request.body == {} and self.part == "body":
            return "an empty body"
        return " and ".join(describe(self.attempt.request, place) for place in self.culprits[:3])


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    await _read_odd_objects(facts, endpoint)
    attempts = facts.attempts.of(endpoint)
    answered = [attempt for attempt in attempts if is_settled(attempt) and _reached_the_handler(attempt)]
    crashes: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.answer.meaning == "crashed":
            crashes[_part_under_test(attempt)].append(attempt)
    limits = LimitCrashes(facts)
    found: list[Trial] = []
    for part in sorted(crashes):
        crashes[part] = [attempt for attempt in crashes[part] if not await limits.explain(attempt)]
        if crash := await _first_that_repeats(facts, part, crashes[part]):
            found.append(crash)
            if not part and crash.control is None:
                # What crashes on every valid request crashes on the others for the same reason.
                break
    handled = {(_part_under_test(attempt), attempt.identity.role): attempt for attempt in answered}
    sound = [Crash(attempt, part) for (part, _), attempt in handled.items() if not crashes[part]]
    return [*sound, *found, *limits.trials(answered)]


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
    if not _part_under_test(attempt):
        return attempt.answer.served
    return attempt.answer.meaning != "refused" or attempt.identity.is_anonymous


async def _first_that_repeats(facts: Facts, part: str, crashed: list[Attempt]) -> Crash | None:
    ordered = sorted(crashed, key=lambda each: (each.identity.is_anonymous, len(str(values_of(each.request)))))
    for attempt in ordered[:_MAX_CANDIDATES]:
        sender = Resender(facts, attempt.identity)
        if (repeat := await sender.repeat(attempt.request)) is None:
            continue
        control = facts.attempts.working(attempt.endpoint, attempt.identity) or facts.attempts.working(attempt.endpoint)
        if part in _SHARED_CAUSES:
            return Crash(attempt, part, repeat, control)
        smallest, culprits = await shrink(sender, attempt, control)
        culprits = culprits or _likely_culprits(facts, attempt, smallest.request, control)
        others = [each for each in crashed if each.case and not _is_about(each, culprits)]
        return Crash(smallest, part, repeat, control, culprits, others)
    return None


def _likely_culprits(facts: Facts, crashed: Attempt, smallest: Request, control: Attempt | None) -> list[Place]:
    """For a crash that no comparison with a working request explains."""
    places = list(values_of(smallest))
    if part := _part_under_test(crashed):
        tested = [place for place in places if _is_about(crashed, [place])]
        return tested or [place for place in places if place[0] == part == "query"]
    # A request for an object that nothing showed to exist cannot be called valid.
    is_a_guess = smallest.path_values not in facts.survey.seen(crashed.endpoint, crashed.identity)
    if is_a_guess and control is None and is_read(crashed.endpoint):
        return [("path_values", name) for name in parameter_names(crashed.endpoint.path)[-1:]]
    return []


def _is_about(attempt: Attempt, places: list[Place]) -> bool:
    return attempt.case is not None and any(attempt.case.target.endswith(f".{name}") for _, name in places)
