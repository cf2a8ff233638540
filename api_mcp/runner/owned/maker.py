"""Creates objects, parents first, so that each write has something of the run's own to act on."""

import asyncio
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.chains import Chain, Chains, distinct
from api_mcp.knowledge.documents import Entity, path_entity
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.owned import OwnObject
from api_mcp.knowledge.routes import collection_of
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.actions import MEMBER_LISTS, WIDENING
from api_mcp.lexicon.keys import ID_WORDS, NATURAL_KEYS
from api_mcp.lexicon.users import USERS
from api_mcp.model.settings import Role
from api_mcp.paths import shape
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.binder import Binder
from api_mcp.runner.binding.fields import fields_in, name_of
from api_mcp.runner.binding.lessons import Lessons
from api_mcp.runner.gate.selectors import is_batch, selecting, selectors_of
from api_mcp.runner.owned.tracker import Tracker
from api_mcp.runner.seeker import Seeker
from api_mcp.runner.workers import WORKER
from api_mcp.words import squashed
from detectors.model import Endpoint

Use = Literal["kept", "joinable", "spare", "fresh"]
"""A kept object stays intact until clean-up, and so does a joinable one, which other users may be let into.
A spare is reused for risky writes, and a fresh one is used once.
"""

IsDenied = Callable[[Endpoint, Identity], bool]
"""Whether the code or the config says that the identity may not call the endpoint."""

_PARENTS_TRIED = 4
_LOGINS_TRIED = 3
"""Servers limit failed logins, and the given users may need theirs."""
_MAX_NESTING = 8
_UNDER_WAY: ContextVar[tuple[str, ...]] = ContextVar("under way", default=())
"""The creators that this worker is in the middle of, outermost first."""
_PARTS_TRIED = 4


