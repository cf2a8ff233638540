"""jQuery."""

import re

from detectors.clients.library import ClientLibrary
from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.values import Function, Obj, Unknown, Value
from detectors.model import FORM

SENDERS = {"ajax", "get", "getJSON", "post"}
FUNCTION = re.compile(r"(?:window\.)?(?:\$|j[qQ]uery)\.\w+")


class JQuery(ClientLibrary):
    name = "jQuery"
    trigger = re.compile(rb"\.(?:(?<=\$\.)|(?<=jQuery\.))(?:ajax|get|getJSON|post)\(")
    query_options = ()
    body_options = ("data",)
    media_type = FORM

    def on_call(self, call: Call) -> Value | None:
        if not call.held or call.name not in SENDERS:
            return None
        # As it is written, too: `$` is often a parameter.
        if not FUNCTION.fullmatch(call.symbol) and not FUNCTION.fullmatch(ir.render(call.node.callee)):
            return None
        if call.name == "ajax" or isinstance(call.argument(0), Obj):
            sent = self.send_request(self.default, call)
        else:
            sent = self.send(self.default, call, call.argument(0), None)
            sent.body = None if isinstance(call.argument(1), Function) else call.argument(1)
        if call.name == "post":
            sent.method = "POST"
        if sent.verbs == ["GET"]:
            sent.query, sent.body = sent.body, None
        # A parameter would otherwise be taken for one of the project's wrappers as well.
        return None if call.symbol else Unknown(call.name)
