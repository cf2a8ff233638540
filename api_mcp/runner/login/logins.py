"""The users of a run: signs each one in, and keeps them signed in."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from api_mcp.errors import LoginError
from api_mcp.json_values import fields
from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.lexicon.fields import meaning
from api_mcp.model.run import ANONYMOUS
from api_mcp.model.settings import LoginRecipe, Role
from api_mcp.runner.login.browser import Site
from api_mcp.runner.login.credentials import Credentials, Login
from api_mcp.runner.login.proof import REJECTIONS, Proof, looks_signed_out
from api_mcp.runner.sender import Sender
from detectors.model import Inventory

MAX_FRUITLESS_RENEWALS = 3


class KeptLogins:
    """Logins that outlast a run, in this process's memory only. Each is kept for one project and one origin."""

    def __init__(self) -> None:
        self._logins: dict[tuple[str, str], dict[tuple[str, str], Login]] = {}

    def of(self, project: str, origin: str) -> dict[tuple[str, str], Login]:
        """By role and user name."""
        return self._logins.setdefault((project, origin), {})


@dataclass
class _Watch:
    login: Login
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    renewed_at: float = 0
    valid_until: float = 0
    """The credential is known to have worked at this moment."""
    fruitless_renewals: int = 0
    is_lost: bool = False
    steps_while_lost: int = 0
    changed_password: str = ""
    """What the user has changed their password to, since their last login by password."""
    possible_password: str = ""
    """The last one that a write has set, for whichever user."""
    knows_rejection: bool = False
    served_by: set[str] = field(default_factory=set)

    @property
    def passwords(self) -> list[str]:
        """Likeliest first, since servers limit failed logins. The given one is back if the API has reset itself."""
        login = self.login
        known = (self.changed_password, login.identity.password, self.possible_password, login.role.password)
        return [each for each in dict.fromkeys(known) if each] or [""]


