"""Takes secrets out of text, exchanges and whole runs."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec

from api_mcp.errors import AuditError
from api_mcp.model.run import Exchange, Run
from api_mcp.model.settings import Config
from api_mcp.redaction.contents import Contents
from api_mcp.redaction.environment import without_environment
from api_mcp.redaction.known import KnownSecrets
from api_mcp.redaction.shapes import MASK, is_secret_name, is_secret_parameter, mask_fields, mask_shapes, secret_values
from api_mcp.redaction.structures import mask_structures

T = TypeVar("T")

BODY_EXCERPT = 4000
"""The most characters of a body that an exchange keeps."""

# We fill these fields ourselves, from the source and the settings, and other code looks things up by them.
_STRUCTURAL_FIELDS = frozenset({
    "id", "case_id", "check", "method", "path", "file", "guard_file", "app", "identity", "role", "roles", "kind",
    "status", "outcome", "category", "origin", "origins", "severity", "confidence", "history", "fail_on", "access",
    "location", "started", "project", "matrix", "exchanges", "endpoint", "level", "policy", "stated", "earlier",
    "left_out",
})  # fmt: skip
_QUOTING_FIELDS = ("findings", "fixed", "results", "coverage", "problems", "notes")
"""The parts of a run whose prose may quote an answer."""
_COMMAND_FIELDS = _STRUCTURAL_FIELDS | {"repro", "variables", "reproductions"}
"""A command reads served values again rather than hold them, and a mask for a mere likeness would break it."""
_LONGEST_REMEMBERED = 300
"""Headers, reasons and error bodies repeat thousands of times in a run."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_SCHEME = re.compile(r"(Bearer|Basic|Token|JWT|ApiKey|Key) ", re.IGNORECASE)
_ORDINARY_VALUE = re.compile(r"(https?://[\w.:-]+)?(/([a-z_-]*|v\d))+|[a-z]+(:[a-z]+)+|\d{4}-\d\d-\d\dT[\d:.+Z-]+")
"""A plain URL, a scope or a time. It is masked in a secret's field, but elsewhere it gives nothing away."""
_COOKIE_VALUE = re.compile(r"(?<==)[^;]+")


