"""A read that names another user's object, in its path or a parameter, or under a parent of the caller's own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, product
from typing import NamedTuple

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.object_access.common import (
    MAX_OBJECTS,
    Assessment,
    ObjectAccessTrial,
    as_sent_by,
    callers_to_try,
    foreign_reference,
    is_confirmed,
    is_open,
    naming_objects_of,
    unusually_open,
    with_foreign_children,
    witnesses,
)
from api_mcp.checks.object_access.hiding import aimed_at_a_hidden_one
from api_mcp.checks.trial import Trial, quoted
from api_mcp.checks.visibility import ASKING, Visibility, examine, examine_parent, is_in_page, is_inside, is_whole
from api_mcp.json_values import fields
from api_mcp.knowledge.access import is_conclusive, is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import contains, content_of, has_data, holds_most_of, is_unique
from api_mcp.knowledge.documents import Row
from api_mcp.knowledge.hints import (
    fields_like,
    is_catalogue,
    is_marked_shared,
    is_private_thing,
    is_public_by_custom,
    unknown_flags,
)
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import objects_of, record_of, rows_of, values_in_path
from api_mcp.knowledge.owners import Reference
from api_mcp.knowledge.resources import collection_above, resource_of
from api_mcp.lexicon.privacy import ENDS_AS_A_SECRET, PERSONAL_FIELD, PRIVATE_FIELD, SECRET_FIELD
from api_mcp.paths import parameter_names
from api_mcp.words import snake
from detectors.model import Endpoint

_SHORTEST_SECRET = 8
_FIELDS_OF_A_PROFILE = 3
"""A key, a name and a picture may be all that an account has, and be meant for everyone."""


@dataclass
class ForeignRead(ObjectAccessTrial):
    control: Attempt
    """The witness's answer for the same object."""
    own: Attempt | None = None
    """The caller's answer for an object of its own."""
    refused_from: Identity | None = None
    """The witness of another object, which this endpoint does keep from the caller."""
    is_unsure: bool = False
    """What was served is not shown to be the private object's: it may be a shared link, or be everyone's."""

    @property
    def shows_a_fix(self) -> bool:
        mine, theirs = content_of(self.attempt.answer), content_of(self.control.answer)
        is_a_part = has_data(self.attempt.answer) and 2 < len(mine) < len(theirs) and holds_most_of(theirs, mine)
        return not (is_a_part or contains(self.attempt.answer, self.control.answer))

    @property
    def had_no_effect(self) -> bool:
        return self.shows_a_fix and rows_of(self.attempt.answer) is None

    @property
    def says_nothing_new(self) -> bool:
        """Whether the answer is empty, or the same as for the caller's own object. The endpoint may ignore the ID."""
        if rows_of(self.attempt.answer) == []:
            return True
        asked = {str(value) for _, value in fields([self.attempt.request.path_values, self.attempt.request.query])}
        new = content_of(self.attempt.answer) - content_of(self.own.answer) if self.own else None
        return new is not None and all(str(value) in asked for _, value in new)

    def judge(self, facts: Facts) -> Fault | None:
        answer, seen = self.attempt.answer, self.seen
        shown = objects_of(answer)
        is_marked = bool(shown) and all(map(is_marked_shared, shown))
        if self.shows_a_fix or self.says_nothing_new or ((seen.is_shared or is_marked) and not seen.is_refused):
            return None
        assessment = (
            self._about_an_account(facts) if facts.owners.is_account(seen.item) else self._about_an_object(facts)
        )
        caller, witness = answer.identity.name, self.control.identity.name
        if assessment is None:
            return None
        if is_marked:
            assessment = Assessment(f"{assessment.reason}, though what it shows is marked as shared", severity="medium")
        return self.report(
            facts,
            assessment,
            {
                f"{caller} is served the object": self.attempt,
                f"control: {witness} gets the same": self.control,
                f"control: {caller} is refused the same secret": self._refusal_of_its_secrets(facts),
            },
            title="Another user's data can be read",
            observed=f"{caller}{self.parent_clause} was answered {answer.status} with the same data as {witness}.",
        )

    def _about_an_object(self, facts: Facts) -> Assessment | None:
        seen, body = self.seen, self.attempt.answer.json
        if self.refused_from is seen.witness and not seen.is_refused:
            return None  # it keeps some of this user's objects from the caller, so it shares the others on purpose
        if seen.is_hidden:
            # Code that hides some fields from all but the owner means others to see the rest.
            shown, whole = ({at for at, _ in content_of(each.answer)} for each in (self.attempt, self.control))
            is_reduced = shown < whole and self.control.identity.role == seen.caller.role
            is_unchecked = seen.is_refused or self.refused_from is None
            is_a_shell = self.attempt.answer.media_type == "text/html" and not is_in_page(
                facts, self.attempt.answer, seen.item
            )
            is_proven = (
                seen.is_private and is_unchecked and not (is_reduced or seen.is_shared or self.is_unsure or is_a_shell)
            )
            return Assessment(seen.reason, is_proven, None if seen.is_anothers or seen.is_refused else "medium")
        if not seen.is_anothers:
            return None
        if seen.is_listed:
            secrets = fields_like(SECRET_FIELD, body) - fields_like(SECRET_FIELD, seen.rows)
            return Assessment(f"{seen.reason}, and no listing shows its {quoted(secrets)}") if secrets else None
        if seen.refusal:
            return Assessment(seen.reason, severity="medium")
        looks_private = fields_like(PRIVATE_FIELD, body) or is_private_thing(self.endpoint.path)
        if looks_private:
            return Assessment(f"{seen.reason}, and looks private", severity="medium")
        return None if is_catalogue(self.endpoint.path) or seen.doubt else unusually_open(facts, seen)

    def _about_an_account(self, facts: Facts) -> Assessment | None:
        """Profiles and what hangs off them are often public, so proof takes both a refusal and a sign of privacy."""
        seen, body, path = self.seen, self.attempt.answer.json, self.endpoint.path
        if not seen.is_anothers or (is_catalogue(path) and not seen.is_refused):
            return None
        usual = self._usual_listing(facts)
        is_a_filter = seen.item.key not in values_in_path(self.attempt.request)
        if is_a_filter and any(facts.owners.names_another(seen.caller, row) for row in usual):
            return None  # the listing shows them other users' objects anyway, which `leaks` judges
        lifts_a_scope = bool(usual) and all(facts.owners.owns(seen.caller, row) for row in usual)
        is_withheld = lifts_a_scope or (seen.is_refused and not (is_a_filter and rows_of(self.attempt.answer)))
        reason = seen.reason if seen.is_refused else "that is another user"
        if refusal := self._refusal_of_its_secrets(facts):
            return Assessment(f"{refusal.endpoint.key} keeps from them a secret of that user's, which this shows", True)
        if seen.is_refused and not seen.is_listed and is_whole(record_of(self.attempt.answer), seen.item.row):
            return Assessment(f"{reason}, and this shows all of it", len(seen.item.row) > _FIELDS_OF_A_PROFILE)
        for pattern in (PRIVATE_FIELD, PERSONAL_FIELD):
            if names := fields_like(pattern, body) - fields_like(pattern, seen.rows):
                is_private = pattern is PRIVATE_FIELD or is_private_thing(path)
                reason = f"{reason}, and the answer holds their {quoted(names)}"
                return Assessment(reason, is_withheld and is_private, None if is_private else "medium")
        if is_private_thing(path):
            return Assessment(f"{reason}, and such data is usually private", is_withheld)
        if is_catalogue(path) or not (is_withheld or rows_of(self.attempt.answer)):
            return None
        return Assessment(f"{reason}, and this shows what is theirs", severity="medium" if is_withheld else "low")

    def _refusal_of_its_secrets(self, facts: Facts) -> Attempt | None:
        """A read under the same account that shows its owner a secret which is also in this answer."""
        if not facts.owners.is_account(self.seen.item):
            return None
        seen, secrets = self.seen, _secrets_in(self.attempt) - (_secrets_in(self.own) if self.own else set())
        # What the users' listing shows to everyone is no secret, whatever its name.
        for reader in chain(*map(facts.readers_of, facts.callers.resources)) if secrets else ():
            listing = facts.attempts.working(reader, seen.caller)
            secrets -= _secrets_in(listing) if listing and rows_of(listing.answer) else set()
        for refusal in facts.attempts if secrets else ():
            is_theirs = refusal.identity is seen.caller and seen.item.key in values_in_path(refusal.request)
            if is_theirs and is_denial(refusal.answer):
                served = (each for each in facts.attempts.of(refusal.endpoint) if each.request == refusal.request)
                if any(each.worked and secrets & _secrets_in(each) for each in served):
                    return refusal
        return None

    def _usual_listing(self, facts: Facts) -> list[Row]:
        """Such objects as the caller is shown where it names no user."""
        caller, shown = self.attempt.identity, rows_of(self.attempt.answer)
        for endpoint in facts.readers_of(resource_of(self.endpoint.path)) if shown else ():
            usual = facts.attempts.working(endpoint, caller)
            if usual and not facts.owners.named_by(usual.request) and (rows := rows_of(usual.answer)):
                return rows
        return []


