"""An error response shows a trace or a query."""

import html
import re
from typing import NamedTuple

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.server_error.shrinking import REPEATING
from api_mcp.checks.trial import Trial
from api_mcp.json_values import fields
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Answer
from detectors.model import Endpoint

_MAX_TEXT = 200_000
_TAG = re.compile(r"<[^<>]{1,200}>")
_LEAKS = {
    "a Python traceback": r"Traceback \(most recent call last\)|File \"[^\"\n]{1,300}\.py\", line \d"
    r"|File \S{1,300}\.py ?, line \d",
    "a JavaScript stack trace": r"\bat (?:[^\n()]{1,200} \()?(?:file://)?[\w/\\.:@+~-]{1,300}\.[cm]?[jt]sx?:\d+:\d+"
    r"|\bat [^\n()]{1,200} \(node:[\w/]{1,80}:\d+:\d+\)",
    "a JVM stack trace": r"\bat [\w$./<>]{1,300}\(\w{1,100}\.(?:java|kt|scala):\d+\)",
    "a .NET stack trace": r"\bat [\w.<>`+\[\]]{1,300}\([^\n()]{0,300}\) in \S{1,300}\.cs:line \d"
    r"|\bat (?:System|Microsoft)\.[\w.<>`+\[\]]{1,300}\(",
    "a Go stack trace": r"goroutine \d+ \[running\]|\.go:\d+ \+0x",
    "a PHP stack trace": r"#\d+ \S{1,300}\.php\(\d+\): |\.php on line \d|\bfile: \S{1,300}\.php\s+(?:trace\.)?line: \d",
    "a Ruby backtrace": r"\.rb:\d+:in [`']",
    "an SQL query": r"\bSELECT [^\n]{1,2000}? FROM (?!(?:the|an?|this|your) [a-z])[\w\"`\[]"
    r"|\bINSERT INTO [\w\"`\[]|\bDELETE FROM [\w\"`\[]"
    r"|\bUPDATE [\w\"`.\[\]]{1,100} SET [\w\"`\[]"
    r"|\b(?:insert into|delete from|update) [\"`]\w{1,100}[\"`] (?:\(|set |where )"
    r"|\bselect (?:\*|[\"`][^\n]{1,2000}?) from [\"`]\w",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _LEAKS.items()}


class ErrorDetail(NamedTuple):
    kind: str
    excerpt: str


def find_leak(text: str, sent: str = "") -> ErrorDetail | None:
    """A trace or a query in an error's text, unless the caller had sent it."""
    plain = html.unescape(_TAG.sub("", text[:_MAX_TEXT].replace("<br>", "\n"))).replace("\xa0", " ")
    for kind, pattern in _PATTERNS.items():
        if (match := pattern.search(plain)) and match[0] not in sent:
            return ErrorDetail(kind, plain[match.start() : match.start() + 160].partition("\n")[0])
    return None


class ErrorAnswer(Trial):
    check = "stack-trace"

    def judge(self, facts: Facts) -> Fault | None:
        answer = self.attempt.answer
        leak = _leak_in(self.attempt) if _is_an_error(answer) else None
        if leak is None:
            return None
        # One error handler gives all its answers the same form.
        form = sorted(answer.json) if isinstance(answer.json, dict) else ""
        state = facts.tracer.twins(answer)[:1] if answer.meaning == "crashed" else []
        state += facts.tracer.related_writes(answer) if answer.purpose == REPEATING else []
        return self.fault(
            {"the error answer": self.attempt, "control: a working request": facts.attempts.working(self.endpoint)},
            confirmed=True,
            roles=[],
            reproduction=facts.tracer.reproduction(answer, state),
            cause=f"{leak.kind} {form}",
            title=f"An error answer shows {leak.kind}",
            expected="An error answer says what went wrong without showing the code or its queries.",
            observed=f"The {answer.status} answer holds {leak.kind}: {leak.excerpt}",
        )


def _leak_in(attempt: Attempt) -> ErrorDetail | None:
    answer = attempt.answer
    is_json = isinstance(answer.json, dict | list)
    text = "\n".join(f"{at}: {value}" for at, value in fields(answer.json)) if is_json else answer.text
    return find_leak(text, f"{attempt.request.query} {attempt.request.body}")


def _is_an_error(answer: Answer) -> bool:
    if answer.served:
        return isinstance(answer.json, dict) and bool(answer.json.get("error")) and "id" not in answer.json
    return answer.status is not None and answer.meaning != "not-the-api"


def review(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    errors = [each for each in facts.attempts.of(endpoint) if _is_an_error(each.answer)]
    # A crash was repeated in a state that is known, so that request is the one that can be built again.
    repeats = [each for each in errors if each.answer.purpose == REPEATING][:1]
    distinct = {each.answer.content: each for each in errors}.values()
    attempt = next(filter(_leak_in, [*repeats, *distinct]), None) or facts.attempts.working(endpoint)
    return [ErrorAnswer(attempt)] if attempt else []
