"""Lowers Python's expressions and type annotations."""

import re
from collections.abc import Sequence
from functools import reduce

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import Lowering, children, line, parse_with, text

GRAMMAR = ("tree_sitter_python",)
ESCAPE = re.compile(r"\\(\r?\n|[\\'\"nt])")
ESCAPED = {"n": "\n", "t": "\t", "\n": "", "\r\n": ""}
NEGATED = {"is not": "==", "not in": "in"}
GENERIC_TYPES = {"Annotated", "Literal", "Optional", "Union", "List", "list", "Dict", "dict", "Set", "set", "Sequence"}


class Expressions(Lowering):
    def on_none(self, node: Node) -> ir.Node:
        return ir.NULL

    def on_true(self, node: Node) -> ir.Node:
        return ir.Constant(node.type == "true")

    on_false = on_true

    def on_ellipsis(self, node: Node) -> ir.Node:
        return ir.Opaque("...")

    def on_integer(self, node: Node) -> ir.Node:
        try:
            return ir.Constant(float(text(node)) if node.type == "float" else int(text(node), 0))
        except ValueError:
            return ir.Opaque()

    on_float = on_integer

    def on_unary_operator(self, node: Node) -> ir.Node:
        operand = self.field(node, "argument")
        return ir.Binary("-", ir.Constant(0), operand) if text(node).startswith("-") else ir.Opaque(parts=[operand])

    def on_string(self, node: Node) -> ir.Node:
        prefix, parts = "", []
        for child in node.children:
            if child.type == "string_start":
                prefix = text(child).lower()
            elif child.type == "string_content":
                parts.append(_string_content(text(child), prefix))
            elif child.type == "interpolation":
                parts.append(self.field(child, "expression"))
        if not parts:
            return ir.Constant("")
        return parts[0] if len(parts) == 1 and "f" not in prefix else ir.Template(parts)

    def on_concatenated_string(self, node: Node) -> ir.Node:
        return ir.Template(self.each(children(node)))

    def on_parenthesized_expression(self, node: Node) -> ir.Node:
        return self.inner(node)

    on_await = on_as_pattern_target = on_parenthesized_expression

    def on_attribute(self, node: Node) -> ir.Node:
        return ir.Member(self.field(node, "object"), text(node.child_by_field_name("attribute")))

    def on_subscript(self, node: Node) -> ir.Node:
        owner, keys = self.field(node, "value"), node.children_by_field_name("subscript")
        if ir.last_name(owner) in GENERIC_TYPES:
            return self._generic(owner, keys)
        if keys[0].type == "slice":
            return self._slice(owner, keys[0])
        return ir.Index(owner, self.lower(keys[0]) if len(keys) == 1 else ir.ListOf(self.each(keys)))

    def _slice(self, owner: ir.Node, node: Node) -> ir.Node:
        start = [ir.Constant(0)] if node.children[0].type == ":" else []
        return ir.Call(ir.Member(owner, "slice"), [*start, *self.each(children(node))], line=line(node))

    def on_call(self, node: Node) -> ir.Node:
        callee, listed = self.field(node, "function"), node.child_by_field_name("arguments")
        if isinstance(callee, ir.Name) and callee.name == "super":
            return ir.Super()
        arguments, keywords = self.arguments(listed)
        if isinstance(callee, ir.Member) and callee.name == "__init__":
            # `Base.__init__(self, x)` is `super().__init__(x)`.
            arguments = arguments if isinstance(callee.owner, ir.Super) else arguments[1:]
            callee = ir.Super()
        return ir.Call(callee, arguments, keywords, line(node))

    def arguments(self, node: Node | None) -> tuple[list[ir.Node], list[tuple[str, ir.Node]]]:
        if node and node.type == "generator_expression":
            return [self.lower(node)], []
        positional, keywords = [], []
        for child in children(node):
            if child.type == "keyword_argument":
                keywords.append((text(child.child_by_field_name("name")), self.field(child, "value")))
            elif child.type == "dictionary_splat":
                keywords.append(("", self.lower(child)))
            else:
                positional.append(self.lower(child))
        return positional, keywords

    def on_list(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    on_tuple = on_set = on_expression_list = on_pattern_list = on_tuple_pattern = on_list_pattern = on_list

    def on_list_splat(self, node: Node) -> ir.Node:
        return ir.Spread(self.inner(node))

    on_dictionary_splat = on_list_splat_pattern = on_list_splat

    def on_dictionary(self, node: Node) -> ir.Node:
        return ir.MapOf([self._entry(child) for child in children(node)])

    def _entry(self, node: Node) -> tuple[ir.Node, ir.Node]:
        if node.type == "pair":
            return self.field(node, "key"), self.field(node, "value")
        return ir.NULL, self.lower(node)

    def on_pair(self, node: Node) -> ir.Node:
        return ir.ListOf([self.field(node, "key"), self.field(node, "value")])

    def on_list_comprehension(self, node: Node) -> ir.Node:
        element, *clauses = children(node)
        result = self.lower(element)
        for clause in reversed(clauses):
            if clause.type == "if_clause":
                result = ir.If(ir.Not(self.inner(clause)), [ir.Jump()], [result])
            else:
                result = ir.ForEach(self.field(clause, "left"), self.field(clause, "right"), [result])
        if sum(clause.type == "for_in_clause" for clause in clauses) > 1:
            result = ir.Call(ir.Member(result, "flatten"))
        return ir.Block([result])

    on_set_comprehension = on_generator_expression = on_list_comprehension

    def on_dictionary_comprehension(self, node: Node) -> ir.Node:
        return ir.Call(ir.Name("dict"), [self.on_list_comprehension(node)], line=line(node))

    def on_binary_operator(self, node: Node) -> ir.Node:
        operator = text(node.child_by_field_name("operator"))
        left, right = self.field(node, "left"), self.field(node, "right")
        if operator == "&" and "set" in (ir.last_name(left), ir.last_name(right)):
            return ir.Call(ir.Member(left, "intersection"), [right], line=line(node))
        if operator == "&":
            return ir.Generic(ir.Name("Intersection"), [left, right])
        return ir.Binary(operator, left, right)

    on_boolean_operator = on_binary_operator

    def on_not_operator(self, node: Node) -> ir.Node:
        return ir.Not(self.field(node, "argument"))

    def on_comparison_operator(self, node: Node) -> ir.Node:
        operands = self.each(children(node))
        if any(isinstance(one, ir.Constant) and one.value == "__main__" for one in operands):
            return ir.Opaque()  # any module may be the one that is run
        operators = [operator.type for operator in node.children_by_field_name("operators")]
        tests = [_comparison(*step) for step in zip(operators, operands, operands[1:], strict=False)]
        return reduce(lambda left, right: ir.Binary("and", left, right), tests) if tests else ir.Opaque()

    def on_conditional_expression(self, node: Node) -> ir.Node:
        then, test, otherwise = self.each(children(node))[:3]
        return ir.If(test, [then], [otherwise])

    def on_named_expression(self, node: Node) -> ir.Node:
        return ir.Assign(self.field(node, "name"), self.field(node, "value"))

    def on_type(self, node: Node) -> ir.Node:
        return self.annotation(children(node)[0])

    def annotation(self, node: Node) -> ir.Node:
        """An expression where a type is expected, so that a string is a forward reference."""
        parts = children(node)
        if node.type == "generic_type":
            return self._generic(self.lower(parts[0]), children(parts[1]))
        if node.type == "subscript":
            return self._generic(self.lower(parts[0]), parts[1:])
        if node.type in ("union_type", "binary_operator"):
            return ir.Generic(ir.Name("Union"), [self.annotation(part) for part in parts])
        if node.type == "member_type":
            return ir.Member(self.annotation(parts[0]), text(parts[1]))
        if node.type == "string" and len(parts) == 3:
            quoted = parse_with(GRAMMAR, f"_: ({text(parts[1])})".encode())
            return ir.Opaque() if quoted.has_error else self.field(quoted.children[0].children[0], "type")
        return self.annotation(parts[0]) if node.type == "parenthesized_expression" else self.lower(node)

    def _generic(self, base: ir.Node, arguments: Sequence[Node]) -> ir.Node:
        name = ir.last_name(base)
        types = {"Literal": 0, "Annotated": 1}.get(name, len(arguments))
        values = [children(one)[0] if one.type == "type" else one for one in arguments[types:]]
        return ir.Generic(base, [*map(self.annotation, arguments[:types]), *self.each(values)])


def _string_content(content: str, prefix: str) -> ir.Node:
    if "r" not in prefix and "\\" in content:
        content = ESCAPE.sub(lambda found: ESCAPED.get(found[1], found[1]), content)
    return ir.Constant(content.replace("{{", "{").replace("}}", "}") if "f" in prefix else content)


def _comparison(operator: str, left: ir.Node, right: ir.Node) -> ir.Node:
    if operator in NEGATED:
        return ir.Not(ir.Binary(NEGATED[operator], left, right))
    return ir.Binary("==" if operator == "is" else operator, left, right)
