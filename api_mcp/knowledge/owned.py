"""The objects that this run created, each with the proof that it is new. Nothing else may be updated or deleted."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.documents import Entity, Row, identifiers, is_primary, last_segment
from api_mcp.knowledge.markers import UNUSED_UUID, has_marker, marked_uuid_pattern, new_marker
from api_mcp.knowledge.messages import READS, Answer, Request
from api_mcp.knowledge.objects import Objects, objects_of, values_in_path
from api_mcp.knowledge.resources import resource_of
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.actions import NOT_A_NAMESPACE
from api_mcp.lexicon.keys import ID_WORDS, NATURAL_KEYS
from api_mcp.paths import PARAMETER, as_text, parameter_names, segments, shape
from api_mcp.words import noun, squashed, words
from detectors.model import Endpoint

_ANY_COLLECTION = ""
"""The label of a marked value, which is the run's own wherever it is."""


@dataclass(frozen=True)
class CollectionPath:
    collection: str
    """The template of the path that holds the object."""
    parents: tuple[str, ...]
    """The values in that path."""

    @classmethod
    def under(cls, request: Request) -> "CollectionPath":
        """Of the items that the request lists or adds to."""
        return cls(request.endpoint.path, values_in_path(request))

    @classmethod
    def above(cls, request: Request, parameter: str = "") -> "CollectionPath":
        """Of the object that a parameter names, by default the last."""
        path = request.endpoint.path
        collection = path.partition(f"{{{parameter}}}")[0] if parameter else path.rpartition("{")[0]
        return cls(collection, values_in_path(request)[: len(parameter_names(collection))])

    @property
    def resource(self) -> str:
        return resource_of(self.collection)

    @property
    def url_segments(self) -> list[str]:
        values = dict(zip(parameter_names(self.collection), self.parents, strict=False))
        return [PARAMETER.sub(lambda found: values[found[1]], segment) for segment in segments(self.collection)]

    @property
    def labels(self) -> set[str]:
        """What the collection is called, in its template and in its URL."""
        return {self.resource, *self.url_segments[-1:]}

    @property
    def namespace(self) -> set[str]:
        return {resource_of(part) for part in segments(self.collection)} - NOT_A_NAMESPACE - {""}


@dataclass
class Claim:
    """That a value names an object of the run's own."""

    value: str
    proof: Answer
    place: CollectionPath
    field: str
    row: Row
    """The object as the proof shows it, with the value in `field`."""
    is_unique: bool = True
    """No object under another parent has been seen with the same value."""
    read_at: str = ""
    """The template of a path that showed the object when given the value, whatever field that is."""
    is_part: bool = False
    """It names something that came into being with the object."""


class Layout:
    """The API's collections, which tell whether two paths are about the same objects."""

    def __init__(self, endpoints: list[Endpoint]) -> None:
        self.resources = {resource_of(endpoint.path) for endpoint in endpoints}
        self._creating_shapes = {shape(endpoint.path) for endpoint in endpoints if endpoint.method == "POST"}

    def leads_to(self, request: Request, parameter: str, claim: Claim) -> bool:
        """For a parameter that has the claimed value: whether it names the claimed object."""
        place = CollectionPath.above(request, parameter)
        # `/items/{collection}` and `/items/articles` may be two templates of one URL.
        is_there = place.url_segments == claim.place.url_segments or (
            self._is_same_collection(place, claim.place) and _has_same_parents(request, place, claim)
        )
        was_read_so = claim.read_at == f"{place.collection}{{{parameter}}}"
        return is_there and (was_read_so or self._is_same_field(parameter, claim))

    def _is_same_collection(self, asked: CollectionPath, own: CollectionPath) -> bool:
        if shape(asked.collection) == shape(own.collection):
            return True
        if asked.resource != own.resource:
            return False
        # `/blog/categories` and `/shop/categories` are different tables, and each may have a category 4.
        if shape(asked.collection) in self._creating_shapes:
            return own.namespace == asked.namespace or (own.namespace >= asked.namespace and bool(own.parents))
        return own.namespace <= asked.namespace or asked.namespace <= own.namespace

    def _is_same_field(self, parameter: str, claim: Claim) -> bool:
        """An object's `id` may be another object's `number`."""
        resource, key, record = claim.place.resource, claim.field, claim.row
        *stem, ending = words(parameter) or ("",)
        if stem[-1:] == ["or"]:  # `{idOrName}`
            names = ("_".join(stem[:-1]), "_".join([*stem[:-2], ending]))
            return any(self._is_same_field(name, claim) for name in names)
        named_for = noun("".join(stem))
        if stem and named_for in self.resources and not resource.endswith(named_for):
            return squashed(parameter) == squashed(key)
        if is_primary(key, resource):
            return ending not in NATURAL_KEYS or ending not in map(squashed, record)
        has_primary = any(is_primary(name, resource) for name in record)
        could_pass_for_an_id = has_primary and as_text(record.get(key)).isdigit()
        return not could_pass_for_an_id or ending == words(key)[-1]


