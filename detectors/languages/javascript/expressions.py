"""Lowers JavaScript's expressions and TypeScript's types."""

import re
from collections.abc import Mapping

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.base import Lowering, array_of, children, dotted, line, text
from detectors.languages.javascript import compiled

OPERATORS = {"===": "==", "!==": "!=", "&&": "and", "||": "or"}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
NUMBER = re.compile(r"\d{1,18}(\.\d+)?")
# Compilers for old engines write `app["delete"]`.
RESERVED_WORDS = ("default", "delete", "catch", "finally")
ADDRESS_PROP = re.compile(rb"""endpoint\w{0,12}=|(?:resource|url|(?:api|fetch|data)(?:Url|Path))=(?:["']|\{["'`])""")


def unescape(written: str) -> str:
    return ESCAPE.sub(_character, written) if "\\" in written else written


def _character(escape: re.Match[str]) -> str:
    if escape[3]:
        return ESCAPES.get(escape[3], escape[3])
    return chr(int(escape[1] or escape[2], 16)).encode("utf-8", "replace").decode()


class Expressions(Lowering):
    def __init__(self, source: bytes, shared: Mapping[str, ir.Node]) -> None:
        """`shared` has what Vue gives every component, such as `this.$api`."""
        self._shared = shared
        is_compiled = b"importDefault" in source or b"RequireDefault" in source or b"require_default" in source
        self._defaults = {name.decode() for name in compiled.DEFAULT_IMPORT.findall(source)} if is_compiled else set()
        self.has_arguments = b"arguments" in source

    on_yield_expression = Lowering.inner  # `await` is compiled to it
    on_parenthesized_expression = on_await_expression = on_non_null_expression = Lowering.inner
    on_satisfies_expression = on_computed_property_name = on_template_substitution = Lowering.inner
    on_type_annotation = on_parenthesized_type = on_literal_type = on_readonly_type = Lowering.inner
    on_decorator = on_expression_statement = on_type_query = on_instantiation_expression = Lowering.inner

    def on_identifier(self, node: Node) -> ir.Node:
        return ir.Name(text(node))

    on_import = on_type_identifier = on_predefined_type = on_shorthand_property_identifier_pattern = on_identifier

    def on_property_identifier(self, node: Node) -> ir.Node:
        return ir.Constant(text(node))

    def on_this(self, node: Node) -> ir.Node:
        return ir.This()

    def on_super(self, node: Node) -> ir.Node:
        return ir.Super()

    def on_null(self, node: Node) -> ir.Node:
        return ir.NULL

    on_undefined = on_empty_statement = on_null

    def on_true(self, node: Node) -> ir.Node:
        return ir.Constant(node.type == "true")

    on_false = on_true

    def on_number(self, node: Node) -> ir.Node:
        written = text(node).replace("_", "")
        if NUMBER.fullmatch(written):
            return ir.Constant(float(written) if "." in written else int(written))
        return ir.Opaque()

    def on_string(self, node: Node) -> ir.Node:
        return ir.Constant(unescape(text(node)[1:-1]))

    def on_string_fragment(self, node: Node) -> ir.Node:
        return ir.Constant(unescape(text(node)))

    on_escape_sequence = on_string_fragment

    def on_template_string(self, node: Node) -> ir.Node:
        return ir.Template(self.each(children(node)))

    def on_regex(self, node: Node) -> ir.Node:
        written = [ir.Constant(text(node.child_by_field_name(name))) for name in ("pattern", "flags")]
        return ir.Call(ir.Name("RegExp"), written, line=line(node))

    def on_member_expression(self, node: Node) -> ir.Node:
        return self._member(self.field(node, "object"), text(node.child_by_field_name("property")))

    def _member(self, owner: ir.Node, name: str) -> ir.Node:
        if name != "default" and name not in self._shared:
            return ir.Member(owner, name)
        match name, owner:
            case "default", ir.Name(variable) if variable in self._defaults:
                return owner
            case "default", ir.Import(_, "default"):
                return owner
            case _, ir.This() | ir.Member(_, "prototype") if name in self._shared:
                return self._shared[name]
        return ir.Member(owner, name)

    def on_subscript_expression(self, node: Node) -> ir.Node:
        owner, key = self.field(node, "object"), self.field(node, "index")
        if isinstance(key, ir.Constant) and key.value in RESERVED_WORDS:
            return self._member(owner, str(key.value))
        return ir.Index(owner, key)

    def on_call_expression(self, node: Node) -> ir.Node:
        callee, listed = self.field(node, "function"), node.child_by_field_name("arguments")
        is_tagged_template = listed is not None and listed.type == "template_string"
        arguments = [self.lower(listed)] if is_tagged_template else self.each(children(listed))
        if arguments and type(callee) is ir.Name and callee.name in ("require", "import"):
            return ir.Import(arguments[0], "*" if callee.name == "import" else "")
        if original := compiled.restored(callee, arguments, line(node)):
            return original
        declared = node.child_by_field_name("type_arguments")
        call = ir.Call(callee, arguments, (), line(listed or node), self.each(children(declared)) if declared else ())
        # The grammar reads `!f<T>(x)` as a call of `!f`.
        if type(callee) is ir.Not:
            call.callee = callee.value
            return ir.Not(call)
        return call

    def on_new_expression(self, node: Node) -> ir.Node:
        arguments = self.each(children(node.child_by_field_name("arguments")))
        return ir.Call(self.field(node, "constructor"), arguments, line=line(node))

    def on_binary_expression(self, node: Node) -> ir.Node:
        operator = text(node.child_by_field_name("operator"))
        left, right = self.field(node, "left"), self.field(node, "right")
        if operator in ("/", "%", "|"):
            return ir.Opaque(parts=[left, right])
        return ir.Binary(OPERATORS.get(operator, operator), left, right)

    def on_unary_expression(self, node: Node) -> ir.Node:
        operator, argument = text(node.child_by_field_name("operator")), self.field(node, "argument")
        if operator == "!":
            return ir.Not(argument)
        if operator == "-":
            return ir.Binary("-", ir.Constant(0), argument)
        if operator == "typeof":
            return ir.Call(ir.Name("typeof"), [argument], line=line(node))
        if operator == "+":
            return ir.Call(ir.Name("Number"), [argument], line=line(node))
        return ir.Block([ir.Opaque(operator, [argument]), ir.NULL])

    def on_update_expression(self, node: Node) -> ir.Node:
        return ir.Assign(self.field(node, "argument"), ir.Opaque(), declares=False)

    def on_ternary_expression(self, node: Node) -> ir.Node:
        return ir.If(
            self.field(node, "condition"), [self.field(node, "consequence")], [self.field(node, "alternative")]
        )

    def on_sequence_expression(self, node: Node) -> ir.Node:
        match steps := self.each(children(node)):
            case [ir.Constant(0), imported]:
                return imported  # compilers call an import as `(0, module.name)(...)`
        return ir.Block(steps)

    def on_assignment_expression(self, node: Node) -> ir.Node:
        return ir.Assign(self.field(node, "left"), self.field(node, "right"), declares=False)

    def on_augmented_assignment_expression(self, node: Node) -> ir.Node:
        operator, target = text(node.child_by_field_name("operator"))[:-1], self.field(node, "left")
        value = ir.Binary(OPERATORS.get(operator, operator), target, self.field(node, "right"))
        return ir.Assign(target, value, declares=False)

    def on_as_expression(self, node: Node) -> ir.Node:
        value, *declared = self.each(children(node))
        return ir.Cast(value, declared[0]) if declared else value

    def on_type_assertion(self, node: Node) -> ir.Node:
        return self.lower(children(node)[-1])

    def on_spread_element(self, node: Node) -> ir.Node:
        return ir.Spread(self.inner(node))

    on_rest_pattern = on_spread_element

    def on_array(self, node: Node) -> ir.Node:
        return ir.ListOf(self.each(children(node)))

    def on_array_pattern(self, node: Node) -> ir.Node:
        targets: list[ir.Node] = [ir.Opaque()]
        for child in node.children:
            if child.type == ",":
                targets.append(ir.Opaque())
            elif child.is_named and not child.is_extra:
                targets[-1] = self.lower(child)
        return ir.ListOf(targets)

    def on_assignment_pattern(self, node: Node) -> ir.Node:
        return ir.Binary("??", self.field(node, "left"), self.field(node, "right"))

    on_object_assignment_pattern = on_assignment_pattern

    def on_object(self, node: Node) -> ir.Node:
        return ir.MapOf([self._entry(child) for child in children(node)])

    on_object_pattern = on_object

    def _entry(self, node: Node) -> tuple[ir.Node, ir.Node]:
        if node.type in ("pair", "pair_pattern"):
            return self.field(node, "key"), self.field(node, "value")
        if node.type.startswith("shorthand"):
            name = text(node)
            return ir.Constant(name), ir.Name(name)
        if node.type == "method_definition":
            method = self.lower(node)
            if isinstance(method, ir.FunctionDef) and any(child.type == "get" for child in node.children):
                method.kind = "getter"
            return self.field(node, "name"), method
        return ir.Constant(text(node.child_by_field_name("left"))), self.lower(node)

    def on_jsx_element(self, node: Node) -> ir.Node:
        """Markup matters only for the calls in it, and for the addresses that it hands to components."""
        source = node.text or b""
        return self.otherwise(node) if b"(" in source or ADDRESS_PROP.search(source) else ir.Opaque()

    on_jsx_attribute = on_jsx_element

    def on_jsx_opening_element(self, node: Node) -> ir.Node:
        """A component that is handed an address is called with it. Its other props are unknown."""
        props = [children(one) for one in children(node) if ADDRESS_PROP.match(one.text or b"")]
        if not props or not text(node.child_by_field_name("name"))[:1].isupper():
            return self.on_jsx_element(node)
        entries: list[tuple[ir.Node, ir.Node]] = [(ir.NULL, ir.Spread(ir.Opaque("props")))]
        for prop in props:
            value = self.lower(prop[-1]) if prop[-1].type == "string" else self.inner(prop[-1])
            entries.append((ir.Constant(text(prop[0])), value))
        call = ir.Call(self.field(node, "name"), [ir.MapOf(entries)], line=line(node))
        return ir.Opaque(parts=[self.otherwise(node), call])

    on_jsx_self_closing_element = on_jsx_opening_element

    def on_nested_type_identifier(self, node: Node) -> ir.Node:
        return dotted(text(node).split("."))

    def on_generic_type(self, node: Node) -> ir.Node:
        return ir.Generic(self.field(node, "name"), self.each(children(node.child_by_field_name("type_arguments"))))

    def on_array_type(self, node: Node) -> ir.Node:
        return array_of(self.inner(node))

    def on_union_type(self, node: Node) -> ir.Node:
        options: list[ir.Node] = []
        for option in self.each(children(node)):
            match option:
                case ir.Generic(ir.Name("Union"), nested):
                    options += nested
                case _:
                    options.append(option)
        return ir.Generic(ir.Name("Union"), options)

    def on_function_type(self, node: Node) -> ir.Node:
        return ir.Opaque()

    on_conditional_type = on_lookup_type = on_jsx_text = on_jsx_closing_element = on_function_type
