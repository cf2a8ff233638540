"""Which of a project's routes are shown to be logins, or steps of one. A password is posted to no other."""

import re
from enum import IntEnum

from msgspec.structs import replace

from api_mcp.lexicon import logins as login_words
from api_mcp.lexicon.logins import USUAL_SEGMENT
from api_mcp.openapi.flatten import options_of, resolve, writable_fields
from api_mcp.paths import fill, fits_path, parameter_names, segments, shape
from api_mcp.runner.login import flows
from api_mcp.runner.login.browser import Form, Site
from api_mcp.runner.login.tokens import is_token_field
from api_mcp.words import noun, squashed, words
from detectors.model import Endpoint, Inventory, JsonSchema

_FRAMEWORK_PATHS = tuple(path.rstrip("/") for path in login_words.API_PATHS if len(segments(path)) > 1)
_PAIR = 2
"""A user and a password. A third text may be a new password, or a name to register."""
_ASKS_WHO = 2
_PER_UNUSUAL_SEGMENT = 3


class Evidence(IntEnum):
    """What shows a route to be a login. The value is how much that counts."""

    NONE = 0
    LAST_RESORT = 1
    """Its handler takes a password and only reads, or issues a credential and leaves some doubt."""
    SESSION_NAME = 4
    LOGIN_NAME = 9
    SPEC = 10
    CUSTOM = 14
    """It takes a password, at the address or under the name where frameworks and clients have their login."""
    HANDLER = 16
    RECORDING = 40


def logins(inventory: Inventory, role: str = "") -> list[Endpoint]:
    """Most likely first."""
    shown = [(each, evidence) for each in _posts(inventory) if (evidence := _evidence(each, inventory))]
    shown = [pair for pair in shown if pair[1] > Evidence.LAST_RESORT] or shown
    shown.sort(
        key=lambda pair: (-_score(pair[0], pair[1], inventory, role), len(pair[0].behavior.writes), len(pair[0].path))
    )
    return [endpoint for endpoint, _ in shown]


def is_login_form(form: Form, site: Site) -> bool:
    """For a form with one password field, to which strangers are led."""
    action = site.place(form.action)
    routes = site.routes_at(action.url)[:1]
    if any(route.path == login.path for route in routes for login in logins(site.inventory)):
        return True
    writes = (write for route in routes if not route.behavior.checks_password for write in route.behavior.writes)
    if any(write.kind == "adds" for write in writes) or _is_other_business(action.endpoint):
        return False
    texts = [name for name in form.text_fields if not flows.is_totp_field(name)]
    return len(texts) <= 1 or any(map(_says_login, segments(action.endpoint.path)))


def is_last_resort(route: Endpoint, inventory: Inventory) -> bool:
    return _evidence(route, inventory) == Evidence.LAST_RESORT


def guesses(inventory: Inventory) -> list[Endpoint]:
    """Routes that may take a password, and are neither shown to be a login nor shown to be none."""
    found = [
        each
        for each in _posts(inventory)
        if _may_take_password(each, inventory) and not _evidence(each, inventory) and not each.behavior.adds_user
    ]
    found.sort(key=lambda each: (not _takes_password(each, inventory), len(each.behavior.writes)))
    return sorted(found, key=lambda each: (_is_other_business(each), not each.behavior.issues_credential))


def second_factor(inventory: Inventory) -> Endpoint | None:
    steps = [
        each for each in _posts(inventory) if _terms(each) & login_words.SECOND_FACTOR and not _is_other_business(each)
    ]
    return min(steps, key=lambda endpoint: "login" not in endpoint.path, default=None)


def refresher(inventory: Inventory, login: Endpoint) -> Endpoint | None:
    """The route that takes a refresh token. `/feeds/refresh` is none."""

    def is_about_logins(route: Endpoint) -> bool:
        parent = shape(route.path).rpartition("/")[0]
        is_beside = (
            bool(parent) and f"{shape(login.path)}/".startswith(f"{parent}/") and _terms(route) & login_words.SESSIONS
        )
        return bool(route.behavior.issues_credential or is_beside or refresh_field(route, inventory))

    named = (
        each for each in _posts(inventory) if _terms(each) & login_words.REFRESHING and not _is_other_business(each)
    )
    return next(filter(is_about_logins, named), None)