def refers_to(record: dict[str, Any], request: Request, parameter: str) -> bool:
    """Whether a record holds this path value in a field that is named for it."""
    resource = CollectionPath.above(request, parameter).resource
    value = as_text(request.path_values.get(parameter))
    return any(
        str(item.get("id") if isinstance(item, dict) else item) == value
        and squashed(key) not in ID_WORDS
        and (squashed(key) in (squashed(parameter), resource) or is_primary(key, resource))
        for key, item in record.items()
    )


def _has_same_parents(request: Request, asked: CollectionPath, claim: Claim) -> bool:
    """Issue 3 of one project is not issue 3 of another."""
    own = claim.place.parents
    if len(asked.parents) < len(own):
        return claim.is_unique and asked.parents == own[len(own) - len(asked.parents) :]
    sent = claim.proof.request.body
    fields = claim.row | (sent if isinstance(sent, dict) else {})
    further = parameter_names(asked.collection)[len(own) :]
    return asked.parents[: len(own)] == own and all(refers_to(fields, request, name) for name in further)


@dataclass(eq=False)
class OwnObject:
    creation: Attempt
    entity: Entity
    """Its fields. `entity.path` holds its key for each of `slots`."""
    slots: list[Slot] = field(default_factory=list)
    """The places in the API's paths that are known to take it."""
    claims: list[Claim] = field(default_factory=list)
    """The values that are shown to name it or a part of it."""
    parent: "OwnObject | None" = None
    read: Request | None = None
    """The request that reads it back, if the API has one."""
    removal: Request | None = None
    deleted: bool = False
    is_whole: bool = True
    """False once a part of it was deleted, which may be its owner's membership."""
    is_stray: bool = False
    """The clean-up found it by its marker, so `creation` is only a write that may have made it."""

    @property
    def key(self) -> Any:
        return self.entity.path[self.slots[0].prefix]


