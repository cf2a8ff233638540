"""A user reads an object that is another's and that their own listings leave out. Changes are in `object_changes`."""

from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from api_mcp.checks import object_changes
from api_mcp.checks.bodies import Row, carries, content_of, has_data, rows, unwrap
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.foreign import Foreign, foreign_objects
from api_mcp.checks.intruders import are_shown_under_parents, intruders, is_an_equal, names_another_owner
from api_mcp.checks.listings import Listing, listing_as_evidence
from api_mcp.checks.names import is_public_by_custom, is_read, noun_of
from api_mcp.checks.privacy import (
    PERSONAL_FIELD,
    PRIVATE_FIELD,
    SECRET_FIELD,
    fields_like,
    is_catalogue,
    is_confidential_thing,
    is_marked_shared,
    is_private_thing,
)
from api_mcp.checks.trial import Trial, is_settled
from api_mcp.paths import parameter_names
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity, Request
from detectors.model import Endpoint

_MAX_OBJECTS = 4
_PURPOSE = "is another user's object served?"

Reasoning = tuple[bool, str]
"""Whether it is proven that the object is not for the intruder, and why it seems so."""


@dataclass
class ForeignRead(Trial):
    check = "object-access"
    foreign: Foreign
    control: Attempt
    """The witness's answer for the same object."""
    own: Attempt | None = None
    """The intruder's answer for an object of its own."""
    listing: Listing | None = None
    """The intruder's."""
    parent: Attempt | None = None
    """The intruder's answer for the object itself, when this endpoint serves a part of it."""
    second: Attempt | None = None
    """The intruder's answer for one more foreign object."""

    def judge(self, facts: Facts) -> Fault | None:
        answer, intruder = self.attempt.answer, self.attempt.identity
        if not carries(answer, self.control.answer) or self._tells_nothing_new or self._is_shared(facts):
            return None
        reasoning = self._about_a_person(facts) if self.foreign.is_person else self._about_an_object(facts)
        if reasoning is None:
            return None
        proven, reason = reasoning
        witness = self.foreign.witness.name
        return self.fault(
            {
                f"{intruder.name} is served the object": self.attempt,
                f"control: {witness} gets the same answer": self.control,
                f"control: {intruder.name}'s own listing": self.listing.first_page if self.listing else None,
                f"control: {intruder.name} asks for the object itself": self.parent,
            },
            confirmed=proven and is_an_equal(facts, intruder, self.foreign.witness) and not self._may_be_shared(facts),
            title="Another user's data can be read",
            expected=f"{intruder.name} is turned away from {self.foreign.parameter}={self.foreign.value}: {reason}.",
            observed=f"{intruder.name} was answered {answer.status} with the same data as {witness}.",
        )

    @property
    def shows_a_fix(self) -> bool:
        return not carries(self.attempt.answer, self.control.answer)

    @property
    def _tells_nothing_new(self) -> bool:
        """The endpoint may ignore the ID, or say the same of every object."""
        if self.own is None:
            return False
        asked = {str(value) for value in (self.foreign.value, *self.attempt.request.path_values.values())}
        return all(str(value) in asked for _, value in content_of(self.attempt.answer) - content_of(self.own.answer))

    @property
    def _is_a_view_for_others(self) -> bool:
        """Code that hides some fields from all but the owner means others to see the rest."""
        shown, whole = ({at for at, _ in content_of(each.answer)} for each in (self.attempt, self.control))
        return self.foreign.witness.role == self.attempt.identity.role and bool(whole - shown)

    @property
    def _record(self) -> Row:
        """All that is known of the object."""
        whole = self.attempt if self.foreign.object_path == self.endpoint.path.rstrip("/") else self.parent
        return self.foreign.record | (unwrap(whole.answer.json) if whole and whole.answer.served else {})

    @property
    def _is_parent_refused(self) -> bool:
        return self.parent is not None and self.parent.answer.meaning in ("refused", "missing")

    def _is_shared(self, facts: Facts) -> bool:
        shown = rows(self.attempt.answer.json)
        if is_marked_shared(self._record) or (shown and all(map(is_marked_shared, shown))):
            return True
        return facts.people[self.attempt.identity].is_involved_in(self._record)

    def _may_be_shared(self, facts: Facts) -> bool:
        intruder, body = self.attempt.identity, self.attempt.answer.json
        person = facts.people[intruder]
        checks_other_objects = self.second is not None and self.second.answer.meaning in ("refused", "missing")
        if checks_other_objects or self._is_a_view_for_others:
            return True
        if self._is_parent_refused:
            return person.is_involved_in(body)
        in_a_feed = not self.foreign.is_person and facts.sightings.shows_anywhere(intruder, self._record)
        may_be_listed = (
            self.foreign.is_listed_elsewhere
            or (self.listing is not None and self.listing.may_be_widened)
            or (not self.foreign.is_person and are_shown_under_parents(facts, self.foreign.object_path, intruder))
        )
        is_listed = in_a_feed or (may_be_listed and not is_confidential_thing(self.endpoint.path))
        # Colleagues may share their work and their phone numbers, but not their pay.
        is_own_secret = self.foreign.is_person and bool(fields_like(SECRET_FIELD, body))
        teamwork = person.shares_a_team_with(self._record) and not is_own_secret
        return is_listed or teamwork or person.is_involved_in(body)

    def _about_a_person(self, facts: Facts) -> Reasoning | None:
        """Profiles are often public, so it takes private content."""
        body, glimpse = self.attempt.answer.json, self.foreign.glimpse
        is_someone_else = facts.people[self.attempt.identity].counterpart(self.foreign.value) is not None
        if private := fields_like(PRIVATE_FIELD, body) - fields_like(PRIVATE_FIELD, glimpse):
            return is_someone_else, f"that is another user, and the answer holds their {', '.join(sorted(private))}"
        if is_private_thing(self.endpoint.path):
            proven = is_confidential_thing(self.endpoint.path) or self._is_parent_refused
            return is_someone_else and proven, "that is another user, and such data is usually private"
        if fields_like(PERSONAL_FIELD, body) - fields_like(PERSONAL_FIELD, glimpse):
            return False, "that is another user, and the answer holds their e-mail address"
        if self._is_parent_refused and not is_catalogue(self.endpoint.path):
            return False, f"that is another user, and {self.foreign.object_path} itself turns them away"
        if self._lifts_a_scope(facts):
            return False, f"that is another user, and without {self.foreign.parameter} they are shown only their own"
        return None

    def _lifts_a_scope(self, facts: Facts) -> bool:
        if self.attempt.request.path_values or is_catalogue(self.endpoint.path):
            return False
        usual = facts.attempts.working(self.endpoint, self.attempt.identity)
        shown = rows(usual.answer.json) if usual and self.foreign.parameter not in usual.request.query else None
        return bool(shown and all(map(facts.people[self.attempt.identity].owns, shown)))

    def _about_an_object(self, facts: Facts) -> Reasoning | None:
        intruder, body = self.attempt.identity, self.attempt.answer.json
        own_rows = self.listing.rows if self.listing else []
        has_another_owner = names_another_owner(facts, self._record, intruder, own_rows)
        is_anothers = has_another_owner or self.foreign.was_made_by_witness
        if self.foreign.glimpse is not None or (self.listing and self.listing.holds(self.foreign.value)):
            secrets = fields_like(SECRET_FIELD, body) - fields_like(SECRET_FIELD, self.foreign.glimpse or own_rows)
            reason = f"it is another user's, and no listing shows its {', '.join(sorted(secrets))}"
            return (False, reason) if secrets and is_anothers else None
        if self._is_parent_refused:
            return True, f"{self.foreign.object_path} itself turns them away"
        is_scoped = own_rows and all(map(facts.people[intruder].owns, own_rows))
        if self.listing and (self.listing.complete or is_scoped):
            whose = "it is another user's, and " if is_anothers else ""
            return is_anothers, f"{whose}their own listing at {self.listing.first_page.endpoint.key} leaves it out"
        may_be_a_peers = is_anothers or self.foreign.witness.role == intruder.role
        holds_private_data = is_anothers and fields_like(PRIVATE_FIELD, body)
        if holds_private_data or (may_be_a_peers and is_private_thing(self.foreign.object_path)):
            return False, "it seems to be another user's, and looks private"
        return None


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    if _is_open_to_all(facts, endpoint):
        return []
    try_as = _read_as if is_read(endpoint) else object_changes.change_as
    trials: dict[str, Trial] = {}
    for intruder in intruders(facts, endpoint):
        if intruder.role not in trials and (trial := await try_as(facts, endpoint, intruder)):
            trials[intruder.role] = trial
    return list(trials.values())


