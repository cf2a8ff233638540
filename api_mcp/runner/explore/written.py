"""Sends the requests that a person wrote: the flows of `api-mcp.tests.yaml`, and single calls."""

from dataclasses import replace
from typing import Any

import msgspec

from api_mcp.cases.flows import UNIQUE, filled
from api_mcp.cases.matching import Matcher
from api_mcp.cases.review import C
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.chains import Chain, Chains, distinct
from api_mcp.knowledge.documents import last_segment, path_entity
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.routes import collection_of
from api_mcp.model.plan import Case, Flow, FlowStep
from api_mcp.paths import fits_path, parameter_names
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.blueprint import READING_KINDS
from api_mcp.runner.binding.fields import ABSENT
from api_mcp.runner.binding.lessons import Lessons
from api_mcp.runner.explore import outcomes
from api_mcp.runner.explore.cases import variant
from api_mcp.runner.explore.outcomes import Assessment, value_at_dotted
from api_mcp.runner.explore.reads import Reads
from api_mcp.runner.explore.scope import suppliers
from api_mcp.runner.survey import Survey
from detectors.model import JSON, Endpoint, Example

_ABOUT_BAD_INPUT = {400, 422}
"""A step that expects one of these may leave something out on purpose."""


async def run_flows(survey: Survey, flows: list[Flow], tested: list[Endpoint]) -> None:
    """A narrowed run sends the flows that have a step at one of its endpoints."""
    matcher, in_scope = Matcher(survey.inventory, survey.session.base_url), {endpoint.key for endpoint in tested}
    for flow in flows:
        steps = [located(matcher, step) for step in flow.steps]
        if any(endpoint.key in in_scope for endpoint, _ in steps):
            async with survey.disposable.step():
                await _FlowRun(survey).run(steps)


class _FlowRun:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._saved: dict[str, Any] = {UNIQUE: survey.binder.token()}

    async def run(self, steps: list[tuple[Endpoint, FlowStep]]) -> None:
        has_stopped = False
        for endpoint, step in steps:
            caller = caller_named(self._survey, step.role)
            attempt: Attempt | None = None
            assessment: Assessment
            if has_stopped:
                assessment = "not-tested", outcomes.AFTER_A_STOP
            elif caller is None:
                assessment = "not-tested", f"Nobody is logged in as {step.role}."
            else:
                assessment, attempt = await self._run(filled(step, self._saved), endpoint, caller)
            has_stopped = assessment[0] != "passed"
            name = caller.name if caller else step.role
            self._survey.results.append(outcomes.result_of(step, endpoint, name, assessment, attempt))

    async def _run(self, step: FlowStep, endpoint: Endpoint, caller: Identity) -> tuple[Assessment, Attempt | None]:
        survey = self._survey
        if refusal := survey.session.gate.forbids(endpoint):
            return ("not-tested", f"{refusal.reason} {refusal.remedy}"), None
        names = parameter_names(endpoint.path)
        values = await self._path_values(step, endpoint, caller)
        if lacking := [name for name in names if not fits_path(values.get(name, ""))]:
            return ("not-tested", f"There is no value for {{{lacking[0]}}}. Save one in an earlier step."), None
        step = msgspec.structs.replace(step, path_values=values)
        completed = _ABOUT_BAD_INPUT.isdisjoint(step.expect_status)
        request = as_written(survey, endpoint, step, caller, completed=completed)
        attempt = await send(survey, request, step, caller)
        assessment = outcomes.of_test(step, attempt.answer)
        if assessment[0] == "passed" and attempt.answer.served:
            example = Example(
                path_values=[values[name] for name in names],
                query=step.query,
                headers={name: value for name, value in request.headers.items() if name in step.headers},
                body=step.body,
                media_type=request.media_type,
            )
            survey.seeker.teach(endpoint, example)
        return (self._save(step, attempt.answer) if assessment[0] == "passed" else assessment), attempt

    async def _path_values(self, step: FlowStep, endpoint: Endpoint, caller: Identity) -> dict[str, Any]:
        """A parameter that the step leaves open gets a real ID in a read, and an object of the run's own in a write."""
        survey, given = self._survey, step.path_values
        if given.keys() >= set(parameter_names(endpoint.path)):
            return given
        if survey.session.gate.kind(endpoint) in READING_KINDS:
            return await real_ids(survey, endpoint, caller, given)
        own = await survey.own_request(endpoint, caller, "spare")
        return (own.path_values if own else {}) | given

    def _save(self, step: FlowStep, answer: Answer) -> Assessment:
        for name, place in step.save.items():
            if (value := _value_in(answer, place)) is ABSENT:
                return "failed", f"The answer has no {place} to save as {name}."
            self._saved[name] = value
        return "passed", ""


