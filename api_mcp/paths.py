"""Path templates such as `/orders/{id}`, and patterns such as `GET /orders/*`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Generic, TypeVar
from urllib.parse import quote, unquote

T = TypeVar("T")

PARAMETER = re.compile(r"\{([^{}/]+)\}")
UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
LONG_ID = re.compile(rf"{UUID.pattern}|[0-9a-f]{{24}}", re.IGNORECASE)
"""A UUID, or one of MongoDB's IDs."""
_HOLE = "{}"


def parameter_names(template: str) -> list[str]:
    return PARAMETER.findall(template) if "{" in template else []


def with_braces(path: str) -> str:
    """`/orders/{id}` for `/orders/:id`."""
    return re.sub(r"(?<=/):(\w+)", r"{\1}", path)


def segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment]


@lru_cache(maxsize=65536)
def shape(template: str) -> str:
    """The same text for templates that differ only in parameter names or spare slashes."""
    return "/" + "/".join(segments(PARAMETER.sub(_HOLE, template)))


def as_text(value: Any) -> str:
    """A value as it is written in a path, query, header or form."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join(as_text(item) for item in value)
    return str(value) if type(value) is int else json.dumps(value)


def fits_path(value: Any) -> bool:
    """False for values that would address the collection or its parent rather than one member."""
    return as_text(value) not in ("", ".", "..")


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Puts in quoted values; a parameter without one stays as `{name}`. Raises ValueError unless they `fits_path`."""

    def quoted(parameter: re.Match[str]) -> str:
        name = parameter[1]
        if name not in values:
            return parameter[0]
        if not fits_path(values[name]):
            raise ValueError(f"The value of {{{name}}} is empty or only dots, so it would address another path.")
        return quote(as_text(values[name]), safe="", errors="surrogatepass")

    return PARAMETER.sub(quoted, template)


def path_values(template: str, path: str) -> dict[str, str] | None:
    """The reverse of `fill`; None when the path does not fit the template."""
    expected, given = segments(shape(template)), segments(path)
    if len(expected) != len(given):
        return None
    values: list[str] = []
    for segment_shape, segment in zip(expected, given, strict=True):
        found = _read_segment(segment_shape, unquote(segment))
        if found is None:
            return None
        values += found
    return dict(zip(parameter_names(template), values, strict=False))


def _read_segment(segment_shape: str, segment: str) -> list[str] | None:
    # Read from the right without a regex, which would backtrack on `{a}-{b}-{c}-...`.
    first, *literals = segment_shape.split(_HOLE)
    if not literals:
        return [] if segment == unquote(first) else None
    *separators, last = literals
    if not (segment.startswith(first) and segment[len(first) :].endswith(last)):
        return None
    rest = segment[len(first) : len(segment) - len(last)]
    values = []
    for separator in reversed(separators):
        start = rest.rfind(separator, 1, len(rest) - 1)
        if start < 0:
            return None
        values.append(rest[start + len(separator) :])
        rest = rest[:start]
    return [rest, *reversed(values)] if rest else None


class PathIndex(Generic[T]):
    """Finds what is filed under the templates that a path fits, without trying every template."""

    def __init__(self, entries: Iterable[tuple[str, T]] = ()) -> None:
        self._literal: dict[str, PathIndex[T]] = {}
        self._variable: dict[str, PathIndex[T]] = {}
        self._items: list[T] = []
        for template, item in entries:
            self.add(template, item)

    def add(self, template: str, item: T) -> None:
        node = self
        for segment in segments(shape(template)):
            if _HOLE in segment:
                node = node._variable.setdefault(segment, PathIndex())
            else:
                node = node._literal.setdefault(unquote(segment), PathIndex())
        node._items.append(item)

    def match(self, path: str) -> list[T]:
        """Most specific first: `/users/me`, then `/users/{id}.json`, then `/users/{id}`."""
        nodes = [self]
        for segment in segments(path):
            nodes = [child for node in nodes for child in node._children(unquote(segment))]
        return [item for node in nodes for item in node._items]

    def _children(self, segment: str) -> Iterator["PathIndex[T]"]:
        if segment in self._literal:
            yield self._literal[segment]
        for segment_shape in sorted(self._variable, key=len, reverse=True):
            if _read_segment(segment_shape, segment) is not None:
                yield self._variable[segment_shape]


def matches_pattern(pattern: str, method: str, path: str) -> bool:
    """Whether `GET /orders/*`, `/orders/{id}`, `PUT,PATCH /a` or `DELETE` covers a template or a concrete path."""
    words = pattern.strip().split(maxsplit=1)
    if not words:
        return False
    if words[0].startswith("/") or (len(words) == 1 and "*" in words[0]):
        words = ["*", pattern.strip()]
    methods = set(re.split("[,|]", words[0].upper()))
    if method != "ANY" and not methods & {method.upper(), "*", "ANY"}:
        return False
    wanted = words[1] if len(words) == 2 else "*"
    wanted = with_braces(wanted)
    if "*" not in wanted:
        return shape(wanted) == shape(path) or (not parameter_names(path) and path_values(wanted, path) is not None)
    glob = PARAMETER.sub("*", wanted).rstrip("/").replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(shape(path), glob if glob.startswith(("/", "*")) else f"/{glob}")


def matches_any(patterns: Iterable[str], method: str, path: str) -> bool:
    return any(matches_pattern(pattern, method, path) for pattern in patterns)
