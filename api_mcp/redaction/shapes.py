"""Secrets that give themselves away, by their form or by the name of the field that holds them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from api_mcp.lexicon.secrets import NAME_FRAGMENTS, OPEN_KEYS, PAGING, SECRET_ENDING, SECRET_NAMES, SIGNING_NAME
from api_mcp.words import words

MASK = "[redacted]"


def _opens_a_word(length: int) -> str:
    """A pattern to follow a prefix of this length, so that `task_test_` is no key. An escape such as `\\n` is a gap."""
    return rf"(?<!(?<!\\)[A-Za-z].{{{length}}})"


# Each pattern opens with literals, which the regex engine finds much faster than a word boundary or a class.
_SHAPES = {
    "private key": re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\w\s+/=\\:,.-]*"),
    "password hash": re.compile(
        r"\$(?:2[abxy]?\\?\$\d\d|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]{0,10}|apr1|[156y])\\?\$[\w$./+=,\\-]{20,}"
        r"|pbkdf2[_:]sha\d{1,3}[$:][\w$./+=\\-]{20,}|scrypt:\d+:[\w:$./+=\\-]{20,}"
    ),
    "service key": re.compile(
        rf"(?:[sr]k_{_opens_a_word(3)}(?:live|test)_|gh[pousr]_{_opens_a_word(4)}|sk-{_opens_a_word(3)}"
        r"|whsec_|github_pat_|glpat-|xox[abprs]-|shpat_|AKIA|AIza)"
        r"[\w-]{16,}|SG\.[\w-]{16,}\.[\w-]{16,}|hooks\.slack\.com[\w/\\]{20,}"
    ),
    "token": re.compile(r"eyJ[\w-]{8,}(?:\.[\w-]*){0,4}"),
}
_URL_PASSWORD = re.compile(r"(:\\?/\\?/[^\s:/@\"']{0,100}:)[^\s/@\"']{1,200}(?=@)")

_LONG_KEY = re.compile(r"(?=\D*\d)[\w+/=-]{24,}")

# A value's closing quote may have been cut off. The second pattern reads JSON that sits inside a JSON string.
_FIELDS = (
    re.compile(r'"(?P<name>[\w .-]{1,64})"\s{0,8}:\s{0,8}(?:\[\s{0,20})?"(?P<value>(?:[^"\\]|\\.)*+)'),
    re.compile(r'\\"(?P<name>[\w .-]{1,64})\\":\s?\\"(?P<value>[^"\\]*+)'),
    re.compile(r"'(?P<name>[\w .-]{1,64})'\s?(?::|=>)\s?'(?P<value>[^']*+)"),
    re.compile(r"<(?P<name>[\w.:-]{1,64})>(?P<value>[^<]*+)"),
)
_ASSIGNMENT = re.compile(r"(?<![\w.%-])(?P<name>[\w.%-]{1,64}+)=(?P<value>[^\s&;\"'<>\\]*+)")


def secret_kind(text: str) -> str | None:
    """`private key`, `password hash`, `service key` or `token`, if the text holds one."""
    for kind, shape in _SHAPES.items():
        if any(kind != "token" or match[0].count(".") >= 2 for match in shape.finditer(text)):
            return kind
    return None


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """True of `accessToken` and `X-Api-Key`; false of `token_type` and `nextPageToken`."""
    parts = words(unquote(name))
    spelling = "".join(parts)
    return spelling in SECRET_NAMES or (bool(SECRET_ENDING.search(spelling)) and PAGING.isdisjoint(parts))


def is_secret_parameter(name: str, value: str) -> bool:
    """In a URL, `key` may be an API key or the name of something. Its value tells which."""
    is_random = len(value) >= 8 and re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return is_secret_name(name) or bool(is_random and SIGNING_NAME.search(name))


def mask_shapes(text: str) -> str:
    for shape in _SHAPES.values():
        text = shape.sub(MASK, text)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text) if "@" in text else text


def mask_fields(text: str) -> str:
    """Mask the values of secret fields in JSON, a form, a query or a dump, whole or cut short."""
    for pattern in _patterns_for(text):
        text = pattern.sub(_mask_field, text)
    return text


def secret_values(text: str) -> Iterator[str]:
    for pattern in _patterns_for(text):
        yield from (field["value"] for field in pattern.finditer(text) if _is_secret(field))


def may_name_a_secret(text: str) -> bool:
    """A quick test that spares most texts the search for fields."""
    lowered = text.lower()
    return any(hint in lowered for hint in NAME_FRAGMENTS)


def _patterns_for(text: str) -> tuple[re.Pattern[str], ...]:
    if not may_name_a_secret(text):
        return ()
    return (*_FIELDS, _ASSIGNMENT) if "=" in text else _FIELDS


def _is_secret(field: re.Match[str]) -> bool:
    name, value = field.groups()
    return is_secret_parameter(name, value) if field.re is _ASSIGNMENT else is_secret_name(name)


def _mask_field(field: re.Match[str]) -> str:
    name, value = field.groups()
    if value.strip() and (_is_secret(field) or _may_be_a_key(name, value)) and not _is_complaint(value):
        return field[0].removesuffix(value) + MASK
    return field[0]


def _may_be_a_key(name: str, value: str) -> bool:
    """As `mailgunKey` is. It may also be an object's ID, so it is masked in its field and not wherever it appears."""
    parts = words(name)
    return parts[-1:] == ("key",) and OPEN_KEYS.isdisjoint(parts) and bool(_LONG_KEY.fullmatch(value))


def _is_complaint(value: str) -> bool:
    """Validation errors are keyed by field: `{"password": ["This field is required."]}`."""
    return bool(re.search(r"\b(is required|must (be|not|have|contain)|may not|can(no|')t be|is too|is invalid)", value))
