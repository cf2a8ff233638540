"""The classes of a file, their methods with what those override, and the types that they inherit."""

from collections.abc import Iterable, Iterator

from detectors.engine import ir
from detectors.engine.call import Annotation, Call, SourceLocation
from detectors.engine.evaluator import Evaluator
from detectors.engine.members import class_scope, type_scope
from detectors.engine.reading import flatten
from detectors.engine.scope import Module
from detectors.engine.text import spell, strings
from detectors.engine.values import Applied, Class, Function, Obj, Symbol, Unknown, Value


def named(annotations: Iterable[Annotation], *names: str) -> list[Annotation]:
    return [one for one in annotations if one.name in names]


def argument_of(annotations: Iterable[Annotation], name: str, *keywords: str) -> Value | None:
    """The first argument of the first annotation of that name."""
    return next((one.call.argument(0, *keywords) for one in named(annotations, name)), None)


def place_of(declaration: Class | Function) -> SourceLocation:
    return SourceLocation(declaration.scope.module.file.path, declaration.definition.line)


def place_of_path(call: Call, path: Value | None) -> SourceLocation:
    """Where a path was written: here, or at the call of a wrapper that handed it down."""
    written = [spell(one) for one in flatten([path])]
    place = call.place
    if any(isinstance(node, ir.Constant) and node.value in written for node in call.node.arguments):
        return place
    for outer in reversed(call.context.stack):
        given = [*outer.held, *outer.held_keywords.values()]
        # A decorator got the path from the call that made it.
        given += outer.callee.call.held if isinstance(outer.callee, Function) and outer.callee.call else []
        given += [one for value in given if isinstance(value, Obj) for one in value.fields.values()]
        texts = [text for value in given for text in strings(value)]
        if not any(text == whole or (len(text) > 1 and text in whole) for text in texts for whole in written):
            break
        place = outer.place
    return place


def source_of(declaration: Value | None) -> bytes:
    if not isinstance(declaration, Class | Function):
        return b""
    return declaration.scope.module.file.source[slice(*declaration.definition.span)]


def classes_in(ev: Evaluator, module: Module) -> Iterator[Class]:
    """Nested ones too."""
    pending = [one for one in module.scope.variables.values() if isinstance(one, Class)]
    while pending:
        yield (cls := pending.pop(0))
        inner = [ev.member(cls, one.name) for one in cls.definition.fields if isinstance(one.value, ir.ClassDef)]
        pending += [one for one in inner if isinstance(one, Class)]


def is_concrete(cls: Class) -> bool:
    return cls.definition.kind == "class" and "abstract" not in cls.definition.modifiers


def methods_of(cls: Class) -> list[list[Function]]:
    """Each method, followed by the inherited ones that it overrides. Overloads are apart."""
    found: dict[str, list[list[Function]]] = {}
    this = Unknown("this", type=cls)
    for owner in cls.lineage():
        scope = class_scope(owner)
        for method in owner.definition.methods:
            if method.kind != "constructor":
                namesakes = found.setdefault(method.name, [])
                overriders = next((one for one in namesakes if _overrides(one[0], method, owner)), None)
                if overriders is None:
                    namesakes.append(overriders := [])
                overriders.append(Function(method, scope, this, owner, name=method.name))
    return [versions for namesakes in found.values() for versions in namesakes]


def _overrides(function: Function, inherited: ir.FunctionDef, owner: Class) -> bool:
    own = function.definition.parameters
    if function.owner is owner or len(own) != len(inherited.parameters):
        return False
    pairs = zip(map(type_name, own), map(type_name, inherited.parameters), strict=True)
    return all(mine.lower() == theirs.lower() or theirs in owner.definition.type_parameters for mine, theirs in pairs)


def type_name(variable: ir.Variable) -> str:
    """Of its declared type, whether or not that may be null."""
    kind = variable.type
    if isinstance(kind, ir.Generic) and ir.last_name(kind) == "Optional" and kind.arguments:
        kind = kind.arguments[0]
    return ir.last_name(kind) if kind else ""


def declared_type(ev: Evaluator, variable: ir.Variable, function: Function, cls: Class | None) -> Value:
    """A parameter's type, with the type arguments that `cls` gives the base class which declares the function."""
    scope = type_scope(ev, function.owner) if function.owner else function.scope
    kind = ev.evaluate(variable.type, scope) if variable.type else Unknown()
    if cls is None or function.owner is None or not function.owner.definition.type_parameters:
        return kind
    return _substituted(kind, _type_arguments(cls).get(function.owner, {}))


def _type_arguments(cls: Class) -> dict[Class, dict[str, Value]]:
    given: dict[Class, dict[str, Value]] = {}
    for heir in cls.lineage():
        for base in heir.inherited.items:
            if isinstance(base, Applied) and isinstance(base.parent, Class):
                arguments = [_substituted(one, given.get(heir, {})) for one in base.arguments]
                given.setdefault(
                    base.parent, dict(zip(base.parent.definition.type_parameters, arguments, strict=False))
                )
    return given


def _substituted(kind: Value, arguments: dict[str, Value]) -> Value:
    if isinstance(kind, Applied):
        return Applied(kind.name, kind.parent, arguments=[_substituted(one, arguments) for one in kind.arguments])
    return arguments.get(kind.name, kind) if isinstance(kind, Symbol) else kind
