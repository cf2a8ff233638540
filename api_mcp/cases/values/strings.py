"""Candidate strings for a schema, most plausible first."""

import string
import uuid
from collections.abc import Iterator
from random import Random

from api_mcp.cases.values import patterns
from api_mcp.cases.values.reserved import HOST, IPV4, IPV6, MAIL_DOMAIN, PHONE, with_reserved_names
from api_mcp.knowledge.markers import marked_uuid
from api_mcp.lexicon.bodies import LATER_WORDS
from api_mcp.lexicon.fields import meaning
from api_mcp.paths import UUID
from api_mcp.words import words
from detectors.model import JsonSchema

MAX_LENGTH = 100_000
LATER_YEAR = "2034"
"""For a date that ends a range or is a deadline."""

_SAME_FORMAT = {
    "url": "uri",
    "iri": "uri",
    "uri-reference": "uri",
    "iri-reference": "uri",
    "uri-template": "uri",
    "idn-email": "email",
    "idn-hostname": "hostname",
    "datetime": "date-time",
    "timestamp": "date-time",
    "guid": "uuid",
    "uuid4": "uuid",
    "base64": "byte",
}
# `{token}` differs in each value, so that fields which must be unique are.
_TEMPLATES = {
    "email": f"{{token}}@{MAIL_DOMAIN}",
    "uri": f"https://{HOST}/{{token}}",
    "handle": "{token}",
    "identifier": "{token}",
    "text": "{token}",
    "hostname": HOST,
    "ipv4": IPV4,
    "ipv6": IPV6,
    "phone": PHONE,
    "password": "{password}",  # the same each time, so that a confirmation field agrees
    "date-time": "2024-01-15T10:30:00Z",
    "date": "2024-01-15",
    "time": "10:30:00Z",
    "duration": "PT1H",
    "byte": "c2FtcGxl",
    "binary": "sample",
    "decimal": "1.5",
    "int32": "1",
    "int64": "1",
    "number": "1",
    "page-size": "10",
    "offset": "0",
    "json-pointer": "/sample",
    "relative-json-pointer": "0/sample",
    "json-string": "{}",
    "regex": "sample",
    "currency": "USD",
    "country": "US",
    "language": "en",
    "timezone": "UTC",
    "color": "#336699",
    "postcode": "12345",
    "version": "1.0.0",
}
_UNIQUE = {"email", "handle", "text", "password"}


def kind_of(flat: JsonSchema, name: str) -> str:
    """The format where it is a known one, else the meaning of the name."""
    declared = str(flat.get("format", "")).lower()
    declared = _SAME_FORMAT.get(declared, declared)
    return declared if declared in _TEMPLATES or declared == "uuid" else meaning(name)


def wants_fresh_value(flat: JsonSchema, name: str) -> bool:
    """Whether an example would clash with stored data, or stand where the run's marker belongs."""
    return kind_of(flat, name) in _UNIQUE and not flat.get("x-discriminates")


def password_from(secret: str) -> str:
    """With each class of character that a policy may ask for."""
    return f"Xk7!pw-{secret}-42q"


def candidates(flat: JsonSchema, name: str, random: Random, marker: str, password: str) -> Iterator[str]:
    shortest = min(int(flat.get("minLength", 0)), MAX_LENGTH)
    longest = int(flat.get("maxLength", MAX_LENGTH))
    kind = kind_of(flat, name)
    suffix = "".join(random.choices(string.ascii_lowercase, k=6))
    token = (marker or "sample") + suffix

    if kind == "uuid":
        yield marked_uuid(marker, str(uuid.UUID(int=random.getrandbits(128), version=4)))
    template = _TEMPLATES.get(kind, "{token}").replace("{password}", password)
    if LATER_WORDS.intersection(words(name)):
        template = template.replace("2024", LATER_YEAR)
    yield template.replace("{token}", token)
    # Cut from the left, since the end of the token is what makes it unique.
    room = max(longest - len(template.replace("{token}", "")), 1)
    yield template.replace("{token}", token.ljust(shortest, "x")[-room:])
    if "pattern" in flat:
        yield from (_TEMPLATES[common].replace("{token}", token) for common in ("uri", "email"))
        yield password
        for text in patterns.matching(flat["pattern"], shortest, random):
            if UUID.fullmatch(text):
                yield from (marked_uuid(marker, text), marked_uuid(marker, text).upper())
            yield with_reserved_names(text)
            yield with_reserved_names(text.ljust(shortest, text[-1:] or "x")[:longest])
    yield token.ljust(shortest, "x")[:longest]
