"""Works out what the expressions of a function may be, and which project function each call reaches.

Nothing is run. A parameter stays open, so that one reading of a function serves all its callers.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from detectors.behavior import libraries
from detectors.behavior.classes import Classes, declaration_in, is_constructor
from detectors.behavior.outline import Outline, is_address, written_text
from detectors.behavior.refs import ELEMENT, NEW, PLAIN, UNKNOWN, Frozen, Many, Origin, Ref, Refs, distinct, listed
from detectors.behavior.results import LibraryCall
from detectors.engine import ir
from detectors.engine.evaluator import Evaluator
from detectors.engine.members import unknown_member
from detectors.engine.reading import class_of
from detectors.engine.scope import Module, Scope
from detectors.engine.values import Class, Const, Function, Items, Model, Obj, Symbol, Unknown, Value

UNKNOWN_METHOD = "?"
"""In place of the name of a method, where that says nothing."""
MEDIATORS = {"Send": "Handle", "Publish": "Handle", "execute": "execute", "send": "handle", "dispatch": "handle"}
"""A method that is given a message, and the one that it calls on the handler of the message's class."""
CALL_METHODS = {"python": "__call__", "php": "__invoke", "ruby": "call"}
ASSIGNMENT = re.compile(rb"(?:: [^=\n]+)? *(?:\|\||\?\?)?=(?!=)")
"""What follows the name that is assigned to."""
ORM_LOOKUPS = {"findOne", "findOneBy", "findUnique", "findFirst"}
MAKE_THEIR_ARGUMENT = {"$literal", "$zero", "$nil", "new", "app", "resolve"}
"""Go's ways to make a struct, and Laravel's container."""


@dataclass(unsafe_hash=True)
class Written(Value):
    """A map literal or a nested function, which may use the variables of the function that it is written in."""

    body: Body
    node: ir.MapOf | ir.FunctionDef
    site: Site | None = None
    """If that function has returned it, the call that says what its parameters were."""


@dataclass(eq=False)
class Made(Obj):
    """An instance that a function makes, with the call of its constructor."""

    site: Site | None = None


@dataclass(eq=False)
class Attached(Value):
    """A request, with what its middleware has put on it."""

    fields: dict[str, Refs]


def is_function(ref: Ref) -> bool:
    value = ref.value
    return isinstance(value, Function) or (isinstance(value, Written) and isinstance(value.node, ir.FunctionDef))


class Site:
    """A call of a function of the project, which says what that function's parameters are."""

    def __init__(
        self,
        caller: Body | None,
        callee: Body,
        call: ir.Call | None,
        this: Ref | None = None,
        given: Sequence[Refs] = (),
        outer: Site | None = None,
    ) -> None:
        """`given` takes the place of the call's arguments. `outer` is the call that returned a nested callee."""
        self.caller, self.callee, self.call = caller, callee, call
        self._this, self._given, self._outer = this, given, outer
        self._resolved: dict[Ref, Refs] = {}

    def resolve(self, ref: Ref) -> Refs:
        """The same value, in the caller's terms."""
        if not ref.is_open:
            is_returned = isinstance(ref.value, Written) and ref.value.body is self.callee and not ref.value.site
            return (ref.holding(replace(ref.value, site=self)),) if is_returned else (ref,)  # type: ignore[type-var]
        if ref not in self._resolved:
            self._resolved[ref] = self._resolve(ref)
        return self._resolved[ref]

    def _resolve(self, ref: Ref) -> Refs:
        found = self._argument(ref.origin)
        for name in ref.path:
            found = self.callee.program.members(found, name)
        if ref.copied:
            return distinct([one.copy(ref.value) for one in found])
        return distinct([one if one.value or not ref.value else one.holding(ref.value) for one in found])

    def _argument(self, origin: Origin) -> Refs:
        parameters, caller, call = list(self.callee.definition.parameters), self.caller, self.call
        if isinstance(origin, str) or origin not in parameters:
            return self._inherited(origin)
        position = parameters.index(origin)
        if position < len(self._given):
            return self._given[position]
        parameter = parameters[position]
        if caller is None or call is None or parameter.collects:
            return (UNKNOWN,)
        node = next((value for name, value in call.keywords if name == parameter.name), None)
        if node or position < len(call.arguments):
            return caller.value(node or call.arguments[position])
        if any(isinstance(one, ir.Spread) for one in (*call.arguments, *(value for _, value in call.keywords))):
            return (UNKNOWN,)
        return self.callee.value(parameter.value or ir.NULL)

    def _inherited(self, origin: Origin) -> Refs:
        """`this`, or a parameter of a function around the callee."""
        if origin == "this" and not self.callee.parent:
            return (self._this or UNKNOWN,)
        found = self._outer.resolve(Ref(origin)) if self._outer else (Ref(origin),)
        return tuple(one if not one.is_open or (self.caller and self.caller.sees(one)) else UNKNOWN for one in found)


