"""Sends the requests that the access matrix still lacks after the checks. The policy file judges the results.

Each role tries another user's object under a parent that is shared with it, and under one that is not. A role that was
refused only other users' objects also tries one of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

from api_mcp.checks.facts import Facts
from api_mcp.checks.matrix import reads_only_some
from api_mcp.checks.probing import Probes
from api_mcp.checks.stored import write_as
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import Relation
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import rows_of, values_in_path
from api_mcp.knowledge.resources import collection_above, is_item_route
from api_mcp.paths import parameter_names, shape
from api_mcp.runner.binding.aim import Aim
from api_mcp.runner.survey import Survey
from api_mcp.runner.workers import for_each
from detectors.model import Endpoint

_PURPOSE = "what does this role get?"
_FOREIGN_RELATIONS: tuple[Relation, ...] = ("outside", "shared")
_TRIES = 3
_ADDRESSES = 12


@dataclass
class _WriteWithoutEffect(Trial):
    """It was answered as if done, and changed nothing."""

    check = "policy"
    shows_a_fix = False
    had_no_effect = True

    def judge(self, facts: Facts) -> None:
        return None


async def settle_cells(survey: Survey, probes: Probes, tested: list[Endpoint]) -> None:
    """The writes wait for disposable data. Deletes come last, and a child's before its parent's."""
    facts = Facts(survey)
    await for_each([each for each in tested if facts.kind(each) == "read"], partial(_settle_read, facts))
    writes = [each for each in tested if "{" in each.path and facts.kind(each) in ("create", "change", "action")]
    for endpoint in sorted(writes, key=lambda each: (each.method == "DELETE", -each.path.count("/"))):
        if survey.settings.disposable:
            survey.disposable.postponed.append(partial(_settle_write, facts, probes, endpoint))


def _gets_everything(facts: Facts, caller: Identity) -> bool:
    """Whether it is an unrestricted top role, whose writes to others' objects would only use up the data."""
    reads = (each for each in facts.survey.endpoints if facts.kind(each) == "read")
    is_on_top = caller is facts.identities[0] and facts.has_top_role(caller)
    return is_on_top and all(facts.access.cell(each, caller.role).level != "own" for each in reads)


async def _settle_read(facts: Facts, endpoint: Endpoint) -> None:
    """Two answers are compared only if nothing was written between them, so both are asked for."""
    access = facts.access
    for caller in (*facts.identities, facts.anonymous):
        if access.cell(endpoint, caller.role).level == "none":
            continue
        tries: Counter[Relation] = Counter()
        for request, witness in _reads_of_others(facts, endpoint, caller):
            relation = access.relation(caller, request)
            tries[relation] += 1
            if tries[relation] <= _TRIES and not access.cell(endpoint, caller.role).is_settled(relation):
                await _compare(facts, request, witness, caller)
        for theirs in access.cell(endpoint, caller.role).with_more_fields[:_TRIES]:
            await _compare(facts, theirs.request, theirs.identity, caller)


async def _compare(facts: Facts, request: Request, witness: Identity, caller: Identity) -> None:
    if has_data((await facts.ask(request, witness, "control: what another user gets")).answer):
        await facts.ask(request, caller, _PURPOSE)


def _reads_of_others(facts: Facts, endpoint: Endpoint, caller: Identity) -> Iterator[tuple[Request, Identity]]:
    """Those that may show another's object. A listing is read where it has held some, or the run has made one."""
    for witness in facts.others_than(caller):
        if (working := facts.attempts.working(endpoint, witness)) is None:
            continue
        if rows_of(working.answer) is None and working.answer.json is not None:
            requests = _requests_for_anothers(facts, working, caller)
        else:
            creator = facts.survey.routes.at("POST", shape(endpoint.path))
            posts = facts.attempts.of(creator, witness) if creator else []
            under = [each.request.path_values for each in posts if facts.made_by(each)]
            fitting = (values for values in under if values.keys() == working.request.path_values.keys())
            requests = [working.request] if facts.access.shown_in(working.answer) else []
            requests += [Request(endpoint, values, working.request.query) for values in fitting]
        yield from (
            (each, witness) for each in {str((each.path_values, each.query)): each for each in requests}.values()
        )


def _requests_for_anothers(facts: Facts, working: Attempt, caller: Identity) -> list[Request]:
    addresses = _addresses(facts, working.endpoint, working.identity) if working.request.path_values else []
    requests = (replace(each, query=working.request.query) for each in addresses)
    return [each for each in requests if facts.access.names_anothers(caller, each)]


