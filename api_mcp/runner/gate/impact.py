"""What calling an endpoint would do to the data, going by its method, name, handler and effects."""

from dataclasses import dataclass
from typing import Literal

from api_mcp.paths import segments, shape
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.gate.naming import Name, names_a_login, resource_of
from api_mcp.runner.messages import READS
from api_mcp.words import noun, singular, squashed, words
from detectors.model import Endpoint

Kind = Literal[
    "read",
    "query",  # a POST that only reads
    "create",
    "change",  # updates, deletes or acts on objects that the request names
    "setting",  # updates something of which there is only one
    "action",  # does something else, such as sending mail
    "sign-in",
    "sign-out",  # also a refresh, which may retire the present token
    "account",  # changes the caller's credentials, or ends the account
    "wipe",  # erases or replaces data wholesale
]

_NOT_DESTRUCTIVE = ("read", "query", "create", "change")
_HARM: dict[Kind, str] = {
    "create": "it registers a user",
    "setting": "it writes settings or a profile",
    "action": "it looks like an action, not like the creation of an object",
    "sign-in": "it signs a user in",
    "sign-out": "it may end a login",
    "account": "it changes the caller's credentials or account",
    "wipe": "it may erase or replace existing data",
}


@dataclass(frozen=True)
class Impact:
    kind: Kind
    destructive: bool
    evidence: str = ""
    """Why it is destructive, as a clause."""


class Impacts:
    def __init__(self, endpoints: list[Endpoint]) -> None:
        shapes = {shape(endpoint.path) for endpoint in endpoints}
        self._collections = {path.removesuffix("/{}") for path in shapes if path.endswith("/{}")}
        deletes = [endpoint.path for endpoint in endpoints if endpoint.method == "DELETE"]
        self._deletable_collections = {shape(path).removesuffix("/{}") for path in deletes}
        self._deletable_resources = {resource_of(path) for path in deletes}
        self._has_carts = any(resource_of(part) in said.CARTS for path in shapes for part in segments(path))
        self._known: dict[tuple[object, ...], Impact] = {}

    def of(self, method: str, endpoint: Endpoint) -> Impact:
        key = (method, endpoint.kind, endpoint.method, endpoint.path, endpoint.handler, *endpoint.effects)
        if key not in self._known:
            self._known[key] = self._judge(method, endpoint)
        return self._known[key]

    def is_removable(self, creator: Endpoint) -> bool:
        return resource_of(creator.path) in self._deletable_resources

    def is_a_dealing(self, creator: Endpoint) -> bool:
        """A payment is. An entry in a budget, which is only stored and can be deleted, is not."""
        last_word = singular("".join(words(Name(creator).last)[-1:]))
        is_named_so = not said.DEALINGS.isdisjoint({last_word, resource_of(creator.path)})
        return is_named_so and not (creator.storing == "adds" and self.is_removable(creator))

    def may_empty_a_cart(self, creator: Endpoint) -> bool:
        is_seen_to_add = creator.storing == "adds" and not also_deletes(creator)
        return self._has_carts and resource_of(creator.path) == "order" and not is_seen_to_add

    def may_be_login(self, endpoint: Endpoint) -> bool:
        name = Name(endpoint)
        if name.says(said.CHANGING | said.UPDATING | said.SIGNING_OUT | said.REGISTERING):
            return False
        return name.mentions(said.SIGNING_IN | said.SESSION | said.SECOND_FACTOR) or not name.is_plural

    def _judge(self, method: str, endpoint: Endpoint) -> Impact:
        name = Name(endpoint)
        if method in READS:
            return _impact_of_read(method, endpoint, name)
        kind = _credential_kind(method, name) or self._write_kind(method, name, shape(endpoint.path))
        if kind == "account" and "admin" in name.terms:
            kind = "wipe"  # the account that it changes need not be the caller's
        is_registration = kind == "create" and self._registers(endpoint, name)
        if kind in _NOT_DESTRUCTIVE and not is_registration:
            return Impact(kind, destructive=False)
        verbs = name.verbs & (said.CHANGING | said.UPDATING | said.NOUN_OR_VERB | said.PROCESSING)
        clue = f' (its name says "{min(verbs)}")' if verbs else ""
        return Impact(kind, destructive=True, evidence=_HARM[kind] + clue)

    def _registers(self, endpoint: Endpoint, name: Name) -> bool:
        """`POST /users` does, where it takes no login and no route deletes a user."""
        is_open = endpoint.guard.access in ("public", "unknown") and not name.has_id
        is_for_good = shape(endpoint.path) not in self._deletable_collections
        return name.ends_with(said.REGISTERING) or (noun(name.last) == "user" and is_open and is_for_good)

    def _write_kind(self, method: str, name: Name, path_shape: str) -> Kind:
        is_collection = path_shape in self._collections
        is_single = name.ends_with(said.SETTINGS) or squashed(name.last) in said.CALLER
        if method == "POST":
            is_single |= name.mentions(said.SETTINGS) and not is_collection
            is_single |= _is_callers_portrait(name) and not is_collection
            kind = _post_kind(name, is_collection, is_single)
            # With a DELETE at the same path, `/projects/{id}/favorites` is a switch on the project, and no collection.
            is_a_switch = name.follows_id and not is_collection and path_shape in self._deletable_collections
            return "change" if kind == "create" and is_a_switch else kind
        if name.has_id:
            return "change"
        if name.says(said.WIPING) or "cache" in name.terms:
            return _action_kind(name)
        if method == "DELETE":
            return "account" if squashed(name.last) in said.CALLER else "change"
        if is_single or name.mentions(said.CALLER):
            return "setting"
        is_bulk = is_collection or name.is_plural or name.mentions(said.WHOLESALE | {"bulk", "batch"})
        return "change" if is_bulk or name.says(said.VERBS) else "setting"


