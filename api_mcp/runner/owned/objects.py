"""One object that the run created, and the requests that address it."""

from dataclasses import dataclass, field
from typing import Any

from api_mcp.runner.attempts import Attempt
from api_mcp.runner.ids.routes import Routes
from api_mcp.runner.ids.sightings import Sighting
from api_mcp.runner.ids.slots import Slot
from api_mcp.runner.messages import Answer, Request
from detectors.model import Endpoint


@dataclass(eq=False)
class OwnObject:
    creation: Attempt
    sighting: Sighting
    """Its fields. `sighting.path` holds its key for each of `slots`."""
    slots: list[Slot] = field(default_factory=list)
    """The places in the API's paths that are known to take it."""
    proofs: list[Answer] = field(default_factory=list)
    """The answers on which the gate's claims to it rest."""
    parent: "OwnObject | None" = None
    read: Request | None = None
    """The request that reads it back, if the API has one."""
    removal: Request | None = None
    deleted: bool = False

    @property
    def key(self) -> Any:
        return self.sighting.path[self.slots[0].prefix]


def request_for(sighting: Sighting, endpoint: Endpoint | None, routes: Routes) -> Request | None:
    """None unless the object supplies every value in the endpoint's path."""
    if endpoint is None:
        return None
    slots = routes.slots(endpoint)
    values = sighting.values_for(slots)
    return Request(endpoint, values) if all(slot.name in values for slot in slots) else None
