"""AdonisJS. A route, a resource and a group are all given their prefix and middleware after they are declared."""

from __future__ import annotations

import re

from detectors.engine.call import Call
from detectors.engine.reading import flatten
from detectors.engine.text import string, strings
from detectors.engine.values import Class, Const, Function, Items, Obj, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.routing.routers import NO_PREFIX, VERBS, Dialect, Middleware, Mount, Route, Router, Use
from detectors.servers.node import ROUTE_CALL
from detectors.servers.verbs import methods_in

ADONIS = Dialect(
    "AdonisJS",
    inputs={
        **dict.fromkeys(("$0.request.body", "$0.request.validateUsing"), "body"),
        **dict.fromkeys(("$0.request.input", "$0.request.all"), "any"),
        "$0.request.qs": "query",
        "$0.request.file": "file",
        "$0.params": "path",
    },
    next_position=1,
)
ROUTERS = ("@adonisjs/core/services/router", "@ioc:Adonis/Core/Route")
ACTIONS = {
    "index": (["GET"], ""),
    "create": (["GET"], "/create"),
    "store": (["POST"], ""),
    "show": (["GET"], "/:id"),
    "edit": (["GET"], "/:id/edit"),
    "update": (["PUT", "PATCH"], "/:id"),
    "destroy": (["DELETE"], "/:id"),
}


def _middleware(listed: Value | None, call: Call) -> list[Middleware]:
    """Before version 6 they are named by strings, such as `auth:api`."""
    named = (Unknown(name.partition(":")[0]) if (name := string(one)) else one for one in flatten([listed]))
    return [Middleware(one, call.place) for one in named]


class Builder(Router):
    """A route or a group."""

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "prefix":
            self.prefix = call.argument(0) or NO_PREFIX
        elif method in ("use", "middleware"):
            self.add(Use(_middleware(call.argument(0), call)))
        return self


class Resource(Builder):
    def __init__(self, scan: Scan, call: Call, routes: dict[str, Route]) -> None:
        super().__init__(scan, ADONIS, call.place)
        self._routes = routes

    @property
    def entries(self) -> list[Route | Mount | Use]:
        return [*self._routes.values()]

    def invoke(self, method: str, call: Call) -> Value | None:
        first = call.argument(0)
        if method in ("only", "except", "apiOnly"):
            named = strings(first) or ["create", "edit"]
            self._routes = {name: one for name, one in self._routes.items() if (name in named) == (method == "only")}
        elif method in ("use", "middleware"):
            given = first.entries() if isinstance(first, Obj) else [(one, call.argument(1)) for one in strings(first)]
            for action, listed in given:
                for route in (one for name, one in self._routes.items() if action in (name, "*")):
                    route.middleware += _middleware(listed, call)
        return self


class Adonis(Framework):
    markers = tuple(name.encode() for name in ROUTERS)
    trigger = re.compile(ROUTE_CALL + rb"|\.group\(|\.resource\(")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._groups: list[Builder] = []

    def on_call(self, call: Call) -> Value | None:
        if call.symbol.rpartition(".")[0] not in ROUTERS or not call.held:
            return None
        builder = self._resource(call) if call.name == "resource" else Builder(self.scan, ADONIS, call.place)
        if self._groups:
            self._groups[-1].add(Mount(builder))
        if call.name == "group":
            self._groups.append(builder)
            try:
                self.ev.call(call.arguments[0], [], at=call)
            finally:
                self._groups.pop()
        elif call.name in (*VERBS, "route", "on"):
            methods = methods_in(call.argument(1)) if call.name == "route" else [VERBS.get(call.name, "GET")]
            handler = self._handler(call.argument(-1), call) if call.name != "on" else None
            builder.add(Route(methods, call.arguments[0], call.place, handler))
        return builder if call.name in (*VERBS, "route", "on", "group", "resource") else None

    def _resource(self, call: Call) -> Resource:
        *parents, name = (string(call.argument(0)) or "").split(".")
        start = "".join(f"/{parent}/:{parent.strip('/').removesuffix('s')}_id" for parent in parents)
        controller, routes = call.argument(1) or Unknown(), {}
        for action, (methods, end) in ACTIONS.items():
            handler = self._handler(Items([controller, Const(action)]), call)
            routes[action] = Route(methods, Const(f"{start}/{name}{end}"), call.place, handler)
        return Resource(self.scan, call, routes)

    def _handler(self, written: Value | None, call: Call) -> Value | None:
        """A function, `[Controller, "show"]` or `"Controller.show"`. The controller may be imported lazily."""
        if name := string(written):
            written = Items([Const(part) for part in name.rsplit(".", 1)])
        if not isinstance(written, Items) or not written.held:
            return written
        controller, action = written.items[0], string(written.items[-1]) if written.held[1:] else "handle"
        if name := string(controller):
            controller = self._controller_named(name, call)
        elif isinstance(controller, Function):
            controller = self.ev.member(self.ev.call(controller, []), "default")
        return (
            self.ev.find(self.ev.speculator.instance_of(controller), action or "")
            if isinstance(controller, Class)
            else None
        )

    def _controller_named(self, name: str, call: Call) -> Value:
        path = name if name.startswith("#") else f"/app/Controllers/Http/{name}"
        return self.language.imported(Const(path), "default", call.scope.module).force()
