"""Lowers Swift's files, types, functions and properties."""

from collections.abc import Iterator, Sequence
from typing import Literal

from tree_sitter import Node

from detectors.engine import ir
from detectors.languages.alike import EXTENDED, Extensions, computed, name_of
from detectors.languages.base import after, child_of, children, line, text
from detectors.languages.braces import nested
from detectors.languages.swift.cases import CASE_NAME, as_type, new_case, renamed, results_as_type
from detectors.languages.swift.expressions import tuple_of
from detectors.languages.swift.statements import Statements
from detectors.languages.switches import SUBJECT

TYPES = ("class_declaration", "protocol_declaration")


class SwiftLowering(Statements):
    def __init__(self, extensions: Extensions, path: str) -> None:
        self._extensions = extensions
        self._path = path

    def member(self, owner: ir.Node, name: str) -> ir.Node:
        """`URL.login` is declared in an extension of a library's type."""
        if (
            isinstance(owner, ir.Name)
            and owner.name in ("URL", "String")
            and (found := self._extensions.of(owner.name))
        ):
            return ir.Member(ir.ClassDef(owner.name, found), name)
        return super().member(owner, name)

    def file(self, root: Node) -> list[ir.Node]:
        types: dict[str, ir.ClassDef] = {}
        extensions, others = [], []
        for node in children(root):
            if _kind(node) == "extension":
                extensions.append(node)
            elif node.type in TYPES:
                definition = self._type(node)
                types[definition.name] = definition
            elif node.type in ("function_declaration", "property_declaration", "typealias_declaration"):
                others.append(self.lower(node))
        for node in extensions:
            extended = node.child_by_field_name("name")
            name = text(extended) if text(extended) in types else text(extended) + EXTENDED
            subclass = ir.ClassDef(name, [self.lower(extended)], line=line(node), span=node.byte_range)
            self._add_members(types.setdefault(name, subclass), node, text(extended))
        declared = [ir.Assign(ir.Name(name), definition) for name, definition in types.items()]
        return [
            *declared,
            *others,
            *(use for name, cls in types.items() for use in _uses_of_nested(ir.Name(name), cls)),
        ]

    def _type(self, node: Node, outer: str = "") -> ir.ClassDef:
        name = name_of(node.child_by_field_name("name"))
        full_name = f"{outer}.{name}" if outer else name
        is_enum = _kind(node) == "enum"
        definition = ir.ClassDef(name, line=line(node), span=node.byte_range, kind="enum" if is_enum else "class")
        # A top-level type takes in the extensions of its own file.
        definition.bases = self._extensions.of(full_name, outside="" if outer else self._path)
        if is_enum:
            # Giving a case its associated values leaves it the same case.
            definition.methods = [ir.FunctionDef("__call__", (), lambda: [ir.This()])]
        self._add_members(definition, node, full_name)
        return definition

    def _add_members(self, cls: ir.ClassDef, node: Node, full_name: str) -> None:
        fields, methods = list(cls.fields), list(cls.methods)
        for member in children(node.child_by_field_name("body")):
            if member.type in ("function_declaration", "init_declaration"):
                methods.append(self._function(member))
            elif member.type == "property_declaration" and child_of(member, "computed_property"):
                getter = self._getter(member)
                if _is_static(member):
                    fields.append(ir.Variable(getter.name, value=computed(getter), static=True))
                else:
                    methods.append(getter)
            elif member.type == "property_declaration":
                fields.append(self._variable(member))
            elif member.type == "enum_entry":
                fields += self._cases(member)
            elif member.type in TYPES:
                fields.append(nested(self._type(member, full_name)))
        cls.fields, cls.methods = fields, methods
        cls.bases = [*cls.bases, *self.each(child for child in children(node) if child.type == "inheritance_specifier")]
        cls.span = (min(cls.span[0], node.start_byte), max(cls.span[1], node.end_byte))

    def _cases(self, entry: Node) -> list[ir.Variable]:
        """Each case is an instance that knows its name, with unknown associated values."""
        cases: list[tuple[Node, dict[str, ir.Node]]] = []
        for child in children(entry):
            if child.type == "simple_identifier":
                name = ir.Constant(name_of(child))
                cases.append((child, {CASE_NAME: name, "rawValue": name}))
            elif child.type == "enum_type_parameters":
                kinds = self.each(one for one in children(child) if one.type.endswith("_type"))
                cases[-1][1].update({str(position): ir.Cast(ir.Opaque(), kind) for position, kind in enumerate(kinds)})
            elif cases:
                cases[-1][1]["rawValue"] = self.lower(child)
        return [ir.Variable(name_of(name), value=new_case(held), static=True, line=line(name)) for name, held in cases]

    def on_class_declaration(self, node: Node) -> ir.Node:
        """A type that is declared inside a function."""
        definition = self._type(node)
        return ir.Assign(ir.Name(definition.name), definition)

    def on_typealias_declaration(self, node: Node) -> ir.Node:
        return ir.TypeAlias(name_of(child_of(node, "type_identifier")), lambda: self.lower(after(node, "=")))

    def _variable(self, node: Node) -> ir.Variable:
        annotation, value = child_of(node, "type_annotation"), self.optional(node, "value")
        kind = self.lower(annotation) if annotation else None
        return ir.Variable(
            name_of(node.child_by_field_name("name")),
            kind,
            value and as_type(value, kind),
            optional=value is not None or text(annotation).endswith("?"),
            static=_is_static(node),
            line=line(node),
        )

    def _getter(self, node: Node) -> ir.FunctionDef:
        computed = child_of(node, "computed_property")
        body = child_of(computed, "computed_getter") or computed
        name = name_of(node.child_by_field_name("name"))
        kind = self.lower(child_of(node, "type_annotation"))
        return ir.FunctionDef(
            name, (), lambda: results_as_type(self.statements(body), kind), line(node), node.byte_range, kind="getter"
        )

    def on_property_declaration(self, node: Node) -> ir.Node:
        variable = self._variable(node)
        value = ir.Call(self._getter(node)) if child_of(node, "computed_property") else variable.value
        if parts := [one for one in children(node.child_by_field_name("name")) if one.type == "pattern"]:
            return ir.Assign(tuple_of([ir.Name(name_of(part)) for part in parts]), value)
        items = children(child_of(child_of(node, "type_annotation"), "tuple_type"))
        if items and value:
            labels = [name_of(child_of(item, "simple_identifier")) for item in items]
            labelled = tuple_of([ir.Member(SUBJECT, str(position)) for position in range(len(items))], labels)
            value = ir.Block([ir.Assign(SUBJECT, value), labelled])
        return ir.Assign(ir.Name(variable.name), value, type=variable.type)

    def on_function_declaration(self, node: Node) -> ir.Node:
        function = self._function(node)
        return ir.Assign(ir.Name(function.name), function)

    def _function(self, node: Node) -> ir.FunctionDef:
        kind: Literal["function", "static"] = "static" if _is_static(node) else "function"
        parameters = self._parameters(node)

        def body() -> list[ir.Node]:
            typed = [ir.Assign(one.pattern, _as_declared(one, one.pattern)) for one in parameters if one.pattern]
            statements = self.statements(node.child_by_field_name("body"))
            return [*typed, *results_as_type(statements, self.lower(after(node, "->")))] if statements else []

        return ir.FunctionDef(
            name_of(node.child_by_field_name("name")),
            parameters,
            body,
            line(node),
            node.byte_range,
            kind="constructor" if node.type == "init_declaration" else kind,
        )

    def _parameters(self, function: Node) -> Sequence[ir.Variable]:
        """Callers use a parameter's label, and its body the name after that."""
        found = []
        for node in children(function):
            if node.type == "parameter":
                names = [name_of(child) for child in children(node) if child.type == "simple_identifier"]
                has_default = node.next_sibling is not None and node.next_sibling.type == "="
                default = self.lower(node.next_named_sibling) if has_default else None
                label = names[-1] if names[0] == "_" else names[0]
                found.append(ir.Variable(label, self.lower(after(node, ":")), default, pattern=ir.Name(names[-1])))
        return found


def _uses_of_nested(outer: ir.Node, cls: ir.ClassDef) -> Iterator[ir.Node]:
    """Types are nested as namespaces. Each is used once, so that it is defined and its methods can be tried."""
    for field in cls.fields:
        if isinstance(field.value, ir.ClassDef):
            yield ir.If(ir.Member(outer, field.name), ())
            yield from _uses_of_nested(ir.Member(outer, field.name), field.value)


def _as_declared(parameter: ir.Variable, inner_name: ir.Node) -> ir.Node:
    is_labelled = ir.last_name(inner_name) != parameter.name
    return as_type(renamed(inner_name, parameter.name) if is_labelled else inner_name, parameter.type)


def _kind(node: Node) -> str:
    """`class`, `struct`, `enum` or `extension`."""
    return text(node.child_by_field_name("declaration_kind"))


def _is_static(node: Node) -> bool:
    return not {"static", "class"}.isdisjoint(text(child_of(node, "modifiers")).split())
