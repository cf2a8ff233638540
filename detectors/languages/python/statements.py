"""Lowers Python's statements, other than definitions."""

import re
from copy import copy
from functools import partial

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import children, dotted, text
from detectors.languages.python.expressions import Expressions
from detectors.languages.switches import Case, first_match
from detectors.project import SourceFile

# The `current_user` of Flask's extensions is a proxy, which each use reads from the request afresh.
USER_PROXY = re.compile(rb"from flask_\w+ import (\([^()]{0,500}|[^\n(]{0,500})\bcurrent_user\b")
SETTING = re.compile(r"(?i:settings|conf|cfg|environ|getenv|enable|debug)|^[A-Z_]{4,}\b")


class Statements(Expressions):
    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._outer_names: set[str] = set()
        self._has_user_proxy = b"current_user" in file.source and USER_PROXY.search(file.source) is not None

    def on_identifier(self, node: Node) -> ir.Node:
        name = text(node)
        if name == "current_user" and self._has_user_proxy:
            return ir.Member(ir.Import(ir.Constant("flask"), "request"), name)
        return ir.Name(name)

    def block(self, node: Node | None) -> list[ir.Node]:
        return self._sequence(children(node))

    def _sequence(self, nodes: list[Node]) -> list[ir.Node]:
        lowered: list[ir.Node] = []
        for position, node in enumerate(nodes):
            if self.file.triggers and _leaves_early(node) and self.file.is_triggered(node.end_byte, nodes[-1].end_byte):
                # What follows is the `else`, so that it is known to depend on the condition.
                test = self._test(node, (node.start_byte, nodes[-1].end_byte))
                then = self.block(node.child_by_field_name("consequence"))
                return [*lowered, ir.If(test, then, self._sequence(nodes[position + 1 :]))]
            lowered += self.statement(node)
        return lowered

    def function_body(self, node: Node | None) -> list[ir.Node]:
        """Its `global` statements hold for it alone."""
        inner = copy(self)
        inner._outer_names = set()
        return inner.block(node)

    def statement(self, node: Node) -> list[ir.Node]:
        """Python has no block scope, so a statement that stands for several adds them all to its block."""
        match node.type:
            case "import_statement":
                return [_import_module(name) for name in children(node)]
            case "import_from_statement":
                return _import_names(node)
            case "with_statement":
                return [*self.each(children(children(node)[0])), *self.block(node.child_by_field_name("body"))]
            case "match_statement":
                return self._match(node)
            case "try_statement":
                return self._try(node)
            case "for_statement" | "while_statement" if otherwise := node.child_by_field_name("alternative"):
                return [self.lower(node), ir.If(ir.Opaque(), self.block(otherwise.child_by_field_name("body")), [])]
            case "global_statement" | "nonlocal_statement":
                self._outer_names.update(map(text, children(node)))
                return []
        return [self.lower(node)]

    def on_expression_statement(self, node: Node) -> ir.Node:
        return self.inner(node)

    on_with_item = on_expression_statement

    def on_as_pattern(self, node: Node) -> ir.Node:
        return ir.Assign(self.field(node, "alias"), self.inner(node))

    def on_assignment(self, node: Node) -> ir.Node:
        value = self.optional(node, "right")
        return self._assign(self.field(node, "left"), value, self.optional(node, "type")) if value else ir.NULL

    def on_augmented_assignment(self, node: Node) -> ir.Node:
        target, operator = self.field(node, "left"), text(node.child_by_field_name("operator"))
        return self._assign(target, ir.Binary(operator.removesuffix("="), target, self.field(node, "right")))

    def _assign(self, target: ir.Node, value: ir.Node, declared: ir.Node | None = None) -> ir.Node:
        names = map(ir.last_name, target.items if isinstance(target, ir.ListOf) else [target])
        return ir.Assign(target, value, declares=self._outer_names.isdisjoint(names), type=declared)

    def on_type_alias_statement(self, node: Node) -> ir.Node:
        return ir.Assign(ir.Name(ir.last_name(self.field(node, "left"))), self.field(node, "right"))

    def on_if_statement(self, node: Node) -> ir.Node:
        chain: list[ir.Node] = []
        for clause in reversed([node, *node.children_by_field_name("alternative")]):
            if clause.type == "else_clause":
                chain = self.block(clause.child_by_field_name("body"))
            else:
                then = self.block(clause.child_by_field_name("consequence"))
                chain = [ir.If(self._test(clause, node.byte_range), then, chain)]
        return chain[0]

    def _test(self, clause: Node, span: tuple[int, int]) -> ir.Node:
        """Routes behind a setting are declared whatever its default is."""
        condition = clause.child_by_field_name("condition")
        is_switch = self.file.triggers and SETTING.search(text(condition)) and self.file.is_triggered(*span)
        return ir.Opaque(parts=[self.lower(condition)]) if is_switch else self.lower(condition)

    def _match(self, node: Node) -> list[ir.Node]:
        subject = self.field(node, "subject")
        cases: list[Case] = []
        for clause in children(node.child_by_field_name("body")):
            patterns = [child for child in children(clause) if child.type == "case_pattern"]
            tests = [test for pattern in patterns if text(pattern) != "_" for test in self._matches(subject, pattern)]
            cases.append((tests, self.block(clause.child_by_field_name("consequence"))))
        chain = first_match(cases)
        return list(chain.body) if isinstance(chain, ir.Block) else [chain]

    def _matches(self, subject: ir.Node, pattern: Node) -> list[ir.Node]:
        if pattern.type in ("case_pattern", "union_pattern"):
            return [test for child in children(pattern) for test in self._matches(subject, child)]
        return [ir.Binary("==", subject, self.lower(pattern))]

    def on_dotted_name(self, node: Node) -> ir.Node:
        return dotted(map(text, children(node)))

    def on_for_statement(self, node: Node) -> ir.Node:
        body = self.block(node.child_by_field_name("body"))
        return ir.ForEach(self.field(node, "left"), self.field(node, "right"), body)

    def on_while_statement(self, node: Node) -> ir.Node:
        items = ir.Opaque(parts=[self.field(node, "condition")])
        return ir.ForEach(ir.Name("_"), items, self.block(node.child_by_field_name("body")))

    def _try(self, node: Node) -> list[ir.Node]:
        blocks: dict[str, list[list[ir.Node]]] = {"except_clause": [], "else_clause": [], "finally_clause": []}
        for clause in children(node)[1:]:
            blocks.setdefault(clause.type, []).append(self.block(next(reversed(children(clause)), None)))
        body = self.block(node.child_by_field_name("body")) + next(iter(blocks["else_clause"]), [])
        handler = next(iter(blocks["except_clause"]), [])
        others = [ir.Aside(partial(list, block)) for block in blocks["except_clause"][1:]]
        return [*others, ir.Try(body, handler), *next(iter(blocks["finally_clause"]), [])]

    def on_delete_statement(self, node: Node) -> ir.Node:
        return ir.Opaque("delete", self.each(children(node)))

    def on_return_statement(self, node: Node) -> ir.Node:
        return ir.Return(self.inner(node))

    def on_raise_statement(self, node: Node) -> ir.Node:
        return ir.Raise(self.inner(node))

    def on_continue_statement(self, node: Node) -> ir.Node:
        return ir.Jump()

    on_break_statement = on_continue_statement


def _leaves_early(node: Node) -> bool:
    if node.type != "if_statement" or node.child_by_field_name("alternative"):
        return False
    return [text(last) for last in children(node.child_by_field_name("consequence"))[-1:]] == ["return"]


def _import_module(node: Node) -> ir.Node:
    if node.type == "aliased_import":
        module, alias = map(text, children(node))
    else:
        module = alias = text(node).partition(".")[0]
    return ir.Assign(ir.Name(alias), ir.Import(ir.Constant(module)))


def _import_names(node: Node) -> list[ir.Node]:
    source, *names = children(node)
    module = text(source)
    imports: list[ir.Node] = []
    for name in names:
        if name.type == "wildcard_import":
            imports.append(ir.ImportAll(module))
        else:
            spellings = children(name) if name.type == "aliased_import" else [name]
            imports.append(ir.Assign(ir.Name(text(spellings[-1])), ir.Import(ir.Constant(module), text(spellings[0]))))
    return imports
