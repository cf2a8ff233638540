"""What the checks know of a run, worked out once, and the few ways in which they may ask the API for more."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeVar

from api_mcp.cases.validation import Validator
from api_mcp.checks.findings import place_of
from api_mcp.checks.history import places_of
from api_mcp.knowledge.access import Access, is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.callers import Callers
from api_mcp.knowledge.chains import Chain, Chains, distinct
from api_mcp.knowledge.content import has_data
from api_mcp.knowledge.documents import Row
from api_mcp.knowledge.history import History
from api_mcp.knowledge.messages import LOGIN, READS, Answer, Identity, Request
from api_mcp.knowledge.objects import rows_of
from api_mcp.knowledge.owners import Owners
from api_mcp.knowledge.pages import Listing, read_listing
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.lexicon.roles import is_administrator, is_ordinary
from api_mcp.model.access import Level
from api_mcp.model.run import Finding
from api_mcp.openapi.flatten import alternatives, options_of, resolve, writable_fields
from api_mcp.paths import matches_any, shape
from api_mcp.policy.expectations import Expectation, Expectations
from api_mcp.policy.observed import level_of
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.binding.blueprint import READING_KINDS
from api_mcp.runner.reproduction import Tracer
from api_mcp.runner.survey import Survey
from api_mcp.words import singular, squashed, words
from detectors.model import Endpoint, JsonSchema, Span

T = TypeVar("T")

_MAX_ADDRESSES = 40


class Facts:
    def __init__(
        self, survey: Survey, replayed: Finding | None = None, without_effect: Collection[Attempt] = ()
    ) -> None:
        self.replayed = replayed
        self.survey = survey
        self.endpoints = survey.endpoints
        self.inventory = survey.inventory
        self.settings = survey.settings
        self.attempts = survey.attempts
        self.identities = survey.identities
        self.anonymous = survey.anonymous
        self.marker = survey.session.marker
        self.send = survey.send
        self.own_request = survey.own_request
        self.target_of = survey.target_of
        self.made_by = survey.made_by
        self.kind = survey.session.gate.kind
        self.history = History(survey.session.answers, self.marker, partial(_may_write, survey))
        self._without_effect = without_effect
        self._done: set[tuple[str, ...]] = set()
        self._results: dict[tuple[Any, ...], Any] = {}
        self._creations_noted = 0

    def first_time(self, *task: str) -> bool:
        """For work that needs doing once for a group of endpoints."""
        is_new = task not in self._done
        self._done.add(task)
        return is_new

    def once(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(facts, *arguments)`, kept from the first time."""
        if (work, *arguments) not in self._results:
            self._results[work, *arguments] = work(self, *arguments)
        result: T = self._results[work, *arguments]
        return result

    def is_in_scope(self, endpoint: Endpoint) -> bool:
        if self.replayed:
            return self.is_under_review(endpoint)
        if endpoint.key in self.survey.unchanged:
            return False
        include, exclude = self.settings.include, self.settings.exclude
        is_included = not include or matches_any(include, endpoint.method, endpoint.path)
        return is_included and not matches_any(exclude, endpoint.method, endpoint.path)

    def is_under_review(self, endpoint: Endpoint) -> bool:
        """Whether the finding that is being replayed was seen at this endpoint."""
        return place_of(endpoint.key) in self._replayed_places

    @cached_property
    def _replayed_places(self) -> set[str]:
        return places_of(self.replayed) if self.replayed else set()

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.survey)

    def only_reads(self, endpoint: Endpoint) -> bool:
        """Also a POST that searches."""
        return self.kind(endpoint) in READING_KINDS

    def alterations(self, endpoint: Endpoint) -> set[str]:
        """The stores in which its handler is seen to change or delete what was there."""
        return {each.target for each in self.survey.session.gate.impact(endpoint).alterations}

    def code_of(self, key: str) -> list[Span]:
        """The functions that an endpoint runs."""
        nearby = self._by_resource[resource_of(key.partition(" ")[2])]
        return sorted(next(self.inventory.code_reached(each for each in nearby if each.key == key)))

    def reader_at(self, path: str) -> Endpoint | None:
        return next(iter(self.endpoints_at(path, "GET")), None)

    def endpoints_at(self, path: str, *methods: str) -> list[Endpoint]:
        return [each for each in self.endpoints_about(resource_of(path), *methods) if shape(each.path) == shape(path)]

    def endpoints_about(self, resource: str, *methods: str) -> list[Endpoint]:
        return [each for each in self._by_resource.get(resource, []) if Request(each).method in methods]

    def readers_of(self, resource: str) -> list[Endpoint]:
        return [each for each in self._by_resource.get(resource, []) if self._is_a_read(Request(each))]

    def _is_a_read(self, request: Request) -> bool:
        return request.method == "GET" or (request.method == "POST" and self.kind(request.endpoint) == "query")

    def inputs_of(self, endpoint: Endpoint) -> dict[str, str]:
        """The names of the body's fields, by their squashed form."""
        return {squashed(name): name for name in self._body_fields(endpoint)}

    def options_of(self, endpoint: Endpoint) -> dict[str, list[Any]]:
        """For the body's fields that take one of a few values."""
        definitions = self.inventory.definitions
        declared = {name: options_of(resolve(each, definitions)) for name, each in self._body_fields(endpoint).items()}
        return {name: options for name, options in declared.items() if options}

    def _body_fields(self, endpoint: Endpoint) -> dict[str, JsonSchema]:
        definitions = self.inventory.definitions
        variants = alternatives(endpoint.body.schema, definitions) if endpoint.body else []
        return {name: field for each in variants for name, field in writable_fields(each, definitions).items()}

    @cached_property
    def _by_resource(self) -> dict[str, list[Endpoint]]:
        found = defaultdict(list)
        for endpoint in self.endpoints:
            found[resource_of(endpoint.path)].append(endpoint)
        return found

    @cached_property
    def reads(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.worked and self._is_a_read(attempt.request)]

    def reads_about(self, resources: Iterable[str]) -> list[Attempt]:
        """In the order of `reads`."""
        return [self.reads[at] for at in sorted(at for each in resources for at in self._read_positions.get(each, ()))]

    @cached_property
    def _read_positions(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for position, read in enumerate(self.reads):
            found[resource_of(read.endpoint.path)].append(position)
        return found

    @cached_property
    def logins(self) -> list[Answer]:
        return [answer for answer in self.survey.session.answers if answer.purpose == LOGIN]

    @cached_property
    def _distinct_reads(self) -> list[Answer]:
        answers = (read.answer for read in self.reads if not read.identity.forged_from)
        return list({(each.identity, each.url, each.content): each for each in answers}.values())

    @cached_property
    def callers(self) -> Callers:
        return Callers(self.identities, self._distinct_reads)

    @property
    def owners(self) -> Owners:
        self._note_creations(self._owners)
        return self._owners

    @cached_property
    def _owners(self) -> Owners:
        creations = [own.creation.answer for own in self.survey.created if own.creation.valid and not own.is_stray]
        return Owners(self.survey.session.objects, self.history, self.callers, self._distinct_reads, creations)

    def _note_creations(self, owners: Owners) -> None:
        for own in self.survey.created[self._creations_noted :]:
            if not own.is_stray:
                owners.note_creation(own.creation.answer, own.key, [resource_of(slot.prefix) for slot in own.slots])
        self._creations_noted = len(self.survey.created)

    @cached_property
    def access(self) -> Access:
        return Access(self.attempts, [*self.identities, self.anonymous], self.owners, self._without_effect)

    @cached_property
    def request_validator(self) -> Validator:
        return Validator(self.inventory.definitions, "request")

    @cached_property
    def response_validator(self) -> Validator:
        return Validator(self.inventory.definitions, "response")

    @cached_property
    def null_blind_validator(self) -> Validator:
        return Validator(self.inventory.definitions, "response", allows_null=True)

    @cached_property
    def expectations(self) -> Expectations:
        claimed: dict[str, list[str]] = defaultdict(list)
        for identity in self.identities:
            claimed[identity.role] = list(dict.fromkeys(claimed[identity.role] + self.callers[identity].roles))
        served = [endpoint for endpoint in self.inventory.endpoints if endpoint.kind == "server"]
        endpoints, access = served or self.endpoints, self.settings.access
        observed = partial(_observed_level, self.survey, self.access)
        return Expectations(endpoints, list(claimed), access, claimed, observed, self.access.outranks)

    def expects(self, endpoint: Endpoint, identity: Identity) -> Expectation:
        return self.expectations.of(endpoint, identity.role)

    def has_top_role(self, identity: Identity) -> bool:
        """Whether the role is at the top, by what it is served or by its name. It may be meant to see everything."""
        if identity not in self.callers:
            return False
        role, others = identity.role, {each.role for each in self.identities} - {identity.role}
        if any(map(is_administrator, (role, *self.callers[identity].roles))):
            return True
        return bool(others) and not is_ordinary(role) and all(self.access.outranks(role, other) for other in others)

    def others_than(self, caller: Identity) -> list[Identity]:
        """The other signed-in users, the least capable first."""
        return [each for each in reversed(self.identities) if each is not caller]

    def ordinary_users(self) -> list[Identity]:
        """Those below the top role, the most capable first."""
        return [each for each in self.identities if not self.has_top_role(each)]

    def permitted(self, endpoint: Endpoint) -> list[Attempt]:
        """A working request of each user who is not known to be excluded; those with data first."""
        found = [
            attempt
            for identity in self.identities
            if (attempt := self.attempts.working(endpoint, identity))
            and self.expects(endpoint, identity).access != "denied"
        ]
        return sorted(found, key=lambda attempt: not has_data(attempt.answer))

    def is_refused(self, endpoint: Endpoint, identity: Identity) -> bool:
        attempts = self.attempts.of(endpoint, identity)
        return any(each.answer.meaning == "refused" for each in attempts) and not any(each.worked for each in attempts)

    def in_own_tenant(self, request: Request, identity: Identity) -> Request:
        """With the identity's tenant in place of another's, where the API takes one in a parameter or a header."""
        for each in self.owners.named_by(request) if self._tenants and (request.query or request.headers) else ():
            own = self._tenants.get((each.location, each.name), {}).get(identity)
            if own is not None and not self.owners.is_shown_to(identity, each.item):
                request = request.with_value(each.location, each.name, own)
        return request

    @cached_property
    def _tenants(self) -> dict[tuple[str, str], dict[Identity, Any]]:
        """The places beside the path that reads of several resources take, with a value that is listed to each user."""
        values: dict[tuple[str, str], dict[Identity, Any]] = defaultdict(dict)
        resources = defaultdict(set)
        for read in (each for each in self.reads if each.request.query or each.request.headers):
            for each in self.owners.named_by(read.request):
                if each.location in ("query", "header") and each.item.is_listed_to(read.identity):
                    values[each.location, each.name].setdefault(read.identity, each.value)
                    resources[each.location, each.name].add(resource_of(read.endpoint.path))
        return {place: values[place] for place in values if len(resources[place]) > 1}

    def addresses(self, endpoint: Endpoint, identity: Identity) -> Iterator[Chain]:
        """Path values for the objects that the identity has made or seen, those that it made first."""
        slots = self.survey.routes.slots(endpoint)
        worked = [each.request.path_values for each in self.attempts.of(endpoint, identity) if each.worked]
        seen = Chains(self.survey.pool, identity, {}, own_first=True, only_seen=True).of(slots)
        chains = distinct([*islice(seen, _MAX_ADDRESSES), *self.survey.seen(endpoint, identity), *worked])
        return (chain for chain in chains if len(chain) == len(slots))

    def values_for(self, endpoint: Endpoint, parameter: str, identity: Identity) -> list[Any]:
        """The keys that the identity has seen of what a parameter names. A bare `id` names what the path is about."""
        routes, named = self.survey.routes, words(parameter)
        # A header's name has more words than the object's: `X-Acme-File-Id`.
        slots = [routes.field_slot("_".join(named[start:]), {}) for start in range(max(len(named) - 1, 1))]
        if len(named) == 1 and singular(named[0]) in ID_WORDS:
            above = shape(endpoint.path).rpartition("/")[0]
            slots = [routes.subject_slot(endpoint), routes.implied_slot(shape(above))]
        found = (pair for slot in slots if slot.nouns for pair in self.survey.pool.find(slot, identity, only_seen=True))
        return list(dict.fromkeys(value for _, value in islice(found, _MAX_ADDRESSES)))

    @property
    def may_alter_existing(self) -> bool:
        """In the steps of a disposable run that may change what was there before."""
        return self.survey.session.gate.is_lifted

    def new_mark(self) -> str:
        return self.survey.binder.token()

    def bind(self, endpoint: Endpoint, identity: Identity, path_values: Chain) -> Request:
        """A request with fresh values, made in the way that worked."""
        return self.survey.seeker.bind(endpoint, identity, Aim(path_values))

    async def new_object(self, reader: Endpoint, owner: Identity) -> Any:
        """The key of one that the owner makes now, of the kind that the route reads. None if they cannot."""
        for creator in self.survey.routes.creators(self.survey.routes.slots(reader)[-1]):
            if self.attempts.working(creator, owner) and (
                own := await self.survey.maker.object_from(creator, owner, "fresh")
            ):
                return own.key
        return None

    async def under_parent(
        self, endpoint: Endpoint, owner: Identity, is_fit: Callable[[Request], bool]
    ) -> Request | None:
        """A write to an object that the owner makes now, by the first creation that fits."""
        survey = self.survey
        for creator in survey.routes.creators(survey.routes.slots(endpoint)[-1])[:1]:
            values = next(
                (each for each in self.addresses(creator, owner) if each and is_fit(Request(creator, each))), None
            )
            made = await survey.maker.pursue(creator, owner, [Aim(values)]) if values else None
            own = self.made_by(made) if made else None
            if own and (bare := survey.routes.request_for(own.entity, endpoint)):
                return self.bind(endpoint, owner, bare.path_values)
        return None

    def on_existing_objects(self, endpoint: Endpoint, viewer: Identity) -> list[Request]:
        """Writes to what was there before the run. A login that the run was given must outlive the checks."""
        maker = self.survey.maker
        aims = maker.existing_aims(endpoint, viewer)
        spare = (
            aim for aim in aims if endpoint.method != "DELETE" or not maker.account_rank(endpoint, aim.path_values)
        )
        return [self.survey.seeker.bind(endpoint, viewer, aim) for aim in spare]

    def resources_of(self, endpoint: Endpoint) -> set[str]:
        """What its answers may be about, as `/register` is about users."""
        return {resource_of(endpoint.path), *self.survey.routes.nouns_of(endpoint)}

    async def ask(self, request: Request, identity: Identity, purpose: str, *, valid: bool = True) -> Attempt:
        """For a read. An earlier answer will do, unless a write may have changed the data since."""
        for each in reversed(self.attempts.of(request.endpoint, identity)):
            if (
                each.request == request
                and self.history.is_fresh(each.answer)
                and (is_conclusive(each) or each.answer.meaning == "crashed")
                and not each.answer.cut
            ):
                return each
        return await self.send(request, identity, purpose, valid=valid)

    async def list_all(self, first: Attempt, until: Callable[[list[Row]], bool]) -> Listing | None:
        """The listing that starts with this page. None if that is no listing."""
        if not first.answer.served or rows_of(first.answer) is None:
            return None

        async def next_page(request: Request) -> Answer:
            return (await self.ask(request, first.identity, first.answer.purpose, valid=False)).answer

        return await read_listing(first.answer, next_page, until)


# These are not methods, so that `Facts` is in no reference cycle and its caches are freed when its stage ends.


def _may_write(survey: Survey, answer: Answer) -> bool:
    request = answer.request
    is_a_write = request.method not in READS and answer.purpose != LOGIN
    return is_a_write and survey.session.gate.kind(request.endpoint) not in READING_KINDS


def _observed_level(survey: Survey, access: Access, endpoint: Endpoint, role: str) -> Level | None:
    cell = access.cell(endpoint, role)
    return level_of(survey, cell) if cell.served or cell.level == "none" else None
