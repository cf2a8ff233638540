"""The small tree that every language is lowered to. Statements and types are expressions too."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

Scalar = str | int | float | bool | None


class Node(Struct, eq=False):
    """Nodes compare by identity, so that they can be dictionary keys.

    No kind of node has subclasses. Busy code tests `type(node)`, since `isinstance` and `match` are slow on structs.
    """


class Constant(Node):
    value: Scalar


class Opaque(Node):
    """Something that is not modelled. Its parts still run, for the calls in them."""

    name: str = ""
    parts: Sequence[Node] = ()


class Aside(Node):
    """Code that decides no route, such as a `finally` block. Only the summaries of what handlers do read it."""

    lower: Callable[[], Sequence[Node]]


class Name(Node):
    name: str


class This(Node):
    pass


class Super(Node):
    """Called, it runs the base constructor; a member of it is the base class's."""


class Template(Node):
    parts: Sequence[Node]


class Member(Node):
    owner: Node
    name: str


class Index(Node):
    owner: Node
    key: Node


class Generic(Node):
    """A type with arguments. Write `T[]` as `Array<T>`, `A | B` as `Union<A, B>` and `T?` as `Optional<T>`."""

    base: Node
    arguments: Sequence[Node]


class Cast(Node):
    """Gives a type to a value that is otherwise unknown."""

    value: Node
    type: Node


class Spread(Node):
    """Unpacks into a list, a map, arguments or keywords. In a pattern it takes the rest."""

    value: Node


class ListOf(Node):
    items: Sequence[Node]


class MapOf(Node):
    """An entry whose value is a `Spread` has its key ignored."""

    entries: Sequence[tuple[Node, Node]]


class Call(Node):
    """A call or a construction. A keyword whose value is a `Spread` has its name ignored."""

    callee: Node
    arguments: Sequence[Node] = ()
    keywords: Sequence[tuple[str, Node]] = ()
    line: int = 0
    type_arguments: Sequence[Node] = ()


class Binary(Node):
    """Folded operators: `+`, `%`, `/`, `|`, `==`, `!=`, `in`, `and`, `or`, `??`, `<`, `<=`, `>`, `>=`."""

    operator: str
    left: Node
    right: Node


class Not(Node):
    value: Node


class Import(Node):
    """A module, or one name of it. Nothing is read until the value is needed."""

    module: Node
    name: str = ""


class ImportAll(Node):
    """Makes a module's names visible in this one, and through it."""

    module: str


class Assign(Node):
    """The target is a `Name`, `Member` or `Index`, or a pattern: `ListOf` or `MapOf` of targets.

    A default in a pattern is `Binary("??", target, default)`. Without `declares`, an outer variable is updated.
    """

    target: Node
    value: Node | None
    declares: bool = True
    type: Node | None = None


class TypeAlias(Node):
    """Names a type, unless a value has that name. Nothing is lowered until the name is used."""

    name: str
    lower_type: Callable[[], Node]


class If(Node):
    """A statement or a conditional expression. A switch is a chain of these."""

    test: Node
    then: Sequence[Node]
    otherwise: Sequence[Node] = ()


class ForEach(Node):
    """Yields the list of its body's values, so it is a comprehension as well. Other loops have `Opaque` items."""

    target: Node
    items: Node
    body: Sequence[Node]


class Block(Node):
    """Statements with a scope of their own."""

    body: Sequence[Node]


class Try(Node):
    body: Sequence[Node]
    handler: Sequence[Node] = ()


class Return(Node):
    value: Node


class Raise(Node):
    value: Node


class Jump(Node):
    """`continue` or `break`."""


class Variable(Node):
    """A parameter or a field."""

    name: str
    type: Node | None = None
    value: Node | None = None
    annotations: Sequence[Node] = ()
    optional: bool = False
    static: bool = False
    pattern: Node | None = None
    """For a parameter that is taken apart."""
    collects: Literal["", "arguments", "keywords"] = ""
    is_field: bool = False
    """For a constructor's parameter that also becomes a field."""
    line: int = 0
    modifiers: Sequence[str] = ()


class FunctionDef(Node):
    """Evaluates to a closure; `Assign` gives it a name in a scope. The body is lowered when first run."""

    name: str
    parameters: Sequence[Variable]
    lower_body: Callable[[], Sequence[Node]]
    line: int = 0
    span: tuple[int, int] = (0, 0)
    """Its bytes in the file."""
    annotations: Sequence[Node] = ()
    returns: Node | None = None
    kind: Literal["function", "constructor", "getter", "static"] = "function"
    receiver: str = ""
    """The variable that holds the instance, such as `self`. It is not among the parameters."""
    lowered: Sequence[Node] | None = None
    modifiers: Sequence[str] = ()
    """Keywords such as `public` and `abstract`."""
    original: FunctionDef | None = None
    """The definition as it was written, if this one has had its arguments bound beforehand."""

    @property
    def body(self) -> Sequence[Node]:
        if self.lowered is None:
            self.lowered = self.lower_body()
        return self.lowered


class ClassDef(Node):
    """A class, interface, struct or enum. An enum's members are its static fields."""

    name: str
    bases: Sequence[Node] = ()
    fields: Sequence[Variable] = ()
    methods: Sequence[FunctionDef] = ()
    line: int = 0
    span: tuple[int, int] = (0, 0)
    annotations: Sequence[Node] = ()
    kind: Literal["class", "interface", "enum"] = "class"
    type_parameters: Sequence[str] = ()
    keywords: Sequence[tuple[str, Node]] = ()
    statements: Sequence[Node] = ()
    """Anything else in its body. The evaluator leaves these to frameworks."""
    modifiers: Sequence[str] = ()


NULL = Constant(None)


def last_name(node: Node) -> str:
    """`c` for `a.b.c`, `a.b.c()` or `c<T>`."""
    if type(node) is Member or type(node) is Name or type(node) is Opaque:
        return node.name
    if type(node) is Call:
        return last_name(node.callee)
    return last_name(node.base) if type(node) is Generic else ""


def names_along(node: Node) -> list[str]:
    """`os`, `environ` and `get` for `os.environ.get("X")`. The first is empty if it starts with no variable."""
    if type(node) is Member:
        return [*names_along(node.owner), node.name]
    if type(node) is Call:
        return names_along(node.callee)
    if type(node) is Index:
        return names_along(node.owner)
    return [node.name if type(node) is Name else ""]


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    """Each node and then those in it, the bodies of functions too."""
    pending: list[object] = list(reversed(nodes))
    while pending:
        part = pending.pop()
        if type(part) is list or type(part) is tuple:
            pending += reversed(part)
        elif isinstance(part, Node):
            yield part
            if type(part) is not Name and type(part) is not Constant:
                pending += reversed(part.body if type(part) is FunctionDef else astuple(part))


def render(node: Node) -> str:
    """Roughly as it was written, for evidence and messages."""
    match node:
        case Constant(value):
            return repr(value)
        case Name(name):
            return name
        case This():
            return "this"
        case Member(owner, name):
            return f"{render(owner)}.{name}"
        case Index(owner, key):
            return f"{render(owner)}[{render(key)}]"
        case ListOf(items):
            return f"[{', '.join(map(render, items))}]"
        case Call(callee, arguments, keywords):
            named = [f"{name}={render(value)}" for name, value in keywords]
            return f"{render(callee)}({', '.join([*map(render, arguments), *named])})"
    return "..."
