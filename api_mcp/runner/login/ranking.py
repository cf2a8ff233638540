"""Tells which of a project's routes are logins, and which is the likeliest. A read-only run posts to no other."""

import re
from enum import IntEnum

from api_mcp.cases.schemas import resolve, writable_fields
from api_mcp.paths import parameter_names, segments
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.gate.naming import names_a_login
from api_mcp.runner.login.bodies import asks_for_password, asks_for_user
from api_mcp.words import noun, squashed, words
from detectors.model import Endpoint, Inventory

_OTHER_BUSINESS = (
    said.REGISTERING
    | said.SIGNING_OUT
    | said.CHANGING
    | said.UPDATING
    | said.SECOND_FACTOR
    | {"forgot", "verify", "callback", "invite", "blacklist", "introspect", "magic", "validate", "setup", "join"}
)
_USUAL_SEGMENT = re.compile(r"api|rest|v\d+|user|account|session|token|oauth2|local|email|password|create")
_SIGN_UP_FIELD = re.compile(r"(first|last|full|display)name|.*(confirm|repeat).*|password2")
_ASKS_WHO = 2
_PER_UNUSUAL_SEGMENT = 3


class _Sign(IntEnum):
    """Why a route is taken for a login. The value is how much that counts."""

    NONE = 0
    NAMED_LIKE_A_SESSION = 4
    NAMED_LIKE_A_LOGIN = 6
    NAMED_A_LOGIN = 9
    PASSWORD_NEAR_SESSIONS = 10
    PASSWORD_AT_A_LOGIN = 14


def likely_logins(posts: list[Endpoint], inventory: Inventory, role: str) -> list[Endpoint]:
    signs = [(endpoint, sign) for endpoint in posts if (sign := _sign(endpoint, inventory))]
    sure = [endpoint.path for endpoint, sign in signs if sign == _Sign.PASSWORD_AT_A_LOGIN]
    # Beside `/auth/login`, `/auth/local` takes a password in order to make an account.
    signs = [
        (endpoint, sign)
        for endpoint, sign in signs
        if sign != _Sign.PASSWORD_NEAR_SESSIONS or not _has_neighbour(endpoint.path, sure)
    ]
    scored = [(_score(endpoint, sign, inventory, role), endpoint) for endpoint, sign in signs]
    scored.sort(key=lambda pair: (-pair[0], len(pair[1].path)))
    return [endpoint for _, endpoint in scored]


def _has_neighbour(path: str, others: list[str]) -> bool:
    folder = segments(path)[:-1]
    return any(segments(other)[: len(folder)] == folder for other in others)


def _sign(endpoint: Endpoint, inventory: Inventory) -> _Sign:
    parts = segments(endpoint.path)
    terms = {*words(endpoint.path), *map(squashed, parts), *map(noun, parts)}
    if not parts or parameter_names(endpoint.path) or terms & _OTHER_BUSINESS:
        return _Sign.NONE
    schema = endpoint.body.schema if endpoint.body else {}
    if asks_for_password(schema, inventory.definitions):
        return _sign_with_password(endpoint, terms, list(writable_fields(schema, inventory.definitions)))
    if resolve(schema, inventory.definitions).get("required"):
        return _Sign.NONE  # it takes something other than a password
    if "password" in terms and not terms & said.SIGNING_IN:
        return _Sign.NONE  # `/password/token` sends a mail
    last = parts[-1]
    if names_a_login(last) or (squashed(last) == "create" and "jwt" in terms):
        return _Sign.NAMED_A_LOGIN if terms & said.SIGNING_IN else _Sign.NAMED_LIKE_A_LOGIN
    # `/sessions` and `/tokens` are ordinary resources if they can be listed.
    is_session = noun(last) in ("session", "token")
    if is_session and not any(other.key == f"GET {endpoint.path}" for other in inventory.endpoints):
        return _Sign.NAMED_LIKE_A_SESSION
    return _Sign.NONE


def _sign_with_password(endpoint: Endpoint, terms: set[str], fields: list[str]) -> _Sign:
    """Making an account takes a password too."""
    last = segments(endpoint.path)[-1]
    if names_a_login(last) or terms & said.SIGNING_IN:
        return _Sign.PASSWORD_AT_A_LOGIN
    if any(_SIGN_UP_FIELD.fullmatch(squashed(name)) for name in fields):
        return _Sign.NONE
    if names_a_login(endpoint.handler):
        return _Sign.PASSWORD_AT_A_LOGIN
    makes_account = noun(last) in ("user", "password", "account") or (terms & said.CREATING and len(words(last)) > 1)
    return _Sign.PASSWORD_NEAR_SESSIONS if terms & said.SESSION and not makes_account else _Sign.NONE


def _score(endpoint: Endpoint, sign: _Sign, inventory: Inventory, role: str) -> int:
    """A word such as `admin` or `ldap` marks a side door, unless it names the role."""
    role_words = set(words(role))
    parts = segments(endpoint.path)
    for_the_role = [part for part in parts if noun(part) in role_words or not role_words.isdisjoint(words(part))]
    unusual = [part for part in parts if not (_USUAL_SEGMENT.fullmatch(noun(part)) or names_a_login(part))]
    asks_who = endpoint.body is not None and asks_for_user(endpoint.body.schema, inventory.definitions)
    side_doors = set(unusual) - set(for_the_role)
    return sign + _ASKS_WHO * asks_who + bool(for_the_role) - _PER_UNUSUAL_SEGMENT * len(side_doors)
