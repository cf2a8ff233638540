"""Expected against observed access, for each endpoint and caller."""

from collections.abc import Collection

from api_mcp.checks.bodies import has_data
from api_mcp.checks.facts import Facts
from api_mcp.checks.siblings import is_read
from api_mcp.model.run import AccessCell, AccessRow
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity
from detectors.model import Endpoint


def access_matrix(facts: Facts, endpoints: list[Endpoint], fruitless: Collection[tuple[str, str]]) -> list[AccessRow]:
    """`fruitless` holds the endpoints and roles that got a 2xx and yet nothing, such as a delete that deleted none."""
    callers = (*facts.survey.identities, facts.survey.anonymous)
    return [
        AccessRow(
            method=endpoint.method,
            path=endpoint.path,
            cells={each.name: _cell(facts, endpoint, each, (endpoint.key, each.role) in fruitless) for each in callers},
        )
        for endpoint in endpoints
    ]


def _cell(facts: Facts, endpoint: Endpoint, caller: Identity, is_fruitless: bool) -> AccessCell:
    expectation = facts.expects(endpoint, caller)
    cell = AccessCell(expected=expectation.access, basis=expectation.basis)
    valid = [attempt for attempt in facts.attempts.of(endpoint, caller) if attempt.valid]
    shown = facts.attempts.working(endpoint, caller)
    if shown and expectation.access == "denied" and is_fruitless:
        cell.observed = "denied"
    elif shown and expectation.access == "denied" and is_read(endpoint) and not has_data(shown.answer):
        cell.observed = "not-tested"
    elif shown:
        cell.observed = "allowed"
    elif shown := _first(valid, "refused") or (expectation.access == "denied" and _hidden(facts, valid)) or None:
        cell.observed = "denied"
    elif shown := _first(valid, "crashed"):
        cell.observed = "error"
    else:
        shown = valid[-1] if valid else None
    if shown:
        cell.status, cell.exchange = shown.answer.status, shown.answer.id
    return cell


def _first(attempts: list[Attempt], meaning: str) -> Attempt | None:
    return next((attempt for attempt in attempts if attempt.answer.meaning == meaning), None)


def _hidden(facts: Facts, attempts: list[Attempt]) -> Attempt | None:
    """Some guards answer 404, or send the caller elsewhere, where others are served."""
    attempt = _first(attempts, "missing") or _first(attempts, "redirected")
    return attempt if attempt and facts.attempts.working(attempt.endpoint) else None
