"""The register of objects that this run created. Nothing else may be updated or deleted."""

import re
import secrets
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from api_mcp.paths import PARAMETER, as_text, parameter_names, segments, shape
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.gate.impact import resource_of
from api_mcp.runner.gate.records import identifiers, is_primary, records
from api_mcp.runner.messages import READS, Answer, Request
from api_mcp.words import noun, squashed, words
from detectors.model import Endpoint

MARKER_FIELD = "api_mcp"
"""Where an object has no text of its own, the marker goes under this key in a free-form field."""

_MARKER = re.compile(r"amcp[0-9a-f]{6}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True)
class _Claim:
    proof: Answer
    collection: str
    """The template of the path that holds the object."""
    parents: tuple[str, ...]
    key: str
    """The field that holds the value."""
    record: dict[str, Any]
    is_unique: bool
    """No object under another parent has been seen with the same value."""

    @property
    def path_values(self) -> dict[str, str]:
        return dict(zip(parameter_names(self.collection), self.parents, strict=False))


@dataclass(frozen=True)
class _Sighting:
    key: str
    parents: tuple[str, ...]


class OwnObjects:
    """An ID is the run's own if it came with a 201 or with the marker, and had not been seen before."""

    def __init__(self) -> None:
        self.marker = "amcp" + secrets.token_hex(3)
        self._claims: dict[tuple[str, str], list[_Claim]] = defaultdict(list)
        """By value and label, since a thousand tables may each have a row 4."""
        self._places_by_proof: dict[Answer, list[tuple[str, str]]] = defaultdict(list)
        self._first_seen: dict[tuple[str, str], dict[_Sighting, float]] = defaultdict(dict)
        self._coined: set[tuple[str, str]] = set()
        """The names that were first seen when the run gave them to an object of its own."""
        self._resources: set[str] = set()
        self._creating_shapes: set[str] = set()

    def learn_routes(self, endpoints: list[Endpoint]) -> None:
        self._resources = {resource_of(endpoint.path) for endpoint in endpoints}
        self._creating_shapes = {shape(endpoint.path) for endpoint in endpoints if endpoint.method == "POST"}

    def observe(self, answer: Answer) -> None:
        """Note the identifiers of the objects in a served answer."""
        path, values = answer.request.endpoint.path, _path_values(answer.request)
        resource = resource_of(path)
        found = [pair for record in records(answer.outline, resource) for pair in identifiers(record, resource)]
        if isinstance(sent := answer.request.body, dict) and (answer.status == 201 or answer.request.method != "POST"):
            names = ((resource, value) for _, value in identifiers(sent, resource))
            self._coined.update(name for name in names if name not in self._first_seen)
        if path.rstrip("/").endswith("}") and values and answer.request.method in READS:
            # The last value may name the object itself, or the collection that the answer lists.
            self._note(resource, values[-1], _Sighting("id", values[:-1]), answer)
        for key, value in found:
            parents = values[:-1] if value in values[-1:] else values
            self._note(resource, value, _Sighting(key, parents), answer)

    def claim(self, creation: Answer, value: Any) -> bool:
        """Register one identifier of the object that `creation` made, if it is provably new."""
        request, text = creation.request, as_text(value)
        is_marked = self.marker.encode() in creation.content or self.is_marked(text)
        if request.method in READS or creation.meaning not in ("served", "redirected"):
            return False
        if creation.status != 201 and not is_marked:
            return False
        collection, parents = request.endpoint.path, _path_values(request)
        if request.method == "PUT" and text in parents[-1:]:
            collection, parents = _before_last_parameter(collection), parents[:-1]
        holder = self._holder(creation, text, resource_of(collection))
        if holder is None or (creation.status != 201 and not self._bears_marker(holder[1], text, self.marker)):
            return False
        return self._add_if_new(text, creation, collection, parents, holder)

    def claim_shown(self, cause: Answer, showing: Answer, value: Any) -> bool:
        """Register an object that a write did not return, and that a later read shows with the marker."""
        text, collection, parents = as_text(value), showing.request.endpoint.path, _path_values(showing.request)
        if text in parents[-1:]:
            collection, parents = _before_last_parameter(collection), parents[:-1]
        holder = self._holder(showing, text, resource_of(collection)) if showing.served else None
        if cause.request.method in READS or holder is None or not self._bears_marker(holder[1], text, self.marker):
            return False
        return self._add_if_new(text, cause, collection, parents, holder)

    def claim_part(self, listing: Answer, value: Any) -> bool:
        """Register an item that came into being with an own object: it is listed under it, and refers to it."""
        request, text = listing.request, as_text(value)
        path, parents = request.endpoint.path, _path_values(request)
        owners = [name for name in parameter_names(path) if self._owns_parameter(request, name)]
        for record in records(listing.outline, resource_of(path)) if listing.served else ():
            key = next((key for key, item in record.items() if as_text(item) == text), None)
            if key and any(_refers_to(record, request, name) for name in owners):
                sightings = self._first_seen.get((resource_of(path), text), {})
                if is_primary(key, resource_of(path)) and any(seen.parents != parents for seen in sightings):
                    return False
                self._add(text, _Claim(listing, path, parents, key, record, is_unique=False))
                return True
        return False

    def adopt(self, readback: Answer, marker: str) -> bool:
        """Register what an earlier run left behind, if the object itself still carries that run's marker."""
        path, values = readback.request.endpoint.path, _path_values(readback.request)
        if not (readback.served and values and _MARKER.fullmatch(marker)):
            return False
        record = next(records(readback.outline, resource_of(path)), {})
        holder = self._holder(readback, values[-1], resource_of(path))
        if not self._bears_marker(holder[1] if holder else record, values[-1], marker):
            return False
        key = holder[0] if holder else "id"
        self._add(values[-1], _Claim(readback, _before_last_parameter(path), values[:-1], key, record, is_unique=True))
        return True

    def release(self, creation: Answer) -> None:
        """Forget a deleted object. Its ID may be given out again, to this run or to someone else."""
        for value, label in self._places_by_proof.pop(creation, []):
            claims = self._claims[value, label]
            for claim in [claim for claim in claims if claim.proof is creation]:
                claims.remove(claim)
                if claim.is_unique:
                    self._first_seen.pop((resource_of(claim.collection), value), None)

    def owns_target(self, request: Request) -> bool:
        """Whether the last value in the path names an object of the run's own."""
        *parents, last = parameter_names(request.endpoint.path)
        if self._owns_parameter(request, last):
            return True
        # `/teams/{team}/members/{userId}` links two objects, and both must be the run's.
        linked = noun("".join(words(last)[:-1]))
        is_own_link = bool(parents and linked) and self.owns(as_text(request.path_values[last]), linked)
        return is_own_link and all(self._owns_parameter(request, name) for name in parents)

    def owns(self, value: str, resource: str) -> bool:
        """For an ID in a body or a query, where no path says under which parent it lies."""
        if self.is_marked(value):
            return bool(self._claims.get((value, "")))
        claims = self._claims.get((value, resource), ())
        return any(claim.is_unique and resource_of(claim.collection) == resource for claim in claims)

    def is_marked(self, value: str) -> bool:
        """No older object can have this name, nor can a lenient server read it as a number."""
        return self.marker in value and bool(re.fullmatch(r"[A-Za-z][\w.@+ -]*", value))

    def is_fresh(self, value: str, resource: str) -> bool:
        return self.is_marked(value) or (bool(_UUID.fullmatch(value)) and (resource, value) not in self._first_seen)

    def shows_old_object(self, creation: Answer) -> bool:
        """Whether a POST answered with just one object, which had been seen before it was sent."""
        resource = resource_of(creation.request.endpoint.path)
        shown = [record for record in records(creation.outline, resource) if _primary_keys(record, resource)]
        if len(shown) != 1 or not self.predates(shown[0], creation):
            return False
        # It may be a parent, with the new object inside it.
        return self.marker not in creation.text or self._bears_marker(shown[0], "", self.marker)

    def predates(self, record: dict[str, Any], creation: Answer) -> bool:
        """Whether an object in the answer to a POST had been seen before that was sent."""
        resource, parents = resource_of(creation.request.endpoint.path), _path_values(creation.request)
        keys = _primary_keys(record, resource) or [value for _, value in identifiers(record, resource)]
        return any(
            _may_be_same_place(sighting.parents, parents)
            for value in keys
            for sighting in self._seen_before(creation, resource, value)
        )

    def may_exist(self, value: str, resource: str) -> bool:
        return (resource, value) in self._first_seen or (value.isdigit() and resource in self._resources)

    def was_seen(self, key: str, value: str, resource: str) -> bool:
        """Whether an object that is not the run's has this name."""
        sightings = () if (resource, value) in self._coined else self._first_seen.get((resource, value), ())
        return any(seen.key == key for seen in sightings)

    def _note(self, resource: str, value: str, sighting: _Sighting, answer: Answer) -> None:
        self._first_seen[resource, value].setdefault(sighting, answer.started + answer.duration_ms / 1000)

    def _seen_before(self, cause: Answer, resource: str, value: str) -> list[_Sighting]:
        sightings = self._first_seen.get((resource, value), {})
        return [sighting for sighting, moment in sightings.items() if moment <= cause.started]

    def _add_if_new(
        self, value: str, cause: Answer, collection: str, parents: tuple[str, ...], holder: tuple[str, dict[str, Any]]
    ) -> bool:
        earlier = self._seen_before(cause, resource_of(collection), value)
        if any(_may_be_same_place(sighting.parents, parents) for sighting in earlier):
            return False
        self._add(value, _Claim(cause, collection, parents, *holder, is_unique=not earlier))
        return True

    def _add(self, value: str, claim: _Claim) -> None:
        for label in [""] if self.is_marked(value) else _labels(claim.collection, claim.path_values):
            self._claims[value, label].append(claim)
            self._places_by_proof[claim.proof].append((value, label))

    def _holder(self, answer: Answer, value: str, resource: str) -> tuple[str, dict[str, Any]] | None:
        """The field and the record in which the value identifies the object itself, and not its owner or parent."""
        for record in records(answer.outline, resource):
            keys = [key for key, item in identifiers(record, resource) if item == value]
            if keys:
                return max(keys, key=lambda key: is_primary(key, resource)), record
        location = segments(unquote(answer.headers.get("location", "").partition("?")[0]))
        bare = answer.outline.get("data") if isinstance(answer.outline, dict) else answer.outline
        is_bare = value in map(as_text, bare if isinstance(bare, list) else [bare]) or value == answer.text.strip()
        return ("id", {}) if self.is_marked(value) or value in location[-1:] or is_bare else None

    def _bears_marker(self, record: dict[str, Any], value: str, marker: str) -> bool:
        """A parent that merely embeds the run's object is not the run's."""
        fields = [*record.values(), *_attributes(record).values()]
        fields += [item.get(MARKER_FIELD) for item in fields if isinstance(item, dict)]
        return marker in value or any(isinstance(item, str) and marker in item for item in fields)

    def _owns_parameter(self, request: Request, name: str) -> bool:
        value = as_text(request.path_values.get(name))
        if self.is_marked(value):
            return self.owns(value, "")
        collection = request.endpoint.path.partition(f"{{{name}}}")[0]
        labels = _labels(collection, request.path_values)
        claims = [claim for label in labels for claim in self._claims.get((value, label), ())]
        return any(self._is_in(request, collection, claim) and self._is_same_field(name, claim) for claim in claims)

    def _is_in(self, request: Request, collection: str, claim: _Claim) -> bool:
        # `/items/{collection}` and `/items/articles` may be two templates of one URL.
        if _filled(collection, request.path_values) == _filled(claim.collection, claim.path_values):
            return True
        return self._is_same_collection(collection, claim) and _has_same_parents(request, collection, claim)

    def _is_same_collection(self, collection: str, claim: _Claim) -> bool:
        if shape(collection) == shape(claim.collection):
            return True
        if resource_of(collection) != resource_of(claim.collection):
            return False
        # `/blog/categories` and `/shop/categories` are different tables, and each may have a category 4.
        ours, theirs = _namespace(claim.collection), _namespace(collection)
        if shape(collection) in self._creating_shapes:
            return ours == theirs or (ours >= theirs and bool(claim.parents))
        return ours <= theirs or theirs <= ours

    def _is_same_field(self, parameter: str, claim: _Claim) -> bool:
        resource = resource_of(claim.collection)
        *stem, ending = words(parameter) or ("",)
        if stem and noun("".join(stem)) in self._resources and not resource.endswith(noun("".join(stem))):
            return squashed(parameter) == squashed(claim.key)
        has_primary = any(is_primary(key, resource) for key in claim.record)
        if is_primary(claim.key, resource):
            return ending not in said.NATURAL_KEYS or ending not in map(squashed, claim.record)
        is_number = not has_primary or not as_text(claim.record.get(claim.key)).isdigit()
        return is_number or ending == words(claim.key)[-1]


def _primary_keys(record: dict[str, Any], resource: str) -> list[str]:
    return [value for key, value in identifiers(record, resource) if is_primary(key, resource)]


def _attributes(record: dict[str, Any]) -> dict[str, Any]:
    """JSON:API keeps an object's fields one level down."""
    attributes = record.get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def _path_values(request: Request) -> tuple[str, ...]:
    return tuple(as_text(request.path_values.get(name)) for name in parameter_names(request.endpoint.path))


def _labels(collection: str, values: dict[str, Any]) -> set[str]:
    """What a collection is called, in its template and in its URL."""
    return {resource_of(collection), *_filled(collection, values)[-1:]}


def _filled(template: str, values: dict[str, Any]) -> list[str]:
    return [PARAMETER.sub(lambda found: as_text(values.get(found[1])), segment) for segment in segments(template)]


def _before_last_parameter(template: str) -> str:
    return template.rpartition("{")[0]


def _namespace(template: str) -> set[str]:
    nouns = {resource_of(part) for part in segments(template)}
    return nouns - said.NOT_A_NAMESPACE - {""}


def _may_be_same_place(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return first == second or len(first) != len(second)


def _has_same_parents(request: Request, collection: str, claim: _Claim) -> bool:
    """Issue 3 of one project is not issue 3 of another."""
    names = parameter_names(collection)
    parents = tuple(as_text(request.path_values.get(name)) for name in names)
    if len(parents) < len(claim.parents):
        return claim.is_unique and parents == claim.parents[len(claim.parents) - len(parents) :]
    fields = claim.record | (claim.proof.request.body if isinstance(claim.proof.request.body, dict) else {})
    further = names[len(claim.parents) :]
    return parents[: len(claim.parents)] == claim.parents and all(_refers_to(fields, request, name) for name in further)


def _refers_to(record: dict[str, Any], request: Request, parameter: str) -> bool:
    """Whether a record holds this path value in a field that is named for it."""
    resource = resource_of(request.endpoint.path.partition(f"{{{parameter}}}")[0])
    value = as_text(request.path_values.get(parameter))
    return any(
        str(item.get("id") if isinstance(item, dict) else item) == value
        and squashed(key) not in said.PRIMARY_KEYS
        and (squashed(key) in (squashed(parameter), resource) or is_primary(key, resource))
        for key, item in record.items()
    )
