"""What expressions evaluate to."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from detectors.engine import ir

if TYPE_CHECKING:
    from detectors.engine.call import Call
    from detectors.engine.scope import Module, Scope

MAX_ALTERNATIVES = 16


class Value:
    """Values compare by identity, except constants."""

    name: str = ""

    def truth(self) -> bool | None:
        return True

    def equals(self, other: Value) -> bool | None:
        return True if self is other else None

    def is_below(self, other: Value) -> bool | None:
        return None

    def among(self, keys: list[Value]) -> Value:
        """What it is as a key of a table, or as the item to find in a list."""
        return self

    def force(self) -> Value:
        return self


@dataclass(eq=False)
class Const(Value):
    value: ir.Scalar

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self.value == other.value and type(self) is type(other)

    def __hash__(self) -> int:
        return hash(self.value)

    def truth(self) -> bool:
        return bool(self.value)

    def equals(self, other: Value) -> bool | None:
        if isinstance(other, Const):
            return self.value == other.value
        return False if self.value is None and isinstance(other, Obj | Items | Function | Text) else None


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


@dataclass(eq=False)
class Unknown(Value):
    """A value that only the running program knows, with how it was reached."""

    name: str = ""
    parent: Value | None = None
    """What it is a member of."""
    call: Call | None = None
    """What it is the result of."""
    type: Value | None = None

    def truth(self) -> bool | None:
        return None


@dataclass(eq=False)
class Symbol(Unknown):
    """Something from a library, or a global. Its path reads `express.Router` or `zod.string().min()`."""

    path: str = ""

    @classmethod
    def named(cls, path: str) -> Symbol:
        return cls(path.rpartition(".")[2], path=path)


@dataclass(eq=False)
class Text(Value):
    """A string with holes in it."""

    parts: tuple[str | Value, ...]

    def truth(self) -> bool | None:
        return True if any(isinstance(part, str) for part in self.parts) else None


@dataclass(eq=False)
class Either(Value):
    """One of several values. Build it with `either`."""

    options: tuple[Value, ...]

    def truth(self) -> bool | None:
        return agreed(option.truth() for option in self.options)

    def equals(self, other: Value) -> bool | None:
        return agreed(equal(option, other) for option in self.options)


@dataclass(eq=False)
class Applied(Unknown):
    """A type with arguments; `parent` is the type itself."""

    arguments: list[Value] = field(default_factory=list)


class Lazy(Value):
    """An import or a call that is put off until its value is needed. Frameworks never see one."""

    def __init__(self, compute: Callable[[], Value], name: str = "") -> None:
        self.name = name
        self._compute: Callable[[], Value] | None = compute
        self._value: Value | None = None

    @property
    def settled(self) -> Value | None:
        """Its value, if that has been worked out."""
        return self._value

    @property
    def running(self) -> bool:
        return self._compute is None and self._value is None

    def force(self) -> Value:
        if self._compute is not None:
            compute, self._compute = self._compute, None
            self._value = compute().force()
        return self._value or Unknown(self.name)


@dataclass(eq=False)
class Items(Value):
    """A list, tuple or set."""

    held: list[Value]

    @property
    def items(self) -> list[Value]:
        return [item.force() for item in self.held]

    def truth(self) -> bool | None:
        # Languages disagree about an empty list.
        return True if any(not isinstance(item, Unknown) for item in self.held) else None


@dataclass(eq=False)
class Obj(Value):
    """A map, or an instance of a class of the project."""

    fields: dict[str, Value] = field(default_factory=dict)
    cls: Class | None = None
    open: bool = False
    """Whether it may have fields that are not listed."""
    unknown_spreads: tuple[Value, ...] = ()
    """Where those may have come from."""
    base: Value | None = None
    """What the constructor of a library's base class made."""

    def equals(self, other: Value) -> bool | None:
        is_enum = self.cls is not None and self.cls.definition.kind == "enum"
        if is_enum and isinstance(other, Obj) and self.cls and self.cls.instance not in (self, other):
            return self is other
        return super().equals(other)

    def get(self, *names: str) -> Value | None:
        """The first of these fields that it has."""
        return next((self.fields[name].force() for name in names if name in self.fields), None)

    def entries(self) -> list[tuple[str, Value]]:
        return [(name, value.force()) for name, value in list(self.fields.items())]


@dataclass(eq=False)
class Function(Value):
    definition: ir.FunctionDef
    scope: Scope
    this: Value | None = None
    owner: Class | None = None
    call: Call | None = None
    """The call that returned it, such as `require_role("admin")`."""
    name: str = ""
    fields: dict[str, Value] = field(default_factory=dict)

    @property
    def is_closure(self) -> bool:
        """Whether it was made inside another function."""
        return self.scope.frame is not self.scope.module.scope.frame


@dataclass(eq=False)
class Class(Value):
    definition: ir.ClassDef
    scope: Scope
    inherited: Items
    name: str = ""
    fields: dict[str, Value] = field(default_factory=dict)
    instance: Obj | None = None
    """The one that stands for any value of this type."""

    @property
    def module(self) -> Module:
        return self.scope.module

    @property
    def bases(self) -> list[Value]:
        """Without their type arguments, which `inherited` keeps."""
        return [base.parent or base if isinstance(base, Applied) else base for base in self.inherited.items]

    def lineage(self) -> list[Class]:
        """Itself, then its ancestors in the project, nearest first."""
        if not self.inherited.held:
            return [self]
        found: list[Class] = []
        pending = [self]
        while pending:
            cls = pending.pop()
            if cls not in found:
                found.append(cls)
                pending += [base for base in reversed(cls.bases) if isinstance(base, Class)]
        return found

    def library_bases(self) -> list[Symbol]:
        return [base for cls in self.lineage() for base in cls.bases if isinstance(base, Symbol)]


class Model(Value):
    """A library's object whose behaviour a framework supplies, such as a router or an HTTP client."""

    live = True
    """Whether a function that is handed this must be run, because it may record something."""
    taints = False
    """Whether it also stands for whatever is looked up by it."""

    def member(self, name: str) -> Value | None:
        """A field that is read, or `[]` for any element. None leaves it unknown."""
        return None

    def assign(self, name: str, value: Value) -> None:
        """Hears that a field is set."""

    def invoke(self, method: str, call: Call) -> Value | None:
        """A method call, or a call of the object itself when `method` is empty. None is an unknown result."""
        return None


@dataclass(eq=False)
class Native(Model):
    """A function that a framework supplies, such as the decorator that `app.get("/")` returns."""

    run: Callable[[Call], Value | None]
    name: str = ""

    def invoke(self, method: str, call: Call) -> Value | None:
        return None if method else self.run(call)


class Builtin(Native):
    """A piece of a language that is written as a call. Watchers do not see it."""


def agreed(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


def equal(left: Value, right: Value) -> bool | None:
    answer = left.equals(right)
    return right.equals(left) if answer is None else answer


def from_truth(truth: bool | None) -> Value:
    return Unknown() if truth is None else Const(truth)


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Either) else (value,)


def either(values: Iterable[Value]) -> Value:
    given = list(values)
    if len(given) == 1:
        return given[0]
    distinct: dict[Value | None, Value] = {}
    for value in given:
        if isinstance(value, Lazy):
            return Lazy(lambda: either([value.force() for value in given]))
        for option in options(value):
            # One value of which nothing is known stands for all of them.
            distinct.setdefault(None if type(option) is Unknown else option, option)
    kept = tuple(distinct.values())[:MAX_ALTERNATIVES]
    if len(kept) > 1:
        return Either(kept)
    return kept[0] if kept else Unknown()
