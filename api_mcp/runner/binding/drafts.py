"""A request's made-up values: those that the inventory asks for, amended by what the server has taught."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from api_mcp.cases.names import meaning
from api_mcp.cases.schemas import resolve, type_of
from api_mcp.cases.values import Values
from api_mcp.runner.binding.blueprint import Blueprint, Parts, Place
from api_mcp.runner.binding.bodies import Bodies, is_plain
from api_mcp.runner.binding.dates import redated
from api_mcp.runner.binding.fields import ABSENT, fields_in, name_of, value_at, with_value
from api_mcp.runner.binding.lessons import Lessons, Note
from api_mcp.runner.gate.ownership import MARKER_FIELD
from api_mcp.runner.messages import READS
from api_mcp.runner.session import Session
from api_mcp.words import squashed
from detectors.model import JsonSchema, Parameter

_TAKES_BODY = ("POST", "PUT", "PATCH")
_OPTIONAL_PARAMETERS = 6
_REFUSED_FIELDS = 2
_OTHER_TYPES = ("string", "integer", "object", "array", "boolean")


class Drafts:
    def __init__(self, session: Session, values: Values) -> None:
        self.bodies = Bodies(values)
        self._values = values
        self._marker = session.marker
        self._periods = count(1)
        # The identity supplies these, and the anonymous caller must go without.
        carriers = ["authorization", "cookie", "content-type", "accept"]
        carriers += [scheme.name for scheme in session.inventory.security]
        carriers += [name for identity in session.identities for name in (*identity.headers, *identity.query)]
        self._credentials = {squashed(name) for name in carriers}

    def parts(self, blueprint: Blueprint, lessons: Lessons, example: dict[str, Any] | None) -> Parts:
        endpoint = blueprint.endpoint
        parts = self._parameters(blueprint, lessons) | {"body": None}
        if endpoint.method in _TAKES_BODY or (endpoint.body and endpoint.method not in READS):
            parts["body"] = self.bodies.draft(blueprint, lessons.style, example)
        for place, note in lessons.notes.items():
            location, path = place
            value = self._taught(blueprint, place, note, value_at(parts[location], path), value_at(example, path[-1:]))
            parts[location] = with_value(parts[location], path, value)
        period = next(self._periods) if lessons.varied else 0
        parts["body"] = redated(parts["body"], period, in_future=lessons.in_future)
        if period:
            parts["body"] = self._renumbered(blueprint, parts["body"], period)
        return parts

    def marked(self, blueprint: Blueprint, body: Any, lessons: Lessons, settled: set[str]) -> Any:
        """The marker is how the run knows its own objects. `settled` fields keep their values."""
        if not isinstance(body, dict):
            return body
        # It shows nothing in a field that the answer is declared to leave out.
        answered = blueprint.answer_schema.get("properties", {}).keys() & blueprint.fields.keys()
        if any(self._marker in str(value) for name, value in body.items() if name in answered or not answered):
            return body
        undeclared: dict[str, JsonSchema] = {} if blueprint.fields or blueprint.is_declared else {"name": {}}
        is_out_of_date = sum(note.dropped for note in lessons.notes.values()) >= _REFUSED_FIELDS
        optional = [] if is_out_of_date else [*(blueprint.fields | undeclared)]
        for name in [*optional, *(name for name, value in body.items() if isinstance(value, str))]:
            note = lessons.notes.get(("body", (name,)), Note())
            schema = resolve(blueprint.fields.get(name, {}), self._values.definitions) | note.wanted
            is_open = not (note.dropped or note.turn or name in settled or self._marker in str(body.get(name)))
            is_text = is_plain(name) and meaning(name) in ("", "text", "handle") and self.bodies.is_free_text(schema)
            if is_open and is_text and (name in answered or self._marker not in str(body)):
                return body | {name: self.bodies.token(schema)}
        bags = [name for name in optional if name not in settled and self._takes_anything(blueprint, name, lessons)]
        if bags and self._marker not in str(body):
            return body | {bags[0]: {MARKER_FIELD: self.bodies.token({})}}
        return body

    def _takes_anything(self, blueprint: Blueprint, name: str, lessons: Lessons) -> bool:
        """As `metadata` and `extra` often do."""
        flat = resolve(blueprint.fields.get(name, {}), self._values.definitions)
        is_open = type_of(flat) == "object" and not flat.get("properties") and ("body", (name,)) not in lessons.notes
        return is_open and is_plain(name) and self._values.validator.accepts(flat, {MARKER_FIELD: self._marker})

    def _parameters(self, blueprint: Blueprint, lessons: Lessons) -> Parts:
        declared = [item for item in blueprint.endpoint.parameters if squashed(item.name) not in self._credentials]
        wanted = [item for item in declared if item.required]
        if lessons.style == "full" and blueprint.kind == "read":
            wanted += [item for item in declared if not item.required and item.location == "query"][
                :_OPTIONAL_PARAMETERS
            ]
        return {
            location: {item.name: self._value_of(item) for item in wanted if item.location == location}
            for location in ("query", "header")
        }

    def _value_of(self, parameter: Parameter) -> Any:
        value = self._values.valid(parameter.schema, parameter.name)
        if parameter.style and value == {}:  # it would leave nothing to send
            return self._values.valid({"allOf": [parameter.schema, {"minProperties": 1}]}, parameter.name)
        return value

    def _taught(self, blueprint: Blueprint, place: Place, note: Note, drafted: Any, seen: Any) -> Any:
        if not place[1]:
            return [drafted]  # the only complaint about a whole body that is kept: it should be a list
        # An optional field that is refused is left out; one that carries the marker gets a second chance first.
        is_optional = not note.required and not blueprint.requires(place)
        if note.dropped or (is_optional and note.turn > (self._marker in str(drafted))):
            return ABSENT
        choices = self._choices(name_of(place[1]), blueprint.declared(place), note.wanted, seen)
        return list(islice(choices, note.turn + 1))[-1]

    def _choices(self, name: str, declared: JsonSchema, wanted: JsonSchema, seen: Any) -> Iterator[Any]:
        """Values for a field that the server complains of, likeliest first."""
        flat = resolve(declared, self._values.definitions)
        schema = (flat if wanted.get("type", type_of(flat)) == type_of(flat) else {}) | wanted
        # A made-up number for the object's own ID could be an existing object's.
        is_own_id = squashed(name) == "id" and not schema
        fresh = self.bodies.token({}) if is_own_id else self.bodies.fresh(name, schema)
        alike = [] if seen is ABSENT or seen is None else [self.bodies.like(name, seen)]
        yield from [fresh, *alike] if schema else [*alike, fresh]
        yield from schema.get("enum", [])[1:3]
        if self._values.validator.accepts(declared, None) and declared:
            yield None
        others = (self.bodies.fresh(name, {"type": other}) for other in _OTHER_TYPES if not type_of(schema))
        yield from (other for other in others if type(other) is not type(fresh))

    def _renumbered(self, blueprint: Blueprint, body: Any, step: int) -> Any:
        for path, value in list(fields_in(body)):
            if type(value) is int and self._values.validator.accepts(blueprint.declared(("body", path)), value + step):
                body = with_value(body, path, value + step)
        return body
