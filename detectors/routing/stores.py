"""Finds where a handler changes data that the server keeps in memory, such as a list at the top of a module."""

import re
from collections import defaultdict
from collections.abc import Iterator

from detectors.engine import ir
from detectors.engine.call import Context
from detectors.engine.evaluator import Evaluator
from detectors.engine.values import Function, Items, Obj, Unknown, Value
from detectors.routing.guard_names import words
from detectors.schemas.types import LISTS, MAPS

MAX_DEPTH = 12
MAX_HELPER_DEPTH = 2
TELLING_NODES = (ir.Assign, ir.Call, ir.Member, ir.Opaque, ir.Return, ir.ForEach, ir.FunctionDef)
MUTATORS = frozenset({
    "push", "pop", "shift", "unshift", "splice", "append", "extend", "insert", "remove", "clear", "delete", "set",
    "add", "update", "discard", "popitem", "put", "removeif", "removeall",
})  # fmt: skip
"""In lower case, since C# writes `Clear` and Java `clear`."""
SETTER = re.compile(r"set[A-Z]\w*")
PICKS_ONE = frozenset({"find", "findLast", "get", "at", "next"})
PICKS_SOME = frozenset({"filter", "values", "slice", "sort", "sorted", "list", "reversed"})
CHANGING_HELPER = re.compile(
    r"(?:mark|apply|archive|close|cancel|consume|redeem|expire|approve|toggle|clear|drop|wipe|charge|pay|grant)"
    r"(?![a-z])\w*"
)
"""Only helpers with such names are read, which spares the files of all the others."""
CHANGING_CALL = rf"(?i:{'|'.join(sorted(MUTATORS))})|{SETTER.pattern}|assign|{CHANGING_HELPER.pattern}"
MAY_CHANGE = re.compile(
    rf"\b(?:{CHANGING_CALL})\(|\bdel(?:ete)? |\b(\w+) = (?:\1\.|\[)"
    r"|(?:\]|\.\w+)\s*(?:[-+*/]?=[^=>]|\+\+|--)".encode()
)
BOOKKEEPING = re.compile(
    r"\b(view|hit|visit|count|counter|call|request|attempt|rate|limit|limiter|bucket|window|throttle|quota|usage"
    r"|cache|memo|log|audit|stat|metric|seen|accessed|csrf|nonce)s?\b"
)
"""What a server notes down about a read is no side effect of it."""


def changes_to_stores(ev: Evaluator, handler: Function) -> list[str]:
    """Such as `notes.push` or `note.archived=`."""
    file = handler.scope.module.file
    if MAY_CHANGE.search(file.source, *handler.definition.span):
        with ev.guarded(Context(), file, handler.definition.line):
            return list(dict.fromkeys(Body(ev, handler).changes()))
    return []


