"""Lowers Swift's expressions and types."""

from collections.abc import Sequence

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.alike import MAX_DIGITS, AlikeLowering, name_of, string_of
from detectors.languages.base import Lowering, array_of, assignment, child_of, children, line, optional_of, text
from detectors.languages.swift.operators import Operator, grouped

OWN_INIT = "$own_init"
"""The function that `self.init(...)` calls."""
BINARY_KINDS = ("additive", "equality", "comparison", "conjunction", "disjunction", "nil_coalescing", "infix")
OPERATIONS = {f"{kind}_expression" for kind in (*BINARY_KINDS, "ternary")}
SUFFIXED = ("call_expression", "navigation_expression")
SAME_AS_OWNER = ("self", "init", "absoluteString", "relativeString", "absoluteURL")


def tuple_of(values: Sequence[ir.Node], labels: Sequence[str] = ()) -> ir.MapOf:
    """A map by position and by label."""
    positions = [str(position) for position in range(len(values))]
    entries = [*zip(positions, values, strict=True), *zip(labels, values, strict=False)]
    return ir.MapOf([(ir.Constant(key), value) for key, value in entries])


class Expressions(AlikeLowering):
    def statements(self, owner: Node | None) -> Sequence[ir.Node]:
        return self.each(children(child_of(owner, "statements")))

    on_try_expression = on_await_expression = on_interpolated_expression = AlikeLowering.last
    on_directly_assignable_expression = on_postfix_expression = on_as_expression = Lowering.inner

    def on_simple_identifier(self, node: Node) -> ir.Node:
        return ir.This() if text(node) == "Self" else ir.Name(name_of(node))

    def on_nil_literal(self, node: Node) -> ir.Node:
        return ir.NULL

    def on_boolean_literal(self, node: Node) -> ir.Node:
        return ir.Constant(text(node) == "true")

    def on_integer_literal(self, node: Node) -> ir.Node:
        return ir.Constant(int(text(node).replace("_", "")[:MAX_DIGITS]))

    def on_line_string_literal(self, node: Node) -> ir.Node:
        return string_of(self.each(children(node)))

    on_multi_line_string_literal = on_line_string_literal

    def on_line_str_text(self, node: Node) -> ir.Node:
        return ir.Constant(text(node).removeprefix("\\"))

    on_multi_line_str_text = on_str_escaped_char = on_line_str_text

    def on_array_literal(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    def on_dictionary_literal(self, node: Node) -> ir.Node:
        items = self.each(children(node))
        return ir.MapOf(list(zip(items[::2], items[1::2], strict=False)))

    def on_tuple_expression(self, node: Node) -> ir.Node:
        """With one value, it is only parentheses."""
        values = self.each(node.children_by_field_name("value"))
        labels = [name_of(label) for label in node.children_by_field_name("name")]
        return tuple_of(values, labels) if len(values) != 1 else values[0]

    def on_prefix_expression(self, node: Node) -> ir.Node:
        if text(node).startswith("."):
            return ir.Constant(name_of(children(node)[-1]))
        return ir.Not(self.last(node)) if text(node).startswith("!") else self.last(node)

    def operation(self, node: Node) -> ir.Node:
        return grouped(*self._flat(node))

    on_additive_expression = on_equality_expression = on_comparison_expression = on_infix_expression = operation
    on_conjunction_expression = on_disjunction_expression = on_nil_coalescing_expression = operation
    on_ternary_expression = on_navigation_expression = on_call_expression = operation

    def _flat(self, node: Node) -> tuple[list[ir.Node], list[Operator]]:
        """Operands and operators as they are written."""
        if node.type in SUFFIXED:
            # The grammar reads `a + f(x)` as `(a + f)(x)`.
            operands, operators = self._flat(children(node)[0])
            operands[-1] = self._with_suffix(operands[-1], children(node)[-1])
            return operands, operators
        if node.type not in OPERATIONS:
            return [self.lower(node)], []
        if node.type == "ternary_expression":
            operator = Operator("?", self.field(node, "if_true"))
        else:
            # The grammar reads the `!` of `a!+b` as part of the operator.
            operator = Operator(text(node.child_by_field_name("op")).replace("!+", "+") or "??")
        left_operands, left_operators = self._flat(children(node)[0])
        right_operands, right_operators = self._flat(children(node)[-1])
        return [*left_operands, *right_operands], [*left_operators, operator, *right_operators]

    def on_constructor_expression(self, node: Node) -> ir.Node:
        return self._with_suffix(self.inner(node), children(node)[-1])

    def _with_suffix(self, owner: ir.Node, suffix: Node) -> ir.Node:
        if suffix.type != "navigation_suffix":
            return self._call(ir.Name(f".{owner.value}") if isinstance(owner, ir.Constant) else owner, suffix)
        name = name_of(children(suffix)[-1]) if children(suffix) else ""
        return self.member(owner, name)

    def member(self, owner: ir.Node, name: str) -> ir.Node:
        if name == "init" and isinstance(owner, ir.This):
            return ir.Name(OWN_INIT)
        return owner if name in SAME_AS_OWNER else ir.Member(owner, name)

    def _call(self, callee: ir.Node, suffix: Node) -> ir.Node:
        listed = child_of(suffix, "value_arguments")
        arguments, keywords = [], []
        for argument in children(listed):
            label, value = child_of(argument, "value_argument_label"), self.field(argument, "value")
            if label:
                keywords.append((name_of(label), value))
            else:
                arguments.append(value)
        if text(listed).startswith("["):
            return ir.Index(callee, arguments[0]) if arguments else ir.Opaque()
        closures = self.each(child for child in children(suffix) if child.type == "lambda_literal")
        if listed is None and isinstance(callee, ir.Call):
            # The grammar sometimes reads `f(x) { ... }` as two calls.
            return ir.Call(callee.callee, [*callee.arguments, *closures], callee.keywords, callee.line)
        return ir.Call(callee, [*arguments, *closures], keywords, line(suffix))

    def on_lambda_literal(self, node: Node) -> ir.Node:
        declared = children(child_of(node.child_by_field_name("type"), "lambda_function_type_parameters"))
        names = [name_of(child_of(one, "simple_identifier")) for one in declared] or ["$0", "$1"]
        parameters = [ir.Variable(name) for name in names]
        return ir.FunctionDef("", parameters, lambda: self.statements(node), line(node), node.byte_range)

    def on_assignment(self, node: Node) -> ir.Node:
        return assignment(node, self.inner(node), self.last(node))

    def on_optional_type(self, node: Node) -> ir.Node:
        return optional_of(self.inner(node))

    def on_array_type(self, node: Node) -> ir.Node:
        return array_of(self.inner(node))

    def on_dictionary_type(self, node: Node) -> ir.Node:
        return ir.Generic(ir.Name("Map"), self.each(children(node)))

    on_type_annotation = on_inheritance_specifier = on_existential_type = on_opaque_type = Lowering.inner
