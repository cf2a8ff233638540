"""Sends requests for the rest of the runner, and tracks what each write creates, renames or removes."""

import asyncio
from functools import partial
from typing import Any
from urllib.parse import quote

from api_mcp.knowledge.attempts import Attempt, Attempts
from api_mcp.knowledge.documents import identifiers
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.objects import record_of, values_in_path
from api_mcp.knowledge.owned import OwnObject
from api_mcp.knowledge.pool import Pool
from api_mcp.knowledge.resources import is_item_route, resource_of
from api_mcp.knowledge.routes import Routes, closing_words, collection_of
from api_mcp.lexicon.actions import DELETING
from api_mcp.model.plan import Case
from api_mcp.paths import as_text, fill, parameter_names, shape
from api_mcp.runner.gate.references import leaves
from api_mcp.runner.gate.selectors import selecting
from api_mcp.runner.owned.identify import Identifier, renames
from api_mcp.runner.owned.journal import Address, Entry, Journal, digests
from api_mcp.runner.owned.watch import Watch
from api_mcp.runner.session import Session
from api_mcp.runner.workers import WriteScheduler

_UNTRACEABLE = (
    "With no 201 and no text to carry the run's marker, what it creates could not be recognised and removed.",
    "Run with includeDestructive, and remove the object by hand.",
)
_DID_NOTHING = ("refused", "missing", "throttled", "invalid")
_IS_IT_GONE = "is the run's object gone?"


