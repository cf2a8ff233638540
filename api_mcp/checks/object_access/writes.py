"""A write that changes, deletes or adds to another user's object."""

from dataclasses import dataclass, replace

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.object_access.common import (
    Assessment,
    ObjectAccessTrial,
    as_sent_by,
    callers_to_try,
    foreign_reference,
    is_confirmed,
    naming_objects_of,
    with_foreign_children,
    witnesses,
)
from api_mcp.checks.object_access.hiding import aimed_at_a_hidden_one
from api_mcp.checks.stored import Write, owners_request, subject_of, write_as
from api_mcp.checks.trial import Trial
from api_mcp.checks.visibility import Visibility, copy_in, examine, examine_parent
from api_mcp.knowledge.access import is_conclusive, is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import content_of, has_data, unknown_like
from api_mcp.knowledge.hints import is_marked_shared, is_public_by_custom
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import record_of, values_in_path
from api_mcp.knowledge.resources import is_item_route, resource_of
from api_mcp.lexicon.privacy import PERSONAL_MARK
from detectors.model import Endpoint

_PURPOSE = "can another user's object be changed?"


@dataclass
class ForeignChange(ObjectAccessTrial):
    write: Write
    is_disclosed: bool = False
    """The answer holds the object's text."""
    unknown_key: Attempt | None = None
    """For a write whose effect no read shows: the same with a made-up key."""

    @property
    def looks_the_key_up(self) -> bool:
        """The handler found the other user's object, and went ahead with it."""
        return self.unknown_key is not None and self.unknown_key.answer.meaning in ("missing", "invalid", "refused")

    def only_refers(self, facts: Facts) -> bool:
        """The key stands beside the path, and nothing shows that the object was touched or given away."""
        is_in_path = self.seen.item.key in values_in_path(self.attempt.request)
        return not (is_in_path or self._is_about_its_kind(facts) or self.is_disclosed or self.write.changed_the_object)

    def _is_about_its_kind(self, facts: Facts) -> bool:
        return resource_of(self.endpoint.path) == self.seen.item.resource and not self._only_adds(facts)

    @property
    def had_no_effect(self) -> bool:
        # Where each user has keys of their own, a PUT to another's key creates a second object.
        made_its_own = self.attempt.request.method == "PUT" and self.attempt.answer.status == 201
        return self.write.took_effect is False or (made_its_own and not self.write.changed_the_object)

    @property
    def is_a_silent_refusal(self) -> bool:
        """Also a 404 for an object that the body names, and that its owner had just been shown."""
        is_denied = self.attempt.answer.meaning == "missing" and not self.attempt.request.path_values
        return super().is_a_silent_refusal or (is_denied and self.write.before is not None)

    @property
    def shows_a_fix(self) -> bool:
        return self.had_no_effect and not self.is_disclosed

    def judge(self, facts: Facts) -> Fault | None:
        answer, caller, write = self.attempt.answer, self.attempt.identity, self.write
        shows_its_own = (
            answer.request.method == "PUT" and not write.took_effect and facts.owners.owns(caller, record_of(answer))
        )
        if self.shows_a_fix or shows_its_own or (self.seen.names_caller and not self.seen.is_refused):
            return None
        takes_any = self.unknown_key is not None and self.unknown_key.answer.served
        deletes = any(each.kind == "deletes" and each.subject != "caller" for each in self.endpoint.behavior.writes)
        if takes_any and self.only_refers(facts) and not deletes:
            return None  # any value will do there, so the field need not hold a key at all
        kept_out = self._refused_by_another_method(facts)
        if (assessment := self._assess(facts, kept_out)) is None:
            return None
        outcome = "the write took effect" if write.took_effect else "its effect could not be read back"
        outcome = "the answer shows the object" if self.is_disclosed and not write.took_effect else outcome
        verb = "deleted" if answer.request.method == "DELETE" else "added to" if self._only_adds(facts) else "changed"
        is_weak = assessment.severity == "low"
        has_acted = bool(write.took_effect or self.is_disclosed or self.looks_the_key_up)
        return self.report(
            facts,
            replace(assessment, is_proven=assessment.is_proven and has_acted),
            {
                f"{caller.name}'s write is served": self.attempt,
                "control: the object before": write.before.read if write.before else None,
                "the object afterwards": write.after.read if write.after else None,
                "control: a made-up key is not accepted": self.unknown_key if self.looks_the_key_up else None,
                f"control: {caller.name}'s other kind of write is refused": kept_out,
            },
            title="Users can change each other's objects" if is_weak else f"Another user's object can be {verb}",
            observed=f"{caller.name}{self.parent_clause} was answered {answer.status}, and {outcome}.",
            cause=f"a shared {self.seen.item.resource}" if is_weak else "",
        )

    def _only_adds(self, facts: Facts) -> bool:
        return facts.kind(self.endpoint) == "create" and not self.write.changed_the_object

    def _assess(self, facts: Facts, kept_out: Attempt | None) -> Assessment | None:
        seen, request, path = self.seen, self.attempt.request, self.endpoint.path
        is_aimed = request.method != "POST" and (is_item_route(path) or not request.path_values)
        is_on_itself = is_aimed or self._is_about_its_kind(facts)
        is_a_personal_flag = bool(PERSONAL_MARK.search(resource_of(path))) and not is_on_itself
        if facts.owners.is_account(seen.item):
            # Following a user or writing to them is no intrusion. An account is never there for all to change.
            is_changed = seen.is_anothers and (is_on_itself or request.method != "POST") and not is_a_personal_flag
            return Assessment("it is another user's account", is_on_itself) if is_changed else None
        # A new object that merely refers to a hidden one may do no harm.
        may_alter = self.write.is_unobservable and _alters(request) and not self._only_adds(facts)
        is_harmless = is_a_personal_flag or (self.only_refers(facts) and not may_alter)
        if seen.is_refused or (seen.refusal and is_on_itself and not seen.is_listed):
            return Assessment(seen.reason, not is_harmless, "medium" if is_harmless else None)
        if seen.is_left_out and (is_on_itself or not is_marked_shared(seen.item.row)):
            return Assessment(
                seen.reason, seen.is_private and not (is_harmless or seen.is_shared), None if is_on_itself else "medium"
            )
        if kept_out:
            # All may edit a wiki's page and only its author delete it, but not the other way round.
            is_proven = kept_out.request.method != "DELETE"
            return Assessment(
                f"{kept_out.endpoint.key} keeps them to their own", is_proven, None if is_proven else "medium"
            )
        # Whoever was let into a project works on its parts, but need not be meant to rename or delete the project.
        is_a_member = (
            seen.listing is not None and facts.access.cell(seen.listing.endpoint, seen.caller.role).level == "own"
        )
        is_owned = is_on_itself if is_a_member else bool(facts.owners.owner_fields(seen.item.row))
        is_intrusive = (
            is_owned and seen.is_anothers and (is_on_itself or request.method != "POST") and not is_a_personal_flag
        )
        return Assessment(seen.reason, severity="low") if is_intrusive else None

    def _refused_by_another_method(self, facts: Facts) -> Attempt | None:
        """For an object that the caller may see, as it may see this one."""
        caller, others = self.attempt.identity, facts.endpoints_at(self.endpoint.path, "PUT", "PATCH", "DELETE")
        parents = values_in_path(self.attempt.request)[:-1]
        for endpoint in others if self.endpoint in others else ():
            sent = facts.attempts.of(endpoint, caller) if facts.attempts.working(endpoint, caller) else ()
            probes = (each for each in sent if each.answer.purpose == _PURPOSE)
            tried = [each for each in probes if values_in_path(each.request)[:-1] == parents]
            if endpoint is not self.endpoint and tried and all(is_denial(each.answer) for each in tried):
                return tried[-1]
        return None


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    if facts.only_reads(endpoint) or is_public_by_custom(endpoint.path):
        return []
    # A write with no key in its path may have failed only for want of an optional one elsewhere.
    if "{" in endpoint.path and not facts.attempts.working(endpoint):
        return []
    trials: dict[str, ForeignChange] = {}
    for caller in callers_to_try(facts, endpoint):
        # A number in the object may be the first user's ID by chance. It will not be the second one's too.
        earlier = trials.get(caller.role)
        is_in_doubt = (
            earlier
            and earlier.seen.doubt
            and earlier.seen.is_hidden
            and not (earlier.shows_a_fix or is_confirmed(facts, earlier))
        )
        trial = await _change_as(facts, endpoint, caller) if is_in_doubt or not earlier else None
        if trial and (not earlier or is_confirmed(facts, trial)):
            trials[caller.role] = trial
    return list(trials.values())


