"""Picks, from what exploring saw, objects that one user can read and that seem not to be another's."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import islice
from typing import Any

from api_mcp.checks.bodies import Row, rows, unwrap
from api_mcp.checks.facts import Facts
from api_mcp.checks.intruders import witnesses
from api_mcp.checks.names import noun_of
from api_mcp.checks.owners import is_owner_field, owners_of
from api_mcp.checks.people import Person
from api_mcp.checks.privacy import is_marked_shared
from api_mcp.checks.sightings import Sighting
from api_mcp.paths import parameter_names
from api_mcp.runner.messages import Identity, Request
from api_mcp.words import snake
from detectors.model import Endpoint

_MAX_LOOKED_AT = 50
_KEY_ENDINGS = ("id", "uuid", "no", "number", "ref", "code")
_PERSON_PARAMETERS = frozenset({"user_id", "username", "user_name", "user", "uid", "owner_id", "owner"})


@dataclass(frozen=True)
class Foreign:
    request: Request
    witness: Identity
    """A user who is served `request`: the object's owner, or an overseer."""
    parameter: str
    """The outermost one that names the foreign object. The endpoint may be about a part of that object."""
    value: Any
    _: KW_ONLY
    is_person: bool = False
    record: Row = field(default_factory=dict)
    listing: Request | None = None
    """The listing in which the witness would find the object."""
    glimpse: Row | None = None
    """What the intruder's own listing shows of it, if anything."""
    is_listed_elsewhere: bool = False
    was_made_by_witness: bool = False
    """The run created it as the witness. Noted here because the run forgets its objects as it removes them."""
    own: Request | None = None
    """The same request for an object of the intruder's, where the query names the object."""

    @property
    def object_path(self) -> str:
        return _path_up_to(self.request.endpoint.path, self.parameter)


def foreign_objects(facts: Facts, endpoint: Endpoint, intruder: Identity) -> Iterator[Foreign]:
    """Those that the intruder's listings do not show come first, and of them, those whose owner is known."""
    template = facts.attempts.working(endpoint)
    if template is None:
        return
    glimpsed = []
    tried: set[str] = set()
    for witness in witnesses(facts, intruder):
        found = []
        requests = islice(_requests_of(facts, template.request, witness), _MAX_LOOKED_AT)
        described = (_describe(facts, request, witness, intruder) for request in requests)
        for foreign in filter(None, (*described, *_named_in_query(facts, template.request, witness, intruder))):
            key = str((foreign.request.path_values, foreign.request.query))
            if key not in tried:
                tried.add(key)
                found.append(foreign)
        glimpsed += [foreign for foreign in found if foreign.glimpse is not None]
        hidden = [foreign for foreign in found if foreign.glimpse is None]
        yield from sorted(hidden, key=lambda each: not (owners_of(each.record) or each.was_made_by_witness))
    yield from glimpsed[:1]


def _requests_of(facts: Facts, template: Request, witness: Identity) -> Iterator[Request]:
    endpoint, person = template.endpoint, facts.people[witness]
    names = parameter_names(endpoint.path)
    if not names:
        for parameter in endpoint.parameters:
            own_id = person.counterpart(template.query.get(parameter.name, 0))
            is_a_filter = parameter.location == "query" and own_id is not None
            if is_a_filter and _selects_a_person(facts, endpoint, parameter.name, witness):
                yield replace(template, query=template.query | {parameter.name: own_id})
        return
    if len(names) == 1 and _names_a_person(facts, endpoint.path, names[0]):
        own_id = person.counterpart(template.path_values.get(names[0]))
        if own_id is not None:
            yield replace(template, path_values={names[0]: own_id})
    for values in facts.survey.seen(endpoint, witness):
        yield replace(template, path_values=values)
    yield from (attempt.request for attempt in facts.attempts.of(endpoint, witness) if attempt.worked)


def _named_in_query(facts: Facts, template: Request, witness: Identity, intruder: Identity) -> Iterator[Foreign]:
    """For `/statement?accountId=`. It takes an object of the intruder's too, to show that the parameter is heeded."""
    if template.path_values:
        return
    for name in (parameter.name for parameter in template.endpoint.parameters):
        if not (mine := _listed_by_key(facts, name, intruder)):
            continue
        own = replace(template, query=template.query | {name: next(iter(mine))})
        for value, (row, listing) in _listed_by_key(facts, name, witness).items():
            if value not in mine and not facts.people[intruder].is_involved_in(row) and not is_marked_shared(row):
                request = replace(template, query=template.query | {name: value})
                yield Foreign(request, witness, name, value, record=row, listing=listing, own=own)


def _listed_by_key(facts: Facts, parameter: str, reader: Identity) -> dict[Any, tuple[Row, Request]]:
    """The reader's accounts for `account_id` or `accountNo`, each with the listing that shows it."""
    noun, _, key = snake(parameter).rpartition("_")
    if key not in _KEY_ENDINGS or noun in facts.user_nouns:
        return {}
    listings = (
        read
        for read in facts.reads_by_noun.get(noun, [])
        if read.identity is reader and not read.request.path_values and noun_of(read.endpoint.path) == noun
    )
    return {
        value: (row, listing.request)
        for listing in listings
        for row in (rows(listing.answer.json) or [])[:_MAX_LOOKED_AT]
        if isinstance(value := row.get(parameter, row.get(key)), str | int)
    }


