"""superagent."""

import re

from detectors.clients.library import VERB_METHODS, ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine.call import Call
from detectors.engine.values import Model, Value

FUNCTION = re.compile(r"superagent(?:-promise\(\)|\.agent\(\))?\.(\w+)")


class PendingRequest(Model):
    live = False

    def __init__(self, sent: Sent) -> None:
        self._sent = sent

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "send":
            self._sent.body = call.argument(0)
        elif method == "query":
            self._sent.query = call.argument(0)
        return None if method in ("then", "end") else self


class Superagent(ClientLibrary):
    name = "superagent"
    markers = (b"superagent",)
    mentions = re.compile(rb"superagent")
    trigger = re.compile(rb"\.(?:get|post|put|patch|del|delete|head)\(")

    def on_call(self, call: Call) -> Value | None:
        verb = "delete" if call.name == "del" else call.name
        if not FUNCTION.fullmatch(call.symbol) or verb not in VERB_METHODS:
            return None
        return PendingRequest(self.send_verb(self.default, verb, call))
