"""Dart's `http` package, and the `HttpClient` of `dart:io`."""

import re
from typing import ClassVar

from detectors.clients.addresses import addresses
from detectors.clients.library import VERB_METHODS, Client, ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import class_of
from detectors.engine.values import Model, Obj, Symbol, Unknown, Value
from detectors.model import FORM, MULTIPART

CLIENTS = {"Client", "BaseClient", "IOClient", "BrowserClient", "RetryClient", "InterceptedClient", "HttpClient"}
REQUESTS = {"Request", "StreamedRequest", "MultipartRequest", "AbortableRequest"}
SYMBOL = re.compile(r"(?:package:http\w*/[\w/]+\.dart\.)?(\w+)(?:\.build)?")


class PendingRequest(Model):
    live = False

    def __init__(self, sent: Sent) -> None:
        self._sent = sent

    def member(self, name: str) -> Value | None:
        return self._sent.body if name == "fields" else None

    def assign(self, name: str, value: Value) -> None:
        if name in ("body", "bodyFields"):
            self._sent.body = value


class DartHttp(ClientLibrary):
    name = "Dart http"
    markers = (b"package:http", b"HttpClient(")
    trigger = re.compile(rb"(?:get|post|put|patch|delete|head)(?:Url)?\((?!\))|Request\(")
    mentions = re.compile(rb"http|Uri|[cC]lient")
    body_second: ClassVar[set[str]] = set()
    body_options = ("body",)
    media_type = FORM

    def on_call(self, call: Call) -> Value | None:
        found = SYMBOL.fullmatch(call.symbol)
        name = found[1] if found else ""
        if name in CLIENTS:
            return self.default
        if name in REQUESTS and len(call.held) == 2 and self._is_imported(call):
            sent = self.send(self.default, call, call.argument(1), Obj({"method": call.held[0]}))
            if name == "MultipartRequest":
                sent.body, sent.media_type = Obj(open=True), MULTIPART
            return PendingRequest(sent)
        if (name in VERB_METHODS and call.held and self._is_imported(call)) or _is_sent_by_other_client(call):
            self.invoke(self.default, call.name, call)
        return None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        return super().invoke(client, "get" if method == "read" else method.removesuffix("Url"), call)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        return self.default if isinstance(kind, Symbol) and kind.name in CLIENTS else None

    @staticmethod
    def _is_imported(call: Call) -> bool:
        return b"package:http/" in call.scope.module.file.source


def _is_sent_by_other_client(call: Call) -> bool:
    """Such as OAuth's client, or a subclass. Whatever the object is, `post(Uri.parse(...))` is a request."""
    if call.name not in VERB_METHODS or not call.node.arguments or call.receiver is None:
        return False
    if ir.render(call.node.arguments[0]).startswith("Uri."):
        return True
    if cls := class_of(call.receiver):
        return any(base.name in CLIENTS for base in cls.library_bases())
    is_named_client = call.receiver.name.lower().endswith("client")
    return is_named_client and any(one.is_known and (one.origin or one.base) for one in addresses(call.argument(0)))
