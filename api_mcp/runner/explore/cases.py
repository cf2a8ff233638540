"""Runs one endpoint's cases as each user that they are meant for. A case is a valid request with one change."""

from dataclasses import replace
from typing import Any

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.markers import MARKER_FIELD
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.owned import OwnObject
from api_mcp.model.plan import Case
from api_mcp.model.run import ANONYMOUS, Result
from api_mcp.paths import as_text
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.blueprint import READING_KINDS
from api_mcp.runner.binding.fields import ABSENT, value_at, with_value
from api_mcp.runner.coverage import most_telling, why_unreached
from api_mcp.runner.explore import outcomes
from api_mcp.runner.explore.outcomes import Assessment
from api_mcp.runner.survey import Survey
from detectors.model import JSON, Endpoint

_NO_EDGE_CASES = ("setting", "account", "sign-out")
"""Kinds of endpoint at which an odd value, if accepted, would change something that is not the run's own."""
_NOT_REMOVABLE = "If accepted, it would leave an object that the run cannot remove."


class CaseRunner:
    def __init__(self, survey: Survey, endpoint: Endpoint) -> None:
        self._survey = survey
        self._endpoint = endpoint
        self._kind = survey.session.gate.kind(endpoint)
        self._callers = survey.identities or [survey.anonymous]
        self._permitted = [caller for caller in self._callers if not survey.is_denied(endpoint, caller)]

    async def run(self, cases: list[Case]) -> None:
        if cases and (refusal := self._survey.session.gate.forbids(self._endpoint)):
            self._skip(cases, f"{refusal.reason} {refusal.remedy}")
            return
        for case in cases:
            callers = self._callers_for(case)
            if not callers:
                self._record(case, self._callers[0], ("not-tested", f"Nobody is logged in as {case.role}."))
            for caller in callers:
                attempt = await self._run(case, caller)
                # Validation is the same for everyone, and a crash is reported once.
                is_settled = attempt and attempt.answer.meaning in ("invalid", "crashed")
                if is_settled and is_edge_case(case) and self._survey.settings.role_scoped:
                    break

    def _skip(self, cases: list[Case], reason: str) -> None:
        """The generated cases would all say the same, so the first stands for them."""
        for case in [cases[0], *(case for case in cases[1:] if case.origin != "generated")]:
            if _is_plain_valid(case) and (login := self._survey.login_at(self._endpoint)):
                self._record(case, login.identity, ("passed", "It signed the user in."), Attempt(login, valid=True))
            else:
                self._record(case, (self._callers_for(case) or self._callers)[0], ("not-tested", reason))

    def _callers_for(self, case: Case) -> list[Identity]:
        if case.intent == "no-credentials" or case.role == ANONYMOUS:
            return [self._survey.anonymous]
        if case.role:
            return [caller for caller in self._callers if caller.name == case.role]
        if self._kind in ("account", "setting"):
            senders = [attempt.identity for attempt in self._survey.attempts.of(self._endpoint)[:1]]
            if senders and senders[0] not in self._callers:  # a user that the run created
                return senders
        if _is_plain_valid(case) or not self._survey.settings.role_scoped:
            return self._callers
        if case.origin != "generated":
            return self._permitted or self._callers[:1]
        roles = self._distinct_roles()
        once_will_do = case.intent == "wrong-method" or self._cannot_be_undone()
        return (roles[:1] if once_will_do else roles) or (self._permitted or self._callers)[:1]

    def _distinct_roles(self) -> list[Identity]:
        """A user of the highest and of the lowest role that was served, and of each that got an answer of its own."""
        served: dict[str, Answer] = {}
        for caller in self._permitted:
            if working := self._survey.attempts.working(self._endpoint, caller):
                served.setdefault(caller.role, working.answer)
        answers = list(served.values())
        chosen = answers[:1] + answers[1:][-1:]
        for answer in answers[1:-1]:
            if all(answer.content != each.content for each in chosen):
                chosen.append(answer)
        return [answer.identity for answer in answers if answer in chosen]

    def _cannot_be_undone(self) -> bool:
        if self._kind != "create":
            return self._survey.session.gate.is_destructive(self._endpoint)
        working = self._survey.attempts.working(self._endpoint)
        own = self._survey.made_by(working) if working else None
        return own is None or (own.removal is None and own.parent is None)

    async def _run(self, case: Case, caller: Identity) -> Attempt | None:
        """Gives the attempt if it sent a changed request."""
        is_unauthorized = case.intent == "no-credentials" or self._survey.is_denied(self._endpoint, caller)
        if is_unauthorized and case.intent in ("valid", "no-credentials") and not case.is_a_test:
            await self._as_unauthorized(case, caller)
        elif _is_plain_valid(case):
            self._as_reached(case, caller)
        else:
            return await self._as_variant(case, caller)
        return None

    def _as_reached(self, case: Case, caller: Identity) -> None:
        attempts = self._survey.attempts
        attempt = attempts.working(self._endpoint, caller) or most_telling(attempts.of(self._endpoint, caller))
        if attempt is None:
            self._record(case, caller, ("not-tested", self._why_unreached()))
        else:
            attempt.case = attempt.case or case
            self._record(case, caller, outcomes.of_valid(attempt.answer), attempt)

    async def _as_unauthorized(self, case: Case, caller: Identity) -> None:
        """One probe, with the request that worked for someone who may send it."""
        survey, endpoint = self._survey, self._endpoint
        working = survey.attempts.working(endpoint)
        attempt = survey.attempts.working(endpoint, caller) or most_telling(survey.attempts.of(endpoint, caller))
        if attempt is None:
            request = await self._valid_request(working.identity if working else (self._permitted or [caller])[0])
            if request is None:
                self._record(case, caller, ("not-tested", self._why_unreached()))
                return
            attempt = await survey.send(variant(request, case), caller, case.reason, case=case)
        is_denied = survey.is_denied(endpoint, caller)
        assessment = outcomes.of_unauthorized(attempt.answer, is_denied=is_denied, is_reached=working is not None)
        result = self._record(case, caller, assessment, attempt)
        if case.intent == "valid":
            result.category, result.reason = "security", f"Its guard excludes {caller.role}, who should be refused."

    async def _as_variant(self, case: Case, caller: Identity) -> Attempt | None:
        survey, endpoint = self._survey, self._endpoint
        is_generated = case.origin == "generated"
        working = survey.attempts.working(endpoint, caller)
        if is_generated and (reason := self._reason_to_skip(case, working)):
            self._record(case, caller, ("not-tested", reason))
            return None
        valid = await self._valid_request(caller) or self._from_the_case(case, caller)
        if valid is None:
            self._record(case, caller, ("not-tested", self._why_unreached()))
            return None
        request: Request | None = variant(valid, case)
        if request and self._kind == "create":
            request = _removable(survey, case, valid, request)
        if request is None:
            self._record(case, caller, ("not-tested", _NOT_REMOVABLE))
            return None
        is_valid = case.intent in ("valid", "custom") and all(status < 300 for status in case.expect_status)
        attempt = await survey.send(request, caller, case.reason, valid=is_valid, case=case)
        assessment = outcomes.of_variant(case, attempt.answer, has_control=working is not None)
        if case.is_a_test and assessment[0] == "failed" and self._may_be_our_values(case, attempt):
            assessment = "not-tested", f"{outcomes.describe(attempt.answer)} No values that work were found: give them."
        self._record(case, caller, assessment, attempt)
        return attempt

    def _may_be_our_values(self, case: Case, attempt: Attempt) -> bool:
        """A test is not failed for an ID or a body that the runner made up, and that never worked."""
        request = attempt.request
        is_about_values = attempt.answer.meaning in ("missing", "invalid") or self._survey.is_guess(request)
        if not is_about_values or self._survey.attempts.working(self._endpoint):
            return False
        made_up = (request.path_values.keys() - case.path_values.keys()) | (request.query.keys() - case.query.keys())
        return bool(made_up) or (case.body is None and request.body is not None)

    def _reason_to_skip(self, case: Case, working: Attempt | None) -> str:
        if self._kind in _NO_EDGE_CASES and case.intent != "malformed-json" and not self._survey.disposable.can_reset:
            return "If accepted, it would change something that the run did not create."
        if working is None and self._kind not in READING_KINDS and self._survey.settings.role_scoped:
            return "No valid request was served, so there is none to change."
        return ""

    async def _valid_request(self, caller: Identity) -> Request | None:
        """What worked for the caller, or for another; for a read that nobody reached, the nearest miss."""
        attempts, endpoint = self._survey.attempts, self._endpoint
        if self._kind in READING_KINDS:
            # A 404 comes from the handler, whereas a request that fails validation would hide every case behind it.
            misses = [each for each in attempts.of(endpoint) if each.answer.meaning == "missing"]
            nearest = most_telling(misses) or most_telling(attempts.of(endpoint))
            best = attempts.working(endpoint, caller) or attempts.working(endpoint) or nearest
            return best.request if best else None
        served = attempts.working(endpoint, caller) or attempts.working(endpoint)
        return await self._survey.own_request(endpoint, served.identity if served else caller, "spare")

    def _from_the_case(self, case: Case, caller: Identity) -> Request | None:
        """A person's case may bring the very values that exploring lacked."""
        names = {slot.name for slot in self._survey.routes.slots(self._endpoint)}
        if case.origin == "generated" or not names <= case.path_values.keys():
            return None
        return self._survey.seeker.bind(self._endpoint, caller, Aim(case.path_values))

    def _why_unreached(self) -> str:
        entry = why_unreached(self._survey, self._endpoint)
        return f"{entry.reason} {entry.remedy}"

    def _record(self, case: Case, caller: Identity, assessment: Assessment, attempt: Attempt | None = None) -> Result:
        result = outcomes.result_of(case, self._endpoint, caller.name, assessment, attempt)
        self._survey.results.append(result)
        return result


