"""Schemas that are built by calls: zod, Joi, Yup, Valibot and TypeBox. They name most things alike."""

import re
from dataclasses import dataclass, field
from functools import reduce

from detectors.engine.call import Call
from detectors.engine.reading import chain, flatten
from detectors.engine.text import plain
from detectors.engine.values import NONE, Applied, Class, Obj, Symbol, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.model import JsonSchema
from detectors.schemas.js_constraints import FORMATS, pattern_of, selected
from detectors.schemas.shapes import (
    BOUNDS,
    any_of,
    array_schema,
    between,
    bound,
    enumeration,
    formatted,
    merged,
    nullable,
    object_schema,
)

REQUIRED_BY_DEFAULT = re.compile(
    r"(zod(/\w+)?|valibot|(@sinclair/)?typebox|@hono/zod-openapi|nestjs-zod/z|@fastify/type-provider-typebox)\."
)
OPTIONAL_BY_DEFAULT = re.compile(r"((@hapi/)?joi|yup|celebrate\.Joi)\.")
# By the call's name in lower case.
TYPES: dict[str, JsonSchema] = {
    **{name: {"type": name} for name in ("string", "number", "integer", "boolean", "null")},
    **{name: {"type": "integer"} for name in ("int", "bigint", "int32")},
    **{name: formatted(format_name) for name, format_name in FORMATS.items()},
    "bool": {"type": "boolean"},
    "record": {"type": "object"},
}
OBJECTS = {"object", "strictobject", "looseobject", "keys", "shape", "extend", "append", "merge", "and", "concat"}
OPTIONAL = {"optional", "nullish", "default", "prefault", "catch", "notrequired"}
WRAPPERS = {"optional", "nullish", "nullable", "partial", "pick", "omit", "required", "pipe", "readonly"}
MINIMUMS = {"min", "gte", "minlength", "minvalue", "length"}
MAXIMUMS = {"max", "lte", "maxlength", "maxvalue", "length"}
TAGGED_UNIONS = {"discriminatedunion", "variant"}
UNIONS = {"union", "alternatives", "try", "or", *TAGGED_UNIONS}
CHOICES = {"enum", "nativeenum", "picklist", "literal", "valid", "oneof", "enum_"}
# The generic types that give a schema's type, as in `z.infer<typeof schema>`.
INFERENCES = {"infer", "input", "output", "Static", "InferInput", "InferOutput"}
TYPEBOX_OPTIONS = {"format", "pattern", "default", *(keyword for one in BOUNDS.values() for keyword in one.values())}


@dataclass
class Draft:
    required: bool
    schema: JsonSchema = field(default_factory=dict)
    may_be_null: bool = False

    @property
    def finished(self) -> JsonSchema:
        return nullable(self.schema) if self.may_be_null else self.schema


