"""Fills a configuration's fields and parameters from the application's properties."""

from detectors.engine import ir
from detectors.engine.declarations import argument_of, type_name
from detectors.engine.evaluator import Evaluator
from detectors.engine.scope import Scope
from detectors.engine.text import string
from detectors.engine.values import Class, Const, Items, Obj, Unknown, Value
from detectors.servers.spring.properties import Properties, is_unresolved


class Beans:
    def __init__(self, ev: Evaluator, properties: Properties) -> None:
        self._ev = ev
        self._properties = properties

    def instance_of(self, cls: Class) -> Obj:
        fields = [(field, owner.scope) for owner in cls.lineage() for field in owner.definition.fields]
        filled = {field.name: value for field, scope in fields if (value := self.injected(field, scope))}
        return Obj(filled, cls, open=True)

    def injected(self, variable: ir.Variable, scope: Scope) -> Value | None:
        """What `@Value`, or a type with `@ConfigurationProperties`, gives a variable."""
        if written := string(argument_of(self._ev.annotations(variable.annotations, scope), "Value", "value")):
            return self._converted(variable, written)
        is_settings = variable.type and type_name(variable).endswith(("Properties", "Config", "Settings"))
        kind = self._ev.evaluate(variable.type, scope) if variable.type and is_settings else None
        if not isinstance(kind, Class):
            return None
        marks = self._ev.annotations(kind.definition.annotations, kind.scope)
        prefix = string(argument_of(marks, "ConfigurationProperties", "prefix", "value"))
        return self._bound(kind, prefix) if prefix else None

    def _bound(self, cls: Class, prefix: str) -> Obj:
        """A key that the project's files leave out may be set elsewhere, so its default is not trusted."""
        fields = [field for field in cls.definition.fields if not field.static]
        return Obj({one.name: self._converted(one, f"${{{prefix}.{one.name}}}") for one in fields}, cls, open=True)

    def _converted(self, variable: ir.Variable, written: str) -> Value:
        """A switch stays unknown, since a deployment may flip it."""
        kind = type_name(variable)
        if kind not in ("String", "List", "Set", "Array") or is_unresolved(text := self._properties.expand(written)):
            return Unknown(variable.name)
        return Const(text) if kind == "String" else Items([Const(one.strip()) for one in text.split(",") if one])
