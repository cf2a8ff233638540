"""Finds where the API answers, and which of the project's apps it is."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import msgspec

from api_mcp.errors import TargetError
from api_mcp.paths import parameter_names, segments, shape
from api_mcp.runner.meaning import Fingerprint, fingerprint, interpret, is_among, is_login_page
from api_mcp.runner.messages import Answer, Identity, Request
from api_mcp.runner.prefixes import candidate_prefixes, common_prefixes
from api_mcp.runner.session import Session
from api_mcp.trust import parse_url
from detectors.model import Endpoint

PURPOSE = "finding the API"
MAX_PROBES_OF_APP = 5
MAX_APPS = 30

_REMEDIES = {
    "connect": "Start the server, or correct baseUrl.",
    "certificate": "If it is your own, name its certificate or its authority's, as a PEM file, in caBundle.",
}
_GENERIC_NAMES = frozenset({"health", "healthz", "ping", "status", "metrics", "version", "docs", "ready"})


@dataclass
class _Sounding:
    """What was learnt under one prefix."""

    base_url: str
    made_up: list[Answer] = field(default_factory=list)
    recognised: set[str] = field(default_factory=set)
    """Apps with a route that is answered unlike a made-up path."""
    absent: set[str] = field(default_factory=set)
    """Apps whose every probed route is answered like one."""

    @property
    def fingerprints(self) -> set[Fingerprint]:
        return {fingerprint(answer) for answer in self.made_up if answer.status}

    @property
    def is_walled(self) -> bool:
        """Everything is refused, known or not."""
        return any(answer.meaning == "refused" for answer in self.made_up)


class Locator:
    def __init__(self, session: Session) -> None:
        self.is_sure = False
        self._session = session
        self._given_path = parse_url(session.settings.base_url).raw_path.decode().partition("?")[0].rstrip("/")
        self._given_url = session.sender.origin + self._given_path
        self._best = _Sounding(self._given_url)
        self._is_as_given = True

    async def locate(self, identity: Identity) -> None:
        """Set the session's base URL, and teach it what an unknown route looks like there."""
        session = self._session
        probes = _probes_by_app(session)
        soundings = []
        for prefix in candidate_prefixes(self._given_path, session.inventory):
            soundings.append(await self._sound(session.sender.origin + prefix, probes, identity))
            if soundings[-1].recognised or not probes:
                break
        self.is_sure = bool(soundings[-1].recognised)
        walled = [sounding for sounding in soundings if sounding.is_walled]
        likeliest = min(walled, key=lambda sounding: bool(sounding.absent), default=soundings[0])
        self._best = soundings[-1] if self.is_sure else likeliest
        self._is_as_given = self._best is soundings[0] or self._best.base_url == self._given_url
        session.base_url = self._best.base_url
        self._learn_unknown_routes(self._best.made_up)

    async def learn_signed_in(self, identity: Identity) -> None:
        """A server that refuses strangers everywhere shows only to its users which routes it has."""
        if not self.is_sure or self._best.is_walled:
            await self.locate(identity)

    def conclude(self) -> None:
        """Keep the apps that answer, or say that none does."""
        session, best = self._session, self._best
        if not self.is_sure and best.absent and not session.accounts.any_accepted and not best.is_walled:
            raise self._wrong_target()
        if not self._is_as_given:
            session.notes.append(f"The API answers at {best.base_url}, so that was used in place of {self._given_url}.")
        if self.is_sure and best.absent:
            apps = ", ".join(sorted(app or "(unnamed)" for app in best.absent))
            session.notes.append(
                f"These apps of the project do not answer at {best.base_url} and were left out: {apps}."
            )
            present = [
                endpoint
                for endpoint in session.inventory.endpoints
                if endpoint.kind == "client" or endpoint.app not in best.absent
            ]
            session.use(msgspec.structs.replace(session.inventory, endpoints=present))

    async def _sound(self, base_url: str, probes_by_app: dict[str, list[Endpoint]], identity: Identity) -> _Sounding:
        sounding = _Sounding(base_url)
        for opening in ["", *common_prefixes(self._session.inventory)]:
            made_up = Endpoint(method="GET", path=f"{opening}/no-such-route/{self._session.marker}/here")
            sounding.made_up.append(await self._ask(base_url, made_up, identity))
            self._require_server()
        unknown = sounding.fingerprints
        for app, probes in probes_by_app.items():
            is_absent = False
            for endpoint in probes:
                answer = await self._ask(base_url, endpoint, identity)
                if answer.meaning in ("no-answer", "withheld", "throttled", "unavailable"):
                    continue
                if not is_among(answer, unknown) and answer.status != 404:
                    sounding.recognised.add(app)
                    break
                # A 404 for a made-up ID, or for the GET of a POST route, says nothing about the route.
                is_absent |= _is_plain_read(endpoint) and answer.meaning != "refused"
                is_absent |= answer.status is not None and answer.status < 300 and not is_login_page(answer)
            else:
                if is_absent:
                    sounding.absent.add(app)
        return sounding

    async def _ask(self, base_url: str, endpoint: Endpoint, identity: Identity) -> Answer:
        request = Request(endpoint, dict.fromkeys(parameter_names(endpoint.path), 1), method="GET")
        return await self._session.sender.send(base_url, request, identity, PURPOSE)

    def _require_server(self) -> None:
        sender = self._session.sender
        failure = sender.last_failure
        if failure and not any(answer.status for answer in self._session.answers):
            remedy = _REMEDIES.get(failure.failure, "Check that it is the API's port, and whether it is http or https.")
            raise TargetError(f"No answer from {sender.origin}. {failure}", remedy)

    def _learn_unknown_routes(self, made_up: list[Answer]) -> None:
        session = self._session
        telling = [
            answer for answer in made_up if answer.meaning not in ("no-answer", "refused", "throttled", "withheld")
        ]
        session.sender.unknown_routes.update(map(fingerprint, telling))
        for answer in session.answers:
            if answer.status:
                interpret(answer, answer.status, session.sender.unknown_routes)

    def _wrong_target(self) -> TargetError:
        status = self._best.made_up[0].status or 0
        remedy = "Check baseUrl: its port, and any path prefix that the API is served under."
        if status >= 500:
            return TargetError(
                f"{self._given_url} answers {status} to everything, the project's routes and a made-up path alike.",
                "Look in the server's log for the cause, and check that baseUrl is the API's.",
            )
        if 300 <= status < 400:
            return TargetError(
                f"The base URL {self._given_url} is likely wrong: the project's routes are redirected like a made-up "
                f"path. {self._best.made_up[0].reason}",
                "Give the address that it redirects to, or check its port and path prefix.",
            )
        if status < 300:
            return TargetError(
                f"{self._given_url} is probably not the API: it answers {status} with the same content for the "
                "project's routes as for a made-up path, as a front-end server does.",
                remedy,
            )
        return TargetError(
            f"The base URL {self._given_url} is likely wrong: the project's routes get the same {status} there as a "
            "made-up path.",
            remedy,
        )


