"""The first draft of a body: from its schema and from objects that the API has shown, with the run's marker in it."""

import re
from typing import Any

from api_mcp.cases.choices import UNUSED_NUMBER
from api_mcp.cases.values import Values
from api_mcp.knowledge.markers import MARKER_FIELD
from api_mcp.lexicon.actions import ONE_OF_MANY
from api_mcp.lexicon.bodies import BOOKKEEPING, RIGHTS, STORAGE
from api_mcp.lexicon.fields import meaning
from api_mcp.lexicon.keys import ID_WORDS
from api_mcp.openapi.flatten import options_of, resolve, type_of
from api_mcp.redaction import is_secret_name
from api_mcp.runner.binding.blueprint import Blueprint
from api_mcp.runner.binding.lessons import Lessons, Style
from api_mcp.words import singular, squashed, words
from detectors.model import JsonSchema

_LOGIN_FIELDS = ("email", "username", "password")
_CATEGORY = re.compile(r"[A-Za-z][A-Za-z_/-]{0,39}|\d{4}-\d\d-\d\d.{0,25}")
_SHARED_MEANINGS = ("postcode", "country", "currency", "language", "timezone", "color")
"""Kinds of value that many objects have in common, and that so name none of them."""
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
_SERIAL = re.compile(r"(?=.*\d{3})[A-Za-z\d -]{3,30}")
_DIGITS = re.compile(r"\d+")
_MAX_COPIED_FIELDS = 30

_REFUSED_FIELDS = 2
"""Once so many fields were refused, the declared ones are taken to be out of date."""


