"""Whether a write keeps to the run's own objects. Each function gives the reason why not, or None."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap
from typing import Any
from urllib.parse import parse_qsl

from api_mcp.cases.schemas import alternatives, options_of, resolve, type_of, writable_fields
from api_mcp.paths import as_text, parameter_names
from api_mcp.redaction import is_secret_name
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.gate.naming import resource_of
from api_mcp.runner.gate.ownership import OwnObjects
from api_mcp.runner.gate.records import identifiers, is_primary
from api_mcp.runner.messages import Identity, Request
from api_mcp.words import noun, squashed, words
from detectors.model import FORM, Endpoint, JsonSchema

_NOT_OWN = "It names an object that this run did not create."


def foreign_target(request: Request, owned: OwnObjects, definitions: dict[str, JsonSchema]) -> str | None:
    """For an update, a delete, or an action on an object."""
    path = request.endpoint.path
    resource = resource_of(path.rpartition("{")[0] or path)
    if not all(owned.owns(value, resource) for key, value in leaves(request.query) if _selects(key, resource)):
        return _NOT_OWN
    if parameter_names(path):
        return _foreign_in_path(request, owned, resource)
    fields = [*request.query, *(request.body if isinstance(request.body, dict) else ())]
    if widening := next((name for name in fields if squashed(name) in said.WIDENING), None):
        return f"Its {widening} could take in objects that this run did not create."
    if is_batch(request.endpoint, definitions):
        return None if _only_creates(request.body, owned) else "It does more than create objects of the run's own."
    # A server that takes no selector would ignore ours and act on everything.
    declared = selectors_of(request.endpoint, definitions)
    selected = [value for key, value in [*leaves(request.query), *_top_leaves(request.body)] if key in declared]
    if not selected:
        return "It names no object of this run's own, so it could change any."
    return None if all(owned.owns(value, resource) for value in selected) else _NOT_OWN


def _foreign_in_path(request: Request, owned: OwnObjects, resource: str) -> str | None:
    path = request.endpoint.path
    last = parameter_names(path)[-1]
    is_new = request.method == "PUT" and owned.is_fresh(as_text(request.path_values[last]), resource)
    if not is_new and not owned.owns_target(request):
        return f"{{{last}}} names an object that this run did not create."
    # A server may delete the `ids` under `/projects/{id}/tags` whichever project they are in.
    is_list = _is_list_of_ids(request)
    members = [value for key, value in _top_leaves(request.body) if is_list or squashed(key) in said.MEMBER_LISTS]
    return None if all(owned.owns(value, resource_of(path)) for value in members) else _NOT_OWN


def is_batch(endpoint: Endpoint, definitions: dict[str, JsonSchema]) -> bool:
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


def _asks_to_create(field: str, value: Any) -> bool:
    # Not `add`: in a JSON Patch it replaces what is there.
    return squashed(field) in said.COMMAND_FIELDS and squashed(str(value)) in ("create", "insert")


def _only_creates(body: Any, owned: OwnObjects) -> bool:
    """Only a key with the marker will do, since a creation may overwrite and nothing says of which kind it is."""
    contents = list(body.values()) if isinstance(body, dict) else [body]
    if len(contents) != 1 or not isinstance(operations := contents[0], list):
        return False
    endings = said.SELECTORS | said.NATURAL_KEYS
    for operation in operations:
        fields = list(leaves(operation))
        commands = [(name, value) for name, value in fields if squashed(name) in said.COMMAND_FIELDS]
        keys = [value for name, value in fields if endings.intersection(words(name)[-1:])]
        if not (commands and all(starmap(_asks_to_create, commands)) and keys and all(map(owned.is_marked, keys))):
            return False
    return bool(operations)


def selectors_of(endpoint: Endpoint, definitions: dict[str, JsonSchema]) -> set[str]:
    """The declared fields that say which objects to change; an empty name stands for a body that is a list of IDs."""
    resource = resource_of(endpoint.path)
    names = {parameter.name for parameter in endpoint.parameters if parameter.location == "query"}
    schema = resolve(endpoint.body.schema, definitions) if endpoint.body else {}
    is_list = type_of(schema) == "array"
    fields = writable_fields(schema.get("items", {}) if is_list else schema, definitions)
    selectors = {name for name in names | set(fields) if _selects(name, resource)}
    # A PUT of a list replaces the whole collection.
    return set() if is_list and endpoint.method == "PUT" else selectors | ({""} if is_list and not fields else set())


def upsert(request: Request, owned: OwnObjects, resource: str) -> str | None:
    """Many servers overwrite the object whose ID or name is in the body, whatever the path says."""
    in_path = {as_text(value) for value in request.path_values.values()}
    for record in _top_records(request.body, resource):
        for key, value in identifiers(record, resource):
            if value in in_path and request.method != "POST":
                continue
            if owned.owns(value, resource) or owned.is_fresh(value, resource) or not value:
                continue
            is_row_id = is_primary(key, resource) and (squashed(key) in said.PRIMARY_KEYS or value[0].isdigit())
            if is_row_id or owned.seen.is_taken(key, value, resource):
                return f"The body's {key} could overwrite an object that this run did not create."
    return None


def foreign_reference(request: Request, owned: OwnObjects) -> str | None:
    """For an action or a setting, whose effect on the objects that it names is unknown."""
    for key, value in [*leaves(request.query), *leaves(request.body)]:
        *stem, ending = words(key) or ("id",)
        is_reference = ending in said.SELECTORS or ending in ("email", "username", "user", "emails", "users")
        resource = noun(stem[-1]) if stem else resource_of(request.endpoint.path)
        if is_reference and not (owned.is_marked(value) or owned.owns(value, resource)):
            return f"Its {key or 'body'} names something that this run did not create."
    return None


def involves_own(request: Request, owned: OwnObjects) -> bool:
    """Whether the body carries the marker, or refers to an own object as in `role_id`."""
    return any(
        owned.marker in value or any(owned.owns(value, noun(word)) for word in words(key)[-2:])
        for key, value in leaves(request.body)
    )


def changes_a_credential(request: Request) -> bool:
    """As `PUT /users/{id}/password` does."""
    last = request.endpoint.path.rstrip("/").rpartition("/")[2]
    return "{" not in last and not (said.SECOND_FACTOR | {"password", "passwd", "email"}).isdisjoint(words(last))


def password_guess(request: Request, identity: Identity, owned: OwnObjects) -> str | None:
    fields = [*leaves(request.query), *leaves(request.body)]
    passwords = {value for key, value in fields if is_secret_name(key)}
    users = [value for key, value in fields if not is_secret_name(key)]
    is_own_login = passwords == {identity.password} and identity.username in users
    if is_own_login or any(map(owned.is_marked, users)) or not passwords:
        return None
    return "It would guess a password."


def as_read_by_server(request: Request) -> Request:
    """A raw body that is well formed is judged by its fields, like any other."""
    if not isinstance(request.body, bytes):
        return request
    text = request.body.decode("utf-8-sig", errors="replace")
    try:
        return replace(request, body=dict(parse_qsl(text)) if request.media_type == FORM else json.loads(text))
    except (ValueError, RecursionError):
        return request


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every plain value in a body, with the name of the field that it is in."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    elif isinstance(value, str | int | float):
        yield key, as_text(value)


def _is_list_of_ids(request: Request) -> bool:
    body = request.body
    return request.method == "DELETE" and isinstance(body, list) and not any(isinstance(item, dict) for item in body)


def _top_leaves(body: Any) -> Iterator[tuple[str, str]]:
    for item in body if isinstance(body, list) else [body]:
        if isinstance(item, dict):
            yield from ((key, value) for key, field in item.items() for _, value in leaves(field))
        else:
            yield from leaves(item)


def _top_records(body: Any, resource: str) -> Iterator[dict[str, Any]]:
    """The object that a body describes: itself, each item of a list, or what `data` or `note` wraps."""
    for item in body if isinstance(body, list) else [body]:
        if isinstance(item, dict):
            yield item
            for key, inner in item.items():
                if noun(key) in (resource, "data", "item", "record", "entity"):
                    yield from _top_records(inner, resource)


def _selects(key: str, resource: str) -> bool:
    return squashed(key) in said.SELECTORS or is_primary(key.removesuffix("s"), resource)
