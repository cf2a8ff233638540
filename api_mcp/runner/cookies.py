"""A user's cookies. A jar serves one API, so it ignores `Domain` and `Path`, and sends `Secure` cookies to loopback."""

import re
import time
from email.utils import parsedate_to_datetime
from urllib.parse import unquote

import httpx

_MAX_COOKIES = 50
_CSRF_HEADERS = {"csrftoken": "X-CSRFToken", "xsrf-token": "X-XSRF-TOKEN"}


def absorb(jar: dict[str, str], headers: httpx.Headers) -> None:
    for line in headers.get_list("set-cookie"):
        pair, _, attributes = line.partition(";")
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value.strip('"') or _has_expired(attributes):
            jar.pop(name, None)
        elif name and pair.isprintable() and (name in jar or len(jar) < _MAX_COOKIES):
            jar[name] = value


def cookie_header(jar: dict[str, str]) -> str:
    return "; ".join(f"{name}={value}" for name, value in jar.items())


def csrf_headers(jar: dict[str, str]) -> dict[str, str]:
    """What a page's script would copy from its cookies into a write."""
    return {
        _CSRF_HEADERS.get(name.lower().rpartition("_")[2], "X-CSRF-Token"): unquote(value)
        for name, value in jar.items()
        if re.search("[cx]srf", name, re.IGNORECASE) and name != "_csrf" and "refresh" not in name
    }


def _has_expired(attributes: str) -> bool:
    if age := re.search(r"max-age=(-?[0-9]{1,12})", attributes, re.IGNORECASE):
        return int(age[1]) <= 0
    date = re.search(r"expires=([^;]+)", attributes, re.IGNORECASE)
    try:
        return date is not None and parsedate_to_datetime(date[1]).timestamp() < time.time()
    except (ValueError, OverflowError):
        return False
