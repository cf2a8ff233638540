"""Requests that are read from what describes them, since the way from there to the network may not be traceable.

A description seldom holds the server's address or the API's prefix. Those come from the requests that were traced.
"""

import re
from collections import Counter
from collections.abc import Iterator

from detectors.clients.addresses import Address, addresses
from detectors.clients.library import BASE_OPTIONS, VERB_METHODS, Client, ClientLibrary
from detectors.clients.sent import Base, Sent, verb_of
from detectors.engine.call import Call
from detectors.engine.reading import class_of, flatten
from detectors.engine.text import is_text, literals
from detectors.engine.values import Function, Obj, Unknown, Value

PATH_LABEL = re.compile(r"(?i)(api|url|relative|request)?_?(path|end_?point|route|ur[il](string)?)")
METHOD_LABEL = re.compile(r"(?i)(http|request)?_?(method|verb)(type)?|(http|request)type")
REQUEST_TYPE = re.compile(r"\w*(Request|Endpoint|Resource)")
CLIENT_NAME = re.compile(r"(?i)api|client|http|network|rest")
BODY_LABELS = ("body", "parameters", "params", "data")


class DescribedCalls(ClientLibrary):
    """Calls such as `send(path: "/notes", method: .post)`, `Request(path: "/notes")` or `api.post("/notes")`."""

    name = "HTTP client"
    trigger = re.compile(
        rb"""ethod: *[\w."']*(?i:get|post|put|patch|delete)\b|ath: *"|"""
        rb"""\.(?:get|post|put|patch|delete)\((?:\w+: )?["']/"""
    )
    body_options = BODY_LABELS

    def on_call(self, call: Call) -> Value | None:
        path = _labelled(call, PATH_LABEL) or (call.held[0] if call.held else None)
        if path is None or not (method := _method(call)):
            return None
        path = path.force()
        base = self._base(call) if is_text(path) else None
        if is_text(path) and any(address.is_known for address in addresses(path, base)):
            sent = self.send(Client(self, base), call, path, Obj(call.held_keywords))
            sent.method, sent.is_described = method, True
        return None

    def _base(self, call: Call) -> Value | None:
        """The call may name a service that knows its address, as in `Request(service: self, path: ...)`."""
        services = [one for one in call.held_keywords.values() if class_of(one)]
        return next(filter(None, (self.ev.find(one, name) for one in services for name in BASE_OPTIONS)), None)

    def on_project_call(self, call: Call) -> Value | None:
        return self.on_call(call) if isinstance(call.callee, Function) and _labelled(call, METHOD_LABEL) else None


def _labelled(call: Call, label: re.Pattern[str]) -> Value | None:
    return next((value for name, value in call.held_keywords.items() if label.fullmatch(name)), None)


def _method(call: Call) -> Value | str | None:
    if given := _labelled(call, METHOD_LABEL):
        return given.force() if any(map(verb_of, flatten([given.force()]))) else None
    if call.name in VERB_METHODS and isinstance(call.receiver, Unknown) and CLIENT_NAME.search(call.receiver.name):
        path = call.argument(0, *call.held_keywords)
        return call.name if any(piece.startswith("/") for piece in literals(path)) else None
    if "path" in call.held_keywords and REQUEST_TYPE.fullmatch(call.name):
        return "POST" if "body" in call.held_keywords else "GET"
    return None


def with_descriptions_placed(all_sent: list[Sent]) -> list[Sent]:
    """Gives each description its base, and drops those of calls that were traced."""
    traced = {sent: sent.addresses for sent in all_sent if not sent.is_described}
    passed = {node for sent, found in traced.items() if any(one.is_known for one in found) for node in sent.route}
    described = [sent for sent in all_sent if sent.is_described and sent.call.node not in passed]
    if not described:
        return list(traced)
    bases = dict(ending for found in traced.values() for address in found for ending in _endings(address))
    matched = {sent: bases[one.shape] for sent in described for one in sent.addresses if one.shape in bases}
    votes = Counter(matched.values()) or Counter(_senders_bases(traced))
    for sent in described:
        sent.base = matched.get(sent) or max(votes, key=votes.__getitem__, default=None)
    return [*described, *traced]


def _endings(address: Address) -> Iterator[tuple[str, Base]]:
    """Each way to read it as a base and the shape of a path."""
    segments = address.shape.split("/")
    for length in range(len(segments) - 1, 0, -1) if address.is_known else ():
        prefix = "/".join(segments[:length])
        if "{" not in prefix:
            yield address.shape.removeprefix(prefix), Base(address.origin, prefix)


def _senders_bases(traced: dict[Sent, list[Address]]) -> Iterator[Base]:
    """What the functions that send any request put before the path."""
    for sent, found in traced.items():
        for address in found:
            prefix = address.shape.removesuffix("/{}")
            sends_anything = not sent.verbs or not address.is_known
            if sends_anything and "{" not in prefix and (address.holes or address.ending):
                yield Base(address.origin, prefix)
