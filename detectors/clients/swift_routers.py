"""Swift types that describe requests: Alamofire's `URLRequestConvertible`, Moya's `TargetType` and their like."""

import re

from detectors.clients.addresses import addresses
from detectors.clients.alamofire import encode_parameters
from detectors.clients.library import Client, ClientLibrary
from detectors.clients.sent import JSON, Sent
from detectors.engine import ir
from detectors.engine.call import Call, Context
from detectors.engine.values import Class, Function, Obj, Unknown, Value, field_of, flatten
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.languages.swift.expressions import CASE_OF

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
        for cls in list(self._classes):
            for owner in cls.lineage():
                for case in owner.definition.fields:
                    if case not in read and case.value and ir.last_name(case.value) == CASE_OF:
                        read.add(case)
                        self._read(self.ev.member(owner, case.name), cls, case.name, case.line, owner)
            if cls.definition.kind == "class" and not any(one.definition.kind == "enum" for one in cls.lineage()):
                self._read(self.ev.trials.instance_of(cls), cls, cls.name, cls.definition.line, cls)

    def _read(self, route: Value, cls: Class, name: str, line: int, owner: Class) -> None:
        with self.ev.guarded(Context(), owner.module.file, line):
            call = Call(cls, [], {}, ir.Call(ir.Name(name), line=line), owner.scope, self.ev.context)
            if sent := self._request(route, call):
                sent.handler = name
                self._add_payload(sent, self._property(route, *PAYLOADS))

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

    @staticmethod
    def _add_payload(sent: Sent, payload: Value | None) -> None:
        """Either the parameters themselves, or a task such as `.requestParameters(parameters:encoding:)`."""
        for one in flatten([payload]):
            task = one.call if isinstance(one, Unknown) and one.call and one.call.symbol.startswith(".") else None
            sent.body = (
                task.argument(0, "parameters", "bodyParameters")
                if task
                else one
                if isinstance(one, Obj | Unknown)
                else None
            )
            encoding = task.argument(None, "encoding") if task else None
            encode_parameters(sent, encoding)
            sent.media_type = sent.media_type if encoding else JSON
