"""Swift."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.functions import apply, initialise
from detectors.engine.scope import Module
from detectors.engine.values import Class, Obj, Value
from detectors.languages.alike import Extensions
from detectors.languages.base import Language
from detectors.languages.swift.cases import call_cases
from detectors.languages.swift.declarations import SwiftLowering
from detectors.languages.swift.expressions import OWN_INIT
from detectors.languages.swift.foundation import call_foundation
from detectors.project import SourceFile

EXTENSION = re.compile(rb"extension ([\w.]+)")


class Swift(Language):
    grammar_name = ("tree_sitter_swift",)
    implicit_this = True
    null_is_blank = False
    returns_last_value = True
    declaration = re.compile(rb"(?m)^(?:@?\w+ +)*(?:class|struct|enum|protocol|actor|typealias|func|let|var) +(\w+)")

    def lower(self, module: Module) -> Sequence[ir.Node]:
        return SwiftLowering(self._extensions, module.file.path).file(self.parse(module.file))

    def resolve(self, specifier: str, importer: SourceFile) -> SourceFile | None:
        return self.project.files.get(specifier)

    def call_builtin(self, call: Call) -> Value | None:
        this, owner = call.scope.this, call.scope.owner
        if call.symbol == OWN_INIT and isinstance(this, Obj) and owner:
            initialise(self.ev, this, owner.lineage(), call)
            return this
        if call.symbol == OWN_INIT and isinstance(this, Class):
            return apply(self.ev, replace(call, callee=this))
        return call_cases(call) or call_foundation(call)

    @cached_property
    def _extensions(self) -> Extensions:
        return Extensions(self.files, EXTENSION)
