"""Shows that a credential works, by a request that an anonymous caller is refused."""

import asyncio
import re
from dataclasses import dataclass, replace

from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.lexicon.errors import SIGNED_OUT
from api_mcp.lexicon.paths import CALLER
from api_mcp.model.run import ANONYMOUS
from api_mcp.model.settings import Role
from api_mcp.paths import parameter_names, segments
from api_mcp.redaction import is_secret_name
from api_mcp.runner.login.browser import Browser, Site, next_url
from api_mcp.runner.login.tokens import basic_token
from api_mcp.runner.meaning import fingerprint, is_login_page, is_login_place
from api_mcp.runner.prefixes import api_prefix
from api_mcp.runner.sender import Sender
from api_mcp.words import words
from detectors.model import Endpoint

PURPOSE = "login check"
MAX_SEARCHED = 24
MAX_REFUSALS = 4
MAX_FURTHER_PROBES = 8
REJECTIONS = ("refused", "invalid", "crashed")
"""What a server's answer to a credential that it does not know may amount to."""

_WRONG_VALUE = basic_token("no-such-user", "no-password")
"""Well formed even as a Basic credential, so that it is refused for being wrong."""
_ABOUT_CALLER = CALLER | {"account", "profile"}


@dataclass
class Proof:
    """A request that tells a caller who is signed in from one who is not."""

    base_url: str
    accepted: Answer
    rejections: list[Answer]

    async def repeat(self, sender: Sender, identity: Identity) -> Answer:
        return await sender.send(self.base_url, self.accepted.request, identity, PURPOSE)

    def shows_signed_out(self, answer: Answer) -> bool:
        """For an answer to this proof's own request."""
        if answer.served or answer.status is None or answer.meaning in ("throttled", "unavailable"):
            return False
        return fingerprint(answer) != fingerprint(self.accepted) and (
            answer.meaning == "refused" or looks_signed_out(answer) or self.resembles_rejection(answer)
        )

    async def learn_rejection(self, sender: Sender, identity: Identity) -> None:
        """How the server turns away a credential that it does not know."""
        answer = await self.repeat(sender, impostor(identity))
        if answer.meaning in REJECTIONS and fingerprint(answer) != fingerprint(self.accepted):
            self.note_rejection(answer)

    def note_rejection(self, answer: Answer) -> None:
        if not self.resembles_rejection(answer):
            self.rejections.append(answer)

    def resembles_rejection(self, answer: Answer) -> bool:
        return any(
            answer.status == rejection.status and fingerprint(answer) == fingerprint(rejection)
            for rejection in self.rejections
        )


def looks_signed_out(answer: Answer) -> bool:
    """A plain 403 usually means that the user is known and lacks a right."""
    if answer.meaning == "refused" and answer.status != 403:
        return True
    return answer.meaning in REJECTIONS and bool(SIGNED_OUT.search(answer.text[:2000]))


def asks_for_basic(answer: Answer) -> bool:
    return bool(re.search(r"(^|,\s*)basic\b", answer.headers.get("www-authenticate", ""), re.IGNORECASE))


def impostor(identity: Identity) -> Identity:
    """The same kind of credential, with a wrong value."""

    def spoil(carriers: dict[str, str]) -> dict[str, str]:
        return {name: re.sub(r"\S+$", _WRONG_VALUE, value) for name, value in carriers.items()}

    headers, query, cookies = spoil(identity.headers) | identity.context, spoil(identity.query), spoil(identity.cookies)
    return replace(identity, headers=headers, query=query, cookies=cookies, certificate="", forged_from=identity)


