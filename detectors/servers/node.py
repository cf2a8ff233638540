"""What the routers of Express, Koa and Hono have in common."""

from __future__ import annotations

from detectors.engine.call import Call
from detectors.engine.text import is_text
from detectors.engine.values import Const, Items, Obj, Unknown, Value, flatten
from detectors.languages.javascript.standard import regex_source
from detectors.routing.paths import from_regex
from detectors.routing.routers import NO_PREFIX, VERBS, Mount, Route, Router, Use, middleware_of

# `.get("/x", ...`, `.get(PATH, ...`, `.use(...`, `.route(...` and `router[method](...`
ROUTE_CALL = (
    rb"""\.(?:(?:get|post|put|patch|delete|del|all|options|head)(?:<[^()]{0,200}>)?\(\s{0,40}"""
    rb"""(?:["'`]/|/\^?\\/|\[|["'`][^"'`\n]{0,200}["'`]\s{0,40},|[\w.]{1,80}\s{0,40}[,+])|use\(|route\()"""
)


def route_path(value: Value | None) -> Value:
    """A path, a regular expression or a list of them."""
    found = [Const(from_regex(source)) if (source := regex_source(one)) else one for one in flatten([value])]
    return Items(found)


def is_path(value: Value | None) -> bool:
    """Whether the first argument of `use` is a path rather than a middleware."""
    if is_text(route_path(value)):
        return True
    return isinstance(value, Unknown) and not value.call and value.name.lower().endswith(PATH_ENDINGS)


PATH_ENDINGS = ("path", "prefix", "url", "uri", "base", "root")


def router_in(value: Value) -> Router | None:
    router = value.base if isinstance(value, Obj) else value
    return router if isinstance(router, Router) else None


class NodeRouter(Router):
    """Has `get(path, ...handlers)` and its like, and `use(path?, ...middleware or routers)`."""

    exact_use = False

    def invoke(self, method: str, call: Call) -> Value | None:
        if method in VERBS and len(call.held) > 1:
            self.add_route([VERBS[method]], call.arguments[0], call.arguments[1:], call)
        elif method == "use":
            self.use(call)
        else:
            return None
        return self

    def add_route(self, methods: list[str], path: Value, handlers: list[Value], call: Call) -> None:
        *before, handler = list(flatten(handlers)) or [Unknown()]
        self.add(Route(methods, route_path(path), call.place_of(path), handler, middleware_of(before, call)))

    def use(self, call: Call) -> None:
        arguments = call.arguments
        prefix = route_path(arguments.pop(0)) if len(arguments) > 1 and is_path(arguments[0]) else NO_PREFIX
        for value in flatten(arguments):
            if router := router_in(value):
                self.add(Mount(router, prefix))
            else:
                self.add(Use(middleware_of([value], call), prefix, exact=self.exact_use))