def _is_open_to_all(facts: Facts, endpoint: Endpoint) -> bool:
    """Then it is public, or `missing-auth` reports the cause."""
    anonymous = facts.attempts.working(endpoint, facts.survey.anonymous)
    is_served = anonymous is not None and is_read(endpoint) and has_data(anonymous.answer)
    return is_served or is_public_by_custom(endpoint.path)


async def _read_as(facts: Facts, endpoint: Endpoint, intruder: Identity) -> Trial | None:
    """An object that is served and turns out to be shared settles nothing, so the next one is tried."""
    candidates = list(islice(foreign_objects(facts, endpoint, intruder), _MAX_OBJECTS))
    harmless = None
    for foreign, following in zip_longest(candidates, candidates[1:]):
        control = await _answer_to(facts, foreign.request, foreign.witness, "control: the object as its owner sees it")
        if not has_data(control.answer) or not _is_worth_trying(foreign, control):
            continue
        own = foreign.own or _own_read(facts, foreign, intruder)
        attempt = await _answer_to(facts, foreign.request, intruder, _PURPOSE)
        if not is_settled(attempt):
            break
        if not has_data(attempt.answer) and own and (mixed := _under_own_parent(facts, foreign, own, intruder)):
            attempt = await facts.survey.send(mixed, intruder, _PURPOSE, valid=False)
        trial = ForeignRead(attempt, foreign, control)
        if not has_data(attempt.answer):
            return trial
        await _add_controls(facts, trial, own, following)
        if trial.judge(facts):
            return trial
        harmless = harmless or trial
    return harmless


