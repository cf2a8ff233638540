"""Whose each object is, and which other objects it refers to. Learnt from values, whatever the fields are called."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from api_mcp.json_values import fields
from api_mcp.knowledge.callers import Callers
from api_mcp.knowledge.content import is_unique, looks_like_an_id
from api_mcp.knowledge.documents import Row, identifiers, is_key, is_primary
from api_mcp.knowledge.history import History
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.objects import Appearance, Objects, objects_of, record_of, rows_of, values_in_path
from api_mcp.knowledge.resources import is_item_route, resource_of
from api_mcp.lexicon.keys import ID_WORDS, KEY_WORDS
from api_mcp.lexicon.users import COMPANIES, OWNER_FIELD
from api_mcp.paths import as_text, parameter_names, shape
from api_mcp.words import singular, snake, squashed, words

_MAX_ROWS = 200
_MAX_NAMED_ROWS = 20
_MAX_DEPTH = 3
"""As in `body.user.id`."""
_SHORTEST_STEM = 4


class Appearances(tuple[Appearance, ...]):
    """Those of one object, earliest first. They are indexed, since a child with the key 1 may be under every parent."""

    @cached_property
    def key_fields(self) -> set[str]:
        return {each.field for each in self if each.field}

    @cached_property
    def parents(self) -> set[tuple[str, ...]]:
        return {each.parents for each in self}

    @cached_property
    def endpoints(self) -> dict[Identity, set[str]]:
        """By viewer, the keys of those that showed it."""
        found: dict[Identity, set[str]] = {}
        for each in self:
            found.setdefault(each.viewer, set()).add(each.answer.request.endpoint.key)
        return found


@dataclass(frozen=True, slots=True)
class Item:
    """One object of the API, under the key by which a request or a field named it."""

    resource: str
    key: str
    row: Row = field(default_factory=dict, compare=False)
    appearances: Appearances = field(default=Appearances(), compare=False)

    def was_seen_by(self, viewer: Identity) -> bool:
        return viewer in self.appearances.endpoints

    def is_listed_to(self, viewer: Identity, *, nested: bool = False) -> bool:
        """At the top level unless `nested`: such a listing may have been read under someone else's parent."""
        return any(
            each.viewer is viewer and each.is_listed and (nested or not each.parents) for each in self.appearances
        )

    def is_among(self, rows: Iterable[Row]) -> bool:
        return self.row_in(rows) is not None

    def row_in(self, rows: Iterable[Row]) -> Row | None:
        keyed_by = self.appearances.key_fields
        for row in rows:
            held = [str(row[name]) for name in keyed_by & row.keys()] or identifiers(row, self.resource).values()
            if self.key in held:
                return row
        return None


@dataclass(frozen=True, slots=True)
class Reference:
    """A value in a request or a record that names an object."""

    location: str
    """`path`, `query`, `header` or `body`."""
    name: str
    value: Any
    item: Item


def plain_fields(row: Row) -> Row:
    """The values that could name something, by dotted place. Lists are left out: they name many."""
    found = {}
    pending = [("", row)]
    for at, inner in pending:
        for name, value in inner.items():
            if isinstance(value, dict) and at.count(".") < _MAX_DEPTH - 1:
                pending.append((f"{at}{name}.", value))
            elif is_key(value):
                found[at + name] = value
    return found


@lru_cache(maxsize=65536)
def stem_of(at: str) -> str:
    """`project` for `project_id`, `projectId` and `body.project.id`."""
    named = list(words(" ".join(at.split(".")[-2:]) if at.rpartition(".")[2] in KEY_WORDS else at.rpartition(".")[2]))
    return singular("".join(named[:-1] if named[-1:] and named[-1] in KEY_WORDS else named))


@lru_cache(maxsize=65536)
def is_named_for_an_owner(at: str) -> bool:
    return any(OWNER_FIELD.fullmatch(snake(name)) for name in (at.rpartition(".")[2], " ".join(at.split(".")[-2:])))


def is_reference_field(at: str) -> bool:
    """`team_id` and `team.id` are, and an object's own `id` is not."""
    return len(named := words(at)) > 1 and singular(named[-1]) in ID_WORDS


