"""Foreign keys: the fields of a body or a query that take another object's ID."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from api_mcp.cases.schemas import Definitions, options_of, resolve, type_of
from api_mcp.runner.binding.fields import name_of
from api_mcp.runner.ids.chains import Chain, Chains, distinct
from api_mcp.runner.ids.pool import Pool
from api_mcp.runner.ids.routes import Routes
from api_mcp.runner.ids.slots import ID_WORDS, Slot
from api_mcp.runner.messages import Identity
from api_mcp.runner.repair import FieldPath
from api_mcp.words import singular, words
from detectors.model import JsonSchema

MAX_REFERENCES = 8


class References:
    def __init__(self, routes: Routes, pool: Pool, definitions: Definitions) -> None:
        self._routes = routes
        self._pool = pool
        self._definitions = definitions

    def slot_at(self, path: FieldPath, schema: JsonSchema) -> Slot | None:
        """None unless the field refers to an object: `courseId`, `course`, or the `id` in `course: {id}`."""
        flat = resolve(schema, self._definitions)
        name = name_of(path)
        if options_of(flat) or type_of(flat) in ("object", "boolean") or flat.get("format") == "binary":
            return None
        if name in ID_WORDS and (holder := name_of(path[:-1])):
            name = f"{singular(holder)}_{name}"
        slot = self._routes.field_slot(name, schema)
        if not slot.nouns or words(name) in (("username",), ("email",)):
            return None
        return slot if slot.attribute in ID_WORDS or self._routes.is_named_in_paths(slot.nouns[0]) else None

    def values(self, slots: list[Slot], viewer: Identity, given: Chain, turn: int, *, own_first: bool) -> Chain:
        """By slot name. A write's first turn takes the run's own objects, so that existing ones gain no children."""
        slots = slots[:MAX_REFERENCES]
        own = {slot.name: value for slot in slots if own_first and (value := self._own(slot, viewer)) is not None}
        found = list(islice(distinct(self._chains(slots, viewer, given, own)), turn + 1))
        return found[-1]

    def _chains(self, slots: list[Slot], viewer: Identity, given: Chain, own: Chain) -> Iterator[Chain]:
        if own:
            yield next(Chains(self._pool, viewer, own | given).of(slots))
        yield from Chains(self._pool, viewer, given).of(slots)

    def _own(self, slot: Slot, viewer: Identity) -> Any:
        # A user in a body is most often the caller.
        if "user" in slot.nouns and self._pool.knows(viewer):
            return None
        return next((keys[0] for own in self._pool.own(slot, viewer) if (keys := own.keys_for(slot))), None)
