"""Where the login may be, most likely first."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from api_mcp.cases.schemas import resolve
from api_mcp.paths import parameter_names, segments
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.gate.naming import names_a_login
from api_mcp.runner.login.bodies import asks_for_password
from api_mcp.runner.meaning import is_login_place
from api_mcp.runner.prefixes import common_prefixes
from api_mcp.trust import origin_of
from api_mcp.words import noun, squashed, words
from detectors.model import FORM, Body, Endpoint, Inventory

MAX_DECLARED_PLACES = 5

PAGE_PATHS = (
    "/login", "/accounts/login/", "/users/sign_in", "/session/new", "/api-auth/login/", "/Account/Login",
    "/admin/login/",
)  # fmt: skip
API_PATHS = (
    "/auth/login", "/login", "/auth/token", "/token", "/auth/signin", "/signin", "/users/login", "/user/login",
    "/oauth/token", "/authenticate", "/auth/local", "/auth/login/", "/token/", "/auth/token/", "/auth/jwt/create/",
    "/auth/token/login/", "/api-token-auth/",
)  # fmt: skip

_OTHER_BUSINESS = (
    said.REGISTERING
    | said.SIGNING_OUT
    | said.CHANGING
    | said.UPDATING
    | {"forgot", "verify", "callback", "invite", "blacklist", "introspect", "magic", "validate", "setup"}
)
_SIDE_DOORS = frozenset({"admin", "cli", "ldap", "saml", "sso", "google", "github", "facebook", "apple", "share"})
_OAUTH_BODY = Body(
    media_type=FORM,
    schema={"properties": {"username": {}, "password": {}}, "required": ["grant_type", "username", "password"]},
)


@dataclass(frozen=True)
class Place:
    base_url: str
    endpoint: Endpoint
    query: str = ""

    @classmethod
    def at(cls, url: str, method: str = "POST") -> "Place":
        parts = urlsplit(url)
        return cls(
            origin_of(f"{parts.scheme}://{parts.netloc}"), Endpoint(method=method, path=parts.path or "/"), parts.query
        )

    @property
    def method(self) -> str:
        return "POST" if self.endpoint.method == "ANY" else self.endpoint.method

    @property
    def url(self) -> str:
        return self.base_url + self.endpoint.path


def declared_places(inventory: Inventory, base_url: str, origin: str, role: str) -> list[Place]:
    """From server routes, the spec and client calls."""
    scored = [(_score(endpoint, inventory, role), endpoint) for endpoint in inventory.endpoints]
    scored.sort(key=lambda pair: (-pair[0], len(pair[1].path)))
    places = [Place(base_url, endpoint) for score, endpoint in scored if score > 0]
    for scheme in inventory.security:
        # The spec's own host may be production, so only the path is taken.
        if path := urlsplit(scheme.token_url).path.lstrip("./"):
            endpoint = Endpoint(method="POST", path=f"/{path}", body=_OAUTH_BODY)
            places += [Place(base_url, endpoint), Place(origin, endpoint)]
    # A client calls the API by a path that may lack the server's prefix, or have it twice.
    places += [Place(origin, place.endpoint) for place in places if place.endpoint.kind == "client"]
    by_url: dict[str, Place] = {}
    for place in places:
        by_url.setdefault(place.url, place)
    return list(by_url.values())[:MAX_DECLARED_PLACES]


def page_urls(inventory: Inventory, base_url: str, origin: str) -> list[str]:
    """Where a login form may be."""
    reads = [endpoint.path for endpoint in inventory.endpoints if endpoint.method == "GET" and "{" not in endpoint.path]
    declared = [base_url + path for path in reads if is_login_place(path)]
    return [*declared[:3], *(base + path for path in PAGE_PATHS for base in (base_url, origin))]


def api_urls(inventory: Inventory, base_url: str, origin: str) -> list[str]:
    """Where a login may be. A route that the inventory knows has been judged by what it is, not by its path."""
    bases = [*(base_url + prefix for prefix in common_prefixes(inventory)), base_url, origin]
    known = {base_url + endpoint.path for endpoint in inventory.endpoints if endpoint.method == "POST"}
    return [url for url in dict.fromkeys(base + path for path in API_PATHS for base in bases) if url not in known]


def second_factor_endpoint(inventory: Inventory) -> Endpoint | None:
    def is_challenge(endpoint: Endpoint) -> bool:
        terms = {*words(endpoint.path), *map(squashed, segments(endpoint.path))}
        is_management = terms & (said.CHANGING | {"setup", "generate", "enroll", "register"})
        return endpoint.method == "POST" and bool(terms & said.SECOND_FACTOR) and not is_management

    challenges = [endpoint for endpoint in inventory.endpoints if is_challenge(endpoint) and "{" not in endpoint.path]
    return min(challenges, key=lambda endpoint: "login" not in endpoint.path, default=None)


def csrf_endpoint(inventory: Inventory) -> Endpoint | None:
    reads = (endpoint for endpoint in inventory.endpoints if endpoint.method == "GET" and "{" not in endpoint.path)
    return next((endpoint for endpoint in reads if {"csrf", "xsrf", "antiforgery"} & set(words(endpoint.path))), None)


def _score(endpoint: Endpoint, inventory: Inventory, role: str) -> int:
    """Zero unless it is a login: a read-only run must not post to anything else."""
    parts = segments(endpoint.path)
    if endpoint.method not in ("POST", "ANY") or parameter_names(endpoint.path) or not parts:
        return 0
    terms = {*words(endpoint.path), *map(squashed, parts), *map(noun, parts)}
    if terms & (_OTHER_BUSINESS | said.SECOND_FACTOR):
        return 0
    last, body = parts[-1], endpoint.body
    if body and asks_for_password(body.schema, inventory.definitions):
        names_account = noun(last) in ("user", "password", "account") and not names_a_login(endpoint.handler)
        is_login = (
            names_a_login(last) or names_a_login(endpoint.handler) or (terms & said.SESSION and not names_account)
        )
        score = 10 + 4 * names_a_login(last) if is_login else 0
    elif body and resolve(body.schema, inventory.definitions).get("required"):
        score = 0  # it takes something other than a password
    elif names_a_login(last) or (squashed(last) == "create" and "jwt" in terms):
        score = 9 if terms & said.SIGNING_IN else 6
    else:
        # `/sessions` and `/tokens` are ordinary resources if they can be listed.
        is_candidate = noun(last) in ("session", "token")
        is_listed = is_candidate and any(other.key == f"GET {endpoint.path}" for other in inventory.endpoints)
        score = 4 if is_candidate and not is_listed else 0
    side_doors = terms & _SIDE_DOORS - set(words(role))
    return score and score + bool(terms & set(words(role))) - 3 * bool(side_doors)