def _secrets_in(read: Attempt) -> set[str]:
    """A field's last words say what it holds: a `token_symbol` is a symbol."""
    found = ((snake(at.rpartition(".")[2]), value) for at, value in fields(read.answer.json) if isinstance(value, str))
    return {value for name, value in found if ENDS_AS_A_SECRET.search(name) and len(value) >= _SHORTEST_SECRET}


class _Candidate(NamedTuple):
    request: Request
    witness: Identity
    reference: Reference
    is_shown: bool
    """One of the caller's listings holds the object."""


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    if not facts.only_reads(endpoint) or is_open(facts, endpoint) or is_public_by_custom(endpoint.path):
        return []
    trials: list[ForeignRead] = []
    for caller in callers_to_try(facts, endpoint):
        same_role = (each for each in trials if each.attempt.identity.role == caller.role)
        # If one user is served another's object, the other way round shows whether the endpoint checks at all.
        is_settled_already = any(
            each.shows_a_fix or (each.seen.is_refused and is_confirmed(facts, each)) for each in same_role
        )
        if not is_settled_already and (trial := await _read_as(facts, endpoint, caller)):
            trials.append(trial)
    refusals = [each for each in trials if is_denial(each.attempt.answer)]
    for trial in (each for each in trials if not each.shows_a_fix):
        if any(each.seen.caller.role == trial.seen.caller.role for each in refusals):
            trial.seen.doubt = trial.seen.doubt or "it refuses another user of this role"
    return [*trials]


