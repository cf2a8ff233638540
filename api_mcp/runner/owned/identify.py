"""Works out which object a write created, and by which key each path takes it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from api_mcp.json_values import fields
from api_mcp.knowledge.attempts import Attempt, Attempts
from api_mcp.knowledge.documents import Entity, entities_in, last_segment, path_entity, squashed_fields
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.objects import record_of
from api_mcp.knowledge.owned import OwnObject
from api_mcp.knowledge.pool import Pool
from api_mcp.knowledge.resources import resource_of
from api_mcp.knowledge.routes import Routes, closing_words, collection_of
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.envelopes import BARE_VALUES
from api_mcp.lexicon.keys import ID_WORDS, INSERTED_IDS
from api_mcp.paths import shape
from api_mcp.runner.binding.fields import fields_in
from api_mcp.runner.session import Session
from api_mcp.words import squashed
from detectors.model import Endpoint

_KEYS_TRIED = 3
_JOB_VALUES_TRIED = 6
_PURPOSE = "find the object that the run created"


class Identifier:
    def __init__(self, session: Session, attempts: Attempts, routes: Routes, pool: Pool) -> None:
        self._session = session
        self._attempts = attempts
        self._routes = routes
        self._pool = pool
        self._proven_keys: dict[tuple[str, str], str] = {}
        """By creator and path, the field that the path takes, once reading an object back has shown it."""

    async def created_by(self, creation: Attempt) -> OwnObject | None:
        """None if the answer and the listing do not prove that an object is new."""
        request = creation.request
        under = path_entity(self._routes.slots(request.endpoint), request.path_values)
        sent = self._sent(request)
        shown = self._shown(creation.answer, sent)
        if request.method == "PUT" and under:
            own = OwnObject(creation, replace(under, content=sent | under.content))
            own.slots = [self._routes.slots(request.endpoint)[-1]]
            owned = self._session.owned
            # The key may be the run's already, from another user's object of the same name.
            if namesake := owned.named(own.key):
                owned.add(own, replace(namesake.claims[0], value=str(own.key), proof=creation.answer))
            return own if namesake or owned.claim(own, creation.answer, own.key) else None
        collection = collection_of(request.endpoint)
        slots = self._routes.member_slots(collection) or [self._routes.implied_slot(collection)]
        nouns = self._routes.nouns_of(request.endpoint).union(*(slot.nouns[:1] for slot in slots))
        listing = None
        is_chosen = any(self._session.marker in str(key) for key in Entity(nouns, sent).keys_for(slots[0])[:1])
        if not Entity(nouns, shown).keys_for(slots[0]) and not (is_chosen and slots[0].attribute not in ID_WORDS):
            listing, shown = await self._find_listed(creation, sent, slots[0].collection or collection)
        if not self._routes.member_slots(collection) and not self.is_marked(Entity(nouns, shown)):
            # No path takes the name that was sent and the answer does not repeat it, so nothing says that it is a key.
            sent = {name: value for name, value in sent.items() if shown and self._session.marker not in str(value)}
        entity = Entity(nouns, shown | sent | shown, dict(under.path) if under else {}, under, listed=True)
        for candidate in [entity, *self._results_of_job(creation.answer, entity)]:
            if found := await self.addressed(creation, candidate, slots, listing):
                return found
        return None

    async def addressed(
        self, cause: Attempt, entity: Entity, slots: list[Slot], listing: Answer | None
    ) -> OwnObject | None:
        own = OwnObject(cause, entity)
        for slot in slots:
            await self._learn_names(own, slot)
            if (key := await self._key_for(own, slot, listing)) is not None:
                entity.path[slot.prefix] = key
                own.slots.append(slot)
        if not own.slots:
            self._session.owned.release(own)
            return None
        for name in entity.names_with(self._session.marker):
            self._session.owned.claim(own, cause.answer, name)  # another path may take it in place of the key
        return own

    def was_listed(self, creation: Attempt) -> bool:
        """Whether its caller had read the collection before."""
        listing = self._routes.at("GET", collection_of(creation.endpoint))
        reads = self._attempts.of(listing, creation.identity) if listing else []
        return any(each.answer.served and each.answer.started < creation.answer.started for each in reads)

    async def read_listing(self, collection: str, entity: Entity | None, viewer: Identity) -> Answer | None:
        request = self._routes.request_for(entity or Entity(frozenset(), {}), self._routes.at("GET", collection))
        if request is None:
            return None
        if working := self._attempts.working(request.endpoint):
            request = replace(request, query=working.request.query)
        answer = await self._session.send(request, viewer, _PURPOSE)
        return answer if answer.served else None

    def key_after(self, own: OwnObject, update: Attempt) -> Any:
        """The key that an update shows or gives the object, if any. One that is made from the title changes with it."""
        path = shape(update.endpoint.path)
        is_renaming = renames(update.endpoint)
        if (path.rpartition("/")[0] if is_renaming else path) not in {slot.prefix for slot in own.slots}:
            return None
        names = [name for name in own.slots[0].keys if own.entity.fields.get(name) == own.key]
        shown = next((entity.fields for entity in self._pool.read(update.answer) if entity.listed), {})
        keys = [shown[name] for name in names if name in shown]
        if is_renaming and self._session.marker in str(own.key):
            keys += [value for _, value in fields_in(update.request.body) if self._session.marker in str(value)]
        return next(iter(keys), None)

    def is_marked(self, entity: Entity) -> bool:
        return entity.bears(self._session.marker)

    def items_in(self, creation: Answer) -> list[Entity]:
        """The list that a creation answers with, unless the new object stands beside it."""
        listed = [entity for entity in self._pool.read(creation, whole=True) if entity.listed]
        stands_alone = any(self.is_marked(entity) and not entity.is_item for entity in listed)
        return [] if stands_alone else [entity for entity in listed if entity.is_item]

    def _shown(self, answer: Answer, sent: dict[str, Any]) -> dict[str, Any]:
        """The new object's fields, with an `id` from wherever else a server may put it."""
        body = answer.outline
        items = self.items_in(answer)
        record = self._new_item(items, answer, sent) if len(items) > 1 else self._new_part(answer, sent)
        around = {squashed(name): value for name, value in body.items()} if isinstance(body, dict) else {"data": body}
        bare = next((around[name] for name in (*BARE_VALUES, *INSERTED_IDS) if name in around), None)
        if answer.job is not None:
            return {}
        if location := answer.headers.get("location"):
            bare = last_segment(location)
        has_id = "id" in squashed_fields(record)
        return record if has_id or not isinstance(bare, str | int) else {"id": bare} | record

    def _results_of_job(self, creation: Answer, entity: Entity) -> list[Entity]:
        """Any value in a finished job may be the key. Reading the object back tells which."""
        values = [value for _, value in fields(creation.job.json) if type(value) in (str, int)] if creation.job else []
        keys = dict.fromkeys(last_segment(value) if isinstance(value, str) else value for value in values)
        return [replace(entity, content=entity.content | {"id": key}, path=dict(entity.path)) for key in keys if key][
            :_JOB_VALUES_TRIED
        ]

    def _is_as_sent(self, creation: Attempt) -> bool:
        """With neither a 201 nor the marker: it repeats what was sent, from code that only adds or beside a listing."""
        sent = squashed_fields(self._sent(creation.request))
        shown = squashed_fields(record_of(creation.answer))
        is_repeated = _repeats(shown, sent)
        return is_repeated and (self._session.gate.impact(creation.endpoint).only_adds or self.was_listed(creation))

    def _new_item(self, items: list[Entity], creation: Answer, sent: dict[str, Any]) -> dict[str, Any]:
        """The new object in a whole list. A 201 does not vouch for the others, even if they were never seen."""
        unseen = [item for item in items if not self._session.owned.predates(item.content, creation)]
        if marked := [item for item in unseen if self.is_marked(item)]:
            return marked[0].content
        given = squashed_fields(sent)
        is_as_sent = len(unseen) == 1 and _have_same(unseen[0].fields, given, given)
        return unseen[0].content if is_as_sent else {}

    def _new_part(self, creation: Answer, sent: dict[str, Any]) -> dict[str, Any]:
        """Of several objects in an envelope, such as the new one and its author, only what was sent tells which."""
        entities, given = self._pool.read(creation), squashed_fields(sent)
        parts = [each for each in entities if each.listed and "id" in each.fields]
        if len(parts) < 2 or any(map(self.is_marked, parts)):
            return self._record_in(entities)
        return next((each.content for each in parts if _repeats(each.fields, given)), {})

    def _sent(self, creation: Request) -> dict[str, Any]:
        return self._record_in(entities_in(creation.body, frozenset()))

    def _record_in(self, entities: list[Entity]) -> dict[str, Any]:
        listed = [entity for entity in entities if entity.listed] or entities
        return next((entity.content for entity in [*filter(self.is_marked, listed), *listed]), {})

    async def _find_listed(
        self, creation: Attempt, sent: dict[str, Any], collection: str
    ) -> tuple[Answer | None, dict[str, Any]]:
        tokens = {value for value in sent.values() if isinstance(value, str) and self._session.marker in value}
        under = path_entity(self._routes.slots(creation.endpoint), creation.request.path_values)
        listing = await self.read_listing(collection, under, self._viewer(creation, collection)) if tokens else None
        for entity in self._pool.read(listing, whole=True) if listing else ():
            if entity.listed and tokens.intersection(entity.fields.values()):
                return listing, entity.content
        return None, {}

    async def _learn_names(self, own: OwnObject, slot: Slot) -> None:
        """On an empty server, the run's first object is the first chance to see whether a path takes names."""
        reader = self._routes.at("GET", slot.prefix)
        if reader is None or self._attempts.working(reader):
            return
        slots = self._routes.slots(reader)
        by_id = own.entity.values_for(slots)
        by_name = own.entity.values_for(each.taking_a_name() for each in slots)
        if by_name != by_id and len(by_name) == len(slots):
            readback = await self._read(Request(reader, by_name), self._viewer(own.creation, slot.prefix))
            if readback.served and self._session.marker in readback.text:
                self._routes.learn_names(by_name, by_id)

    async def _key_for(self, own: OwnObject, slot: Slot, listing: Answer | None) -> Any:
        """A path may take a number other than the `id`, and the wrong one could be another object's."""
        owned, cause = self._session.owned, own.creation.answer
        route_pair = (own.creation.endpoint.key, slot.prefix)
        is_new = listing is None and self._is_as_sent(own.creation)
        unconfirmed = None
        for name, key in self._keys_to_try(own.entity, slot, self._proven_keys.get(route_pair)):
            is_claimed = owned.claim(own, cause, key, is_new=is_new) or bool(
                listing and owned.claim_shown(own, listing, key)
            )
            is_own_route = slot.collection == collection_of(own.creation.endpoint)
            # A second number, beside the ID, is this path's key only once the path has shown the object.
            is_second_number = name not in ID_WORDS and str(key).isdecimal() and "id" in own.entity.fields
            if is_claimed and is_own_route and route_pair in self._proven_keys and not is_second_number:
                return key
            readback = await self._read_back(own, slot, key)
            if readback is None or not readback.served:
                is_a_guess = name not in slot.keys and owned.is_marked(str(key))
                unconfirmed = key if is_claimed and unconfirmed is None and not is_a_guess else unconfirmed
            elif owned.claim_shown(own, readback, key) or (is_claimed and self._agrees(own, readback)):
                self._proven_keys[route_pair] = name
                return key
        return unconfirmed

    def _keys_to_try(self, entity: Entity, slot: Slot, proven: str | None) -> list[tuple[str, Any]]:
        """Each value once, with the field that holds it."""
        keys = entity.keys_for(slot)
        names = {
            entity.fields[name]: name for name in (*entity.fields, *slot.keys[::-1]) if entity.fields.get(name) in keys
        }
        tried = [(names[key], key) for key in dict.fromkeys(keys) if key in names]
        return (
            [(proven, entity.fields[proven])]
            if proven and slot.fits(entity.fields.get(proven))
            else tried[:_KEYS_TRIED]
        )

    async def _read_back(self, own: OwnObject, slot: Slot, key: Any) -> Answer | None:
        at_key = replace(own.entity, path=own.entity.path | {slot.prefix: key})
        request = self._routes.request_for(at_key, self._routes.at("GET", slot.prefix))
        return await self._read(request, self._viewer(own.creation, slot.prefix)) if request else None

    async def _read(self, request: Request, viewer: Identity) -> Answer:
        answer = await self._session.send(request, viewer, _PURPOSE)
        if answer.served:
            self._attempts.add(Attempt(answer, valid=True))
        return answer

    def _viewer(self, creation: Attempt, path: str) -> Identity:
        """A user who has just registered is seen by an administrator, if by anyone."""
        is_user = resource_of(path) == "user" and self._session.identities
        return self._session.identities[0] if is_user else creation.identity

    def _agrees(self, own: OwnObject, readback: Answer) -> bool:
        """Whether an object that was read back without the marker can still be the one created."""
        read = squashed_fields(self._record_in(self._pool.read(readback)))
        created = own.entity.fields
        telling = [name for name, value in created.items() if name == "id" or self._session.marker in str(value)]
        return _have_same(read, created, telling)


def renames(endpoint: Endpoint) -> bool:
    return "rename" in closing_words(endpoint)


def _repeats(shown: dict[str, Any], sent: dict[str, Any]) -> bool:
    return bool(sent.keys() & shown.keys()) and _have_same(shown, sent, sent)


def _have_same(read: dict[str, Any], known: dict[str, Any], names: Iterable[str]) -> bool:
    return all(str(read[name]).lower() == str(known[name]).lower() for name in names if name in read)
