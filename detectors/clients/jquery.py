"""jQuery."""

import re

from detectors.clients.library import ClientLibrary
from detectors.engine import ir
from detectors.engine.builtins import map_text, merge
from detectors.engine.call import Call
from detectors.engine.reading import chain, field_of
from detectors.engine.text import is_text
from detectors.engine.values import Const, Function, Obj, Unknown, Value
from detectors.model import FORM

SENDERS = {"ajax", "get", "getJSON", "post"}
# After a space, the URL of `load` may say which part of the page to take.
SELECTOR = re.compile(r" .*")
FUNCTION = re.compile(r"(?:window\.)?(?:\$|j[qQ]uery)\.\w+")


class JQuery(ClientLibrary):
    name = "jQuery"
    trigger = re.compile(rb"\.(?:(?<=\$\.)|(?<=jQuery\.))(?:ajax|get|getJSON|post)\(|\)\.load\((?!function|\))|ajax: ")
    query_options = ()
    body_options = ("data",)
    media_type = FORM

    def on_call(self, call: Call) -> Value | None:
        if call.held and _is_selection(call.receiver):
            self._on_selection(call)
        if not call.held or call.name not in (*SENDERS, "extend"):
            return None
        # As it is written, too: `$` is often a parameter.
        if not FUNCTION.fullmatch(call.symbol) and not FUNCTION.fullmatch(ir.render(call.node.callee)):
            return None
        if call.name == "extend":
            # A flag may come first, to ask for a deep copy.
            return merge([one for one in call.arguments if not isinstance(one, Const)] or [Obj()])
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

    def _on_selection(self, call: Call) -> None:
        if call.name == "load":
            self._load(call)
        elif ajax := field_of(call.argument(0), "ajax"):
            # Plugins such as DataTables and Select2 take a URL, or the settings of `$.ajax`.
            url = field_of(ajax, "url") or ajax
            if is_text(url):
                self.send(self.default, call, url, ajax).body = None

    def _load(self, call: Call) -> None:
        """`$(target).load(url, data)` posts if the data is an object. With only a function it listens for an event."""
        url, data = call.argument(0), call.argument(1)
        if url and not isinstance(url, Function):
            sent = self.send(self.default, call, map_text(url, lambda text: SELECTOR.sub("#", text)), None)
            if isinstance(data, Obj):
                sent.method, sent.body = "POST", data


def _is_selection(value: Value | None) -> bool:
    calls = chain(value) if value else []
    return bool(calls) and calls[0].name in ("$", "jQuery")