class Bodies:
    def __init__(self, values: Values) -> None:
        self._values = values

    def draft(self, blueprint: Blueprint, style: Style, example: dict[str, Any] | None) -> Any:
        """`example` is an object of the same kind as the one to send."""
        schema, fields = blueprint.schema, blueprint.fields
        if type_of(schema) not in ("object", ""):
            return self._values.valid(schema)
        # Fields that a handler was merely seen to read may all be needed.
        draft = self._values.valid(schema | {"type": "object"}, full=style == "full" or not blueprint.is_declared)
        if not isinstance(draft, dict):
            return draft
        required = schema.get("required", [])
        draft = {name: value for name, value in draft.items() if name in required or is_plain(name, style)}
        if style == "seen" or not fields:
            draft |= self._copied(blueprint, example, draft) if example else self._as_answered(blueprint)
        if blueprint.kind == "create":
            draft |= self._names(blueprint)
        return self._without_blank_items(draft | self._not_the_default(blueprint, draft), schema)

    def fresh(self, name: str, schema: JsonSchema) -> Any:
        """A value for a field. Text that must be unique carries the marker."""
        return self._values.valid({"properties": {name: schema}, "required": [name]})[name]

    def token(self, schema: JsonSchema) -> Any:
        """Fresh text that carries the marker, if the schema allows that."""
        return self.fresh("key", resolve(schema, self._values.definitions) | {"type": "string", "examples": []})

    def like(self, name: str, seen: Any) -> Any:
        """A value such as one that was read. Only a category is copied: other text may name a stored file or object."""
        if not isinstance(seen, str):
            return type(seen)() if isinstance(seen, list | dict) else seen
        is_unique = meaning(name) in ("text", "handle", "email", "identifier") or STORAGE.intersection(words(name))
        if _CATEGORY.fullmatch(seen) and not is_unique and not is_secret_name(name):
            return seen
        return self.fresh(name, {"type": "string"})

    def shaped_like(self, name: str, seen: Any) -> Any:
        """For a field whose made-up value was refused, and that so may have a format which only `seen` shows."""
        if not isinstance(seen, str) or is_secret_name(name) or STORAGE.intersection(words(name)):
            return self.like(name, seen)
        if meaning(name) in _SHARED_MEANINGS or _TIME_OF_DAY.fullmatch(seen):
            return seen
        if _SERIAL.fullmatch(seen) and not _CATEGORY.fullmatch(seen) and meaning(name) != "identifier":
            # The same serial number could make the server update the object that has it.
            return _DIGITS.sub(lambda digits: self._values.high_number(len(digits[0])), seen)
        return self.like(name, seen)

    def unlike_existing(self, blueprint: Blueprint, body: Any, siblings: list[dict[str, Any]], lessons: Lessons) -> Any:
        """A new object should neither name existing ones by chance, nor share what may be a unique key with one."""
        if not isinstance(body, dict):
            return body
        changed = dict(body)
        for name, value in body.items():
            schema = blueprint.fields.get(name, {})
            held = [sibling[name] for sibling in siblings if name in sibling]
            # One object says little, so then only the first try avoids its value.
            may_be_unique = len(set(map(str, held))) == len(held) and (len(held) > 1 or lessons.style == "lean")
            choices: list[Any] = []
            if isinstance(value, list) and value and all(type(item) is int for item in value):
                choices = [[UNUSED_NUMBER + item for item in value]]
            elif value in held and may_be_unique:
                options = options_of(resolve(schema, self._values.definitions))
                choices = [option for option in options if option is not None and option not in held]
            if ("body", (name,)) not in lessons.notes:
                changed[name] = next((each for each in choices if self._values.validator.accepts(schema, each)), value)
        return changed

    def is_free_text(self, schema: JsonSchema) -> bool:
        flat = resolve(schema, self._values.definitions)
        return type_of(flat) in ("string", "") and not options_of(flat) and not flat.keys() & {"format", "pattern"}

    def _names(self, blueprint: Blueprint) -> dict[str, Any]:
        """The object's key is never an example's, and a new user can log in only with a name and a password."""
        strings = {name: schema for name, schema in blueprint.fields.items() if self._is_string(schema)}
        keys = [name for name in strings if squashed(name) in blueprint.own_keys and squashed(name) not in ID_WORDS]
        keys = [name for name in keys if self.is_free_text(strings[name]) and meaning(name) != "email"]
        logins = [name for name in strings if squashed(name) in _LOGIN_FIELDS and "user" in blueprint.nouns]
        names = {name: self.token(strings[name]) for name in keys[:1]}
        return names | {name: self.fresh(name, strings[name]) for name in logins}

    def _not_the_default(self, blueprint: Blueprint, draft: dict[str, Any]) -> dict[str, bool]:
        """An object with `isDefault` would take that place from an existing one."""
        flags = [name for name in blueprint.fields | draft if ONE_OF_MANY.intersection(words(name))]
        unsent = {name: resolve(blueprint.fields.get(name), self._values.definitions).get("default") for name in flags}
        return {name: False for name in flags if draft.get(name, unsent[name]) is True}

    def _copied(self, blueprint: Blueprint, example: dict[str, Any], draft: dict[str, Any]) -> dict[str, Any]:
        fields = blueprint.fields
        is_closed = bool(fields) and blueprint.schema.get("additionalProperties") is False
        names = [name for name, value in example.items() if isinstance(value, str | int | float)]
        # Where a field's type is not declared, the example shows that text will not do.
        names += [name for name in draft if isinstance(draft[name], str) and isinstance(example.get(name), list | dict)]
        # A part that every object has and the schema leaves out may be needed, though it can be empty.
        names += [name for name, value in example.items() if isinstance(value, dict) and fields and name not in fields]
        names = [name for name in names if is_plain(name) and (name in fields or not is_closed)]
        copies = {name: self.like(name, example[name]) for name in names[:_MAX_COPIED_FIELDS]}
        return self._fitting(blueprint, copies)

    def _as_answered(self, blueprint: Blueprint) -> dict[str, Any]:
        """With no object to go by, the fields that a creation is declared to answer with."""
        if blueprint.kind != "create" or not blueprint.answer_schema.get("properties"):
            return {}
        shaped = self._values.valid(blueprint.answer_schema, full=True)
        if not isinstance(shaped, dict):
            return {}
        return self._fitting(blueprint, {name: value for name, value in shaped.items() if is_plain(name)})

    def _fitting(self, blueprint: Blueprint, values: dict[str, Any]) -> dict[str, Any]:
        """A field may be answered in another type than it is sent in."""
        accepts = self._values.validator.accepts
        return {name: value for name, value in values.items() if accepts(blueprint.fields.get(name, {}), value)}

    def _without_blank_items(self, draft: dict[str, Any], schema: JsonSchema) -> dict[str, Any]:
        """An item of which the schema says nothing is likelier to be refused than no item."""
        emptied: dict[str, Any] = {name: [] if value == [{}] else value for name, value in draft.items()}
        return emptied if emptied != draft and self._values.validator.accepts(schema, emptied) else draft

    def _is_string(self, schema: JsonSchema) -> bool:
        return type_of(resolve(schema, self._values.definitions)) == "string"


