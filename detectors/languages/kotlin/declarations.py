"""Lowers Kotlin's files, classes, functions and properties."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace
from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.alike import name_of
from detectors.languages.base import after, child_of, children, line, text
from detectors.languages.braces import nested
from detectors.languages.deferred import Deferred
from detectors.languages.kotlin.expressions import Expressions

CLASSES = ("class_declaration", "object_declaration")
BODIES = ("class_body", "enum_class_body")
CLASS_HEADER = re.compile(r"((?:[a-z]+ )*)(class|interface|object) (\w+)")


class KotlinLowering(Expressions):
    def file(self, root: Node) -> list[ir.Node]:
        """Declarations come before the properties that may use them."""
        definitions: list[ir.Node] = []
        properties: list[ir.Node] = []
        stray: list[ir.Node] = []
        start = 0
        for node in children(root):
            if node.type == "annotated_expression":
                annotations, swallowed = self._stray_annotations(node)
                stray += annotations
                if swallowed is None:
                    continue
                lowered: ir.Node = ir.Assign(ir.Name(swallowed.name), swallowed)
            else:
                lowered = self.lower(node)
            if isinstance(lowered, ir.Assign) and isinstance(lowered.value, ir.ClassDef | ir.FunctionDef):
                lowered.value.annotations = [*stray, *lowered.value.annotations]
                lowered.value.span = (start, node.end_byte)
            (properties if node.type == "property_declaration" else definitions).append(lowered)
            stray, start = [], node.end_byte
        return [*definitions, *properties]

    def _stray_annotations(self, node: Node) -> tuple[list[ir.Node], ir.ClassDef | None]:
        """The grammar may read a declaration's annotations as an expression, and a class along with them."""
        found: list[ir.Node] = []
        while node.type == "annotated_expression":
            annotation, node = children(node)[0], children(node)[-1]
            found.append(self.lower(annotation))
        if node.type == "parenthesized_expression":
            found[-1] = ir.Call(found[-1], [self.inner(node)], line=line(node))
        return found, self._swallowed_class(node)

    def _swallowed_class(self, node: Node) -> ir.ClassDef | None:
        """`class X { ... }`, taken for an infix call with a block."""
        header = CLASS_HEADER.match(text(node))
        if header is None:
            return None
        body = node
        while body.type != "lambda_literal" and children(body):
            body = children(body)[-1]
        fields, methods = self._members(body, header[3], static=header[2] == "object")
        modifiers = header[1].split()
        definition = ir.ClassDef(header[3], (), fields, methods, line(node), modifiers=modifiers)
        if header[2] == "interface" or "annotation" in modifiers:
            definition.kind = "interface"
        return definition

    def on_package_header(self, node: Node) -> ir.Node:
        return ir.NULL

    def on_import(self, node: Node) -> ir.Node:
        qualified = text(child_of(node, "qualified_identifier")).replace("`", "")
        if text(node).rstrip(";").endswith("*"):
            return ir.ImportAll(qualified)
        package, _, name = qualified.rpartition(".")
        return ir.Assign(ir.Name(name_of(after(node, "as")) or name), ir.Import(ir.Constant(package), name))

    def on_type_alias(self, node: Node) -> ir.Node:
        return ir.Assign(self.field(node, "type"), self.lower(after(node, "=")))

    on_annotation = Expressions.last

    def annotations(self, modifiers: Node | None) -> list[ir.Node]:
        return self.each(child for child in children(modifiers) if child.type == "annotation")

    def on_property_declaration(self, node: Node) -> ir.Node:
        variable = self._property(node, static=False)
        target = child_of(node, "variable_declaration", "multi_variable_declaration")
        return ir.Assign(self.lower(target), variable.value, type=variable.type)

    def _property(self, node: Node, *, static: bool) -> ir.Variable:
        """A getter or a `lazy` block is taken as the value."""
        declared = child_of(node, "variable_declaration") or node
        value = self.lower(given) if (given := after(node, "=")) else None
        if body := child_of(child_of(node, "getter"), "function_body"):
            value = ir.Call(ir.FunctionDef("", (), lambda: self._body(body)))
        elif (delegate := child_of(node, "property_delegate")) and isinstance(call := self.inner(delegate), ir.Call):
            value = ir.Call(call.arguments[-1]) if ir.last_name(call) == "lazy" and call.arguments else call
        return self._variable(declared, child_of(node, "modifiers"), value, static=static)

    def _variable(
        self, node: Node, modifiers: Node | None, value: ir.Node | None, *, static: bool = False
    ) -> ir.Variable:
        kind = after(node, ":")
        return ir.Variable(
            name_of(child_of(node, "identifier")),
            self.lower(kind) if kind else None,
            value,
            self.annotations(modifiers),
            optional=value is not None or (kind is not None and kind.type == "nullable_type"),
            static=static,
            collects="arguments" if "vararg" in text(modifiers).split() else "",
            line=line(node),
        )

    def _parameters(self, owner: Node) -> list[ir.Variable]:
        """A parameter's modifiers and its default are its siblings."""
        found: list[ir.Variable] = []
        modifiers = None
        for node in children(child_of(owner, "function_value_parameters")):
            if node.type == "parameter_modifiers":
                modifiers = node
            elif node.type == "parameter":
                found.append(self._variable(node, modifiers, None))
                modifiers = None
            elif found:
                found[-1] = replace(found[-1], value=self.lower(node), optional=True)
        return found

    def on_function_declaration(self, node: Node) -> ir.Node:
        function = self._function(node, "function")
        return ir.Assign(ir.Name(function.name), function)

    def _function(self, node: Node, kind: Literal["function", "constructor", "static"]) -> ir.FunctionDef:
        name, returns = node.child_by_field_name("name"), after(node, ":")
        return ir.FunctionDef(
            name_of(name),
            Deferred(lambda: self._parameters(node)),
            lambda: self._body(child_of(node, "function_body", "block")),
            line(name or node),
            node.byte_range,
            self.annotations(child_of(node, "modifiers")),
            self.lower(returns) if returns and name else None,
            kind,
        )

    def _body(self, node: Node | None) -> Sequence[ir.Node]:
        if node is None or node.type == "block":
            return self.statements(node)
        value = after(node, "=")
        return [ir.Return(self.lower(value))] if value else self.statements(child_of(node, "block"))

    def on_class_declaration(self, node: Node) -> ir.Node:
        definition = self._class(node)
        return ir.Assign(ir.Name(definition.name), definition)

    on_object_declaration = on_class_declaration

    def _class(self, node: Node) -> ir.ClassDef:
        modifiers, body = child_of(node, "modifiers"), child_of(node, *BODIES)
        name = node.child_by_field_name("name")
        supers = [self.inner(one) for one in children(child_of(node, "delegation_specifiers"))]
        parameters = self._class_parameters(node)
        fields, methods = self._members(body, name_of(name), static=node.type == "object_declaration")
        constructor = self._constructor(node, parameters, supers)
        is_interface = any(child.type == "interface" for child in node.children)
        return ir.ClassDef(
            name_of(name),
            [base.callee if isinstance(base, ir.Call) else base for base in supers],
            [*(parameter for parameter in parameters if parameter.is_field), *fields],
            [*methods, constructor] if parameters or constructor.body else methods,
            line(name or node),
            node.byte_range,
            self.annotations(modifiers),
            "enum" if body and body.type == "enum_class_body" else "interface" if is_interface else "class",
            [name_of(child_of(one, "identifier")) for one in children(child_of(node, "type_parameters"))],
            modifiers=[text(one) for one in children(modifiers) if one.type != "annotation"],
        )

    def _class_parameters(self, node: Node) -> list[ir.Variable]:
        found = []
        for parameter in children(child_of(child_of(node, "primary_constructor"), "class_parameters")):
            default = after(parameter, "=")
            variable = self._variable(
                parameter, child_of(parameter, "modifiers"), self.lower(default) if default else None
            )
            variable.is_field = any(child.type in ("val", "var") for child in parameter.children)
            found.append(variable)
        return found

    def _constructor(self, node: Node, parameters: list[ir.Variable], supers: list[ir.Node]) -> ir.FunctionDef:
        steps: list[ir.Node] = [replace(base, callee=ir.Super()) for base in supers if isinstance(base, ir.Call)]
        for member in children(child_of(node, *BODIES)):
            if member.type == "anonymous_initializer":
                steps += self.statements(child_of(member, "block"))
        return ir.FunctionDef("", parameters, lambda: steps, line(node), kind="constructor")

    def _members(
        self, body: Node | None, owner: str, *, static: bool
    ) -> tuple[list[ir.Variable], list[ir.FunctionDef]]:
        fields: list[ir.Variable] = []
        methods: list[ir.FunctionDef] = []
        for node in children(body):
            if node.type == "property_declaration":
                fields.append(self._property(node, static=static))
            elif node.type == "function_declaration":
                methods.append(self._function(node, "static" if static else "function"))
            elif node.type == "secondary_constructor":
                methods.append(self._function(node, "constructor"))
            elif node.type == "enum_entry":
                value = self.call(ir.Name(owner), node) if child_of(node, "value_arguments") else None
                fields.append(self._variable(node, child_of(node, "modifiers"), value, static=True))
            elif node.type in CLASSES:
                fields.append(nested(self._class(node)))
            elif node.type == "companion_object":
                shared_fields, shared_methods = self._members(child_of(node, *BODIES), owner, static=True)
                fields += shared_fields
                methods += shared_methods
        return fields, methods
