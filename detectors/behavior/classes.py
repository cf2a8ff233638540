"""The project's classes and declared types, and the values that it makes before any request."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

from detectors.behavior import libraries
from detectors.behavior.catalog import Catalog
from detectors.behavior.hints import hints_at
from detectors.behavior.refs import CALLER, ELEMENT, PLAIN, REQUEST, Many, Ref, Refs, distinct
from detectors.behavior.stand_ins import StandIns
from detectors.engine import ir
from detectors.engine.declarations import source_of
from detectors.engine.evaluator import TRANSPARENT_TYPES, Evaluator
from detectors.engine.members import type_scope
from detectors.engine.reading import chain, class_of
from detectors.engine.scope import Scope
from detectors.engine.text import literals
from detectors.engine.values import NONE, Applied, Class, Function, Items, Obj, Symbol, Unknown, Value, options
from detectors.project import SourceFile

MAX_NAMESAKES = 3
"""A call on something of unknown type is followed into the methods of its name, if there are no more than this."""
STORE_HANDLE = re.compile(r"(Context|Repository|Manager|QuerySet|Client|Session|Mapper)$")
ENTITY_ANNOTATIONS = {"Entity", "Table", "Document"}
COLUMN = re.compile(rb"= (?:models\.\w+Field|(?:\w+\.)?Column|mapped_column)\(")
NOT_A_MODEL = {"objects", "query", "session", "db", "manager", "default", "knex", "prisma", "DB", "models", "func"}
WRAPPER_TYPES = TRANSPARENT_TYPES | {"Union", "Mapped", "ActionResult"}
VAGUE_TYPE = re.compile(r"(?i).{0,2}|any|object|unknown|func|callable|type|self")


class Declared(NamedTuple):
    """A member, as the nearest class declares it: overloads of a method, or a field."""

    owner: Class
    scope: Scope
    methods: Sequence[ir.FunctionDef] = ()
    field: ir.Variable | None = None

    def bound(self, method: ir.FunctionDef, this: Value | None) -> Function:
        return Function(method, self.scope, this, self.owner, name=method.name)


class Classes:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self.catalog = Catalog(ev)
        self._stand_ins = StandIns(ev)
        self._types: dict[ir.Node, Value | None] = {}
        self.collections: set[str] = set()
        """The variables that are seen to hold a list or a map before any request."""
        self.instance = cache(self._instance)
        self.lineage = cache(self._lineage)
        self._library_bases = cache(Class.library_bases)
        self.declaration = cache(self._declaration)
        self.store_kind = cache(self._store_kind)
        self.has_member = cache(self._has_member)
        self._parameter_fields = cache(_parameter_fields)
        self.namesakes = cache(self._namesakes)
        self.variable = cache(self._variable)
        self._implementations = cache(self._find_implementations)

    def _instance(self, cls: Class) -> Obj:
        """The one that stands for any instance."""
        return Obj(cls=cls, open=True)

    def _lineage(self, cls: Class) -> list[Class]:
        return cls.lineage() + self._stand_ins.of(cls)

    def _declaration(self, cls: Class, name: str) -> Declared | None:
        return declaration_in(self.lineage(cls), name)

    def _has_member(self, cls: Class, name: str) -> bool:
        return name in self._parameter_fields(cls) or self.declaration(cls, name) is not None

    def _store_kind(self, cls: Class | None) -> Literal["model", "handle", ""]:
        """A model's instances are rows. A handle's give access to rows, as a repository does."""
        if cls is None:
            return ""
        bases = [base for base in cls.library_bases() if libraries.role_of(base.path) == "store"]
        if any(STORE_HANDLE.search(base.name) for base in bases):
            return "handle"
        is_entity = any(ir.last_name(one) in ENTITY_ANNOTATIONS for one in cls.definition.annotations)
        has_columns = cls.module.file.language == "python" and any(map(COLUMN.search, map(source_of, cls.lineage())))
        return "model" if bases or is_entity or has_columns else ""

    def rows_of(self, value: Value | None) -> Many | None:
        """What a query gives that starts from a model or from its repository."""
        cls = class_of(value)
        model = cls if self.store_kind(cls) == "model" else _type_argument(cls) if self.store_kind(cls) else None
        return Many(self.instance(model)) if isinstance(model, Class) else value if isinstance(value, Many) else None

    def _variable(self, name: str, scope: Scope) -> Refs:
        """One that no function declares."""
        return self.static(self._ev.lookup(name, scope), (name,))

    def static(self, value: Value, path: tuple[str, ...]) -> Refs:
        """A value that the evaluator knows."""
        refs = distinct([self._static(one, path) for one in options(value.force())])
        for ref in refs:
            if (
                ref.value is PLAIN
                or isinstance(ref.value, Items | Many)
                or (type(ref.value) is Obj and not ref.value.cls)
            ):
                self.collections.update(path[:1])
        return refs

    def _static(self, value: Value, path: tuple[str, ...]) -> Ref:
        if isinstance(value, Symbol):
            return library(value, path)
        if isinstance(value, Unknown) or value == NONE:
            return self.typed(Ref("shared", None, path), self._kind(getattr(value, "type", None)))
        cls = class_of(value)
        return Ref("store", value, (_model_name(cls),)) if cls and self.store_kind(cls) else Ref("shared", value, path)

    def declared(self, node: ir.Node | None, scope: Scope, owner: Class | None) -> Value | None:
        """A type as it is written, as the value that a `Ref` of that type holds."""
        if node is not None and node not in self._types:
            inner = type_scope(self._ev, owner) if owner and owner.module.language.implicit_this else scope
            self._types[node] = self._kind(self._ev.evaluate(node, inner))
        return self._types[node] if node else None

    def _kind(self, kind: Value | None) -> Value | None:
        if isinstance(kind, Applied) and kind.parent:
            present = [one for one in kind.arguments if one != NONE]
            if kind.name in WRAPPER_TYPES:
                return next(filter(None, map(self._kind, present[: 1 if kind.name == "Annotated" else None])), None)
            outer = self._kind(kind.parent)
            inner = self._kind(present[-1]) if present and outer is PLAIN else None
            return Many(inner) if isinstance(inner, Obj) else outer
        if isinstance(kind, Class):
            return PLAIN if kind.definition.kind == "enum" else self.instance(kind)
        if not isinstance(kind, Symbol):
            return None
        role = libraries.role_of(kind.path)
        is_vague = role in ("quiet", "other") and (VAGUE_TYPE.fullmatch(kind.name) or kind.path.startswith("typing"))
        return PLAIN if role == "collection" else None if is_vague else kind

    def typed(self, ref: Ref, kind: Value | None, name: str = "") -> Ref:
        """With a declared type, unless more is known of it already. `name` is that of its variable."""
        is_vague = ref.value in (None, PLAIN, NONE) or isinstance(ref.value, Many | Symbol)
        if kind is None or not is_vague:
            return ref
        if isinstance(kind, Symbol):
            known = library(kind, (name,) if name else ())
            if ref.origin == "store" or ref.is_new or (known.origin == "request" and ref.is_open):
                return ref
            return known.replace(path=_model_path(name)) if known.origin == "store" else known
        cls = class_of(kind)
        if cls and self.store_kind(cls) == "handle":
            return Ref("store", kind, (_model_name(cls),))
        if cls and ref.origin == "store" and ref.path[-1:] in ((), (ELEMENT,)):
            return Ref("store", kind, (cls.name, ELEMENT), ref.copied, ref.mine)
        return ref.holding(kind)

    def undeclared(self, ref: Ref, name: str) -> Ref:
        """A member that the project does not declare."""
        cls = class_of(ref.value)
        if cls and ref.origin in ("this", "shared") and not ref.is_row and self._library_bases(cls):
            # A view or a controller has these from its framework.
            if name.lower() in ("request", "httpcontext", "kwargs"):
                return REQUEST
            if self.store_kind(cls) != "model":
                return CALLER if hints_at("caller", name) else Ref("unknown", None, (name,))
        if ref.origin == "store" and not ref.is_row:
            rows = self.rows_of(ref.value)
            return Ref("store", rows, ref.path if rows or name in NOT_A_MODEL else (name,))
        return _of_request(ref, name) if ref.origin == "request" else ref.step(name)

    def methods(self, receiver: Value | None, name: str, arity: int) -> list[Function]:
        """The project's code that a method call runs, if the receiver's class has the method."""
        cls = class_of(receiver)
        if cls is None:
            return []
        declared = self.declaration(cls, name)
        if declared and declared.methods:
            fitting = [one for one in declared.methods if len(one.parameters) == arity] or declared.methods
            if found := [declared.bound(one, receiver) for one in fitting if not is_abstract(one)]:
                return found
        is_promised = cls.definition.kind == "interface" or (declared is not None and bool(declared.methods))
        return self._implementations(cls, name) if is_promised else []

    def _find_implementations(self, cls: Class, name: str) -> list[Function]:
        found = self.catalog.methods(name, cls.module.file, cls.name)
        is_nominal = cls.module.file.language != "javascript"
        concrete = [(one, one.owner) for one in found if one.owner and not is_abstract(one.definition)]
        return [one for one, owner in concrete if not is_nominal or cls in owner.lineage()]

    def _namesakes(self, name: str, near: SourceFile) -> list[Function]:
        """The methods that a call on something of unknown type may reach."""
        if libraries.is_common(name, near.language):
            return []
        found = [one for one in self.catalog.methods(name, near) if not is_abstract(one.definition)]
        return found if len(found) <= MAX_NAMESAKES else []


def library(symbol: Symbol, path: tuple[str, ...]) -> Ref:
    if symbol.name == "current_app":
        return Ref("shared", None, ("app",))
    match libraries.role_of(symbol.path):
        case "store":
            named = [text for call in chain(symbol)[-1:] for text in literals(call.argument(0)) if text.isidentifier()]
            is_model = bool(path) and (path[-1][:1].isupper() or symbol.call is not None)
            return Ref("store", symbol, _model_path(named[0] if named else path[-1] if is_model else ""))
        case "request":
            ref = REQUEST
            for name in symbol.path.replace("()", "").split("."):
                if ref != REQUEST or name in ("session", "cookies") or symbol.parent:
                    ref = _of_request(ref, name) if name not in ("flask", "request", "g", "$0") else ref
            return ref
        case "collection" if symbol.path.endswith("()"):
            return Ref("shared", PLAIN, path)
    return Ref("library", symbol, path)


def _of_request(ref: Ref, name: str) -> Ref:
    if ref.origin == "request" and not libraries.INPUTS.intersection(ref.path):
        if hints_at("caller", name):
            return CALLER
        if name in ("app", "server"):
            return Ref("shared", None, (name,))
        if name in ("locals", "state"):
            return ref
    return ref.step(name)


def declaration_in(lineage: Sequence[Class], name: str) -> Declared | None:
    for owner in lineage:
        if outside := owner.module.language.outside_method(owner, name):
            return Declared(owner, outside.scope, [outside.definition])
        if name.encode() not in owner.module.file.source:
            continue
        if methods := [one for one in owner.definition.methods if one.name == name and one.kind != "constructor"]:
            return Declared(owner, owner.scope, methods)
        for field in owner.definition.fields:
            if field.name == name and isinstance(field.value, ir.FunctionDef):
                return Declared(owner, owner.scope, [field.value])
            if field.name == name:
                return Declared(owner, owner.scope, field=field)
    return None


def _parameter_fields(cls: Class) -> set[str]:
    constructors = [one for owner in cls.lineage() for one in owner.definition.methods if is_constructor(one)]
    return {one.name for constructor in constructors for one in constructor.parameters if one.is_field}


def is_constructor(method: ir.FunctionDef) -> bool:
    return method.kind == "constructor" or method.name == "initialize"


def is_abstract(method: ir.FunctionDef) -> bool:
    if any(ir.last_name(one) in ("abstractmethod", "overload") for one in method.annotations):
        return True
    return all(
        isinstance(one, ir.Constant | ir.Raise) or (type(one) is ir.Opaque and not one.parts) for one in method.body
    )


def _type_argument(cls: Class | None) -> Value | None:
    bases = cls.inherited.items if cls else []
    return next((base.arguments[0] for base in bases if isinstance(base, Applied) and base.arguments), None)


def _model_name(cls: Class) -> str:
    """A repository goes by the model that is its first type argument."""
    return (_type_argument(cls) or cls).name.rpartition("::")[2]


def _model_path(name: str) -> tuple[str, ...]:
    return (name,) if name and name not in NOT_A_MODEL else ()