def _is_worth_trying(foreign: Foreign, control: Attempt) -> bool:
    """An object that the intruder's listing shows is shared, unless there is more to it than the listing tells."""
    if foreign.glimpse is None or foreign.is_person:
        return True
    return bool(fields_like(SECRET_FIELD, control.answer.json) - fields_like(SECRET_FIELD, foreign.glimpse))


def _own_read(facts: Facts, foreign: Foreign, intruder: Identity) -> Request | None:
    request, name = foreign.request, foreign.parameter
    if not request.path_values:
        own_id = facts.people[intruder].counterpart(foreign.value)
        return None if own_id is None else replace(request, query=request.query | {name: own_id})
    others = (values for values in facts.survey.seen(request.endpoint, intruder) if values[name] != foreign.value)
    return next((replace(request, path_values=values) for values in others), None)


def _under_own_parent(facts: Facts, foreign: Foreign, own: Request, intruder: Identity) -> Request | None:
    """A handler may check that the parent is the caller's, and then look the child up by its ID alone."""
    names = parameter_names(own.endpoint.path)
    if not names or names[-1] == foreign.parameter:
        return None
    child = foreign.request.path_values[names[-1]]
    # One member or product may well be under both parents.
    is_shared = child == own.path_values[names[-1]] or facts.sightings.of(intruder, noun_of(own.endpoint.path), child)
    return None if is_shared else replace(own, path_values=own.path_values | {names[-1]: child})


async def _add_controls(facts: Facts, trial: ForeignRead, own: Request | None, second: Foreign | None) -> None:
    foreign, intruder = trial.foreign, trial.attempt.identity
    if not carries(trial.attempt.answer, trial.control.answer):
        trial.control = await facts.survey.send(foreign.request, foreign.witness, "control: the object as it is now")
    if own:
        trial.own = await _answer_to(facts, own, intruder, "control: the user's own object")
    if foreign.listing and foreign.glimpse is None:
        trial.listing = await listing_as_evidence(
            facts.survey, foreign.listing, foreign.value, intruder, foreign.witness
        )
    if second and second.glimpse is None and trial.attempt.request == foreign.request:
        trial.second = await _answer_to(facts, second.request, intruder, _PURPOSE)
    trial.parent = await _read_parent(facts, foreign, intruder)


async def _read_parent(facts: Facts, foreign: Foreign, intruder: Identity) -> Attempt | None:
    """None unless the endpoint is open to the intruder's role and serves this object to the witness."""
    endpoint = facts.reader_at(foreign.object_path)
    if endpoint is None or endpoint is foreign.request.endpoint or not facts.attempts.working(endpoint, intruder):
        return None
    given = (foreign.request.path_values[name] for name in parameter_names(foreign.object_path))
    request = Request(endpoint, dict(zip(parameter_names(endpoint.path), given, strict=True)))
    control = await _answer_to(facts, request, foreign.witness, "control: the object as its owner sees it")
    return await _answer_to(facts, request, intruder, "control: the object itself") if control.answer.served else None


async def _answer_to(facts: Facts, request: Request, identity: Identity, purpose: str) -> Attempt:
    """An earlier answer will do, unless the run's writes may have changed or removed the object since."""
    usable = [] if facts.survey.created else facts.attempts.of(request.endpoint, identity)
    earlier = (each for each in usable if each.request == request and is_settled(each) and not each.answer.cut)
    return next(earlier, None) or await facts.survey.send(request, identity, purpose)
