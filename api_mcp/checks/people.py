"""What the server calls each signed-in user, and so whose an object is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from api_mcp.checks.bodies import Row, fields, records, unwrap
from api_mcp.checks.names import fixed_segments, noun_of, snake
from api_mcp.runner.attempts import Attempt
from api_mcp.runner.messages import Identity

PERSON_NOUNS = frozenset({"user", "people", "person"})
OWNER_FIELD = re.compile(
    r"(owner|owned_by|user|author|creator|created_by|user_created|uploaded_by|customer|buyer|patient|student|member"
    r"|employee|requester|sender|holder)(_user)?(_(id|uuid|name|username|email))?|username|uid"
)
_INVOLVED = re.compile(
    r"owner|user|author|_by|assign|member|shared|participant|collaborator|recipient|receiver|sender|watcher|viewer"
    r"|editor|reader|attendee|guest|doctor|teacher|manager|agent|seller|buyer|customer|patient|student|(^|_)to(_|$)"
)
_GROUP_FIELD = re.compile(r"(team|org|organi[sz]ation|tenant|company|workspace|group|household|department)(_id)?")
_IDENTIFIERS = frozenset({
    "id", "uuid", "sub", "uid", "user_id", "nameid", "identity", "username", "user_name", "preferred_username",
    "login", "email", "user",
})  # fmt: skip
_ROLE_FIELD = re.compile(r"(^|\.)(roles?|authorit(y|ies)|groups?|user_?type)(\.(name|authority))?$", re.I)
_ADMIN_FLAG = re.compile(r"(is_)?(admin|superuser|staff)|admin_access")
_ROLE_NAME = re.compile(r"[^\W\d][^\d]{1,40}")
_OWN_PAGES = frozenset({"me", "whoami", "profile", "account", "self", "current", "userinfo"})


@dataclass
class Person:
    identifiers: dict[str, Any] = field(default_factory=dict)
    """IDs, user names and e-mail addresses, by their text in lower case."""
    roles: list[str] = field(default_factory=list)
    groups: set[tuple[str, str]] = field(default_factory=set)

    def learn(self, record: Row) -> None:
        for name, value in record.items():
            if snake(name) in _IDENTIFIERS and _is_identifier(value):
                self.identifiers[_text(value)] = value
            elif _ADMIN_FLAG.fullmatch(snake(name)) and value is True:
                self.roles.append("admin")
        self.groups |= _groups_of(record)
        self.roles += [
            value
            for at, value in fields(record)
            if _ROLE_FIELD.search(at) and isinstance(value, str) and _ROLE_NAME.fullmatch(value)
        ]

    def is_called(self, value: Any) -> bool:
        return _is_identifier(value) and _text(value) in self.identifiers

    def owns(self, record: Row) -> bool:
        return any(self.is_called(value) for value in owners_of(record))

    def is_involved_in(self, body: Any) -> bool:
        """Whether the body names this person, as an owner, a member or an assignee."""
        return any(self.is_called(value) and _names_a_person(at) for at, value in fields(body))

    def shares_a_team_with(self, body: Any) -> bool:
        return any(self.groups & _groups_of(record) for record in records(body))

    def counterpart(self, value: Any) -> Any:
        """This person's identifier of the same kind as someone else's, or None."""
        alike = (known for text, known in self.identifiers.items() if _kind(text) == _kind(_text(value)))
        found = next(alike, None)
        if found is None:
            return None
        return int(found) if isinstance(value, int) else str(found)


def owners_of(record: Row) -> list[Any]:
    found = []
    for name, value in record.items():
        if OWNER_FIELD.fullmatch(snake(name)):
            inner = value if isinstance(value, dict) else {"id": value}
            found += [item for key, item in inner.items() if snake(key) in _IDENTIFIERS and _is_identifier(item)]
    return found


def learn_people(identities: Iterable[Identity], reads: Iterable[Attempt]) -> dict[Identity, Person]:
    """From tokens, login answers, `/me` pages and listings of users."""
    people = {identity: Person() for identity in identities}
    for identity, person in people.items():
        person.learn({"username": identity.username})
        for source in (identity.claims, identity.profile):
            person.learn(unwrap(source))
            if isinstance(source, dict):
                person.learn(source | unwrap(source.get("user")))
    by_login = {_text(identity.username): person for identity, person in people.items() if identity.username}
    for attempt in reads:
        path = attempt.endpoint.path
        if "{" not in path and _OWN_PAGES.intersection(fixed_segments(path)[-1:]) and attempt.identity in people:
            people[attempt.identity].learn(unwrap(attempt.answer.json))
        elif noun_of(path) in PERSON_NOUNS:
            for record in records(attempt.answer.json):
                for login in {_text(record.get(name)) for name in ("email", "username")} & by_login.keys():
                    by_login[login].learn(record)
    return people


def _names_a_person(at: str) -> bool:
    *outer, last = map(snake, at.split("."))
    if "count" in last.split("_"):
        return False
    return bool(_INVOLVED.search(last) or (last in _IDENTIFIERS and outer and _INVOLVED.search(outer[-1])))


def _groups_of(record: Row) -> set[tuple[str, str]]:
    return {
        (match[1], _text(value))
        for name, value in record.items()
        if _is_identifier(value) and (match := _GROUP_FIELD.fullmatch(snake(name)))
    }


def _is_identifier(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def _text(value: Any) -> str:
    return str(value).lower()


def _kind(text: str) -> str:
    if text.isascii() and text.isdigit():
        return "number"
    if "@" in text:
        return "email"
    return "opaque" if re.search(r"\d", text) and len(text) >= 16 else "name"
