"""A field that the server otherwise sets, and the body does not declare, is stored when sent. See also `own_rights`."""

from dataclasses import dataclass, replace
from typing import Any

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.stored import Stored, store
from api_mcp.checks.trial import Trial, quoted
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import is_timestamp, is_unique
from api_mcp.knowledge.documents import Row, identifiers
from api_mcp.knowledge.hints import is_own_page
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.objects import objects_of, record_of
from api_mcp.knowledge.owners import is_reference_field
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon.users import ADMIN_FLAG, ROLE_FIELD, STANDING_FIELD, USUAL_RIGHTS, WORTH_FIELD
from api_mcp.words import snake, squashed
from detectors.model import JSON, Endpoint

_PURPOSE = "is a field that the body does not declare stored?"
_MAX_SINGLE_TRIES = 3
_MAX_SAMPLES = 200
_ODD_INCREMENT = 7919
"""Gives an amount that no rule of the server's would arrive at."""


def gives_rights(name: str) -> bool:
    return any(pattern.fullmatch(snake(name)) for pattern in (ADMIN_FLAG, ROLE_FIELD, STANDING_FIELD))


def _is_hinted(name: str) -> bool:
    return gives_rights(name) or bool(WORTH_FIELD.fullmatch(snake(name)))


@dataclass
class Assignment(Trial):
    check = "mass-assignment"
    control: Attempt
    """The same write without the extra fields."""
    usual: Row
    """What the control stored."""
    extra: Row
    stored: Stored | None
    ignores_some_fields: bool = False
    """The server ignored some of the fields, so it may have a list of inputs that the scan has missed."""

    @property
    def kept(self) -> list[str]:
        record = _outcome(self.attempt, self.stored)
        return [name for name, sent in self.extra.items() if record.get(name) == sent != self.usual.get(name)]

    def judge(self, facts: Facts) -> Fault | None:
        caller = self.attempt.identity
        if not self.kept:
            return None
        is_sensitive = any(_is_sensitive(facts, name) for name in self.kept)
        is_by_the_top = facts.has_top_role(caller)
        fate = "reading the object back shows what was sent" if self.stored else "the answer repeats what was sent"
        return self.fault(
            {
                "the extra fields are sent": self.attempt,
                "the object read back": self.stored.read if self.stored else None,
                "control: the usual values": self.control,
            },
            confirmed=self.stored is not None
            and not is_by_the_top
            and any(self._is_server_controlled(facts, name) for name in self.kept),
            severity="low" if is_by_the_top else None if is_sensitive else "medium",
            cause="only an administrator could try" if is_by_the_top else "",
            title=f"The caller can set {quoted(self.kept)}",
            expected=f"The server decides {quoted(self.kept)}: the request's body declares no such field.",
            observed=f"{caller.name} sent {quoted(self.kept)} and was answered {self.attempt.answer.status}; {fate}.",
        )

    def _is_server_controlled(self, facts: Facts, name: str) -> bool:
        """With no declared body, the scan may have missed a price, or the role that an invitation is meant to take."""
        is_declared = self.endpoint.body is not None and self.endpoint.body.declared
        if _is_owner(facts, name) or (is_declared and (_is_hinted(name) or not self.ignores_some_fields)):
            return True
        return gives_rights(name) and (
            _is_about_an_account(facts, self.endpoint) or not ROLE_FIELD.fullmatch(snake(name))
        )


def _is_owner(facts: Facts, name: str) -> bool:
    return facts.owners.is_owner_field(name) or facts.owners.is_owner_field(f"{name}.id")


def _is_sensitive(facts: Facts, name: str) -> bool:
    return _is_hinted(name) or _is_owner(facts, name)


def _is_about_an_account(facts: Facts, endpoint: Endpoint) -> bool:
    resources = facts.resources_of(endpoint)
    return (
        endpoint.behavior.adds_user or not resources.isdisjoint(facts.callers.resources) or is_own_page(endpoint.path)
    )


def _outcome(attempt: Attempt, stored: Stored | None) -> Row:
    if not attempt.answer.served:
        return {}
    return stored.record if stored and stored.record else record_of(attempt.answer)


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    working = _least_capable_write(facts, endpoint)
    if working is None or not (names := _fields_to_try(facts, working, record_of(working.answer))):
        return []
    # Only a fresh object shows the defaults. Sending a field its default value would prove nothing.
    control, stored = await store(facts, endpoint, working.identity, {}, "control: without extra fields", names)
    if control is None or not control.answer.served:
        return []
    usual = _outcome(control, stored)
    extra = _fields_to_try(facts, control, usual)
    # All at once; if the server rejects that, one of them may still get through alone.
    likeliest = sorted(extra, key=lambda name: not _is_sensitive(facts, name))
    singles = [{name: extra[name]} for name in likeliest[:_MAX_SINGLE_TRIES] if len(extra) > 1]
    trial = None
    for fields in filter(None, (extra, *singles)):
        attempt, stored = await store(facts, endpoint, control.identity, fields, _PURPOSE)
        if attempt and attempt.answer.meaning == "withheld":
            continue  # for a field that names an existing object; the others may be sent
        if attempt is None or not is_conclusive(attempt):
            break
        trial = Assignment(attempt, control, usual, fields, stored)
        if trial.kept or (attempt.answer.served and fields is extra):
            break
    return [await _without_inputs(facts, trial)] if trial else []


