"""Shows that a credential works, by a request that an anonymous caller is refused."""

import re
from dataclasses import dataclass, replace

from api_mcp.model.run import ANONYMOUS
from api_mcp.paths import parameter_names
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.login.tokens import basic_token
from api_mcp.runner.meaning import SIGNED_OUT, fingerprint, is_login_place
from api_mcp.runner.messages import Answer, Identity, Request
from api_mcp.runner.sender import Sender
from api_mcp.words import words
from detectors.model import Endpoint, Inventory

PURPOSE = "login check"
MAX_SEARCHED = 24
MAX_LOCKS = 4
REJECTIONS = ("refused", "invalid", "crashed")
"""What a server's answer to a credential that it does not know may amount to."""

_WRONG_VALUE = basic_token("no-such-user", "no-password")
"""Well formed even as a Basic credential, so that it is refused for being wrong."""


@dataclass
class Proof:
    """A request that tells a caller who is signed in from one who is not."""

    base_url: str
    accepted: Answer
    rejections: list[Answer]

    def shows_signed_out(self, answer: Answer) -> bool:
        """For an answer to this proof's own request."""
        if answer.served or answer.status is None or answer.meaning in ("throttled", "unavailable"):
            return False
        return fingerprint(answer) != fingerprint(self.accepted) and (
            answer.meaning == "refused" or looks_signed_out(answer) or self.resembles_rejection(answer)
        )

    async def learn_rejection(self, sender: Sender, identity: Identity) -> None:
        """How the server turns away a credential that it does not know."""
        answer = await sender.send(self.base_url, self.accepted.request, _impostor(identity), PURPOSE)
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


class Prover:
    def __init__(self, sender: Sender, base_url: str, inventory: Inventory, verify_path: str) -> None:
        self._sender = sender
        self._base_url = base_url
        self._locks: list[Answer] | None = None
        reads = [
            endpoint
            for endpoint in inventory.endpoints
            if endpoint.method in ("GET", "ANY")
            and not sender.gate.forbids(endpoint)
            and not is_login_place(endpoint.path)
        ]
        self._candidates = [Endpoint(method="GET", path=verify_path)] if verify_path else sorted(reads, key=_rank)

    async def locks(self) -> list[Answer]:
        """The answers of a few endpoints that turn an anonymous caller away."""
        if self._locks is None:
            self._locks = []
            anonymous = Identity(ANONYMOUS, ANONYMOUS)
            silences = 0
            for endpoint in self._candidates[:MAX_SEARCHED]:
                request = Request(endpoint, dict.fromkeys(parameter_names(endpoint.path), 1), method="GET")
                answer = await self._sender.send(self._base_url, request, anonymous, PURPOSE)
                if _is_lock(answer):
                    self._locks.append(answer)
                silences += answer.status is None
                if MAX_LOCKS in (len(self._locks), silences):
                    break
        return self._locks

    async def prove(self, identity: Identity, most_tries: int = MAX_LOCKS) -> Proof | None:
        """Being served proves it. For a user with few rights, so does being treated unlike an impostor."""
        denials = []
        for lock in (await self.locks())[:most_tries]:
            answer = await self._sender.send(self._base_url, lock.request, identity, PURPOSE)
            if answer.served:
                return Proof(self._base_url, answer, [lock])
            if answer.meaning in ("refused", "missing", "invalid") and not looks_signed_out(answer):
                denials.append((lock, answer))
            if _is_basic(identity) and (answer.status == lock.status or looks_signed_out(answer)):
                break  # each try with a wrong password counts against the account
        for lock, answer in denials[:1]:
            control = await self._sender.send(self._base_url, lock.request, _impostor(identity), PURPOSE)
            is_told_apart = control.status != answer.status or looks_signed_out(control)
            if is_told_apart and (control.meaning == "refused" or looks_signed_out(control)):
                return Proof(self._base_url, answer, [control])
        return None


def _rank(endpoint: Endpoint) -> tuple[bool, bool, bool, int, int]:
    is_about_caller = not (said.CALLER | {"whoami"}).isdisjoint(words(endpoint.path)) or endpoint.path.endswith("/user")
    needs_values = "{" in endpoint.path or any(
        parameter.required and parameter.location == "query" for parameter in endpoint.parameters
    )
    access = ("signed-in", "roles", "unknown", "public").index(endpoint.guard.access)
    return endpoint.guard.access == "public", needs_values, not is_about_caller, access, len(endpoint.path)


def _is_lock(answer: Answer) -> bool:
    if answer.meaning == "refused" or looks_signed_out(answer):
        return True
    is_guarded = answer.request.endpoint.guard.access in ("signed-in", "roles")
    return is_guarded and answer.meaning == "redirected" and not answer.unknown_route


def _is_basic(identity: Identity) -> bool:
    return identity.headers.get("Authorization", "").startswith("Basic ")


def _impostor(identity: Identity) -> Identity:
    """The same kind of credential, with a wrong value."""

    def spoil(carriers: dict[str, str]) -> dict[str, str]:
        return {name: re.sub(r"\S+$", _WRONG_VALUE, value) for name, value in carriers.items()}

    headers, query, cookies = spoil(identity.headers), spoil(identity.query), spoil(identity.cookies)
    return replace(identity, headers=headers, query=query, cookies=cookies, forged_from=identity)
