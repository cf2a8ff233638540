"""The names of the fields that hold secrets. Words are in `squashed` form."""

import re

SECRET_ENDING = re.compile(
    r"(password|passwd|pwd|passphrase|passcode|secret|token|jwt|credential|authorization|cookie|salt|csrf|xsrf"
    r"|(api|access|private|secret|signing|encryption|auth|session|master|client|license|fernet)key"
    r"|session(id)?|(recovery|backup|reset|otp|mfa)code)s?(hash|digest|confirm|confirmation|value)?\d?$"
)
SECRET_NAMES = frozenset({"pass", "pw", "otp", "totp", "pin", "sid", "auth", "bearer", "refresh"})
"""These count only as a whole name."""
SIGNING_NAME = re.compile(r"^(key|sig|appid)$|signature$|(app|subscription)[-_]?key$", re.IGNORECASE)
"""In a URL, it holds a secret if its value looks random."""
NAME_FRAGMENTS = (
    "pass", "pw", "secret", "token", "jwt", "cred", "auth", "cookie", "salt", "srf", "key", "session", "code", "otp",
    "pin", "sid", "bearer", "refresh", "sig", "appid",
)  # fmt: skip
"""Every name above must contain one of these, since a text without any is not searched."""
NUMERIC_SECRETS = frozenset({"pin", "otp", "totp", "passcode", "password", "secret"})

OPEN_KEYS = frozenset({"public", "publishable", "idempotency", "cache", "object", "file", "storage"})
"""A key of this kind is no secret."""
PAGING = frozenset({"page", "next", "continuation", "total", "max"})
"""Nor is a token of this kind."""
DESCRIBING = frozenset({
    "id", "name", "username", "email", "type", "kind", "role", "roles", "scope", "scopes", "status", "provider",
    "label", "title", "format", "at", "date", "url", "host", "path", "ref",
})  # fmt: skip
"""Inside an object such as `credentials`, these fields only describe the secret."""
COMMON_WORDS = frozenset({
    "admin", "administrator", "user", "guest", "test", "testing", "demo", "root", "default", "example", "sample",
    "pass", "password", "secret", "token", "bearer", "basic", "access", "refresh", "session", "login", "invalid",
    "expired", "true", "false", "null", "none", "deleted", "redacted", "localhost", "application", "json",
})  # fmt: skip
"""A weak password may be one of these, which must stay readable in other text."""

# A finding needs a surer name than masking does. These match `snake` names.
PASSWORD_FIELD = re.compile(r"((hashed|encrypted|user)_)?(password|passwd|pwd|pw)(_?(hash|digest|hashed))?")
TOKEN_FIELD = re.compile(r"((api|access|auth|session|refresh|(password_)?reset)_)?token|api_?key|totp_secret")
OTHER_TOKEN_FIELD = re.compile(r"\w+_(token|secret)")
