"""Whether a creation, or a change to an object, could reach anything that the run did not create."""

from typing import Any

from api_mcp.knowledge.documents import identifiers, is_primary
from api_mcp.knowledge.messages import READS, Identity, Request
from api_mcp.knowledge.objects import Objects, values_in_path
from api_mcp.knowledge.owned import CollectionPath, OwnObjects
from api_mcp.knowledge.resources import collection_above, resource_of
from api_mcp.lexicon import actions
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.lexicon.users import USERS
from api_mcp.openapi.flatten import Definitions, resolve, writable_fields
from api_mcp.paths import parameter_names
from api_mcp.runner.gate.impact import Impact, Impacts, takes_anothers_place
from api_mcp.runner.gate.naming import Name
from api_mcp.runner.gate.references import Reference, described, leaves, references, stray_numbers
from api_mcp.runner.gate.selectors import is_batch, only_creates, selectors_of, selects
from api_mcp.words import squashed, words
from detectors.model import Write

_NOT_OWN = "It names an object that this run did not create."


class OwnershipRules:
    """Each public method gives the reason not to send, or None."""

    def __init__(self, owned: OwnObjects, objects: Objects, impacts: Impacts, definitions: Definitions) -> None:
        self._owned = owned
        self._objects = objects
        self._impacts = impacts
        self._definitions = definitions

    def references(self, request: Request) -> list[Reference]:
        """Those to objects other than the ones that the body describes."""
        resource = resource_of(request.endpoint.path)
        keys = set(_keys_in(request.body, resource))
        found = references(request, self._owned, self._objects, self._impacts.resources)
        return [each for each in found if (each.field, each.value) not in keys]

    def foreign_target(self, request: Request) -> str | None:
        """For an update, a delete, or an action on an object: it must name objects, and only the run's own."""
        endpoint, owned = request.endpoint, self._owned
        resource = resource_of(endpoint.path.rpartition("{")[0] or endpoint.path)
        if not all(owned.named(value, resource) for key, value in leaves(request.query) if selects(key, resource)):
            return _NOT_OWN
        if names := parameter_names(endpoint.path):
            is_new = request.method == "PUT" and owned.is_fresh(values_in_path(request)[-1])
            if not is_new and not owned.owns_target(request):
                return f"{{{names[-1]}}} names an object that this run did not create."
            # A server may delete the `ids` under `/projects/{id}/tags` whichever project they are in.
            selected = _values_of(request, actions.MEMBER_LISTS | ({""} if request.method == "DELETE" else set()))
            return None if all(owned.named(value, resource_of(endpoint.path)) for value in selected) else _NOT_OWN
        fields = [*request.query, *(request.body if isinstance(request.body, dict) else ())]
        if widening := next((name for name in fields if squashed(name) in actions.WIDENING), None):
            return f"Its {widening} could take in objects that this run did not create."
        if is_batch(endpoint, self._definitions):
            return None if only_creates(request.body, owned) else "It does more than create objects of the run's own."
        # A server that takes no selector would ignore ours and act on everything.
        selected = _values_of(request, frozenset(map(squashed, selectors_of(endpoint, self._definitions))))
        if not selected:
            return "It names no object of this run's own, so it could change any."
        return None if all(owned.named(value, resource) for value in selected) else _NOT_OWN

    def overwriting(self, request: Request) -> str | None:
        """Many servers overwrite the object whose ID or name is in the body, whatever the path says."""
        resource = resource_of(request.endpoint.path)
        in_path = () if request.method == "POST" else values_in_path(request)
        for key, value in _keys_in(request.body, resource):
            if value in in_path or self._owned.named(value, resource) or self._owned.is_fresh(value):
                continue
            is_row_id = is_primary(key, resource) and (squashed(key) in ID_WORDS or value[0].isdigit())
            first = next(iter(self._objects.of(resource, value)), None)
            is_taken = first and first.field == key and (first.is_listed or first.answer.request.method in READS)
            if is_row_id or is_taken:
                return f"The body's {key} could overwrite an object that this run did not create."
        return None

    def side_effect(self, request: Request, impact: Impact, identity: Identity) -> str | None:
        """What a creation, or a write to an own object, could do to other objects."""
        named = self.references(request)
        existing = [each for each in named if not each.own]
        if flag := next(filter(takes_anothers_place, self._true_flags(request)), None):
            return f"With {flag}, an existing object would cease to be that."
        if field := self._adoption(request, impact, named):
            return f"Its {field} names existing objects, which could be moved, or deleted along with it."
        for write in (each for each in impact.alterations if is_triggered(each, request)):
            if not self._stays_within(write, request, impact, named, identity):
                return f"It may change objects that the run did not create: it {_clause(write)}."
        if request.method != "POST":
            return None
        has_parent = bool(request.path_values)
        has_own_parent = has_parent and self._owned.owns_target(request)
        if not impact.is_shown and not has_own_parent:
            return "Nothing shows that it only adds an object, and its parent is not the run's own."
        is_marked = self._owned.marker in str(request.body)
        if resource_of(request.endpoint.path) in actions.PRIVILEGES and not (is_marked or len(named) > len(existing)):
            return "It would grant a right that involves nothing of the run's own."
        others = {each.field for each in existing if not _repeats_path_or_caller(each, request, identity)}
        if not impact.only_adds and len(others) + has_parent > 1:
            return (
                f"Its {min(others)} names an existing object besides its parent, and nothing shows that it only adds."
            )
        return None

    def foreign_reference(self, request: Request) -> str | None:
        """For an action, whose effect on the objects that it names is unknown."""
        named = [each.field for each in self.references(request) if not each.own]
        for key, value in leaves([request.query, request.body]):
            is_a_key = squashed(key) in actions.SELECTORS or squashed(key).endswith(("email", "username", "emails"))
            if (is_a_key or not key) and not (
                self._owned.is_marked(value) or self._owned.named(value, resource_of(request.endpoint.path))
            ):
                named.append(key or "body")
        return f"Its {named[0]} names something that this run did not create." if named else None

    def _adoption(self, request: Request, impact: Impact, named: list[Reference]) -> str | None:
        """The field by which the object could take existing ones with it when it is deleted."""
        path = request.endpoint.path
        along = self._impacts.deleted_along(path if impact.kind == "create" else collection_above(path))
        is_harmless = along == set() and impact.only_adds and request.endpoint.behavior.read == "whole"
        for each in named:
            if not each.own and (each.resource in (along or ()) or (each.is_listed and not is_harmless)):
                return each.field or "body"
        numbers = stray_numbers(request, named)
        return "body" if any(self._objects.of(each, key) for key in numbers for each in along or ()) else None

    def _stays_within(
        self, write: Write, request: Request, impact: Impact, named: list[Reference], caller: Identity
    ) -> bool:
        """Whether what the handler alters can only be the run's own."""
        subject, altered = resource_of(request.endpoint.path), self._impacts.resources_in(write)
        in_path = {
            CollectionPath.above(request, name).resource: self._owned.at(request, name)
            for name in parameter_names(request.endpoint.path)
        }
        own = {each.resource for each in named if each.own} | {resource for resource, own in in_path.items() if own}
        foreign = {each.resource for each in named if not each.own}
        is_own = bool(altered & own) or any(self._impacts.is_part(write, parent) for parent in own)
        if write.subject == "caller" and self._owned.marker in caller.username:
            return True
        # `user.notes.get(id)` hangs off the caller, and is still only the note that the path names.
        is_its_target = impact.kind == "change" and any(map(in_path.get, altered - USERS))
        if write.subject == "many" or (write.subject == "caller" and not is_its_target):
            return False
        if impact.kind == "change":
            # Where the code calls the object as the paths do, a table of another name holds something else.
            are_names_alike = any(own & self._impacts.resources_in(each) for each in impact.alterations)
            is_known_other = write.kind == "updates" and are_names_alike and request.endpoint.behavior.read == "whole"
            is_other = bool(altered) or (is_known_other and bool(write.target))
            name = Name(request.endpoint)
            if (
                write.kind == "deletes"
                and altered & in_path.keys()
                and name.follows_id
                and not name.says(actions.VERBS)
            ):
                return False  # as `/notes/{id}/older` does
            # Removing an own object at most undoes what creating it did.
            return not altered & foreign and (
                is_own or subject in altered or not is_other or request.method == "DELETE"
            )
        numbers = stray_numbers(request, named)
        has_foreign_parent = in_path and not self._owned.owns_target(request)
        if foreign or has_foreign_parent or any(self._objects.of(each, key) for key in numbers for each in altered):
            return False
        if subject in altered and not in_path:
            # Only a new key, or own objects as its key, keep it off the other members of its collection.
            return write.kind == "upserts" and (bool(own) or self._has_new_key(request))
        is_vague = write.kind == "upserts" or (write.subject == "unknown" and not write.target)
        return is_own if altered else bool(own) or (is_vague and self._has_new_key(request))

    def _has_new_key(self, request: Request) -> bool:
        """Whether the field by which the item route takes an object carries the marker."""
        key = self._impacts.item_parameter(request.endpoint.path)
        fields = (pair for each in described(request.body, resource_of(request.endpoint.path)) for pair in each.items())
        return any(words(name)[-1:] == words(key)[-1:] and self._owned.is_marked(str(value)) for name, value in fields)

    def _true_flags(self, request: Request) -> list[str]:
        """Those that are sent as true, or are true unless sent."""
        body, schema = request.body, request.endpoint.body.schema if request.endpoint.body else {}
        declared = writable_fields(schema, self._definitions) if isinstance(body, dict) else {}
        unsent = [name for name in declared if name not in body]
        sent = [name for name, value in leaves([request.query, body]) if value == "true"]
        return sent + [name for name in unsent if resolve(declared[name], self._definitions).get("default") is True]


