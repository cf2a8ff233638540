"""Asks the server whether one object is meant for one caller: at the object's own route, and in their listings."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from api_mcp.checks.facts import Facts
from api_mcp.errors import InputError
from api_mcp.files import read_file, within
from api_mcp.json_values import fields, records
from api_mcp.knowledge.access import is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data, holds_most_of, is_timestamp, is_unique, looks_like_an_id, steady_fields
from api_mcp.knowledge.documents import Row, identifiers
from api_mcp.knowledge.hints import is_catalogue, is_marked_private, is_marked_shared, unclear_visibility, unknown_flags
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.objects import objects_of, record_of, rows_of, values_in_path
from api_mcp.knowledge.owners import Item, is_named_for_an_owner, is_reference_field, plain_fields
from api_mcp.knowledge.resources import collection_above, is_item_route, resource_of
from api_mcp.lexicon.privacy import WIDENING
from api_mcp.lexicon.users import PARTY_FIELD
from api_mcp.paths import as_text, parameter_names, shape
from api_mcp.words import noun, snake, squashed
from detectors.model import Endpoint

ASKING = "is another user's object served?"
"""The purpose of a read of an object that was just served to its owner."""

_MAX_ROUTES = 3
_MAX_LISTINGS = 4
_MAX_RECORDS = 1000
_MAX_APPEARANCES = 50
_MAX_FIELDS = 30
_SHORTEST_DISTINCTIVE_WORD = 10
_CONDITION = re.compile(r"\b(if|or|and|not)\b|where|filter|find|query|[=!]=|&&|\||\s\?\s", re.IGNORECASE)
_LINES_OF_A_CONDITION = 5


@dataclass
class Visibility:
    """The evidence on whether an object is meant for the caller. The witness is another user, who is served it."""

    item: Item
    caller: Identity
    witness: Identity
    endpoint: Endpoint | None = None
    """Where the caller asks for the object."""
    control: Attempt | None = None
    """The witness's read of the object."""
    refusal: Attempt | None = None
    """The caller is refused the object, or the listing that holds it."""
    refuses_role: bool = False
    """That route serves the caller nothing at all, so the refusal need not be about this object."""
    is_served: bool = False
    """The object's own route serves it to the caller."""
    route_refuses_others: bool = False
    """That route refuses the caller other objects, so it does check."""
    listing: Attempt | None = None
    """The caller's, if the witness's holds the object."""
    rows: list[Row] = field(default_factory=list)
    """What that listing holds."""
    is_left_out: bool = False
    is_gone: bool = False
    """The witness's listing held it earlier. A disposable run may have deleted it, if only softly."""
    is_anothers: bool = False
    names_caller: bool = False
    """As a member, an assignee or a recipient."""
    doubt: str = ""
    """Why it may be shared with the caller all the same, as a clause."""

    @property
    def is_listed(self) -> bool:
        return self.item.is_among(self.rows)

    @property
    def is_shared(self) -> bool:
        return self.names_caller or is_marked_shared(self.item.row)

    @property
    def is_refused(self) -> bool:
        """The server keeps this very object from the caller."""
        return self.refusal is not None and not self.refuses_role

    @property
    def is_hidden(self) -> bool:
        return self.is_refused or self.is_left_out

    @property
    def is_private(self) -> bool:
        """Whether it is proven not to be meant for the caller."""
        return self.is_refused or (self.is_left_out and self.is_anothers and not self.doubt)

    @property
    def reason(self) -> str:
        if self.refusal:
            return f"{self.refusal.endpoint.key} turns {self.caller.name} away from it"
        whose = "it is another user's" if self.is_anothers else ""
        left_out = (
            f"{self.caller.name}'s listing at {self.listing.endpoint.key} leaves it out"
            if self.listing and self.is_left_out
            else ""
        )
        return ", and ".join(filter(None, (whose, left_out)))

    @property
    def evidence(self) -> dict[str, Attempt | None]:
        return {
            f"control: {self.caller.name} is refused it elsewhere": self.refusal,
            f"control: {self.caller.name}'s own listing": self.listing,
        }


