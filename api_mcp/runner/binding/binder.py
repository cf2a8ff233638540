"""Builds a request: a draft, then real IDs, then the user's samples, then what its aim settles."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from api_mcp.cases.values import Values
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.pool import Pool
from api_mcp.knowledge.routes import Routes, collection_of
from api_mcp.knowledge.slots import Slot
from api_mcp.paths import as_text, matches_pattern
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.blueprint import Blueprint, Parts
from api_mcp.runner.binding.bodies import Marking
from api_mcp.runner.binding.drafts import Drafts, follow
from api_mcp.runner.binding.fields import ABSENT, fields_in, name_of, with_value
from api_mcp.runner.binding.lessons import Lessons
from api_mcp.runner.binding.references import References
from api_mcp.runner.binding.uploads import with_uploads
from api_mcp.runner.session import Session
from api_mcp.words import squashed
from detectors.model import JSON, Endpoint, Parameter


@dataclass
class Samples:
    parameters: dict[str, Any] = field(default_factory=dict)
    """By squashed name, for whichever parameter has that name."""
    fields: dict[str, Any] = field(default_factory=dict)
    """For whichever body has such a field."""
    query: dict[str, Any] = field(default_factory=dict)
    """These and `body` were given for this endpoint, so they are sent even if it is not known to take them."""
    body: Any = None

    def for_path(self, slots: Iterable[Slot]) -> dict[str, Any]:
        return {slot.name: self.parameters[name] for slot in slots if (name := squashed(slot.name)) in self.parameters}


def samples_for(endpoint: Endpoint, given: dict[str, Any]) -> Samples:
    samples = Samples()
    scopes = {key: values for key, values in given.items() if "/" in key and isinstance(values, dict)}
    for name, value in given.items():
        if name == "body" and isinstance(value, dict):
            samples.fields = value
        elif name not in scopes:
            samples.parameters[squashed(name)] = value
    for pattern, values in scopes.items():
        if matches_pattern(pattern, endpoint.method, endpoint.path):
            _add_scoped(samples, endpoint, values)
    return samples


def _add_scoped(samples: Samples, endpoint: Endpoint, values: dict[str, Any]) -> None:
    declared = {squashed(parameter.name) for parameter in endpoint.parameters}
    for name, value in values.items():
        if name == "body":
            both_are_objects = isinstance(value, dict) and isinstance(samples.body, dict)
            samples.body = samples.body | value if both_are_objects else value
        elif squashed(name) in declared or f"{{{name}}}" in endpoint.path:
            samples.parameters[squashed(name)] = value
        else:
            samples.query[name] = value


class Binder:
    def __init__(self, session: Session, routes: Routes, pool: Pool) -> None:
        definitions = session.inventory.definitions
        self.values = Values(definitions, marker=session.marker)
        self._session = session
        self._routes = routes
        self._pool = pool
        self._drafts = Drafts(session, self.values)
        self._marking = Marking(session.marker, self.values)
        self._references = References(routes, pool, definitions)
        self.scopes = self._drafts.scopes
        self._blueprints: dict[str, Blueprint] = {}

    def blueprint(self, endpoint: Endpoint) -> Blueprint:
        if endpoint.key not in self._blueprints:
            kind = self._session.gate.kind(endpoint)
            self._blueprints[endpoint.key] = Blueprint(endpoint, kind, self._routes, self.values.definitions)
        return self._blueprints[endpoint.key]

    def samples(self, endpoint: Endpoint) -> Samples:
        return samples_for(endpoint, self._session.settings.sample_values)

    def possible_scopes(self, blueprint: Blueprint, identity: Identity) -> list[Parameter]:
        """A listing's optional IDs for which the caller has seen a value, those that are known to matter first."""
        slots = ((item, self._routes.field_slot(item.name, item.schema)) for item in blueprint.optional_ids)
        seen = [item for item, slot in slots if slot.nouns and any(self._pool.find(slot, identity, only_seen=True))]
        return sorted(seen, key=lambda item: (item.location, item.name) not in self.scopes)

    def token(self) -> str:
        return str(self._drafts.bodies.token({}))

    def bind(self, endpoint: Endpoint, identity: Identity, aim: Aim, lessons: Lessons) -> Request:
        blueprint = self.blueprint(endpoint)
        parts = self._drafts.parts(blueprint, lessons, aim.example or self._example(blueprint, identity))
        if lessons.style == "seen" and blueprint.kind != "create":
            self._references.fill_results(parts, identity, aim.path_values, lessons)
        if blueprint.kind == "create":
            siblings = [each.content for each in self._pool.listed(collection_of(endpoint), identity)]
            parts["body"] = self._drafts.bodies.unlike_existing(blueprint, parts["body"], siblings, lessons)
        settled = follow(parts, blueprint, lessons, self._drafts.bodies)
        if not lessons.is_verbatim:
            settled |= self._references.fill(parts, blueprint, identity, aim.path_values, lessons)
        if blueprint.kind == "create" and not self._session.gate.is_open(endpoint):
            self._drop_foreign_parents(parts, blueprint, lessons)
        settled |= self._fill_samples(parts, blueprint, lessons)
        is_empty_update = endpoint.method in ("PUT", "PATCH") and parts["body"] == {} and not aim.body
        if (blueprint.kind == "create" and not lessons.is_verbatim) or (is_empty_update and blueprint.kind == "change"):
            parts["body"] = self._marking.marked(blueprint, parts["body"], lessons, settled)
        _settle(parts, blueprint, aim)
        media_type = lessons.media_type or (endpoint.body.media_type if endpoint.body else JSON)
        body, media_type = with_uploads(parts["body"], media_type, blueprint, lessons.files, self.token)
        headers = {name: as_text(value) for name, value in parts["header"].items()}
        return Request(endpoint, aim.path_values, parts["query"], headers, body, media_type)

    def foreign_keys(self, endpoint: Endpoint, identity: Identity, lessons: Lessons) -> list[Slot]:
        """What a request to the endpoint would refer to, besides the objects in its path."""
        blueprint = self.blueprint(endpoint)
        parts = self._drafts.parts(blueprint, lessons, self._example(blueprint, identity))
        follow(parts, blueprint, lessons, self._drafts.bodies)
        slots = self._references.slots_in(parts, blueprint, lessons).values()
        return [slot for slot in slots if not blueprint.path_slot_like(slot)]

    def _example(self, blueprint: Blueprint, identity: Identity) -> dict[str, Any] | None:
        if blueprint.kind != "create":
            return None
        collection = collection_of(blueprint.endpoint)
        listings = (self._pool.listed(collection, identity, by_others=by_others) for by_others in (False, True))
        return next((entity.content for listing in listings for entity in listing if not entity.own), None)

    def _drop_foreign_parents(self, parts: Parts, blueprint: Blueprint, lessons: Lessons) -> None:
        """An optional parameter could name an existing object that the creation moves or uses up."""
        recorded = lessons.example.query if lessons.example else {}
        for item in filter(blueprint.may_name_a_parent, blueprint.endpoint.parameters):
            is_taught = ("query", item.name) in self.scopes or ("query", (item.name,)) in lessons.notes
            is_asked_for = is_taught or item.name in recorded
            nouns = self._routes.field_slot(item.name, item.schema).nouns
            if not (is_asked_for or self._session.owned.named(parts["query"].get(item.name), *nouns)):
                parts["query"].pop(item.name, None)

    def _fill_samples(self, parts: Parts, blueprint: Blueprint, lessons: Lessons) -> set[str]:
        """Gives the names of the body fields that the user set."""
        samples = self.samples(blueprint.endpoint)
        declared = [(item.location, item.name) for item in blueprint.endpoint.parameters if item.location in parts]
        for location, name in [*declared, *(("query", name) for name in parts["query"])]:
            if squashed(name) in samples.parameters:
                parts[location] = parts[location] | {name: samples.parameters[squashed(name)]}
        parts["query"] |= samples.query
        body, fields = parts["body"], {}
        if isinstance(body, dict):
            known = blueprint.fields.keys() | body.keys() if blueprint.fields else samples.fields.keys()
            kept = [name for name in samples.fields if name in known and not lessons.note_on(name).dropped]
            fields = {name: samples.fields[name] for name in kept}
        given = _overlaid(fields or None, samples.body)
        parts["body"] = _overlaid(body, given)
        return set(given) if isinstance(given, dict) else set()


def _settle(parts: Parts, blueprint: Blueprint, aim: Aim) -> None:
    if isinstance(parts["body"], dict) and aim.offers_known:
        parts["body"] |= {name: None for name in blueprint.fields if squashed(name) in aim.known}
    for location, part in parts.items():
        for path, _ in list(fields_in(part)) if aim.known else ():
            if (name := squashed(name_of(path))) in aim.known:
                parts[location] = with_value(parts[location], path, aim.known[name])
        for name in list(part) if isinstance(part, dict) else ():
            if squashed(name) in aim.without:
                parts[location] = with_value(parts[location], (name,), ABSENT)
    parts["query"] |= aim.query
    parts["body"] = aim.body if aim.is_whole else _overlaid(parts["body"], aim.body)


def _overlaid(body: Any, top: Any) -> Any:
    if isinstance(body, dict) and isinstance(top, dict):
        return body | top
    if isinstance(body, list) and isinstance(top, list) and len(body) == len(top) == 1:
        return [_overlaid(body[0], top[0])]
    return body if top is None else top
