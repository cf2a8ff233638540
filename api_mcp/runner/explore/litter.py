"""Keeps a case from creating an object that the run could then neither recognise nor address."""

from dataclasses import replace

from api_mcp.cases.schemas import resolve
from api_mcp.model.plan import Case
from api_mcp.runner.binding.fields import with_value
from api_mcp.runner.messages import Request
from api_mcp.runner.survey import Survey

_MEANT_TO_BE_REFUSED = ("malformed-json", "missing-field")


def removable(survey: Survey, case: Case, valid: Request, request: Request) -> Request | None:
    """The case's request, with the marker put back if need be; None if what it creates could not be removed."""
    working = survey.attempts.working(valid.endpoint)
    own = survey.ledger.made_by(working) if working else None
    if working is None or own is None or own.removal is None or not isinstance(valid.body, dict):
        return request
    if case.intent in _MEANT_TO_BE_REFUSED or case.origin != "generated":
        return request
    marker, name = survey.session.marker, case.target.removeprefix("body.")
    token = valid.body.get(name)
    is_key = (
        isinstance(token, str) and isinstance(working.request.body, dict) and working.request.body.get(name) == own.key
    )
    answer = working.answer
    is_proof_enough = answer.status == 201 and str(own.key) in answer.text + answer.headers.get("location", "")
    needs_marker = not is_proof_enough and marker not in str(request.body)
    if not is_key and not needs_marker:
        return request
    if case.intent == "empty-body":
        schema = resolve(valid.endpoint.body.schema if valid.endpoint.body else {}, survey.inventory.definitions)
        return request if schema.get("required") else None
    if isinstance(token, str) and isinstance(case.value, str) and (case.value.isalnum() or not is_key) and case.value:
        is_about_length = len(case.value) > len(token) * 2
        marked = token + (case.value[len(token) :] if is_about_length else case.value)
        if is_about_length or case.intent == "boundary-value":
            return replace(request, body=with_value(request.body, (name,), marked))
    return request if case.intent == "invalid-field" else None
