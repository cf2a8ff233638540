"""Lowers Dart's expressions and statements.

The grammar has no node for a call or a member: `a.b(c)` is three siblings. So children are read in runs.
"""

from collections.abc import Iterable, Sequence

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.alike import MAX_DIGITS, string_of
from detectors.languages.base import OPERATORS, Lowering, assignment, child_of, children, dotted, line, text
from detectors.languages.switches import SUBJECT, Case, first_match

SUFFIXES = {
    "selector",
    "argument_part",
    "unconditional_assignable_selector",
    "conditional_assignable_selector",
    "cascade_selector",
    "index_selector",
}


def between(node: Node, opening: str | None, closing: str | None = None) -> list[Node]:
    """The named children after one token and before another."""
    found: list[Node] = []
    started = opening is None
    for child in node.children:
        if started and child.type == closing:
            break
        if started and child.is_named and not child.is_extra:
            found.append(child)
        started = started or child.type == opening
    return found


class Expressions(Lowering):
    def each(self, nodes: Iterable[Node]) -> list[ir.Node]:
        found: list[ir.Node] = []
        for node in nodes:
            if found and node.type in SUFFIXES:
                found[-1] = self._with_suffix(found[-1], node)
            elif found and node.type == "cascade_section":
                found[-1] = ir.Block([ir.Assign(SUBJECT, found[-1]), self._cascade(node), SUBJECT])
            elif not node.type.endswith(("_operator", "_builtin", "type_arguments")):
                found.append(self.lower(node))
        return found

    def one(self, nodes: Iterable[Node]) -> ir.Node:
        return next(iter(self.each(nodes)), ir.NULL)

    def inner(self, node: Node) -> ir.Node:
        return self.one(children(node))

    on_parenthesized_expression = on_await_expression = on_assignable_expression = on_expression_statement = inner
    on_template_substitution = on_argument = on_constant_pattern = on_postfix_expression = inner

    def _with_suffix(self, owner: ir.Node, node: Node) -> ir.Node:
        if node.type == "argument_part":
            return self.call(owner, node)
        if any(child.type == "[" for child in node.children):
            return ir.Index(owner, self.inner(node))
        for child in children(node):
            if child.type == "identifier":
                owner = ir.Member(owner, text(child))
            elif child.type in SUFFIXES:
                owner = self._with_suffix(owner, child)
        return owner

    def _cascade(self, node: Node) -> ir.Node:
        target: ir.Node = SUBJECT
        for suffix in between(node, None, "="):
            target = self._with_suffix(target, suffix)
        value = between(node, "=")
        return ir.Assign(target, self.one(value), declares=False) if value else target

    def call(self, callee: ir.Node, node: Node) -> ir.Call:
        """With the arguments that stand among the node's children."""
        given = children(child_of(node, "arguments"))
        keywords = [
            (text(children(one)[0]).rstrip(": "), self.one(children(one)[1:]))
            for one in given
            if one.type == "named_argument"
        ]
        arguments = self.each(one for one in given if one.type != "named_argument")
        return ir.Call(callee, arguments, keywords, line(node), self.each(children(child_of(node, "type_arguments"))))

    def on_new_expression(self, node: Node) -> ir.Node:
        return self.call(self.on_qualified(node), node)

    on_const_object_expression = on_constructor_invocation = on_new_expression

    def on_qualified(self, node: Node) -> ir.Node:
        return dotted(text(child) for child in children(node) if child.type.endswith("identifier"))

    def on_identifier(self, node: Node) -> ir.Node:
        return ir.Name(text(node))

    on_identifier_dollar_escaped = on_type_identifier = on_identifier

    def on_this(self, node: Node) -> ir.Node:
        return ir.This()

    def on_super(self, node: Node) -> ir.Node:
        return ir.Super()

    def on_null_literal(self, node: Node) -> ir.Node:
        return ir.NULL

    def on_true(self, node: Node) -> ir.Node:
        return ir.Constant(node.type == "true")

    on_false = on_true

    def on_decimal_integer_literal(self, node: Node) -> ir.Node:
        return ir.Constant(int(text(node)[:MAX_DIGITS].replace("_", "")))

    def on_string_literal(self, node: Node) -> ir.Node:
        """The text is what lies between the children, inside the quotes of each of several adjacent strings."""
        source, parts = node.text or b"", list[ir.Node]()
        quote, start = "", 0
        for child in node.children:
            if quote and (child.is_named or child.type == quote):
                parts.append(ir.Constant(source[start : child.start_byte - node.start_byte].decode("utf-8", "replace")))
                if child.is_named:
                    parts.append(ir.Constant(text(child)[1:]) if child.type == "escape_sequence" else self.lower(child))
                else:
                    quote = ""
            elif quote or child.is_extra:
                continue
            else:
                quote = child.type.removeprefix("r")
            start = child.end_byte - node.start_byte
        return string_of(parts)

    def on_list_literal(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    def on_spread_element(self, node: Node) -> ir.Node:
        return ir.Spread(self.inner(node))

    def on_if_element(self, node: Node) -> ir.Node:
        """An element that may be there is taken to be."""
        return self.one(between(node, ")", "else"))

    def on_pair(self, node: Node) -> ir.Node:
        return ir.Spread(ir.MapOf([(self.one(between(node, None, ":")), self.one(between(node, ":")))]))

    def on_set_or_map_literal(self, node: Node) -> ir.Node:
        items = self.each(children(node))
        entries = [(ir.NULL, item) for item in items if isinstance(item, ir.Spread)]
        return ir.MapOf(entries) if entries or not items else ir.ListOf(items)

    def on_additive_expression(self, node: Node) -> ir.Node:
        marks = [text(child) for child in node.children if child.type.endswith("_operator") or child.type == "??"]
        value, *others = self.each(children(node))
        for mark, other in zip(marks, others, strict=False):
            value = ir.Binary(OPERATORS.get(mark, mark), value, other)
        return value

    on_equality_expression = on_logical_and_expression = on_logical_or_expression = on_additive_expression
    on_if_null_expression = on_additive_expression

    def on_unary_expression(self, node: Node) -> ir.Node:
        value = self.inner(node)
        return ir.Not(value) if text(child_of(node, "prefix_operator")) == "!" else value

    def on_type_cast_expression(self, node: Node) -> ir.Node:
        return self.one(children(node)[:-1])

    def on_conditional_expression(self, node: Node) -> ir.Node:
        then, otherwise = self.each(between(node, "?", ":")), self.each(between(node, ":"))
        return ir.If(self.one(between(node, None, "?")), then, otherwise)

    def on_assignment_expression(self, node: Node) -> ir.Node:
        left, *right = children(node)
        return assignment(node, self.lower(left), self.one(right))

    on_assignment_expression_without_cascade = on_assignment_expression

    def on_block(self, node: Node) -> ir.Node:
        return ir.Block(self.each(children(node)))

    def on_if_statement(self, node: Node) -> ir.Node:
        test = self.one(between(node, "(", ")")) if not between(node, "case") else ir.Opaque()
        return ir.If(test, self.each(between(node, ")", "else")), self.each(between(node, "else")))

    def on_switch_statement(self, node: Node) -> ir.Node:
        cases: list[Case] = []
        tests: list[ir.Node] = []
        for case in children(node.child_by_field_name("body")):
            tests += self._tests(between(case, None, ":"))
            if body := between(case, ":"):
                statements = self.each(one for one in body if one.type != "break_statement")
                cases.append((tests if case.type == "switch_statement_case" else [], statements))
                tests = []
        return self._switch(node, cases)

    def on_switch_expression(self, node: Node) -> ir.Node:
        cases = node.children_by_field_name("body")
        arms = [
            (self._tests(between(case, None, "=>")), self.each(between(case, "=>"))) for case in cases if case.is_named
        ]
        return self._switch(node, arms)

    def _tests(self, patterns: list[Node]) -> list[ir.Node]:
        return [ir.Binary("==", SUBJECT, value) for value in self.each(one for one in patterns if text(one) != "_")]

    def _switch(self, node: Node, cases: Sequence[Case]) -> ir.Node:
        return ir.Block([ir.Assign(SUBJECT, self.field(node, "condition")), first_match(cases)])

    def on_for_statement(self, node: Node) -> ir.Node:
        header = child_of(node, "for_loop_parts") or node
        items = between(header, "in")
        target = ir.Name(text(header.child_by_field_name("name")))
        return ir.ForEach(target, self.one(items) if items else ir.Opaque(), [self.field(node, "body")])

    def on_while_statement(self, node: Node) -> ir.Node:
        return ir.ForEach(ir.Name("_"), ir.Opaque(), [self.field(node, "body")])

    on_do_statement = on_while_statement

    def on_try_statement(self, node: Node) -> ir.Node:
        body, *handlers = [child for child in children(node) if child.type == "block"]
        return ir.Try([self.lower(body)], [ir.If(ir.Opaque(), [self.lower(handler)]) for handler in handlers])

    def on_return_statement(self, node: Node) -> ir.Node:
        return ir.Return(self.inner(node))

    def on_throw_expression(self, node: Node) -> ir.Node:
        return ir.Raise(self.inner(node))
