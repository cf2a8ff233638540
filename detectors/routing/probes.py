"""Learns what a middleware or handler does by running it for a caller with no credential, then for one with no role."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from detectors.engine.call import Call, Watcher
from detectors.engine.evaluator import Evaluator
from detectors.engine.flow import Halted, Raised
from detectors.engine.text import string, strings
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
from detectors.routing.callers import Absent, Asked, Nobody
from detectors.routing.guard_names import judge_library
from detectors.routing.requests import handed, is_request, request_arguments, run_watched
from detectors.routing.routers import Dialect

MAX_FOLLOWED_DEPTH = 8

CREDENTIAL = re.compile(
    r"(?i)(http_|x[-_])?(authorization|auth|jwt|bearer|principal|identity|claims|sid|uid|(is_?)?(authenticated|logged_?in)"
    r"|(current_?|auth_?|session_?)?user(_?id|_?name)?|(\w*[-_]?)token|api[-_]?key|session[-_]?id|is_?admin|role)\??"
)
TOKEN = re.compile(r"(?i)(access_?|auth_?)?token|api_?key")
NOT_CREDENTIAL = re.compile(r"(?i)csrf|xsrf|captcha|cancel")
CREDENTIAL_SOURCE = re.compile(
    r"(?i)auth|(get_?)?(server_?|user_?|current_?|auth_?)?session|(get_?)?current_?user|get_?(auth|token|user|jwt\w*)"
    r"|(is_?)?(authenticated|logged_?in|(user_)?signed_?in)\??|jwtVerify"
)
AMBIENT_REQUEST = re.compile(r"(?i)(^|[./])(request|session|g|cookies\(\)|headers\(\)|flask_login)(\.|$)")
CALLER_SUPPLIED = re.compile(r"(?i)\.(body|params?|json|form|data|payload|values|input|valid|validated)\b")
LOOKUP = re.compile(r"(?i)find|get|load|fetch|lookup|first|query|validate|parse|extract|split|string$|str$|trim")
VERIFIES = re.compile(r"(?i)(jwt_?)?(verify|decode)|parse_?with_?claims")
ABOUT_ACCESS = re.compile(
    r"(?i)auth|session|token|current_?user|role|permi|admin|log(ged)?_?in|guard|access|require|ensure"
)
ABOUT_ACCESS_IN_SOURCE = re.compile(
    rb"40[13]|[Aa]uth|AUTH|[Ff]orbidden|FORBIDDEN|[Ss]ession|[Dd]enied|[Rr]equire|Admin"
)
DENIAL = re.compile(
    r"(?i)unauthori[sz]ed|forbidden|unauthenticated|not[ _]?(authenticated|authori[sz]ed|logged)|(access|permission)[ _]?denied"
    r"|auth\w*(error|exception|required|failed)|(invalid|missing|no)[ _]?(token|credentials)|(authentication|login) required"
)
LOGIN_PAGE = re.compile(r"(?i)log_?-?in|sign_?-?in")
LOGGING = re.compile(r"(?i)log|debug|info|warn|warning|error|trace|print\w*")
# What a request says about its route, by the names that frameworks give it.
FACTS = {
    **dict.fromkeys(("path", "url", "originalUrl", "pathname", "Path", "path_info", "routerPath"), "path"),
    **dict.fromkeys(("method", "Method"), "method"),
    **dict.fromkeys(("config", "routeConfig"), "config"),
}

Verdict = Literal["refuses", "may refuse", "passes", "unreadable"]


@dataclass
class Outcome:
    verdict: Verdict
    asked: Asked
    consulted: set[str] = field(default_factory=set)
    """Which facts of the route it looked at."""


class Probe(Watcher):
    def __init__(self, ev: Evaluator, facts: Mapping[str, Value], *, signed_in: bool) -> None:
        self._ev = ev
        self._facts = facts
        self._signed_in = signed_in
        self._asked = Asked()
        self._credential: Model = Nobody(self._asked) if signed_in else Absent()
        self._next = Native(self._hand_on, "next")
        self._consulted: set[str] = set()
        self._read_credential = self._denied = self._passed = self._lost = False

    def run(self, function: Function, next_position: int | None, given: Sequence[Value] | None) -> Outcome:
        arguments = list(request_arguments(function) if given is None else given)
        parameters = function.definition.parameters
        takes_next = next_position is not None and (
            next_position < len(parameters) or any(parameter.collects for parameter in parameters)
        )
        if next_position is not None and next_position < len(arguments):
            arguments[next_position] = self._next
        result, finished = run_watched(self._ev, self, function, arguments)
        if result is not None and not takes_next:
            noes = [given is not None and (one == Const(False) or isinstance(one, Absent)) for one in options(result)]
            self._denied |= any(noes)
            self._passed |= not all(noes)
        return Outcome(self._verdict(finished), self._asked, self._consulted)

    def _verdict(self, finished: bool) -> Verdict:
        refused = self._denied and self._read_credential
        if self._passed:
            return "may refuse" if refused else "passes"
        return "refuses" if refused and finished and not self._lost else "unreadable"

    def _hand_on(self, call: Call) -> Value:
        error = call.argument(0)
        if error is None or is_request(error) or string(error) is not None or (type(error) is Unknown and error.parent):
            self._passed = True
        return Unknown()

    def _read(self) -> Value:
        self._read_credential = True
        return self._credential

    def member(self, owner: Unknown, name: str) -> Value | None:
        if not _holds_credentials(owner):
            # A token in the query or the body is one more place to look, once the usual ones have been tried.
            is_last_resort = self._read_credential and is_request(owner) and TOKEN.fullmatch(name)
            return self._credential if is_last_resort else None
        if fact := FACTS.get(name):
            self._consulted.add(fact)
            return self._facts.get(fact)
        if not _is_credential(name):
            return None
        credential = self._read()
        return (
            credential
            if not isinstance(credential, Nobody) or ("ole" not in name and "dmin" not in name)
            else credential.member(name)
        )

    def assign(self, owner: Unknown, name: str, value: Value) -> None:
        if is_request(owner) and name.lower().startswith("status") and _is_denial(value):
            self._denied = True
            raise Halted

    def leave(self, value: Value) -> None:
        """A refusal may be a pair of body and status, or an error that was made beforehand."""
        is_pair = isinstance(value, Items) and len(value.held) in (2, 3) and _is_denial(value.held[1])
        error = value.force() if re.search("(?i)exc|error|denied|forbidden|unauth", value.name) else None
        is_made = isinstance(error, Unknown) and error.call is not None and any(map(_is_denial, handed(error.call)))
        if is_pair or is_made or (isinstance(error, Class | Symbol) and _is_denial(error)):
            self._denied = True
        if is_pair:
            raise Halted

    def skip(self, call: Call) -> Value | None:
        if self.follows(call) or DENIAL.search(call.name) or any(map(_is_denial, handed(call))):
            return None
        return Unknown(call.name)

    def follows(self, call: Call) -> bool:
        traced = any(is_request(value) or isinstance(value, Model | Function) for value in handed(call))
        return traced or ABOUT_ACCESS.search(call.name) is not None

    def call(self, call: Call) -> Value | None:
        if call.callee is self._next:
            return None
        self._note_denial(call)
        if isinstance(call.callee, Class):
            return Obj(cls=call.callee, open=True)
        if isinstance(call.callee, Function):
            if len(call.context.stack) < MAX_FOLLOWED_DEPTH:
                return None
            self._lost |= self._next in call.held
            return Unknown(call.name)
        if isinstance(call.callee, Unknown) and isinstance(call.receiver, Unknown | Obj | Class | None):
            return self._library_call(call)
        if call.name == "then" and isinstance(call.receiver, Model):
            return self._ev.call(call.arguments[0], [call.receiver], at=call)
        return None

    def _note_denial(self, call: Call) -> None:
        given = handed(call, depth=1)
        redirects = "redirect" in call.name.lower() and any(LOGIN_PAGE.search(one) for one in _texts(given))
        if LOGGING.fullmatch(call.name) and not any(map(_is_status, given)) and call.receiver is not None:
            return
        if redirects or DENIAL.search(call.name) or any(map(_is_denial, given)):
            self._denied = True
            if call.name in ("throw", "abort"):
                raise Raised
            if not re.search("Error|Exception", call.name) and not isinstance(call.callee, Function):
                raise Halted

    def _library_call(self, call: Call) -> Value | None:
        if call.name == "Next" and is_request(call.receiver):
            return self._hand_on(call)
        if self._next in call.held and call.name != "catch":
            return self._delegate(call)
        result = self._credential_from(call)
        callbacks = [value for value in call.held if isinstance(value, Function)]
        if result is not None and not self._signed_in and VERIFIES.match(call.name):
            self._denied = True
            if not callbacks:
                raise Raised
        for callback in callbacks if call.name not in ("catch", "on", "once") else ():
            error = Unknown() if result is None else NONE if self._signed_in else Obj(open=True)
            self._ev.call(callback, [error, result or Unknown(), Unknown()], at=call)
        return result

    def _delegate(self, call: Call) -> Value:
        """A library's middleware is called from this one."""
        if judge_library(call.callee) and not self._signed_in:
            self._denied = self._read_credential = True
        elif self._signed_in:
            self._passed = True
        else:
            self._lost = True
        return Unknown()

    def _credential_from(self, call: Call) -> Value | None:
        given = handed(call)
        holder = call.receiver if isinstance(call.receiver, Unknown) and _holds_credentials(call.receiver) else None
        if holder and _is_credential(string(call.argument(0)) or ""):
            return self._read() if re.match(r"(?i)get|header|cookie|must_?get|value", call.name) else None
        if CREDENTIAL_SOURCE.fullmatch(call.name) and (call.name.lower() != "getuser" or all(map(is_request, given))):
            return self._read()
        if any(map(is_request, call.held[:1])) and re.match("(?i)get_?(signed)?(cookie|header)", call.name):
            return self._read() if any(map(_is_credential, _texts(given))) else None
        derived = any(isinstance(value, Absent | Nobody) for value in given)
        return self._credential if derived and (LOOKUP.match(call.name) or VERIFIES.match(call.name)) else None