async def _change_as(facts: Facts, endpoint: Endpoint, caller: Identity) -> ForeignChange | None:
    """The first user's object may lie under a parent that the caller shares. Then the next one's may show more."""
    others, shared = witnesses(facts, caller), None
    # Existing objects are deleted as one user only, and it is the others who still have theirs.
    able = [each for each in others if facts.may_alter_existing or facts.attempts.working(endpoint, each)]
    for witness in (able or others[:1])[:2]:
        request = await _anothers_request(facts, endpoint, caller, witness)
        if request is None or (shared and facts.owners.is_within_reach(caller, request)):
            continue
        trial = await _change_anywhere(facts, request, caller, witness)
        if trial is None:
            continue
        if is_confirmed(facts, trial):
            return trial
        if not _is_under_shared_parent(facts, request, caller):
            return shared or trial
        shared = trial
    return shared


def _is_under_shared_parent(facts: Facts, request: Request, caller: Identity) -> bool:
    has_parent = len(request.path_values) > is_item_route(request.endpoint.path)
    return has_parent and facts.owners.is_within_reach(caller, request)


async def _change_anywhere(facts: Facts, request: Request, caller: Identity, witness: Identity) -> ForeignChange | None:
    """At the other's address; if that is refused, under the caller's own parent, and then under one that they share."""
    trial = await _change(facts, request, caller, witness)
    if trial and trial.shows_a_fix and is_denial(trial.attempt.answer):
        retried = await _under_own_parent(facts, trial)
        retried = retried or await _change(
            facts, await _under_shared_parent(facts, request.endpoint, caller, witness), caller, witness
        )
        return retried or trial
    return trial and (await _on_a_hidden_object(facts, trial) or trial)


