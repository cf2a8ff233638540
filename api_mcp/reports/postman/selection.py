"""Which of a run's requests go into a collection, and where each gets its IDs when the data is not the same."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from pydantic_core import from_json

from api_mcp.knowledge.documents import identifiers, last_segment, objects_in
from api_mcp.knowledge.markers import MARKER
from api_mcp.knowledge.resources import own_segments, resource_of
from api_mcp.lexicon.fields import meaning
from api_mcp.model.run import Exchange, Result
from api_mcp.model.settings import Settings
from api_mcp.paths import segments
from api_mcp.redaction import MASK
from api_mcp.reports.replay.http import exposed_roles
from api_mcp.reports.view import RunView
from api_mcp.runner.binding.blueprint import READING_KINDS
from api_mcp.runner.binding.fields import fields_in, name_of
from api_mcp.runner.gate import Gate
from api_mcp.runner.repair import FieldPath
from api_mcp.words import noun, squashed
from detectors.model import Inventory

WRITES_FOLDER = "Create, change and delete"
_MASKED = re.compile(rf"{re.escape(MASK)}|\[(text|integer|number) \d+\]| \[cut\]$")
_MADE_UP_NUMBERS = ("0", "1")
_SHORTEST_UNIQUE_KEY = 8


class Source(NamedTuple):
    """Where an earlier answer holds an object's key."""

    exchange: Exchange
    place: FieldPath
    """Empty for the end of its `Location`."""
    resource: str
    key: str
    is_marked: bool = False
    """The object is one that the run made."""

    @property
    def is_creation(self) -> bool:
        return self.exchange.method == "POST"


class Selection:
    def __init__(self, view: RunView) -> None:
        self._view = view
        self._base_path = urlsplit(view.run.base_url).path.rstrip("/")
        self._made: dict[int, list[Source]] = {}
        self._creations: dict[str, list[Source]] = defaultdict(list)
        self._removals: dict[tuple[str, str], list[Exchange]] = defaultdict(list)
        self._reads: dict[tuple[str, ...], list[Exchange]] = defaultdict(list)
        for exchange in filter(_can_be_repeated, view.run.exchanges):
            self._index(exchange)
        self.folders: dict[str, list[Exchange]] = {}
        taken: set[int] = set()
        for name, exchanges in self._wanted().items():
            needed = {each.id: each for exchange in exchanges for each in self._with_needs(exchange)}
            self.folders[name] = [needed[number] for number in sorted(needed.keys() - taken)]
            taken |= needed.keys()

    def path_of(self, exchange: Exchange) -> str:
        return urlsplit(exchange.url).path.removeprefix(self._base_path)

    def in_path(self, exchange: Exchange) -> dict[int, Source]:
        """By the position of the segment."""
        parts = self._parts(exchange)
        found = ((at, self._source(exchange, parts[:at], parts[at])) for at in range(1, len(parts)))
        return {at: source for at, source in found if source}

    def in_body(self, exchange: Exchange) -> dict[FieldPath, Source]:
        """References to what the run created: by the field's name, as in `project_id`, or by a key like no other."""
        return {
            path: source
            for path, value in fields_in(_json(exchange.request_body))
            for source in self._alive(str(value), exchange)
            if source.resource == noun(squashed(name_of(path)).removesuffix("id"))
            or len(source.key) >= _SHORTEST_UNIQUE_KEY
        }

    @cached_property
    def sources(self) -> dict[int, list[Source]]:
        """By exchange, what later requests take from its answer."""
        found: dict[int, dict[str, Source]] = defaultdict(dict)
        for exchange in (each for exchanges in self.folders.values() for each in exchanges):
            for source in self._sources_of(exchange):
                found[source.exchange.id][source.key] = source
        return {number: list(alike.values()) for number, alike in found.items()}

    def _wanted(self) -> dict[str, list[Exchange]]:
        """By folder: each role's reads by resource, and one request for each endpoint that writes."""
        view = self._view
        gate = Gate(Inventory(endpoints=view.run.endpoints), Settings())
        reading = {each.key for each in view.run.endpoints if gate.kind(each) in READING_KINDS}
        exposed = exposed_roles(view.run)
        chosen: dict[tuple[str, str], tuple[str, Exchange]] = {}
        for result in view.run.results:
            key, role = f"{result.method} {result.path}", view.identities[result.identity]
            worked = result.outcome == "passed" and result.category == "happy-path" and result.origin != "flow"
            exchange = view.exchange(result.exchange) if worked and role not in exposed.get(key, ()) else None
            if not (exchange and _can_be_repeated(exchange) and (key in reading or self._is_aimed(exchange, result))):
                continue
            needs = list(self._with_needs(exchange))
            if not all(map(self._holds_on_other_data, needs)):
                continue
            if key in reading and not any(each.id in self._made for each in needs):
                chosen.setdefault((key, role), ("/".join(own_segments(result.path)[:1]) or "/", exchange))
            else:
                chosen.setdefault((key, ""), (WRITES_FOLDER, exchange))
        folders: dict[str, list[Exchange]] = defaultdict(list)
        for name, exchange in sorted(chosen.values(), key=lambda each: (each[0] == WRITES_FOLDER, each[0])):
            folders[name].append(exchange)
        return folders

    def _is_aimed(self, write: Exchange, result: Result) -> bool:
        """It creates an object, or acts on one that the collection creates and on nothing else."""
        if write.id in self._made:
            return True
        holes = [at for at, part in enumerate(segments(result.path)) if "{" in part]
        target = self.in_path(write).get(holes[-1]) if holes else None
        body, linked = _json(write.request_body), self.in_body(write)
        names_others = any(meaning(name_of(path)) == "identifier" and path not in linked for path, _ in fields_in(body))
        may_select = isinstance(body, list) or "?" in write.url or (write.method == "DELETE" and bool(body))
        # A copy, say, which would stay behind.
        shown = {each.key for each in _keys_in(write, "") if len(each.place) == 1} if write.method == "POST" else set()
        shows_another = bool(shown) and shown.isdisjoint(self._parts(write))
        return bool(target and target.is_creation) and not (names_others or may_select or shows_another)

    def _holds_on_other_data(self, exchange: Exchange) -> bool:
        sources, linked = self._sources_of(exchange), self.in_body(exchange)
        if any(source.is_marked and not source.is_creation for source in sources):
            return False  # the run made that object, in a way that the record does not show
        values = (str(value) for path, value in fields_in(_json(exchange.request_body)) if path not in linked)
        if any(value not in _MADE_UP_NUMBERS and self._alive(value, exchange) for value in values):
            return False  # it may refer to an object of the run's, under another name
        # Another user may have been let in by a request that is left out.
        creators = {source.exchange.identity for source in sources if source.is_creation}
        is_by_creator = creators <= {exchange.identity} or exchange.method == "DELETE"
        return is_by_creator and (exchange.id not in self._made or self._is_removed(exchange))

    def _is_removed(self, creation: Exchange) -> bool:
        """By a request of its own, or with the parent under which it is listed."""
        parents = (source.exchange for source in self.in_path(creation).values() if source.is_creation)
        goes_with_parent = self._parts(creation) in self._reads and any(map(self._is_removed, parents))
        return goes_with_parent or any(map(self._removal, self._made[creation.id]))

    def _with_needs(self, exchange: Exchange) -> Iterator[Exchange]:
        """It, the requests that supply its IDs, and those that remove what any of them creates."""
        met, pending = {exchange.id}, [exchange]
        for each in pending:
            yield each
            removals = filter(None, map(self._removal, self._made.get(each.id, ())))
            needs = {one.id: one for one in (*(source.exchange for source in self._sources_of(each)), *removals)}
            pending += [one for number, one in needs.items() if number not in met]
            met |= needs.keys()

    def _sources_of(self, exchange: Exchange) -> list[Source]:
        return [*self.in_path(exchange).values(), *self.in_body(exchange).values()]

    def _source(self, exchange: Exchange, collection: tuple[str, ...], key: str) -> Source | None:
        resource = resource_of("/".join(collection))
        if made := [each for each in self._alive(key, exchange) if each.resource == resource]:
            return made[-1]
        listings = [
            each for each in self._reads.get(collection, ()) if each.id < exchange.id and key in each.response_body
        ]
        for listing in sorted(listings, key=lambda each: each.identity != exchange.identity):
            if source := next((each for each in _keys_in(listing, resource) if each.key == key), None):
                return source
        return None

    def _alive(self, key: str, user: Exchange) -> list[Source]:
        """What had this key at the time. A server may give an ID out again."""
        earlier = (each for each in self._creations.get(key, ()) if each.exchange.id < user.id)
        return [each for each in earlier if (self._removal(each) or user).id >= user.id]

    def _removal(self, made: Source) -> Exchange | None:
        later = (each for each in self._removals.get((made.resource, made.key), ()) if each.id > made.exchange.id)
        return next(later, None)

    def _index(self, exchange: Exchange) -> None:
        parts = self._parts(exchange)
        if exchange.method == "GET":
            self._reads[parts].append(exchange)
        elif exchange.method == "DELETE" and parts:
            self._removals[resource_of("/".join(parts[:-1])), parts[-1]].append(exchange)
        elif exchange.method == "POST" and (made := _made_by(exchange, resource_of("/".join(parts)))):
            self._made[exchange.id] = made
            for source in made:
                self._creations[source.key].append(source)

    def _parts(self, exchange: Exchange) -> tuple[str, ...]:
        return tuple(map(unquote, segments(self.path_of(exchange))))


