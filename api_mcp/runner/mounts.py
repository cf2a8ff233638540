"""Asks the server where each group of routes is mounted, when it is not where the scan or a spec put it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from posixpath import commonpath, dirname
from typing import Literal
from urllib.parse import urlsplit

from msgspec.structs import replace

from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.model.run import ANONYMOUS
from api_mcp.openapi.merge import without_duplicates
from api_mcp.paths import parameter_names, segments, shape
from api_mcp.runner.login.browser import next_url
from api_mcp.runner.meaning import fingerprint, is_among
from api_mcp.runner.prefixes import USUAL_PREFIXES, api_prefix, common_prefixes, declared_prefixes, tidy
from api_mcp.runner.session import Session
from detectors.model import Endpoint, Inventory

PURPOSE = "finding the API"
MAX_PROBES_OF_GROUP = 3
MAX_MISSES_OF_MOUNT = 3
MAX_REQUESTS = 400
LEAST_SHARE_OUTSIDE = 0.2
"""Routes outside the base URL's path change how all others are written, which a stray `/health` is not worth."""
INCONCLUSIVE = ("no-answer", "withheld", "throttled", "unavailable")


class Prober:
    """Sends each GET once per caller."""

    def __init__(self, session: Session) -> None:
        self.answers: dict[tuple[str, str], Answer] = {}
        self._session = session

    async def ask(self, base_url: str, endpoint: Endpoint, identity: Identity) -> Answer:
        key = (base_url + endpoint.path, identity.name)
        earlier = self.answers.get((key[0], ANONYMOUS))
        if earlier and (earlier.unknown_route or earlier.status == 404) and self._refuses_openly():
            return earlier
        if key not in self.answers:
            request = Request(endpoint, dict.fromkeys(parameter_names(endpoint.path), 1), method="GET")
            self.answers[key] = await self._session.sender.send(base_url, request, identity, PURPOSE)
        return self.answers[key]

    def _refuses_openly(self) -> bool:
        """A server that answers strangers with 401 does not also hide its routes from them."""
        return any(answer.status == 401 for answer in self.answers.values())


