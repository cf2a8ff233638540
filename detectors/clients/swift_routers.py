"""Swift types that describe requests: Alamofire's `URLRequestConvertible`, Moya's `TargetType` and their like."""

import re

from detectors.clients.addresses import addresses
from detectors.clients.alamofire import encode_parameters
from detectors.clients.library import Client, ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine import ir
from detectors.engine.call import Call, Context
from detectors.engine.values import Class, Function, Obj, Unknown, Value, field_of, flatten
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.languages.swift.expressions import CASE_OF
from detectors.model import JSON

METHODS = ("method", "httpMethod")
PAYLOADS = ("task", "parameters", "params", "body", "bodyParameters")


class SwiftRouters(ClientLibrary):
    name = "Alamofire"
    trigger = re.compile(rb"(?:var|let|func) (?:path|asURLRequest)\b")
    mentions = re.compile(rb"[mM]ethod\b|URLRequestConvertible")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._classes: list[Class] = []

    def on_class(self, cls: Class) -> None:
        if self.wants(cls.module.file):
            self._classes.append(cls)

    def finish(self) -> None:
        # An extension and the type that it extends share their cases.
        read: set[ir.Variable] = set()
        while self._classes:
            cls = self._classes.pop(0)
            lineage = cls.lineage()
            for owner, field in [(one, field) for one in lineage for field in one.definition.fields]:
                if isinstance(field.value, ir.ClassDef):
                    # Reading a nested type defines it, which adds it to the list.
                    self.ev.member(owner, field.name)
                elif field not in read and field.value and ir.last_name(field.value) == CASE_OF:
                    read.add(field)
                    self._read(self.ev.member(owner, field.name), owner, field.name, field.line)
            if all(one.definition.kind == "class" for one in lineage):
                self._read(self.ev.trials.instance_of(cls), cls, cls.name, cls.definition.line)

    def _read(self, route: Value, cls: Class, name: str, line: int) -> None:
        with self.ev.guarded(Context(), cls.module.file, line):
            call = Call(cls, [], {}, ir.Call(ir.Name(name), line=line), cls.scope, self.ev.context)
            if sent := self._request(route, call):
                sent.handler = name
                for payload in flatten([self._property(route, *PAYLOADS)]):
                    _add_payload(sent, payload)

    def _request(self, route: Value, call: Call) -> Sent | None:
        built = self._property(route, "asURLRequest")
        url, method = field_of(built, "url"), self._property(route, *METHODS)
        if any(address.is_known for address in addresses(url)):
            sent = self.send(self.default, call, url, built)
            sent.method = method or sent.method
            return sent
        path = self._property(route, "path")
        if not method or not any(address.is_known for address in addresses(path)):
            return None
        client = Client(self, self._property(route, "baseURL", "baseUrl"))
        return self.send(client, call, path, Obj({"method": method}))

    def _property(self, route: Value, *names: str) -> Value | None:
        found = next(filter(None, (self.ev.find(route, name) for name in names)), None)
        return self.ev.call(found, []) if isinstance(found, Function) else found


def _add_payload(sent: Sent, payload: Value) -> None:
    """Either the parameters themselves, or a task such as `.requestParameters(parameters:encoding:)`."""
    encoding = None
    if isinstance(payload, Unknown) and payload.call and payload.call.symbol.startswith("."):
        sent.body = payload.call.argument(0, "parameters", "bodyParameters")
        encoding = payload.call.argument(None, "encoding")
    elif isinstance(payload, Obj | Unknown):
        sent.body = payload
    encode_parameters(sent, encoding)
    if encoding is None:
        sent.media_type = JSON
