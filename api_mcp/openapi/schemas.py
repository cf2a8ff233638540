"""Reads a spec's schemas into the inventory's form, in which every reference names one of its definitions."""

from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from api_mcp.openapi.dialects import is_nullable, normalised
from api_mcp.openapi.literals import with_declared_types
from api_mcp.openapi.references import BrokenReference, Node, References
from api_mcp.openapi.subschemas import REFERENCE_PREFIX, map_subschemas, unused_name
from detectors.model import JsonSchema

_OUTSIDE_NULLABLE = ("readOnly", "writeOnly", "examples", "default")


class SchemaReader:
    def __init__(self, references: References, warn: Callable[[str], None], name_prefix: str = "") -> None:
        self.definitions: dict[str, JsonSchema] = {}
        self._references = references
        self._warn = warn
        self._name_prefix = name_prefix
        self._names: dict[tuple[str, tuple[str, ...]], str] = {}
        self._uses: Counter[str] = Counter()
        self._waiting: list[tuple[str, Node]] = []

    def read(self, node: Node) -> JsonSchema:
        schema = self._convert(node)
        added = []
        while self._waiting:  # a queue, since chains of references outgrow the stack
            name, definition = self._waiting.pop()
            self.definitions[name] = self._convert(definition)
            added.append(name)
        # Only now is every type known that a value's schema refers to.
        self.definitions.update({name: self._typed(self.definitions[name]) for name in added})
        return self._typed(schema)

    def _typed(self, schema: JsonSchema) -> JsonSchema:
        return map_subschemas(with_declared_types(schema, self.definitions), lambda _, child: self._typed(child))

    def _convert(self, node: Node) -> JsonSchema:
        schema = map_subschemas(normalised(node.mapping), lambda _, child: self._convert(Node(child, node.file)))
        if "$ref" in schema:
            try:
                schema["$ref"] = self._define(schema["$ref"], node.file)
            except BrokenReference as error:
                self._warn(f"{error}, so any value is taken to fit there")
                del schema["$ref"]
        if discriminator := self._discriminator(node):
            schema["discriminator"] = discriminator
            if "oneOf" in schema and "anyOf" not in schema:  # the tag tells the branches apart, even if they overlap
                schema["anyOf"] = schema.pop("oneOf")
        if is_nullable(node.mapping) and schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
            outside = {keyword: schema.pop(keyword) for keyword in _OUTSIDE_NULLABLE if keyword in schema}
            return {"anyOf": [schema, {"type": "null"}], **outside}
        return schema

    def _define(self, reference: str, file: str) -> str:
        target, keys = self._references.look_up(reference, file)
        place = target.file, keys
        if place not in self._names:
            wanted = self._name_prefix + (keys[-1] if keys else PurePosixPath(target.file).stem)
            self._uses[wanted] += 1
            numbered = wanted if self._uses[wanted] == 1 else f"{wanted}_{self._uses[wanted]}"
            name = unused_name(numbered, self.definitions)
            self._names[place] = name
            self.definitions[name] = {}
            self._waiting.append((name, target))
        return REFERENCE_PREFIX + self._names[place]

    def _discriminator(self, node: Node) -> dict[str, Any] | None:
        declared = node.at("discriminator")
        field = declared.at("propertyName").text or declared.text
        if not field:
            return None
        mapping = {}
        for tag, target in declared.at("mapping").entries():
            reference = target.text if "/" in target.text else f"#/components/schemas/{target.text}"
            try:
                mapping[tag] = self._define(reference, node.file)
            except BrokenReference as error:
                self._warn(str(error))
        return {"propertyName": field, "mapping": mapping}


def adopt_schema(raw: Any, name: str) -> tuple[JsonSchema, dict[str, JsonSchema], list[str]]:
    """Reads a schema that is a document of its own, such as an MCP tool's.

    Returns it, its definitions (whose names begin with `name`) and a warning for each broken reference.
    """
    warnings: list[str] = []
    root = Node(raw, "root")
    reader = SchemaReader(References(root, project=None), warnings.append, name_prefix=f"{name}.")
    return reader.read(root), reader.definitions, warnings
