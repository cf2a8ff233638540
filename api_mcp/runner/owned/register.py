"""The objects that the run created, filed by path and by key, and kept in step with the journal."""

from collections.abc import Iterable
from itertools import product
from typing import Any
from urllib.parse import quote

from api_mcp.paths import as_text
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.gate.writes import leaves
from api_mcp.runner.ids.routes import Routes
from api_mcp.runner.ids.slots import Slot
from api_mcp.runner.messages import Request
from api_mcp.runner.owned.journal import Address, Entry, Journal
from api_mcp.runner.owned.objects import OwnObject, request_for
from api_mcp.runner.owned.selectors import selecting
from api_mcp.runner.session import Session

_Place = tuple[str, tuple[str, ...]]
"""The shape of an object's path, and the values in it."""


class Register:
    def __init__(self, session: Session, routes: Routes, journal: Journal) -> None:
        self.created: list[OwnObject] = []
        self._session = session
        self._routes = routes
        self._journal = journal
        self._numbers: dict[OwnObject, int] = {}
        self._by_place: dict[_Place, OwnObject] = {}
        self._by_key: dict[tuple[str, str], OwnObject] = {}
        self._by_creation: dict[Attempt, OwnObject] = {}

    def holds(self, key: object, nouns: Iterable[str]) -> OwnObject | None:
        found = (self._by_key.get((name, as_text(key))) for name in nouns)
        return next((own for own in found if own and not own.deleted), None)

    def made_by(self, creation: Attempt) -> OwnObject | None:
        return self._by_creation.get(creation)

    def target_of(self, request: Request) -> OwnObject | None:
        """The run's own object that the request names, the innermost if its path has several."""
        slots = self._routes.slots(request.endpoint)
        if not slots:
            if self._session.gate.kind(request.endpoint) != "change":
                return None
            nouns = self._routes.subject_slot(request.endpoint).nouns
            named = (self.holds(value, nouns) for _, value in [*leaves(request.query), *leaves(request.body)])
            return next(filter(None, named), None)
        values = tuple(as_text(request.path_values.get(slot.name)) for slot in slots)
        places = [(slot.prefix, values[:depth]) for depth, slot in enumerate(slots, start=1)]
        return next((self._by_place[place] for place in reversed(places) if place in self._by_place), None)

    def add(self, own: OwnObject) -> None:
        self._numbers[own] = len(self.created)
        self.created.append(own)
        self._by_creation[own.creation] = own
        self._file(own)

    def forget(self, own: OwnObject) -> None:
        """The object is gone, and its ID may be given to another."""
        own.deleted = own.sighting.gone = True
        for proof in own.proofs:
            self._session.owned.release(proof)
        for slot in own.slots:
            if self._by_place.get(place := _place(own, slot, self._routes)) is own:
                del self._by_place[place]
        self.close_entry(own)

    def rename(self, own: OwnObject, key: Any) -> None:
        old = own.key
        own.sighting.fields |= {name: key for name, value in own.sighting.fields.items() if value == old}
        own.sighting.path |= {slot.prefix: key for slot in own.slots if own.sighting.path[slot.prefix] == old}
        self._file(own)

    def close_entry(self, own: OwnObject) -> None:
        self._journal.record(Entry(number=self._numbers[own]))

    def referenced_by(self, request: Request) -> OwnObject | None:
        """An own object that the body names as in `post_id`."""
        named = (self.holds(value, self._routes.field_slot(name, {}).nouns) for name, value in leaves(request.body))
        return next(filter(None, named), None)

    def url_of(self, own: OwnObject) -> str:
        request = own.read or (own.removal if own.removal and own.removal.path_values else None)
        if request:
            return self._session.url(request)
        values = [as_text(own.sighting.value_for(slot)) for slot in self._routes.slots(own.creation.endpoint)]
        path = own.slots[0].prefix
        for value in [*values[: path.count("{}") - 1], as_text(own.key)]:
            path = path.replace("{}", quote(value, safe="", errors="replace"), 1)
        return self._session.base_url + path

    def _file(self, own: OwnObject) -> None:
        own.read = own.removal = None
        for slot in own.slots:
            self._by_place[_place(own, slot, self._routes)] = own
            own.read = own.read or request_for(own.sighting, self._routes.at("GET", slot.prefix), self._routes)
            own.removal = own.removal or request_for(own.sighting, self._routes.deleter(slot.prefix), self._routes)
        keys = [own.key, *own.sighting.names_with(self._session.marker)]
        self._by_key |= {(kind, as_text(key)): own for kind, key in product(own.sighting.nouns, keys)}
        if own.removal is None and (bulk := self._routes.bulk_deleter(own.slots[0])):
            own.removal = selecting(Request(bulk), own.key, self._session.inventory.definitions)
        entry = Entry(
            number=self._numbers[own],
            marker=self._session.marker,
            url=self.url_of(own),
            creator=own.creation.identity.name,
            read=_address(own.read),
            removal=_address(own.removal),
        )
        self._journal.record(entry)


def _place(own: OwnObject, slot: Slot, routes: Routes) -> _Place:
    return slot.prefix, tuple(as_text(own.sighting.value_for(outer)) for outer in routes.slots_up_to(slot))


def _address(request: Request | None) -> Address | None:
    if request is None or not request.path_values:
        return None
    return Address(method=request.method, path=request.endpoint.path, values=request.path_values)
