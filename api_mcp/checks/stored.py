"""Reads back what a write left behind. A 2xx alone does not show that anything was stored."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from api_mcp.checks.bodies import Row, unwrap
from api_mcp.checks.facts import Facts
from api_mcp.checks.names import made_by
from api_mcp.json_values import records
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity, Request
from api_mcp.runner.owned.objects import OwnObject
from detectors.model import Endpoint

_MAX_LISTINGS = 3
_MAX_READS = 500
_STATE = re.compile(r"stat(e|us)|delet|archiv|cancel|clos", re.IGNORECASE)
_PURPOSE = "control: read the object back"


@dataclass(frozen=True)
class Stored:
    read: Attempt
    record: Row | None
    """None if the object is not there."""


async def read_back(facts: Facts, own: OwnObject, reader: Identity | None = None) -> Stored | None:
    """None if the API gives no way to tell."""
    reader = reader or own.creation.identity
    if own.read is None:
        return await find_in_listings(facts, own.creation, reader)
    read = await facts.survey.send(own.read, reader, _PURPOSE, valid=False)
    if read.answer.served:
        return Stored(read, unwrap(read.answer.json) or None)
    return Stored(read, None) if read.answer.meaning in ("missing", "refused") else None


async def find_in_listings(facts: Facts, creation: Attempt, reader: Identity) -> Stored | None:
    """Looks for the created object by its ID or by the marked text that it was given, and takes the fullest record."""
    marks = _marks(creation, facts.survey.session.marker)
    found = []
    for listing in _listings_of(facts, creation, reader):
        read = await facts.survey.send(listing, reader, _PURPOSE, valid=False)
        marked = (row for row in records(read.answer.json) if any(row.get(name) == mark for name, mark in marks))
        if read.answer.served:
            found.append(Stored(read, next(marked, None)))
    return max(found, key=lambda stored: len(stored.record or ()), default=None)


def _marks(creation: Attempt, marker: str) -> list[tuple[str, Any]]:
    created = unwrap(creation.answer.json)
    if ids := [(name, created[name]) for name in ("id", "_id", "uuid") if created.get(name) is not None]:
        return ids
    sent = creation.request.body if isinstance(creation.request.body, dict) else {}
    return [(name, value) for name, value in sent.items() if isinstance(value, str) and marker in value]


def _listings_of(facts: Facts, creation: Attempt, reader: Identity) -> list[Request]:
    """The collection that was posted to, then other listings of the same kind of thing."""
    collection = facts.reader_at(creation.endpoint.path)
    found = {}
    if collection and (read := facts.attempts.working(collection, reader)):
        parents = dict(zip(read.request.path_values, creation.request.path_values.values(), strict=False))
        found[collection.key] = replace(read.request, path_values=parents)
    for read in facts.reads_by_noun.get(made_by(creation.endpoint.path), [])[:_MAX_READS]:
        if read.identity is reader and not read.request.path_values:
            found.setdefault(read.endpoint.key, read.request)
    return list(found.values())[:_MAX_LISTINGS]


@dataclass(frozen=True)
class Write:
    """A write to one of the run's own objects, with the object as it was before and after."""

    attempt: Attempt
    before: Stored | None = None
    after: Stored | None = None
    created: bool = False

    @property
    def took_effect(self) -> bool | None:
        """None if that cannot be told."""
        request = self.attempt.request
        if not self.attempt.answer.served:
            return self._happened_all_the_same
        if self.before is None or self.before.record is None or self.after is None:
            return True if self.created or self.attempt.answer.status == 201 else None
        before, after = self.before.record, self.after.record
        if after is None:
            return True if request.method == "DELETE" else None
        # Reading alone may move a counter or a timestamp, so a change counts only in what was sent, or in a flag.
        sent = request.body if isinstance(request.body, dict) else {}
        changed = {name for name in after if after[name] != before.get(name)}
        if changed & sent.keys() or any(isinstance(after[name], bool) or _STATE.match(name) for name in changed):
            return True
        could_show = request.method == "DELETE" or any(before.get(name, value) != value for name, value in sent.items())
        return False if could_show and request.endpoint.path.endswith("}") else None

    @property
    def _happened_all_the_same(self) -> bool:
        """A guard that sends its refusal and forgets to return lets the handler run."""
        if self.before is None or self.before.record is None or self.after is None:
            return False
        request, before, after = self.attempt.request, self.before.record, self.after.record
        if after is None:
            return request.method == "DELETE"
        sent = request.body if isinstance(request.body, dict) else {}
        return any(after.get(name) == value != before.get(name) for name, value in sent.items())


async def write_as(facts: Facts, request: Request, identity: Identity, purpose: str) -> Write:
    """Sends a request that `Survey.own_request` made for the object's owner, as someone else."""
    own = facts.survey.target_of(request) if facts.survey.session.gate.kind(request.endpoint) == "change" else None
    before = await read_back(facts, own) if own else None
    attempt = await facts.survey.send(request, identity, purpose)
    may_have_run = attempt.answer.meaning in ("served", "refused")
    after = await read_back(facts, own) if own and before and may_have_run else None
    return Write(attempt, before, after, created=facts.survey.ledger.made_by(attempt) is not None)


async def store(
    facts: Facts, endpoint: Endpoint, identity: Identity, extra: Row, purpose: str, wanted: Collection[str] = ()
) -> tuple[Attempt | None, Stored | None]:
    """Writes `extra` on top of a valid body, to a new object, and reads back those fields or the `wanted` ones."""
    survey = facts.survey
    request = await survey.own_request(endpoint, identity)
    if request is None or not isinstance(request.body, dict):
        return None, None
    attempt = await survey.send(replace(request, body=request.body | extra), identity, purpose, valid=False)
    if not attempt.answer.served:
        return attempt, None
    own = survey.ledger.made_by(attempt) if request.method == "POST" else survey.target_of(request)
    # A new owner among the fields may have put the object out of its creator's sight.
    others = [other for other in survey.identities if facts.people[other].owns(extra)]
    for reader in dict.fromkeys([identity, *(survey.identities[:1] if identity.is_anonymous else others)]):
        stored = await read_back(facts, own, reader) if own else None
        if stored is None or (stored.record and stored.record.keys().isdisjoint(wanted or extra)):
            # A listing may show fields that the object's own page does not.
            listed = await find_in_listings(facts, own.creation if own else attempt, reader)
            stored = listed if listed and listed.record else stored
        if stored and stored.record:
            return attempt, stored
    return attempt, None