class Redactor:
    def __init__(self, readable: Iterable[str] = ()) -> None:
        """`readable` holds paths and names that stay as they are, even if a weak password equals one."""
        self.known = KnownSecrets()
        self.known.keep_readable(readable)
        self.contents: Contents | None = None
        """The served values to mask too, unless the user asked for full bodies."""
        self._credential_headers: set[str] = set()
        self._scrubbed: dict[str, str] = {}

    def add(self, *secrets: str) -> None:
        for secret in secrets:
            self.known.add(secret)
        self._scrubbed.clear()

    def add_headers(self, headers: Mapping[str, str]) -> None:
        for name, value in headers.items():
            self._credential_headers.add(name.lower())
            if name.lower() == "cookie":
                self.add(*_COOKIE_VALUE.findall(value))
            else:
                self.add(value.removeprefix(scheme_of(value)))

    def add_settings(self, settings: Config) -> None:
        for role in settings.roles:
            self.known.keep_readable([role.role, role.email, role.username])
            self.add(role.password, role.totp_secret, role.totp_secret.replace(" ", ""), *role.cookies.values())
            self.add(role.token.removeprefix(scheme_of(role.token)))
            self.add_headers(role.headers)
        self.add(settings.bearer_token.removeprefix(scheme_of(settings.bearer_token)))
        self.add_headers(settings.headers)
        self.add_headers(settings.gateway_headers)
        self.add(*_secret_samples(settings.sample_values))
        if settings.login:
            self.add_headers({name: value for name, value in settings.login.headers.items() if is_secret_name(name)})
            self.add(*(value for value in secret_values(json.dumps(settings.login.body)) if "{" not in value))

    def learn(self, response: str, sent: str = "") -> None:
        """Note the secrets that a server hands out under a secret's name, so that they are masked under any other."""
        for value in secret_values(response):
            looks_random = len(value) >= 8 and " " not in value and not value.isalpha()
            if looks_random and value not in sent and not _ORDINARY_VALUE.fullmatch(value):
                with suppress(ValueError):
                    self.add(json.loads(f'"{value}"'))

    def scrub(self, text: str) -> str:
        """For our own prose, which may quote a server."""
        if text in self._scrubbed:
            return self._scrubbed[text]
        scrubbed = _SURROGATE.sub("\ufffd", MASK.join(self.known.split(mask_shapes(text))))
        if len(text) <= _LONGEST_REMEMBERED:
            self._scrubbed[text] = scrubbed
        return scrubbed

    def scrub_data(self, text: str) -> str:
        """For a body or a URL, where the name of a field also marks a secret."""
        # Known secrets go first: a field's value may seem to end at a quote or an `&` inside one.
        return mask_structures(mask_fields(self.scrub(text)))

    def scrub_exchange(self, exchange: Exchange) -> Exchange:
        """Bodies are cut after they are scrubbed, so that no cut leaves half a secret."""
        request_body = self.scrub_data(exchange.request_body)
        response_body = self.scrub_data(without_environment(exchange.response_body))
        return msgspec.structs.replace(
            exchange,
            purpose=self.scrub(exchange.purpose),
            url=self.scrub_data(exchange.url),
            request_headers=self._scrub_headers(exchange.request_headers),
            request_body=request_body[:BODY_EXCERPT] + (" [cut]" if len(request_body) > BODY_EXCERPT else ""),
            response_headers=self._scrub_headers(exchange.response_headers),
            response_body=response_body[:BODY_EXCERPT],
            response_cut=exchange.response_cut or len(response_body) > BODY_EXCERPT,
            error=self.scrub(exchange.error),
        )

    def scrub_error(self, error: AuditError) -> AuditError:
        return type(error)(self.scrub_data(error.cause), self.scrub_data(error.remedy))

    def scrub_run(self, run: Run) -> Run:
        """Scrub all but the exchanges, which have been through `scrub_exchange`."""
        if self.contents:
            hide = cache(self.contents.hide)
            run = msgspec.structs.replace(
                run, **{name: _with_text(getattr(run, name), hide, _COMMAND_FIELDS) for name in _QUOTING_FIELDS}
            )
        return self.scrub_value(run)

    def scrub_value(self, value: T) -> T:
        """A copy of a record, list or mapping with all its text scrubbed."""
        return _with_text(value, self.scrub)

    def _scrub_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {self.scrub(name): self._scrub_header(name.lower(), value) for name, value in headers.items()}

    def _scrub_header(self, name: str, value: str) -> str:
        if name == "cookie":
            return self.scrub(_COOKIE_VALUE.sub(MASK, value))
        if name == "set-cookie":
            return self.scrub("\n".join(_COOKIE_VALUE.sub(MASK, line, count=1) for line in value.split("\n")))
        if name in self._credential_headers or (is_secret_name(name) and not name.startswith("access-control-")):
            return scheme_of(value) + MASK
        return self.scrub_data(value) if "=" in value else self.scrub(value)


def _with_text(value: T, change: Callable[[str], str], spared: frozenset[str] = _STRUCTURAL_FIELDS) -> T:
    changed: Any = value
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, list):
        changed = [_with_text(item, change, spared) for item in value]
    elif isinstance(value, dict):
        changed = {_with_text(key, change): _with_text(item, change, spared) for key, item in value.items()}
    elif isinstance(value, msgspec.Struct):
        names = (name for name in value.__struct_fields__ if name not in spared)
        changed = msgspec.structs.replace(
            value, **{name: _with_text(getattr(value, name), change, spared) for name in names}
        )
    result: T = changed
    return result


def _secret_samples(samples: Mapping[str, Any]) -> Iterator[str]:
    for name, value in samples.items():
        if isinstance(value, dict):
            yield from _secret_samples(value)
        elif isinstance(value, str) and is_secret_parameter(name, value):
            yield value


def scheme_of(credential: str) -> str:
    """The `Bearer ` of `Bearer abc`, or nothing."""
    scheme = _SCHEME.match(credential)
    return scheme[0] if scheme else ""