def is_edge_case(case: Case) -> bool:
    return case.origin == "generated" and case.intent not in ("valid", "no-credentials")


def _is_plain_valid(case: Case) -> bool:
    """Reaching the endpoint has already run it."""
    return case.intent == "valid" and not has_overrides(case) and not case.is_a_test


def variant(valid: Request, case: Case) -> Request:
    request = with_overrides(valid, case)
    match case.intent:
        case "wrong-method":
            return replace(request, method=case.target, body=None)
        case "empty-body":
            return replace(request, body={})
        case "malformed-json":
            return replace(request, body=as_text(case.value).encode(errors="replace"), media_type=JSON)
        case "missing-field":
            return _changed(request, case.target, ABSENT)
    return _changed(request, case.target, case.value) if case.target else request


def with_overrides(request: Request, case: Case) -> Request:
    return replace(
        request,
        path_values=request.path_values | case.path_values,
        query=request.query | case.query,
        headers=request.headers | case.headers,
        body=request.body if case.body is None else case.body,
        as_written=bool(case.headers or {412, 428}.intersection(case.expect_status)),
    )


def has_overrides(case: Case) -> bool:
    return bool(case.path_values or case.query or case.headers or case.body is not None)


def _changed(request: Request, target: str, value: Any) -> Request:
    location, _, name = target.partition(".")
    if location == "path":
        return replace(request, path_values=with_value(request.path_values, (name,), value))
    if location == "query":
        return replace(request, query=with_value(request.query, (name,), value))
    if location == "header":
        text = value if value is ABSENT else as_text(value)
        return replace(request, headers=with_value(request.headers, (name,), text), as_written=True)
    field = (0, name) if isinstance(request.body, list) else (name,)
    return replace(request, body=with_value(request.body, field, value))