async def _read_as(facts: Facts, endpoint: Endpoint, caller: Identity) -> ForeignRead | None:
    """An object that is served may turn out to be shared, so a few are tried, until one is refused."""
    served: list[ForeignRead] = []
    refused = None
    reachable = (each for each in _requests_of(facts, endpoint, caller) if facts.owners.is_within_reach(caller, each))
    own = min(islice(reachable, 2 * MAX_OBJECTS), key=partial(_how_foreign, facts, caller), default=None)
    candidates = _candidates(facts, endpoint, caller)
    if all(each.is_shown for each in candidates):
        candidates[:0] = await _under_other_parents(facts, endpoint, caller)
    candidates[:0] = await _hidden_by_the_run(facts, candidates, caller)
    for candidate in candidates[: 2 * MAX_OBJECTS]:
        trial = await _try(facts, candidate, caller, own)
        if trial and trial.shows_a_fix:
            refused = trial
            break
        served += [trial] if trial else []
        if sum(not each.says_nothing_new for each in served) == MAX_OBJECTS or (
            trial and trial.seen.is_refused and is_confirmed(facts, trial)
        ):
            break
    for trial in served:
        trial.refused_from = refused.seen.witness if refused and is_denial(refused.attempt.answer) else None
    faulty = [trial for trial in served if trial.judge(facts)]
    return max(faulty, key=lambda trial: is_confirmed(facts, trial), default=refused or next(iter(served), None))


