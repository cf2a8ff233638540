"""Schemas that are built by calls: zod, Joi, Yup, Valibot and TypeBox. They name most things alike."""

import re
from dataclasses import dataclass, field
from functools import reduce

from detectors.engine.call import Call
from detectors.engine.text import plain, strings
from detectors.engine.values import NONE, Applied, Class, Obj, Symbol, Value, chain, flatten
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.model import JsonSchema
from detectors.schemas.js_constraints import FORMATS, pattern_of
from detectors.schemas.types import any_of, bound, enumeration, merged, nullable, object_schema

REQUIRED_BY_DEFAULT = re.compile(
    r"(zod(/\w+)?|valibot|(@sinclair/)?typebox|@hono/zod-openapi|nestjs-zod/z|@fastify/type-provider-typebox)\."
)
OPTIONAL_BY_DEFAULT = re.compile(r"((@hapi/)?joi|yup|celebrate\.Joi)\.")
# By the call's name in lower case.
TYPES: dict[str, JsonSchema] = {
    **{name: {"type": name} for name in ("string", "number", "integer", "boolean", "null")},
    **{name: {"type": "integer"} for name in ("int", "bigint", "int32")},
    **{name: {"type": "string", "format": format_name} for name, format_name in FORMATS.items()},
    "bool": {"type": "boolean"},
    "record": {"type": "object"},
}
OBJECTS = {"object", "strictobject", "looseobject", "keys", "shape", "extend", "append", "merge", "and", "concat"}
OPTIONAL = {"optional", "nullish", "default", "prefault", "catch", "notrequired"}
WRAPPERS = {"optional", "nullish", "nullable", "partial", "pick", "omit", "required", "pipe", "readonly"}
MINIMUMS = {"min", "gte", "minlength", "minvalue", "length"}
MAXIMUMS = {"max", "lte", "maxlength", "maxvalue", "length"}
TYPEBOX_OPTIONS = {
    "format",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "default",
}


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
        if isinstance(value, Applied) and value.name in (
            "infer",
            "input",
            "output",
            "Static",
            "InferInput",
            "InferOutput",
        ):
            return self.schema_of(value.arguments[0]) if value.arguments else None
        if isinstance(value, Class):
            made = [
                base.call.argument(0) for base in value.library_bases() if base.call and base.name == "createZodDto"
            ]
            return self.scan.schemas.of(made[0]) if made else None
        draft = self._read(value)
        return draft.finished if draft else None

    def _read(self, value: Value | None) -> Draft | None:
        if not isinstance(value, Symbol) or not (value.call or (value.parent and value.parent.name == "shape")):
            return None
        if value not in self._drafts:
            self._drafts[value] = None
            required = REQUIRED_BY_DEFAULT.match(value.path) is not None
            if required or OPTIONAL_BY_DEFAULT.match(value.path):
                self._drafts[value] = draft = Draft(required)
                for position, call in enumerate(chain(value)):
                    self._apply(draft, call, is_first=position == 0)
                if not value.call:
                    draft.schema = draft.schema.get("properties", {}).get(value.name, {})
        return self._drafts[value]

    def _nested(self, value: Value | None) -> JsonSchema:
        if isinstance(value, Obj):
            return self._object(value)
        return self.scan.schemas.of(value)

    def _object(self, shape: Value | None) -> JsonSchema:
        if not isinstance(shape, Obj):
            inner = (
                shape.parent
                if isinstance(shape, Symbol) and shape.name in ("shape", "entries") and not shape.call
                else shape
            )
            return self.scan.schemas.of(inner) or {"type": "object"}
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
            for step in chain_of_pipe(arguments) if name == "pipe" else ():
                self._apply(draft, step, is_first=False)
        draft.schema = self._structure(draft.schema, name, arguments) or _constrained(draft.schema, name, arguments)
        if (
            is_first
            and arguments
            and isinstance(arguments[-1], Obj)
            and call.callee.name.istitle()
            and name != "object"
        ):
            draft.schema = draft.schema | {
                key: held for key, held in plain(arguments[-1]).items() if key in TYPEBOX_OPTIONS
            }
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
            return {"type": "array", "items": self._nested(first) if first else schema}
        if name in ("union", "discriminatedunion", "variant", "alternatives", "try", "or") and arguments:
            listed = flatten(
                arguments[1:2]
                if name in ("discriminatedunion", "variant")
                else arguments[: None if name == "try" else 1]
            )
            return any_of([*([schema] if name == "or" else []), *map(self._nested, listed)])
        if name in ("enum", "nativeenum", "picklist", "literal", "valid", "oneof", "enum_"):
            return self._choices(arguments if name == "valid" else arguments[:1]) or schema
        if name == "preprocess" and len(arguments) > 1:
            return self._nested(arguments[1])
        return selected(schema, name, first) if name in ("pick", "omit", "partial") else None

    def _choices(self, arguments: list[Value]) -> JsonSchema:
        if arguments and isinstance(arguments[0], Class):
            return self.scan.schemas.of(arguments[0])
        data = [plain(one) for one in flatten(arguments)]
        values = [value for one in data for value in (one.values() if isinstance(one, dict) else [one])]
        return enumeration([value for value in values if isinstance(value, str | int | float)])


def chain_of_pipe(steps: list[Value]) -> list[Call]:
    return [call for step in steps for call in chain(step)]


def selected(schema: JsonSchema, name: str, keys: Value | None) -> JsonSchema:
    properties = schema.get("properties", {})
    listed = list(keys.fields) if isinstance(keys, Obj) else strings(keys) or list(properties)
    if name == "partial":
        return object_schema(properties, [key for key in schema.get("required", ()) if key not in listed])
    kept = {key: held for key, held in properties.items() if (key in listed) == (name == "pick")}
    return object_schema(kept, [key for key in schema.get("required", ()) if key in kept])


def _constrained(schema: JsonSchema, name: str, arguments: list[Value]) -> JsonSchema:
    first = next(iter(arguments), None)
    if name in TYPES:
        return schema | TYPES[name]
    if name in ("regex", "pattern", "matches") and schema.get("type") == "string":
        return schema | pattern_of(first)
    if name in ("positive", "nonnegative", "nonempty"):
        return schema | (
            {"exclusiveMinimum": 0} if name == "positive" else bound(schema, "min", int(name == "nonempty"))
        )
    if name == "default" and (default := plain(first)) is not None:
        return schema | {"default": default}
    limit = plain(first) if name in MINIMUMS or name in MAXIMUMS else None
    return (
        schema
        | (bound(schema, "min", limit) if name in MINIMUMS else {})
        | (bound(schema, "max", limit) if name in MAXIMUMS else {})
    )
