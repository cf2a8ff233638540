"""SvelteKit's and Nitro's (Nuxt's) server routes, whose paths are those of their files."""

import re

from detectors.engine.call import SourceLocation
from detectors.engine.declarations import place_of
from detectors.engine.scope import Module
from detectors.engine.values import Const, Function
from detectors.framework import Framework
from detectors.project import SourceFile
from detectors.routing.routers import HTTP_METHODS, Dialect, Route, Router

SVELTEKIT = Dialect(
    "SvelteKit",
    inputs={"$0.request.json": "body", "$0.request.formData": "form", "$0.url.searchParams": "query"},
)
NITRO = Dialect("Nitro")
SVELTEKIT_FILE = re.compile(r"(?:^|/)routes((?:/.*)?)/\+server\.[jt]s$")
NITRO_FILE = re.compile(r"(?:^|/)server(?:/routes|(?=/api/))(/.*?)(?:\.(get|post|put|patch|delete))?\.m?[jt]s$")
# `(group)` is no part of the path, and `[id=integer]` names a matcher.
SVELTEKIT_MARKS = re.compile(r"/\([^/]*\)|=\w+(?=\])")


class FileRoutes(Framework):
    def wants(self, file: SourceFile) -> bool:
        if "server" not in file.path:
            return False
        return bool(
            SVELTEKIT_FILE.search(file.path) or (b"ventHandler" in file.source and NITRO_FILE.search(file.path))
        )

    def on_module(self, module: Module) -> None:
        if found := SVELTEKIT_FILE.search(module.file.path):
            for method in HTTP_METHODS:
                self._add(SVELTEKIT, method, SVELTEKIT_MARKS.sub("", found[1]), module, method)
        elif found := NITRO_FILE.search(module.file.path):
            self._add(NITRO, (found[2] or "any").upper(), found[1].removesuffix("/index"), module, "default")

    def _add(self, dialect: Dialect, method: str, path: str, module: Module, export: str) -> None:
        if export in module.scope.variables:
            handler = self.ev.member(module, export)
            place = place_of(handler) if isinstance(handler, Function) else SourceLocation(module.file.path, 1)
            Router(self.scan, dialect, place).add(Route([method], Const(path or "/"), place, handler))
