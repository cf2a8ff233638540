"""Keeps the user's data out of what is saved: a served body keeps its shape, and not its contents."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote_plus

from api_mcp.json_values import is_data_key
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.redaction.shapes import MASK
from api_mcp.words import singular, words

_MASK = re.compile(r"\[(text|integer|number) \d+\]")
_GENERATED_ID = re.compile(r"\d{1,7}|[0-9a-f]{24}|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
"""What a database gives out. Any other `tax_id` or `passportId` is an ID only if some object has it for its key."""
_PIECE = re.compile(r""""((?:[^"\\]|\\.)*+)"|'([^'"\n]*+)'|([^\s"'=&,;()\[\]{}<>?/]++)""")
_DISTINCTIVE = re.compile(r"(?=.*[\d@ ]).{6,}")
_SHORTEST_QUOTED = 4
_CARD_OR_KEY = re.compile(r"(?<![\w.-])(?:[3-6][0-9]{13,15}|(?=[a-z0-9]*+[A-Z])[A-Za-z0-9]{16,}+)(?![\w-])")
_CHANGE_OF_KIND = re.compile(r"[0-9][A-Za-z]")
_RANDOM_CHANGES = 3
"""A name such as `Jackson2ObjectMapper` has fewer digits before a letter than a random key has."""
_STANDARD_HEADER = re.compile(
    r"content-(type|length|encoding|language|security-policy)|access-control-.*|(x-)?rate-?limit.*|cross-origin-.*|allow"
    r"|date|server|vary|connection|keep-alive|transfer-encoding|cache-control|expires|pragma|location|retry-after"
    r"|www-authenticate|set-cookie|strict-transport-security|referrer-policy|accept-ranges|x-powered-by"
    r"|x-(content-type|frame)-options"
)

Plain = str | int | float


def has_mask(text: str) -> bool:
    """Whether a secret or a stored value was taken out of it."""
    return MASK in text or bool(_MASK.search(text))


def is_generated_id(value: Plain) -> bool:
    return bool(_GENERATED_ID.fullmatch(str(value)))


class Contents:
    """Is shown each exchange in turn, since a value is the run's own only if it was sent before it was served."""

    def __init__(self, marker: str, public: list[Plain], users: Iterable[str] = ()) -> None:
        """`public` holds what the source or the user has already said, such as enum values and user names."""
        self._marker = marker
        self._users = set(users) - {""}
        self._readable: set[str] = {str(value) for value in public if isinstance(value, str)}
        self._public_numbers = {value for value in public if not isinstance(value, str)}
        self._sent_numbers: set[tuple[str, Plain]] = set()
        self._field_names: set[str] = set()
        self._served: dict[str, Plain] = {}
        self._masks: dict[str, str] = {}

    def note_sent(self, values: Any) -> None:
        for name, value in _leaves(values):
            if isinstance(value, str) and value not in self._served:
                self._readable.add(value)
            elif not isinstance(value, str) and str(value) not in self._served:
                self._sent_numbers.add((name, value))

    def note_served(self, document: Any, keys: Iterable[str]) -> None:
        """`keys` are the values by which paths name its objects."""
        self._readable.update(keys)
        for name, value in _leaves(document):
            self._field_names.add(name)
            if not self._is_kept(name, value):
                self._served.setdefault(str(value), value)

    def note_object(self, row: dict[str, Any], key: Any) -> None:
        """The ID of a given user stays readable in any field, since that is the evidence of who owns what."""
        if is_generated_id(key) and not self._users.isdisjoint(
            value for value in row.values() if isinstance(value, str)
        ):
            self._public_numbers.add(key)

    def shape_of(self, document: Any, limit: int) -> str:
        """The document with its contents masked. It ends a little past `limit` characters."""
        pieces, length = [], 0
        for piece in self._pieces(document, ""):
            pieces.append(piece)
            if (length := length + len(piece)) > limit:
                break
        return "".join(pieces)

    def mask(self, value: Plain) -> str:
        """The same for equal values. Masks are numbered, since a short secret can be found from its hash."""
        kind = {str: "text", int: "integer"}.get(type(value), "number")
        return self._masks.setdefault(f"{kind} {value}", f"[{kind} {len(self._masks) + 1}]")

    def hide(self, text: str) -> str:
        """For text that stays readable and may repeat a served value: an error, a request, or a finding's prose."""
        text = _CARD_OR_KEY.sub(self._hide_card_or_key, text)
        return _PIECE.sub(self._hide_piece, text) if self._served else text

    def header(self, name: str, value: str) -> str:
        """An answer's own headers may hold anything, so only those that HTTP defines stay readable."""
        is_count = value.isdecimal() and is_generated_id(value)
        is_kept = _STANDARD_HEADER.fullmatch(name) or is_count or value in self._readable
        return self.hide(value) if is_kept else self.mask(value)

    def hide_in_url(self, url: str, values: Any) -> str:
        """Of the `values` in it, masks those that were served and never named an object."""
        for _, value in _leaves(values):
            if len(text := str(value)) >= _SHORTEST_QUOTED and self._is_content(text):
                written = re.escape(quote(text, safe="", errors="replace"))
                url = re.sub(rf"(?<=[/=,]){written}(?![^/&?,])", self.mask(self._served[text]), url)
        return url

    def _hide_card_or_key(self, found: re.Match[str]) -> str:
        """An error may quote a value that no answer has served."""
        text = found[0]
        looks_secret = _passes_luhn(text) if text.isdecimal() else len(_CHANGE_OF_KIND.findall(text)) >= _RANDOM_CHANGES
        return self.mask(self._served.get(text, text)) if looks_secret and text not in self._readable else text

    def _hide_piece(self, piece: re.Match[str]) -> str:
        quoted = piece[1] if piece[1] is not None else piece[2]
        if quoted is None:
            bare = piece[0].rstrip(".:")
            value = unquote_plus(bare) if "%" in bare else bare
            is_content = self._is_content(value) and bool(_DISTINCTIVE.fullmatch(value))
            return self.mask(self._served[value]) + piece[0][len(bare) :] if is_content else piece[0]
        value = _unescaped(quoted)
        is_key = piece.string.startswith(":", piece.end())
        is_content = self._is_content(value) and len(value) >= _SHORTEST_QUOTED and not is_key
        return piece[0][0] + (self.mask(self._served[value]) if is_content else self.hide(quoted)) + piece[0][0]

    def _is_content(self, text: str) -> bool:
        return text in self._served and text not in self._readable and text not in self._field_names

    def _is_kept(self, name: str, value: Plain) -> bool:
        if value == "" or (_is_id_name(name) and is_generated_id(value)):
            return True
        if isinstance(value, str):
            return value in self._readable or self._marker in value
        is_key = _is_id_name(name) and str(value) in self._readable
        return is_key or value in self._public_numbers or (name, value) in self._sent_numbers

    def _pieces(self, value: Any, name: str) -> Iterator[str]:
        if isinstance(value, dict):
            yield "{"
            for position, (key, item) in enumerate(value.items()):
                is_content = is_data_key(key) and not is_generated_id(key) and key not in self._readable
                shown = self.mask(key) if is_content else key
                yield f"{',' if position else ''}{json.dumps(shown, ensure_ascii=False)}:"
                yield from self._pieces(item, key)
            yield "}"
        elif isinstance(value, list):
            yield "["
            for position, item in enumerate(value):
                yield "," if position else ""
                yield from self._pieces(item, name)
            yield "]"
        else:
            is_kept = value is None or isinstance(value, bool) or self._is_kept(name, value)
            yield json.dumps(value if is_kept else self.mask(value), ensure_ascii=False)


def declared_values(schema: Any) -> Iterator[Plain]:
    """The enum values and constants anywhere in a schema, or in a list of them."""
    if isinstance(schema, dict):
        options = schema.get("enum")
        yield from (value for _, value in _leaves([options if isinstance(options, list) else [], schema.get("const")]))
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from declared_values(inner)


def _leaves(document: Any) -> Iterator[tuple[str, Plain]]:
    pending = [("", document)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((name, item) for item in value)
        elif isinstance(value, Plain) and not isinstance(value, bool):
            yield name, value


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0


def _is_id_name(name: str) -> bool:
    return any(singular(word) in ID_WORDS for word in words(name)[-1:])


def _unescaped(quoted: str) -> str:
    try:
        return str(json.loads(f'"{quoted}"')) if "\\" in quoted else quoted
    except ValueError:
        return quoted
