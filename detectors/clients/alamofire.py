"""Alamofire's and URLSession's requests, sent directly or described by a router enum."""

import re

from detectors.clients.addresses import addresses
from detectors.clients.holes import PATH_NAME
from detectors.clients.library import ClientLibrary
from detectors.clients.sent import Sent
from detectors.engine.call import Call
from detectors.engine.reading import field_of, flatten
from detectors.engine.text import is_text, spell
from detectors.engine.values import Obj, Symbol, Unknown, Value, either
from detectors.model import FORM, JSON

SESSION_NAME = re.compile(r"(?i)af|alamofire|default|shared|\w*(session|manager)\w*")
SENDERS = {
    *("request", "upload", "download", "streamRequest"),
    *("data", "bytes", "dataTask", "uploadTask", "downloadTask", "dataTaskPublisher"),
}
TARGET_LABELS = ("to", "with", "for", "from", "request")


class Alamofire(ClientLibrary):
    name = "Alamofire"
    markers = (b"Alamofire", b"URLSession", b"URLRequest")
    trigger = re.compile(
        rb"\.(?:(?:request|upload|download|streamRequest|data|bytes|dataTask\w*|\w+loadTask)\((?!using)"
        rb"|(?<=ession\.)\w+\(\s*(?:for|with):)"
    )
    mentions = re.compile(rb"Alamofire|AF\.|[sS]ession|URLRequest")
    body_options = ("parameters",)

    def on_call(self, call: Call) -> Value | None:
        if not isinstance(call.receiver, Unknown):
            return None
        if call.name == "encode" and (encoded := _encoded_into_request(call)):
            return encoded
        is_session = _is_session(call.receiver)
        if call.name in SENDERS:
            target = call.argument(None, *TARGET_LABELS) or call.argument(0)
        else:
            # Projects extend the session with senders of their own.
            target = call.argument(None, "for", "with") if is_session else None
            target = target if field_of(target, "url") or _is_unknown(target, "URLRequest") else None
        targets = list(flatten([target]))
        if requests := [one for one in targets if isinstance(one, Obj) and not one.cls and one.get("url")]:
            for request in requests:
                send_built(self, call, request)
        elif any(_is_unknown(one, "URLRequest") for one in targets):
            # A wrapper, whose callers will say what they send.
            self.send(self.default, call, target, None).method = target
        elif (is_session or "encoding" in call.held_keywords) and any(_may_be_url(one, call) for one in targets):
            sent = self.send(self.default, call, target, Obj(call.held_keywords))
            sent.method = sent.method or ("POST" if call.name == "upload" else None)
            encode_parameters(sent, call.argument(None, "encoding", "encoder"))
        return None


def send_built(library: ClientLibrary, call: Call, request: Value | None) -> Sent:
    """For a `URLRequest`."""
    sent = library.send(library.default, call, field_of(request, "url"), request)
    sent.body = field_of(request, "httpBody", "parameters")
    if encoding := field_of(request, "encoding"):
        encode_parameters(sent, encoding)
    return sent


def _encoded_into_request(call: Call) -> Value | None:
    """`encoding.encode(request, with: parameters)`, or `encoder.encode(parameters, into: request)`."""
    request = call.argument(None, "into") or call.argument(0)
    parameters = call.argument(0 if "into" in call.held_keywords else None, "with", "withJSONObject")
    if not field_of(request, "url"):
        return None
    added = {"parameters": parameters, "encoding": call.receiver} if parameters and call.receiver else {}
    return either(Obj(one.fields | added) for one in flatten([request]) if isinstance(one, Obj))


def _is_session(value: Unknown) -> bool:
    """It may be reached through a reactive extension, as in `session.rx.data(...)`."""
    owner = value.parent if value.name in ("rx", "reactive") else None
    return any(SESSION_NAME.fullmatch(one.name) for one in (value, value.type, owner) if one)


def _may_be_url(value: Value | None, call: Call) -> bool:
    if is_text(value) or _is_unknown(value, "URL") or any(address.is_known for address in addresses(value)):
        return True
    is_named_url = value is not None and PATH_NAME.search(value.name) is not None
    return isinstance(value, Unknown) and ("method" in call.held_keywords or (is_named_url and not value.type))


def _is_unknown(value: Value | None, type_name: str) -> bool:
    return isinstance(value, Unknown) and value.type is not None and value.type.name == type_name


def encode_parameters(sent: Sent, encoding: Value | None) -> None:
    """Alamofire's default encoding puts parameters in the query of a read or a delete, and otherwise in a form."""
    written = spell(encoding) + (encoding.path if isinstance(encoding, Symbol) else "") if encoding else ""
    is_json = "json" in written.lower()
    sent.media_type = JSON if is_json else FORM
    if "queryString" in written or (not is_json and set(sent.verbs) <= {"GET", "HEAD", "DELETE"}):
        sent.query, sent.body = sent.body, None