def _removable(survey: Survey, case: Case, valid: Request, request: Request) -> Request | None:
    """The case's request, with the marker put back if need be; None if what it creates could not be removed."""
    working = survey.attempts.working(valid.endpoint)
    own = survey.made_by(working) if working else None
    if own is None or own.removal is None or not isinstance(valid.body, dict):
        return request
    if case.origin != "generated" or case.intent == "malformed-json":
        return request
    name = case.target.removeprefix("body.")
    is_key = value_at(own.creation.request.body, (name,)) == own.key
    if not is_key and _is_recognisable(request, own, survey.session.marker):
        return request
    if (marked := _marked(case, valid.body.get(name), is_key=is_key)) is not None:
        return replace(request, body=with_value(request.body, (name,), marked))
    # What the schema forbids is worth the risk, until the server has shown that it takes such things.
    has_left_some = any(attempt in survey.tracker.unidentified for attempt in survey.attempts.of(valid.endpoint))
    schema = survey.binder.blueprint(valid.endpoint).schema
    is_forbidden = not survey.binder.values.validator.accepts(schema, request.body)
    return request if is_forbidden and case.intent != "boundary-value" and not has_left_some else None


def _is_recognisable(request: Request, model: OwnObject, marker: str) -> bool:
    """Going by how the endpoint answered the creation of `model`."""
    answer = model.creation.answer
    if answer.status == 201 and str(model.key) in answer.text + answer.headers.get("location", ""):
        return True
    sent = model.creation.request.body if isinstance(model.creation.request.body, dict) else {}
    carriers = [name for name, value in sent.items() if marker in str(value)]
    echoed = [name for name in carriers if isinstance(sent[name], str) and sent[name] in answer.text]
    return any(marker in str(value_at(request.body, (name,))) for name in echoed or carriers)


def _marked(case: Case, token: Any, *, is_key: bool) -> Any:
    """The case's value with the token in it, if that leaves it as odd as it was."""
    value = case.value
    if isinstance(token, str) and isinstance(value, dict) and not is_key:
        return {MARKER_FIELD: token}
    if not (isinstance(token, str) and isinstance(value, str) and value) or (is_key and not value.isalnum()):
        return None
    if len(value) > 2 * len(token):
        return token + value[len(token) :]
    return token + value if case.intent == "boundary-value" else None
