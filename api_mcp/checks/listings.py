"""Whether a listing leaves an object out on all of its pages."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from api_mcp.cases.schemas import options_of
from api_mcp.checks.bodies import Row, rows
from api_mcp.checks.names import noun_of
from api_mcp.checks.owners import is_owner_field
from api_mcp.checks.sightings import keys_of
from api_mcp.json_values import fields
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Answer, Identity, Request
from api_mcp.runner.survey import Survey
from api_mcp.words import snake, words

_MAX_PAGES = 20

_WIDENING = frozenset({
    "scope", "all", "mine", "my", "own", "owned", "everyone", "view", "visibility", "public", "shared", "feed", "tab",
    "audience",
})  # fmt: skip

_TOTALS = frozenset({"total", "count", "total_count", "total_items", "total_entries", "total_elements"})
_PAGE_COUNTS = frozenset({"pages", "total_pages", "page_count", "last_page"})
_MORE_FLAGS = frozenset({"has_more", "has_next", "has_next_page", "more"})
_CURSORS = frozenset({"next", "next_cursor", "cursor", "next_page_token", "next_token", "end_cursor", "next_page_url"})
_CURSOR_PARAMETERS = ("cursor", "after", "page_token", "next_token")


@dataclass(frozen=True)
class Listing:
    first_page: Attempt
    rows: list[Row]
    complete: bool

    @property
    def may_be_widened(self) -> bool:
        """Whether a parameter such as `scope=all` or `author=` might show the same user more."""
        query = [each for each in self.first_page.endpoint.parameters if each.location == "query"]
        return any(
            _WIDENING.intersection(words(each.name)) or is_owner_field(each.name) or "all" in options_of(each.schema)
            for each in query
        )

    def holds(self, value: Any) -> bool:
        noun = noun_of(self.first_page.endpoint.path)
        return any(str(value) in keys_of(row, noun) for row in self.rows)


async def _read_listing(survey: Survey, request: Request, identity: Identity, until: Any) -> Listing | None:
    """Reads it afresh, page after page, or `until` it shows an object. None if the identity is not served."""
    purpose = "control: what this user's listing holds"
    first = page = await survey.send(request, identity, purpose)
    if not first.answer.served:
        return None
    found: list[Row] = []
    latest: list[Row] = []
    for number in range(1, _MAX_PAGES + 1):
        earlier, latest = latest, rows(page.answer.json) or []
        if not latest:
            return Listing(first, found, complete=page.answer.served and not page.answer.cut)
        paging = _paging_of(page.answer)
        repeated = latest == earlier
        found += [] if repeated else latest
        more = _has_more(paging, len(found), number)
        query = None if more is False or repeated else _next_query(page.request, paging, len(found))
        listing = Listing(first, found, complete=query is None and not more)
        if query is None or listing.holds(until):
            return listing
        page = await survey.send(replace(request, query=request.query | query), identity, purpose, valid=False)
    return Listing(first, found, complete=False)


async def listing_as_evidence(
    survey: Survey, request: Request, value: Any, reader: Identity, witness: Identity
) -> Listing | None:
    """The reader's listing. Leaving an object out means nothing if the witness's does so too, as it may for drafts."""
    mine = await _read_listing(survey, request, reader, until=value)
    if mine is None or mine.holds(value):
        return mine
    theirs = await _read_listing(survey, request, witness, until=value)
    return mine if theirs and theirs.holds(value) else None


def _paging_of(answer: Answer) -> dict[str, Any]:
    """The values around the rows, by the last part of their name."""
    envelope = _without_lists(answer.json) if isinstance(answer.json, dict) else {}
    paging = {snake(at.removesuffix(".href").rpartition(".")[2]): value for at, value in fields(envelope)}
    if (total := answer.headers.get("x-total-count", "")).isdecimal():
        paging["total"] = int(total)
    for link in answer.headers.get("link", "").split(","):
        if 'rel="next"' in link:
            paging["next"] = link.partition("<")[2].partition(">")[0]
    return paging


def _without_lists(envelope: Row) -> Row:
    return {
        name: _without_lists(value) if isinstance(value, dict) else value
        for name, value in envelope.items()
        if not isinstance(value, list)
    }


def _has_more(paging: dict[str, Any], rows_read: int, pages_read: int) -> bool | None:
    signs = [bool(paging[name]) for name in paging.keys() & (_MORE_FLAGS | _CURSORS)]
    for names, read in ((_TOTALS, rows_read), (_PAGE_COUNTS, pages_read)):
        numbers = {name: paging[name] for name in paging.keys() & names if isinstance(paging[name], int)}
        # A `count` that equals the rows read may count only this page.
        signs += [number > read for name, number in numbers.items() if name != "count" or number > read]
    return any(signs) if signs else None


def _next_query(request: Request, paging: dict[str, Any], rows_read: int) -> dict[str, Any] | None:
    declared = {snake(each.name): each.name for each in request.endpoint.parameters if each.location == "query"}
    cursor = next((paging[name] for name in sorted(paging.keys() & _CURSORS) if paging[name]), None)
    if isinstance(cursor, str) and "?" in cursor:
        return dict(parse_qsl(urlsplit(f"?{cursor.partition('?')[2]}").query))
    if cursor is not None and (takes := [declared[name] for name in _CURSOR_PARAMETERS if name in declared]):
        return {takes[0]: cursor}
    for name in ("offset", "skip"):
        if name in declared or name in paging:
            return {declared.get(name, name): rows_read}
    if "page" in declared or paging.keys() & {"page", "current_page", *_PAGE_COUNTS}:
        current = str(request.query.get("page", paging.get("page", paging.get("number", 1))))
        return {"page": int(current) + 1} if current.isdecimal() else None
    return None