def spread(endpoints: list[Endpoint], count: int) -> list[Endpoint]:
    """From all over the list, since neighbours are often mounted, or switched off, together."""
    return endpoints[:: max(len(endpoints) // count, 1)][:count]


@dataclass(frozen=True)
class _Mount:
    dropped: int
    """How many segments come off the front of each path."""
    prefix: str
    """What goes between the origin and the rest."""

    def path(self, endpoint: Endpoint) -> str:
        rest = "".join(f"/{part}" for part in endpoint.path.split("/")[1 + self.dropped :])
        return self.prefix + rest or "/"


@dataclass(frozen=True)
class _Group:
    """Routes that are mounted together."""

    name: str
    kind: Literal["spec", "open", "unsure", "sure"]
    """Of one spec file, after one prefix that the source leaves open, or with one opening in their paths."""
    endpoints: list[Endpoint] = field(default_factory=list, compare=False)

    @property
    def holes(self) -> int:
        """The length of its opening, if that ends in a parameter, which may be a prefix that was not read."""
        return len(segments(self.name)) if self.kind in ("unsure", "sure") and self.name.endswith("}") else 0

    @property
    def is_placed(self) -> bool:
        return self.kind == "sure" and not self.holes


class Mounts:
    def __init__(self, session: Session, prober: Prober, given_path: str) -> None:
        self._session = session
        self._prober = prober
        self._given_path = given_path
        self._base = ""
        self._redirected: list[str] = []
        self._found: dict[_Group, _Mount] = {}
        self._in_place: set[_Group] = set()
        self.notes: list[str] = []
        self.moved_apps: set[str] = set()

    async def settle(self, inventory: Inventory, base_url: str, identity: Identity) -> None:
        """Give the session its base URL, and `inventory` with every group at the path where it answers."""
        session = self._session
        self._inventory, self._identity = inventory, identity
        self._common_prefixes = common_prefixes(inventory)
        self._client_calls = [shape(each.path) for each in inventory.endpoints if each.kind == "client"]
        self._misses: Counter[_Mount] = Counter()
        if base_url != session.sender.origin + self._base:
            self._in_place.clear()
        self._base = base_url.removeprefix(session.sender.origin)
        self._routes = {shape(self._base + each.path) for each in inventory.endpoints if each.is_in_source}
        self._redirected = await self._redirected_prefixes()
        groups = _groups(inventory)
        for group in groups:
            if group not in {*self._found, *self._in_place} and (mount := await self._search(group)):
                self._found[group] = mount

        mounts = self._followers(groups) | self._found
        moves = [(group, mounts[group]) for group in groups if group in mounts]
        inside = [move for move in moves if self._is_inside(move[1].path(move[0].endpoints[0]))]
        outside = sum(len(group.endpoints) for group, mount in moves if (group, mount) not in inside)
        keeps_base = outside < LEAST_SHARE_OUTSIDE * len(inventory.endpoints) or not outside
        moves, base = (inside, self._base) if keeps_base else (moves, "")
        self.notes = _notes(moves)
        self.moved_apps = {each.app for group, _ in moves for each in group.endpoints}
        session.base_url = session.sender.origin + base
        endpoints = inventory.endpoints
        if moves:
            paths = {id(each): mount.path(each) for group, mount in moves for each in group.endpoints}
            moved = [_moved(each, paths.get(id(each), self._base + each.path).removeprefix(base)) for each in endpoints]
            endpoints = without_duplicates(moved)
        # A miss that gives a route as an example of an unknown prefix is settled with that route.
        settled = [*(group for group, _ in moves), *(group for group in groups if group in self._in_place)]
        keys = [f" {each.key} " for group in settled for each in group.endpoints]
        misses = [miss for miss in inventory.misses if not any(key in miss for key in keys)]
        if moves or misses != inventory.misses:
            session.use(replace(inventory, endpoints=endpoints, misses=misses))

    async def serves(self, spec: Inventory) -> bool:
        """Whether the server has a spec's operations, under any prefix. It is asked as by the last `settle`."""
        group = _Group("", "spec", spec.endpoints)
        self._inventory = replace(self._inventory, base_paths=[*spec.base_paths, *self._inventory.base_paths])
        probes = self._probes(group)
        for mount in dict.fromkeys([_Mount(0, self._base), *self._candidates(group)]):
            if await self._is_mount(mount, probes):
                return True
        return False

    async def _redirected_prefixes(self) -> list[str]:
        """A server that sends `/` on to `/en/` may do the same with other routes."""
        homes = [each for each in self._inventory.endpoints if each.key in ("GET /", "ANY /") and each.is_in_source]
        prefixes = [self._redirects_under(await self._ask(home, f"{self._base}/")) for home in homes[:1]]
        return list(filter(None, prefixes))

    def _redirects_under(self, answer: Answer) -> str:
        """The prefix, if it redirects to the same path under one."""
        path, target = (urlsplit(url).path.removeprefix(self._base) for url in (answer.url, next_url(answer)))
        return target.removesuffix(path) if target.endswith(path) and target != path else ""

    def _followers(self, groups: list[_Group]) -> dict[_Group, _Mount]:
        """Groups with no GET to probe go where most others of their kind turned out to be."""
        followers: dict[_Group, _Mount] = {}
        for kind in ("unsure", "sure"):
            peers = [each for each in groups if each.kind == kind and not (each.holes or api_prefix(f"{each.name}/"))]
            probed = [each for each in peers if self._probes(each)]
            for mount, count in Counter(map(self._found.get, probed)).most_common(1):
                if mount and count > max(len(probed) / 2, 1):
                    followers |= {each: mount for each in peers if each not in probed}
        return followers

    async def _search(self, group: _Group) -> _Mount | None:
        here = _Mount(0, self._base)
        probes = self._probes(group)
        others = [each for each in self._candidates(group) if probes and each.path(probes[0]) != here.path(probes[0])]
        if not others or await self._may_be_there(probes, here, group):
            return None
        for mount in others:
            # Routers that are switched off would each cost a round of all the usual prefixes.
            is_spent = self._misses[mount] >= MAX_MISSES_OF_MOUNT and mount not in self._found.values()
            if is_spent and not self._is_indicated(group, mount):
                continue
            if await self._is_mount(mount, probes):
                return mount
            self._misses[mount] += 1
        return None

    def _is_indicated(self, group: _Group, mount: _Mount) -> bool:
        return group.kind in ("spec", "open") or mount.prefix.endswith(tuple(_called_under(group, self._client_calls)))

    async def _is_mount(self, mount: _Mount, probes: list[Endpoint]) -> bool:
        hits, needed = 0, (len(probes) + 1) // 2
        for at, probe in enumerate(probes):
            if hits + len(probes) - at < needed or len(self._prober.answers) >= MAX_REQUESTS:
                break
            # Another route of the source answers for itself, and shows nothing of this one.
            is_another = probe.is_in_source and shape(mount.path(probe)) in self._routes
            hits += not is_another and await self._is_route(probe, mount)
            if hits == needed:
                return True
        return False

    def _probes(self, group: _Group) -> list[Endpoint]:
        reads = [each for each in group.endpoints if self._can_probe(each, group.holes)]
        return spread(sorted(reads, key=lambda each: each.guard.access != "public"), MAX_PROBES_OF_GROUP)

    def _can_probe(self, endpoint: Endpoint, holes: int) -> bool:
        rest = segments(endpoint.path)[holes:]
        is_plain = bool(rest) and "{" not in "".join(rest) and endpoint.method in ("GET", "ANY")
        gate = self._session.gate
        # A switch may open a GET that writes, but not to a probe.
        return is_plain and gate.impact(endpoint, "GET").kind == "read" and not gate.forbids(endpoint, "GET")

    def _candidates(self, group: _Group) -> list[_Mount]:
        inventory, first = self._inventory, group.endpoints[0]
        own = map(tidy, inventory.prefix_candidates.get(first.open_prefix, []))
        relative = [*own, *self._redirected, *declared_prefixes(inventory), *_called_under(group, self._client_calls)]
        opening = api_prefix(first.path)
        if not opening:
            relative += [*self._common_prefixes, *(() if group.is_placed else USUAL_PREFIXES)]
        found = Counter(mount.prefix for other, mount in self._found.items() if other.kind == group.kind != "spec")
        prefixes = [prefix for prefix, _ in found.most_common(2)]
        prefixes += [*(self._base + prefix for prefix in relative), self._given_path, *relative, self._base, ""]
        # The prefix that it has may be the wrong one: a setting's default, or what a spec was aligned with.
        folders = [dirname(shape(each.path)) for each in group.endpoints]
        doubtful = commonpath(folders) if group.kind == "spec" else opening
        depths = [group.holes] if group.holes else range(len(segments(doubtful)) + 1)
        mounts = [_Mount(depth, prefix) for depth in depths for prefix in dict.fromkeys(prefixes)]
        # Without its `/api`, a route may well be a page of the same name.
        return [mount for mount in mounts if mount.prefix != self._base or not mount.dropped or not opening]

    async def _may_be_there(self, probes: list[Endpoint], here: _Mount, group: _Group) -> bool:
        """Where the source is plain about a path, only a 404 makes it worth looking elsewhere."""
        for probe in probes:
            answer = await self._ask(probe, here.path(probe))
            if self._redirects_under(answer):
                return False
            if await self._is_route(probe, here):
                self._in_place.add(group)
                return True
            if answer.meaning in INCONCLUSIVE or (answer.meaning == "refused" and group.is_placed):
                return True
        return False

    async def _is_route(self, probe: Endpoint, mount: _Mount) -> bool:
        """It is answered unlike a made-up name in the same place."""
        path = mount.path(probe)
        answer = await self._ask(probe, path)
        if answer.meaning in INCONCLUSIVE or answer.status == 404 or answer.unknown_route:
            return False
        folder, _, _ = path.rstrip("/").rpartition("/")
        made_up = f"{folder}/no-such-route" + "/" * path.endswith("/")
        control = await self._ask(Endpoint(method="GET", path=made_up), made_up)
        return control.meaning not in INCONCLUSIVE and not is_among(answer, {fingerprint(control)})

    async def _ask(self, probe: Endpoint, path: str) -> Answer:
        """Under the base URL where it can be, so that the gate sees which known routes the path fits."""
        base = self._base if self._is_inside(path) else ""
        return await self._prober.ask(
            self._session.sender.origin + base, _moved(probe, path.removeprefix(base)), self._identity
        )

    def _is_inside(self, path: str) -> bool:
        return path.startswith(f"{self._base}/")


def _groups(inventory: Inventory) -> list[_Group]:
    """Largest first. Beside a server's routes, a client's calls are left as they are: one that misses is a finding."""
    served = [each for each in inventory.endpoints if each.is_in_source]
    members: dict[_Group, list[Endpoint]] = defaultdict(list)
    for each in inventory.endpoints:
        if "source" not in each.origins:
            members[_Group(each.file, "spec")].append(each)
        elif each.kind == "server" or not served:
            by_opening = _Group(_opening(each.path), "unsure" if each.confidence == "low" else "sure")
            members[_Group(each.open_prefix, "open") if each.open_prefix else by_opening].append(each)
    groups = [_Group(group.name, group.kind, endpoints) for group, endpoints in members.items()]
    return sorted(groups, key=lambda group: -len(group.endpoints))


def _opening(path: str) -> str:
    """`/api/v1`, `/orders`, or `/api/{version}`."""
    parts, length = segments(path), len(segments(api_prefix(path)))
    while length < len(parts) - 1 and "{" in parts[length]:
        length += 1
    return tidy("/".join(parts[: length or 1]))


def _called_under(group: _Group, calls: list[str]) -> list[str]:
    """The prefixes with which the project's clients call these routes."""
    tails = tuple(tidy("/".join(segments(shape(each.path))[group.holes :])) for each in group.endpoints)
    tails = tuple(tail for tail in tails if tail.strip("/{}"))
    prefixes = (
        call.removesuffix(tail) for call in calls if call.endswith(tails) for tail in tails if call.endswith(tail)
    )
    return sorted({prefix for prefix in prefixes if prefix and "{" not in prefix})[:2]


def _moved(endpoint: Endpoint, path: str) -> Endpoint:
    if path == endpoint.path:
        return endpoint
    names = parameter_names(path)
    parameters = [each for each in endpoint.parameters if each.location != "path" or each.name in names]
    return replace(endpoint, path=path, declared_path=endpoint.path, parameters=parameters, open_prefix="")


def _notes(moves: list[tuple[_Group, _Mount]]) -> list[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for group, mount in moves:
        dropped = tidy("/".join(segments(group.endpoints[0].path)[: mount.dropped]))
        names[(mount.prefix or "/") + (dropped and f", in place of {dropped}")].append(group.name)
    return [f"The routes of {', '.join(groups)} answer under {place}." for place, groups in names.items()]
