"""Finds a recording's credentials, so that none is sent or saved, and what they show about logging in."""

import re
from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import unquote

from api_mcp.json_values import fields
from api_mcp.lexicon.fields import meaning
from api_mcp.lexicon.login_fields import CSRF_NAME
from api_mcp.lexicon.logins import OTHER_BUSINESS, REFRESHING, SESSIONS, SIGNING_IN
from api_mcp.paths import segments
from api_mcp.recordings.traffic import UNKNOWN, Recorded
from api_mcp.redaction import is_secret_name, secret_kind
from api_mcp.redaction.shapes import is_secret_parameter, mask_fields, mask_shapes
from api_mcp.words import noun, squashed, words
from detectors.model import SecurityScheme

_SHORTEST_SECRET = 6
_OPAQUE = re.compile(r"(?=\D*\d+\D+\d|.{32})(?=.*[A-Za-z])[\w.~+/=%$-]{16,}")
_READABLE = re.compile(r"\d{4}-\d\d-\d\d.*|[A-Za-z]+(?:[-_./][A-Za-z]+|[-_./]\d{1,4})+")
_WORD = re.compile(r"[A-Za-z]{1,15}")
_COOKIE_NAME = re.compile(r"(?:^|; ?)[^=; ]+=")
_PIECE = re.compile(r"[^\s;,=&?\"']+")
_AUTHORIZATION = re.compile(r"([A-Za-z]{3,11}) [^\s,]+")
_BROWSERS_HEADER = re.compile(r":|accept|content-|sec-|if-|(user-agent|referer|origin|host|cache-control)$")
_PROTOCOL_FIELDS = frozenset({"granttype", "clientid", "scope", "audience", "strategy", "provider", "mode", "realm"})
_GRANTS: dict[str, Literal["password", "client_credentials"]] = {
    "password": "password",
    "client_credentials": "client_credentials",
}
_GONE: Any = object()


