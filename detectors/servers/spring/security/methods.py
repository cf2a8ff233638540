"""Method security, and the hierarchy of roles."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from detectors.engine.call import Annotation
from detectors.engine.declarations import named
from detectors.model import Guard
from detectors.project import SourceFile
from detectors.servers.annotated.access import written
from detectors.servers.spring.security.expressions import decision, from_expression, known_strings

FAMILIES = (("PreAuthorize",), ("Secured",), ("RolesAllowed", "PermitAll", "DenyAll"))
DECISIONS = {"Secured": "hasAnyAuthority", "RolesAllowed": "hasAnyRole", "PermitAll": "permitAll", "DenyAll": "denyAll"}
RANKING = re.compile(r"\w+(?: *> *\w+)+")
IMPLICATION = re.compile(r'role\("(\w+)"\)\s*\.implies\(([^)]*)\)')


def method_guards(levels: Iterable[list[Annotation]]) -> list[Guard]:
    """In each family, the nearest annotation overrides the others."""
    marks = [mark for level in levels for mark in level]
    nearest = [one for family in FAMILIES for one in named(marks, *family)[:1]]
    return [_guard(one) for one in nearest]


def _guard(mark: Annotation) -> Guard:
    texts = known_strings([mark.call.argument(None, "value"), *mark.call.arguments])
    guard = decision(DECISIONS[mark.name], texts) if mark.name in DECISIONS else from_expression("".join(texts))
    return written(guard, f"@{mark.name}({', '.join(texts)})".removesuffix("()"), mark.call.place)


def _ranked_pairs(source: str) -> Iterator[tuple[str, str]]:
    """Senior and junior, from `"ROLE_A > ROLE_B"` or from `role("A").implies("B")`."""
    for ranking in RANKING.findall(source.replace("\\n", "\n")):
        if "ROLE_" in ranking:
            yield from pairwise(re.split(" *> *", ranking))
    for senior, implied in IMPLICATION.findall(source):
        for junior in re.findall(r'"(\w+)"', implied):
            yield senior, junior


class Hierarchy:
    """A role that ranks above another passes its guards."""

    def __init__(self, files: list[SourceFile]) -> None:
        sources = [file.source.decode("utf-8", "replace") for file in files if b"RoleHierarchyImpl" in file.source]
        self._seniors: dict[str, list[str]] = {}
        for source in sources:
            for senior, junior in _ranked_pairs(source):
                self._seniors.setdefault(junior.removeprefix("ROLE_"), []).append(senior.removeprefix("ROLE_"))
        self._is_unreadable = bool(sources) and not self._seniors

    def applied(self, guard: Guard) -> Guard:
        if guard.roles and self._is_unreadable:
            return replace(guard, access="signed-in", roles=[], permissions=guard.roles)
        roles = list(guard.roles)
        for role in roles:
            roles += [senior for senior in self._seniors.get(role, ()) if senior not in roles]
        return replace(guard, roles=roles)
