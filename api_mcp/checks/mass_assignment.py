"""A field such as role or owner, not in the declared body, is stored when sent."""

import re
from dataclasses import dataclass, replace
from typing import Any

from api_mcp.cases.schemas import alternatives, writable_fields
from api_mcp.checks.bodies import Row, rows, unwrap
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.names import is_own_page, made_by
from api_mcp.checks.owners import is_owner_field
from api_mcp.checks.people import PERSON_NOUNS
from api_mcp.checks.stored import Stored, store
from api_mcp.checks.trial import Trial, is_settled
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity, Request
from api_mcp.words import snake, squashed, words
from detectors.model import JSON, Endpoint

_PURPOSE = "is a field that the body does not declare stored?"
_MAX_SINGLE_TRIES = 3
_MAX_SAMPLES = 200
_ODD_INCREMENT = 7919
"""Gives an amount that no rule of the server's would arrive at."""
_GRANT = re.compile(r"(user_)?roles?|permissions")
_AUTHORITY = re.compile(
    rf"{_GRANT.pattern}|(is_)?(admin|staff|superuser|moderator|(\w+_)?verified|approved|paid|premium"
    r"|trusted|vip)"
)
_WORTH = re.compile(
    r"balance|credits?|points|discount|price|total|amount|plan|tier|grade|(payment_)?status|(is_)?featured"
)


@dataclass
class Assignment(Trial):
    check = "mass-assignment"
    control: Attempt
    """The same write without the extra fields."""
    usual: Row
    """What the control stored."""
    extra: Row
    stored: Stored | None

    @property
    def kept(self) -> list[str]:
        record = _outcome(self.attempt, self.stored)
        return [name for name, sent in self.extra.items() if record.get(name) == sent != self.usual.get(name)]

    def judge(self, facts: Facts) -> Fault | None:
        caller = self.attempt.identity
        if not self.kept:
            return None
        is_forbidden = not all(map(self._may_be_an_input, self.kept))
        names = ", ".join(f"`{name}`" for name in self.kept)
        fate = "reading the object back shows what was sent" if self.stored else "the answer repeats what was sent"
        return self.fault(
            {
                "the extra fields are sent": self.attempt,
                "the object read back": self.stored.read if self.stored else None,
                "control: the usual values": self.control,
            },
            confirmed=self.stored is not None and is_forbidden and not facts.is_administrator(caller),
            title=f"The caller can set {names}",
            expected=f"The server decides {names}: the request's body declares no such field.",
            observed=f"{caller.name} sent {names} and was answered {self.attempt.answer.status}; {fate}.",
        )

    def _may_be_an_input(self, name: str) -> bool:
        """With no declared body, the scan may have missed a price, or the role that an invitation is meant to take."""
        if self.endpoint.body is not None and self.endpoint.body.declared:
            return False
        is_a_grant = bool(_GRANT.fullmatch(snake(name))) and not _is_about_an_account(self.endpoint)
        return is_a_grant or bool(_WORTH.fullmatch(snake(name)))


def _is_about_an_account(endpoint: Endpoint) -> bool:
    return made_by(endpoint.path) in PERSON_NOUNS or is_own_page(endpoint.path) or "me" in words(endpoint.path)[-1:]


def _outcome(attempt: Attempt, stored: Stored | None) -> Row:
    if not attempt.answer.served:
        return {}
    return stored.record if stored and stored.record else unwrap(attempt.answer.json)


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    if facts.survey.session.gate.kind(endpoint) == "setting":
        return await _promote_own_user(facts, endpoint)
    working = _least_capable_write(facts, endpoint)
    if working is None or not (names := _fields_to_try(facts, working, unwrap(working.answer.json))):
        return []
    # Only a fresh object shows the defaults. Sending a field its default value would prove nothing.
    control, stored = await store(facts, endpoint, working.identity, {}, "control: without extra fields", names)
    if control is None or not control.answer.served:
        return []
    usual = _outcome(control, stored)
    extra = _fields_to_try(facts, control, usual)
    # All at once; if the server balks, one of them may still get through alone.
    singles = [{name: extra[name]} for name in list(extra)[:_MAX_SINGLE_TRIES] if len(extra) > 1]
    trials: list[Trial] = []
    for fields in filter(None, (extra, *singles)):
        attempt, stored = await store(facts, endpoint, control.identity, fields, _PURPOSE)
        if attempt is None or not is_settled(attempt):
            break
        trial = Assignment(attempt, control, usual, fields, stored)
        trials = [trial]
        if trial.kept or (attempt.answer.served and fields is extra):
            break
    return trials


