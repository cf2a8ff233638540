"""A value that breaks a declared constraint is stored."""

import json
from dataclasses import dataclass
from typing import Any

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.stored import Stored, store
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.objects import record_of
from detectors.model import Endpoint

_MAX_FIELDS = 3


@dataclass
class InvalidInput(Trial):
    check = "invalid-input-accepted"
    name: str = ""
    value: Any = None
    stored: Stored | None = None

    @property
    def is_stored(self) -> bool:
        record = self.stored.record if self.stored else None
        return record is not None and _holds(record, self.name, self.value)

    def judge(self, facts: Facts) -> Fault | None:
        is_echoed = self.stored is None and _holds(record_of(self.attempt.answer), self.name, self.value)
        if not self.attempt.answer.served or self.endpoint.body is None or not (self.is_stored or is_echoed):
            return None
        problems = facts.request_validator.problems(self.endpoint.body.schema, self.attempt.request.body)
        broken = next((problem for problem in problems if problem.at == self.name), None)
        if broken is None or (broken.keyword == "type" and self._is_the_usual_type(facts)):
            return None
        fate = "reading the object back shows it" if self.is_stored else "the answer repeats it"
        return self.fault(
            {
                "the invalid value is accepted": self.attempt,
                "control: the object read back": self.stored.read if self.stored else None,
            },
            confirmed=self.is_stored,
            roles=[],
            title=f"An invalid `{self.name}` is stored",
            expected=f"A 400 or 422, because the declared body does not allow it: {broken.message}.",
            observed=f"{self.name}={json.dumps(self.value)[:60]} was answered {self.attempt.answer.status}; {fate}.",
        )

    def _is_the_usual_type(self, facts: Facts) -> bool:
        """If what valid writes store has this type too, it is the declaration that is wrong."""
        working = facts.attempts.working(self.endpoint)
        return working is not None and type(record_of(working.answer).get(self.name)) is type(self.value)


def _holds(record: dict[str, Any], name: str, value: Any) -> bool:
    """A value that was converted, cut or replaced on the way in was handled, not accepted."""
    return name in record and record[name] == value and type(record[name]) is type(value)


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    if endpoint.body is None or not endpoint.body.declared or not facts.attempts.working(endpoint):
        return []
    invalid = [(attempt, name) for attempt in facts.attempts.of(endpoint) if (name := _invalid_field(attempt))]
    accepted = {name: attempt for attempt, name in reversed(invalid) if _may_be_stored(attempt, name)}
    unproven: list[Trial] = []
    for name, attempt in list(accepted.items())[:_MAX_FIELDS]:
        value = attempt.request.body[name]
        written, stored = await store(facts, endpoint, attempt.identity, {name: value}, "is an invalid value stored?")
        trial = InvalidInput(written if written and written.answer.served else attempt, name, value, stored)
        if trial.is_stored:
            return [trial]
        if stored is None:
            unproven.append(trial)
    return unproven[:1] or [InvalidInput(attempt) for attempt, _ in invalid[:1]]


def _invalid_field(attempt: Attempt) -> str | None:
    case, body = attempt.case, attempt.request.body
    if (
        case is None
        or case.intent != "invalid-field"
        or not is_conclusive(attempt)
        or attempt.answer.meaning == "refused"
    ):
        return None
    name = case.target.removeprefix("body.")
    # A null is left out: many servers read it as "not given", and many specs forget `nullable`.
    return name if isinstance(body, dict) and body.get(name) is not None else None


def _may_be_stored(attempt: Attempt, name: str) -> bool:
    echo = record_of(attempt.answer)
    return attempt.answer.served and (name not in echo or _holds(echo, name, attempt.request.body[name]))
