"""Request matchers, and whether they take in a route."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from detectors.engine.reading import flatten
from detectors.engine.text import string
from detectors.engine.values import Symbol, Unknown, Value
from detectors.routing.routers import HTTP_METHODS

PATH_MATCHERS = {"antMatcher", "AntPathRequestMatcher", "pattern", "matcher", "pathPattern", "pathMatchers"}
PATH_MATCHERS |= {"MvcRequestMatcher", "PathPatternParserServerWebExchangeMatcher"}
UNIONS = {"OrRequestMatcher", "OrServerWebExchangeMatcher", "anyOf", "matchers"}
NOT_CONTROLLERS = re.compile(r"\b(EndpointRequest|PathRequest|DispatcherType|CorsUtils|toH2Console|toAnyEndpoint)\b")
VARIABLE = re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}")
MAX_REMEMBERED = 20_000

Answer = bool | None
"""None when some requests to a route match and others do not, or when it cannot be told."""


@dataclass(frozen=True)
class Matcher:
    pattern: str | None
    """None if it is not known."""
    method: str = ""

    def takes_in(self, method: str, path: str, is_served: Callable[[str], bool]) -> Answer:
        """`is_served` says whether a pattern has a route of its own, which then gets the requests that it names."""
        if self.method and method not in (self.method, "ANY"):
            return False
        if self.pattern is None:
            return None
        answer = path_matches(self.pattern, path)
        if answer is None and "{?}" not in _segments(self.pattern) and is_served(self.pattern):
            return False
        return None if answer and self.method and method == "ANY" else answer


EVERYTHING = Matcher("/**")
ANYTHING = Matcher(None)


def any_answer(answers: Iterable[Answer]) -> Answer:
    distinct = set(answers)
    return next((answer for answer in (True, None) if answer in distinct), False)


def all_answer(answers: Iterable[Answer]) -> Answer:
    distinct = set(answers)
    return next((answer for answer in (False, None) if answer in distinct), True)


def matchers_of(arguments: list[Value], expand: Callable[[str], str]) -> list[Matcher]:
    """From the arguments of `requestMatchers`, or of something that makes a matcher."""
    given = list(flatten(arguments))
    methods = [name for one in given if (name := string(one) or one.name) in HTTP_METHODS]
    patterns = [one for one in given if (string(one) or one.name) not in HTTP_METHODS]
    found = [matcher for one in patterns for matcher in _matchers(one, expand)]
    if methods:
        return [Matcher(one.pattern, methods[0]) for one in (found if patterns else [EVERYTHING])]
    return found if given else [ANYTHING]


def _matchers(value: Value, expand: Callable[[str], str]) -> list[Matcher]:
    if (written := string(value)) is not None:
        pattern = expand(written)
        return [ANYTHING if "${" in pattern else Matcher(pattern)]
    if not isinstance(value, Unknown):
        return [ANYTHING]
    if value.name in ("anyRequest", "anyExchange"):
        return [EVERYTHING]
    if isinstance(value, Symbol) and NOT_CONTROLLERS.search(value.path):
        return []
    if value.call and value.call.name in PATH_MATCHERS | UNIONS:
        return matchers_of(value.call.arguments, expand)
    return [ANYTHING]


@lru_cache(MAX_REMEMBERED)
def _segments(path: str) -> tuple[str, ...]:
    """With each variable as `{}`, or as `{?}` if it is constrained."""

    def mark(variable: re.Match[str]) -> str:
        if variable[0].startswith("{*"):
            return "**"
        return "{?}" if ":" in variable[0] else "{}"

    return tuple(filter(None, VARIABLE.sub(mark, path).split("/")))


@lru_cache(MAX_REMEMBERED)
def _literal_start(path: str) -> str:
    """Most patterns differ from a route in this, which is quick to see."""
    return re.split(r"[{*?]|//", path)[0].strip("/")


def path_matches(pattern: str, path: str) -> Answer:
    start = _literal_start(pattern)
    if not path.lstrip("/").startswith(start) and not start.startswith(_literal_start(path)):
        return False
    return _matches(_segments(pattern), _segments(path))


@lru_cache(MAX_REMEMBERED)
def _matches(pattern: tuple[str, ...], path: tuple[str, ...]) -> Answer:
    if pattern[:1] == ("**",):
        return any_answer(_matches(pattern[1:], path[start:]) for start in range(len(path) + 1))
    if path[:1] == ("**",):
        return None
    if not pattern or not path:
        return pattern == path
    first = _segment_matches(pattern[0], path[0])
    return False if first is False else all_answer([first, _matches(pattern[1:], path[1:])])


def _segment_matches(pattern: str, segment: str) -> Answer:
    if pattern in ("*", "{}") or pattern == segment:
        return True
    if "{" in segment or "*" in segment:
        return None
    is_like = fnmatchcase(segment, re.sub(r"\{\??\}", "*", pattern))
    return None if is_like and "{?}" in pattern else is_like