async def _promote_own_user(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    """An edit of the caller's account is tried only as a user that the run registered, and is undone."""
    survey, reader, working = facts.survey, _account_reader(facts, endpoint), facts.attempts.working(endpoint)
    if reader is None or working is None or not isinstance(working.request.body, dict):
        return []
    if (user := await survey.throwaway_user()) is None:
        return []
    before = await survey.send(Request(reader), user, "control: the account as it is", valid=False)
    usual = unwrap(before.answer.json) if before.answer.served else {}
    extra = {name: value for name, value in _fields_to_try(facts, working, usual).items() if name in usual}
    unchanged = {name: usual.get(name, value) for name, value in working.request.body.items()}
    if not extra:
        return []
    attempt = await survey.send(replace(working.request, body=unchanged | extra), user, _PURPOSE, valid=False)
    after = await survey.send(Request(reader), user, "control: the account afterwards", valid=False)
    trial = Assignment(attempt, before, usual, extra, Stored(after, unwrap(after.answer.json)))
    if trial.kept:
        undoing = unchanged | {name: usual[name] for name in trial.kept}
        await survey.send(replace(working.request, body=undoing), user, "undo the change", valid=False)
    return [trial] if is_settled(attempt) and after.answer.served else []


def _account_reader(facts: Facts, edit: Endpoint) -> Endpoint | None:
    """What shows the edited account: `/users/me`, also for `/users/updateMe` and `/users/me/update`."""
    parent, _, last = edit.path.rstrip("/").rpartition("/")
    paths = [edit.path]
    if words(last)[:1] in (("update",), ("edit",)):
        paths.append("/".join([parent, *words(last)[1:]]))
    return next(filter(None, (facts.reader_at(path) for path in paths if is_own_page(path))), None)


def _least_capable_write(facts: Facts, endpoint: Endpoint) -> Attempt | None:
    is_on_an_object = endpoint.method == "POST" or (endpoint.method in ("PUT", "PATCH") and "{" in endpoint.path)
    callers = (*reversed(facts.survey.identities), facts.survey.anonymous)
    for caller in callers if is_on_an_object else ():
        attempt = facts.attempts.working(endpoint, caller)
        if attempt and isinstance(attempt.request.body, dict) and attempt.request.media_type == JSON:
            is_own = endpoint.method != "POST" or facts.survey.session.gate.kind(endpoint) == "create"
            return attempt if is_own else None
    return None


def _fields_to_try(facts: Facts, control: Attempt, made: Row) -> Row:
    """The telling fields that such objects have and the body does not, each with a value that it would not get."""
    endpoint, definitions = control.endpoint, facts.survey.inventory.definitions
    variants = alternatives(endpoint.body.schema, definitions) if endpoint.body else []
    inputs = {squashed(name) for variant in variants for name in writable_fields(variant, definitions)}
    inputs |= {squashed(name) for name in (*control.request.body, *control.request.path_values)}
    samples = _samples(facts, endpoint)
    # An administrator is meant to set a status or a price, but not to write under another's name.
    is_an_account = _is_about_an_account(endpoint)
    only_owners = facts.is_administrator(control.identity) and not is_an_account
    usual = {name: value for sample in reversed(samples) for name, value in sample.items()}
    if is_an_account:
        usual = {"role": "user", "is_admin": False, "isAdmin": False, "admin": False} | usual
    tried = {
        name: _unusual_value(facts, control, name, value, samples)
        for name, value in (usual | made).items()
        if squashed(name) not in inputs and (not only_owners or is_owner_field(name))
    }
    return {name: value for name, value in tried.items() if value is not None}


def _samples(facts: Facts, endpoint: Endpoint) -> list[Row]:
    reads = facts.reads_by_noun.get(made_by(endpoint.path), [])[:_MAX_SAMPLES]
    return [row for read in reads for row in rows(read.answer.json) or [unwrap(read.answer.json)]][:_MAX_SAMPLES]


def _unusual_value(facts: Facts, control: Attempt, name: str, usual: Any, samples: list[Row]) -> Any:
    names_an_account = snake(name) == "account_id" and "account" in facts.user_nouns
    if names_an_account or is_owner_field(name, control.identity.role):
        return _another_owner(facts, control.identity, usual)
    is_authority = bool(_AUTHORITY.fullmatch(snake(name)))
    if not is_authority and not _WORTH.fullmatch(snake(name)):
        return None
    if isinstance(usual, bool):
        return None if usual else True
    if isinstance(usual, int | float):
        return int(not usual) if is_authority else usual + _ODD_INCREMENT
    seen = next((sample[name] for sample in samples if sample.get(name) not in (usual, None)), None)
    if seen is None and is_authority and usual != "admin":
        return ["admin"] if isinstance(usual, list) else "admin"
    if seen is None and snake(name).endswith("status") and isinstance(usual, str):
        return "APPROVED" if usual.isupper() else "approved"
    return seen


def _another_owner(facts: Facts, caller: Identity, usual: Any) -> Any:
    """None unless the server fills the field with the caller."""
    if isinstance(usual, dict):
        other = _another_owner(facts, caller, usual.get("id"))
        return None if other is None else usual | {"id": other}
    if caller not in facts.people or not facts.people[caller].is_called(usual):
        return None
    others = (person.counterpart(usual) for each, person in reversed(facts.people.items()) if each is not caller)
    return next((other for other in others if other is not None), None)
