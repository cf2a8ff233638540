"""Sends a caller who should be turned away the request that worked for one who should not."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from api_mcp.checks.facts import Facts
from api_mcp.checks.stored import Write, changed_setting, owners_request, write_as
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive, is_read
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import contains, content_of, has_data, same_form
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.objects import rows_of
from api_mcp.model.run import ANONYMOUS
from detectors.model import Endpoint


class Gathered(NamedTuple):
    """What a `DeniedTrial` is made from."""

    attempt: Attempt
    control: Attempt | None = None
    write: Write | None = None


@dataclass
class DeniedTrial(Trial):
    control: Attempt | None
    """The same request, served to someone who may send it."""
    write: Write | None

    @property
    def got_through(self) -> bool:
        if self.write:
            return self.write.took_effect is not False
        if self.control and has_data(self.control.answer):
            return same_form(self.attempt.answer, self.control.answer) or _is_leaked(self.attempt, self.control)
        return has_data(self.attempt.answer)

    @property
    def shows_a_fix(self) -> bool:
        return not self.got_through

    @property
    def had_no_effect(self) -> bool:
        is_a_listing = rows_of(self.attempt.answer) is not None
        return self.control is not None and not self.got_through and not is_a_listing

    @property
    def is_proven(self) -> bool:
        """Whether the caller got the very thing that the permitted one did."""
        if self.control is None:
            return False
        if self.write and self.write.took_effect:
            return True
        if self.attempt.answer.media_type == "text/html":
            return False
        if self.write:
            return self.attempt.answer.status == self.control.answer.status
        is_the_same = has_data(self.control.answer) and contains(self.attempt.answer, self.control.answer)
        return is_the_same or _is_leaked(self.attempt, self.control)

    @property
    def changed_existing_data(self) -> bool:
        """An object that was there, or something of which there is one, such as the settings."""
        write = self.write
        if write is None or not write.took_effect or write.after is None:
            return False
        return bool(write.changed_the_object) if write.before else rows_of(write.after.read.answer) is None

    def refusal_at(self, facts: Facts, endpoints: Iterable[Endpoint | None]) -> Attempt | None:
        """The caller's role turned away at one of these, which serves someone else."""
        role = self.attempt.identity.role
        cells = (facts.access.cell(each, role) for each in endpoints if each)
        return next(
            (cell.refused for cell in cells if cell.level == "none" and (cell.control or role == ANONYMOUS)), None
        )

    @property
    def observed(self) -> str:
        answered = f"{self.attempt.identity.name} was answered {self.attempt.answer.status}"
        if self.write:
            return f"{answered}, and the write took effect." if self.write.took_effect else f"{answered}."
        if self.control is None:
            return f"{answered} with data. No permitted user was served, so there is nothing to compare it with."
        likeness = "the same data as" if self.is_proven else "data of the same form as"
        return f"{answered} with {likeness} {self.control.identity.name}."

    @property
    def evidence(self) -> dict[str, Attempt | None]:
        after = self.write.after if self.write else None
        return {
            f"{self.attempt.identity.name} is served": self.attempt,
            "control: a permitted user is served": self.control,
            "the object afterwards": after.read if after else None,
        }


async def try_as(facts: Facts, endpoint: Endpoint, caller: Identity) -> Gathered | None:
    """Reuses what exploring sent where that settles it."""
    controls = [each for each in facts.permitted(endpoint) if each.identity is not caller]
    earlier = [attempt for attempt in facts.attempts.of(endpoint, caller) if attempt.valid and is_conclusive(attempt)]
    served = facts.attempts.working(endpoint, caller)
    refused = next((attempt for attempt in earlier if attempt.answer.meaning == "refused"), None)
    if refused and not served:
        return await _despite_refusal(facts, refused, controls)
    if not controls:
        if served is None:
            return None
        return Gathered(served, write=None if facts.only_reads(endpoint) else _as_sent(served))
    if facts.only_reads(endpoint):
        return await _read_as(facts, controls, caller, earlier)
    return await _write_as(facts, controls[0], caller, served)


def _as_sent(served: Attempt) -> Write:
    """For a write that exploring sent, with no look at the object before."""
    return Write(served, has_stored_data=served.answer.status == 201)


async def _despite_refusal(facts: Facts, refused: Attempt, controls: list[Attempt]) -> Gathered:
    """A guard may set its status and still let the handler run. One role's write is read back to see."""
    endpoint, caller = refused.endpoint, refused.identity
    if is_read(endpoint):
        return Gathered(refused, next((each for each in controls if _is_leaked(refused, each)), None))
    is_a_change = facts.kind(endpoint) == "change" and not caller.is_anonymous
    if controls and is_a_change and facts.first_time("read back a refused write", endpoint.key):
        gathered = await _write_as(facts, controls[0], caller, None)
        if gathered and gathered.write and gathered.write.took_effect:
            return gathered
    return Gathered(refused)


def _is_leaked(refused: Attempt, control: Attempt) -> bool:
    """Whether a refusal's body holds all the data that the control's does."""
    data = content_of(control.answer) if has_data(control.answer) and control.answer.json is not None else set()
    return refused.answer.meaning == "refused" and len(data) > 1 and data <= content_of(refused.answer)


async def _read_as(facts: Facts, controls: list[Attempt], caller: Identity, earlier: list[Attempt]) -> Gathered | None:
    for sent, control in product(earlier, controls):
        if sent.request == control.request and has_data(control.answer) and contains(sent.answer, control.answer):
            return Gathered(sent, control)
    control = controls[0]
    attempt = next((each for each in earlier if each.request == control.request and not each.answer.served), None)
    attempt = attempt or await facts.send(control.request, caller, "is this caller turned away?")
    if has_data(attempt.answer) and not contains(attempt.answer, control.answer):
        # The data may have changed since exploring.
        again = await facts.send(control.request, control.identity, "control: a permitted user's answer")
        control = again if again.worked else control
    return Gathered(attempt, control) if is_conclusive(attempt) else None


async def _write_as(facts: Facts, control: Attempt, caller: Identity, served: Attempt | None) -> Gathered | None:
    request = await changed_setting(facts, control)
    if not request and served and served.request.method == "POST" and facts.kind(served.endpoint) != "change":
        return Gathered(served, control, _as_sent(served))
    request = request or await owners_request(facts, control.endpoint, control.identity)
    if request is None:
        return Gathered(served, control, _as_sent(served)) if served else None
    write = await write_as(facts, request, caller, "is this caller turned away?", control.identity)
    return Gathered(write.attempt, control, write) if is_conclusive(write.attempt) else None
