"""Foreign keys: the fields of a body or a query that take another object's ID."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from api_mcp.knowledge.chains import Chain, Chains, distinct
from api_mcp.knowledge.messages import Identity
from api_mcp.knowledge.pool import Pool
from api_mcp.knowledge.routes import Routes, collection_of
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.fields import meaning
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.openapi.flatten import Definitions, json_type, options_of, resolve, type_of
from api_mcp.runner.binding.blueprint import READING_KINDS, Blueprint, FieldLocation, Parts
from api_mcp.runner.binding.fields import ABSENT, fields_in, name_of, value_at, with_value
from api_mcp.runner.binding.lessons import Lessons, Note
from api_mcp.words import noun, singular, squashed, words
from detectors.model import JsonSchema

_MAX_REFERENCES = 8
_MAX_CANDIDATES = 40
_TURNS_BY_NAME_ALONE = 3
"""A field called `category` may take plain text after all, once this many IDs were refused."""


class References:
    def __init__(self, routes: Routes, pool: Pool, definitions: Definitions) -> None:
        self._routes = routes
        self._pool = pool
        self._definitions = definitions
        self._uses: Counter[tuple[str, str, Any]] = Counter()
        """By endpoint, field and ID, how often it was sent since the endpoint said that something is taken."""

    def slots_in(self, parts: Parts, blueprint: Blueprint, lessons: Lessons) -> dict[FieldLocation, Slot]:
        places = [(location, path) for location, part in parts.items() for path, _ in fields_in(part)]
        slots = {place: self._slot_at(place, blueprint, lessons) for place in places}
        for listed in self._routes.listed_slot(blueprint.endpoint):
            slots["body", ()] = listed
        found = [
            (place, slot) for place, slot in slots.items() if slot and squashed(slot.name) not in blueprint.own_keys
        ]
        return dict(found[:_MAX_REFERENCES])

    def fill(
        self, parts: Parts, blueprint: Blueprint, viewer: Identity, path_values: Chain, lessons: Lessons
    ) -> set[str]:
        """Gives the names of the fields that refer to objects."""
        slots = self.slots_in(parts, blueprint, lessons)
        if not slots:
            return set()
        twins = {slot.name: blueprint.path_slot_like(slot) for slot in slots.values()}
        given = {name: path_values[twin.name] for name, twin in twins.items() if twin and twin.name in path_values}
        turn = lessons.reference_turn + max(lessons.notes.get(place, Note()).turn for place in slots)
        chains = distinct(self._chains(list(slots.values()), blueprint, viewer, given, lessons))
        *_, chain = islice(chains, turn + 1)
        if lessons.varied and blueprint.kind == "create" and not blueprint.grants_a_right:
            chain = chain | self._least_used(
                [slot for slot in slots.values() if slot.name not in given], blueprint, viewer
            )
        for place, slot in slots.items():
            location, path = place
            drafted = value_at(parts[location], path)
            is_optional = place not in lessons.notes and not blueprint.requires(place)
            is_sure = slot.attribute in ID_WORDS
            if isinstance(drafted, list) and is_optional and blueprint.kind not in READING_KINDS:
                # Listing existing objects in a new one may take them away from where they are.
                parts[location] = with_value(parts[location], path, ABSENT)
            elif isinstance(drafted, list) and blueprint.kind == "change":
                own = self._own(slot, viewer, even_user=True)
                parts[location] = with_value(parts[location], path, [] if own is None else [own])
            elif slot.name in chain and (is_sure or turn < _TURNS_BY_NAME_ALONE):
                value = _shaped(chain[slot.name], drafted, name_of(path), self._schema(place, blueprint, lessons))
                parts[location] = with_value(parts[location], path, value)
            elif is_sure and is_optional:
                parts[location] = with_value(parts[location], path, ABSENT)
        return {slot.name for slot in slots.values()}

    def fill_results(self, parts: Parts, viewer: Identity, path_values: Chain, lessons: Lessons) -> None:
        """An action may want what another endpoint answered, under the same name: a hash, a version, a token."""
        for location, part in parts.items():
            for path, drafted in list(fields_in(part)):
                name = name_of(path)
                is_settled = "enum" in lessons.notes.get((location, path), Note()).wanted
                if isinstance(drafted, str | int) and meaning(name) in ("", "version") and not is_settled:
                    seen = self._pool.latest(squashed(name), viewer, path_values.values())
                    parts[location] = with_value(parts[location], path, drafted if seen is None else seen)

    def _schema(self, place: FieldLocation, blueprint: Blueprint, lessons: Lessons) -> JsonSchema:
        return resolve(blueprint.declared(place), self._definitions) | lessons.notes.get(place, Note()).wanted

    def _slot_at(self, place: FieldLocation, blueprint: Blueprint, lessons: Lessons) -> Slot | None:
        """None unless the field refers to an object: `courseId`, `course`, or the `id` in `course: {id}`."""
        name, flat = name_of(place[1]), self._schema(place, blueprint, lessons)
        plain = resolve(flat.get("items"), self._definitions) if type_of(flat) == "array" else flat
        has_other_format = not plain.get("format", "uuid").startswith(("uuid", "int"))
        if options_of(plain) or type_of(plain) in ("object", "boolean") or has_other_format:
            return None
        if name in ID_WORDS and (holder := name_of(place[1][:-1])) not in ("", "data"):
            name = f"{singular(holder)}_{name}"
        slot = self._routes.field_slot(name, flat)
        if name in ID_WORDS and blueprint.kind in READING_KINDS and not blueprint.path_slots:
            # In `/notes/detail?id=` it is the path that says what the ID is of.
            slot = replace(slot, nouns=tuple(sorted(blueprint.nouns)))
        if words(name) in (("username",), ("email",)):
            return slot if blueprint.kind == "read" else None
        if not slot.nouns:
            return None
        # `author` is a user only where nothing says that it is plain text.
        is_text = type_of(flat) == "string" and "format" not in flat
        nouns = slot.nouns[:1] if is_text else slot.nouns
        by_text = is_text and blueprint.is_declared and place[0] == "body"
        is_named = any(self._routes.is_named_in_paths(name, by_text=by_text) for name in nouns)
        is_typed_as_id = slot.form == "uuid" or (slot.form == "integer" and self._names_one(name))
        is_reference = slot.attribute in ID_WORDS or is_typed_as_id or (is_named and "pattern" not in plain)
        return slot if is_reference else None

    def _names_one(self, name: str) -> bool:
        """A number in `role` is an ID if the API has roles; one in `roles` or `page` is not."""
        return squashed(name) == noun(name) and noun(name) in self._routes.resources and not meaning(name)

    def _chains(
        self, slots: list[Slot], blueprint: Blueprint, viewer: Identity, given: Chain, lessons: Lessons
    ) -> Iterator[Chain]:
        """A write takes own objects first, so that existing ones gain no children. A right takes no others."""
        if blueprint.kind not in READING_KINDS:
            grants_a_right = blueprint.grants_a_right
            own = {slot.name: self._own(slot, viewer, even_user=grants_a_right or lessons.varied) for slot in slots}
            settled = {name: value for name, value in own.items() if value is not None} | given
            if grants_a_right:
                yield settled
                return
            yield next(Chains(self._pool, viewer, settled).of(slots))
        yield from Chains(self._pool, viewer, given).of(slots)

    def _least_used(self, slots: list[Slot], blueprint: Blueprint, viewer: Identity) -> Chain:
        """A seat can be booked only once, so each request takes one that no booking is known to have."""
        siblings = list(self._pool.listed(collection_of(blueprint.endpoint), viewer))
        chain = {}
        for slot in slots:
            if self._own(slot, viewer, even_user=True) is not None:
                continue
            taken = {sibling.reference_to(slot) for sibling in siblings}
            seen = (value for _, value in islice(self._pool.find(slot, viewer, only_seen=True), _MAX_CANDIDATES))
            uses = {value: self._uses[blueprint.endpoint.key, slot.name, value] + (value in taken) for value in seen}
            if uses and "user" not in slot.nouns:
                chain[slot.name] = min(uses, key=uses.__getitem__)
                self._uses[blueprint.endpoint.key, slot.name, chain[slot.name]] += 1
        return chain

    def _own(self, slot: Slot, viewer: Identity, *, even_user: bool) -> Any:
        # A user in a body is most often the caller.
        if "user" in slot.nouns and self._pool.knows(viewer) and not even_user:
            return None
        return next((keys[0] for own in self._pool.own(slot, viewer) if (keys := own.keys_for(slot))), None)


def _shaped(value: Any, drafted: Any, name: str, flat: JsonSchema) -> Any:
    """The ID in the type that the field takes."""
    if isinstance(drafted, list):
        return [_shaped(value, None, "", {"type": json_type(drafted[0])} if drafted and "items" in flat else {})]
    if type_of(flat) == "string":
        return str(value)
    if type_of(flat) == "integer" and isinstance(value, str) and value.isdecimal():
        return int(value)
    return [value] if words(name)[-1:] == ("ids",) else value
