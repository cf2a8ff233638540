"""The one reader of bodies: which objects an answer holds, in whatever envelope, and which fields identify them."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from api_mcp.knowledge.markers import has_marker
from api_mcp.knowledge.slots import Slot
from api_mcp.lexicon.envelopes import LINKS, PAYLOADS
from api_mcp.lexicon.keys import ID_WORDS, NAME_WORDS, NATURAL_KEYS, OBJECT_KEYS
from api_mcp.lexicon.paths import WILDCARDS
from api_mcp.words import noun, squashed, words

Row = dict[str, Any]

_MAX_LIST_ITEMS = 50
_MAX_WHOLE_LIST_ITEMS = 5000
_OBJECTS_PER_ITEM = 4
_MAX_DEPTH = 6
_MAX_LINK_DEPTH = 3
"""As in `_links.self.href`."""
_MAX_GENERIC_FIELDS = 2
"""Rows that have only an ID and a name look alike in any resource."""
_MAX_ENVELOPE_FIELDS = 4
"""A status, a message, a time and a request's ID. An object that has more, beside another object, is data itself."""
_ID_FORM = re.compile(r"\d+|(?=.*\d)[\w-]{8,}")


@dataclass(eq=False)
class Entity:
    nouns: frozenset[str]
    content: Row
    """The object as it was read."""
    path: dict[str, Any] = field(default_factory=dict)
    """The path values of the request that showed it, by `Slot.prefix`."""
    parent: "Entity | None" = None
    listed: bool = False
    """It may be what the endpoint answers with, rather than something nested in that. Any part of an envelope may."""
    is_item: bool = False
    """It stands in a list."""
    own: bool = False
    gone: bool = False
    fields: dict[str, Any] = field(init=False)
    """Its `squashed_fields`."""

    def __post_init__(self) -> None:
        self.fields = squashed_fields(self.content)

    def bears(self, marker: str) -> bool:
        """In a text of its own. An object that only refers to a marked one is not marked."""
        return has_marker(marker, flattened(self.content))

    def names_with(self, marker: str) -> list[str]:
        return [name for word in NAME_WORDS if isinstance(name := self.fields.get(word), str) and marker in name]

    def keys_for(self, slot: Slot) -> list[Any]:
        """Taking this to be the slot's kind of object: the values that may name it, likeliest first."""
        if named := [self.fields[name] for name in slot.keys if slot.fits(self.fields.get(name))]:
            return named
        likeliest = (self.content[name] for name in islice(identifiers(self.content, ""), 1))
        return [key for key in likeliest if slot.fits(key) and _ID_FORM.fullmatch(str(key))]

    def reference_to(self, slot: Slot) -> Any:
        return next((self.fields[name] for name in slot.references if slot.fits(self.fields.get(name))), None)

    def values_for(self, slots: Iterable[Slot]) -> dict[str, Any]:
        """By name, for those of the slots that have one."""
        return {slot.name: value for slot in slots if (value := self.value_for(slot)) is not None}

    def value_for(self, slot: Slot) -> Any:
        """The slot's value in this object's chain: itself, what it points at, or what it was found under."""
        if slot.prefix in self.path:
            return self.path[slot.prefix]
        if self.nouns.intersection(slot.nouns) and (keys := self.keys_for(slot)):
            return keys[0]
        if (reference := self.reference_to(slot)) is not None:
            return reference
        return self.parent.value_for(slot) if self.parent else None


def path_entity(slots: Iterable[Slot], values: dict[str, Any]) -> Entity | None:
    """The objects that a path names, as a chain from the innermost."""
    innermost = None
    for slot in slots:
        value = values.get(slot.name)
        if value in WILDCARDS:
            continue
        path = (innermost.path if innermost else {}) | {slot.prefix: value}
        innermost = Entity(frozenset(slot.nouns), {slot.attribute or "id": value, slot.name: value}, path, innermost)
    return innermost


def entities_in(
    document: Any, nouns: frozenset[str], under: Entity | None = None, *, whole: bool = False
) -> list[Entity]:
    """Every object, nested ones too. `nouns` says what the document is about, and `under` what its path names.

    Unless `whole`, only the start of a long list is read.
    """
    items = _MAX_WHOLE_LIST_ITEMS if whole else _MAX_LIST_ITEMS
    return list(islice(_walk(document, nouns, under, items), items * _OBJECTS_PER_ITEM))


