"""What `reads`, `leaks` and `writes` share: who tries whose objects, and when a fault counts as proven."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.trial import Trial
from api_mcp.checks.visibility import Visibility, holders_of
from api_mcp.json_values import fields
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import values_in_path
from api_mcp.knowledge.owners import Reference, is_named_for_an_owner
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon.roles import is_ordinary, is_senior, is_site_wide, is_staff
from api_mcp.model.settings import Severity
from detectors.model import Endpoint

MAX_OBJECTS = 3


@dataclass(frozen=True)
class Assessment:
    reason: str
    """Why the caller should be kept from the object, as a clause."""
    is_proven: bool = False
    severity: Severity | None = None
    """Ranks it if it stays suspected."""


@dataclass
class ObjectAccessTrial(Trial):
    check = "object-access"
    seen: Visibility

    @property
    def parent_clause(self) -> str:
        refusal, request = self.seen.refusal, self.attempt.request
        is_another_parent = refusal and values_in_path(refusal.request)[:1] != values_in_path(request)[:1]
        return ", under a parent of their own," if is_another_parent and len(request.path_values) > 1 else ""

    def report(
        self, facts: Facts, assessment: Assessment, evidence: dict[str, Attempt | None], **details: Any
    ) -> Fault | None:
        seen, standing = self.seen, self._standing(facts)
        if standing == "above":
            return None
        may_moderate = facts.has_top_role(seen.caller) and seen.caller.role != seen.witness.role
        confirmed = assessment.is_proven and (standing == "peer" or (seen.is_refused and not may_moderate))
        doubt = f" It may be meant so: {seen.doubt}." if seen.doubt and not confirmed else ""
        return self.fault(
            evidence | seen.evidence,
            confirmed=confirmed,
            severity=None if confirmed else assessment.severity,
            expected=f"{self.attempt.identity.name} is kept from this object: {assessment.reason}.{doubt}",
            **details,
        )

    def _standing(self, facts: Facts) -> Literal["peer", "unclear", "above"]:
        """How the caller's role stands to the owner's. Only a peer, or someone lower, is surely to be kept out."""
        seen, access = self.seen, facts.access
        role, is_same_role = seen.caller.role, seen.caller.role == seen.witness.role
        is_high = facts.has_top_role(seen.caller) or is_senior(role)
        heads_a_tenant = facts.owners.in_other_tenant(seen.caller, seen.item.row) and not is_site_wide(role)
        if (is_same_role and heads_a_tenant) or (not is_high and (is_same_role or is_ordinary(role))):
            return "peer"
        others = {each.role for each in facts.identities} - {role}
        cells = (access.cell(self.endpoint, other) for other in others if not access.outranks(other, role))
        # The endpoint keeps another role to its own objects, so it does check, and lets this role through.
        is_a_privilege = any(
            (cell.level == "own" and cell.served) or (is_high and cell.level == "none") for cell in cells
        )
        is_contradicted = seen.is_refused and not is_high
        if is_a_privilege and not (is_contradicted or (is_same_role and self.attempt.request.path_values)):
            return "above"
        is_outranked = any(access.outranks(other, role) for other in others)
        is_lowest = is_outranked and not is_staff(role) and not any(access.outranks(role, other) for other in others)
        is_below = access.outranks(seen.witness.role, role) and facts.owners.is_own(seen.witness, seen.item)
        return "peer" if not is_high and (is_below or is_lowest) else "unclear"


def is_confirmed(facts: Facts, trial: Trial) -> bool:
    fault = trial.judge(facts)
    return fault is not None and fault.confirmed


def is_open(facts: Facts, endpoint: Endpoint) -> bool:
    served = facts.attempts.working(endpoint, facts.anonymous)
    return served is not None and has_data(served.answer)


def callers_to_try(facts: Facts, endpoint: Endpoint) -> list[Identity]:
    """The top role is meant to see everything. It is tried only if it has two users, who may each head a tenant."""
    roles = [identity.role for identity in facts.identities]
    plain = (each for each in reversed(facts.identities) if roles.count(each.role) > 1 or not facts.has_top_role(each))
    expected = ((each, facts.expects(endpoint, each)) for each in plain)
    return [
        each for each, expectation in expected if expectation.access != "denied" or expectation.source == "siblings"
    ]


def witnesses(facts: Facts, caller: Identity) -> list[Identity]:
    """The users whose objects the caller tries: those of the same role first, then the least capable."""
    others = facts.others_than(caller)
    if facts.has_top_role(caller):
        return [other for other in others if other.role == caller.role]
    return sorted(others, key=lambda other: other.role != caller.role)


def foreign_reference(facts: Facts, request: Request, caller: Identity) -> Reference | None:
    """The outermost object in a request that the caller was not shown, or else the innermost that is another's."""
    owners, is_a_write = facts.owners, not facts.only_reads(request.endpoint)
    named = [
        each
        for each in owners.named_by(request)
        # To name a user in a body, as an assignee, is not to touch their account.
        if not (
            owners.is_own(caller, each.item)
            or (is_a_write and each.location == "body" and owners.is_account(each.item))
        )
    ]
    anothers = [each for each in named if owners.is_anothers(caller, each.item)]
    unlisted = (
        each
        for each in named
        if (each.item.appearances or each in anothers) and not owners.is_shown_to(caller, each.item)
    )
    # An object that is shown only inside its parent has not been seen at a route of its own.
    in_path = [each for each in named if each.location == "path" and not each.item.appearances]
    parts = (
        each
        for each in in_path
        if holders_of(facts, each.item) and not any(read.identity is caller for read in holders_of(facts, each.item))
    )
    return (
        next(parts, None)
        or next(unlisted, None)
        or next(reversed([each for each in anothers if each.location == "path"] or anothers), None)
    )


