"""Dart's `Uri`, held as its text."""

from detectors.engine.builtins import join, join_paths
from detectors.engine.call import Call
from detectors.engine.text import concatenate, parts_of, with_query
from detectors.engine.values import Const, Items, Unknown, Value, either, options

SAME_TEXT = {"Uri.parse", "Uri.tryParse", "Uri.encodeFull", "Uri.encodeComponent", "Uri.encodeQueryComponent"}
PARTS = ("path", "pathSegments", "queryParameters")


def call_uri(call: Call) -> Value | None:
    first = call.argument(0)
    if call.symbol in SAME_TEXT:
        return first
    if call.symbol in ("Uri.http", "Uri.https") and first:
        return with_query(_at(concatenate([call.name, "://", first]), call.argument(1)), call.argument(2))
    if call.symbol == "Uri":
        host = call.argument(None, "host")
        return _with_parts(concatenate(["https://", host]) if host else Const(""), call)
    if call.receiver and call.name == "replace" and not call.held and call.argument(None, *PARTS):
        return _with_parts(call.receiver, call)
    if call.receiver and call.name == "resolve" and first:
        return _at(call.receiver, first)
    return None


def _with_parts(start: Value, call: Call) -> Value:
    path = call.argument(None, "path", "pathSegments")
    written = join(path.items, "/") if isinstance(path, Items) else path
    urls = [_after_own_path(one) or _at(start, one) for one in options(written)] if written else [start]
    return with_query(either(urls), call.argument(None, "queryParameters"))


def _after_own_path(path: Value) -> Value | None:
    """`${uri.path}/users` continues `uri`."""
    first, *rest = parts_of(path)
    continued = first.parent if isinstance(first, Unknown) and first.name in ("path", "pathSegments") else None
    return concatenate([continued, *rest]) if continued else None


def _at(origin: Value, path: Value | None) -> Value:
    return join_paths([origin, path]) if path else origin
