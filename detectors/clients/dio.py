"""Dio."""

import re
from typing import ClassVar

from detectors.clients.library import VERB_METHODS, Client, ClientLibrary
from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.values import Obj, Unknown, Value

NAMED_DIO = re.compile(r"(?:(?<![a-zA-Z])dio|Dio)\w*[()]*\.\w+$")
OPTIONS = {"BaseOptions", "Options", "RequestOptions"}


class Dio(ClientLibrary):
    name = "Dio"
    markers = (b"package:dio/",)
    trigger = re.compile(rb"\.(?:get|post|put|patch|delete|head|request|download)(?:Uri)?[<(](?!\))|Dio\(|\.baseUrl = ")
    body_second: ClassVar[set[str]] = set()
    query_options = ("queryParameters",)
    types = {"Dio", "package:dio/dio.dart.Dio"}

    def on_call(self, call: Call) -> Value | None:
        if call.symbol in self.types:
            return self.create(call, field_of(call.argument(0), "baseUrl"))
        if call.symbol and call.name in OPTIONS:
            return Obj(call.held_keywords)
        if call.name == "copyWith" and "method" in call.held_keywords:
            return Obj(call.held_keywords, open=True)
        is_verb = isinstance(call.receiver, Unknown) and call.name in {*VERB_METHODS, "request"}
        if is_verb and NAMED_DIO.search(ir.render(call.node.callee)):
            return self.invoke(Client(self, injected=True), call.name, call)
        return None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        method = method.removesuffix("Uri")
        if method in ("request", "download"):
            sent = self.send(client, call, call.argument(0), Obj(call.held_keywords))
            sent.method = field_of(call.argument(None, "options"), "method")
        return super().invoke(client, method, call)