class FluentSchemas(Framework):
    markers = (b"zod", b"joi'", b'joi"', b"yup", b"valibot", b"typebox", b"celebrate")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._drafts: dict[Value, Draft | None] = {}

    def schema_of(self, value: Value) -> JsonSchema | None:
        if isinstance(value, Applied) and value.name in INFERENCES:
            return self.schema_of(value.arguments[0]) if value.arguments else None
        if isinstance(value, Class):
            made = next((base.call for base in value.library_bases() if base.name == "createZodDto"), None)
            return self.scan.schemas.of(made.argument(0)) if made else None
        draft = self._read(value)
        return draft.finished if draft else None

    def _read(self, value: Value | None) -> Draft | None:
        if not isinstance(value, Symbol):
            return None
        if value not in self._drafts:
            self._drafts[value] = None  # ends a cycle
            self._drafts[value] = self._draft(value)
        return self._drafts[value]

    def _draft(self, value: Symbol) -> Draft | None:
        is_field = not value.call and value.parent is not None and value.parent.name == "shape"
        required = REQUIRED_BY_DEFAULT.match(value.path) is not None
        if not (value.call or is_field) or not (required or OPTIONAL_BY_DEFAULT.match(value.path)):
            return None
        draft = Draft(required)
        for position, call in enumerate(chain(value)):
            self._apply(draft, call, is_first=position == 0)
        if is_field:
            draft.schema = draft.schema.get("properties", {}).get(value.name, {})
        return draft

    def _nested(self, value: Value | None) -> JsonSchema:
        if isinstance(value, Obj):
            return self._object(value)
        return self.scan.schemas.of(value)

    def _object(self, shape: Value | None) -> JsonSchema:
        if isinstance(shape, Symbol) and shape.name in ("shape", "entries") and not shape.call:
            shape = shape.parent
        if not isinstance(shape, Obj):
            return self.scan.schemas.of(shape) or {"type": "object"}
        entries = shape.entries()
        schema = object_schema(
            {name: self._nested(held) for name, held in entries},
            [name for name, held in entries if (draft := self._read(held)) and draft.required],
        )
        for spread in shape.unknown_spreads:
            schema = merged(self._object(spread), schema)
        return schema

    def _apply(self, draft: Draft, call: Call, *, is_first: bool) -> None:
        """Schemas are shared, so each step makes a new one."""
        name, arguments = call.callee.name.lower(), call.arguments
        if is_first and name in WRAPPERS and arguments:
            # `optional(schema)` means what `schema.optional()` does.
            inner = self._read(arguments.pop(0)) or Draft(draft.required)
            draft.required, draft.schema, draft.may_be_null = inner.required, inner.schema, inner.may_be_null
            if name == "pipe":
                for step in (step for action in arguments for step in chain(action)):
                    self._apply(draft, step, is_first=False)
        draft.schema = self._structure(draft.schema, name, arguments) or _constrained(draft.schema, name, arguments)
        if is_first:
            draft.schema = draft.schema | _typebox_options(call.callee.name, arguments)
        draft.may_be_null |= name in ("nullable", "nullish") or (name == "allow" and NONE in arguments)
        if name in OPTIONAL or name in ("required", "exist", "defined"):
            draft.required = name not in OPTIONAL

    def _structure(self, schema: JsonSchema, name: str, arguments: list[Value]) -> JsonSchema | None:
        first = next(iter(arguments), None)
        if name in OBJECTS and (not schema or schema.get("type") == "object"):
            return merged(schema, self._object(first))
        if name in ("intersection", "intersect", "composite"):
            return reduce(merged, map(self._nested, flatten(arguments)), object_schema({}, []))
        if name in ("array", "items", "of"):
            return array_schema(self._nested(first) if first else schema)
        if name in UNIONS and arguments:
            return self._union(schema, name, arguments)
        if name in CHOICES:
            return self._choices(arguments if name == "valid" else arguments[:1]) or schema
        if name == "preprocess" and len(arguments) > 1:
            return self._nested(arguments[1])
        return selected(schema, name, first) if name in ("pick", "omit", "partial") else None

    def _union(self, schema: JsonSchema, name: str, arguments: list[Value]) -> JsonSchema:
        if name in TAGGED_UNIONS:
            arguments = arguments[1:]  # the first names the tag
        listed = [self._nested(one) for one in flatten(arguments if name == "try" else arguments[:1])]
        return any_of([schema, *listed] if name == "or" else listed)

    def _choices(self, arguments: list[Value]) -> JsonSchema:
        if arguments and isinstance(arguments[0], Class):
            return self.scan.schemas.of(arguments[0])
        data = [plain(one) for one in flatten(arguments)]
        values = [value for one in data for value in (one.values() if isinstance(one, dict) else [one])]
        return enumeration([value for value in values if isinstance(value, str | int | float)])


def _typebox_options(constructor: str, arguments: list[Value]) -> JsonSchema:
    """The keywords in `Type.String({ minLength: 1 })`. Only TypeBox's constructors start with a capital."""
    if not constructor.istitle() or constructor == "Object" or not arguments or not isinstance(arguments[-1], Obj):
        return {}
    return {keyword: held for keyword, held in plain(arguments[-1]).items() if keyword in TYPEBOX_OPTIONS}


def _constrained(schema: JsonSchema, name: str, arguments: list[Value]) -> JsonSchema:
    first = next(iter(arguments), None)
    if name in TYPES:
        return schema | TYPES[name]
    if name in ("regex", "pattern", "matches") and schema.get("type") == "string":
        return schema | pattern_of(first)
    if name == "positive":
        return schema | {"exclusiveMinimum": 0}
    if name in ("nonnegative", "nonempty"):
        return schema | bound(schema, "min", 1 if name == "nonempty" else 0)
    if name == "default" and (default := plain(first)) is not None:
        return schema | {"default": default}
    least = plain(first) if name in MINIMUMS else None
    most = plain(first) if name in MAXIMUMS else None
    return schema | between(schema, least, most)
