"""ofetch, and Nuxt's `$fetch` and `useFetch`."""

import re

from detectors.clients.library import BASE_OPTIONS, Client, ClientLibrary
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.values import Value

FUNCTION = re.compile(r"(?:ofetch\.|#app\.|#imports\.)?(?:ofetch|\$fetch|useFetch|useLazyFetch)(?:\.(create|raw))?")


class Ofetch(ClientLibrary):
    name = "ofetch"
    markers = (b"ofetch", b"$fetch", b"useFetch", b"useLazyFetch")
    trigger = re.compile(rb"(?:ofetch|\$fetch|useFetch|useLazyFetch)[.(<]")
    query_options = ("query", "params")
    body_options = ("body",)

    def on_call(self, call: Call) -> Value | None:
        found = FUNCTION.fullmatch(call.symbol)
        return self.invoke(self.default, found[1] or "", call) if found else None

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        first = call.argument(0)
        if method == "create":
            return self.create(call, field_of(first, *BASE_OPTIONS) or client.base)
        self.send(client, call, self.called(first, call), call.argument(1))
        return None
