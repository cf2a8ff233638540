"""Foundation's URL types. A `URL` is held as its text, and a `URLRequest` as a map of its properties."""

from detectors.engine.builtins import fill, join_paths
from detectors.engine.call import Call
from detectors.engine.text import concatenate, string, with_query
from detectors.engine.values import Model, Obj, Unknown, Value, field_of, flatten

SAME_TEXT = {"asURL", "addingPercentEncoding", "trimmingCharacters"}


class Components(Model):
    """A `URLComponents`."""

    live = False

    def __init__(self, start: Value) -> None:
        self._parts: dict[str, Value] = {"start": start}

    def assign(self, name: str, value: Value) -> None:
        self._parts[name] = value

    def member(self, name: str) -> Value | None:
        if name not in ("url", "string"):
            return self._parts.get(name)
        host, path = self._parts.get("host"), self._parts.get("path")
        url = concatenate(["https://", host]) if host else self._parts["start"]
        items = {string(field_of(item, "name")): item for item in flatten([self._parts.get("queryItems")])}
        query = Obj({name: Unknown(name) for name in items if name})
        return with_query(join_paths([url, path]) if path else url, query)


def call_foundation(call: Call) -> Value | None:
    if call.receiver and not call.symbol.startswith("URL."):
        return _method(call.receiver, call)
    address = call.argument(None, "string", "url")
    match call.symbol:
        case "URL" | "NSURL" if address:
            base = call.argument(None, "relativeTo")
            return join_paths([base, address]) if base else address
        case "URLRequest" | "NSMutableURLRequest":
            return Obj(call.held_keywords)
        case "URLQueryItem" | ".init" if call.argument(None, "name"):
            return Obj(call.held_keywords)
        case "URLComponents":
            return Components(address or Unknown("origin"))
        case "String" if template := call.argument(None, "format"):
            return fill(template, call.arguments, {})
        case "String":
            return call.argument(0, "describing")
    return None


def _method(receiver: Value, call: Call) -> Value | None:
    segment = call.argument(None, "path", "component") if call.name == "appending" else None
    if call.name == "appendingPathComponent":
        segment = call.argument(0)
    if segment:
        return join_paths([receiver, segment])
    return receiver if call.name in SAME_TEXT else None
