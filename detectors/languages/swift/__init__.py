"""Swift."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.functions import apply
from detectors.engine.scope import Module
from detectors.engine.text import string
from detectors.engine.values import Class, Const, Function, Obj, Symbol, Value, either, options
from detectors.languages.base import Language, grammar
from detectors.languages.swift.declarations import SwiftLowering
from detectors.languages.swift.expressions import AS_CASE, CASE_NAME, CASE_OF
from detectors.languages.swift.foundation import call_foundation
from detectors.project import SourceFile

EXTENSION = re.compile(rb"extension ([\w.]+)")


class Swift(Language):
    implicit_this = True
    null_is_blank = False
    returns_last_value = True
    declaration = re.compile(rb"(?m)^(?:@?\w+ )*(?:class|struct|enum|protocol|actor|func|let|var) (\w+)")

    def lower(self, module: Module) -> Sequence[ir.Node]:
        def extensions_elsewhere(name: str) -> list[str]:
            # Only a top-level type takes in the extensions of its own file.
            return [path for path in self._extensions.get(name.encode(), ()) if "." in name or path != module.file.path]

        return SwiftLowering(extensions_elsewhere).file(self.parse(module.file, grammar("tree_sitter_swift")))

    def resolve(self, specifier: str, importer: SourceFile) -> SourceFile | None:
        return self.project.files.get(specifier)

    def call_builtin(self, call: Call) -> Value | None:
        if call.symbol == AS_CASE:
            return self._as_case(call.held[0], string(call.argument(1)) or "", call)
        if call.symbol != CASE_OF:
            return call_foundation(call)
        subject = call.arguments[0]
        if isinstance(subject, Class):
            return Obj(call.held_keywords, subject, open=True)
        return either((isinstance(one, Obj) and one.get(CASE_NAME)) or one for one in options(subject))

    def _as_case(self, value: Value, type_name: str, call: Call) -> Value:
        is_call = isinstance(value, Symbol) and value.path.startswith(".")
        name = value.name.removeprefix(".") if is_call else string(value) if isinstance(value, Const) else None
        kind = self.ev.lookup(type_name, call.scope).force() if name else None
        found = self.ev.find(kind, name) if name and isinstance(kind, Class) else None
        if isinstance(found, Function) and isinstance(value, Symbol) and value.call:
            # `.note(id: 7)` may also be a static function of the type.
            return apply(self.ev, replace(value.call, callee=found))
        return found or value

    @cached_property
    def _extensions(self) -> dict[bytes, list[str]]:
        paths = defaultdict(list)
        for file in self.files:
            for name in set(EXTENSION.findall(file.source)):
                paths[name].append(file.path)
        return paths
