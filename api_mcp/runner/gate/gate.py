"""The safety rules. `Sender` asks here before every request, and nothing else sends."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from urllib.parse import unquote

from api_mcp.knowledge.messages import READS, Answer, Identity, Request
from api_mcp.knowledge.objects import Objects, values_in_path
from api_mcp.knowledge.owned import OwnObjects
from api_mcp.knowledge.resources import is_item_route, resource_of
from api_mcp.lexicon import actions
from api_mcp.lexicon.logins import REFRESHING, SECOND_FACTOR, SIGNING_IN
from api_mcp.model.settings import Settings
from api_mcp.paths import PathIndex, fill, parameter_names, path_values, shape
from api_mcp.redaction import is_secret_name
from api_mcp.runner.gate.impact import Impact, Impacts, Kind
from api_mcp.runner.gate.naming import Name
from api_mcp.runner.gate.overrides import find_override
from api_mcp.runner.gate.ownership import OwnershipRules, is_triggered
from api_mcp.runner.gate.patterns import Patterns
from api_mcp.runner.gate.references import as_read_by_server, leaves
from api_mcp.runner.gate.selectors import is_batch, selectors_of
from api_mcp.runner.gate.singletons import Singletons
from api_mcp.words import squashed, words
from detectors.model import Endpoint, Inventory

DISPOSABLE = "Run with `disposable`, on data that can be thrown away."
_VOUCH = "If it is harmless, name it in `allow`. Or run with `disposable`, on data that can be thrown away."


@dataclass(frozen=True)
class Refusal:
    reason: str
    remedy: str = ""


EXCLUDED = Refusal("It is excluded by the settings.", "Take it out of exclude.")


class Gate:
    def __init__(self, inventory: Inventory, settings: Settings) -> None:
        self.objects = Objects()
        self.owned = OwnObjects(self.objects)
        self.singletons = Singletons()
        self.is_lifted = False
        self.damage: list[str] = []
        """What the run was seen to do to existing data. It is said before anything else."""
        self._halted: set[tuple[str, str]] = set()
        self._undoing: list[tuple[Request, bool]] = []
        self._settings = settings
        self.learn_routes(inventory)

    def learn_routes(self, inventory: Inventory) -> None:
        self.patterns = Patterns(self._settings, inventory.endpoints)
        self._definitions = self.singletons.definitions = inventory.definitions
        self._routes = PathIndex((endpoint.path, endpoint) for endpoint in inventory.endpoints)
        self._impacts = Impacts(inventory.endpoints)
        self.ownership = OwnershipRules(self.owned, self.objects, self._impacts, inventory.definitions)
        self.owned.learn_routes(inventory.endpoints)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """With `disposable`, only `exclude` holds meanwhile. Outside, the data that later requests need is kept."""
        before, self.is_lifted = self.is_lifted, self._settings.disposable
        try:
            yield
        finally:
            self.is_lifted = before

    @contextmanager
    def undoing(self, request: Request, *, is_repair: bool = False) -> Iterator[None]:
        """Removing an own object needs no switch, and neither does a repair, which puts back what a write changed."""
        self._undoing.append(entry := (replace(request, headers={}), is_repair))
        try:
            yield
        finally:
            self._undoing.remove(entry)

    def halt(self, request: Request) -> None:
        """Nothing more goes to an endpoint that has harmed existing data."""
        self._halted.add((request.method, shape(request.endpoint.path)))

    def observe(self, answer: Answer) -> None:
        if answer.served and self._settings.include_destructive:
            self.singletons.observe(answer)

    def impact(self, endpoint: Endpoint, method: str = "") -> Impact:
        method = method or Request(endpoint).method
        impact = self._impacts.of(method, endpoint)
        is_vouched_for = method in READS and impact.kind != "read" and self.patterns.allows(method, endpoint)
        return Impact("read") if is_vouched_for and impact.kind != "sign-out" else impact

    def kind(self, endpoint: Endpoint) -> Kind:
        return self.impact(endpoint).kind

    def is_destructive(self, endpoint: Endpoint) -> bool:
        return bool(self.impact(endpoint).harm)

    def is_open(self, endpoint: Endpoint, method: str = "") -> bool:
        """Whether it may be sent whatever it names. `allow` opens no existing object to a PUT, a PATCH or a DELETE."""
        method = method or Request(endpoint).method
        is_vouched_for = self.patterns.allows(method, endpoint)
        return self.is_lifted or (
            is_vouched_for and (method == "POST" or self.impact(endpoint, method).kind != "change")
        )

    def altered_by(self, endpoint: Endpoint) -> set[str]:
        """The resources whose objects its handler is seen to change."""
        return {each for write in self.impact(endpoint).alterations for each in self._impacts.resources_in(write)}

    def triggers(self, endpoint: Endpoint) -> frozenset[str]:
        """The fields that make the handler change something besides what the request is about, squashed."""
        impact, subject = self.impact(endpoint), resource_of(endpoint.path)
        return frozenset(
            squashed(write.only_with)
            for write in impact.alterations
            if write.only_with and not self.is_lifted
            if impact.kind != "change" or write.subject == "caller" or self._impacts.resources_in(write) - {subject}
        )

    def forbids(self, endpoint: Endpoint, method: str = "") -> Refusal | None:
        """Why nothing may be sent to an endpoint, whatever the values and the caller."""
        method = method or Request(endpoint).method
        if self.patterns.excludes(method, endpoint):
            return EXCLUDED
        if (method, shape(endpoint.path)) in self._halted:
            return Refusal("It was left alone once it had changed existing data.", DISPOSABLE)
        if self.is_lifted or self.patterns.allows(method, endpoint):
            return None
        impact = self.impact(endpoint, method)
        has_id = bool(parameter_names(endpoint.path))
        is_aimless = impact.kind == "change" and not has_id and not self._takes_ids(endpoint)
        if impact.kind == "wipe" or is_aimless:
            reason = f"It is a {method} with a side effect: {impact.harm}." if method in READS else ""
            return Refusal(reason or "It could change or erase data that this run did not create.", _VOUCH)
        if not impact.is_shown and not has_id:
            reason = f"It is a {method} with a side effect: {impact.harm}." if method in READS else ""
            return Refusal(reason or "Nothing shows that it leaves existing data as it is.", _VOUCH)
        return self._missing_switch(method, impact)

    def refusal(self, request: Request, identity: Identity) -> Refusal | None:
        if reason := find_override(request):
            return Refusal(reason)
        if self.patterns.excludes(request.method, request.endpoint, request.path_values):
            return EXCLUDED
        for is_repair in (is_repair for each, is_repair in self._undoing if each == replace(request, headers={})):
            is_halted = (request.method, shape(request.endpoint.path)) in self._halted
            if is_repair or not (is_halted or self.ownership.foreign_target(request)):
                return None
        for reading in self._readings(as_read_by_server(request)):
            if refusal := self.forbids(reading.endpoint, reading.method) or self._risk(reading, identity):
                return refusal
        return None

    def login_refusal(self, request: Request) -> Refusal | None:
        """Logging in is the one write that needs no switch. A recipe may come from the project, so it gets no more."""
        if reason := find_override(request):
            return Refusal(reason)
        if request.method not in ("GET", "POST"):
            return Refusal(f"A login is a GET or a POST, not a {request.method}.")
        for endpoint in (each.endpoint for each in self._readings(request)):
            if self.patterns.excludes(request.method, endpoint, request.path_values):
                return EXCLUDED
            if reason := self._is_no_login(endpoint, request.method):
                return Refusal(f"{request.method} {endpoint.path} {reason}.")
        return None

    def _is_no_login(self, endpoint: Endpoint, method: str) -> str:
        behavior, name = endpoint.behavior, Name(endpoint)
        if method == "GET":
            # A login's own page keeps the books of a session, and has the form and its CSRF value.
            is_its_page = behavior.issues_credential or (name.ends_with(SIGNING_IN) and not behavior.removes_user)
            return "has a side effect" if self.impact(endpoint, method).harm and not is_its_page else ""
        if behavior.removes_user:
            return "removes a user"
        is_about_logins = name.mentions(SIGNING_IN | actions.SESSION | SECOND_FACTOR)
        others = (actions.CHANGING | actions.UPDATING | actions.SIGNING_OUT | actions.REGISTERING) - REFRESHING
        is_named_otherwise = name.says(others) or (name.is_plural and not is_about_logins)
        # A real login reaches much code: it drops old sessions, or adds a user from a directory.
        if behavior.read != "whole" and name.ends_with(SIGNING_IN | actions.SESSION) and not is_named_otherwise:
            return ""
        if behavior.adds_user and not behavior.checks_password:
            return "adds a user"
        if behavior.issues_credential:
            return ""
        if any(write.kind == "deletes" and not write.only_with for write in behavior.writes):
            return "deletes something"
        return "is named as something other than a login" if is_named_otherwise else ""

    def _takes_ids(self, endpoint: Endpoint) -> bool:
        return bool(selectors_of(endpoint, self._definitions)) or is_batch(endpoint, self._definitions)

    def _readings(self, request: Request) -> list[Request]:
        """The request as its maker means it, and as each known route that its path fits might take it."""
        routed_path = unquote(fill(request.endpoint.path, request.path_values)).replace("%", "%25")
        readings = [request]
        methods = ("ANY", "GET" if request.method == "HEAD" else request.method)
        is_known = False
        for route in self._routes.match(routed_path):
            if route.method not in methods or _only_renames(route, request):
                continue
            if route.path == request.endpoint.path:
                is_known = True
            elif is_known:
                break  # a more general route, which the server tries later
            if route is not request.endpoint:
                readings.append(
                    replace(request, endpoint=route, path_values=path_values(route.path, routed_path) or {})
                )
        return readings

    def _missing_switch(self, method: str, impact: Impact) -> Refusal | None:
        is_write = method not in READS or impact.kind not in ("read", "action", "sign-out")
        lacking = ["includeWrites"] * (is_write and not self._settings.include_writes)
        lacking += ["includeDestructive"] * bool(impact.harm and not self._settings.include_destructive)
        if not lacking:
            return None
        remedy = f"Run with {' and '.join(lacking)}."
        if method in READS:
            return Refusal(
                f"It is a {method} with a side effect: {impact.harm}.",
                f"{remedy} If it only reads, name it in `allow`.",
            )
        if self._settings.include_writes:
            return Refusal(f"It is destructive: {impact.harm}.", remedy)
        return Refusal("It is a write, and this run is read-only.", remedy)

    def _risk(self, request: Request, identity: Identity) -> Refusal | None:
        """Why this request, with these values and from this caller, could harm existing data or a given login."""
        impact = self.impact(request.endpoint, request.method)
        kind, ownership = impact.kind, self.ownership
        if self.is_open(request.endpoint, request.method):
            return None
        if kind not in ("create", "change"):
            reason = self._harm_without_object(request, impact, identity)
            return Refusal(reason, _VOUCH) if reason else None
        if kind == "create" and impact.is_shown and self._settings.disposable:
            return None
        if reason := (ownership.foreign_target(request) if kind == "change" else None) or ownership.overwriting(
            request
        ):
            return Refusal(reason, DISPOSABLE)
        is_given_user = not (self.owned.marker in identity.username or identity.is_anonymous)
        if kind == "change" and is_given_user and changes_a_credential(request.endpoint):
            # Some servers ignore the user in the path, and change the caller's.
            return Refusal("It could change a given user's credentials.", DISPOSABLE)
        reason = (
            None
            if self.patterns.allows(request.method, request.endpoint)
            else ownership.side_effect(request, impact, identity)
        )
        return Refusal(reason, _VOUCH) if reason else None

    def _harm_without_object(self, request: Request, impact: Impact, identity: Identity) -> str | None:
        kind, is_own_user = impact.kind, self.owned.marker in identity.username
        if kind != "setting" and not is_own_user:
            for write in (each for each in impact.alterations if each.only_with and is_triggered(each, request)):
                return f"With {write.only_with}, it changes something else: its handler has {write.evidence}."
        if kind in ("sign-in", "sign-out") and not (identity.password or identity.is_anonymous):
            return "It could end a ready credential, which cannot be renewed."
        if kind == "sign-in":
            return self._password_guess(request, identity)
        if kind == "read" and (verb := self._command_in(request)):
            return f'Its path says "{verb}", and its handler was not read whole.'
        if kind in ("read", "query", "sign-out"):
            return None
        if kind == "account" and not is_own_user:
            return "It could change a given user's credentials or end the account."
        if kind == "setting" and not (is_own_user and Name(request.endpoint).mentions(actions.ACCOUNT)):
            return self.singletons.overwriting(request, identity)
        return self.ownership.foreign_reference(request)

    def _command_in(self, request: Request) -> str:
        """The verb in a last value that may choose a function, as in `/api/{name}`, since no object has it as a key."""
        path = request.endpoint.path
        if request.endpoint.behavior.read == "whole" or not is_item_route(path):
            return ""
        value = values_in_path(request)[-1]
        is_a_key = any(each.field for each in self.objects.of(resource_of(path), value))
        return "" if is_a_key else min(actions.VERBS.intersection(words(value)[:1]), default="")

    def _password_guess(self, request: Request, identity: Identity) -> str | None:
        fields = list(leaves([request.query, request.body]))
        passwords = {value for key, value in fields if is_secret_name(key)}
        users = [value for key, value in fields if not is_secret_name(key)]
        is_own_login = passwords == {identity.password} and identity.username in users
        is_harmless = is_own_login or any(map(self.owned.is_marked, users)) or not passwords
        return None if is_harmless else "It would guess a password."


def changes_a_credential(endpoint: Endpoint) -> bool:
    """As `PUT /users/{id}/password` does."""
    name = Name(endpoint)
    return not name.ends_in_id and name.ends_with(actions.CREDENTIALS | {"email"})


def _only_renames(route: Endpoint, request: Request) -> bool:
    """A client's `publishArticle` may be a plain creation. The server's own route says what it does."""
    is_known = request.endpoint.kind == "server" and (
        request.method not in READS or request.endpoint.behavior.read == "whole"
    )
    return is_known and route.kind == "client" and shape(route.path) == shape(request.endpoint.path)