def _selects_a_person(facts: Facts, endpoint: Endpoint, parameter: str, witness: Identity) -> bool:
    """A `customer_id` names a user only if the witness's own rows all hold the witness's ID under that name."""
    if snake(parameter) in _PERSON_PARAMETERS:
        return True
    read = facts.attempts.working(endpoint, witness) if is_owner_field(parameter, witness.role) else None
    own_rows = rows(read.answer.json) if read and parameter not in read.request.query else None
    return bool(own_rows) and all(_is_named_in(row, parameter, facts.people[witness]) for row in own_rows or ())


def _is_named_in(row: Row, parameter: str, person: Person) -> bool:
    """`?member=` goes with a field `member` or `member_id`."""
    stem = snake(parameter).removesuffix("_id")
    return any(person.is_called(value) for name, value in row.items() if snake(name).removesuffix("_id") == stem)


def _describe(facts: Facts, request: Request, witness: Identity, intruder: Identity) -> Foreign | None:
    if not request.path_values:
        name = next(name for name in request.query if _selects_a_person(facts, request.endpoint, name, witness))
        return Foreign(request, witness, name, request.query[name], is_person=True)
    glimpsed = None
    for name in parameter_names(request.endpoint.path):
        foreign = _describe_part(facts, request, name, witness, intruder)
        if foreign and (foreign.glimpse is None or foreign.is_person):
            return foreign
        glimpsed = foreign
    return glimpsed


def _describe_part(facts: Facts, request: Request, name: str, witness: Identity, intruder: Identity) -> Foreign | None:
    path, value = _path_up_to(request.endpoint.path, name), request.path_values.get(name)
    person = facts.people[intruder]
    # In `/orders/status/{orderId}` the parameter says what the object is.
    nouns = (noun_of(path), noun_of(f"/{name}"))
    noun = next((noun for noun in nouns if facts.sightings.of(witness, noun, value)), nouns[0])
    theirs, mine = (facts.sightings.of(identity, noun, value) for identity in (witness, intruder))
    readable = [each for each in theirs if facts.attempts.working(each.listing.endpoint, intruder)]
    # The collection right above the object decides whose it is. Any other listing may itself be leaking.
    collection = facts.reader_at(path.rpartition("/")[0])
    main = next((each for each in readable if each.listing.endpoint is collection), None)
    sighting = main or next(iter(readable), None)
    record = (sighting or theirs[0]).row if theirs else _read_record(facts, request, witness)
    glimpse = next((each.row for each in mine if not main or each.listing.endpoint is collection), None)
    foreign = Foreign(request, witness, name, value, record=record, glimpse=glimpse)
    if _names_a_person(facts, path, name):
        return None if person.is_called(value) else replace(foreign, is_person=True)
    is_own_group = any((noun, str(value).lower()) in person.groups for noun in nouns)
    if is_own_group or person.is_involved_in(record) or is_marked_shared(record):
        return None
    listing = sighting.listing.request if sighting else _listing_above(facts, collection, request, witness)
    own = facts.survey.target_of(request) if request.endpoint.path.rstrip("/") == path else None
    was_made = own is not None and own.creation.identity is witness
    return replace(foreign, listing=listing, is_listed_elsewhere=_is_listed_openly(mine), was_made_by_witness=was_made)


def _listing_above(facts: Facts, collection: Endpoint | None, request: Request, witness: Identity) -> Request | None:
    """The collection's listing, under the same parents as the object."""
    read = facts.attempts.working(collection, witness) if collection else None
    if read is None:
        return None
    parents = (request.path_values[name] for name in parameter_names(request.endpoint.path))
    return replace(read.request, path_values=dict(zip(parameter_names(read.endpoint.path), parents, strict=False)))


def _is_listed_openly(sightings: list[Sighting]) -> bool:
    """A nested listing may have been read under someone else's parent, which shows nothing about sharing."""
    return any(not each.listing.request.path_values for each in sightings)


def _read_record(facts: Facts, request: Request, witness: Identity) -> Row:
    for attempt in facts.attempts.of(request.endpoint, witness):
        if attempt.worked and attempt.request == request and rows(attempt.answer.json) is None:
            return unwrap(attempt.answer.json)
    return {}


def _names_a_person(facts: Facts, path: str, parameter: str) -> bool:
    is_named_so = snake(parameter) in _PERSON_PARAMETERS or snake(parameter).endswith("_user_id")
    return is_named_so or noun_of(_path_up_to(path, parameter)) in facts.user_nouns


def _path_up_to(path: str, parameter: str) -> str:
    before, hole, _ = path.partition(f"{{{parameter}}}")
    return before + hole
