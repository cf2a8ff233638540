"""Follows a method that builds routes to its definition when the object's class is chosen at run time."""

import re
from collections import defaultdict
from functools import cached_property

from detectors.engine.call import Call
from detectors.engine.values import Class, Function, Obj, Unknown, Value, either
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import SourceFile

METHOD = re.compile(rb"def (\w{1,40}_\w{1,40})\(\s{0,20}self\b")
MAX_CANDIDATES = 3


class Overrides(Framework):
    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._classes: dict[SourceFile, list[Class]] = defaultdict(list)

    @cached_property
    def _files(self) -> dict[str, list[SourceFile]]:
        """The files that declare routes, by the names of their methods. A name of one word is too common to go by."""
        files = defaultdict(list)
        for file in self.language.files:
            for name in set(METHOD.findall(file.source)) if file.triggers else ():
                files[name.decode()].append(file)
        return files

    def on_class(self, cls: Class) -> None:
        self._classes[cls.module.file].append(cls)

    def on_call(self, call: Call) -> Value | None:
        is_unknown = isinstance(call.receiver, Unknown) and (call.receiver.call or not call.symbol)
        return self._dispatch(call, None) if is_unknown else None

    def on_project_call(self, call: Call) -> Value | None:
        receiver, callee = call.receiver, call.callee
        is_only_typed = isinstance(receiver, Obj) and receiver.cls is not None and receiver is receiver.cls.instance
        if is_only_typed and isinstance(callee, Function) and not _declares_routes(callee):
            return self._dispatch(call, callee.owner)
        return None

    def _dispatch(self, call: Call, base: Class | None) -> Value | None:
        files = self._files.get(call.name, [])
        if len(files) > MAX_CANDIDATES:
            return None
        for file in files:
            self.ev.load(file)
        methods = [
            Function(method, cls.scope, Obj(cls=cls, open=True), cls, name=method.name)
            for file in files
            for cls in list(self._classes[file])
            for method in cls.definition.methods
            if method.name == call.name and (base is None or base in cls.lineage())
        ]
        results = [self.ev.call(method, call.held, at=call) for method in methods if _declares_routes(method)]
        return either(results) if results else None


def _declares_routes(function: Function) -> bool:
    return function.scope.module.file.is_triggered(*function.definition.span)
