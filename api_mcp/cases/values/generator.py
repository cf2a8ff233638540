"""Builds candidates for a schema and takes the first that the validator accepts."""

import secrets
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from api_mcp.cases.validation import Validator
from api_mcp.cases.values import numbers, strings
from api_mcp.cases.values.depths import MAX_DEPTH, Depths
from api_mcp.cases.values.reserved import with_reserved_names
from api_mcp.lexicon.bodies import FLAG_WORDS, OBJECT_WORDS, TRUE_WORDS
from api_mcp.lexicon.fields import meaning
from api_mcp.openapi.flatten import (
    Definitions,
    alternatives,
    flatten,
    is_nullable,
    json_type,
    options_of,
    type_of,
    writable_fields,
)
from api_mcp.paths import as_text
from api_mcp.words import words
from detectors.model import JsonSchema

_OPTIONAL_DEPTH = 2
_MAX_ITEMS = 1000
_MAX_STEPS = 3000
_MAX_ROUNDS = 2


class _Place(NamedTuple):
    """Where in the whole value a part is being built."""

    name: str
    full: bool
    depth: int = 0
    required: bool = True
    within: tuple[int, ...] = ()
    """The identities of the schemas around it."""

    def inside(self, name: str, *, required: bool = True) -> "_Place":
        return _Place(name, self.full, self.depth + 1, self.required and required, self.within)