def is_triggered(write: Write, request: Request) -> bool:
    fields = [*request.query, *(request.body if isinstance(request.body, dict) else ())]
    return not write.only_with or squashed(write.only_with) in {squashed(str(name)) for name in fields}


def _keys_in(body: Any, resource: str) -> list[tuple[str, str]]:
    """The fields that are named for identifying the objects which a body describes, with their values."""
    # In an answer, a first field may be the key by its place alone. In a request its place means nothing.
    return [pair for each in described(body, resource) for pair in identifiers({"": None} | each, resource).items()]


def _clause(write: Write) -> str:
    return f"has {write.evidence} in {write.file}:{write.line}" if write.file else write.evidence


def _values_of(request: Request, names: frozenset[str]) -> list[str]:
    """The values of these top-level fields. The empty name stands for a body that is a list of plain values."""
    items = [request.query, *(request.body if isinstance(request.body, list) else [request.body])]
    fields = (pair for item in items for pair in (item.items() if isinstance(item, dict) else [("", item)]))
    return [value for name, field in fields if squashed(str(name)) in names for _, value in leaves(field)]


def _repeats_path_or_caller(reference: Reference, request: Request, identity: Identity) -> bool:
    path = request.endpoint.path
    is_in_path = any(
        CollectionPath.above(request, name).resource == reference.resource for name in parameter_names(path)
    )
    is_a_user = reference.resource in ("user", "")
    return is_in_path or (
        is_a_user and any(reference.value == each for _, each in leaves([identity.claims, identity.profile]))
    )
