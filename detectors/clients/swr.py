"""SWR."""

import re

from detectors.clients.library import ClientLibrary
from detectors.engine.call import Call
from detectors.engine.reading import unwrap
from detectors.engine.text import is_text, literals
from detectors.engine.values import Function, Items, Obj, Unknown, Value, either, options

HOOK = re.compile(r"swr(?:/(?:immutable|infinite|mutation))?(?:\.(?:default|preload))?")


class Swr(ClientLibrary):
    name = "SWR"
    markers = (b"useSWR",)
    trigger = re.compile(rb"useSWR\w{0,9}[<(]")

    def on_call(self, call: Call) -> Value | None:
        if not HOOK.fullmatch(call.symbol):
            return None
        key, fetcher = self.called(call.argument(0), call), call.argument(1)
        # With `id && url`, the first alternative only holds the request back.
        keys = [one for one in options(key) if isinstance(one, Items) or is_text(one)] if key else []
        key = either(keys) if keys else key
        is_mutation = "mutation" in call.symbol
        extra: list[Value] = [Obj({"arg": Unknown("arg")})] if is_mutation else []
        if key and isinstance(fetcher, Function) and self.delegate(fetcher, [key, *extra], call):
            return None
        if (written := unwrap(fetcher)) and not written.definition.parameters:
            # It cannot be fetching the key.
            return None
        url = key and either(one.items[0] if isinstance(one, Items) and one.held else one for one in options(key))
        # Any other key only names a cache entry.
        is_url = any("/" in piece for piece in literals(url))
        if not is_mutation and (is_url or (isinstance(url, Unknown) and not isinstance(fetcher, Function))):
            self.send(self.default, call, url, None)
        return None