async def examine(
    facts: Facts, item: Item, caller: Identity, witness: Identity, near: Request | None = None
) -> Visibility:
    """Reads the object and its listings as both users. `near` is a request whose path leads to the object."""
    seen = Visibility(item, caller, witness, near.endpoint if near else None)
    # If every route to the object refuses the caller, no listing can make a write to it right, so none is read.
    before_a_write = replace(seen)
    if near and not facts.only_reads(near.endpoint):
        await _ask_routes(facts, before_a_write, near)
    if before_a_write.is_refused and not before_a_write.is_served:
        seen = before_a_write
    else:
        await _ask_listings(facts, seen, near)
        await _ask_routes(facts, seen, near)
    seen.is_anothers |= facts.owners.is_anothers(caller, seen.item)
    named = _fields_naming(facts, caller, seen.item)
    seen.names_caller = any(named.values()) or facts.owners.was_granted(caller, item)
    seen.doubt = f"its `{next(iter(named))}` may name them" if named else _doubt(facts, seen)
    return seen


async def examine_parent(facts: Facts, item: Item, caller: Identity) -> Visibility | None:
    """For an object that names no owner: one that it refers to, and that is hidden from the caller.

    To be shown inside another is not enough, since a playlist shows what belongs to everyone.
    """
    owners = facts.owners
    for reference in () if owners.owner_fields(item.row) else islice(owners.references_in(item), _MAX_ROUTES):
        parent = reference.item
        witness = owners.closest_to(parent, facts.others_than(caller))
        if witness and not owners.is_own(caller, parent):
            seen = await examine(facts, parent, caller, witness)
            if seen.is_hidden and not seen.is_shared:
                return seen
    return None


def holders_of(facts: Facts, item: Item) -> list[Attempt]:
    """The reads that show the object as a part of another, as a survey shows its questions."""
    return [
        read
        for read in facts.once(_reads_by_part).get(item.key, [])
        if any(is_inside(item, row) for row in objects_of(read.answer))
    ]


def is_inside(item: Item, row: Row) -> bool:
    """A list holds an object's parts. A single object in it, such as its category, is only referred to."""
    return any(key == item.key and (is_unique(key) or noun(name) == item.resource) for name, key in _parts(row))


def _parts(row: Row) -> Iterator[tuple[str, str]]:
    """The name of each list in it, with each member's key."""
    for record in records(row):
        for name, members in record.items():
            for member in members[:_MAX_FIELDS] if isinstance(members, list) else ():
                keys = identifiers(member, noun(name)).values() if isinstance(member, dict) else ()
                yield from ((name, key) for key in islice(keys, 1))


def _reads_by_part(facts: Facts) -> dict[str, list[Attempt]]:
    found: dict[str, dict[Attempt, None]] = defaultdict(dict)
    for read in {(each.identity, each.answer.url): each for each in facts.reads}.values():
        for row in objects_of(read.answer)[:_MAX_FIELDS]:
            for _, key in _parts(row):
                found[key][read] = None
    return {key: list(reads)[:_MAX_FIELDS] for key, reads in found.items()}


def routes_of(facts: Facts, item: Item, near: Request | None) -> list[Request]:
    """The requests that may read the object itself, the one above `near` first."""
    found = [_above(facts, near, item, whole=True)]
    for working in filter(None, map(facts.attempts.working, facts.once(_object_readers, item.resource))):
        endpoint, depth = working.endpoint, len(working.request.path_values)
        if is_item_route(endpoint.path):
            parents = next((each for each in _parents_of(facts, item) if len(each) == depth - 1), None)
            found += [] if parents is None else [_request(facts, endpoint, (*parents, item.key))]
        elif not depth and record_of(working.answer):
            # As in `/notes/detail?id=`, or a POST with the key in its body.
            found += [
                working.request.with_value(each.location, each.name, _typed(item.key, each.value))
                for each in facts.owners.named_by(working.request)
                if each.item.resource == item.resource and each.item.is_among([record_of(working.answer)])
            ]
    return _distinct(found, _MAX_ROUTES)


