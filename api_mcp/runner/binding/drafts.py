"""A request's made-up values: from the inventory or a request that worked, amended by what the server has said."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from api_mcp.cases.values import Values
from api_mcp.cases.values.reserved import with_reserved_names
from api_mcp.knowledge.messages import READS
from api_mcp.lexicon.bodies import UNIQUE_NAMES
from api_mcp.lexicon.fields import meaning
from api_mcp.openapi.flatten import resolve, type_of
from api_mcp.runner.binding.blueprint import READING_KINDS, Blueprint, FieldLocation, Parts
from api_mcp.runner.binding.bodies import Bodies, is_plain
from api_mcp.runner.binding.fields import ABSENT, fields_in, name_of, redated, value_at, with_value
from api_mcp.runner.binding.lessons import Lessons, Note
from api_mcp.runner.session import Session
from api_mcp.words import squashed
from detectors.model import Example, JsonSchema, Parameter

_TAKES_BODY = ("POST", "PUT", "PATCH")
_OPTIONAL_PARAMETERS = 6
_PARSED_FROM_TEXT: tuple[JsonSchema, ...] = (
    {"type": "integer"}, {"type": "string", "format": "date"}, {"type": "object"},
    {"type": "string", "format": "date-time"}, {"type": "boolean"},
)  # fmt: skip
_OTHER_TYPES = ("string", "integer", "object", "array", "boolean")

_PROSE = re.compile(r"[^\W\d_]{2,}\W*( +\S+)+")


class Drafts:
    def __init__(self, session: Session, values: Values) -> None:
        self.bodies = Bodies(values)
        self._values = values
        self._marker = session.marker
        self._variations: Counter[str] = Counter()
        self.scopes: set[tuple[str, str]] = set()
        """Optional parameters without which a listing was empty, as a tenant's ID is, by location and name."""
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
        elif lessons.media_type and endpoint.method not in READS:
            parts["body"] = {}  # the server wants a content type even of a DELETE
        for place, note in lessons.notes.items():
            location, path = place
            value = self._taught(blueprint, place, note, value_at(parts[location], path), value_at(example, path[-1:]))
            parts[location] = with_value(parts[location], path, value)
        self._variations[endpoint.key] += lessons.varied
        step = self._variations[endpoint.key] if lessons.varied else 0
        parts["body"] = redated(parts["body"], step, in_future=lessons.in_future)
        if step:
            parts["body"] = self._renumbered(blueprint, parts["body"], step)
        return parts

    def _parameters(self, blueprint: Blueprint, lessons: Lessons) -> Parts:
        declared = [item for item in blueprint.endpoint.parameters if squashed(item.name) not in self._credentials]
        # A listing shows for itself whether it needs one, since it may be a mere filter there.
        scopes = self.scopes if blueprint.path_slots or blueprint.kind != "read" else ()
        wanted = [item for item in declared if item.required or (item.location, item.name) in scopes]
        if lessons.style == "full":
            # The scan cannot always tell that a parameter is needed. One that names an object most often is.
            ids = [item for item in blueprint.optional_ids if item in declared]
            filters = [item for item in declared if not item.required and item.location == "query" and item not in ids]
            headers = [item for item in ids if item.location == "header"]
            parents = [item for item in declared if blueprint.kind == "create" and blueprint.may_name_a_parent(item)]
            optional = ids + filters if blueprint.kind == "read" else headers + parents
            wanted += optional[:_OPTIONAL_PARAMETERS]
        return {
            location: {item.name: self._value_of(item) for item in wanted if item.location == location}
            for location in ("query", "header")
        }

    def _value_of(self, parameter: Parameter) -> Any:
        value = self._values.valid(parameter.schema, parameter.name)
        if parameter.style and value == {}:  # it would leave nothing to send
            return self._values.valid({"allOf": [parameter.schema, {"minProperties": 1}]}, parameter.name)
        return value

    def _taught(self, blueprint: Blueprint, place: FieldLocation, note: Note, drafted: Any, seen: Any) -> Any:
        if not place[1]:
            return [drafted]  # the only complaint about a whole body that is kept: it should be a list
        # An optional field that is refused is left out; one that carries the marker gets a second chance first.
        is_optional = not note.required and not blueprint.requires(place)
        if note.dropped or (is_optional and note.turn > (self._marker in str(drafted))):
            return ABSENT
        choices = self._choices(name_of(place[1]), blueprint.declared(place), note.wanted, seen, drafted)
        if place[0] == "query" and not note.wanted and self.bodies.is_free_text(blueprint.declared(place)):
            # Every parameter is read as text, whatever it is then parsed as.
            choices = chain(islice(choices, 1), (self._values.valid(schema) for schema in _PARSED_FROM_TEXT))
        *_, choice = islice(choices, note.turn + 1)
        return choice

    def _choices(self, name: str, declared: JsonSchema, wanted: JsonSchema, seen: Any, drafted: Any) -> Iterator[Any]:
        """Values for a field that the server complains of, likeliest first."""
        flat = resolve(declared, self._values.definitions)
        schema = (flat if wanted.get("type", type_of(flat)) == type_of(flat) else {}) | wanted
        # A made-up number for the object's own ID could be an existing object's.
        is_own_id = squashed(name) == "id" and not schema
        fresh = self.bodies.token({}) if is_own_id else self.bodies.fresh(name, schema)
        alike = [] if seen is ABSENT or seen is None else [self.bodies.shaped_like(name, seen)]
        yield from [fresh, *alike] if schema or drafted is not ABSENT else [*alike, fresh]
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


def first_tries(example: Example | None) -> list[Lessons]:
    """With this server's IDs and texts that carry the marker; failing that, as it was."""
    if example is None:
        return []
    media_type = "" if example.body is None else example.media_type
    return [Lessons(example=example, media_type=media_type, is_verbatim=each) for each in (False, True)]


def follow(parts: Parts, blueprint: Blueprint, lessons: Lessons, bodies: Bodies) -> set[str]:
    """Lays the example over the made-up parts. Gives the names of the body's fields that must stay as they are."""
    example = lessons.example
    if example is None:
        return set()
    parts["query"] |= example.query
    parts["header"] |= example.headers
    body = example.body
    if blueprint.kind not in READING_KINDS:
        # The server may mail or fetch an address, and an ID would name the object that the example itself made.
        body = with_reserved_names(body)
        if isinstance(body, dict):
            body = {name: value for name, value in body.items() if is_plain(name, "full")}
        for path, value in [] if lessons.is_verbatim else list(fields_in(body)):
            if isinstance(value, str) and _is_free(name_of(path), value):
                schema = blueprint.declared(("body", path)) or {"type": "string"}
                body = with_value(body, path, bodies.fresh(name_of(path), schema))
    if body is not None:
        parts["body"] = _over(parts["body"], body)
    return set(body) if isinstance(body, dict) else set()


def _over(made_up: Any, example: Any) -> Any:
    """At any depth, a made-up field stays where the example has none, as for a password that was taken out."""
    if isinstance(made_up, dict) and isinstance(example, dict):
        return made_up | {name: _over(made_up.get(name), value) for name, value in example.items()}
    if isinstance(made_up, list) and isinstance(example, list) and made_up:
        return [_over(made_up[0], item) for item in example]
    return example


def _is_free(name: str, value: str) -> bool:
    """Whether other text would do. A code or an option is what the example is for."""
    return meaning(name) in ("text", "email") or name.lower() in UNIQUE_NAMES or bool(_PROSE.fullmatch(value))
