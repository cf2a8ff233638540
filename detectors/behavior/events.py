"""Finds the project's code that a library calls: the listeners of an event, and the hooks of a model."""

import re
from collections.abc import Iterator
from functools import cache

from detectors.behavior.outline import written_text
from detectors.behavior.program import Body, Program, is_function
from detectors.behavior.refs import ELEMENT, Ref
from detectors.engine import ir
from detectors.engine.declarations import classes_in
from detectors.engine.scope import Module
from detectors.engine.values import Class, Function
from detectors.model import WriteKind
from detectors.project import SourceFile
from detectors.searching import occurs
from detectors.words import words

EMITS = {"emit", "emitAsync", "publish", "trigger", "fire"}
SIGNALS = {"send", "send_robust"}
"""In Python the event is the object that these are called on."""
SUBSCRIBES = {"on", "once", "addListener", "prependListener", "subscribe"}
LISTENS = {"OnEvent", "receiver", "on"}
_MAY_LISTEN = re.compile(rb"\.(?:on|once|addListener|prependListener|subscribe)\(|@OnEvent\(|@receiver\(")

_MOMENTS: dict[WriteKind, set[str]] = {
    "adds": {"save", "create", "commit"},
    "updates": {"save", "update", "commit"},
    "upserts": {"save", "create", "update", "commit"},
    "deletes": {"delete", "destroy", "remove"},
}
"""The words in the names of the hooks that each kind of write runs, as in `post_save` and `afterCreate`."""
_HOOK_PREFIXES = ("pre", "post", "before", "after")
MAX_CHAIN_BYTES = 120
"""How far before a hook's call its model or schema is looked for."""
_MAY_HOOK = {
    "python": re.compile(rb"def (?:save|delete)\(|_(?:save|delete)[,\]]"),
    "javascript": re.compile(
        rb"\.(?:pre|post)\(['\"](?:save|remove|delete|update)|\.(?:addHook|before[A-Z]|after[A-Z])\w*\((?!\))"
    ),
    "ruby": re.compile(rb"(?:before|after)_(?:save|create|update|destroy|commit)"),
}


class Events:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._files = cache(self._files_with_listeners)
        self._listeners = cache(self._find_listeners)

    def listeners(self, body: Body, call: ir.Call) -> list[Ref]:
        """Those that a call wakes, if it emits an event. An event goes by its name, or by its constant's."""
        match call:
            case ir.Call(ir.Member(_, name), [event, *_]) if name in EMITS:
                key = _name_of(event)
            case ir.Call(ir.Member(ir.Name(key), name)) if name in SIGNALS and body.language == "python":
                pass
            case _:
                return []
        files = [file for file in self._files(body.language) if key and key.encode() in file.source]
        return [listener for file in files for heard, listener in self._listeners(file) if heard == key]

    def _files_with_listeners(self, language: str) -> list[SourceFile]:
        return [file for file in self._program.ev.languages[language].files if occurs(_MAY_LISTEN, file.source)]

    def _find_listeners(self, file: SourceFile) -> list[tuple[str, Ref]]:
        program, module = self._program, self._program.ev.load(file)
        found = [
            (_name_of(call.arguments[0]), listener)
            for call in _calls_in(module)
            if ir.last_name(call) in SUBSCRIBES and len(call.arguments) == 2
            for listener in _functions(program, module, call.arguments[1])
        ]
        for function, decorator in _decorated(program, module):
            if ir.last_name(decorator) in LISTENS:
                found.append((_name_of(decorator.arguments[0]), Ref("shared", function)))
        return found


