"""PHP's expressions. A class is named by importing it, and a variable keeps its `$`."""

import posixpath

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import child_of, children, line, text
from detectors.languages.braces import BracesLowering

OPERATORS = {"&&": "and", "||": "or", "===": "==", "!==": "!=", "<>": "!="}
# Laravel's facades, and the helpers that give the same objects.
FACADES = {"Auth": "auth", "Request": "request", "Input": "request", "Session": "session"}
# Any other property of a request is a field that the caller sent.
REQUEST_PROPERTIES = {"headers", "attributes", "request", "query", "files", "cookies", "server"}


def builtin(name: str, *arguments: ir.Node) -> ir.Node:
    return ir.Call(ir.Name(name), arguments)


class Expressions(BracesLowering):
    def __init__(self, path: str) -> None:
        self.path = path
        self.namespace = ""
        self.aliases: dict[str, str] = {}
        self.requests = {"$request", "request()"}
        """The ways in which this file spells the request."""

    def qualified(self, name: str) -> str:
        if name.startswith("\\"):
            return name[1:]
        first, separator, rest = name.partition("\\")
        if first in self.aliases:
            return self.aliases[first] + separator + rest
        return f"{self.namespace}\\{name}".lstrip("\\")

    def class_named(self, node: Node) -> ir.Node:
        if node.type not in ("name", "qualified_name", "relative_scope"):
            return self.lower(node)
        if text(node) == "parent":
            return ir.Super()
        if text(node) in ("self", "static"):
            return self._enclosing_class(node)
        return ir.Import(ir.Constant(self.qualified(text(node))))

    def _enclosing_class(self, node: Node) -> ir.Node:
        outer = node.parent
        while outer and outer.type not in ("class_declaration", "trait_declaration", "enum_declaration"):
            outer = outer.parent
        return ir.Name(text(outer.child_by_field_name("name"))) if outer else ir.Opaque()

    def on_name(self, node: Node) -> ir.Node:
        if text(node) == "__DIR__":
            return ir.Constant("/" + posixpath.dirname(self.path))
        return ir.Name(text(node).rpartition("\\")[2])

    on_qualified_name = on_name

    def on_variable_name(self, node: Node) -> ir.Node:
        return ir.This() if text(node) == "$this" else ir.Name(text(node))

    def on_named_type(self, node: Node) -> ir.Node:
        return self.class_named(children(node)[0])

    def on_primitive_type(self, node: Node) -> ir.Node:
        return ir.Name(text(node))

    on_null = BracesLowering.on_null_literal
    on_integer = on_float = BracesLowering.number
    on_optional_type = on_union_type = on_by_ref = on_error_suppression_expression = BracesLowering.inner

    def on_boolean(self, node: Node) -> ir.Node:
        return ir.Constant(text(node).lower() == "true")

    def on_string(self, node: Node) -> ir.Node:
        return ir.Constant(text(node)[1:-1].replace("\\\\", "\\").replace("\\'", "'"))

    def on_encapsed_string(self, node: Node) -> ir.Node:
        parts = children(node)
        is_literal = [part.type in ("string_content", "escape_sequence") for part in parts]
        if all(is_literal):
            return self.on_string_literal(node)
        pairs = zip(parts, is_literal, strict=True)
        return ir.Template([ir.Constant(self.piece(part)) if literal else self.lower(part) for part, literal in pairs])

    def on_array_creation_expression(self, node: Node) -> ir.Node:
        """An empty array is a map, since that is what most become."""
        rows = [self.each(children(element)) for element in children(node)]
        if rows and all(len(row) == 1 for row in rows):
            return ir.ListOf([row[0] for row in rows])
        return ir.MapOf([(row[0] if row[1:] else ir.Constant(position), row[-1]) for position, row in enumerate(rows)])

    def on_list_literal(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    def on_variadic_unpacking(self, node: Node) -> ir.Node:
        return ir.Spread(self.inner(node))

    def on_binary_expression(self, node: Node) -> ir.Node:
        operator = text(node.child_by_field_name("operator")).lower()
        return self._combined(operator, self.field(node, "left"), self.field(node, "right"))

    @staticmethod
    def _combined(operator: str, left: ir.Node, right: ir.Node) -> ir.Node:
        if operator == ".":
            return ir.Template([left, right])
        if operator == "instanceof":
            return ir.Binary("and", left, ir.Opaque())
        if operator == "+":
            return builtin("$plus", left, right)  # it also joins arrays
        return ir.Binary(OPERATORS.get(operator, operator), left, right)

    on_unary_op_expression = BracesLowering.on_unary_expression

    def on_assignment_expression(self, node: Node) -> ir.Node:
        left, value = children(node)[0], self.field(node, "right")
        if left.type == "subscript_expression" and len(children(left)) == 1:
            array = self.inner(left)
            return ir.Assign(array, builtin("array_merge", array, ir.ListOf([value])))
        target = self.lower(left)
        operator = text(node.child_by_field_name("operator")).removesuffix("=")
        return ir.Assign(target, self._combined(operator, target, value) if operator else value)

    on_augmented_assignment_expression = on_assignment_expression

    def on_conditional_expression(self, node: Node) -> ir.Node:
        test, otherwise = self.field(node, "condition"), self.field(node, "alternative")
        then = self.optional(node, "body")
        return ir.If(test, [then], [otherwise]) if then else ir.Binary("or", test, otherwise)

    def on_cast_expression(self, node: Node) -> ir.Node:
        value = self.field(node, "value")
        return builtin("intval", value) if text(node.child_by_field_name("type")) in ("int", "integer") else value

    def on_subscript_expression(self, node: Node) -> ir.Node:
        return ir.Index(self.inner(node), self.lower(children(node)[-1]))

    def _member(self, owner: ir.Node, node: Node) -> ir.Node:
        name = node.child_by_field_name("name")
        return ir.Member(owner, text(name)) if name and name.type == "name" else ir.Index(owner, self.lower(name))

    def on_member_access_expression(self, node: Node) -> ir.Node:
        owner, name = self.field(node, "object"), text(node.child_by_field_name("name"))
        if text(children(node)[0]) in self.requests and name.isidentifier() and name not in REQUEST_PROPERTIES:
            return ir.Call(ir.Member(owner, "input"), [ir.Constant(name)])
        return self._member(owner, node)

    on_nullsafe_member_access_expression = on_member_access_expression

    def on_class_constant_access_expression(self, node: Node) -> ir.Node:
        owner, name = self.class_named(children(node)[0]), text(children(node)[-1]).lstrip("$")
        return owner if name == "class" else ir.Member(owner, name)

    on_scoped_property_access_expression = on_class_constant_access_expression

    def call(self, callee: ir.Node, node: Node) -> ir.Call:
        given = [one for one in children(child_of(node, "arguments")) if one.type == "argument"]
        values = [(text(one.child_by_field_name("name")), self.lower(children(one)[-1])) for one in given]
        positional, named = [value for name, value in values if not name], [pair for pair in values if pair[0]]
        return ir.Call(callee, positional, named, line(node.child_by_field_name("name") or node))

    def on_function_call_expression(self, node: Node) -> ir.Node:
        call = self.call(self.field(node, "function"), node)
        name = ir.last_name(call.callee)
        if name not in ("abort_if", "abort_unless", "throw_if", "throw_unless") or not call.arguments:
            return call
        test, *rest = call.arguments
        return ir.If(test if name.endswith("_if") else ir.Not(test), [ir.Raise(builtin("abort", *rest))])

    def on_member_call_expression(self, node: Node) -> ir.Node:
        owner, name = self.field(node, "object"), text(node.child_by_field_name("name"))
        if text(children(node)[0]) not in self.requests or name not in ("get", "session"):
            return self.call(self._member(owner, node), node)
        # Neither is to be taken for a way of fetching a credential.
        return self.call(ir.Member(owner, "input"), node) if name == "get" else ir.Member(owner, name)

    on_nullsafe_member_call_expression = on_member_call_expression

    def on_scoped_call_expression(self, node: Node) -> ir.Node:
        scope = children(node)[0]
        facade = self.qualified(text(scope)).removeprefix("Illuminate\\Support\\Facades\\")
        owner = builtin(FACADES[facade]) if facade in FACADES else self.class_named(scope)
        is_constructor = text(node.child_by_field_name("name")) == "__construct"
        return self.call(owner if is_constructor else self._member(owner, node), node)

    def on_object_creation_expression(self, node: Node) -> ir.Node:
        kind = children(node)[0]
        return ir.Opaque() if kind.type == "anonymous_class" else self.call(self.class_named(kind), node)

    def on_require_expression(self, node: Node) -> ir.Node:
        return ir.Call(ir.Name("require"), [self.inner(node)], line=line(node))

    on_require_once_expression = on_include_expression = on_include_once_expression = on_require_expression
    on_throw_expression = BracesLowering.on_throw_statement

    def on_match_expression(self, node: Node) -> ir.Node:
        arms = children(node.child_by_field_name("body"))
        labels = [self.each(children(arm.child_by_field_name("conditional_expressions"))) for arm in arms]
        bodies = [[self.field(arm, "return_expression")] for arm in arms]
        return self.switch(self.field(node, "condition"), zip(labels, bodies, strict=True))
