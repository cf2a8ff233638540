"""Learns what a middleware or handler does by running it for a caller with no credential, then for one with no role."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from detectors.engine.call import Budget, Call, Watcher
from detectors.engine.evaluator import Evaluator
from detectors.engine.flow import Halted, Raised
from detectors.engine.text import string
from detectors.engine.values import (
    NONE,
    Class,
    Const,
    Function,
    Items,
    Model,
    Native,
    Obj,
    Symbol,
    Unknown,
    Value,
    options,
)
from detectors.routing import signs
from detectors.routing.callers import Absent, Asked
from detectors.routing.credentials import Credentials
from detectors.routing.guard_names import judge_library
from detectors.routing.requests import (
    MAX_REQUEST_STEPS,
    handed,
    is_argument,
    is_request,
    request_arguments,
    run_watched,
)
from detectors.routing.routers import Dialect

MAX_FOLLOWED_DEPTH = 8
MAX_HANDLER_STEPS = 800
MAX_ROLES = 24
NAMES_ERROR = re.compile("(?i)exc|error|denied|forbidden|unauth")
REQUEST_LOGGER = re.compile(r"\.log(ger)?\b")
TURNED_AWAY = ("refuses", "stops")

Verdict = Literal["refuses", "stops", "may refuse", "passes", "unreadable"]
"""`stops`: the request is never handed on, though nothing was seen that plainly says no."""


@dataclass(eq=False)
class Outcome:
    verdict: Verdict
    asked: Asked
    consulted: set[str] = field(default_factory=set)
    """Which facts of the route it looked at."""
    read_credentials: bool = False
    compared: list[str] = field(default_factory=list)
    """The roles that it compared the caller's with, whatever came of that."""
    ran_out: bool = False
    """Whether the steps ended before the function did."""
    ignores_roles: bool = False
    """Whether it was followed to its end for a signed-in caller, and asked for no role or permission."""


@dataclass(frozen=True)
class Subject:
    """A function to try, and how it is called."""

    function: Function
    dialect: Dialect | None
    """None for a handler, or for what wraps one."""
    arguments: Sequence[Value] | None = None
    inner: Function | None = None
    """What it wraps. To call that is to hand the request on."""
    is_handler: bool = False


