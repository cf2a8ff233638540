"""Guards that are read from rules, any one of which may be the one that applies."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from detectors.engine.call import SourceLocation
from detectors.model import Guard
from detectors.routing.routers import Middleware

DEMANDING = ("signed-in", "roles")


def any_of(guards: Sequence[Guard]) -> Guard:
    """What a caller needs when passing one of these is enough."""
    first = guards[0]
    kinds = {one.access for one in guards}
    roles = list(dict.fromkeys(role for one in guards for role in one.roles))
    permissions = list(dict.fromkeys(name for one in guards for name in one.permissions))
    if len(kinds) == 1:
        return replace(first, roles=roles, permissions=permissions)
    access = "signed-in" if kinds.issubset(DEMANDING) else "unknown"
    return replace(first, access=access, roles=[], permissions=roles + permissions)


def written(guard: Guard, evidence: str, place: SourceLocation) -> Guard:
    return replace(guard, evidence=evidence, file=place.file, line=place.line)


def as_middleware(guards: Iterable[Guard], place: SourceLocation) -> list[Middleware]:
    return [Middleware(None, place, guard) for guard in guards if guard.access != "unknown" or guard.permissions]