async def _on_a_hidden_object(facts: Facts, trial: ForeignChange) -> ForeignChange | None:
    """A served write to a visible object proves nothing, so it is tried on a hidden one too."""
    seen = trial.seen
    if seen.is_hidden or not trial.attempt.answer.served:
        return None
    request = await aimed_at_a_hidden_one(facts, trial.attempt.request, seen.item, seen.witness)
    hidden = await _change(facts, request, seen.caller, seen.witness)
    return hidden if hidden and hidden.seen.is_hidden and hidden.judge(facts) else None


async def _change(facts: Facts, request: Request | None, caller: Identity, witness: Identity) -> ForeignChange | None:
    if request is None or (seen := await _examine_target(facts, request, caller, witness)) is None:
        return None
    for variant in as_sent_by(facts, request, caller):
        if (trial := await _send(facts, variant, seen, request)) and not trial.shows_a_fix:
            break
    return trial


async def _send(facts: Facts, request: Request, seen: Visibility, address: Request) -> ForeignChange | None:
    write = await write_as(facts, request, seen.caller, _PURPOSE, seen.witness, address)
    # Deleting an object that was already gone proves nothing.
    was_gone = (
        request.method == "DELETE"
        and write.before is None
        and (seen.is_gone or subject_of(facts, address) != seen.item)
    )
    if was_gone or not (is_conclusive(write.attempt) or write.took_effect):
        return None
    trial = ForeignChange(write.attempt, seen, write, seen.is_hidden and _discloses(facts, write.attempt, seen))
    may_be_proven = seen.is_private and write.is_unobservable and not trial.is_disclosed and _alters(request)
    if may_be_proven or (seen.is_hidden and write.attempt.answer.served and trial.only_refers(facts)):
        trial.unknown_key = await _with_unknown_key(facts, request, seen)
    return trial


def _alters(request: Request) -> bool:
    """Whether it changes the object itself. A request under the object may only ask to join or leave it."""
    if request.path_values and not is_item_route(request.endpoint.path):
        return False
    writes = request.endpoint.behavior.writes
    return request.method != "POST" or any(
        each.kind in ("updates", "deletes") and each.subject != "caller" for each in writes
    )


async def _with_unknown_key(facts: Facts, request: Request, seen: Visibility) -> Attempt | None:
    for each in [each for each in facts.owners.named_by(request) if each.item == seen.item][:1]:
        control = request.with_value(each.location, each.name, unknown_like(each.value))
        return await facts.send(control, seen.caller, "control: a made-up key", valid=False)
    return None


def _discloses(facts: Facts, write: Attempt, seen: Visibility) -> bool:
    """Whether the answer holds the object's text, or is what its owner gets for it and the caller gets for no other."""
    if copy_in(facts, write.answer, seen.item) is not None:
        return True
    served = [each for each in facts.attempts.of(write.endpoint) if each.worked and each is not write]
    theirs = (each for each in served if each.identity is seen.witness and each.request == write.request)
    own = [each for each in served if each.identity is seen.caller and each.request != write.request]
    is_new = bool(own) and not any(content_of(write.answer) <= content_of(each.answer) for each in own)
    return (
        is_new
        and has_data(write.answer)
        and any(content_of(each.answer) == content_of(write.answer) for each in theirs)
    )