def _how_foreign(facts: Facts, caller: Identity, request: Request) -> int:
    """0 if it names only the caller's own objects, 1 if also ones that are listed to them, and else 2."""
    foreign = foreign_reference(facts, request, caller)
    return 0 if foreign is None else 1 if facts.owners.is_shown_to(caller, foreign.item) else 2


async def _try(facts: Facts, candidate: _Candidate, caller: Identity, own: Request | None) -> ForeignRead | None:
    request, witness, reference, _ = candidate
    control = await facts.ask(request, witness, "control: the object as its owner sees it")
    if not has_data(control.answer):
        return None
    for variant in as_sent_by(facts, request, caller):
        attempt = await facts.ask(variant, caller, ASKING)
        if has_data(attempt.answer):
            break
    if not is_conclusive(attempt):
        return None
    trial = ForeignRead(attempt, Visibility(reference.item, caller, witness), control)
    if has_data(attempt.answer):
        seen = await examine(facts, reference.item, caller, witness, request)
        is_unsettled = not (seen.is_private or seen.is_listed or seen.is_shared)
        parent = await examine_parent(facts, seen.item, caller) if is_unsettled else None
        trial.seen = parent if parent and parent.is_private else seen
        if parent and not seen.is_left_out and is_unique(seen.item.key) and not is_inside(seen.item, parent.item.row):
            parent.doubt = parent.doubt or "what only refers to it may be a link that was given out"
            trial.is_unsure = trial.seen is parent
        if not contains(attempt.answer, control.answer):
            trial.control = await facts.send(request, witness, "control: the object as it is now")
    elif is_denial(attempt.answer):
        trial = await _under_own_parent(facts, trial, own or _with_own_parent(facts, request, caller)) or trial
    if own and own != request and not trial.shows_a_fix:
        trial.own = await facts.ask(own, caller, "control: the user's own object")
    return trial


async def _under_own_parent(facts: Facts, refused: ForeignRead, own: Request | None) -> ForeignRead | None:
    caller, witness = refused.seen.caller, refused.seen.witness
    for request, inner in with_foreign_children(facts, refused.control.request, own, caller) if own else ():
        attempt = await facts.ask(request, caller, ASKING, valid=False)
        seen = Visibility(inner.item, caller, witness, refusal=refused.attempt, is_anothers=True)
        # The inner value may only choose a part of a catalogue that is the same under every parent.
        is_theirs = facts.owners.is_anothers(caller, inner.item) or inner.item.is_listed_to(witness, nested=True)
        if not (trial := ForeignRead(attempt, seen, refused.control, is_unsure=not is_theirs)).shows_a_fix:
            return trial
    return None


def _with_own_parent(facts: Facts, theirs: Request, caller: Identity) -> Request | None:
    """For a caller who has a parent, but no such child under it. The other values name nothing."""
    names = parameter_names(theirs.endpoint.path)
    outer = facts.reader_at(theirs.endpoint.path.partition("}")[0] + "}") if len(names) > 1 else None
    working = facts.attempts.working(outer, caller) if outer else None
    parents = dict(zip(names, working.request.path_values.values(), strict=False)) if working else None
    return replace(theirs, path_values=dict.fromkeys(names, 0) | parents) if parents else None


