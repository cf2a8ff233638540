"""What limited the checks, and what else in the matrix deserves a look."""

from collections import Counter
from collections.abc import Iterator

from api_mcp.checks.facts import Facts
from api_mcp.lexicon.roles import is_ordinary, standing
from api_mcp.model.run import ANONYMOUS, AccessRow, Finding
from api_mcp.paths import matches_pattern
from api_mcp.words import some


def notes_on(facts: Facts, matrix: list[AccessRow], findings: list[Finding]) -> list[str]:
    return [
        *_second_user(facts),
        *_roles_without_login(facts),
        *_refused_though_permitted(matrix),
        *_unused_settings(facts, findings),
    ]


def _second_user(facts: Facts) -> Iterator[str]:
    users = Counter(identity.role for identity in facts.ordinary_users())
    if users and max(users.values()) == 1 and any(read.request.path_values for read in facts.reads):
        role = next((role for role in users if is_ordinary(role)), list(users)[-1])
        yield f"Give a second user of the role {role}, to check whether one such user can get at another's objects."


def _roles_without_login(facts: Facts) -> Iterator[str]:
    held = {name for identity in facts.identities for name in (identity.role, *facts.callers[identity].roles)}
    guards = {tuple(endpoint.guard.roles) for endpoint in facts.endpoints if endpoint.guard.roles}
    unmet = [roles for roles in guards if all(standing(name, roles) in ("below", "unrelated") for name in held)]
    if unmet and held:
        names = sorted({name for roles in unmet for name in roles})
        yield f"No login has a role that these guards ask for: {some(names)}. Add one, named as in the code."


def _refused_though_permitted(matrix: list[AccessRow]) -> Iterator[str]:
    refused = [
        f"{row.method} {row.path} ({name})"
        for row in matrix
        for name, cell in row.cells.items()
        if cell.expected == "allowed" and cell.observed == "denied" and name != ANONYMOUS
    ]
    if refused:
        yield f"Refused although the guard or the config permits it: {some(refused)}. See the access matrix."


def _unused_settings(facts: Facts, findings: list[Finding]) -> Iterator[str]:
    settings, endpoints = facts.settings, facts.inventory.endpoints
    idle = [
        pattern
        for pattern in settings.access
        if not any(matches_pattern(pattern, endpoint.method, endpoint.path) for endpoint in endpoints)
    ]
    if idle:
        yield f"No endpoint matches these keys of `access`: {some(idle)}."
    if gone := sorted({entry.id for entry in settings.accepted} - {finding.id for finding in findings}):
        yield f"Accepted in the config, but not seen in this run: {some(gone)}."
