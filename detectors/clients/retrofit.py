"""Retrofit, for Kotlin and Java."""

import re

from detectors.clients.addresses import addresses
from detectors.clients.annotated import AnnotatedLibrary
from detectors.clients.library import Client
from detectors.engine.call import Call
from detectors.engine.reading import chain
from detectors.engine.text import string
from detectors.engine.values import Class, Const, Value, either
from detectors.framework import Scan
from detectors.languages.base import Language


class Retrofit(AnnotatedLibrary):
    name = "Retrofit"
    markers = (b"retrofit2.http", b"retrofit.http")
    mentions = re.compile(rb"retrofit")
    trigger = re.compile(rb"@(?:GET|POST|PUT|PATCH|DELETE|HEAD|HTTP)\b|\.baseUrl\(")

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._clients: dict[Value, Client] = {}

    def on_class(self, cls: Class) -> None:
        # JAX-RS servers have annotations of the same names.
        if self.wants(cls.module.file):
            super().on_class(cls)

    def on_call(self, call: Call) -> Value | None:
        if call.name == "baseUrl":
            self.create(call, call.argument(0))
        elif call.name == "create" and call.receiver:
            services = [*call.arguments, *(self.ev.evaluate(kind, call.scope) for kind in call.node.type_arguments)]
            for step in chain(call.receiver):
                if step.name == "baseUrl":
                    self._clients |= dict.fromkeys(services, Client(self, step.argument(0)))
        return None

    def client_for(self, cls: Class, path: Value) -> Client:
        client = self._clients.get(cls) or super().client_for(cls, path)
        if not (string(path) or "").startswith("/"):
            return client
        # A leading slash drops the base URL's path.
        origins = [Const(address.origin) for address in addresses(client.base) if address.origin]
        return Client(self, either(origins) if origins else None)
