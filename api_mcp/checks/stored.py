"""Reads back what a write left behind. A 2xx alone does not show that anything was stored."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from api_mcp.checks.facts import Facts
from api_mcp.checks.visibility import holders_of, listings_of, routes_of
from api_mcp.json_values import fields
from api_mcp.knowledge.access import is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import is_timestamp
from api_mcp.knowledge.documents import Row, identifiers
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import record_of, rows_of
from api_mcp.knowledge.owners import Item, plain_fields
from api_mcp.knowledge.resources import is_item_route, resource_of
from api_mcp.lexicon.fields import meaning
from api_mcp.paths import parameter_names
from detectors.model import Endpoint

_PURPOSE = "control: read the object back"
COMMIT_SECONDS = 0.03
"""A server may commit a write only after it has answered, as FastAPI does in a dependency."""


@dataclass(frozen=True)
class Stored:
    read: Attempt
    record: Row | None
    """None if the object is not there."""


async def read_back(
    facts: Facts, item: Item, reader: Identity, near: Request, wanted: Collection[str] = ()
) -> Stored | None:
    """At its own route, or else in a listing, which may show `wanted` fields that the route does not."""
    found = None
    routes = [*routes_of(facts, item, near)]
    for request in (*routes, *listings_of(facts, item, near)):
        stored = await _read_object(facts, request, reader, item.row_in, item.row)
        # A route that names no object may show another one, as `/users/me` does.
        if stored and stored.record and (request in routes or _may_be(item, stored.record)):
            if not wanted or not stored.record.keys().isdisjoint(wanted):
                return stored
            found = found or stored
    return found


def _may_be(item: Item, record: Row) -> bool:
    return item.row_in([record]) is not None or not identifiers(record, item.resource)


async def _read_object(
    facts: Facts, request: Request, reader: Identity, pick: Callable[[list[Row]], Row | None], known: Row
) -> Stored | None:
    """None if the answer does not tell. `known` is what was seen of the object before."""
    read = await facts.ask(facts.in_own_tenant(request, reader), reader, _PURPOSE, valid=False)
    if listing := await facts.list_all(read, lambda rows: pick(rows) is not None):
        row = pick(listing.rows)
        return Stored(read, row) if row or listing.complete else None
    if read.answer.served:
        # A 200 with none of the object's fields says, in its own words, that it is not there.
        record = record_of(read.answer)
        return Stored(read, record if record and (not known or record.keys() & known.keys()) else None)
    return Stored(read, None) if is_denial(read.answer) else None


@dataclass(frozen=True)
class Write:
    """A write, with the object that it names as it was before and after."""

    attempt: Attempt
    before: Stored | None = None
    after: Stored | None = None
    has_stored_data: bool = False
    """It made an object, or the owner now reads its text at the same path."""

    @property
    def took_effect(self) -> bool | None:
        """None if that cannot be told."""
        return True if self.has_stored_data else self.changed_the_object

    @property
    def changed_the_object(self) -> bool | None:
        """A guard that refuses and forgets to return lets the handler run all the same."""
        request, answer = self.attempt.request, self.attempt.answer
        if self.before is None or self.before.record is None or self.after is None:
            return None if answer.served else False
        if self.after.record is None:
            return request.method == "DELETE" or answer.served
        sent = request.body if isinstance(request.body, dict) else {}
        before, after = _by_last_name(self.before.record), _by_last_name(self.after.record)
        changed = {name for name in after if after[name] != before.get(name)}
        if any(after[name] == sent[name] for name in changed & sent.keys()):
            return True
        if not answer.served:
            return False
        if changed & sent.keys() or any(_is_a_state(before.get(name), after[name]) for name in changed):
            return True
        is_on_itself = is_item_route(request.endpoint.path) or not request.path_values
        would_show = request.method == "DELETE" or self._sent_a_change
        return False if would_show and is_on_itself and request.method != "POST" else None

    @property
    def is_unobservable(self) -> bool:
        """It was served, and no read could have shown what it did."""
        return self.took_effect is None and not self._sent_a_change

    @property
    def _sent_a_change(self) -> bool:
        body, before = self.attempt.request.body, _by_last_name((self.before and self.before.record) or {})
        return isinstance(body, dict) and any(before.get(name, value) != value for name, value in body.items())


def _by_last_name(record: Row) -> Row:
    """An answer may nest what a request sends flat."""
    return {at.rpartition(".")[2]: value for at, value in plain_fields(record).items()} | record


def _is_a_state(before: Any, after: Any) -> bool:
    """Reading alone may move a counter or a timestamp."""
    is_a_number = isinstance(after, int | float) and not isinstance(after, bool)
    return not (is_a_number or isinstance(after, dict) or (is_timestamp(before) and is_timestamp(after)))


def subject_of(facts: Facts, request: Request) -> Item | None:
    """The object that a write acts on: the innermost known one in its path, or else the one that its body selects."""
    named = [
        each
        for each in facts.owners.named_by(request)
        if each.item.appearances or facts.owners.creation_of(each.item) or holders_of(facts, each.item)
    ]
    in_path = [each.item for each in named if each.location == "path"]
    selected = [each.item for each in named if each.item.resource == resource_of(request.endpoint.path)]
    others = [each.item for each in named if not facts.owners.is_account(each.item)]
    return next(iter(in_path[-1:] or selected or others), None)


async def owners_request(facts: Facts, endpoint: Endpoint, owner: Identity) -> Request | None:
    """A valid write for a new object. The run makes only a few of those that it cannot remove, so one may be reused."""
    fresh = await facts.own_request(endpoint, owner)
    return fresh or await facts.own_request(endpoint, owner, "spare")


async def changed_setting(facts: Facts, served: Attempt) -> Request | None:
    """Exploring sends a setting the values that it has, which shows no effect. Disposable data may get a new text."""
    endpoint, body = served.endpoint, served.request.body
    reader = facts.reader_at(endpoint.path) if facts.may_alter_existing and facts.kind(endpoint) == "setting" else None
    if reader is None or not isinstance(body, dict):
        return None
    held = _by_last_name(record_of((await facts.ask(Request(reader), served.identity, _PURPOSE, valid=False)).answer))
    texts = [name for name in (*body, *facts.inputs_of(endpoint).values()) if isinstance(held.get(name), str)]
    free = [
        name
        for kind in ("text", "")
        for name in texts
        if meaning(name) == kind and name not in facts.options_of(endpoint)
    ]
    return served.request.with_value("body", free[0], facts.new_mark()) if free else None


async def write_as(
    facts: Facts, request: Request, identity: Identity, purpose: str, owner: Identity, near: Request | None = None
) -> Write:
    """Sends a request that was made for the object's owner, as someone else. `near` is the object's true address."""
    near = near or request
    item = subject_of(facts, near)
    before = await read_back(facts, item, owner, near) if item else None
    if item and not before and facts.owners.is_account(item):
        # Whoever registered an account may not be able to read it.
        before = await read_back(facts, item, facts.identities[0], near)
    attempt = await facts.send(request, identity, purpose)
    is_decided = attempt.answer.meaning in ("served", "refused", "redirected", "crashed")
    if attempt.answer.served:
        await asyncio.sleep(COMMIT_SECONDS)
    after = await _read_again(facts, item, before) if item and before and is_decided else None
    has_made = facts.made_by(attempt) is not None or attempt.answer.status == 201
    write = Write(attempt, before, after, has_stored_data=has_made and (request.method == "POST" or before is None))
    if (
        write.took_effect is None
        and (marks := _marked_texts(facts, request))
        and (reader := facts.reader_at(near.endpoint.path))
    ):
        values = dict(zip(parameter_names(reader.path), near.path_values.values(), strict=False))
        read = await facts.ask(Request(reader, values), owner, _PURPOSE, valid=False)
        if read.answer.served and any(mark in read.answer.text for mark in marks):
            return replace(write, after=Stored(read, record_of(read.answer)), has_stored_data=True)
    return write


async def _read_again(facts: Facts, item: Item, before: Stored) -> Stored | None:
    """A field that changes with every read, such as a signed link, is given the value that it had before."""
    request, reader, known = before.read.request, before.read.identity, before.record or {}
    after = await _read_object(facts, request, reader, item.row_in, known)
    if after is None or after.record is None or after.record == known:
        return after
    again = await facts.send(request, reader, "control: what changes by itself", valid=False)
    repeated = item.row_in(rows_of(again.answer) or ()) or record_of(again.answer)
    volatile = {name: known.get(name) for name, value in after.record.items() if repeated.get(name, value) != value}
    return replace(after, record=after.record | volatile)


def _marked_texts(facts: Facts, request: Request) -> list[str]:
    return [value for _, value in fields(request.body) if isinstance(value, str) and facts.marker in value]


async def store(
    facts: Facts, endpoint: Endpoint, identity: Identity, extra: Row, purpose: str, wanted: Collection[str] = ()
) -> tuple[Attempt | None, Stored | None]:
    """Writes `extra` on top of a valid body, to a new object, and reads back those fields or the `wanted` ones."""
    request = await facts.own_request(endpoint, identity)
    if request is None or not isinstance(request.body, dict):
        return None, None
    attempt = await facts.send(replace(request, body=request.body | extra), identity, purpose, valid=False)
    if not attempt.answer.served:
        return attempt, None
    own = facts.made_by(attempt)
    if own:
        item: Item | None = facts.owners.item(resource_of(own.slots[0].prefix), own.key)
    else:
        item = None if facts.kind(endpoint) == "create" else subject_of(facts, request)
    # A new owner among the fields may have put the object out of its creator's sight.
    others = [other for other in facts.identities if facts.owners.owns(other, extra)]
    for reader in dict.fromkeys([identity, *(facts.identities[:1] if identity.is_anonymous else others)]):
        near = own.read if own and own.read else request
        stored = await read_back(facts, item, reader, near, wanted or extra) if item else None
        if stored := stored or await _find_by_mark(facts, attempt, reader):
            return attempt, stored
    return attempt, None


async def _find_by_mark(facts: Facts, creation: Attempt, reader: Identity) -> Stored | None:
    """For a creation whose answer names no object, as a registration's may not."""
    marks = _marked_texts(facts, creation.request)
    for resource in facts.resources_of(creation.endpoint) if marks else ():
        for request in listings_of(facts, Item(resource, ""), None):
            stored = await _read_object(
                facts, request, reader, lambda rows: next((row for row in rows if marks[0] in row.values()), None), {}
            )
            if stored and stored.record:
                return stored
    return None
