"""What the words in a path or a record hint at. Where no word is known the answer is no, which proves nothing."""

import re
from functools import lru_cache
from typing import Any

from api_mcp.json_values import fields
from api_mcp.knowledge.documents import Row
from api_mcp.knowledge.resources import own_segments, resource_of
from api_mcp.lexicon import privacy
from api_mcp.lexicon.paths import CALLER
from api_mcp.lexicon.public import CSRF_PAGES, OPEN_PAGES, OPEN_ROUTES, PASSWORD_RECOVERY, SPEC_PAGES
from api_mcp.lexicon.users import OWN_PAGES
from api_mcp.words import snake, squashed, words


def fixed_segments(path: str) -> list[str]:
    return [part.lower() for part in own_segments(path) if "{" not in part]


@lru_cache(maxsize=65536)
def is_public_by_custom(path: str) -> bool:
    """Login, health and documentation routes, which global guards nearly always leave out."""
    # `/health` is a public page; `/patients/{id}/health` is not.
    parts = fixed_segments(path.partition("{")[0])
    if not own_segments(path) or ".well-known" in parts or "public" in fixed_segments(path):
        return True
    if any(squashed(part) in OPEN_ROUTES or part.split(".")[0] in OPEN_ROUTES for part in parts):
        return True
    if "password" in words(path) and PASSWORD_RECOVERY.intersection(words(path)):
        return True
    pages = OPEN_PAGES | SPEC_PAGES if "docs" in parts else OPEN_PAGES
    return "{" not in path and pages.issuperset(parts)


def is_about_the_caller(path: str) -> bool:
    return not CALLER.isdisjoint(words(path))


def is_own_page(path: str) -> bool:
    """Whether it shows the caller's account, as `/me` and `/current-user` do."""
    last = set(words("".join(fixed_segments(path)[-1:]))) - {"user", "my", "get"}
    return "{" not in path and bool(last) and last <= OWN_PAGES


@lru_cache(maxsize=65536)
def is_private_thing(path: str) -> bool:
    """Something that hardly any site shows to other users, such as an invoice."""
    return bool(privacy.PRIVATE_THING.search(snake(" ".join(fixed_segments(path)[-2:])))) and not is_catalogue(path)


def is_catalogue(path: str) -> bool:
    """Something that many sites show to everyone."""
    return bool(privacy.CATALOGUE.search(resource_of(path))) and "admin" not in path


def fields_like(pattern: re.Pattern[str], body: Any) -> set[str]:
    """The names of the filled-in fields that match."""
    names = {at.rpartition(".")[2] for at, value in fields(body) if value and not isinstance(value, bool)}
    return {name for name in names if pattern.search(snake(name).replace("email_address", "email"))}


def personal_fields(path: str, body: Any) -> set[str]:
    """Neither the token that a form starts with is personal, nor an example in a spec."""
    is_a_spec = isinstance(body, dict) and "paths" in body and bool(body.keys() & {"openapi", "swagger"})
    if is_a_spec or not CSRF_PAGES.isdisjoint(words(path)):
        return set()
    is_a_site_page = privacy.SITE_PAGE.search(resource_of(path))
    return fields_like(privacy.SECRET_FIELD if is_a_site_page else privacy.PERSONAL_FIELD, body)


def is_marked_shared(record: Row) -> bool:
    return any(_says_shared(snake(name), value) for name, value in record.items())


def _says_shared(name: str, value: Any) -> bool:
    if privacy.VISIBILITY_FIELD.fullmatch(name) or privacy.STATE_FIELD.fullmatch(name):
        return str(value).lower() in privacy.OPEN_LEVELS
    if privacy.PRIVACY_FLAG.fullmatch(name):
        return value in (False, 0)
    return bool(value and privacy.SHARING_FLAG.fullmatch(name))


def is_marked_private(record: Row) -> bool:
    return any(value is True and privacy.PRIVACY_FLAG.fullmatch(snake(name)) for name, value in record.items())


def is_about_visibility(name: str) -> bool:
    patterns = privacy.PRIVACY_FLAG, privacy.SHARING_FLAG, privacy.VISIBILITY_FIELD
    return any(pattern.fullmatch(snake(name)) for pattern in patterns)


def unknown_flags(record: Row) -> list[str]:
    """The flags that are on, and whose names do not say that they are about something else than sharing."""
    return [name for name, value in record.items() if value is True and not privacy.PLAIN_FLAG.search(snake(name))]


def unclear_visibility(record: Row) -> str:
    """The field that sets who may see the object, if its value is not known to mean the owner alone."""
    settings = (name for name in record if privacy.VISIBILITY_FIELD.fullmatch(snake(name)))
    return next((name for name in settings if str(record[name]).lower() not in privacy.CLOSED_LEVELS), "")
