"""The objects in an answer, each with the path and the objects that it was found under."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from urllib.parse import unquote

from api_mcp.runner.ids.slots import ID_WORDS, NAME_WORDS, Slot
from api_mcp.words import noun, squashed

_MAX_LIST_ITEMS = 50
_MAX_WHOLE_LIST_ITEMS = 5000
_OBJECTS_PER_ITEM = 4
_MAX_DEPTH = 6
_MAX_LINK_DEPTH = 3
"""As in `_links.self.href`."""
_NAMING_FIELDS = (*ID_WORDS, "slug", "name", "key", "username", "ref", "reference", "sku", "isbn")
_WILDCARDS = ("~", "-", "*")
"""In a path these stand for any parent, as `-` does in Google's API design guide."""
_PAYLOAD_KEYS = ("data", "result", "results", "items", "rows", "records")
_LINK_FIELDS = ("self", "href", "url")


@dataclass(eq=False)
class Sighting:
    nouns: frozenset[str]
    content: dict[str, Any]
    """The object as it was read."""
    path: dict[str, Any] = field(default_factory=dict)
    """The path values of the request that showed it, by `Slot.prefix`."""
    parent: "Sighting | None" = None
    listed: bool = False
    """It is what the endpoint answers with, rather than something nested in that."""
    is_item: bool = False
    """It stands in a list."""
    own: bool = False
    gone: bool = False
    fields: dict[str, Any] = field(init=False)
    """Its plain values by squashed name; `author: {id, login}` is there as `authorid` and `authorname`."""

    def __post_init__(self) -> None:
        self.fields = _plain_fields(self.content)

    def bears(self, marker: str) -> bool:
        """In a text of its own. An object that only refers to a marked one is not marked."""
        return any(isinstance(value, str) and marker in value for value in _flattened(self.content).values())

    def names_with(self, marker: str) -> list[str]:
        return [name for word in NAME_WORDS if isinstance(name := self.fields.get(word), str) and marker in name]

    def keys_for(self, slot: Slot) -> list[Any]:
        """Taking this to be the slot's kind of object: the values that may name it, likeliest first."""
        return [self.fields[name] for name in slot.keys if slot.fits(self.fields.get(name))]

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


def path_sighting(slots: Iterable[Slot], values: dict[str, Any]) -> Sighting | None:
    """The objects that a path names, as a chain from the innermost."""
    innermost = None
    for slot in slots:
        value = values.get(slot.name)
        if value in _WILDCARDS:
            continue
        path = (innermost.path if innermost else {}) | {slot.prefix: value}
        innermost = Sighting(frozenset(slot.nouns), {slot.attribute or "id": value, slot.name: value}, path, innermost)
    return innermost


def sightings_in(
    document: Any, nouns: frozenset[str], under: Sighting | None = None, *, whole: bool = False
) -> list[Sighting]:
    """`nouns` says what the document is about. Unless `whole`, only the start of a long list is read."""
    items = _MAX_WHOLE_LIST_ITEMS if whole else _MAX_LIST_ITEMS
    return list(islice(_walk(document, nouns, under, items), items * _OBJECTS_PER_ITEM))


def last_segment(url: str) -> str:
    return unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2])


def _walk(document: Any, about: frozenset[str], under: Sighting | None, max_items: int) -> Iterator[Sighting]:
    path = under.path if under else {}
    pending = [(document, about, under, True, False, 0)]
    for node, nouns, parent, listed, is_item, depth in pending:
        if depth > _MAX_DEPTH:
            return
        if isinstance(node, list):
            items = (item if isinstance(item, dict | list) else {"id": item} for item in node[:max_items])
            pending += [(item, nouns, parent, listed, True, depth + 1) for item in items]
        elif isinstance(node, dict):
            sighting = Sighting(nouns, node, path, parent, listed, is_item)
            inner = [(key, value) for key, value in node.items() if value and isinstance(value, dict | list)]
            is_record = is_item and len(sighting.fields) > 1
            is_envelope = bool(inner) and not is_record and not _has_name(sighting)
            sighting.listed = listed and not is_envelope
            if sighting.fields:
                yield sighting
            wrapped = _wrapped_keys(node) if is_envelope else ()
            for key, value in inner[:_MAX_LIST_ITEMS]:
                inner_nouns = frozenset({noun(key).removesuffix("id")}) | (nouns if key in wrapped else frozenset())
                pending.append((value, inner_nouns, sighting, listed and key in wrapped, False, depth + 1))
            if is_envelope:
                sighting.nouns = frozenset()


def _wrapped_keys(envelope: dict[str, Any]) -> Container[str]:
    """What stands beside a list of `results` only describes it, as paging and column titles do."""
    return [key for key in _PAYLOAD_KEYS if isinstance(envelope.get(key), list)] or envelope


def _has_name(sighting: Sighting) -> bool:
    names = (*_NAMING_FIELDS, *sighting.nouns, *(f"{about}id" for about in sighting.nouns))
    # In `{"data": {"note": {"id": 1}}}`, the `noteid` of `data` is only that of what it wraps.
    borrowed = {f"{squashed(key)}id" for key, value in sighting.content.items() if isinstance(value, dict)}
    return any(name in sighting.fields and name not in borrowed for name in names)


def _flattened(content: dict[str, Any]) -> dict[str, Any]:
    """JSON:API keeps an object's fields one level down."""
    attributes = content.get("attributes")
    return attributes | content if isinstance(attributes, dict) else content


def _plain_fields(content: dict[str, Any]) -> dict[str, Any]:
    content = _flattened(content)
    fields = {squashed(key): value for key, value in content.items() if isinstance(value, str | int | float)}
    for key, value in content.items():
        if isinstance(value, dict) and isinstance(value.get("id"), str | int):
            fields.setdefault(f"{squashed(key)}id", value["id"])
            if name := next((value[word] for word in NAME_WORDS if isinstance(value.get(word), str)), None):
                fields.setdefault(f"{squashed(key)}name", name)
    if not fields.keys() & set(ID_WORDS) and (link := _own_link(content)):
        fields["id"] = last_segment(link)
    return fields


def _own_link(content: dict[str, Any]) -> str:
    """Hypermedia APIs give an object's URL instead of its ID."""
    link: Any = content
    for _ in range(_MAX_LINK_DEPTH):
        if isinstance(link, dict):
            link = next((link[key] for key in ("_links", "links", *_LINK_FIELDS) if key in link), None)
    is_numbered = isinstance(link, str) and last_segment(link).isdecimal()
    return link if is_numbered else ""
