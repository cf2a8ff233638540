"""Lowers Kotlin's expressions, statements and types."""

import re
from collections.abc import Sequence

from msgspec.structs import replace
from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.alike import MAX_DIGITS, AlikeLowering, name_of, string_of
from detectors.languages.base import (
    ESCAPES,
    after,
    assignment,
    child_of,
    children,
    line,
    optional_of,
    text,
)
from detectors.languages.kotlin.repair import LITERAL_DOLLAR
from detectors.languages.switches import SUBJECT, Case, first_match

KEYWORDS: dict[str, ir.Node] = {
    "null": ir.NULL,
    "true": ir.Constant(True),
    "false": ir.Constant(False),
    "break": ir.Jump(),
    "continue": ir.Jump(),
}
OPERATORS = {"&&": "and", "||": "or", "?:": "??", "===": "==", "!==": "!="}
LISTS = {"listOf", "arrayOf", "setOf", "mutableListOf", "mutableSetOf", "arrayListOf", "emptyList", "emptyArray"}
MAPS = {"mapOf", "mutableMapOf", "hashMapOf", "emptyMap"}


class Expressions(AlikeLowering):
    def statements(self, node: Node | None) -> Sequence[ir.Node]:
        if node is None:
            return ()
        return self.each(children(node)) if node.type == "block" else [self.lower(node)]

    def on_identifier(self, node: Node) -> ir.Node:
        return KEYWORDS.get(text(node)) or ir.Name(name_of(node))

    def on_number_literal(self, node: Node) -> ir.Node:
        digits = text(node).replace("_", "").rstrip("LuU")
        return ir.Constant(int(digits)) if digits.isdecimal() and len(digits) < MAX_DIGITS else ir.Opaque()

    def on_float_literal(self, node: Node) -> ir.Node:
        return ir.Constant(float(text(node).replace("_", "").rstrip("fF")))

    def on_string_literal(self, node: Node) -> ir.Node:
        parts: list[ir.Node] = []
        pending = ""
        for child in children(node):
            if child.type == "string_content":
                pending += text(child)
                continue
            parts += _with_names(pending)
            pending = ""
            escaped = text(child)[1:]
            is_escape = child.type == "escape_sequence"
            parts.append(ir.Constant(ESCAPES.get(escaped, escaped)) if is_escape else self.inner(child))
        return string_of(parts + _with_names(pending))

    on_multiline_string_literal = on_string_literal

    def on_collection_literal(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    def on_spread_expression(self, node: Node) -> ir.Node:
        return ir.Spread(self.inner(node))

    def on_navigation_expression(self, node: Node) -> ir.Node:
        owner, *_, member = children(node)
        # `Type::class` and `Type::class.java` stand for the type.
        if text(member) == "class" or (text(member) == "java" and text(owner).endswith("::class")):
            return self.lower(owner)
        return ir.Member(self.lower(owner), name_of(member))

    def on_index_expression(self, node: Node) -> ir.Node:
        owner, key, *_ = children(node)
        return ir.Index(self.lower(owner), self.lower(key))

    def on_call_expression(self, node: Node) -> ir.Node:
        target = children(node)[0]
        call = self.call(self.lower(target), node)
        block = child_of(child_of(node, "annotated_lambda"), "lambda_literal")
        if block and isinstance(call.callee, ir.Call) and not child_of(node, "value_arguments"):
            call = call.callee
        if block:
            return replace(call, arguments=[*call.arguments, self.lower(block)])
        if text(target) in LISTS:
            return ir.ListOf(call.arguments)
        if text(target) in MAPS:
            pairs = [one.items for one in call.arguments if isinstance(one, ir.ListOf) and len(one.items) == 2]
            return ir.MapOf([(key, value) for key, value in pairs])
        return call

    def call(self, callee: ir.Node, node: Node) -> ir.Call:
        """With the arguments that stand among the node's children."""
        arguments, keywords = [], []
        given = child_of(node, "value_arguments")
        for argument in children(given):
            if value := after(argument, "="):
                keywords.append((name_of(children(argument)[0]), self.lower(value)))
            else:
                arguments.append(self.inner(argument))
        types = self.each(children(child_of(node, "type_arguments")))
        return ir.Call(callee, arguments, keywords, line(given or node), types)

    def on_constructor_invocation(self, node: Node) -> ir.Node:
        return self.call(self.inner(node), node)

    def on_lambda_literal(self, node: Node) -> ir.Node:
        declared = child_of(node, "lambda_parameters")
        parameters = [ir.Variable("", pattern=self.lower(one)) for one in children(declared)] or [ir.Variable("it")]
        statements = [child for child in children(node) if child != declared]

        def body() -> list[ir.Node]:
            *first, last = self.each(statements) or [ir.NULL]
            return [*first, ir.Return(last)]

        return ir.FunctionDef("", parameters, body, line(node), node.byte_range)

    def on_variable_declaration(self, node: Node) -> ir.Node:
        return ir.Name(name_of(child_of(node, "identifier")))

    def on_multi_variable_declaration(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    def on_binary_expression(self, node: Node) -> ir.Node:
        operator = text(node.child_by_field_name("operator"))
        return ir.Binary(OPERATORS.get(operator, operator), self.field(node, "left"), self.field(node, "right"))

    def on_infix_expression(self, node: Node) -> ir.Node:
        left, function, right = children(node)
        if text(function) == "to":
            return ir.ListOf([self.lower(left), self.lower(right)])
        return ir.Call(ir.Member(self.lower(left), text(function)), [self.lower(right)], line=line(function))

    def on_unary_expression(self, node: Node) -> ir.Node:
        operator, value = text(node.child_by_field_name("operator")), self.field(node, "argument")
        if operator == "-" and isinstance(value, ir.Constant) and isinstance(value.value, int | float):
            return ir.Constant(-value.value)
        return {"!": ir.Not(value), "!!": value}.get(operator) or ir.Opaque(parts=[value])

    def on_as_expression(self, node: Node) -> ir.Node:
        return ir.Cast(self.field(node, "left"), self.field(node, "right"))

    on_parenthesized_expression = on_callable_reference = AlikeLowering.inner

    def on_assignment(self, node: Node) -> ir.Node:
        return assignment(node, self.field(node, "left"), self.field(node, "right"))

    def on_if_expression(self, node: Node) -> ir.Node:
        then, otherwise = self.statements(after(node, ")")), self.statements(after(node, "else"))
        return ir.If(self.field(node, "condition"), then, otherwise)

    def on_when_expression(self, node: Node) -> ir.Node:
        subject = children(child_of(node, "when_subject"))
        cases: list[Case] = []
        for entry in children(node)[1 if subject else 0 :]:
            tests = self.each(entry.children_by_field_name("condition"))
            compared = [ir.Binary("==", SUBJECT, test) for test in tests]
            cases.append((compared if subject else tests, self.statements(after(entry, "->"))))
        return ir.Block([ir.Assign(SUBJECT, self.lower(subject[-1] if subject else None)), first_match(cases)])

    def on_for_statement(self, node: Node) -> ir.Node:
        target = child_of(node, "variable_declaration", "multi_variable_declaration")
        return ir.ForEach(self.lower(target), self.lower(after(node, "in")), self.statements(after(node, ")")))

    def on_while_statement(self, node: Node) -> ir.Node:
        return ir.ForEach(ir.Name("_"), ir.Opaque(), self.statements(child_of(node, "block")))

    on_do_while_statement = on_while_statement

    def on_try_expression(self, node: Node) -> ir.Node:
        handler = child_of(child_of(node, "catch_block"), "block")
        return ir.Try(self.statements(child_of(node, "block")), self.statements(handler))

    def on_return_expression(self, node: Node) -> ir.Node:
        values = [child for child in children(node) if child != node.child_by_field_name("label")]
        return ir.Return(self.lower(next(iter(values), None)))

    def on_throw_expression(self, node: Node) -> ir.Node:
        return ir.Raise(self.inner(node))

    def on_nullable_type(self, node: Node) -> ir.Node:
        return optional_of(self.on_type_projection(node))

    def on_type_projection(self, node: Node) -> ir.Node:
        return self.last(node) if children(node) else ir.Name("Any")


def _with_names(content: str) -> list[ir.Node]:
    """The grammar leaves `$name` in a one-line string as text."""
    pieces = re.split(r"\$([A-Za-z_]\w*)", content)
    return [
        ir.Name(piece) if position % 2 else ir.Constant(piece.replace(LITERAL_DOLLAR, "$"))
        for position, piece in enumerate(pieces)
        if piece
    ]
