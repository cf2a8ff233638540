"""Recognises where code gets a credential from, and hands it the stand-in for one."""

import re
from dataclasses import replace
from typing import TypeGuard

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import chain
from detectors.engine.text import string
from detectors.engine.values import Function, Model, Symbol, Unknown, Value
from detectors.routing import signs
from detectors.routing.callers import ROLE_TEST, Absent, Asked, Caller
from detectors.routing.requests import handed, is_request

READS_BY_KEY = re.compile(r"(?i)get(?!query|postform)|header|cookie|must_?get|value|locals")
LOGIN_COOKIE = re.compile(r"(?i)^(?!.*[cx]srf).*(token|sess|auth|jwt|(?<![a-z])sid$)")
READS_QUERY = re.compile(r"Query(Param)?|FormValue")
# Go keeps the caller under a key that is a constant or a type of its own.
CONTEXT_KEY = re.compile(r"(?i)(ctx|context|key|_)*((current|auth)?user(id)?|claims|principal)(ctx|context|key|_)*")
READS_FROM_REQUEST = re.compile(r"(?i)get_?(signed)?(cookie|header)|get$")


class Credentials:
    def __init__(self, role: str | None, *, in_query: bool) -> None:
        """`role` is None for an anonymous caller. Without `in_query`, a token there is taken for ordinary input."""
        self.asked = Asked()
        self.were_read = False
        self._role = role
        self._absent = Absent()
        self._in_query = in_query

    def _stand_in(self, source: str) -> Model:
        return self._absent if self._role is None else Caller(self.asked, self._role, source)

    def _read(self, source: str) -> Model:
        self.were_read = True
        return self._stand_in(source)

    def field(self, owner: Unknown, name: str) -> Value | None:
        if not self._in_query and isinstance(owner, Symbol) and signs.QUERY.search(owner.path):
            return None
        if not signs.holds_credentials(owner):
            # A token in the body is one more place to look, once the usual ones have been tried.
            is_last_resort = self.were_read and is_request(owner) and signs.TOKEN.fullmatch(name)
            return self._stand_in(name) if is_last_resort else None
        if not signs.is_credential(name) and not signs.is_session_key(owner, name):
            return None
        return self._read(name).member(name) if signs.ABOUT_ROLE.search(name) else self._read(name)

    def result(self, call: Call) -> Value | None:
        """For a library's call that fetches a credential, or looks something up by one."""
        receiver, given = call.receiver, handed(call)
        if isinstance(receiver, Unknown) and self._reads_by_key(receiver, call):
            if _is_context_key(call):
                return self._read(call.name)
            if key := string(call.argument(0)):
                is_login_cookie = call.name == "Cookie" and LOGIN_COOKIE.search(key)
                return self._read(call.name) if is_login_cookie else self.field(receiver, key)
        if call.symbol == "jwtauth.FromContext":
            return self._read(call.name)
        is_lookup = call.name.lower() == "getuser" or call.scope.module.language.returns_errors
        is_by_id = is_lookup and call.name != "ParseFromRequest" and not all(map(is_request, given))
        if signs.CREDENTIAL_SOURCE.fullmatch(call.name) and not is_by_id:
            return self._read(call.name)
        if any(map(is_request, call.held[:1])) and READS_FROM_REQUEST.match(call.name):
            return self._read(call.name) if any(map(signs.is_credential, signs.texts(given))) else None
        if ROLE_TEST.fullmatch(call.name) and (holder := next(filter(_is_stand_in, call.held), None)):
            return holder.invoke(call.name, replace(call, held=[one for one in call.held if one is not holder]))
        return self._stand_in(ir.render(call.node.callee)) if self._is_derived(call, given) else None

    def _reads_by_key(self, receiver: Unknown, call: Call) -> bool:
        if is_request(receiver) and READS_QUERY.fullmatch(call.name):
            is_token = signs.TOKEN.fullmatch(string(call.argument(0)) or "") is not None
            return self.were_read or (self._in_query and is_token)
        return READS_BY_KEY.match(call.name) is not None and signs.holds_credentials(receiver)

    def search_result(self, ev: Evaluator, call: Call) -> Value | None:
        """For a search such as `sessions.find((one) => one.token === token)`."""
        match call.held:
            case [Function(ir.FunctionDef(parameters=[item, *_], body=[ir.Return(test)])) as search]:
                wanted = [side for side in _equated(test) if ir.names_along(side)[0] != item.name]
                if any(_is_stand_in(ev.evaluate(side, search.scope)) for side in wanted):
                    return self._stand_in(ir.render(call.node.callee))
        return None

    def _is_derived(self, call: Call, given: list[Value]) -> bool:
        if self.were_read and signs.TOKEN_CHECK.search(call.symbol):
            return True
        if not signs.LOOKUP.match(call.name) and not signs.VERIFIES.match(call.name):
            return False
        # In `users.filter_by(id=identity).first()` an earlier call was given the credential.
        if call.receiver and signs.USER_QUERY.match(ir.render(call.node.callee)):
            given = given + [value for step in chain(call.receiver) for value in handed(step)]
        return any(map(_is_stand_in, given))


def _is_stand_in(value: Value) -> TypeGuard[Model]:
    return isinstance(value, (Absent, Caller))


def _equated(test: ir.Node) -> list[ir.Node]:
    """The sides of the equations that must hold for a test to hold."""
    match test:
        case ir.Binary("and", left, right):
            return _equated(left) + _equated(right)
        case ir.Binary("==", left, right):
            return [left, right]
    return []


def _is_context_key(call: Call) -> bool:
    return call.name == "Value" and any(CONTEXT_KEY.fullmatch(ir.last_name(node)) for node in call.node.arguments)