class Prover:
    def __init__(self, site: Site) -> None:
        self.refusals: list[Answer] = []
        """The answers of a few endpoints that turn an anonymous caller away."""
        self.context: dict[str, str] = {}
        """Headers of the roles that are shown to be no credential, with the first role's values."""
        self._site = site
        self._searched_with: list[dict[str, str]] = []
        self._is_login_page: dict[str, bool] = {}
        self._judged: set[str] = set()
        self._declared = {each.name.lower() for each in site.inventory.security if each.kind == "header"}
        reads = [
            endpoint
            for endpoint in site.inventory.endpoints
            if endpoint.method in ("GET", "ANY")
            and not site.sender.gate.forbids(endpoint)
            and not is_login_place(endpoint.path)
        ]
        verify = site.recipe.verify
        self.reads = [
            Request(endpoint, dict.fromkeys(parameter_names(endpoint.path), 1), method="GET")
            for endpoint in sorted(reads, key=_rank)
        ]
        self._probes = [Request(Endpoint(method="GET", path=verify))] if verify else self.reads[:MAX_SEARCHED]
        self._has_widened = bool(verify)

    async def find_refusals(self, given: dict[str, str]) -> None:
        """A server may want one of a role's `given` headers, such as its tenant, before it looks for a login."""
        offered = self._possible_context(given)
        for headers in ({}, *({name: value} for name, value in offered.items()), offered):
            if not self.refusals and headers not in self._searched_with:
                self._searched_with.append(headers)
                self.refusals += await self._search(_stranger(headers), self._probes)
                if self.refusals:
                    self.context = headers

    async def find_other_refusals(self) -> list[Answer]:
        """Once, for a login that opens none so far: it may be for another part of the app, such as its pages."""
        if self._has_widened or not self.refusals:
            return []
        self._has_widened = True
        found = await self._search(_stranger(self.context), self.probes_unlike(self.refusals))
        self.refusals += found
        return found

    def probes_unlike(self, answers: list[Answer]) -> list[Request]:
        """One for each other guard and each other opening of a path."""
        by_part: dict[tuple[str, str], Request] = {}
        for request in self.reads:
            by_part.setdefault(_part_of_app(request), request)
        known = {_part_of_app(answer.request) for answer in answers}
        return [request for part, request in by_part.items() if part not in known][:MAX_FURTHER_PROBES]

    async def prove(self, identity: Identity, refusals: list[Answer]) -> Proof | None:
        """Being served proves it. For a user with few rights, so does being treated unlike an impostor."""
        denials = []
        for refusal in refusals:
            answer = await self.send(refusal.request, identity)
            if answer.served:
                return Proof(self._site.base_url, answer, [refusal])
            if answer.meaning in ("refused", "missing", "invalid") and not looks_signed_out(answer):
                denials.append(answer)
            if _is_basic(identity) and (answer.status == refusal.status or looks_signed_out(answer)):
                break  # each try with a wrong password counts against the account
        for answer in denials[:1]:
            control = await self.send(answer.request, impostor(identity))
            is_told_apart = control.status != answer.status or looks_signed_out(control)
            if is_told_apart and (control.meaning == "refused" or looks_signed_out(control)):
                return Proof(self._site.base_url, answer, [control])
        return None

    @property
    def api_refuses(self) -> bool:
        """Whether one of the refusals is the API's, rather than a page's."""
        return any(map(_is_of_the_api, self.refusals))

    async def misses_the_api(self, identity: Identity, proof: Proof) -> bool:
        """Whether it opens only pages, while the API treats it as a stranger. Many apps have a login for each."""
        if _is_of_the_api(proof.rejections[0]) or not self.api_refuses:
            return False
        return fingerprint(await self.send(self.refusals[0].request, identity)) == fingerprint(self.refusals[0])

    async def closed_page(self, identity: Identity, proof: Proof) -> str:
        """The login to which a guarded page sends a user whom the API lets in, if any does."""
        guarded = (each for each in self.reads if each.endpoint.guard.access in ("signed-in", "roles"))
        pages = [each for each in guarded if not api_prefix(each.endpoint.path)]
        for page in pages[:1] if api_prefix(proof.accepted.request.endpoint.path) else ():
            if await self._leads_to_a_login(answer := await self.send(page, identity)):
                return next_url(answer)
        return ""

    async def add_refusal_of_own(self, username: str) -> None:
        """Where every guarded route takes an ID, a user may be let in only under their own name."""
        for refusal in self.refusals[:1]:
            own = replace(refusal.request, path_values=dict.fromkeys(refusal.request.path_values, username))
            if len(own.path_values) == 1 and _is_refusal(answer := await self.send(own, _stranger(self.context))):
                self.refusals[0] = answer

    async def find_context(self, identity: Identity, given: dict[str, str]) -> None:
        """A header is no credential if a route that needs it turns away a stranger who sends it."""
        offered = self._possible_context(given)
        pending = {name: value for name, value in offered.items() if name not in {*self._judged, *self.context}}
        self._judged.update(pending)
        for probe in self._probes[:MAX_FURTHER_PROBES]:
            if not pending or not (await self.send(probe, identity)).served:
                continue
            absences = {name: await self.send(probe, _without(identity, name)) for name in pending}
            # A key and a tenant may both be needed. The lack of a tenant is the less likely to be a refusal.
            needed = [name for name, answer in absences.items() if not answer.served]
            unrefused = [name for name in needed if absences[name].meaning != "refused"]
            for names in filter(None, (needed, unrefused)):
                context = self.context | {name: pending[name] for name in names}
                if (await self.send(probe, _stranger(context))).meaning == "refused":
                    self.context = context
                    pending = {name: value for name, value in pending.items() if name not in needed}
                    break

    def _possible_context(self, headers: dict[str, str]) -> dict[str, str]:
        """One that is declared or named as a credential may open routes that were not probed."""
        return {
            name: value
            for name, value in headers.items()
            if not is_secret_name(name) and name.lower() not in self._declared
        }

    async def _search(self, stranger: Identity, pending: list[Request]) -> list[Answer]:
        refusals: list[Answer] = []
        silences = 0
        while pending and (wanted := MAX_REFUSALS - max(len(refusals), silences)) > 0:
            batch, pending = pending[:wanted], pending[wanted:]
            for answer in await asyncio.gather(*(self.send(probe, stranger) for probe in batch)):
                if _is_refusal(answer) or await self._leads_to_a_login(answer):
                    refusals.append(answer)
                silences += answer.status is None
        return sorted(refusals, key=lambda refusal: not _is_of_the_api(refusal))

    async def _leads_to_a_login(self, answer: Answer) -> bool:
        """Whatever the page that it redirects to is called."""
        url = next_url(answer)
        if url and url not in self._is_login_page:
            page = await Browser(self._site, Role(role=ANONYMOUS), ANONYMOUS).open(url)
            self._is_login_page[url] = is_login_page(page)
        return bool(url) and self._is_login_page[url]

    async def send(self, request: Request, identity: Identity) -> Answer:
        return await self._site.sender.send(self._site.base_url, request, identity, PURPOSE)


