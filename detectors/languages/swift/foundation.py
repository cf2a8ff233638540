"""Foundation's URL types. A `URL` is held as its text, and a `URLRequest` as a map of its properties."""

from detectors.engine.builtins import fill, join_paths
from detectors.engine.call import Call
from detectors.engine.text import concatenate, string, with_query
from detectors.engine.values import Const, Lazy, Obj, Unknown, Value, field_of, flatten

SAME_TEXT = {"asURL", "addingPercentEncoding", "trimmingCharacters"}


def _components(start: Value) -> Obj:
    """A `URLComponents`, whose `url` is put together when it is first read."""
    parts = Obj({"path": Const("")}, open=True)

    def url() -> Value:
        host, path = parts.get("host"), parts.get("path")
        origin = concatenate(["https://", host]) if host else start
        location = join_paths([origin, path]) if path and path != Const("") else origin
        names = [string(field_of(item, "name")) for item in flatten([parts.get("queryItems")])]
        return with_query(location, Obj({name: Unknown(name) for name in names if name}))

    parts.fields["url"] = parts.fields["string"] = Lazy(url)
    return parts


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
            return _components(address or Unknown("origin"))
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