async def _anothers_request(facts: Facts, endpoint: Endpoint, caller: Identity, witness: Identity) -> Request | None:
    """For an object that the witness has just made, or in a disposable step for another user's existing one."""
    if joining := await _joining_a_new_parent(facts, endpoint, caller, witness):
        return joining
    owners, usual = facts.owners, facts.attempts.working(endpoint)
    request = await owners_request(facts, endpoint, witness) if usual and owners.named_by(usual.request) else None
    if request and facts.target_of(request):
        return request
    if facts.kind(endpoint) == "account":
        return None  # it could end a login that the run was given

    spent = [subject_of(facts, each.request) for each in facts.attempts.of(endpoint) if each.answer.served]

    def fitness(request: Request) -> tuple[bool, bool]:
        item = subject_of(facts, request)
        related = [item, *(each.item for each in owners.references_in(item))] if item else []
        return any(owners.is_anothers(caller, each) for each in related), item not in spent

    found = [request] if request else []
    if usual and facts.may_alter_existing and facts.kind(endpoint) == "change":
        found = facts.on_existing_objects(endpoint, witness)
    if "{" not in endpoint.path:
        named = naming_objects_of(facts, request or facts.bind(endpoint, witness, {}), witness)
        found += [each for each in named if (item := subject_of(facts, each)) and not owners.is_account(item)]
    return max(found, key=fitness, default=None)


async def _joining_a_new_parent(
    facts: Facts, endpoint: Endpoint, caller: Identity, witness: Identity
) -> Request | None:
    """A caller who has added a membership is no outsider to that parent any more, and may have let themselves in."""
    maker, served = facts.survey.maker, facts.attempts.working(endpoint, caller)
    if not (served and facts.kind(endpoint) == "create" and maker.may_admit_a_user(endpoint, caller)):
        return None
    parents = await maker.new_parents(endpoint, witness)
    return replace(served.request, path_values=parents[0]) if parents else None


async def _examine_target(facts: Facts, request: Request, caller: Identity, witness: Identity) -> Visibility | None:
    """Of what the write names, the object that is most plainly not the caller's. A delete will leave nothing."""
    owners, subject, outer = facts.owners, subject_of(facts, request), foreign_reference(facts, request, caller)
    if subject and owners.is_own(caller, subject) and facts.kind(request.endpoint) != "create":
        return None
    found: list[Visibility] = []
    for item in dict.fromkeys(filter(None, (subject, outer.item if outer else None))):
        if not (owners.is_own(caller, item) or any(each.is_private for each in found)):
            owner = owners.closest_to(item, [witness, *witnesses(facts, caller)]) or witness
            found.append(seen := await examine(facts, item, caller, owner, request))
            found += filter(None, [None if seen.is_private else await examine_parent(facts, seen.item, caller)])
    return max(found, key=lambda each: (each.is_private, each.is_hidden), default=None)


async def _under_own_parent(facts: Facts, refused: ForeignChange) -> ForeignChange | None:
    caller, theirs = refused.seen.caller, refused.attempt.request
    may_be_mixed = len(facts.owners.named_by(theirs)) > 1 and facts.attempts.working(theirs.endpoint, caller)
    own = await facts.own_request(theirs.endpoint, caller) if may_be_mixed else None
    for request, inner in with_foreign_children(facts, theirs, own, caller) if own else ():
        seen = await examine(facts, inner.item, caller, refused.seen.witness, theirs)
        if inner.location == "path" and not seen.is_refused:
            seen.refusal, seen.refuses_role = refused.attempt, False
        trial = await _send(facts, request, seen, theirs if inner.location == "path" else request)
        if trial and (trial.write.took_effect or trial.is_disclosed):
            return trial
    return None


async def _under_shared_parent(facts: Facts, endpoint: Endpoint, caller: Identity, witness: Identity) -> Request | None:
    """For an object that the witness makes where both users are members."""

    def is_shared(creation: Request) -> bool:
        is_common = creation.path_values in facts.addresses(creation.endpoint, caller)
        return is_common and facts.owners.named_by(creation)[0].item.is_listed_to(caller)

    is_a_child = (
        endpoint.path.count("{") > 1 and is_item_route(endpoint.path) and facts.attempts.working(endpoint, caller)
    )
    return await facts.under_parent(endpoint, witness, is_shared) if is_a_child else None
