"""Removes what this run created, children first, and what a killed run left. Lists what it could not remove."""

from dataclasses import replace
from itertools import groupby

import msgspec

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.documents import Entity, Row, identifiers, path_entity
from api_mcp.knowledge.markers import MARKER, has_marker
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.objects import objects_of, record_of, values_in_path
from api_mcp.knowledge.owned import Claim, CollectionPath, OwnObject
from api_mcp.knowledge.routes import Routes, collection_of
from api_mcp.model.run import Leftover
from api_mcp.paths import as_text, parameter_names, shape
from api_mcp.runner.owned.journal import Address, Entry, Journal, digests
from api_mcp.runner.owned.tracker import Tracker
from api_mcp.runner.session import Session

PURPOSE = "clean up"
_TEMPORARY = ("no-answer", "unavailable", "throttled")
"""Answers after which a later run may have more luck."""

_THROTTLED_TRIES = 3
_EARLIER = "An earlier run created it and ended before removing it."
_FIELDS_TO_RECOGNISE = 3
"""Its ID and two more."""


class CleanUp:
    def __init__(self, tracker: Tracker) -> None:
        self._attempts = tracker.attempts
        self._session = tracker.session
        self._tracker = tracker
        self._owned = tracker.owned
        self._routes = tracker.routes
        self._pool = tracker.pool
        self._refusals: dict[OwnObject, Answer] = {}

    async def run(self) -> list[Leftover]:
        await self._tracker.finish_writes()
        found_for = await self._sweep()
        await self._find_outliving_children()
        # An object that something else still refers to may be refused the first time round.
        for _ in range(2):
            waiting = sorted(self._owned.created, key=_depth)[::-1]
            for _, generation in groupby(waiting, key=_depth):
                await self._tracker.scheduler.each(generation, self._remove)
        leftovers = [await self._leftover(own) for own in self._owned.created if not own.deleted]
        leftovers += [self._unknown(each) for each in self._tracker.unidentified if each not in found_for]
        self._note_unseen_children()
        return list({leftover.url: leftover for leftover in leftovers if leftover}.values())

    def _note_unseen_children(self) -> None:
        """Not every server deletes children with their parent, and for these there is no path at which to look."""
        parents = {own.creation: own.parent for own in self._owned.created if not (own.read or own.removal)}
        keys = {child.endpoint.key for child, parent in parents.items() if parent and parent.deleted}
        if keys:
            self._session.notes.append(
                f"What {', '.join(sorted(keys))} created cannot be read or deleted by itself. "
                "It stays unless the server removed it with its parent."
            )

    async def _sweep(self) -> set[Attempt]:
        """Looks for the marker in each listing that a write may have added to unnoticed."""
        causes: dict[tuple[str, str], Attempt] = {}
        tracker = self._tracker
        doubtful = [*tracker.unidentified, *tracker.may_have_created]
        for attempt in sorted(doubtful, key=lambda each: each.answer.started):
            collection = self._collection_touched(attempt)
            depth = collection.count("{")
            causes.setdefault((collection, str(list(attempt.request.path_values.values())[:depth])), attempt)
        tokens = set()
        for (collection, _), cause in causes.items():
            for own in await self._untracked_in(collection, cause):
                self._tracker.keep(own)
                tokens |= {value for value in own.entity.fields.values() if self._session.marker in str(value)}
        return {
            attempt
            for attempt in self._tracker.unidentified
            if any(str(token).encode() in attempt.answer.sent_body for token in tokens)
        }

    async def _find_outliving_children(self) -> None:
        """A child with no path of its own is taken to go with its parent, but a fork or a copy is listed elsewhere."""
        first_of: dict[Identity, Attempt] = {}
        for own in self._owned.created:
            if own.parent and not (own.read or own.removal or own.deleted):
                first_of.setdefault(own.creation.identity, own.creation)
        collections = {collection_of(own.creation.endpoint) for own in self._owned.created if own.removal}
        for collection in sorted(path for path in collections if "{" not in path):
            for cause in first_of.values():
                for own in await self._untracked_in(collection, cause):
                    self._tracker.keep(own)

    def _collection_touched(self, attempt: Attempt) -> str:
        collection = collection_of(attempt.endpoint)
        if self._routes.at("GET", collection) and not collection.endswith("}"):
            return collection
        slots = self._routes.slots(attempt.endpoint)
        return slots[-1].collection if slots else collection.rpartition("/")[0]

    async def _untracked_in(self, collection: str, cause: Attempt) -> list[OwnObject]:
        identifier = self._tracker.identifier
        under = path_entity(self._routes.slots(cause.endpoint), cause.request.path_values)
        viewer = self._callers(cause.identity)[0]
        listing = await identifier.read_listing(collection, under, viewer)
        slots = self._routes.member_slots(collection) or [self._routes.implied_slot(collection)]
        if listing is None:
            return []
        # Not the entity's own nouns: items of every kind may stand under `result`.
        nouns = self._routes.nouns_of(listing.request.endpoint).union(slots[0].nouns)
        untracked = []
        for entity in self._pool.read(listing, whole=True):
            namesakes = filter(None, (self._owned.named(key, *nouns) for key in entity.keys_for(slots[0])))
            is_known = any(own.entity.nouns & nouns for own in namesakes)
            if entity.listed and identifier.is_marked(entity) and not is_known:
                own = await identifier.addressed(cause, replace(entity, path=dict(entity.path)), slots, listing)
                if own:
                    own.is_stray = True
                    untracked.append(own)
        return untracked

    async def _remove(self, own: OwnObject) -> None:
        if own.deleted or (removal := own.removal) is None:
            return
        answers = []
        # Some servers answer for a missing object just as for a made-up path.
        is_routed = self._attempts.working(removal.endpoint) is not None
        for caller in self._callers(own.creation.identity):
            answers.append(answer := await _send_removal(self._session, removal, caller))
            is_routed |= answer.served
            if answer.served:
                await self._tracker.confirm_removal(own, answer)
            if answer.unknown_route and not is_routed:
                own.removal = None
                return
            # Other users are asked in case a check gave the object away, but a deleted parent explains a 404.
            went_with_parent = answer.meaning == "missing" and own.creation.valid and self._tracker.is_orphan(own)
            if own.deleted or went_with_parent or answer.meaning not in ("served", "refused", "missing"):
                break
        if own.deleted:
            if not self._attempts.working(removal.endpoint):
                self._attempts.add(Attempt(answers[-1], valid=True))  # so the endpoint has been reached after all
            return
        # A user who is refused learns nothing about the object, so any other answer counts for more.
        answer = next((each for each in reversed(answers) if each.meaning != "refused"), answers[0])
        if answer.meaning == "missing" and answers[0].meaning == "refused" and own.read:
            answer = answers[0]  # the 404 may only hide it from a stranger, so its creator is to look
        # With nothing to read it back by, a deletion that was served counts. Some servers answer the next with 400.
        was_deleted = own.read is None and answers[0].served
        if was_deleted or answer.meaning == "missing" or await self._is_gone(own, answer):
            self._tracker.forget(own)
        else:
            self._refusals[own] = answer

    async def _is_gone(self, own: OwnObject, refusal: Answer | None) -> bool:
        """Some servers answer 403 for what does not exist, and a parent's removal may have taken the object along."""
        if refusal is not None and refusal.meaning in _TEMPORARY:
            return False
        if own.read is None:
            return refusal is None and own.parent is not None and own.parent.deleted
        reader = self._callers(own.creation.identity)[0]
        meaning = (await self._session.send(own.read, reader, PURPOSE)).meaning
        may_read = self._attempts.working(own.read.endpoint, reader) is not None
        return meaning == "missing" or (meaning == "refused" and may_read)

    async def _leftover(self, own: OwnObject) -> Leftover | None:
        refusal = self._refusals.get(own)
        if refusal is None and own.parent and await self._is_gone(own, None):
            self._tracker.forget(own)
            return None
        if refusal is None or refusal.meaning not in _TEMPORARY:
            self._tracker.give_up_on(own)
        return Leftover(url=self._tracker.url_of(own), reason=_why_it_stays(refusal))

    def _unknown(self, creation: Attempt) -> Leftover | None:
        answer, parent = creation.answer, self._tracker.unidentified[creation]
        shown = [each for each in self._pool.read(answer) if each.listed]
        is_alone = len(shown) == 1 and not shown[0].is_item and self._session.marker not in answer.text
        is_old = is_alone and self._owned.predates(shown[0].content, answer)
        if is_old or (parent and parent.deleted):
            return None
        return Leftover(
            url=self._session.url(replace(creation.request, query={})),
            reason=f"A {creation.request.method} here was answered {answer.status}, but nothing shows which object it "
            f"created, if any. Look for {self._session.marker}.",
        )

    def _callers(self, creator: Identity) -> list[Identity]:
        """The creator may have no right to delete, or a check may have given the object to another user."""
        others = [identity for identity in self._session.identities if identity is not creator]
        is_usable = not creator.forged_from and (not creator.is_anonymous or not others)
        return [creator, *others] if is_usable else others


