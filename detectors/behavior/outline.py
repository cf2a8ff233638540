"""One walk over a function's body: where each variable's value comes from, and which statements may act."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from detectors.behavior import sql
from detectors.engine import ir

ANY_KEY = ir.Opaque("any key")
"""`Index(items, ANY_KEY)` is an element of `items`."""
FILL_THEIR_ARGUMENT = {"First", "Take", "Last", "Find", "Get", "Select", "Preload"}
"""In Go, as in `db.First(&note)`."""

Sources = tuple[ir.Node, ...]


class Test(NamedTuple):
    node: ir.Node
    holds: bool
    encloses: bool
    """Whether the statement is inside this `if`, rather than after one that may leave."""


class Step(NamedTuple):
    """A call, an assignment to something that is not a local variable, a `delete`, or SQL text."""

    node: ir.Node
    tests: tuple[Test, ...]
    line: int


class Outline:
    def __init__(self, definition: ir.FunctionDef, *, assignments_declare: bool = False) -> None:
        self.steps: list[Step] = []
        self.returns: list[ir.Node] = []
        self.raised: list[ir.Node] = []
        self.sources: dict[ir.Node, Sources] = {}
        """For each use of a local variable, the expressions or parameters whose value it may have there."""
        self.variables: dict[str, list[ir.Node]] = {}
        """All that each local variable is ever set to, which is what a nested function may see."""
        self.keys: set[object] = set()
        """The constant keys of its map literals, and the names of its keywords."""
        self.comparisons: list[ir.Binary] = []
        self._assignments_declare = assignments_declare
        self._current: dict[str, Sources] = {}
        self._tests: tuple[Test, ...] = ()
        self._has_left = False
        self._line = definition.line
        if definition.receiver:
            self._bind(ir.Name(definition.receiver), ir.This())
        for parameter in definition.parameters:
            self._bind(parameter.pattern or ir.Name(parameter.name), parameter)
        self._each(definition.body)

    def _walk(self, node: ir.Node) -> None:
        if visit := _VISITS.get(type(node)):
            visit(self, node)

    def _each(self, nodes: Sequence[ir.Node]) -> None:
        for node in nodes:
            if visit := _VISITS.get(type(node)):
                visit(self, node)

    def _note(self, node: ir.Node) -> None:
        self.steps.append(Step(node, self._tests, self._line))

    def _name(self, node: ir.Name) -> None:
        if node.name in self._current:
            self.sources[node] = self._current[node.name]

    def _member(self, node: ir.Member) -> None:
        self._walk(node.owner)
        if type(node.owner) is ir.Name and (known := self._current.get(f"{node.owner.name}.{node.name}")):
            self.sources[node] = known

    def _constant(self, node: ir.Constant) -> None:
        if isinstance(node.value, str) and sql.may_write(node.value):
            self._note(node)

    def _template(self, node: ir.Template) -> None:
        self._each([part for part in node.parts if type(part) is not ir.Constant])
        if sql.may_write(written_text(node)):
            self._note(node)

    def _binary(self, node: ir.Binary) -> None:
        self._walk(node.left)
        if node.operator in ("and", "or"):
            self._branches(node.left, *(([node.right], ()) if node.operator == "and" else ((), [node.right])))
            return
        self._walk(node.right)
        if node.operator == "+" and type(node.right) is ir.Constant and sql.may_write(written_text(node)):
            self._note(node)
        elif node.operator in ("==", "!="):
            self.comparisons.append(node)

    def _map(self, node: ir.MapOf) -> None:
        for key, value in node.entries:
            if type(key) is ir.Constant:
                self.keys.add(key.value)
            self._each((key, value))

    def _call(self, node: ir.Call) -> None:
        self._walk(node.callee)
        self._each(node.arguments)
        for name, value in node.keywords:
            self.keys.add(name)
            self._walk(value)
        self._line = node.line or self._line
        self._note(node)
        name = ir.last_name(node.callee)
        self._has_left |= name == "abort"
        if name in FILL_THEIR_ARGUMENT:
            for argument in filter(is_address, node.arguments):
                assert isinstance(argument, ir.Assign)
                self._bind(argument.target, node)

    def _opaque(self, node: ir.Opaque) -> None:
        self._each(node.parts)
        if node.name == "delete":
            self._note(node)

    def _assign(self, node: ir.Assign) -> None:
        target, value = node.target, node.value or ir.NULL
        if is_address(node):
            self._walk(target)
            return
        self._walk(value)
        if node.type:
            value = ir.Cast(value, node.type)
        if type(target) is ir.Call:  # Python's `notes[:] = kept`
            self._walk(ir.Opaque("delete", [target]))
        elif type(target) is ir.Member or type(target) is ir.Index:
            self._walk(target)
            self._note(node)
            if type(target) is ir.Member and type(target.owner) is ir.Name:
                self._current[f"{target.owner.name}.{target.name}"] = (value,)
        elif type(target) is ir.Name and not self._declares(node, target.name):
            self._note(node)
        else:
            self._bind(target, value)

    def _declares(self, node: ir.Assign, name: str) -> bool:
        return node.declares or self._assignments_declare or name in self.variables

    def _bind(self, target: ir.Node, value: ir.Node) -> None:
        if type(target) is ir.Name:
            self._current[target.name] = (value,)
            self.variables.setdefault(target.name, []).append(value)
            return
        match target:
            case ir.Binary(_, inner, default):
                self._bind(inner, ir.Binary("??", value, default))
            case ir.Spread(inner):
                self._bind(inner, ir.ListOf([ir.Spread(value)]))
            case ir.ListOf(targets):
                items = value.items if isinstance(value, ir.ListOf) else ()
                is_paired = len(items) == len(targets) and not any(isinstance(one, ir.Spread) for one in items)
                for position, inner in enumerate(targets):
                    self._bind(inner, items[position] if is_paired else _unpacked(value, position))
            case ir.MapOf(entries):
                for key, inner in entries:
                    self._bind(inner, value if isinstance(inner, ir.Spread) else ir.Index(value, key))

    def _if(self, node: ir.If) -> None:
        self._walk(node.test)
        self._branches(node.test, node.then, node.otherwise)

    def _branches(self, test: ir.Node, then: Sequence[ir.Node], otherwise: Sequence[ir.Node]) -> None:
        before, tests, had_left = self._current, self._tests, self._has_left
        endings = []
        for body, holds in ((then, True), (otherwise, False)):
            self._current = dict(before) if body else before
            self._tests, self._has_left = (*tests, Test(test, holds, encloses=True)), False
            self._each(body)
            if not self._has_left:
                endings.append((self._current, self._tests))
        self._current, self._tests, self._has_left = before, tests, had_left or not endings
        if len(endings) == 1:
            self._current, passed = endings[0]
            self._tests += tuple(Test(one.node, one.holds, encloses=False) for one in passed[len(tests) :])
        elif endings:
            self._current = _merged(endings[0][0], endings[1][0])

    def _perhaps(self, body: Sequence[ir.Node]) -> None:
        """Code that may run or not, such as a loop's body."""
        before, tests, had_left = self._current, self._tests, self._has_left
        self._current = dict(before)
        self._each(body)
        self._current, self._tests, self._has_left = _merged(self._current, before), tests, had_left

    def _loop(self, node: ir.ForEach) -> None:
        self._walk(node.items)
        self._bind(node.target, ir.Index(node.items, ANY_KEY))
        self._perhaps(node.body)

    def _try(self, node: ir.Try) -> None:
        had_left = self._has_left
        self._each(node.body)
        self._has_left = had_left or (self._has_left and not node.handler)
        self._perhaps(node.handler)

    def _leave(self, node: ir.Return | ir.Raise | ir.Jump) -> None:
        if not isinstance(node, ir.Jump):
            self._walk(node.value)
            (self.returns if isinstance(node, ir.Return) else self.raised).append(node.value)
        self._has_left = True


