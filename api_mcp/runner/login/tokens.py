"""Finds the token in a login's answer, and the ways in which the API might want it back."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl

import jwt

from api_mcp.errors import LoginError
from api_mcp.redaction import is_secret_name
from api_mcp.runner.cookies import CSRF_NAME
from api_mcp.runner.messages import Answer, Identity
from api_mcp.words import squashed
from detectors.model import Inventory

_TOKEN_TEXT = re.compile(r"(?:(?P<scheme>[A-Za-z]{3,12}) )?(?P<token>[!-~]{3,8000})")
_SECRET_PARENT = re.compile(r"(token|refresh)\w*\.(?!\w*id$)\w+$", re.IGNORECASE)
_RANDOM_TEXT = re.compile(r"(?!\d{4}-\d\d-\d\d)(?=\D*\d)[\w.+/=|-]{12,}")
_NOT_ACCESS = re.compile(
    r"refresh|reset|verif|confirm|device|push|fcm|remember|password|type|expir|mfa|2fa|temp|challenge"
)


@dataclass(frozen=True)
class Token:
    source: str
    """As a recipe's `tokenFrom` writes it."""
    value: str = field(repr=False)
    scheme: str = ""


@dataclass(frozen=True)
class Carrier:
    """Where a request carries the token."""

    place: Literal["header", "query", "cookie"]
    name: str
    pattern: str = "{token}"

    def __str__(self) -> str:
        return f"`{self.name}: {self.pattern}`" if self.place == "header" else f"the {self.place} value `{self.name}`"

    def load(self, identity: Identity, token: str) -> None:
        places = {"header": identity.headers, "query": identity.query, "cookie": identity.cookies}
        places[self.place][self.name] = self.pattern.replace("{token}", token)


def authorization(scheme: str) -> Carrier:
    return Carrier("header", "Authorization", f"{scheme} {{token}}".lstrip())


def basic_token(username: str, password: str) -> str:
    return base64.b64encode(f"{username}:{password}".encode()).decode()


def read_token(source: str, text: Any) -> Token | None:
    match = _TOKEN_TEXT.fullmatch(text.strip()) if isinstance(text, str) else None
    return Token(source, match["token"], match["scheme"] or "") if match else None


def claims_of(token: str) -> dict[str, Any]:
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except (jwt.PyJWTError, RecursionError):
        return {}


def find_tokens(answer: Answer, cookies: dict[str, str], wanted: str = "") -> list[Token]:
    """Most likely first. `wanted` is a recipe's `tokenFrom`."""
    tokens = [token for source, text in _texts(answer, cookies) if (token := read_token(source, text))]
    if wanted:
        place, _, name = wanted.partition(":") if ":" in wanted else ("body", "", wanted)
        return [token for token in tokens if token.source.lower() == f"{place}:{name.strip()}".lower()]
    ranked = sorted(filter(_likelihood, tokens), key=_likelihood, reverse=True)
    return list({token.value: token for token in reversed(ranked)}.values())[::-1]


def nested_secrets(answer: Answer) -> list[str]:
    """Those that only their parent names, as in `{"refresh": {"value": ...}}`."""
    return [
        value
        for source, value in _json_texts(answer.json, "")
        if _SECRET_PARENT.search(source) and isinstance(value, str) and _RANDOM_TEXT.fullmatch(value)
    ]


def scheme_in(answer: Answer) -> str:
    """OAuth2's `token_type`."""
    fields = dict(_json_texts(answer.json, ""))
    return next((str(value) for source, value in fields.items() if squashed(source).endswith("tokentype")), "")


def companion_headers(answer: Answer) -> dict[str, str]:
    """Devise Token Auth wants two more of its login's headers back, beside the token."""
    names = ("client", "uid")
    is_devise = all(name in answer.headers for name in ("access-token", *names))
    return {name: answer.headers[name] for name in names if is_devise}


def carriers_for(token: Token, inventory: Inventory, hints: list[str], send_as: str = "") -> list[Carrier]:
    """`hints` are schemes that the server named, in `token_type` or `WWW-Authenticate`."""
    if in_query := re.fullmatch(r"\?([^=]+)=(.*\{token\}.*)", send_as):
        return [Carrier("query", *in_query.groups())]
    if send_as:
        name, colon, pattern = send_as.partition(":")
        if not colon or "{token}" not in pattern:
            raise LoginError("The recipe's sendAs is not a header.", "Write it as 'Authorization: Token {token}'.")
        return [Carrier("header", name.strip(), pattern.strip())]
    place, _, name = token.source.partition(":")
    carriers = [authorization(token.scheme)] if token.scheme else []
    if place == "header" and name != "authorization":
        carriers.append(Carrier("header", name.title()))
    for scheme in inventory.security:
        if scheme.kind == "bearer":
            carriers.append(authorization(scheme.name or "Bearer"))
        elif scheme.kind != "basic" and scheme.name and scheme.name.lower() != "authorization":
            carriers.append(Carrier(scheme.kind, scheme.name))
    schemes = ["Bearer" if hint.lower() == "bearer" else hint for hint in hints if hint.isalpha() and hint != "Basic"]
    carriers += map(authorization, [*schemes, "Bearer", "Token", "JWT", ""])
    # A token in a URL ends up in the server's logs, so that comes after the usual headers.
    carriers.sort(key=lambda carrier: carrier.place != "header")
    declared = [
        parameter.name
        for endpoint in inventory.endpoints
        for parameter in endpoint.parameters
        if parameter.location == "header" and is_secret_name(parameter.name) and not CSRF_NAME.search(parameter.name)
    ]
    names = [*sorted(set(declared))[:3], "X-Auth-Token", "X-Access-Token", "X-API-Key", "Auth-Token", "Token"]
    carriers += [Carrier("header", name.title()) for name in names]
    in_queries = [Carrier("query", name) for name in ("key", "api_key") if token.source == "given"]
    return list(dict.fromkeys([*carriers, Carrier("cookie", "token"), *in_queries]))


def _texts(answer: Answer, cookies: dict[str, str]) -> Iterator[tuple[str, Any]]:
    if answer.json is None and "html" not in answer.media_type:
        yield "body:", answer.text
    yield from _json_texts(answer.json, "")
    yield from ((f"header:{name}", value) for name, value in answer.headers.items() if name != "set-cookie")
    for name, value in parse_qsl(re.sub("^[^?#]*", "", answer.headers.get("location", ""))[1:].replace("#", "&")):
        yield f"redirect:{name}", value
    yield from ((f"cookie:{name}", value) for name, value in cookies.items())


def _json_texts(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value[:3]):
            yield from _json_texts(item, f"{path}.{key}")
    else:
        yield f"body:{path[1:]}", value


def _likelihood(token: Token) -> int:
    place, _, path = token.source.partition(":")
    name = squashed(path.rpartition(".")[2])
    if _NOT_ACCESS.search(squashed(path)) or CSRF_NAME.search(path) or name.startswith("accesscontrol"):
        return 0
    is_jwt = bool(claims_of(token.value))
    if place == "cookie":
        return int(is_jwt)
    if "access" in squashed(path) and (name in ("access", "value") or "token" in name):
        return 6 + is_jwt
    if name.endswith(("token", "jwt", "authorization", "bearer")) or squashed(path).endswith("tokenvalue"):
        return 4 + is_jwt - (name == "idtoken")
    is_bare = place == "body" and name in ("", "data", "result") and len(token.value) >= 16
    return 3 if is_jwt else 2 if is_bare or re.search("(key|session(id)?|sid|auth|ticket)$", name) else 0
