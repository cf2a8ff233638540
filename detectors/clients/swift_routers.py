"""Swift types that describe requests: Alamofire's `URLRequestConvertible`, Moya's `TargetType` and their like."""

import re

from detectors.clients.addresses import addresses
from detectors.clients.alamofire import encode_parameters, send_built
from detectors.clients.descriptions import METHOD_LABEL, PATH_LABEL
from detectors.clients.frontend import holds_path
from detectors.clients.library import Client, ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine import ir
from detectors.engine.call import Call, Context
from detectors.engine.functions import enter, unknown_arguments
from detectors.engine.reading import class_of, field_of, flatten
from detectors.engine.text import is_text
from detectors.engine.values import Class, Function, Obj, Unknown, Value
from detectors.framework import Scan
from detectors.languages.base import Language
from detectors.languages.swift.cases import is_case
from detectors.model import JSON

BUILT_REQUEST = re.compile(r"asURLRequest|urlRequest")
BASE_LABEL = re.compile(r"(?i)base_?ur[il](string)?")
LESSER_PATH_LABEL = re.compile(r"(?i)(?!base)\w*(path|url|uri|resource|route|endpoint|address|api|target|action)\w*")
PAYLOADS = ("task", "parameters", "params", "param", "body", "bodyParameters")


class SwiftRouters(ClientLibrary):
    name = "Alamofire"
    trigger = re.compile(
        rb"(?:var|let|func) (?:\w{0,9}(?:[pP]ath|[eE]nd[pP]oint|[mM]ethod)|route|asURLRequest)\b|ath: *\"|oint: *\""
    )

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._classes: list[Class] = []

    def on_class(self, cls: Class) -> None:
        if self.wants(cls.module.file):
            self._classes.append(cls)

    def on_project_call(self, call: Call) -> Value | None:
        """A description that is made with its path, as in `Endpoint(path: "/notes")`."""
        is_given_path = any(map(PATH_LABEL.fullmatch, call.held_keywords))
        if not (is_given_path and isinstance(call.callee, Class) and _is_router(call.callee)):
            return None
        route = enter(self.ev, call)
        self._read(route, call)
        return route

    def finish(self) -> None:
        # An extension and the type that it extends share their cases.
        read: set[ir.Variable] = set()
        # Reading one type may define others, which adds them to the list.
        for cls in self._classes:
            lineage = cls.lineage()
            for owner, field in [(one, field) for one in lineage for field in one.definition.fields if field.static]:
                if field not in read:
                    read.add(field)
                    self._read_static(owner, field)
            if all(one.definition.kind == "class" for one in lineage) and _is_router(cls):
                self._read_declared(self.ev.speculator.instance_of(cls), cls, cls.name, cls.definition.line)

    def _read_static(self, owner: Class, field: ir.Variable) -> None:
        """Working out one that is no case may make a description."""
        value = self.ev.member(owner, field.name)
        if is_case(field) and _is_router(owner):
            self._read_declared(value, owner, field.name, field.line)

    def _read_declared(self, route: Value, cls: Class, name: str, line: int) -> None:
        with self.ev.guarded(Context(), cls.module.file, line):
            call = Call(cls, [], {}, ir.Call(ir.Name(name), line=line), cls.scope, self.ev.context)
            if sent := self._read(route, call):
                sent.handler = name

    def _read(self, route: Value, call: Call) -> Sent | None:
        sent = self._request(route, call)
        if sent:
            sent.is_described = True
            payload = next(filter(None, (self._property(route, name) for name in PAYLOADS)), None)
            for one in flatten([payload]):
                _add_payload(sent, one)
        return sent

    def _request(self, route: Value, call: Call) -> Sent | None:
        built = next(iter(self._properties(route, BUILT_REQUEST)), None)
        method = next(iter(self._properties(route, METHOD_LABEL)), None)
        if _is_known(field_of(built, "url")):
            sent = send_built(self, call, built)
            sent.method = method or sent.method
            return sent
        if not method:
            return None
        base = next(iter(self._properties(route, BASE_LABEL)), None)
        paths = [(path, None if _is_whole(path) else base) for path in self._paths(route)]
        known = [one for one in paths if _is_known(*one)]
        if not known:
            return None
        path, base = max(known, key=lambda one: _length(*one))
        return self.send(Client(self, base), call, path, Obj({"method": method}))

    def _paths(self, route: Value) -> list[Value]:
        """A property with a less usual name, such as `resourceName`, counts only if it has a slash."""
        named = [one for one in self._properties(route, PATH_LABEL) if is_text(one) or _is_known(one)]
        return named or [one for one in self._properties(route, LESSER_PATH_LABEL) if holds_path(one)]

    def _properties(self, route: Value, label: re.Pattern[str]) -> list[Value]:
        cls = class_of(route)
        names = filter(label.fullmatch, _member_names(cls)) if cls else ()
        return [value for name in names if (value := self._property(route, name))]

    def _property(self, route: Value, name: str) -> Value | None:
        found = self.ev.find(route, name)
        return self.ev.call(found, unknown_arguments(found.definition)) if isinstance(found, Function) else found


def _member_names(cls: Class) -> list[str]:
    names = []
    for definition in (owner.definition for owner in cls.lineage()):
        names += [field.name for field in definition.fields if not field.static]
        names += [method.name for method in definition.methods]
    return list(dict.fromkeys(names))


def _is_router(cls: Class) -> bool:
    return any(METHOD_LABEL.fullmatch(name) or BUILT_REQUEST.fullmatch(name) for name in _member_names(cls))


def _is_known(url: Value | None, base: Value | None = None) -> bool:
    return any(address.is_known for address in addresses(url, base))


def _is_whole(url: Value) -> bool:
    return any(address.origin or (address.base and address.segments) for address in addresses(url))


def _length(url: Value, base: Value | None) -> int:
    """Of `path` and `url`, the longer holds the other."""
    return max(len(address.origin + address.shape) for address in addresses(url, base))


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
