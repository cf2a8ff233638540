"""Sends a request that crashed again, and cuts it down to the values that are to blame."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from api_mcp.checks.facts import Facts
from api_mcp.checks.names import is_read
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity, Request

_REPEATS = 2
_MAX_STEPS = 24
_LONGEST_SHOWN = 60
_ABSENT = object()

Place = tuple[str, str]
"""A part of a request (`path_values`, `query` or `body`) and a name in it."""


@dataclass
class Resender:
    facts: Facts
    identity: Identity

    async def send(self, request: Request, purpose: str) -> Attempt:
        """A write whose object is gone is aimed at a new one."""
        survey = self.facts.survey
        if request.path_values and not is_read(request.endpoint):
            own = survey.target_of(request)
            if (own is None or own.deleted) and (fresh := await survey.own_request(request.endpoint, self.identity)):
                request = replace(request, path_values=fresh.path_values)
        return await survey.send(request, self.identity, purpose, valid=False)

    async def repeat(self, request: Request) -> Attempt | None:
        """The last of the repeats; None unless each one crashes."""
        repeats = [await self.send(request, "does the crash repeat?") for _ in range(_REPEATS)]
        return repeats[-1] if all(each.answer.meaning == "crashed" for each in repeats) else None


async def shrink(sender: Resender, crashed: Attempt, control: Attempt | None) -> tuple[Attempt, list[Place]]:
    """Undoes, one at a time, each way in which the request differs from one that works. Gives what is left of both."""
    working = values_of(control.request) if control else {}
    differences = list(_differences(crashed.request, control))
    if control and len(differences) == 1:
        return crashed, differences
    culprits: list[Place] = []
    needed: list[Place] = []
    for place in differences[:_MAX_STEPS]:
        request = _with(crashed.request, place, working.get(place, _ABSENT))
        smaller = await sender.send(request, "is this value needed for the crash?")
        if smaller.answer.meaning == "crashed":
            crashed = smaller
        elif control:
            # A value whose undoing is rejected, such as a name that must be new, is needed but not to blame.
            (culprits if smaller.answer.served else needed).append(place)
    return crashed, culprits or needed


def values_of(request: Request) -> dict[Place, Any]:
    body = request.body if isinstance(request.body, dict) else {}
    parts = {"path_values": request.path_values, "query": request.query, "body": body}
    return {(part, name): value for part, values in parts.items() for name, value in values.items()}


def describe(request: Request, place: Place) -> str:
    value = values_of(request).get(place, _ABSENT)
    if value is _ABSENT:
        return f"{place[1]} left out"
    text = json.dumps(value, default=str)
    if len(text) > _LONGEST_SHOWN:
        text = f"{text[:40]}... ({len(text)} characters)"
    return f"{place[1]}={text}"


def _differences(request: Request, control: Attempt | None) -> Iterator[Place]:
    sent, working = values_of(request), values_of(control.request) if control else {}
    for place in sent | working:
        if place[0] == "path_values" and (control is None or not is_read(request.endpoint)):
            continue
        if place[0] == "body" and not isinstance(request.body, dict):
            continue
        # As JSON, since Python takes 1 and True for equal.
        if json.dumps(sent.get(place, ...), default=str) != json.dumps(working.get(place, ...), default=str):
            yield place


def _with(request: Request, place: Place, value: Any) -> Request:
    part, name = place
    values = {other: kept for other, kept in getattr(request, part).items() if other != name}
    changes: dict[str, Any] = {part: values if value is _ABSENT else values | {name: value}}
    return replace(request, **changes)
