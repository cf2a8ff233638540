"""Validation rules that are written as words, as in Go's `min=3,email` and Laravel's `min:3|email`."""

import re

from detectors.model import JsonSchema
from detectors.schemas.shapes import bound, formatted, is_file

Rule = tuple[str, list[str]]
"""A word and its arguments."""

FORMATS = {"email": "email", "url": "uri", "http_url": "uri", "uuid": "uuid", "uuid4": "uuid", "ipv4": "ipv4"}
LOWER_LIMITS = ("min", "gte", "len", "size", "between")
UPPER_LIMITS = ("max", "lte", "len", "size", "between")
CHOICES = ("oneof", "in")
NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")


def constrained(schema: JsonSchema, rules: list[Rule]) -> JsonSchema:
    for word, _ in rules:
        if word in FORMATS and schema.get("type", "string") == "string":
            schema = schema | formatted(FORMATS[word])
    kind = schema.get("type")
    if not kind or is_file(schema):
        return schema
    for word, given in rules:
        numbers = [float(one) if "." in one else int(one) for one in given if NUMBER.fullmatch(one)]
        if word in LOWER_LIMITS and numbers:
            schema = schema | bound(schema, "min", numbers[0])
        if word in UPPER_LIMITS and numbers:
            schema = schema | bound(schema, "max", numbers[-1])
        if word in ("gt", "lt") and numbers and kind in ("integer", "number"):
            schema = schema | {"exclusiveMinimum" if word == "gt" else "exclusiveMaximum": numbers[0]}
        if word in CHOICES and (choices := given if kind == "string" else numbers):
            schema = schema | {"enum": choices}
    return schema
