"""Go's expressions and types."""

from collections.abc import Sequence

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import array_of, children, line, text
from detectors.languages.braces import BracesLowering
from detectors.languages.go.standard import CONSTANTS, FUNCTIONS

FAILED = "err != nil"
"""A watcher may take this to be false, to follow a handler down its ordinary path."""
SERVE = "ServeHTTP"
"""A handler is called the same way whether it is a function or has this method."""


def builtin(name: str, *arguments: ir.Node) -> ir.Node:
    return ir.Call(ir.Name(name), arguments)


class Expressions(BracesLowering):
    def __init__(self) -> None:
        self.iota = 0
        self.packages: dict[str, str] = {}
        """The own name of each import, by the name that this file gives it."""

    def statements(self, node: Node | None) -> Sequence[ir.Node]:
        if node is not None and node.type in ("block", "statement_list"):
            return [one for child in children(node) for one in self._flattened(child)]
        return super().statements(node)

    def _flattened(self, node: Node) -> Sequence[ir.Node]:
        return self.statements(node) if node.type == "statement_list" else [self.lower(node)]

    def on_identifier(self, node: Node) -> ir.Node:
        return ir.Name(text(node))

    on_type_identifier = on_package_identifier = on_identifier

    def on_nil(self, node: Node) -> ir.Node:
        return ir.NULL

    def on_iota(self, node: Node) -> ir.Node:
        return ir.Constant(self.iota)

    on_true = on_false = BracesLowering.boolean
    on_int_literal = on_float_literal = BracesLowering.number
    on_interpreted_string_literal = on_raw_string_literal = BracesLowering.on_string_literal
    on_pointer_type = on_parenthesized_type = on_type_elem = on_literal_element = BracesLowering.inner

    def on_selector_expression(self, node: Node) -> ir.Node:
        owner, name = children(node)[0], text(children(node)[-1])
        whole = f"{self.packages.get(text(owner))}.{name}" if owner.type == "identifier" else ""
        if whole in CONSTANTS:
            return ir.Constant(CONSTANTS[whole])
        if whole in FUNCTIONS:
            return ir.Name(whole)
        return self.lower(owner) if name == SERVE else ir.Member(self.lower(owner), name)

    on_qualified_type = on_selector_expression

    def on_call_expression(self, node: Node) -> ir.Node:
        callee, given = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if text(callee) == "panic":
            return ir.Raise(ir.Opaque(parts=self.each(children(given))))
        return ir.Call(self.lower(callee), self.each(children(given)), line=line(given or node))

    def on_variadic_argument(self, node: Node) -> ir.Node:
        return ir.Spread(self.inner(node))

    def on_type_conversion_expression(self, node: Node) -> ir.Node:
        kind = node.child_by_field_name("type")
        if kind and kind.type == "generic_type":
            # The grammar cannot tell a generic function's call from a conversion.
            return ir.Call(self.field(kind, "type"), [self.field(node, "operand")], line=line(node))
        return self.field(node, "operand")

    def on_type_assertion_expression(self, node: Node) -> ir.Node:
        return ir.Cast(self.field(node, "operand"), self.field(node, "type"))

    def on_index_expression(self, node: Node) -> ir.Node:
        return ir.Index(self.field(node, "operand"), self.field(node, "index"))

    def on_slice_expression(self, node: Node) -> ir.Node:
        return builtin("$slice", self.field(node, "operand"))

    def on_binary_expression(self, node: Node) -> ir.Node:
        is_error_test = node.end_byte - node.start_byte == len(FAILED) and text(node) == FAILED
        return builtin("$failed", ir.Name("err")) if is_error_test else super().on_binary_expression(node)

    def on_unary_expression(self, node: Node) -> ir.Node:
        operator, operand = node.children[0].type, self.field(node, "operand")
        if operator == "&" and isinstance(operand, ir.Name):
            return ir.Assign(operand, builtin("$address", operand), declares=False)
        return operand if operator in ("&", "*") else super().on_unary_expression(node)

    def on_composite_literal(self, node: Node) -> ir.Node:
        kind, body = children(node)[0], children(node)[-1]
        content = self._content(body, is_map=kind.type == "map_type")
        return ir.Call(ir.Name("$literal"), [self.lower(kind), content], line=line(node))

    def on_literal_value(self, node: Node) -> ir.Node:
        return self._content(node, is_map=False)

    def _content(self, node: Node, *, is_map: bool) -> ir.Node:
        elements = children(node)
        pairs = [children(one) for one in elements if one.type == "keyed_element"]
        if not pairs:
            return ir.ListOf(self.each(elements))
        return ir.MapOf([(self._key(pair[0], is_map=is_map), self.lower(pair[-1])) for pair in pairs])

    def _key(self, node: Node, *, is_map: bool) -> ir.Node:
        key = self.lower(node)
        return ir.Constant(key.name) if isinstance(key, ir.Name) and not is_map else key

    def on_func_literal(self, node: Node) -> ir.Node:
        return self.function(node)

    def function(self, node: Node, prologue: Sequence[ir.Node] = ()) -> ir.FunctionDef:
        body, result = node.child_by_field_name("body"), node.child_by_field_name("result")
        return ir.FunctionDef(
            text(node.child_by_field_name("name")),
            self.parameters(node.child_by_field_name("parameters")),
            lambda: [*prologue, *self.statements(body)],
            line(node),
            node.byte_range,
            returns=self.lower(result) if result and result.type != "parameter_list" else None,
        )

    def parameters(self, node: Node | None) -> list[ir.Variable]:
        found = []
        for group in children(node):
            for name in [*map(text, group.children_by_field_name("name"))] or ["_"]:
                found.append(parameter := ir.Variable(name, self.field(group, "type")))
                parameter.collects = "arguments" if group.type == "variadic_parameter_declaration" else ""
        return found

    def on_slice_type(self, node: Node) -> ir.Node:
        element = node.child_by_field_name("element")
        return ir.Name("string") if text(element) == "byte" else array_of(self.lower(element))

    on_array_type = on_implicit_length_array_type = on_slice_type

    def on_map_type(self, node: Node) -> ir.Node:
        return ir.Generic(ir.Name("Map"), [self.field(node, "value")])

    def on_generic_type(self, node: Node) -> ir.Node:
        return self.field(node, "type")

    on_type_instantiation_expression = on_generic_type

    def on_function_type(self, node: Node) -> ir.Node:
        return ir.Name("func")

    def on_interface_type(self, node: Node) -> ir.Node:
        return ir.Name("any")

    def on_struct_type(self, node: Node) -> ir.ClassDef:
        """A field's tag is its one annotation. An embedded type is a base, and a static field of its name."""
        bases, fields = [], []
        for declared in children(children(node)[0]):
            kind, tag = self.field(declared, "type"), self.optional(declared, "tag")
            tags = [ir.Call(ir.Name("tag"), [tag])] if tag else []
            names = declared.children_by_field_name("name")
            fields += [ir.Variable(text(name), kind, annotations=tags, optional=True) for name in names]
            if not names:
                bases.append(kind)
                fields.append(ir.Variable(ir.last_name(kind), kind, static=True))
        return ir.ClassDef("", bases, fields, line=line(node), span=node.byte_range)
