"""What a handler reads from the request, and what it changes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from detectors.engine import ir
from detectors.engine.call import Call, Watcher
from detectors.engine.text import string
from detectors.engine.values import Class, Function, Lazy, Model, Obj, Symbol, Unknown, Value, flatten, unwrap
from detectors.model import Endpoint, JsonSchema
from detectors.routing.inputs import add_read_fields, declare, validated_parts
from detectors.routing.requests import handed, is_request, request_arguments, run_watched
from detectors.routing.routers import Dialect, Part, Route
from detectors.schemas.types import Schemas

if TYPE_CHECKING:
    from detectors.framework import Scan

MAX_FOLLOWED_DEPTH = 5
GETTERS = {"", "get", "getall", "getlist", "has", "fetch", "pop"}
CONVERSIONS = {
    **dict.fromkeys(("parseInt", "int", "Atoi", "ParseInt", "ParseUint", "intval"), "integer"),
    **dict.fromkeys(("parseFloat", "Number", "float", "ParseFloat"), "number"),
}
VALIDATES = re.compile(r"(?i)(safe)?(parse|validate|load|assert|attempt|check)")
EFFECT = re.compile(
    r"(?i:delete|destroy|remove|update|upsert|insert|create|save|purge|truncate|revoke|reset|log_?out|sign_?out"
    r"|send_?e?mail|send_?sms|send_?notification|enqueue|commit|(find(one|byid)and)(update|delete|remove))(?![a-z])"
)
HARMLESS = re.compile(
    r"(?i)hash|hmac|cipher|stream|client|logger|log\b|url|params|header|listener|cache|cookie|error|exception|response"
    r"|query_?builder|element|context|provider|\b(Object|Date|Buffer|axios|crypto)\."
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

    def member(self, name: str) -> Value | None:
        if name in ("[]", "length") or name.isdigit():
            return None
        schema = self._facts.fields.setdefault(self.part, {}).setdefault(name, {})
        return InputField(name, self, schema=schema)

    def invoke(self, method: str, call: Call) -> Value | None:
        if method.lower() not in GETTERS:
            return None
        if (name := string(call.argument(0))) is not None:
            return self.member(name)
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


class Trace(Watcher):
    def __init__(self, scan: Scan, dialect: Dialect) -> None:
        self._scan = scan
        self._dialect = dialect
        self.facts = Facts()

    def member(self, owner: Unknown, name: str) -> Value | None:
        part = self._dialect.inputs.get(f"{owner.path}.{name}") if isinstance(owner, Symbol) else None
        return Input(part, self.facts, self._scan.schemas) if part else None

    def skip(self, call: Call) -> Value | None:
        if self._carries_request(call):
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
            return None if is_followed else Unknown(call.name)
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
        given = [*call.held, *call.held_keywords.values()]
        for value in given:
            if isinstance(value, InputField) and call.name in CONVERSIONS:
                value.schema.setdefault("type", CONVERSIONS[call.name])
            elif isinstance(value, Input) and (VALIDATES.match(call.name) or isinstance(call.callee, Class)):
                others = [one.force() for one in given if isinstance(one, Lazy | Symbol | Class)]
                for candidate in (call.receiver, call.callee if isinstance(call.callee, Class) else None, *others):
                    value.validated_by(candidate)

    def _note_effect(self, call: Call) -> None:
        label = (
            ".".join(re.sub(r"\(.*\)", "", ir.render(call.node.callee)).split(".")[-2:])
            if EFFECT.match(call.name)
            else ""
        )
        is_local = (
            call.receiver is not None
            and not isinstance(call.receiver, Unknown)
            and not isinstance(call.receiver, Obj | Class)
        )
        if label and not is_local and not HARMLESS.search(label) and label not in self.facts.effects:
            self.facts.effects.append(label)


class Handlers:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._facts: dict[Value, Facts] = {}

    def describe(self, endpoint: Endpoint, route: Route, dialect: Dialect) -> None:
        """Fills in what the framework has not declared."""
        own = [self._trace(value, dialect) for value in flatten([route.handler])]
        readers = [(one.value, one.dialect or dialect) for one in route.middleware]
        found = [self._trace(value, style) for value, style in readers if value and style.inputs] + own
        endpoint.effects += [effect for facts in own for effect in facts.effects if effect not in endpoint.effects]
        for facts in found:
            for part, schema in facts.schemas.items():
                declare(self._scan.schemas, endpoint, part, schema)
        for facts in found:
            for part, fields in facts.fields.items():
                add_read_fields(endpoint, part, fields)

    def _trace(self, value: Value, dialect: Dialect) -> Facts:
        if value not in self._facts:
            trace = Trace(self._scan, dialect)
            if function := unwrap(value):
                run_watched(self._scan.ev, trace, function, request_arguments(function))
            elif isinstance(value, Unknown):
                self._note_validator(value, trace.facts)
            self._facts[value] = trace.facts
        return self._facts[value]

    def _note_validator(self, value: Unknown, facts: Facts) -> None:
        """A library's middleware that is handed schemas: `validator("json", schema)` or `celebrate({body})`."""
        for part, declaration in validated_parts(value.call) if value.call else ():
            Input(part, facts, self._scan.schemas).validated_by(declaration)