class Outside(Frozen, frozen=True):
    """A call that reaches no known code of the project: a library's, or that of something which a caller passes."""

    receiver: Ref
    name: str
    """Empty if the receiver itself is called."""


class Program:
    """The project's functions, and the members of its objects."""

    def __init__(self, ev: Evaluator) -> None:
        self.ev = ev
        self.classes = Classes(ev)
        self.outline = cache(Outline)
        self._bodies: dict[tuple[ir.FunctionDef, Scope, Value | None], Body] = {}
        self._fields: dict[tuple[Class, str], Refs] = {}
        self.running: list[Body] = []
        """The functions whose results are being worked out."""

    def body(self, function: Function) -> Body:
        this = function.this or function.scope.this
        this = this.type if isinstance(this, Unknown) else this.cls if isinstance(this, Made) else this
        if isinstance(this, Class) and function.definition.kind != "static":
            this = self.classes.instance(this)
        key = (function.definition.original or function.definition, function.scope, this)
        if key not in self._bodies:
            self._bodies[key] = Body(self, *key, owner=function.owner or function.scope.owner)
        return self._bodies[key]

    def members(self, refs: Refs, name: str) -> Refs:
        if len(refs) == 1:
            return self.member(refs[0], name)
        return distinct([part for one in refs for part in self.member(one, name)])

    def member(self, ref: Ref, name: str) -> Refs:
        value = ref.value
        if isinstance(value, Written) and isinstance(value.node, ir.MapOf):
            found = value.body.entry(value.node, name)
            return distinct([part for one in found for part in value.site.resolve(one)]) if value.site else found
        if name == ELEMENT:
            return _elements(ref)
        if value is None or value is PLAIN:
            return (self.classes.undeclared(ref, name),)
        if isinstance(value, Attached) and name in value.fields:
            return value.fields[name]
        if isinstance(value, Symbol) and ref.origin == "library":
            return self.classes.static(unknown_member(value, name), (*ref.path[-1:], name))
        if cls := class_of(value):
            return self._class_member(ref, cls, name) or (self.classes.undeclared(ref, name),)
        if isinstance(value, Module | Model | Obj | Function) and (held := self.ev.find(value, name)):
            return self.classes.static(held, (*ref.path[-2:], name) if isinstance(value, Obj) else (name,))
        return (self.classes.undeclared(ref, name),)

    def _class_member(self, ref: Ref, cls: Class, name: str) -> Refs:
        declared = self.classes.declaration(cls, name)
        if declared and declared.methods:
            if getter := next((one for one in declared.methods if one.kind == "getter"), None):
                body = self.body(declared.bound(getter, ref.value))
                return body.result_at(Site(None, body, None, ref))
            return (ref.holding(declared.bound(declared.methods[-1], ref.value)),)
        if name in ("constructor", "__class__"):
            return self.classes.static(cls, (cls.name,))
        if isinstance(ref.value, Class) and isinstance(held := cls.fields.get(name), Function):
            return (ref.holding(held),)
        if (cls, name) not in self._fields:
            self._fields[cls, name] = ()  # ends a cycle
            self._fields[cls, name] = self._field(cls, name)
        is_static = declared is not None and declared.field is not None and declared.field.static
        holder = Ref("shared", None, (cls.name,)) if is_static and not self.classes.store_kind(cls) else ref
        return tuple(dict.fromkeys(part for one in self._fields[cls, name] for part in self._held(holder, name, one)))

    def _field(self, cls: Class, name: str) -> Refs:
        """What any instance may have in a field. Empty if nothing declares or sets it."""
        declared = self.classes.declaration(cls, name)
        if declared is None or declared.field is None:
            return tuple(dict.fromkeys(self._assigned(cls, name)))
        initial = declared.field.value
        kind = self.classes.declared(declared.field.type, declared.scope, declared.owner)
        if initial and not _is_null(initial):
            getter = ir.FunctionDef("", (), lambda: [ir.Return(initial)])
            values = self.body(declared.bound(getter, self.classes.instance(cls))).result
        elif kind and kind is not PLAIN and cls.module.file.language in ("java", "kotlin"):
            values = (UNKNOWN,)  # its type says enough
        else:
            values = distinct(self._assigned(cls, name))
        return distinct([self.classes.typed(one, kind, name) for one in values])

    def _assigned(self, cls: Class, name: str) -> Iterator[Ref]:
        """The values that its methods give a field."""
        for owner in self.classes.lineage(cls):
            source, written = owner.module.file.source, name.encode()
            for method in owner.definition.methods if source.find(written, *owner.definition.span) >= 0 else ():
                if source.find(written, *method.span) < 0 and not is_constructor(method):
                    continue
                parameters = method.parameters if is_constructor(method) else ()
                given = [one for one in parameters if one.is_field and one.name == name]
                if given or _assigns(written, source[slice(*method.span)]):
                    body = self.body(Function(method, owner.scope, self.classes.instance(cls), owner))
                    nodes = [*given, *body.values_given_to(name)]
                    yield from (ref for node in nodes if not _is_null(node) for ref in body.value(node))

    def _held(self, holder: Ref, name: str, value: Ref) -> Refs:
        """A field of one instance, given what any instance has in it."""
        kind, instance = value.value, holder.value
        if holder.origin == "store" or self.classes.store_kind(class_of(instance)) == "model":
            part = self.classes.undeclared(holder, name) if holder.origin == "store" else holder.step(name)
            is_typed = class_of(kind) and (part.is_row or self.classes.store_kind(class_of(kind)) == "handle")
            return (part.holding(kind) if is_typed else part,)
        if value.is_new and not isinstance(kind, Const):
            # It is made with the instance, so it is as new or as shared as that is.
            part = holder.step(name, kind if class_of(kind) else PLAIN)
            return (part.replace(copied=holder.copied),)
        if not value.is_open and value.origin not in ("unknown", "new"):
            return (value,)
        if isinstance(instance, Made) and instance.site and value.is_open:
            return instance.site.resolve(value)
        given = instance.fields.get(name) if isinstance(instance, Obj) and value.origin != "new" else None
        known = self.classes.static(given, (name,)) if given else ()
        injected = tuple(one for one in known if one.value and not isinstance(one.value, Const))
        return injected or (holder.step(name, None if isinstance(kind, Const | Written) else kind),)