def _stranger(headers: dict[str, str]) -> Identity:
    return Identity(ANONYMOUS, ANONYMOUS, headers=dict(headers))


def _without(identity: Identity, header: str) -> Identity:
    headers = {name: value for name, value in identity.headers.items() if name != header}
    return replace(identity, headers=headers, forged_from=identity)


def _rank(endpoint: Endpoint) -> tuple[bool, bool, bool, bool, int, int]:
    is_about_caller = not _ABOUT_CALLER.isdisjoint(words(endpoint.path)) or endpoint.path.endswith("/user")
    needs_values = "{" in endpoint.path or any(
        parameter.required and parameter.location == "query" for parameter in endpoint.parameters
    )
    access = ("signed-in", "roles", "unknown", "public").index(endpoint.guard.access)
    may_be_a_page = not (api_prefix(endpoint.path) or "spec" in endpoint.origins)
    is_public = endpoint.guard.access == "public"
    return is_public, needs_values, may_be_a_page, not is_about_caller, access, len(endpoint.path)


def _part_of_app(request: Request) -> tuple[str, str]:
    endpoint = request.endpoint
    return api_prefix(endpoint.path) or "".join(segments(endpoint.path)[:1]), endpoint.guard.evidence


def _is_of_the_api(refusal: Answer) -> bool:
    return refusal.status == 401 or "json" in refusal.media_type


def _is_refusal(answer: Answer) -> bool:
    if answer.meaning == "refused" or looks_signed_out(answer):
        return True
    is_guarded = answer.request.endpoint.guard.access in ("signed-in", "roles")
    return is_guarded and answer.meaning == "redirected" and not answer.unknown_route


def _is_basic(identity: Identity) -> bool:
    return identity.headers.get("Authorization", "").startswith("Basic ")
