"""C# classes and records as ASP.NET reads and validates them."""

import re
from functools import cache, cached_property

from detectors.engine import ir
from detectors.engine.declarations import argument_of, named
from detectors.engine.text import string
from detectors.engine.values import Applied, Class, Symbol, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.languages.csharp.declarations import SETTABLE
from detectors.model import JsonSchema
from detectors.schemas.fluent_validation import Validators
from detectors.schemas.naming import snake_case
from detectors.schemas.shapes import array_schema, file_schema, formatted
from detectors.schemas.types import Field, is_byte_array
from detectors.schemas.validation_rules import constrained, demands_presence

LEADING_CAPITALS = re.compile("^[A-Z](?:[A-Z]*(?![a-z]))?")
TYPES: dict[str, JsonSchema] = {
    "IFormFileCollection": array_schema(file_schema()),
    "TimeSpan": {"type": "string", "examples": ["01:00:00"]},
    "TimeOnly": {"type": "string", "examples": ["12:00:00"]},
    "JsonPatchDocument": {"type": "array", "items": {"type": "object"}},
}
COLLECTIONS = {"IReadOnlyCollection": "List", "ISet": "List", "IReadOnlyDictionary": "Dictionary"}


class DotNet(Framework):
    markers = (b"Microsoft.AspNetCore", b"WebApplication", b"System.Web.", b"IEndpointRouteBuilder")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._validators = Validators(language)
        self._mentions = cache(lambda setting: any(setting in file.source for file in language.files))

    def schema_of(self, value: Value) -> JsonSchema | None:
        if isinstance(value, Symbol | Applied) and value.name in TYPES:
            return dict(TYPES[value.name])
        if isinstance(value, Applied) and value.name in COLLECTIONS:
            return self.scan.schemas.of(Applied(COLLECTIONS[value.name], arguments=value.arguments))
        if is_byte_array(value):
            return formatted("byte")
        if isinstance(value, Class) and value.module.language is self.language and value.definition.kind == "enum":
            return self._enum(value)
        return None

    def _enum(self, cls: Class) -> JsonSchema:
        """Other numbers are accepted too, and with the converter so are names, so these are only examples."""
        if self._mentions(b"StringEnumConverter"):
            return {"type": "string", "examples": [one.name for one in cls.definition.fields]}
        numbers: list[int] = []
        for field in cls.definition.fields:
            if field.value is None:
                numbers.append(numbers[-1] + 1 if numbers else 0)
            elif isinstance(field.value, ir.Constant) and isinstance(field.value.value, int):
                numbers.append(field.value.value)
        return {"type": "integer", "examples": numbers}

    def refine_field(self, field: Field) -> None:
        marks, variable = field.annotations, field.variable
        is_ignored = any(not one.call.held_keywords for one in named(marks, "JsonIgnore", "BindNever"))
        if is_ignored or SETTABLE not in variable.modifiers:
            field.name = ""
            return
        given = argument_of(marks, "JsonPropertyName") or argument_of(marks, "JsonProperty", "PropertyName")
        given = given or argument_of(marks, "FromQuery", "Name") or argument_of(marks, "FromForm", "Name")
        field.name = string(given) or self._default_name(variable.name)
        if named(marks, "JsonConverter"):
            field.schema = {}
        rules = marks + self._validators.rules(field.model).get(variable.name, [])
        field.required = demands_presence(rules) or "required" in variable.modifiers or self._is_implied(field)
        field.schema = constrained(field.schema, rules)

    def _default_name(self, name: str) -> str:
        if self._mentions(b"PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower"):
            return snake_case(name)
        return LEADING_CAPITALS.sub(lambda found: found[0].lower(), name)

    def _is_implied(self, field: Field) -> bool:
        """With nullable references on, a string that is neither nullable nor initialised is required."""
        variable, file = field.variable, field.owner.module.file
        is_unset = variable.value is None or variable.value is ir.NULL or isinstance(variable.value, ir.Opaque)
        is_text = isinstance(variable.type, ir.Name) and variable.type.name == "string"
        if not is_text or not is_unset or b"#nullable disable" in file.source:
            return False
        return b"#nullable enable" in file.source or self._has_nullable_references

    @cached_property
    def _has_nullable_references(self) -> bool:
        project = self.scan.project
        return any(
            "<Nullable>enable" in project.text(path) for path in project.named(r".*\.csproj|Directory\.Build\.props")
        )
