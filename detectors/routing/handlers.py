"""What a handler reads from the request, and what it changes."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from detectors.engine import ir
from detectors.engine.call import Call, Watcher
from detectors.engine.text import string, strings
from detectors.engine.values import Class, Const, Function, Lazy, Model, Obj, Symbol, Unknown, Value, flatten, unwrap
from detectors.model import Endpoint, JsonSchema
from detectors.routing.inputs import add_read_fields, declare, folded, validated_parts
from detectors.routing.requests import bound_arguments, handed, identity, is_request, request_arguments, run_watched
from detectors.routing.routers import HTTP_METHODS, Dialect, Part, Route
from detectors.schemas.types import Schemas

if TYPE_CHECKING:
    from detectors.framework import Scan

MAX_FOLLOWED_DEPTH = 5
GETTERS = {"", "get", "getall", "getlist", "has", "fetch", "pop"}
CONVERSIONS = {
    **dict.fromkeys(("parseInt", "int", "Atoi", "ParseInt", "ParseUint", "intval"), "integer"),
    **dict.fromkeys(("parseFloat", "Number", "float", "ParseFloat"), "number"),
}
METHOD_TYPES = {
    **dict.fromkeys(("trim", "strip", "toLowerCase", "lower", "split", "startsWith"), "string"),
    **dict.fromkeys(("map", "forEach", "filter", "some", "every"), "array"),
}
VALIDATES = re.compile(r"(?i)(safe|model_)?(parse|validate|load|assert|attempt|check)")
DECLARES_INPUT = re.compile(r"(Schema|Serializer|Form|^parse_args)$")
EFFECT = re.compile(
    r"(?i:delete|destroy|remove|update|upsert|insert|create|save|purge|truncate|revoke|reset|log_?out|sign_?out"
    r"|send_?e?mail|send_?sms|send_?notification|enqueue|commit|(find(one|byid)and)(update|delete|remove))(?![a-z])"
)
HARMLESS = re.compile(
    r"(?i)hash|hmac|cipher|stream|client|logger|log\b|url|params|header|listener|cache|cookie|error|exception|response"
    r"|query_?builder|element|context|form$|create_?(access|refresh|jwt)|provider|\b(Object|Date|Buffer|axios|crypto)\."
)


@dataclass
class Facts:
    fields: dict[Part, dict[str, JsonSchema]] = field(default_factory=dict)
    schemas: dict[Part, JsonSchema] = field(default_factory=dict)
    effects: list[str] = field(default_factory=list)


class Input(Model):
    """A part of the request. Reading a field of it records the field."""

    live = False

    def __init__(self, part: Part, facts: Facts, schemas: Schemas) -> None:
        self.part: Part = part
        self._facts = facts
        self._schemas = schemas

    def truth(self) -> None:
        return None

    def equals(self, other: Value) -> None:
        """Asking whether it holds a name reads that field."""
        if name := string(other):
            self.member(name)

    def member(self, name: str) -> Value | None:
        if name in ("[]", "length") or name.isdigit():
            return None
        schema = self._facts.fields.setdefault(self.part, {}).setdefault(name, {})
        return InputField(name, self, schema=schema, in_body=self.part == "body")

    def invoke(self, method: str, call: Call) -> Value | None:
        if method.lower() not in GETTERS:
            return None
        if (name := string(call.argument(0))) is not None:
            found, conversion = self.member(name), call.argument(None, "type")
            if isinstance(found, InputField) and conversion and conversion.name in CONVERSIONS:
                found.schema.setdefault("type", CONVERSIONS[conversion.name])
            return found
        for target in call.arguments:
            self.validated_by(target)
        return self

    def validated_by(self, declaration: Value | None) -> None:
        schema = self._schemas.declared_by(declaration) if declaration else None
        if schema:
            self._facts.schemas.setdefault(self.part, schema)


@dataclass(eq=False)
class InputField(Unknown):
    schema: JsonSchema = field(default_factory=dict)
    in_body: bool = False

    @property
    def nested(self) -> dict[str, JsonSchema]:
        self.schema["type"] = "object"
        properties: dict[str, JsonSchema] = self.schema.setdefault("properties", {})
        return properties

    def called(self, method: str) -> None:
        """What was taken for a field of it is a method."""
        self.nested.pop(method, None)
        if not self.nested:
            self.schema.clear()
            self.schema |= {"type": METHOD_TYPES[method]} if method in METHOD_TYPES else {}


class Trace(Watcher):
    def __init__(self, scan: Scan, dialect: Dialect, method: Value) -> None:
        self._scan = scan
        self.method = method
        self._dialect = dialect
        self.facts = Facts()

    def member(self, owner: Unknown, name: str) -> Value | None:
        if isinstance(owner, InputField) and owner.in_body and name != "length" and not name.isdigit():
            return InputField(name, owner, schema=owner.nested.setdefault(name, {}), in_body=True)
        if name.lower() == "method" and (is_request(owner) or (isinstance(owner, Symbol) and owner.name == "request")):
            return self.method
        part = self._dialect.inputs.get(f"{owner.path}.{name}") if isinstance(owner, Symbol) else None
        return Input(part, self.facts, self._scan.schemas) if part else None

    def skip(self, call: Call) -> Value | None:
        if self._carries_request(call) or DECLARES_INPUT.search(call.name):
            return None
        self._note_effect(call)
        return Unknown(call.name)

    def follows(self, call: Call) -> bool:
        return True

    def call(self, call: Call) -> Value | None:
        self._note_effect(call)
        self._note_input(call)
        if isinstance(call.callee, Function | Class):
            is_followed = self._carries_request(call) and len(call.context.stack) < MAX_FOLLOWED_DEPTH
            made = call.callee if isinstance(call.callee, Class) else None
            return None if is_followed else Unknown(call.name, type=made)
        if isinstance(call.callee, Unknown) and not isinstance(call.callee.parent, Model):
            for callback in [value for value in call.held if isinstance(value, Function)]:
                given = call.receiver if call.name == "then" and call.receiver else Unknown()
                self._scan.ev.call(callback, [given, Unknown(), Unknown()], at=call)
        return None

    def _carries_request(self, call: Call) -> bool:
        """Whether the callee may read more of the request. What a service does with the body is its own affair."""
        given = handed(call, depth=1)
        if any(is_request(value) and isinstance(value, Symbol) and "." not in value.path for value in given):
            return True
        is_input = any(isinstance(value, Input) for value in given)
        return (is_input and VALIDATES.match(call.name) is not None) or (is_input and call.receiver is None)

    def _note_input(self, call: Call) -> None:
        if isinstance(call.receiver, InputField) and call.receiver.in_body:
            call.receiver.called(call.name)
        given = [*call.held, *call.held_keywords.values()]
        for value in given:
            if isinstance(value, InputField) and call.name in CONVERSIONS:
                value.schema.setdefault("type", CONVERSIONS[call.name])
            elif (
                isinstance(value, InputField)
                and isinstance(call.callee, Class)
                and value is call.held_keywords.get("data")
            ):
                value.schema |= self._scan.schemas.declared_by(call.callee) or {}
            elif isinstance(value, Input) and (VALIDATES.match(call.name) or isinstance(call.callee, Class)):
                others = [one.force() for one in given if isinstance(one, Lazy | Symbol | Class)]
                for candidate in (call.receiver, call.callee if isinstance(call.callee, Class) else None, *others):
                    value.validated_by(candidate)

    def _note_effect(self, call: Call) -> None:
        if not EFFECT.match(call.name) or not isinstance(call.receiver, Unknown | Obj | Class | None):
            return
        if call.name.startswith("create") and call.receiver is None:
            # Most are factories, which change nothing.
            return
        label = ".".join(re.sub(r"\(.*\)", "", ir.render(call.node.callee)).split(".")[-2:])
        if not HARMLESS.search(label) and label not in self.facts.effects:
            self.facts.effects.append(label)


class MethodTests(Model):
    """Stands for the request's method, and notes the methods that it is compared with."""

    live = False

    def __init__(self) -> None:
        self.served: list[str] = []

    def equals(self, other: Value) -> None:
        self.served += [name.upper() for name in strings(other) if name.upper() in HTTP_METHODS]

    def invoke(self, method: str, call: Call) -> Value:
        return self


