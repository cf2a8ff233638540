"""Who each signed-in caller is to the server: their IDs, their account and the roles that it names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from api_mcp.json_values import fields, records
from api_mcp.knowledge.content import is_unique, looks_like_an_id
from api_mcp.knowledge.documents import Row, identifiers, is_key, record
from api_mcp.knowledge.hints import is_own_page
from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.knowledge.objects import objects_of, record_of, rows_of
from api_mcp.knowledge.resources import resource_of
from api_mcp.lexicon.users import ADMIN_FLAG, ROLE_FIELD, USER_KEY, USERS
from api_mcp.words import snake

_ROLE_NAME = re.compile(r"[^\W\d][^\d]{1,40}")
_MAX_ROWS = 500
_TOKEN_CLAIMS = ("iat", "exp", "nbf", "jti")


@dataclass
class Caller:
    ids: dict[str, Any] = field(default_factory=dict)
    """Their IDs, user names and e-mail addresses, by the field that held each."""
    account: Row = field(default_factory=dict)
    """All that the server showed of their account."""
    pages: list[Answer] = field(default_factory=list)
    """The answers that showed them their own account alone."""
    roles: list[str] = field(default_factory=list)

    def field_of(self, value: Any) -> str | None:
        """Which of the caller's IDs the value is, if any."""
        text = str(value).lower() if is_key(value) else None
        return next((name for name, own in self.ids.items() if str(own).lower() == text), None)

    def has_id(self, value: Any) -> bool:
        return self.field_of(value) is not None

    def learn(self, shown: Row, resource: str, *, is_an_account: bool = True) -> None:
        keys = [name for name in identifiers(shown, resource) if name in shown and is_an_account][:1]
        for name, value in shown.items():
            if is_key(value) and (USER_KEY.fullmatch(snake(name)) or (name in keys and looks_like_an_id(value))):
                self.ids.setdefault(name, value)
        self.account = shown | self.account
        self.roles = list(dict.fromkeys([*self.roles, *_roles_in(shown)]))