class Credentials:
    def __init__(self, traffic: list[Recorded]) -> None:
        """The whole recording, since a credential for one host may turn up in a request to another."""
        self._carried = {piece for one in traffic for _, piece in _carried_by(one)}
        self._issued = {one: self._issued_by(one) for one in traffic}
        secrets: set[str] = set()
        for one in traffic:
            secrets |= one.secrets | self._issued[one]
            secrets.update(piece for name, piece in _carried_by(one) if is_secret_name(name))
            secrets.update(value for name, value in _texts([one.query, one.body]) if is_secret_parameter(name, value))
        # A weak password or a cookie may be an ordinary word, which is no secret anywhere else.
        self._secrets = {each for each in secrets if len(each) >= _SHORTEST_SECRET and not _WORD.fullmatch(each)}

    def is_secret(self, text: str) -> bool:
        is_masked = mask_shapes(mask_fields(text)) != text  # it may be JSON, a URL or a connection string
        return is_masked or not self._secrets.isdisjoint([text, unquote(text), *_pieces(text)])

    def issues_one(self, one: Recorded) -> bool:
        return one.method == "POST" and one.status < 400 and (one.sets_credential or bool(self._issued[one]))

    def is_login(self, one: Recorded) -> bool:
        """Signing up may hand out a token too. It asks for more than a name and a password, or answers 201."""
        if not self.issues_one(one) or _terms(one) & (OTHER_BUSINESS | REFRESHING) or "{" in one.path:
            return False
        if grant := _grant(one):
            return grant == "password"
        asked = [name for name, _ in _texts(one.body) if not (_is_protocol(name) or CSRF_NAME.search(name))]
        if _is_named_as_login(one):
            return _has_password(one) or len(asked) == 2
        is_a_pair = len(asked) == 2 and one.status != 201 and _last_noun(one) not in ("user", "account")
        # An invitation or a new API key answers with a token too, but to a user who has logged in already.
        goes_on = "authorization" not in one.headers and not self._carried.isdisjoint(self._issued[one])
        return is_a_pair and (goes_on or _has_password(one))

    def sendable(self, one: Recorded) -> tuple[dict[str, Any], Any]:
        """Its query and body, without what is a credential, may be one, or has no value in the recording."""
        # Whatever the fields of a login are called, only those of its protocol are no secret.
        hides_a_password = bool(self._issued[one]) and not _has_password(one)
        is_login = one.method == "POST" and (self.is_login(one) or _is_named_as_login(one) or hides_a_password)
        query, body = (self._without_secrets(part, "", is_login) for part in (one.query, one.body))
        return query, None if body is _GONE else body

    def schemes(self, one: Recorded) -> Iterator[SecurityScheme]:
        if (grant := _GRANTS.get(_grant(one))) and one.status < 400:
            scopes = str(self.sendable(one)[1].get("scope", "")).split()
            yield SecurityScheme(kind="bearer", token_url=one.path, grant=grant, scopes=scopes)
        if sent := _AUTHORIZATION.fullmatch(one.headers.get("authorization", "")):
            word = sent[1].lower()
            yield SecurityScheme(
                kind="basic" if word == "basic" else "bearer", name="" if word in ("basic", "bearer") else sent[1]
            )
        for name, value in one.headers.items():
            is_carrier = is_secret_name(name) or value == "{{$key}}" or value in self._secrets
            if is_carrier and not name.endswith(("authorization", "cookie")) and not CSRF_NAME.search(name):
                yield SecurityScheme(kind="header", name=name.title())

    def _issued_by(self, one: Recorded) -> set[str]:
        """The values in its answer that are named or shaped as credentials, or that go on in a header."""
        if one.method != "POST" or not isinstance(one.answer, dict):
            return set()
        echoes = {value for _, value in (*_carried_by(one), *_texts(one.body))}
        return {
            value
            for name, value in _texts(one.answer)
            if len(value) >= _SHORTEST_SECRET and value not in echoes
            if is_secret_name(name) or secret_kind(value) or (value in self._carried and not _is_id(name))
        }

    def _without_secrets(self, value: Any, name: str, is_login: bool) -> Any:
        if is_secret_name(name):
            return _GONE
        if isinstance(value, dict):
            if any(is_secret_name(str(value.get(label, ""))) for label in ("name", "key")):
                value = {key: item for key, item in value.items() if key != "value"}
            kept = {key: self._without_secrets(item, key, is_login) for key, item in value.items()}
            return {key: item for key, item in kept.items() if item is not _GONE and not self.is_secret(key)}
        if isinstance(value, list):
            items = [item for each in value if (item := self._without_secrets(each, name, is_login)) is not _GONE]
            return items if items or not value else _GONE
        if value is None or isinstance(value, bool):
            return value
        text = str(value)
        if UNKNOWN.search(text) or self.is_secret(text) or (is_login and not _is_protocol(name)):
            return _GONE
        # A long random text may be a key under a name that we do not know.
        return _GONE if is_opaque(text) and not _is_id(name) else value


def is_opaque(text: str) -> bool:
    return bool(_OPAQUE.fullmatch(text)) and not _READABLE.fullmatch(text)


def _pieces(text: str) -> list[str]:
    return [piece for piece in _PIECE.findall(text) if len(piece) >= _SHORTEST_SECRET]


def _carried_by(one: Recorded) -> Iterator[tuple[str, str]]:
    """The values in the headers that the app itself sets, each with its header's name."""
    for name, value in one.headers.items():
        if not _BROWSERS_HEADER.match(name):
            yield from ((name, each) for each in _pieces(_COOKIE_NAME.sub(" ", value) if name == "cookie" else value))


def _texts(document: Any) -> list[tuple[str, str]]:
    """Each with the name of its own field."""
    return [(at.rpartition(".")[2], value) for at, value in fields(document) if isinstance(value, str)]


def _terms(one: Recorded) -> set[str]:
    return {*words(one.path), *map(squashed, segments(one.path))}


def _last_noun(one: Recorded) -> str:
    return noun("".join(segments(one.path)[-1:]))


def _is_named_as_login(one: Recorded) -> bool:
    return bool(_terms(one) & SIGNING_IN) or _last_noun(one) in SESSIONS


def _has_password(one: Recorded) -> bool:
    return any(meaning(name) == "password" for name, _ in _texts(one.body))


def _grant(one: Recorded) -> str:
    return str(one.body.get("grant_type", "")) if isinstance(one.body, dict) else ""


def _is_protocol(name: str) -> bool:
    return squashed(name) in _PROTOCOL_FIELDS


def _is_id(name: str) -> bool:
    return meaning(name) in ("identifier", "uuid")
