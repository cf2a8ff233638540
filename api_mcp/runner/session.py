"""What the rest of a run holds in order to talk to the API. `connect` makes one."""

from typing import Any

from api_mcp.errors import LoginError
from api_mcp.json_values import fields
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.model.run import ANONYMOUS, Exchange, LoginReport
from api_mcp.model.settings import Role, Settings
from api_mcp.redaction.contents import Contents, declared_values
from api_mcp.runner.conversation import Conversation
from api_mcp.runner.encoding import url_of
from api_mcp.runner.login import Logins
from api_mcp.runner.sender import Sender
from detectors.model import Inventory

MAX_RENEWALS_OF_REQUEST = 3


class Session:
    def __init__(self, sender: Sender, inventory: Inventory, settings: Settings) -> None:
        self.sender = sender
        self.inventory = inventory
        self.settings = settings
        self.base_url = sender.origin
        """Goes before an endpoint's path."""
        self.gate = sender.gate
        self.owned = sender.gate.owned
        self.marker = sender.gate.owned.marker
        self.objects = sender.objects
        self.redactor = sender.redactor
        self.answers = sender.recording.answers
        self.anonymous = Identity(ANONYMOUS, ANONYMOUS)
        self.identities: list[Identity] = []
        """Those who are signed in."""
        self.logins: list[LoginReport] = []
        self.notes: list[str] = []
        self.expected: list[Any] = []
        """What the user's own tests expect in answers. A finding must be able to quote it."""
        self.left_out: list[str] = []
        """The parts of the project that this run does not test, as phrases for the verdict."""
        self.accounts = Logins(sender, settings.login)
        self._conversation = Conversation(lambda *sent: sender.send(self.base_url, *sent), self.marker)
        self._conversation.learn_routes(inventory.endpoints)

    @property
    def died(self) -> bool:
        return bool(self.sender.stop_reason)

    @property
    def problems(self) -> list[str]:
        return [*filter(None, [self.sender.stop_reason]), *self.accounts.losses]

    def use(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.gate.learn_routes(inventory)
        self._conversation.learn_routes(inventory.endpoints)
        self.redactor.known.keep_readable(endpoint.path for endpoint in inventory.endpoints)

    async def send(self, request: Request, identity: Identity, purpose: str = "") -> Answer:
        """Never raises: whatever happens is the answer's meaning."""
        if identity.forged_from:
            self.redactor.add(identity.token)
        # A destructive request may itself end the session, and a server allows only so many logins.
        repeats = 1 if self.gate.is_destructive(request.endpoint) else MAX_RENEWALS_OF_REQUEST
        for _ in range(repeats + 1):
            answer = await self._conversation.send(request, identity, purpose, self.base_url)
            if self.gate.is_lifted and answer.served and self.gate.kind(request.endpoint) != "sign-in":
                self.accounts.note_passwords(answer)
            # Sending the user to the login page is just what a logout does.
            is_logged_out = 300 <= (answer.status or 0) < 400 and self.gate.kind(request.endpoint) == "sign-out"
            if is_logged_out or not await self.accounts.had_expired(answer):
                return answer
            # An expired login says nothing about the endpoint's guard.
            answer.meaning, answer.reason = "unavailable", f"The login of {identity.name} had expired."
            if self.accounts.is_lost(identity):
                break
        return answer

    async def log_in_as(self, role: Role) -> Identity | None:
        """Sign in a user that the run itself registered."""
        try:
            return (await self.accounts.log_in(role, role.role)).identity
        except LoginError:
            return None

    def url(self, request: Request) -> str:
        return url_of(self.base_url, request)

    def exchanges(self) -> list[Exchange]:
        """Everything that was sent, redacted."""
        if not self.settings.full_bodies:
            self.redactor.contents = Contents(
                self.marker, self.public_values(), (each.username for each in self.identities)
            )
        return self.sender.recording.exchanges()

    def public_values(self) -> list[Any]:
        """What the source declares or the user gave, and so gives nothing away in a report."""
        endpoints = self.inventory.endpoints
        schemas = [self.inventory.definitions, *(each.responses for each in endpoints)]
        schemas += [part.schema for each in endpoints for part in (*each.parameters, each.body) if part]
        users = [name for each in self.settings.roles for name in (each.role, each.username, each.email)]
        samples = [value for _, value in fields([self.settings.sample_values, self.expected]) if isinstance(value, str)]
        roles = [role for each in endpoints for role in each.guard.roles]
        return [*declared_values(schemas), *users, *samples, *roles, self.base_url, *self.base_url.split("/")]
