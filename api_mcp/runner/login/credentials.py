"""Turns a role into a working credential, and renews it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

import msgspec

from api_mcp.errors import LoginError
from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.lexicon.login_fields import CSRF_NAME
from api_mcp.model.settings import LoginRecipe, Role
from api_mcp.runner.login import candidates, flows, tokens
from api_mcp.runner.login.browser import Browser, LoginTarget, Site
from api_mcp.runner.login.command import token_from
from api_mcp.runner.login.flows import Flow
from api_mcp.runner.login.keys import Key, KeyFinder
from api_mcp.runner.login.oauth import CLIENT_FIELDS, OAuth
from api_mcp.runner.login.password import Attempts, acceptances
from api_mcp.runner.login.proof import Proof, Prover, asks_for_basic
from api_mcp.runner.login.search import Search
from api_mcp.runner.login.tokens import Carrier, Token, carriers_for, recipe_carrier, suggested_carriers
from api_mcp.runner.meaning import is_login_page
from detectors.model import JSON

MAX_TOKENS = 2
THOROUGH_TRIES = 2
"""So many of the likeliest ways to send a token are tried on several guarded endpoints, and the rest on one."""


@dataclass
class Login:
    role: Role
    identity: Identity
    proof: Proof | None
    flow: Flow | None = None
    token_source: str = ""
    carrier: Carrier | None = None
    refresh_token: Token | None = None
    command: str = ""
    """The `--token-command`, if that gave the token."""
    given_recipe: LoginRecipe | None = None
    key: Key | None = None

    @property
    def is_renewable(self) -> bool:
        return bool(self.flow or self.command)

    def recipe(self, base_url: str) -> LoginRecipe:
        """What would repeat it. It holds no secret."""
        recipe = self.flow.recipe(base_url) if self.flow else {}
        if self.carrier:
            recipe |= {"token_from": self.token_source if self.flow else "", "send_as": self.carrier.send_as}
        return LoginRecipe(**recipe)

    def __str__(self) -> str:
        if self.command:
            steps = ["Used the token that --token-command printed."]
        elif self.flow or (self.role.password and not self.role.token):
            steps = [f"Signed in by {self.flow or 'HTTP Basic authentication'}."]
        else:
            steps = ["Used the given credential."]
        if self.carrier:
            source = f"came from `{self.token_source}` and " if self.flow else ""
            steps.append(f"The token {source}is sent as {self.carrier}.")
        if self.identity.cookies and not (self.carrier and self.carrier.place == "cookie"):
            kept = "The user also has" if self.carrier else "It is kept in"
            steps.append(f"{kept} cookies ({', '.join(self.identity.cookies)}).")
        if self.proof:
            accepted = self.proof.accepted
            steps.append(f"Proved by GET {accepted.request.endpoint.path}, which answered {accepted.status}.")
        else:
            steps.append("No guarded GET could prove it.")
        if self.key:
            steps.append(f"The API key that {self.key.source} shows is sent as {self.key.carrier}.")
        return " ".join(steps)


class Credentials:
    def __init__(self, site: Site) -> None:
        self.prover = Prover(site)
        self._site = site
        self._redactor = site.sender.redactor
        self._oauth = OAuth(site)
        self._search = Search(site, self._oauth)
        self._keys = KeyFinder(site, self.prover)
        # What served one user is tried first for the next.
        self._working_flow: Flow | None = None
        self._proved: Login | None = None
        self._has_only_pages = False
        """The search for a login of the API's own has found none."""

    async def obtain(self, role: Role, name: str, known_flow: Flow | None, command: str) -> Login:
        identity = Identity(name, role.role, role.username or role.email, role.password, certificate=role.client_cert)
        identity.headers, identity.cookies = dict(role.headers), dict(role.cookies)
        self.hide(identity, role)
        await self.prover.find_refusals(role.headers)
        identity.context = self._context_of(role)
        is_ready = role.token or role.cookies
        if command and not is_ready and (token := await token_from(command, role, self._site.base_url)):
            login = replace(await self._by_token(role, identity, token), command=command)
        elif role.password and not role.token:
            self._working_flow = self._working_flow or known_flow
            login = await self._by_password(role, identity)
            login.key = await self._keys.add_key(login.identity, login.proof)
        elif is_ready or role.headers or role.client_cert:
            login = await self._by_given(role, identity)
        else:
            printed = ", and --token-command printed nothing" if command else ""
            raise LoginError(f"It has no credential{printed}.", "Give it a password, a token, headers or cookies.")
        await self.prover.find_context(login.identity, role.headers)
        login.identity.context = self._context_of(role)
        return login

    async def renew(self, login: Login, passwords: list[str]) -> bool:
        """Put a new credential in place of the old: from the command, the refresh token or the login that worked.

        True if it took one of the passwords.
        """
        identity, site = login.identity, self._site
        if login.command:
            token = await token_from(login.command, login.role, site.base_url)
            if token and await self._adopt(login, self._loaded(identity, token, login.carrier)):
                return False
            raise LoginError("The --token-command printed no token that works.", "Have it get a new one each time.")
        if login.flow is None:
            raise LoginError("It was given no login to repeat.", "Give a longer-lived token, or a password.")
        if await self.refresh(login):
            return False
        for password in passwords:
            role = msgspec.structs.replace(login.role, password=password)
            self.hide(identity, role)
            browser, attempts = Browser(site, role, identity.name), Attempts()
            async for _, answer in acceptances(_only(login.flow), browser, attempts, self._oauth):
                if await self._adopt_answer(login, browser, answer):
                    identity.password = password
                    return True
        raise attempts.failure(browser, self._oauth, demands_basic=False)

    async def refresh(self, login: Login) -> bool:
        """Whether its refresh token renewed it."""
        browser = Browser(self._site, login.role, login.identity.name)
        browser.visitor(self._site.origin).cookies.update(login.identity.cookies)
        answer = await refresh(login.flow, login.refresh_token, browser) if login.flow else None
        return answer is not None and answer.served and await self._adopt_answer(login, browser, answer)

    def hide(self, identity: Identity, role: Role) -> None:
        self._redactor.add(role.password, role.totp_secret, identity.token)
        self._redactor.add(*(value for value in identity.cookies.values() if len(value) >= 8))
        self._redactor.add_headers(identity.headers)
        if role.password:
            self._redactor.add(tokens.basic_token(identity.username, role.password))

    @property
    def _demands_basic(self) -> bool:
        return bool(self.prover.refusals) and all(map(asks_for_basic, self.prover.refusals))

    def _context_of(self, role: Role) -> dict[str, str]:
        return {name: value for name, value in role.headers.items() if name in self.prover.context}

    async def _by_given(self, role: Role, identity: Identity) -> Login:
        token = tokens.read_token("given", role.token or role.headers.get("Authorization", ""))
        if not role.token:
            return await self._by_token(role, self._loaded(identity, token, None), None)
        if token is None:
            raise LoginError("Its token holds spaces or other characters that no token has.", "Copy it again.")
        return await self._by_token(role, identity, token)

    async def _by_token(self, role: Role, identity: Identity, token: Token | None) -> Login:
        login = await self._first_proved(role, identity, [token] if token else [])
        if login.proof is None and self.prover.refusals:
            raise LoginError("The API refuses the given credential.", "Check that it is whole and has not expired.")
        return login

    async def _by_password(self, role: Role, identity: Identity) -> Login:
        browser, attempts = Browser(self._site, role, identity.name), Attempts()
        for_pages = None
        async for login in self._password_logins(identity, browser, attempts):
            if login.proof and await self.prover.misses_the_api(login.identity, login.proof):
                for_pages = for_pages or login
                if self._has_only_pages:
                    break
                continue
            if for_pages:
                # The next user starts with the login for pages too, and so gets both credentials.
                login.identity.cookies = for_pages.identity.cookies | login.identity.cookies
                self._working_flow = for_pages.flow
            elif login.proof and login.carrier and (url := await self.prover.closed_page(login.identity, login.proof)):
                await self._add_session(login, url, browser, attempts)
            return login
        if for_pages is None:
            raise attempts.failure(browser, self._oauth, demands_basic=self._demands_basic)
        self._has_only_pages = True
        return for_pages

    async def _add_session(self, login: Login, page_url: str, browser: Browser, attempts: Attempts) -> None:
        """For the pages, which the API's token leaves closed."""
        if flow := await self._search.form_at(page_url, browser):
            async for _, answer in acceptances(_only(flow), browser, attempts, self._oauth):
                if not is_login_page(await browser.follow(answer)):
                    login.identity.cookies |= browser.visitor(self._site.origin).cookies
                    self.hide(login.identity, login.role)

    async def _password_logins(self, identity: Identity, browser: Browser, attempts: Attempts) -> AsyncIterator[Login]:
        """Each that works. What the project or the server declares comes before any guess."""
        refusals = self.prover.refusals
        declares_basic = any(scheme.kind == "basic" for scheme in self._site.inventory.security)
        offers_basic = declares_basic or any(map(asks_for_basic, refusals))
        declared = self._search.declared(browser, self._working_flow)
        async for login in self._by_flows(declared, identity, browser, attempts):
            yield login
        if offers_basic and not attempts.were_halted and (basic := await self._by_basic(browser.role, identity)):
            yield basic
        if not (self._demands_basic or attempts.are_conclusive):
            conventional = self._search.conventional(browser, refusals)
            async for login in self._by_flows(conventional, identity, browser, attempts):
                yield login
        if not (offers_basic or attempts.are_conclusive) and (basic := await self._by_basic(browser.role, identity)):
            yield basic

    async def _by_flows(
        self, found: AsyncIterator[Flow], identity: Identity, browser: Browser, attempts: Attempts
    ) -> AsyncIterator[Login]:
        async for flow, answer in acceptances(found, browser, attempts, self._oauth):
            if login := await self._from_answer(identity, browser, answer, attempts):
                attempts.note_success()
                self._working_flow = login.flow = replace(flow, is_certain=True, has_worked=True)
                login.refresh_token = tokens.refresh_token(answer)
                yield login

    async def _by_basic(self, role: Role, identity: Identity) -> Login | None:
        authorization = f"Basic {tokens.basic_token(identity.username, role.password)}"
        identity = replace(identity, headers=identity.headers | {"Authorization": authorization})
        self.hide(identity, role)
        await self.prover.add_refusal_of_own(identity.username)
        proof = await self.prover.prove(identity, self.prover.refusals)
        return Login(role, identity, proof) if proof else None

    async def _from_answer(
        self, identity: Identity, browser: Browser, answer: Answer, attempts: Attempts
    ) -> Login | None:
        identity = await self._after_login(identity, browser, answer)
        found = tokens.find_tokens(answer, identity.cookies, self._site.recipe.token_from)
        self._redactor.add(*(token.value for token in found))
        login = await self._first_proved(browser.role, identity, found[:MAX_TOKENS], tokens.scheme_in(answer))
        refusals = self.prover.refusals
        if refusals and not (login.proof or found) and (unnamed := tokens.unnamed_tokens(answer)):
            # The token's field may have any name. Only the server can tell it from an ID.
            login = await self._first_proved(browser.role, identity, unnamed[:MAX_TOKENS])
        if login.proof:
            return login
        if found:
            # Some servers answer 403 alike to a stranger and to a user without rights.
            if self._is_like_proved(login) or all(refusal.status == 403 for refusal in refusals):
                return login
            attempts.found_token = self.prover.api_refuses and bool(login.identity.claims)
            return None
        sets_session = any(
            not CSRF_NAME.search(line.partition("=")[0]) for line in answer.headers.get_list("set-cookie")
        )
        return login if not refusals and sets_session and answer.meaning != "refused" else None

    def _is_like_proved(self, login: Login) -> bool:
        """A user may be served nothing that a guest is not. Their token is good if it was issued as a proved one."""

        def layout(each: Login) -> tuple[object, ...]:
            answer = each.identity.profile
            return each.token_source, set(each.identity.claims), set(answer) if isinstance(answer, dict) else None

        return self._proved is not None and layout(login) == layout(self._proved)

    async def _after_login(self, identity: Identity, browser: Browser, answer: Answer) -> Identity:
        # The page after a form login may set further cookies, and holds the CSRF value for the new session.
        await browser.follow(answer)
        self._redactor.learn(answer.text)
        self._redactor.add(*tokens.nested_secrets(answer))
        visitor = browser.visitor(self._site.origin)
        headers = browser.role.headers | visitor.headers | tokens.companion_headers(answer)
        profile = answer.json if identity.profile is None else identity.profile
        identity = replace(identity, headers=headers, cookies=browser.role.cookies | visitor.cookies, profile=profile)
        self.hide(identity, browser.role)
        return identity

    async def _adopt_answer(self, login: Login, browser: Browser, answer: Answer) -> bool:
        fresh = await self._after_login(login.identity, browser, answer)
        fresh.headers = login.identity.headers | fresh.headers
        if login.token_source:
            # A refresh may give the token under another name than the login did.
            found = tokens.find_tokens(answer, fresh.cookies, login.token_source)
            token = next(iter(found or tokens.find_tokens(answer, fresh.cookies)), None)
            if token is None:
                return False
            fresh = self._loaded(fresh, token, login.carrier)
        fresh.cookies = login.identity.cookies | fresh.cookies
        login.refresh_token = tokens.refresh_token(answer) or login.refresh_token
        return await self._adopt(login, fresh)

    async def _adopt(self, login: Login, fresh: Identity) -> bool:
        """Requests that are under way hold the old identity, so that is changed in place."""
        if login.proof and login.proof.shows_signed_out(await login.proof.repeat(self._site.sender, fresh)):
            return False
        vars(login.identity).update(vars(fresh))
        return True

    async def _first_proved(self, role: Role, identity: Identity, found: list[Token], scheme: str = "") -> Login:
        """Try each way to send each token. If none is proved, give the likeliest."""
        suggested = suggested_carriers(self._site.inventory, self.prover.refusals, scheme)
        send_as = self._site.recipe.send_as
        logins = []
        for token in found:
            carriers = [recipe_carrier(send_as)] if send_as else carriers_for(token, suggested)
            as_it_came = [None] if token.source.startswith("cookie:") and not send_as else []
            logins += [
                Login(role, self._loaded(identity, token, carrier), None, token_source=token.source, carrier=carrier)
                for carrier in (*as_it_came, *carriers)
            ]
        if proved := self._proved:
            logins.sort(key=lambda login: login.carrier != proved.carrier)
            # A given token may be of another kind than the last user's.
            if logins and logins[0].token_source != "given" and self._is_like_proved(logins[0]):
                del logins[1:]
        logins = logins or [Login(role, identity, None)]
        return (
            await self._prove_one(logins, self.prover.refusals)
            or await self._prove_one(logins[:THOROUGH_TRIES], await self.prover.find_other_refusals())
            or logins[0]
        )

    async def _prove_one(self, logins: list[Login], refusals: list[Answer]) -> Login | None:
        for index, login in enumerate(logins):
            login.proof = await self.prover.prove(login.identity, refusals if index < THOROUGH_TRIES else refusals[:1])
            if login.proof:
                self._proved = login if login.token_source else self._proved
                return login
        return None

    def _loaded(self, identity: Identity, token: Token | None, carrier: Carrier | None) -> Identity:
        """A copy that carries the token."""
        identity = replace(identity, headers=dict(identity.headers), cookies=dict(identity.cookies), query={})
        if token:
            self._redactor.add(token.value)
            identity.token, identity.claims = token.value, tokens.claims_of(token.value)
            if carrier:
                carrier.load(identity, token.value)
        return identity


