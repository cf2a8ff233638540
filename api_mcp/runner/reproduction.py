"""Writes down what a request depends on as steps, and sends such steps again with fresh values."""

import json
import random
import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from typing import Any

from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.markers import marked_uuid, marked_uuid_pattern
from api_mcp.knowledge.messages import READS, Answer, Request, Upload
from api_mcp.knowledge.owned import OwnObject
from api_mcp.model.run import Link, Reproduction, Step
from api_mcp.paths import as_text, parameter_names, shape
from api_mcp.runner.binding.fields import ABSENT, name_of, value_at, with_value
from api_mcp.runner.survey import Survey
from api_mcp.words import squashed
from detectors.model import Endpoint

Position = tuple[str | int, ...]
"""A part of a request or an answer, and the way to a value in it."""

_PARTS = ("path_values", "query", "headers", "body")
_LEAVES_INDEXED = 2000
_WRITES_TRACED = 600
_ANY_KIND = ""
_SHORTEST_UNIQUE_KEY = 16
"""Such as a UUID, which names its object in whichever field it stands."""
_SHORTEST_CONTENT = 4
"""A shorter value that was also read somewhere is more likely a coincidence than a copy."""
PURPOSE = "building the state again"


def unique_texts(marker: str) -> re.Pattern[str]:
    """Matches the part of a made-up text that makes it unique."""
    return re.compile(f"{re.escape(marker)}([a-z]{{0,6}})")


def values_as_text(values: dict[str, Any]) -> str:
    def tagged(value: Any) -> Any:
        if isinstance(value, Upload):
            return {"$upload": [value.filename, value.content, value.media_type]}
        return {"$bytes": value.decode("latin-1")} if isinstance(value, bytes) else str(value)

    return json.dumps(values, default=tagged)


def values_from_text(text: str) -> dict[str, Any]:
    def untagged(record: dict[str, Any]) -> Any:
        if list(record) == ["$upload"]:
            return Upload(*record["$upload"])
        return record["$bytes"].encode("latin-1") if list(record) == ["$bytes"] else record

    values: dict[str, Any] = json.loads(text, object_hook=untagged)
    return values


def _parts_of(request: Request) -> dict[str, Any]:
    return {part: value for part in _PARTS if (value := getattr(request, part)) is not None}


