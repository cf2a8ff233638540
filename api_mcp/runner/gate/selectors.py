"""Writes that take their objects in the body or the query, such as a bulk delete or a batch."""

from dataclasses import replace
from itertools import starmap
from typing import Any

from api_mcp.knowledge.documents import is_primary
from api_mcp.knowledge.messages import Request
from api_mcp.knowledge.owned import OwnObjects
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon import actions
from api_mcp.lexicon.keys import NATURAL_KEYS
from api_mcp.openapi.flatten import Definitions, alternatives, options_of, resolve, type_of, writable_fields
from api_mcp.paths import parameter_names
from api_mcp.runner.gate.references import leaves
from api_mcp.words import squashed, words
from detectors.model import Endpoint, JsonSchema


def selectors_of(endpoint: Endpoint, definitions: Definitions) -> set[str]:
    """The declared fields that say which objects to change; an empty name stands for a body that is a list of IDs."""
    resource = resource_of(endpoint.path)
    names = {parameter.name for parameter in endpoint.parameters if parameter.location == "query"}
    is_list, fields = _body_fields(endpoint, definitions)
    selectors = {name for name in names | set(fields) if selects(name, resource)}
    # A PUT of a list replaces the whole collection.
    return set() if is_list and endpoint.method == "PUT" else selectors | ({""} if is_list and not fields else set())


def selects(name: str, resource: str) -> bool:
    return squashed(name) in actions.SELECTORS or is_primary(name.removesuffix("s"), resource)


def selecting(request: Request, key: Any, definitions: Definitions) -> Request | None:
    """Aims the request at one object. None if the endpoint declares no place for an ID: it might act on everything."""
    endpoint = request.endpoint
    selector = min(selectors_of(endpoint, definitions), key=lambda name: (len(name), name), default=None)
    if selector is None:
        return None
    if selector == "":
        return replace(request, body=[key])
    for parameter in endpoint.parameters:
        if (parameter.location, parameter.name) == ("query", selector):
            return replace(request, query={selector: _shaped(key, selector, parameter.schema, definitions)})
    is_list, fields = _body_fields(endpoint, definitions)
    record = {selector: _shaped(key, selector, fields[selector], definitions)}
    return replace(request, body=[record] if is_list else record)


def is_batch(endpoint: Endpoint, definitions: Definitions) -> bool:
    """Whether its body is one list of operations, of which a creation is one that may be asked for by name."""
    if endpoint.method not in ("POST", "PATCH") or not endpoint.body or parameter_names(endpoint.path):
        return False
    fields = list(writable_fields(endpoint.body.schema, definitions).values())
    operations = resolve(fields[0] if len(fields) == 1 else endpoint.body.schema, definitions).get("items")
    return any(
        _asks_to_create(name, option)
        for operation in alternatives(operations, definitions)
        for name, field in writable_fields(operation, definitions).items()
        for option in options_of(resolve(field, definitions))
    )


def only_creates(batch: Any, owned: OwnObjects) -> bool:
    """Only a key with the marker will do, since a creation may overwrite and nothing says of which kind it is."""
    contents = list(batch.values()) if isinstance(batch, dict) else [batch]
    if len(contents) != 1 or not isinstance(operations := contents[0], list):
        return False
    endings = actions.SELECTORS.union(NATURAL_KEYS)
    for operation in operations:
        fields = list(leaves(operation))
        commands = [(name, value) for name, value in fields if squashed(name) in actions.COMMAND_FIELDS]
        keys = [value for name, value in fields if endings.intersection(words(name)[-1:])]
        if not (commands and all(starmap(_asks_to_create, commands)) and keys and all(map(owned.is_marked, keys))):
            return False
    return bool(operations)


def _asks_to_create(field: str, value: Any) -> bool:
    # Not `add`: in a JSON Patch it replaces what is there.
    return squashed(field) in actions.COMMAND_FIELDS and squashed(str(value)) in ("create", "insert")


def _body_fields(endpoint: Endpoint, definitions: Definitions) -> tuple[bool, dict[str, JsonSchema]]:
    """Whether the body is a list, and its fields or those of its items."""
    schema = resolve(endpoint.body.schema, definitions) if endpoint.body else {}
    is_list = type_of(schema) == "array"
    return is_list, writable_fields(schema.get("items", {}) if is_list else schema, definitions)


def _shaped(key: Any, name: str, schema: JsonSchema, definitions: Definitions) -> Any:
    declared = type_of(resolve(schema, definitions))
    return [key] if declared == "array" or (not declared and name.endswith("s")) else key
