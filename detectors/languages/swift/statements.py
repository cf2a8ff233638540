"""Lowers Swift's statements."""

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.alike import name_of
from detectors.languages.base import after, child_of, children, text
from detectors.languages.swift.cases import case_of
from detectors.languages.swift.expressions import Expressions
from detectors.languages.switches import SUBJECT, Case, first_match

SUBJECT_CASE = ir.Name("$subject_case")
MUTATORS = {"appendPathComponent": "appendingPathComponent", "append": "appending"}
"""A string or a URL is a value here, so a method that changes one in place becomes an assignment of a changed copy."""


class Statements(Expressions):
    def on_call_expression(self, node: Node) -> ir.Node:
        call = self.operation(node)
        match call:
            case ir.Call(ir.Member(ir.Name() | ir.Member() as owner, name)) if name in MUTATORS and _is_on_text(
                call, owner
            ):
                copy = ir.Call(ir.Member(owner, MUTATORS[name]), call.arguments, call.keywords, call.line)
                return ir.Assign(owner, copy, declares=False)
        return call

    def _condition(self, node: Node) -> ir.Node:
        """Each `let name = value` is bound on the way."""
        if any(child.type == "case" for child in node.children):
            return ir.Binary("==", case_of(self.lower(after(node, "="))), ir.Constant(name_of(after(node, "."))))
        test: ir.Node = ir.Constant(True)
        bound = None
        for child in children(node):
            if child.type in ("statements", "else"):
                break
            before = child.prev_sibling.type if child.prev_sibling else ""
            if before == "value_binding_pattern":
                bound = ir.Name(name_of(child))
                if not child.next_sibling or child.next_sibling.type not in ("=", "type_annotation"):
                    test = ir.Binary("and", test, ir.Binary("!=", bound, ir.NULL))
            elif bound and before == "=":
                test = ir.Binary("and", test, ir.Binary("!=", ir.Assign(bound, self.lower(child)), ir.NULL))
            elif child.type not in ("value_binding_pattern", "type_annotation"):
                test = ir.Binary("and", test, self.lower(child))
        return test

    def on_if_statement(self, node: Node) -> ir.Node:
        following = after(node, "else")
        then = child_of(node, "statements")
        is_else_if = following is not None and following.type != "statements"
        otherwise = [self.lower(following)] if is_else_if else self.each(children(following))
        return ir.If(self._condition(node), self.each(children(then)) if then != following else [], otherwise)

    def on_guard_statement(self, node: Node) -> ir.Node:
        """What follows a guard matters even if it seems to fail, so only its bindings are kept."""
        return ir.Opaque(parts=[*_clauses(self._condition(node)), ir.If(ir.Opaque(), self.statements(node))])

    def on_switch_statement(self, node: Node) -> ir.Node:
        cases = [case for entry in children(node) if entry.type == "switch_entry" for case in self._switch_cases(entry)]
        subject = [ir.Assign(SUBJECT, self.field(node, "expr")), ir.Assign(SUBJECT_CASE, case_of(SUBJECT))]
        return ir.Block([*subject, first_match(cases)])

    def _switch_cases(self, entry: Node) -> list[Case]:
        patterns = [children(one)[0] for one in children(entry) if one.type == "switch_pattern"]
        tests = [ir.Binary("==", SUBJECT_CASE, self._wanted(pattern)) for pattern in patterns]
        body = self.statements(entry)
        if not patterns or not _bindings(patterns[0]):
            return [(tests, body)]
        # Each pattern binds the same names, but maybe at other positions.
        return [([test], [*_bindings(pattern), *body]) for test, pattern in zip(tests, patterns, strict=True)]

    def _wanted(self, pattern: Node) -> ir.Node:
        if name := after(pattern, "."):
            return ir.Constant(name_of(name))
        return case_of(self.inner(pattern))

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


def _is_on_text(call: ir.Call, owner: ir.Node) -> bool:
    """Lists have an `append` as well, so that one goes by its label or the variable's name."""
    if ir.last_name(call) != "append" or any(
        label in ("path", "component", "queryItems") for label, _ in call.keywords
    ):
        return True
    return ir.last_name(owner).lower().endswith(("url", "path", "string", "endpoint"))


def _clauses(condition: ir.Node) -> list[ir.Node]:
    if isinstance(condition, ir.Binary) and condition.operator == "and":
        return [*_clauses(condition.left), condition.right]
    return [condition]


def _bindings(pattern: Node) -> list[ir.Node]:
    """An enum's associated values are its fields `0`, `1` and so on."""
    inner = [child for child in children(pattern) if child.type == "pattern"]
    names = [name_of(children(one)[-1]) if children(one) else "_" for one in inner]
    return [
        ir.Assign(ir.Name(name), ir.Binary("??", ir.Member(SUBJECT, str(position)), ir.Opaque(name)))
        for position, name in enumerate(names)
    ]
