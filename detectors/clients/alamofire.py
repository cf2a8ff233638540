"""Alamofire's and URLSession's requests, sent directly or described by a router enum."""

import re

from detectors.clients.library import ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine.call import Call
from detectors.engine.text import is_text, spell
from detectors.engine.values import Obj, Symbol, Unknown, Value
from detectors.model import FORM, JSON

SESSION_NAME = re.compile(r"(?i)af|alamofire|default|shared|\w*(session|manager)")
SENDERS = {"request", "upload", "download", "streamRequest", "data", "bytes", "dataTask", "uploadTask", "downloadTask"}
SENDERS |= {"dataTaskPublisher"}


class Alamofire(ClientLibrary):
    name = "Alamofire"
    markers = (b"Alamofire", b"URLSession")
    trigger = re.compile(
        rb"\.(?:(?:request|upload|download|streamRequest|data|bytes|dataTask\w*|\w+loadTask)\((?!using)"
        rb"|(?<=ession\.)\w+\(\s*(?:for|with):)"
    )
    mentions = re.compile(rb"Alamofire|AF\.|[sS]ession")
    body_options = ("httpBody", "parameters")

    def on_call(self, call: Call) -> Value | None:
        receiver = call.receiver
        # Projects extend the session with senders of their own.
        is_sender = call.name in SENDERS or _is_request(call.argument(None, "for", "with"))
        if not is_sender or not isinstance(receiver, Unknown):
            return None
        if not any(SESSION_NAME.fullmatch(one.name) for one in (receiver, receiver.type) if one):
            return None
        target = call.argument(None, "to", "with", "for", "from") or call.argument(0)
        if isinstance(target, Obj) and not target.cls:
            self.send(self.default, call, target.get("url"), target)
        elif _is_unknown(target, "URLRequest"):
            # A wrapper, whose callers will say what they send.
            self.send(self.default, call, target, None).method = target
        elif (
            is_text(target) or _is_unknown(target, "URL") or (isinstance(target, Unknown) and "method" in call.keywords)
        ):
            sent = self.send(self.default, call, target, Obj(call.held_keywords))
            sent.method = sent.method or ("POST" if call.name == "upload" else None)
            encode_parameters(sent, call.argument(None, "encoding", "encoder"))
        return None


def _is_request(value: Value | None) -> bool:
    return _is_unknown(value, "URLRequest") or (isinstance(value, Obj) and not value.cls and "url" in value.fields)


def _is_unknown(value: Value | None, type_name: str) -> bool:
    return isinstance(value, Unknown) and value.type is not None and value.type.name == type_name


def encode_parameters(sent: Sent, encoding: Value | None) -> None:
    """Alamofire's default encoding puts parameters in the query of a read or a delete, and otherwise in a form."""
    written = spell(encoding) + (encoding.path if isinstance(encoding, Symbol) else "") if encoding else ""
    is_json = "json" in written.lower()
    sent.media_type = JSON if is_json else FORM
    if "queryString" in written or (not is_json and set(sent.verbs) <= {"GET", "HEAD", "DELETE"}):
        sent.query, sent.body = sent.body, None