class Tracer:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._by_key: dict[tuple[str, str], list[OwnObject]] = defaultdict(list)
        """By key, under each of an object's nouns and paths."""
        self._by_creation: dict[int, OwnObject] = {}
        self._by_text: dict[str, Answer] = {}
        self._first_created: dict[str, int] = {}
        self._writes: dict[str, list[Answer]] = defaultdict(list)
        """Those that were served, by the path before the first parameter."""
        self._writes_at: dict[str, list[Answer]] = defaultdict(list)
        """The same, by the shape of the whole path."""
        self._reads: dict[tuple[str, tuple[str, ...]], Answer] = {}
        self._contents: dict[str, tuple[Answer, Position] | None] = {}
        """The read that first showed each value; None for one that the run had sent before."""
        self._unindexed: list[Answer] = []
        self._objects_known = self._answers_known = 0

    def answer(self, number: int) -> Answer:
        return self._survey.session.answers[number - 1]

    def created_by(self, number: int) -> OwnObject | None:
        self._catch_up()
        return self._by_creation.get(number)

    def reproduction(
        self, answer: Answer, state: Iterable[Answer] = (), request: Request | None = None
    ) -> Reproduction:
        """`state` holds earlier writes to send first. `request` takes the place of the answer's own."""
        last = self.step(answer, request)
        steps: dict[int, Step] = {}
        needed = [*(link.step for link in last.links), *(each.id or 0 for each in state)]
        for number in needed:
            if number not in steps:
                steps[number] = self.step(self.answer(number))
                needed += (link.step for link in steps[number].links)
        values = (request or answer.request).path_values
        is_literal = bool(values) and not any(link.at[0] == "path_values" for link in last.links)
        return Reproduction(
            steps=[*(steps[number] for number in sorted(steps)), last],
            marker=self._survey.session.marker,
            on_existing=is_literal and values in self._survey.seen(answer.request.endpoint, answer.identity),
            complete=answer.identity.forged_from is None,
        )

    def step(self, answer: Answer, request: Request | None = None, before: int = 0) -> Step:
        self._catch_up()
        request = request or answer.request
        values = _parts_of(request)
        links = []
        for at, value, source, take in self._sources(request, before or answer.id or 0):
            links.append(Link(at=list(at), step=source.id or 0, take=list(take)))
            # Only the type is kept: the value is either gone by the next time, or somebody's data.
            values = with_value(values, at, "" if isinstance(value, str) else 0)
        return Step(
            id=answer.id or 0,
            identity=answer.identity.name,
            method=request.method,
            endpoint=request.endpoint.key,
            media_type=request.media_type,
            values=values_as_text(values),
            links=links,
        )

    def others_objects_in(self, answer: Answer) -> Iterator[Answer]:
        """The creations of the run's objects that an answer shows, and that another caller made."""
        self._catch_up()
        shown = (self._by_text.get(text[0]) for text in unique_texts(self._survey.session.marker).finditer(answer.text))
        return (creation for creation in shown if creation and creation.identity is not answer.identity)

    def earlier_writes(self, answer: Answer) -> list[Answer]:
        """Those under the same top-level collection, the latest first."""
        self._catch_up()
        writes = self._writes[_family(answer.request.endpoint)]
        return [write for write in reversed(writes) if (write.id or 0) < (answer.id or 0)]

    def related_writes(self, answer: Answer) -> list[Answer]:
        """Earlier writes that name the same objects of the run's own, the innermost object's first."""
        own = {step.id for step in self.reproduction(answer).steps[:-1]}
        depths = {}
        for write in self.earlier_writes(answer)[:_WRITES_TRACED] if own else ():
            named = {link.step for link in self.step(write).links}
            removes_another = write.request.method == "DELETE" and not named <= own
            if named & own and write.id not in own and not removes_another:
                depths[write] = max(named & own)
        return sorted(depths, key=lambda write: -depths[write])

    def twins(self, answer: Answer) -> list[Answer]:
        """Earlier writes to the same collection that sent some of the same values, the most alike first."""
        self._catch_up()
        request = answer.request
        path = shape(request.endpoint.path)
        alike = [
            write
            for collection in {path, path.removesuffix("/{}")}
            for write in self._writes_at[collection]
            if (write.id or 0) < (answer.id or 0)
            and write.request.path_values.items() <= request.path_values.items()
            and shared_fields(write.request, request)
        ]
        return sorted(alike, key=lambda write: (len(shared_fields(write.request, request)), write.id), reverse=True)

    def _catch_up(self) -> None:
        survey = self._survey
        for own in (each for each in survey.created[self._objects_known :] if not each.is_stray):
            self._by_creation[own.creation.answer.id or 0] = own
            for text in unique_texts(survey.session.marker).finditer(str(own.creation.request.body)):
                self._by_text.setdefault(text[0], own.creation.answer)
            self._first_created.setdefault(own.creation.endpoint.key, len(self._first_created))
            kinds = {
                _ANY_KIND,
                *own.entity.nouns,
                *(each for slot in own.slots for each in (slot.prefix, *slot.nouns)),
            }
            for place in product(kinds, {as_text(own.key), *own.entity.names_with(survey.session.marker)}):
                self._by_key[place].append(own)
        for answer in survey.session.answers[self._answers_known :]:
            request = answer.request
            if not answer.served:
                continue
            self._unindexed.append(answer)
            if request.method not in READS:
                self._writes[_family(request.endpoint)].append(answer)
                self._writes_at[shape(request.endpoint.path)].append(answer)
            elif (address := _address(request)) not in self._reads or self._reads[address].empty:
                self._reads[address] = answer
        self._objects_known, self._answers_known = len(survey.created), len(survey.session.answers)

    def _sources(self, request: Request, before: int) -> Iterator[tuple[Position, Any, Answer, Position]]:
        """Each value that came from an earlier answer, with that answer and the value's position in it."""
        outer: list[str] = []
        parents: list[OwnObject] = []
        for slot in self._survey.routes.slots(request.endpoint):
            value = request.path_values.get(slot.name)
            named = self._own([slot.prefix], value, before)
            named = [own for own in named if not parents or _is_under(own, request, self._survey)]
            listing = self._reads.get((slot.collection, tuple(outer)))
            if named:
                parents.append(named[0])
                yield ("path_values", slot.name), value, *_origin(named[0], value)
            elif parents and listing and (take := position_of(value, listing.json, slot.keys)):
                yield ("path_values", slot.name), value, listing, take  # it came into being with its parent
            outer.append(as_text(value))
        for at, value in _leaves({"query": request.query, "body": request.body}):
            if own := self._referred_to(name_of(at), value, before, parents, request.endpoint):
                yield at, value, *_origin(own, value)
            elif source := self._copied_from(name_of(at), value, before):
                yield at, value, *source

    def _own(self, kinds: Iterable[str], key: Any, before: int) -> list[OwnObject]:
        """The latest first, since a server may use a key again."""
        found = (own for kind in kinds for own in reversed(self._by_key.get((kind, as_text(key)), [])))
        return [own for own in found if (own.creation.answer.id or 0) < before]

    def _referred_to(
        self, name: str, value: Any, before: int, parents: list[OwnObject], endpoint: Endpoint
    ) -> OwnObject | None:
        routes, text = self._survey.routes, as_text(value)
        nouns = routes.field_slot(name, {}).nouns
        if len(text) >= _SHORTEST_UNIQUE_KEY and self._survey.session.marker not in text:
            nouns = (_ANY_KIND,)
        elif not nouns and (endpoint.method != "POST" or parents):  # a bare `id` is of what the endpoint is about
            nouns = routes.subject_slot(endpoint).nouns

        def distance(own: OwnObject) -> tuple[bool, bool, int, int]:
            """Several kinds of object may go by one noun and have the same key."""
            words = set(shape(own.creation.endpoint.path).replace("-", "/").split("/"))
            common = sum(word[:5] in endpoint.path for word in words)
            return (
                own not in parents,
                own.parent not in parents,
                -common,
                self._first_created[own.creation.endpoint.key],
            )

        return min(self._own(nouns, value, before), key=distance, default=None)

    def _copied_from(self, name: str, value: Any, before: int) -> tuple[Answer, Position] | None:
        """Reports hold no stored data, so a value that was copied from a read is taken from that read again."""
        if len(as_text(value)) < _SHORTEST_CONTENT or self._survey.session.marker in as_text(value):
            return None
        for answer in self._unindexed:
            for at, sent in _leaves([answer.request.query, answer.request.body]):
                self._contents.setdefault(_content(name_of(at), sent), None)
            can_be_repeated = answer.request.method in READS or answer.id in self._by_creation
            for at, seen in islice(_leaves(answer.json), _LEAVES_INDEXED) if can_be_repeated else ():
                self._contents.setdefault(_content(name_of(at), seen), (answer, at))
        self._unindexed.clear()
        source = self._contents.get(_content(name, value))
        if source is None or (source[0].id or 0) >= before or value in self._public:
            return None
        answer, at = source
        return answer, at if self.step(answer).links else _pinned(answer.json, at)

    @cached_property
    def _public(self) -> set[Any]:
        return set(self._survey.session.public_values())


