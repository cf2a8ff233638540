"""What a rule such as `hasRole("ADMIN")` asks of a caller, whether it is a method or an expression in a string."""

import re
from collections.abc import Iterable, Iterator

from detectors.engine.reading import flatten
from detectors.engine.text import string
from detectors.engine.values import Value
from detectors.model import Guard
from detectors.routing.callers import ROLE_FLAG
from detectors.routing.guards import combine
from detectors.servers.annotated.access import any_of

SIGNED_IN = {"authenticated", "fullyAuthenticated", "rememberMe", "denyAll", "isAuthenticated", "isFullyAuthenticated"}
PUBLIC = {"permitAll", "anonymous", "isAnonymous"}
ROLES = {"hasRole", "hasAnyRole"}
AUTHORITIES = {"hasAuthority", "hasAnyAuthority", "hasScope", "hasAnyScope"}
DECISIONS = SIGNED_IN | PUBLIC | ROLES | AUTHORITIES | {"access", "hasIpAddress", "hasAllRoles", "hasAllAuthorities"}

TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[()]|&&|\|\||\b(?:and|or)\b""", re.IGNORECASE)
QUOTED = re.compile(r"""["']([^"']*)["']""")
LITERAL_CALL = re.compile(r"""(\w+)\s*(?:\(((?:\s*["'][^"']*["']\s*,?)*)\s*\))?""")
# A bean of the project that is asked about one right, as in `@rights.hasPermission('orders:read')`.
BEAN_CHECK = re.compile(r"@\w+\.has(Any)?(Role|Perm|Authorit)\w*\('[^']*'\)")
BEAN_QUESTION = re.compile(r"@\w+\.(\w+)\(\)")
OPERATORS = {"or": ("or", "||"), "and": ("and", "&&")}
MAX_NESTING = 8


def known_strings(values: Iterable[Value | None]) -> list[str]:
    """Empty if any of them is not known, since the roles that are would then seem to be all."""
    given = [string(one) for one in flatten(values)]
    return [] if None in given else [one for one in given if one is not None]


def decision(name: str, arguments: list[str]) -> Guard:
    """`arguments` is empty if any of them is not known."""
    if name in PUBLIC:
        return Guard(access="public")
    if name in SIGNED_IN:
        return Guard(access="signed-in")
    if name not in ROLES | AUTHORITIES or not arguments or any("ANONYMOUS" in one for one in arguments):
        return Guard()
    if all(re.fullmatch(r"[\w -]+", one) and (name in ROLES or _is_role(one)) for one in arguments):
        return Guard(access="roles", roles=[one.removeprefix("ROLE_") for one in arguments])
    return Guard(access="signed-in", permissions=arguments)


def _is_role(authority: str) -> bool:
    return authority.startswith("ROLE_") or authority.lower() == "user" or ROLE_FLAG.fullmatch(authority) is not None


def from_expression(expression: str, depth: int = MAX_NESTING) -> Guard:
    expression = expression.strip()
    if not depth:
        return Guard()
    if len(choices := list(_split(expression, "or"))) > 1:
        return any_of([from_expression(one, depth - 1) for one in choices])
    if len(demands := list(_split(expression, "and"))) > 1:
        return combine([_demand(one, depth - 1) for one in demands])
    if expression.startswith("(") and expression.endswith(")"):
        return from_expression(expression[1:-1], depth - 1)
    if found := LITERAL_CALL.fullmatch(expression):
        return decision(found[1], QUOTED.findall(found[2] or ""))
    if found := BEAN_QUESTION.fullmatch(expression):
        flag = ROLE_FLAG.fullmatch(found[1])
        return Guard(access="roles", roles=[flag[1].lower()]) if flag else Guard(permissions=[found[1]])
    asks_for_right = BEAN_CHECK.fullmatch(expression) is not None
    return Guard(access="signed-in" if asks_for_right else "unknown", permissions=QUOTED.findall(expression))


def _demand(expression: str, depth: int) -> Guard:
    """One that cannot be read still asks for something."""
    guard = from_expression(expression, depth)
    return Guard(permissions=[expression]) if guard == Guard() else guard


def _split(expression: str, operator: str) -> Iterator[str]:
    """At the operators that stand outside parentheses and quotes."""
    depth = start = 0
    for token in TOKEN.finditer(expression):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth and token[0].lower() in OPERATORS[operator]:
            yield expression[start : token.start()].strip()
            start = token.end()
    yield expression[start:].strip()
