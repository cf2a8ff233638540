"""Java."""

import re
from collections.abc import Sequence

from detectors.engine import ir
from detectors.engine.builtins import fill, join
from detectors.engine.call import Call
from detectors.engine.reading import flatten
from detectors.engine.scope import Module
from detectors.engine.values import Const, Items, Obj, Symbol, Value
from detectors.languages.java.declarations import JavaLowering
from detectors.languages.jvm import JvmLanguage

COLLECTIONS = {"ArrayList", "LinkedList", "HashSet", "LinkedHashSet"}
LIST_FACTORIES = {"List.of", "Set.of", "Stream.of", "Arrays.asList", "Arrays.stream", "Collections.singletonList"}


class Java(JvmLanguage):
    grammar_name = ("tree_sitter_java",)
    declaration = re.compile(rb"(?m)^(?:@\w+ )*(?:[a-z-]+ )*@?(?:class|interface|enum|record) +(\w+)")

    def lower(self, module: Module) -> Sequence[ir.Node]:
        return JavaLowering().file(self.parse(module.file))

    def call_builtin(self, call: Call) -> Value | None:
        receiver = call.receiver
        if receiver is None and call.name in COLLECTIONS:
            # Its argument is a collection to copy, or a capacity.
            return Items([one for one in flatten(call.arguments) if not _is_number(one)])
        if isinstance(receiver, Symbol):
            return _static_function(f"{receiver.name}.{call.name}", call)
        if isinstance(receiver, Items) and call.name == "toArray":
            return receiver
        if isinstance(receiver, Const | Obj) and call.name == "name":
            return self.ev.member(receiver, "name")
        if isinstance(receiver, Obj) and re.match("get[A-Z]", call.name):
            # Lombok writes the getter.
            return self.ev.find(receiver, call.name[3].lower() + call.name[4:])
        return None


def _is_number(value: Value) -> bool:
    return isinstance(value, Const) and isinstance(value.value, int)


def _static_function(name: str, call: Call) -> Value | None:
    if name in LIST_FACTORIES:
        return Items(list(flatten(call.arguments)))
    if name == "String.format" and call.held:
        return fill(call.arguments[0], call.arguments[1:], {})
    if name == "String.join" and call.held:
        return join(list(flatten(call.arguments[1:])), call.arguments[0])
    return None
