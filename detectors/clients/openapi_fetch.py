"""openapi-fetch."""

import re

from detectors.clients.library import BASE_OPTIONS, VERB_METHODS, Client, ClientLibrary
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.text import is_text
from detectors.engine.values import Unknown, Value

PACKAGE = "openapi-fetch"


class OpenApiFetch(ClientLibrary):
    name = PACKAGE
    markers = (PACKAGE.encode(),)
    trigger = re.compile(rb"\.(?:GET|POST|PUT|PATCH|DELETE|HEAD)\(")
    body_options = ("body",)

    def on_call(self, call: Call) -> Value | None:
        if call.symbol == PACKAGE:
            return self.create(call, field_of(call.argument(0), *BASE_OPTIONS))
        if isinstance(call.receiver, Unknown):
            # A client that came from a hook or a context.
            self.invoke(Client(self, injected=True), call.name, call)
        return None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        if method.isupper() and method.lower() in VERB_METHODS and is_text(call.argument(0)):
            sent = self.send(client, call, call.argument(0), call.argument(1))
            sent.method = method
            sent.query = field_of(sent.query, "query")
        return None
