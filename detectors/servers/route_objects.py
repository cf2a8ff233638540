"""Routes on a router from a library that is not known, and routes written as `{ method, path, handler }`."""

import re
from collections.abc import Iterator

from detectors.engine import ir
from detectors.engine.call import Call, Context, SourceLocation
from detectors.engine.declarations import place_of, place_of_path
from detectors.engine.reading import chain, field_of, flatten, unwrap
from detectors.engine.scope import Module
from detectors.engine.text import is_text, spell, string
from detectors.engine.values import Const, Obj, Symbol, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import SourceFile
from detectors.routing.routers import (
    HTTP_METHODS,
    NO_PREFIX,
    VERBS,
    Dialect,
    Middleware,
    Mount,
    Route,
    Router,
    Routers,
    middleware_of,
)
from detectors.searching import occurs
from detectors.servers.express import EXPRESS
from detectors.servers.node import ROUTE_CALL, NodeFramework
from detectors.servers.verbs import methods_in

# What stands before a handler is not known to be middleware, but Express's way is the one that most libraries copy.
OTHER = Dialect("JavaScript", {**EXPRESS.inputs, "$0.payload": "body"}, next_position=2, colon_anywhere=True)
METHOD_KEYS = ("method", "methods", "verb", "httpMethod")
PATH_KEYS = ("path", "url", "route", "pattern", "endpoint", "uri")
HANDLER_KEYS = ("handler", "handlers", "handle", "controller", "action")
SETTINGS_KEYS = ("options", "config")
MIDDLEWARE_KEYS = ("middleware", "middlewares", "preHandler", "pre", "before")
_IS_METHOD = rb": *\[? *(?:[\"'`]|\w+\.)(?i:get|post|put|patch|delete)\b"
METHOD_FIELD = re.compile(rb"ethods?%b|verb%b" % (_IS_METHOD, _IS_METHOD))
HANDLER_FIELD = re.compile(rb"(?:handlers?|handle|controller|action)(?:[:,(]| \(| \})")
KEYED_ROUTE = re.compile(rb"'GET /|\"GET /|'get /|\"get /")
ROUTE_KEY = re.compile(r"(?i)(get|post|put|patch|delete) +(/\S*)")
LISTENS = re.compile(rb"\.listen\(|\.serve\(|createServer\(")
MOUNTS = ("use", "mount", "route", "register")


def _has_route_objects(file: SourceFile) -> bool:
    source = file.source
    return bool(occurs(METHOD_FIELD, source) and HANDLER_FIELD.search(source)) or occurs(KEYED_ROUTE, source)


class RouteObjects(Framework):
    """It leaves the known frameworks all that they claim. Its routes may lack prefixes that it could not see."""

    trigger = re.compile(ROUTE_CALL + rb"|Router\(|\.listen\(|\[[\w.]{0,30}(?:ethod|verb)[\w.()]{0,16}\]\(")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._routers: dict[Value, Router] = {}
        self._mounts: list[Call] = []
        self._tables = list(filter(_has_route_objects, language.files))
        is_known = any(isinstance(one, NodeFramework) for one in language.frameworks)
        self._follows_calls = not is_known and any(LISTENS.search(file.source) for file in language.files)

    def wants(self, file: SourceFile) -> bool:
        return self._follows_calls and super().wants(file)

    def on_call(self, call: Call) -> Value | None:
        owner = call.receiver
        if not self._follows_calls or not isinstance(owner, Unknown) or not call.held:
            return None
        if call.name in MOUNTS:
            self._mounts.append(call)
        routes = list(_routes_of_call(call))
        for route in routes:
            self._router(owner, call.place).add(route)
        return owner if routes else None

    def _router(self, owner: Value, place: SourceLocation) -> Router:
        if owner not in self._routers:
            settings = next((call.argument(0) for call in chain(owner)), None)
            self._routers[owner] = Router(self.scan, OTHER, place, field_of(settings, "prefix"))
        return self._routers[owner]

    def finish(self) -> None:
        for call in (one for one in self._mounts if not one.context.stale):
            prefix = call.arguments[0] if is_text(call.argument(0)) else NO_PREFIX
            for inner in filter(None, map(self._routers.get, flatten(call.arguments))):
                self._router(call.receiver or NO_PREFIX, call.place).add(Mount(inner, prefix))
        if self._tables:
            self._add_unclaimed_objects()

    def _add_unclaimed_objects(self) -> None:
        """Those that were not seen to reach a router. What prefix they get there is not known."""
        routes = [one for router in self.scan.shared(Routers) for one in router.entries if isinstance(one, Route)]
        claimed = {
            (method, spell(path).rstrip("/"))
            for route in routes
            for method in route.methods
            for path in flatten([route.path])
        }
        for file in self._tables:
            with self.ev.guarded(Context(), file):
                for route in self._written_in(file, with_keys=not routes):
                    end = spell(route.path).rstrip("/")
                    # A path with a local variable in it cannot be compared with those that were claimed.
                    is_plain = string(route.path) is not None or not claimed
                    if is_plain and not any(verb in route.methods and path.endswith(end) for verb, path in claimed):
                        self._router(self.ev.load(file), route.place).add(route)

    def _written_in(self, file: SourceFile, *, with_keys: bool) -> Iterator[Route]:
        """Beside a known router, a map with keys such as `GET /notes` holds rights or documentation."""
        for node in ir.walk(Module(file, self.language).statements):
            entries = node.entries if isinstance(node, ir.MapOf) else ()
            keys = {key.value for key, _ in entries if isinstance(key, ir.Constant)}
            if not any(map(keys.isdisjoint, (METHOD_KEYS, PATH_KEYS, (*HANDLER_KEYS, *SETTINGS_KEYS)))):
                yield from _route_of_object(self.ev.evaluate(node, self.ev.load(file).scope), file)
            for key, value in entries if with_keys else ():
                if isinstance(key, ir.Constant) and (found := ROUTE_KEY.fullmatch(str(key.value))):
                    handler = self.ev.evaluate(value, self.ev.load(file).scope)
                    yield Route([found[1].upper()], Const(found[2]), _place(found[0], file), handler, sure=False)


