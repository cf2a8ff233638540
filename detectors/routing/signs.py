"""The words by which code shows that it reads a credential or is about access."""

import re
from collections.abc import Sequence
from functools import lru_cache

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.text import strings
from detectors.engine.values import Const, Symbol, Unknown, Value
from detectors.routing.requests import is_request

CREDENTIAL = re.compile(
    r"(?i)(http_|x[-_])?(authorization|auth|jwt|bearer|principal|identity|claims|sid|uid"
    r"|(is_?)?(authenticated|logged_?in)|(current_?|auth_?|session_?)?user(_?id|_?name)?"
    r"|(\w*[-_]?)token|api[-_]?key|(?<=x-)\w+-key|session[-_]?id|is_?admin|role)\??"
)
TOKEN = re.compile(r"(?i)(access_?|auth_?)?token|api_?key")
ABOUT_ROLE = re.compile(r"(?i)role|admin")
SESSION_KEY = re.compile(r"(?i)([\w.-]*[._-])?(s?id|e?mail|login|account|session|admin)")
NOT_CREDENTIAL = re.compile(r"(?i)csrf|xsrf|captcha|cancel|idempot")
CREDENTIAL_SOURCE = re.compile(
    r"(?i)auth|(get_?)?(server_?|user_?|current_?|auth_?)?session|(get_?)?current_?user|get_?(auth|token|user|jwt\w*)"
    r"|(is_?)?(authenticated|logged_?in|(user_)?signed_?in)\??|jwtVerify|BasicAuth|ParseFromRequest|authenticate_with_http_\w+"
)
DEMANDS_LOGIN = re.compile(r"authenticate_or_request_with_http_\w+|authenticate_\w+!|doorkeeper_authorize!")
RAISES_WITHOUT_LOGIN = re.compile(r"(?i)auth\.parseToken$|Middleware\.Authenticate\.handle$")
ADMITS_GUEST = re.compile(r"(?i)(get|load|create)_?(guest|anonymous)\w*|(guest|anonymous)_?user")
SIGNS_IN = re.compile(r"attempt(When)?|(login|once)(UsingId)?|setUser|validate")
AMBIENT_REQUEST = re.compile(r"(?i)(^|[./])(request|session|g|cookies\(\)|headers\(\)|flask_login)(\.|$)")
CALLER_SUPPLIED = re.compile(r"(?i)\.(body|params?|json|(post)?form|data|payload|values|input|valid|validated)\b")
QUERY = re.compile(r"\.([qQ]uery|QueryParams|args|searchParams|GET|query_params)\b")
TABLE_LOOKUPS = {"indexOf", "index", "includes", "has"}
LOOKUP = re.compile(r"(?i)find|get|load|fetch|lookup|first|query|validate|parse|extract|split|string$|str$|trim")
USER_QUERY = re.compile(r"(?i)(\w+\.)?(\w+\.query\()?users?(model)?\b.*\.first$")
VERIFIES = re.compile(r"(?i)(jwt_?)?(verify|decode)|parse_?with_?claims")
TOKEN_CHECK = re.compile(r"(jwt|jsonwebtoken)\.verify$")
ABOUT_ACCESS = re.compile(
    r"(?i)auth|session|token|current_?user|role|permi|admin|log(ged)?_?in|guard|access|require|ensure|guest"
)
ABOUT_ACCESS_IN_SOURCE = re.compile(
    rb"40[13]|[Aa]uth|AUTH|[Ff]orbidden|FORBIDDEN|[Ss]ession|[Dd]enied|[Rr]equire|Admin|[Tt]oken|verify|ensure|[Cc]urrent_?[Uu]ser"
)
ABOUT_ROLES_IN_SOURCE = re.compile(rb"[Rr]ole|[Aa]dmin|ADMIN|[Ss]taff|[Ss]uper_?[Uu]ser|[Mm]anager|\bkind\b")
FAILURE = re.compile(r"(?i)bad_?request|not_?found|method_?not_?allowed")
# What a request says about its route, by the names that frameworks give it.
FACTS = {
    **dict.fromkeys(("path", "url", "originalUrl", "pathname", "Path", "path_info", "routerPath"), "path"),
    **dict.fromkeys(("FullPath", "RequestURI", "fullpath", "is", "routeIs"), "path"),
    **dict.fromkeys(("method", "Method"), "method"),
    **dict.fromkeys(("config", "routeConfig", "endpoint"), "config"),
    # These are never known, so a guard that depends on one is not claimed.
    **dict.fromkeys(("blueprint", "url_rule", "resolver_match"), "other"),
}


def texts(values: Sequence[Value]) -> list[str]:
    return [text for value in values if isinstance(value, Const) for text in strings(value)]


@lru_cache(maxsize=4096)
def is_credential(name: str) -> bool:
    return CREDENTIAL.fullmatch(name) is not None and not NOT_CREDENTIAL.search(name)


def is_session_key(owner: Unknown, name: str) -> bool:
    """Whether it names who is signed in, given that it is kept in the session or a cookie."""
    return owner.name.lower() in ("session", "cookies") and SESSION_KEY.fullmatch(name) is not None


def holds_credentials(owner: Unknown) -> bool:
    return isinstance(owner, Symbol) and _leads_to_credentials(owner.path)


@lru_cache(maxsize=4096)
def _leads_to_credentials(path: str) -> bool:
    is_of_request = is_request(Symbol.named(path)) or AMBIENT_REQUEST.search(path) is not None
    return is_of_request and not CALLER_SUPPLIED.search(path)


def demands_login(call: Call) -> bool:
    """Whether it is a library's own way of turning away a caller with no credential."""
    if call.name.lower() in ("parsetoken", "handle"):
        return any(map(RAISES_WITHOUT_LOGIN.search, (call.symbol, ir.render(call.node.callee))))
    return DEMANDS_LOGIN.fullmatch(call.name) is not None


@lru_cache(maxsize=4096)
def bears_on_access(name: str) -> bool:
    """Whether a function of this name is worth following."""
    return name in TABLE_LOOKUPS or ABOUT_ACCESS.search(name) is not None or FAILURE.fullmatch(name) is not None
