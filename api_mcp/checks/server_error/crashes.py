"""A 500 that repeats, on the smallest request and state that show it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from api_mcp.cases.probes import PAST_INT64
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.server_error import made_up_path
from api_mcp.checks.server_error.limits import LimitCrashes
from api_mcp.checks.server_error.shrinking import NO_CRASH, Input, Resender, values_of
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive, is_read
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.resources import resource_of
from api_mcp.model.run import Reproduction
from api_mcp.model.settings import Severity
from api_mcp.paths import parameter_names
from detectors.model import Endpoint

_MAX_CANDIDATES = 3
_MAX_DUPLICATES = 4
_DUPLICATE = "duplicate"
_SEE_THE_LOG = "Find the exception in the server's log, and handle it."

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


class Diagnosis(NamedTuple):
    trigger: str
    """Completes `Crashes`."""
    severity: Severity = "medium"
    fix: str = ""
    cause: str = ""


@dataclass
class Handled(Trial):
    """A part of the request that was put to the test without a crash."""

    check = "server-error"
    part: str

    @property
    def subject(self) -> str:
        return self.part

    def judge(self, facts: Facts) -> Fault | None:
        return None


@dataclass
class Crash(Handled):
    diagnosis: Diagnosis
    reproduction: Reproduction
    control: Attempt | None

    def judge(self, facts: Facts) -> Fault:
        trigger, severity, fix, cause = self.diagnosis
        contrast = f" The control was answered {self.control.answer.status}." if self.control else ""
        doubt = "" if self.reproduction.complete else " It depends on data that could not be built again."
        return self.fault(
            {"it crashes": self.attempt, "control: without that": self.control},
            confirmed=True,
            severity=severity,
            fix=fix,
            cause=cause,
            reproduction=self.reproduction,
            title=f"Crashes {trigger}",
            expected=NO_CRASH,
            observed=f"It answered 500 {trigger}, each time that it was tried.{contrast}{doubt}",
        )


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    await _read_other_kinds_of_object(facts, endpoint)
    attempts = list(facts.attempts.of(endpoint))
    answered = [attempt for attempt in attempts if is_conclusive(attempt) and _reached_the_handler(attempt)]
    crashes: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.answer.meaning == "crashed":
            crashes[_part_under_test(attempt)].append(attempt)
    limits = LimitCrashes(facts)
    found: dict[str, Trial] = {}
    for part in sorted(crashes):
        unexplained = []
        for attempt in crashes[part]:
            if shared := await made_up_path.explain(facts, attempt):
                found.setdefault(shared.subject, shared)
            elif not await limits.explain(attempt):
                unexplained.append(attempt)
        crashes[part] = unexplained
        found = await _investigate(facts, part, unexplained) | found
        if "" in found and not facts.attempts.working(endpoint):
            break  # what crashes on every valid request crashes on the others for the same reason
    handled = {(_part_under_test(attempt), attempt.identity.role): attempt for attempt in answered}
    sound = [Handled(attempt, part) for (part, _), attempt in handled.items() if not crashes[part]]
    return [*sound, *found.values(), *limits.trials(answered)]


async def _read_other_kinds_of_object(facts: Facts, endpoint: Endpoint) -> None:
    """A handler that works for one object may crash on another, most often on one with an empty field."""
    names = parameter_names(endpoint.path)
    if not names or not is_read(endpoint):
        return
    resource = resource_of(endpoint.path.rpartition("{")[0])
    read: set[frozenset[str]] = set()
    unread: dict[frozenset[str], tuple[Request, Identity]] = {}
    for working in facts.permitted(endpoint):
        for values in facts.survey.seen(endpoint, working.identity):
            listed = facts.owners.item(resource, values.get(names[-1])).row
            filled = frozenset(name for name, value in listed.items() if value)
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


async def _investigate(facts: Facts, part: str, crashed: list[Attempt]) -> dict[str, Trial]:
    """The first crash that repeats, by subject. A duplicate crashes whatever is tested, so it may hide another."""
    found: dict[str, Trial] = {}
    tries = _MAX_CANDIDATES
    ordered = sorted(crashed, key=lambda each: (each.identity.is_anonymous, len(str(values_of(each.request)))))
    for attempt in ordered[: _MAX_CANDIDATES + _MAX_DUPLICATES]:
        if crash := await _examine(facts, part, attempt):
            found.setdefault(crash.part, crash)
        tries -= crash is None
        if part in found or not tries:
            break
    return found


async def _examine(facts: Facts, part: str, crashed: Attempt) -> Crash | None:
    endpoint, sender = crashed.endpoint, Resender(facts, crashed)
    repeat = await sender.repeat() or await sender.repeat_in_earlier_state()
    if repeat is None:
        return None
    working = facts.attempts.working(endpoint, crashed.identity) or facts.attempts.working(endpoint)
    if part in _SHARED_CAUSES:
        return Crash(repeat, part, Diagnosis(f"on {_SHARED_CAUSES[part]}", cause=part), sender.reproduction, working)
    culprits, control = await sender.shrink(working or (_last_rejection(facts, crashed) if part else None))
    if repeated := await sender.repeated_values(culprits):
        names, unique = repeated
        trigger = f"on a second one with the same {' and '.join(names) or 'values'}"
        fix = "Look for the duplicate before saving, or answer the database's error about it with a 409."
        return Crash(sender.shown, _DUPLICATE, Diagnosis(trigger, fix=fix), sender.reproduction, unique or working)
    if culprits:
        diagnosis = _blame(facts, sender, part, culprits)
    elif sender.state:
        trigger = f"after {' and '.join(dict.fromkeys(each.request.endpoint.key for each in sender.state[:3]))}"
        diagnosis = Diagnosis(trigger, "medium" if part else "high", _SEE_THE_LOG)
    else:
        diagnosis = _without_a_culprit(facts, crashed, part, working)
        if working and working.identity is crashed.identity and len(sender.reproduction.steps) == 1 and not part:
            sender.assume_writes_since(working)
    return Crash(sender.shown, part, diagnosis, sender.reproduction, control)


def _last_rejection(facts: Facts, crashed: Attempt) -> Attempt | None:
    """The control where nothing was served: a valid request that did not crash."""
    own = facts.attempts.of(crashed.endpoint, crashed.identity)
    return next((each for each in reversed(own) if each.valid and each.answer.meaning in ("missing", "invalid")), None)


def _blame(facts: Facts, sender: Resender, part: str, culprits: list[Input]) -> Diagnosis:
    request = sender.request
    trigger = "an empty body" if request.body == {} and culprits[0][0] == "body" else ""
    trigger = f"on {trigger or ' and '.join(map(sender.describe, culprits[:3]))}"
    cause = f"{culprits} at {request.endpoint.key}"
    if all(values_of(request).get(place) in (PAST_INT64, [PAST_INT64]) for place in culprits):
        return Diagnosis(trigger, "low", "Give the number a maximum.", cause)
    is_a_real_object = request.path_values in facts.survey.seen(request.endpoint, sender.crashed.identity)
    if not part and is_a_real_object and all(location == "path_values" for location, _ in culprits):
        return Diagnosis(trigger, "high", _SEE_THE_LOG, cause)
    return Diagnosis(trigger, cause=cause)


def _without_a_culprit(facts: Facts, crashed: Attempt, part: str, working: Attempt | None) -> Diagnosis:
    """Only a request that is known to be valid is called so."""
    endpoint, request = crashed.endpoint, crashed.request
    if part:
        return Diagnosis(f"on bad input in the {part}")
    if working:
        caller = f" from {crashed.identity.name}" if working.identity is not crashed.identity else ""
        return Diagnosis(f"on a valid request{caller}", "high", _SEE_THE_LOG)
    if request.body == {}:
        return Diagnosis("on an empty body")
    declared = endpoint.body.schema if endpoint.body and endpoint.body.declared else None
    if request.body is not None and not (declared and facts.request_validator.accepts(declared, request.body)):
        return Diagnosis("on a made-up body")
    is_unseen = request.path_values and request.path_values not in facts.survey.seen(endpoint, crashed.identity)
    if is_unseen and is_read(endpoint) and not facts.survey.target_of(request):
        return Diagnosis("on an ID that may name nothing")
    return Diagnosis("on a valid request", "high", _SEE_THE_LOG)
