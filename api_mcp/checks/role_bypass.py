"""A role that the guard, the config or the neighbouring routes exclude gets the permitted role's answer."""

from dataclasses import dataclass, replace
from itertools import islice

from api_mcp.checks.denied import DeniedTrial, try_as
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.stored import write_as
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive, is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.hints import is_about_the_caller, is_catalogue, is_marked_shared
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.objects import objects_of, record_of, rows_of
from api_mcp.knowledge.resources import collection_above, is_item_route, resource_of
from api_mcp.lexicon.privacy import PERSONAL_MARK
from api_mcp.lexicon.roles import standing
from api_mcp.policy.expectations import Expectation, guard_key
from detectors.model import Endpoint

_MAX_OBJECTS = 3
_WRITES = ("create", "change", "action", "wipe")
_REFUSED_FOR_EACH_WRITE = 2
_SHARED_SETTING = Expectation("denied", "this setting also holds for the top role", "siblings")
"""It stands only if that role then reads what the caller wrote."""
_WRITE_BY_A_VIEWER = Expectation("denied", "it is refused nearly every other write", "siblings")
"""It stands only if the whole run bears that out."""
_OWN = "is this caller turned away from its own?"


class RoleBypass(DeniedTrial):
    check = "role-bypass"

    def judge(self, facts: Facts) -> Fault | None:
        caller = self.attempt.identity
        expectation = _expectation(facts, self.endpoint, caller)
        if expectation.access != "denied" or not self.got_through:
            return None
        is_own = expectation.source != "config" and self.is_about_the_caller(facts)
        is_partial = (self.control is not None and not self.is_proven) or rows_of(self.attempt.answer) == []
        # Any user may comment on an object, even where only staff may change it.
        is_a_contribution = (
            self.endpoint.method == "POST" and "{" in self.endpoint.path and is_catalogue(self.endpoint.path)
        )
        is_open = facts.attempts.working(self.endpoint, facts.anonymous) is not None
        if expectation.source == "siblings" and (is_own or is_partial or is_a_contribution or is_open):
            return None
        is_read_by_the_top = self.control is not None and facts.has_top_role(self.control.identity)
        if expectation is _SHARED_SETTING and not (self.changed_existing_data and is_read_by_the_top):
            return None
        if expectation is _WRITE_BY_A_VIEWER and not facts.once(_is_a_read_only_role, caller.role):
            return None
        guard, contradiction = self.endpoint.guard, self._contradiction(facts)
        is_weak = expectation is _SHARED_SETTING or (
            expectation.source == "siblings" and facts.kind(self.endpoint) == "create"
        )
        is_one_fault = expectation.source == "guard" and not facts.expectations.refuses(guard, caller.role)
        return self.fault(
            self.evidence | {f"control: {caller.role} is refused it at another route": contradiction},
            confirmed=self.is_proven and not is_own and (expectation.stated or contradiction is not None),
            severity="medium" if is_weak else None,
            cause=guard_key(guard) if is_one_fault else "",
            title="Served to a role that should be turned away",
            expected=f"The role {caller.role} is turned away, because {expectation.basis}.",
            observed=self.observed,
            guard=expectation.guard,
        )

    def is_about_the_caller(self, facts: Facts) -> bool:
        """Many role guards also let users at their own account and objects."""
        caller, owners = self.attempt.identity, facts.owners
        named = owners.in_path(self.attempt.request)
        if self.write or not named:
            return False
        shown = objects_of(self.attempt.answer)
        return owners.is_own(caller, named[-1], self.attempt.answer) or (
            bool(shown) and all(owners.owns(caller, row) for row in shown)
        )

    def _contradiction(self, facts: Facts) -> Attempt | None:
        """It changed or deleted what the same path lets its role not even read or edit."""
        # A PATCH or a POST may be open for some fields where a PUT of the whole is not.
        methods = ("GET",) if self.endpoint.method in ("PATCH", "POST") else ("GET", "PUT", "PATCH")
        endpoints = facts.endpoints_at(self.endpoint.path, *methods)
        return self.refusal_at(facts, endpoints) if self.changed_existing_data else None


def _expectation(facts: Facts, endpoint: Endpoint, caller: Identity) -> Expectation:
    """For a write of which nothing is stated, what the role's other answers suggest."""
    expectation, guard, kind = facts.expects(endpoint, caller), endpoint.guard, facts.kind(endpoint)
    if expectation.access == "denied" or expectation.source == "config" or guard.roles:
        return expectation
    is_a_change = kind == "setting" or (kind == "change" and is_item_route(endpoint.path))
    reader = facts.reader_at(endpoint.path) if is_a_change else None
    if reader and (cell := facts.access.cell(reader, caller.role)).level == "none" and cell.control:
        return Expectation("denied", f"{reader.key} does not even let it read this", "siblings")
    if is_about_the_caller(endpoint.path) or PERSONAL_MARK.search(resource_of(endpoint.path)):
        return expectation
    if (
        reader
        and kind == "setting"
        and not facts.has_top_role(caller)
        and any(map(facts.has_top_role, facts.identities))
    ):
        return _SHARED_SETTING
    # A customer is refused most of a shop's writes too, and still places orders. A viewer is meant to add nothing.
    is_a_viewer = standing(caller.role, ["user"]) == "below" and guard.access != "public" and not guard.permissions
    return (
        _WRITE_BY_A_VIEWER
        if is_a_viewer and kind in _WRITES and facts.attempts.working(endpoint, caller)
        else expectation
    )