def _elements(ref: Ref) -> Refs:
    value = ref.value
    if is_function(ref):
        return (ref,)
    held = value.held if isinstance(value, Items) else value.fields.values() if type(value) is Obj else ()
    # A table of functions may be called through any key.
    if functions := [one for one in (each.force() for each in held) if isinstance(one, Function | Class)]:
        return tuple(Ref("shared", one, ref.path) for one in functions)
    kind = value.element if isinstance(value, Many) else None
    if ref.origin == "store" and ref.path[-1:] == (ELEMENT,):
        return (Ref("store", kind or (value if isinstance(value, Obj) else None), ref.path, False, ref.mine),)
    if ref.origin == "library" or (ref.origin == "new" and kind is None):
        return (UNKNOWN,)  # anything may have been put into it
    return (Ref("new") if kind is PLAIN else ref.step(ELEMENT, kind),)


def _assigns(name: bytes, source: bytes) -> bool:
    return any(map(ASSIGNMENT.match, source.split(name)[1:]))


def _is_null(node: ir.Node) -> bool:
    return type(node) is ir.Constant and node.value is None


class Body:
    """One function, for one class of `this`. A nested function has a body of its own, which sees its parent's."""

    def __init__(
        self,
        program: Program,
        definition: ir.FunctionDef,
        scope: Scope,
        this: Value | None,
        owner: Class | None = None,
        parent: Body | None = None,
    ) -> None:
        self.program, self.classes, self.definition, self.scope = program, program.classes, definition, scope
        self.this, self.owner, self.parent = this, owner, parent
        self.file = scope.module.file
        self.language = self.file.language
        self.source = self.file.source[slice(*definition.span)]
        self._values: dict[ir.Node, Refs] = {}
        self._targets: dict[ir.Call, list[Site | Outside]] = {}
        self._nested: dict[ir.FunctionDef, Body] = {}
        self._result: Refs | None = None
        self._is_recursive = False

    @cached_property
    def outline(self) -> Outline:
        return self.program.outline(self.definition, assignments_declare=self.language == "ruby")

    def sees(self, ref: Ref) -> bool:
        """Whether an open value is this function's own, or that of one around it."""
        is_own = ref.origin == "this" or any(one is ref.origin for one in self.definition.parameters)
        return is_own or (self.parent is not None and self.parent.sees(ref))

    def declaring(self, name: str) -> Body | None:
        """Itself or the function around it that has a local variable of this name."""
        return self if name in self.outline.variables else self.parent.declaring(name) if self.parent else None

    def is_member(self, name: str) -> bool:
        """Whether a bare name that is no local variable means a member of `this`."""
        cls = class_of(self.this) if self.scope.module.language.implicit_this else None
        return cls is not None and self.classes.has_member(cls, name)

    def value(self, node: ir.Node) -> Refs:
        found = self._values.get(node)
        if found is None:
            self._values[node] = (UNKNOWN,)  # ends a cycle
            evaluate = _EVALUATORS.get(type(node))
            found = self._values[node] = evaluate(self, node) if evaluate else (UNKNOWN,)
        return found

    def _any_of(self, nodes: Sequence[ir.Node]) -> Refs:
        return self.value(nodes[0]) if len(nodes) == 1 else distinct([ref for one in nodes for ref in self.value(one)])

    @property
    def result(self) -> Refs:
        """What it returns. Of functions that return each other's results only the declared type is known."""
        running = self.program.running
        if self._result is None and self in running:
            for body in running[running.index(self) :]:
                body._is_recursive = True
            return self._typed((UNKNOWN,), self.definition.returns)
        if self._result is None:
            last = self.definition.body[-1:] if self.scope.module.language.returns_last_value else ()
            running.append(self)
            try:
                found = self._any_of([one for one in (*self.outline.returns, *last) if not _is_null(one)])
            finally:
                running.pop()
            self._result = self._typed((UNKNOWN,) if self._is_recursive else found, self.definition.returns)
        return self._result

    def result_at(self, site: Site) -> Refs:
        return distinct([ref for one in self.result for ref in site.resolve(one)])

    def _typed(self, refs: Refs, declared: ir.Node | None, name: str = "") -> Refs:
        kind = self.classes.declared(declared, self.scope, self.owner)
        return distinct([self.classes.typed(one, kind, name) for one in refs]) if kind else refs

    def values_given_to(self, field: str) -> Iterator[ir.Node]:
        for step in self.outline.steps:
            match step.node:
                case ir.Assign(ir.Member(owner, name), value, type=kind) if name == field and value:
                    if any(one.origin == "this" and not one.path for one in self.value(owner)):
                        yield ir.Cast(value, kind) if kind else value
                case ir.Assign(ir.Name(name), value) if name == field and value:
                    yield value

    def entry(self, node: ir.MapOf, name: str) -> Refs:
        """The value under one key of a map literal, or under any."""
        found: list[Ref] = []
        for key, value in reversed(node.entries):
            if isinstance(value, ir.Spread):
                found += self.program.members(self.value(value.value), name)
            elif name == ELEMENT or not isinstance(key, ir.Constant):
                found += self.value(value)
            elif key.value == name:
                # In `{"id": next(ids), **fields}`, only fields that are seen to hold an ID replace it.
                return distinct([*(one for one in found if one.origin != "unknown"), *self.value(value)])
        return distinct(found)

    def _name(self, node: ir.Name) -> Refs:
        if node in self.outline.sources:
            return self._any_of(self.outline.sources[node])
        if body := self.declaring(node.name):
            return body._any_of(body.outline.variables[node.name])
        if self.is_member(node.name):
            return self.program.member(Ref("this", self.this), node.name)
        return self.classes.variable(node.name, self.scope)

    def _this(self, node: ir.This) -> Refs:
        cls = class_of(self.this)
        is_class = isinstance(self.this, Class) or self.definition.receiver == "cls"
        return self.classes.static(cls, (cls.name,)) if cls and is_class else (Ref("this", self.this),)

    def _member(self, node: ir.Member) -> Refs:
        assigned = self._any_of(self.outline.sources[node]) if node in self.outline.sources else ()
        # A list or a map that is put into shared state is shared from then on.
        if assigned and not any(one.is_new and not class_of(one.value) and not one.text for one in assigned):
            return assigned
        return self.program.members(self.value(node.owner), node.name)

    def _index(self, node: ir.Index) -> Refs:
        key = node.key.value if isinstance(node.key, ir.Cast) else node.key
        name = key.value if isinstance(key, ir.Constant) and isinstance(key.value, str) else ELEMENT
        if isinstance(node.owner, ir.ListOf) and not any(isinstance(one, ir.Spread) for one in node.owner.items):
            return self._any_of(node.owner.items)
        return self.program.members(self.value(node.owner), name)

    def _list(self, nodes: Iterable[ir.Node]) -> Refs:
        """A list of functions stands for any one of them."""
        items = [ref for node in nodes for ref in self.value(node)]
        return distinct(filter(is_function, items)) if any(map(is_function, items)) else listed(items)

    def _cast(self, node: ir.Cast) -> Refs:
        is_constant = isinstance(node.value, ir.Constant) and node.value.value is not None
        return self.value(node.value) if is_constant else self._typed(self.value(node.value), node.type)

    def _binary(self, node: ir.Binary) -> Refs:
        if node.operator in ("or", "??", "and"):
            return self._any_of([node.right] if node.operator == "and" else [node.left, node.right])
        is_arithmetic = isinstance(node.right, ir.Constant) and isinstance(node.right.value, int)
        return self._joined(node, [node.left, node.right]) if node.operator in "+|" and not is_arithmetic else (NEW,)

    def _joined(self, node: ir.Node, parts: Sequence[ir.Node]) -> Refs:
        """A string with words in it is kept, since it may be SQL. Anything else goes by its parts."""
        text = written_text(node)
        if " " not in text:
            return self._list(parts)
        while isinstance(first := parts[0], ir.Binary) and first.operator == "+":
            parts = [first.left]
        if not text.startswith("?") or isinstance(first, ir.Constant):
            return (Ref("new", Const(text)),)
        # What is filled in first says what kind of statement it is.
        return distinct(
            one if one.is_open else Ref("new", Const((one.text or "?") + text[1:])) for one in self.value(first)
        )

    def _assign(self, node: ir.Assign) -> Refs:
        if is_address(node):
            return self.value(node.target)
        return self.value(node.value) if node.value and not isinstance(node.value, ir.Opaque) else (NEW,)

    def _call(self, node: ir.Call) -> Refs:
        targets = self.targets(node)
        if classes := self._constructed(node):
            return distinct([ref for one in classes for ref in self._instance(one, node, targets)])
        found: list[Ref] = []
        for target in targets:
            if isinstance(target, Site):
                found += target.callee.result_at(target)
            elif target.name != UNKNOWN_METHOD:
                found += self._outside_result(target, node)
        return distinct(found)

    def _outside_result(self, target: Outside, node: ir.Call) -> Refs:
        is_map = ir.last_name(node.callee) in ("map", "array_map") and node.arguments
        if is_map and is_function(mapper := self.value(node.arguments[0])[0]):
            items = (target.receiver,) if target.name else self.value(node.arguments[-1])
            site = self.site(mapper, None, [self.program.members(items, ELEMENT)])
            return listed(site.callee.result_at(site))
        call = LibraryCall(self.classes, self.value, self.program.members, self.language, node, target.name)
        return call.result(target.receiver)

    def _constructed(self, node: ir.Call) -> list[Ref]:
        """The project's classes that a call makes an instance of."""
        callee = node.callee
        if self.language == "ruby":
            callee = callee.owner if isinstance(callee, ir.Member) and callee.name == "new" else ir.NULL
        elif type(callee) is ir.Name and callee.name in MAKE_THEIR_ARGUMENT and node.arguments:
            callee = node.arguments[0]
        elif type(callee) is ir.Member and not callee.name[:1].isupper():
            return []
        return [one for one in self.value(callee) if isinstance(one.value, Class)]

    def _instance(self, ref: Ref, node: ir.Call, targets: list[Site | Outside]) -> Refs:
        cls = ref.value
        assert isinstance(cls, Class)
        made = Made(cls=cls, open=True, site=next((one for one in targets if isinstance(one, Site)), None))
        if self.classes.store_kind(cls) == "handle":
            return (ref.holding(made),)
        if self.language == "python" and cls.library_bases() and not self.classes.store_kind(cls):
            # A form or a serializer stands for the row that it is given, or else for its input.
            keywords = dict(node.keywords)
            given = filter(None, [keywords.get("instance"), *node.arguments[:1], keywords.get("data")])
            first = next((found for found in map(self.value, given) if found[0].origin != "new"), (NEW,))
            return distinct(one.copy(made) for one in first)
        return (Ref("new", made, (cls.name.rpartition("::")[2],)),)

    def targets(self, node: ir.Call) -> list[Site | Outside]:
        """What a call may reach."""
        if node not in self._targets:
            self._targets[node] = []  # ends a cycle
            self._targets[node] = list(self._find_targets(node))
        return self._targets[node]

    def _find_targets(self, node: ir.Call) -> Iterator[Site | Outside]:
        callee, this = node.callee, Ref("this", self.this)
        if type(callee) is ir.Member and type(callee.owner) is not ir.Super:
            for receiver in self.value(callee.owner):
                yield from self.method_targets(receiver, callee.name, node)
        elif type(callee) is ir.Member:
            if (declared := declaration_in(self._ancestors(), callee.name)) and declared.methods:
                yield self.site(this.holding(declared.bound(declared.methods[-1], self.this)), node)
            else:
                yield Outside(this, callee.name)
        elif type(callee) is ir.Super:
            yield from self._constructor(self._ancestors(), node, this)
        elif type(callee) is ir.Name and self.is_member(callee.name) and not self.declaring(callee.name):
            yield from self.method_targets(this, callee.name, node)
        else:
            for ref in self.value(callee):
                yield from self._function_targets(ref, node)

    def _ancestors(self) -> list[Class]:
        cls = class_of(self.this)
        lineage = self.classes.lineage(cls) if cls else []
        return lineage[lineage.index(self.owner) + 1 :] if self.owner in lineage else []

    def _constructor(self, lineage: list[Class], node: ir.Call, this: Ref) -> Iterator[Site]:
        for owner in lineage:
            if found := [one for one in owner.definition.methods if is_constructor(one)]:
                fitting = next((one for one in found if len(one.parameters) == len(node.arguments)), found[-1])
                yield self.site(this.holding(Function(fitting, owner.scope, this.value, owner)), node)
                return

    def site(self, function: Ref, node: ir.Call | None, given: Sequence[Refs] = ()) -> Site:
        """A call from here. For a method, `function` has the origin of the object that it was found on."""
        value = function.value
        if isinstance(value, Written):
            assert isinstance(value.node, ir.FunctionDef)
            return Site(self, value.body._inner(value.node), node, None, given, value.site)
        assert isinstance(value, Function)
        body = self.program.body(value)
        return Site(self, body, node, function.holding(value.this if isinstance(value.this, Obj) else body.this), given)

    def _inner(self, definition: ir.FunctionDef) -> Body:
        if definition not in self._nested:
            self._nested[definition] = Body(self.program, definition, self.scope, self.this, self.owner, self)
        return self._nested[definition]

    def _function_targets(self, ref: Ref, node: ir.Call) -> Iterator[Site | Outside]:
        value = ref.value
        if isinstance(value, Symbol) and value.call:
            # `memoize(function)` is that function.
            value = next((one for one in value.call.held if isinstance(one, Function)), value)
        if is_function(ref.holding(value)):
            constructs = self.language == "javascript" and ir.last_name(node.callee)[:1].isupper()
            yield self.site(Ref("new", value) if constructs else ref.holding(value), node)
        elif isinstance(value, Class) and self.language != "ruby":
            yield from self._constructor(value.lineage(), node, Ref("new", value))
        elif class_of(value):
            yield from self.method_targets(ref, CALL_METHODS.get(self.language, "invoke"), node)
        else:
            if isinstance(value, Symbol) and self.language in ("php", "kotlin") and "." not in value.path:
                found = self.classes.namesakes(value.name, self.file)
                yield from (self.site(Ref("shared", one), node) for one in found if not one.owner)
            yield Outside(ref, "")

    def method_targets(
        self, receiver: Ref, name: str, node: ir.Call | None, given: Sequence[Refs] = ()
    ) -> Iterator[Site | Outside]:
        """Without `node`, for a call that a callee makes on something which this function passed."""
        if receiver.value is PLAIN and self._is_no_plain_method(name):
            receiver = UNKNOWN  # so it is no plain value after all
        value = receiver.value
        if found := self.classes.methods(value, name, len(node.arguments) if node else len(given)):
            yield from (self.site(receiver.holding(one), node, given) for one in found)
        elif node and name == "new" and isinstance(value, Class) and self.language == "ruby":
            yield from self._constructor(value.lineage(), node, Ref("new", value))
        elif node and name in ("call", "apply", "bind", "invoke") and is_function(receiver):
            yield self.site(receiver, None)
        elif held := self._held_functions(receiver, name):
            if node:
                yield from (target for one in held for target in self._function_targets(one, node))
            else:
                yield from (
                    self.site(one, None, given) if is_function(one) else Outside(receiver, name) for one in held
                )
        else:
            yield from self._hooks(receiver, name, node)
            namesakes = [] if receiver.is_passed else self._namesakes(receiver, name, node)
            for one in namesakes:
                yield self.site(receiver.holding(one), node, given)
            # If the project has a method of this name its code decides, unless ORMs have one too.
            is_the_projects = namesakes and not libraries.method_of(name, self.language).is_an_orms
            yield Outside(UNKNOWN, UNKNOWN_METHOD) if is_the_projects else Outside(receiver, name)

    def _is_no_plain_method(self, name: str) -> bool:
        """Whether only an ORM's objects or the project's have it."""
        method = libraries.method_of(name, self.language)
        if method.is_an_orms and method.act not in ("adds", "updates"):
            return method.name != "delete" or self.language not in ("java", "kotlin")
        return " " in method.name and method.act != "reads" and bool(self.classes.namesakes(name, self.file))

    def _held_functions(self, receiver: Ref, name: str) -> list[Ref]:
        """What a module, a map or a field holds that can be called."""
        if not isinstance(receiver.value, (Written, Module, Model, Obj, Class, Function)):
            return []
        cls = class_of(receiver.value)
        if cls and (declared := self.classes.declaration(cls, name)) and declared.methods:
            return []  # it is abstract
        callable_kinds = (Class, Symbol) if cls else (Class, Symbol, Obj)
        held = self.program.member(receiver, name)
        return [one for one in held if is_function(one) or isinstance(one.value, callable_kinds)]

    def _hooks(self, receiver: Ref, name: str, node: ir.Call | None) -> Iterator[Site]:
        """The project's code that a library's method calls in turn."""
        classes, value = self.classes, receiver.value
        if (
            name == "save"
            and self.language == "python"
            and not receiver.is_passed
            and not classes.store_kind(class_of(value))
        ):
            rows = [(receiver.replace(value=None, copied=False),)] if receiver.origin == "store" else []
            hooks = classes.methods(value, "update" if rows else "create", 1)
            yield from (self.site(Ref("new", one), None, rows) for one in hooks)
        elif name == "is_valid" and self.language == "python":
            hooks = [one for hook in ("validate", "clean") for one in classes.methods(value, hook, 1)]
            yield from (self.site(receiver.holding(one), None, [(UNKNOWN,)]) for one in hooks)
        elif name in MEDIATORS and node and node.arguments and receiver.origin != "store":
            for message in filter(None, (class_of(one.value) for one in self.value(node.arguments[0]))):
                handlers = classes.catalog.methods(MEDIATORS[name], self.file, message.name)
                yield from (self.site(Ref("shared", one), node) for one in handlers if _handles(one, message))

    def _namesakes(self, receiver: Ref, name: str, node: ir.Call | None) -> list[Function]:
        if receiver.origin == "store":
            is_untyped = not class_of(receiver.value) and libraries.method_of(name, self.language).act in (
                None,
                "reads",
                "fetches",
            )
        elif receiver.origin == "library":
            # A container hands out the project's own objects.
            is_made = isinstance(receiver.value, Symbol) and "()" in receiver.value.path
            is_untyped = is_made and " " in libraries.method_of(name, self.language).name
        else:
            is_untyped = receiver.value is None and receiver.origin != "request"
        found = self.classes.namesakes(name, self.file) if is_untyped else []
        if found and receiver.origin == "store" and name in ORM_LOOKUPS and self._is_made_by_orm(receiver, node):
            # Services name their methods after the ORM's that they call.
            return [one for one in found if not (one.owner and self._is_service(one.owner))]
        return found

    def _is_made_by_orm(self, receiver: Ref, node: ir.Call | None) -> bool:
        """As `getRepository(Note)` is. A field of a handle, such as `db.notes`, may hold the project's own object."""
        value = receiver.value
        if isinstance(value, Symbol):
            return value.call is not None or "()" not in value.path
        if isinstance(value, Many):
            return True
        if node is None or not isinstance(node.callee, ir.Member):
            return False
        sources = self.outline.sources.get(node.callee.owner, [node.callee.owner])
        return all(isinstance(one, ir.Call) and Site not in map(type, self.targets(one)) for one in sources)

    def _is_service(self, cls: Class) -> bool:
        return not self.classes.store_kind(cls) and any(map(is_constructor, cls.definition.methods))


