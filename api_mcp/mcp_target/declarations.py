"""Types for what a server offers, as Python or TypeScript source. A server's text goes in only as string literals."""

import json
import keyword
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from api_mcp.mcp_target.tools import Tool
from api_mcp.openapi.flatten import flatten, options_of
from api_mcp.openapi.subschemas import REFERENCE_PREFIX
from api_mcp.words import words
from detectors.model import JsonSchema

Language = Literal["python", "typescript"]
FILE_NAMES: dict[Language, str] = {"python": "mcp_types.py", "typescript": "mcp-types.d.ts"}

Field = tuple[str, str, bool]
"""Its name, its type and whether it is required."""

_MAX_DEPTH = 20
_KINDS = {"TOOL": ("Tool", "Input"), "PROMPT": ("Prompt", "Arguments"), "RESOURCE": ("Resource", "Variables")}


def declarations(offered: list[Tool], language: Language) -> str:
    return (_Python() if language == "python" else _TypeScript()).source(offered)


class _Writer(ABC):
    """Walks the schemas and names their types. A subclass spells them."""

    opening: str
    anything: str
    scalars: Mapping[str, str]

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._taken: set[str] = set()
        self._definitions: Mapping[str, JsonSchema] = {}
        self._named: dict[str, str] = {}
        self._stem = ""

    def source(self, offered: list[Tool]) -> str:
        by_method = {method: [each for each in offered if each.method == method] for method in _KINDS}
        tools, prompts, resources = by_method.values()
        templates = [each for each in resources if each.fields]
        indexes = {
            "ToolInputs": [(each.name, self._input(each), True) for each in tools],
            "ToolOutputs": [(each.name, self._output(each), True) for each in tools if each.output_schema],
            "PromptArguments": [(each.name, self._input(each), True) for each in prompts],
            "ResourceVariables": [(each.name, self._input(each), True) for each in templates],
        }
        names = {
            "ToolName": tools,
            "PromptName": prompts,
            "ResourceUri": [each for each in resources if not each.fields],
            "ResourceTemplate": templates,
        }
        aliases = [self.alias(name, self.literals([each.name for each in named])) for name, named in names.items()]
        records = [self.record(name, fields) for name, fields in indexes.items()]
        return "\n\n".join([self.opening, *self._blocks, *aliases, *records]) + "\n"

    def _input(self, tool: Tool) -> str:
        return self._root(tool, _KINDS[tool.method][1], tool.schema, tool.definitions)

    def _output(self, tool: Tool) -> str:
        return self._root(tool, "Output", tool.output_schema, tool.output_definitions)

    def _root(self, tool: Tool, ending: str, schema: JsonSchema, definitions: Mapping[str, JsonSchema]) -> str:
        self._definitions, self._named = definitions, {}
        self._stem = _pascal(tool.name) + ("" if tool.method == "TOOL" else _KINDS[tool.method][0])
        name = self._unused(self._stem + ending)
        self._declare(name, schema, 0)
        return name

    def _declare(self, name: str, schema: JsonSchema, depth: int) -> None:
        flat = flatten(schema, self._definitions)
        if not _is_record(flat):
            self._blocks.append(self.alias(name, self._type(flat, f"{name}Value", depth + 1)))
            return
        fields = [
            (field, self._type(inner, name + _pascal(field), depth + 1), field in flat.get("required", []))
            for field, inner in flat.get("properties", {}).items()
        ]
        self._blocks.append(self.record(name, fields))

    def _type(self, schema: Any, hint: str, depth: int) -> str:
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return self.anything
        flat = flatten(schema, self._definitions)
        is_named_union = "$ref" in schema and bool(flat.keys() & {"anyOf", "oneOf"})
        if is_named_union or (_is_record(flat) and flat.get("properties")):
            return self._record_for(schema, hint, depth)
        if options := options_of(flat):
            is_plain = all(each is None or isinstance(each, str | int) for each in options)
            return self.literals(options) if is_plain else self.anything
        if choices := flat.get("anyOf") or flat.get("oneOf"):
            return self._union(self._type(choice, hint, depth + 1) for choice in choices)
        declared = flat.get("type")
        kinds = declared if isinstance(declared, list) else [declared]
        return self._union(self._of_kind(str(kind), flat, hint, depth) for kind in kinds)

    def _of_kind(self, kind: str, flat: JsonSchema, hint: str, depth: int) -> str:
        if kind == "array":
            return self.array(self._type(flat.get("items"), f"{hint}Item", depth + 1))
        if kind == "object" and flat.get("properties"):
            return self._record_for({**flat, "type": "object"}, hint, depth)
        if kind == "object":
            return self.mapping(self._type(flat.get("additionalProperties"), f"{hint}Value", depth + 1))
        return self.scalars.get(kind, self.anything)

    def _record_for(self, schema: JsonSchema, hint: str, depth: int) -> str:
        """A definition is declared once, which also ends a recursion."""
        reference = str(schema.get("$ref", "")).removeprefix(REFERENCE_PREFIX)
        if reference in self._named:
            return self._named[reference]
        name = self._unused(self._stem + _pascal(reference.partition(".")[2]) if reference else hint)
        if reference:
            self._named[reference] = name
        self._declare(name, schema, depth)
        return name

    def _union(self, types: Iterable[str]) -> str:
        distinct = list(dict.fromkeys(types))
        return self.anything if self.anything in distinct or not distinct else " | ".join(distinct)

    def _unused(self, wanted: str) -> str:
        numbered = (f"{wanted}{number if number > 1 else ''}" for number in range(1, len(self._taken) + 3))
        name = next(each for each in numbered if each not in self._taken and each not in _RESERVED)
        self._taken.add(name)
        return name

    @abstractmethod
    def record(self, name: str, fields: list[Field]) -> str: ...
    @abstractmethod
    def alias(self, name: str, meaning: str) -> str: ...
    @abstractmethod
    def literals(self, values: list[Any]) -> str: ...
    @abstractmethod
    def array(self, item: str) -> str: ...
    @abstractmethod
    def mapping(self, value: str) -> str: ...