def shared_fields(first: Request, second: Request) -> list[str]:
    if not (isinstance(first.body, dict) and isinstance(second.body, dict)):
        return []
    return [name for name, value in second.body.items() if value is not None and first.body.get(name) == value]


def position_of(value: Any, document: Any, names: Sequence[str] = ("id",), holder: Any = None) -> Position:
    """Where a key stands in an answer; empty if nowhere.

    Small numbers recur, so it is looked for first in `holder`, the object itself, and under the likeliest of `names`.
    """

    def doubt(at: Position) -> tuple[bool, int, int]:
        name = squashed(name_of(at))
        return value_at(document, at[:-1]) != holder, names.index(name) if name in names else len(names), len(at)

    return min((at for at, leaf in _leaves(document) if at and as_text(leaf) == as_text(value)), key=doubt, default=())


def key_position(own: OwnObject, document: Any) -> Position:
    return position_of(own.key, document, own.slots[0].keys, own.entity.content)


def taken(document: Any, take: Position) -> Any:
    """The value at a position, in which `id=7` picks an item of a list."""
    for step in take:
        if isinstance(document, list) and isinstance(step, str):
            document = next((item for item in document if _pin(item) == step), ABSENT)
        else:
            document = value_at(document, (step,))
    return document


def _pinned(document: Any, at: Position) -> Position:
    """New objects move an existing one within its list, so it is named by its ID where it has one."""
    items = ((step, value_at(document, at[: depth + 1])) for depth, step in enumerate(at))
    return tuple((_pin(item) or step) if isinstance(step, int) else step for step, item in items)


def _pin(item: Any) -> str:
    name = next((name for name in ("id", "_id", "uuid") if isinstance(item, dict) and name in item), None)
    return f"{name}={json.dumps(item[name])}" if name else ""


def _leaves(value: Any, at: Position = ()) -> Iterator[tuple[Position, Any]]:
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(member, (*at, step))
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield at, value


def _content(name: str, value: Any) -> str:
    """Equal numbers are the same data only in the same field."""
    return value if isinstance(value, str) else f"{name}={value}"


def _origin(own: OwnObject, value: Any) -> tuple[Answer, Position]:
    creation = own.creation.answer
    return creation, () if as_text(value) == as_text(own.key) else position_of(value, creation.json)


def _is_under(own: OwnObject, request: Request, survey: Survey) -> bool:
    """Where children are numbered within their parent, the key alone does not say which one is meant."""
    slots = survey.routes.slots(request.endpoint)
    known = ((own.entity.path.get(slot.prefix), request.path_values.get(slot.name)) for slot in slots)
    return all(held is None or as_text(held) == as_text(named) for held, named in known)


def _family(endpoint: Endpoint) -> str:
    return endpoint.path.partition("{")[0].rstrip("/")


