"""Lowers C#'s files, classes, methods and properties."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace
from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import after, child_of, children, line, text
from detectors.languages.braces import nested
from detectors.languages.csharp.expressions import Expressions
from detectors.languages.deferred import Deferred

CLASSES: dict[str, Literal["class", "interface", "enum"]] = {
    "class_declaration": "class",
    "record_declaration": "class",
    "struct_declaration": "class",
    "interface_declaration": "interface",
    "enum_declaration": "enum",
}
CONTAINERS = ("namespace_declaration", "file_scoped_namespace_declaration", "declaration_list")
SETTABLE = "settable"
"""Among a field's modifiers: it is a public property that a request can fill."""


class CSharpLowering(Expressions):
    def file(self, root: Node) -> list[ir.Node]:
        """Declarations come before the top-level statements that may use them."""
        definitions: list[ir.Node] = []
        statements: list[ir.Node] = []
        for node in _contents(root):
            if node.type in CLASSES:
                definition = self._class(node)
                definitions.append(ir.Assign(ir.Name(definition.name), definition))
            elif node.type == "using_directive":
                definitions += self._using(node)
            elif node.type == "global_statement":
                (definitions if child_of(node, "local_function_statement") else statements).append(self.lower(node))
        return [*definitions, *statements]

    def _using(self, node: Node) -> list[ir.Node]:
        alias, target = node.child_by_field_name("name"), children(node)[-1]
        return [ir.TypeAlias(text(alias), lambda: self.lower(target))] if alias else []

    def _attributes(self, node: Node) -> list[ir.Node]:
        lists = [child for child in children(node) if child.type == "attribute_list"]
        return [self._attribute(one) for listed in lists for one in children(listed) if one.type == "attribute"]

    def _attribute(self, node: Node) -> ir.Node:
        name = ir.Name(ir.last_name(self.field(node, "name")).removesuffix("Attribute"))
        return replace(self.call(name, child_of(node, "attribute_argument_list")), line=line(node))

    def _class(self, node: Node) -> ir.ClassDef:
        name, members = node.child_by_field_name("name"), children(node.child_by_field_name("body"))
        bases = [one for one in children(child_of(node, "base_list")) if one.type != "argument_list"]
        parameters = [replace(one, is_field=True) for one in self._parameters(child_of(node, "parameter_list"))]
        fields = [field for member in members for field in self._fields(member)]
        if node.type == "record_declaration":
            fields = [*(replace(one, modifiers=[SETTABLE]) for one in parameters), *fields]
        methods = [method for member in members for method in self._functions(member)]
        if child_of(node, "parameter_list"):
            methods.append(self._primary_constructor(node, parameters))
        return ir.ClassDef(
            text(name),
            [self.optional(one, "type") or self.lower(one) for one in bases],
            fields,
            methods,
            line(name or node),
            node.byte_range,
            self._attributes(node),
            CLASSES[node.type],
            [text(one.child_by_field_name("name")) for one in children(child_of(node, "type_parameter_list"))],
            modifiers=_modifiers(node),
        )

    def _primary_constructor(self, node: Node, parameters: list[ir.Variable]) -> ir.FunctionDef:
        bases = child_of(node, "base_list")
        handed_on = child_of(child_of(bases, "primary_constructor_base_type") or bases, "argument_list")
        steps = [self.call(ir.Super(), handed_on)]
        return ir.FunctionDef("", parameters, lambda: steps, line(node), kind="constructor")

    def _fields(self, node: Node) -> list[ir.Variable]:
        if node.type in CLASSES:
            return [nested(self._class(node))]
        if node.type == "enum_member_declaration":
            return [replace(self._variable(node, node, None), static=True)]
        if node.type == "property_declaration":
            return [self._property(node)]
        if node.type == "field_declaration":
            kind, *declarators = children(child_of(node, "variable_declaration"))
            return [self._variable(node, one, kind) for one in declarators]
        return []

    def _variable(self, node: Node, declarator: Node, kind: Node | None) -> ir.Variable:
        value, modifiers = after(declarator, "="), _modifiers(node)
        return ir.Variable(
            text(declarator.child_by_field_name("name")).removeprefix("@"),
            self.lower(kind) if kind else None,
            self.lower(value) if value else None,
            self._attributes(node),
            static="static" in modifiers or "const" in modifiers,
            line=line(declarator),
            modifiers=modifiers,
        )

    def _property(self, node: Node) -> ir.Variable:
        variable = self._variable(node, node, node.child_by_field_name("type"))
        accessors = children(child_of(node, "accessor_list"))
        computed = child_of(node, "arrow_expression_clause")
        computed = computed or (accessors[0].child_by_field_name("body") if accessors else None)
        if computed:
            variable.value = ir.Call(ir.FunctionDef("", (), lambda: self.body(computed)))
        is_set = len(accessors) > 1 or not computed
        if is_set and "public" in variable.modifiers:
            variable.modifiers = [*variable.modifiers, SETTABLE]
        return variable

    def _parameters(self, listed: Node | None) -> list[ir.Variable]:
        if listed is None:
            return []
        if listed.type == "implicit_parameter":
            return [ir.Variable(text(listed))]
        declared = [one for one in children(listed) if one.type == "parameter"]
        found = [self._variable(one, one, one.child_by_field_name("type")) for one in declared]
        if rest := listed.child_by_field_name("name"):
            found.append(ir.Variable(text(rest), self.optional(listed, "type"), collects="arguments"))
        return found

    def _functions(self, node: Node) -> list[ir.FunctionDef]:
        if node.type in ("method_declaration", "constructor_declaration"):
            return [self._function(node)]
        if node.type != "extension_declaration":
            return []
        declared = child_of(node, "receiver_parameter") or node
        receiver = ir.Variable(text(declared.child_by_field_name("name")), self.optional(declared, "type"))
        receiver.modifiers = ["this"]
        methods = [one for member in children(child_of(node, "extension_body")) for one in self._functions(member)]
        return [replace(method, parameters=[receiver, *method.parameters]) for method in methods]

    def _function(self, node: Node) -> ir.FunctionDef:
        name, modifiers = node.child_by_field_name("name"), _modifiers(node)
        kind: Literal["function", "static"] = "static" if "static" in modifiers else "function"
        return ir.FunctionDef(
            text(name),
            Deferred(lambda: self._parameters(node.child_by_field_name("parameters"))),
            lambda: self._steps(node),
            line(name or node),
            node.byte_range,
            Deferred(lambda: self._attributes(node)),
            self.optional(node, "returns"),
            "constructor" if node.type == "constructor_declaration" else kind,
            modifiers=modifiers,
        )

    def _steps(self, node: Node) -> Sequence[ir.Node]:
        steps = self.body(node.child_by_field_name("body"))
        first = child_of(node, "constructor_initializer")
        if first and any(child.type == "base" for child in first.children):
            return [self.call(ir.Super(), child_of(first, "argument_list")), *steps]
        return steps

    def on_local_function_statement(self, node: Node) -> ir.Node:
        function = self._function(node)
        return ir.Assign(ir.Name(function.name), function)

    def on_lambda_expression(self, node: Node) -> ir.Node:
        closure = self.closure(node, self._parameters(node.child_by_field_name("parameters")))
        closure.annotations = self._attributes(node)
        return closure


def _contents(container: Node) -> Iterator[Node]:
    for node in children(container):
        if node.type in CONTAINERS:
            yield from _contents(node)
        else:
            yield node


def _modifiers(node: Node) -> list[str]:
    return [text(child) for child in node.children if child.type == "modifier"]