async def _only(flow: Flow) -> AsyncIterator[Flow]:
    yield flow


async def refresh(flow: Flow, token: Token | None, browser: Browser) -> Answer | None:
    """None if the login gave no refresh token, or no route is known to take one. `browser` has the user's cookies."""
    site = browser.site
    browser.redactor.add(token.value if token else "")
    route = candidates.refresher(site.inventory, flow.place.endpoint)
    if token and flow.grant and route is None:
        client = {name: value for name, value in flow.template.items() if name in CLIENT_FIELDS}
        body = flows.filled(client, browser.role) | {"grant_type": "refresh_token", "refresh_token": token.value}
        return await browser.submit(flow.place, body, flow.media_type, flow.headers)
    if route is None or not (token or any("refresh" in name.lower() for name in browser.visitor(site.origin).cookies)):
        return None
    place = LoginTarget(site.base_url, route)
    if token is None:
        return await browser.submit(place, {})
    field = candidates.refresh_field(route, site.inventory)
    # A route that is not seen to read a field may want it as a bearer token, as Flask-JWT-Extended does.
    headers = {} if field else {"Authorization": f"Bearer {token.value}"}
    names = [field] if field else flows.text_fields(route.body.schema if route.body else {}, site.inventory.definitions)
    body = {next(iter(names), token.source.rpartition(":")[2].rpartition(".")[2]): token.value}
    return await browser.submit(place, body, route.body.media_type if route.body else JSON, headers)
