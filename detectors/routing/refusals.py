"""The words and numbers by which code shows that it turns a caller away."""

import re
from functools import lru_cache
from http import HTTPStatus

from detectors.engine.call import Call
from detectors.engine.reading import made_by
from detectors.engine.text import string
from detectors.engine.values import FALSE, Class, Const, Function, Items, Obj, Symbol, Value
from detectors.routing.requests import handed
from detectors.routing.signs import texts

DENIAL_STATUSES = {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}
ERROR_STATUSES = {400, 404, 405, 406, 409, 410, 413, 415, 422, 429, 500, 503}
DENIAL = re.compile(
    r"(?i)unauthori[sz]ed|forbidden|unauthenticated|not[ _]?(authenticated|authori[sz]ed|logged)"
    r"|(access|permission)[ _]?denied|auth\w*(error|exception|required|failed)"
    r"|(invalid|missing|no)[ _]?(token|credentials)|(authentication|login) required"
)
ANSWERS = re.compile(r"(?i)status|json|response|code|text|writeHead")
LOGIN_PAGE = re.compile(r"(?i)log_?-?in|sign_?-?in")
LOGGING = re.compile(r"(?i)log|debug|info|warn|warning|error|trace|print\w*")
NAMES_ERROR = re.compile("(?i)exc|error|denied|forbidden|unauth")


@lru_cache(maxsize=4096)
def says_no(text: str) -> bool:
    return DENIAL.search(text) is not None


def is_denial(value: Value) -> bool:
    """A status, a message, or the name of an error or a constant."""
    if isinstance(value, Const):
        return says_no(value.value) if isinstance(value.value, str) else value.value in DENIAL_STATUSES
    return says_no(value.name) and not isinstance(value, Function)


def is_refusal(call: Call) -> bool:
    """Whether a call sends or makes one."""
    return says_no(call.name) or any(map(is_denial, handed(call, depth=1)))


def is_refusing_pair(value: Value) -> bool:
    """A body and a status, perhaps with headers, as a Flask view may return them."""
    return isinstance(value, Items) and len(value.held) in (2, 3) and is_denial(value.held[1])


def is_refusing_error(value: Value) -> bool:
    """An error's class, or an error that was made beforehand."""
    if not NAMES_ERROR.search(value.name):
        return False
    error = value.force()
    call = made_by(error)
    is_given_denial = call is not None and any(map(is_denial, handed(call)))
    return is_given_denial or (isinstance(error, Class | Symbol) and is_denial(error))


def is_error_body(value: Value) -> bool:
    """Such as `{"error": "admins only"}`, which gives the caller nothing whatever its status."""
    if not isinstance(value, Obj) or value.cls:
        return False
    is_failure = any(value.fields.get(name) == FALSE for name in ("ok", "success"))
    message = value.fields.get("error")
    return is_failure or (isinstance(message, Const) and bool(string(message)))


def sends_other_error(call: Call) -> bool:
    if not isinstance(call.callee, Symbol) or not ANSWERS.search(call.name):
        return False
    return any(isinstance(value, Const) and value.value in ERROR_STATUSES for value in handed(call, depth=1))


def redirects_to_login(call: Call) -> bool:
    """Directly, or through a call such as `url_for("login")`."""
    if "redirect" not in call.name.lower():
        return False
    given = handed(call, depth=1)
    inner = [held for made in map(made_by, given) if made for held in made.held]
    return any(LOGIN_PAGE.search(text) for text in texts([*given, *inner]))


def is_logging(call: Call) -> bool:
    """Some frameworks send an answer with `error(401)`."""
    if call.receiver is None or not LOGGING.fullmatch(call.name):
        return False
    return not any(isinstance(value, Const) and value.value in DENIAL_STATUSES for value in call.held)