def payload(document: Any, resource: str = "", keys: Collection[Any] = ()) -> Any:
    """The list or the one object that a body is about, out of its envelopes. `keys` are the path's values."""
    for _ in range(_MAX_DEPTH):
        if not isinstance(document, dict):
            break
        if keyed := _keyed_rows(document):
            return keyed
        parts = [document[key] for key in _data_keys(document, _wrapped_keys(document, {resource}, keys))]
        if not parts:
            break
        document = parts[0] if len(parts) == 1 else [row for part in parts for row in part]
    return document


def rows(document: Any, resource: str = "", keys: Collection[Any] = ()) -> list[Row] | None:
    """The objects of a listing; None if the body is not one. A bare value in it becomes an object's `id`."""
    found = payload(document, resource, keys)
    if not isinstance(found, list):
        return None
    return [flattened(item) if isinstance(item, dict) else {"id": item} for item in found if not isinstance(item, list)]


def record(document: Any, resource: str = "", keys: Collection[Any] = ()) -> Row:
    """The one object that a body is about; empty if it is a listing or holds none."""
    found = payload(document, resource, keys)
    return flattened(found) if isinstance(found, dict) else {}


def objects_in(document: Any, resource: str = "", keys: Collection[Any] = ()) -> list[Row]:
    """Its rows, or its one object. What these embed belongs to other resources."""
    listed = rows(document, resource, keys)
    return list(filter(None, [record(document, resource, keys)])) if listed is None else listed


def identifiers(row: Row, resource: str, keys: Collection[Any] = ()) -> dict[str, str]:
    """By field, the values that may name the object itself, its ID first. `owner_id` is not among them.

    Where no name says so, it is a first field that looks like an ID, or else the one with the path's last value.
    """
    plain = {name: str(value) for name, value in row.items() if is_key(value)}
    primary = {name: value for name, value in plain.items() if is_primary(name, resource)}
    natural = {
        name: value for name, value in plain.items() if squashed(name).removeprefix(resource) in ("", *NATURAL_KEYS)
    }
    if not primary:
        last = [str(key) for key in keys][-1:]
        first = [name for name in islice(row, 1) if _ID_FORM.fullmatch(plain.get(name, "")) and not _is_reference(name)]
        addressed = [name for name, value in plain.items() if value in last and not _is_reference(name)]
        primary = {name: plain[name] for name in (first or addressed)[:1]}
    return primary | natural


@lru_cache(maxsize=65536)
def is_primary(name: str, resource: str) -> bool:
    """`id`, `_id`, `lineItemId` and `item_id` all are, for a `lineitem`."""
    *stem, ending = words(name) or ("",)
    return ending in ID_WORDS and (resource.endswith("".join(stem)) or stem in (["insert"], ["inserted"]))


def last_segment(url: str) -> str:
    return unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2])


def is_key(value: Any) -> bool:
    """Whether it is of a type that can name something."""
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def _is_reference(name: str) -> bool:
    return len(words(name)) > 1 and words(name)[-1] in ID_WORDS


def _walk(document: Any, about: frozenset[str], under: Entity | None, max_items: int) -> Iterator[Entity]:
    path = under.path if under else {}
    pending = [(document, about, under, True, False, 0)]
    for node, nouns, parent, listed, is_item, depth in pending:
        if depth > _MAX_DEPTH:
            return
        if isinstance(node, dict) and listed and not is_item:
            node = _keyed_rows(node) or node
        if isinstance(node, list):
            items = (item if isinstance(item, dict | list) else {"id": item} for item in node[:max_items])
            pending += [(item, nouns, parent, listed, True, depth + 1) for item in items]
        elif isinstance(node, dict):
            entity = Entity(nouns, node, path, parent, listed, is_item)
            is_row = is_item and len(entity.fields) > 1
            wrapped = [] if is_row else _wrapped_keys(node, about if listed else nouns, path.values())
            entity.listed = listed and not wrapped
            if entity.fields:
                yield entity
            inner = ((key, value) for key, value in node.items() if value and isinstance(value, dict | list))
            for key, value in islice(inner, _MAX_LIST_ITEMS):
                inner_nouns = frozenset({noun(key).removesuffix("id")}) | (nouns if key in wrapped else frozenset())
                pending.append((value, inner_nouns, entity, listed and key in wrapped, False, depth + 1))
            if wrapped:
                entity.nouns = frozenset()


