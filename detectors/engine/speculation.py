"""Tries the functions that may declare endpoints but that nothing was seen to call.

A framework, a container or a dynamic import calls them in the running program. If a real caller turns up later,
the speculative run goes stale and what it recorded is dropped.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from typing import TYPE_CHECKING

from detectors.engine import ir
from detectors.engine.call import MAX_STEPS, Budget, Context, Speculation
from detectors.engine.values import Class, Function, Obj, Value

if TYPE_CHECKING:
    from detectors.engine.evaluator import Evaluator
    from detectors.project import SourceFile

SHALLOW_CALLS = 5
MAX_DEEP_RUNS = 8
NOTED = re.compile(rb"\0")
"""A trigger that matches no source. With it a file's definitions are noted, but none is tried."""


class Speculator:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._waiting: deque[tuple[Function | Class, Speculation | None]] = deque()
        self._triggered: dict[tuple[ir.Node, int], bool] = {}
        self._called: set[ir.Node] = set()
        self._tried: dict[ir.Node, list[Speculation]] = defaultdict(list)
        self._definitions: dict[SourceFile, list[tuple[Function | Class, Speculation | None]]] = defaultdict(list)

    def note_definition(self, value: Function | Class) -> None:
        context, file = self._ev.context, value.scope.module.file
        if not context.watcher and file.triggers:
            self._definitions[file].append((value, context.speculation))
            if self.is_triggered(value):
                self._waiting.append((value, context.speculation))

    def is_worth_running(self, value: Function | Class) -> bool:
        """Whether it may declare something. Deep in the stack, one run calls it only a few times."""
        if not self.is_triggered(value):
            return False
        context = self._ev.context
        if len(context.stack) < SHALLOW_CALLS:
            return True
        runs = (context.budget.outer or context.budget).deep_runs
        runs[value.definition] = runs.get(value.definition, 0) + 1
        return runs[value.definition] <= MAX_DEEP_RUNS

    def is_triggered(self, value: Function | Class) -> bool:
        file = value.scope.module.file
        key = (value.definition, len(file.triggers))
        if key not in self._triggered:
            self._triggered[key] = file.is_triggered(*value.definition.span)
        return self._triggered[key]

    def definitions(self, file: SourceFile) -> list[tuple[Function | Class, Speculation | None]]:
        """Every class, bound method and closure of a file so far, with the speculative run that made it."""
        if not file.triggers:
            # Whatever was run of it left no notes.
            self._ev.modules.pop(file.path, None)
            file.triggers.append(NOTED)
        self._ev.load(file)
        return self._definitions[file]

    def note_instance(self, instance: Obj) -> None:
        for cls in instance.cls.lineage() if instance.cls else ():
            if cls.module.file.triggers:
                self._note_members(cls, instance)

    def _note_members(self, cls: Class, this: Value) -> None:
        for method in cls.definition.methods:
            if method.kind != "constructor":
                self.note_definition(Function(method, cls.scope, this, cls, name=method.name))
        for variable in cls.definition.fields:
            if isinstance(variable.value, ir.FunctionDef):
                scope = self._ev.class_scope(cls, this)
                self.note_definition(Function(variable.value, scope, name=variable.name))
            elif isinstance(variable.value, ir.Call) and not self._ev.context.watcher:
                self._ev.member(this, variable.name)

    def note_call(self, definition: ir.Node) -> None:
        context = self._ev.context
        if context.watcher or context.stale or definition in self._called:
            return
        speculation = context.speculation
        while speculation and speculation.definition is not definition:
            speculation = speculation.parent
        if speculation is None:
            self._called.add(definition)
            for earlier in self._tried.get(definition, ()):
                earlier.superseded = True

    def run(self) -> None:
        while self._waiting:
            value, parent = self._waiting.popleft()
            definition = value.definition
            is_covered = definition in self._called or any(
                not speculation.stale for speculation in self._tried[definition]
            )
            if not is_covered and not (parent and parent.stale):
                self._tried[definition].append(speculation := Speculation(definition, parent))
                self.attempt(value, speculation)

    def attempt(self, value: Function | Class, speculation: Speculation | None = None, steps: int = MAX_STEPS) -> Value:
        """Calls a function, or makes an instance, with unknown arguments."""
        arguments = self._ev.unknown_arguments(value)
        context = Context(speculation=speculation, budget=Budget(steps))
        with self._ev.guarded(context, value.scope.module.file, value.definition.line):
            return self._ev.call(value, arguments)
        return Obj(open=True)

    def instance_of(self, cls: Class) -> Obj:
        """An instance as a dependency-injection container would make it."""
        if cls.instance is None:
            cls.instance = Obj(cls=cls, open=True)
            speculation = Speculation(cls.definition, None, superseded=cls.definition in self._called)
            self._tried[cls.definition].append(speculation)
            with self._ev.guarded(Context(speculation=speculation), cls.module.file, cls.definition.line):
                self._ev.initialise(cls.instance, cls)
                self.note_instance(cls.instance)
        return cls.instance