def _merged(first: dict[str, Sources], second: dict[str, Sources]) -> dict[str, Sources]:
    if first == second:
        return first
    merged = second | first
    for name, sources in second.items():
        if sources is not merged[name]:
            merged[name] = tuple(dict.fromkeys(merged[name] + sources))
    return merged


def _unpacked(value: ir.Node, position: int) -> ir.Node:
    match value:
        case ir.Call(ir.Name("$unpack"), [first, *_]):  # Go's `note, ok := notes[id]`
            return ir.Opaque() if position else first
        case ir.Index(ir.Call(ir.Name("$range" | "$entries" | "enumerate") | ir.Member(_, "items" | "entries"))):
            return value if position else ir.Opaque()
    return ir.Index(value, ir.Constant(position))


def is_address(node: ir.Node) -> bool:
    """Go's `&note`."""
    return type(node) is ir.Assign and type(node.value) is ir.Call and ir.last_name(node.value) == "$address"


def written_text(node: ir.Node) -> str:
    """A string literal or template, with `?` for what is filled in."""
    if isinstance(node, ir.Template):
        return "".join(map(written_text, node.parts))
    if isinstance(node, ir.Binary) and node.operator == "+":
        return written_text(node.left) + written_text(node.right)
    return node.value if isinstance(node, ir.Constant) and isinstance(node.value, str) else "?"


_VISITS: dict[type[ir.Node], Callable[[Outline, Any], None]] = {
    ir.Name: Outline._name,
    ir.Member: Outline._member,
    ir.Constant: Outline._constant,
    ir.Template: Outline._template,
    ir.Binary: Outline._binary,
    ir.MapOf: Outline._map,
    ir.Call: Outline._call,
    ir.Opaque: Outline._opaque,
    ir.Assign: Outline._assign,
    ir.If: Outline._if,
    ir.ForEach: Outline._loop,
    ir.Try: Outline._try,
    ir.Aside: lambda self, node: self._perhaps(node.lower()),
    ir.Index: lambda self, node: self._each((node.owner, node.key)),
    ir.ListOf: lambda self, node: self._each(node.items),
    ir.Block: lambda self, node: self._each(node.body),
    **dict.fromkeys((ir.Return, ir.Raise, ir.Jump), Outline._leave),
    **dict.fromkeys((ir.Cast, ir.Spread, ir.Not), lambda self, node: self._walk(node.value)),
}