def _handles(method: Function, message: Class) -> bool:
    takes_it = any(one.type and ir.last_name(one.type) == message.name for one in method.definition.parameters[:1])
    return takes_it or method.owner is message


def _last_values(node: ir.If) -> list[ir.Node]:
    return [one for one in (*node.then[-1:], *node.otherwise[-1:]) if type(one) is not ir.Jump]


_EVALUATORS: dict[type[ir.Node], Callable[[Body, Any], Refs]] = {
    ir.Name: Body._name,
    ir.Member: Body._member,
    ir.Index: Body._index,
    ir.Call: Body._call,
    ir.Cast: Body._cast,
    ir.Binary: Body._binary,
    ir.Assign: Body._assign,
    ir.Variable: lambda body, node: body._typed((Ref(node),), node.type, node.name),
    ir.Template: lambda body, node: body._joined(node, node.parts),
    ir.Constant: lambda body, node: (Ref("new", Const(node.value)),),
    ir.This: Body._this,
    ir.Not: lambda body, node: (NEW,),
    ir.Spread: lambda body, node: body.value(node.value),
    ir.ListOf: lambda body, node: body._list(node.items),
    ir.If: lambda body, node: body._any_of(_last_values(node)),
    ir.ForEach: lambda body, node: body._list(node.body[-1:]),
    ir.Generic: lambda body, node: body.value(node.base),
    ir.Import: lambda body, node: body.classes.static(body.program.ev.evaluate(node, body.scope), (node.name,)),
    **dict.fromkeys((ir.Block, ir.Try), lambda body, node: body._any_of(node.body[-1:])),
    **dict.fromkeys((ir.MapOf, ir.FunctionDef), lambda body, node: (Ref("new", Written(body, node)),)),
}