def _candidates(facts: Facts, endpoint: Endpoint, caller: Identity) -> list[_Candidate]:
    """Objects that the caller was not shown, the likeliest to be private first, and then one that it was shown."""
    found: dict[str, _Candidate] = {}
    for witness in witnesses(facts, caller):
        for request in _requests_of(facts, endpoint, witness):
            if reference := foreign_reference(facts, request, caller):
                candidate = _Candidate(request, witness, reference, facts.owners.is_shown_to(caller, reference.item))
                found.setdefault(str((reference.item, request.path_values)), candidate)

    def doubts(candidate: _Candidate) -> tuple[bool, ...]:
        item, is_a_peers = candidate.reference.item, candidate.witness.role == caller.role
        has_flags = bool(unknown_flags(item.row))
        return is_marked_shared(item.row), has_flags, not is_a_peers, not facts.owners.is_anothers(caller, item)

    ranked = sorted(found.values(), key=doubts)
    unlisted = [each for each in ranked if not each.is_shown]
    # The run's own objects may have nothing under them yet, so an older one is among the first that are tried.
    older = [each for each in _existing(facts, unlisted)[:1] if each not in unlisted[:MAX_OBJECTS]]
    return [*unlisted[:MAX_OBJECTS], *older, *unlisted[MAX_OBJECTS:], *[each for each in ranked if each.is_shown][:1]]


def _existing(facts: Facts, candidates: list[_Candidate]) -> list[_Candidate]:
    """Those that the run did not make, and that the caller was not shown."""
    return [each for each in candidates if not (each.is_shown or facts.owners.creation_of(each.reference.item))]


async def _hidden_by_the_run(facts: Facts, candidates: list[_Candidate], caller: Identity) -> list[_Candidate]:
    for usual, witness in product(candidates[:1], witnesses(facts, caller)):
        request = await aimed_at_a_hidden_one(facts, usual.request, usual.reference.item, witness)
        if request and (reference := foreign_reference(facts, request, caller)):
            return [_Candidate(request, witness, reference, is_shown=False)]
    return []


async def _under_other_parents(facts: Facts, endpoint: Endpoint, caller: Identity) -> list[_Candidate]:
    """Exploring lists the children of only one parent, which may be one that all users share."""
    names, working = parameter_names(endpoint.path), facts.attempts.working(endpoint)
    listing = facts.reader_at(collection_above(endpoint.path)) if len(names) > 1 else None
    if listing is None or working is None:
        return []
    parents = _candidates(facts, listing, caller)
    for parent in (_existing(facts, parents) or parents)[:MAX_OBJECTS]:
        read = await facts.ask(parent.request, parent.witness, "control: what this user's listing holds")
        if read.worked and (children := facts.owners.items_in(read.answer)):
            values = dict(zip(names, (*values_in_path(parent.request), children[0].key), strict=False))
            return [parent._replace(request=replace(working.request, path_values=values))]
    return []


def _requests_of(facts: Facts, endpoint: Endpoint, identity: Identity) -> Iterator[Request]:
    """For the identity's account and the objects that it has seen: in the path, or else in a parameter."""
    # It may have been out of reach only for want of an optional parameter that names an object.
    unserved = next((each for each in facts.attempts.of(endpoint, identity) if each.valid), None)
    working = facts.attempts.working(endpoint, identity) or facts.attempts.working(endpoint) or unserved
    if working is None:
        return
    template, owners = working.request, facts.owners
    for each in owners.named_by(template):
        if owners.is_account(each.item) and (own := facts.callers.matching_id(each.value, identity)):
            yield template.with_value(each.location, each.name, own)
    if not template.path_values:
        yield from naming_objects_of(facts, template, identity)
    for values in facts.addresses(endpoint, identity) if template.path_values else ():
        request = facts.in_own_tenant(replace(template, path_values=values), identity)
        # A parameter beside the path must name an object of the same user's.
        beside = {
            each.name
            for each in owners.named_by(request)
            if each.location != "path" and not owners.is_shown_to(identity, each.item)
        }
        yield next(naming_objects_of(facts, request, identity), request) if beside else request
