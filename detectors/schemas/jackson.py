"""Java and Kotlin classes as Jackson reads them and Bean Validation checks them."""

import re
from functools import cached_property

from detectors.engine import ir
from detectors.engine.call import Annotation
from detectors.engine.declarations import argument_of, named, source_of
from detectors.engine.members import class_scope
from detectors.engine.text import plain, string
from detectors.engine.values import Applied, Class, Symbol, Value
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.naming import snake_case
from detectors.schemas.shapes import JSON_TYPES, enumeration, formatted, object_schema
from detectors.schemas.types import Field, is_byte_array
from detectors.schemas.validation_rules import constrained, demands_presence

SETTINGS_FILE = r"application\.(properties|ya?ml)"
SNAKE_CASE = re.compile(r"(?m)^[^#\n]*property-naming-strategy\s*[:=].*(SNAKE_CASE|SnakeCase)")
UNWRAPS_ROOT = re.compile(r"(?im)^[^#\n]*unwrap.root.value\s*[:=]\s*true")
FORMATS = {"Date": "date-time", "ByteArray": "byte", "FilePart": "binary"}
WRAPPERS = {"HttpEntity", "RequestEntity", "JsonNullable"}
CUSTOM_READING = ("JsonDeserialize", "JsonFormat", "JsonTypeInfo")


class Jackson(Framework):
    markers = (b"org.springframework",)

    def schema_of(self, value: Value) -> JsonSchema | None:
        if isinstance(value, Applied) and value.name in WRAPPERS and value.arguments:
            return self.scan.schemas.of(value.arguments[0])
        if is_byte_array(value):
            return formatted("byte")
        if isinstance(value, Symbol) and value.name in FORMATS and value.path.startswith(("java.", "org.", "Byte")):
            return formatted(FORMATS[value.name])
        if not isinstance(value, Class) or value.module.language is not self.language:
            return None
        if value.definition.kind == "enum":
            return self._enum(value)
        marks = self._marks(value)
        if named(marks, "JsonTypeInfo") or value.definition.kind == "interface":
            return {"type": "object"}
        root = string(argument_of(marks, "JsonRootName", "value"))
        if root and UNWRAPS_ROOT.search(self._settings):
            return object_schema({root: self.scan.schemas.of_class(value)}, [root])
        return None

    def _marks(self, cls: Class) -> list[Annotation]:
        wanted = [node for node in cls.definition.annotations if ir.last_name(node).startswith("Json")]
        return self.ev.annotations(wanted, cls.scope)

    def _enum(self, cls: Class) -> JsonSchema:
        source = source_of(cls)
        constants = [one for one in cls.definition.fields if one.static and not one.type]
        if b"JsonValue" in source:
            made = [one.value for one in constants if isinstance(one.value, ir.Call) and one.value.arguments]
            values = [plain(self.ev.evaluate(call.arguments[0], class_scope(cls))) for call in made]
            return {"examples": values} if values and None not in values else {}
        names: list[ir.Scalar] = [
            string(argument_of(self.ev.annotations(one.annotations, cls.scope), "JsonProperty", "value")) or one.name
            for one in constants
        ]
        return {"examples": names} if b"JsonCreator" in source else enumeration(names)

    def refine_field(self, field: Field) -> None:
        marks = field.annotations
        access = [one.call.argument(None, "access") for one in named(marks, "JsonProperty")]
        is_read_only = any(one and one.name == "READ_ONLY" for one in access)
        value = field.variable.value
        is_computed = isinstance(value, ir.Call) and isinstance(value.callee, ir.FunctionDef)
        if is_read_only or is_computed or named(marks, "JsonIgnore") or "transient" in field.variable.modifiers:
            field.name = ""
            return
        if not field.variable.type and isinstance(value, ir.Constant) and value.value is not None:
            field.schema = {"type": JSON_TYPES[type(value.value)]}
        if named(marks, *CUSTOM_READING):
            field.schema = {}
        field.name = string(argument_of(marks, "JsonProperty", "value")) or self._default_name(field)
        field.required = field.required or demands_presence(marks)
        field.schema = constrained(field.schema, marks)

    def _default_name(self, field: Field) -> str:
        strategy = argument_of(self._marks(field.model), "JsonNaming", "value")
        is_snake = "Snake" in strategy.name if strategy else self._is_snake_case
        return snake_case(field.name) if is_snake else field.name

    @cached_property
    def _is_snake_case(self) -> bool:
        return SNAKE_CASE.search(self._settings) is not None

    @cached_property
    def _settings(self) -> str:
        return "\n".join(map(self.scan.project.text, self.scan.project.named(SETTINGS_FILE)))