def _can_be_repeated(exchange: Exchange) -> bool:
    """It was served, and the record holds all of its body. A file's bytes are not kept."""
    is_served = isinstance(exchange.status, int) and 200 <= exchange.status < 300
    has_file = "multipart/" in str(exchange.request_headers) or "\ufffd" in exchange.request_body
    is_masked = _MASKED.search(exchange.request_body) or _MASKED.search(unquote(exchange.url).replace(f"={MASK}", ""))
    return is_served and not has_file and not is_masked


def _made_by(post: Exchange, resource: str) -> list[Source]:
    """One for each of the new object's keys."""
    if post.status != 201 and not (MARKER.search(post.request_body) and MARKER.search(post.response_body)):
        return []
    shown = [each for each in _keys_in(post, resource) if not any(isinstance(step, int) for step in each.place)]
    location = post.response_headers.get("location")
    return shown or ([Source(post, (), resource, last_segment(location))] if location else [])


def _keys_in(exchange: Exchange, resource: str) -> list[Source]:
    found = _keys(exchange.response_body, resource)
    return [Source(exchange, place, resource, key, is_marked) for place, key, is_marked in found]


@lru_cache(maxsize=1024)
def _keys(body: str, resource: str) -> list[tuple[FieldPath, str, bool]]:
    """Outermost first, each with whether its object carries the marker."""
    document = _json(body)
    rows = objects_in(document, resource)
    marked = {pair: bool(MARKER.search(str(row))) for row in rows for pair in identifiers(row, resource).items()}
    places = ((path, str(value)) for path, value in sorted(fields_in(document), key=lambda field: len(field[0])))
    return [(path, key, marked[name_of(path), key]) for path, key in places if (name_of(path), key) in marked]


def _json(text: str) -> Any:
    """A long body is stored cut short."""
    try:
        return from_json(text.encode(errors="replace"), allow_partial=True)
    except ValueError:
        return None
