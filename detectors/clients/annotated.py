"""What the libraries share that declare requests by annotating the methods of an interface."""

from typing import ClassVar

from detectors.clients.library import Client, ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine import ir
from detectors.engine.call import Annotation
from detectors.engine.declarations import argument_of
from detectors.engine.members import class_scope
from detectors.engine.text import concatenate, string
from detectors.engine.values import Class, Const, Items, Obj, Unknown, Value
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.model import FORM, JSON, MULTIPART
from detectors.routing.routers import HTTP_METHODS

REQUEST_ANNOTATIONS = {*HTTP_METHODS, "HTTP"}
MEDIA_TYPES = {"formurlencoded": FORM, "multipart": MULTIPART}


class AnnotatedLibrary(ClientLibrary):
    class_annotation: ClassVar[str] = ""
    """It holds the prefix of the class's paths. If the library has one, only classes with it are read."""

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._classes: list[Class] = []

    def on_class(self, cls: Class) -> None:
        if not self.class_annotation or self.class_annotation in map(ir.last_name, cls.definition.annotations):
            self._classes.append(cls)

    def client_for(self, cls: Class, path: Value) -> Client:
        return Client(self, injected=True)

    def url_of(self, prefix: Value | None, path: Value) -> Value:
        if not prefix or "://" in (string(path) or ""):
            return path
        return concatenate([prefix, "/", path]) if path.truth() else prefix

    def finish(self) -> None:
        for cls in self._classes:
            marks = self.ev.annotations(cls.definition.annotations, class_scope(cls))
            prefix = argument_of(marks, self.class_annotation, "baseUrl")
            for method in cls.definition.methods:
                if any(ir.last_name(one).upper() in REQUEST_ANNOTATIONS for one in method.annotations):
                    self._read(cls, method, prefix)

    def _read(self, cls: Class, method: ir.FunctionDef, prefix: Value | None) -> None:
        annotations = self.ev.annotations(method.annotations, class_scope(cls))
        names = [one.name.lower() for one in annotations]
        media_type = next((MEDIA_TYPES[name] for name in names if name in MEDIA_TYPES), JSON)
        for annotation in filter(lambda one: one.name.upper() in REQUEST_ANNOTATIONS, annotations):
            call, verb = annotation.call, annotation.name.upper()
            call.node.line = call.node.line or method.line
            # `@HTTP` takes the method as its first argument.
            path = call.argument(1 if verb == "HTTP" else 0, "path", "value") or Const("")
            sent = self.send(self.client_for(cls, path), call, self.url_of(prefix, path), None)
            sent.method = call.argument(0, "method") if verb == "HTTP" else verb
            sent.media_type, sent.handler = media_type, method.name
            self._add_parameters(sent, cls, method)

    def _add_parameters(self, sent: Sent, cls: Class, method: ir.FunctionDef) -> None:
        scope = class_scope(cls)
        query, headers, fields = Obj(), Obj(), Obj()
        sent.query, sent.headers = query, headers
        for parameter in method.parameters:
            value = Unknown(parameter.name, type=self.ev.evaluate(parameter.type, scope) if parameter.type else None)
            for annotation in self.ev.annotations(parameter.annotations, scope):
                name = _wire_name(annotation, parameter)
                match annotation.name.lower():
                    case "query":
                        query.fields[name] = value
                    case "queries" | "querymap":
                        sent.query = Items([query, value])
                    case "header":
                        headers.fields[name] = value
                    case "field" | "part":
                        fields.fields[name] = value
                        sent.body = fields
                    case "body":
                        sent.body = value
                    case "url":
                        sent.url = value


def _wire_name(annotation: Annotation, parameter: ir.Variable) -> str:
    return string(annotation.call.argument(0, "value", "name")) or parameter.name
