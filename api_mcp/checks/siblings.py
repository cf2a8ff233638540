"""Groups the endpoints that ought to be guarded alike."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from api_mcp.checks.names import is_about_the_caller, is_public_by_custom, is_read, own_segments
from detectors.model import Endpoint

_Group = tuple[str, bool, tuple[str, ...]]

_AGREEMENT = 2 / 3


def _groups(endpoint: Endpoint) -> list[_Group]:
    """One group per leading part of the path. Reads and writes stay apart: a catalogue is open to read only."""
    parts = tuple("{}" if "{" in part else part for part in own_segments(endpoint.path))
    return [(endpoint.app, is_read(endpoint), parts[:depth]) for depth in range(1, len(parts) + 1)]


class Siblings:
    """Tells which endpoints lack a protection that the others under the same path have."""

    def __init__(self, endpoints: Iterable[Endpoint], is_protected: Callable[[Endpoint], bool]) -> None:
        self._protected: dict[_Group, list[Endpoint]] = defaultdict(list)
        self._open: dict[_Group, int] = defaultdict(int)
        self._alike_in_path: dict[_Group, list[bool]] = defaultdict(list)
        """For the endpoints with just this path, whether each is protected."""
        for endpoint in endpoints:
            for group in _groups(endpoint)[-1:]:
                self._alike_in_path[group].append(is_protected(endpoint))
            if is_protected(endpoint):
                for group in _groups(endpoint):
                    self._protected[group].append(endpoint)
            elif self._can_be_an_oversight(endpoint):
                for group in _groups(endpoint):
                    self._open[group] += 1

    @staticmethod
    def _can_be_an_oversight(endpoint: Endpoint) -> bool:
        return not is_public_by_custom(endpoint.path) and not is_about_the_caller(endpoint.path)

    def protected_sibling(self, endpoint: Endpoint, least: int = 1) -> Endpoint | None:
        """For an endpoint without the protection: a sibling that has it, if most of them do."""
        if not self._can_be_an_oversight(endpoint):
            return None
        groups = _groups(endpoint)
        if len(groups) > 1 and self._is_open_by_agreement(groups[-1]):
            groups.pop()
        for depth, group in enumerate(groups):
            protected = self._protected.get(group, [])
            others = len(protected) + max(self._open.get(group, 0) - 1, 0)
            if len(protected) >= (least if depth == 0 else 2) and len(protected) >= others * _AGREEMENT:
                return protected[0]
        return None

    def _is_open_by_agreement(self, group: _Group) -> bool:
        """Owners may edit and delete `/pets/{id}`, though only staff add to `/pets/{id}/notes`."""
        protected = self._alike_in_path.get(group, [])
        return len(protected) > 1 and not any(protected)
