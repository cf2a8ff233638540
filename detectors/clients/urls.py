"""Gets at the text of a URL that has passed through a library."""

import re

from detectors.clients.browser import Url
from detectors.clients.frontend import Reactive
from detectors.engine.builtins import join_paths
from detectors.engine.reading import field_of
from detectors.engine.text import literals, parts_of, with_query
from detectors.engine.values import Const, Text, Unknown, Value, options

Parts = tuple[str | Value, ...]
"""Literal stretches, and the holes between them."""

KEEPS_PATH = re.compile(r"(?i)ur[il]|path|endpoint|join|resolve|format|append|query|percent")


def url_parts(url: Value) -> Parts:
    if isinstance(url, Url):
        return url_parts(options(url.text)[0])
    if isinstance(url, Reactive):
        return url_parts(options(url.held.force())[0])
    if isinstance(url, Unknown):
        return _handed_in(url) or (url,)
    first, *rest = parts_of(url)
    start = url_parts(first) if isinstance(first, Url | Unknown) else (first,)
    return (*start, *(one for part in rest for one in (url_parts(part) if isinstance(part, Url) else [part])))


def _handed_in(result: Unknown) -> Parts:
    """A library's function that is handed a path, such as `urlJoin` or `toUri`, is taken to keep it."""
    call = result.call
    if call is None:
        given = [result.parent]
    elif named := field_of(call.argument(0), "url", "pathname"):
        return url_parts(options(with_query(named, field_of(call.argument(0), "query")))[0])
    else:
        given = [call.receiver, *call.arguments] if KEEPS_PATH.search(call.name) else []
    paths: list[Value] = [one for one in given if isinstance(one, Const | Text) and "/" in "".join(literals(one))]
    if paths:
        return parts_of(join_paths(paths))
    # As in `resolve(path).href`.
    source = given[0] if given else None
    return _handed_in(source) if isinstance(source, Unknown) and source.call else ()
