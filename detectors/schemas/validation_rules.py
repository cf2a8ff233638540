"""The constraints of Bean Validation, .NET's data annotations and FluentValidation, by their names."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from detectors.engine.call import Annotation, Call
from detectors.engine.text import plain, string
from detectors.model import JsonSchema
from detectors.schemas.shapes import between, bound

PRESENT = {"NotNull", "NotBlank", "NotEmpty", "Required", "BindRequired", "JsonRequired"}
NOT_EMPTY = {"NotBlank", "NotEmpty", "Required"}
FORMATS = {"Email": "email", "EmailAddress": "email", "URL": "uri", "Url": "uri", "UUID": "uuid"}
SIGNS: dict[str, JsonSchema] = {
    "Positive": {"exclusiveMinimum": 0},
    "PositiveOrZero": {"minimum": 0},
    "Negative": {"exclusiveMaximum": 0},
    "NegativeOrZero": {"maximum": 0},
}
SIDES: dict[str, Literal["min", "max"]] = {
    **dict.fromkeys(("Min", "DecimalMin", "MinLength", "MinimumLength", "GreaterThanOrEqualTo"), "min"),
    **dict.fromkeys(("Max", "DecimalMax", "MaxLength", "MaximumLength", "LessThanOrEqualTo"), "max"),
}
STRICT = {"GreaterThan": "exclusiveMinimum", "LessThan": "exclusiveMaximum"}
RANGES = {"Size", "Length", "Range", "InclusiveBetween"}
WHOLE_MATCHES = {"Pattern", "RegularExpression"}


def _always_checked(rules: Iterable[Annotation]) -> list[Annotation]:
    """A rule in a validation group holds only for some requests."""
    return [rule for rule in rules if "groups" not in rule.call.held_keywords]


def demands_presence(rules: Iterable[Annotation]) -> bool:
    return any(rule.name in PRESENT for rule in _always_checked(rules))


def constrained(schema: JsonSchema, rules: list[Annotation]) -> JsonSchema:
    if rules and "anyOf" in schema:
        kept = [one for one in schema["anyOf"] if one != {"type": "null"} or not demands_presence(rules)]
        choices = [constrained(one, rules) for one in kept]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    # A stated minimum replaces the 1 that "not empty" implies.
    for rule in sorted(_always_checked(rules), key=lambda one: one.name not in NOT_EMPTY):
        schema = schema | _constraint(schema, rule.name, rule.call)
    return schema


def _constraint(schema: JsonSchema, name: str, call: Call) -> JsonSchema:
    if name in SIDES:
        is_strict = plain(call.argument(None, "inclusive")) is False
        limit = bound(schema, SIDES[name], _number(call, 0, "value"))
        return {f"exclusive{key.title()}" if is_strict else key: value for key, value in limit.items()}
    if name in RANGES:
        return between(schema, _number(call, 0, "min"), _number(call, 1, "max"))
    if name == "StringLength":
        return between(schema, _number(call, None, "MinimumLength"), _number(call, 0, "maximumLength"))
    if schema.get("type") in ("integer", "number"):
        return SIGNS.get(name) or _strict_limit(name, call)
    if name in NOT_EMPTY:
        may_be_empty = call.argument(None, "AllowEmptyStrings") or (name == "Required" and "items" in schema)
        return {} if may_be_empty or "format" in schema or "enum" in schema else bound(schema, "min", 1)
    return _text_constraint(name, call) if schema.get("type") == "string" else {}


def _strict_limit(name: str, call: Call) -> JsonSchema:
    limit = _number(call, 0) if name in STRICT else None
    return {} if limit is None else {STRICT[name]: limit}


def _text_constraint(name: str, call: Call) -> JsonSchema:
    if name in FORMATS:
        return {"format": FORMATS[name]}
    if name not in (*WHOLE_MATCHES, "Matches") or call.argument(1, "flags"):
        return {}
    pattern = string(call.argument(0, "regexp", "pattern"))
    if not pattern:
        return {}
    is_anchored = pattern.startswith("^") and pattern.endswith("$") and "|" not in pattern
    return {"pattern": f"^(?:{pattern})$" if name in WHOLE_MATCHES and not is_anchored else pattern}


def _number(call: Call, position: int | None, *names: str) -> object:
    """A decimal limit is written as a string."""
    value = plain(call.argument(position, *names))
    if isinstance(value, str) and value[-1:].isdigit():
        with suppress(ValueError):
            return float(value)
    return value
