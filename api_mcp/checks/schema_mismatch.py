"""A response contradicts the project's own spec or declared response model."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from api_mcp.cases.validation import Validator
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.openapi.flatten import resolve
from detectors.model import Endpoint, JsonSchema

_SHOWN = 4
_MAX_ANSWERS = 10
_LIST_POSITION = re.compile(r"(^|\.)\d+(?=\.|$)")


def find_mismatches(validator: Validator, schema: JsonSchema, value: Any) -> list[str]:
    """Each way in which the value breaks the schema, said once however many list items share it."""
    problems = validator.problems(schema, value)
    return sorted({f"{_LIST_POSITION.sub('[]', problem.at) or 'the body'}: {problem.message}" for problem in problems})


@dataclass
class ValidatedAnswer(Trial):
    check = "schema-mismatch"
    mismatches: list[str]
    """Apart from nulls."""
    nulls: list[str]
    """The places that hold a null which the schema does not allow."""

    def judge(self, facts: Facts) -> Fault | None:
        endpoint = self.endpoint
        in_spec = "spec" in endpoint.origins and _status_key(self.attempt) not in endpoint.scanned_responses
        evidence: dict[str, Attempt | None] = {"the answer that does not fit": self.attempt}
        expected = f"The {self.attempt.answer.status} answer fits {'the spec' if in_spec else 'its response model'}."
        if self.mismatches:
            return self.fault(
                evidence,
                # A model read from source may be reshaped by aliases and serializers that a scan cannot see.
                confirmed=in_spec,
                roles=[],
                cause=_cause_of(self.mismatches),
                particulars=_abridged(self.mismatches),
                title="The answer does not fit its declared schema",
                expected=expected,
                observed=f"{_abridged(self.mismatches)}.",
            )
        if self.nulls:
            return self.fault(
                evidence,
                # Swagger 2.0 has no way to allow null, and many generators of later versions never do.
                confirmed=False,
                roles=[],
                cause="null",
                particulars=_abridged(self.nulls),
                fix="Declare the fields as nullable, or leave them out of the answer when they have no value.",
                title="The answer has null where its schema does not allow it",
                expected=expected,
                observed=f"Null stands at {_abridged(self.nulls)}.",
            )
        return None


def _cause_of(mismatches: list[str]) -> str:
    """Endpoints whose fields go wrong in the same way share a model. A whole body of the wrong kind shows no model."""
    if any(each.startswith("the body: the value") for each in mismatches):
        return ""
    parts = (each.partition(": ") for each in mismatches)
    return str(sorted({(at.rpartition(".")[2], message) for at, _, message in parts}))


def _abridged(items: list[str]) -> str:
    more = [f"and {len(items) - _SHOWN} more"] if len(items) > _SHOWN else []
    return "; ".join(items[:_SHOWN] + more)


def review(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    """One trial, of the answer that fits worst."""
    trials = []
    answers = {each.answer.content: each for each in reversed(facts.attempts.of(endpoint)) if each.worked}
    for attempt in islice(reversed(answers.values()), _MAX_ANSWERS):
        if schema := _schema_for(facts, attempt):
            trials.append(_compare(facts, attempt, schema))
            if trials[-1].mismatches:
                return [trials[-1]]
    return [max(trials, key=lambda trial: bool(trial.nulls))] if trials else []


def _compare(facts: Facts, attempt: Attempt, schema: JsonSchema) -> ValidatedAnswer:
    body = attempt.answer.json
    found = find_mismatches(facts.response_validator, schema, body)
    mismatches = find_mismatches(facts.null_blind_validator, schema, body) if found else []
    return ValidatedAnswer(
        attempt, mismatches, nulls=[] if mismatches else sorted({each.partition(": ")[0] for each in found})
    )


def _schema_for(facts: Facts, attempt: Attempt) -> JsonSchema | None:
    answer, schema = attempt.answer, attempt.endpoint.responses.get(_status_key(attempt))
    if not schema or answer.json is None or answer.cut or "json" not in answer.media_type:
        return None
    is_a_download = resolve(schema, facts.inventory.definitions).get("format") == "binary"
    return None if is_a_download else schema


def _status_key(attempt: Attempt) -> str:
    status = str(attempt.answer.status)
    return status if status in attempt.endpoint.responses else "2XX"
