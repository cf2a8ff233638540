"""What exploring learnt about the running API, and what checks may ask of it."""

from dataclasses import dataclass
from typing import Any

from api_mcp.model.run import Result
from api_mcp.model.settings import Settings
from api_mcp.runner.attempts import Attempt, Attempts
from api_mcp.runner.messages import Identity, Request
from detectors.model import Endpoint, Inventory


@dataclass(eq=False)
class OwnObject:
    """Something that this run created."""

    creation: Attempt
    read: Request | None
    """The request that reads it back, if the API has one."""
    deleted: bool = False


class Survey:
    session: Any
    inventory: Inventory
    settings: Settings
    endpoints: list[Endpoint]
    """Those in scope."""
    identities: list[Identity]
    """The signed-in callers, the most capable first."""
    anonymous: Identity
    attempts: Attempts
    results: list[Result]
    created: list[OwnObject]

    async def send(self, request: Request, identity: Identity, purpose: str, *, valid: bool = True) -> Attempt:
        """Whatever the request creates is registered as the run's own, and removed at the end."""
        raise NotImplementedError

    def seen(self, endpoint: Endpoint, identity: Identity) -> list[dict[str, Any]]:
        """Path values for `endpoint`, one set for each object that the identity saw in its own listings."""
        raise NotImplementedError

    async def own_request(self, endpoint: Endpoint, identity: Identity) -> Request | None:
        """A valid request, not sent yet, with fresh values and aimed at an object newly created as `identity`."""
        raise NotImplementedError

    async def create(
        self, endpoint: Endpoint, identity: Identity, extra: dict[str, Any] | None = None
    ) -> OwnObject | None:
        """Sends the creating `endpoint` a valid body, with `extra` fields on top."""
        raise NotImplementedError

    def target_of(self, request: Request) -> OwnObject | None:
        """The run's own object that the request's path names, the innermost if there are several."""
        raise NotImplementedError
