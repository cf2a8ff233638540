"""Who was served or refused what, and the order of the roles that follows from it."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, permutations
from typing import Literal

from api_mcp.json_values import fields
from api_mcp.knowledge.attempts import Attempt, Attempts
from api_mcp.knowledge.content import has_data, is_timestamp
from api_mcp.knowledge.documents import Row
from api_mcp.knowledge.messages import READS, Answer, Identity, Request
from api_mcp.knowledge.objects import record_of, rows_of, values_in_path
from api_mcp.knowledge.owners import Item, Owners
from api_mcp.knowledge.pages import has_more
from api_mcp.knowledge.resources import resource_of
from api_mcp.model.access import Level
from api_mcp.paths import shape
from detectors.model import Endpoint

Relation = Literal["own", "shared", "outside", "unknown"]
"""Of an object to a caller: it is under something of theirs, under something shared with them, or neither."""

_MAX_ANSWERS = 12
_MAX_ROWS = 50
_SHORTEST_PAGE = 5
_SHORTEST_DISTINCTIVE_TEXT = 8
_BETWEEN_VALUES = re.compile(r'[,;\t"<>\r\n]')


def is_read(endpoint: Endpoint) -> bool:
    return endpoint.method in (*READS, "ANY")


def is_conclusive(attempt: Attempt) -> bool:
    """Whether the API itself decided on the request. A 503, a 429 or a lost connection decides nothing."""
    return attempt.answer.meaning in ("served", "refused", "missing", "invalid", "redirected")


def is_denial(answer: Answer) -> bool:
    """A refusal or a 404, unless the route itself is unknown. The caller must know that the object exists."""
    return answer.meaning in ("refused", "missing") and not (answer.unknown_route and not answer.request.path_values)


@dataclass(slots=True)
class CellEvidence:
    """The attempts that show what one role gets at one endpoint. The saved `Cell` is made from it."""

    level: Level | None = None
    """`own`: some object that another caller gets is withheld. `all`: nothing was seen withheld. None if untried."""
    served: Attempt | None = None
    """None with `own` if the role was refused only where it is no member."""
    refused: Attempt | None = None
    """The refusal, or the listing that is shorter than another caller's."""
    control: Attempt | None = None
    """Another caller, served."""
    foreign: Attempt | None = None
    """With `all`, the role gets an object that is known to be another's."""
    in_doubt: bool = False
    """With `all`, its first page lacks an object that another caller's has. It may be on a later page."""
    refusals_in_reach: list[Attempt] = field(default_factory=list)
    """With `none`, the refusals that a missing membership does not explain."""
    withheld: dict[Relation, Attempt] = field(default_factory=dict)
    given: dict[Relation, Attempt] = field(default_factory=dict)
    """The same as `refused` and `foreign` for each relation, so that a limit in one does not hide a leak in another."""
    fields: set[str] = field(default_factory=set)
    """The filled-in fields that it gets, outside its own objects."""
    hides: list[str] = field(default_factory=list)
    """The fields that others get and it does not, in the same object at the same moment."""
    with_more_fields: list[Attempt] = field(default_factory=list)
    """Others' answers with further fields. The data may only have changed in between."""

    def is_settled(self, relation: Relation) -> bool:
        """A role that is refused anywhere may have different rights in each shared parent, so one is not enough."""
        return relation in self.withheld or (relation in self.given and not (relation == "shared" and self.withheld))


_UNTRIED = CellEvidence()