class Maker:
    def __init__(self, binder: Binder, tracker: Tracker, seeker: Seeker, is_denied: IsDenied) -> None:
        self._session = tracker.session
        self._attempts = tracker.attempts
        self._routes = tracker.routes
        self._pool = tracker.pool
        self._binder = binder
        self._tracker = tracker
        self._seeker = seeker
        self._is_denied = is_denied
        self.may_register = False
        """Registering a user is destructive, so it waits for its turn."""
        self.joinable: list[OwnObject] = []
        self._made: dict[tuple[str, Identity, object], OwnObject] = {}
        self._failed: set[tuple[str, Identity]] = set()
        self._untraceable: set[str] = set()
        """Creators whose objects the run cannot prove to be its own. Each further call would leave one more."""
        self._making: dict[tuple[str, Identity, object], asyncio.Event] = {}
        self._parts: dict[tuple[str, str, Identity], list[Entity]] = {}
        self._throwaway: Identity | None = None
        self._failed_logins: list[Role] = []

    async def own_request(self, endpoint: Endpoint, identity: Identity, use: Use = "fresh") -> Request | None:
        """A valid request, not sent yet, with fresh values. A change is aimed at an object created as `identity`."""
        kind = self._session.gate.kind(endpoint)
        aims: list[Aim] = []
        if kind == "create":
            aims = await self.creating_aims(endpoint, identity)
        elif kind == "change":
            aims = await self.changing_aims(endpoint, identity, use)
        elif aim := self._seeker.aim_that_worked(endpoint, identity):
            aims = [aim]
        return self._seeker.bind(endpoint, identity, aims[0]) if aims else None

    async def throwaway_user(self) -> Identity | None:
        """A user that the run created, signed in. No other may change their password or close their account."""
        if self._throwaway is None or self._session.accounts.is_lost(self._throwaway):
            roles = filter(None, map(_login_of, self._tracker.creations()))
            role = next((each for each in roles if each not in self._failed_logins), None)
            self._throwaway = None
            if role and len(self._failed_logins) < _LOGINS_TRIED:
                self._throwaway = await self._session.log_in_as(role)
                self._failed_logins += [] if self._throwaway else [role]
        return self._throwaway

    def forget_failures(self) -> None:
        """What could not be created before may be possible now that there are more objects."""
        self._failed = {(key, user) for key, user in self._failed if key in self._untraceable}

    async def object_from(self, creator: Endpoint, identity: Identity, use: Use) -> OwnObject | None:
        is_lasting = use in ("kept", "joinable")
        key = (creator.key, identity, use if is_lasting else (use, WORKER.get()))
        # Only a worker that is making nothing itself may wait for another, or two could wait for each other.
        if (making := self._making.get(key)) and not _UNDER_WAY.get():
            await making.wait()
        old = self._made.get(key)
        if old and (old.deleted or (old.parent and old.parent.deleted)):
            # A second one may have failed only because the first was there.
            self._failed.discard((creator.key, identity))
            del self._made[key]
            old = None
        if old and (old.is_whole or is_lasting or not old.removal):
            return old
        under_way = _UNDER_WAY.get()
        is_circular = creator.key in under_way or len(under_way) >= _MAX_NESTING
        if is_circular or (creator.key, identity) in self._failed or self._session.gate.forbids(creator):
            return old
        done = self._making[key] = asyncio.Event()
        token = _UNDER_WAY.set((*under_way, creator.key))
        try:
            attempt = await self._create(creator, identity)
        finally:
            _UNDER_WAY.reset(token)
            done.set()
        own = self._tracker.made_by(attempt) if attempt else None
        if own is None:
            self._failed.add((creator.key, identity))
            if attempt and attempt.answer.served:
                self._untraceable.add(creator.key)
        elif use != "fresh":
            self._made[key] = own
        if own and use == "kept":
            self._pool.keep(own.entity, identity, collection_of(creator))
        elif own and use == "joinable":
            # A user who is let into it would go on to work there, rather than where they really belong.
            self._pool.reserve(own.entity, self._session.marker)
            self.joinable.append(own)
        return own or old

    async def _create(self, creator: Endpoint, identity: Identity) -> Attempt | None:
        """A parent may take only one such child. So what worked before and is now rejected gets a new parent."""
        has_worked = self._attempts.working(creator, identity)
        attempt = await self.pursue(creator, identity, await self.creating_aims(creator, identity))
        is_rejected = has_worked and creator.method == "POST" and (not attempt or attempt.answer.meaning == "invalid")
        if not is_rejected:
            return attempt
        chains = await self.new_parents(creator, identity)
        return await self.pursue(creator, identity, [Aim(chain) for chain in chains]) or attempt

    async def new_parents(self, creator: Endpoint, identity: Identity) -> list[Chain]:
        """Path values that no other request uses. None if the parent would be one more leftover."""
        slots = self._routes.slots(creator)
        chains = await self._own_chains(slots, identity, "fresh") if self._can_delete_parent(slots) else []
        for _, parent in chains:
            self._pool.reserve(parent.entity, self._session.marker)
        return [chain for chain, _ in chains]

    async def pursue(self, endpoint: Endpoint, identity: Identity, aims: list[Aim]) -> Attempt | None:
        grants_a_right = self._binder.blueprint(endpoint).grants_a_right

        async def provide_foreign_keys(lessons: Lessons) -> None:
            for slot in self._binder.foreign_keys(endpoint, identity, lessons):
                if "user" not in slot.nouns or not self._pool.knows(identity) or grants_a_right or lessons.varied:
                    await self._object_for(slot, identity, "kept")

        return await self._seeker.pursue(
            endpoint, identity, self._without_triggers(endpoint, aims), before_each=provide_foreign_keys
        )

    async def creating_aims(self, creator: Endpoint, identity: Identity) -> list[Aim]:
        """Under a parent of the run's own where there can be one."""
        slots = list(self._routes.slots(creator))
        key = {slots.pop().name: self._binder.token()} if creator.method == "PUT" else {}
        if working := self._attempts.working(creator, identity):
            parent = self._tracker.target_of(working.request)
            if parent is None or not parent.deleted:
                return self._without_triggers(creator, [Aim(working.request.path_values | key)])
        use: Use = "joinable" if await self._needs_joinable_parent(creator, identity) else "kept"
        chains = [chain for chain, _ in await self._own_chains(slots, identity, use)]
        members = self._routes.member_slots(collection_of(creator))
        can_be_removed = key or any(self._routes.deleter(slot.prefix) for slot in members)
        if not chains or can_be_removed:
            chains += self._seen_chains(creator, slots, identity)
        return self._without_triggers(creator, [Aim(chain | key) for chain in distinct(chains)])

    async def changing_aims(self, endpoint: Endpoint, identity: Identity, use: Use) -> list[Aim]:
        """At the run's own objects and their parts. Where the gate is open, at existing ones after those."""
        aims = self._without_triggers(endpoint, await self._own_aims(endpoint, identity, use))
        return aims + self.existing_aims(endpoint, identity) if self._session.gate.is_open(endpoint) else aims

    def existing_aims(self, endpoint: Endpoint, viewer: Identity) -> list[Aim]:
        """At objects that were there before the run, the viewer's first. A given user's account comes last."""
        slots = self._routes.slots(endpoint)
        if not slots:
            subject = self._routes.subject_slot(endpoint)
            keys = sorted(
                (key for _, key in islice(self._pool.find(subject, viewer), _PARENTS_TRIED)),
                key=lambda key: self._key_rank(subject, key),
            )[:1]
            requests = [selecting(Request(endpoint), key, self._session.inventory.definitions) for key in keys]
            return [*(Aim({}, each.query, each.body, without=WIDENING) for each in requests if each), Aim()]
        objects = {str(key): entity for entity, key in self._pool.find(slots[-1], viewer)}
        aims = []
        for chain in sorted(
            self._seen_chains(endpoint, slots, viewer), key=lambda each: self.account_rank(endpoint, each)
        ):
            shown = objects.get(str(chain[slots[-1].name]))
            is_the_object = shown and shape(endpoint.path) == slots[-1].prefix
            aims.append(_aim_at(shown, shown.content, chain, slots[-1]) if shown and is_the_object else Aim(chain))
        return aims

    def account_rank(self, endpoint: Endpoint, chain: Chain) -> int:
        """0 unless the path names a given user's account. Then the more capable the user, the higher."""
        return max((self._key_rank(slot, chain.get(slot.name)) for slot in self._routes.slots(endpoint)), default=0)

    def may_name_a_user(self, endpoint: Endpoint) -> bool:
        """Whether the given users' accounts may be among the objects that it acts on."""
        slots = self._routes.slots(endpoint) or (self._routes.subject_slot(endpoint),)
        if not USERS.isdisjoint(slots[-1].nouns):  # a user who was given by a token has no name to be known by
            return True
        viewers = self._session.identities[:1]
        return any(self._rank_of(each) for slot in slots for user in viewers for each, _ in self._pool.find(slot, user))

    def _key_rank(self, slot: Slot, key: Any) -> int:
        found = (pair for viewer in self._session.identities[:1] for pair in self._pool.find(slot, viewer))
        return max((self._rank_of(entity) for entity, each in found if str(each) == str(key)), default=0)

    def _rank_of(self, entity: Entity) -> int:
        """Of the given user whose account this is. An object's `owner` or `created_by` only refers to one."""
        names = [value for name, value in entity.fields.items() if name in NATURAL_KEYS or entity.nouns & USERS]
        return max(
            (
                rank
                for rank, user in enumerate(self._session.identities[::-1], 1)
                if user.username and user.username in names
            ),
            default=0,
        )

    async def _own_aims(self, endpoint: Endpoint, identity: Identity, use: Use) -> list[Aim]:
        slots = self._routes.slots(endpoint)
        definitions = self._session.inventory.definitions
        if not slots:
            return [Aim()] if is_batch(endpoint, definitions) else await self._selecting_aims(endpoint, identity, use)
        is_about_members = self._routes.has_members(shape(endpoint.path))
        if is_about_members and (aims := await self._selecting_aims(endpoint, identity, use)):
            return aims
        aims = []
        for chain, own in await self._own_chains(slots, identity, use):
            is_the_object = shape(endpoint.path) in own.entity.path
            at_object = _aim_at(own.entity, own.creation.request.body, chain, slots[-1])
            aims.append(at_object if is_the_object else Aim(chain, without=MEMBER_LISTS))
        # Of an object's parts, the one like the part that worked before.
        working = self._attempts.working(endpoint)
        last = working.request.path_values if working else {}
        return sorted(aims, key=lambda aim: sum(last.get(name) != value for name, value in aim.path_values.items()))

    def can_create_by_put(self, endpoint: Endpoint) -> bool:
        """As in a key-value store. A name with the marker in it cannot be an existing object's."""
        slots = self._routes.slots(endpoint)
        if endpoint.method != "PUT" or not slots or shape(endpoint.path) != slots[-1].prefix:
            return False
        return not slots[-1].form and slots[-1].attribute not in ID_WORDS and not self._routes.creators(slots[-1])

    def _without_triggers(self, endpoint: Endpoint, aims: list[Aim]) -> list[Aim]:
        """Without the fields that would make the handler change something else."""
        triggers = self._session.gate.triggers(endpoint)
        return [replace(aim, without={*triggers, *aim.without}) for aim in aims]

    def _can_delete_parent(self, slots: Sequence[Slot]) -> bool:
        deleter = self._routes.deleter(slots[-1].prefix) if slots else None
        if deleter is None or self._session.gate.forbids(deleter):
            return bool(slots) and self._session.gate.is_lifted
        answers = [each.answer for each in self._attempts.of(deleter) if each.valid]
        return not answers or any(answer.meaning != "refused" for answer in answers)

    async def _needs_joinable_parent(self, creator: Endpoint, identity: Identity) -> bool:
        """Users who belong to existing parents are tested there. One who has none needs to be let into the run's."""
        slots = self._routes.slots(creator)
        if not (self._can_delete_parent(slots) and self.may_admit_a_user(creator, identity)):
            return False
        for user in (each for each in self._session.identities if each is not identity):
            listing = await self._tracker.identifier.read_listing(slots[0].collection, None, user)
            rows = [each for each in self._pool.read(listing) if each.listed and each.is_item] if listing else []
            if all(map(self._tracker.identifier.is_marked, rows)):
                return False
        return True

    def may_admit_a_user(self, creator: Endpoint, identity: Identity) -> bool:
        """It names a user and has no text, as a membership does. That user is then no outsider to the parent."""
        if not any("user" in slot.nouns for slot in self._binder.foreign_keys(creator, identity, Lessons())):
            return False
        return self._session.marker not in str(self._seeker.bind(creator, identity, Aim()).body)

    def _may_create_with(self, endpoint: Endpoint) -> bool:
        gate = self._session.gate
        return gate.kind(endpoint) == "create" and (self.may_register or not gate.is_destructive(endpoint))

    def _seen_chains(self, endpoint: Endpoint, slots: Sequence[Slot], identity: Identity) -> list[Chain]:
        given = self._binder.samples(endpoint).for_path(slots)
        seen = distinct(Chains(self._pool, identity, given).of(slots))
        whole = (chain for chain in seen if len(chain) == len(slots))
        live = (chain for chain in whole if not self._tracker.is_under_deleted(endpoint.path, chain))
        return list(islice(live, _PARENTS_TRIED))

    async def _selecting_aims(self, endpoint: Endpoint, identity: Identity, use: Use) -> list[Aim]:
        """For an endpoint that takes the IDs in its body or query."""
        definitions = self._session.inventory.definitions
        if not selectors_of(endpoint, definitions):
            return []
        own = await self._object_for(self._routes.subject_slot(endpoint), identity, use)
        bare = own and self._routes.request_for(own.entity, endpoint)
        request = own and bare and selecting(bare, own.key, definitions)
        return [Aim(request.path_values, request.query, request.body, without=WIDENING)] if request else []

    async def _object_for(self, slot: Slot, identity: Identity, use: Use) -> OwnObject | None:
        """The identity's own if it may create one, or else one that another user creates."""
        creators = [each for each in self._routes.creators(slot) if self._may_create_with(each)]
        if (put := self._routes.at("PUT", slot.prefix)) and self.can_create_by_put(put):
            creators.append(put)
        for user in dict.fromkeys([identity, *self._session.identities]):
            for creator in creators:
                is_admitted = not self._is_denied(creator, user) or self._attempts.working(creator, user)
                is_usable = is_admitted and creator.key not in self._untraceable
                if is_usable and (own := await self.object_from(creator, user, use)):
                    return own
        return await self._object_for(slot, identity, "kept") if creators and use in ("spare", "joinable") else None

    async def _own_chains(self, slots: Sequence[Slot], identity: Identity, use: Use) -> list[tuple[Chain, OwnObject]]:
        """Path values that start from the innermost object that the run can create."""
        for depth in range(len(slots), 0, -1):
            own = await self._object_for(slots[depth - 1], identity, use)
            chain = await self._chain_to(own, slots[:depth], identity, use) if own else None
            if own and chain:
                return [(whole, own) for whole in await self._with_parts(chain, slots, own.creation.identity)]
        return []

    async def _chain_to(self, own: OwnObject, slots: Sequence[Slot], identity: Identity, use: Use) -> Chain | None:
        """The last slot takes `own`. An outer one of which it says nothing takes another object of the run's."""
        chain = own.entity.values_for(slots)
        unknown = [slot for slot in slots if slot.name not in chain]
        if not unknown:
            return chain
        parents = [] if slots[-1] in unknown else await self._own_chains(unknown, identity, use)
        return parents[0][0] | chain if parents else None

    async def _with_parts(
        self, chain: Chain, slots: Sequence[Slot], viewer: Identity, part: Entity | None = None
    ) -> list[Chain]:
        """Completes the path to an own object with what came into being with it, such as the steps of a job."""
        if len(chain) == len(slots):
            return [chain]
        slot = slots[len(chain)]
        if part and (value := part.reference_to(slot)) is not None:
            return await self._with_parts(chain | {slot.name: value}, slots, viewer, part)
        chains: list[Chain] = []
        for found in await self._parts_under(chain, slots, viewer):
            chains += await self._with_parts(chain | {slot.name: found.keys_for(slot)[0]}, slots, viewer, found)
        return list(distinct(chains))[:_PARTS_TRIED]

    async def _parts_under(self, chain: Chain, slots: Sequence[Slot], viewer: Identity) -> list[Entity]:
        place = (str([each.prefix for each in slots]), str(list(chain.values())), viewer)
        if place not in self._parts:
            outer, inner = slots[: len(chain)], slots[len(chain) :]
            under = path_entity(outer, chain)
            listing = await self._tracker.identifier.read_listing(inner[0].collection, under, viewer)
            self._parts[place] = self._claim_parts(listing, inner) if listing else []
        return self._parts[place]

    def _claim_parts(self, listing: Answer, slots: Sequence[Slot]) -> list[Entity]:
        slot, *further = slots
        listed = [each for each in self._pool.read(listing) if each.listed and each.keys_for(slot)]
        claimed = []
        for part in listed[:_PARTS_TRIED]:
            values = [part.keys_for(slot)[0], *(part.reference_to(inner) for inner in further)]
            if all(self._session.owned.claim_part(listing, value) for value in values if value is not None):
                claimed.append(part)
        return claimed


def _aim_at(entity: Entity, example: Any, chain: Chain, slot: Slot) -> Aim:
    """An update keeps the object's key, wherever the body repeats it."""
    key = chain[slot.name]
    known: dict[str, Any] = {name: value for name, value in entity.fields.items() if value == key and name in slot.keys}
    known |= {name: key for name in slot.nouns[:1] if slot.attribute not in ("", *ID_WORDS)}
    return Aim(chain, known=known, example=example if isinstance(example, dict) else None)


def _login_of(creation: Attempt) -> Role | None:
    sent = {squashed(name_of(path)): value for path, value in fields_in(creation.request.body)}
    email, username, password = (sent.get(name, "") for name in ("email", "username", "password"))
    are_texts = all(isinstance(each, str) for each in (email, username, password))
    if not (are_texts and password and (email or username)):
        return None
    return Role(role="throwaway user", email=email, username=username, password=password)
