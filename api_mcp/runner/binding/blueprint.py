"""What the inventory says about one endpoint's requests."""

from functools import cached_property
from typing import Any

from api_mcp.knowledge.routes import Routes, collection_of
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.actions import PRIVILEGES
from api_mcp.lexicon.fields import meaning
from api_mcp.openapi.flatten import Definitions, alternatives, resolve, type_of, writable_fields
from api_mcp.runner.binding.fields import name_of, schema_at
from api_mcp.runner.gate.impact import Kind
from api_mcp.runner.repair import FieldPath
from detectors.model import Endpoint, JsonSchema, Parameter

READING_KINDS = ("read", "query")

FieldLocation = tuple[str, FieldPath]
"""`body`, `query` or `header`, and the field in it."""

Parts = dict[str, Any]
"""A request's body, query and headers, under those names."""


class Blueprint:
    def __init__(self, endpoint: Endpoint, kind: Kind, routes: Routes, definitions: Definitions) -> None:
        self.endpoint = endpoint
        self.kind = kind
        self.path_slots = routes.slots(endpoint)
        self.nouns = routes.nouns_of(endpoint)
        self.grants_a_right = not PRIVILEGES.isdisjoint(self.nouns)
        self._routes = routes
        self._definitions = definitions

    @cached_property
    def schema(self) -> JsonSchema:
        """Of the body. Where it may be one object or a list of them, one object."""
        choices = list(alternatives(self.endpoint.body.schema if self.endpoint.body else {}, self._definitions))
        return next((flat for flat in choices if type_of(flat) == "object"), choices[0])

    @cached_property
    def fields(self) -> dict[str, JsonSchema]:
        return writable_fields(self.schema, self._definitions)

    @cached_property
    def query_parameters(self) -> dict[str, JsonSchema]:
        return {item.name: item.schema for item in self.endpoint.parameters if item.location == "query"}

    @cached_property
    def optional_ids(self) -> list[Parameter]:
        optional = (item for item in self.endpoint.parameters if not item.required)
        return [
            item for item in optional if item.location in ("query", "header") and meaning(item.name) == "identifier"
        ]

    @cached_property
    def answer_schema(self) -> JsonSchema:
        """Of the object that it answers with, out of its envelope."""
        successes = (schema for status, schema in self.endpoint.responses.items() if status[0] == "2")
        flat = resolve(next(filter(None, successes), {}), self._definitions)
        return resolve(flat.get("properties", {}).get("data", flat), self._definitions)

    @property
    def is_declared(self) -> bool:
        return self.endpoint.body is not None and self.endpoint.body.declared

    @cached_property
    def own_keys(self) -> tuple[str, ...]:
        """The fields in which a creation names the new object itself, as `connection_id` does on `/connections`."""
        if self.kind != "create":
            return ()
        members = self._routes.member_slots(collection_of(self.endpoint))
        named = [name + ending for name in sorted(self.nouns) for ending in ("", "id", "name", "key", "slug", "code")]
        return (*(key for slot in members for key in slot.keys[:2]), *named)

    def may_name_a_parent(self, parameter: Parameter) -> bool:
        """An optional one in the query that is named for another resource, as in `POST /comments?post=7`."""
        if parameter.location != "query" or parameter.required:
            return False
        named = self._routes.field_slot(parameter.name, parameter.schema).nouns[:1]
        return any(self._routes.is_named_in_paths(each) and each not in self.nouns for each in named)

    def declared(self, place: FieldLocation) -> JsonSchema:
        location, path = place
        if location == "body":
            return schema_at(self.schema, path, self._definitions)
        named = (item.schema for item in self.endpoint.parameters if (item.location, item.name) == (location, path[0]))
        return next(named, {})

    def requires(self, place: FieldLocation) -> bool:
        location, path = place
        if location != "body":
            return any(item.required and item.name == path[0] for item in self.endpoint.parameters)
        holder = resolve(schema_at(self.schema, path[:-1], self._definitions), self._definitions)
        return not path or name_of(path) in holder.get("required", [])

    def path_slot_like(self, slot: Slot) -> Slot | None:
        return next((twin for twin in self.path_slots if slot.nouns[0] in twin.nouns), None)
