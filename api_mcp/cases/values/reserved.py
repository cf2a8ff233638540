"""Keeps real addresses out of requests: a server may mail, call or fetch what it is given."""

import re
from typing import Any

from api_mcp.lexicon.fields import meaning

HOST = "example.test"
# Just as reserved, and common validators (email-validator, Joi) refuse addresses under `.test`.
MAIL_DOMAIN = "example.com"
IPV4 = "192.0.2.1"
IPV6 = "2001:db8::1"
PHONE = "+12025550142"

_URL_AUTHORITY = re.compile(r"(?<=://)[^/?#\s\"'<>]+")
_MAIL_DOMAIN = re.compile(r"(?<=[^\s/]@)[\w-]+(?:\.[\w-]+)+")
_IPV4 = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.])")
_BARE_HOST = re.compile(r"^(?:localhost|(?:[\w-]+\.)+(?:com|net|org|io|dev|app|co|edu|gov|internal|local))(?=$|[:/])")
_BY_MEANING = {"hostname": HOST, "idn-hostname": HOST, "ipv4": IPV4, "ipv6": IPV6, "phone": PHONE}


def with_reserved_names(value: Any, kind: str = "") -> Any:
    """The value with every address in it replaced. `kind` is its format, or the meaning of its name."""
    if isinstance(value, dict):
        return {name: with_reserved_names(inner, meaning(name)) for name, inner in value.items()}
    if isinstance(value, list):
        return [with_reserved_names(item, kind) for item in value]
    if not isinstance(value, str):
        return value
    if kind in _BY_MEANING and "://" not in value:
        return _BY_MEANING[kind]
    value = _BARE_HOST.sub(HOST, _URL_AUTHORITY.sub(HOST, value))
    return _IPV4.sub(IPV4, _MAIL_DOMAIN.sub(MAIL_DOMAIN, value))
