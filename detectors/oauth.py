"""Finds the OAuth2 clients, token URLs and OpenID providers that a project's text names. No secret is recorded."""

import re
from collections.abc import Iterator

from detectors.model import Inventory, OAuthClient, SecurityScheme
from detectors.own_code import TEST_FILE
from detectors.project import Project
from detectors.searching import occurs

MAX_FOUND = 20
NEAR = 400
"""So many characters on either side of a grant may belong to the same request."""

_SETTINGS = (
    r".*\.(env|properties|ya?ml|toml|ini|html|min\.js)|.*\.env\..*|.*(settings|config|keycloak|realm|auth).*\.json"
)
_IS = r"""["']?\]?[ \t]*(?::[ \t]*\w+[ \t]*=|=>|[:=,]|to\b)[ \t]*"""
_GRANT = re.compile(rf"""(?:grant_type|grantType){_IS}["']?(password|client_credentials)\b""")
_CLIENT_ID = re.compile(rf"client[_-]?id{_IS}", re.IGNORECASE)
_SCOPE = re.compile(rf"\bscopes?{_IS}", re.IGNORECASE)
_QUOTED = re.compile(r"""["'`]([\w.:*@/ -]{1,100})["'`]""")
_BARE = re.compile(r"(?:\$\{\w+:-?)?([\w.:*@/-]{1,100})")
_TOKEN_URL = re.compile(r"""["'`}]((?:https?://[\w.:-]+)?[\w./-]*/(?:access_)?token/?)["'`?]""")
_ISSUER = re.compile(r"""https?://[\w.:-]+(?:/[\w.-]+)*?(?:/realms/[\w.-]+|(?=/\.well-known/openid-configuration))""")
_NAMED_ISSUER = re.compile(rf"""(?:issuer|authority)(?:[_-]?ur[il])?{_IS}["']?(https?://[\w.:/-]+)""", re.IGNORECASE)
_REALM = re.compile(rf"""realm{_IS}["']([\w.-]+)["']""")
_SERVER = re.compile(rf"""url{_IS}["'](https?://[\w.:/-]+)["']""", re.IGNORECASE)
_SIGNS = re.compile(rb"grant_?type|client[_-]?id|realm|issuer|authority|openid")


def add_oauth(project: Project, inventory: Inventory) -> None:
    clients: dict[tuple[str, ...], OAuthClient] = {}
    issuers: dict[str, None] = {}
    for path, text, is_code in _texts(project):
        for client in _clients(path, text, is_code):
            clients.setdefault((client.grant, client.client_id, client.scope, client.token_url), client)
        issuers |= dict.fromkeys(_issuers(text))
    inventory.oauth_clients += sorted(clients.values(), key=lambda client: not client.grant)[:MAX_FOUND]
    inventory.security += [SecurityScheme(kind="bearer", discovery_url=url) for url in list(issuers)[:MAX_FOUND]]


def _texts(project: Project) -> Iterator[tuple[str, str, bool]]:
    settings = (path for path in project.named(_SETTINGS) if path.endswith(".min.js") or not TEST_FILE.search(path))
    for path in dict.fromkeys([*project.files, *settings]):
        is_source = path in project.files
        content = project.files[path].source if is_source else _settings_file(project, path)
        if occurs(_SIGNS, content.lower()):
            yield path, content.decode(errors="replace"), is_source or path.endswith((".js", ".html", ".json"))


def _settings_file(project: Project, path: str) -> bytes:
    """One that is too large to read holds no routes, so it is not listed as unread."""
    return project.read(path, reports=False) or b""


def _clients(path: str, text: str, is_code: bool) -> Iterator[OAuthClient]:
    for grant in _GRANT.finditer(text):
        start = max(grant.start() - NEAR, 0)
        near = text[start : grant.end() + NEAR]
        urls = sorted(_TOKEN_URL.finditer(near), key=lambda url: abs(url.start() + start - grant.start()))
        yield OAuthClient(
            grant=grant[1],
            client_id=next(_values(_CLIENT_ID, near, is_code), ""),
            scope=next(_values(_SCOPE, near, is_code), ""),
            token_url=urls[0][1] if urls else "",
            file=path,
            line=text.count("\n", 0, grant.start()) + 1,
        )
    for client_id in _values(_CLIENT_ID, text, is_code):
        yield OAuthClient(client_id=client_id, file=path)


def _values(name: re.Pattern[str], text: str, is_code: bool) -> Iterator[str]:
    """In code, a value without quotes is a variable, unless it stands in a query string."""
    for found in name.finditer(text):
        is_in_query = text[found.start() - 1 : found.start()] in ("&", "?") or re.match(
            "[^ ]*&", text[found.end() :][:100]
        )
        value = _QUOTED.match(text, found.end())
        if not value and (not is_code or (is_in_query and found[0].endswith("="))):
            value = _BARE.match(text, found.end())
        # In `["client_id", "client_secret"]` and `client_id = "client_id"`, what follows is only another name.
        if value and not re.fullmatch(r"client_?\w+|scopes?|\w+_(type|uri)", value[1], re.IGNORECASE):
            yield value[1]


def _issuers(text: str) -> Iterator[str]:
    found = [*_ISSUER.findall(text), *_NAMED_ISSUER.findall(text)]
    for realm in _REALM.finditer(text):
        # As keycloak-js and Keycloak's adapters are set up.
        if server := _SERVER.search(text, max(realm.start() - NEAR, 0), realm.end() + NEAR):
            found.append(f"{server[1].rstrip('/')}/realms/{realm[1]}")
    return (url.rstrip("/") for url in found)
