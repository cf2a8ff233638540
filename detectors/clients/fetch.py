"""The browser's `fetch`, `XMLHttpRequest`, `EventSource` and `sendBeacon`, and the packages that stand in for them."""

import re
from functools import lru_cache

from detectors.clients.library import ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.reading import unwrap
from detectors.engine.text import literals
from detectors.engine.values import Model, Obj, Unknown, Value

FETCH = re.compile(
    r"((window|globalThis|self|global|undici|cross-fetch|node-fetch|expo/fetch)\.)?fetch|(?!openapi-)[\w-]+-(un)?fetch"
)
EVENT_SOURCE = re.compile(r"(?i)(.*[./])?(fetch|reconnecting-?)?event-?source(polyfill)?")
FETCH_LIKE_NAME = re.compile(r"(?i)(?!pre|re)\w*fetch\w*")


class XmlHttpRequest(Model):
    def __init__(self, library: ClientLibrary) -> None:
        self._library = library
        self._sent: Sent | None = None

    def invoke(self, method: str, call: Call) -> Value | None:
        if method == "open":
            self._sent = self._library.send(self._library.default, call, call.argument(1), None)
            self._sent.method = call.argument(0)
        elif method == "send" and self._sent:
            self._sent.body = call.argument(0)
        return None


class Fetch(ClientLibrary):
    name = "fetch"
    trigger = re.compile(
        rb"""etch(?:(?<=fetch)(?<![\w$]fetch)\(|\w{0,12}\(\s{0,40}["'`]/)"""
        rb"|XMLHttpRequest\(|EventSource\w{0,8}\(|sendBeacon\("
    )
    query_options = ()
    body_options = ("body",)

    def on_call(self, call: Call) -> Value | None:
        if call.symbol == "XMLHttpRequest":
            return XmlHttpRequest(self)
        if call.symbol == "Request" and call.held:
            settings = call.argument(1)
            return Obj({"url": call.held[0], **(settings.fields if isinstance(settings, Obj) else {})})
        if call.symbol.endswith("navigator.sendBeacon"):
            sent = self.send(self.default, call, call.argument(0), None)
            sent.method, sent.body = "POST", call.argument(1)
        elif call.held and (_is_sender(call.symbol) or _is_from_hook(call)):
            self.send_request(self.default, call)
        return None


@lru_cache(maxsize=4096)
def _is_sender(symbol: str) -> bool:
    return bool(FETCH.fullmatch(symbol) or EVENT_SOURCE.fullmatch(symbol))


def _is_from_hook(call: Call) -> bool:
    """Whether it calls something like `authFetch`, which a hook supplied."""
    made = call.callee.call if isinstance(call.callee, Unknown) else None
    if made is None or not made.name.startswith("use") or unwrap(call.callee):
        return False
    is_given_path = any(piece.startswith("/") for piece in literals(call.argument(0)))
    return is_given_path and FETCH_LIKE_NAME.fullmatch(ir.last_name(call.node.callee)) is not None
