"""The crashes that one limit of the platform causes, at whichever endpoint a value reaches it.

The proof is a control that differs only in keeping within the limit. A crash that survives that has another cause.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from api_mcp.cases.probes import PAST_INT64
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.server_error.shrinking import NO_CRASH, Resender
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Request
from api_mcp.lexicon.fields import meaning
from api_mcp.model.settings import Severity
from api_mcp.runner.reproduction import shared_fields

_LARGEST_INT32 = 2**31 - 1
_LARGEST_EXACT_FLOAT = 2**53 - 1
_LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+")


@dataclass(frozen=True)
class Limit:
    name: str
    """Gives the finding its ID."""
    breach: str
    control: str
    fix: str
    keep_within: Callable[[str, Any], Any]
    """Takes a field's name and a plain value, and gives back unchanged one that is within the limit."""
    severity: Severity = "low"

    def breached_by(self, request: Request) -> tuple[str, ...]:
        """The names of the fields that do."""
        names: list[str] = []
        self._kept_within([request.path_values, request.query, request.body], "", names)
        return tuple(names)

    def control_for(self, request: Request) -> Request:
        path_values, query, body = self._kept_within([request.path_values, request.query, request.body], "", [])
        return replace(request, path_values=path_values, query=query, body=body)

    def _kept_within(self, value: Any, name: str, changed: list[str]) -> Any:
        if isinstance(value, dict):
            return {key: self._kept_within(item, key, changed) for key, item in value.items()}
        if isinstance(value, list):
            return [self._kept_within(item, name, changed) for item in value]
        if (milder := self.keep_within(name, value)) is not value:
            changed.append(name)
        return milder


def _smaller_integer(name: str, value: Any) -> Any:
    if value != PAST_INT64:
        return value
    # An ID's column may have 32 bits. A size stays too large for any server to begin allocating it.
    return _LARGEST_INT32 if meaning(name) in ("identifier", "offset") else _LARGEST_EXACT_FLOAT


def _in_utc(name: str, value: Any) -> Any:
    return f"{value}Z" if isinstance(value, str) and _LOCAL_TIME.fullmatch(value) else value


def _replacing(old: str, new: str) -> Callable[[str, Any], Any]:
    return lambda name, value: value.replace(old, new) if isinstance(value, str) and old in value else value


LIMITS = (
    Limit(
        "overflow",
        "an integer past 64 bits",
        "a very large integer that fits",
        "Give these numbers a maximum that the database can hold, or answer its overflow error with a 4xx.",
        _smaller_integer,
    ),
    Limit(
        "nul",
        "text with a NUL character",
        "the same text without the NUL",
        "Reject a NUL character in any input with a 4xx, before it reaches the database or the file system.",
        _replacing("\x00", ""),
    ),
    Limit(
        "earliest-date",
        "the first day of the calendar",
        "the same day of a recent year",
        "Give these dates a minimum, since the first day falls out of range when it is moved to another time zone.",
        # Not the day after: a job that is asked to catch up from then would have two thousand years to go.
        _replacing("0001-01-01T", "2024-01-01T"),
    ),
    Limit(
        "no-time-zone",
        "a time without a time zone",
        "the same time in UTC",
        "Require a time zone in these values, or read one without it as UTC.",
        _in_utc,
        severity="medium",  # unlike the others, a client sends this by accident
    ),
)


@dataclass
class LimitCrash(Trial):
    check = "server-error"
    spans_endpoints = True
    limit: Limit
    repeat: Attempt | None = None
    """None if the endpoint handles the value."""
    control: Attempt | None = None
    names: list[str] = field(default_factory=list)

    @property
    def subject(self) -> str:
        return self.limit.name

    def judge(self, facts: Facts) -> Fault | None:
        if self.repeat is None:
            return None
        limit, names = self.limit, ", ".join(sorted(set(self.names)))
        return self.fault(
            {"it crashes": self.attempt, f"control: {limit.control}": self.control},
            confirmed=True,
            severity=limit.severity,
            fix=limit.fix,
            particulars=names,
            reproduction=facts.tracer.reproduction(self.attempt.answer),
            title=f"Crashes on {limit.breach}",
            expected=NO_CRASH,
            observed=f"With {limit.breach} in {names} it answered 500 every time. With {limit.control} it did not.",
        )


class LimitCrashes:
    """Those of one endpoint."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._proven: dict[Limit, LimitCrash] = {}
        self._verdicts: dict[tuple[Limit, tuple[str, ...]], bool] = {}

    async def explain(self, crashed: Attempt) -> bool:
        """Whether a limit is the cause."""
        for limit in LIMITS:
            # Where another write stored the same value, the control would differ in being unique too.
            if (names := limit.breached_by(crashed.request)) and not self._is_a_duplicate(crashed, names):
                if (limit, names) not in self._verdicts:
                    self._verdicts[limit, names] = await self._prove(limit, names, crashed)
                return self._verdicts[limit, names]
        return False

    def trials(self, answered: Iterable[Attempt]) -> list[Trial]:
        """The proven crashes, and for each limit at which nothing crashed, the answers that show it to be handled."""
        spared = set(LIMITS) - {limit for limit, _ in self._verdicts}
        handled = {
            (limit, attempt.identity.role): LimitCrash(attempt, limit)
            for attempt in answered
            for limit in spared
            if limit.breached_by(attempt.request)
        }
        return [*self._proven.values(), *handled.values()]

    def _is_a_duplicate(self, crashed: Attempt, names: tuple[str, ...]) -> bool:
        twins = self._facts.tracer.twins(crashed.answer)
        shared = (name for twin in twins for name in shared_fields(twin.request, crashed.request))
        return any(name in names and isinstance(crashed.request.body[name], str) for name in shared)

    async def _prove(self, limit: Limit, names: tuple[str, ...], crashed: Attempt) -> bool:
        # The control comes last: a write that is served takes the name that the repeats would need.
        sender = Resender(self._facts, crashed, isolated=False)
        repeat = await sender.repeat()
        control = repeat and await sender.send(limit.control_for(crashed.request), f"control: {limit.control}")
        if control is None or not is_conclusive(control):
            return False
        self._proven.setdefault(limit, LimitCrash(crashed, limit, repeat, control)).names += names
        return True
