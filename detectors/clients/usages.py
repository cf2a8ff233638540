"""Finds, by pattern alone, the files that may use a wrapper or a client."""

import posixpath
import re
from collections import defaultdict

from detectors.clients.library import VERB_CALL, Client
from detectors.engine.values import Function
from detectors.project import SourceFile

COMMON_NAMES = {"get", "post", "put", "patch", "delete", "del", "head", "request", "send", "call", "fetch", "load"}
COMMON_NAMES |= {"list", "create", "update", "remove", "save", "find", "query", "execute", "run", "upload", "download"}
CALL = rb"\s?[<(]"
PATH_ARGUMENT = rb"""(?:<[^()]{0,200}>)?\(\s{0,40}(?:\w{1,12}: )?["'`]/"""
# The end of an import's path, or what follows a class or an object in use.
USE = rb"""(?:(?:\.\w{2,4})?["']|[.,;)(<?]| [{}=]| _?[a-z]\w*[;,)])"""

Triggers = dict[SourceFile, list[re.Pattern[bytes]]]


class Usages:
    def __init__(self, files: list[SourceFile]) -> None:
        self._files = files
        self._naming: dict[str, list[SourceFile]] = {}
        self._searched: set[tuple[bytes, str]] = set()
        self._found: Triggers = defaultdict(list)

    def take(self) -> Triggers:
        """The files found since the last time, with the patterns that they match."""
        found, self._found = self._found, defaultdict(list)
        return found

    def of_function(self, function: Function) -> None:
        """A name such as `get` counts only beside the name of its file, its class or its object, or with a path."""
        stem = _stem(function.scope.module.file)
        name = name_of(function)
        if name not in COMMON_NAMES:
            self._search(_word(name) + CALL)
            return
        owners = [cls.name for cls in function.owner.lineage()] if function.owner else []
        for handle in filter(None, [stem, *owners, function.this and function.this.name]):
            self._search(_word(name) + CALL, handle)
        self._search(_word(name) + PATH_ARGUMENT)

    def of_maker(self, name: str) -> None:
        """A class that is extended or constructed, or a factory that is called."""
        if name:
            self._search(_word(name) + rb"\s?[<({]")

    def of_client(self, client: Client, file: SourceFile) -> None:
        stem = _stem(file)
        name = _word(client.name or stem)
        self._search(VERB_CALL, stem)
        self._search(name + CALL, stem)
        self._search(name + rb"\s*\.\w{3,7}" + PATH_ARGUMENT)

    def _search(self, pattern: bytes, handle: str = "") -> None:
        if (pattern, handle) not in self._searched:
            self._searched.add((pattern, handle))
            trigger = re.compile(pattern)
            for file in self._files_naming(handle) if handle else self._files:
                if trigger.search(file.source):
                    self._found[file].append(trigger)

    def _files_naming(self, handle: str) -> list[SourceFile]:
        if handle not in self._naming:
            pattern = re.compile(_word(handle) + USE)
            self._naming[handle] = [file for file in self._files if pattern.search(file.source)]
        return self._naming[handle]


def name_of(function: Function) -> str:
    name = function.name or function.definition.name
    return _stem(function.scope.module.file) if name in ("", "default") else name


def _word(name: str) -> bytes:
    """The boundary is checked after the name, since a pattern that starts with a literal is much faster."""
    spelled = re.escape(name).encode()
    return rb"%b(?<!\w%b)" % (spelled, spelled)


def _stem(file: SourceFile) -> str:
    """The name that the file is imported by."""
    stem = posixpath.splitext(posixpath.basename(file.path))[0]
    return (posixpath.basename(file.folder) if stem == "index" else "") or stem