class Logins:
    def __init__(self, sender: Sender, recipe: LoginRecipe | None) -> None:
        self.losses: list[str] = []
        self._sender = sender
        self._recipe = recipe
        self._watches: dict[Identity, _Watch] = {}

    def aim(self, base_url: str, inventory: Inventory, admit: Callable[[str], None], roles: list[Role]) -> None:
        site = Site(self._sender, base_url, inventory, self._recipe or LoginRecipe(), admit, roles)
        self._credentials = Credentials(site)

    @property
    def context(self) -> dict[str, str]:
        """Headers of the roles that are shown to be no credential."""
        return dict(self._credentials.prover.context)

    async def log_in(self, role: Role, name: str, kept: Login | None = None, command: str = "") -> Login:
        """A call with no recipe goes on with the one of the `kept` login. A new recipe starts afresh."""
        if kept and self._recipe not in (None, kept.given_recipe):
            kept = None
        login = await self._resume(kept, name) if kept and kept.role == role else None
        login = login or await self._credentials.obtain(role, name, kept.flow if kept else None, command)
        login.given_recipe = kept.given_recipe if kept else self._recipe
        self._watches[login.identity] = _Watch(login)
        return login

    @property
    def any_accepted(self) -> bool:
        """A ready token that nothing proved may never have been looked at."""
        return any(watch.login.flow or watch.login.proof for watch in self._watches.values())

    def is_lost(self, identity: Identity) -> bool:
        return self._watches[identity].is_lost

    @contextmanager
    def expecting_losses(self) -> Iterator[None]:
        """A login that is lost by a request which was allowed to end it is no problem of the run's."""
        losses = list(self.losses)
        yield
        self.losses[:] = losses

    async def log_in_again(self, *, was_reset: bool) -> None:
        """After a step that was allowed to end logins."""
        for watch in self._watches.values():
            watch.steps_while_lost = watch.steps_while_lost + 1 if watch.is_lost and not was_reset else 0
            # Servers limit failed logins, so a lost one is tried after 1, 2, 4, 8 and so on steps.
            if watch.steps_while_lost.bit_count() > 1:
                continue
            watch.is_lost, watch.fruitless_renewals, watch.valid_until = False, 0, 0
            if was_reset:
                watch.changed_password = watch.possible_password = ""
                watch.login.identity.password = watch.login.role.password
            if watch.login.proof and not await self._still_works(watch):
                with self.expecting_losses():
                    await self._renew(watch)

    def note_passwords(self, write: Answer) -> None:
        """Remembers a password that a served write has set. Beside the caller's old one, it is the caller's new one."""
        sent = [value for at, value in fields(write.request.body) if meaning(at) == "password"]
        new = next((each for each in sent if isinstance(each, str) and each != write.identity.password), "")
        for identity, watch in self._watches.items() if new else ():
            if write.identity.password not in sent:
                watch.possible_password = new
            elif identity is write.identity:
                watch.changed_password = new

    async def had_expired(self, answer: Answer) -> bool:
        """Whether a refusal was due to the login rather than the endpoint. If so, the user is signed in again."""
        watch = self._watches.get(answer.identity)
        if watch is None or answer.status is None:
            return False
        proof = watch.login.proof
        if answer.served:
            watch.fruitless_renewals = 0
            watch.served_by.add(answer.request.endpoint.key)
            return False
        expiry = answer.identity.claims.get("exp")
        is_in_date = isinstance(expiry, int | float) and expiry > time.time()
        if proof is None and is_in_date and answer.request.endpoint.key not in watch.served_by:
            return False  # or each route that is not for this user would cost a login
        if not (_may_mean_expiry(answer, proof) or (proof and answer.meaning in REJECTIONS)):
            return False
        async with watch.lock:
            if watch.is_lost or answer.started < watch.renewed_at:
                return True
            if proof and not _may_mean_expiry(answer, proof):
                if watch.knows_rejection:
                    return False
                # Many servers answer a missing token with 401, and a stale one with a plain 403, a 400 or a 500.
                watch.knows_rejection = True
                await proof.learn_rejection(self._sender, answer.identity)
            if answer.started + answer.duration_ms / 1000 <= watch.valid_until or await self._still_works(watch):
                return False
            await self._renew(watch)
            return True

    async def _still_works(self, watch: _Watch) -> bool:
        login = watch.login
        if login.proof is None:
            # Only a new login can tell, and an endpoint that refuses everybody must not cause one each time.
            return not login.is_renewable or watch.fruitless_renewals > 0
        check = await login.proof.repeat(self._sender, login.identity)
        if login.proof.shows_signed_out(check):
            login.proof.note_rejection(check)
            return False
        watch.valid_until = check.started
        return True

    async def _renew(self, watch: _Watch) -> None:
        login = watch.login
        watch.fruitless_renewals += 1
        try:
            if watch.fruitless_renewals > MAX_FRUITLESS_RENEWALS:
                raise LoginError("New logins did not help.", "Check whether another client uses the same account.")
            if await self._credentials.renew(login, watch.passwords):
                watch.changed_password = watch.possible_password = ""
            # A request that ends the session, as a logout under another name does, is no fault of the new login.
            if login.proof:
                watch.fruitless_renewals = 0
        except LoginError as error:
            watch.is_lost = True
            self.losses.append(f"The login of {login.identity.name} stopped working during the run. {error}")
        watch.renewed_at = time.monotonic()

    async def _resume(self, kept: Login, name: str) -> Login | None:
        if kept.proof is None:
            return None
        old = kept.identity
        identity = replace(old, name=name, headers=dict(old.headers), cookies=dict(old.cookies))
        self._credentials.hide(identity, kept.role)
        check = await kept.proof.repeat(self._sender, identity)
        still_works = check.status == kept.proof.accepted.status and not kept.proof.shows_signed_out(check)
        login = replace(kept, identity=identity)
        if not (still_works or await self._credentials.refresh(login)):
            return None
        self._credentials.prover.context = identity.context | self._credentials.prover.context
        return login


def _may_mean_expiry(answer: Answer, proof: Proof | None) -> bool:
    return looks_signed_out(answer) or (proof is not None and proof.resembles_rejection(answer))


def identity_names(roles: list[Role]) -> Iterator[str]:
    """The role's name, with ` 2` and so on for its further users."""
    taken = {ANONYMOUS}
    for role in roles:
        numbered = (role.role if number == 1 else f"{role.role} {number}" for number in range(1, len(roles) + 3))
        name = next(name for name in numbered if name not in taken)
        taken.add(name)
        yield name