def refresh_field(route: Endpoint, inventory: Inventory) -> str:
    names = writable_fields(_schema(route), inventory.definitions)
    return next((name for name in names if squashed(name) in ("refresh", "refreshtoken")), "")


def plain_reads(inventory: Inventory) -> list[Endpoint]:
    return [endpoint for endpoint in inventory.endpoints if endpoint.method == "GET" and "{" not in endpoint.path]


def _posts(inventory: Inventory) -> list[Endpoint]:
    """What a route's handler does also holds for a client's call to it."""
    posts = [_with_usual_values(each) for each in inventory.endpoints if each.method in ("POST", "ANY")]
    barred = {shape(each.path) for each in posts if _changes_accounts(each)}
    return [each for each in posts if segments(each.path) and "{" not in each.path and shape(each.path) not in barred]


def _changes_accounts(route: Endpoint) -> bool:
    """A login may add a user too, as from a directory. A sign-up checks no password, if all of it can be seen."""
    behavior = route.behavior
    return behavior.removes_user or (behavior.adds_user and not behavior.checks_password and behavior.read == "whole")


def _evidence(route: Endpoint, inventory: Inventory) -> Evidence:
    behavior, schema = route.behavior, _schema(route)
    if behavior.issues_credential and "recording" in route.origins:
        return Evidence.RECORDING
    takes_password = _takes_password(route, inventory)
    if not _may_take_password(route, inventory) and resolve(schema, inventory.definitions).get("required"):
        return Evidence.NONE
    kinds = {write.kind for write in behavior.writes if not write.only_with}
    # A login may store the token that it issues. So may a sign-up its user, but that checks no password.
    only_issues = behavior.issues_credential and kinds <= ({"adds"} if behavior.checks_password else set())
    if takes_password and only_issues and not behavior.adds_user:
        return Evidence.HANDLER
    if _is_other_business(route):
        return Evidence.NONE
    if named := _evidence_of_custom(route, inventory, takes_password):
        return named
    required = resolve(schema, inventory.definitions).get("required")
    needed = [name for name in _texts(route, inventory) if not required or name in required]
    if behavior.adds_user or not _may_take_password(route, inventory) or len(needed) > _PAIR:
        return Evidence.NONE
    if behavior.read == "none":
        return Evidence.SPEC if takes_password and _is_described_as_login(route, inventory) else Evidence.NONE
    only_reads = takes_password and _is_open(route) and behavior.read == "whole" and not kinds
    issues = behavior.issues_credential and (not kinds or (behavior.checks_password and "deletes" not in kinds))
    return Evidence.LAST_RESORT if only_reads or issues else Evidence.NONE


def _evidence_of_custom(route: Endpoint, inventory: Inventory, takes_password: bool) -> Evidence:
    """Only the route's own name counts: under `/auth` or `/login` there may be anything."""
    behavior, last = route.behavior, segments(route.path)[-1]
    if _says_login(last) or (takes_password and _says_login(re.split("[.#@:]", route.handler)[-1])):
        return Evidence.CUSTOM if takes_password else Evidence.LOGIN_NAME
    if behavior.writes and not (
        behavior.issues_credential or behavior.checks_password or _may_let_in(route, inventory)
    ):
        return Evidence.NONE
    # Strapi's login is `/auth/local`. Beside an `/auth/login`, that takes a password in order to make an account.
    is_frameworks = shape(route.path).endswith(_FRAMEWORK_PATHS) and not _is_beside_a_login(route, inventory)
    if not is_frameworks and noun(last) not in login_words.SESSIONS:
        return Evidence.NONE
    if takes_password:
        return Evidence.SESSION_NAME if behavior.adds_user else Evidence.CUSTOM
    if behavior.adds_user or (len(_texts(route, inventory)) == _PAIR and not behavior.issues_credential):
        return Evidence.NONE
    is_listed = noun(last) != squashed(last) and any(each.key == f"GET {route.path}" for each in inventory.endpoints)
    is_about_resets = "password" in _terms(route)
    return Evidence.NONE if is_listed or is_about_resets else Evidence.SESSION_NAME


