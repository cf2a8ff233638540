"""Reads where FastAPI takes each parameter of a function from."""

import re
from dataclasses import dataclass

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.evaluator import Evaluator
from detectors.engine.functions import constructor_of
from detectors.engine.reading import flatten
from detectors.engine.scope import Scope
from detectors.engine.text import string
from detectors.engine.values import NONE, Applied, Class, Function, Symbol, Value

MARKERS = {"Depends", "Security", "Path", "Query", "Header", "Cookie", "Body", "Form", "File"}
DEPENDENCY_MARKERS = ("Depends", "Security")
SERVICE = re.compile(r"\w*(Service|Repo|Repository|Manager|Store|Controller|UseCase)")
SOURCES_BY_TYPE = {
    **dict.fromkeys(("Request", "HTTPConnection"), "Request"),
    **dict.fromkeys(("Response", "BackgroundTasks", "SecurityScopes", "WebSocket"), "Supplied"),
}


@dataclass
class Argument:
    name: str
    source: str
    """A marker's name, `Request`, `Supplied` by FastAPI, or empty where the type decides."""
    type: Value | None
    marker: Call | None
    default: Value | None

    @property
    def is_dependency(self) -> bool:
        return self.source in DEPENDENCY_MARKERS

    @property
    def bare_type(self) -> Value | None:
        return bare(self.type)

    @property
    def service(self) -> Class | None:
        """The class of an injected object that does a handler's work. A model's field defaults would mislead."""
        cls = self.bare_type
        if not isinstance(cls, Class) or self.marker is None or not self.is_dependency:
            return None
        is_made_by_fastapi = self.marker.argument(0, "dependency") in (None, cls) and bool(cls.definition.methods)
        return cls if is_made_by_fastapi or SERVICE.fullmatch(cls.name) else None


def sent_name(argument: Argument) -> str:
    alias = string(argument.marker.argument(None, "alias", "validation_alias")) if argument.marker else None
    return alias or (argument.name.replace("_", "-") if argument.source == "Header" else argument.name)


def bare(kind: Value | None) -> Value | None:
    """Without `Annotated` and `Optional`."""
    while isinstance(kind, Applied) and kind.name in ("Annotated", "Optional", "Union"):
        kind = next((argument for argument in kind.arguments if argument != NONE), None)
    return kind


def arguments_of(ev: Evaluator, target: Function | Class) -> list[Argument]:
    if isinstance(target, Function):
        return _arguments(ev, target.definition, target.scope)
    if found := constructor_of(target.lineage()):
        return _arguments(ev, found[1], found[0].scope)
    return fields_of(ev, target)


def fields_of(ev: Evaluator, cls: Class) -> list[Argument]:
    fields = {field.name: (field, owner) for owner in reversed(cls.lineage()) for field in owner.definition.fields}
    return [_argument(ev, field, owner.scope) for field, owner in fields.values() if not field.static]


def _arguments(ev: Evaluator, definition: ir.FunctionDef, scope: Scope) -> list[Argument]:
    return [_argument(ev, parameter, scope) for parameter in definition.parameters if not parameter.collects]


def _argument(ev: Evaluator, variable: ir.Variable, scope: Scope) -> Argument:
    default = ev.evaluate(variable.value, scope) if variable.value else None
    marker = marker_in(default)
    # The type of a dependency may be a long way off, and only a service's is needed.
    is_service = variable.type is not None and SERVICE.fullmatch(ir.last_name(variable.type))
    is_settled = marker and marker.callee.name in DEPENDENCY_MARKERS and marker.argument(0, "dependency")
    kind = ev.evaluate(variable.type, scope) if variable.type and (is_service or not is_settled) else None
    if marker:
        return Argument(variable.name, marker.callee.name, kind, marker, None)
    if marker := _annotated_marker(kind):
        return Argument(variable.name, marker.callee.name, kind, marker, default)
    if forgotten := _without_depends(ev, kind, default):
        return Argument(variable.name, "Depends", kind, forgotten, None)
    name = core.name if (core := bare(kind)) else variable.name.title()
    return Argument(variable.name, SOURCES_BY_TYPE.get(name, ""), kind, None, default)


def _without_depends(ev: Evaluator, kind: Value | None, default: Value | None) -> Call | None:
    """`user=require_admin` and `Annotated[User, require_admin]` run nothing, but they say what was meant."""
    notes = kind.arguments[1:] if isinstance(kind, Applied) and kind.name == "Annotated" else []
    return next((as_dependency(ev, one) for one in (default, *notes) if isinstance(one, Function)), None)


def as_dependency(ev: Evaluator, function: Function) -> Call:
    """What `Depends(function)` would be."""
    node = ir.Call(ir.Name("Depends"), [ir.Name(function.name)], line=function.definition.line)
    return Call(Symbol.named("fastapi.Depends"), [function], {}, node, function.scope, ev.context, name="Depends")


def marker_in(value: Value | None) -> Call | None:
    symbols = [one for one in flatten([value]) if isinstance(one, Symbol)]
    return next((one.call for one in symbols if one.call and one.call.callee.name in MARKERS), None)


def _annotated_marker(kind: Value | None) -> Call | None:
    if not isinstance(kind, Applied) or kind.name not in ("Annotated", "Optional", "Union") or not kind.arguments:
        return None
    markers = filter(None, map(marker_in, reversed(kind.arguments[1:])))
    return next(markers, None) or _annotated_marker(kind.arguments[0])