def _data_keys(node: Row, wrapped: list[str]) -> list[str]:
    """Which of an envelope's parts is its data. Lists of one form, such as `owned` and `shared`, are one listing."""
    if len(wrapped) < 2:
        return wrapped
    main = max(wrapped, key=lambda key: _weight(node[key]))
    form = _row_form(node[main])
    is_distinctive = len(form) > _MAX_GENERIC_FIELDS
    return [key for key in wrapped if key == main or (is_distinctive and _row_form(node[key]) == form)]


def _row_form(part: Any) -> set[str]:
    """The fields of a list's first object."""
    return set(part[0]) if isinstance(part, list) and part and isinstance(part[0], dict) else set()


def _wrapped_keys(node: Row, nouns: Collection[str], keys: Collection[Any]) -> list[str]:
    """The parts that may be an envelope's data; none if it is an object itself."""
    inner = [key for key, value in node.items() if isinstance(value, dict | list) and squashed(key) not in LINKS]
    plain = {squashed(key): value for key, value in node.items() if isinstance(value, str | int | float)}
    names = (*OBJECT_KEYS, *nouns, *(f"{about}id" for about in nouns))
    if not inner or any(name in plain for name in names) or _own_link(node):
        return []
    # What stands beside the `results`, or beside the `notes` of `/notes`, only describes them.
    named = [key for key in inner if noun(key) in nouns] or [key for key in inner if squashed(key) in PAYLOADS]
    if lists := [key for key in named if isinstance(node[key], list)]:
        return lists
    is_addressed = any(str(key) == str(value) for key in list(keys)[-1:] for value in islice(node.values(), 1))
    has_rows = any(isinstance(node[key], list) and all(isinstance(item, dict) for item in node[key]) for key in inner)
    if not named and (is_addressed or (len(plain) > _MAX_ENVELOPE_FIELDS and not has_rows)):
        return []
    return named or [key for key in inner if node[key] or isinstance(node[key], list)]


def _weight(part: Any) -> tuple[bool, bool, int]:
    """Of an envelope's parts, the rows are the data and the paging is not."""
    holds_objects = any(isinstance(item, dict | list) for item in (part.values() if isinstance(part, dict) else part))
    is_rows = isinstance(part, list) and (holds_objects or not part)
    return is_rows, holds_objects or (isinstance(part, dict) and bool(identifiers(part, ""))), len(part)


def _keyed_rows(node: Row) -> list[Row]:
    """A listing may be an object whose keys are the IDs."""
    if not all(isinstance(value, dict) for value in node.values()):
        return []
    repeats_its_key = all(key in map(str, value.values()) for key, value in islice(node.items(), _MAX_LIST_ITEMS))
    are_alike = len(node) > 1 and len({frozenset(value) for value in islice(node.values(), _MAX_LIST_ITEMS)}) == 1
    if not (repeats_its_key or are_alike or all(map(_ID_FORM.fullmatch, node))):
        return []
    return [value if key in map(str, value.values()) else {"id": key} | value for key, value in node.items()]


def flattened(content: Row) -> dict[str, Any]:
    """JSON:API keeps an object's fields one level down."""
    attributes = content.get("attributes")
    return attributes | content if isinstance(attributes, dict) else content


def squashed_fields(content: Row) -> dict[str, Any]:
    """Its plain values by squashed name; `author: {id, login}` is there as `authorid` and `authorname`."""
    content = flattened(content)
    fields = {squashed(key): value for key, value in content.items() if isinstance(value, str | int | float)}
    for key, value in content.items():
        if isinstance(value, dict) and isinstance(value.get("id"), str | int):
            fields.setdefault(f"{squashed(key)}id", value["id"])
            if name := next((value[word] for word in NAME_WORDS if isinstance(value.get(word), str)), None):
                fields.setdefault(f"{squashed(key)}name", name)
    if not fields.keys() & set(ID_WORDS) and (link := _own_link(content)):
        fields["id"] = last_segment(link)
    return fields


def _own_link(content: Row) -> str:
    """Hypermedia APIs give an object's URL instead of its ID."""
    link: Any = content
    for _ in range(_MAX_LINK_DEPTH):
        if isinstance(link, dict):
            link = next((link[key] for key in ("_links", *LINKS) if key in link), None)
    is_numbered = isinstance(link, str) and last_segment(link).isdecimal()
    return link if is_numbered else ""
