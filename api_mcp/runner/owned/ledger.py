"""Every request of a survey goes through here, so that whatever one creates is known and can be removed."""

import asyncio
from collections.abc import Iterable
from urllib.parse import quote

from api_mcp.model.plan import Case
from api_mcp.paths import as_text, shape
from api_mcp.runner.attempts import Attempt, Attempts
from api_mcp.runner.gate.vocabulary import DELETING
from api_mcp.runner.gate.writes import leaves
from api_mcp.runner.ids.pool import Pool
from api_mcp.runner.ids.routes import Routes
from api_mcp.runner.ids.slots import Slot, noun_of_path
from api_mcp.runner.messages import READS, Answer, Identity, Request
from api_mcp.runner.owned.identify import Identifier, renames
from api_mcp.runner.owned.journal import Address, Entry, Journal
from api_mcp.runner.owned.objects import OwnObject, request_for
from api_mcp.runner.owned.selectors import selecting
from api_mcp.runner.session import Session
from api_mcp.words import words

_UNTRACEABLE = (
    "With no 201 and no text to carry the run's marker, what it creates could not be recognised and removed.",
    "Run with includeDestructive, and remove the object by hand.",
)
_IS_IT_GONE = "is the run's object gone?"

_Place = tuple[str, tuple[str, ...]]
"""The shape of an object's path, and the values in it."""