class Probe(Watcher):
    def __init__(self, ev: Evaluator, subject: Subject, facts: Mapping[str, Value], role: str | None) -> None:
        """`role` is None for an anonymous caller, and empty for one who holds none."""
        self._ev = ev
        self._subject = subject
        self._is_handler = subject.is_handler
        self._budget = Budget(MAX_HANDLER_STEPS if self._is_handler else MAX_REQUEST_STEPS)
        self._facts = facts
        self._returns_errors = subject.function.scope.module.language.returns_errors
        self._signed_in = role is not None
        self._credentials = Credentials(role, in_query=not self._is_handler)
        self._next = Native(self._hand_on, "next")
        self._consulted: set[str] = set()
        self._denied = self._passed = self._lost = False

    def run(self) -> Outcome:
        function, dialect, given = self._subject.function, self._subject.dialect, self._subject.arguments
        next_position = dialect.next_position if dialect else None
        arguments = list(request_arguments(function) if given is None else given)
        parameters = function.definition.parameters
        takes_next = next_position is not None and (
            next_position < len(parameters) or any(parameter.collects for parameter in parameters)
        )
        if next_position is not None and next_position < len(arguments):
            arguments[next_position] = self._next
        result = run_watched(self._ev, self, function, arguments, self._budget)
        if result is not None and not takes_next and not self._subject.inner:
            noes = [given is not None and (one == Const(False) or isinstance(one, Absent)) for one in options(result)]
            self._denied |= any(noes)
            self._passed |= not all(noes)
        asked, were_read = self._credentials.asked, self._credentials.were_read
        return Outcome(self._verdict(), asked, self._consulted, were_read, ran_out=self._budget.steps < 0)

    def _verdict(self) -> Verdict:
        refused = self._denied and self._credentials.were_read
        if self._passed:
            return "may refuse" if refused else "passes"
        if self._budget.steps < 0 or self._lost or not self._credentials.were_read:
            return "unreadable"
        return "refuses" if refused else "stops"

    def _hand_on(self, call: Call) -> Value:
        error = None if self._returns_errors else call.argument(0)
        if error is None or is_request(error) or string(error) is not None or (type(error) is Unknown and error.parent):
            self._passed = True
        return Unknown()

    def _settle(self) -> Value:
        """The request got through, and nothing that follows can change that."""
        self._passed = True
        self._budget.steps = 0
        return Unknown()

    def member(self, owner: Unknown, name: str) -> Value | None:
        if name in signs.FACTS and signs.holds_credentials(owner):
            self._consulted.add(signs.FACTS[name])
            return self._facts.get(signs.FACTS[name])
        return self._credentials.field(owner, name)

    def assign(self, owner: Unknown, name: str, value: Value) -> None:
        if is_request(owner) and name.lower().startswith("status") and signs.is_denial(value):
            self._denied = True
            raise Halted

    def leave(self, value: Value) -> None:
        """A refusal may be a pair of body and status, or an error that was made beforehand."""
        is_pair = isinstance(value, Items) and len(value.held) in (2, 3) and signs.is_denial(value.held[1])
        error = value.force() if NAMES_ERROR.search(value.name) else None
        is_made = (
            isinstance(error, Unknown) and error.call is not None and any(map(signs.is_denial, handed(error.call)))
        )
        is_sent = is_pair or self._is_error_answer([value])
        if is_sent or is_made or (isinstance(error, Class | Symbol) and signs.is_denial(error)):
            self._denied = True
        if is_sent:
            raise Halted

    def _is_error_answer(self, values: Sequence[Value]) -> bool:
        """A helper's error may yet be ignored, so only the handler's own counts."""
        is_in_handler = self._is_handler and len(self._ev.context.stack) <= 1
        return is_in_handler and any(map(signs.is_error_body, values))

    def skip(self, call: Call) -> Value | None:
        return None if self.follows(call) else Unknown(call.name)

    def follows(self, call: Call) -> bool:
        callee = call.callee
        if isinstance(callee, Function) and callee.is_closure and not call.held:
            return True
        if isinstance(callee, Function) and callee.owner and callee.this is call.scope.this and not self._is_handler:
            return True
        kinds = Absent if self._is_handler else Model | Function
        is_traced = any(isinstance(value, kinds) or _may_tell_caller(value) for value in handed(call))
        return is_traced or signs.bears_on_access(call.name) or self._is_answer(call)

    def call(self, call: Call) -> Value | None:
        if call.callee is self._next:
            return None
        inner = self._subject.inner
        if inner and any(_is_same(value, inner) for value in (call.callee, call.receiver)):
            return self._settle()
        if call.name == "assert" and len(call.held) > 1:
            return self._assert(call)
        if not self._signed_in and signs.ADMITS_GUEST.fullmatch(call.name):
            # Whatever it refuses, it is meant to let a caller with no credential through.
            self._denied = False
            return self._settle()
        if isinstance(call.receiver, Absent) and signs.SIGNS_IN.fullmatch(call.name):
            return self._settle()
        self._note_denial(call)
        if isinstance(call.callee, Class):
            return Obj(cls=call.callee, open=True)
        if isinstance(call.callee, Function):
            return None if self._enters(call) else Unknown(call.name)
        if isinstance(call.callee, Unknown) and isinstance(call.receiver, Unknown | Obj | Class | None):
            return self._library_call(call)
        if call.name == "then" and isinstance(call.receiver, Model):
            return self._ev.call(call.arguments[0], [call.receiver], at=call)
        return None

    def _enters(self, call: Call) -> bool:
        if len(call.context.stack) >= MAX_FOLLOWED_DEPTH:
            self._lost |= self._next in call.held
            return False
        return not signs.is_logging(call) and (not self._is_handler or self.follows(call))

    def _assert(self, call: Call) -> Value:
        if call.arguments[0].truth() is False:
            self._denied |= self._is_answer(call)
            raise Raised
        return NONE

    @staticmethod
    def _is_answer(call: Call) -> bool:
        return signs.says_no(call.name) or any(map(signs.is_denial, handed(call, depth=1)))

    def _note_denial(self, call: Call) -> None:
        given = handed(call, depth=1)
        if self._returns_errors and not is_request(call.receiver) and not any(map(is_argument, given)):
            # An error that is only made or logged may yet be ignored.
            self._denied |= self._is_answer(call)
            return
        redirects = "redirect" in call.name.lower() and signs.names_login_page(given)
        if signs.is_logging(call):
            return
        sends_error = signs.ANSWERS.search(call.name) and self._is_error_answer(call.held)
        if redirects or sends_error or self._is_answer(call):
            self._denied = True
            if call.name in ("throw", "abort"):
                raise Raised
            is_sent = self._returns_errors or not re.search("Error|Exception", call.name)
            if is_sent and not isinstance(call.callee, Function):
                raise Halted
        elif (
            isinstance(call.callee, Symbol)
            and signs.ANSWERS.search(call.name)
            and any(map(signs.is_error_status, given))
        ):
            # An error of another kind gives the caller nothing either.
            raise Halted

    def _library_call(self, call: Call) -> Value | None:
        if self._subject.dialect and self._subject.dialect.stops(call):
            raise Halted
        if signs.demands_login(call) and not self._signed_in:
            self._denied = self._credentials.were_read = True
            raise Raised
        if call.name == "Next" and is_request(call.receiver):
            return self._hand_on(call)
        if any(_is_same(value, self._subject.inner) for value in call.held):
            return self._settle()
        if self._next in call.held and call.name != "catch":
            return self._delegate(call)
        result = self._credentials.result(call)
        callbacks = [value for value in call.held if isinstance(value, Function)]
        if result is not None and not self._signed_in and signs.VERIFIES.match(call.name):
            self._denied = True
            if not callbacks and not self._returns_errors:
                raise Raised
        for callback in callbacks if call.name not in ("catch", "on", "once") else ():
            error = Unknown() if result is None else NONE if self._signed_in else Obj(open=True)
            self._ev.call(callback, [error, result or Unknown(), Unknown()], at=call)
        return result

    def _delegate(self, call: Call) -> Value:
        """A library's middleware is called from this one."""
        if judge_library(call.callee) and not self._signed_in:
            self._denied = self._credentials.were_read = True
        elif self._signed_in:
            self._passed = True
        else:
            self._lost = True
        return Unknown()