class Owners:
    def __init__(
        self, objects: Objects, history: History, callers: Callers, reads: Sequence[Answer], creations: Sequence[Answer]
    ) -> None:
        """`creations` are the run's own."""
        self._objects = objects
        self._history = history
        self._callers = callers
        self._reads: dict[str, list[Answer]] = defaultdict(list)
        for read in reads:
            self._reads[resource_of(read.request.endpoint.path)].append(read)
        self._listed = {name for name, each in self._reads.items() if any(rows_of(read) is not None for read in each)}
        self._made_kinds: set[str] = set()
        self._alike: dict[tuple[str, int, int], list[str]] = {}
        """The resources that a stem may name, for as long as no more resources are known."""
        self._made_with: dict[str, list[str]] = defaultdict(list)
        self._creations: dict[tuple[str, str], list[Answer]] = defaultdict(list)
        self._appearances: dict[tuple[str, str], Appearances] = {}
        self._items: dict[tuple[str, str, tuple[str, ...] | None], Item] = {}
        self._named_in_writes: dict[Answer, list[Item]] = {}
        self._owner_values: dict[str, dict[Identity, str]] = {}
        """By owner field, the value that it holds in each caller's objects."""
        self._tenant_fields: set[str] = set()
        """The owner fields that hold a team or a tenant rather than a user."""
        self._learn([*_seen_alone(reads), *_made_by_each(creations)])
        for read in reads:
            self.learn_from(read)

    def note_creation(self, creation: Answer, key: Any, resources: Iterable[str]) -> None:
        """`resources` are those of the paths that address what it made. A POST to an existing object creates none."""
        kinds = {resource_of(creation.request.endpoint.path), *resources}
        addressed = values_in_path(creation.request)[-1:] if is_item_route(creation.request.endpoint.path) else ()
        was_there = any(self._objects.before(creation, resource, each) for resource in kinds for each in addressed)
        self._made_kinds |= kinds
        for resource in () if was_there else kinds:
            for each in {as_text(key), *identifiers(record_of(creation), resource).values()}:
                self._creations[resource, each].append(creation)
                self._made_with[each].append(resource)

    def fields_like(self, name: str) -> list[str]:
        """The owner fields that a parameter of this name may filter by. `id` and `username` share no stem."""
        label = stem_of if stem_of(name) else squashed
        return [at for at in self._owner_values if label(at) == label(name)]

    def is_owner_field(self, at: str) -> bool:
        return at in self._owner_values

    def owner_fields(self, row: Row) -> Row:
        return {at: value for at, value in plain_fields(row).items() if at in self._owner_values}

    def owner_value(self, at: str, identity: Identity) -> str | None:
        """What the owner field holds in the identity's objects."""
        return self._owner_values.get(at, {}).get(identity)

    def owns(self, identity: Identity, row: Row) -> bool:
        """A tenant's field counts only where no field names a user."""
        held = self.owner_fields(row)
        personal = held.keys() - self._tenant_fields
        return any(self.owner_value(at, identity) == str(held[at]).lower() for at in personal or held)

    def names_another(self, identity: Identity, row: Row) -> bool:
        """Whether the row is known to be someone else's."""
        is_known = any(self.owner_value(at, identity) for at in self.owner_fields(row))
        is_nobodys = any(row[at] is None for at in row.keys() & self._owner_values.keys() - self._tenant_fields)
        return is_known and not (is_nobodys or self.owns(identity, row))

    def in_other_tenant(self, identity: Identity, row: Row) -> bool:
        held = {at: str(value).lower() for at, value in self.owner_fields(row).items() if at in self._tenant_fields}
        return bool(held) and all(self.owner_value(at, identity) not in (None, value) for at, value in held.items())

    def creation_of(self, item: Item, before: Answer | None = None) -> Answer | None:
        """The latest, since a server may give a deleted object's key to the next one."""
        creations = self._creations.get((item.resource, item.key), [])
        for creation in reversed(creations):
            parents, under = item.appearances.parents, values_in_path(creation.request)
            is_there = not parents or any(len(each) != len(under) or each == under for each in parents)
            if is_there and (before is None or (creation.id or 0) < (before.id or 0)):
                return creation
        return None

    @property
    def has_creations(self) -> bool:
        return bool(self._creations)

    def is_own(self, identity: Identity, item: Item, at: Answer | None = None) -> bool:
        if self.is_account(item):
            return self._callers[identity].has_id(item.key)
        creation = self.creation_of(item, at)
        return creation.identity is identity if creation else self.owns(identity, item.row)

    def is_anothers(self, identity: Identity, item: Item, at: Answer | None = None) -> bool:
        """False also where that is not known. `at` is the answer at whose time it is asked."""
        creation = self.creation_of(item, at)
        if self.is_account(item):
            is_someone = creation is not None or self._callers.who(item.key) is not None or self._knows_id(identity)
            return is_someone and not self._callers[identity].has_id(item.key)
        if creation:
            return creation.identity is not identity and not self.owns(identity, record_of(creation))
        return self.names_another(identity, item.row)

    def is_shown_to(self, viewer: Identity, item: Item) -> bool:
        """Whether one of the viewer's listings holds it, at the top level or under a parent within their reach."""
        listings = (each.answer.request for each in item.appearances if each.viewer is viewer and each.is_listed)
        return any(self.is_within_reach(viewer, each) or not each.path_values for each in listings)

    def is_within_reach(self, viewer: Identity, request: Request) -> bool:
        """Whether the outermost object that the request names is the viewer's own, or is listed to them."""
        outer = (each.item for each in self.named_by(request)[:1])
        return all(self.is_own(viewer, item) or item.is_listed_to(viewer) for item in outer)

    def was_granted(self, identity: Identity, item: Item) -> bool:
        """Whether the run itself may have shared the object, or the one that it is a copy of, with the identity."""
        return next(self._grants(identity, item), None) is not None

    def _grants(self, identity: Identity, item: Item) -> Iterator[Answer]:
        """Other callers' writes that name both the identity and the object."""
        creation = self.creation_of(item) or self._copying_of(item)
        originals = self._named_in_write(creation) if creation else []
        for shared in (item, *(each for each in originals if each.resource == item.resource)):
            for write in (each for each in self._history.writes_under(shared.key) if each.identity is not identity):
                named = self._named_in_write(write)
                accounts = (each for each in named if self.is_account(each) and each != shared)
                if any(self.is_own(identity, each) for each in accounts) and shared in named:
                    yield write

    def _copying_of(self, item: Item) -> Answer | None:
        """The action that answered with the object, and with the run's text in it, before anyone had seen it."""
        for write, marks in self._history.writes_showing(item.key):
            is_new = not self._objects.before(write, item.resource, item.key)
            if is_new and not marks.isdisjoint(self._history.marks_in(str(item.row))):
                return write
        return None

    def _named_in_write(self, write: Answer) -> list[Item]:
        """Cached, since every request under an object asks about every write under it."""
        if write not in self._named_in_writes:
            self._named_in_writes[write] = [each.item for each in self.named_by(write.request)]
        return self._named_in_writes[write]

    def rests_on_a_grant(self, identity: Identity, request: Request, at: Answer | None = None) -> bool:
        """Whether the run made the identity a member of the object in the path, so that being served proves nothing.

        `at` is the answer at whose time it is asked.
        """
        if not (self._history.has_writes_under_objects() and values_in_path(request) and identity in self._callers):
            return False
        outer = next(self._named_in_path(request)).item
        if creation := self.creation_of(outer) or self._copying_of(outer):
            return creation.identity is not identity and self.was_granted(identity, outer)
        # Under an existing parent, only an earlier write of IDs alone is a grant: a membership, not an assigned task.
        links = (each for each in self._grants(identity, outer) if not self._history.marks_in(str(each.request.body)))
        earlier = (each for each in links if at is None or (each.id or 0) < (at.id or 0))
        return not all(self._is_ignored_in(each, identity) for each in earlier)

    def _is_ignored_in(self, write: Answer, identity: Identity) -> bool:
        """Whether the write was answered with an object of its own, which names other users and not the identity."""
        record = record_of(write)
        named = (self._referent(at, value) for at, value in plain_fields(record).items())
        accounts = [each for each in named if each and self.is_account(each)]
        keys = identifiers(record, resource_of(write.request.endpoint.path)).values()
        is_the_parent = values_in_path(write.request)[0] in keys and write.request.endpoint.path.count("{") == 1
        return bool(accounts) and not is_the_parent and not any(self.is_own(identity, each) for each in accounts)

    def closest_to(self, item: Item, users: Iterable[Identity]) -> Identity | None:
        """Its owner, or else a user who was shown it, or else the first."""
        return max(users, key=lambda each: (self.is_own(each, item), item.was_seen_by(each)), default=None)

    def _knows_id(self, identity: Identity) -> bool:
        return any(map(looks_like_an_id, self._callers[identity].ids.values()))

    def is_account(self, item: Item) -> bool:
        return item.resource in self._callers.resources

    def item(self, resource: str, key: Any, parents: tuple[str, ...] | None = None) -> Item:
        """With all that was seen of it; a later answer's fields over an earlier one's."""
        key, names = as_text(key), COMPANIES if resource in COMPANIES else [resource]
        seen = [each for name in names for each in self._objects.of(name, key)]
        here = Appearances(seen if parents is None else [each for each in seen if each.may_be_under(parents)])
        known = self._items.get((resource, key, parents))
        if known and known.appearances == here:
            return known
        row: Row = {}
        for each in {each.answer.request.endpoint.key: each for each in here}.values():
            row |= each.row if each.field or rows_of(each.answer) is None else {}
        item = self._items[resource, key, parents] = Item(resource, key, row, here)
        return item

    def items_in(self, answer: Answer) -> list[Item]:
        """As this answer shows them."""
        resource = resource_of(answer.request.endpoint.path)
        keyed = ((row, next(iter(identifiers(row, resource).values()), None)) for row in objects_of(answer)[:_MAX_ROWS])
        return [Item(resource, key, row, self._appearances_of(resource, key)) for row, key in keyed if key]

    def _appearances_of(self, resource: str, key: str) -> Appearances:
        """The same value until the object is seen again, so that its indexes are built once."""
        seen = Appearances(self._objects.of(resource, key))
        if seen != self._appearances.get((resource, key)):
            self._appearances[resource, key] = seen
        return self._appearances[resource, key]

    def in_path(self, request: Request) -> list[Item]:
        """The objects that a request's path names, outermost first."""
        return [each.item for each in self._named_in_path(request)]

    def innermost(self, request: Request) -> Item:
        """The object that the last value in the path names."""
        return self.named_by(request)[len(request.path_values) - 1].item

    def named_by(self, request: Request) -> list[Reference]:
        """The objects that a request names, those in its path first and outermost first."""
        found = list(self._named_in_path(request))
        if not (request.query or request.headers or request.body):
            return found
        path = shape(request.endpoint.path)
        own, above = resource_of(path), resource_of(path.rpartition("/")[0])
        if not request.path_values and own not in self._listed and above in self._listed:
            own = above  # the last word of `/notes/preview?id=` is an operation, though it is not known as one
        for location, part in (("query", request.query), ("header", request.headers), ("body", request.body)):
            for at, value in fields(part) if isinstance(part, dict | list) else ():
                is_its_key = is_primary(at.removesuffix("s"), own) or not at
                if is_key(value) and (named := self._referent(at, value, own if is_its_key else "")):
                    found.append(Reference(location, at, value, named))
        return found

    def _named_in_path(self, request: Request) -> Iterator[Reference]:
        parents: tuple[str, ...] = ()
        for name, above, outer in _path_parameters(request.endpoint.path):
            value = request.path_values.get(name)
            key = as_text(value)
            item = self._selected(outer, name, key, above) or self._referent(name, key, above, parents)
            yield Reference("path", name, value, item or Item(above, key))
            parents += (key,)

    def references_in(self, item: Item) -> Iterator[Reference]:
        """The other objects that its fields name, apart from users."""
        keys = identifiers(item.row, item.resource)
        for at, value in plain_fields(item.row).items():
            is_other = at not in keys and (at not in self._owner_values or at in self._tenant_fields)
            if is_other and (other := self._referent(at, value)) and other != item and not self.is_account(other):
                yield Reference("body", at, value, other)

    def _selected(self, outer: str, name: str, value: str, above: str) -> Item | None:
        """For `/messages/session/{session_id}`: a message with that value, where no session is an object itself."""
        if outer not in self._reads or self._objects.keys(above):
            return None
        items = (item for read in reversed(self._reads[outer]) for item in self.items_in(read))
        return next((item for item in items if str(item.row.get(name)) == value), None)

    def _referent(self, name: str, value: Any, above: str = "", parents: tuple[str, ...] | None = None) -> Item | None:
        """The object that a value names. A small number counts only if the name or the path says of which resource."""
        stem, is_a_user = stem_of(name), self._callers.who(value) is not None
        if is_a_user and (above in self._callers.resources or self._holds_users(name)):
            return self._account(value)
        alike, text = self._resources_like(stem), as_text(value)
        anywhere = [*self._objects.resources_with(text), *self._made_with.get(text, ())] if is_unique(value) else []
        for resource in [*(alike[:1] if stem in alike else []), above, *alike, *anywhere]:
            if (resource, text) in self._creations or any(each.field for each in self._objects.of(resource, text)):
                return self.item(resource, value, parents if resource == above else None)
        if is_a_user and is_unique(value):
            return self._account(value)
        return self.item(above, value, parents) if above and self._objects.of(above, text) else None

    def _holds_users(self, name: str) -> bool:
        """Project 2 is not user 2, though `project` tells whose a row is."""
        return is_named_for_an_owner(name) or not self._tenant_fields.issuperset(self.fields_like(name))

    def _resources_like(self, stem: str) -> list[str]:
        known = self._objects.resources
        if stem and (stem, len(known), len(self._made_kinds)) not in self._alike:
            found = (each for each in {*known, *self._made_kinds} if _is_same_word(stem, each))
            self._alike[stem, len(known), len(self._made_kinds)] = sorted(found, key=lambda each: (each != stem, each))
        return self._alike.get((stem, len(known), len(self._made_kinds)), [])

    def _account(self, value: Any) -> Item:
        seen = (self.item(resource, value) for resource in sorted(self._callers.resources))
        return next((item for item in seen if item.appearances), Item("user", as_text(value)))

    def _learn(self, samples: list[dict[Identity, list[Row]]]) -> None:
        """Finds the owner fields. Each sample is of one kind of object: those that each caller made or sees alone."""
        for sample in samples:
            constants = {
                identity: _constant_fields(rows) for identity, rows in sample.items() if identity in self._callers
            }
            places = {at for held in constants.values() for at in held}
            held = {
                at: {identity: row[at] for identity, row in constants.items() if at in row} for at in sorted(places)
            }
            if not [at for at, values in held.items() if self._learn_known_values(at, values)]:
                for at, values in held.items():
                    self._learn_unknown_values(at, values, min(len(sample[identity]) for identity in values))

    def learn_from(self, read: Answer) -> None:
        """Finds owner fields where all users see the same rows: one named for an owner, or the only one with a user."""
        callers = self._callers
        nouns = {*callers.resources, *(singular(squashed(identity.role)) for identity in callers)}
        is_about_users = resource_of(read.request.endpoint.path) in callers.resources
        for row in () if is_about_users else objects_of(read)[:_MAX_NAMED_ROWS]:
            naming = {at: value for at, value in plain_fields(row).items() if callers.who(value)}
            sure = [at for at, value in naming.items() if is_unique(value) and at not in identifiers(row, "")]
            for at, value in naming.items():
                if at not in self._owner_values and (is_named_for_an_owner(at) or stem_of(at) in nouns or sure == [at]):
                    self._note_owner_values(at, {each: callers.matching_id(value, each) for each in callers})

    def _learn_known_values(self, at: str, values: dict[Identity, Any]) -> bool:
        """Whether the field holds each caller's ID, or what their account holds, such as their tenant."""
        callers = self._callers
        own = {identity: value for identity, value in values.items() if callers[identity].has_id(value)}
        some = next(iter(own.values()), None)
        # One small number may be a user's ID by chance.
        if len(own) > 1 or (own and (is_named_for_an_owner(at) or not str(some).isdecimal())):
            self._note_owner_values(at, {each: callers.matching_id(some, each) for each in callers} | own)
        elif _are_distinct_ids(values) and (tenant := self._account_field_with(values)):
            self._note_owner_values(at, {each: plain_fields(callers[each].account).get(tenant) for each in callers})
            self._tenant_fields.add(at)
        return at in self._owner_values

    def _learn_unknown_values(self, at: str, values: dict[Identity, Any], fewest_rows: int) -> None:
        """For IDs that no account shows. Two values may differ by chance, so each must recur in its user's rows."""
        is_named_so = is_named_for_an_owner(at) or stem_of(at) in COMPANIES
        recurs = fewest_rows > (2 if any(isinstance(value, int) for value in values.values()) else 1)
        if _are_distinct_ids(values) and (is_named_so or recurs):
            self._note_owner_values(at, values)
            self._tenant_fields |= set() if is_named_for_an_owner(at) else {at}

    def _note_owner_values(self, at: str, values: dict[Identity, Any]) -> None:
        known = {identity: str(value).lower() for identity, value in values.items() if value is not None}
        self._owner_values[at] = known | self._owner_values.get(at, {})

    def _account_field_with(self, values: dict[Identity, Any]) -> str | None:
        """The field in which each caller's account holds their value."""
        accounts = {identity: plain_fields(self._callers[identity].account) for identity in values}
        names = next(iter(accounts.values()))
        return next((at for at in names if all(accounts[each].get(at) == values[each] for each in values)), None)


