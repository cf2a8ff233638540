"""Works out whether a write deleted one of the run's objects, whose ID may then be given to another."""

from api_mcp.paths import shape
from api_mcp.runner.attempts import Attempt, Attempts
from api_mcp.runner.gate.vocabulary import DELETING
from api_mcp.runner.ids.routes import Routes
from api_mcp.runner.ids.slots import holder_of
from api_mcp.runner.messages import Answer, Identity, Request
from api_mcp.runner.owned.objects import OwnObject
from api_mcp.runner.owned.register import Register
from api_mcp.runner.session import Session
from api_mcp.words import words

_PURPOSE = "is the run's object gone?"


class Removals:
    def __init__(self, session: Session, attempts: Attempts, routes: Routes, register: Register) -> None:
        self.unconfirmed: list[Attempt] = []
        """The creations of objects that were struck off with no way to read them back."""
        self._session = session
        self._attempts = attempts
        self._routes = routes
        self._register = register
        self._true_deleters: set[tuple[str, Identity]] = set()

    async def notice(self, served: Answer, target: OwnObject | None) -> bool:
        """Strikes off the object that a write deleted. False if the write was no deletion of one."""
        if target and _removes(served.request, target):
            await self.confirm(target, served)
            return True
        own = self._named_elsewhere(served.request)
        if own is None:
            return False
        readback = await self._session.send(own.read, own.creation.identity, _PURPOSE) if own.read else None
        if readback is None or readback.meaning == "missing":
            self._register.forget(own)
        return True

    async def confirm(self, own: OwnObject, removal: Answer) -> None:
        """A DELETE from a user without the right may be answered kindly and do nothing, so at first it is checked."""
        remover, creator = removal.identity, own.creation.identity
        top = next(iter(self._session.identities), remover)
        pair = (removal.request.endpoint.key, remover)
        is_routine = own.creation.valid and (own.read is None or pair in self._true_deleters)
        if remover is creator and (remover is top or is_routine):
            self._register.forget(own)
        elif own.read:
            readers = [user for user in (creator, top) if self._attempts.working(own.read.endpoint, user)]
            readback = await self._session.send(own.read, next(iter(readers), top), _PURPOSE)
            if not readback.served and (readers or remover in (creator, top)):
                self._true_deleters.add(pair)
                self._register.forget(own)
        elif remover is top:
            self._register.forget(own)
            self.unconfirmed.append(own.creation)

    def _named_elsewhere(self, request: Request) -> OwnObject | None:
        """The own object that a deletion names by another path than its usual one, such as `/admin/notes/7`."""
        slots = self._routes.slots(request.endpoint)
        deleter = self._routes.deleter(slots[-1].prefix) if slots else None
        if deleter is None or (deleter.method, deleter.path) != (request.method, request.endpoint.path):
            return None
        own = self._register.holds(request.path_values[slots[-1].name], [holder_of(slots[-1].collection)])
        # `/teams/1/users/7` may only take the user out of the team.
        return own if own and (own.read or len(slots) == 1) else None


def _removes(request: Request, target: OwnObject) -> bool:
    """`DELETE /notes/7/tags` deletes only a part of note 7."""
    path = shape(request.endpoint.path)
    parent, _, last = path.rpartition("/")
    says_so = not DELETING.isdisjoint(words(last))
    own_paths = {slot.prefix for slot in target.slots}
    if not request.path_values:
        return says_so or request.method == "DELETE"
    return (request.method == "DELETE" and path in own_paths) or (says_so and parent in own_paths)
