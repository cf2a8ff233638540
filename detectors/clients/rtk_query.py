"""Redux Toolkit Query."""

import re

from detectors.clients.library import BASE_OPTIONS, Client, ClientLibrary
from detectors.engine.call import Call
from detectors.engine.functions import unknown_arguments
from detectors.engine.reading import field_of
from detectors.engine.values import Function, Model, Unknown, Value

PACKAGE = "@reduxjs/toolkit"


class Api(Model):
    """What `createApi` returns. It is its own endpoint builder."""

    def __init__(self, library: ClientLibrary, base_query: Value | None) -> None:
        self._library = library
        self._base_query = base_query

    def invoke(self, method: str, call: Call) -> Value | None:
        ev, settings = self._library.ev, call.argument(0)
        if method in ("createApi", "injectEndpoints", "enhanceEndpoints"):
            if isinstance(endpoints := field_of(settings, "endpoints"), Function):
                ev.call(endpoints, [self], at=call)
            return self
        if isinstance(query := field_of(settings, "query"), Function):
            self._send(ev.call(query, unknown_arguments(query.definition), at=call), call)
        elif isinstance(query := field_of(settings, "queryFn"), Function):
            argument = next(iter(unknown_arguments(query.definition)), Unknown())
            ev.call(query, [argument, Unknown("api"), Unknown("extra"), self._base_query or self._client], at=call)
        return None

    @property
    def _client(self) -> Client:
        return self._base_query if isinstance(self._base_query, Client) else Client(self._library, injected=True)

    def _send(self, request: Value, call: Call) -> None:
        arguments = [request, Unknown("api"), Unknown("extra")]
        if not (isinstance(self._base_query, Function) and self._library.delegate(self._base_query, arguments, call)):
            self._library.ev.call(self._client, [request], at=call)


class RtkQuery(ClientLibrary):
    name = "RTK Query"
    markers = (PACKAGE.encode(),)
    trigger = re.compile(rb"createApi\(|injectEndpoints\(")

    def on_call(self, call: Call) -> Value | None:
        if call.name == "injectEndpoints":
            return Api(self, None).invoke(call.name, call)
        if not call.symbol.startswith(PACKAGE):
            return None
        if call.name == "fetchBaseQuery":
            return Client(self, field_of(call.argument(0), *BASE_OPTIONS))
        if call.name == "retry":
            return call.argument(0)
        if call.name == "createApi":
            return Api(self, field_of(call.argument(0), "baseQuery")).invoke(call.name, call)
        return None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        self.send_request(client, call)
        return None
