"""The rules that FluentValidation's validators set on a class's properties."""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from detectors.engine import ir
from detectors.engine.call import Annotation
from detectors.engine.declarations import classes_in
from detectors.engine.members import class_scope
from detectors.engine.values import Applied, Class
from detectors.languages.base import Language
from detectors.project import SourceFile

VALIDATOR = re.compile(rb"Validator<(?:\w+\.)*(\w+)>")
CONDITIONS = {"When", "Unless", "WhenAsync", "UnlessAsync"}


class Validators:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._ev = language.ev
        self.rules = cache(self._rules)

    def _rules(self, model: Class) -> dict[str, list[Annotation]]:
        """By the name of the property."""
        found: dict[str, list[Annotation]] = {}
        for validator in self._validators_of(model):
            constructors = [one for one in validator.definition.methods if one.kind == "constructor"]
            for statement in (node for constructor in constructors for node in constructor.body):
                calls = _calls(statement)
                name = _property_named(calls[0]) if calls else ""
                if name and CONDITIONS.isdisjoint(map(ir.last_name, calls)):
                    rules = [ir.Call(ir.Name(ir.last_name(call)), call.arguments) for call in calls[1:]]
                    found.setdefault(name, []).extend(self._ev.annotations(rules, class_scope(validator)))
        return found

    def _validators_of(self, model: Class) -> Iterator[Class]:
        for file in self._files.get(model.name, ()):
            for cls in classes_in(self._ev, self._ev.load(file)):
                bases = [one for one in cls.inherited.items if isinstance(one, Applied) and one.arguments == [model]]
                if any(base.name.endswith("Validator") and not base.name.startswith("I") for base in bases):
                    yield cls

    @cached_property
    def _files(self) -> dict[str, list[SourceFile]]:
        """By the name of the class that they validate."""
        index: dict[str, list[SourceFile]] = {}
        for file in self._language.files:
            for name in set(VALIDATOR.findall(file.source)) if b"RuleFor" in file.source else ():
                index.setdefault(name.decode(), []).append(file)
        return index


def _calls(node: ir.Node) -> list[ir.Call]:
    """Of a fluent expression, first to last."""
    if not isinstance(node, ir.Call):
        return []
    return [*_calls(node.callee.owner), node] if isinstance(node.callee, ir.Member) else [node]


def _property_named(call: ir.Call) -> str:
    """`Title`, for `RuleFor(x => x.Title)`."""
    match call:
        case ir.Call(arguments=[ir.FunctionDef(body=[ir.Return(ir.Member(ir.Name(), name))])]):
            return name if ir.last_name(call) == "RuleFor" else ""
    return ""