def _routes_of_call(call: Call) -> Iterator[Route]:
    """`router.get(path, handler)`, `router.on("GET", path, handler)` and `server.route([{ ... }])`."""
    arguments = call.arguments
    for value in flatten(arguments[:1]):
        yield from _route_of_object(value, call.scope.module.file)
    methods = [VERBS[call.name]] if call.name in VERBS else _methods(arguments.pop(0))
    if methods and len(arguments) > 1 and _is_path(arguments[0]) and not _is_client(call.receiver):
        path, *steps = arguments
        *before, handler = [one for one in flatten(steps) if not isinstance(one, Obj | Const)] or [Unknown()]
        if unwrap(handler) and not _takes_result(handler):
            yield Route(methods, path, place_of_path(call, path), handler, middleware_of(before, call), sure=False)


def _route_of_object(value: Value, file: SourceFile) -> Iterator[Route]:
    methods, path = _methods(field_of(value, *METHOD_KEYS)), field_of(value, *PATH_KEYS)
    holders = (value, field_of(value, *SETTINGS_KEYS))
    steps = list(flatten(field_of(holder, *HANDLER_KEYS) for holder in holders))
    # A request's description may have an `action` too, but no function there. Strapi names its handlers.
    is_served = any(map(unwrap, steps)) or field_of(value, "handler") is not None
    if methods and path and _is_path(path) and steps and is_served:
        handler = unwrap(steps[-1])
        place = place_of(handler) if handler else _place(spell(path), file)
        before = [*flatten([field_of(value, *MIDDLEWARE_KEYS)]), *steps[:-1]]
        yield Route(methods, path, place, steps[-1], [Middleware(one, place) for one in before], sure=False)


def _place(text: str, file: SourceFile) -> SourceLocation:
    written = re.search(rb"[\"'`]%b[\"'`]" % re.escape(text.encode()), file.source)
    return SourceLocation(file.path, file.line_at(written.start() if written else 0))


def _methods(value: Value | None) -> list[str]:
    return [one for one in methods_in(value) if one in (*HTTP_METHODS, "ANY")]


def _is_path(value: Value) -> bool:
    return is_text(value) and (string(value) or spell(value)).startswith(("/", "{"))


def _is_client(owner: Value | None) -> bool:
    """A router is made by a call, or handed in. `$` and `request` are used as they are imported."""
    return isinstance(owner, Symbol) and owner.call is None


def _takes_result(handler: Value) -> bool:
    function = unwrap(handler)
    parameters = function.definition.parameters if function else ()
    return bool(parameters) and parameters[0].name in ("err", "error", "res", "response", "data", "result")
