"""SWR."""

import re

from detectors.clients.library import ClientLibrary
from detectors.engine.call import Call
from detectors.engine.text import spell
from detectors.engine.values import Function, Items, Obj, Unknown, Value, flatten

HOOK = re.compile(r"swr(?:/(?:immutable|infinite|mutation))?(?:\.(?:default|preload))?")


class Swr(ClientLibrary):
    name = "SWR"
    markers = (b"useSWR",)
    trigger = re.compile(rb"useSWR\w{0,9}[<(]")

    def on_call(self, call: Call) -> Value | None:
        if not HOOK.fullmatch(call.symbol):
            return None
        key, fetcher = call.argument(0), call.argument(1)
        if isinstance(key, Function):
            key = self.ev.call(key, [Unknown("page"), Unknown("previous")], at=call)
        is_mutation = "mutation" in call.symbol
        extra: list[Value] = [Obj({"arg": Unknown("arg")})] if is_mutation else []
        if key and isinstance(fetcher, Function) and self.delegate(fetcher, [key, *extra], call):
            return None
        url = next(iter(key.items), None) if isinstance(key, Items) else key
        # Any other key only names a cache entry.
        is_url = any("/" in spell(one) for one in flatten([url]))
        if not is_mutation and (is_url or (isinstance(url, Unknown) and not isinstance(fetcher, Function))):
            self.send(self.default, call, url, None)
        return None
