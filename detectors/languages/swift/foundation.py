"""Foundation's URL types. A `URL` is held as its text, and a `URLRequest` as a map of its properties."""

from detectors.engine.builtins import fill, join_paths
from detectors.engine.call import Call
from detectors.engine.reading import field_of, flatten
from detectors.engine.text import concatenate, is_text, string, with_query
from detectors.engine.values import Const, Lazy, Obj, Unknown, Value

SAME_TEXT = {"asURL", "asURLRequest", "addingPercentEncoding", "trimmingCharacters"}


def call_foundation(call: Call) -> Value | None:
    if call.receiver and not call.symbol.startswith("URL."):
        return _method(call.receiver, call)
    address = call.argument(None, "string", "url")
    match call.symbol:
        case "URL" | "NSURL" if address:
            base = call.argument(None, "relativeTo")
            return join_paths([base, address]) if base else address
        case "URLRequest" | "NSMutableURLRequest" | "URLQueryItem":
            return Obj(call.held_keywords)
        case "URLComponents" | "NSURLComponents":
            return _components(address or Unknown("origin"))
        case "String" | "NSString" if template := call.argument(None, "format"):
            return fill(template, [*call.arguments, *flatten([call.argument(None, "arguments")])], {})
        case "String":
            return call.argument(0, "describing")
        case "HTTPMethod":
            return call.argument(None, "rawValue")
    return None


def _components(start: Value) -> Obj:
    """A `URLComponents`, whose `url` is put together when it is first read."""
    parts = Obj({"path": Const("")}, open=True)

    def url() -> Value:
        host, path = parts.get("host"), parts.get("percentEncodedPath", "path")
        origin = concatenate(["https://", host]) if host else start
        location = join_paths([origin, path]) if path and path != Const("") else origin
        return _with_items(location, parts.get("queryItems"))

    parts.fields["url"] = parts.fields["string"] = Lazy(url)
    return parts


def _with_items(url: Value, items: Value | None) -> Value:
    names = [string(_name_of(item)) for item in flatten([items])]
    return with_query(url, Obj({name: Unknown(name) for name in names if name}))


def _name_of(item: Value) -> Value | None:
    """A query item may be written as `.init(name:value:)`."""
    return item.call.argument(None, "name") if isinstance(item, Unknown) and item.call else field_of(item, "name")


def _method(receiver: Value, call: Call) -> Value | None:
    first = call.argument(0, "path", "component")
    match call.name:
        case "appendingPathComponent" if first:
            return join_paths([receiver, first])
        case "appending" if first and not call.held:
            return join_paths([receiver, first])
        case "appending" if call.held_keywords:
            return _with_items(receiver, call.argument(None, "queryItems"))
        case "appending" if first and not is_text(receiver):
            return concatenate([receiver, first])
        case "appendingPathExtension" if first:
            return concatenate([receiver, ".", first])
        case "url" if (base := call.argument(None, "relativeTo")) and (own := field_of(receiver, "url")):
            return join_paths([base, own])
    return receiver if call.name in SAME_TEXT else None