@lru_cache(maxsize=65536)
def _path_parameters(path: str) -> tuple[tuple[str, str, str], ...]:
    """Each one's name, the resource that it names, and the resource one segment further up."""
    return tuple(
        (
            name,
            resource_of(path.partition(f"{{{name}}}")[0] + "{}"),
            resource_of(path.partition(f"/{{{name}}}")[0].rpartition("/")[0]),
        )
        for name in parameter_names(path)
    )


def _are_distinct_ids(values: dict[Identity, Any]) -> bool:
    return len(set(map(str, values.values()))) > 1 and all(map(looks_like_an_id, values.values()))


@lru_cache(maxsize=65536)
def _is_same_word(stem: str, resource: str) -> bool:
    """Whatever the language does to make a plural: `tiimi` and `tiimit`, `parentfolder` and `folder`."""
    shared = len([*takewhile(lambda pair: pair[0] == pair[1], zip(stem, resource, strict=False))])
    is_inflected = shared >= _SHORTEST_STEM and shared >= max(len(stem), len(resource)) - 3
    return bool(stem and resource) and (stem.endswith(resource) or is_inflected)


def _constant_fields(rows: list[Row]) -> Row:
    """Those that hold one value in all the rows. The key of a lone row does so too, and is left out."""
    first, *others = map(plain_fields, rows)
    key = next(iter(identifiers(rows[0], "")), None)
    return {
        at: value for at, value in first.items() if at != key and all(each.get(at, value) == value for each in others)
    }