def is_plain(name: str, style: Style = "lean") -> bool:
    """Whether a field may be sent although nothing asks for it."""
    parts = [singular(word) for word in words(name)]
    if not parts or squashed(name) in ID_WORDS or BOOKKEEPING.intersection(parts):
        return False
    return style == "full" or RIGHTS.isdisjoint(parts)


class Marking:
    def __init__(self, marker: str, values: Values) -> None:
        self._marker = marker
        self._values = values
        self._bodies = Bodies(values)

    def marked(self, blueprint: Blueprint, body: Any, lessons: Lessons, settled: set[str]) -> Any:
        """`settled` fields keep their values."""
        if not isinstance(body, dict):
            return body
        marked = {name for name, value in body.items() if self._marker in str(value)}
        # The marker shows nothing in a field that the answer is declared to leave out.
        answered = blueprint.answer_schema.get("properties", {}).keys() & blueprint.fields.keys()
        if marked & answered or (marked and not answered):
            return body
        spare = [name for name in _spare_fields(blueprint, lessons) if name not in settled]
        texts = [name for name, value in body.items() if isinstance(value, str) and name not in settled]
        for name in [*spare, *texts]:
            would_help = name not in marked and (name in answered or not marked)
            schema = self._schema(blueprint, name, lessons)
            if would_help and isinstance(body.get(name, ""), str) and self._takes_text(name, schema, lessons):
                return body | {name: self._bodies.token(schema)}
        bags = [name for name in spare if self._takes_anything(blueprint, name, lessons)]
        if bags and not marked:
            return body | {bags[0]: {MARKER_FIELD: self._bodies.token({})}}
        return body

    def _schema(self, blueprint: Blueprint, name: str, lessons: Lessons) -> JsonSchema:
        return resolve(blueprint.fields.get(name, {}), self._values.definitions) | lessons.note_on(name).wanted

    def _takes_text(self, name: str, schema: JsonSchema, lessons: Lessons) -> bool:
        note = lessons.note_on(name)
        # After a failure with no reason given, a field with a default may be a choice that is not declared.
        may_be_a_choice = lessons.style != "lean" and schema.get("default") and not meaning(name)
        if note.dropped or note.turn or may_be_a_choice:
            return False
        return is_plain(name) and meaning(name) in ("", "text", "handle") and self._bodies.is_free_text(schema)

    def _takes_anything(self, blueprint: Blueprint, name: str, lessons: Lessons) -> bool:
        """As `metadata` and `extra` often do."""
        flat = self._schema(blueprint, name, lessons)
        is_open = type_of(flat) == "object" and not flat.get("properties") and ("body", (name,)) not in lessons.notes
        return is_open and is_plain(name) and self._values.validator.accepts(flat, {MARKER_FIELD: self._marker})


def _spare_fields(blueprint: Blueprint, lessons: Lessons) -> list[str]:
    """Those that may be added to a body for the marker's sake."""
    if sum(note.dropped for note in lessons.notes.values()) >= _REFUSED_FIELDS:
        return []
    return list(blueprint.fields) if blueprint.fields or blueprint.is_declared else ["name"]