def _depth(own: OwnObject) -> int:
    return 1 + _depth(own.parent) if own.parent else 0


async def _send_removal(session: Session, removal: Request, caller: Identity) -> Answer:
    for _ in range(_THROTTLED_TRIES):
        with session.gate.undoing(removal):
            answer = await session.send(removal, caller, PURPOSE)
        if answer.meaning != "throttled":
            break
    return answer


def _why_it_stays(refusal: Answer | None) -> str:
    if refusal is None:
        return "The API has no endpoint that deletes it."
    if refusal.status is None:
        return f"It could not be deleted. {refusal.reason}"
    return f"Deleting it was answered {refusal.status}{', but it is still there' if refusal.served else ''}."


async def settle_earlier_runs(session: Session, routes: Routes, journal: Journal) -> list[Leftover]:
    leftovers = []
    with journal.abandoned() as journals:
        for entries in journals:
            objects = {entry.url: entry for entry in entries if not entry.listing}
            for entry in entries:
                objects |= {each.url: each for each in await _listed(entry, session, routes) if each.url not in objects}
            worth_another_try = []
            for entry in reversed(objects.values()):
                reason, may_work_later = await _settle(entry, session, routes)
                if reason:
                    leftovers.append(Leftover(url=entry.url, reason=f"{_EARLIER} {reason}"))
                if may_work_later:
                    worth_another_try.append(entry)
            entries[:] = worth_another_try
    return leftovers


