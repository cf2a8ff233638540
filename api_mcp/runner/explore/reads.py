"""Reaches the endpoints that only read: listings first, then what their IDs open up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain as chained
from itertools import groupby, islice

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.chains import Chain, Chains, chain_key, distinct
from api_mcp.knowledge.documents import record, rows
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.openapi.flatten import options_of, resolve
from api_mcp.paths import fits_path, segments, shape
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.meaning import message_of
from api_mcp.runner.survey import Survey
from api_mcp.runner.workers import for_each
from api_mcp.words import noun, words
from detectors.model import Endpoint

Visit = tuple[Endpoint, Identity]

_MAX_ROUNDS = 4
_OWN_ENTITIES_TRIED = 2
_SEEN_TRIED = 14
"""It leaves some of an endpoint's failures for the guesses."""
_TRIED_BESIDE_EMPTY_LISTING = 4
_RELATED_TRIED = 2
_LISTINGS_TRIED = 4


class Reads:
    def __init__(self, survey: Survey, tick: Callable[[], None]) -> None:
        self._survey = survey
        self._tick = tick

    async def reach(self, visits: list[Visit]) -> None:
        """Goes round again for as long as answers bring in new IDs."""
        for _ in range(_MAX_ROUNDS):
            waiting = [visit for visit in visits if not self._survey.attempts.working(*visit)]
            await self._round(waiting, guess=False)
            if not any(self._survey.attempts.working(*visit) for visit in waiting):
                return

    async def guess(self, visits: list[Visit]) -> None:
        """For parameters of which nothing that works was seen: other objects' IDs, an example or a made-up value."""
        unreached = [visit for visit in visits if not self._survey.attempts.working(visit[0])]
        unlisted: dict[tuple[str, ...], list[Visit]] = defaultdict(list)
        for visit in (each for each in unreached if self._lacks_listing(each[0])):
            unlisted[self._survey.routes.slots(visit[0])[-1].nouns[:1]].append(visit)
        if unlisted:
            await for_each(list(unlisted.values()), self._ask_for_listing)
            await self.reach(unreached)
        await self._round([visit for visit in unreached if not self._survey.attempts.working(visit[0])], guess=True)

    async def revisit(self, visits: list[Visit]) -> None:
        """After writes: a listing that was empty may now hold what other endpoints need."""
        stale = [visit for visit in visits if self._may_have_changed(*visit)]
        for visit in stale:
            self._survey.seeker.forget_tries(*visit)
        await self._round(stale, guess=False, own_first=True)
        await self.reach(visits)

    async def as_members(self, visits: list[Visit]) -> None:
        """A user who was served nowhere may have been let into a parent that no other request uses."""
        survey = self._survey

        async def read(visit: Visit) -> None:
            slots = survey.routes.slots(visit[0])
            parents = [own for own in survey.maker.joinable if slots and slots[-1].prefix in own.entity.path]
            requests = (survey.routes.request_for(own.entity, visit[0]) for own in parents)
            await survey.seeker.pursue(*visit, [Aim(request.path_values) for request in requests if request])

        unserved = [visit for visit in visits if not survey.attempts.working(*visit)] if survey.maker.joinable else []
        await for_each(unserved, read)

    def _may_have_changed(self, endpoint: Endpoint, identity: Identity) -> bool:
        attempts = self._survey.attempts
        if working := attempts.working(endpoint, identity):
            members = [self._survey.routes.at("GET", slot.prefix) for slot in self._member_slots(endpoint)]
            return working.answer.empty and any(each and not attempts.working(each, identity) for each in members)
        answers = [attempt.answer for attempt in attempts.of(endpoint, identity)]
        was_missing = any(answer.meaning == "missing" and not answer.unknown_route for answer in answers)
        return was_missing and not attempts.working(endpoint)

    async def _round(self, visits: list[Visit], *, guess: bool, own_first: bool = False) -> None:
        for _, wave in groupby(sorted(visits, key=self._depth), key=self._depth):
            await for_each(visited := list(wave), partial(self._visit, guess=guess, own_first=own_first))
            await for_each(visited, self._find_scope)

    async def _find_scope(self, visit: Visit) -> None:
        attempts = self._survey.attempts
        best = attempts.working(*visit) and attempts.working(visit[0])
        if best and best.request.method == "GET" and not best.request.path_values and best.answer.empty:
            await self._survey.seeker.find_scope(*visit)

    def _depth(self, visit: Visit) -> tuple[int, bool]:
        endpoint = visit[0]
        return len(self._survey.routes.slots(endpoint)), any(item.required for item in endpoint.parameters)

    async def _visit(self, visit: Visit, *, guess: bool, own_first: bool) -> None:
        endpoint, identity = visit
        survey, slots = self._survey, self._survey.routes.slots(endpoint)
        chains = distinct(self._chains(endpoint, identity, own_first))
        first = next(chains)
        named = self._named_chain(endpoint, identity, first)
        if guess:
            chains = self._noting_guesses(endpoint, first, self._guesses(endpoint, identity, first))
        else:
            is_empty = any(attempt.answer.empty for attempt in self._listings(slots[-1:]))
            chains = islice(chained([first, named], chains), _TRIED_BESIDE_EMPTY_LISTING if is_empty else _SEEN_TRIED)
        aims = (
            Aim(chain)
            for chain in chains
            if len(chain) == len(slots) and not survey.routes.names_a_write(endpoint, chain)
        )
        # An empty listing under one parent says nothing of the next, and its members' endpoints depend on it.
        wants_data = bool(self._member_slots(endpoint))
        attempt = await survey.seeker.pursue(endpoint, identity, aims, wants_data=wants_data)
        if attempt and attempt.worked and not attempt.answer.empty and attempt.request.path_values == named:
            survey.routes.learn_names(named, first)
        self._tick()

    def _named_chain(self, endpoint: Endpoint, identity: Identity, first: Chain) -> Chain:
        """The first chain with names in place of its IDs, for as long as it is not known what the path takes."""
        slots = self._survey.routes.slots(endpoint)
        if all(slot.attribute for slot in slots) or self._survey.attempts.working(endpoint):
            return first
        settled = {slot.name: first[slot.name] for slot in slots if slot.attribute and slot.name in first}
        settled |= self._listed_options(endpoint) | self._survey.binder.samples(endpoint).for_path(slots)
        return next(Chains(self._survey.pool, identity, settled).of([slot.taking_a_name() for slot in slots]))

    def _chains(self, endpoint: Endpoint, identity: Identity, own_first: bool) -> Iterator[Chain]:
        pool, slots = self._survey.pool, self._survey.routes.slots(endpoint)
        listed = self._listed_options(endpoint)
        samples = self._survey.binder.samples(endpoint).for_path(slots)
        if samples:
            yield next(Chains(pool, identity, listed | samples).of(slots))
        working = self._survey.attempts.working(endpoint)
        if working is None or own_first:
            found = Chains(pool, identity, listed, own_first=own_first).of(slots)
            yield next(found)
            # A recorded ID may be from other data, so one that this server has shown goes first.
            if example := self._survey.seeker.example(endpoint):
                yield dict(zip((slot.name for slot in slots), example.path_values, strict=False))
            yield from found
            return
        # What worked for another may not be this user's to see, so their own entities come first.
        proven = working.request.path_values
        seen = [each for each in Chains(pool, identity, listed, only_seen=True).of(slots) if len(each) == len(slots)]
        first = [proven] if chain_key(proven) in map(chain_key, seen) else seen[:_OWN_ENTITIES_TRIED]
        yield from chained(first, [proven], seen)

    def _member_slots(self, endpoint: Endpoint) -> list[Slot]:
        routes, path = self._survey.routes, shape(endpoint.path)
        return [] if path.endswith("}") and not routes.has_members(path) else routes.member_slots(path)

    def _listed_options(self, endpoint: Endpoint, position: int = 0) -> Chain:
        definitions = self._survey.inventory.definitions
        path = [item for item in endpoint.parameters if item.location == "path"]
        options = {item.name: options_of(resolve(item.schema, definitions)) for item in path}
        return {name: values[position % len(values)] for name, values in options.items() if values}

    async def _ask_for_listing(self, namesakes: list[Visit]) -> None:
        """The scan may have missed the listing above an item, and a catch-all route may serve it itself.

        One listing of a kind will do. Another may be an export of everything.
        """
        survey = self._survey
        for endpoint, identity in sorted(namesakes, key=lambda visit: len(visit[0].path))[:_LISTINGS_TRIED]:
            *outer, last = survey.routes.slots(endpoint)
            parents = next(Chains(survey.pool, identity, {}).of(outer))
            if len(parents) < len(outer):
                continue
            listing = Endpoint(method="GET", path=endpoint.path[: endpoint.path.rindex(f"{{{last.name}}}")])
            answer = await survey.session.send(Request(listing, parents), identity, "look for a listing")
            if answer.served:
                survey.pool.harvest(answer)
            if answer.status is None or (answer.served and rows(answer.outline)):
                return

    def _listings(self, slots: Iterable[Slot]) -> list[Attempt]:
        """Of the slots' own objects, where they were served."""
        routes = (self._survey.routes.at("GET", slot.collection) for slot in slots)
        return [attempt for route in routes if route and (attempt := self._survey.attempts.working(route))]

    def _lacks_listing(self, endpoint: Endpoint) -> bool:
        routes = self._survey.routes
        slots = routes.slots(endpoint)
        is_item = bool(slots and slots[-1].collection) and shape(endpoint.path) == f"{slots[-1].collection}/{{}}"
        return is_item and routes.at("GET", slots[-1].collection) is None

    def _guesses(self, endpoint: Endpoint, identity: Identity, seen: Chain) -> Iterator[Chain]:
        """Each is made only once the one before has failed."""
        survey, slots = self._survey, self._survey.routes.slots(endpoint)
        made_up = self._made_up(endpoint)
        doubtful = [slot for slot in slots if slot.name not in seen] or slots[-1:]
        listed, options = self._listings(doubtful), self._listed_options(endpoint)

        def of_resources_in(*texts: str) -> Iterator[Chain]:
            named = dict.fromkeys(noun(word) for text in texts for word in words(text))
            nouns = tuple(name for name in named if name in survey.routes.resources)
            others = [replace(slot, nouns=nouns, collection="") if slot in doubtful else slot for slot in slots]
            chains = distinct(Chains(survey.pool, identity, options).of(others)) if nouns and not listed else iter(())
            return islice((chain for chain in chains if len(chain) == len(slots)), _RELATED_TRIED)

        # `/settings/{section}` takes a key of what `/settings` gives. To unread code, a word may be a command.
        takes_words = endpoint.behavior.read == "whole"
        for attempt in listed if takes_words and len(doubtful) == 1 else ():
            yield from (seen | {doubtful[0].name: key} for key in _section_names(attempt.answer.outline))
        # `/users/avatar/{id}` takes a user's ID.
        yield from of_resources_in(*segments(shape(endpoint.path))[::-1], endpoint.handler, endpoint.operation_id)
        yield made_up | seen
        yield from (made_up | seen | self._listed_options(endpoint, position) for position in (1, 2) if takes_words)
        # A declared type may be out of date, so an ID of another type is worth a try too.
        yield made_up | next(Chains(survey.pool, identity, options).of([replace(slot, form="") for slot in slots]))
        # The server may say which kind of object it did not find.
        failures = (attempt.answer for attempt in survey.attempts.of(endpoint, identity)[-1:])
        yield from of_resources_in(*(message_of(answer) for answer in failures if answer.meaning != "crashed"))
        if not any(attempt.answer.empty for attempt in listed):
            yield made_up | {slot.name: 1 for slot in slots if slot.attribute in ID_WORDS and not slot.form} | seen

    def _noting_guesses(self, endpoint: Endpoint, seen: Chain, chains: Iterator[Chain]) -> Iterator[Chain]:
        for chain in chains:
            if chain != seen:
                self._survey.guesses.add((endpoint.key, chain_key(chain)))
            yield chain

    def _made_up(self, endpoint: Endpoint) -> Chain:
        schemas = {item.name: item.schema for item in endpoint.parameters if item.location == "path"}
        guesses = {
            slot.name: self._survey.binder.values.valid(schemas.get(slot.name, {}), slot.name)
            for slot in self._survey.routes.slots(endpoint)
        }
        return {name: value if fits_path(value) else 1 for name, value in guesses.items()}


def _section_names(document: object) -> list[str]:
    """The first keys of a map. An envelope has none."""
    top = document if isinstance(document, dict) else {}
    names = top if len(top) > 1 and len(set(map(type, top.values()))) == 1 else record(document)
    return list(filter(fits_path, names))[:_RELATED_TRIED]