def _value_in(answer: Answer, place: str) -> Any:
    """Of a `Location`, the ID at its end."""
    source, _, name = place.partition(":")
    if source != "header":
        return value_at_dotted(answer.text if answer.json is None else answer.json, name if source == "body" else place)
    if name.strip() not in answer.headers:
        return ABSENT
    value = answer.headers[name.strip()]
    return last_segment(value) if name.strip().lower() == "location" else value


def located(matcher: Matcher, case: C) -> tuple[Endpoint, C]:
    """The case's endpoint on the running server, whose own spec may spell its path otherwise."""
    endpoint, values = matcher.find(case.method, case.path, case.app) or matcher.add(case.method, case.path)
    holes = {f"{{{name}}}": case.path_values.get(name) for name in parameter_names(case.path)}
    given = {name: value for name, text in values.items() if (value := holes.get(text, text)) is not None}
    return endpoint, msgspec.structs.replace(case, path=endpoint.path, path_values=given)


def caller_named(survey: Survey, name: str) -> Identity | None:
    """A role's name means its first user, and no name the most capable user."""
    callers = (*survey.identities, survey.anonymous)
    return next((caller for caller in callers if name in ("", caller.name)), None)


async def real_ids(survey: Survey, endpoint: Endpoint, caller: Identity, given: Chain) -> Chain:
    """`given`, completed from the caller's own listings or else from another user's. It may stay incomplete."""
    slots = survey.routes.slots(endpoint)
    given = survey.binder.samples(endpoint).for_path(slots) | given
    reads = [each for each in survey.endpoints if survey.session.gate.kind(each) == "read"]
    listings = list(suppliers([endpoint], reads, survey.routes))
    for viewer in dict.fromkeys([caller, *survey.identities]) if len(given) < len(slots) else ():
        await Reads(survey, lambda: None).reach([(listing, viewer) for listing in listings])
        chains = distinct(Chains(survey.pool, viewer, given, only_seen=True).of(slots))
        if chain := next((chain for chain in chains if len(chain) == len(slots)), None):
            return chain
    return given


def as_written(survey: Survey, endpoint: Endpoint, case: Case, caller: Identity, *, completed: bool) -> Request:
    """If `completed`, required parameters and a body that the case leaves out are made up."""
    request = Request(endpoint, media_type=endpoint.body.media_type if endpoint.body else JSON)
    if completed:
        made_up = survey.binder.bind(endpoint, caller, Aim(case.path_values), Lessons())
        request = replace(request, query=made_up.query, headers=made_up.headers)
        if case.body is None and (endpoint.body or survey.session.gate.kind(endpoint) == "create"):
            request = survey.seeker.bind(endpoint, caller, Aim(case.path_values))
    request = variant(request, case)
    # The media type also says how the body is encoded, and a multipart one needs its boundary added.
    stated = next((name for name in request.headers if name.lower() == "content-type"), None)
    if stated is None or request.body is None:
        return request
    headers = dict(request.headers)
    return replace(request, media_type=headers.pop(stated), headers=headers)


async def send(survey: Survey, request: Request, case: Case, caller: Identity) -> Attempt:
    """It is no control for the checks: its object may be gone by then."""
    endpoint, routes = request.endpoint, survey.routes
    is_sent = survey.session.gate.kind(endpoint) == "create" and not survey.session.gate.refusal(request, caller)
    if is_sent:
        # What exists beforehand is not to be overwritten, and tells which object is new.
        under = path_entity(routes.slots(endpoint), request.path_values)
        await survey.tracker.identifier.read_listing(collection_of(endpoint), under, caller)
    return await survey.send(request, caller, case.reason, valid=False, case=case)
