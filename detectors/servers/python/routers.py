"""What the routers of aiohttp, Bottle, Falcon, Litestar, Pyramid, Sanic and Tornado share."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

from detectors.engine.builtins import map_text
from detectors.engine.call import Call, SourceLocation
from detectors.engine.declarations import place_of_path
from detectors.engine.reading import class_of, flatten
from detectors.engine.values import Class, Items, Unknown, Value
from detectors.routing.paths import from_regex
from detectors.routing.routers import NO_PREFIX, Dialect, Middleware, Mount, Route, Router
from detectors.servers.python.framework import PythonFramework
from detectors.servers.python.views import as_view_call, summarise, unwrap_view, verb_methods, view_instance

NAME_FIRST = re.compile(r"<(?P<name>\w*):(?:(?P<filter>\w+)|(?:re:)?(?P<rule>[^<>]*))>")


def name_first(path: Value | None) -> Value:
    """Bottle and Sanic write `<id:int>` where Flask and Django have `<int:id>`."""

    def rewrite(found: re.Match[str]) -> str:
        name = found["name"] or "param"
        return f"<{found['filter']}:{name}>" if found["filter"] else from_regex(f"(?P<{name}>{found['rule']})")

    paths = [map_text(one, partial(NAME_FIRST.sub, rewrite)) for one in flatten([path])]
    return paths[0] if len(paths) == 1 else Items(paths)


class ViewRouter(Router):
    """Its views are functions, or classes with a method for each HTTP method."""

    style: ClassVar[Dialect]

    def __init__(
        self, framework: PythonFramework, place: SourceLocation, prefix: Value | None = None, *, is_app: bool = False
    ) -> None:
        super().__init__(framework.scan, self.style, place, prefix)
        self.framework = framework
        self.is_app = is_app

    def add_view(self, call: Call, path: Value | None, wrapped: Value | None, methods: Sequence[str]) -> None:
        """A class is narrowed to `methods`, unless they are empty or ANY. A function takes GET if they are empty."""
        view, wrappers = unwrap_view(wrapped)
        cls = as_view.receiver if (as_view := as_view_call(view)) else view
        handlers: Mapping[str, Value | None] = dict.fromkeys(methods or ["GET"], view)
        if isinstance(cls, Class):
            own = verb_methods(self.scan.ev, view_instance(cls))
            handlers = {verb: one for verb, one in own.items() if verb in methods or set(methods) <= {"ANY"}}
            wrappers += flatten([self.scan.ev.find(cls, "decorators")])
        before = self.framework.decorators.middleware(wrappers, call.place)
        self.add_handlers(path, place_of_path(call, path), handlers, cls, before)

    def add_handlers(
        self,
        path: Value | None,
        place: SourceLocation,
        handlers: Mapping[str, Value | None],
        owner: Value | None = None,
        before: Sequence[Middleware] = (),
    ) -> None:
        """`owner` is the class or instance whose methods the handlers are."""
        decorators = self.framework.decorators
        for method, handler in handlers.items():
            middleware = [*before, *decorators.on(class_of(owner)), *decorators.on(handler)]
            self.add(Route([method], path or Unknown(), place, handler, middleware, partial(summarise, handler)))

    def mount(self, call: Call, child: Value | None, prefix: Value | None, *, replaces_prefix: bool = False) -> None:
        for router in self.framework.mounted_by(call, child):
            self.add(Mount(router, prefix or NO_PREFIX, replaces_prefix=replaces_prefix))
