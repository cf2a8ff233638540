"""Where the login may be, most likely first."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from msgspec.structs import replace

from api_mcp.cases.schemas import options_of
from api_mcp.paths import fill, fits_path, parameter_names, segments
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.login.ranking import likely_logins
from api_mcp.runner.meaning import is_login_place
from api_mcp.runner.prefixes import common_prefixes
from api_mcp.trust import origin_of
from api_mcp.words import squashed, words
from detectors.model import FORM, Body, Endpoint, Inventory

MAX_DECLARED_PLACES = 5

PAGE_PATHS = (
    "/login", "/accounts/login/", "/users/sign_in", "/session/new", "/api-auth/login/", "/Account/Login",
    "/admin/login/",
)  # fmt: skip
API_PATHS = (
    "/auth/login", "/login", "/auth/token", "/token", "/auth/signin", "/signin", "/users/login", "/user/login",
    "/oauth/token", "/authenticate", "/auth/local", "/auth/login/", "/token/", "/auth/token/", "/auth/jwt/create/",
    "/auth/token/login/", "/api-token-auth/", "/auth/jwt/login", "/auth/sign-in/email", "/auth/sign_in",
    "/users/sign_in", "/login_check", "/authentication", "/connect/token",
)  # fmt: skip

_CSRF_WORDS = frozenset({"csrf", "xsrf", "antiforgery"})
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
    posts = [_with_usual_values(endpoint) for endpoint in inventory.endpoints if endpoint.method in ("POST", "ANY")]
    places = [Place(base_url, endpoint) for endpoint in likely_logins(posts, inventory, role)]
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
    declared = [base_url + endpoint.path for endpoint in _plain_reads(inventory) if is_login_place(endpoint.path)]
    return [*declared[:3], *(base + path for path in PAGE_PATHS for base in (base_url, origin))]


def api_bases(inventory: Inventory, base_url: str, origin: str) -> list[str]:
    """What one of the `API_PATHS` may follow."""
    return list(dict.fromkeys([*(base_url + prefix for prefix in common_prefixes(inventory)), base_url, origin]))


def second_factor_endpoint(inventory: Inventory) -> Endpoint | None:
    def is_challenge(endpoint: Endpoint) -> bool:
        terms = {*words(endpoint.path), *map(squashed, segments(endpoint.path))}
        is_management = terms & (said.CHANGING | {"setup", "generate", "enroll", "register"})
        return endpoint.method == "POST" and bool(terms & said.SECOND_FACTOR) and not is_management

    challenges = [endpoint for endpoint in inventory.endpoints if is_challenge(endpoint) and "{" not in endpoint.path]
    return min(challenges, key=lambda endpoint: "login" not in endpoint.path, default=None)


def csrf_endpoint(inventory: Inventory) -> Endpoint | None:
    return next((each for each in _plain_reads(inventory) if not _CSRF_WORDS.isdisjoint(words(each.path))), None)


def _plain_reads(inventory: Inventory) -> list[Endpoint]:
    return [endpoint for endpoint in inventory.endpoints if endpoint.method == "GET" and "{" not in endpoint.path]


def _with_usual_values(endpoint: Endpoint) -> Endpoint:
    """`/v1/login` for `/v{version}/login`. A parameter with no likely value stays as it is."""
    values: dict[str, object] = {name: 1 for name in parameter_names(endpoint.path) if "version" in words(name)}
    for parameter in endpoint.parameters:
        declared = [parameter.schema["default"]] if "default" in parameter.schema else options_of(parameter.schema)
        if parameter.location == "path" and declared and fits_path(declared[0]):
            values[parameter.name] = declared[0]
    return replace(endpoint, path=fill(endpoint.path, values)) if values else endpoint
