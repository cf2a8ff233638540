"""Expected against observed access, for each endpoint and caller."""

from collections.abc import Collection

from api_mcp.checks.bodies import has_data
from api_mcp.checks.facts import Facts
from api_mcp.checks.names import is_read
from api_mcp.model.run import AccessCell, AccessRow
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.gate.naming import names_a_login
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
    is_excluded = expectation.access == "denied"
    if shown and is_excluded and is_fruitless:
        cell.observed = "denied"
    elif shown and is_excluded and is_read(endpoint) and not has_data(shown.answer):
        cell.observed = "not-tested"
    elif shown:
        cell.observed = "allowed"
    elif shown := _denial(facts, valid) or (_hidden(facts, valid) if is_excluded else None):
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


def _denial(facts: Facts, attempts: list[Attempt]) -> Attempt | None:
    """A refusal that is about the caller."""
    refusals = (attempt for attempt in attempts if attempt.answer.meaning == "refused")
    return next((each for each in refusals if not (_wants_password(facts, each) or _may_be_missing(facts, each))), None)


def _wants_password(facts: Facts, refusal: Attempt) -> bool:
    """A login refuses a request without the right password, whoever sends it."""
    endpoint = refusal.endpoint
    if facts.survey.login_at(endpoint) or facts.survey.session.gate.kind(endpoint) == "sign-in":
        return True
    # A `GET /login` or `GET /token` takes Basic credentials, unless a token got someone in.
    is_named_so = names_a_login(endpoint.path.rstrip("/").rpartition("/")[2])
    return is_named_so and refusal.answer.status == 401 and not facts.attempts.working(endpoint)


def _may_be_missing(facts: Facts, refusal: Attempt) -> bool:
    """Some servers answer 403 for what does not exist. A 404 or a 2xx for another caller rules that out."""
    if refusal.answer.status != 403 or not facts.survey.is_guess(refusal.request):
        return False
    alike = (each for each in facts.attempts.of(refusal.endpoint) if each.valid and facts.survey.is_guess(each.request))
    return not any(each.answer.meaning in ("served", "missing") for each in alike)


def _hidden(facts: Facts, attempts: list[Attempt]) -> Attempt | None:
    """Some guards answer 404, or send the caller elsewhere, where others are served."""
    attempt = _first(attempts, "missing") or _first(attempts, "redirected")
    return attempt if attempt and facts.attempts.working(attempt.endpoint) else None
