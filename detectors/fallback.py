"""Literal routes, by pattern alone, from files that have no grammar here, do not parse or name no framework."""

import re
from collections.abc import Iterator

from detectors.framework import Scan
from detectors.model import Endpoint, Parameter
from detectors.project import SourceFile
from detectors.routing.paths import normalise

SUFFIXES = (".rs", ".scala", ".groovy", ".ex", ".exs", ".cr", ".clj", ".lua", ".pl", ".fs", ".vb", ".coffee", ".cpp")

_VERB = rb"(?P<verb>get|post|put|patch|delete)"
_PATH = rb"""["'`](?P<path>/[^"'`\s]{0,300})["'`]"""
PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        rb"\b(?:app|router|server|routes?|group|bp|r)(?:\.|->|::?)(?:Map)?" + _VERB + rb"[ (]\s{0,40}" + _PATH,
        rb"(?:@|#\[|\[<?Http)" + _VERB + rb"(?:Mapping)?\(\s{0,40}(?:(?:value|path) ?= ?)?" + _PATH,
        rb"^[ \t]{0,40}\(?" + _VERB + rb"[ (]" + _PATH,
        rb"\.route\(\s{0,40}" + _PATH + rb",\s{0,40}(?:\w{1,20}::)?" + _VERB + rb"\(",
    )
]
COMMENT = re.compile(rb"\s*(//|#(?!\[)|\*|/\*|--|;)")


def find_routes(scan: Scan) -> list[Endpoint]:
    # A folder of route files alone may never import its framework. A client has `@GET("/x")` too, but sends it.
    found_nothing = not scan.inventory.endpoints and not scan.sent
    whole = [file for file in scan.project.files.values() if found_nothing or not file.language]
    damaged = {file: spans for language in scan.ev.languages.values() for file, spans in language.damaged.items()}
    known = {(endpoint.file, endpoint.line) for endpoint in scan.inventory.endpoints}
    found: dict[tuple[str, str], Endpoint] = {}
    for file, spans in ({file: [(0, len(file.source))] for file in whole} | damaged).items():
        for start, end in spans:
            routes = [one for one in _routes(file, start, end) if (one.file, one.line) not in known]
            if routes or (file in damaged and file.is_triggered(start, end)):
                unknown = "no known framework in sight" if file.language else "no grammar for this language"
                reason = "does not parse" if file in damaged else unknown
                line = file.source.count(b"\n", 0, start) + 1
                scan.project.skip(file.path, f"{reason}; only literal routes were read, without their prefixes", line)
            for endpoint in routes:
                endpoint.app = scan.project.app_of(file.path)
                found.setdefault((endpoint.app, endpoint.key), endpoint)
    return list(found.values())


def _routes(file: SourceFile, start: int, end: int) -> Iterator[Endpoint]:
    source = file.source
    for pattern in PATTERNS:
        line, counted = 1, 0
        for match in pattern.finditer(source, start, end):
            line, counted = line + source.count(b"\n", counted, match.start()), match.start()
            if COMMENT.match(source, source.rfind(b"\n", 0, match.start()) + 1):
                continue
            for path, schemas in normalise(match["path"].decode("utf-8", "replace")):
                yield Endpoint(
                    method=match["verb"].decode().upper(),
                    path=path,
                    file=file.path,
                    line=line,
                    parameters=[
                        Parameter(name=name, location="path", required=True, schema=one)
                        for name, one in schemas.items()
                    ],
                    confidence="low",
                )
