"""Finds the token in a login's answer, and the ways in which the API might want it back."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl

import jwt

from api_mcp.errors import LoginError
from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.lexicon.login_fields import CSRF_NAME, NOT_AN_ACCESS_TOKEN, TOKEN_HEADERS
from api_mcp.redaction import is_secret_name
from api_mcp.words import squashed, words
from detectors.model import Inventory

_TOKEN_TEXT = re.compile(r"(?:(?P<scheme>[A-Za-z]{3,12}) )?(?P<token>[!-~]{3,8000})")
_SECRET_PARENT = re.compile(r"(token|refresh)\w*\.(?!\w*id$)\w+$", re.IGNORECASE)
_RANDOM_TEXT = re.compile(r"(?!\d{4}-\d\d-\d\d)(?=\D*\d)[\w.+/=|-]{12,}")
_REFRESH = re.compile(r"refresh(token)?(value)?$")
_OPAQUE_TEXT = re.compile(r"(?!\d{4}-\d\d-\d\d)[\w.+/=|:-]{8,}")
_WEAK_SIGN = 2

_OTHER_SCHEMES = ("Token", "JWT", "")
_MAX_NAMED_HEADERS = 3
_HEADER_IN_PROSE = re.compile(r"\b[A-Za-z]+(?:-[A-Za-z]+){1,4}\b")


@dataclass(frozen=True)
class Token:
    source: str
    """As a recipe's `tokenFrom` writes it."""
    value: str = field(repr=False)
    scheme: str = ""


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
    return _likeliest(tokens)


def unnamed_tokens(answer: Answer) -> list[Token]:
    """Any text of the body that could be one, the longest first."""
    texts = (read_token(source, text) for source, text in _json_texts(answer.json, ""))
    tokens = [token for token in texts if token and _OPAQUE_TEXT.fullmatch(token.value)]
    return sorted(tokens, key=lambda token: -len(token.value))


def tokens_in(document: Any) -> list[Token]:
    return _likeliest([token for source, text in _json_texts(document, "") if (token := read_token(source, text))])


def _likeliest(tokens: list[Token]) -> list[Token]:
    by_value: dict[str, Token] = {}
    for token in sorted(filter(_likelihood, tokens), key=_likelihood, reverse=True):
        by_value.setdefault(token.value, token)
    return list(by_value.values())


def refresh_token(answer: Answer) -> Token | None:
    """One in a cookie is not looked for: the cookies are sent back as they are."""
    tokens = (read_token(source, text) for source, text in _texts(answer, {}) if _REFRESH.search(squashed(source)))
    return next(filter(None, tokens), None)


def is_token_field(name: str) -> bool:
    return _likelihood(Token(f"body:{name}", "")) > _WEAK_SIGN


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


def _texts(answer: Answer, cookies: dict[str, str]) -> Iterator[tuple[str, Any]]:
    if answer.json is None and "html" not in answer.media_type:
        yield "body:", answer.text
    yield from _json_texts(answer.json, "")
    yield from ((f"header:{name}", value) for name, value in answer.headers.items() if name != "set-cookie")
    for part in re.split("[?#]", answer.headers.get("location", ""))[1:]:  # the query and the fragment
        yield from ((f"redirect:{name}", value) for name, value in parse_qsl(part))
    yield from ((f"cookie:{name}", value) for name, value in cookies.items())


def _json_texts(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value[:3]):
            yield from _json_texts(item, f"{path}.{key}")
    else:
        yield f"body:{path[1:]}", value


def _likelihood(token: Token) -> int:
    """Zero for what is no credential. A field's name counts for more than the form of its value."""
    place, _, path = token.source.partition(":")
    name = squashed(path.rpartition(".")[2])
    if NOT_AN_ACCESS_TOKEN.search(squashed(path)) or CSRF_NAME.search(path) or name.startswith("accesscontrol"):
        return 0
    is_jwt = bool(claims_of(token.value))
    if place == "cookie":
        return int(is_jwt)
    if "access" in squashed(path) and (name in ("access", "value") or "token" in name):
        return 6 + is_jwt
    if name.endswith(("token", "jwt", "authorization", "bearer")) or squashed(path).endswith("tokenvalue"):
        return 4 + is_jwt - (name == "idtoken")
    if is_jwt:
        return 3
    is_bare = place == "body" and name in ("", "data", "result", "value") and len(token.value) >= 16
    return _WEAK_SIGN if is_bare or re.search("(key|session(id)?|sid|auth|ticket)$", squashed(path)) else 0