def also_deletes(creator: Endpoint) -> bool:
    return not said.DELETING.isdisjoint(Name(creator).effects)


def _impact_of_read(method: str, endpoint: Endpoint, name: Name) -> Impact:
    # An OPTIONS asks whether a client's write has a route. It names an ID of nothing, so it can harm nothing.
    is_about_a_call = method == "OPTIONS" and endpoint.kind == "client" and endpoint.method not in (*READS, "ANY")
    evidence = "" if is_about_a_call and name.has_id else _side_effect(endpoint, name)
    if not evidence:
        return Impact("read", destructive=False)
    kind = _credential_kind(method, name) or _action_kind(name)
    # A GET names no account, so nothing says that the one it changes is the caller's.
    return Impact("wipe" if kind == "account" else kind, destructive=True, evidence=evidence)


def _side_effect(endpoint: Endpoint, name: Name) -> str:
    if endpoint.effects and endpoint.method not in ("POST", "PUT", "PATCH", "DELETE"):
        effect = endpoint.effects[0]
        return f"its handler sets {effect[:-1]}" if effect.endswith("=") else f"its handler calls {effect}"
    verbs = name.verbs & said.CHANGING | (name.last_terms | name.handler_terms) & said.SIGNING_OUT
    if said.READING.isdisjoint(name.handler[:1]):
        verbs |= _verbs_by_place(name)
    return f'its name says "{min(verbs)}"' if verbs else ""


def _verbs_by_place(name: Name) -> set[str]:
    """Words that are orders only where they stand: `/jobs/run`, `/cart/add/{id}`, `/users/{id}/make-admin`."""
    whole, parts = {squashed(name.last)}, words(name.last)
    opening = set(parts[:1] if len(parts) > 1 else ())
    if name.ends_in_id:
        return whole & {"add", "trash"}
    if name.follows_id:
        return whole & (said.NOUN_OR_VERB | {"trash", "duplicate", "clone"}) | opening & {"mark", "make", "set", "add"}
    ending = {"end", "close"} if name.mentions(said.SESSION) else set()
    return whole & {"run", "trigger", "stop", *ending} | opening & {"mark"}


