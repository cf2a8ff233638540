"""Dart's `Uri`, held as its text."""

from detectors.engine.builtins import join, join_paths
from detectors.engine.call import Call
from detectors.engine.text import concatenate, with_query
from detectors.engine.values import Const, Items, Value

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
    return with_query(_at(start, written), call.argument(None, "queryParameters"))


def _at(origin: Value, path: Value | None) -> Value:
    return join_paths([origin, path]) if path else origin
