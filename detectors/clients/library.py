"""What most client libraries have in common: an object with a base URL and one method per verb."""

from __future__ import annotations

import re
from functools import cache
from typing import ClassVar

from detectors.clients.addresses import addresses
from detectors.clients.sent import Requests, Sent
from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.functions import unknown_arguments
from detectors.engine.reading import field_of, flatten
from detectors.engine.text import is_text
from detectors.engine.values import Function, Model, Obj, Symbol, Unknown, Value, either, options
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.model import JSON
from detectors.project import SourceFile
from detectors.searching import occurs

VERB_METHODS = {"get", "post", "put", "patch", "delete", "head"}
VERB_CALL = (
    rb"(?:\.(?:get|post|put|patch|delete|head|request)\s?[<(]|\[\w{0,12}(?:[mM]ethod|verb|type)[\w.()]{0,16}\][<(])"
)
BASE_OPTIONS = ("baseURL", "baseUrl", "prefixUrl")


class ClientLibrary(Framework):
    name: ClassVar[str]
    mentions: ClassVar[re.Pattern[bytes] | None] = None
    """If given, a file must match this as well as the trigger."""

    body_second: ClassVar[set[str]] = {"post", "put", "patch"}
    """The verbs that take the body as their second argument, and their options after that."""
    query_second: ClassVar[set[str]] = set()
    query_options: ClassVar[tuple[str, ...]] = ("params",)
    body_options: ClassVar[tuple[str, ...]] = ("data", "body")
    media_type: ClassVar[str] = JSON
    types: ClassVar[set[str]] = set()
    """The names of its client's types."""

    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self.default = Client(self)
        """The client that the library's own functions use."""
        self.created: list[Client] = []
        self._paths_of = cache(_paths_of)

    @property
    def common_base(self) -> Value | None:
        """The base URL that the project's clients agree on, if they do."""
        bases = [base for client in [self.default, *self.created] if (base := client.own_base) and is_text(base)]
        return bases[0] if len(set(map(self._paths_of, bases))) == 1 else None

    def wants(self, file: SourceFile) -> bool:
        return (self.mentions is None or occurs(self.mentions, file.source)) and super().wants(file)

    def on_type(self, kind: Value, value: Unknown, place: SourceLocation) -> Value | None:
        return Client(self, injected=True) if isinstance(kind, Symbol) and kind.path in self.types else None

    def create(self, call: Call, base: Value | None) -> Client:
        client = Client(self, base, call.place)
        self.created.append(client)
        self.scan.shared(Clients).append(client)
        return client

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        """A method of a client. Libraries add their own to the verbs."""
        if method in VERB_METHODS:
            self.send_verb(client, method, call)
        elif isinstance(call.node.callee, ir.Index) and isinstance(call.callee, Unknown):
            # `client[method](url)`, in a wrapper whose callers will say which.
            self.send(client, call, call.argument(0), None).method = Unknown(method)
        return None

    def delegate(self, function: Function, arguments: list[Value], call: Call) -> bool:
        """Runs a function that the project gave the library. True if that was seen to send the request."""
        before = len(self.scan.shared(Requests))
        self.ev.call(function, arguments, at=call)
        return any(address.is_known for sent in self.scan.shared(Requests)[before:] for address in sent.addresses)

    def called(self, value: Value | None, call: Call) -> Value | None:
        """A URL may be given as a function that works it out."""
        return (
            self.ev.call(value, unknown_arguments(value.definition), at=call) if isinstance(value, Function) else value
        )

    def send_verb(self, client: Client, verb: str, call: Call) -> Sent:
        has_second = verb in self.body_second or verb in self.query_second
        settings = call.argument(2 if has_second else 1) or Obj(call.held_keywords)
        sent = self.send(client, call, call.argument(0), settings)
        sent.method = verb
        if verb in self.body_second:
            sent.body = call.argument(1)
        elif verb in self.query_second:
            sent.query = call.argument(1)
        return sent

    def send_request(self, client: Client, call: Call) -> Sent:
        """For a function that takes a URL and options, or options that hold the URL."""
        first = call.argument(0)
        if any(isinstance(one, Obj) for one in flatten([first])) and not is_text(first):
            return self.send(client, call, field_of(first, "url", "uri") or Unknown("url", first), first)
        return self.send(client, call, first, call.argument(1))

    def send(self, client: Client, call: Call, url: Value | None, settings: Value | None) -> Sent:
        base = field_of(settings, *BASE_OPTIONS)
        sent = Sent(
            self.name,
            call,
            _method(settings),
            url,
            Client(self, base) if base and is_text(base) else client,
            field_of(settings, *self.query_options),
            field_of(settings, *self.body_options),
            field_of(settings, "headers"),
            self.media_type,
        )
        self.scan.shared(Requests).append(sent)
        return sent


def _paths_of(base: Value) -> tuple[str, ...]:
    return tuple(one.path for one in addresses(base))


def _method(settings: Value | None) -> Value | None:
    """Options that are wholly unknown are taken to name none."""
    maps = [one for one in options(settings) if isinstance(one, Obj)] if settings else []
    return field_of(either(maps), "method", "httpMethod", "type") if maps else None


class Client(Model):
    """`injected` if it is known only by its type or its name, so that where it was made is not."""

    def __init__(
        self,
        library: ClientLibrary,
        base: Value | None = None,
        place: SourceLocation | None = None,
        *,
        injected: bool = False,
    ) -> None:
        self.library = library
        self.place = place
        self.own_base = base
        self.is_injected = injected

    @property
    def base(self) -> Value | None:
        return self.own_base or (self.library.common_base if self.is_injected else None)

    def member(self, name: str) -> Value | None:
        if name in BASE_OPTIONS:
            return self.own_base
        return self if name in ("defaults", "options", "axiosInstance") else None

    def assign(self, name: str, value: Value) -> None:
        if name != "options" and name not in BASE_OPTIONS:
            return
        base = field_of(value, *BASE_OPTIONS) if name == "options" else value
        if base and (is_text(base) or not self.own_base):
            self.own_base = base
            if self.is_injected:
                self.library.created.append(self)

    def invoke(self, method: str, call: Call) -> Value | None:
        return self.library.invoke(self, method, call)


class Clients(list[Client]):
    """All that a scan has seen being made."""