def _object_readers(facts: Facts, resource: str) -> list[Endpoint]:
    return [each for each in facts.readers_of(resource) if is_item_route(each.path) or "{" not in each.path]


def listings_of(facts: Facts, item: Item, near: Request | None) -> list[Request]:
    """The requests that may list the object, those of the collection right above it first."""
    found = [_above(facts, near, item, whole=False)]
    by_parent = facts.once(_listings_by_parent, item.resource)
    seen_under = {_parent_resource(each.answer.request.endpoint) for each in item.appearances[:_MAX_APPEARANCES]}
    referred_to = {each.item.resource for each in facts.owners.references_in(item)}
    parents = by_parent if item.resource in seen_under else {"", *seen_under, *referred_to}
    for _, endpoint in sorted(ranked for parent in parents for ranked in by_parent.get(parent, ())):
        depth = len(parameter_names(endpoint.path))
        fitting = (each for each in _parents_of(facts, item, _parent_resource(endpoint)) if len(each) == depth)
        if len(found) <= _MAX_LISTINGS and facts.attempts.working(endpoint):
            found += [_request(facts, endpoint, values) for values in islice(fitting, 1)]
    showing = (each.answer.request for each in item.appearances if each.is_listed)
    reads = (
        each for each in showing if facts.only_reads(each.endpoint) and each.method == Request(each.endpoint).method
    )
    return _distinct(chain(found, reads), _MAX_LISTINGS)


def _listings_by_parent(facts: Facts, resource: str) -> dict[str, list[tuple[int, Endpoint]]]:
    """Each with its rank. Hundreds of resources may have children of the same name."""
    addressed = {
        collection_above(each.path) for each in facts.endpoints_about(resource, "GET", "PUT", "PATCH", "DELETE")
    }
    listings = [each for each in facts.readers_of(resource) if not is_item_route(each.path)]
    listings.sort(key=lambda each: (shape(each.path) not in addressed, each.path.count("{")))
    found = defaultdict(list)
    for rank, endpoint in enumerate(listings):
        found[_parent_resource(endpoint)].append((rank, endpoint))
    return found


def _parent_resource(endpoint: Endpoint) -> str:
    return resource_of(endpoint.path.rpartition("{")[0])


def copy_in(facts: Facts, answer: Answer, item: Item) -> Row | None:
    """The record in which the object's own text turns up, under whatever names. An echo of the request is none."""
    texts = _own_texts(facts, item)
    marks = facts.history.marks_in(" ".join(texts.values())) - facts.history.marks_in(answer.url)
    marks = {mark for mark in marks if facts.history.is_secret(mark, item.resource, answer.identity)}
    for record in _records_in(answer):
        values = {as_text(value) for value in record.values() if isinstance(value, str | int)}
        alike = values.intersection(texts.values())
        differs = any(record.get(name, text) != text for name, text in texts.items())
        is_distinctive = len(alike) > 1 or any(map(_is_distinctive, alike))
        if (item.key in values and is_distinctive and not differs) or (
            marks and marks & facts.history.marks_in(" ".join(values))
        ):
            return record
    return None


def is_whole(copy: Row, original: Row) -> bool:
    """Whether the copy has nearly all of its values, under whatever names."""
    shown, known = ({as_text(value) for _, value in steady_fields(each)} for each in (copy, original))
    return holds_most_of(shown, known)


def traces_of(facts: Facts, item: Item) -> set[str]:
    """Search keys for the object: any answer with a copy of it has one of these among its `traces_in`."""
    texts = _own_texts(facts, item).values()
    distinctive = (text for text in texts if _is_distinctive(text) or len(texts) > 1)
    return {*(f"{item.key} {text}" for text in distinctive), *facts.history.marks_in(" ".join(texts))}


def traces_in(facts: Facts, answer: Answer) -> set[str]:
    found = facts.history.marks_in(answer.text)
    for record in _records_in(answer):
        values = [as_text(value) for value in record.values() if isinstance(value, str | int)][:_MAX_FIELDS]
        keys = [value for position, value in enumerate(values) if position < 2 or looks_like_an_id(value)]
        found.update(f"{key} {text}" for key in keys for text in values)
    return found


