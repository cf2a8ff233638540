"""Who asks, what is asked and what came back. These hold real credentials, so they live only in memory."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import httpx

from api_mcp.json_values import nesting
from api_mcp.lexicon.envelopes import ENVELOPE_FIELD, PAYLOADS
from api_mcp.model.run import ANONYMOUS
from detectors.model import JSON, Endpoint

READS = frozenset({"GET", "HEAD", "OPTIONS"})

LOGIN = "login"
"""The purpose of the requests that sign a user in."""

MAX_JSON_DEPTH = 100
"""A body that is nested deeper counts as text, so that code may walk `Answer.json` by recursion."""
_LARGEST_OUTLINED_WHOLE = 200_000
_MAX_OUTLINED_KEYS = 2000
_LARGEST_EMPTY_BODY = 100_000

Meaning = Literal[
    "served",  # a 2xx from the API that is neither an error in disguise nor a login page
    "refused",  # 401, 403, a login page or a redirect to one, or a 2xx whose error says as much
    "missing",  # no such object or route
    "invalid",  # any other 4xx, or a 2xx with an error for a body
    "redirected",  # to somewhere other than a login
    "crashed",  # 500
    "unavailable",  # 501 to 504, or a login that was lost and could not be renewed
    "throttled",  # 429, and waiting did not help
    "no-answer",  # the connection failed or the deadline passed
    "not-the-api",  # the same 2xx that a made-up path gets
    "withheld",  # not sent, because of a safety rule or a setting
]


@dataclass(eq=False)
class Identity:
    """One caller. Its `headers`, `query` and `cookies` are its credentials."""

    name: str
    role: str
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    query: dict[str, str] = field(default_factory=dict, repr=False)
    cookies: dict[str, str] = field(default_factory=dict, repr=False)
    certificate: str = ""
    """The file of its client certificate."""
    context: dict[str, str] = field(default_factory=dict, repr=False)
    """Those of its `headers` that are shown to be no credential, such as a tenant's."""
    claims: dict[str, Any] = field(default_factory=dict, repr=False)
    """The token's claims, if it is a JWT."""
    profile: Any = field(default=None, repr=False)
    """The JSON that the login answered with."""
    forged_from: "Identity | None" = field(default=None, repr=False)

    @property
    def is_anonymous(self) -> bool:
        return self.name == ANONYMOUS

    def with_token(self, token: str) -> "Identity":
        """This caller with another token and no other credential. It keeps no cookies and never logs in again."""

        def swap(carriers: dict[str, str]) -> dict[str, str]:
            return {
                name: value.replace(self.token, token)
                for name, value in carriers.items()
                if self.token and self.token in value
            }

        return Identity(
            self.name,
            self.role,
            token=token,
            headers=self.context | swap(self.headers),
            context=self.context,
            query=swap(self.query),
            cookies=swap(self.cookies),
            forged_from=self,
        )


@dataclass(frozen=True)
class Upload:
    """A file among the fields of a multipart body."""

    filename: str = "sample.txt"
    content: bytes = b"sample\n"
    media_type: str = "text/plain"


@dataclass(frozen=True)
class Request:
    """Its parts are kept apart, so that `dataclasses.replace` varies one at a time."""

    endpoint: Endpoint
    path_values: dict[str, Any] = field(default_factory=dict)
    query: dict[str, Any] = field(default_factory=dict)
    """Lists and objects are written in the `style` of the endpoint's parameter."""
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None
    """None for no body. Bytes are sent as they are; anything else is encoded as `media_type` says."""
    media_type: str = JSON
    method: str = ""
    """The endpoint's unless given; GET for an endpoint that takes any."""
    as_written: bool = False
    """Nothing that earlier answers handed on, such as an ETag, is added to it."""

    def __post_init__(self) -> None:
        method = (self.method or self.endpoint.method).upper()
        object.__setattr__(self, "method", "GET" if method == "ANY" else method)

    def with_value(self, location: str, name: str, value: Any) -> "Request":
        """`location` is `path`, `query`, `header` or `body`."""
        if location == "path":
            return replace(self, path_values=self.path_values | {name: value})
        if location == "query":
            return replace(self, query=self.query | {name: value})
        if location == "header":
            return replace(self, headers=self.headers | {name: str(value)})
        return replace(self, body=_with_field(self.body, name, value))


