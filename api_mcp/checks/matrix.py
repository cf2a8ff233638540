"""What each role got at each endpoint, and what was expected of each caller there."""

from collections.abc import Collection, Iterator
from itertools import permutations

from api_mcp.checks.facts import Facts
from api_mcp.json_values import fields
from api_mcp.knowledge.access import is_read
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.objects import rows_of
from api_mcp.model.access import Cell
from api_mcp.model.run import ANONYMOUS, AccessCell, AccessRow
from api_mcp.policy.observed import concerns_the_caller, level_of
from detectors.model import Endpoint

_MAX_FIELDS = 200


def settled_cells(facts: Facts, endpoints: list[Endpoint]) -> list[Cell]:
    roles = dict.fromkeys([*(identity.role for identity in facts.survey.identities), ANONYMOUS])
    return [_settled(facts, endpoint, role) for endpoint in endpoints for role in roles]


def _settled(facts: Facts, endpoint: Endpoint, role: str) -> Cell:
    seen = facts.access.cell(endpoint, role)
    cell = Cell(endpoint=endpoint.key, role=role, level=level_of(facts.survey, seen))
    expectation, guard = facts.expectations.of(endpoint, role), endpoint.guard
    if expectation.source == "config":
        cell.stated = "config"
    elif expectation.stated and expectation.access == "denied":
        cell.stated = "guard-excludes"
    elif expectation.stated and (guard.roles or guard.access == "public"):
        cell.stated = "guard-admits"
    if cell.level and (shown := seen.foreign or seen.given.get("shared") or seen.served or seen.refused):
        cell.within = "own" if "shared" in seen.withheld else "all" if "shared" in seen.given else None
        inside, outside = seen.withheld.get("shared"), seen.withheld.get("outside")
        is_under_a_filtered_parent = inside is not None and facts.access.is_under_a_filtered_parent(inside)
        cell.kept_outside = is_under_a_filtered_parent or (outside is not None and reads_only_some(facts, outside))
        cell.served, cell.gets_others = seen.served is not None, seen.foreign is not None
        shown_fields = () if seen.served and _describes_the_caller(facts, seen.served) else seen.fields
        cell.shown = sorted(shown_fields, key=lambda name: (name.count("."), name))[:_MAX_FIELDS]
        cell.hidden = seen.hides
        cell.had_no_object = cell.level == "none" and _had_no_object(facts, endpoint, role)
        cell.lists_alike = cell.level == "all" and not seen.in_doubt and _lists_alike(facts, endpoint, role)
        cell.exchange, cell.control = shown.answer.id, seen.control.answer.id if seen.control else None
        if cell.within is None and (crash := _crash_in_a_shared_parent(facts, endpoint, role)):
            cell.let_by = "surely" if any(_refusals_like(facts, crash)) else "perhaps"
            cell.exchange = cell.exchange if cell.gets_others else crash.answer.id
    elif failure := _failure_past_the_guard(facts, endpoint, role):
        path = _without_markers(facts, failure.request.path_values)
        is_refused_there = any(
            _without_markers(facts, each.request.path_values) == path for each in _refusals_like(facts, failure)
        )
        is_guard_first = is_refused_there and not facts.attempts.working(endpoint) and role != ANONYMOUS
        cell.let_by, cell.exchange = "surely" if is_guard_first else "perhaps", failure.answer.id
    return cell


def _refusals_like(facts: Facts, failure: Attempt) -> Iterator[Attempt]:
    """Refusals of signed-in users who sent the same input. They show that the guard runs before what failed."""
    sent = _without_markers(facts, [failure.request.query, failure.request.body])
    for each in facts.attempts.of(failure.endpoint):
        is_a_refusal = each.valid and each.answer.meaning == "refused" and each.identity in facts.identities
        if is_a_refusal and _without_markers(facts, [each.request.query, each.request.body]) == sent:
            yield each


def _without_markers(facts: Facts, sent: object) -> list[tuple[str, object]]:
    """What it says, apart from the texts that the run makes up afresh for each request."""
    return [(at, None if facts.marker in str(value) else value) for at, value in fields({"sent": sent})]


def _failure_past_the_guard(facts: Facts, endpoint: Endpoint, role: str) -> Attempt | None:
    """A 400 or 500 in place of a refusal. Where no request works, that is the only sign of a missing guard."""
    callers = [each for each in (*facts.identities, facts.anonymous) if each.role == role]
    tried = [each for each in facts.attempts.of(endpoint) if each.identity in callers]
    if any(each.answer.meaning in ("refused", "served") for each in tried):
        return None
    return next((each for each in tried if each.valid and each.answer.meaning in ("invalid", "crashed")), None)


def _crash_in_a_shared_parent(facts: Facts, endpoint: Endpoint, role: str) -> Attempt | None:
    crashes = (each for each in facts.attempts.of(endpoint) if each.valid and each.answer.meaning == "crashed")
    mine = (each for each in crashes if each.identity.role == role and each.identity in facts.identities)
    shared = (each for each in mine if facts.access.relation(each.identity, each.request) == "shared")
    return next((each for each in shared if facts.access.names_anothers(each.identity, each.request)), None)


