"""Spec-first servers, where a library makes the routes from an OpenAPI file of the project."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import chain, field_of, flatten
from detectors.engine.text import literals
from detectors.engine.values import Const, Items, Obj, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import Project, ancestors
from detectors.routing.routers import HTTP_METHODS, Route, Router
from detectors.servers.express import EXPRESS
from detectors.servers.flask.routers import FLASK
from detectors.servers.python.framework import PythonFramework

SPEC_FILE = re.compile(r"[^/]\.(ya?ml|json)$")


class Operation(NamedTuple):
    method: str
    path: str
    place: SourceLocation
    fields: dict[str, Any]
    """Its own, over those of its path."""


class Spec:
    """Only paths, methods and handlers' names are read here. An audit takes the rest from the file itself."""

    def __init__(self, project: Project, path: str) -> None:
        self._project = project
        self.path = path
        self._document = self._load(path)

    @classmethod
    def named_by(cls, project: Project, value: Value | None, call: Call) -> Spec | None:
        """The file whose name a value holds, however its folder is worked out. The nearest to the call wins."""
        names = [posixpath.normpath(f"/{name}") for name in _texts_in(value) if SPEC_FILE.search(name)]
        found = [path for name in names for path in project.paths if f"/{path}".endswith(name)]
        found = found or [path for name in names for path in project.named(re.escape(posixpath.basename(name)))]
        near = set(ancestors(call.scope.module.file.folder))
        if not found:
            project.skip(call.place.file, "routes from an OpenAPI file that was not found", call.place.line)
        return cls(project, max(found, key=lambda path: len(near.intersection(ancestors(path))))) if found else None

    def _load(self, path: str) -> dict[str, Any]:
        import yaml

        try:
            return _mapping(yaml.load(self._project.text(path), getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
        except (yaml.YAMLError, RecursionError):
            self._project.skip(path, "not valid YAML or JSON")
            return {}

    @property
    def base_path(self) -> Const:
        servers = self._document.get("servers")
        server = _mapping(servers[0]) if isinstance(servers, list) and servers else {}
        url = str(server.get("url", self._document.get("basePath", "")))
        for name, variable in _mapping(server.get("variables")).items():
            url = url.replace(f"{{{name}}}", str(_mapping(variable).get("default", "")))
        return Const(re.sub(r"^(?:[^/]*:)?//[^/]*", "", url))

    def operations(self) -> Iterator[Operation]:
        text = self._project.text(self.path)
        for path, written in _mapping(self._document.get("paths")).items():
            item = self._resolved(_mapping(written))
            place = SourceLocation(self.path, text.count("\n", 0, max(text.find(path), 0)) + 1)
            for method in (one for one in HTTP_METHODS if one.lower() in item):
                yield Operation(method, path, place, item | self._resolved(_mapping(item[method.lower()])))

    def _resolved(self, item: dict[str, Any]) -> dict[str, Any]:
        """A large spec keeps each path in a file of its own."""
        if "$ref" not in item:
            return item
        file, _, pointer = str(item["$ref"]).partition("#")
        target = self._load(posixpath.normpath(posixpath.join(self.path, "..", file))) if file else self._document
        for name in filter(None, pointer.split("/")):
            target = _mapping(target.get(name.replace("~1", "/")))
        return target


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _texts_in(value: Value | None, depth: int = 4) -> Iterator[str]:
    """Also those that went into it, as in `yaml.load(readFileSync("api.yaml"))`."""
    yield from literals(value)
    for one in flatten([value] if depth else []):
        inner = [held for _, held in one.entries()] if isinstance(one, Obj) else []
        inner += [given for call in chain(one) for given in call.arguments]
        yield from _texts_in(Items(inner), depth - 1)


class Connexion(PythonFramework):
    markers = (b"import connexion", b"from connexion")
    declarations = (rb"\.add_api\(",)

    def on_call(self, call: Call) -> Value | None:
        if call.name == "add_api":
            self.defer(call, lambda: self._add_api(call))
        return None

    def _add_api(self, call: Call) -> None:
        if spec := Spec.named_by(self.scan.project, call.argument(0, "specification"), call):
            router = Router(self.scan, FLASK, call.place, call.argument(None, "base_path") or spec.base_path)
            router.is_app = True
            for method, path, place, fields in spec.operations():
                module = fields.get("x-openapi-router-controller") or fields.get("x-swagger-router-controller")
                name = ".".join(str(part) for part in (module, fields.get("operationId")) if part)
                handler = self.python.dotted(name, call.scope.module) if "." in name else None
                router.add(Route([method], Const(path), place, handler, self.decorators.on(handler)))


# By the call that sets a library up, the option that holds the spec. Without one it is the first argument.
NODE_LIBRARIES = {
    "express-openapi-validator.middleware": "apiSpec",
    "express-openapi.initialize": "apiDoc",
    "openapi-backend": "definition",
    "openapi-backend.OpenAPIBackend": "definition",
    "oas3-tools.expressAppConfig": "",
    "exegesis-express.middleware": "",
}
HANDLER_FILES = ("x-eov-operation-handler", "x-swagger-router-controller", "x-exegesis-controller")
HANDLER_TABLES = ("operations", "handlers")


class NodeSpecs(Framework):
    markers = (b"express-openapi", b"openapi-backend", b"oas3-tools", b"exegesis-express")
    trigger = re.compile(rb"\.middleware\(|initialize\(|OpenAPIBackend\(|expressAppConfig\(")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._calls: list[Call] = []

    def on_call(self, call: Call) -> Value | None:
        # Without `operationHandlers`, the validator only checks the requests to routes that are declared as usual.
        only_checks = "validator" in call.symbol and not field_of(call.argument(0), "operationHandlers")
        if call.symbol in NODE_LIBRARIES and not only_checks:
            self._calls.append(call)
        return None

    def finish(self) -> None:
        for call in (one for one in self._calls if not one.context.stale):
            settings = call.argument(0)
            spec = Spec.named_by(self.scan.project, field_of(settings, NODE_LIBRARIES[call.symbol]) or settings, call)
            if spec:
                router = Router(self.scan, EXPRESS, call.place, field_of(settings, "apiRoot") or spec.base_path)
                router.is_app = True
                for method, path, place, fields in spec.operations():
                    router.add(Route([method], Const(path), place, self._handler(fields, settings)))

    def _handler(self, fields: dict[str, Any], settings: Value | None) -> Value | None:
        name = str(fields.get("x-eov-operation-id") or fields.get("operationId"))
        module = next((str(fields[key]) for key in HANDLER_FILES if key in fields), None)
        files = [one for one in self.language.files if posixpath.splitext(f"/{one.path}")[0].endswith(f"/{module}")]
        holders = [*map(self.ev.load, files), *flatten([field_of(settings, *HANDLER_TABLES)])]
        return next(filter(None, (self.ev.find(holder, name) for holder in holders)), None)
