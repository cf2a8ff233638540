"""Go's struct tags: the names of fields, and the rules of go-playground/validator."""

import re

from detectors.engine.reading import class_of
from detectors.engine.text import string
from detectors.engine.values import Symbol, Value
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.rule_words import constrained
from detectors.schemas.shapes import formatted
from detectors.schemas.types import Field

TAG = re.compile(r'(\w+):"([^"]*)"')
NAMING_TAGS = ("json", "form", "query", "schema")
ELSEWHERE_TAGS = {"uri", "param", "params", "header"}


class StructTags(Framework):
    def schema_of(self, value: Value) -> JsonSchema | None:
        if isinstance(value, Symbol) and value.path == "time.Time":
            return formatted("date-time")
        cls = class_of(value)
        if cls is None or cls.module.language is not self.language:
            return None
        decodes_itself = any(self.language.outside_method(cls, name) for name in ("UnmarshalJSON", "UnmarshalText"))
        return {} if decodes_itself else self.scan.schemas.of_class(cls)

    def refine_field(self, field: Field) -> None:
        tags = {key: held for one in field.annotations for key, held in TAG.findall(string(one.call.argument(0)) or "")}
        name, *settings = next((tags[key] for key in NAMING_TAGS if key in tags), "").split(",")
        is_sent = field.name[0].isupper() and name != "-" and (name or ELSEWHERE_TAGS.isdisjoint(tags))
        field.name = (name or field.name) if is_sent else ""
        if "string" in settings:
            field.schema = {"type": "string"}
        # What follows `dive` is about the elements.
        written = (tags.get("binding") or tags.get("validate") or "").partition("dive")[0]
        rules = [rule.partition("=") for rule in written.split(",") if "|" not in rule]
        field.required = any(word == "required" for word, _, _ in rules)
        field.schema = constrained(field.schema, [(word, given.split()) for word, _, given in rules])
