"""A response carries a password hash, a private key or another user's token."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.trial import Trial
from api_mcp.json_values import fields, records
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data, looks_like_an_id
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.objects import objects_of
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon.secrets import OTHER_TOKEN_FIELD, PASSWORD_FIELD, TOKEN_FIELD
from api_mcp.lexicon.users import INVITATIONS
from api_mcp.paths import shape
from api_mcp.redaction import is_secret_name, secret_kind
from api_mcp.words import snake
from detectors.model import Endpoint

_SHORTEST_SHAPED = 20
"""No hash or key that is known by its shape is shorter."""
_SHORTEST_TOKEN = 12
"""A shorter one could turn up in other text by chance."""
_DIGEST = re.compile(r"[\w$:]{0,40}?[0-9a-fA-F]{32,128}|[A-Za-z0-9+/]{27,}={1,2}")
_MASKED = re.compile(r"[*•x.#-]+|.*(\*\*\*|•••|redacted|hidden|masked|filtered).*", re.IGNORECASE)
_KEY_MATERIAL = re.compile(r"PRIVATE KEY-----[\s\\nr]{0,8}[\w+/=]{16}|PRIVATE KEY-----\s*Proc-Type")
_HASH_IN_PROSE = re.compile(r"[^\W\d][:,]? [`(\"']?(\$\w{1,12}\$|pbkdf2|scrypt:)")
_TOKEN_IN_LINK = re.compile(r"[?&](?!\w{0,40}(pass|pw|hash))\w{1,40}=\$\w{1,12}\$", re.IGNORECASE)
"""A hash of random bytes serves some servers as the token of an invitation or a reset."""
_DOCUMENTATION = re.compile(r"(^|\.)(examples?|default|description|placeholder|schemas?|properties)(\.|$)")


class Secret(NamedTuple):
    kind: str
    at: str
    value: str
    certain: bool


def find_secrets(body: Any, sent: str = "", others: Collection[str] = ()) -> list[Secret]:
    """In a JSON value or plain text, the certain ones first. `others` are credentials that the caller must not see."""
    found = [
        secret
        for at, value in fields(body)
        if isinstance(value, str) and value and value not in sent and not _DOCUMENTATION.search(at)
        if (secret := _classify(at, value, others))
    ]
    return sorted(found, key=lambda secret: not secret.certain)


def _classify(at: str, value: str, others: Collection[str]) -> Secret | None:
    kind = secret_kind(value) if len(value) > _SHORTEST_SHAPED else None
    if kind == "private key" and _KEY_MATERIAL.search(value):
        return Secret("a private key", at, value, True)
    if kind == "password hash" and not _TOKEN_IN_LINK.search(value):
        # Within a sentence it may be an example that somebody wrote.
        return Secret("a password hash", at, value, not _HASH_IN_PROSE.search(value))
    if any(token in value for token in others):
        return Secret("another user's token", at, value, True)
    if kind == "service key" and " " not in value:
        # It may be the caller's own, from an API that gives its keys the same look.
        return Secret("a service's secret key", at, value, False)
    name = snake(at.rpartition(".")[2])
    if not PASSWORD_FIELD.fullmatch(name) or _MASKED.fullmatch(value) or " " in value or value[0] == "/":
        return None
    if _DIGEST.fullmatch(value) or "hash" in name or "digest" in name:
        return Secret("a password hash", at, value, len(value) >= 8)
    return Secret("a password", at, value, False)


@dataclass
class Exposure(Trial):
    check = "secret-exposure"
    secret: Secret | None

    def judge(self, facts: Facts) -> Fault | None:
        if self.secret is None or self._is_generated_each_time(facts, self.secret):
            return None
        caller = self.attempt.identity
        is_meant = self._may_be_meant(facts, self.secret)
        place = f" in `{self.secret.at}`" if self.secret.at else ""
        field = self.secret.at.rpartition(".")[2]
        return self.fault(
            {"the answer that holds it": self.attempt},
            confirmed=self.secret.certain and not is_meant,
            severity="low" if is_meant else "critical" if caller.is_anonymous and self.secret.certain else None,
            cause="" if self.secret.certain else f"`{field}` of a {resource_of(self.endpoint.path)}",
            title=f"The answer holds {self.secret.kind}",
            expected="No response carries a password, its hash, a private key or another user's token.",
            observed=f"{caller.name} was sent {self.secret.kind}{place}.",
        )

    def _is_generated_each_time(self, facts: Facts, secret: Secret) -> bool:
        """A route that suggests a password gives the same caller another one each time."""
        answer = self.attempt.answer
        served = [each.answer for each in facts.attempts.of(self.endpoint) if each.answer.served]
        was_asked_twice = len({each.identity for each in served}) < len(served)
        is_alone = not secret.certain and answer.request.method == "GET" and len([*fields(answer.json)]) == 1
        return is_alone and was_asked_twice and len({each.content for each in served}) == len(served)

    def _may_be_meant(self, facts: Facts, secret: Secret) -> bool:
        """A backup that only the top role gets must hold everything, and a user may keep a key of their own."""
        caller, answer = self.attempt.identity, self.attempt.answer
        holders = [row for row in objects_of(answer) if any(value == secret.value for _, value in fields(row))]
        if secret.kind == "a private key" and holders and all(facts.owners.owns(caller, row) for row in holders):
            return True
        others = [each for each in facts.attempts.of(self.endpoint) if each.identity.role != caller.role]
        is_top = facts.has_top_role(caller) or any(each.identity in facts.identities for each in others)
        if caller.is_anonymous or not is_top or any(secret.value in each.answer.text for each in others):
            return False
        is_a_file = answer.json is None or "attachment" in answer.headers.get("content-disposition", "")
        is_an_export = secret.kind == "a private key" and len([*fields(answer.json)]) == 1
        return is_a_file or is_an_export or _is_a_database_dump(answer.json)


def _is_a_database_dump(body: Any) -> bool:
    """Several lists of objects side by side, as in a dump of a database."""
    if not isinstance(body, dict):
        return False
    tables = [each for each in body.values() if isinstance(each, list) and all(isinstance(row, dict) for row in each)]
    return len(tables) > 1 or any(map(_is_a_database_dump, body.values()))


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    """Exploring may have read only the caller's own record, where a token is no leak. `review` judges the answer."""
    is_about_a_user = (
        endpoint.method == "GET" and resource_of(endpoint.path.rpartition("{")[0]) in facts.callers.resources
    )
    for read in facts.permitted(endpoint)[:1] if is_about_a_user else ():
        is_caller = facts.callers[read.identity].has_id
        others = (each for each in facts.survey.seen(endpoint, read.identity) if not any(map(is_caller, each.values())))
        if any(map(is_caller, read.request.path_values.values())) and (values := next(others, None)):
            await facts.send(replace(read.request, path_values=values), read.identity, "another user's record")
    return []