def _address(request: Request) -> tuple[str, tuple[str, ...]]:
    return shape(request.endpoint.path), tuple(map(as_text, request.path_values.values()))


class Rebuilder:
    """What it has built serves every later request that needs the same step."""

    def __init__(self, survey: Survey, kept: Callable[[int], Attempt | None] = lambda step: None) -> None:
        """`kept` gives what a step was answered in this run, if that is to be used as it is."""
        self.built: dict[int, Attempt] = {}
        self._survey = survey
        self._kept = kept
        self._texts: dict[str, str] = {}

    async def send(self, reproduction: Reproduction, purpose: str) -> Attempt | None:
        """The answer to the last step; None if the state could not be built."""
        *setup, last = reproduction.steps
        suppliers = {link.step for step in reproduction.steps for link in step.links}
        for step in setup:
            if step.id not in self.built and not await self._build(step, reproduction.marker, step.id in suppliers):
                return None
        attempt = await self._send(last, reproduction.marker, dict(self._texts), purpose)
        if not (attempt and attempt.answer.meaning == "withheld" and last.links and last.method not in READS):
            return attempt
        # The gate knows a part of an object for the run's own only if the maker found it.
        other = await self._survey.own_request(attempt.endpoint, attempt.identity)
        request = other and replace(attempt.request, path_values=other.path_values)
        return await self._survey.send(request, attempt.identity, purpose, valid=False) if request else attempt

    async def _build(self, step: Step, marker: str, is_supplier: bool) -> bool:
        stands_on_kept = all(self.built.get(link.step) is self._kept(link.step) for link in step.links if not link.take)
        if stands_on_kept and (attempt := self._kept(step.id)):
            patterns = (unique_texts(marker), marked_uuid_pattern(marker))
            self._texts |= {found[0]: found[0] for pattern in patterns for found in pattern.finditer(step.values)}
        else:
            attempt = await self._send(step, marker, self._texts, PURPOSE, valid=True)
        if attempt is None:
            return False
        # A write that only sets the scene may be rejected because its effect is there already.
        is_rejected = attempt.answer.meaning in ("invalid", "crashed")
        if is_rejected and is_supplier and step.method not in READS:
            attempt = await self._create_with_other_values(step, attempt)
        if not attempt.answer.served and (is_supplier or not is_rejected):
            return False
        self.built[step.id] = attempt
        return True

    async def _create_with_other_values(self, step: Step, rejected: Attempt) -> Attempt:
        """A unique value that cannot carry the marker, such as a code, may be taken by now."""
        other = await self._survey.own_request(rejected.endpoint, rejected.identity)
        if other is None:
            return rejected
        body = other.body
        for at in (tuple(link.at[1:]) for link in step.links if link.at[0] == "body"):
            body = with_value(body, at, value_at(rejected.request.body, at))
        return await self._survey.send(replace(rejected.request, body=body), rejected.identity, PURPOSE)

    async def _send(
        self, step: Step, marker: str, texts: dict[str, str], purpose: str, valid: bool = False
    ) -> Attempt | None:
        survey = self._survey
        method, _, path = step.endpoint.partition(" ")
        endpoint = survey.routes.at(method, shape(path))
        identity = next((each for each in (*survey.identities, survey.anonymous) if each.name == step.identity), None)
        if endpoint is None or identity is None or any(link.step not in self.built for link in step.links):
            return None

        def fresh(found: re.Match[str]) -> str:
            letters = random.choices(string.ascii_lowercase, k=len(found[1]))
            return texts.setdefault(found[0], survey.session.marker + "".join(letters))

        def fresh_uuid(found: re.Match[str]) -> str:
            # The first group is free to vary, and decimal digits suit either case.
            varied = "".join(random.choices(string.digits, k=8)) + found[0][8:]
            return texts.setdefault(found[0], marked_uuid(survey.session.marker, varied))

        text = unique_texts(marker).sub(fresh, step.values)
        values = values_from_text(marked_uuid_pattern(marker).sub(fresh_uuid, text))
        for link in step.links:
            at, value = tuple(link.at), self._supplied(self.built[link.step], tuple(link.take))
            if value is ABSENT:
                return None
            values = with_value(values, at, as_text(value) if isinstance(value_at(values, at), str) else value)
        # A parameter may have been renamed since.
        names = dict(zip(parameter_names(path), parameter_names(endpoint.path), strict=True))
        values["path_values"] = {names.get(name, name): value for name, value in values["path_values"].items()}
        request = Request(endpoint, **values, media_type=step.media_type, method=step.method)
        return await survey.send(request, identity, purpose, valid=valid)

    def _supplied(self, source: Attempt, take: Position) -> Any:
        if take:
            return taken(source.answer.json, take)
        own = self._survey.made_by(source)
        return own.key if own else ABSENT