class Ledger:
    def __init__(self, session: Session, attempts: Attempts, routes: Routes, pool: Pool, journal: Journal) -> None:
        self.created: list[OwnObject] = []
        self.unidentified: dict[Attempt, OwnObject | None] = {}
        """Creations that were served but whose object could not be shown to be new, with the parent if it is own."""
        self.suspects: list[Attempt] = []
        """Other writes that may have left something: one that crashed, or an action such as `duplicate`."""
        self.identifier = Identifier(session, attempts, routes, pool)
        self.session = session
        self.attempts = attempts
        self.routes = routes
        self.pool = pool
        self._journal = journal
        self._numbers: dict[OwnObject, int] = {}
        self._by_place: dict[_Place, OwnObject] = {}
        self._by_key: dict[tuple[str, str], OwnObject] = {}
        self._by_creation: dict[Attempt, OwnObject] = {}
        self._creation_statuses: set[int | None] = set()
        self._true_deleters: set[tuple[str, Identity]] = set()
        self._writing: set[asyncio.Task[Attempt]] = set()

    async def send(
        self, request: Request, identity: Identity, purpose: str, *, valid: bool = True, case: Case | None = None
    ) -> Attempt:
        if self.session.gate.kind(request.endpoint) == "read" and request.method in READS:
            return await self._send(request, identity, purpose, valid, case)
        # A write that is under way when the run is cancelled must still be seen through, or its object is lost.
        task = asyncio.create_task(self._write(request, identity, purpose, valid, case))
        self._writing.add(task)
        task.add_done_callback(self._writing.discard)
        return await asyncio.shield(task)

    async def finish_writes(self) -> None:
        await asyncio.gather(*self._writing)

    def creations(self) -> list[Attempt]:
        """The valid ones whose objects are still there, identified or not."""
        live = [own.creation for own in self.created if not own.deleted]
        return [creation for creation in (*live, *self.unidentified) if creation.valid]

    def holds(self, key: object, nouns: Iterable[str]) -> OwnObject | None:
        found = (self._by_key.get((name, as_text(key))) for name in nouns)
        return next((own for own in found if own and not own.deleted), None)

    def made_by(self, creation: Attempt) -> OwnObject | None:
        return self._by_creation.get(creation)

    def target_of(self, request: Request) -> OwnObject | None:
        """The run's own object that the request names, the innermost if its path has several."""
        slots = self.routes.slots(request.endpoint)
        if not slots:
            if self.session.gate.kind(request.endpoint) != "change":
                return None
            nouns = self.routes.subject_slot(request.endpoint).nouns
            named = (self.holds(value, nouns) for _, value in [*leaves(request.query), *leaves(request.body)])
            return next(filter(None, named), None)
        values = tuple(as_text(request.path_values.get(slot.name)) for slot in slots)
        places = [(slot.prefix, values[:depth]) for depth, slot in enumerate(slots, start=1)]
        return next((self._by_place[place] for place in reversed(places) if place in self._by_place), None)

    def add(self, own: OwnObject) -> None:
        self._numbers[own] = len(self.created)
        self.created.append(own)
        self._by_creation[own.creation] = own
        self._file(own)

    def forget(self, own: OwnObject) -> None:
        """The object is gone, and its ID may be given to another."""
        own.deleted = own.sighting.gone = True
        for proof in own.proofs:
            self.session.owned.release(proof)
        for slot in own.slots:
            if self._by_place.get(place := _place(own, slot, self.routes)) is own:
                del self._by_place[place]
        self.close_entry(own)

    def close_entry(self, own: OwnObject) -> None:
        self._journal.record(Entry(number=self._numbers[own]))

    async def _send(
        self, request: Request, identity: Identity, purpose: str, valid: bool, case: Case | None
    ) -> Attempt:
        attempt = Attempt(await self.session.send(request, identity, purpose), valid, case)
        self.attempts.add(attempt)
        return attempt

    async def _write(
        self, request: Request, identity: Identity, purpose: str, valid: bool, case: Case | None
    ) -> Attempt:
        target = self.target_of(request)
        if valid and case is None and not target and self._would_be_untraceable(request):
            attempt = Attempt(Answer(request, identity, "withheld", *_UNTRACEABLE), valid)
            self.attempts.add(attempt)
            return attempt
        attempt = await self._send(request, identity, purpose, valid, case)
        meaning = attempt.answer.meaning
        if attempt.answer.id is None or meaning in ("refused", "missing", "throttled"):
            return attempt
        if meaning in ("served", "redirected") and self._creates(attempt, target):
            await self._register(attempt, target)
        elif meaning == "served" and target and self._removes(request, target):
            await self.note_removal(target, attempt.answer)
        elif meaning == "served" and (namesake := self._deleted_elsewhere(request)):
            await self._forget_if_gone(namesake)
        elif meaning == "served" and target and (request.method in ("PUT", "PATCH") or renames(request.endpoint)):
            self._follow_renaming(target, attempt)
        elif meaning != "invalid" and (request.method == "POST" or target is None):
            self.suspects.append(attempt)
        return attempt

    def _would_be_untraceable(self, request: Request) -> bool:
        """Without a 201, only the marker shows that an object is new, and only what is new may be removed."""
        is_creation = self.session.gate.kind(request.endpoint) == "create"
        if not is_creation or "201" in request.endpoint.responses or self.session.settings.include_destructive:
            return False
        is_marked = self.session.marker in str(request.body) or self._referenced_by(request) is not None
        return not is_marked and self._creation_statuses == {200}

    def _creates(self, attempt: Attempt, target: OwnObject | None) -> bool:
        request = attempt.request
        if request.method == "PUT":
            slots = self.routes.slots(request.endpoint)
            is_known = target is not None and slots and slots[-1].prefix in target.sighting.path
            return bool(slots) and not is_known and self.session.marker in as_text(request.path_values[slots[-1].name])
        if request.method != request.endpoint.method:
            return attempt.answer.status == 201
        return self.session.gate.kind(request.endpoint) == "create"

    async def _register(self, creation: Attempt, parent: OwnObject | None) -> None:
        self._creation_statuses.add(creation.answer.status)
        parent = parent or self._referenced_by(creation.request)
        if own := await self.identifier.created_by(creation):
            own.parent = parent
            self.add(own)
        else:
            self.unidentified[creation] = parent
        if own and len(self.identifier.items_in(creation.answer)) > 1:
            self.suspects.append(creation)  # it may have made several

    def _referenced_by(self, request: Request) -> OwnObject | None:
        """An own object that the body names as in `post_id`."""
        named = (self.holds(value, self.routes.field_slot(name, {}).nouns) for name, value in leaves(request.body))
        return next(filter(None, named), None)

    def _file(self, own: OwnObject) -> None:
        own.read = own.removal = None
        for slot in own.slots:
            self._by_place[_place(own, slot, self.routes)] = own
            own.read = own.read or request_for(own.sighting, self.routes.at("GET", slot.prefix), self.routes)
            own.removal = own.removal or request_for(own.sighting, self.routes.deleter(slot.prefix), self.routes)
        self._by_key |= {(name, as_text(own.key)): own for name in own.sighting.nouns}
        if own.removal is None and (bulk := self.routes.bulk_deleter(own.slots[0])):
            own.removal = selecting(Request(bulk), own.key, self.session.inventory.definitions)
        entry = Entry(
            number=self._numbers[own],
            marker=self.session.marker,
            url=self.url_of(own),
            creator=own.creation.identity.name,
            read=_address(own.read),
            removal=_address(own.removal),
        )
        self._journal.record(entry)

    def url_of(self, own: OwnObject) -> str:
        request = own.read or (own.removal if own.removal and own.removal.path_values else None)
        if request:
            return self.session.url(request)
        values = [as_text(own.sighting.value_for(slot)) for slot in self.routes.slots(own.creation.endpoint)]
        path = own.slots[0].prefix
        for value in [*values[: path.count("{}") - 1], as_text(own.key)]:
            path = path.replace("{}", quote(value, safe="", errors="replace"), 1)
        return self.session.base_url + path

    def _removes(self, request: Request, target: OwnObject) -> bool:
        """`DELETE /notes/7/tags` deletes only a part of note 7."""
        path = shape(request.endpoint.path)
        parent, _, last = path.rpartition("/")
        says_so = not DELETING.isdisjoint(words(last))
        own_paths = {slot.prefix for slot in target.slots}
        if not request.path_values:
            return says_so or request.method == "DELETE"
        return (request.method == "DELETE" and path in own_paths) or (says_so and parent in own_paths)

    def _deleted_elsewhere(self, request: Request) -> OwnObject | None:
        """The own object that a DELETE names by another path than its usual one, such as `/admin/notes/7`."""
        slots = self.routes.slots(request.endpoint)
        deleter = self.routes.deleter(slots[-1].prefix) if slots else None
        if deleter is None or (deleter.method, deleter.path) != (request.method, request.endpoint.path):
            return None
        own = self.holds(request.path_values[slots[-1].name], [noun_of_path(slots[-1].collection)])
        # `/teams/1/users/7` may only take the user out of the team.
        return own if own and (own.read or len(slots) == 1) else None

    async def _forget_if_gone(self, own: OwnObject) -> None:
        readback = await self.session.send(own.read, own.creation.identity, _IS_IT_GONE) if own.read else None
        if readback is None or readback.meaning == "missing":
            self.forget(own)

    async def note_removal(self, own: OwnObject, removal: Answer) -> None:
        """A DELETE from a user without the right may be answered kindly and do nothing, so at first it is checked."""
        remover, creator = removal.identity, own.creation.identity
        top = next(iter(self.session.identities), remover)
        pair = (removal.request.endpoint.key, remover)
        is_routine = own.creation.valid and (own.read is None or pair in self._true_deleters)
        if remover is creator and (remover is top or is_routine):
            self.forget(own)
        elif own.read:
            readers = [user for user in (creator, top) if self.attempts.working(own.read.endpoint, user)]
            readback = await self.session.send(own.read, next(iter(readers), top), _IS_IT_GONE)
            if not readback.served and (readers or remover in (creator, top)):
                self._true_deleters.add(pair)
                self.forget(own)
        elif remover is top:
            self.forget(own)
            self.suspects.append(own.creation)  # if it is still there, its listing will show the marker

    def _follow_renaming(self, own: OwnObject, update: Attempt) -> None:
        old, new = own.key, self.identifier.key_after(own, update)
        if new is not None and as_text(new) != as_text(old) and self.session.owned.claim(update.answer, new):
            own.proofs.append(update.answer)
            own.sighting.fields |= {name: new for name, value in own.sighting.fields.items() if value == old}
            own.sighting.path |= {each.prefix: new for each in own.slots if own.sighting.path[each.prefix] == old}
            self._file(own)


def _place(own: OwnObject, slot: Slot, routes: Routes) -> _Place:
    return slot.prefix, tuple(as_text(own.sighting.value_for(outer)) for outer in routes.slots_up_to(slot))


def _address(request: Request | None) -> Address | None:
    if request is None or not request.path_values:
        return None
    return Address(method=request.method, path=request.endpoint.path, values=request.path_values)
