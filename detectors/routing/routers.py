"""What frameworks record: routers, and on them routes, mounts and middleware."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from detectors.engine.call import Call, Context, SourceLocation, Watcher
from detectors.engine.evaluator import Journal
from detectors.engine.reading import flatten
from detectors.engine.values import Const, Either, Items, Model, Obj, Value
from detectors.framework import Part as Part
from detectors.framework import Scan
from detectors.model import Endpoint, Guard

HTTP_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
VERBS = {method.lower(): method for method in HTTP_METHODS} | {"all": "ANY", "any": "ANY", "del": "DELETE"}
NO_PREFIX = Const("")
A_CONDITION = "a condition around it"


@dataclass(frozen=True, eq=False)
class Dialect:
    """How a framework treats its handlers and middleware."""

    name: str
    inputs: Mapping[str, Part] = field(default_factory=dict)
    """The symbols that hold parts of the request. `$0` is the first argument: `$0.body`, `flask.request.args`."""
    next_position: int | None = None
    """Which argument of a middleware hands the request on. Without one, it refuses by raising or by answering."""
    ordered: bool = False
    """Whether middleware covers only what is added after it."""
    trailing_slash: bool = False
    """Whether `/a/` and `/a` are different routes."""
    colon_anywhere: bool = False
    """Whether `:name` is a parameter in the middle of a segment too, as in `/v:version`."""
    glues_paths: bool = False
    """Whether a route's path follows its prefix with no slash put between: `/user` and `s` give `/users`."""
    binds_parameters: bool = False
    """Whether a handler gets values rather than the request. In `inputs`, each then goes by its type's name."""
    stops: Callable[[Call], bool] = lambda call: False
    """Whether a call of the library is how a middleware turns a request away."""
    trace: Callable[[Scan, Dialect, Value], Watcher] | None = None
    """What watches a handler, if it has ways of reading the request that `inputs` cannot list."""


@dataclass(eq=False)
class Middleware:
    """Something that runs before a handler: a value to be judged, or a guard that the framework has read itself.

    A `public` guard lifts those before it.
    """

    value: Value | None
    place: SourceLocation
    guard: Guard | None = None
    dialect: Dialect | None = None
    """If it is not called the way its router's middleware is."""
    arguments: Sequence[Value] | None = None
    """What to call it with, in place of `$0`, `$1` and so on."""
    shared: bool = False
    """Whether it stands before many routes, some of which it may let through."""
    evidence: str = ""
    """How it was written, if its value does not show that."""
    switch: str = ""
    """What decides whether it is there at all."""
    indirect: bool = False
    """Whether it is a default of the whole application, rather than written on the route, its class or its router."""
    replaces: bool = False
    """Whether it takes the place of the guards before it."""
    rights: Sequence[str] = ()
    """Its parts that ask for more than a login, for when trying it shows no role."""


def middleware_of(values: Iterable[Value | None], call: Call) -> list[Middleware]:
    """One that the call is given as one of several alternatives may not be there."""
    optional = set(_alternatives(call.arguments))
    return [Middleware(one, call.place, switch=A_CONDITION if one in optional else "") for one in flatten(values)]


def _alternatives(values: Iterable[Value], depth: int = 3) -> Iterator[Value]:
    """What some alternatives hold, and others lack."""
    for value in values:
        if isinstance(value, Either):
            held = [set(flatten([option])) for option in value.options]
            yield from set.union(*held) - set.intersection(*held)
        elif isinstance(value, Items) and depth:
            yield from _alternatives(value.items, depth - 1)


@dataclass(eq=False)
class Route:
    methods: Sequence[str]
    path: Value
    """In any framework's parameter syntax. A list or alternatives give a route each."""
    place: SourceLocation
    handler: Value | None = None
    middleware: list[Middleware] = field(default_factory=list)
    describe: Callable[[Endpoint], None] | None = None
    """Adds declared parameters, body and responses. What the handler is seen to read fills the gaps."""
    skips: frozenset[str] = frozenset()
    """Names of inherited middleware that do not apply."""
    config: Value | None = None
    """The route's own settings, which middleware reads as `config` on the request."""
    sees_caller: bool = True
    """False where the framework hands the handler nothing that it could check the caller by."""
    sure: bool = True
    """False if prefixes may be missing from its path."""
    absolute: bool = False
    """Whether the path ignores every prefix."""
    view: Obj | None = None
    """The instance of a class-based view. Its `action` field names the method, which a library may supply."""
    hooks: Sequence[Value] = ()
    """The view's methods that a library's handler calls. They may read the query."""


@dataclass(eq=False)
class Mount:
    router: Router
    prefix: Value = NO_PREFIX
    middleware: list[Middleware] = field(default_factory=list)
    replaces_prefix: bool = False
    """Whether the mounted router's own prefix is dropped."""
    sees_whole_path: bool = False
    """Whether the router is handed the request as it came, less `prefix`, whatever groups it stands in."""
    is_guess: bool = False
    """Whether a library that may only look at the router stands between. It counts if no other mount does."""


@dataclass(eq=False)
class Use:
    """Middleware for a router's routes under a prefix."""

    middleware: list[Middleware]
    prefix: Value = NO_PREFIX
    exact: bool = False
    """Whether the prefix is a whole path, unless it ends in `*`."""


class Router(Model):
    """An application, router, group or controller. One that nothing mounts is a root."""

    def __init__(self, scan: Scan, dialect: Dialect, place: SourceLocation, prefix: Value | None = None) -> None:
        self.scan = scan
        self.dialect = dialect
        self.place = place
        self.prefix = prefix or NO_PREFIX
        self.is_app = False
        """Where a project has an app, the routes of a router that is never mounted get low confidence."""
        self.is_whole = True
        """False if it is known to be mounted in a way that was not followed."""
        self._entries: list[tuple[Route | Mount | Use, Context, Journal | None]] = []
        self._branch = scan.ev.journal
        starts = [call.place.file for call in scan.ev.context.stack[:1]]
        self.is_foreign = (starts or [place.file])[0] in scan.project.installed
        """Whether an installed package made it of its own accord. Its routes count only where it is mounted."""
        scan.shared(Routers).append(self)

    def add(self, entry: Route | Mount | Use) -> None:
        ev = self.scan.ev
        if not ev.context.watcher:
            self._entries.append((entry, ev.context, ev.journal))

    @property
    def entries(self) -> list[Route | Mount | Use]:
        """Middleware is in doubt if a branch adds it that adds no route and did not make the router."""
        current = [(entry, id(branch)) for entry, context, branch in self._entries if not context.stale]
        certain = {id(None), id(self._branch), *(branch for entry, branch in current if not isinstance(entry, Use))}
        return [entry if branch in certain else _in_doubt(entry) for entry, branch in current]


class Routers(list[Router]):
    """All those of a scan."""


def _in_doubt(entry: Route | Mount | Use) -> Route | Mount | Use:
    if not isinstance(entry, Use):
        return entry
    return replace(entry, middleware=[replace(one, switch=A_CONDITION) for one in entry.middleware])
