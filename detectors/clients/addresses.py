"""Reads a URL that has holes in it as a host, a path template and the names in its query."""

import posixpath
import re
from dataclasses import dataclass
from itertools import count

from detectors.clients.browser import Url
from detectors.engine.builtins import join_paths
from detectors.engine.text import literals, parts_of, string, with_query
from detectors.engine.values import Const, Text, Unknown, Value, field_of, flatten, options

# While a URL is taken apart, each hole is one character of a private-use area.
FIRST_HOLE = 0xF0000
HOLE = "[\U000f0000-\U000fffff]"

ORIGIN = re.compile(rf"(?:([a-z][a-z+-]*(?=:)|{HOLE}+):)?//([^/]*)", re.IGNORECASE)
# From code that adds a scheme only where one is missing.
SPARE_SCHEME = re.compile(rf"^https?://(?=(?:https?|{HOLE}+)://)")
NOT_A_PATH = re.compile(r"[\s<>\"\\]|^(?:data|blob|file|mailto|about):")
PLACEHOLDER = re.compile(r"\{([\w.-]+)\}|(?<![^/]):([A-Za-z_]\w*)")
QUERY_NAME = re.compile(r"[?&]([\w.$\[\]-]+)=")
PARAMETER = re.compile(f"{HOLE}+")
GLUED = re.compile(rf"(?<=[^\W_]|{HOLE}){HOLE}")
LAST_HOLE = re.compile(rf"(?<=[^\W_]|{HOLE}|/){HOLE}$")
PREFIX_SEGMENT = re.compile(r"(?i)api|rest|v\d[\w.]*")
PATH_NAME = re.compile(r"(?i)(path|url|uri|endpoint|route)(name|part|segment)?s?$")
CHOICE_NAME = re.compile(r"(?i)(resource|entity|collection|model|action|operation|command|method|segment)(name|type)?$")
QUERY_TEXT_NAME = re.compile(r"(?i)(params|query_?string|^qs)$")
PLACEHOLDER_BASE = re.compile(r"[A-Z_<>{}%$ ]+")
VAGUE_OWNERS = {"data", "arg", "item", "row", "value", "payload", "query"}
VAGUE_NAMES = {"id", "uuid", "name", "slug", "key", "pk", "value"}


@dataclass(frozen=True)
class Address:
    origin: str
    """Empty if the URL is relative, or its host is not known."""
    path: str
    holes: dict[str, Value]
    """By the name of the path parameter that each became."""
    query: list[str]
    query_holes: list[Value]
    ending: list[Value]
    """The holes that follow its last segment with no slash. They are taken for a query, but may be more path."""
    base: list[Value]
    """The holes that it starts with, which are taken to be the server's address."""

    @property
    def segments(self) -> list[str]:
        return [segment for segment in self.path.split("/") if segment]

    @property
    def shape(self) -> str:
        """The same for paths that differ only in their parameters' names or a trailing slash."""
        return re.sub(r"\{\w+\}", "{}", self.path).rstrip("/")

    @property
    def is_known(self) -> bool:
        """Whether it says which resource it is for."""
        literal = [segment for segment in self.segments if not segment.startswith("{")]
        return bool(literal) and not (self.holes and all(map(PREFIX_SEGMENT.fullmatch, literal)))

    @property
    def structural_holes(self) -> list[Value]:
        """Those that seem to choose the endpoint, rather than one object of it."""
        first = next((segment for segment in self.segments if not PREFIX_SEGMENT.fullmatch(segment)), "")
        return [
            hole
            for name, hole in self.holes.items()
            if not self.is_known or first == f"{{{name}}}" or PATH_NAME.search(name) or CHOICE_NAME.search(name)
        ]


def addresses(url: Value | None, base: Value | None = None) -> list[Address]:
    """One for each URL that a value may be. A client's base applies to those that name no host."""
    bases = [_parts(one) for one in flatten([base]) if not PLACEHOLDER_BASE.fullmatch(string(one) or "")] or [()]
    urls = [_parts(one) for one in flatten([url]) if not isinstance(one, Const) or isinstance(one.value, str)]
    return [address for parts in urls for start in bases if (address := _read(_joined(start, parts)))]


def _parts(url: Value) -> tuple[str | Value, ...]:
    """A library's function that is handed a path, such as `urlJoin` or `toUri`, is taken to keep it."""
    if isinstance(url, Url):
        return _parts(options(url.text)[0])
    if isinstance(url, Unknown) and url.call and (named := field_of(url.call.argument(0), "url", "pathname")):
        return _parts(options(with_query(named, field_of(url.call.argument(0), "query")))[0])
    if isinstance(url, Unknown):
        given = [url.call.receiver, *url.call.arguments] if url.call else [url.parent]
        paths = [one for one in given if isinstance(one, Const | Text) and "/" in "".join(literals(one))]
        return parts_of(join_paths(list(paths))) if paths and not _is_lookup(url) else (url,)
    return tuple(one for part in parts_of(url) for one in (_parts(part) if isinstance(part, Url) else [part]))


