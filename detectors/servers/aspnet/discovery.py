"""The reflection with which applications find their endpoint classes and hand each a builder."""

import re
from dataclasses import dataclass
from functools import cached_property

from detectors.engine.call import Call
from detectors.engine.declarations import classes_in, is_concrete, type_name
from detectors.engine.reading import flatten
from detectors.engine.text import string
from detectors.engine.values import NONE, Class, Const, Items, Model, Obj, Unknown, Value
from detectors.languages.base import Language
from detectors.servers.aspnet.minimal import Builder

BUILDER_TYPES = ("WebApplication", "IEndpointRouteBuilder", "RouteGroupBuilder", "IApplicationBuilder", "IRouteBuilder")
TAKES_BUILDER = re.compile(rb"\((?:WebApplication|IEndpointRouteBuilder|RouteGroupBuilder) \w+\)")
ALL_TYPES = {"GetTypes", "GetExportedTypes", "DefinedTypes", "ExportedTypes"}


@dataclass(eq=False)
class Type(Model):
    """Stands for `System.Type`."""

    cls: Class
    live = False

    def member(self, name: str) -> Value | None:
        return Const(self.cls.name) if name == "Name" else None

    def invoke(self, method: str, call: Call) -> Value | None:
        ev = self.cls.module.language.ev
        found = ev.find(self.cls, string(call.argument(0)) or "")
        if method == "GetProperty":
            return Reflected(found if found and not isinstance(found, Unknown) else NONE)
        return Reflected(found) if method == "GetMethod" and found else None


@dataclass(eq=False)
class Reflected(Model):
    """A method or a property."""

    value: Value

    def invoke(self, method: str, call: Call) -> Value:
        if method == "Invoke":
            return call.scope.module.language.ev.call(self.value, list(flatten([call.argument(1)])), at=call)
        return self.value


class Selection(Items):
    """Endpoint classes or their instances. It is already what any filter would leave."""


class Discovery:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._ev = language.ev

    def on_call(self, call: Call) -> Value | None:
        receiver, first = call.receiver, call.held[0] if call.held else None
        if call.name in ALL_TYPES or (receiver and receiver.name in ALL_TYPES and isinstance(receiver, Unknown)):
            return Selection([Type(cls) for cls in self._near(call)])
        if isinstance(receiver, Selection) and call.name in ("Where", "Cast", "OfType", "OrderBy", "ToList", "ToArray"):
            return receiver
        if isinstance(receiver, Selection) and call.name == "Select" and first:
            return Selection([self._ev.call(first.force(), [one], at=call) for one in receiver.held])
        if call.name == "CreateInstance" and isinstance(first, Type):
            return self._ev.speculator.instance_of(first.cls)
        if call.name == "GetType" and isinstance(receiver, Obj) and receiver.cls:
            return Type(receiver.cls)
        if isinstance(first, Builder) and type(receiver) is Unknown and not call.held[1:]:
            self._dispatch(call)
        return None

    def _dispatch(self, call: Call) -> None:
        """A builder is handed to an object of unknown class, so to every class with such a method."""
        for cls in self._near(call):
            if any(method.name == call.name for method in cls.definition.methods):
                self._ev.call(self._ev.member(self._ev.speculator.instance_of(cls), call.name), call.held, at=call)

    def _near(self, call: Call) -> list[Class]:
        """Those of the calling project, if it has any."""
        app_of = self._language.project.app_of
        own = app_of(call.context.stack[0].place.file if call.context.stack else call.place.file)
        return [cls for cls in self._classes if app_of(cls.module.file.path) == own] or self._classes

    @cached_property
    def _classes(self) -> list[Class]:
        files = [file for file in self._language.files if file.triggers and TAKES_BUILDER.search(file.source)]
        classes = [cls for file in files for cls in classes_in(self._ev, self._ev.load(file))]
        return [cls for cls in classes if is_concrete(cls) and cls.bases and _takes_builder(cls)]


def _takes_builder(cls: Class) -> bool:
    return any(type_name(one) in BUILDER_TYPES for method in cls.definition.methods for one in method.parameters[:1])