class Access:
    def __init__(
        self,
        attempts: Attempts,
        identities: Sequence[Identity],
        owners: Owners,
        without_effect: Collection[Attempt] = (),
    ) -> None:
        """`without_effect` are refusals whose status does not say so: a 2xx that did nothing, or a 404."""
        self._attempts = attempts
        self._identities = identities
        self._owners = owners
        self._without_effect = {each for each in without_effect if not self._shows_its_own(each)}
        self._rows: dict[Attempt, dict[object, list[tuple[str, object]]]] = {}
        self._cells: dict[tuple[str, str], tuple[int, CellEvidence]] = {}
        """By endpoint and role, each with the number of attempts that it was worked out from."""

    def cell(self, endpoint: Endpoint, role: str) -> CellEvidence:
        key, count = (endpoint.key, role), len(self._attempts.of(endpoint))
        if key not in self._cells or self._cells[key][0] != count:
            self._cells[key] = count, self._settle(endpoint, role)
        return self._cells[key][1]

    def outranks(self, role: str, other: str) -> bool:
        """Whether the role gets what the other does not, more often than the other way round."""
        return self._leads[role, other] > self._leads[other, role]

    @cached_property
    def _leads(self) -> dict[tuple[str, str], int]:
        leads: dict[tuple[str, str], int] = defaultdict(int)
        roles = {identity.role for identity in self._identities if not identity.is_anonymous}
        for endpoint in {each.endpoint.key: each.endpoint for each in self._attempts if each.worked}.values():
            cells = {role: self.cell(endpoint, role) for role in roles}
            for role, other in permutations(roles, 2):
                mine, theirs = cells[role], cells[other]
                is_refused = mine.served is not None and theirs.level == "none"
                sees_more = mine.level == "all" and theirs.level == "own" and mine.foreign is not None
                leads[role, other] += is_refused or sees_more
        return leads

    def _settle(self, endpoint: Endpoint, role: str) -> CellEvidence:
        valid = [each for each in self._attempts.of(endpoint) if each.valid and each.identity in self._identities]
        if not valid:
            return _UNTRIED
        valid = [each for each in valid if not self._owners.rests_on_a_grant(each.identity, each.request, each.answer)]
        valid = [each for each in valid if not self._names_an_edge_case_object(each.request)]
        worked = [each for each in valid if each.worked and each not in self._without_effect]
        served = sorted((each for each in worked if each.identity.role == role), key=lambda each: each.answer.empty)
        others = [each for each in worked if each.identity.role != role]
        denials = [each for each in valid if each.identity.role == role and self._is_withheld(each, worked)]
        cell = CellEvidence(served=next(iter(served), None), control=next(iter(others), None))
        if not served:
            denials = [each for each in denials if others or not self._may_be_demoted(each)]
            refused = [each.request.path_values for each in denials]
            crashes = (each for each in valid if each.identity.role == role and each.answer.meaning == "crashed")
            # A crash at another object shows that the role got past the guard there.
            passed_the_guard = any(each.request.path_values not in refused for each in crashes)
            by_role = [each for each in denials if not (passed_the_guard or self._is_no_member(each))]
            cell.refused, cell.refusals_in_reach = next(iter(by_role or denials), None), by_role
            # If nobody was served, refusals that concern only others' objects show no level.
            cell.level = "none" if by_role else "own" if denials and others else None
            return cell
        named = (each for each in denials if self._is_given_to_another(each, worked))
        limits = [(each, cell.control, self._relation_at_denial(each)) for each in named]
        shorter = list(self._shorter_listings(served, worked))
        limits += [(mine, theirs, relation) for mine, theirs, relation in shorter if relation]
        cell.in_doubt = bool(shorter) and not limits
        cell.withheld = {relation: each for each, _, relation in limits}
        for each in _distinct(served):
            cell.given |= dict.fromkeys(
                self._relations_of_foreign(each) - cell.withheld.keys() - cell.given.keys(), each
            )
        cell.refused, cell.control, _ = limits[0] if limits else (None, cell.control, None)
        cell.level = "own" if limits else "all"
        foreign = (each for each in cell.given.values() if not self.is_under_a_filtered_parent(each))
        cell.foreign = None if limits or cell.in_doubt else next(foreign, None)
        if served[0].request.method in READS:
            self._compare_fields(cell, served, others)
        return cell

    def is_from_an_edge_case(self, item: Item) -> bool:
        """Whether the run made it with an edge case or an unusual option. Another run may have no such object."""
        creation = self._owners.creation_of(item)
        return creation is not None and not self._attempts.is_valid(creation)

    def _names_an_edge_case_object(self, request: Request) -> bool:
        named = self._owners.in_path(request) if request.path_values and self._owners.has_creations else ()
        return any(map(self.is_from_an_edge_case, named))

    def is_under_a_filtered_parent(self, attempt: Attempt) -> bool:
        """Whether the path starts at an object from a listing that shows the caller only some of its kind."""
        caller, endpoint = attempt.identity, attempt.endpoint
        outer = self._owners.named_by(attempt.request)[:1] if attempt.request.path_values else []
        seen = (seen for each in outer for seen in each.item.appearances if seen.viewer is caller and seen.is_listed)
        listings = (each.answer.request.endpoint for each in seen if not each.answer.request.path_values)
        return any(each is not endpoint and self.cell(each, caller.role).level == "own" for each in listings)

    def _compare_fields(self, cell: CellEvidence, served: list[Attempt], others: list[Attempt]) -> None:
        mine = {each: self._foreign_rows(each) for each in self._latest(served)}
        rows = [row for shown in mine.values() for row in shown.values()]
        cell.fields = {at for row in rows for at, value in row if value is not None}
        known, hidden = {at for row in rows for at, _ in row}, set()
        for other in self._latest(others):
            theirs = self._foreign_rows(other)
            for each, shown in mine.items():
                common = (theirs[key] for key in shown.keys() & theirs.keys())
                further = {at for row in common for at, value in row if value is not None} - known
                if each.request == other.request and self._moment(each) == self._moment(other):
                    hidden |= further
                elif further and other not in cell.with_more_fields:
                    cell.with_more_fields.append(other)
        cell.hides = sorted(hidden)

    def _latest(self, attempts: list[Attempt]) -> list[Attempt]:
        return _distinct(sorted(attempts, key=lambda each: each.answer.id or 0))

    def _moment(self, attempt: Attempt) -> int:
        """The same for two answers with no write in between."""
        return bisect(self._writes, attempt.answer.id or 0)

    def relation(self, caller: Identity, request: Request) -> Relation:
        """Of the outermost object that the request names."""
        named = (each for each in self._owners.named_by(request) if each.location == "path" or each.item.appearances)
        outer = next(named, None)
        return self._relation_to(caller, outer.item) if outer else "unknown"

    def _relation_to(self, caller: Identity, item: Item) -> Relation:
        owners = self._owners
        if owners.is_own(caller, item):
            return "own"
        held = owners.owner_fields(item.row).items()
        is_same_tenant = any(owners.owner_value(at, caller) == str(value).lower() for at, value in held)
        parents = (each.item for each in owners.references_in(item))
        is_shared = is_same_tenant or any(each.is_listed_to(caller) for each in chain([item], parents))
        return "shared" if is_shared else "outside"

    def _relation_at_denial(self, denial: Attempt) -> Relation:
        """A child that is asked for under the wrong parent says nothing of that parent."""
        named = self._owners.in_path(denial.request)
        relation = self.relation(denial.identity, denial.request)
        made = self._owners.creation_of(named[-1], denial.answer) if named[1:] else None
        is_made_there = made is not None and values_in_path(made.request) == values_in_path(denial.request)[:-1]
        is_real = is_made_there or all(item.appearances for item in named[1:])
        return (
            relation
            if is_real or relation == "outside" or _address(denial.request) in self._answers_by_address
            else "unknown"
        )

    def names_anothers(self, caller: Identity, request: Request, at: Answer | None = None) -> bool:
        """Whether the innermost object in the path is known to be another's, or the outermost is kept from them."""
        references = self._owners.named_by(request)
        # A write may refer to another's object, and still act on the caller's own.
        beside = (
            each
            for each in references
            if request.method in READS or each.item.resource == resource_of(request.endpoint.path)
        )
        named = [each.item for each in references if each.location == "path"] or [each.item for each in beside]
        outer = [item for item in named[:1] if self._relation_to(caller, item) == "outside"]
        is_known = any(self._owners.is_anothers(caller, item, at) for item in (*named[-1:], *outer))
        return is_known or (
            request.method not in READS and any(self._has_other_members(caller, item) for item in named[:1])
        )

    def _has_other_members(self, caller: Identity, item: Item) -> bool:
        """For a parent with no owner field: whether it is in another user's filtered listing too."""
        if self._owners.owner_fields(item.row) or self._owners.creation_of(item):
            return False
        listings = (each for each in item.appearances if each.is_listed and not each.parents)
        return any(
            each.viewer is not caller and self.cell(each.answer.request.endpoint, each.viewer.role).level == "own"
            for each in listings
            if each.answer.request.method in READS
        )

    def shown_in(self, answer: Answer) -> list[Item]:
        """The objects that an answer lists. In a CSV file or a page, those whose own text turns up."""
        if answer.json is not None or rows_of(answer) is not None:
            listed = self._owners.items_in(answer) if rows_of(answer) else []
            return [each for each in listed if not self.is_from_an_edge_case(each)]
        texts = dict.fromkeys(map(str.strip, _BETWEEN_VALUES.split(answer.text)))
        return [self._by_text[text] for text in texts if text in self._by_text][:_MAX_ROWS]

    @cached_property
    def _by_text(self) -> dict[str, Item]:
        holders: dict[str, set[Item]] = defaultdict(set)
        listings = (each.answer for each in self._attempts if each.worked and rows_of(each.answer))
        for answer in {each.content: each for each in listings}.values():
            for item in (each for each in self._owners.items_in(answer) if not self._owners.is_account(each)):
                for text in (value for value in item.row.values() if isinstance(value, str)):
                    if len(text) >= _SHORTEST_DISTINCTIVE_TEXT and not is_timestamp(text):
                        holders[text].add(item)
        return {text: items.pop() for text, items in holders.items() if len(items) == 1}

    def _is_withheld(self, attempt: Attempt, worked: list[Attempt]) -> bool:
        answer = attempt.answer
        if attempt in self._without_effect or answer.meaning == "refused":
            return True
        if answer.meaning not in ("missing", "redirected"):
            return False
        if attempt.request.method not in READS and attempt.request.path_values:
            return bool(worked) and self._existed(answer)
        # A write that was served earlier may have used up what its body names.
        since = 0 if attempt.request.method in READS or answer.meaning == "redirected" else answer.id or 0
        controls = (each for each in worked if (each.answer.id or 0) >= since)
        return any(each.request == attempt.request for each in controls) and self._existed(answer)

    def _may_be_demoted(self, denial: Attempt) -> bool:
        """Whether the run had changed the caller's account by then."""
        changed = (item for number, item in self._account_writes if (number or 0) < (denial.answer.id or 0))
        return not denial.identity.is_anonymous and any(self._owners.is_own(denial.identity, item) for item in changed)

    @cached_property
    def _account_writes(self) -> list[tuple[int | None, Item]]:
        writes = (each for each in self._attempts if each.answer.served and each.request.method not in READS)
        return [
            (write.answer.id, each.item)
            for write in writes
            if self._owners.is_account(Item(resource_of(write.endpoint.path), ""))
            for each in self._owners.named_by(write.request)
            if self._owners.is_account(each.item)
        ]

    def _existed(self, answer: Answer) -> bool:
        """Whether what the path names was there at the time: it was served later, or earlier and not deleted since."""
        if not answer.request.path_values:
            return True
        history = self._answers_by_address.get(_address(answer.request), [])
        creation = self._owners.creation_of(self._owners.innermost(answer.request), answer)
        earlier = [each for each in (*history, creation) if each and (each.id or 0) < (answer.id or 0)]
        last = max(earlier, key=lambda each: each.id or 0, default=None)
        return last.served and last.request.method != "DELETE" if last else bool(history)

    @cached_property
    def _answers_by_address(self) -> dict[str, list[Answer]]:
        """By address, what was served there, and the reads that no longer were: a cascade may have deleted it."""
        history = defaultdict(list)
        readers = set()
        for each in (each for each in self._attempts if each.request.path_values and each not in self._without_effect):
            read = (each.identity, each.answer.url) if each.request.method in READS else None
            if each.answer.served or (read and read in readers and is_denial(each.answer)):
                history[_address(each.request)].append(each.answer)
                readers.add(read)
        return history

    def _is_given_to_another(self, denial: Attempt, worked: list[Attempt]) -> bool:
        """Whether the refused object exists and is someone else's. Some servers refuse a missing ID to everybody."""
        request = denial.request
        if not request.path_values:
            return bool(self._owners.named_by(request))
        if request.method in READS:
            others = (values_in_path(each.request) for each in worked if each.identity is not denial.identity)
            return values_in_path(request) in others and self._existed(denial.answer)
        item = self._owners.innermost(request)
        was_only_listed = bool(item.appearances) and _address(request) not in self._answers_by_address
        is_there = self.has_fitting_keys(request) if was_only_listed else self._existed(denial.answer)
        return is_there and not self._owners.is_own(denial.identity, item, denial.answer)

    def has_fitting_keys(self, request: Request) -> bool:
        """Whether the path's values come from the fields that worked before, and not a slug where an ID goes."""
        usual = self._served_key_fields
        return all(held & usual[at] for at, held in self._key_fields(request) if held and usual[at])

    @cached_property
    def _served_key_fields(self) -> dict[str, set[str]]:
        usual: dict[str, set[str]] = defaultdict(set)
        for first, *_ in self._answers_by_address.values():
            for at, held in self._key_fields(first.request):
                usual[at] |= held
        return usual

    def _key_fields(self, request: Request) -> Iterator[tuple[str, set[str]]]:
        """For each value in the path, the route up to it and the fields that held it."""
        above = accumulate(part + "{}" for part in shape(request.endpoint.path).split("{}")[:-1])
        for at, item in zip(above, self._owners.in_path(request), strict=False):
            yield at, item.appearances.key_fields

    def _is_no_member(self, denial: Attempt) -> bool:
        """Whether the refusal may be about this object alone: the caller can list or create others of its kind."""
        caller = denial.identity
        for reference in () if caller.is_anonymous else self._owners.named_by(denial.request):
            item = reference.item
            # A user whom the body names, as an author say, is no object to be a member of.
            is_a_mention = reference.location == "body" and self._owners.is_account(item)
            if self._is_refused_the_parent(denial, reference.name):
                return True
            if is_a_mention or self._owners.is_own(caller, item, denial.answer) or item.was_seen_by(caller):
                continue
            listings = (each.answer for each in item.appearances if each.is_listed)
            sources = filter(None, chain(listings, [self._owners.creation_of(item, denial.answer)]))
            if any(self._attempts.working(each.request.endpoint, caller) for each in sources):
                return True
        return False

    def _is_refused_the_parent(self, denial: Attempt, parameter: str) -> bool:
        """Whether the caller may read such objects, and is refused this one."""
        if parameter not in denial.request.path_values:
            return False
        above = shape(denial.endpoint.path.partition(f"{{{parameter}}}")[0] + "{}")
        reads, address = self._reads.get((denial.identity, above), ()), values_in_path(denial.request)
        here = [each for each in reads if values_in_path(each.request) == address[: above.count("{}")]]
        return any(each.worked for each in reads) and bool(here) and all(is_denial(each.answer) for each in here)

    @cached_property
    def _reads(self) -> dict[tuple[Identity, str], list[Attempt]]:
        found = defaultdict(list)
        for each in self._attempts:
            if each.valid and each.request.method in READS:
                found[each.identity, shape(each.endpoint.path)].append(each)
        return found

    def _shorter_listings(
        self, served: list[Attempt], worked: list[Attempt]
    ) -> Iterator[tuple[Attempt, Attempt, Relation | None]]:
        """Pairs of the same request, with no write in between, in which the role lacks an object that another gets.

        The relation is None if the object may be on the next page.
        """
        moments: dict[tuple[str, int], dict[Identity, Attempt]] = defaultdict(dict)
        for each in (each for each in worked if rows_of(each.answer) is not None or each.answer.json is None):
            asked = str((values_in_path(each.request), each.request.query, each.request.headers, each.request.body))
            moments[asked, self._moment(each)][each.identity] = each
        for alike in moments.values():
            for mine, theirs in (pair for pair in permutations(alike.values(), 2) if pair[0] in served):
                if mine.answer.content == theirs.answer.content:
                    continue
                held, shown = self.shown_in(mine.answer), self.shown_in(theirs.answer)
                lacking = [item for item in shown if item not in held and self._existed_by_then(item, mine, theirs)]
                if lacking and self._may_have_next_page(mine, held, len(shown)):
                    yield mine, theirs, None
                else:
                    yield from ((mine, theirs, relation) for relation in self._relations_of_rows(mine, lacking))

    def _may_have_next_page(self, page: Attempt, held: list[Item], others_length: int) -> bool:
        """A page of only the caller's own objects counts as filtered, except for the top user, who may own most."""
        if page.identity is not self._identities[0] and all(self._is_theirs(item, page) for item in held):
            return False
        more = has_more(page.answer, len(held))
        return len(held) >= max(others_length, _SHORTEST_PAGE) if more is None else more

    def _relations_of_rows(self, listing: Attempt, items: list[Item]) -> set[Relation]:
        above = self.relation(listing.identity, listing.request)
        if above != "unknown":
            return {above} if items else set()
        return {self._relation_to(listing.identity, item) for item in items[:_MAX_ANSWERS]}

    def _is_theirs(self, item: Item, theirs: Attempt) -> bool:
        return self._owners.is_own(theirs.identity, item, theirs.answer)

    def _existed_by_then(self, item: Item, mine: Attempt, theirs: Attempt) -> bool:
        was_seen = any((each.answer.id or 0) < (mine.answer.id or 0) for each in item.appearances)
        return was_seen or self._is_theirs(item, theirs)

    @cached_property
    def _writes(self) -> list[int]:
        changing = (each.answer for each in self._attempts if each.answer.served and each.request.method not in READS)
        return sorted(each.id or 0 for each in changing if rows_of(each) is None)

    def _relations_of_foreign(self, attempt: Attempt) -> set[Relation]:
        """The relations of the objects that the caller got, and that are known to be another user's."""
        answer, caller = attempt.answer, attempt.identity
        is_reading = attempt.request.method in READS
        if is_reading and not has_data(answer):
            return set()
        anothers = [item for item in self.shown_in(answer) if self._owners.is_anothers(caller, item, answer)]
        relation = self.relation(caller, attempt.request)
        # In a parent that is shared with the caller, a listing may well hold only the caller's own.
        is_by_rows = (
            is_reading and relation == "shared" and bool(rows_of(answer)) and self._shows_an_own_object(answer, caller)
        )
        is_its_own = relation == "shared" and self._shows_its_own(attempt)
        is_named = not (is_by_rows or is_its_own) and self.names_anothers(caller, attempt.request, answer)
        return self._relations_of_rows(attempt, anothers) | ({relation} if is_named else set())

    def _shows_its_own(self, attempt: Attempt) -> bool:
        """Whether a read shows the caller's own record, such as their membership. That is no refusal and no leak."""
        return attempt.request.method in READS and self._owners.owns(attempt.identity, record_of(attempt.answer))

    def _shows_an_own_object(self, listing: Answer, caller: Identity) -> bool:
        return any(self._owners.is_own(caller, item, listing) for item in self.shown_in(listing))

    def _foreign_rows(self, attempt: Attempt) -> dict[object, list[tuple[str, object]]]:
        """The fields of each object that was shown, by its key, apart from the viewer's own objects."""
        if attempt not in self._rows:
            answer, items = attempt.answer, self._owners.items_in(attempt.answer)[:_MAX_ROWS]
            rows: dict[object, Row] = {
                item.key: item.row for item in items if not self._owners.is_own(attempt.identity, item, answer)
            }
            rows |= {} if items else {values_in_path(attempt.request): record_of(answer)}
            self._rows[attempt] = {key: list(fields(row)) for key, row in rows.items() if row}
        return self._rows[attempt]


def _distinct(attempts: Iterable[Attempt]) -> list[Attempt]:
    """The first few and the last, since those were sent to settle the cell."""
    found = list(
        {(each.identity, each.answer.content, str(each.request.path_values)): each for each in attempts}.values()
    )
    return list(dict.fromkeys(found[:_MAX_ANSWERS] + found[-_MAX_ANSWERS:]))


def _address(request: Request) -> str:
    """Of the innermost object in the path. Two routes may lead to it."""
    fixed = shape(request.endpoint.path).split("{}")
    return "".join(part + value for part, value in zip(fixed, values_in_path(request), strict=False))
