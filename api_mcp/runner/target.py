"""Finds where the API answers, and which of the project's apps it is."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import msgspec

from api_mcp.errors import TargetError
from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.lexicon.public import COMMON_PAGES
from api_mcp.paths import segments, shape
from api_mcp.runner.meaning import Fingerprint, fingerprint, interpret, is_among, is_login_page
from api_mcp.runner.mounts import INCONCLUSIVE, Mounts, Prober, spread
from api_mcp.runner.prefixes import advertised_prefixes, candidate_prefixes, common_prefixes, path_of
from api_mcp.runner.session import Session
from detectors.model import Endpoint, Inventory

MAX_PROBES_OF_APP = 5
MAX_APPS = 30

_REMEDIES = {
    "connect": "Start the server, or correct baseUrl.",
    "certificate": "If it is your own, name its certificate or its authority's, as a PEM file, in caBundle.",
}


@dataclass
class _Base:
    """A base URL that was tried, and what was learnt there."""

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
    def refuses_all(self) -> bool:
        """Everything is refused, known or not."""
        return any(answer.meaning == "refused" for answer in self.made_up)


class Locator:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._given_path = path_of(session.settings.base_url)
        self._given_url = session.sender.origin + self._given_path
        self._prober = Prober(session)
        self.mounts = Mounts(session, self._prober, self._given_path)
        self._bases: list[_Base] = []
        self._best = _Base(self._given_url)

    async def locate(self, inventory: Inventory, identity: Identity) -> None:
        """Set the session's base URL and routes, and teach it what an unknown route looks like there.

        A server that refuses strangers everywhere shows only to its users which routes it has, so this is repeated.
        """
        session = self._session
        session.use(inventory)
        if not self._best.recognised or (self._best.refuses_all and not identity.is_anonymous):
            await self._choose_base(identity)
        await self.mounts.settle(inventory, self._best.base_url, identity)

    def conclude(self) -> None:
        """Keep the apps that answer, or say that none does."""
        session, best = self._session, self._best
        is_sure = bool(best.recognised or self.mounts.moved_apps)
        absent = best.absent - self.mounts.moved_apps
        if not is_sure and absent and not session.accounts.any_accepted and not best.refuses_all:
            raise self._wrong_target()
        if session.base_url not in (self._bases[0].base_url, self._given_url):
            used = session.base_url
            session.notes.append(f"The API answers at {used}, so that was used in place of {self._given_url}.")
        session.notes += self.mounts.notes
        if is_sure and absent:
            apps = ", ".join(sorted(app or "(unnamed)" for app in absent))
            session.notes.append(
                f"These apps of the project do not answer at {best.base_url} and were left out: {apps}."
            )
            present = [each for each in session.inventory.endpoints if each.kind == "client" or each.app not in absent]
            session.use(msgspec.structs.replace(session.inventory, endpoints=present))

    async def _choose_base(self, identity: Identity) -> None:
        probes = _probes_by_app(self._session)
        bases = self._bases = []
        async for prefix in self._prefixes(identity):
            bases.append(await self._try(self._session.sender.origin + prefix, probes, identity))
            if bases[-1].recognised or not probes:
                break
        refusing = [base for base in bases if base.refuses_all]
        likeliest = min(refusing, key=lambda base: bool(base.absent), default=bases[0])
        self._best = bases[-1] if bases[-1].recognised else likeliest
        self._learn_unknown_routes(self._best.made_up)

    async def _prefixes(self, identity: Identity) -> AsyncIterator[str]:
        """The project's, and then those that the server itself points to."""
        origin = self._session.sender.origin
        candidates = candidate_prefixes(self._given_path, self._session.inventory)
        for prefix in candidates:
            yield prefix
        home = await self._prober.ask(self._given_url, Endpoint(method="GET", path="/"), identity)
        for prefix in advertised_prefixes(home, origin):
            if prefix not in candidates:
                yield prefix

    async def _try(self, base_url: str, probes_by_app: dict[str, list[Endpoint]], identity: Identity) -> _Base:
        base = _Base(base_url)
        for opening in ["", *common_prefixes(self._session.inventory)]:
            made_up = Endpoint(method="GET", path=f"{opening}/no-such-route/{self._session.marker}/here")
            base.made_up.append(await self._prober.ask(base_url, made_up, identity))
            self._require_server()
        unknown = base.fingerprints
        for app, probes in probes_by_app.items():
            is_absent = False
            # Where everything is refused, all the probes will be needed.
            asked = probes if base.refuses_all else []
            early = await asyncio.gather(*(self._prober.ask(base_url, each, identity) for each in asked))
            for position, endpoint in enumerate(probes):
                answer = early[position] if early else await self._prober.ask(base_url, endpoint, identity)
                if answer.meaning in INCONCLUSIVE:
                    continue
                if not is_among(answer, unknown) and answer.status != 404:
                    base.recognised.add(app)
                    break
                # A 404 for a made-up ID, or for the GET of a POST route, says nothing about the route.
                is_absent |= _is_plain_read(endpoint) and answer.meaning != "refused"
                is_absent |= answer.status is not None and answer.status < 300 and not is_login_page(answer)
            else:
                if is_absent:
                    base.absent.add(app)
        return base

    def _require_server(self) -> None:
        sender = self._session.sender
        failure = sender.last_failure
        if failure and not any(answer.status for answer in self._session.answers):
            remedy = _REMEDIES.get(failure.failure, "Check that it is the API's port, and whether it is http or https.")
            if failure.failure == "dropped" and sender.origin.startswith("https:"):
                remedy = "If it wants a client certificate, name a PEM file with one and its key in clientCert."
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
        tried = ", ".join(base.base_url.removeprefix(self._session.sender.origin) or "/" for base in self._bases)
        example = json.dumps({"baseUrl": f"{self._session.sender.origin}/PREFIX"})
        remedy = f"These prefixes were tried: {tried}. Check baseUrl's port, or give it the API's prefix: {example}."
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
        is_excluded = session.gate.patterns.excludes(endpoint.method, endpoint)
        if segments(endpoint.path) and not is_excluded and not session.gate.forbids(endpoint, "GET"):
            by_app[endpoint.app if served else ""].setdefault(shape(endpoint.path), endpoint)
    sharing = Counter(path for routes in by_app.values() for path in routes)

    def choose(routes: dict[str, Endpoint]) -> list[Endpoint]:
        distinctive = [
            endpoint
            for path, endpoint in routes.items()
            if sharing[path] == 1 and segments(path)[-1] not in COMMON_PAGES
        ]
        candidates = distinctive or list(routes.values())
        plain = spread(list(filter(_is_plain_read, candidates)), MAX_PROBES_OF_APP)
        return [*plain, *(endpoint for endpoint in candidates if not _is_plain_read(endpoint))][:MAX_PROBES_OF_APP]

    largest = sorted(by_app, key=lambda app: -len(by_app[app]))[:MAX_APPS]
    return {app: choose(by_app[app]) for app in largest}
