"""Finds the endpoints that ought to be guarded alike: those that share a resource or a router."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from api_mcp.knowledge.access import is_read
from api_mcp.knowledge.resources import own_segments
from api_mcp.model.run import ANONYMOUS
from api_mcp.paths import shape
from detectors.model import Endpoint

_AGREEMENT = 2 / 3


class _Group(NamedTuple):
    """Reads and writes stay apart, since a catalogue is open to read only."""

    app: str
    is_read: bool
    router: str | None
    """None for a resource, whose routes may be declared anywhere."""
    prefix: tuple[str, ...]


@lru_cache(maxsize=65536)
def _parts(path: str) -> tuple[str, ...]:
    return tuple("{}" if "{" in part else part for part in own_segments(shape(path)))


class Neighbours:
    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        paths = (_parts(endpoint.path) for endpoint in endpoints)
        self._collections = {parts[:depth] for parts in paths for depth, part in enumerate(parts) if part == "{}"}
        self._members: dict[_Group, list[Endpoint]] = defaultdict(list)
        self._counts: dict[tuple[_Group, str], tuple[list[Endpoint], int]] = {}
        for endpoint in endpoints:
            for group in self._groups(endpoint):
                self._members[group].append(endpoint)

    def of(self, endpoint: Endpoint) -> list[Endpoint]:
        """Nearest first."""
        found = {each.key: each for group in self._groups(endpoint) for each in self._members[group]}
        return [each for each in found.values() if each.key != endpoint.key]

    def refusing(
        self, endpoint: Endpoint, role: str, refuses: Callable[[Endpoint, str], bool | None], least: int
    ) -> Endpoint | None:
        """A neighbour that refuses the role, if most do and at least `least`. `refuses` gives None for no opinion."""
        groups = self._groups(endpoint)
        # Owners may edit and delete `/pets/{id}`, though only staff add to `/pets/{id}/notes`.
        beside = [each for each in self._members[groups[0]] if _parts(each.path) == _parts(endpoint.path)]
        if len(beside) > 1 and not any(refuses(each, role) for each in beside):
            groups = [group for group in groups if group.prefix != _parts(endpoint.path)]
        if role == ANONYMOUS and is_read(endpoint):
            # An app's main router has public pages beside private ones.
            groups = [group for group in groups if group.prefix]
        for group in groups:
            if (group, role) not in self._counts:
                opinions = [(each, refuses(each, role)) for each in self._members[group]]
                self._counts[group, role] = (
                    [each for each, opinion in opinions if opinion],
                    sum(opinion is False for _, opinion in opinions),
                )
            closed, open_ = self._counts[group, role]
            others = len(closed) + open_ - (refuses(endpoint, role) is False)
            # It is common that only an administrator deletes what anyone may add or edit.
            is_evidence = (
                role == ANONYMOUS or endpoint.method == "DELETE" or any(each.method != "DELETE" for each in closed)
            )
            if is_evidence and len(closed) >= max(least, _fewest(group), others * _AGREEMENT):
                return closed[0]
        return None

    def _groups(self, endpoint: Endpoint) -> list[_Group]:
        """Its resource, and then each leading part of its path within its router."""
        parts, reads = _parts(endpoint.path), is_read(endpoint)
        prefixes = [parts[:depth] for depth in range(len(parts), 0, -1)]
        resource = next((prefix for prefix in prefixes if prefix in self._collections), parts)
        # Where the scan does not tell routers apart, a file stands in for one, but only under a shared prefix.
        router, whole = (endpoint.router, [()]) if endpoint.router else (endpoint.file, [])
        return [
            _Group(endpoint.app, reads, None, resource),
            *(_Group(endpoint.app, reads, router, prefix) for prefix in (*prefixes, *whole)),
        ]


def _fewest(group: _Group) -> int:
    """The less of the path they share, the more neighbours must agree."""
    if group.router is None or len(group.prefix) == 1:
        return 1
    return 2 if group.prefix else 3