class _Python(_Writer):
    """Types are quoted, so that they may come in any order and refer to themselves."""

    opening = (
        '"""Written by `api-mcp mcp types`."""\n\n'
        "from typing import Any, Literal, Never, NotRequired, TypeAlias, TypedDict  # noqa: F401"
    )
    anything = "Any"
    scalars = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

    def record(self, name: str, fields: list[Field]) -> str:
        typed = {field: repr(kind) if required else f"NotRequired[{kind!r}]" for field, kind, required in fields}
        # In a class, a field would hide a type of the same name.
        if all(re.fullmatch(r"[a-z]\w*", field, re.ASCII) and not _is_python_word(field) for field in typed):
            lines = [f"    {field}: {kind}" for field, kind in typed.items()]
            return "\n".join([f"class {name}(TypedDict):", *(lines or ["    pass"])])
        lines = [f"    {field!a}: {kind}," for field, kind in typed.items()]
        return "\n".join([f'{name} = TypedDict("{name}", {{', *lines, "})"])

    def alias(self, name: str, meaning: str) -> str:
        return (
            f"{name}: TypeAlias = {meaning if meaning.startswith('Literal[') and '|' not in meaning else repr(meaning)}"
        )

    def literals(self, values: list[Any]) -> str:
        return f"Literal[{', '.join(map(ascii, values))}]" if values else "Never"

    def array(self, item: str) -> str:
        return f"list[{item}]"

    def mapping(self, value: str) -> str:
        return f"dict[str, {value}]"


class _TypeScript(_Writer):
    opening = "// Written by `api-mcp mcp types`."
    anything = "unknown"
    scalars = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}

    def record(self, name: str, fields: list[Field]) -> str:
        lines = [f"  {json.dumps(field)}{'' if required else '?'}: {kind};" for field, kind, required in fields]
        return "\n".join([f"export interface {name} {{", *lines, "}"])

    def alias(self, name: str, meaning: str) -> str:
        return f"export type {name} = {meaning};"

    def literals(self, values: list[Any]) -> str:
        return " | ".join(map(json.dumps, values)) or "never"

    def array(self, item: str) -> str:
        return f"Array<{item}>"

    def mapping(self, value: str) -> str:
        return f"{{ [key: string]: {value} }}"


_RESERVED = frozenset({
    "ToolInputs", "ToolOutputs", "PromptArguments", "ResourceVariables", "ToolName", "PromptName", "ResourceUri",
    "ResourceTemplate", "Any", "Literal", "Never", "NotRequired", "TypeAlias", "TypedDict", "None", "True", "False",
    "Array",
})  # fmt: skip


def _is_record(flat: JsonSchema) -> bool:
    is_one_shape = not flat.keys() & {"anyOf", "oneOf", "enum", "const"}
    return flat.get("type", "object" if "properties" in flat else "") == "object" and is_one_shape


def _is_python_word(name: str) -> bool:
    return keyword.iskeyword(name) or name in ("list", "dict", *_Python.scalars.values())


def _pascal(name: str) -> str:
    spelled = "".join(word.title() for word in words(name) if word.isascii() and word.isalnum())
    return spelled if spelled[:1].isalpha() else f"N{spelled}"