def _records_in(answer: Answer) -> list[Row]:
    """Those of a JSON body, or the lines of any other, such as a CSV file."""
    if answer.json is not None:
        return [*islice(records(answer.json), _MAX_RECORDS)]
    cells = (re.split(r'[,;\t"<>]', line) for line in answer.text.splitlines()[:_MAX_RECORDS])
    return [{str(position): cell for position, cell in enumerate(line)} for line in cells]


def _own_texts(facts: Facts, item: Item) -> dict[str, str]:
    """The texts that belong to the object. Beside a `category_id`, a `category_name` is the category's."""
    others = item.row.keys() - identifiers(item.row, item.resource).keys()
    borrowed = tuple(f"{snake(name).rpartition('_')[0]}_" for name in others if is_reference_field(name))
    texts = {name: value for name, value in item.row.items() if _is_own_text(facts, name, value, item)}
    return {name: value for name, value in texts.items() if not snake(name).startswith(borrowed)}


def _is_own_text(facts: Facts, name: str, value: Any, item: Item) -> bool:
    if not isinstance(value, str) or value in ("", item.key) or is_timestamp(value):
        return False
    if facts.history.was_sent(value) and facts.marker not in value:
        return False
    return not (is_reference_field(name) or facts.callers.who(value) or facts.owners.is_owner_field(name))


def _is_distinctive(text: str) -> bool:
    """A short word, such as the state `open`, is in many objects."""
    return len(text) >= _SHORTEST_DISTINCTIVE_WORD or not text.isalpha()


async def _ask_listings(facts: Facts, seen: Visibility, near: Request | None) -> None:
    """Leaving an object out means nothing if the witness's listing does so too, as it may for drafts."""
    item, purpose = seen.item, "control: what this user's listing holds"
    for request in listings_of(facts, item, near):
        is_open = facts.attempts.working(request.endpoint, seen.caller) is not None
        if not is_open and not request.path_values:
            continue
        request = facts.in_own_tenant(request, seen.witness)
        theirs = await facts.list_all(await facts.ask(request, seen.witness, purpose), item.is_among)
        row = item.row_in(theirs.rows) if theirs else None
        is_gone = bool(theirs and theirs.complete and not row and _was_listed(item, request, seen.witness))
        seen.is_gone |= is_gone
        if row is None and (not is_gone or item.is_listed_to(seen.caller, nested=True)):
            continue
        seen.item = replace(item, row=item.row | (row or {}))
        first = await facts.ask(facts.in_own_tenant(request, seen.caller), seen.caller, purpose)
        if mine := await facts.list_all(first, item.is_among):
            seen.listing, seen.rows = first, mine.rows
            is_scoped = bool(mine.rows) and all(facts.owners.owns(seen.caller, each) for each in mine.rows)
            seen.is_left_out = not seen.is_listed and (mine.complete or is_scoped)
            seen.is_anothers = seen.is_left_out and first.request != request  # it is in another tenant
            return
        # A buyer's order is also in the seller's listing, and a user's private bookmarks list public things.
        has_other_grounds = _fields_naming(facts, seen.caller, seen.item) or _is_under_an_account(facts, request)
        has_other_grounds = has_other_grounds or _is_under_every_parent(facts, seen, request)
        if is_denial(first.answer) and request.path_values and not (seen.refusal or has_other_grounds):
            seen.refusal, seen.refuses_role = first, not _is_about_the_object(facts, request, seen)


def _is_under_every_parent(facts: Facts, seen: Visibility, listing: Request) -> bool:
    """Whether it is from a fixed catalogue: the caller's own parent lists it too, and nobody owns it."""
    item, owners = seen.item, facts.owners
    is_tied = owners.is_anothers(seen.caller, item) or any(
        each.item.key in values_in_path(listing) for each in owners.references_in(item)
    )
    return not is_tied and listing.endpoint.key in item.appearances.endpoints.get(seen.caller, ())


def is_in_page(facts: Facts, answer: Answer, item: Item) -> bool:
    """Whether an HTML page holds the object's text. A front end may serve the same empty page for every key."""
    return any(
        _is_distinctive(text) and text in html.unescape(answer.text) for text in _own_texts(facts, item).values()
    )