def _credential_kind(method: str, name: Name) -> Kind | None:
    """The kinds that concern who the caller is."""
    if name.has_id:
        return None
    is_about_session = name.mentions(said.SESSION)
    if name.mentions(said.SIGNING_OUT) or name.handler_terms & said.SIGNING_OUT:
        return "account" if name.deletes_a_user else "sign-out"
    if name.mentions(said.SECOND_FACTOR | {"password", "passwd"}):
        return "action" if name.mentions(said.ASKING_FOR_HELP) and not name.says(said.UPDATING) else "account"
    if name.mentions({"token", "key", "secret"}) and name.says(said.LOCKING_OUT | {"generate"}):
        return "account"
    if (is_about_session and "refresh" in name.terms) or squashed(name.last) == "refresh":
        return "sign-out"
    is_the_session = squashed(name.last) in said.SESSION or (name.last == "current" and "session" in name.terms)
    if method == "DELETE" and is_the_session:
        return "sign-out"
    return "sign-in" if method == "POST" and names_a_login(name.last) and not name.says(said.CHANGING) else None


def _post_kind(name: Name, has_members: bool, is_single: bool) -> Kind:
    is_collection = has_members or (name.is_plural and not name.ends_in_id)
    changes_something = name.says(said.CHANGING | said.UPDATING)
    if _is_query(name) and not is_collection and not changes_something and not name.effects:
        return "query"
    if name.has_id and (is_single or noun(name.last) in said.PRIVILEGES) and not name.ends_in_id:
        return "change"
    if is_single and not name.has_id and not name.says(said.CHANGING - said.UPDATING):
        return "setting"
    opens_with_verb = len(words(name.last)) > 1 and words(name.last)[0] in said.NOUN_OR_VERB | said.PROCESSING
    is_creation = is_collection or name.says(said.CREATING) or name.ends_with(said.REGISTERING)
    if has_members and name.is_plural and not name.says(said.DELETING | said.WIPING):
        # In `/leave-requests`, what looks like a verb is part of a noun.
        opens_with_verb = False
    if is_creation and not changes_something and not opens_with_verb and name.effects.isdisjoint(said.WIPING):
        return "change" if name.ends_in_id and not is_collection else "create"
    return _action_kind(name)


def _is_callers_portrait(name: Name) -> bool:
    """`POST /user/avatar` replaces the one that the caller has."""
    is_one = not (name.has_id or name.is_plural)
    return is_one and name.mentions(said.PORTRAITS) and name.mentions(said.CALLER | {"user"})


def _is_query(name: Name) -> bool:
    """`/notes.list` and `/check-slug` are; `/wish-list`, `/check-in` and `/todos/{id}/check` are not."""
    operation = name.last.rpartition(".")[2]
    parts = words(operation)
    if squashed(operation) in said.QUERYING or "search" in parts:
        return True
    opens_with_verb = not (said.QUERYING | said.CHECKING).isdisjoint(parts[:1])
    return opens_with_verb and not name.has_id and squashed(operation) not in ("checkin", "checkout")


def _action_kind(name: Name) -> Kind:
    if name.has_id:
        return "change"
    if "cache" in name.terms:
        return "action"
    if name.says(said.WIPING) or name.effects & said.WIPING - {"flush"} or name.mentions(said.WHOLESALE):
        return "wipe"
    is_about_caller = name.mentions(said.CALLER)
    deletes = name.says(said.DELETING) or not name.effects.isdisjoint(said.DELETING)
    if name.says(said.LOCKING_OUT) or (is_about_caller and (deletes or "close" in name.terms)):
        return "account"
    if name.says(said.UPDATING) and (is_about_caller or name.mentions(said.SETTINGS)):
        return "setting"
    updates = name.says(said.UPDATING) or name.overwrites or "update" in name.effects
    # A class-based view has its verb in the name of the class, as in `LabelBulkUpdate.post`.
    has_verb = name.says(said.NOUN_OR_VERB | said.ACTING) or name.class_words & (said.UPDATING | said.DELETING)
    if deletes or updates or (name.mentions({"bulk", "batch"}) and has_verb):
        return "change"
    # Last, since a handler that ends an account or changes a password signs the caller out too.
    return "sign-out" if name.signs_out else "action"