def _with_field(holder: Any, at: str, value: Any) -> Any:
    """`at` is a dotted place, as `json_values.fields` gives it. A list there is left with this one member."""
    if isinstance(holder, list):
        return [_with_field(holder[0] if holder else None, at, value)]
    if not at:
        return value
    name, _, below = at.partition(".")
    record = holder if isinstance(holder, dict) else {}
    return record | {name: _with_field(record.get(name), below, value)}


@dataclass(eq=False)
class Answer:
    request: Request = field(repr=False)
    identity: Identity
    meaning: Meaning
    reason: str = ""
    """Why it means that, where the status does not say."""
    remedy: str = ""
    """What would let a withheld request through, if anything."""
    id: int | None = None
    """The number of its `Exchange` in the run; None if nothing was sent."""
    purpose: str = ""
    url: str = field(default="", repr=False)
    sent_headers: dict[str, str] = field(default_factory=dict, repr=False)
    sent_body: bytes = field(default=b"", repr=False)
    status: int | None = None
    headers: httpx.Headers = field(default_factory=httpx.Headers, repr=False)
    content: bytes = field(default=b"", repr=False)
    cut: bool = False
    """Only the start of the body is here: it was too long or endless, or was let go to bound a large run's memory."""
    unknown_route: bool = False
    """The server gives this same answer for a made-up path."""
    started: float = 0
    """On the monotonic clock."""
    duration_ms: float = 0
    job: "Answer | None" = field(default=None, repr=False)
    """For a 202: the job once it was over, or the object to which it led."""

    @property
    def served(self) -> bool:
        return self.meaning == "served"

    @property
    def media_type(self) -> str:
        return str(self.headers.get("content-type", "")).partition(";")[0].strip().lower()

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", errors="replace")

    @cached_property
    def json(self) -> Any:
        """The body's value whatever its content type says, or None if it is not JSON."""
        return self._parsed()

    @cached_property
    def outline(self) -> Any:
        """`json` with only the two ends of each huge map. It is for finding IDs, and never to be sent back."""
        return self._parsed(_abridged) if len(self.content) > _LARGEST_OUTLINED_WHOLE else self.json

    @cached_property
    def empty(self) -> bool:
        """Whether the body holds no data: nothing, `null`, `{}`, or an empty list, bare or in an envelope."""
        if len(self.content) > _LARGEST_EMPTY_BODY:
            return False
        return self.text.strip() in ("", "null") if self.json is None else _holds_nothing(self.json)

    def shorten(self, size: int) -> None:
        self.content = self.content[:size]
        self.cut = True
        for cached in ("json", "outline", "empty"):
            self.__dict__.pop(cached, None)

    def _parsed(self, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
        try:
            value = json.loads(self.text, object_hook=object_hook)
        except (ValueError, RecursionError):
            return None
        might_be_deep = self.content.count(b"[") + self.content.count(b"{") > MAX_JSON_DEPTH
        return None if might_be_deep and nesting(value) > MAX_JSON_DEPTH else value


def _abridged(record: dict[str, Any]) -> dict[str, Any]:
    if len(record) <= _MAX_OUTLINED_KEYS:
        return record
    keys, half = list(record), _MAX_OUTLINED_KEYS // 2
    return {key: record[key] for key in (*keys[:half], "id", "_id", *keys[-half:]) if key in record}


def _holds_nothing(value: Any) -> bool:
    if not isinstance(value, dict):
        return value in (None, [], "")
    if not value:
        return True
    payload = {
        key: item
        for key, item in value.items()
        if not ENVELOPE_FIELD.search(key) or (isinstance(item, list) and "links" not in key)
    }
    has_container = any(key in PAYLOADS or isinstance(item, list | dict) for key, item in payload.items())
    return has_container and all(_holds_nothing(item) for item in payload.values())