def _was_listed(item: Item, listing: Request, viewer: Identity) -> bool:
    return any(each.viewer is viewer and each.answer.request == listing for each in item.appearances)


async def _ask_routes(facts: Facts, seen: Visibility, near: Request | None) -> None:
    for request in routes_of(facts, seen.item, near):
        request = facts.in_own_tenant(request, seen.witness)
        control = await facts.ask(request, seen.witness, "control: the object as its owner sees it")
        if not has_data(control.answer) or not (record := record_of(control.answer)):
            continue
        if not seen.control:
            seen.control, seen.item = control, replace(seen.item, row=seen.item.row | record)
        read = await facts.ask(facts.in_own_tenant(request, seen.caller), seen.caller, ASKING)
        if has_data(read.answer):
            asked = (each.answer for each in facts.attempts.of(request.endpoint, seen.caller) if each.valid)
            seen.is_served = True
            seen.route_refuses_others |= any(each.purpose == ASKING and is_denial(each) for each in asked)
        if is_denial(read.answer) and not seen.is_refused:
            seen.refusal, seen.refuses_role = read, not _is_about_the_object(facts, request, seen)
        if seen.is_served and seen.is_listed:
            # Its listing and its route agree. Another route to it, such as an author's own, may well be narrower.
            seen.refusal = None
            return


def _is_about_the_object(facts: Facts, request: Request, seen: Visibility) -> bool:
    """Whether a refusal is about this object and not about the role, which can get at others of its kind."""
    caller, endpoint = seen.caller, request.endpoint
    if seen.witness.role == caller.role or facts.attempts.working(endpoint, caller):
        return True
    listing = facts.reader_at(endpoint.path.partition("/{")[0]) if endpoint.guard.access != "roles" else None
    is_a_member = facts.owners.named_by(request)[0].item.is_listed_to(caller)
    return listing is not None and facts.attempts.working(listing, caller) is not None and not is_a_member


def _is_under_an_account(facts: Facts, request: Request) -> bool:
    return any(facts.owners.is_account(each.item) for each in facts.owners.named_by(request)[-1:])


def is_named_in(facts: Facts, caller: Identity, item: Item) -> bool:
    return bool(_fields_naming(facts, caller, item))


def _fields_naming(facts: Facts, caller: Identity, item: Item) -> dict[str, bool]:
    """The fields that hold the caller's ID, and for each whether that is more than a number alike by chance."""
    if facts.owners.is_account(item):
        return {}
    creation = facts.owners.creation_of(item)
    sent = dict(fields(creation.request.body)) if creation else {}
    skipped = {*identifiers(item.row, item.resource), *(each.name for each in facts.owners.references_in(item))}
    return {
        at: not str(value).isdecimal() or bool(PARTY_FIELD.search(snake(at)) and not at.endswith(("count", "Count")))
        for at, value in fields(item.row)
        if facts.callers[caller].has_id(value) and at not in skipped and (at not in sent or is_reference_field(at))
    }


def _doubt(facts: Facts, seen: Visibility) -> str:
    if name := unclear_visibility(seen.item.row):
        return f"its `{name}` may open it to others"
    if not seen.is_left_out or seen.listing is None:
        return ""
    if facts.access.is_from_an_edge_case(seen.item) and not is_marked_private(seen.item.row):
        return "the run gave it an option that may only keep it out of listings"
    if name := _field_that_may_open(facts, seen):
        return f"{name} may open it to others"
    if listing := facts.once(_referred_to, seen.caller).get(seen.item):
        return f"a row of theirs at {listing.key} refers to it, as an invitation would"
    if seen.route_refuses_others:
        return "its own route serves it to them, and refuses them others"
    if name := _common_group(facts, seen):
        return f"its `{name}` may be a group that they are in"
    if listing := _listing_with_others(facts, seen):
        return f"{listing.key} shows users such objects of other users"
    for parameter in seen.listing.endpoint.parameters:
        name = parameter.name
        may_widen = (
            WIDENING.search(snake(name)) or is_named_for_an_owner(name) or "all" in parameter.schema.get("enum", ())
        )
        if parameter.location == "query" and may_widen:
            return f"`{name}` may widen that listing"
    return ""


