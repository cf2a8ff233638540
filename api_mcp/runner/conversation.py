"""What one answer hands on to the next request: an ETag, a header or CSRF cookie to send back, or a job to wait for."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import urljoin

from api_mcp.json_values import fields
from api_mcp.knowledge.messages import READS, Answer, Identity, Request
from api_mcp.lexicon.jobs import FINISHED
from api_mcp.paths import PathIndex, fill, fits_path, path_values
from api_mcp.runner import cookies
from detectors.model import Endpoint

IF_MATCH = "if-match"
POLL_DELAYS = (0.05, 0.15, 0.3, 0.5, 1.0, 2.0, 4.0)

_ABOUT_THE_ANSWER = frozenset({
    "date", "server", "connection", "keep-alive", "vary", "location", "link", "allow", "set-cookie", "cache-control",
    "expires", "pragma", "age", "via", "etag", "last-modified", "retry-after", "transfer-encoding", "www-authenticate",
})  # fmt: skip
_PRECONDITIONS = (412, 428)
_COMPLAINT_LENGTH = 2000
_MAX_HEADERS = 100

Send = Callable[[Request, Identity, str], Awaitable[Answer]]


class Conversation:
    def __init__(self, send: Send, marker: str) -> None:
        self._send = send
        self._marker = marker
        self._routes: PathIndex[Endpoint] = PathIndex()
        self._handed: dict[Identity, dict[str, str]] = defaultdict(dict)
        self._etags: dict[str, str] = {}
        """By URL, whoever read it: an intruder who may not read an object may still know its version."""
        self._asked_for: dict[str, set[str]] = defaultdict(set)
        """By endpoint, the headers for which it has turned a request away."""
        self._slow_jobs: set[str] = set()
        self._csrf_source: Request | None = None
        """The first read that set a CSRF cookie."""
        self._sent_for_csrf: set[Identity] = set()

    def learn_routes(self, endpoints: list[Endpoint]) -> None:
        self._routes = PathIndex((each.path, each) for each in endpoints if each.method in ("GET", "ANY"))

    async def send(self, request: Request, identity: Identity, purpose: str, base_url: str) -> Answer:
        fitting = {name: value for name, value in request.path_values.items() if fits_path(value)}
        url = base_url + fill(request.endpoint.path, fitting)
        answer = await self._exchange(request, identity, purpose, url)
        # A request that was turned away for a header did nothing, so it is safe to repeat.
        if not request.as_written and await self._can_mend(answer, url, base_url):
            answer = await self._exchange(request, identity, purpose, url)
        if answer.status == 202 and answer.served and request.method not in READS:
            answer.job = await self._wait_for_job(answer, base_url)
        return answer

    async def _exchange(self, request: Request, identity: Identity, purpose: str, url: str) -> Answer:
        handed = {} if request.as_written else self._headers_for(request, identity, url)
        kept = {name: value for name, value in request.headers.items() if name.lower() not in handed}
        answer = await self._send(replace(request, headers=kept | handed) if handed else request, identity, purpose)
        answer.request = request
        self._note(answer, url)
        return answer

    def _headers_for(self, request: Request, identity: Identity, url: str) -> dict[str, str]:
        declared = [each.name for each in request.endpoint.parameters if each.location == "header"]
        wanted = {name.lower() for name in (*declared, *request.headers)} | self._asked_for[_place(request)]
        known = self._handed[identity] | ({IF_MATCH: self._etags[url]} if url in self._etags else {})
        return {name: known[name] for name in sorted(wanted & known.keys())}

    def _note(self, answer: Answer, url: str) -> None:
        identity, sent = answer.identity, {name.lower(): value for name, value in answer.sent_headers.items()}
        if answer.served and "etag" in answer.headers:
            self._etags[url] = answer.headers["etag"]
        if self._csrf_source is None and answer.served and answer.request.method == "GET":
            issued: dict[str, str] = {}
            cookies.absorb(issued, answer.headers)
            self._csrf_source = answer.request if cookies.csrf_headers(issued) else None
        for name, value in answer.headers.items():
            is_handed_on = name not in _ABOUT_THE_ANSWER and not name.startswith("content-") and sent.get(name) != value
            if (
                is_handed_on
                and value
                and (name in self._handed[identity] or len(self._handed[identity]) < _MAX_HEADERS)
            ):
                self._handed[identity][name] = value

    async def _can_mend(self, answer: Answer, url: str, base_url: str) -> bool:
        """Learns which header the answer misses. True if there is now another value to send."""
        request, identity = answer.request, answer.identity
        if not 400 <= (answer.status or 0) < 500:
            return False
        if await self._get_csrf_cookie(answer):
            return True
        complaint = answer.content[:_COMPLAINT_LENGTH].decode(errors="replace").lower()
        named = {name for name in self._handed[identity] if "-" in name and name in complaint}
        if request.method not in READS and (answer.status in _PRECONDITIONS or IF_MATCH in complaint):
            named.add(IF_MATCH)
            if read := self._read_of(url, base_url):
                await self._exchange(read, identity, "read the version that a write must name", url)
        self._asked_for[_place(request)] |= named
        sent = {name.lower(): value for name, value in answer.sent_headers.items()}
        offered = self._headers_for(request, identity, url)
        return any(offered[name] != sent.get(name) for name in named & offered.keys())

    async def _get_csrf_cookie(self, refusal: Answer) -> bool:
        """For a write in a session that had none yet. True if it has one now."""
        identity, source = refusal.identity, self._csrf_source
        if not source or refusal.meaning != "refused" or refusal.request.method in READS or identity.forged_from:
            return False
        if identity.cookies and not cookies.csrf_headers(identity.cookies) and identity not in self._sent_for_csrf:
            await self._send(source, identity, "get a CSRF cookie")
            self._sent_for_csrf.add(identity)
        sent = {name.lower() for name in refusal.sent_headers}
        return any(name.lower() not in sent for name in cookies.csrf_headers(identity.cookies))

    async def _wait_for_job(self, accepted: Answer, base_url: str) -> Answer | None:
        """The job's last state, or what it redirects to. It is over once it says something that it did not at first."""
        url = urljoin(accepted.url, accepted.headers.get("location") or accepted.headers.get("operation-location", ""))
        poll = self._read_of(url.partition("?")[0], base_url) if url != accepted.url else None
        if poll is None:
            return None
        first: set[str] | None = None
        state = None
        for delay in POLL_DELAYS[:1] if _place(accepted.request) in self._slow_jobs else POLL_DELAYS:
            state = await self._send(poll, accepted.identity, "wait for a job")
            if state.meaning == "redirected":
                result = self._read_of(urljoin(url, state.headers.get("location", "")), base_url)
                return await self._send(result, accepted.identity, "read what a job made") if result else state
            said = {at for at, value in fields(state.json) if value is not None}
            is_over = state.status != 202 and (said - (first or said) or self._marker in state.text or _is_final(state))
            if not state.served or is_over:
                return state
            first = first or said
            await asyncio.sleep(delay)
        self._slow_jobs.add(_place(accepted.request))
        return state

    def _read_of(self, url: str, base_url: str) -> Request | None:
        """Only a route of the API is read, so that the gate can tell what it does."""
        path = url.removeprefix(base_url)
        route = next(iter(self._routes.match(path)), None) if url.startswith(f"{base_url}/") else None
        return Request(route, path_values(route.path, path) or {}) if route else None


def _place(request: Request) -> str:
    return f"{request.method} {request.endpoint.path}"


def _is_final(state: Answer) -> bool:
    return any(isinstance(value, str) and value.lower() in FINISHED for _, value in fields(state.json))
