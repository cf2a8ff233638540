"""apisauce."""

import re

from detectors.clients.library import BASE_OPTIONS, VERB_CALL, Client, ClientLibrary
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.values import Value


class Apisauce(ClientLibrary):
    name = "apisauce"
    markers = (b"apisauce",)
    mentions = re.compile(rb"apisauce")
    trigger = re.compile(VERB_CALL + rb"|create\(|\.any[<(]|\]\(")
    query_second = {"get", "delete", "head"}
    types = {"apisauce.ApisauceInstance"}

    def on_call(self, call: Call) -> Value | None:
        if call.symbol == "apisauce.create":
            return self.create(call, field_of(call.argument(0), *BASE_OPTIONS))
        return None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        if method == "any":
            self.send_request(client, call)
        elif method == "setBaseURL" and call.held:
            client.assign("baseURL", call.arguments[0])
        return super().invoke(client, method, call)
