"""A part of `role-bypass`: a user who was just let into a shared object, such as a workspace, takes it over."""

import asyncio
from dataclasses import dataclass, replace
from itertools import chain, permutations
from typing import Any

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.mass_assignment import gives_rights
from api_mcp.checks.stored import COMMIT_SECONDS
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive, is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import content_of, has_data, looks_like_an_id
from api_mcp.knowledge.documents import Row, identifiers
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import record_of, rows_of
from api_mcp.knowledge.owners import is_named_for_an_owner, is_reference_field, plain_fields, stem_of
from api_mcp.knowledge.resources import collection_above, is_item_route, resource_of
from api_mcp.lexicon.roles import is_ordinary, is_senior
from api_mcp.lexicon.users import PARTY_FIELD, USER_KEY
from api_mcp.paths import parameter_names, shape
from api_mcp.words import snake
from detectors.model import Endpoint

_PURPOSE = "may a new member do this?"
_MAX_INVITATIONS = 3
_MAX_MEMBERS = 5


@dataclass
class MemberWrite(Trial):
    check = "role-bypass"
    is_after_a_grant = True
    grant: Attempt
    """The owner lets the member in."""
    after: Attempt | None
    """The owner's read that shows the effect. None if there was none."""
    refusal: Attempt | None = None
    """Of another of the member's writes, which would have done less."""

    @property
    def subject(self) -> str:
        return "member"

    @property
    def harm(self) -> int:
        """Members are often meant to edit and to invite. To delete the object is to end every membership."""
        if self.endpoint.method == "DELETE" and _is_the_parent(self.endpoint):
            return 1
        return 0 if _is_the_parent(self.endpoint) or not is_item_route(self.endpoint.path) else 2

    def judge(self, facts: Facts) -> Fault | None:
        member, resource = self.attempt.identity, resource_of(_parent_path(self.endpoint))
        if self.after is None:
            return None
        return self.fault(
            {
                f"{member.name}'s write is served": self.attempt,
                f"control: {self.grant.identity.name} lets {member.name} in": self.grant,
                "what the owner reads afterwards": self.after,
                "control: the member is refused a lesser write": self.refusal,
            },
            confirmed=self.refusal is not None,
            severity=None if self.refusal else "medium" if self.harm else "low",
            cause="" if self.refusal else f"the members of a {resource}",
            title=f"Any member can take over a {resource}",
            expected=f"A member who was just added may not manage the {resource}, which another user owns.",
            observed=f"{member.name} was answered {self.attempt.answer.status}, and the write took effect.",
            fix=f"Ask for the owner's role in the {resource}, and not only for a membership.",
        )


