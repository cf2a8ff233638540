"""Next.js: route handlers of the app router, API routes of the pages router, and middleware."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import MAX_WRAPPERS, field_of, flatten, unwrap, wrapped_chain
from detectors.engine.scope import Module
from detectors.engine.values import Const, Function, Model, Obj, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import SourceFile
from detectors.routing.methods import answers_get, methods_tested
from detectors.routing.routers import HTTP_METHODS, VERBS, Dialect, Middleware, Route, Router, middleware_of
from detectors.servers.express import EXPRESS
from detectors.servers.next_matchers import coverage
from detectors.servers.node import router_in

APP_ROUTER = Dialect(
    "Next.js",
    inputs={
        "$0.json": "body",
        "$0.clone().json": "body",
        "$0.formData": "form",
        "$0.nextUrl.searchParams": "query",
        "URL().searchParams": "query",
        "$0.headers": "header",
    },
)
PAGES_ROUTER = replace(EXPRESS, name="Next.js")
APP_ROUTE = re.compile(r"(?P<root>(?:.*?/)??)(?:src/)?app(?P<path>(?:/[^/_][^/]*)*)/route\.[jt]sx?")
PAGES_ROUTE = re.compile(r"(?P<root>(?:.*?/)??)(?:src/)?pages(?P<path>/api(?:/[^/_][^/]*)*?)(?:/index)?\.[jt]sx?")
NOT_A_SEGMENT = re.compile(r"/(?:\([^/]*\)|@[^/]*)(?=/|$)")
BASE_PATH = re.compile(r"""\bbasePath: *["'](/[^"']*)["']""")
MIDDLEWARE_FILES = [
    f"{folder}{name}.{suffix}" for folder in ("", "src/") for name in ("middleware", "proxy") for suffix in ("ts", "js")
]


class Export(NamedTuple):
    """A handler that a file exports."""

    method: str
    name: str
    handler: Value
    middleware: Sequence[Middleware] = ()


class Connect(Model):
    """A next-connect router, which has methods but no paths."""

    def __init__(self) -> None:
        self.before: list[Middleware] = []
        self.routes: list[Export] = []

    def invoke(self, method: str, call: Call) -> Value:
        given = list(flatten(call.arguments))
        if method == "use":
            self.before += middleware_of(given, call)
        elif method in VERBS and given:
            *own, handler = given
            self.routes.append(Export(VERBS[method], "default", handler, self.before + middleware_of(own, call)))
        return self


class NextJs(Framework):
    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._routers: dict[tuple[str, Dialect], Router] = {}

    @classmethod
    def is_used(cls, language: Language) -> bool:
        return any(map(_match, language.files))

    def wants(self, file: SourceFile) -> bool:
        found = _match(file)
        if found is None:
            return False
        # Other frameworks have folders of these names too.
        manifest = self.scan.project.text(posixpath.join(self.scan.project.app_of(file.path), "package.json"))
        return not manifest or '"next"' in manifest or b"next" in file.source or found["root"] in self._configs

    def on_call(self, call: Call) -> Value | None:
        return Connect() if call.symbol in ("next-connect", "next-connect.createRouter") else None

    def on_module(self, module: Module) -> None:
        found = _match(module.file)
        assert found
        path = NOT_A_SEGMENT.sub("", found["path"]).replace("%5F", "_") or "/"
        dialect = APP_ROUTER if found.re is APP_ROUTE else PAGES_ROUTER
        router = self._router(found["root"], dialect, module.file)
        before = self._middleware(found["root"], path)
        for export in self._handlers(module) if dialect is APP_ROUTER else self._page(module):
            place = _place(module.file, export.name)
            router.add(Route([export.method], Const(path), place, export.handler, [*before, *export.middleware]))

    def _handlers(self, module: Module) -> list[Export]:
        source = module.file.source
        spelled = [name for name in HTTP_METHODS if _export_of(name, source) or b"export *" in source]
        handlers = {name: self.ev.find(module, name) for name in spelled}
        return [Export(name, name, one) for name, one in handlers.items() if one and not _is_adapter(one)]

    def _page(self, module: Module) -> list[Export]:
        if not re.search(rb"\bdefault\b|module\.exports", module.file.source):
            return []
        handler = self.ev.member(module, "default")
        if isinstance(handler, Connect):
            return handler.routes
        if _is_adapter(handler):
            return []
        if table := _handlers_by_method(handler):
            return [Export(method, "default", self._default_of(one)) for method, one in table.items()]
        # A wrapper may be given the list of methods.
        chain = wrapped_chain(handler)
        tested = (method for function in chain for method in methods_tested(self.scan, function))
        methods = [method for method in dict.fromkeys(tested) if method != "OPTIONS"]
        if methods and "GET" not in methods and answers_get(self.scan, chain[0]):
            methods.append("GET")
        return [Export(method, "default", handler) for method in methods or ["ANY"]]

    def _default_of(self, handler: Value) -> Value:
        """A table's entry may be `import("./_get")`."""
        return self.ev.member(handler, "default") if isinstance(handler, Module) else handler

    def _router(self, root: str, dialect: Dialect, file: SourceFile) -> Router:
        if (root, dialect) not in self._routers:
            base = BASE_PATH.search(self.scan.project.text(self._configs.get(root, "")))
            self._routers[root, dialect] = Router(
                self.scan, dialect, SourceLocation(file.path, 1), base and Const(base[1])
            )
        return self._routers[root, dialect]

    @cached_property
    def _configs(self) -> dict[str, str]:
        return {path.rpartition("next.config")[0]: path for path in self.scan.project.named(r"next\.config\.\w+")}

    def _middleware(self, root: str, path: str) -> list[Middleware]:
        files = self.scan.project.files
        file = next((files[root + name] for name in MIDDLEWARE_FILES if root + name in files), None)
        if file is None:
            return []
        module = self.ev.load(file)
        runs, doubt = coverage(field_of(self.ev.find(module, "config"), "matcher"), path)
        exports = (self.ev.find(module, name) for name in ("middleware", "proxy", "default"))
        function = next(filter(None, exports), None)
        if not runs or not unwrap(function):
            return []
        return [Middleware(function, SourceLocation(file.path, 1), dialect=APP_ROUTER, shared=True, switch=doubt)]


def _match(file: SourceFile) -> re.Match[str] | None:
    if "/route." in file.path:
        return APP_ROUTE.fullmatch(file.path)
    return PAGES_ROUTE.fullmatch(file.path) if "pages/api" in file.path else None


def _handlers_by_method(handler: Value, depth: int = MAX_WRAPPERS) -> dict[str, Value]:
    """The table in `dispatch({ GET: list, POST: create })`, which other wrappers may surround."""
    call = handler.call if isinstance(handler, Function | Unknown) else None
    for given in call.arguments if call and depth else ():
        if isinstance(given, Obj) and given.fields and all(name.upper() in HTTP_METHODS for name in given.fields):
            return {name.upper(): one for name, one in given.entries()}
        if table := _handlers_by_method(given, depth - 1):
            return table
    return {}


def _is_adapter(handler: Value) -> bool:
    """Whether the route only hands over to another framework's app, which has routes of its own."""
    given = handler.call.arguments if isinstance(handler, Unknown) and handler.call else [handler]
    return any(map(router_in, given))


def _export_of(name: str, source: bytes) -> re.Match[bytes] | None:
    return re.search(rb"export(?:s\.|\b[^;()=]{0,200}?\b)%b\b" % name.encode(), source)


def _place(file: SourceFile, exported: str) -> SourceLocation:
    found = _export_of(exported, file.source)
    return SourceLocation(file.path, file.line_at(found.start()) if found else 1)