def _is_plain_read(endpoint: Endpoint) -> bool:
    return endpoint.method in ("GET", "ANY") and "{" not in endpoint.path


def _probes_by_app(session: Session) -> dict[str, list[Endpoint]]:
    """A few routes of each app, preferring those that no other app or any other server would have."""
    endpoints = session.inventory.endpoints
    served = [endpoint for endpoint in endpoints if endpoint.kind == "server"]
    by_app: dict[str, dict[str, Endpoint]] = defaultdict(dict)
    for endpoint in sorted(served or endpoints, key=lambda endpoint: not _is_plain_read(endpoint)):
        if segments(endpoint.path) and not session.gate.forbids(endpoint, "GET"):
            by_app[endpoint.app if served else ""].setdefault(shape(endpoint.path), endpoint)
    sharing = Counter(path for routes in by_app.values() for path in routes)

    def choose(routes: dict[str, Endpoint]) -> list[Endpoint]:
        distinctive = [
            endpoint
            for path, endpoint in routes.items()
            if sharing[path] == 1 and segments(path)[-1] not in _GENERIC_NAMES
        ]
        candidates = distinctive or list(routes.values())
        plain = list(filter(_is_plain_read, candidates))
        # Spread over the list, since neighbours are often mounted, or switched off, together.
        spread = plain[:: max(len(plain) // MAX_PROBES_OF_APP, 1)]
        return [*spread, *(endpoint for endpoint in candidates if not _is_plain_read(endpoint))][:MAX_PROBES_OF_APP]

    largest = sorted(by_app, key=lambda app: -len(by_app[app]))[:MAX_APPS]
    return {app: choose(by_app[app]) for app in largest}