def naming_objects_of(facts: Facts, template: Request, identity: Identity) -> Iterator[Request]:
    """The request with one of the identity's objects in a parameter, a header or a field, also an optional one."""
    endpoint, owners = template.endpoint, facts.owners
    places = [(str(each.location), each.name) for each in endpoint.parameters if each.location in ("query", "header")]
    places += [("body", name) for name in facts.inputs_of(endpoint).values()]
    places += [("body", at) for at, _ in fields(template.body) if isinstance(template.body, dict | list)]
    resources = {(each.location, each.name): each.item.resource for each in owners.named_by(template)}
    for location, name in dict.fromkeys(places):
        keys = [value for at in owners.fields_like(name) if (value := owners.owner_value(at, identity))]
        if not keys and is_named_for_an_owner(name):
            keys = list(facts.callers[identity].ids.values())[-1:]
        # What the place already holds tells what it takes, whatever it is called.
        alike = [f"{resources[location, name]}_id"] if (location, name) in resources else []
        keys = keys or [key for each in (name, *alike) for key in facts.values_for(endpoint, each, identity)]
        requests = (template.with_value(location, name, key) for key in dict.fromkeys(keys))
        named = ((request, each.item) for request in requests for each in owners.named_by(request) if each.name == name)
        # What a faulty route has shown them need not be theirs.
        ranked = sorted(islice(named, 4 * MAX_OBJECTS), key=lambda pair: not owners.is_own(identity, pair[1]))
        yield from (request for request, _ in ranked[:MAX_OBJECTS])


def as_sent_by(facts: Facts, theirs: Request, caller: Identity) -> list[Request]:
    """The request with the caller's own tenant in it, since a guard may check only that, and then unchanged."""
    names_more = len(facts.owners.named_by(theirs)) > 1 or theirs.path_values
    own = facts.in_own_tenant(theirs, caller) if names_more else theirs
    return [theirs] if own == theirs else [own, theirs]


def with_foreign_children(
    facts: Facts, theirs: Request, own: Request, caller: Identity
) -> list[tuple[Request, Reference]]:
    """The caller's own request with inner objects of the other's. A handler may check only the outermost one."""
    named = [each for each in facts.owners.named_by(theirs) if not facts.owners.is_account(each.item)]
    # One member or label may well be under both parents.
    inner = [
        each
        for each in named[1:]
        if each.item != named[0].item
        and not facts.owners.item(each.item.resource, each.item.key).is_listed_to(caller, nested=True)
    ]
    if not inner or not facts.owners.is_within_reach(caller, own):
        return []
    in_path = [each for each in inner if each.location == "path"]
    found = []
    for swapped in (in_path, inner[-1:] if inner[-1:] != in_path else []):
        request = own
        for each in swapped:
            request = request.with_value(each.location, each.name, each.value)
        found += [(request, swapped[-1])] if swapped else []
    return found


def unusually_open(facts: Facts, seen: Visibility) -> Assessment | None:
    """A weak suspicion about another user's object that nothing shows to be private or shared."""
    private, shared = facts.once(private_and_shared)
    is_an_exception = len(private) > max(1, len(shared))
    return Assessment(f"{seen.reason}, and most owned objects are private", severity="low") if is_an_exception else None


def private_and_shared(facts: Facts) -> tuple[set[str], set[str]]:
    """The resources whose listings are filtered for ordinary users, and those that show them each other's objects."""
    private, shared = set(), set()
    roles = {each.role for each in facts.ordinary_users()}
    for endpoint in facts.endpoints:
        if facts.only_reads(endpoint) and "{" not in endpoint.path and not is_open(facts, endpoint):
            cells = [facts.access.cell(endpoint, role) for role in roles]
            if any(cell.level == "own" and cell.served for cell in cells):
                private.add(resource_of(endpoint.path))
            elif any(cell.foreign for cell in cells):
                shared.add(resource_of(endpoint.path))
    return private, shared - facts.callers.resources
