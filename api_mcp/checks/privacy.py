"""Guesses from names whether data is personal, or is shared on purpose."""

import re
from typing import Any

from api_mcp.checks.bodies import Row
from api_mcp.checks.names import noun_of
from api_mcp.json_values import fields
from api_mcp.words import snake
from detectors.model import Endpoint


def _any_word(choices: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{choices})s?(?:_|$)")


_SECRET = "secret|password|token|api_key|ssn|social_security|passport|iban|card_number|last4|cvv|salary|diagnosis"
_PERSONAL = "phone|mobile|address|street|birth|birthday|birthdate|dob|balance|account_number|tax|national_id|medical"
SECRET_FIELD = _any_word(_SECRET)
PRIVATE_FIELD = _any_word(f"{_SECRET}|{_PERSONAL}")
PERSONAL_FIELD = _any_word(f"{_SECRET}|{_PERSONAL}|email")

_CONFIDENTIAL_THINGS = frozenset({
    "order", "invoice", "payment", "transaction", "statement", "receipt", "wallet", "balance", "billing", "payslip",
    "salary", "payroll", "address", "inbox", "notification", "booking", "reservation", "appointment", "prescription",
    "grade", "cart", "token", "expense", "loan", "bill", "fine", "payout",
})  # fmt: skip
_PRIVATE_THINGS = _CONFIDENTIAL_THINGS | {
    "account", "card", "claim", "document", "export", "key", "message", "method", "note", "preference", "record",
    "session", "ticket",
}  # fmt: skip
_CATALOGUES = frozenset({
    "article", "post", "blog", "new", "page", "faq", "product", "catalog", "catalogue", "category", "tag", "brand",
    "menu", "plan", "price", "book", "movie", "recipe", "course", "review", "comment", "country", "currency",
})  # fmt: skip
_CONTRIBUTIONS = _CATALOGUES | {"reply", "message", "attachment", "answer", "rating", "like", "vote", "reaction"}
_CLASSIFICATIONS = frozenset({"label", "tag", "category"})
_SITE_PAGES = frozenset({
    "setting", "config", "configuration", "contact", "about", "info", "site", "branch", "store", "shop", "location",
    "office", "hour",
})  # fmt: skip
_TRAILING_VIEW = re.compile(r"/((by-|for-)?(user|customer)/\{[^/]*|export|pdf|download|details?)/?$")
_SHARING_FLAG = re.compile(r"(is_)?(public|shared|published|global|listed)|published_at")
_SHARING_LEVEL = re.compile(r"visibility|privacy|access|access_level|scope|status|state|audience|sharing")
_OPEN_LEVELS = frozenset({"public", "shared", "published", "unlisted", "everyone", "internal", "team", "global"})


def fields_like(pattern: re.Pattern[str], body: Any) -> set[str]:
    """The names of the filled-in fields that match."""
    names = {at.rpartition(".")[2] for at, value in fields(body) if value and not isinstance(value, bool)}
    return {name for name in names if pattern.search(snake(name).replace("email_address", "email"))}


def personal_fields(path: str, body: Any) -> set[str]:
    """A business's own address and phone number are not personal, nor is the token that a form starts with."""
    if noun_of(path.removesuffix("token")) in ("csrf", "xsrf"):
        return set()
    return fields_like(SECRET_FIELD if noun_of(path) in _SITE_PAGES else PERSONAL_FIELD, body)


def is_confidential_thing(path: str) -> bool:
    """Something that no site shows to other users, unlike a note or a document."""
    return _thing_of(path) in _CONFIDENTIAL_THINGS


def is_private_thing(path: str) -> bool:
    return _thing_of(path) in _PRIVATE_THINGS


def is_catalogue(path: str) -> bool:
    """Something that many sites show to everyone."""
    return noun_of(path) in _CATALOGUES and "admin" not in path


def is_a_contribution(endpoint: Endpoint) -> bool:
    """Something that any user may add to an object, even where only staff may change the object."""
    path = endpoint.path
    return endpoint.method == "POST" and "{" in path and noun_of(path) in _CONTRIBUTIONS and "admin" not in path


def is_common_property(path: str) -> bool:
    """Something that belongs to all who can see it, whoever made it."""
    return noun_of(path) in _CLASSIFICATIONS


def _thing_of(path: str) -> str:
    """`order` also for `/orders/user/{id}` and `/orders/export`."""
    return noun_of(_TRAILING_VIEW.sub("", path)) or noun_of(path)


def is_marked_shared(record: Row) -> bool:
    for name, value in record.items():
        if _SHARING_FLAG.fullmatch(snake(name)) and value:
            return True
        if _SHARING_LEVEL.fullmatch(snake(name)) and str(value).lower() in _OPEN_LEVELS:
            return True
        if snake(name) in ("private", "is_private") and value in (False, 0):
            return True
    return False
