"""Which of the run's refusals are about the caller, and so may stand as its role's access."""

from api_mcp.knowledge.access import CellEvidence
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.hints import fields_like
from api_mcp.lexicon.privacy import SECRET_FIELD
from api_mcp.model.access import Level
from api_mcp.runner.gate.naming import names_a_login
from api_mcp.runner.survey import Survey


def level_of(survey: Survey, cell: CellEvidence) -> Level | None:
    """None when the cell is untried."""
    refusal = None if cell.served else cell.refused
    return cell.level if refusal is None or concerns_the_caller(survey, refusal) else None


def concerns_the_caller(survey: Survey, refusal: Attempt) -> bool:
    return not (_wants_password(survey, refusal) or _may_be_missing(survey, refusal))


def _wants_password(survey: Survey, refusal: Attempt) -> bool:
    """A login refuses a request without the right password, whoever sends it."""
    endpoint = refusal.endpoint
    if survey.login_at(endpoint) or survey.session.gate.kind(endpoint) == "sign-in":
        return True
    # A `GET /login` or `GET /token` takes Basic credentials, unless a token got someone in.
    is_named_so = names_a_login(endpoint.path.rstrip("/").rpartition("/")[2])
    users = (each for each in survey.attempts.of(endpoint) if each.valid and each.identity in survey.identities)
    takes_one = any(each.answer.status == 401 and fields_like(SECRET_FIELD, each.request.body) for each in users)
    return (is_named_so or takes_one) and refusal.answer.status == 401 and not survey.attempts.working(endpoint)


def _may_be_missing(survey: Survey, refusal: Attempt) -> bool:
    """Some servers answer 403 for what does not exist. A 404 or a 2xx for another caller rules that out."""
    if refusal.answer.status != 403 or not survey.is_guess(refusal.request):
        return False
    alike = (each for each in survey.attempts.of(refusal.endpoint) if each.valid and survey.is_guess(each.request))
    return not any(each.answer.meaning in ("served", "missing") for each in alike)