def _addresses(facts: Facts, endpoint: Endpoint, viewer: Identity) -> list[Request]:
    """A few under each parent, of the run's objects and of existing ones. The run's would crowd out the others."""
    names = parameter_names(endpoint.path)
    listing = facts.reader_at(collection_above(endpoint.path)) if is_item_route(endpoint.path) else None
    listed = (
        dict(zip(names, (*values_in_path(read.request), item.key), strict=False))
        for read in (facts.attempts.of(listing, viewer) if listing and len(names) > 1 else ())
        for item in (facts.access.shown_in(read.answer)[:_TRIES] if read.worked else ())
    )
    by_parent: dict[object, dict[object, Request]] = defaultdict(dict)
    for values in (*facts.addresses(endpoint, viewer), *listed):
        request = Request(endpoint, values)
        if facts.access.has_fitting_keys(request):
            is_new = any(facts.owners.creation_of(each.item) for each in facts.owners.named_by(request)[:1])
            by_parent[values_in_path(request)[:-1][:1], is_new].setdefault(values_in_path(request), request)
    return [each for requests in by_parent.values() for each in islice(requests.values(), _ADDRESSES)]


async def _settle_write(facts: Facts, probes: Probes, endpoint: Endpoint) -> None:
    was_sent = any(each.valid for each in facts.attempts.of(endpoint))
    for caller in (each for each in facts.identities if was_sent and not facts.once(_gets_everything, each)):
        await _try_within_reach(facts, endpoint, caller)
        for relation in _FOREIGN_RELATIONS if facts.access.cell(endpoint, caller.role).served else ():
            for _ in range(_TRIES):
                is_open = not facts.access.cell(endpoint, caller.role).is_settled(relation)
                if not (found := await _anothers_object(facts, endpoint, caller, relation) if is_open else None):
                    break
                request, witness = found
                bound = facts.survey.seeker.bind(endpoint, witness, _aim(facts, request, witness))
                write = await write_as(facts, bound, caller, _PURPOSE, witness)
                if write.attempt.worked and write.took_effect is False:
                    probes.trials.append(_WriteWithoutEffect(write.attempt))


async def _try_within_reach(facts: Facts, endpoint: Endpoint, caller: Identity) -> None:
    """A role may be refused another's object and served its own, or refused in one project and served in the next."""
    access, owners, cell = facts.access, facts.owners, facts.access.cell(endpoint, caller.role)
    is_per_parent = cell.refused is not None and reads_only_some(facts, cell.refused)

    def kind(request: Request) -> tuple[bool, str]:
        named = owners.named_by(request)[: len(request.path_values)]
        return not owners.is_own(caller, named[-1].item), named[0].item.key if is_per_parent else ""

    refused = {kind(each.request) for each in cell.refusals_in_reach}
    # A role that may not list the children has seen none, even in a parent that it is in.
    addresses = (
        each for viewer in (caller, *facts.others_than(caller)) for each in _addresses(facts, endpoint, viewer)
    )
    untried = () if cell.served else _untried(facts, caller, [*addresses])
    within_reach = [each for each in untried if access.relation(caller, each) != "outside"]
    kinds = {kind(each): each for each in reversed(within_reach)}
    for each in sorted(kinds.keys() - refused)[:_TRIES]:
        if not access.cell(endpoint, caller.role).served:
            facts.survey.seeker.forget_tries(endpoint, caller)
            await facts.survey.maker.pursue(endpoint, caller, [_aim(facts, kinds[each], caller)])


async def _anothers_object(
    facts: Facts, endpoint: Endpoint, caller: Identity, relation: Relation
) -> tuple[Request, Identity] | None:
    """With a user who may act on it. If a parent there has no such child yet, one is made."""
    survey, access = facts.survey, facts.access
    for witness in facts.others_than(caller):
        for request in _untried(facts, caller, _addresses(facts, endpoint, witness)):
            if access.relation(caller, request) == relation and access.names_anothers(caller, request):
                return request, witness
    slots = survey.routes.slots(endpoint)
    is_a_child = len(slots) > 1 and is_item_route(endpoint.path)
    for creator, witness in product(
        survey.routes.creators(slots[-1])[:1] if is_a_child else (), facts.others_than(caller)
    ):
        parents = _addresses(facts, creator, witness) if facts.attempts.working(creator, witness) else []
        there = (
            each
            for each in parents
            if access.relation(caller, each) == relation and access.relation(witness, each) != "outside"
        )
        parent = next((each for each in there if not facts.owners.rests_on_a_grant(caller, each)), None)
        if parent and facts.first_time("make a child", endpoint.key, relation, caller.role):
            made = await survey.maker.pursue(creator, witness, [Aim(parent.path_values)])
            own = survey.made_by(made) if made else None
            if own and (child := survey.routes.request_for(own.entity, endpoint)):
                return child, witness
    return None


def _untried(facts: Facts, caller: Identity, requests: list[Request]) -> Iterator[Request]:
    """Apart from those where the run has let the caller in, and those at a given login's account, which must last."""
    for request in requests:
        tried = (each.request.path_values for each in facts.attempts.of(request.endpoint, caller) if each.answer.id)
        is_spare = not facts.survey.maker.account_rank(request.endpoint, request.path_values)
        if is_spare and request.path_values not in tried and not facts.owners.rests_on_a_grant(caller, request):
            yield request


def _aim(facts: Facts, request: Request, viewer: Identity) -> Aim:
    """With the object's own fields for a body, if they are known."""
    prepared = facts.survey.maker.existing_aims(request.endpoint, viewer)
    return next((aim for aim in prepared if aim.path_values == request.path_values), Aim(request.path_values))
