"""What a middleware's name and arguments say about it, for when its body does not settle the matter."""

import re

from detectors.engine import ir
from detectors.engine.text import plain, strings
from detectors.engine.values import Function, Unknown, Value, chain
from detectors.model import Guard
from detectors.routing.callers import names_in

# Matched against lower-case words joined by single spaces.
DEMANDS_LOGIN = re.compile(
    r"\b(require[sd]?|ensure|must|needs?|only)( be| is| valid)? (auth\w*|log(ged)? ?in|sign(ed)? ?in|user|session|token|jwt|api key)"
    r"|\b(auth\w*|login|jwt|token|session) (required|guard)\b|\bis (auth\w*|logged in|signed in)\b|^protect(ed)?( route)?$"
    r"|\b(verify|check|validate) (access |auth |id )?(token|jwt|auth\w*|session|login)\b|\bjwt verify\b"
)
MAY_DEMAND_LOGIN = re.compile(
    r"^(express ?)?(auth|jwt|authenticate|authenticated|authentication|(basic|bearer|jwt|token|key) auth)( middleware)?$"
)
LENIENT = re.compile(
    r"\b(optional\w*|maybe|try|soft|unless|if|anonymous|guest|public|not|no|skip|csrf|captcha|limit\w*)\b"
)
ADMIN_ONLY = re.compile(
    r"^((require[sd]?|ensure|is|only|verify|check|must be) )*(admin|superuser|staff)( (only|required|guard))?$"
)
BY_ROLE = re.compile(r"\broles?\b|^restrict to$")
BY_PERMISSION = re.compile(r"\b(permissions?|scopes?|can|ability|policy|acl)\b")
TOKEN_STRATEGY = re.compile(r"(?i)jwt|bearer|token|api-?key|basic")


def words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def evidence(value: Value) -> str:
    """The middleware as it was written."""
    call = value.call if isinstance(value, Function | Unknown) else None
    if call and (not value.name or isinstance(value, Unknown) or any(map(names_in, call.arguments))):
        return ir.render(call.node)
    return value.name or "inline middleware"


def _names_and_arguments(value: Value) -> tuple[list[str], list[Value]]:
    calls = [value.call] if isinstance(value, Function) and value.call else chain(value)
    arguments = [argument for call in calls for argument in (*call.arguments, *call.keywords.values())]
    return [words(name) for name in (value.name, *(call.name for call in calls)) if name], arguments


def _is_lenient(value: Value) -> bool:
    names, arguments = _names_and_arguments(value)
    settings = [plain(argument) for argument in arguments]
    settings += [{name: plain(held)} for call in chain(value) for name, held in call.keywords.items()]
    for name, setting in (pair for one in settings if isinstance(one, dict) for pair in one.items()):
        if (setting is False and re.search("(?i)required|auto_?error", name)) or (
            setting and re.search("(?i)optional|passthrough|anonymous|except|exclude|skip", name)
        ):
            return True
    return any(LENIENT.search(name) for name in [*names, *(words(one) for one in settings if isinstance(one, str))])


def permissions_named(value: Value) -> list[str]:
    names, arguments = _names_and_arguments(value)
    is_about_rights = any(BY_PERMISSION.search(name) or BY_ROLE.search(name) for name in names)
    return [name for argument in arguments for name in names_in(argument)] if is_about_rights else []


def demands_login(value: Value) -> bool:
    """Whether the name leaves no doubt."""
    names, _ = _names_and_arguments(value)
    return any(DEMANDS_LOGIN.search(name) or ADMIN_ONLY.match(name) for name in names) and not _is_lenient(value)


def judge_library(value: Value) -> Guard | None:
    """The guard that a middleware with no readable body is."""
    names, arguments = _names_and_arguments(value)
    if _is_lenient(value):
        return None
    given = [name for argument in arguments for name in names_in(argument)]
    if given and any(name in ("authenticate", "auth guard") for name in names):
        # Passport's other strategies are ways to log in.
        is_token = all(TOKEN_STRATEGY.search(name) for argument in arguments for name in strings(argument))
        return Guard(access="signed-in") if is_token else None
    if role := next((found[3] for name in names if (found := ADMIN_ONLY.match(name))), None):
        return Guard(access="roles", roles=[role])
    if given and any(BY_ROLE.search(name) for name in names):
        return Guard(access="roles", roles=given)
    if demands_login(value) or any(MAY_DEMAND_LOGIN.match(name) for name in names):
        return Guard(access="signed-in", permissions=permissions_named(value))
    return Guard(permissions=given) if permissions_named(value) else None