def _may_let_in(route: Endpoint, inventory: Inventory) -> bool:
    """Anyone may start a session that only a user may end. A token or an account may come and go in the same way."""
    endings = (each for each in inventory.endpoints if each.key == f"DELETE {route.path}")
    is_a_session = noun(segments(route.path)[-1]) == "session" and route.behavior.read != "whole"
    return is_a_session and _is_open(route) and not all(map(_is_open, endings))


def _is_beside_a_login(route: Endpoint, inventory: Inventory) -> bool:
    folder = segments(route.path)[:-1]
    paths = (segments(each.path) for each in inventory.endpoints if each.method == "POST")
    return any(path[:-1] == folder and _says_login(path[-1]) for path in paths if path)


def _is_described_as_login(operation: Endpoint, inventory: Inventory) -> bool:
    """A sign-up may answer with a token too, but it has no wrong password to refuse."""
    answers = operation.responses
    fields = resolve(answers.get("200", {}), inventory.definitions).get("properties", {})
    return "401" in answers and "409" not in answers and any(map(is_token_field, fields))


def _takes_password(route: Endpoint, inventory: Inventory) -> bool:
    """A check in its handler counts unless its fields show no room for a user and a password."""
    schema = _schema(route)
    has_room = len(_texts(route, inventory)) >= _PAIR or not writable_fields(schema, inventory.definitions)
    return (route.behavior.checks_password and has_room) or flows.asks_for_password(schema, inventory.definitions)


def _may_take_password(route: Endpoint, inventory: Inventory) -> bool:
    """Also if it needs no login and takes two texts, whatever they are called."""
    return _takes_password(route, inventory) or (_is_open(route) and len(_texts(route, inventory)) == _PAIR)


def _is_open(route: Endpoint) -> bool:
    return route.guard.access in ("public", "unknown")


def _texts(route: Endpoint, inventory: Inventory) -> list[str]:
    return flows.text_fields(_schema(route), inventory.definitions)


def _schema(route: Endpoint) -> JsonSchema:
    return route.body.schema if route.body else {}


def _says_login(name: str) -> bool:
    """True of `sign-in` and `login_check`."""
    parts = words(name)
    return not login_words.SIGNING_IN.isdisjoint([*parts, squashed(name), "".join(parts[:2]), "".join(parts[-2:])])


def _terms(route: Endpoint) -> set[str]:
    return {*words(route.path), *map(noun, segments(route.path))}


def _is_other_business(route: Endpoint) -> bool:
    return bool(_terms(route) & login_words.OTHER_BUSINESS)


def _score(route: Endpoint, evidence: Evidence, inventory: Inventory, role: str) -> int:
    """A word such as `admin` or `ldap` marks a side door, unless it names the role."""
    role_words = set(words(role))
    parts = segments(route.path)
    for_the_role = {part for part in parts if noun(part) in role_words or not role_words.isdisjoint(words(part))}
    usual = {part for part in parts if USUAL_SEGMENT.fullmatch(noun(part)) or noun(part) in login_words.SESSIONS}
    side_doors = {part for part in parts if not _says_login(part)} - usual - for_the_role
    asks_who = flows.asks_for_user(_schema(route), inventory.definitions)
    return evidence + _ASKS_WHO * asks_who + bool(for_the_role) - _PER_UNUSUAL_SEGMENT * len(side_doors)


def _with_usual_values(endpoint: Endpoint) -> Endpoint:
    """`/v1/login` for `/v{version}/login`. A parameter with no likely value stays as it is."""
    values: dict[str, object] = {name: 1 for name in parameter_names(endpoint.path) if "version" in words(name)}
    for parameter in endpoint.parameters:
        declared = [parameter.schema["default"]] if "default" in parameter.schema else options_of(parameter.schema)
        if parameter.location == "path" and declared and fits_path(declared[0]):
            values[parameter.name] = declared[0]
    return replace(endpoint, path=fill(endpoint.path, values)) if values else endpoint