class Tracker:
    def __init__(self, session: Session, attempts: Attempts, routes: Routes, pool: Pool, journal: Journal) -> None:
        self.unidentified: dict[Attempt, OwnObject | None] = {}
        """Creations that were served but whose object could not be shown to be new, with the parent if it is own."""
        self.may_have_created: list[Attempt] = []
        """Other writes that may have left something: one that crashed, or an action such as `duplicate`."""
        self.writes = 0
        """How many requests may have changed something."""
        self._deleted_paths: set[str] = set()
        self.owned = session.owned
        self.scheduler = WriteScheduler(session)
        self.identifier = Identifier(session, attempts, routes, pool)
        self.session = session
        self.attempts = attempts
        self.routes = routes
        self.pool = pool
        self._journal = journal
        self._watch = Watch(session, attempts, routes)
        self._made_by: dict[Attempt, OwnObject] = {}
        self._creation_statuses: set[int | None] = set()
        self._proven_deleters: set[tuple[str, Identity]] = set()
        self._writing: set[asyncio.Task[Attempt]] = set()

    async def send(
        self, request: Request, identity: Identity, purpose: str, *, valid: bool = True, case: Case | None = None
    ) -> Attempt:
        """Whatever the request creates becomes the run's own, and is removed at the end."""
        if self.session.gate.impact(request.endpoint, request.method).kind in ("read", "query"):
            return await self._send(request, identity, purpose, valid, case)
        write = partial(self._write, request, identity, purpose, valid, case)
        # An ID that a deletion frees must not be given to a creation that is under way.
        is_alone = deletes(request) or self._watch.is_due(request, identity)
        # A write that is under way when the run is cancelled must still be seen through, or its object is lost.
        task = asyncio.create_task(self.scheduler.write(request.endpoint, write, alone=is_alone))
        self._writing.add(task)
        task.add_done_callback(self._writing.discard)
        return await asyncio.shield(task)

    async def finish_writes(self) -> None:
        await asyncio.gather(*self._writing)

    def creations(self) -> list[Attempt]:
        """The valid ones whose objects are still there, identified or not."""
        live = [own.creation for own in self.owned.created if not own.deleted]
        return [creation for creation in (*live, *self.unidentified) if creation.valid]

    def made_by(self, creation: Attempt) -> OwnObject | None:
        return self._made_by.get(creation)

    def target_of(self, request: Request) -> OwnObject | None:
        """The run's own object that the request names, the innermost if its path has several."""
        if names := parameter_names(request.endpoint.path):
            return next(filter(None, (self.owned.at(request, name, parts=False) for name in names[::-1])), None)
        is_change = self.session.gate.kind(request.endpoint) == "change"
        return next(iter(self._selected_by(request) if is_change else ()), None)

    def keep(self, own: OwnObject) -> None:
        """Enters a new object, to be removed at the end."""
        self.owned.created.append(own)
        self._made_by.setdefault(own.creation, own)
        self._address(own)

    def forget(self, own: OwnObject) -> None:
        """The object is gone."""
        own.deleted = own.entity.gone = True
        self.owned.release(own)
        self._journal.close_entry(own)

    def give_up_on(self, own: OwnObject) -> None:
        """A later run could not remove it either."""
        self._journal.close_entry(own)

    def start_over(self) -> None:
        """The data was reset: what the run created is gone, and what it deleted is back."""
        for own in self.owned.created:
            if not own.deleted:
                self.forget(own)
        for record in (self.unidentified, self.may_have_created, self._deleted_paths):
            record.clear()

    async def confirm_removal(self, own: OwnObject, removal: Answer) -> None:
        """A DELETE from a user without the right may be answered kindly and do nothing, so at first it is checked."""
        remover, creator = removal.identity, own.creation.identity
        top = next(iter(self.session.identities), remover)
        pair = (removal.request.endpoint.key, remover)
        is_routine = own.creation.valid and (own.read is None or pair in self._proven_deleters)
        # `/teams/1/users/7` may only take the user out of the team.
        is_own_route = not removal.request.path_values or _item_path(removal.request) in own.entity.path
        if remover is creator and is_own_route and (remover is top or is_routine):
            self.forget(own)
        elif own.read:
            readers = [user for user in (creator, top) if self.attempts.working(own.read.endpoint, user)]
            readback = await self.session.send(own.read, next(iter(readers), top), _IS_IT_GONE)
            if not readback.served and (readers or remover in (creator, top)):
                self._proven_deleters.add(pair)
                self.forget(own)
        elif remover is top and (is_own_route or len(removal.request.path_values) == 1):
            self.forget(own)
            self.may_have_created.append(own.creation)

    def is_orphan(self, own: OwnObject) -> bool:
        """Whether the run has deleted something that it lay under."""
        if own.parent:
            return own.parent.deleted or self.is_orphan(own.parent)
        return self.is_under_deleted(own.creation.endpoint.path, own.creation.request.path_values)

    def is_under_deleted(self, path: str, values: dict[str, Any]) -> bool:
        """Whether the address lies under an existing object that a disposable run has deleted."""
        parts = fill(path, values).split("/")
        return any("/".join(parts[: depth + 1]) in self._deleted_paths for depth in range(len(parts)))

    def url_of(self, own: OwnObject) -> str:
        request = own.read or (own.removal if own.removal and own.removal.path_values else None)
        if request:
            return self.session.url(request)
        values = [as_text(own.entity.value_for(slot)) for slot in self.routes.slots(own.creation.endpoint)]
        path = own.slots[0].prefix
        for value in [*values[: path.count("{}") - 1], as_text(own.key)]:
            path = path.replace("{}", quote(value, safe="", errors="replace"), 1)
        return self.session.base_url + path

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
        before = await self._watch.before(request, identity)
        self._note_intent(request, identity, target)
        attempt = await self._send(request, identity, purpose, valid, case)
        if attempt.answer.id is not None and attempt.answer.meaning not in _DID_NOTHING:
            self.writes += 1
            if await self._watch.after(attempt.answer, before):
                await self._note_effect(attempt, target)
        return attempt

    def _note_intent(self, request: Request, identity: Identity, target: OwnObject | None) -> None:
        """The run may be killed before it hears what a write did."""
        if target and request.method in ("PUT", "PATCH") and isinstance(request.body, dict):
            self._journal.expect(target, request.body)
        elif self.session.gate.kind(request.endpoint) == "create" and not (
            target or self.session.gate.forbids(request.endpoint)
        ):
            listing = Address(method="GET", path=collection_of(request.endpoint), values=request.path_values)
            self._journal.note_listing(listing, identity.name)

    async def _note_effect(self, write: Attempt, target: OwnObject | None) -> None:
        request, answer = write.request, write.answer
        if answer.meaning in ("served", "redirected") and self._creates(write, target):
            await self._record_creation(write, target)
        elif answer.served and target and self._removes(request, target):
            await self.confirm_removal(target, answer)
        elif answer.served and target and (request.method in ("PUT", "PATCH") or renames(request.endpoint)):
            self._follow_update(target, write)
        elif answer.served and request.method == "DELETE" and target:
            target.is_whole = False
            await self._forget_selected(request)
        elif answer.served and request.method == "DELETE" and request.path_values:
            self._deleted_paths.add(fill(request.endpoint.path, request.path_values).rstrip("/"))
        elif request.method == "POST" or target is None:
            self.may_have_created.append(write)

    async def _forget_selected(self, removal: Request) -> None:
        """`DELETE /teams/1/members` may name in its body or query which ones go. Reading each back tells."""
        for own in self._selected_by(removal):
            readback = own.read and await self.session.send(own.read, own.creation.identity, _IS_IT_GONE)
            if readback and readback.meaning == "missing":
                self.forget(own)

    def _selected_by(self, request: Request) -> list[OwnObject]:
        resource = resource_of(request.endpoint.path)
        named = (self.owned.named(value, resource) for _, value in leaves([request.query, request.body]))
        return list(dict.fromkeys(filter(None, named)))

    def _would_be_untraceable(self, request: Request) -> bool:
        """Without a 201, only the marker shows that an object is new, and only what is new may be removed."""
        impact = self.session.gate.impact(request.endpoint)
        is_traceable = (
            impact.only_adds or "201" in request.endpoint.responses or self.session.marker in str(request.body)
        )
        if impact.kind != "create" or is_traceable or self.session.settings.include_destructive:
            return False
        return self._creation_statuses == {200} and self._referenced_by(request) is None

    def _creates(self, attempt: Attempt, target: OwnObject | None) -> bool:
        request = attempt.request
        if request.method == "PUT":
            slots = self.routes.slots(request.endpoint)
            if not slots or self.session.marker not in values_in_path(request)[-1]:
                return False
            if target is None or slots[-1].prefix not in target.entity.path:
                return True
            # Where each user has keys of their own, another's PUT to the same key makes a second object.
            return attempt.answer.status == 201 and attempt.identity is not target.creation.identity
        if request.method != request.endpoint.method:
            return attempt.answer.status == 201
        return self.session.gate.kind(request.endpoint) == "create"

    def _removes(self, request: Request, target: OwnObject) -> bool:
        """`DELETE /notes/7/tags` deletes only a part of note 7."""
        names = parameter_names(request.endpoint.path)
        if not (names and deletes(request)):
            return deletes(request)
        is_whole = request.method != "DELETE" or is_item_route(request.endpoint.path)
        return is_whole and self.owned.at(request, names[-1], parts=False) is target

    async def _record_creation(self, creation: Attempt, parent: OwnObject | None) -> None:
        self._creation_statuses.add(creation.answer.status)
        parent = parent or self._referenced_by(creation.request)
        if not parent and self._is_an_unseen_upsert(creation):
            return
        if own := await self.identifier.created_by(creation):
            own.parent = parent
            self.keep(own)
        else:
            self.unidentified[creation] = parent
        if own and len(self.identifier.items_in(creation.answer)) > 1:
            self.may_have_created.append(creation)  # it may have made several

    def _is_an_unseen_upsert(self, creation: Attempt) -> bool:
        """Two creations for one existing object gave one ID. Unless a listing shows it, the first may be old."""
        resource = resource_of(creation.endpoint.path)
        keys = list(identifiers(record_of(creation.answer), resource).values())[:1]
        own = next((self.owned.named(key, resource) for key in keys), None)
        if own is None or own.creation.endpoint.key != creation.endpoint.key or self.session.settings.disposable:
            return False
        if self.identifier.was_listed(own.creation) or all(
            each.own for each in self.session.gate.ownership.references(creation.request)
        ):
            return False
        self._watch.report(
            creation.answer, f"replaces an object rather than adding one, and may have overwritten {self.url_of(own)}"
        )
        for each in self.owned.created:
            if each.creation.endpoint.key == creation.endpoint.key:
                each.removal, each.entity.gone = None, True
                self.owned.release(each)
                self.give_up_on(each)
        return True

    def _referenced_by(self, request: Request) -> OwnObject | None:
        """An own object that the body names as in `post_id`."""
        return next((each.own for each in self.session.gate.ownership.references(request) if each.own), None)

    def _follow_update(self, own: OwnObject, update: Attempt) -> None:
        old, key = own.key, self.identifier.key_after(own, update)
        if key is not None and as_text(key) != as_text(old) and self.owned.claim(own, update.answer, key):
            own.entity.fields |= {name: key for name, value in own.entity.fields.items() if value == old}
            own.entity.path |= {slot.prefix: key for slot in own.slots if own.entity.path[slot.prefix] == old}
            self._address(own)
        if _item_path(update.request) in own.entity.path and is_item_route(update.endpoint.path):
            self._journal.confirm(own, record_of(update.answer))

    def _address(self, own: OwnObject) -> None:
        """Works out the requests that read and delete the object, and notes them for the run after a killed one."""
        routes = self.routes
        own.read = own.removal = None
        for slot in own.slots:
            own.read = own.read or routes.request_for(own.entity, routes.at("GET", slot.prefix))
            own.removal = own.removal or routes.request_for(own.entity, routes.deleter(slot.prefix))
        if own.removal is None and (bulk := routes.bulk_deleter(own.slots[0])):
            own.removal = selecting(Request(bulk), own.key, self.session.inventory.definitions)
        entry = Entry(
            marker=self.session.marker,
            url=self.url_of(own),
            creator=own.creation.identity.name,
            read=_address_of(own.read),
            removal=_address_of(own.removal),
            states=[digests(own.entity.content)],
        )
        self._journal.open_entry(own, entry)


def deletes(request: Request) -> bool:
    return request.method == "DELETE" or not DELETING.isdisjoint(closing_words(request.endpoint))


def _item_path(request: Request) -> str:
    """The shape of the path up to its last parameter."""
    return "".join(shape(request.endpoint.path).rpartition("{}")[:2])


def _address_of(request: Request | None) -> Address | None:
    if request is None or not request.path_values:
        return None
    return Address(method=request.method, path=request.endpoint.path, values=request.path_values)
