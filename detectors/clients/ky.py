"""ky."""

import re
from typing import ClassVar

from detectors.clients.library import BASE_OPTIONS, VERB_CALL, Client, ClientLibrary
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.values import Value


class Ky(ClientLibrary):
    name = "ky"
    markers = (b"'ky'", b'"ky"')
    mentions = re.compile(b"|".join(markers))
    trigger = re.compile(VERB_CALL + rb"|ky[.(<]")
    body_second: ClassVar[set[str]] = set()
    query_options = ("searchParams",)
    body_options = ("json", "body")
    types = {"ky.KyInstance"}

    def on_call(self, call: Call) -> Value | None:
        package, _, method = call.symbol.partition(".")
        return self.invoke(self.default, method, call) if package == "ky" else None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        if method in ("create", "extend"):
            return self.create(call, field_of(call.argument(0), *BASE_OPTIONS) or client.base)
        if not method:
            self.send_request(client, call)
        return super().invoke(client, method, call)
