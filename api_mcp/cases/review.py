"""Checks a case that a person or a model wrote against the endpoints."""

import difflib
import re
from collections import defaultdict
from urllib.parse import parse_qsl

from msgspec.structs import replace

from api_mcp.cases.edits import content_digest
from api_mcp.cases.schemas import Definitions
from api_mcp.cases.validation import Validator
from api_mcp.model.plan import Case
from api_mcp.paths import PathIndex, fits_path, parameter_names, path_values, shape
from detectors.model import Endpoint

_MAX_SUGGESTIONS = 10
_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
_NEEDS_TARGET = ("missing-resource", "malformed-parameter", "boundary-value", "missing-field", "invalid-field")
_RESERVED_HEADERS = {"authorization", "proxy-authorization", "cookie", "host", "content-length", "transfer-encoding"}


class Refused(Exception):
    """Says why a case cannot be run."""


class Reviewer:
    def __init__(self, endpoints: list[Endpoint], definitions: Definitions) -> None:
        self._validator = Validator(definitions)
        self._index = PathIndex((endpoint.path, endpoint) for endpoint in endpoints)
        self._keys = [endpoint.key for endpoint in endpoints]
        self._by_shape: dict[str, list[Endpoint]] = defaultdict(list)
        for endpoint in endpoints:
            self._by_shape[shape(endpoint.path)].append(endpoint)
        self._suggestions_left = _MAX_SUGGESTIONS

    def accept(self, case: Case) -> Case:
        """The case with an id and its endpoint's own template, into which a concrete path is taken apart."""
        method = case.method.strip().upper()
        path, _, query = case.path.strip().partition("?")
        endpoint = self._endpoint(method, path, case.app)
        if shape(path) == shape(endpoint.path):
            names = dict(zip(parameter_names(path), parameter_names(endpoint.path), strict=True))
            given = {}
        else:
            names, given = {}, path_values(endpoint.path, path) or {}
        location, _, name = case.target.partition(".")
        case = replace(
            case,
            method=method,
            path=endpoint.path,
            app=endpoint.app,
            target=f"path.{names.get(name, name)}" if location == "path" else case.target,
            path_values=given | {names.get(name, name): value for name, value in case.path_values.items()},
            query=_read_query(query) | case.query,
            reason=case.reason or "Added by the caller.",
        )
        _check_target(case)
        _check_request(case)
        self._check_expectation(case, endpoint)
        return case if case.id else replace(case, id=f"own-{content_digest(case)}")

    def _endpoint(self, method: str, path: str, app: str) -> Endpoint:
        candidates = self._by_shape.get(shape(path), []) if parameter_names(path) else self._index.match(path)
        found = [endpoint for endpoint in candidates if endpoint.method == method]
        if found:
            return next((endpoint for endpoint in found if endpoint.app == app), found[0])
        nearest = [endpoint.key for endpoint in candidates]
        if not nearest and self._suggestions_left:
            self._suggestions_left -= 1
            nearest = difflib.get_close_matches(f"{method} {path}"[:200], self._keys, n=1)
        raise Refused("There is no such endpoint." + (f" Did you mean {nearest[0]}?" if nearest else ""))

    def _check_expectation(self, case: Case, endpoint: Endpoint) -> None:
        if wrong := [status for status in case.expect_status if not 100 <= status <= 599]:
            raise Refused(f"{wrong[0]} is not an HTTP status.")
        expects_success = case.expect_status and all(200 <= status < 300 for status in case.expect_status)
        if not (expects_success and case.body is not None and endpoint.body and endpoint.body.declared):
            return
        for problem in self._validator.problems(endpoint.body.schema, case.body):
            if problem.keyword != "required":  # the runner supplies what a case leaves out
                place = f" at {problem.at}" if problem.at else ""
                raise Refused(f"It expects success, but its body breaks the schema{place}: {problem.message}.")


def _read_query(query: str) -> dict[str, str | list[str]]:
    listed = defaultdict(list)
    for name, value in parse_qsl(query, keep_blank_values=True):
        listed[name].append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in listed.items()}


def _check_target(case: Case) -> None:
    if case.intent == "wrong-method":
        if case.target not in _METHODS:
            raise Refused(f"Its target must be one of {', '.join(_METHODS)}.")
    elif (case.target or case.intent in _NEEDS_TARGET) and not re.match(r"(path|query|header|body)\..", case.target):
        raise Refused("Its target must look like path.id, query.limit or body.title.")


def _check_request(case: Case) -> None:
    values, headers = dict(case.path_values), dict(case.headers)
    location, _, name = case.target.partition(".")
    if location == "path":
        values[name] = case.value
    elif location == "header":
        headers[name] = str(case.value)
    for name, value in values.items():
        if name not in parameter_names(case.path):
            raise Refused(f"{case.path} has no parameter {name}.")
        if not fits_path(value):
            raise Refused(f"The value of {name} is empty or only dots, so it would address another path.")
    for name, text in headers.items():
        if name.lower() in _RESERVED_HEADERS:
            raise Refused(f"A case cannot set the {name} header. Use its role to choose a credential.")
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not (text.isascii() and text.isprintable()):
            raise Refused(f"The header {name!r} holds a character that HTTP does not allow.")
