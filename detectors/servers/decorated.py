"""Controllers with a library's decorators: tsoa, routing-controllers, LoopBack, Ts.ED, Overnight and Inversify."""

from __future__ import annotations

import re
from functools import partial

from detectors.engine.call import Annotation, Call, Context
from detectors.engine.declarations import named, place_of
from detectors.engine.reading import field_of, flatten
from detectors.engine.text import is_text, string, strings
from detectors.engine.values import Class, Const, Function, Value
from detectors.framework import Framework, Part, Scan
from detectors.languages.base import Language
from detectors.model import Endpoint, Guard
from detectors.routing.inputs import add_read_fields, declare
from detectors.routing.routers import NO_PREFIX, VERBS, Dialect, Middleware, Route, Router
from detectors.servers.express import EXPRESS
from detectors.servers.nest.decorators import decorators

CONTROLLERS = Dialect("Controller", EXPRESS.inputs, colon_anywhere=True)
LIBRARIES = ("tsoa", "@tsoa/", "routing-controllers", "@loopback/", "@tsed/", "@overnightjs/", "inversify-express")
MIDDLEWARE = ("Middlewares", "Middleware", "ClassMiddleware", "UseBefore", "withMiddleware")
DEMAND_LOGIN = ("Security", "Authorized", "authenticate")
PARTS: dict[str, Part] = {
    **dict.fromkeys(("Body", "BodyParams", "requestBody"), "body"),
    **dict.fromkeys(("Query", "Queries", "QueryParam", "QueryParams", "queryParam"), "query"),
}


def _verb(mark: Annotation) -> str | None:
    return VERBS.get(mark.name.lower().removeprefix("http")) if mark.call.symbol.startswith(LIBRARIES) else None


class DecoratedControllers(Framework):
    markers = (b"tsoa", b"routing-controllers", b"@loopback/rest", b"@tsed/", b"@overnightjs/", b"inversify-express")
    trigger = re.compile(rb"@(?:http)?(?:[Gg]et|[Pp]ost|[Pp]ut|[Pp]atch|[Dd]el(?:ete)?)\(|routePrefix|rootPath")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._classes: list[Class] = []
        self._prefix: Value | None = None

    def on_class(self, cls: Class) -> None:
        if self.ev.speculator.is_triggered(cls):
            self._classes.append(cls)

    def on_call(self, call: Call) -> Value | None:
        for settings in call.arguments if call.symbol.startswith(LIBRARIES) else ():
            self._prefix = field_of(settings, "routePrefix", "rootPath") or self._prefix
        return None

    def finish(self) -> None:
        for cls in list(self._classes):
            with self.ev.guarded(Context(), cls.module.file, cls.definition.line):
                self._read(cls)

    def _read(self, cls: Class) -> None:
        shared = decorators(self.ev, cls.definition.annotations, cls.scope)
        own = [one.call.argument(0) for one in shared if one.name.lower().endswith(("controller", "route"))]
        start = next((path for path in own if path and is_text(path)), NO_PREFIX)
        router = Router(self.scan, CONTROLLERS, place_of(cls), self._prefix)
        router.is_whole = self._prefix is not None  # the library's routes may be mounted anywhere
        for method in self.ev.methods(cls):
            marks = decorators(self.ev, method.definition.annotations, method.scope)
            for mark in marks:
                if verb := _verb(mark):
                    path = Const(f"{string(start) or ''}/{string(mark.call.argument(0)) or ''}")
                    describe = partial(self._describe, method)
                    router.add(Route([verb], path, mark.call.place, method, _middleware([*shared, *marks]), describe))

    def _describe(self, method: Function, endpoint: Endpoint) -> None:
        schemas = self.scan.schemas
        for parameter in method.definition.parameters:
            for mark in named(decorators(self.ev, parameter.annotations, method.scope), *PARTS):
                schema = schemas.of(self.ev.evaluate(parameter.type, method.scope)) if parameter.type else {}
                name = string(mark.call.argument(0)) or (parameter.name if mark.name == "Query" else None)
                if name:
                    add_read_fields(endpoint, PARTS[mark.name], {name: schema})
                else:
                    declare(schemas, endpoint, PARTS[mark.name], schema or {"type": "object"})


def _middleware(marks: list[Annotation]) -> list[Middleware]:
    found = []
    for mark in marks:
        call = mark.call
        if mark.name in MIDDLEWARE:
            found += [Middleware(one, call.place, dialect=EXPRESS) for one in flatten(call.arguments)]
        elif mark.name in DEMAND_LOGIN:
            rights = strings(call.argument(0 if mark.name == "Authorized" else 1))
            found.append(
                Middleware(None, call.place, Guard(access="signed-in", permissions=rights, evidence=mark.text))
            )
        elif mark.name in ("NoSecurity", "skip"):
            found.append(Middleware(None, call.place, Guard(access="public", evidence=mark.text)))
    return found