def methods_tested(scan: Scan, handler: Function) -> list[str]:
    """The methods that a handler for all of them tells apart."""
    tests = MethodTests()
    run_watched(scan.ev, Trace(scan, Dialect(""), tests), handler, request_arguments(handler))
    return list(dict.fromkeys(tests.served))


class Handlers:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._facts: dict[tuple[Hashable, str], Facts] = {}

    def describe(self, endpoint: Endpoint, route: Route, dialect: Dialect) -> None:
        """Fills in what the framework has not declared."""
        before = [(one.value, one.dialect or dialect) for one in route.middleware if one.value]
        steps = [(value, style) for value, style in before if style.inputs]
        handlers = list(flatten([route.handler]))
        found = []
        for value, style in [*steps, *((handler, dialect) for handler in handlers)]:
            found.append(facts := self._trace(value, style, endpoint.method))
            if value in handlers or _is_inline(value):
                endpoint.effects += [effect for effect in facts.effects if effect not in endpoint.effects]
        declared = [pair for value, _ in steps for pair in validated_parts(self._scan, value)]
        for part, schema in [*(pair for facts in found for pair in facts.schemas.items()), *folded(declared)]:
            declare(self._scan.schemas, endpoint, part, schema)
        for facts in found:
            for part, fields in facts.fields.items():
                add_read_fields(endpoint, part, fields)

    def _trace(self, value: Value, dialect: Dialect, method: str) -> Facts:
        function = unwrap(value)
        if function is None:
            return Facts()
        key = (identity(function), method)
        if key not in self._facts:
            trace = Trace(self._scan, dialect, Unknown() if method == "ANY" else Const(method))
            arguments = bound_arguments(function) if dialect.binds_parameters else request_arguments(function)
            run_watched(self._scan.ev, trace, function, arguments)
            self._facts[key] = trace.facts
        return self._facts[key]


def _is_inline(value: Value) -> bool:
    """Whether a step was written for this route, and so is a part of its handler."""
    call = value.call if isinstance(value, Function | Unknown) else None
    written = call.held if call else [value]
    return any(isinstance(one, Function) and not one.name for one in written)
