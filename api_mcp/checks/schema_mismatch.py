"""A response contradicts the project's own spec or declared response model."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from api_mcp.cases.validation import Validator
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.names import own_segments
from api_mcp.checks.trial import Trial
from api_mcp.runner.attempts import Attempt
from detectors.model import Endpoint, JsonSchema

_SHOWN = 4
_MAX_ANSWERS = 10
_LIST_POSITION = re.compile(r"(^|\.)\d+(?=\.|$)")


def find_mismatches(validator: Validator, schema: JsonSchema, value: Any) -> list[str]:
    """Each way in which the value breaks the schema, said once however many list items share it."""
    problems = validator.problems(schema, value)
    return sorted({f"{_LIST_POSITION.sub('[]', problem.at) or 'the body'}: {problem.message}" for problem in problems})


@dataclass
class Response(Trial):
    check = "schema-mismatch"
    mismatches: list[str]

    def judge(self, facts: Facts) -> Fault | None:
        if not self.mismatches:
            return None
        in_spec = "spec" in self.endpoint.origins
        more = f"; and {len(self.mismatches) - _SHOWN} more" if len(self.mismatches) > _SHOWN else ""
        in_fields = sorted({each.rpartition(": ")[0].rpartition(".")[2] for each in self.mismatches})
        return self.fault(
            {"the answer that does not fit": self.attempt},
            # A model read from source may be reshaped by aliases and serializers that a scan cannot see.
            confirmed=in_spec,
            roles=[],
            # The endpoints of one resource share its model.
            cause=f"{own_segments(self.endpoint.path)[:1]} {in_fields}" if "the body" not in in_fields else "",
            title="The answer does not fit its declared schema",
            expected=f"The {self.attempt.answer.status} answer fits {'the spec' if in_spec else 'its response model'}.",
            observed=f"{'; '.join(self.mismatches[:_SHOWN])}{more}.",
        )


def review(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    fitting: list[Trial] = []
    answers = {each.answer.content: each for each in reversed(facts.attempts.of(endpoint)) if each.worked}
    for attempt in islice(reversed(answers.values()), _MAX_ANSWERS):
        if (schema := _schema_for(attempt)) is None:
            continue
        trial = Response(attempt, find_mismatches(facts.response_validator, schema, attempt.answer.json))
        if trial.mismatches:
            return [trial]
        fitting = [trial]
    return fitting


def _schema_for(attempt: Attempt) -> JsonSchema | None:
    answer, declared = attempt.answer, attempt.endpoint.responses
    if answer.json is None or answer.cut or "json" not in answer.media_type:
        return None
    return declared.get(str(answer.status), declared.get("2XX")) or None