class Body:
    """A function's statements, and which of its variables hold stored data."""

    def __init__(self, ev: Evaluator, function: Function) -> None:
        self._ev = ev
        self._function = function
        self._nodes = [node for node in ir.walk(function.definition.body) if isinstance(node, TELLING_NODES)]
        self._locals: dict[str, list[ir.Node]] = defaultdict(list)
        for node in (function.definition, *self._nodes):
            for name, value in _bindings(node):
                self._locals[name].append(value)

    def changes(self, depth: int = 0) -> Iterator[str]:
        if any(isinstance(node, ir.Member) and node.name == "method" for node in self._nodes):
            # It serves several methods, and its changes belong to the others.
            return
        for node in self._nodes:
            if change := self._change_in(node):
                changed, label = change
                if not BOOKKEEPING.search(words(label)) and self._is_stored(changed):
                    yield label
            elif isinstance(node, ir.Call) and depth < MAX_HELPER_DEPTH and CHANGING_HELPER.match(ir.last_name(node)):
                helper = self._helper(node.callee)
                yield from Body(self._ev, helper).changes(depth + 1) if isinstance(helper, Function) else ()

    def _change_in(self, node: ir.Node) -> tuple[ir.Node, str] | None:
        """What the node changes in place, and how to name that."""
        match node:
            case ir.Assign(ir.Member(), ir.Constant("")) if self._function.scope.module.file.language == "go":
                return None  # a struct is usually a copy, whose secret is blanked before it is sent
            case ir.Assign(ir.Member(owner) | ir.Index(owner) as target):
                return owner, f"{spelled(target)}="
            case ir.Assign(ir.Name(name) as target) if name not in self._locals:
                return target, f"{name}="
            case ir.Opaque("delete", [ir.Index(owner)]):
                return owner, f"{spelled(owner)}.delete"
            case ir.Call(ir.Member(ir.Name("Object"), "assign"), [target, *_]):
                return target, f"{spelled(target)}.update"
            case ir.Call(ir.Name("delete"), [owner, _]):
                return owner, f"{spelled(owner)}.delete"
            case ir.Call(ir.Member(owner, name) as callee) if name.lower() in MUTATORS or SETTER.fullmatch(name):
                return owner, spelled(callee)
        return None

    def _is_stored(self, node: ir.Node, depth: int = 0) -> bool:
        if depth > MAX_DEPTH:
            return False
        match node:
            case ir.Name(name) if name in self._locals:
                return any(self._is_stored(value, depth + 1) for value in self._locals[name])
            case ir.Name() | ir.Member() if _is_data(self._outer_value(node)):
                return True
            case ir.Member(owner):
                return self._is_stored(owner, depth + 1)
            case ir.Index(owner):
                return self._holds_stored(owner, depth + 1)
            case ir.Binary("or" | "??", first) | ir.Call(ir.Name("$results"), [first, *_]):
                return self._is_stored(first, depth + 1)
            case ir.Call(callee) if isinstance(helper := self._helper(callee), Function):
                return Body(self._ev, helper)._returns_stored(depth + 2)
            case ir.Call() if ir.last_name(node) in PICKS_ONE:
                return self._holds_stored(_subject(node), depth + 1)
        return False

    def _holds_stored(self, node: ir.Node, depth: int) -> bool:
        """A filtered copy is not the store, but its items are the store's."""
        if depth > MAX_DEPTH:
            return False
        match node:
            case ir.Name(name) if name in self._locals:
                return any(self._holds_stored(value, depth + 1) for value in self._locals[name])
            case ir.Call() if ir.last_name(node) in PICKS_SOME:
                return self._holds_stored(_subject(node), depth + 1)
            case ir.Block([ir.ForEach(_, _, [ir.If(otherwise=[item])] | [item])]):
                return self._is_stored(item, depth + 1)
        return self._is_stored(node, depth)

    def _returns_stored(self, depth: int) -> bool:
        return any(isinstance(node, ir.Return) and self._is_stored(node.value, depth) for node in self._nodes)

    def _helper(self, callee: ir.Node) -> Value | None:
        """Only one that is close by: to follow `this.service.load` would read the file of every service."""
        is_far = isinstance(callee, ir.Member) and isinstance(callee.owner, ir.Member)
        return None if is_far else self._outer_value(callee)

    def _outer_value(self, node: ir.Node) -> Value | None:
        """Of a name or a chain of members that starts outside the function."""
        match node:
            case ir.This():
                this = self._function.this
                return this.type if isinstance(this, Unknown) else this
            case ir.Name(name) if name == self._function.definition.receiver or self._holds_this(name):
                return self._outer_value(ir.This()) or self._receiver_type()
            case ir.Name(name) if name not in self._locals:
                return self._ev.evaluate(node, self._function.scope)
            case ir.Member(owner, name) if holder := self._outer_value(owner):
                return self._ev.member(holder, name)
        return None

    def _receiver_type(self) -> Value | None:
        """A Go method names it in its first statement."""
        match self._function.definition.body:
            case [ir.Assign(_, ir.This(), type=ir.Node() as kind), *_]:
                return self._ev.evaluate(kind, self._function.scope)
        return None

    def _holds_this(self, name: str) -> bool:
        return any(isinstance(value, ir.This) for value in self._locals.get(name, ()))


def _bindings(node: ir.Node) -> Iterator[tuple[str, ir.Node]]:
    """The local variables that a node sets. One that runs over a collection is set to an item of it."""
    match node:
        case ir.Assign(ir.Name(name), value, declares=True):
            yield name, value or ir.NULL
        case ir.Assign(ir.ListOf([ir.Name(name), *_]), ir.Call(ir.Name("$unpack"), [value, *_])):
            yield name, value  # Go's `note, ok := notes[id]`
        case ir.ForEach(ir.ListOf([_, ir.Name(name)]), ir.Call(ir.Name("$range"), [items])):
            yield name, ir.Index(items, ir.NULL)
        case ir.ForEach(ir.Name(name), items):
            yield name, ir.Index(items, ir.NULL)
        case ir.Call(ir.Member(items, "forEach" | "ForEach"), [ir.FunctionDef(parameters=[item, *_])]):
            yield item.name, ir.Index(items, ir.NULL)
        case ir.FunctionDef(parameters=parameters):
            yield from ((parameter.name, ir.NULL) for parameter in parameters)


def _subject(call: ir.Call) -> ir.Node:
    """`notes` in `notes.filter(...)`, `sorted(notes)` and `Object.values(notes)`."""
    if isinstance(call.callee, ir.Member) and ir.last_name(call.callee.owner) != "Object":
        return call.callee.owner
    return call.arguments[0] if call.arguments else ir.NULL


def _is_data(value: Value | None) -> bool:
    """A list or a map, and not a service made of functions."""
    if isinstance(value, Obj):
        return value.cls is None and not any(isinstance(field, Function) for field in value.fields.values())
    if isinstance(value, Unknown):
        kind = value.type or (value.call and value.call.callee)
        return kind is not None and kind.name.lower() in LISTS | MAPS
    return isinstance(value, Items)


def spelled(node: ir.Node) -> str:
    match node:
        case ir.Member(ir.This(), name):
            return name
        case ir.Index(owner, ir.Constant(str(key))) | ir.Member(owner, key):
            return f"{spelled(owner)}.{key}"
        case ir.Index(owner):
            return f"{spelled(owner)}[]"
    return ir.last_name(node)
