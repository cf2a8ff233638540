"""How the API's endpoints relate: which lists, creates, reads and deletes the objects that a parameter names."""

import re
from collections import defaultdict
from collections.abc import Iterable

from api_mcp.cases.schemas import Definitions, resolve, type_of
from api_mcp.paths import PARAMETER, parameter_names, segments, shape
from api_mcp.runner.gate.naming import resource_of
from api_mcp.runner.gate.vocabulary import CREATING, DELETING, REGISTERING
from api_mcp.runner.ids.slots import Slot, noun_of_path, slot_named
from api_mcp.words import noun, singular, squashed, words
from detectors.model import Endpoint, JsonSchema

_BULK_SUFFIX = re.compile(r"/[\w-]*(bulk|batch|many|multiple)[\w/-]*$", re.IGNORECASE)
_MAX_NAMESAKES = 4


class Routes:
    def __init__(self, endpoints: Iterable[Endpoint], definitions: Definitions) -> None:
        self._definitions = definitions
        self._by_shape: dict[tuple[str, str], Endpoint] = {}
        for endpoint in endpoints:
            self._by_shape.setdefault((endpoint.method, shape(endpoint.path)), endpoint)
        self.resources = {noun(part) for _, path in self._by_shape for part in segments(path) if "{" not in part}
        self._left_out: set[str] = set()
        self._addressed: set[str] = set()
        self._slots: dict[str, tuple[Slot, ...]] = {}
        self._slot_at: dict[str, Slot] = {}
        self._slots_by_noun: dict[str, dict[str, Slot]] = defaultdict(dict)
        self._posts_by_noun: dict[str, list[Endpoint]] = defaultdict(list)
        self._deleters: dict[str, Endpoint] = {}
        self._bulk_deleters: dict[str, Endpoint] = {}
        self._chain_of: dict[str, tuple[Slot, ...]] = {}
        for (method, path), endpoint in self._by_shape.items():
            self._file(method, path, endpoint)

    def _file(self, method: str, path: str, endpoint: Endpoint) -> None:
        slots = self.slots(endpoint)
        for depth, slot in enumerate(slots, start=1):
            self._chain_of.setdefault(slot.prefix, slots[:depth])
            if slot.collection:
                self._slot_at.setdefault(slot.collection, slot)
                self._addressed.add(noun_of_path(slot.collection))
            if slot.nouns:
                self._slots_by_noun[slot.nouns[0]].setdefault(slot.prefix, slot)
        if method == "POST":
            self._posts_by_noun["user" if _is_registration(path) else resource_of(path)].append(endpoint)
        parent, _, last = path.rpartition("/")
        if method == "DELETE" and "{" in last:
            self._deleters[path] = endpoint
        elif method == "DELETE" or (method != "GET" and not DELETING.isdisjoint(words(last))):
            if not slots:
                self._bulk_deleters.setdefault(resource_of(_BULK_SUFFIX.sub("", path)), endpoint)
            elif last in DELETING:
                self._deleters.setdefault(parent, endpoint)

    def leave_out(self, keys: set[str]) -> None:
        """These endpoints are not to be used to find or to create objects."""
        self._left_out = keys

    def at(self, method: str, path_shape: str) -> Endpoint | None:
        endpoint = self._by_shape.get((method, path_shape))
        return None if endpoint and endpoint.key in self._left_out else endpoint

    def slots(self, endpoint: Endpoint) -> tuple[Slot, ...]:
        """One for each path parameter, outermost first."""
        if endpoint.key not in self._slots:
            schemas = {item.name: item.schema for item in endpoint.parameters if item.location == "path"}
            prefixes = [shape(endpoint.path[: found.end()]) for found in PARAMETER.finditer(endpoint.path)]
            self._slots[endpoint.key] = tuple(
                slot_named(name, self.resources, form=self._form(schemas.get(name, {})), prefix=prefix)
                for name, prefix in zip(parameter_names(endpoint.path), prefixes, strict=True)
            )
        return self._slots[endpoint.key]

    def field_slot(self, name: str, schema: JsonSchema) -> Slot:
        """For a query parameter or a body field."""
        return slot_named(name, self.resources, form=self._form(schema))

    def member_slots(self, collection: str) -> list[Slot]:
        """Where paths name one object of a collection: right below it, or under its noun elsewhere."""
        below = self._slot_at.get(collection)
        namesakes = self._slots_by_noun.get("user" if _is_registration(collection) else noun_of_path(collection), {})
        if below or len(namesakes) > _MAX_NAMESAKES:
            return [below] if below else []
        return list(namesakes.values())

    def is_named_in_paths(self, name: str) -> bool:
        return name in self._slots_by_noun or name in self._addressed

    def has_members(self, collection: str) -> bool:
        return collection in self._slot_at

    def creators(self, slot: Slot) -> list[Endpoint]:
        """The POSTs that may make what the slot names, nearest first."""
        nearby = (slot.collection, *(f"{slot.collection}/{word}" for word in sorted(CREATING)))
        found = [endpoint for path in nearby if slot.collection and (endpoint := self.at("POST", path))]
        namesakes = self._posts_by_noun.get(slot.nouns[0], []) if slot.nouns else []
        if found or len(namesakes) > _MAX_NAMESAKES:
            return found
        namesakes = [endpoint for endpoint in namesakes if endpoint.key not in self._left_out]
        return sorted(namesakes, key=lambda endpoint: len(self.slots(endpoint)))

    def bulk_deleter(self, slot: Slot) -> Endpoint | None:
        """An endpoint that takes the IDs to delete in its body or query."""
        return self._bulk_deleters.get(resource_of(slot.collection))

    def slots_up_to(self, slot: Slot) -> tuple[Slot, ...]:
        """Those of the path that the slot is in, down to itself."""
        return self._chain_of.get(slot.prefix, (slot,))

    def implied_slot(self, collection: str) -> Slot:
        """For a collection whose members have no path of their own."""
        return slot_named(f"{resource_of(collection)}_id", (), prefix=f"{collection}/{{}}")

    def subject_slot(self, endpoint: Endpoint) -> Slot:
        """For the objects that an endpoint without parameters acts on, as `/notes/bulk` and `/notes.update` do."""
        return self.implied_slot(_BULK_SUFFIX.sub("", shape(endpoint.path)))

    def deleter(self, prefix: str) -> Endpoint | None:
        return self._deleters.get(prefix)

    def nouns_of(self, endpoint: Endpoint) -> frozenset[str]:
        """What its answers are about."""
        *before, last = segments(collection_of(endpoint)) or [""]
        if "{" in last:
            # `/comments/{postId}` answers with comments.
            slot = self.slots(endpoint)[-1]
            return frozenset(slot.nouns if slot.collection else [noun_of_path(endpoint.path)])
        nouns = {noun_of_path(collection_of(endpoint)), resource_of(last)} - {""}
        if _is_registration(last):
            return frozenset({"user"})
        # `/users/me` and `/orders/search` answer with users and orders.
        if before and "{" not in before[-1] and singular(last) == last:
            nouns.add(noun(before[-1]))
        return frozenset(nouns)

    def _form(self, schema: JsonSchema) -> str:
        flat = resolve(schema, self._definitions)
        if type_of(flat) == "array":
            flat = resolve(flat.get("items"), self._definitions)
        if type_of(flat) in ("integer", "number"):
            return "integer"
        return "uuid" if str(flat.get("format")).startswith("uuid") else ""


def collection_of(endpoint: Endpoint) -> str:
    """The shape of its path, without a closing verb as in `/notes/create`."""
    path = shape(endpoint.path)
    parent, _, last = path.rpartition("/")
    return parent if parent and words(last) and set(words(last)) <= CREATING else path


def _is_registration(path: str) -> bool:
    return squashed(path.rpartition("/")[2]) in REGISTERING