class Values:
    """A stream of values: the same seed gives the same stream, and each call gives fresh unique fields.

    `marker` goes into names, titles and other free text, so that a run can tell what it created.
    Letters and digits fit the most fields.
    """

    def __init__(self, definitions: Definitions, *, seed: int | str = 0, marker: str = "") -> None:
        self.definitions = definitions
        self.validator = Validator(definitions)
        self._depths = Depths(definitions)
        self._random = Random(seed)
        self._marker = marker
        # A user that a run fails to remove must not be left with a password that anyone can read here.
        self._password = strings.password_from(secrets.token_hex(4) if marker else "Sample")
        self._steps_left = 0

    def valid(self, schema: JsonSchema, name: str = "", *, full: bool = False) -> Any:
        """Required fields only, or with `full` the optional ones too. The nearest miss if nothing satisfies it."""
        self._steps_left = _MAX_STEPS
        return self._build(schema, _Place(name, full))[0]

    def high_number(self, digits: int) -> str:
        """From the top tenth of the range, which a counter is the least likely to have reached."""
        return str(self._random.randrange(9 * 10 ** (digits - 1), 10**digits))

    def _build(self, schema: Any, place: _Place) -> tuple[Any, bool]:
        """A value, and whether it is valid."""
        if place.depth > MAX_DEPTH or self._steps_left <= 0:
            return None, False
        schema = schema if isinstance(schema, dict) else {}
        if place.within.count(id(schema)) >= _MAX_ROUNDS:
            # Records that require each other would otherwise grow until the steps run out.
            return None, self.validator.accepts(schema, None)
        place = place._replace(within=(*place.within, id(schema)))
        misses = []
        for flat in self._alternatives(schema, place):
            for candidate in self._candidates(flat, place):
                self._steps_left -= 1
                if self.validator.accepts(schema, candidate):
                    return candidate, True
                misses.append(candidate)
                if self._steps_left <= 0:
                    return misses[0], False
        return next(iter(misses), None), False

    def _alternatives(self, schema: JsonSchema, place: _Place) -> Iterable[JsonSchema]:
        """Far down, the shallowest come first and those without an end are left out, or the value would explode."""
        flats = alternatives(schema, self.definitions)
        if place.depth <= _OPTIONAL_DEPTH:
            return flats
        ending = (flat for flat in flats if place.depth + self._depths.least(flat) <= MAX_DEPTH)
        return sorted(ending, key=self._depths.least)

    def _candidates(self, flat: JsonSchema, place: _Place) -> Iterator[Any]:
        examples = [example for example in (*flat.get("examples", []), flat.get("default")) if example is not None]
        if options := options_of(flat):
            yield from (example for example in examples if example in options)
            yield from options
            return
        kind = strings.kind_of(flat, place.name)
        examples = [with_reserved_names(example, kind) for example in examples]
        match type_of(flat) or _guessed_type(examples, place.name):
            case "object" if place.depth > _OPTIONAL_DEPTH and is_nullable(flat):
                yield None
                yield from self._objects(flat, place, examples)
            case "object":
                yield from self._objects(flat, place, examples)
            case "array":
                yield from self._arrays(flat, place, examples)
            case "integer" | "number" as number_type:
                yield from examples
                yield from numbers.candidates(flat, place.name, whole=number_type == "integer")
            case "boolean":
                yield from examples
                yield from (True, False) if TRUE_WORDS.intersection(words(place.name)) else (False, True)
            case "null":
                yield None
            case _:
                yield from self._strings(flat, place, examples)

    def _strings(self, flat: JsonSchema, place: _Place, examples: list[Any]) -> Iterator[Any]:
        made = strings.candidates(flat, place.name, self._random, self._marker, self._password)
        if self._marker and place.depth and strings.wants_fresh_value(flat, place.name):
            yield from islice(made, 2)
        yield from (as_text(example) for example in examples if example not in ("", "string"))
        yield from made

    def _arrays(self, flat: JsonSchema, place: _Place, examples: list[Any]) -> Iterator[Any]:
        leading, items = flat.get("prefixItems", []), flat.get("items", {})
        if shown := next((example for example in examples if isinstance(example, list) and example), None):
            items = {"allOf": [{"examples": shown}, items]}
        least = min(int(flat.get("minItems", 0)), _MAX_ITEMS)
        wanted = [*leading, *([{"allOf": [flat["contains"], items]}] if "contains" in flat else [])]
        wanted += [items] * (max(least, place.depth <= _OPTIONAL_DEPTH * 2) - len(wanted))
        built: list[Any] = []
        for item in wanted:
            if flat.get("uniqueItems") and built:
                item = {"allOf": [item, {"not": {"enum": list(built)}}]}
            value, is_valid = self._build(item, place.inside(place.name, required=len(built) < least))
            if is_valid or len(built) < least:
                built.append(value)
        yield built
        yield built[:least]
        yield from examples

    def _objects(self, flat: JsonSchema, place: _Place, examples: list[Any]) -> Iterator[Any]:
        fields = writable_fields(flat, self.definitions)
        example = next((example for example in examples if isinstance(example, dict)), {})
        if not flat.get("properties"):
            fields = {name: {} for name in example} | fields
        required = set(flat.get("required", []))
        built: dict[str, Any] = {}

        def add(names: list[str]) -> dict[str, Any]:
            for name in names:
                if name in built:
                    continue
                field = fields.get(name, flat.get("additionalProperties", {}))
                if name in example:
                    field = {"allOf": [{"examples": [example[name]]}, field]}
                value, is_valid = self._build(field, place.inside(name, required=name in required))
                if is_valid or name in required:
                    built[name] = value
            return dict(built)

        minimal = add([name for name in fields if name in required])
        yield add(self._optional_names(flat, fields, example, place))
        yield minimal
        if not place.required and place.depth > _OPTIONAL_DEPTH:
            return
        # Some schemas ask for more than `required` says: minProperties, a dependency, a telling field of a oneOf.
        spare = [f"key{number}" for number in range(min(int(flat.get("minProperties", 0)), _MAX_ITEMS))]
        for name in [*fields, *spare]:
            if name not in built:
                yield add([name])
        yield from examples

    def _optional_names(
        self, flat: JsonSchema, fields: dict[str, JsonSchema], example: dict[str, Any], place: _Place
    ) -> list[str]:
        if place.full and place.depth < _OPTIONAL_DEPTH:
            return list(fields)
        if not flat.get("properties"):
            return list(example)
        if self._marker and place.depth == 0:
            texts = (name for name in fields if meaning(name) == "text")
            return [name for name in texts if not options_of(flatten(fields[name], self.definitions))][:1]
        return []


def _guessed_type(examples: list[Any], name: str) -> str:
    if examples:
        return json_type(examples[0])
    if words(name)[:1] in (("is",), ("has",)) or FLAG_WORDS.intersection(words(name)[-1:]):
        return "boolean"
    if OBJECT_WORDS.intersection(words(name)[-1:]):
        return "object"
    return "integer" if meaning(name) in ("identifier", "number", "page-size", "offset") else "string"
