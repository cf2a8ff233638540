"""What a run shows of the API besides faults: the shapes of its answers, its kind of login and its slow endpoints."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.lexicon.login_fields import CSRF_NAME
from api_mcp.model.observed import Observed, SlowEndpoint
from api_mcp.openapi.inference import schema_of
from api_mcp.runner.survey import Survey
from detectors.model import Endpoint, JsonSchema, SecurityScheme

SLOW_MS = 1000
TIMING = "timing it by itself"
_SAMPLES = 5
_MAX_TIMED_AGAIN = 10
_HANDLED = ("served", "refused", "missing", "invalid")


def observe(survey: Survey, endpoints: list[Endpoint]) -> Observed:
    schemes = [scheme for identity in survey.identities for scheme in _schemes(identity)]
    return Observed(
        responses={each.key: shapes for each in endpoints if (shapes := _responses(_answers(survey, each)))},
        security=[scheme for position, scheme in enumerate(schemes) if scheme not in schemes[:position]],
        guarded=[each.key for each in endpoints if _is_guarded(_answers(survey, each))],
    )


async def slow_endpoints(survey: Survey, endpoints: list[Endpoint]) -> list[SlowEndpoint]:
    """Slowest first. A read may only have queued behind a slow one, so it is timed once more by itself."""
    served = [[answer for answer in _answers(survey, each) if answer.served] for each in endpoints]
    suspects = sorted((answers for answers in served if answers and _median_ms(answers) >= SLOW_MS), key=_median_ms)
    slow = []
    for position, answers in enumerate(suspects):
        first = answers[0]
        endpoint = first.request.endpoint
        if position < _MAX_TIMED_AGAIN and survey.session.gate.kind(endpoint) == "read":
            again = await survey.session.send(first.request, first.identity, TIMING)
            if again.served and again.duration_ms < SLOW_MS:
                continue
        slow.append(
            SlowEndpoint(
                method=endpoint.method,
                path=endpoint.path,
                median_ms=_median_ms(answers),
                requests=len(answers),
                file=endpoint.file,
                line=endpoint.line,
            )
        )
    return slow[::-1]


def _median_ms(answers: list[Answer]) -> int:
    return round(median(answer.duration_ms for answer in answers))


def _answers(survey: Survey, endpoint: Endpoint) -> list[Answer]:
    answers = [attempt.answer for attempt in survey.attempts.of(endpoint)]
    answers += filter(None, [survey.login_at(endpoint)])
    return [each for each in answers if each.meaning in _HANDLED and each.request.method == endpoint.method]


def _responses(answers: list[Answer]) -> dict[str, JsonSchema]:
    by_status: dict[str, dict[bytes, Answer]] = defaultdict(dict)
    for answer in answers:
        # An error under a 2xx, or a login page, is not what that status stands for.
        is_telling = answer.served or ((answer.status or 0) >= 400 and not answer.unknown_route)
        if is_telling and len(alike := by_status[str(answer.status)]) < _SAMPLES:
            alike[answer.content] = answer
    bodies = {
        status: [each.json for each in alike.values() if each.json is not None] for status, alike in by_status.items()
    }
    return {status: schema_of(samples) if samples else {} for status, samples in sorted(bodies.items())}


def _is_guarded(answers: list[Answer]) -> bool:
    anonymous = {answer.meaning for answer in answers if answer.identity.is_anonymous}
    return "refused" in anonymous and "served" not in anonymous and any(answer.served for answer in answers)


def _schemes(identity: Identity) -> Iterator[SecurityScheme]:
    carriers = {name: value for name, value in identity.headers.items() if not CSRF_NAME.search(name)}
    # Beside a token, a user may send headers that are no credential.
    carriers = {name: value for name, value in carriers.items() if identity.token in value}
    for name, value in carriers.items():
        word, space, _ = value.partition(" ")
        if name.lower() != "authorization" or not space:
            yield SecurityScheme(kind="header", name=name)
        elif word.lower() == "basic":
            yield SecurityScheme(kind="basic")
        else:
            yield SecurityScheme(kind="bearer", name="" if word.lower() == "bearer" else word)
    yield from (SecurityScheme(kind="query", name=name) for name in identity.query)
    if not (identity.token and (carriers or identity.query)):
        cookies = (name for name, value in identity.cookies.items() if identity.token in value)
        yield from (SecurityScheme(kind="cookie", name=name) for name in cookies if not CSRF_NAME.search(name))
