"""A place that takes an identifier, and what its name says about the identifier."""

import re
from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from api_mcp.knowledge.resources import collection_name
from api_mcp.lexicon.keys import ID_WORDS, KEY_WORDS, NAME_WORDS
from api_mcp.lexicon.paths import ALSO_CALLED
from api_mcp.paths import UUID, fits_path
from api_mcp.words import noun, singular, squashed, words

_INTEGER = re.compile(r"-?[0-9]+")
_MAX_ID_LENGTH = 500


@dataclass(frozen=True)
class Slot:
    name: str
    nouns: tuple[str, ...]
    """What it identifies, likeliest first: `{courseId}` a course, a bare `{id}` the resource before it."""
    attribute: str = ""
    """The field that it asks for, such as `slug`; empty when any key may do."""
    form: str = ""
    """`integer` or `uuid`, where the schema says so."""
    prefix: str = ""
    """For a path parameter, the shape of the path up to and including it: `/courses/{}`."""
    collection: str = ""
    """The shape of the path that would list its objects: `/courses`."""
    by_name: Container[str] = field(default=(), compare=False)
    """The API's parameters that were found to take a name where an ID was expected. It grows during a run."""

    @property
    def references(self) -> tuple[str, ...]:
        """The fields by which another object would point at this one, squashed."""
        return self._name_references if self.name in self.by_name else self._id_references

    @property
    def keys(self) -> tuple[str, ...]:
        """The fields of the object itself that may hold the value, likeliest first."""
        return self._name_keys if self.name in self.by_name else self._id_keys

    def taking_a_name(self) -> "Slot":
        """`{org}` may take a name, whereas `{orgId}` has said what it takes."""
        return self if self.attribute else replace(self, by_name=(self.name,))

    @cached_property
    def _name_references(self) -> tuple[str, ...]:
        return (*(f"{name}name" for name in self.nouns), *self._id_references)

    @cached_property
    def _name_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([squashed(self.name), *NAME_WORDS, "number", *self._id_keys]))

    @cached_property
    def _id_references(self) -> tuple[str, ...]:
        parts = words(self.name)
        names = ["".join(parts[start:]) for start in range(max(len(parts) - 1, 1))]
        names += [name + (self.attribute or "id") for name in self.nouns]
        if self.attribute in ("", *ID_WORDS):
            names += self.nouns
        # A bare `id` or `name` is the other object's own.
        return tuple(name for name in dict.fromkeys(names) if name not in KEY_WORDS or name in ("username", "email"))

    @cached_property
    def _id_keys(self) -> tuple[str, ...]:
        named = [name for name in self._id_references if name not in self.nouns]
        if self.attribute not in ("", *ID_WORDS):
            return tuple(dict.fromkeys([*named, self.attribute, *self.nouns, *ID_WORDS]))
        # A course's `course_id` is its key only if the slot spells that out, or it has no `id`.
        spelled = [squashed(self.name)] if len(words(self.name)) > 1 else []
        others = ("key", "slug", *self.nouns, "username", "name", "code", "number")
        return tuple(dict.fromkeys([*spelled, self.attribute or "id", *ID_WORDS, *named, *others]))

    def fits(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, str | int):
            return False
        text = str(value)
        pattern = {"integer": _INTEGER, "uuid": UUID}.get(self.form)
        return len(text) <= _MAX_ID_LENGTH and fits_path(text) and (not pattern or bool(pattern.fullmatch(text)))


def slot_named(name: str, resources: Container[str], *, form: str = "", prefix: str = "", next_name: str = "") -> Slot:
    """`resources` holds the noun of every fixed segment in the API's paths.

    `next_name` is the parameter that comes directly after this one in the path, if any does.
    """
    parts = list(words(name))
    if len(parts) > 2 and parts[-2] == "or" and parts[-3] in KEY_WORDS:
        del parts[-3:-1]  # `{idOrSlug}` takes the slug of something, not of an "id or"
    attribute = singular(parts.pop()) if parts and singular(parts[-1]) in KEY_WORDS else ""
    if attribute in ("username", "email") and not parts:
        parts = ["user"]
    # `{billingAddressId}` takes a billing address, or else any address.
    nouns = [noun("_".join(parts[start:])) for start in range(len(parts))]
    nouns = nouns[:1] + [other for other in nouns[1:] if other in resources]
    collection = prefix.rpartition("/")[0]
    holder = _holder(collection)
    # In `/comments/{postId}` the ID is a post's; in `/people/{personId}` the path only spells the noun otherwise.
    names_another = any(other in resources and not _may_be_same(other, holder) for other in nouns[:1])
    # In `/repos/{owner}/{repo}` it is the next parameter that names the repository.
    following = "".join(words(next_name)[:1])
    is_a_namespace = bool(nouns and holder) and following == holder and following not in nouns
    if names_another or is_a_namespace:
        collection = ""
    elif holder:
        nouns.append(holder)
    nouns += [ALSO_CALLED[other] for other in nouns if other in ALSO_CALLED]
    return Slot(name, tuple(dict.fromkeys(nouns)), attribute, form, prefix, collection)


def _may_be_same(first: str, second: str) -> bool:
    return first in second or second in first or ALSO_CALLED.get(first) == ALSO_CALLED.get(second) == "file"


def _holder(collection: str) -> str:
    """What the parameter after this path names. In `/users/name/{}`, the last word only says how."""
    parent, _, last = collection.rpartition("/")
    before = parent.rpartition("/")[2]
    is_a_way = squashed(last) in KEY_WORDS and noun(before) != squashed(before)
    return collection_name(parent if is_a_way else collection)