def _texts(values: Sequence[Value]) -> list[str]:
    return [text for value in values if isinstance(value, Const) for text in strings(value)]


def _is_credential(name: str) -> bool:
    return CREDENTIAL.fullmatch(name) is not None and not NOT_CREDENTIAL.search(name)


def _holds_credentials(owner: Unknown) -> bool:
    if not isinstance(owner, Symbol) or CALLER_SUPPLIED.search(owner.path):
        return False
    return is_request(owner) or AMBIENT_REQUEST.search(owner.path) is not None


def _is_status(value: Value) -> bool:
    return isinstance(value, Const) and value.value in (401, 403)


def _is_denial(value: Value) -> bool:
    if isinstance(value, Const):
        return _is_status(value) or (isinstance(value.value, str) and DENIAL.search(value.value) is not None)
    return DENIAL.search(value.name) is not None and not isinstance(value, Function)


def probe(
    ev: Evaluator,
    function: Function,
    dialect: Dialect | None,
    given: Sequence[Value] | None,
    facts: Mapping[str, Value],
) -> Outcome:
    """The outcome for an anonymous caller, with the roles that a signed-in one would need."""
    position = dialect.next_position if dialect else None
    anonymous = Probe(ev, facts, signed_in=False).run(function, position, given)
    if anonymous.verdict != "passes":
        signed_in = Probe(ev, facts, signed_in=True).run(function, position, given)
        anonymous.consulted |= signed_in.consulted
        anonymous.asked.permissions = signed_in.asked.permissions
        if signed_in.verdict == "refuses":
            anonymous.asked.roles = signed_in.asked.roles
    return anonymous