def _seen_alone(reads: Iterable[Answer]) -> Iterator[dict[Identity, list[Row]]]:
    """For each listing, the rows that it shows one caller and withholds from another."""
    listings: dict[tuple[str, str], dict[Identity, dict[str, Row]]] = defaultdict(dict)
    for read in reads:
        request, rows = read.request, rows_of(read)
        if rows is not None:
            resource = resource_of(request.endpoint.path)
            keyed = {str(identifiers(row, resource) or row): row for row in rows[:_MAX_ROWS]}
            asked = str((request.path_values, request.query, request.body))
            listings[request.endpoint.key, asked].setdefault(read.identity, keyed)
    for shown in listings.values():
        sample = {}
        for identity, mine in shown.items():
            narrower = [theirs for theirs in shown.values() if not mine.keys() <= theirs.keys()]
            alone = [row for key, row in mine.items() if all(key not in theirs for theirs in narrower)]
            if alone and any(theirs.keys() != mine.keys() for theirs in shown.values()):
                sample[identity] = alone
        yield sample


def _made_by_each(creations: Iterable[Answer]) -> Iterable[dict[Identity, list[Row]]]:
    made: dict[str, dict[Identity, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for creation in creations:
        sent = creation.request.body if isinstance(creation.request.body, dict) else {}
        # Leave out the fields that the run sent itself, apart from IDs that the server asked for.
        chosen = {name for name, value in sent.items() if not (is_unique(value) or is_named_for_an_owner(name))}
        if row := {name: value for name, value in record_of(creation).items() if name not in chosen}:
            made[creation.request.endpoint.key][creation.identity].append(row)
    return made.values()
