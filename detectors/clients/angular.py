"""Angular's `HttpClient` and `httpResource`."""

import re

from detectors.clients.library import VERB_CALL, Client, ClientLibrary
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.values import Obj, Unknown, Value

PACKAGE = "@angular/common/http"


class Angular(ClientLibrary):
    name = "Angular HttpClient"
    markers = (PACKAGE.encode(),)
    mentions = re.compile(rb"ttp(?<=[hH]ttp)(?:Client|Resource|\s*\.\w)")
    trigger = re.compile(VERB_CALL + rb"|httpResource[.<(]")
    types = {f"{PACKAGE}.HttpClient"}

    def on_call(self, call: Call) -> Value | None:
        if call.symbol == "@angular/core.inject" and call.held:
            return self.ev.instance_of(call.arguments[0], Unknown(), call.scope)
        if call.symbol == f"{PACKAGE}.HttpRequest":
            return Obj(dict(zip(("method", "url", "body"), call.held, strict=False)))
        if call.symbol.startswith(f"{PACKAGE}.httpResource") and "()" not in call.symbol:
            request = self.called(call.argument(0), call)
            self.send(self.default, call, field_of(request, "url") or request, request)
        return None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        if method == "request" and len(call.held) > 1:
            self.send(client, call, call.argument(1), call.argument(2)).method = call.argument(0)
        elif method == "request":
            self.send_request(client, call)
        return super().invoke(client, method, call)