def review(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    """One trial for each role that was served."""
    callers = {identity.name for identity in (*facts.identities, facts.anonymous)}
    logins = [
        Attempt(login, True) for login in facts.logins if shape(login.request.endpoint.path) == shape(endpoint.path)
    ]
    attempts = [*facts.attempts.of(endpoint), *(logins if endpoint.method == "POST" else [])]
    distinct = {(each.identity.role, each.answer.content): each for each in reversed(attempts)}
    trials: dict[str, Exposure] = {}
    for attempt in reversed(distinct.values()):
        role = attempt.identity.role
        is_a_given_caller = attempt.identity.name in callers and not attempt.identity.forged_from
        if not is_a_given_caller or (role in trials and trials[role].secret):
            continue
        secrets = [secret for secret in _secrets_in(facts, attempt) if secret.certain or attempt.answer.served]
        if secrets:
            facts.survey.session.redactor.add(*(secret.value for secret in secrets if secret.at))
        if secrets or has_data(attempt.answer):
            trials[role] = Exposure(attempt, max(secrets, key=lambda secret: secret.certain, default=None))
    return sorted(trials.values(), key=lambda trial: not trial.attempt.identity.is_anonymous)


def _secrets_in(facts: Facts, attempt: Attempt) -> Iterator[Secret]:
    answer, caller, identities = attempt.answer, attempt.identity, facts.identities
    if attempt.request.method != "GET" and "password" not in answer.text.lower():
        # A key or a token that a write has just made is shown to its maker on purpose.
        return
    strangers = (each for each in identities if each.username != caller.username or not each.username)
    # A key that several users send is the application's, and may be meant to be known.
    holders = Counter(token for each in identities for token in _tokens_of(each))
    tokens = {token for each in strangers for token in _tokens_of(each) if holders[token] == 1}
    others = tokens - _tokens_of(caller) if attempt.request.method == "GET" else set()
    passwords = {each.password for each in identities}
    body = answer.text if answer.json is None else answer.json
    for secret in find_secrets(body, answer.sent_body.decode(errors="replace"), others):
        if facts.marker not in secret.value:
            yield secret._replace(certain=secret.certain or secret.value in passwords)
    if attempt.request.method == "GET":
        yield from _tokens_of_other_users(facts, attempt)


def _tokens_of(identity: Identity) -> set[str]:
    """With any key that it sends in a header, but for a CSRF token."""
    names = (name for name in identity.headers if is_secret_name(name) and "srf" not in name.lower())
    keys = (identity.headers[name].rpartition(" ")[2] for name in names)
    return {token for token in (identity.token, *keys) if len(token) >= _SHORTEST_TOKEN}


def _tokens_of_other_users(facts: Facts, attempt: Attempt) -> Iterator[Secret]:
    """A credential in the record of a user who is not the caller."""
    caller, is_signed_in = facts.callers[attempt.identity], attempt.identity in facts.callers
    if resource_of(attempt.endpoint.path) in INVITATIONS:
        return  # whoever may invite must be able to pass the token on
    is_about_users = resource_of(attempt.endpoint.path) in facts.callers.resources
    for record in records(attempt.answer.json):
        login = record.get("email") or record.get("username")
        name = login or (record.get("id") if is_about_users else None)
        if not name or (is_signed_in and (caller.has_id(name) or not caller.ids)):
            continue
        if is_signed_in and not login and not any(map(looks_like_an_id, caller.ids.values())):
            continue  # the ID may be the caller's own
        is_known_user = facts.callers.who(login) is not None
        for field, value in record.items():
            is_credential = bool(TOKEN_FIELD.fullmatch(snake(field)))
            is_token = is_credential or (is_about_users and OTHER_TOKEN_FIELD.fullmatch(snake(field)))
            if is_token and isinstance(value, str) and len(value) >= 8 and not _MASKED.fullmatch(value):
                is_certain = is_known_user and is_credential and snake(field) != "token"
                yield Secret("another user's token", field, value, is_certain)
