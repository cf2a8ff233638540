"""Where users see each other's objects unless an option says otherwise, makes some with that option set."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from api_mcp.checks.facts import Facts
from api_mcp.checks.object_access.common import witnesses
from api_mcp.checks.visibility import examine
from api_mcp.knowledge.documents import Row
from api_mcp.knowledge.hints import is_about_visibility
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.owners import Item
from api_mcp.knowledge.resources import resource_of
from detectors.model import Endpoint

_MAX_OPTIONS = 4


class _Hidden(NamedTuple):
    creator: Endpoint
    option: Row
    owner: Identity
    key: Any


async def prepare(facts: Facts, creator: Endpoint) -> None:
    """Tries the creator's flags and choices one by one. The object that a peer does not see stays for the reads."""
    users = facts.ordinary_users()
    if not users or facts.kind(creator) != "create":
        return
    caller, resource = users[-1], resource_of(creator.path)
    owner = next((each for each in witnesses(facts, caller) if facts.attempts.working(creator, each)), None)
    made = (own for own in facts.survey.created if own.creation.endpoint is creator and own.creation.identity is owner)
    items = (facts.owners.item(resource, own.key) for own in made)
    usual = next((item for item in items if facts.owners.is_shown_to(caller, item)), None)
    if owner is None or usual is None or facts.owners.is_account(usual):
        return
    for option in islice(_other_options(facts, creator, usual.row), _MAX_OPTIONS):
        key = await _make(facts, creator, owner, option)
        if key is not None and (await examine(facts, facts.owners.item(resource, key), caller, owner)).is_hidden:
            facts.once(_hidden)[resource] = _Hidden(creator, option, owner, key)
            return


async def aimed_at_a_hidden_one(facts: Facts, request: Request, item: Item, owner: Identity) -> Request | None:
    """The request with a hidden object of the owner's in place of the item. A write gets a new one."""
    hidden = facts.once(_hidden).get(item.resource)
    place = next((each for each in facts.owners.named_by(request) if each.item == item), None) if hidden else None
    if hidden is None or place is None:
        return None
    if facts.only_reads(request.endpoint):
        key = hidden.key if hidden.owner is owner else None
    else:
        key = await _make(facts, hidden.creator, owner, hidden.option)
    return None if key is None else request.with_value(place.location, place.name, key)


def _hidden(facts: Facts) -> dict[str, _Hidden]:
    """By resource, as they are found."""
    return {}


def _other_options(facts: Facts, creator: Endpoint, row: Row) -> Iterator[Row]:
    choices = facts.options_of(creator)
    for name in sorted(facts.inputs_of(creator).values(), key=lambda name: not is_about_visibility(name)):
        values = [not row[name]] if isinstance(row.get(name), bool) else choices.get(name, [])
        yield from ({name: value} for value in values if value != row.get(name, value))


async def _make(facts: Facts, creator: Endpoint, owner: Identity, option: Row) -> Any:
    """The new object's key, or None."""
    request = await facts.own_request(creator, owner)
    if request is None or not isinstance(request.body, dict):
        return None
    request = replace(request, body=request.body | option)
    own = facts.made_by(await facts.send(request, owner, "make an object that others may not see", valid=False))
    return own.key if own else None
