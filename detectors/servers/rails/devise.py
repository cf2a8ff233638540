"""What Devise adds to `routes.rb`: its own routes, among which is the way to log in, and `authenticate`."""

import re
from collections.abc import Iterator

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.text import string, strings
from detectors.engine.values import Function
from detectors.model import Guard
from detectors.project import Project
from detectors.routing.adapters import adapted
from detectors.routing.resources import singular
from detectors.routing.routers import Middleware
from detectors.servers.rails.scopes import Options

# For each module of the model: its controller, and each route's methods, path and action.
MODULES = {
    "database_authenticatable": ("sessions", "GET sign_in new, POST sign_in create, DELETE sign_out destroy"),
    "recoverable": (
        "passwords",
        "GET password/new new, GET password/edit edit, POST password create, PUT|PATCH password update",
    ),
    "registerable": (
        "registrations",
        "GET cancel cancel, GET sign_up new, GET edit edit, POST registration create, PUT|PATCH registration update, "
        "DELETE registration destroy",
    ),
    "confirmable": ("confirmations", "GET confirmation/new new, GET confirmation show, POST confirmation create"),
    "lockable": ("unlocks", "GET unlock/new new, GET unlock show, POST unlock create"),
}

# The same for devise_token_auth, by controller.
TOKEN_ROUTES = {
    "sessions": "POST sign_in create, DELETE sign_out destroy",
    "registrations": "POST / create, PUT|PATCH / update, DELETE / destroy",
    "passwords": "POST password create, PUT|PATCH password update",
    "token_validations": "GET validate_token validate_token",
}
TEST_OF_USER = ir.Return(ir.Call(ir.Name("$test"), [ir.Member(ir.Name("request"), "user")]))


def authentication(call: Call) -> list[Middleware]:
    """For `authenticate :user, ->(user) { user.admin? } do`. The last argument is the block."""
    found = [Middleware(None, call.place, Guard(access="signed-in", evidence="authenticate"))]
    for test in call.arguments[:-1]:
        if isinstance(test, Function):
            step = adapted(test, [], {"$test": test}, [TEST_OF_USER])
            found.append(Middleware(step, call.place, arguments=[], evidence="authenticate"))
    return found


def token_routes(options: Options) -> Iterator[tuple[list[str], str, str, str]]:
    for name, listed in TOKEN_ROUTES.items():
        if name not in strings(options.get("skip")):
            controller = string(field_of(options.get("controllers"), name)) or ""
            for methods, path, action in map(str.split, listed.split(", ")):
                yield methods.split("|"), path, controller, action


def routes(project: Project, resource: str, options: Options) -> Iterator[tuple[list[str], str, str, str]]:
    """The methods, path, controller and action of each."""
    model = "".join(project.text(path) for path in project.named(re.escape(singular(resource)) + r"\.rb"))
    switched_on = re.sub("#.*", "", model).replace("two_factor_authenticatable", "database_authenticatable")
    only, skipped = [[singular(name) for name in strings(options.get(key))] for key in ("only", "skip")]
    for module, (name, listed) in MODULES.items():
        is_left_out = "all" in skipped or singular(name) in skipped or (only and singular(name) not in only)
        if is_left_out or f":{module}" not in switched_on:
            continue
        controller = string(field_of(options.get("controllers"), name)) or ""
        for methods, path, action in map(str.split, listed.split(", ")):
            first, _, rest = path.partition("/")
            page = string(field_of(options.get("path_names"), first))
            if page is None:
                page = "" if first == "registration" else first
            yield methods.split("|"), f"{page}/{rest}", controller, action