class OwnObjects:
    def __init__(self, objects: Objects) -> None:
        self.marker = new_marker()
        self.created: list[OwnObject] = []
        """Deleted ones stay in this list."""
        self.damaged: set[str] = set()
        """The resources in which a write has harmed existing data. A marker there proves nothing any more."""
        self._objects = objects
        self._layout = Layout([])
        self._claims: dict[tuple[str, str], list[tuple[Claim, OwnObject]]] = defaultdict(list)
        """By value and label, since a thousand tables may each have a row 4."""

    def learn_routes(self, endpoints: list[Endpoint]) -> None:
        self._layout = Layout(endpoints)

    def claim(self, own: OwnObject, write: Answer, value: Any, *, is_new: bool = False) -> bool:
        """Takes a value in the answer to a write as the object's key. `is_new` stands in for a 201 or the marker."""
        request, text = write.request, as_text(value)
        if request.method in READS or write.meaning not in ("served", "redirected"):
            return False
        is_put_at_its_key = request.method == "PUT" and text in values_in_path(request)[-1:]
        place = CollectionPath.above(request) if is_put_at_its_key else CollectionPath.under(request)
        if (holder := self._holder(write, text, place)) is None:
            return False
        is_proven = is_new or write.status == 201 or has_marker(self.marker, holder[1], text)
        return is_proven and self._add_if_new(own, Claim(text, write, place, *holder))

    def claim_shown(self, own: OwnObject, showing: Answer, value: Any) -> bool:
        """Takes the key of an object that its creation did not return, and that a later read shows with the marker."""
        read, text = showing.request, as_text(value)
        is_in_path = text in values_in_path(read)[-1:]
        place = CollectionPath.above(read) if is_in_path else CollectionPath.under(read)
        holder = self._holder(showing, text, place) if showing.served else None
        if holder is None or not has_marker(self.marker, holder[1], text):
            return False
        # `/issues/1` may ignore its ID and list them all.
        is_shown_alone = is_in_path and len(objects_of(showing)) == 1 and read.endpoint.path.endswith("}")
        read_at = read.endpoint.path if is_shown_alone else ""
        return self._add_if_new(own, Claim(text, own.creation.answer, place, *holder, read_at=read_at))

    def claim_part(self, listing: Answer, value: Any) -> bool:
        """Takes an item that came into being with an own object: it is listed under it, and refers to it."""
        request, text, place = listing.request, as_text(value), CollectionPath.under(listing.request)
        owners = [(name, own) for name in parameter_names(place.collection) if (own := self.at(request, name))]
        for row in objects_of(listing) if listing.served else ():
            field = next((field for field, item in row.items() if as_text(item) == text), None)
            owner = next((own for name, own in reversed(owners) if refers_to(row, request, name)), None)
            if field and owner:
                was_elsewhere = any(each.parents != place.parents for each in self._objects.of(place.resource, text))
                if was_elsewhere and is_primary(field, place.resource):
                    return False
                self.add(owner, Claim(text, listing, place, field, row, is_unique=False, is_part=True))
                return True
        return False

    def add(self, own: OwnObject, claim: Claim) -> None:
        own.claims.append(claim)
        for label in self._labels(claim):
            self._claims[claim.value, label].append((claim, own))

    def release(self, own: OwnObject) -> None:
        """The object is no longer the run's to change. If it was deleted, its ID may be given out again."""
        for claim in own.claims:
            for label in self._labels(claim):
                filed = self._claims[claim.value, label]
                filed[:] = [each for each in filed if each[1] is not own]
            if own.deleted and claim.is_unique:
                self._objects.forget(claim.place.resource, claim.value)

    def at(self, request: Request, parameter: str, *, parts: bool = True) -> OwnObject | None:
        """The own object that a path parameter names, or of which it names a part."""
        value = as_text(request.path_values.get(parameter))
        is_marked = self.is_marked(value)
        labels = [_ANY_COLLECTION] if is_marked else CollectionPath.above(request, parameter).labels
        filed = [each for each in self._filed(value, *labels) if parts or not each[0].is_part]
        found = [own for claim, own in filed if self._layout.leads_to(request, parameter, claim)]
        return next(iter(found or [own for _, own in filed if is_marked]), None)

    def named(self, value: Any, *resources: str) -> OwnObject | None:
        """For an ID in a body or a query, where no path says under which parent it lies."""
        if self.is_marked(text := as_text(value)):
            return next((own for _, own in self._filed(text, _ANY_COLLECTION)), None)
        filed = self._filed(text, *resources)
        return next((own for claim, own in filed if claim.is_unique and claim.place.resource in resources), None)

    def owns_target(self, request: Request) -> bool:
        """Whether the last value in the path names an object of the run's own."""
        *parents, last = parameter_names(request.endpoint.path)
        if self.at(request, last):
            return True
        # `/teams/{team}/members/{userId}` links two objects, and both must be the run's.
        linked = [noun("".join(words(last)[:-1])), CollectionPath.above(request, last).resource]
        is_own = bool(parents) and self.named(request.path_values[last], *linked) is not None
        return is_own and all(self.at(request, name) for name in parents)

    def is_marked(self, value: str) -> bool:
        """No older object can have this name, nor can a lenient server read it as a number."""
        return self.marker in value and bool(re.fullmatch(r"[A-Za-z][\w.@+ -]*", value))

    def is_fresh(self, value: str) -> bool:
        """Whether the run made the value up, so that no older object has it as its key."""
        return self.is_marked(value) or value == UNUSED_UUID or bool(marked_uuid_pattern(self.marker).fullmatch(value))

    def predates(self, row: Row, write: Answer) -> bool:
        """Whether an object in the answer to a write had been seen before that was sent."""
        place = CollectionPath.under(write.request)
        keys = list(identifiers(row, place.resource).values())[:1]
        return any(
            each.may_be_under(place.parents)
            for key in keys
            for each in self._objects.before(write, place.resource, key)
        )

    def _add_if_new(self, own: OwnObject, claim: Claim) -> bool:
        earlier = self._objects.before(claim.proof, claim.place.resource, claim.value)
        if claim.place.resource in self.damaged or any(each.may_be_under(claim.place.parents) for each in earlier):
            return False
        claim.is_unique = not earlier
        self.add(own, claim)
        return True

    def _filed(self, value: str, *labels: str) -> Iterator[tuple[Claim, OwnObject]]:
        """The latest first."""
        return (each for label in labels for each in reversed(self._claims.get((value, label), ())))

    def _labels(self, claim: Claim) -> set[str]:
        return {_ANY_COLLECTION} if self.is_marked(claim.value) else claim.place.labels

    def _holder(self, answer: Answer, value: str, place: CollectionPath) -> tuple[str, Row] | None:
        """The field and the row in which the value names the answer's object itself, and not its owner or parent."""
        for row in objects_of(answer):
            if fields := [field for field, key in identifiers(row, place.resource).items() if key == value]:
                return fields[0], row
        bare = answer.outline.get("data") if isinstance(answer.outline, dict) else answer.outline
        location = unquote(answer.headers.get("location", "")) if answer.status != 202 else ""
        said = [as_text(bare), answer.text.strip(), last_segment(location)]
        # A marked value names the run's object even if the answer does not repeat it.
        return ("id", {}) if value in said or self.is_marked(value) else None
