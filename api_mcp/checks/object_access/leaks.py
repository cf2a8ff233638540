"""A read that shows another user's object unasked: a list, a search, a child, an export, a wildcard."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.object_access.common import (
    MAX_OBJECTS,
    Assessment,
    ObjectAccessTrial,
    callers_to_try,
    foreign_reference,
    is_confirmed,
    is_open,
    private_and_shared,
    unusually_open,
    witnesses,
)
from api_mcp.checks.trial import Trial, quoted
from api_mcp.checks.visibility import copy_in, examine, examine_parent, is_named_in, is_whole, traces_in, traces_of
from api_mcp.knowledge.access import is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data, is_unique
from api_mcp.knowledge.documents import Row
from api_mcp.knowledge.hints import (
    fields_like,
    is_catalogue,
    is_marked_shared,
    is_private_thing,
    is_public_by_custom,
    unclear_visibility,
)
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import objects_of, rows_of
from api_mcp.knowledge.owners import Item
from api_mcp.knowledge.resources import collection_above, is_item_route, resource_of
from api_mcp.lexicon.paths import WILDCARDS
from api_mcp.lexicon.privacy import PERSONAL_FIELD, SEARCH_PARAMETER
from api_mcp.paths import shape
from api_mcp.words import snake
from detectors.model import Endpoint

_PURPOSE = "does another user's object turn up here?"
_MAX_ANSWERS = 3
_MAX_OF_A_RESOURCE = 20


@dataclass
class Leak(ObjectAccessTrial):
    copy: Row | None
    """The record that shows the object. None if only its key turns up, in rows that belong to it."""

    @property
    def subject(self) -> str:
        return "listing"

    @property
    def shows_a_fix(self) -> bool:
        return False

    def judge(self, facts: Facts) -> Fault | None:
        reader, assessment = self.attempt.identity, self._assess(facts)
        shown = "the object" if self.copy else "rows that belong to it"
        whom = "a caller with no login" if reader.is_anonymous else "other users"
        if assessment is None:
            return None
        return self.report(
            facts,
            assessment,
            {f"{reader.name} is shown {shown}": self.attempt, "control: as its owner sees it": self.seen.control},
            title=f"A user's objects are shown to {whom}",
            observed=f"{reader.name} was answered {self.attempt.answer.status} with {shown}.",
            fix="Filter the query by what the caller may see.",
        )

    def _assess(self, facts: Facts) -> Assessment | None:
        seen, copy, path = self.seen, self.copy, self.endpoint.path
        if seen.is_shared or (copy and (is_marked_shared(copy) or facts.owners.owns(seen.caller, copy))):
            return None
        if copy is None:
            return Assessment(seen.reason, severity=None if self.attempt.identity.is_anonymous else "medium")
        if facts.owners.is_account(seen.item):
            personal = fields_like(PERSONAL_FIELD, copy) if seen.is_refused else ()
            return (
                Assessment(f"{seen.reason}, and this shows {quoted(personal)}", severity="medium") if personal else None
            )
        if seen.is_refused and (seen.is_left_out or not seen.is_served):
            return Assessment(seen.reason, self._is_a_contradiction(facts, copy), "medium" if seen.is_listed else None)
        if (
            not seen.is_anothers
            or seen.route_refuses_others
            or is_catalogue(path)
            or is_catalogue(f"/{seen.item.resource}")
        ):
            return None
        if is_private_thing(path) or is_private_thing(f"/{seen.item.resource}"):
            return Assessment(f"{seen.reason}, and such data is usually private")
        if seen.is_left_out:
            return Assessment(seen.reason, severity="medium")
        return unusually_open(facts, seen)

    def _is_a_contradiction(self, facts: Facts, copy: Row) -> bool:
        """A directory may name what only members may open, and a shared object may embed the name of a private one."""
        answer, whole, refusal = self.attempt.answer, self.seen.item.row, self.seen.refusal
        # A shop's own list of its products may be closed, though the products are for all to see.
        may_be_a_shop = is_catalogue(self.endpoint.path) and not (refusal and is_item_route(refusal.endpoint.path))
        # A project's members may be meant to list all its comments, though each can open only their own.
        is_for_members = (
            bool(answer.request.path_values)
            and refusal is not None
            and shape(self.endpoint.path).rstrip("/") == collection_above(refusal.endpoint.path)
            and facts.owners.is_within_reach(answer.identity, answer.request)
        )
        if is_for_members or unclear_visibility(whole) or may_be_a_shop or self.endpoint.guard.access == "public":
            return False
        is_a_row = answer.json is None or any(copy.items() <= row.items() for row in objects_of(answer))
        return is_whole(copy, whole) or (is_a_row and not (self.seen.is_listed or answer.identity.is_anonymous))


class OpenLeak(Leak):
    """What is kept from a signed-in user is shown to a caller with no login."""

    check = "missing-auth"

    @property
    def subject(self) -> str:
        return ""


class NoLeak(Trial):
    check = "object-access"

    @property
    def subject(self) -> str:
        return "listing"

    def judge(self, facts: Facts) -> None:
        return None


async def probe(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    reader = facts.anonymous if is_open(facts, endpoint) else None
    is_meant = reader is not None and facts.expects(endpoint, reader).source == "config"
    if not facts.only_reads(endpoint) or is_public_by_custom(endpoint.path) or is_meant:
        return []
    trials: list[Trial] = []
    for caller in callers_to_try(facts, endpoint):
        same_role = (each for each in trials if each.attempt.identity.role == (reader or caller).role)
        is_proven = any(is_confirmed(facts, each) for each in same_role)
        if not is_proven and (trial := await _leak_to(facts, endpoint, reader or caller, caller)):
            trials.append(trial)
    return trials


async def _leak_to(facts: Facts, endpoint: Endpoint, reader: Identity, caller: Identity) -> Trial | None:
    """What the reader is shown of objects that are kept from the caller. They differ only for the anonymous reader."""
    harmless = None
    for request in _wide_requests(facts, endpoint, reader, caller):
        attempt = await facts.ask(request, reader, _PURPOSE, valid=False)
        harmless = NoLeak(attempt) if attempt.answer.served else harmless
        suspected = []
        for item, copy in islice(_foreign_copies(facts, attempt, caller), MAX_OBJECTS):
            for leak in await _examine_copy(facts, attempt, item, copy, caller):
                if is_confirmed(facts, leak):
                    return leak
                suspected += [leak] if leak.judge(facts) else []
        if suspected:
            return max(suspected, key=lambda leak: leak.seen.is_hidden)
    return harmless


async def _examine_copy(facts: Facts, attempt: Attempt, item: Item, copy: Row, caller: Identity) -> list[Leak]:
    kind = OpenLeak if attempt.identity.is_anonymous else Leak
    witness = facts.owners.closest_to(item, witnesses(facts, caller))
    seen = await examine(facts, item, caller, witness) if witness else None
    is_decided = seen and (seen.is_refused or is_named_in(facts, caller, item))
    parent = None if is_decided else await examine_parent(facts, item, caller)
    return [kind(attempt, each, shown) for each, shown in ((seen, copy), (parent, None)) if each]


def _wide_requests(facts: Facts, endpoint: Endpoint, reader: Identity, caller: Identity) -> Iterator[Request]:
    """Those that showed the reader most, then searches for what is kept from it, then wildcards for a parent."""
    served = [each for each in facts.attempts.of(endpoint, reader) if each.answer.served]
    if is_item_route(endpoint.path) and not reader.is_anonymous:
        served = [each for each in served if not foreign_reference(facts, each.request, caller)]
    working = next((each.request for each in served if each.valid), None)
    distinct = {each.answer.content: each for each in reversed(served)}.values()
    fullest = sorted(distinct, key=lambda each: -len(each.answer.content))[:_MAX_ANSWERS]
    yield from (each.request for each in fullest if has_data(each.answer) or each.request == working)
    if working is None:
        return
    withheld = facts.once(_withheld_from, caller)
    alike = withheld.get(resource_of(endpoint.path)) or next(iter(withheld.values()), [])
    texts = (text for item in alike for text in item.row.values() if isinstance(text, str) and text[:1].isalpha())
    terms = [facts.marker] if withheld and facts.settings.include_writes else []
    terms += islice((text for text in texts if " " in text.strip()), 1)
    for location, name in islice(_search_fields(working), MAX_OBJECTS):
        # With nothing to look for, only a search that was sent some text can be made wider.
        widest = [""] if location == "body" or name in working.query else []
        yield from (working.with_value(location, name, term) for term in terms or widest)
    for name, value in working.path_values.items() if withheld and not is_item_route(endpoint.path) else ():
        is_a_name = isinstance(value, str) and not value.isdecimal() and not is_unique(value)
        signs = (sign for sign in WILDCARDS if is_a_name or sign in endpoint.summary.replace("`", " ").split())
        yield from (working.with_value("path", name, sign) for sign in signs)


def _search_fields(request: Request) -> Iterator[tuple[str, str]]:
    """Those that need text, or are named for a search."""
    for name in (each.name for each in request.endpoint.parameters if each.location == "query"):
        if isinstance(request.query.get(name), str) or SEARCH_PARAMETER.fullmatch(snake(name)):
            yield "query", name
    if isinstance(request.body, dict):
        yield from (("body", name) for name, value in request.body.items() if isinstance(value, str))


def _foreign_copies(facts: Facts, attempt: Attempt, caller: Identity) -> Iterator[tuple[Item, Row]]:
    """The objects in an answer that may be kept from the caller: one of each resource that keeps any, then its rows."""
    answer, owners = attempt.answer, facts.owners
    if not has_data(answer):
        return
    owners.learn_from(answer)
    by_trace = facts.once(_withheld_by_trace, caller)
    found: dict[str, Item] = {}
    for item in (by_trace[trace] for trace in sorted(traces_in(facts, answer) & by_trace.keys())):
        if item.resource not in found and (copy := copy_in(facts, answer, item)):
            found[item.resource] = item
            yield item, copy
    withheld = facts.once(_withheld_from, caller)
    is_a_listing = bool(rows_of(answer)) or answer.identity.is_anonymous
    for item in sorted(owners.items_in(answer), key=lambda each: is_marked_shared(each.row)):
        parents = () if owners.owner_fields(item.row) else (each.item for each in owners.references_in(item))
        is_foreign = (is_a_listing and owners.is_anothers(caller, item)) or any(
            owners.is_anothers(caller, each)
            or (each.resource in withheld and not each.is_listed_to(caller, nested=True))
            for each in parents
        )
        if is_foreign and item not in found.values() and not owners.is_own(caller, item):
            yield item, item.row


def _withheld_by_trace(facts: Facts, caller: Identity) -> dict[str, Item]:
    withheld = facts.once(_withheld_from, caller).values()
    return {trace: item for items in withheld for item in items for trace in traces_of(facts, item)}


def _withheld_from(facts: Facts, caller: Identity) -> dict[str, list[Item]]:
    """Other users' objects, of the resources of which the server keeps some from the caller. The newest first."""
    asked = (each for each in facts.attempts if each.identity is caller and each.valid and is_denial(each.answer))
    named = (each.request for each in asked if each.request.path_values or facts.owners.named_by(each.request))
    refused = {resource_of(each.endpoint.path) for each in named}
    found: dict[str, dict[Item, None]] = {name: {} for name in sorted(refused | facts.once(private_and_shared)[0])}
    others = witnesses(facts, caller)
    for read in reversed([each for each in facts.attempts if each.worked and facts.only_reads(each.endpoint)]):
        items = found.get(resource_of(read.endpoint.path))
        if items is not None and read.identity in others and len(items) < _MAX_OF_A_RESOURCE:
            shown = (item for item in facts.owners.items_in(read.answer) if not is_marked_shared(item.row))
            items |= dict.fromkeys(
                islice((item for item in shown if not facts.owners.is_own(caller, item)), _MAX_OF_A_RESOURCE)
            )
    return {resource: list(items) for resource, items in found.items() if items}