class Callers:
    def __init__(self, identities: Iterable[Identity], reads: Sequence[Answer]) -> None:
        self._callers = {identity: _from_login(identity) for identity in identities}
        self.resources = set(USERS)
        """What this API calls its users."""
        self._learn_own_pages([read for read in reads if not read.request.path_values and read.identity in self])
        by_resource: dict[str, list[Answer]] = defaultdict(list)
        for read in reads:
            by_resource[resource_of(read.request.endpoint.path)].append(read)
        for resource in sorted(by_resource, key=lambda each: each not in USERS):
            self._learn_accounts(resource, by_resource[resource])
        # What two callers have in common, such as a token's issuer, names neither.
        counts = Counter(text for caller in self._callers.values() for text in set(map(str, caller.ids.values())))
        for caller in self._callers.values():
            caller.ids = {name: value for name, value in caller.ids.items() if counts[str(value)] == 1}
        self._by_id = {
            str(value).lower(): identity
            for identity, caller in reversed(self._callers.items())
            for value in caller.ids.values()
        }

    def __contains__(self, identity: Identity) -> bool:
        return identity in self._callers

    def __getitem__(self, identity: Identity) -> Caller:
        """Nothing is known of the anonymous caller, nor of a user that the run made."""
        return self._callers.get(identity) or Caller()

    def __iter__(self) -> Iterator[Identity]:
        return iter(self._callers)

    def who(self, value: Any) -> Identity | None:
        return self._by_id.get(str(value).lower()) if is_key(value) else None

    def matching_id(self, value: Any, identity: Identity) -> Any:
        """The identity's ID of the same kind as another caller's. None if the value is nobody's."""
        holder = self.who(value)
        own = self[identity].ids.get(self[holder].field_of(value) or "") if holder else None
        return int(str(own)) if isinstance(value, int) and str(own).isdecimal() else own

    def _learn_own_pages(self, reads: list[Answer]) -> None:
        """Finds routes such as `/me`, which show each caller one object whose key or login is theirs."""
        pages: dict[str, dict[Identity, Answer]] = defaultdict(dict)
        for read in reads:
            if rows_of(read) is None and record_of(read):
                pages[read.request.endpoint.path].setdefault(read.identity, read)
        for path in sorted(pages, key=lambda path: not is_own_page(path)):
            shown = pages[path]
            is_theirs = [self._is_account_of(identity, record_of(read), path) for identity, read in shown.items()]
            # `/space/current` is named like one, but shows several callers the same object.
            keys = [key for read in shown.values() for key in [*identifiers(record_of(read), "user").values()][:1]]
            is_named_so = is_own_page(path) and len(set(keys)) == len(keys)
            for identity, read in shown.items() if is_named_so or all(is_theirs) else ():
                self[identity].learn(record_of(read), "user")
                self[identity].pages.append(read)

    def _is_account_of(self, identity: Identity, shown: Row, path: str) -> bool:
        """A note may hold its author's login, but its key is not the author's ID."""
        caller = self[identity]
        names = [value for value in shown.values() if caller.has_id(value) and not _is_number(value)]
        key = next(iter(identifiers(shown, resource_of(path)).values()), None)
        if caller.has_id(key):
            return is_unique(key) or any(str(name) != key for name in names)
        knows_no_id = not any(looks_like_an_id(own) for own in caller.ids.values() if own != identity.username)
        return bool(names) and (resource_of(path) in self.resources or (knows_no_id and not caller.pages))

    def _learn_accounts(self, resource: str, reads: list[Answer]) -> None:
        found = [each for read in reads for each in self._likely_accounts(resource, read)]
        # Note 2 may be by user 2 and show their login. But then another field holds the same key, in every such note.
        repeats = [{name for name, value in row.items() if str(value) == key} for _, row, key in found]
        is_by_chance = found and all(_is_number(key) for *_, key in found) and len(set.intersection(*repeats)) > 1
        for caller, row, _ in found if resource in USERS or not is_by_chance else ():
            caller.learn(row, resource)
            self.resources.add(resource)

    def _likely_accounts(self, resource: str, read: Answer) -> Iterator[tuple[Caller, Row, str | None]]:
        """Each with its key."""
        path = read.request.endpoint.path
        for row in objects_of(read)[:_MAX_ROWS]:
            key = next(iter(identifiers(row, resource).values()), None)
            for identity, caller in self._callers.items():
                is_keyed = caller.has_id(key)
                if resource in USERS:
                    is_theirs = is_keyed or self._is_account_of(identity, row, path)
                else:
                    is_alike = is_keyed and (is_unique(key) or _agrees(row, caller.account))
                    is_theirs = is_alike and self._is_account_of(identity, row, path)
                if is_theirs:
                    yield caller, row, key


def _from_login(identity: Identity) -> Caller:
    caller = Caller({"username": identity.username} if identity.username else {})
    account = next((each for each in records(identity.profile) if any(map(caller.has_id, each.values()))), None)
    # Without the login in it, the answer or the token is no account, and its first field no key.
    for shown in (account or record(identity.profile, "user"), identity.claims):
        credentials = (identity.token, *identity.cookies.values())
        kept = {name: value for name, value in shown.items() if value not in credentials and name not in _TOKEN_CLAIMS}
        caller.learn(kept, "user", is_an_account=shown is account)
    return caller


def _is_number(value: Any) -> bool:
    return str(value).isdecimal()


def _agrees(row: Row, account: Row) -> bool:
    """Whether the row has some text of the account's under the same name."""
    return any(
        isinstance(value, str) and not _is_number(value) and account.get(name) == value for name, value in row.items()
    )


def _roles_in(shown: Row) -> Iterator[str]:
    for at, value in fields(shown):
        name = snake(re.sub(r"\.(name|authority)$", "", at).rpartition(".")[2])
        if value is True and (flag := ADMIN_FLAG.fullmatch(name)) and at.count(".") <= 1:
            yield from ("admin", flag["role"])
        elif (
            isinstance(value, str)
            and ROLE_FIELD.fullmatch(name)
            and name != "permissions"
            and _ROLE_NAME.fullmatch(value)
        ):
            yield value
