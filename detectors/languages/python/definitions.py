"""Lowers Python's functions and classes.

A decorated name stays bound to the definition itself. Each decorator is called on it only for what that may declare,
and is kept as an annotation for frameworks to read.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import children, line, text
from detectors.languages.deferred import Deferred
from detectors.languages.python.statements import Statements

DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")
COLLECTORS: dict[str, Literal["arguments", "keywords"]] = {
    "list_splat_pattern": "arguments",
    "dictionary_splat_pattern": "keywords",
}


class Definitions(Statements):
    def statement(self, node: Node) -> list[ir.Node]:
        if node.type not in DEFINITIONS:
            return super().statement(node)
        definition = self._definition(node, in_class=False)
        name = ir.Name(definition.name)
        shadowed = _keep_shadowed_base(definition) if isinstance(definition, ir.ClassDef) else []
        return [*shadowed, ir.Assign(name, definition), *(_decorations(definition, name) if self.file.triggers else ())]

    def _definition(self, node: Node, *, in_class: bool) -> ir.FunctionDef | ir.ClassDef:
        inner = node.child_by_field_name("definition") or node
        decorators = Deferred(lambda: [self.inner(child) for child in node.children if child.type == "decorator"])
        if inner.type == "class_definition":
            return self._class(inner, decorators)
        body = inner.child_by_field_name("body")
        parameters = inner.child_by_field_name("parameters")
        function = ir.FunctionDef(
            text(inner.child_by_field_name("name")),
            Deferred(lambda: self._parameters(parameters)),
            lambda: self.function_body(body),
            line=line(inner),
            span=inner.byte_range,
            annotations=decorators,
            returns=self.optional(inner, "return_type"),
        )
        return self._as_method(function, parameters) if in_class else function

    def _as_method(self, function: ir.FunctionDef, parameters: Node | None) -> ir.FunctionDef:
        decorators = {ir.last_name(decorator) for decorator in function.annotations}
        if "staticmethod" in decorators or not children(parameters):
            function.kind = "static"
            return function
        function.receiver = text(children(parameters)[0]).partition(":")[0]
        function.parameters = Deferred(lambda: self._parameters(parameters)[1:])
        if function.name == "__init__":
            function.kind = "constructor"
        elif decorators & {"property", "cached_property"}:
            function.kind = "getter"
        return function

    def on_lambda(self, node: Node) -> ir.Node:
        parameters = self._parameters(node.child_by_field_name("parameters"))
        return ir.FunctionDef(
            "", parameters, lambda: [ir.Return(self.field(node, "body"))], line(node), node.byte_range
        )

    def _parameters(self, node: Node | None) -> list[ir.Variable]:
        return [self._parameter(child) for child in children(node) if not child.type.endswith("_separator")]

    def _parameter(self, node: Node) -> ir.Variable:
        name = node if node.type == "identifier" or node.type in COLLECTORS else node.children[0]
        return ir.Variable(
            text(name).lstrip("*"),
            self.optional(node, "type"),
            self.optional(node, "value"),
            collects=COLLECTORS.get(name.type, ""),
            line=line(node),
        )

    def _class(self, node: Node, decorators: Sequence[ir.Node]) -> ir.ClassDef:
        bases, keywords = self.arguments(node.child_by_field_name("superclasses"))
        is_enum = any(ir.last_name(base).endswith(("Enum", "Choices")) for base in bases)
        members = Deferred(lambda: self._members(node.child_by_field_name("body"), is_enum))
        return ir.ClassDef(
            text(node.child_by_field_name("name")),
            bases,
            Deferred(lambda: [member for member in members if isinstance(member, ir.Variable)]),
            Deferred(lambda: [member for member in members if isinstance(member, ir.FunctionDef)]),
            line=line(node),
            span=node.byte_range,
            annotations=decorators,
            kind="enum" if is_enum else "class",
            type_parameters=self._type_parameters(node, bases),
            keywords=keywords,
            statements=Deferred(lambda: [member for member in members if isinstance(member, ir.Call)]),
        )

    def _type_parameters(self, node: Node, bases: list[ir.Node]) -> list[str]:
        for base in bases:
            if isinstance(base, ir.Index) and ir.last_name(base.owner) == "Generic":
                listed = base.key.items if isinstance(base.key, ir.ListOf) else [base.key]
                return [ir.last_name(one) for one in listed]
        return [text(one).partition(":")[0] for one in children(node.child_by_field_name("type_parameters"))]

    def _members(self, body: Node | None, is_enum: bool) -> list[ir.Node]:
        members: list[ir.Node] = []
        for node in children(body):
            first = node.children[0] if node.children else node
            if node.type in DEFINITIONS:
                found = self._definition(node, in_class=True)
                if isinstance(found, ir.FunctionDef):
                    members.append(found)
                elif not is_enum:
                    members.append(ir.Variable(found.name, value=found, static=True, line=found.line))
            elif first.type == "assignment":
                members.append(self._field(first, is_enum))
            elif first.type == "call":
                members.append(self.lower(first))
        return members

    def _field(self, node: Node, is_enum: bool) -> ir.Variable:
        name, declared = text(node.child_by_field_name("left")), self.optional(node, "type")
        value = self.optional(node, "right")
        if is_enum and isinstance(value, ir.ListOf) and value.items:
            value = value.items[0]  # the rest is a label
        static = is_enum or declared is None or ir.last_name(declared) == "ClassVar"
        return ir.Variable(name, declared, value, static=static, line=line(node))


def _keep_shadowed_base(definition: ir.ClassDef) -> list[ir.Node]:
    """Bases are looked up later, when in `class ListView(ListView)` the name would mean the class itself."""
    shadowed = [base for base in definition.bases if isinstance(base, ir.Name) and base.name == definition.name]
    alias = ir.Name(f"{definition.name} at line {definition.line}")
    definition.bases = [alias if base in shadowed else base for base in definition.bases]
    return [ir.Assign(alias, base) for base in shadowed]


def _decorations(definition: ir.FunctionDef | ir.ClassDef, target: ir.Node) -> Iterator[ir.Node]:
    if isinstance(definition, ir.ClassDef):
        for method in definition.methods:
            yield from _decorations(method, ir.Member(target, method.name))
    for decorator in reversed(definition.annotations):
        # What declares a route or a hook is a call or a router's method, never a bare name.
        if isinstance(decorator, ir.Call | ir.Member) and ir.last_name(decorator) != "wraps":
            line_number = decorator.line if isinstance(decorator, ir.Call) else definition.line
            yield ir.Call(decorator, [target], line=line_number)