def _is_a_read_only_role(facts: Facts, role: str) -> bool:
    cells = [facts.access.cell(each, role) for each in facts.endpoints if facts.kind(each) in _WRITES]
    refused = sum(cell.level == "none" and cell.control is not None for cell in cells)
    return refused >= _REFUSED_FOR_EACH_WRITE * max(sum(cell.served is not None for cell in cells), 2)


class OwnObjectBypass(RoleBypass):
    def is_about_the_caller(self, facts: Facts) -> bool:
        return True


@dataclass
class RefusedInTheListing(Trial):
    """The role may not list such objects, and is served them one by one."""

    check = "role-bypass"
    refusal: Attempt

    @property
    def shows_a_fix(self) -> bool:
        return False

    def judge(self, facts: Facts) -> Fault:
        caller, listing = self.attempt.identity, self.refusal.endpoint.key
        return self.fault(
            {f"{caller.name} is served one": self.attempt, "control: the listing is refused": self.refusal},
            # Whoever is given an object's address may be meant to open it.
            confirmed=False,
            title="Served to a role that should be turned away",
            expected=f"The role {caller.role} is turned away, because {listing} turns it away.",
            observed=f"{caller.name} was answered {self.attempt.answer.status} with all that the listing shows of it.",
        )


def _refused_in_the_listing(facts: Facts, endpoint: Endpoint, caller: Identity) -> Trial | None:
    read = (
        facts.attempts.working(endpoint, caller) if endpoint.method == "GET" and is_item_route(endpoint.path) else None
    )
    listing = facts.reader_at(collection_above(endpoint.path)) if read else None
    cell = facts.access.cell(listing, caller.role) if listing else None
    if read is None or cell is None or cell.level != "none" or cell.refused is None or cell.control is None:
        return None
    item, record = facts.owners.innermost(read.request), record_of(read.answer)
    row = item.row_in(rows_of(cell.control.answer) or ())
    is_open = facts.attempts.working(endpoint, facts.anonymous) or facts.expects(endpoint, caller).source == "config"
    has_a_right = (
        facts.owners.is_own(caller, item) or item.is_listed_to(caller, nested=True) or is_marked_shared(record)
    )
    is_whole = row is not None and row.keys() <= record.keys()
    return RefusedInTheListing(read, cell.refused) if is_whole and not (is_open or has_a_right) else None


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    trials: list[Trial] = []
    # The second user of a role is the less likely to own what the first one's requests name.
    for caller in {identity.role: identity for identity in facts.identities}.values():
        is_denied = _expectation(facts, endpoint, caller).access == "denied"
        if is_denied and (gathered := await try_as(facts, endpoint, caller)):
            trial = RoleBypass(*gathered)
            trials.append(await _on_own_object(facts, trial) or await _on_anothers_object(facts, trial))
        elif listed := _refused_in_the_listing(facts, endpoint, caller):
            trials.append(listed)
        elif not facts.attempts.working(endpoint, caller) and facts.attempts.working(endpoint):
            await _try_own(facts, endpoint, caller)
    return trials


async def _on_own_object(facts: Facts, trial: RoleBypass) -> RoleBypass | None:
    """A refusal may be about the object alone, and leave an employee free to approve their own request."""
    caller = trial.attempt.identity
    if not is_denial(trial.attempt.answer) or trial.got_through or facts.attempts.working(trial.endpoint, caller):
        return None
    own = await _try_own(facts, trial.endpoint, caller)
    return own if own and own.got_through and _expectation(facts, trial.endpoint, caller).source != "siblings" else None


async def _try_own(facts: Facts, endpoint: Endpoint, caller: Identity) -> RoleBypass | None:
    """A refusal where the caller is no member says nothing of what its role may do, so it is tried where it is one."""
    control = facts.attempts.working(endpoint)
    is_unsettled = facts.access.cell(endpoint, caller.role).level != "none" or any(
        each.answer.meaning == "missing" for each in facts.attempts.of(endpoint, caller)
    )
    if control is None or not control.request.path_values or not is_unsettled:
        return None
    if facts.only_reads(endpoint):
        values = next(facts.addresses(endpoint, caller), None)
        read = await facts.ask(replace(control.request, path_values=values), caller, _OWN) if values else None
        return OwnObjectBypass(read, None, None) if read and read.worked else None
    request = await facts.own_request(endpoint, caller)
    is_own = request is not None and facts.target_of(request) is not None
    write = await write_as(facts, request, caller, _OWN, caller) if request and is_own else None
    return OwnObjectBypass(write.attempt, control, write) if write and write.took_effect else None


async def _on_anothers_object(facts: Facts, trial: RoleBypass) -> RoleBypass:
    """The caller may have a right to the first object that the scan cannot see, so a second one is tried."""
    first = trial.control
    if first is None or trial.write or not trial.got_through or not first.request.path_values:
        return trial
    caller = trial.attempt.identity
    others = (each for each in facts.addresses(first.endpoint, first.identity) if each != first.request.path_values)
    for values in islice(others, _MAX_OBJECTS):
        control = await facts.ask(replace(first.request, path_values=values), first.identity, "control: another one")
        attempt = await facts.ask(control.request, caller, "is this caller turned away from another's object?")
        if control.worked and is_conclusive(attempt):
            other = RoleBypass(attempt, control, None)
            if attempt.answer.meaning == "refused" or (other.got_through and not other.is_about_the_caller(facts)):
                return other
    return trial
