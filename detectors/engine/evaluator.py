"""The evaluator's state, and the operations that languages and frameworks use. `Interpreter` completes it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from detectors.engine import ir
from detectors.engine.call import Annotation, Call, Context, Exit, OutOfStepsError, SourceLocation
from detectors.engine.hooks import Listener, Semantics
from detectors.engine.scope import Module, Scope
from detectors.engine.speculation import Speculator
from detectors.engine.values import NONE, Applied, Class, Function, Lazy, Obj, Symbol, Unknown, Value, either
from detectors.project import Project, SourceFile

TRANSPARENT_TYPES = {"Optional", "Promise", "Future", "Task", "Annotated", "Readonly"}

Table = dict[str, Value]
Journal = dict[tuple[int, str], tuple[Table, Value | None]]
"""For each variable or field that a branch has set, its table and what it held before."""


class Evaluator(ABC):
    def __init__(self, project: Project) -> None:
        self.project = project
        self.languages: dict[str, Semantics] = {}
        self.frameworks: list[Listener] = []
        self.context = Context()
        self.journal: Journal | None = None
        self.speculator = Speculator(self)
        self.modules: dict[str, Module] = {}

    def load(self, file: SourceFile) -> Module:
        """Runs a file's top level, once."""
        if file.path not in self.modules:
            module = self.modules[file.path] = Module(file, self.languages[file.language])
            with self.guarded(Context(), file):
                self.run(module.statements, module.scope)
        return self.modules[file.path]

    def evaluate(self, node: ir.Node, scope: Scope) -> Value:
        return self.peek(node, scope).force()

    @abstractmethod
    def peek(self, node: ir.Node, scope: Scope) -> Value:
        """Evaluates, but leaves imports and calls that can wait undone."""

    def run(self, body: Sequence[ir.Node], scope: Scope) -> Value:
        result: Value = NONE
        for node in body:
            result = self.peek(node, scope)
        return result

    @abstractmethod
    def lookup(self, name: str, scope: Scope, arity: int | None = None) -> Value:
        """A variable, a member of `this`, or a global."""

    @abstractmethod
    def bind(self, target: ir.Node, value: Value, scope: Scope, *, declares: bool = True) -> None:
        """Assigns to a variable, a field or a pattern."""

    def store(self, table: Table, name: str, value: Value) -> None:
        if self.journal is not None:
            self.journal.setdefault((id(table), name), (table, table.get(name)))
        table[name] = value

    @abstractmethod
    def member(self, owner: Value, name: str) -> Value:
        """Unknown or null if the owner is not seen to have it."""

    @abstractmethod
    def find(self, owner: Value, name: str) -> Value | None:
        """A member that is known to be there, such as a class's own or inherited field."""

    def prepare(self, callee: Value, arguments: Sequence[Value], at: Call | None = None) -> Call:
        if at:
            return Call(callee, list(arguments), {}, at.node, at.scope, self.context, name=callee.name)
        assert isinstance(callee, Function | Class)
        node = ir.Call(ir.Name(callee.name), line=callee.definition.line)
        return Call(callee, list(arguments), {}, node, callee.scope, self.context, name=callee.name)

    @abstractmethod
    def call(self, callee: Value, arguments: Sequence[Value], at: Call | None = None) -> Value:
        """Calls now. `at` is the call on whose behalf; only a function or class of the project can do without."""

    @abstractmethod
    def unknown_arguments(self, callee: Function | Class) -> list[Value]:
        """One for each parameter of a function, or of a class's constructor."""

    @abstractmethod
    def initialise(self, instance: Obj, cls: Class) -> None:
        """Runs the constructor with unknown arguments."""

    @abstractmethod
    def class_scope(self, cls: Class, this: Value) -> Scope:
        """Where the values of a class's fields are evaluated."""

    def methods(self, cls: Class) -> list[Function]:
        """Its own and inherited methods, bound to an instance that is made when one of them needs it."""
        found: list[Function] = []
        for owner in cls.lineage():
            overridden = {method.name for method in found}
            own = [one for one in owner.definition.methods if one.name not in overridden and one.kind != "constructor"]
            this = cls.instance or Unknown("this", type=cls)
            found += [Function(method, owner.scope, this, owner, name=method.name) for method in own]
        return found

    def enum_members(self, cls: Class) -> dict[str, Value]:
        return {field.name: self.member(cls, field.name) for field in cls.definition.fields if field.static}

    @abstractmethod
    def annotations(self, nodes: Sequence[ir.Node], scope: Scope) -> list[Annotation]:
        """Evaluates annotations' names and arguments, without calling them."""

    def typed(self, value: Value, declared: ir.Node | None, scope: Scope) -> Value:
        """Makes an unknown value an instance of its declared type."""
        context = self.context
        if declared and context.watcher:
            context.watcher.typed(value, declared, scope)
        if declared is None or type(value) is not Unknown or value.type or context.watcher:
            return value

        def compute() -> Value:
            kind = self.evaluate(declared, scope)
            with self.guarded(context, scope.module.file):
                return self.instance_of(kind, value, scope)
            return value

        return self.later(compute, value.name, detached=True)

    def instance_of(self, declared: Value, value: Unknown, scope: Scope) -> Value:
        kind = declared
        while isinstance(kind, Applied) and kind.parent:
            present = [argument for argument in kind.arguments if argument != NONE]
            is_wrapper = kind.name in TRANSPARENT_TYPES or (kind.name == "Union" and len(present) == 1)
            kind = present[0] if is_wrapper and present else kind.parent
        for framework in scope.module.language.frameworks:
            if (modelled := framework.on_type(kind, value, SourceLocation(scope.module.file.path, 0))) is not None:
                return modelled
        if isinstance(kind, Class) and kind.definition.kind == "class":
            instance = self.speculator.instance_of(kind)
            return either([instance, NONE]) if declared.name == "Optional" else instance
        return replace(value, type=declared)

    def later(self, compute: Callable[[], Value], name: str = "", *, detached: bool = False) -> Lazy:
        """Puts work off. It runs in today's context or, if `detached`, as a module's top level would."""
        context = None if detached else self.context

        def resume() -> Value:
            outer, journal = self.context, self.journal
            self.context, self.journal = context or Context(), None
            try:
                return compute().force()
            except (Exit, OutOfStepsError):
                return Unknown(name)
            finally:
                self.context, self.journal = outer, journal

        return Lazy(resume, name)

    @contextmanager
    def guarded(self, context: Context, file: SourceFile, line: int | None = None) -> Iterator[None]:
        """Runs a piece of work apart from the rest. If it cannot be finished, it is listed as unread."""
        outer, journal = self.context, self.journal
        self.context, self.journal = context, None
        try:
            yield
        except Exit:
            pass
        except (OutOfStepsError, RecursionError):
            if not context.watcher:
                self.project.skip(file.path, "too long or too deeply nested to follow to its end", line)
        except Exception as error:
            self.project.failed(file.path, error, line)
        finally:
            self.context, self.journal = outer, journal

    def _listening(self, scope: Scope) -> list[Listener]:
        return [] if self.context.watcher else scope.module.language.frameworks

    def offer(self, call: Call) -> Value | None:
        for framework in self._listening(call.scope):
            if (result := framework.on_call(call)) is not None:
                return result
        return None

    def intercept(self, call: Call) -> Value | None:
        for framework in self._listening(call.scope):
            if (result := framework.on_project_call(call)) is not None:
                return result
        return None

    def report_assignment(self, owner: Unknown, name: str, value: Value) -> None:
        if self.context.watcher:
            self.context.watcher.assign(owner, name, value)
        elif isinstance(owner, Symbol) or owner.parent:
            for framework in self.frameworks:
                framework.on_assignment(owner, name, value.force())

    def report_class(self, cls: Class) -> None:
        self.speculator.note_definition(cls)
        for framework in self._listening(cls.scope):
            framework.on_class(cls)
