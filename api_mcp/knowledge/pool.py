"""Candidates for the IDs in a request. It is bounded, takes in nested objects too, and proves nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import Any

from api_mcp.knowledge.documents import Entity, entities_in, path_entity
from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.knowledge.routes import Routes, collection_of
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.envelopes import BARE_VALUES, PAYLOADS
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.words import noun, words

_BUCKET_SIZE = 40
_SAME_VALUE_LIMIT = 3
_MAX_KEY_LENGTH = 64
_OBJECTS_BEFORE_OTHER_KEYS = 3
_OTHER_KEYS = 2
_USER = frozenset({"user"})
_ENVELOPES = frozenset(map(noun, PAYLOADS))
_SEARCHED_BYTES = 256_000
_MAX_LINKS = 200
_QUOTED_URL = re.compile(r"""["']((?:https?://[^/"'\s]++)?/[^"'\s?#<>{}\\]++)""")


class _Index:
    """Entities by key and by who saw them. A bucket holds only so many, which keeps every look-up short."""

    def __init__(self) -> None:
        self._buckets: dict[str, dict[str, list[Entity]]] = defaultdict(lambda: defaultdict(list))

    def add(self, key: str, viewer: str, entity: Entity) -> None:
        bucket = self._buckets[key][viewer]
        if entity.own and len(bucket) >= _BUCKET_SIZE:
            bucket.remove(next((each for each in reversed(bucket) if each.gone or not each.own), bucket[-1]))
        if len(bucket) < _BUCKET_SIZE:
            bucket.append(entity)

    def get(self, key: str, viewer: str, *, by_others: bool) -> Iterator[Entity]:
        for name, bucket in self._buckets.get(key, {}).items():
            if (name != viewer) == by_others:
                yield from (entity for entity in bucket if not entity.gone)


class Pool:
    def __init__(self, routes: Routes, base_url: str = "") -> None:
        self._routes = routes
        self._base_url = base_url
        self._by_link = _Index()
        self._by_collection = _Index()
        self._by_noun = _Index()
        self._by_field = _Index()
        self._known_users: set[str] = set()
        self._texts: set[str] = set()
        self._linked: set[tuple[str, str]] = set()
        self._reserved: set[str] = set()

    def meet(self, identity: Identity) -> None:
        """A user's token and login answer name the user, and often a tenant."""
        claims = {"id": identity.claims.get("sub"), "username": identity.username or None} | identity.claims
        found = [*entities_in(identity.profile, _USER), *entities_in(claims, _USER)]
        self.add(found, identity, "")
        if any("id" in entity.fields or "userid" in entity.fields for entity in found):
            self._known_users.add(identity.name)

    def knows(self, identity: Identity) -> bool:
        """Whether the user's own ID is in the pool."""
        return identity.name in self._known_users

    def keep(self, entity: Entity, creator: Identity, collection: str) -> None:
        """An object that the run created, and that stays until the end for other requests to use."""
        entity.own = True
        self.add([entity], creator, collection)

    def reserve(self, entity: Entity, marker: str) -> None:
        """An object that the run made for one purpose. When an answer shows its text, it is not taken in."""
        self._reserved.update(value for value in entity.fields.values() if marker in str(value))

    def own(self, slot: Slot, viewer: Identity) -> Iterator[Entity]:
        for by_others, name in product((False, True), slot.nouns):
            yield from (each for each in self._by_noun.get(name, viewer.name, by_others=by_others) if each.own)

    def latest(self, name: str, viewer: Identity, near: Iterable[Any]) -> Any:
        """The value last seen in a field of this name, preferring an answer that was about one of the `near` IDs."""
        ids = {str(value) for value in near}
        seen = [*self._by_field.get(name, viewer.name, by_others=False)][::-1]
        nearby = [entity for entity in seen if ids.intersection(map(str, entity.path.values()))]
        return next((entity.fields[name] for entity in nearby + seen), None)

    def has_seen(self, text: str) -> bool:
        return text in self._texts

    def read(self, answer: Answer, *, whole: bool = False) -> list[Entity]:
        endpoint = answer.request.endpoint
        under = path_entity(self._routes.slots(endpoint), answer.request.path_values)
        return entities_in(answer.outline, self._routes.nouns_of(endpoint), under, whole=whole)

    def harvest(self, answer: Answer) -> None:
        found = [each for each in self.read(answer) if self._reserved.isdisjoint(each.fields.values())]
        self.add(found, answer.identity, collection_of(answer.request.endpoint))
        self.follow_links(answer)

    def follow_links(self, answer: Answer) -> None:
        """A path that the answer points to shows what the parameters along it take."""
        for path in _linked_paths(answer, self._base_url) if self._base_url else ():
            slots, values = self._routes.values_along(path)
            entity = path_entity(slots, values)
            for slot in reversed(slots):
                if entity and slot.name in entity.content:
                    if (key := (answer.identity.name, str(entity.path))) not in self._linked:
                        self._linked.add(key)
                        self._by_link.add(slot.nouns[0] if slot.nouns else slot.prefix, key[0], entity)
                    entity = entity.parent

    def add(self, entities: list[Entity], viewer: Identity, collection: str) -> None:
        repeats: dict[tuple[str, Any], int] = defaultdict(int)
        # What `/people` lists is what `/people/{personId}` takes, and so what any other `{personId}` does.
        slots = self._routes.member_slots(collection) if self._routes.has_members(collection) else []
        members = {name for slot in slots for name in slot.nouns[:1] if name not in _ENVELOPES}
        # The `items` of a page are no items, unless the path says so.
        envelopes = _ENVELOPES - set(map(noun, words(collection)))
        for entity in entities:
            # A lone value in an envelope is what the path is named for: `GET /version` gives `{"data": "1.2"}`.
            if len(entity.fields) == 1 and not entity.fields.keys().isdisjoint(BARE_VALUES):
                entity.fields |= dict.fromkeys(entity.nouns, *entity.fields.values())
            if entity.listed and collection:
                self._by_collection.add(collection, viewer.name, entity)
            for name in entity.nouns - envelopes | members if entity.listed else entity.nouns:
                self._by_noun.add(name, viewer.name, entity)
            for name, value in entity.fields.items():
                repeats[name, value] += 1
                if isinstance(value, str) and len(value) <= _MAX_KEY_LENGTH:
                    self._texts.add(value)
                if repeats[name, value] <= _SAME_VALUE_LIMIT:
                    self._by_field.add(name, viewer.name, entity)

    def listed(self, collection: str, viewer: Identity, *, by_others: bool = False) -> Iterator[Entity]:
        return self._by_collection.get(collection, viewer.name, by_others=by_others)

    def find(self, slot: Slot, viewer: Identity, *, only_seen: bool = False) -> Iterator[tuple[Entity, Any]]:
        """Objects and the value that each gives the slot: what the viewer has seen, then what others have."""
        for by_others in (False,) if only_seen else (False, True):
            kin = [*self.listed(slot.collection, viewer, by_others=by_others)]
            for name in slot.nouns:
                kin += self._by_noun.get(name, viewer.name, by_others=by_others)
            keyed = [(entity, keys) for entity in kin if (keys := entity.keys_for(slot))]
            # The path may name its objects by another field than the likeliest, so that is tried early on.
            for position, (entity, keys) in enumerate(keyed):
                yield entity, keys[0]
                if position + 1 == min(_OBJECTS_BEFORE_OTHER_KEYS, len(keyed)):
                    first, (_, *other_keys) = keyed[0]
                    # A name with a space in it is no ID.
                    fitting = [key for key in other_keys if slot.attribute not in ID_WORDS or " " not in str(key)]
                    yield from ((first, key) for key in fitting[:_OTHER_KEYS])
            for name in slot.references:
                for entity in self._by_field.get(name, viewer.name, by_others=by_others):
                    if slot.fits(entity.fields[name]):
                        yield entity, entity.fields[name]
        # A link may only look like the route's path, so it comes last.
        for by_others, name in product((False,) if only_seen else (False, True), (*slot.nouns, slot.prefix)):
            for entity in self._by_link.get(name, viewer.name, by_others=by_others):
                if slot.fits(value := [*entity.path.values()][-1]):
                    yield entity, value


def _linked_paths(answer: Answer, base_url: str) -> list[str]:
    """Each without the base URL. A link may be in a redirect, in a page or in JSON."""
    origin = "/".join(base_url.split("/", 3)[:3])
    body = answer.content[:_SEARCHED_BYTES].decode(errors="replace").replace("\\/", "/")
    links = dict.fromkeys(_QUOTED_URL.findall(f'"{answer.headers.get("location", "")}" {body}'))
    urls = (origin + link if link.startswith("/") else link for link in links)
    return list(islice((url.removeprefix(base_url) for url in urls if url.startswith(f"{base_url}/")), _MAX_LINKS))
