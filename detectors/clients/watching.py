"""The files in which a wrapper may be used, and the speculative runs of their functions."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable

from detectors.clients.library import VERB_METHODS
from detectors.engine import ir
from detectors.engine.call import Speculation
from detectors.engine.scope import Scope
from detectors.engine.text import literals, spell
from detectors.engine.values import Class, Const, Function, Obj, Text
from detectors.framework import Scan
from detectors.project import SourceFile

Patterns = list[re.Pattern[bytes]]

VERB_NAMES = {*VERB_METHODS, "del"}
MAX_VARIANTS = 300
MAX_STEPS = 10_000


class Watching:
    def __init__(self, scan: Scan, wrappers: set[ir.Node]) -> None:
        self._speculator = scan.ev.speculator
        self._project = scan.project
        self._wrappers = wrappers
        self._patterns: dict[SourceFile, Patterns] = {}
        self._matched: dict[tuple[ir.Node, int], bool] = {}
        self._read: Counter[SourceFile] = Counter()
        """How many of a file's definitions have been looked at since it last gained a pattern."""
        self._tried: dict[ir.Node, set[Hashable]] = defaultdict(set)
        self._entered: set[tuple[ir.Node, Scope]] = set()
        """The closures that have been run where they were made, and need no speculative run."""

    def __contains__(self, file: SourceFile) -> bool:
        return file in self._patterns

    def watch(self, file: SourceFile, patterns: Patterns) -> None:
        """The file's definitions that match any of the patterns will be tried."""
        # What was tried before may call something that is only now known to be a wrapper.
        for value, _ in self._speculator.definitions(file) if file in self else ():
            if value.definition in self._tried and _matches(value, patterns):
                del self._tried[value.definition]
        self._patterns[file] = list(dict.fromkeys([*self._patterns.get(file, []), *patterns]))
        self._read[file] = 0

    def may_send(self, value: Function | Class) -> bool:
        patterns = self._patterns.get(value.scope.module.file, [])
        key = (value.definition, len(patterns))
        if key not in self._matched:
            self._matched[key] = _matches(value, patterns)
        return self._matched[key]

    def note_tried(self, function: Function) -> None:
        self._tried[function.definition].add(_identity(function))

    def note_entered(self, closure: Function) -> None:
        self._entered.add((closure.definition, closure.scope))

    def try_definitions(self) -> None:
        """Trying one definition may add others, to this file or to that of a base class."""
        while unread := [file for file in self._patterns if self._read[file] < len(self._speculator.definitions(file))]:
            for file in unread:
                definitions = self._speculator.definitions(file)[self._read[file] :]
                self._read[file] += len(definitions)
                for value, parent in definitions:
                    if self.may_send(value) and not _is_made_by_itself(value, parent) and self._is_worth_trying(value):
                        self._try(value, parent)

    def _is_worth_trying(self, value: Function | Class) -> bool:
        definition, tried = value.definition, self._tried[value.definition]
        if (definition, value.scope) in self._entered:
            return False
        # An object with every verb for one URL says nothing of which are used. Its callers do.
        is_verb = isinstance(value, Function) and value.is_closure and value.name in VERB_NAMES
        if is_verb and tried and definition in self._wrappers:
            return False
        is_new = _identity(value) not in tried
        if is_new and len(tried) >= MAX_VARIANTS:
            reason = f"a function that is used in more than {MAX_VARIANTS} ways"
            self._project.skip(value.scope.module.file.path, reason, definition.line)
        return is_new and len(tried) < MAX_VARIANTS

    def _try(self, value: Function | Class, parent: Speculation | None) -> None:
        self._tried[value.definition].add(_identity(value))
        if isinstance(value, Class):
            self._speculator.note_instance(self._speculator.instance_of(value))
            return
        # Stale from the start, so that it neither adds a server's routes nor displaces any.
        self._speculator.attempt(value, Speculation(value.definition, parent, superseded=True), MAX_STEPS)


def _is_made_by_itself(value: Function | Class, speculation: Speculation | None) -> bool:
    """A callback that sets itself up again, as for a list's next page, would be tried without end."""
    while speculation and speculation.definition is not value.definition:
        speculation = speculation.parent
    return speculation is not None


def _matches(value: Function | Class, patterns: Patterns) -> bool:
    return any(pattern.search(value.scope.module.file.source, *value.definition.span) for pattern in patterns)


def _identity(value: Function | Class) -> Hashable:
    """Two copies of a function send the same requests if they see the same class and the same strings."""
    this = (value.this or value.scope.this) if isinstance(value, Function) else None
    tables = [scope.variables for scope in value.scope.outwards() if scope.parent]
    tables += [this.fields] if isinstance(this, Obj) else []
    held = [one for table in tables for one in table.values()]
    held += [one for table in held if isinstance(table, Obj) and not table.cls for one in table.fields.values()]
    texts = frozenset(spell(one) for one in held if isinstance(one, Const | Text) and literals(one))
    return this.cls if isinstance(this, Obj) else None, texts