def _field_that_may_open(facts: Facts, seen: Visibility) -> str:
    """A flag that is on, in the object or in its owner's account alone, or a text that the route's code asks for.

    Where all of that code was read, a flag that none of its conditions mentions opens nothing.
    """
    row, accounts = seen.item.row, {each: facts.callers[each].account for each in facts.identities}
    tests = facts.once(_conditions_in, seen.endpoint.key) if seen.endpoint else None
    for name, value in row.items():
        if tests and isinstance(value, str) and _compares(tests, name, value):
            return f"its `{name}`"
    owner = next((each for each in accounts if facts.owners.is_own(each, seen.item)), None)
    settings = unknown_flags(accounts[owner]) if owner else []
    chosen = (name for name in settings if any(account.get(name) is False for account in accounts.values()))
    flags = dict.fromkeys(chosen, "its owner's") | dict.fromkeys(unknown_flags(row), "its")
    is_read_whole = seen.endpoint is not None and seen.endpoint.behavior.read == "whole"
    code = tests.lower().replace("_", "") if tests is not None and is_read_whole else None
    tested = (name for name in flags if code is None or squashed(name).removeprefix("is") in code)
    return next((f"{flags[name]} `{name}`" for name in tested), "")


def _compares(code: str, name: str, value: str) -> bool:
    return bool(re.search(rf"\b{re.escape(name)}\W*[=!]==?\s*['\"]{re.escape(value)}['\"]", code))


def _conditions_in(facts: Facts, endpoint: str) -> str | None:
    """The lines that may test something, each with the next few. None if the code cannot be read."""
    found, spans = [], facts.code_of(endpoint)
    for span in spans:
        try:
            content = read_file(within(facts.survey.project, span.file), max_megabytes=2)
        except InputError:
            return None
        lines = content.decode(errors="replace").split("\n")[max(span.first - 1, 0) : span.last]
        found += [
            "\n".join(lines[at : at + _LINES_OF_A_CONDITION])
            for at, line in enumerate(lines)
            if _CONDITION.search(line)
        ]
    return "\n".join(found) if spans else None


def _referred_to(facts: Facts, caller: Identity) -> dict[Item, Endpoint]:
    """What the rows in the caller's listings refer to, if those rows name the caller."""
    return {
        reference.item: read.endpoint
        for read in _open_listings_of(facts, caller)
        for item in facts.owners.items_in(read.answer)
        if is_named_in(facts, caller, item) and not facts.owners.creation_of(item)
        for reference in facts.owners.references_in(item)
    }


def _common_group(facts: Facts, seen: Visibility) -> str:
    """A field that refers to something which the caller sees, or which their account or their own objects refer to."""
    owners, caller, row = facts.owners, seen.caller, seen.item.row
    above = set(values_in_path(seen.listing.request)) if seen.listing else set()
    references = {each.name: each.item for each in owners.references_in(seen.item)}
    theirs = [plain_fields(each) for each in (facts.callers[caller].account, *seen.rows)]
    for at, value in plain_fields(row).items():
        other = references.get(at)
        if (
            str(value) in above
            or at in identifiers(row, seen.item.resource)
            or (facts.callers.who(value) and not other and is_named_for_an_owner(at))
        ):
            continue
        if other and (
            is_catalogue(f"/{other.resource}") or any(each.viewer.is_anonymous for each in other.appearances)
        ):
            continue
        is_listed = other is not None and other.is_listed_to(caller, nested=True)
        is_common = looks_like_an_id(value) and is_reference_field(at) and any(each.get(at) == value for each in theirs)
        if is_listed or is_common:
            return at
    return ""


