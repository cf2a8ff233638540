"""Lowers Dart's files, classes, functions and variables."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace
from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.alike import EXTENDED, Extensions, computed
from detectors.languages.base import child_of, children, dotted, line, optional_of, text
from detectors.languages.dart.expressions import Expressions, between

VARIABLE_LISTS = ("static_final_declaration_list", "initialized_identifier_list")
CONSTRUCTORS = ("constructor_signature", "constant_constructor_signature")
FACTORY, REDIRECTION = "factory_constructor_signature", "redirecting_factory_constructor_signature"
LAST_PARTS = (";", "function_body", "enum_constant", "_definition", "_declaration", "_directive", "_export", "_alias")
SUPER_PARAMETER = re.compile(r"super\.(\w+)")
FUNCTIONS = ("function_signature", "getter_signature")


def declarations(body: Node | None) -> Iterator[list[Node]]:
    """A declaration's annotations, type, signature and body are siblings. This gathers the parts of each."""
    parts: list[Node] = []
    for node in body.children if body else ():
        if node.type in ("declaration", "method_signature"):
            parts += node.children
        elif not node.is_extra:
            parts.append(node)
        if node.type.endswith(LAST_PARTS):
            yield parts
            parts = []


def part_of(parts: Sequence[Node], *types: str) -> Node | None:
    return next((part for part in parts if part.type in types), None)