async def _listed(entry: Entry, session: Session, routes: Routes) -> list[Entry]:
    """What carries the killed run's marker in a collection that it wrote to. It may not know of the last one."""
    listing = _request(entry.listing, routes)
    if listing is None or not MARKER.fullmatch(entry.marker):
        return []
    place, found = CollectionPath.under(listing), []
    for row in objects_of(await session.send(listing, _callers(entry, session)[0], PURPOSE)):
        for key in list(identifiers(row, place.resource).values())[:1] if has_marker(entry.marker, row) else ():
            path, values = f"{shape(place.collection)}/{{}}", listing.path_values | {"": key}
            read, removal = (Address(method=method, path=path, values=values) for method in ("GET", "DELETE"))
            if request := _request(read, routes):
                found.append(msgspec.structs.replace(entry, url=session.url(request), read=read, removal=removal))
    return found


async def _settle(entry: Entry, session: Session, routes: Routes) -> tuple[str, bool]:
    """Why the object stays, if it does, and whether a later run might remove it."""
    read, removal, callers = _request(entry.read, routes), _request(entry.removal, routes), _callers(entry, session)
    if read is None:
        return "It cannot be read, so nothing shows that the ID is still that object's.", False
    readback = await session.send(read, callers[0], PURPOSE)
    if readback.meaning == "missing":
        return "", False
    # The data may have been reset since, and the ID given to something else.
    if not (readback.served and _is_the_same(entry, record_of(readback), values_in_path(read)[-1])):
        return "Nothing shows that the ID is still that object's.", readback.meaning in _TEMPORARY
    if removal is None:
        return _why_it_stays(None), False
    if not session.settings.include_writes:
        return "A run with includeWrites removes it.", True
    own = _adopt(readback, session)
    for caller in callers:
        answer = await _send_removal(session, removal, caller)
        if answer.meaning != "refused":
            break
    own.deleted = answer.served
    session.owned.release(own)
    return ("", False) if answer.served else (_why_it_stays(answer), answer.meaning in _TEMPORARY)


def _is_the_same(entry: Entry, row: Row, key: str) -> bool:
    """It carries that run's marker, or all that it shows is as that run left it."""
    if not MARKER.fullmatch(entry.marker):
        return False
    now = digests(row)
    shared = [[now[name] == state[name] for name in now.keys() & state.keys()] for state in entry.states]
    enough = min(_FIELDS_TO_RECOGNISE, max(len(now), 2))
    return has_marker(entry.marker, row, key) or any(all(each) and len(each) >= enough for each in shared)


def _adopt(readback: Answer, session: Session) -> OwnObject:
    read, row = readback.request, record_of(readback)
    key = values_in_path(read)[-1]
    field = next((name for name, value in row.items() if as_text(value) == key), "id")
    own = OwnObject(Attempt(readback, valid=False), Entity(frozenset(), row))
    session.owned.add(own, Claim(key, readback, CollectionPath.above(read), field, row, read_at=read.endpoint.path))
    return own


def _callers(entry: Entry, session: Session) -> list[Identity]:
    return sorted(session.identities, key=lambda identity: identity.name != entry.creator) or [session.anonymous]


def _request(address: Address | None, routes: Routes) -> Request | None:
    endpoint = routes.at(address.method, shape(address.path)) if address else None
    if address is None or endpoint is None:
        return None
    return Request(endpoint, dict(zip(parameter_names(endpoint.path), address.values.values(), strict=False)))