def _listing_with_others(facts: Facts, seen: Visibility) -> Endpoint | None:
    """A listing that shows an ordinary user such objects of another, or a feed that holds this one."""
    item = seen.item
    views = (read for read, names in facts.once(_views).get(item.resource, []) if names <= item.row.keys())
    for read in (*facts.once(_open_listings).get(item.resource, []), *views):
        reader, owners = read.identity, facts.owners
        shown = (each for each in owners.items_in(read.answer) if owners.names_another(reader, each.row))
        if any(facts.owners.is_anothers(reader, each) and not _is_for(facts, reader, each.row) for each in shown):
            return read.endpoint
    feeds = (facts.once(_listings_by_trace, seen.caller).get(trace) for trace in sorted(traces_of(facts, item)))
    return next((each.endpoint for each in feeds if each and copy_in(facts, each.answer, item)), None)


def _views(facts: Facts) -> dict[str, list[tuple[Attempt, set[str]]]]:
    """By resource, the listings right under its path, such as `/recipes/explore`, each with its rows' fields."""
    found = defaultdict(list)
    for read in chain(*facts.once(_open_listings).values()):
        if not read.request.path_values and (rows := rows_of(read.answer)):
            found[resource_of(read.endpoint.path.rstrip("/").rpartition("/")[0])].append((read, set(rows[0])))
    return found


def _is_for(facts: Facts, reader: Identity, row: Row) -> bool:
    return is_marked_shared(row) or any(_fields_naming(facts, reader, Item("", "", row)).values())


def _listings_by_trace(facts: Facts, reader: Identity) -> dict[str, Attempt]:
    return {trace: read for read in _open_listings_of(facts, reader) for trace in traces_in(facts, read.answer)}


def _open_listings_of(facts: Facts, reader: Identity) -> Iterator[Attempt]:
    return (read for read in chain(*facts.once(_open_listings).values()) if read.identity is reader)


def _open_listings(facts: Facts) -> dict[str, list[Attempt]]:
    """By resource, the listings that ordinary users reached from their own data, and not by another user's ID."""
    found, owners = defaultdict(list), facts.owners
    readers = facts.ordinary_users()
    for read in {(each.identity, each.answer.url): each for each in facts.reads if rows_of(each.answer)}.values():
        if read.identity in readers and facts.expects(read.endpoint, read.identity).access != "denied":
            named = (each.item for each in owners.named_by(read.request))
            if all(item.is_listed_to(read.identity, nested=True) and not owners.is_account(item) for item in named):
                found[resource_of(read.endpoint.path)].append(read)
    return found


def _above(facts: Facts, near: Request | None, item: Item, *, whole: bool) -> Request | None:
    """The read of the object that `near` names, or of its collection."""
    if near is None:
        return None
    values = values_in_path(near)
    for depth, name in reversed([*enumerate(parameter_names(near.endpoint.path))]):
        path = near.endpoint.path.partition(f"{{{name}}}")[0] + "{}"
        if values[depth] == item.key and resource_of(path) == item.resource:
            endpoint = facts.reader_at(path if whole else collection_above(path))
            return _request(facts, endpoint, values[: depth + whole]) if endpoint else None
    return None


def _parents_of(facts: Facts, item: Item, resource: str = "") -> Iterator[tuple[str, ...]]:
    """The path values that it was seen under, and those of what it refers to."""
    yield ()
    for each in item.appearances:
        if not resource or _parent_resource(each.answer.request.endpoint) in (resource, item.resource):
            yield from [each.parents] if all(map(str.isalnum, (value[:1] for value in each.parents))) else ()
    yield from ((each.item.key,) for each in facts.owners.references_in(item) if each.item.resource == resource)


def _request(facts: Facts, endpoint: Endpoint, values: tuple[str, ...]) -> Request:
    """With the query and the types of a request that worked."""
    working = facts.attempts.working(endpoint)
    template = working.request if working else Request(endpoint)
    named = zip(parameter_names(endpoint.path), values, strict=True)
    return replace(template, path_values={name: _typed(key, template.path_values.get(name)) for name, key in named})


def _typed(key: str, like: Any) -> Any:
    return int(key) if isinstance(like, int) and key.isdecimal() else key


def _distinct(requests: Iterable[Request | None], most: int) -> list[Request]:
    found: dict[str, Request] = {}
    for request in filter(None, requests):
        found.setdefault(request.endpoint.key, request)
        if len(found) == most:
            break
    return list(found.values())