@dataclass(frozen=True)
class Carrier:
    """Where a request carries the token."""

    place: Literal["header", "query", "cookie"]
    name: str
    pattern: str = "{token}"

    def __str__(self) -> str:
        return f"`{self.name}: {self.pattern}`" if self.place == "header" else f"the {self.place} value `{self.name}`"

    @property
    def send_as(self) -> str:
        """As a recipe writes it."""
        forms = {"header": "{}: {}", "query": "?{}={}", "cookie": "Cookie: {}={}"}
        return forms[self.place].format(self.name, self.pattern)

    def load(self, identity: Identity, token: str) -> None:
        places = {"header": identity.headers, "query": identity.query, "cookie": identity.cookies}
        places[self.place][self.name] = self.pattern.replace("{token}", token)


def recipe_carrier(send_as: str) -> Carrier:
    if in_query := re.fullmatch(r"\?([^=]+)=(.*\{token\}.*)", send_as):
        return Carrier("query", *in_query.groups())
    name, colon, pattern = send_as.partition(":")
    if not colon or "{token}" not in pattern:
        raise LoginError("The recipe's sendAs is not a header.", "Write it as 'Authorization: Token {token}'.")
    return Carrier("header", name.strip(), pattern.strip())


def suggested_carriers(inventory: Inventory, refusals: list[Answer], token_type: str) -> list[Carrier]:
    """Those that the project declares or the server names, around the usual schemes."""
    carriers = []
    for scheme in inventory.security:
        if scheme.kind == "bearer":
            carriers.append(_authorization(scheme.name or "Bearer"))
        elif scheme.kind != "basic" and scheme.name and scheme.name.lower() != "authorization":
            carriers.append(Carrier(scheme.kind, scheme.name))
    challenges = [refusal.headers.get("www-authenticate", "").partition(" ")[0] for refusal in refusals]
    named = [word for word in (token_type, *challenges) if word.isalpha() and word != "Basic"]
    schemes = ["Bearer" if word.lower() == "bearer" else word for word in named]
    carriers += map(_authorization, [*schemes, "Bearer"])
    carriers += [Carrier("header", name) for name in _named_headers(inventory, refusals)]
    carriers += map(_authorization, _OTHER_SCHEMES)
    # A token in a URL ends up in the server's logs, so that comes after the usual headers.
    return sorted(carriers, key=lambda carrier: carrier.place != "header")


def carriers_for(token: Token, suggested: list[Carrier]) -> list[Carrier]:
    """The way that it came, then the `suggested` ones, then those that its field's name or custom suggest."""
    place, _, name = token.source.partition(":")
    carriers = [_authorization(token.scheme)] if token.scheme else []
    if place == "header" and name != "authorization":
        carriers.append(Carrier("header", name.title()))
    carriers += suggested
    carriers += [Carrier("header", header.title()) for header in TOKEN_HEADERS]
    field = name.rpartition(".")[2]
    if place == "body" and field.isascii() and field.isidentifier():
        carriers += [Carrier("header", "-".join(["x", *words(field)]).title()), Carrier("cookie", field)]
    carriers.append(Carrier("cookie", "token"))
    if token.source == "given":
        carriers += [Carrier("query", "key"), Carrier("query", "api_key")]
    return list(dict.fromkeys(carriers))


def _authorization(scheme: str) -> Carrier:
    return Carrier("header", "Authorization", f"{scheme} {{token}}".lstrip())


def _named_headers(inventory: Inventory, refusals: list[Answer]) -> list[str]:
    """Credential headers that a refusal speaks of, or that a handler reads."""
    texts = (refusal.text[:500] for refusal in refusals if "html" not in refusal.media_type)
    names = [name for text in texts for name in _HEADER_IN_PROSE.findall(text)]
    parameters = (parameter for endpoint in inventory.endpoints for parameter in endpoint.parameters)
    names += sorted({parameter.name for parameter in parameters if parameter.location == "header"})
    credentials = (name.title() for name in names if is_secret_name(name) and not CSRF_NAME.search(name))
    return list(dict.fromkeys(credentials))[:_MAX_NAMED_HEADERS]
