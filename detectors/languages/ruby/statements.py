"""Ruby's statements and declarations. Every class, module and constant is bound at the top, by its full name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import OPERATORS, child_of, children, line, text
from detectors.languages.ruby.expressions import BLOCK, Expressions

MIXINS = ("include", "prepend")


def _called(node: Node) -> str:
    """The name of a call with no receiver."""
    is_bare = node.type == "call" and node.child_by_field_name("receiver") is None
    return text(node.child_by_field_name("method")) if is_bare else ""


def _draws_routes(node: Node) -> bool:
    """`Engine.routes.draw do`, which is run at once though it stands in a module."""
    return node.type == "call" and text(node.child_by_field_name("receiver")).endswith(".routes")


def _body(node: Node) -> list[Node]:
    return children((node.child_by_field_name("block") or node).child_by_field_name("body"))


class RubyLowering(Expressions):
    def on_assignment(self, node: Node) -> ir.Node:
        return ir.Assign(self.target(children(node)[0]), self.field(node, "right"), declares=False)

    def on_operator_assignment(self, node: Node) -> ir.Node:
        target, value = self.target(children(node)[0]), self.field(node, "right")
        operator = text(node.child_by_field_name("operator")).removesuffix("=")
        # `@user ||= ...` only saves working it out twice.
        if operator != "||" or isinstance(target, ir.Name):
            value = ir.Binary(OPERATORS.get(operator, operator), target, value)
        return ir.Assign(target, value, declares=False)

    def on_if(self, node: Node) -> ir.Node:
        test = self.field(node, "condition")
        then = self.statements(node.child_by_field_name("consequence") or node.child_by_field_name("body"))
        otherwise = self.statements(node.child_by_field_name("alternative"))
        return ir.If(ir.Not(test) if node.type.startswith("unless") else test, then, otherwise)

    on_elsif = on_unless = on_if_modifier = on_unless_modifier = on_conditional = on_if

    def on_case(self, node: Node) -> ir.Node:
        subject, sections = self.optional(node, "value"), []
        for clause in (one for one in children(node) if one.type in ("when", "else")):
            labels = self.each(clause.children_by_field_name("pattern"))
            body = self.statements(clause.child_by_field_name("body") if labels else clause) or [ir.NULL]
            sections.append((labels if subject else [ir.Not(ir.Not(label)) for label in labels], body))
        return self.switch(subject or ir.Constant(True), sections)

    on_while = on_until = on_for = on_while_modifier = on_until_modifier = Expressions.on_while_statement

    def on_rescue_modifier(self, node: Node) -> ir.Node:
        return ir.Try([self.field(node, "body")], [self.field(node, "handler")])

    def on_return(self, node: Node) -> ir.Node:
        return ir.Return(next(iter(self.arguments(child_of(node, "argument_list"))), ir.NULL))

    on_next = on_return

    def on_method(self, node: Node) -> ir.Node:
        method = self._method(node)
        return ir.Assign(ir.Name(method.name), method)

    def _method(self, node: Node, *, static: bool = False) -> ir.FunctionDef:
        name, body = text(node.child_by_field_name("name")), node.child_by_field_name("body")
        inner = self.within((), name)
        parameters = [*inner.parameters(node.child_by_field_name("parameters")), ir.Variable(BLOCK)]
        method = ir.FunctionDef(name, parameters, lambda: inner.statements(body), line(node), node.byte_range)
        method.kind = "static" if static or node.type == "singleton_method" else "function"
        return method

    def on_class(self, node: Node) -> ir.Node:
        """Included modules are bases, ahead of the parent."""
        written = text(node.child_by_field_name("name"))
        name = written[2:] if written.startswith("::") else "::".join([*self.nesting[:1], written])
        inner = RubyLowering([name, *self.nesting])
        members = list(_members(_body(node)))
        inclusions = [member for member, _ in members if _called(member) in MIXINS]
        mixins = [one for call in inclusions for one in children(child_of(call, "argument_list"))]
        parent = self.optional(node, "superclass")
        methods, nested, statements = [], [], []
        for member, static in members:
            if member.type in ("method", "singleton_method"):
                methods.append(inner._method(member, static=static))
            elif member.type in ("class", "module", "assignment") or _draws_routes(member):
                nested.append(inner.lower(member))
            elif _called(member) not in MIXINS:
                statements.append(inner.lower(member))
        bases: Sequence[ir.Node] = [*inner.each(reversed(mixins)), *([parent] if parent else [])]
        definition = ir.ClassDef(name, bases, (), methods, line(node), node.byte_range, statements=statements)
        return ir.Opaque(parts=[ir.Assign(ir.Name(name), definition), *nested])

    on_module = on_class


def _members(nodes: list[Node], *, static: bool = False) -> Iterator[tuple[Node, bool]]:
    """A body's statements, with those of its inner sections, and whether each is about the class itself."""
    for node in nodes:
        is_class_side = node.type == "module" and text(node.child_by_field_name("name")) == "ClassMethods"
        if is_class_side or node.type == "singleton_class" or _called(node) == "class_methods":
            yield from _members(_body(node), static=True)
        elif _called(node) == "included":
            yield from _members(_body(node))
        elif _called(node) in ("private", "protected", "public"):
            yield from _members(children(child_of(node, "argument_list")), static=static)
        else:
            yield node, static