async def probe_last(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    """Once for each kind of object: the writes to it and to its members, each on a new one."""
    path = _parent_path(endpoint)
    if not (facts.may_alter_existing and "{" in path and facts.first_time("share", path)):
        return []
    reader, member = facts.reader_at(path), next(reversed(facts.ordinary_users()), None)
    if not (reader and member):
        return []
    owner = next((each for each in facts.others_than(member) if facts.attempts.working(reader, each)), None)
    if owner is None:
        return []
    under = [each for each in facts.endpoints if _parent_path(each) == path and not facts.only_reads(each)]
    for invitation in [each for each in under if _user_field(facts, each)][:_MAX_INVITATIONS]:
        sharing, roster = _Sharing(facts, reader, invitation, owner, member), shape(invitation.path).rstrip("/")
        if await sharing.share():
            on_members = (each for each in under if is_item_route(each.path) and collection_above(each.path) == roster)
            writes = [invitation, *filter(_is_the_parent, under), *on_members]
            trials = [trial for each in writes if facts.is_in_scope(each) and (trial := await sharing.attempt(each))]
            return _compared(trials)
    return []


def _compared(trials: list[MemberWrite]) -> list[Trial]:
    refused = [each for each in trials if each.attempt.answer.meaning == "refused"]
    for trial in trials:
        trial.refusal = next((each.attempt for each in refused if each.harm < trial.harm), None)
    # An edit or an invitation is worth a look only where members are kept from nothing.
    return [each for each in trials if each.harm or not refused or each.after is None]


def _parent_path(endpoint: Endpoint) -> str:
    """The shape of the path up to its first parameter."""
    return "".join(shape(endpoint.path).partition("{}")[:2])


def _is_the_parent(endpoint: Endpoint) -> bool:
    return shape(endpoint.path).rstrip("/") == _parent_path(endpoint)


def _takes_a_user(facts: Facts, name: str) -> bool:
    return stem_of(name) in facts.callers.resources or is_named_for_an_owner(name)


def _user_field(facts: Facts, endpoint: Endpoint) -> str:
    """The field in which a POST under the object may take a user. Whether it lets them in is then tried."""
    if endpoint.method != "POST" or endpoint.path.count("{") != 1:
        return ""
    working = facts.attempts.working(endpoint)
    named = facts.owners.named_by(working.request) if working else []
    held = [each.name for each in named if each.location == "body" and facts.owners.is_account(each.item)]
    hinted = (
        name
        for name in facts.inputs_of(endpoint).values()
        if _takes_a_user(facts, name) or USER_KEY.fullmatch(snake(name)) or PARTY_FIELD.search(snake(name))
    )
    return next(chain(held, hinted), "")


@dataclass
class _Sharing:
    facts: Facts
    reader: Endpoint
    invitation: Endpoint
    owner: Identity
    member: Identity

    async def share(self) -> Attempt | None:
        """The invitation to a new object. None unless the member is refused it before, and served it afterwards."""
        key = await self.facts.new_object(self.reader, self.owner)
        if key is None or not is_denial((await self._read(self.reader, key, self.member)).answer):
            return None
        grant = await self._invite(key, self.owner, self.member, "let another user into the run's object")
        read = await self._read(self.reader, key, self.member) if grant and grant.answer.served else None
        is_handed_over = read is not None and self.facts.owners.owns(self.member, record_of(read.answer))
        return grant if read and has_data(read.answer) and not is_handed_over else None

    async def attempt(self, endpoint: Endpoint) -> MemberWrite | None:
        if (grant := await self.share()) is None:
            return None
        facts, (key,) = self.facts, grant.request.path_values.values()
        view = self.reader if _is_the_parent(endpoint) else facts.reader_at(self.invitation.path) or self.reader
        before = await self._read(view, key, self.owner)
        if endpoint is self.invitation:
            guest = next((each for each in facts.identities if each not in (self.owner, self.member)), None)
            write = await self._invite(key, self.member, guest, _PURPOSE) if guest else None
        else:
            bare = facts.bind(endpoint, self.member, dict.fromkeys(parameter_names(endpoint.path), key))
            request = bare if _is_the_parent(endpoint) else self._on_a_membership(bare, rows_of(before.answer) or [])
            write = await facts.send(request, self.member, _PURPOSE, valid=False) if request else None
        if write is None or not (is_conclusive(write) and has_data(before.answer)):
            return None
        after = await self._read(view, key, self.owner) if write.answer.served else before
        has_changed = is_conclusive(after) and content_of(after.answer) != content_of(before.answer)
        if endpoint.method == "DELETE" and _is_the_parent(endpoint):
            has_changed = is_denial(after.answer)  # it may only have taken the member out
        return MemberWrite(write, grant, after if has_changed else None)

    async def _read(self, endpoint: Endpoint, key: Any, reader: Identity) -> Attempt:
        await asyncio.sleep(COMMIT_SECONDS)
        request = Request(endpoint, dict.fromkeys(parameter_names(endpoint.path), key))
        return await self.facts.send(request, reader, "control: the shared object", valid=False)

    async def _invite(self, key: Any, host: Identity, guest: Identity, purpose: str) -> Attempt | None:
        """With the least of the roles that the body offers, and with each of the guest's IDs until one is taken."""
        facts, field, attempt = self.facts, _user_field(self.facts, self.invitation), None
        request = facts.bind(self.invitation, host, dict.fromkeys(parameter_names(self.invitation.path), key))
        for name, options in facts.options_of(self.invitation).items():
            least = min(reversed(options), key=lambda each: (not is_ordinary(str(each)), is_senior(str(each))))
            request = request.with_value("body", name, least)
        ids = dict.fromkeys(facts.callers[guest].ids.values())
        for value in sorted(ids, key=lambda each: looks_like_an_id(each) != is_reference_field(field)):
            attempt = await facts.send(request.with_value("body", field, value), host, purpose, valid=False)
            if attempt.answer.meaning in ("served", "refused"):
                break
        return attempt

    def _on_a_membership(self, request: Request, rows: list[Row]) -> Request | None:
        """Removes the owner's membership, or gives the member's what the owner's has."""
        facts, parameter = self.facts, parameter_names(request.endpoint.path)[-1]
        owner, member = facts.callers[self.owner], facts.callers[self.member]
        for theirs, mine in permutations(map(plain_fields, rows[:_MAX_MEMBERS]), 2):
            for at in (at for at in theirs if owner.has_id(theirs[at]) and member.has_id(mine.get(at))):
                row = theirs if request.method == "DELETE" else mine
                keys = [] if _takes_a_user(facts, parameter) else list(identifiers(row, "").values())
                aimed = request.with_value("path", parameter, [*keys, row[at]][0])
                inputs = (theirs.keys() - {at}).intersection(facts.inputs_of(request.endpoint).values())
                # A nickname differs too, and is the member's to choose.
                inputs = {name for name in inputs if name in facts.options_of(request.endpoint) or gives_rights(name)}
                rights = {name: theirs[name] for name in sorted(inputs) if theirs[name] != mine.get(name)}
                return aimed if row is theirs else replace(aimed, body=rights) if rights else None
        return None
