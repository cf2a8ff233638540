"""The writing half of `object-access`: a user changes, deletes or adds to an object that the run made as another."""

from dataclasses import dataclass

from api_mcp.checks.bodies import unwrap
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.intruders import is_an_equal, witnesses
from api_mcp.checks.listings import Listing, listing_as_evidence
from api_mcp.checks.names import made_by, noun_of
from api_mcp.checks.owners import owners_of
from api_mcp.checks.people import PERSON_NOUNS
from api_mcp.checks.privacy import is_common_property, is_marked_shared
from api_mcp.checks.stored import Stored, Write, read_back, write_as
from api_mcp.checks.trial import Trial, is_settled
from api_mcp.paths import parameter_names
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity, Request
from api_mcp.runner.owned.objects import OwnObject
from detectors.model import Endpoint

_PURPOSE = "can another user's object be changed?"
_PERSONAL_MARKS = frozenset({
    "like", "star", "favorite", "favourite", "bookmark", "follow", "watch", "subscription", "notification", "reaction",
    "vote",
})  # fmt: skip


@dataclass
class ForeignChange(Trial):
    check = "object-access"
    write: Write
    target: OwnObject
    view: Stored | None
    """What the intruder could read of the object beforehand."""
    listing: Listing | None
    """The intruder's, if it leaves out the object while the owner's holds it."""

    @property
    def shows_a_fix(self) -> bool:
        # Where each user has keys of their own, a PUT to another's key creates a second object.
        made_its_own = self.attempt.request.method == "PUT" and self.attempt.answer.status == 201
        return self.write.took_effect is False or (made_its_own and self.write.after is None)

    def judge(self, facts: Facts) -> Fault | None:
        intruder, owner = self.attempt.identity, self.target.creation.identity
        record = unwrap(self.target.creation.answer.json)
        is_shared = is_marked_shared(record) or facts.people[intruder].is_involved_in(record)
        is_hidden = self.view is not None and self.view.record is None
        is_private = is_hidden or (self.listing is not None and not is_shared)
        kept_out = None if is_private or is_shared else self._refused_by_another_method(facts)
        names_its_owner = bool(owners_of(record)) and not is_common_property(self.endpoint.path)
        names_its_owner &= self.attempt.request.method != "POST" and not _is_a_personal_mark(self.endpoint.path)
        # An account may be there for all to see, but never for all to change.
        is_an_account = made_by(self.target.creation.endpoint.path) == "user" and bool(self.write.took_effect)
        if (
            self.shows_a_fix
            or self._wrote_its_own(facts)
            or not (is_private or kept_out or names_its_owner or is_an_account)
        ):
            return None
        verb = "deleted" if self.attempt.request.method == "DELETE" else "changed"
        further = f", and {intruder.name} is not shown it" if is_private else ""
        further += f", and {kept_out.endpoint.key} keeps {intruder.name} to their own" if kept_out else ""
        effect = "the write took effect" if self.write.took_effect else "its effect could not be read back"
        return self.fault(
            {
                f"{intruder.name}'s write is served": self.attempt,
                f"control: {owner.name} creates the object": self.target.creation,
                f"control: {intruder.name}'s own listing": self.listing.first_page if self.listing else None,
                f"control: {intruder.name} asks for the object": self.view.read if self.view else None,
                f"control: {intruder.name}'s other kind of write is refused": kept_out,
                "the object afterwards": self.write.after.read if self.write.after else None,
            },
            confirmed=bool((is_private or kept_out) and self.write.took_effect) and is_an_equal(facts, intruder, owner),
            title=f"Another user's object can be {verb}",
            expected=f"{intruder.name} is turned away: {owner.name} created this object{further}.",
            observed=f"{intruder.name} was answered {self.attempt.answer.status}, and {effect}.",
        )

    def _wrote_its_own(self, facts: Facts) -> bool:
        """Where each user has keys of their own, the answer shows the intruder's object of the same key."""
        intruder = facts.people[self.attempt.identity]
        created, shown = (unwrap(each.answer.json) for each in (self.target.creation, self.attempt))
        is_unverified_put = self.attempt.request.method == "PUT" and self.write.after is None
        return is_unverified_put and intruder.owns(shown) and not intruder.owns(created)

    def _refused_by_another_method(self, facts: Facts) -> Attempt | None:
        """An object that all may see is still its owner's, if a PATCH of it is refused where a DELETE is not."""
        intruder = self.attempt.identity
        for endpoint in facts.changers_at(self.endpoint.path) if self.endpoint.method != "POST" else ():
            if endpoint.method != self.endpoint.method and facts.attempts.working(endpoint, intruder):
                for attempt in facts.attempts.of(endpoint, intruder):
                    if attempt.answer.purpose == _PURPOSE and attempt.answer.meaning in ("refused", "missing"):
                        return attempt
        return None


def _is_a_personal_mark(path: str) -> bool:
    """`PUT /posts/{id}/like` records something about the caller, on a post of anyone's."""
    return not path.rstrip("/").endswith("}") and noun_of(path) in _PERSONAL_MARKS


async def change_as(facts: Facts, endpoint: Endpoint, intruder: Identity) -> Trial | None:
    if not parameter_names(endpoint.path) or facts.is_refused(endpoint, intruder):
        return None
    if endpoint.method == "POST" and noun_of(endpoint.path.rpartition("{")[0]) in PERSON_NOUNS:
        # Following a user or writing to them is no intrusion.
        return None
    owner = next((each for each in witnesses(facts, intruder) if facts.attempts.working(endpoint, each)), None)
    request = await facts.survey.own_request(endpoint, owner) if owner else None
    target = facts.survey.target_of(request) if request else None
    if request is None or target is None or target.creation.identity is intruder:
        return None
    # These come first because a delete leaves nothing to look at.
    view = await _view(facts, target, intruder)
    is_hidden = view is not None and view.record is None
    listing = None if is_hidden else await _listing_without(facts, request, target, intruder)
    write = await write_as(facts, request, intruder, _PURPOSE)
    if write.before is not None and write.before.record is None:
        return None
    return ForeignChange(write.attempt, write, target, view, listing) if is_settled(write.attempt) else None


async def _view(facts: Facts, target: OwnObject, intruder: Identity) -> Stored | None:
    """Of the object, or else of its parent. A refusal counts only from an endpoint that serves the intruder others."""
    for own in (target, target.parent):
        if own and own.read and own.creation.identity is not intruder:
            return (
                await read_back(facts, own, intruder) if facts.attempts.working(own.read.endpoint, intruder) else None
            )
    return None


async def _listing_without(facts: Facts, request: Request, target: OwnObject, intruder: Identity) -> Listing | None:
    creation = target.creation
    endpoint = facts.reader_at(creation.endpoint.path)
    known = facts.attempts.working(endpoint, creation.identity) if endpoint else None
    if endpoint is None or known is None:
        return None
    parents = [creation.request.path_values[name] for name in parameter_names(creation.endpoint.path)]
    values = [request.path_values[name] for name in parameter_names(request.endpoint.path)]
    if len(values) <= len(parents):
        return None
    value = values[len(parents)]
    listed = Request(endpoint, dict(zip(parameter_names(endpoint.path), parents, strict=True)), known.request.query)
    listing = await listing_as_evidence(facts.survey, listed, value, intruder, creation.identity)
    return listing if listing and listing.complete and not listing.holds(value) else None
