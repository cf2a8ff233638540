"""How the API's endpoints relate: which lists, creates, reads and deletes the objects that a parameter names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from api_mcp.knowledge.documents import Entity
from api_mcp.knowledge.messages import Request
from api_mcp.knowledge.resources import collection_name, resource_of
from api_mcp.knowledge.slots import Slot, slot_named
from api_mcp.lexicon.actions import CHANGING, CREATING, DELETING, REGISTERING, UPDATING
from api_mcp.lexicon.paths import BULK_SUFFIX, COLLECTIVES
from api_mcp.openapi.flatten import Definitions, resolve, type_of
from api_mcp.paths import PARAMETER, PathIndex, path_values, segments, shape
from api_mcp.words import noun, singular, squashed, words
from detectors.model import Endpoint, JsonSchema

_OTHER_VERBS = CHANGING | UPDATING
_NEXT_PARAMETER = re.compile(r"/\{([^{}/]+)\}")
_MAX_SEGMENTS = 16
_MAX_NAMESAKES = 4
"""With more endpoints than this under one noun, the noun no longer says which of them belong together."""
_MAX_NAMESAKES_OF_HOME = 12


class Routes:
    def __init__(self, endpoints: Iterable[Endpoint], definitions: Definitions) -> None:
        self.definitions = definitions
        self._by_shape: dict[tuple[str, str], Endpoint] = {}
        for endpoint in endpoints:
            self._by_shape.setdefault((endpoint.method, shape(endpoint.path)), endpoint)
        self.resources = {noun(part) for _, path in self._by_shape for part in segments(path) if "{" not in part}
        reads = [each for each in self._by_shape.values() if each.method == "GET"]
        starts = {each.path[: end.end()]: each for each in reads for end in re.finditer(r"\}(?=/.)", each.path)}
        self._readers = PathIndex((path, (path, each)) for path, each in (starts | {e.path: e for e in reads}).items())
        self._left_out: set[str] = set()
        self._key_forms: dict[str, set[str]] = defaultdict(set)
        """By noun, the forms of the parameters that name such objects."""
        self._by_name: set[str] = set()
        self._slots: dict[str, tuple[Slot, ...]] = {}
        self._slot_at: dict[str, Slot] = {}
        self._slots_by_noun: dict[str, dict[str, Slot]] = defaultdict(dict)
        self._homes: dict[str, Slot] = {}
        """By noun, the slot of a path that opens with it: `/repos/{repo}`, and not `/teams/{id}/repos/{repo}`."""
        self._posts_by_noun: dict[str, list[Endpoint]] = defaultdict(list)
        self._deleters: dict[str, Endpoint] = {}
        self._bulk_deleters: dict[str, Endpoint] = {}
        for (method, path), endpoint in self._by_shape.items():
            self._file(method, path, endpoint)

    def _file(self, method: str, path: str, endpoint: Endpoint) -> None:
        slots = self.slots(endpoint)
        for slot in slots:
            if slot.collection:
                self._slot_at.setdefault(slot.collection, slot)
                self._key_forms[collection_name(slot.collection)].add(slot.form)
            if slot.nouns:
                self._slots_by_noun[slot.nouns[0]].setdefault(slot.prefix, slot)
                self._key_forms[slot.nouns[0]].add(slot.form)
                if _first_collection(slot.prefix) == slot.nouns[0] == collection_name(slot.collection):
                    self._homes.setdefault(slot.nouns[0], slot)
        parent, _, last = path.rpartition("/")
        if method == "POST" and _OTHER_VERBS.isdisjoint(words(last)):
            self._posts_by_noun["user" if _is_registration(path) else resource_of(path)].append(endpoint)
        if method == "DELETE" and "{" in last:
            self._deleters[path] = endpoint
        elif method == "DELETE" or (method != "GET" and not DELETING.isdisjoint(words(last))):
            if not slots:
                self._bulk_deleters.setdefault(resource_of(BULK_SUFFIX.sub("", path)), endpoint)
            elif last in DELETING:
                self._deleters.setdefault(parent, endpoint)

    def leave_out(self, keys: set[str]) -> None:
        """These endpoints are not to be used to find or to create objects."""
        self._left_out = keys

    def at(self, method: str, path_shape: str) -> Endpoint | None:
        endpoint = self._by_shape.get((method, path_shape))
        return None if endpoint and endpoint.key in self._left_out else endpoint

    def names_a_write(self, endpoint: Endpoint, values: Mapping[str, Any]) -> bool:
        """As `restart` does in `GET /api/{function}`, beside a `POST /api/restart`."""
        path = shape(PARAMETER.sub(lambda parameter: str(values[parameter[1]]), endpoint.path))
        return bool(values) and any((method, path) in self._by_shape for method in ("POST", "PUT", "PATCH", "DELETE"))

    def values_along(self, path: str) -> tuple[tuple[Slot, ...], dict[str, str]]:
        """The parameters of the GET route that a concrete path fits best, or else of the longest start of one."""
        parts = segments(path)[:_MAX_SEGMENTS]
        for start in ("/".join(parts[:length]) for length in range(len(parts), 0, -1)):
            for template, endpoint in self._readers.match(start):
                # A route that opens with a parameter fits the start of any path.
                if start == "/".join(parts) or not template.startswith("/{"):
                    values = path_values(template, start) or {}
                    return self.slots(endpoint)[: len(values)], values
        return (), {}

    def slots(self, endpoint: Endpoint) -> tuple[Slot, ...]:
        """One for each path parameter, outermost first."""
        if endpoint.key not in self._slots:
            parameters = PARAMETER.finditer(endpoint.path)
            self._slots[endpoint.key] = tuple(self._path_slot(endpoint, found) for found in parameters)
        return self._slots[endpoint.key]

    def request_for(self, entity: Entity, endpoint: Endpoint | None) -> Request | None:
        """None unless the object supplies every value in the endpoint's path."""
        if endpoint is None:
            return None
        slots = self.slots(endpoint)
        values = entity.values_for(slots)
        return Request(endpoint, values) if all(slot.name in values for slot in slots) else None

    def _path_slot(self, endpoint: Endpoint, parameter: re.Match[str]) -> Slot:
        name = parameter[1]
        declared = (item.schema for item in endpoint.parameters if (item.location, item.name) == ("path", name))
        following = _NEXT_PARAMETER.match(endpoint.path, parameter.end())
        slot = slot_named(
            name,
            self.resources,
            form=self._form(next(declared, {})),
            prefix=shape(endpoint.path[: parameter.end()]),
            next_name=following[1] if following else "",
        )
        return replace(slot, by_name=self._by_name)

    def learn_names(self, served: Mapping[str, Any], by_id: Mapping[str, Any]) -> None:
        """These path values were served where the IDs were not, so such parameters take names in every path."""
        self._by_name.update(name for name, value in served.items() if value != by_id.get(name))

    def field_slot(self, name: str, schema: JsonSchema) -> Slot:
        """For a query parameter or a body field."""
        return slot_named(name, self.resources, form=self._form(schema))

    def member_slots(self, collection: str) -> list[Slot]:
        """Where paths name one object of a collection: right below it, or under its noun elsewhere."""
        if below := self._slot_at.get(collection):
            return [below]
        name = "user" if _is_registration(collection) else collection_name(collection)
        namesakes = self._slots_by_noun.get(name, {})
        if len(namesakes) <= _MAX_NAMESAKES:
            return list(namesakes.values())
        return [home] if (home := self._homes.get(name)) else []

    def is_named_in_paths(self, name: str, *, by_text: bool = False) -> bool:
        """With `by_text`, objects whose keys are declared to be numbers do not count."""
        return bool(self._key_forms.get(name, set()) - ({"integer"} if by_text else set()))

    def has_members(self, collection: str) -> bool:
        return collection in self._slot_at

    def creators(self, slot: Slot) -> list[Endpoint]:
        """The POSTs that may make what the slot names, nearest first."""
        nearby = (slot.collection, *(f"{slot.collection}/{word}" for word in sorted(CREATING)))
        found = [endpoint for path in nearby if slot.collection and (endpoint := self.at("POST", path))]
        namesakes = self._posts_by_noun.get(slot.nouns[0], []) if slot.nouns else []
        is_home = bool(slot.nouns) and slot.nouns[0] in self._homes
        if found or len(namesakes) > (_MAX_NAMESAKES_OF_HOME if is_home else _MAX_NAMESAKES):
            return found
        namesakes = [endpoint for endpoint in namesakes if endpoint.key not in self._left_out]
        return sorted(namesakes, key=lambda endpoint: len(self.slots(endpoint)))[:_MAX_NAMESAKES]

    def bulk_deleter(self, slot: Slot) -> Endpoint | None:
        """An endpoint that takes the IDs to delete in its body or query."""
        return self._bulk_deleters.get(resource_of(slot.collection))

    def implied_slot(self, collection: str) -> Slot:
        """For a collection whose members have no path of their own."""
        return slot_named(f"{resource_of(collection)}_id", (), prefix=f"{collection}/{{}}")

    def subject_slot(self, endpoint: Endpoint) -> Slot:
        """For the objects that an endpoint without parameters acts on, as `/notes/bulk` and `/notes.update` do."""
        return self.implied_slot(BULK_SUFFIX.sub("", shape(endpoint.path)))

    def listed_slot(self, endpoint: Endpoint) -> list[Slot]:
        """For a body that is a bare list of IDs, as that of `/notes/download` may be. At most one."""
        schema = resolve(endpoint.body.schema, self.definitions) if endpoint.body else {}
        if endpoint.method == "DELETE" or type_of(schema) != "array" or not self._form(schema):
            return []
        path = shape(endpoint.path)
        above = [] if "{" in path else self.member_slots(path.rpartition("/")[0])
        return (self.member_slots(path) or above)[:1]

    def deleter(self, prefix: str) -> Endpoint | None:
        return self._deleters.get(prefix)

    def nouns_of(self, endpoint: Endpoint) -> frozenset[str]:
        """What its answers are about."""
        *before, last = segments(collection_of(endpoint)) or [""]
        if "{" in last:
            # `/comments/{postId}` answers with comments.
            slot = self.slots(endpoint)[-1]
            return frozenset(slot.nouns if slot.collection else [collection_name(endpoint.path)])
        # `/noteList` is a resource of its own, and may yet list notes.
        listed = "".join(word for word in words(last) if word not in COLLECTIVES)
        nouns = {collection_name(collection_of(endpoint)), resource_of(last), resource_of(listed)}
        if _is_registration(last):
            return frozenset({"user"})
        # `/users/me` and `/orders/search` answer with users and orders, but `/v1/chart` with no "v1".
        if before and singular(last) == last:
            nouns.add(collection_name(before[-1]))
        return frozenset(nouns - {""})

    def _form(self, schema: JsonSchema) -> str:
        flat = resolve(schema, self.definitions)
        if type_of(flat) == "array":
            flat = resolve(flat.get("items"), self.definitions)
        if type_of(flat) in ("integer", "number"):
            return "integer"
        return "uuid" if str(flat.get("format")).startswith("uuid") else ""


def collection_of(endpoint: Endpoint) -> str:
    """The shape of its path, without a closing verb as in `/notes/create`."""
    path = shape(endpoint.path)
    parent, _, last = path.rpartition("/")
    return parent if parent and words(last) and set(words(last)) <= CREATING else path


def closing_words(endpoint: Endpoint) -> tuple[str, ...]:
    """Where a path has its verb, if it has one: `/notes/{id}/mark-read`, `/notes/{id}:archive`."""
    return words(endpoint.path.rstrip("/").rpartition("/")[2].rpartition("}")[2])


def _first_collection(path: str) -> str:
    return next(filter(None, map(collection_name, segments(path))), "")


def _is_registration(path: str) -> bool:
    return squashed(path.rpartition("/")[2]) in REGISTERING
