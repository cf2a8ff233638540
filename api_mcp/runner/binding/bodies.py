"""The first draft of a body, from its schema and from objects that the API has shown."""

import re
from typing import Any

from api_mcp.cases.names import meaning
from api_mcp.cases.schemas import alternatives, options_of, resolve, type_of, writable_fields
from api_mcp.cases.values import Values
from api_mcp.redaction import is_secret_name
from api_mcp.runner.binding.lessons import Style
from api_mcp.runner.ids.slots import ID_WORDS
from api_mcp.words import singular, squashed, words
from detectors.model import Body, JsonSchema

_RIGHTS = frozenset({"role", "admin", "superuser", "staff", "permission", "owner", "privilege", "scope"})
_BOOKKEEPING = frozenset({"created", "updated", "modified", "deleted", "inserted", "uploaded", "count", "total"})
_STORAGE = frozenset({"file", "filename", "path", "disk", "dir", "directory", "location"})
_CATEGORY = re.compile(r"[A-Za-z][A-Za-z_/-]{0,23}|\d{4}-\d\d-\d\d.{0,25}")
_MAX_COPIED_FIELDS = 30


class Bodies:
    def __init__(self, values: Values, marker: str) -> None:
        self._values = values
        self._marker = marker

    def schema_of(self, body: Body | None) -> JsonSchema:
        """Where a body may be one object or a list of them, one object."""
        choices = list(alternatives(body.schema if body else {}, self._values.definitions))
        return next((flat for flat in choices if type_of(flat) == "object"), choices[0])

    def draft(self, body: Body | None, style: Style, example: dict[str, Any] | None) -> Any:
        """`example` is an object of the same kind as the one to send."""
        schema = self.schema_of(body)
        if type_of(schema) not in ("object", ""):
            return self._values.valid(schema)
        fields = writable_fields(schema, self._values.definitions)
        # Fields that a handler was merely seen to read may all be needed.
        full = style == "full" or not (body and body.declared)
        draft = self._values.valid(schema | {"type": "object"}, full=full)
        if not isinstance(draft, dict):
            return draft
        required = schema.get("required", [])
        draft = {name: value for name, value in draft.items() if name in required or _is_plain(name, style)}
        if example and (style == "seen" or not fields):
            is_closed = bool(fields) and schema.get("additionalProperties") is False
            names = [name for name in example if _is_plain(name, "lean") and (name in fields or not is_closed)]
            draft |= self._like(example, names[:_MAX_COPIED_FIELDS], fields)
        return draft

    def marked(self, draft: Any, body: Body | None, key_names: tuple[str, ...]) -> Any:
        """The marker is how the run knows its own objects. It goes in the object's key where the client may choose that."""
        if not isinstance(draft, dict):
            return draft
        fields = writable_fields(self.schema_of(body), self._values.definitions)
        texts = [name for name, schema in fields.items() if self._is_free_text(schema)]
        chosen = [name for name in texts if squashed(name) in key_names and squashed(name) not in ID_WORDS][:1]
        if not chosen and self._marker not in str(draft):
            chosen = [name for name in texts if _is_plain(name, "lean") and meaning(name) in ("", "text", "handle")][:1]
            chosen = chosen if fields or (body and body.declared) else ["name"]
        return draft | {name: self.token(fields.get(name, {})) for name in chosen}

    def token(self, schema: JsonSchema) -> Any:
        """Fresh text that carries the marker, if the schema allows that."""
        return self._values.valid(resolve(schema, self._values.definitions) | {"type": "string", "examples": []}, "key")

    def like(self, name: str, seen: Any) -> Any:
        """A value such as one that was read. Only a category is copied: other text may name a stored file or object."""
        if not isinstance(seen, str):
            return type(seen)() if isinstance(seen, list | dict) else seen
        is_unique = meaning(name) in ("text", "handle", "email", "identifier") or _STORAGE.intersection(words(name))
        if _CATEGORY.fullmatch(seen) and not is_unique and not is_secret_name(name):
            return seen
        return self._values.valid({"type": "string"}, name)

    def _like(self, example: dict[str, Any], names: list[str], fields: dict[str, JsonSchema]) -> dict[str, Any]:
        copies = {
            name: self.like(name, example[name]) for name in names if isinstance(example[name], str | int | float)
        }
        return {
            name: value for name, value in copies.items() if self._values.validator.accepts(fields.get(name, {}), value)
        }

    def _is_free_text(self, schema: JsonSchema) -> bool:
        flat = resolve(schema, self._values.definitions)
        return type_of(flat) == "string" and not options_of(flat) and "format" not in flat


def _is_plain(name: str, style: Style) -> bool:
    """Whether a field may be sent although nothing asks for it."""
    parts = [singular(word) for word in words(name)]
    if not parts or squashed(name) in ID_WORDS or _BOOKKEEPING.intersection(parts):
        return False
    return style == "full" or _RIGHTS.isdisjoint(parts)
