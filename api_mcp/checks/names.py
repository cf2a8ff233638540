"""What an endpoint's method and the words in its path say about it."""

import re
from functools import lru_cache

from api_mcp.paths import segments
from api_mcp.words import singular, squashed, words
from detectors.model import Endpoint

_PREFIX = re.compile(r"api|rest|v?\d+(\.\d+)*")

_PUBLIC_WORDS = frozenset({
    "login", "logon", "signin", "logout", "signout", "signup", "register", "forgot", "callback", "csrf", "captcha",
    "health", "healthz", "healthcheck", "livez", "liveness", "readyz", "readiness", "ping", "heartbeat",
    "openapi", "oas", "swagger", "redoc", "jwks", "robots", "favicon", "sitemap",
})  # fmt: skip
_PUBLIC_PAGES = frozenset({
    "auth", "oauth", "sso", "token", "refresh", "version", "status", "info", "about", "docs", "ready", "live",
    "server", "app", "meta",
})  # fmt: skip
_SPEC_PAGES = frozenset({"api", "schema", "json", "yaml"})
_CALLER_WORDS = frozenset({"me", "my", "mine", "self", "own", "current", "whoami"})
_OWN_PAGES = frozenset({"me", "whoami", "profile", "account", "self", "current", "userinfo"})
_QUALIFIERS = _CALLER_WORDS | {"all", "list", "search", "query", "recent", "by", "id", "get", "v1", "v2", "v3"}


def is_read(endpoint: Endpoint) -> bool:
    return endpoint.method in ("GET", "HEAD", "OPTIONS", "ANY")


def own_segments(path: str) -> list[str]:
    """The parts of a path after any `/api/v1`."""
    parts = segments(path)
    while parts and _PREFIX.fullmatch(parts[0]):
        parts.pop(0)
    return parts


def fixed_segments(path: str) -> list[str]:
    return [part.lower() for part in own_segments(path) if "{" not in part]


def is_public_by_custom(path: str) -> bool:
    """Login, health and documentation routes, which global guards nearly always leave out."""
    # `/health` is a public page; `/patients/{id}/health` is not.
    parts = fixed_segments(path.partition("{")[0])
    if not own_segments(path) or ".well-known" in parts or "public" in fixed_segments(path):
        return True
    if any(squashed(part) in _PUBLIC_WORDS or part.split(".")[0] in _PUBLIC_WORDS for part in parts):
        return True
    if "password" in words(path) and {"reset", "forgot", "request"} & set(words(path)):
        return True
    pages = _PUBLIC_PAGES | _SPEC_PAGES if "docs" in parts else _PUBLIC_PAGES
    return "{" not in path and pages.issuperset(parts)


def is_about_the_caller(path: str) -> bool:
    return bool(_CALLER_WORDS & set(words(path)))


def is_own_page(path: str) -> bool:
    """Whether it shows the caller's account."""
    return "{" not in path and not _OWN_PAGES.isdisjoint(fixed_segments(path)[-1:])


@lru_cache(maxsize=16384)
def noun_of(path: str) -> str:
    """What a path is about: `order` for `/users/{id}/orders/{id}` and for `/orders/mine`."""
    named = [word for word in words(" ".join(fixed_segments(path))) if word not in _QUALIFIERS and len(word) > 1]
    return singular(named[-1]) if named else ""


def made_by(path: str) -> str:
    """What a POST to the path creates."""
    return "user" if noun_of(path) in ("register", "registration", "signup", "up") else noun_of(path)
