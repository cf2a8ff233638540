"""Turns a role into a working credential."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from api_mcp.errors import LoginError
from api_mcp.model.settings import LoginRecipe, Role
from api_mcp.runner.cookies import CSRF_NAME
from api_mcp.runner.login import tokens
from api_mcp.runner.login.attempts import Attempts, may_be_accepted
from api_mcp.runner.login.carriers import Carrier, carriers_for, recipe_carrier, suggested_carriers
from api_mcp.runner.login.password import PasswordLogin
from api_mcp.runner.login.proof import MAX_LOCKS, Proof, Prover, asks_for_basic
from api_mcp.runner.login.tokens import Token
from api_mcp.runner.login.visit import Visit
from api_mcp.runner.login.ways import Way, WayFinder
from api_mcp.runner.messages import Answer, Identity
from api_mcp.runner.sender import Sender
from detectors.model import Inventory

MAX_TOKENS = 2
THOROUGH_TRIES = 2
"""So many of the likeliest ways to send a token are tried on several guarded endpoints, and the rest on one."""


@dataclass
class Login:
    role: Role
    identity: Identity
    proof: Proof | None
    way: Way | None = None
    token_source: str = ""
    carrier: Carrier | None = None

    def __str__(self) -> str:
        by_password = self.way or (self.role.password and not self.role.token and "HTTP Basic authentication")
        steps = [f"Signed in by {by_password}." if by_password else "Used the given credential."]
        if self.carrier:
            source = f"came from `{self.token_source}` and " if self.way else ""
            steps.append(f"The token {source}is sent as {self.carrier}.")
        elif self.identity.cookies:
            steps.append(f"It is kept in cookies ({', '.join(self.identity.cookies)}).")
        if self.proof:
            accepted = self.proof.accepted
            steps.append(f"Proved by GET {accepted.request.endpoint.path}, which answered {accepted.status}.")
        else:
            steps.append("No guarded GET could prove it.")
        return " ".join(steps)


class Credentials:
    def __init__(self, sender: Sender, base_url: str, inventory: Inventory, recipe: LoginRecipe) -> None:
        self._sender = sender
        self._inventory = inventory
        self._recipe = recipe
        self._prover = Prover(sender, base_url, inventory, recipe.verify)
        self._passwords = PasswordLogin(base_url, inventory, recipe)
        self._ways = WayFinder(sender.origin, base_url, inventory, recipe)
        # What served one user is tried first for the next.
        self._working_way: Way | None = None
        self._working_carrier: Carrier | None = None

    async def obtain(self, role: Role, name: str, known_way: Way | None) -> Login:
        identity = Identity(name, role.role, role.username or role.email, role.password)
        identity.headers, identity.cookies = dict(role.headers), dict(role.cookies)
        self.hide(identity, role)
        if role.password and not role.token:
            self._working_way = self._working_way or known_way
            return await self._by_password(role, identity)
        if not (role.token or role.headers or role.cookies):
            raise LoginError("It has no credential.", "Give it a password, a token, headers or cookies.")
        return await self._ready(role, identity)

    async def renew(self, login: Login) -> None:
        """Repeat the login that worked, and put the new credential in place of the old."""
        assert login.way is not None
        identity = login.identity
        visit = Visit(self._sender, login.role, identity.name)
        answer = await self._passwords.attempt(login.way, visit)
        fresh = await self._after_login(identity, visit, answer) if may_be_accepted(answer) else None
        found = tokens.find_tokens(answer, fresh.cookies, login.token_source) if fresh and login.token_source else []
        if fresh is None or (login.token_source and not found):
            raise LoginError(f"Logging in again answered {answer.status or 'nothing'}.", "Check the account.")
        identity.headers, identity.cookies, identity.profile = fresh.headers, fresh.cookies, fresh.profile
        for token in found[:1]:
            self._load(identity, token, login.carrier)

    def hide(self, identity: Identity, role: Role) -> None:
        redactor = self._sender.redactor
        redactor.add(role.password, role.totp_secret, identity.token)
        redactor.add(*(value for value in identity.cookies.values() if len(value) >= 8))
        redactor.add_headers(identity.headers)
        if role.password:
            redactor.add(tokens.basic_token(identity.username, role.password))

    async def _ready(self, role: Role, identity: Identity) -> Login:
        given = role.token or role.headers.get("Authorization", "")
        token = tokens.read_token("given", given)
        if role.token and token is None:
            raise LoginError("Its token holds spaces or other characters that no token has.", "Copy it again.")
        if token and not role.token:
            self._load(identity, token, None)
        login = await self._first_proved(role, identity, [token] if token and role.token else [])
        if login.proof is None and await self._prover.locks():
            raise LoginError("The API refuses the given credential.", "Check that it is whole and has not expired.")
        return login

    async def _by_password(self, role: Role, identity: Identity) -> Login:
        """What the project or the server declares comes before any guess."""
        locks = await self._prover.locks()
        demands_basic = any(map(asks_for_basic, locks))
        offers_basic = demands_basic or any(scheme.kind == "basic" for scheme in self._inventory.security)
        visit, attempts = Visit(self._sender, role, identity.name), Attempts()
        login = await self._by_ways(self._ways.known(visit, self._working_way), identity, visit, attempts)
        if not login and offers_basic and not attempts.were_halted:
            login = await self._by_basic(role, identity)
        if not (login or demands_basic or attempts.are_conclusive):
            login = await self._by_ways(self._ways.conventional(visit, locks), identity, visit, attempts)
        if not (login or offers_basic or attempts.are_conclusive):
            login = await self._by_basic(role, identity)
        if not login:
            raise attempts.failure(visit, has_recipe_url=bool(self._recipe.url), demands_basic=demands_basic)
        return login

    async def _by_ways(
        self, ways: AsyncIterator[Way], identity: Identity, visit: Visit, attempts: Attempts
    ) -> Login | None:
        async for way, answer in self._passwords.acceptances(ways, visit, attempts):
            if login := await self._from_answer(identity, visit, answer):
                self._working_way = login.way = replace(way, is_certain=True)
                return login
        return None

    async def _by_basic(self, role: Role, identity: Identity) -> Login | None:
        authorization = f"Basic {tokens.basic_token(identity.username, role.password)}"
        identity = replace(identity, headers=identity.headers | {"Authorization": authorization})
        self.hide(identity, role)
        proof = await self._prover.prove(identity)
        return Login(role, identity, proof) if proof else None

    async def _from_answer(self, identity: Identity, visit: Visit, answer: Answer) -> Login | None:
        identity = await self._after_login(identity, visit, answer)
        found = tokens.find_tokens(answer, identity.cookies, self._recipe.token_from)
        self._sender.redactor.add(*(token.value for token in found))
        login = await self._first_proved(visit.role, identity, found[:MAX_TOKENS], tokens.scheme_in(answer))
        if login.proof:
            return login
        locks = await self._prover.locks()
        if found:
            # Some servers answer 403 alike to a stranger and to a user without rights.
            return login if all(lock.status == 403 for lock in locks) else None
        sets_session = any(
            not CSRF_NAME.search(line.partition("=")[0]) for line in answer.headers.get_list("set-cookie")
        )
        return login if not locks and sets_session and answer.meaning != "refused" else None

    async def _after_login(self, identity: Identity, visit: Visit, answer: Answer) -> Identity:
        # The page after a form login may set further cookies, and holds the CSRF value for the new session.
        if landing := visit.next_url(answer):
            await visit.open(landing)
        self._sender.redactor.learn(answer.text)
        self._sender.redactor.add(*tokens.nested_secrets(answer))
        visitor = visit.visitor(self._sender.origin)
        headers = visit.role.headers | visitor.headers | tokens.companion_headers(answer)
        cookies = visit.role.cookies | visitor.cookies
        identity = replace(identity, headers=headers, cookies=cookies, profile=answer.json)
        self.hide(identity, visit.role)
        return identity

    async def _first_proved(self, role: Role, identity: Identity, found: list[Token], scheme: str = "") -> Login:
        """Try each way to send each token. If none is proved, give the likeliest."""
        locks = await self._prover.locks()
        suggested = suggested_carriers(self._inventory, locks, scheme)
        send_as = self._recipe.send_as
        options: list[tuple[Token | None, Carrier | None]] = []
        for token in found:
            if token.source.startswith("cookie:") and not send_as:
                options.append((token, None))
            carriers = [recipe_carrier(send_as)] if send_as else carriers_for(token, suggested)
            carriers.sort(key=lambda carrier: carrier != self._working_carrier)
            options += ((token, carrier) for carrier in carriers)
        logins = [self._login_with(role, identity, *option) for option in options or [(None, None)]]
        for index, login in enumerate(logins):
            login.proof = await self._prover.prove(login.identity, MAX_LOCKS if index < THOROUGH_TRIES else 1)
            if login.proof:
                self._working_carrier = login.carrier
                return login
        return logins[0]

    def _login_with(self, role: Role, identity: Identity, token: Token | None, carrier: Carrier | None) -> Login:
        identity = replace(identity, headers=dict(identity.headers), cookies=dict(identity.cookies), query={})
        if token:
            self._load(identity, token, carrier)
        return Login(role, identity, None, token_source=token.source if token else "", carrier=carrier)

    def _load(self, identity: Identity, token: Token, carrier: Carrier | None) -> None:
        self._sender.redactor.add(token.value)
        identity.token, identity.claims = token.value, tokens.claims_of(token.value)
        if carrier:
            carrier.load(identity, token.value)