def reads_only_some(facts: Facts, refusal: Attempt) -> bool:
    """Whether the role is kept from reading some objects of the kind that the request names first."""
    outer = (each.item.resource for each in facts.owners.named_by(refusal.request)[:1])
    readers = (each for resource in outer for each in facts.endpoints_about(resource, "GET"))
    return is_read(refusal.endpoint) or any(
        facts.access.cell(each, refusal.identity.role).level == "own" for each in readers
    )


def _describes_the_caller(facts: Facts, served: Attempt) -> bool:
    is_one_record = not served.request.path_values and rows_of(served.answer) is None
    names = (value for _, value in fields(served.answer.json) if isinstance(value, str))
    return is_one_record and not served.identity.is_anonymous and any(map(facts.callers[served.identity].has_id, names))


def _had_no_object(facts: Facts, endpoint: Endpoint, role: str) -> bool:
    def is_within_reach(attempt: Attempt) -> bool:
        caller, item = attempt.identity, facts.owners.innermost(attempt.request)
        return facts.owners.is_own(caller, item, attempt.answer) or item.is_listed_to(caller, nested=True)

    tried = (each for each in facts.attempts.of(endpoint) if each.valid and each.identity.role == role)
    return "{" in endpoint.path and not any(is_within_reach(each) for each in tried if each.request.path_values)


def _lists_alike(facts: Facts, endpoint: Endpoint, role: str) -> bool:
    """Whether two users are listed the same objects. With no owner field, that is the sign of a missing filter."""
    shown = (facts.attempts.working(endpoint, each) for each in (*facts.identities, facts.anonymous))
    top_level = (each for each in shown if each and not facts.access.is_under_a_filtered_parent(each))
    keys = {each.identity: {item.key for item in facts.access.shown_in(each.answer)} for each in top_level}
    # The first user may see everything, all of which may be this role's own. A caller with no login owns nothing.
    top = [each for each in facts.identities[:1] if each.role != role != ANONYMOUS]
    pairs = ((one, other) for one, other in permutations(keys, 2) if one.role == role and other not in top)
    # One object that they share is no sign that each gets the other's.
    return any(len(keys[one] & keys[other]) > 1 for one, other in pairs)


def access_matrix(
    facts: Facts, endpoints: list[Endpoint], without_effect: Collection[tuple[str, str]]
) -> list[AccessRow]:
    """`without_effect` holds the endpoints and roles whose 2xx did nothing, such as a delete that deleted none."""
    callers = (*facts.survey.identities, facts.survey.anonymous)
    return [
        AccessRow(
            method=endpoint.method,
            path=endpoint.path,
            cells={
                each.name: _cell(facts, endpoint, each, (endpoint.key, each.role) in without_effect) for each in callers
            },
        )
        for endpoint in endpoints
    ]


def _cell(facts: Facts, endpoint: Endpoint, caller: Identity, had_no_effect: bool) -> AccessCell:
    expectation = facts.expects(endpoint, caller)
    cell = AccessCell(expected=expectation.access, basis=expectation.basis)
    valid = [attempt for attempt in facts.attempts.of(endpoint, caller) if attempt.valid]
    shown = facts.attempts.working(endpoint, caller)
    is_excluded = expectation.access == "denied"
    if shown and is_excluded and had_no_effect:
        cell.observed = "denied"
    elif shown and is_excluded and is_read(endpoint) and not has_data(shown.answer):
        cell.reason = "It was served, but there was no data to show. Add some, and run again."
    elif shown:
        cell.observed = "allowed"
    elif shown := _denial(facts, valid) or (_hidden(facts, valid) if is_excluded else None):
        if is_excluded or facts.access.cell(endpoint, caller.role).level != "own":
            cell.observed = "denied"
        else:
            cell.reason = (
                "It was refused only what is not its own. Give this user such an object, or use includeWrites."
            )
    elif shown := _first(valid, "crashed"):
        cell.observed = "error"
    else:
        shown = valid[-1] if valid else None
    if shown:
        cell.status, cell.exchange = shown.answer.status, shown.answer.id
    return cell


def _first(attempts: list[Attempt], meaning: str) -> Attempt | None:
    return next((attempt for attempt in attempts if attempt.answer.meaning == meaning), None)


def _denial(facts: Facts, attempts: list[Attempt]) -> Attempt | None:
    refusals = (attempt for attempt in attempts if attempt.answer.meaning == "refused")
    return next((each for each in refusals if concerns_the_caller(facts.survey, each)), None)


def _hidden(facts: Facts, attempts: list[Attempt]) -> Attempt | None:
    """Some guards answer 404, or send the caller elsewhere, where others are served."""
    attempt = _first(attempts, "missing") or _first(attempts, "redirected")
    return attempt if attempt and facts.attempts.working(attempt.endpoint) else None
