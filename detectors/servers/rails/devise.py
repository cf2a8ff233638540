"""The routes that `devise_for` draws, among which is the way to log in."""

import re
from collections.abc import Iterator

from detectors.engine.text import string, strings
from detectors.engine.values import field_of
from detectors.project import Project
from detectors.routing.resources import singular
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
