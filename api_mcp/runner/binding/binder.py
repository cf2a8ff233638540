"""Builds a request: a draft, then what the server has taught, then real IDs, then the user's samples."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import count, islice
from typing import Any

from api_mcp.cases.schemas import resolve, type_of, writable_fields
from api_mcp.cases.values import Values
from api_mcp.paths import as_text
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.bodies import Bodies
from api_mcp.runner.binding.fields import ABSENT, fields_in, name_of, schema_at, value_at, with_value
from api_mcp.runner.binding.lessons import Lessons, Note
from api_mcp.runner.binding.references import References
from api_mcp.runner.binding.samples import Samples, samples_for
from api_mcp.runner.binding.uploads import with_uploads
from api_mcp.runner.ids.pool import Pool
from api_mcp.runner.ids.routes import Routes, collection_of
from api_mcp.runner.ids.slots import ID_WORDS, Slot
from api_mcp.runner.messages import JSON, READS, Identity, Request
from api_mcp.runner.repair import FieldPath
from api_mcp.runner.session import Session
from api_mcp.words import squashed, words
from detectors.model import Endpoint, JsonSchema

_TAKES_BODY = ("POST", "PUT", "PATCH")
_OPTIONAL_PARAMETERS = 6
_OTHER_TYPES = ("string", "integer", "object", "array", "boolean")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Binder:
    def __init__(self, session: Session, routes: Routes, pool: Pool) -> None:
        self._session = session
        self._routes = routes
        self._pool = pool
        self._definitions = session.inventory.definitions
        self.values = Values(self._definitions, marker=session.marker)
        self.bodies = Bodies(self.values, session.marker)
        self._references = References(routes, pool, self._definitions)
        self._variations = count(1)

    def samples(self, endpoint: Endpoint) -> Samples:
        return samples_for(endpoint, self._session.settings.sample_values)

    def bind(self, endpoint: Endpoint, identity: Identity, aim: Aim, lessons: Lessons) -> Request:
        parts = self._drafts(endpoint, identity, aim, lessons)
        self._fill_references(parts, endpoint, identity, aim, lessons)
        self._fill_samples(parts, endpoint, lessons)
        for location, part in parts.items():
            for path, _ in list(fields_in(part)):
                known = aim.known.get(squashed(name_of(path)), ABSENT)
                if known is not ABSENT or (aim.only_known and location == "body"):
                    parts[location] = with_value(parts[location], path, known)
        body = _overlaid(parts["body"], aim.body)
        media_type = lessons.media_type or (endpoint.body.media_type if endpoint.body else JSON)
        binary = [place[1] for place, note in lessons.notes.items() if note.wanted.get("format") == "binary"]
        body, media_type = with_uploads(body, media_type, self.bodies.schema_of(endpoint.body), binary, self.bodies)
        headers = {name: as_text(value) for name, value in parts["header"].items()}
        return Request(endpoint, aim.path_values, parts["query"] | aim.query, headers, body, media_type)

    def foreign_keys(self, endpoint: Endpoint, identity: Identity, lessons: Lessons) -> list[Slot]:
        """What a request to the endpoint would refer to, besides the objects in its path."""
        parts = self._drafts(endpoint, identity, Aim(), lessons)
        slots = self._reference_slots(parts, endpoint, lessons).values()
        return [slot for slot in slots if not self._path_slot_like(slot, endpoint)]

    def _drafts(self, endpoint: Endpoint, identity: Identity, aim: Aim, lessons: Lessons) -> dict[str, Any]:
        parts: dict[str, Any] = {"query": {}, "header": {}, "body": None}
        optional = _OPTIONAL_PARAMETERS if lessons.style == "full" and endpoint.method in READS else 0
        for parameter in endpoint.parameters:
            if parameter.location in parts and (parameter.required or (parameter.location == "query" and optional)):
                optional -= not parameter.required
                if not self._is_credential(parameter.name):
                    parts[parameter.location][parameter.name] = self.values.valid(parameter.schema, parameter.name)
        example = aim.example or self._example(endpoint, identity)
        if endpoint.method in _TAKES_BODY or (endpoint.body and endpoint.method not in READS):
            parts["body"] = self._body(endpoint, lessons, example)
        for (location, path), note in lessons.notes.items():
            value = self._taught_value(endpoint, (location, path), note, value_at(parts[location], path), example)
            parts[location] = with_value(parts[location], path, value)
        if lessons.varied:
            parts["body"] = self._varied(parts["body"], self.bodies.schema_of(endpoint.body))
        return parts

    def _body(self, endpoint: Endpoint, lessons: Lessons, example: dict[str, Any] | None) -> Any:
        draft = self.bodies.draft(endpoint.body, lessons.style, example)
        if self._session.gate.kind(endpoint) == "create":
            return self.bodies.marked(draft, endpoint.body, self._own_keys(endpoint))
        is_update = endpoint.method in ("PUT", "PATCH")
        return self.bodies.marked(draft, endpoint.body, ()) if is_update and draft == {} and endpoint.body else draft

    def _example(self, endpoint: Endpoint, identity: Identity) -> dict[str, Any] | None:
        if self._session.gate.kind(endpoint) != "create":
            return None
        collection = collection_of(endpoint)
        seen = (self._pool.listed(collection, identity, by_others=by_others) for by_others in (False, True))
        return next((sighting.content for shelf in seen for sighting in shelf), None)

    def _taught_value(
        self, endpoint: Endpoint, place: tuple[str, FieldPath], note: Note, drafted: Any, example: dict[str, Any] | None
    ) -> Any:
        location, path = place
        declared = self._declared(endpoint, location, path)
        may_go = not note.required and name_of(path) not in self._required(endpoint, location, path)
        if (
            note.dropped
            or (note.turn and may_go and self._session.marker not in str(drafted))
            or (note.turn > 1 and may_go)
        ):
            return ABSENT
        if not path:
            return [drafted]
        seen = value_at(example, path[-1:])
        choices = self._choices(name_of(path), declared, note.wanted, seen)
        return list(islice(choices, note.turn + 1))[-1]

    def _choices(self, name: str, declared: JsonSchema, wanted: JsonSchema, seen: Any) -> Iterator[Any]:
        """Values for a field that the server complains of, likeliest first."""
        flat = resolve(declared, self._definitions)
        if wanted.get("type", type_of(flat)) != type_of(flat):
            flat = {}
        schema = flat | wanted
        if seen is not ABSENT and seen is not None and not wanted and not flat:
            yield self.bodies.like(name, seen)
        yield self.values.valid({"properties": {name: schema}, "required": [name]})[name]
        if seen is not ABSENT and seen is not None and (wanted or flat):
            yield self.bodies.like(name, seen)
        yield from schema.get("enum", [])[1:]
        if "null" in str(declared):
            yield None
        for other in _OTHER_TYPES:
            if other != type_of(schema) and not (other == "string" and not type_of(schema)):
                yield self.values.valid({"type": other}, name)

    def _varied(self, body: Any, schema: JsonSchema) -> Any:
        step = next(self._variations)
        for path, value in list(fields_in(body)):
            if isinstance(value, str) and (found := _DATE.match(value)):
                other: Any = (date(int(found[0][:4]) or 1, 2, 1) + timedelta(step % 3000)).isoformat() + value[10:]
            elif isinstance(value, int) and not isinstance(value, bool):
                other = value + step
            else:
                continue
            if self.values.validator.accepts(schema_at(schema, path, self._definitions), other):
                body = with_value(body, path, other)
        return body

    def _fill_references(
        self, parts: dict[str, Any], endpoint: Endpoint, identity: Identity, aim: Aim, lessons: Lessons
    ) -> None:
        slots = self._reference_slots(parts, endpoint, lessons)
        if not slots:
            return
        given = {
            slot.name: aim.path_values[twin.name]
            for slot in slots.values()
            if (twin := self._path_slot_like(slot, endpoint)) and twin.name in aim.path_values
        }
        is_write = self._session.gate.kind(endpoint) not in ("read", "query")
        turn = lessons.reference_turn + max(lessons.notes.get(place, Note()).turn for place in slots)
        chain = self._references.values(list(slots.values()), identity, given, turn, own_first=is_write)
        for (location, path), slot in slots.items():
            value = chain.get(slot.name, ABSENT)
            is_needed = (location, path) in lessons.notes or name_of(path) in self._required(endpoint, location, path)
            if value is ABSENT and (is_needed or slot.attribute not in ID_WORDS):
                continue
            drafted = value_at(parts[location], path)
            typed = self._typed(value, self._declared(endpoint, location, path), lessons.notes.get((location, path)))
            is_list = isinstance(drafted, list) or words(name_of(path))[-1:] == ("ids",)
            parts[location] = with_value(parts[location], path, [typed] if is_list and value is not ABSENT else typed)

    def _reference_slots(
        self, parts: dict[str, Any], endpoint: Endpoint, lessons: Lessons
    ) -> dict[tuple[str, FieldPath], Slot]:
        own_keys = self._own_keys(endpoint) if self._session.gate.kind(endpoint) == "create" else ()
        found = {}
        for location in ("query", "body", "header"):
            for path, _ in fields_in(parts[location]):
                wanted = lessons.notes.get((location, path), Note()).wanted
                declared = resolve(self._declared(endpoint, location, path), self._definitions)
                slot = self._references.slot_at(path, declared | wanted)
                if slot and squashed(slot.name) not in own_keys:
                    found[location, path] = slot
        return found

    def _path_slot_like(self, slot: Slot, endpoint: Endpoint) -> Slot | None:
        return next((twin for twin in self._routes.slots(endpoint) if slot.nouns[0] in twin.nouns), None)

    def _own_keys(self, endpoint: Endpoint) -> tuple[str, ...]:
        """The fields in which a creating request names the new object itself: `connection_id` on `/connections`."""
        nouns = sorted(self._routes.nouns_of(endpoint))
        chosen = [key for slot in self._routes.member_slots(collection_of(endpoint)) for key in slot.keys[:2]]
        return (*chosen, *nouns, *(name + ending for name in nouns for ending in ("id", "name", "key", "slug", "code")))

    def _typed(self, value: Any, declared: JsonSchema, note: Note | None) -> Any:
        wanted = type_of(resolve(declared, self._definitions) | (note.wanted if note else {}))
        if wanted == "string" and isinstance(value, int):
            return str(value)
        return int(value) if wanted == "integer" and isinstance(value, str) and value.isdecimal() else value

    def _fill_samples(self, parts: dict[str, Any], endpoint: Endpoint, lessons: Lessons) -> None:
        samples = self.samples(endpoint)
        declared = [(item.location, item.name) for item in endpoint.parameters if item.location in parts]
        for location, name in [*declared, *(("query", name) for name in parts["query"])]:
            if squashed(name) in samples.parameters:
                parts[location] = parts[location] | {name: samples.parameters[squashed(name)]}
        parts["query"] |= samples.query
        if isinstance(body := parts["body"], dict):
            takes = writable_fields(self.bodies.schema_of(endpoint.body), self._definitions)
            body = body | {
                name: value
                for name, value in samples.fields.items()
                if (name in takes or name in body or not takes)
                and not lessons.notes.get(("body", (name,)), Note()).dropped
            }
        parts["body"] = _overlaid(body, samples.body)

    def _declared(self, endpoint: Endpoint, location: str, path: FieldPath) -> JsonSchema:
        if location == "body":
            return schema_at(self.bodies.schema_of(endpoint.body), path, self._definitions)
        named = (item.schema for item in endpoint.parameters if (item.location, item.name) == (location, path[0]))
        return next(named, {})

    def _required(self, endpoint: Endpoint, location: str, path: FieldPath) -> list[str]:
        if location != "body":
            return [item.name for item in endpoint.parameters if item.required]
        holder = schema_at(self.bodies.schema_of(endpoint.body), path[:-1], self._definitions)
        return list(resolve(holder, self._definitions).get("required", []))

    def _is_credential(self, name: str) -> bool:
        """The identity supplies these, and the anonymous caller must go without."""
        carriers = {"authorization", "cookie", "contenttype", "accept"}
        carriers.update(squashed(scheme.name) for scheme in self._session.inventory.security)
        for identity in self._session.identities:
            carriers.update(map(squashed, [*identity.headers, *identity.query]))
        return squashed(name) in carriers


def _overlaid(body: Any, top: Any) -> Any:
    if top is None:
        return body
    return body | top if isinstance(body, dict) and isinstance(top, dict) else top
