"""Lowers Swift's expressions, statements and types."""

from collections.abc import Sequence

from msgspec.structs import replace
from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import (
    OPERATORS,
    Lowering,
    after,
    array_of,
    assignment,
    child_of,
    children,
    dotted,
    line,
    optional_of,
    text,
)
from detectors.languages.switches import SUBJECT, Case, first_match

CASE_OF = "$case"
"""The function that gives the name of an enum's value. Given the enum and fields, it makes such a value."""
CASE_NAME = "$name"
AS_CASE = "$as"
"""The function that finds the case that `.login` stands for, given the name of the type that is expected."""
BINARY = {f"{kind}_expression" for kind in ("additive", "equality", "conjunction", "disjunction", "nil_coalescing")}


def name_of(node: Node | None) -> str:
    return text(node).strip("`")


def case_of(value: ir.Node) -> ir.Node:
    return ir.Call(ir.Name(CASE_OF), [value])


def tuple_of(values: Sequence[ir.Node], labels: Sequence[str] = ()) -> ir.MapOf:
    entries = [*((str(position), value) for position, value in enumerate(values)), *zip(labels, values, strict=False)]
    return ir.MapOf([(ir.Constant(key), value) for key, value in entries])


class Expressions(Lowering):
    def statements(self, owner: Node | None) -> Sequence[ir.Node]:
        return self.each(children(child_of(owner, "statements")))

    def last(self, node: Node) -> ir.Node:
        return self.lower(children(node)[-1])

    on_try_expression = on_await_expression = last
    on_directly_assignable_expression = on_postfix_expression = on_as_expression = Lowering.inner

    def on_simple_identifier(self, node: Node) -> ir.Node:
        return ir.This() if text(node) == "Self" else ir.Name(name_of(node))

    def on_self_expression(self, node: Node) -> ir.Node:
        return ir.This()

    def on_super_expression(self, node: Node) -> ir.Node:
        return ir.Super()

    def on_nil_literal(self, node: Node) -> ir.Node:
        return ir.NULL

    def on_boolean_literal(self, node: Node) -> ir.Node:
        return ir.Constant(text(node) == "true")

    def on_integer_literal(self, node: Node) -> ir.Node:
        return ir.Constant(int(text(node).replace("_", "")[:20]))

    def on_line_string_literal(self, node: Node) -> ir.Node:
        parts = self.each(children(node))
        return parts[0] if len(parts) == 1 and isinstance(parts[0], ir.Constant) else ir.Template(parts)

    on_multi_line_string_literal = on_line_string_literal

    def on_line_str_text(self, node: Node) -> ir.Node:
        return ir.Constant(text(node).removeprefix("\\"))

    on_multi_line_str_text = on_str_escaped_char = on_line_str_text
    on_interpolated_expression = last

    def on_array_literal(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    def on_dictionary_literal(self, node: Node) -> ir.Node:
        items = self.each(children(node))
        return ir.MapOf(list(zip(items[::2], items[1::2], strict=False)))

    def on_tuple_expression(self, node: Node) -> ir.Node:
        """A map by position and by label. With one value, it is only parentheses."""
        values = self.each(node.children_by_field_name("value"))
        labels = [name_of(label) for label in node.children_by_field_name("name")]
        return tuple_of(values, labels) if len(values) != 1 else values[0]

    def on_prefix_expression(self, node: Node) -> ir.Node:
        """`.post` is held as its name."""
        if text(node).startswith("."):
            return ir.Constant(name_of(children(node)[-1]))
        return ir.Not(self.last(node)) if text(node).startswith("!") else self.last(node)

    def on_navigation_expression(self, node: Node) -> ir.Node:
        return self._postfix(children(node)[0], node)

    on_call_expression = on_constructor_expression = on_navigation_expression

    def _postfix(self, target: Node, node: Node) -> ir.Node:
        return self._extend(self.lower(target), node, inside=self._is_open(target))

    def _is_open(self, node: Node) -> bool:
        """The grammar reads `a + f(x)` as `(a + f)(x)`, so a suffix may belong to the right operand."""
        while node.type in ("call_expression", "navigation_expression"):
            node = children(node)[0]
        return node.type in BINARY

    def _extend(self, owner: ir.Node, node: Node, *, inside: bool) -> ir.Node:
        if inside and isinstance(owner, ir.Binary):
            return replace(owner, right=self._extend(owner.right, node, inside=inside))
        suffix = children(node)[-1]
        if suffix.type == "navigation_suffix":
            name = name_of(children(suffix)[-1]) if children(suffix) else ""
            return owner if name in ("self", "init", "absoluteString") else ir.Member(owner, name)
        if isinstance(owner, ir.Constant):
            owner = ir.Name(f".{owner.value}")
        return self._call(owner, suffix)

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
        arguments += self.each(child for child in children(suffix) if child.type == "lambda_literal")
        return ir.Call(callee, arguments, keywords, line(suffix))

    def on_lambda_literal(self, node: Node) -> ir.Node:
        declared = children(child_of(node.child_by_field_name("type"), "lambda_function_type_parameters"))
        names = [name_of(child_of(one, "simple_identifier")) for one in declared] or ["$0", "$1"]
        return ir.FunctionDef(
            "", list(map(ir.Variable, names)), lambda: self.statements(node), line(node), node.byte_range
        )

    def on_additive_expression(self, node: Node) -> ir.Node:
        mark = text(node.child_by_field_name("op")) or "??"
        left, right = self.inner(node), self.last(node)
        if mark in ("==", "!="):
            left, right = case_of(left), case_of(right)
        return ir.Binary(OPERATORS.get(mark, mark), left, right)

    on_equality_expression = on_conjunction_expression = on_disjunction_expression = on_additive_expression
    on_nil_coalescing_expression = on_additive_expression

    def on_ternary_expression(self, node: Node) -> ir.Node:
        return ir.If(self.field(node, "condition"), [self.field(node, "if_true")], [self.field(node, "if_false")])

    def on_assignment(self, node: Node) -> ir.Node:
        return assignment(node, self.inner(node), self.last(node))

    def _condition(self, node: Node) -> ir.Node:
        """Each `let name = value` is bound on the way."""
        if any(child.type == "case" for child in node.children):
            return ir.Binary("==", case_of(self.lower(after(node, "="))), ir.Constant(name_of(after(node, "."))))
        test: ir.Node = ir.Constant(True)
        bound = None
        for child in children(node):
            if child.type in ("statements", "else"):
                break
            if child.prev_sibling and child.prev_sibling.type == "value_binding_pattern":
                bound = ir.Name(name_of(child))
            elif child.type not in ("value_binding_pattern", "type_annotation"):
                value = self.lower(child)
                if bound and child.prev_sibling and child.prev_sibling.type == "=":
                    value = ir.Binary("!=", ir.Assign(bound, value), ir.NULL)
                test = ir.Binary("and", test, value)
        return test if not bound or after(node, "=") else ir.Opaque(parts=[test])

    def on_if_statement(self, node: Node) -> ir.Node:
        following = after(node, "else")
        then = child_of(node, "statements")
        otherwise = (
            self.each(children(following) if following.type == "statements" else [following]) if following else []
        )
        return ir.If(self._condition(node), self.each(children(then)) if then != following else [], otherwise)

    def on_guard_statement(self, node: Node) -> ir.Node:
        """What follows a guard matters even if it seems to fail, so only its bindings are kept."""
        return ir.Opaque(parts=[self._condition(node), ir.If(ir.Opaque(), self.statements(node))])

    def on_switch_statement(self, node: Node) -> ir.Node:
        cases: list[Case] = []
        for entry in children(node):
            if entry.type == "switch_entry":
                patterns = [children(one)[0] for one in children(entry) if one.type == "switch_pattern"]
                tests = [ir.Binary("==", case_of(SUBJECT), self._wanted(pattern)) for pattern in patterns]
                bindings = self._bindings(patterns[0]) if patterns else []
                cases.append((tests, [*bindings, *self.statements(entry)]))
        return ir.Block([ir.Assign(SUBJECT, self.field(node, "expr")), first_match(cases)])

    def _wanted(self, pattern: Node) -> ir.Node:
        if name := after(pattern, "."):
            return ir.Constant(name_of(name))
        return case_of(self.inner(pattern))

    def _bindings(self, pattern: Node) -> list[ir.Node]:
        """An enum's associated values are its fields `0`, `1` and so on."""
        inner = [child for child in children(pattern) if child.type == "pattern"]
        names = [name_of(children(one)[-1]) if children(one) else "_" for one in inner]
        return [
            ir.Assign(ir.Name(name), ir.Binary("??", ir.Member(SUBJECT, str(position)), ir.Opaque(name)))
            for position, name in enumerate(names)
        ]

    def on_for_statement(self, node: Node) -> ir.Node:
        target = ir.Name(name_of(node.child_by_field_name("item")))
        items = self.optional(node, "collection") or ir.Opaque()
        return ir.ForEach(target, items, self.statements(node))

    on_while_statement = on_repeat_while_statement = on_for_statement

    def on_do_statement(self, node: Node) -> ir.Node:
        return ir.Try(self.statements(node), self.statements(child_of(node, "catch_block")))

    def on_control_transfer_statement(self, node: Node) -> ir.Node:
        if text(node).startswith("return"):
            return ir.Return(self.inner(node))
        return ir.Raise(self.last(node)) if text(node).startswith("throw") else ir.NULL

    def on_user_type(self, node: Node) -> ir.Node:
        kind = dotted(name_of(child) for child in children(node) if child.type == "type_identifier")
        arguments = child_of(node, "type_arguments")
        return ir.Generic(kind, self.each(children(arguments))) if arguments else kind

    def on_optional_type(self, node: Node) -> ir.Node:
        return optional_of(self.inner(node))

    def on_array_type(self, node: Node) -> ir.Node:
        return array_of(self.inner(node))

    def on_dictionary_type(self, node: Node) -> ir.Node:
        return ir.Generic(ir.Name("Map"), self.each(children(node)))

    on_type_annotation = on_inheritance_specifier = on_existential_type = on_opaque_type = Lowering.inner
