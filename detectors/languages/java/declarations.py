"""Lowers Java's files, classes, methods and fields."""

from typing import Literal

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import array_of, child_of, children, line, text
from detectors.languages.braces import nested
from detectors.languages.java.expressions import Expressions

CLASSES: dict[str, Literal["class", "interface", "enum"]] = {
    "class_declaration": "class",
    "record_declaration": "class",
    "interface_declaration": "interface",
    "annotation_type_declaration": "interface",
    "enum_declaration": "enum",
}
METHODS = ("method_declaration", "constructor_declaration")


class JavaLowering(Expressions):
    def file(self, root: Node) -> list[ir.Node]:
        return self.each(node for node in children(root) if node.type in CLASSES or node.type == "import_declaration")

    def on_import_declaration(self, node: Node) -> ir.Node:
        qualified = text(child_of(node, "scoped_identifier", "identifier"))
        if child_of(node, "asterisk"):
            return ir.ImportAll(qualified)
        package, _, name = qualified.rpartition(".")
        return ir.Assign(ir.Name(name), ir.Import(ir.Constant(package), name))

    def on_annotation(self, node: Node) -> ir.Node:
        given = children(node.child_by_field_name("arguments"))
        pairs = [one for one in given if one.type == "element_value_pair"]
        keywords = [(text(pair.child_by_field_name("key")), self.field(pair, "value")) for pair in pairs]
        name = self.field(node, "name")
        return ir.Call(name, [] if pairs else self.each(given), keywords, line(node))

    def _annotations(self, node: Node) -> list[ir.Node]:
        return [self.on_annotation(one) for one in children(child_of(node, "modifiers"))]

    def on_class_declaration(self, node: Node) -> ir.Node:
        definition = self._class(node)
        return ir.Assign(ir.Name(definition.name), definition)

    on_record_declaration = on_interface_declaration = on_class_declaration
    on_annotation_type_declaration = on_enum_declaration = on_class_declaration

    def _class(self, node: Node) -> ir.ClassDef:
        name, kind = node.child_by_field_name("name"), CLASSES[node.type]
        interfaces = child_of(child_of(node, "super_interfaces", "extends_interfaces"), "type_list")
        body = node.child_by_field_name("body")
        members = [*children(body), *children(child_of(body, "enum_body_declarations"))]
        fields = [field for member in members for field in self._fields(member, text(name))]
        if kind == "enum":
            constants = {text(one.child_by_field_name("name")) for one in members if one.type == "enum_constant"}
            fields = [field for field in fields if not field.static or field.name in constants]
        return ir.ClassDef(
            text(name),
            self.each([*children(child_of(node, "superclass")), *children(interfaces)]),
            [*self._parameters(node), *fields],
            [self._method(member) for member in members if member.type in METHODS],
            line(name or node),
            node.byte_range,
            self._annotations(node),
            kind,
            [text(child_of(one, "type_identifier")) for one in children(child_of(node, "type_parameters"))],
            modifiers=_modifiers(node),
        )

    def _fields(self, node: Node, owner: str) -> list[ir.Variable]:
        if node.type in CLASSES:
            return [nested(self._class(node))]
        if node.type == "enum_constant":
            value = self.call(ir.Name(owner), node) if node.child_by_field_name("arguments") else None
            name = text(node.child_by_field_name("name"))
            return [ir.Variable(name, None, value, self._annotations(node), static=True, line=line(node))]
        if node.type == "annotation_type_element_declaration":
            return [self._variable(node, node)]
        return [self._variable(node, one) for one in node.children_by_field_name("declarator")]

    def _variable(self, node: Node, declarator: Node) -> ir.Variable:
        return ir.Variable(
            text(declarator.child_by_field_name("name")),
            self.optional(node, "type"),
            self.optional(declarator, "value"),
            self._annotations(node),
            optional=True,
            static=node.type == "constant_declaration" or "static" in _modifiers(node),
            line=line(declarator),
            modifiers=_modifiers(node),
        )

    def _parameters(self, owner: Node) -> list[ir.Variable]:
        found = []
        for node in children(owner.child_by_field_name("parameters")):
            if node.type == "formal_parameter":
                found.append(self._variable(node, node))
            elif node.type == "spread_parameter":
                *_, kind, declarator = children(node)
                found.append(rest := self._variable(node, declarator))
                rest.type, rest.collects = array_of(self.lower(kind)), "arguments"
        return found

    def _method(self, node: Node) -> ir.FunctionDef:
        name, modifiers = node.child_by_field_name("name"), _modifiers(node)
        kind: Literal["function", "static"] = "static" if "static" in modifiers else "function"
        return ir.FunctionDef(
            text(name),
            self._parameters(node),
            lambda: self.body(node.child_by_field_name("body")),
            line(name or node),
            node.byte_range,
            self._annotations(node),
            self.optional(node, "type"),
            "constructor" if node.type == "constructor_declaration" else kind,
            modifiers=modifiers,
        )


def _modifiers(node: Node) -> list[str]:
    modifiers = node.children[0]
    return [one.type for one in modifiers.children if not one.is_named] if modifiers.type == "modifiers" else []
