"""Which endpoints a run tests, and which others it reads: for their IDs, and to see how they treat each caller."""

from collections.abc import Callable, Iterator
from itertools import islice

from api_mcp.knowledge.hints import is_own_page
from api_mcp.knowledge.resources import is_item_route, resource_of
from api_mcp.knowledge.routes import Routes
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.users import USERS
from api_mcp.model.run import Finding
from api_mcp.openapi.flatten import resolve
from api_mcp.paths import matches_any, shape
from api_mcp.runner.survey import Survey
from api_mcp.runner.workers import for_each
from detectors.model import Endpoint

_LISTINGS_OF_A_NOUN = 3
_WITNESSES = 3


def narrow(
    survey: Survey, finding: Finding | None, is_changed: Callable[[Endpoint], bool] | None = None
) -> list[Endpoint]:
    """The endpoints to test. `survey.endpoints` is left with those, their suppliers and their witnesses."""
    patterns = [f"{finding.method} {finding.path}", *finding.also] if finding else survey.settings.include
    tested = [each for each in survey.endpoints if not patterns or matches_any(patterns, each.method, each.path)]
    if is_changed:
        tested = list(filter(is_changed, tested))
        changed = {each.key for each in (*survey.endpoints, *survey.inventory.endpoints) if is_changed(each)}
        survey.unchanged = {each.key for each in (*survey.endpoints, *survey.inventory.endpoints)} - changed
    if len(tested) == len(survey.endpoints):
        return tested
    reads = [endpoint for endpoint in survey.endpoints if survey.session.gate.kind(endpoint) == "read"]
    # A listing shows who sees whose objects only if each user has some. `include` names all the writes that it wants.
    creators = [creator for each in tested for creator in _creators(survey, each)] if is_changed else []
    needed = [*tested, *creators, *(witness for each in tested for witness in _witnesses(each, reads))]
    if finding and finding.check == "object-access":
        needed += reads  # its proof may have been a refusal at any other door
    keys = {endpoint.key for endpoint in (*needed, *suppliers(needed, reads, survey.routes))}
    survey.endpoints = [endpoint for endpoint in survey.endpoints if endpoint.key in keys]
    return tested


async def consult(survey: Survey) -> None:
    """In a narrowed run, sends each read that worked as the callers who have not tried it, as a full run would."""

    async def ask(endpoint: Endpoint) -> None:
        working = survey.attempts.working(endpoint)
        for caller in (*survey.identities, survey.anonymous):
            if working and not survey.attempts.of(endpoint, caller):
                await survey.send(working.request, caller, "how is this caller treated here?")

    await for_each([each for each in survey.endpoints if survey.session.gate.kind(each) == "read"], ask)


def _creators(survey: Survey, endpoint: Endpoint) -> list[Endpoint]:
    routes, gate = survey.routes, survey.session.gate
    slots = (*routes.slots(endpoint), *routes.member_slots(shape(endpoint.path))[:1], *routes.listed_slot(endpoint))
    # What a listing holds may have no route of its own.
    posts = [routes.at("POST", shape(endpoint.path)), *(each for slot in slots for each in routes.creators(slot)[:1])]
    return [each for each in posts if each and gate.kind(each) == "create"]


def _witnesses(endpoint: Endpoint, reads: list[Endpoint]) -> Iterator[Endpoint]:
    """The reads that tell who each user is, whether a write took effect, and what the guard does elsewhere."""
    path = shape(endpoint.path)
    collection = path.rpartition("/")[0] if is_item_route(path) else path
    yield from (each for each in reads if is_own_page(each.path))
    yield from (each for each in reads if shape(each.path) in (path, collection, f"{collection}/{{}}"))
    if endpoint not in reads and is_own_page(endpoint.path):
        # Other users' accounts show whether an edit of one's own has raised its rights.
        yield from (each for each in reads if resource_of(each.path) in USERS and each.path.count("{") < 2)

    def distance(other: Endpoint) -> tuple[int, bool, bool]:
        is_beside = shape(other.path).rpartition("/")[0] == path.rpartition("/")[0]
        return other.path.count("{"), other.router != endpoint.router, not is_beside

    nearest = sorted((each for each in reads if each.key != endpoint.key), key=distance)
    yield from nearest[:_WITNESSES]
    if endpoint not in reads and "{" not in path:
        # An action such as `/notes/download` names in its body what `/notes/{id}` may refuse.
        yield from (each for each in reads if shape(each.path) == f"{path.rpartition('/')[0]}/{{}}")
    if endpoint in reads and all(shape(each.path) != f"{collection}/{{}}" for each in reads):
        # A search or an export may show what the objects' own routes refuse.
        yield from islice((each for each in nearest if is_item_route(each.path)), _WITNESSES)
    guard = endpoint.guard
    yield from islice((each for each in nearest if guard.evidence and each.guard.evidence == guard.evidence), 2)


def suppliers(needed: list[Endpoint], reads: list[Endpoint], routes: Routes) -> Iterator[Endpoint]:
    by_noun: dict[str, list[Endpoint]] = {}
    for endpoint in reads:
        if not is_item_route(endpoint.path):
            by_noun.setdefault(resource_of(endpoint.path), []).append(endpoint)
    pending = list(needed)
    met = {endpoint.key for endpoint in needed}
    for endpoint in pending:
        for slot in _slots_of(endpoint, routes):
            direct = routes.at("GET", slot.collection) if slot.collection else None
            named = [listing for name in slot.nouns for listing in by_noun.get(name, [])[:_LISTINGS_OF_A_NOUN]]
            for listing in [direct] if direct else named:
                if listing.key not in met:
                    met.add(listing.key)
                    pending.append(listing)
                    yield listing


def _slots_of(endpoint: Endpoint, routes: Routes) -> list[Slot]:
    inputs = {item.name: item.schema for item in endpoint.parameters if item.required and item.location == "query"}
    if endpoint.body:
        inputs |= resolve(endpoint.body.schema, routes.definitions).get("properties", {})
    return [
        *routes.slots(endpoint),
        *routes.listed_slot(endpoint),
        *(routes.field_slot(*each) for each in inputs.items()),
    ]