def _is_lookup(value: Unknown) -> bool:
    return value.call is not None and re.search(r"(?i)ur[il]|path|join|resolve|format", value.call.name) is None


def _joined(base: tuple[str | Value, ...], url: tuple[str | Value, ...]) -> tuple[str | Value, ...]:
    is_absolute = isinstance(url[0], str) and ORIGIN.match(url[0])
    return url if is_absolute or not base else (*base, "/", *url)


def _read(parts: tuple[str | Value, ...]) -> Address | None:
    holes: list[Value] = []

    def marked(hole: Value) -> str:
        holes.append(hole)
        return chr(FIRST_HOLE + len(holes) - 1)

    def hole_at(mark: str) -> Value:
        return holes[ord(mark) - FIRST_HOLE]

    if len(parts) > 1 and isinstance(parts[0], Value) and parts[0].name == "protocol" and str(parts[1])[:2] == "//":
        parts = ("https:", *parts[1:])
    written = "".join(re.sub(HOLE, "", part) if isinstance(part, str) else marked(part) for part in parts)
    location, _, query = written.partition("#")[0].strip().partition("?")
    location = PLACEHOLDER.sub(lambda found: marked(Unknown(found[1] or found[2])), location)
    origin, base, path = _split_origin(SPARE_SCHEME.sub("", location))
    if origin is None or NOT_A_PATH.search(location):
        return None
    path = GLUED.sub(lambda found: "/" * bool(PATH_NAME.search(hole_name(hole_at(found[0])))) + found[0], path)
    ending = []
    while (last := LAST_HOLE.search(path)) and _is_query_text(hole_at(last[0]), path[:-1]):
        path = path[:-1]
        ending.append(hole_at(last[0]))
    query_holes = ending + [hole_at(mark) for mark in re.findall(f"(?<!=){HOLE}", query)]
    named: dict[str, Value] = {}
    template = PARAMETER.sub(
        lambda found: _parameter(hole_at(found[0][-1]), found.string[: found.start()], named), _tidy(path)
    )
    return Address(
        origin, template, named, QUERY_NAME.findall("?" + query), query_holes, ending, list(map(hole_at, base))
    )


def _is_query_text(hole: Value, before: str) -> bool:
    """A hole at the end that is no segment of its own starts with `?`."""
    return not before.endswith("/") or QUERY_TEXT_NAME.search(hole.name) is not None


def _split_origin(location: str) -> tuple[str | None, str, str]:
    """The origin (None if it is not HTTP), the holes that stand for one, and the path."""
    found = ORIGIN.match(location)
    if found and (found[1] or "." in found[2]):
        scheme, host, path = found[1] or "https", found[2].rpartition("@")[2], location[found.end() :]
        if scheme.isascii() and scheme.lower() not in ("http", "https"):
            return None, "", ""
        # A hole right after a host is the path.
        if glued := re.search(rf"(?<=\w){HOLE}+$", host):
            host, path = host[: glued.start()], f"/{glued[0]}{path}"
        if not re.search("[a-zA-Z]|^[0-9[]", host):
            return "", "".join(re.findall(HOLE, host)), path
        return re.sub(HOLE, "*", f"{scheme if scheme.isascii() else 'https'}://{host}"), "", path
    path = re.sub(f"^{HOLE}+", "", location)
    return "", location[: len(location) - len(path)], path


def _tidy(path: str) -> str:
    normal = posixpath.normpath("/" + path.lstrip("/"))
    return normal + "/" if path.endswith("/") and normal != "/" else normal


def _parameter(hole: Value, before: str, named: dict[str, Value]) -> str:
    """A hole with no name of its own, or one that is taken, is named after the segment before it."""
    stem = hole_name(hole)
    if (stem in named or stem == "param") and (resource := re.search(r"([a-z]+?)s?/$", before)):
        stem = resource[1] + "Id"
    name = next(free for number in count(1) if (free := stem + (str(number) if number > 1 else "")) not in named)
    named[name] = hole
    return f"{{{name}}}"


def hole_name(hole: Value) -> str:
    """`userId` for `user.id` or `encode(userId)`."""
    name = hole.name
    if isinstance(hole, Unknown) and hole.call and name == hole.call.name and not QUERY_TEXT_NAME.search(name):
        source = hole.call.argument(0) or hole.call.receiver
        is_named = isinstance(source, Unknown) and source.name != "RegExp"
        name = hole_name(source) if source and is_named else string(source) or name
    elif isinstance(hole, Unknown) and hole.parent and name in VAGUE_NAMES:
        owner = hole.parent.name
        if owner.isalpha() and len(owner) > 2 and owner not in VAGUE_OWNERS and not owner.endswith("s"):
            name = owner[0].lower() + owner[1:] + name.capitalize()
    return re.sub(r"\W", "", name).lstrip("_") or "param"
