"""One request, as it stood when the code that sends it was run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from detectors.clients.addresses import ORIGIN, Address, addresses
from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import flatten
from detectors.engine.text import literals
from detectors.engine.values import Const, Function, Obj, Unknown, Value
from detectors.model import JSON
from detectors.routing.routers import HTTP_METHODS

Route = tuple[ir.Node, ...]
"""The calls that lead to a request, outermost first."""


class Sender(Protocol):
    """The client that a request is sent with."""

    is_injected: bool

    @property
    def base(self) -> Value | None: ...


class Base(NamedTuple):
    origin: str
    prefix: str


@dataclass(eq=False)
class Sent:
    library: str
    call: Call
    method: Value | str | None
    """None is GET."""
    url: Value | None
    client: Sender | None = None
    """Its base URL is asked for last, since that may be set after this code has run."""
    query: Value | None = None
    body: Value | None = None
    headers: Value | None = None
    media_type: str = JSON
    """For a body that does not say how it is encoded."""
    handler: str = ""
    is_described: bool = False
    """Whether it was read from a description, rather than traced to a library's call."""
    base: Base | None = None
    """Where a description that names no host is taken to be sent."""
    _read: tuple[object, list[Address]] | None = None
    """A cache of its addresses, with the values that they were worked out from."""

    @property
    def verbs(self) -> list[str]:
        """Empty if the method is not known."""
        method = Const(self.method) if isinstance(self.method, str) else self.method
        given = list(flatten([method]))
        return list(dict.fromkeys(filter(None, map(verb_of, given)))) if given else ["GET"]

    @property
    def addresses(self) -> list[Address]:
        inputs = (self.url, self.client.base if self.client else None, self.base)
        if self._read is None or self._read[0] != inputs:
            self._read = inputs, [self._under_base(address) for address in addresses(*inputs[:2])]
        return self._read[1]

    def _under_base(self, address: Address) -> Address:
        if self.base is None or address.origin:
            return address
        prefix = "" if address.path.startswith(self.base.prefix + "/") else self.base.prefix
        return replace(address, origin=self.base.origin, path=prefix + address.path)

    @property
    def endings(self) -> list[Value]:
        return [hole for address in self.addresses for hole in address.ending]

    @property
    def root(self) -> Function | None:
        """The function that was run with unknown arguments, if this was not sent from a file's top level."""
        context = self.call.context
        callee = context.stack[0].callee if context.speculation and context.stack else None
        return callee if isinstance(callee, Function) else None

    @property
    def frames(self) -> tuple[Call, ...]:
        """The calls that the code itself makes on the way from the root."""
        return self.call.context.stack[1 if self.root else 0 :]

    @property
    def route(self) -> Route:
        return (*(frame.node for frame in self.frames), self.call.node)

    def place(self, address: Address) -> SourceLocation:
        """The outermost call that hands down a piece of the path or, failing that, the outermost call."""
        for frame in self.frames:
            given = [*frame.arguments, *frame.keywords.values()]
            given += [held for one in given if isinstance(one, Obj) and not one.cls for held in one.fields.values()]
            pieces = [ORIGIN.sub("", piece).partition("?")[0].strip("/") for one in given for piece in literals(one)]
            if any(piece and piece in address.path for piece in pieces):
                return frame.place
        # A callback has no name, and is no call that the code makes.
        named = [frame for frame in self.frames if frame.name and self.root]
        return (named[0] if named else self.call).place


def inner_routes(route: Route) -> list[Route]:
    """The route as each function along it sees it."""
    return [route[start:] for start in range(1, len(route))]


def verb_of(value: Value) -> str | None:
    """From `"post"`, `Method.POST` or `HTTPMethod.post.rawValue`."""
    if isinstance(value, Obj):
        if value.cls is None or value.cls.definition.kind != "enum":
            return None
        constants = [held for _, held in value.entries() if isinstance(held, Const)]
        return next(filter(None, map(verb_of, [*constants, Const(value.name)])), None)
    name = str(value.value if isinstance(value, Const) else value.name).upper()
    if name in HTTP_METHODS:
        return name
    source = (value.call.receiver if value.call else value.parent) if isinstance(value, Unknown) else None
    return verb_of(source) if source else None


class Requests(list[Sent]):
    """All that the clients of a scan send."""