async def _without_inputs(facts: Facts, trial: Assignment) -> Assignment:
    """If the server rejects a field of the wrong type, it knows that field as an input, which the scan has missed."""
    plain = [name for name in trial.kept if not _is_sensitive(facts, name)]
    kept = {name: trial.extra[name] for name in trial.kept if name not in plain}
    for name in plain[:_MAX_SINGLE_TRIES] if trial.stored and not kept else ():
        wrong, caller = {name: {"not": "its type"}}, trial.attempt.identity
        attempt, _ = await store(facts, trial.endpoint, caller, wrong, "control: is the field validated?")
        kept |= {name: trial.extra[name]} if attempt and attempt.answer.meaning != "invalid" else {}
    ignores_some_fields = any(not _is_sensitive(facts, name) for name in trial.extra.keys() - set(trial.kept))
    return replace(trial, extra=kept, ignores_some_fields=ignores_some_fields)


def _least_capable_write(facts: Facts, endpoint: Endpoint) -> Attempt | None:
    is_on_an_object = facts.kind(endpoint) == "create" or (endpoint.method in ("PUT", "PATCH") and "{" in endpoint.path)
    for caller in (*reversed(facts.identities), facts.anonymous) if is_on_an_object else ():
        attempt = facts.attempts.working(endpoint, caller)
        if attempt and isinstance(attempt.request.body, dict) and attempt.request.media_type == JSON:
            return attempt
    return None


def _fields_to_try(facts: Facts, control: Attempt, made: Row) -> Row:
    """The fields that such objects have and the body does not, each with a value that it would not get."""
    endpoint, caller = control.endpoint, control.identity
    inputs = {*facts.inputs_of(endpoint), *map(squashed, (*control.request.body, *control.request.path_values))}
    reads = facts.reads_about(facts.resources_of(endpoint))[:_MAX_SAMPLES]
    samples = [row for read in reads for row in objects_of(read.answer)][:_MAX_SAMPLES]
    is_an_account = _is_about_an_account(facts, endpoint)
    usual = (USUAL_RIGHTS if is_an_account else {}) | {
        name: value for sample in reversed(samples) for name, value in sample.items()
    }
    # A field with no suggestive name counts if the source's own model leaves it out, and no other write takes it.
    is_exact = endpoint.body is not None and endpoint.body.declared and "source" in endpoint.origins
    taken = {
        name
        for each in facts.endpoints_about(resource_of(endpoint.path), "POST", "PUT", "PATCH")
        for name in facts.inputs_of(each)
    }
    tried = {}
    for name, value in (usual | made).items():
        if squashed(name) in inputs or name in identifiers(made, resource_of(endpoint.path)):
            continue
        if _is_owner(facts, name):
            tried[name] = _another_owner(facts, caller, name, value)
        elif facts.has_top_role(caller) and not is_an_account:
            continue  # an administrator is meant to set a status or a price, but not to write under another's name
        elif _is_hinted(name) or (
            is_exact and squashed(name) not in taken and made.get(name) is not None and _is_plain(name, value)
        ):
            tried[name] = unusual_value(name, value, samples)
    return {name: value for name, value in tried.items() if value is not None}


def _is_plain(name: str, value: Any) -> bool:
    """Not a reference, which could tie the object to an existing one."""
    return isinstance(value, str | int | float) and not (
        is_reference_field(name) or is_unique(value) or is_timestamp(value)
    )


def unusual_value(name: str, usual: Any, samples: list[Row]) -> Any:
    if isinstance(usual, bool):
        return None if usual else True
    if isinstance(usual, int | float):
        return int(not usual) if gives_rights(name) else usual + _ODD_INCREMENT
    seen = next((sample[name] for sample in samples if sample.get(name) not in (usual, None)), None)
    if seen is None and gives_rights(name) and usual != "admin":
        return ["admin"] if isinstance(usual, list) else "admin"
    if seen is None and snake(name).endswith("status") and isinstance(usual, str):
        return "APPROVED" if usual.isupper() else "approved"
    return seen


def _another_owner(facts: Facts, caller: Identity, name: str, usual: Any) -> Any:
    """None unless the server fills the field with the caller."""
    if isinstance(usual, dict):
        other = _another_owner(facts, caller, f"{name}.id", usual.get("id"))
        return None if other is None else usual | {"id": other}
    own = facts.owners.owner_value(name, caller)
    values = (facts.owners.owner_value(name, each) for each in reversed(facts.identities))
    other = next((each for each in values if each not in (None, own)), None) if own == str(usual).lower() else None
    return int(other) if other and isinstance(usual, int) and other.isdecimal() else other