def _may_tell_caller(value: Value) -> bool:
    """A request's logger is handed to nearly every function, and says nothing of who is calling."""
    return isinstance(value, Symbol) and is_request(value) and not REQUEST_LOGGER.search(value.path)


def _is_same(value: Value | None, function: Function | None) -> bool:
    """Binding a function to an object makes a copy of it."""
    if not isinstance(value, Function) or function is None:
        return False
    return value.definition is function.definition and value.scope is function.scope


def probe(ev: Evaluator, subject: Subject, facts: Mapping[str, Value], *, ignores_roles: bool = False) -> Outcome:
    """The outcome for an anonymous caller, with the roles that a signed-in one would need.

    `ignores_roles` says that it did so for an unknown path, and so will for any one path.
    """

    def attempt(role: str | None) -> Outcome:
        return Probe(ev, subject, facts, role).run()

    outcome = attempt(None)
    if not outcome.read_credentials or (subject.is_handler and outcome.verdict not in TURNED_AWAY):
        return outcome
    if ignores_roles and "path" in outcome.consulted and outcome.verdict != "stops":
        return outcome
    plain = attempt("")
    outcome.ignores_roles = not (plain.ran_out or plain.asked.roles or plain.asked.permissions)
    outcome.compared = list(dict.fromkeys(plain.asked.roles))
    if outcome.verdict == "passes":
        return outcome
    holders = {role: attempt(role).verdict for role in outcome.compared[:MAX_ROLES]}
    admitted = [role for role, verdict in holders.items() if verdict not in TURNED_AWAY]
    if outcome.verdict == "stops":
        outcome.verdict = "refuses" if admitted or plain.verdict in ("passes", "may refuse") else "unreadable"
    is_by_role = plain.verdict in TURNED_AWAY or (plain.asked.ranked and len(admitted) < len(holders))
    roles = admitted if is_by_role and len(holders) < MAX_ROLES else []
    outcome.asked = Asked(roles, plain.asked.permissions if is_by_role else [])
    outcome.consulted |= plain.consulted
    return outcome