class ModelHooks:
    """A Django model's `save` and its signals, the hooks of Mongoose and Sequelize, and Rails' callbacks."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._files = cache(self._files_with_hooks)
        self._hook_calls = cache(_hook_calls)
        self.of = cache(self._find)

    def _files_with_hooks(self, language: str) -> list[SourceFile]:
        pattern = _MAY_HOOK.get(language)
        return [file for file in self._program.ev.languages[language].files if pattern and occurs(pattern, file.source)]

    def _find(self, model: str, kind: WriteKind, language: str) -> list[tuple[Ref, Ref]]:
        """Each hook that a write runs, with the row that it is given."""
        row = Ref("new", None, (model,)) if kind == "adds" else Ref("store", None, (model, ELEMENT))
        files = [file for file in self._files(language) if kind in _MOMENTS and model.encode() in file.source]
        if language == "javascript":
            files = [file for file in files if _may_add_hooks(file, model)]
        hooks = [hook for file in files for hook in self._hooks_in(self._program.ev.load(file), model)]
        return [(row.holding(hook.value), row) for moment, hook in hooks if _MOMENTS[kind] & set(words(moment))]

    def _hooks_in(self, module: Module, model: str) -> Iterator[tuple[str, Ref]]:
        program, cls = self._program, module.scope.variables.get(model)
        if module.file.language == "javascript":
            yield from self._added_hooks(module, model)
        elif isinstance(cls, Class):
            yield from self._methods_as_hooks(cls)
        for function, decorator in _decorated(program, module) if module.file.language == "python" else ():
            if any(name == "sender" and ir.last_name(value) == model for name, value in decorator.keywords):
                yield ir.render(decorator.arguments[0]), Ref("shared", function)

    def _methods_as_hooks(self, cls: Class) -> Iterator[tuple[str, Ref]]:
        named = [(name, name) for name in ("save", "delete") if cls.module.file.language == "python"]
        for call in cls.definition.statements:
            if isinstance(call, ir.Call) and ir.last_name(call).startswith(_HOOK_PREFIXES):
                symbols = [one.value for one in call.arguments if isinstance(one, ir.Cast)]
                named += [(ir.last_name(call), written_text(one)) for one in symbols]
        classes = self._program.classes
        for moment, name in named:
            yield from ((moment, Ref("shared", one)) for one in classes.methods(classes.instance(cls), name, 0))

    def _added_hooks(self, module: Module, model: str) -> Iterator[tuple[str, Ref]]:
        """`noteSchema.pre("save", hook)` and `Note.afterCreate(hook)`."""
        for call in self._hook_calls(module):
            *owners, name = ir.names_along(call.callee)
            is_its_own = any(one.lower().removesuffix("schema") in (model.lower(), "") for one in filter(None, owners))
            if is_its_own:
                moment = f"{name} {written_text(call.arguments[0])}"
                yield from ((moment, one) for one in _functions(self._program, module, call.arguments[-1]))


def _may_add_hooks(file: SourceFile, model: str) -> bool:
    starts = [found.start() for found in _MAY_HOOK["javascript"].finditer(file.source)]
    before = b" ".join(file.source[max(start - MAX_CHAIN_BYTES, 0) : start] for start in starts).lower()
    return b"schema" in before or model.lower().encode() in before


def _hook_calls(module: Module) -> list[ir.Call]:
    names = (*_HOOK_PREFIXES, "addHook")
    return [call for call in _calls_in(module) if call.arguments and ir.last_name(call).startswith(names)]


def _calls_in(module: Module) -> Iterator[ir.Call]:
    return (node for node in ir.walk(module.statements) if type(node) is ir.Call and type(node.callee) is ir.Member)


def _functions(program: Program, module: Module, node: ir.Node) -> list[Ref]:
    """Those that an expression stands for, at the top of its file."""
    if isinstance(node, ir.FunctionDef):
        return [Ref("shared", Function(node, module.scope))]
    holder = ir.FunctionDef("", (), lambda: [ir.Return(node)])
    return list(filter(is_function, program.body(Function(holder, module.scope)).result))


def _decorated(program: Program, module: Module) -> Iterator[tuple[Function, ir.Call]]:
    """The functions and methods of a file, with each of their decorators that has an argument."""
    functions = [one for one in module.scope.variables.values() if isinstance(one, Function)]
    functions += [one for cls in classes_in(program.ev, module) for one in program.ev.methods(cls)]
    for function in functions:
        decorators = function.definition.annotations
        yield from ((function, one) for one in decorators if isinstance(one, ir.Call) and one.arguments)


def _name_of(event: ir.Node) -> str:
    return written_text(event) if isinstance(event, ir.Constant) else ir.last_name(event)