class DartLowering(Expressions):
    def __init__(self, extensions: Extensions) -> None:
        self._extensions = extensions

    def file(self, root: Node) -> list[ir.Node]:
        """Declarations come before the variables that may use them."""
        definitions: list[ir.Node] = []
        variables: list[ir.Node] = []
        for parts in declarations(root):
            if signature := part_of(parts, "getter_signature"):
                getter = self._function(signature, parts)
                variables.append(ir.Assign(ir.Name(getter.name), ir.Call(getter)))
            elif signature := part_of(parts, "function_signature"):
                function = self._function(signature, parts)
                definitions.append(ir.Assign(ir.Name(function.name), function))
            elif found := self._variables(parts):
                variables += [ir.Assign(ir.Name(one.name), one.value, type=one.type) for one in found]
            else:
                definitions.append(self.lower(parts[-1]))
        return [*definitions, *variables]

    def on_import_or_export(self, node: Node) -> ir.Node:
        """Names without a prefix are found by their declarations."""
        specification = child_of(child_of(node, "library_import"), "import_specification")
        prefix = child_of(specification, "identifier")
        uri = text(child_of(child_of(specification, "configurable_uri"), "uri")).strip("'\"")
        return ir.Assign(ir.Name(text(prefix)), ir.Import(ir.Constant(uri))) if prefix else ir.NULL

    def on_annotation(self, node: Node) -> ir.Node:
        name = dotted(text(node.child_by_field_name("name")).split("."))
        return self.call(name, node) if child_of(node, "arguments") else name

    def _annotations(self, parts: Sequence[Node]) -> list[ir.Node]:
        return self.each(part for part in parts if part.type == "annotation")

    def _type(self, parts: Sequence[Node]) -> ir.Node | None:
        names = [text(part) for part in parts if part.type == "type_identifier"]
        if not names:
            return None
        kind = dotted(names)
        if arguments := part_of(parts, "type_arguments"):
            kind = ir.Generic(kind, [one for run in _split(arguments.children) if (one := self._type(run))])
        return optional_of(kind) if part_of(parts, "nullable_type") else kind

    def _variables(self, parts: Sequence[Node]) -> list[ir.Variable]:
        return [self._variable(one, parts) for one in children(part_of(parts, *VARIABLE_LISTS))]

    def _variable(self, node: Node, parts: Sequence[Node]) -> ir.Variable:
        value = between(node, "=")
        return ir.Variable(
            text(child_of(node, "identifier")),
            self._type(parts),
            self.one(value) if value else None,
            self._annotations(parts),
            optional=bool(value or part_of(parts, "nullable_type")),
            static=part_of(parts, "static") is not None,
            line=line(node),
        )

    def on_local_variable_declaration(self, node: Node) -> ir.Node:
        return self.inner(node)

    def on_initialized_variable_definition(self, node: Node) -> ir.Node:
        variable = self._variable(node, between(node, None, "="))
        return ir.Assign(ir.Name(variable.name), variable.value, type=variable.type)

    def _parameters(self, owner: Node) -> list[ir.Variable]:
        listed = child_of(owner, "formal_parameter_list")
        optional = child_of(listed, "optional_formal_parameters")
        found = [self._parameter([one]) for one in children(listed) if one.type == "formal_parameter"]
        for run in _split(optional.children if optional else []):
            if part_of(run, "formal_parameter"):
                found.append(self._parameter(run))
                found[-1].optional |= not any("required" in text(part).split() for part in run)
        return found

    def _parameter(self, run: list[Node]) -> ir.Variable:
        node = next(part for part in run if part.type == "formal_parameter")
        field = child_of(node, "constructor_param", "super_formal_parameter")
        variable = self._variable(field or node, [*run, *node.children])
        default = [part for part in run if part.is_named and part.start_byte >= node.end_byte]
        return replace(variable, value=self.one(default) if default else None, is_field=text(field).startswith("this"))

    def _function(self, signature: Node, parts: Sequence[Node]) -> ir.FunctionDef:
        kind: Literal["function", "getter", "static"] = "static" if part_of(parts, "static", FACTORY) else "function"
        names = [text(child) for child in children(signature) if child.type == "identifier"]
        annotation = part_of(parts, "annotation")
        return ir.FunctionDef(
            names[-1] if names else "",
            self._parameters(signature),
            lambda: self._body(part_of(parts, "function_body", "function_expression_body")),
            line(signature),
            ((annotation or signature).start_byte, parts[-1].end_byte),
            self._annotations(parts),
            self._type(signature.children),
            "getter" if signature.type == "getter_signature" else kind,
        )

    def _body(self, node: Node | None) -> Sequence[ir.Node]:
        if node is None:
            return ()
        block = child_of(node, "block")
        return self.each(children(block)) if block else [ir.Return(self.inner(node))]

    def on_function_expression(self, node: Node) -> ir.Node:
        return self._function(node, node.children)

    def on_local_function_declaration(self, node: Node) -> ir.Node:
        parts = children(child_of(node, "lambda_expression"))
        function = self._function(parts[0], parts)
        return ir.Assign(ir.Name(function.name), function)

    def on_extension_declaration(self, node: Node) -> ir.Node:
        """An extension is lowered as a subclass of what it extends."""
        definition = self._class(node)
        extended = text(child_of(node, "type_identifier"))
        return ir.Assign(ir.Name(definition.name), ir.Assign(ir.Name(extended + EXTENDED), definition))

    def on_class_definition(self, node: Node) -> ir.Node:
        definition = self._class(node)
        return ir.Assign(ir.Name(definition.name), definition)

    on_mixin_declaration = on_class_definition

    def on_enum_declaration(self, node: Node) -> ir.Node:
        """Only an enum takes in its extensions. Those of a class have static members whose names may clash."""
        enum = self._class(node)
        enum.bases = [*enum.bases, *self._extensions.of(enum.name)]
        if enum.methods or enum.bases:
            # Its members need to be instances, to have methods.
            for index, member in enumerate(field for field in enum.fields if field.static and not field.value):
                member.value = ir.Call(ir.Name(enum.name), keywords=[("index", ir.Constant(index))])
        return ir.Assign(ir.Name(enum.name), enum)

    def _class(self, node: Node) -> ir.ClassDef:
        name = text(child_of(node, "identifier"))
        superclass = child_of(node, "superclass")
        clauses = [node, superclass, child_of(superclass, "mixins"), child_of(node, "interfaces")]
        bases = [self._type(run) for clause in clauses if clause for run in _split(clause.children)]
        definition = ir.ClassDef(
            name,
            [base for base in bases if base],
            line=line(node),
            span=node.byte_range,
            annotations=self._annotations(node.children),
            kind="enum" if node.type == "enum_declaration" else "class",
        )
        for parts in declarations(child_of(node, "class_body", "enum_body", "extension_body")):
            self._add_member(definition, parts)
        types = {field.name: field.type for field in definition.fields}
        for parameter in (one for method in definition.methods for one in method.parameters if one.is_field):
            parameter.type = types.get(parameter.name)
        return definition

    def _add_member(self, cls: ir.ClassDef, parts: list[Node]) -> None:
        fields, methods = self._variables(parts), []
        if constant := part_of(parts, "enum_constant"):
            arguments = child_of(constant, "argument_part")
            value = self.call(ir.Name(cls.name), arguments) if arguments else None
            fields = [ir.Variable(text(child_of(constant, "identifier")), value=value, static=True)]
        elif (signature := part_of(parts, *CONSTRUCTORS)) and text(child_of(signature, "identifier")) == cls.name:
            methods = self._constructors(cls.name, signature, parts)
        elif signature := part_of(parts, REDIRECTION):
            # Generated classes, such as freezed's, declare their fields only here.
            is_unnamed = self._function(signature, parts).name == cls.name
            fields = self._parameters(signature) if is_unnamed else []
        elif (signature := part_of(parts, "getter_signature")) and part_of(parts, "static"):
            getter = self._function(signature, parts)
            fields = [ir.Variable(getter.name, getter.returns, computed(getter), static=True)]
        elif signature := part_of(parts, FACTORY, *FUNCTIONS, *CONSTRUCTORS):
            # The grammar takes a method with no return type for a constructor.
            methods = [self._function(signature, parts)]
        cls.fields = [*cls.fields, *fields]
        # The unnamed constructor goes last, where overloads look first.
        is_named = any(method.kind == "static" for method in methods)
        cls.methods = [*methods, *cls.methods] if is_named else [*cls.methods, *methods]

    def _constructors(self, owner: str, signature: Node, parts: list[Node]) -> list[ir.FunctionDef]:
        """A named constructor comes with a static method that calls it."""
        function = self._function(signature, parts)

        def body() -> list[ir.Node]:
            steps = self.each(children(part_of(parts, "initializers")))
            return [*_with_super_call(steps, text(signature)), *function.body]

        constructor = replace(function, name="", lower_body=body, kind="constructor")
        if function.name == owner:
            return [constructor]
        forward = ir.Return(ir.Call(ir.Name(owner), [ir.Name(one.name) for one in function.parameters]))
        parameters = [replace(one, is_field=False) for one in function.parameters]
        return [constructor, ir.FunctionDef(function.name, parameters, lambda: [forward], kind="static")]

    def on_initializer_list_entry(self, node: Node) -> ir.Node:
        return self.call(ir.Super(), node) if child_of(node, "super") else self.inner(node)

    def on_field_initializer(self, node: Node) -> ir.Node:
        return ir.Assign(ir.Member(ir.This(), text(child_of(node, "identifier"))), self.one(between(node, "=")))


def _with_super_call(steps: list[ir.Node], signature: str) -> list[ir.Node]:
    """The base constructor always runs, and is given the `super.name` parameters."""
    positional, _, named = (SUPER_PARAMETER.findall(part) for part in signature.partition("{"))
    written = next((step for step in steps if isinstance(step, ir.Call)), ir.Call(ir.Super()))
    keywords = [*written.keywords, *((name, ir.Name(name)) for name in named)]
    call = replace(written, arguments=[*map(ir.Name, positional), *written.arguments], keywords=keywords)
    return [*(step for step in steps if step is not written), call]


def _split(nodes: Sequence[Node]) -> list[list[Node]]:
    """The runs of siblings between commas."""
    runs: list[list[Node]] = [[]]
    for node in nodes:
        if node.type == ",":
            runs.append([])
        elif not node.is_extra:
            runs[-1].append(node)
    return runs
