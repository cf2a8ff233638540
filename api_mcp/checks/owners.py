"""Which fields of a record name its owner, others who have a part in it, and its team or tenant."""

import re
from typing import Any

from api_mcp.checks.bodies import Row
from api_mcp.words import snake

IDENTIFIERS = frozenset({
    "id", "uuid", "sub", "uid", "user_id", "nameid", "identity", "username", "user_name", "preferred_username",
    "login", "email", "user",
})  # fmt: skip
_OWNER_FIELD = re.compile(
    r"(owner|user|author|creator|customer|buyer|patient|student|member|employee|requester|sender|holder|uploader"
    r"|submitter|payer|borrower|seller"
    r"|(owned|created?|uploaded|submitted|requested|booked|posted)_(by|user|uid)"
    r"|user_(created|uploaded|submitted))"
    r"(_user)?(_(id|uuid|name|username|email))?|username|uid"
)
_INVOLVED = re.compile(
    r"owner|user|author|_by|assign|member|shared|participant|collaborator|recipient|receiver|sender|watcher|viewer"
    r"|editor|reader|attendee|guest|doctor|teacher|manager|agent|seller|buyer|customer|patient|student|(^|_)to(_|$)"
)
TENANTS = ("org", "organization", "organisation", "tenant", "company", "workspace")
_GROUP_FIELD = re.compile(rf"({'|'.join(TENANTS)}|team|group|household|department)(_id)?")

Group = tuple[str, str]
"""Its kind and its ID, as in `("team", "7")`."""


def is_owner_field(name: str, role: str = "") -> bool:
    """To a user whose role is `pupil`, so is `pupil_id`."""
    stem, _, key = snake(name).rpartition("_")
    return bool(_OWNER_FIELD.fullmatch(snake(name)) or (role and stem == snake(role) and key in ("id", "uuid")))


def owners_of(record: Row, role: str = "") -> list[Any]:
    found = []
    for name, value in record.items():
        if is_owner_field(name, role):
            inner = value if isinstance(value, dict) else {"id": value}
            found += [item for key, item in inner.items() if snake(key) in IDENTIFIERS and is_identifier(item)]
    return found


def involves_someone(at: str) -> bool:
    """`at` is a value's dotted place, such as `assignees.id`."""
    *outer, last = map(snake, at.split("."))
    if "count" in last.split("_"):
        return False
    return bool(_INVOLVED.search(last) or (last in IDENTIFIERS and outer and _INVOLVED.search(outer[-1])))


def groups_of(record: Row) -> set[Group]:
    return {
        (match[1], str(value).lower())
        for name, value in record.items()
        if is_identifier(value) and (match := _GROUP_FIELD.fullmatch(snake(name)))
    }


def is_identifier(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def tenants_apart(own: set[Group], other: set[Group]) -> set[Group]:
    """The other tenants, if both sides name theirs and have no group in common."""
    kinds = {kind for kind, _ in own if kind in TENANTS}
    return set() if own & other else {(kind, key) for kind, key in other if kind in kinds}
