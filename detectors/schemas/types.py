"""Turns types, classes and validation libraries' declarations into JSON Schema."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Literal

from detectors.engine import ir
from detectors.engine.call import Annotation
from detectors.engine.members import class_scope, type_scope
from detectors.engine.text import plain
from detectors.engine.values import NONE, Applied, Class, Const, Either, Obj, Symbol, Unknown, Value
from detectors.model import JsonSchema

if TYPE_CHECKING:
    from detectors.engine.evaluator import Evaluator

MAX_SCHEMA_DEPTH = 24
REFERENCE = "#/$defs/"


def by_name(names: str, schema: JsonSchema) -> dict[str, JsonSchema]:
    return dict.fromkeys(names.split(), schema)


# By the type's last name, in lower case.
SCALARS = {
    **by_name("string str char character charsequence", {"type": "string"}),
    **by_name("int integer long short byte bigint biginteger int8 int16 int32 int64", {"type": "integer"}),
    **by_name("uint uint8 uint16 uint32 uint64 ulong", {"type": "integer", "minimum": 0}),
    **by_name("number num float double decimal bigdecimal float32 float64", {"type": "number"}),
    **by_name("bool boolean", {"type": "boolean"}),
    **by_name("uuid guid", {"type": "string", "format": "uuid"}),
    **by_name("datetime instant localdatetime offsetdatetime zoneddatetime", {"type": "string", "format": "date-time"}),
    **by_name("datetimeoffset timestamp", {"type": "string", "format": "date-time"}),
    **by_name("date localdate dateonly", {"type": "string", "format": "date"}),
    **by_name("uri url", {"type": "string", "format": "uri"}),
    **by_name("multipartfile iformfile uploadfile", {"type": "string", "format": "binary"}),
}
LISTS = {"array", "list", "set", "sequence", "collection", "iterable", "tuple", "frozenset", "arraylist", "hashset"}
LISTS |= {"ilist", "icollection", "ienumerable", "ireadonlylist", "readonlyarray", "mutablelist", "mutableset"}
MAPS = {"dict", "map", "mapping", "record", "hashmap", "dictionary", "idictionary", "mutablemap"}
WRAPPERS = {"promise", "task", "future", "mono", "responseentity", "actionresult", "annotated", "readonly", "required"}
BOUNDS = {"string": "{}Length", "array": "{}Items", "integer": "{}imum", "number": "{}imum"}
JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


@dataclass
class Field:
    """A field of a class on its way to being a property. Libraries change it in `refine_field`."""

    name: str
    """As it is sent. Empty to leave the field out."""
    schema: JsonSchema
    required: bool
    owner: Class
    variable: ir.Variable
    annotations: list[Annotation]
    model: Class
    """The class whose schema is being made: `owner`, or one that inherits from it."""


def object_schema(properties: dict[str, JsonSchema], required: list[str]) -> JsonSchema:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def merged(first: JsonSchema, second: JsonSchema) -> JsonSchema:
    added = second.get("properties", {})
    kept = [name for name in first.get("required", ()) if name not in added]
    return object_schema(first.get("properties", {}) | added, kept + second.get("required", []))


def enumeration(values: list[ir.Scalar]) -> JsonSchema:
    kinds = {JSON_TYPES.get(type(value)) for value in values}
    return ({"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}) | (
        {"enum": values} if values else {}
    )


def any_of(schemas: list[JsonSchema]) -> JsonSchema:
    if len(schemas) == 1 or {} in schemas:
        return schemas[0] if len(schemas) == 1 else {}
    if schemas and all("enum" in schema for schema in schemas):
        return enumeration([value for schema in schemas for value in schema["enum"]])
    return {"anyOf": schemas} if schemas else {}


def bound(schema: JsonSchema, side: Literal["min", "max"], limit: object) -> JsonSchema:
    """A limit on a length, a count or a number, whichever the schema is about."""
    keyword = BOUNDS.get(schema.get("type", ""))
    is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
    return {keyword.format(side): limit} if keyword and is_number and schema.get("format") != "date-time" else {}


def snake_case(name: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def nullable(schema: JsonSchema) -> JsonSchema:
    return any_of([schema, {"type": "null"}])


class Schemas:
    def __init__(self, ev: Evaluator, definitions: dict[str, JsonSchema]) -> None:
        self.ev = ev
        self.definitions = definitions
        self._references: dict[tuple[ir.ClassDef, str], JsonSchema] = {}
        self._open: set[ir.ClassDef] = set()
        self._depth = 0

    def of(self, value: Value | None) -> JsonSchema:
        """The schema of a type or a declaration. Empty if nothing is known."""
        if value is None or self._depth >= MAX_SCHEMA_DEPTH:
            return {}
        self._depth += 1
        try:
            schema = self._from_library(value)
            return self._of_type(value) if schema is None else schema
        finally:
            self._depth -= 1

    def declared_by(self, value: Value) -> JsonSchema | None:
        """The schema that a validator, or a variable of a declared type, holds a request to."""
        if isinstance(value, Unknown) and value.type:
            return self.of(value.type)
        if (schema := self._from_library(value)) is not None:
            return schema
        cls = value.cls if isinstance(value, Obj) else value
        has_fields = isinstance(cls, Class) and any(
            field.type for one in cls.lineage() for field in one.definition.fields
        )
        return self.of(cls) if has_fields and isinstance(cls, Class) and len(cls.definition.methods) < 3 else None

    def resolved(self, schema: JsonSchema) -> JsonSchema:
        return self.definitions.get(schema["$ref"].removeprefix(REFERENCE), {}) if "$ref" in schema else schema

    def _from_library(self, value: Value) -> JsonSchema | None:
        return next((found for one in self.ev.frameworks if (found := one.schema_of(value)) is not None), None)

    def _of_type(self, value: Value) -> JsonSchema:
        match value:
            case Const(None):
                return {"type": "null"}
            case Const(constant):
                return enumeration([constant])
            case Either(options):
                return any_of([self.of(option) for option in options])
            case Class():
                return self.of_class(value)
            case Applied(parent=Class() as cls):
                return self.of_class(cls, value.arguments)
            case Applied():
                return self._of_generic(value.name.lower(), value.arguments)
            case Symbol(call=None):
                return dict(SCALARS.get(value.name.lower()) or self._of_generic(value.name.lower(), []))
        return {}

    def _of_generic(self, name: str, arguments: list[Value]) -> JsonSchema:
        first = next(iter(arguments), None)
        if name in LISTS:
            return {"type": "array", "items": self.of(first)}
        if name in MAPS:
            values = self.of(arguments[-1]) if arguments else {}
            return {"type": "object"} | ({"additionalProperties": values} if values else {})
        if name in ("union", "literal"):
            return any_of([self.of(argument) for argument in arguments])
        if name in ("optional", "nullable"):
            return nullable(self.of(first))
        if name == "partial":
            return {key: held for key, held in self.resolved(self.of(first)).items() if key != "required"}
        return self.of(first) if name in WRAPPERS else {}

    def define(self, cls: Class, variant: str = "") -> tuple[JsonSchema, JsonSchema | None]:
        """A reference to a class's definition and, the first time, that definition to fill in."""
        key = (cls.definition, variant)
        if key in self._references:
            return dict(self._references[key]), None
        stem = (cls.name or "Object") + variant
        name = next(free for n in count(1) if (free := stem + (str(n) if n > 1 else "")) not in self.definitions)
        self._references[key] = {"$ref": REFERENCE + name}
        return dict(self._references[key]), self.definitions.setdefault(name, {})

    def of_class(self, cls: Class, arguments: list[Value] | None = None) -> JsonSchema:
        if cls.definition.kind == "enum":
            members = self.ev.enum_members(cls)
            return enumeration([name if (data := plain(value)) is None else data for name, value in members.items()])
        if not cls.name:
            return self._inline(cls)
        reference, definition = self.define(cls, "".join(argument.name for argument in arguments or ()))
        if definition is not None:
            definition |= self.object_of(cls, arguments)
        return reference

    def _inline(self, cls: Class) -> JsonSchema:
        """A type with no name cannot be referred to, so it is cut off where it holds itself."""
        if cls.definition in self._open:
            return {"type": "object"}
        self._open.add(cls.definition)
        try:
            return self.object_of(cls)
        finally:
            self._open.discard(cls.definition)

    def object_of(self, cls: Class, arguments: list[Value] | None = None) -> JsonSchema:
        fields = self.fields(cls, arguments)
        return object_schema({one.name: one.schema for one in fields}, [one.name for one in fields if one.required])

    def fields(self, cls: Class, arguments: list[Value] | None = None) -> list[Field]:
        """Inherited ones first."""
        found: dict[str, Field] = {}
        for owner in reversed(cls.lineage()):
            scope = type_scope(self.ev, owner)
            scope.variables.update(zip(owner.definition.type_parameters, arguments or (), strict=False))
            for variable in owner.definition.fields:
                if not variable.static and not isinstance(variable.value, ir.FunctionDef):
                    kind = self.ev.evaluate(variable.type, scope) if variable.type else None
                    found[variable.name] = self._field(cls, owner, variable, kind)
        return [field for field in found.values() if field.name]

    def _field(self, model: Class, owner: Class, variable: ir.Variable, kind: Value | None) -> Field:
        may_be_null = isinstance(kind, Applied) and (kind.name == "Optional" or NONE in kind.arguments)
        required = not variable.optional and variable.value is None and not may_be_null
        annotations = self.ev.annotations(variable.annotations, class_scope(owner))
        field = Field(variable.name, self.of(kind), required, owner, variable, annotations, model)
        for framework in owner.module.language.frameworks:
            framework.refine_field(field)
        return field
