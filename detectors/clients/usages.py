"""Finds, by pattern alone, the files that may use a wrapper or a client."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property

from detectors.clients.library import VERB_CALL, Client
from detectors.engine.values import Function
from detectors.languages.base import Language
from detectors.project import SourceFile

COMMON_NAMES = {"get", "post", "put", "patch", "delete", "del", "head", "request", "send", "call", "fetch", "load"}
COMMON_NAMES |= {"list", "create", "update", "remove", "save", "find", "query", "execute", "run", "upload", "download"}
CALL = rb"\s?[<(]"
PATH_ARGUMENT = rb"""(?:<[^()]{0,200}>)?\(\s{0,40}(?:\w{1,12}: |[\w."']{3,20}, )?["'`]/"""
# What is imported by default may go by any name.
REQUEST_LIKE = rb"""\(\s{0,40}["'`]/|url:|\]\(|Form\("""
# What follows the name of a class or an object in use.
USE = rb"(?:[.,;)(<>?\n]| [{}=]| get | _?[a-z]\w*(?:[;,)]| =))"
WORD_OF_NAME = re.compile(r"[A-Z][a-z]{2,}|[A-Z]{3,}(?![a-z])")
VAGUE_WORDS = {"Base", "Service", "Manager"}
MAX_SPECIFIER = 200

Triggers = dict[SourceFile, list[re.Pattern[bytes]]]


class Usages:
    def __init__(self, language: Language, is_searched: Callable[[SourceFile], bool]) -> None:
        self._language = language
        self._is_searched = is_searched
        self._followed: set[Hashable] = set()
        self._matches: dict[tuple[bytes, SourceFile | str | None], list[SourceFile]] = {}
        self._users: dict[SourceFile | str, list[SourceFile]] = {}
        self._found: Triggers = defaultdict(list)

    def take(self) -> Triggers:
        """The files found since the last time, with the patterns that they match."""
        found, self._found = self._found, defaultdict(list)
        return found

    def of_function(self, function: Function) -> None:
        name = name_of(function)
        # One method may be found on several objects.
        if not self._is_new((function.definition, name, function.this.name if function.this else "")):
            return
        if b"export default" in function.scope.module.file.source and not function.owner:
            self._search(REQUEST_LIKE, beside=function.scope.module.file)
        self._search(rb"call\(\s{0,40}(?:\w{1,40}\.)?%b," % re.escape(name).encode())  # redux-saga
        if name in COMMON_NAMES:
            self._of_common_name(function, name)
        else:
            self._search(_word(name) + CALL)

    def _of_common_name(self, function: Function, name: str) -> None:
        """A name such as `get` counts only beside an import of its file, its class or its object, or with a path."""
        owners = [cls.name for cls in function.owner.lineage()] if function.owner else []
        for handle in filter(None, [*owners, function.this.name if function.this else ""]):
            self._search(_word(name) + CALL, beside=handle)
        self._search(_word(name) + CALL, beside=function.scope.module.file)
        self._search(_word(name) + PATH_ARGUMENT)
        # An `ApiClient` is often reached as `api` or `client`, with no word of its class.
        for word in set(WORD_OF_NAME.findall(owners[0] if owners else "")) - VAGUE_WORDS:
            self._search(re.escape(word.lower()).encode() + rb"\s{0,40}\." + re.escape(name).encode() + CALL)
        for parameter in function.definition.parameters[:1]:
            self._search(_word(name) + rb"\(\s{0,40}%b: " % re.escape(parameter.name).encode())
        if not function.owner:
            # A mixin's method.
            self._search(_word(f"this.{name}") + CALL)

    def of_maker(self, name: str) -> None:
        """A class that is extended or constructed, a factory that is called, or a component in JSX."""
        if name and self._is_new(name):
            spelled = re.escape(name).encode()
            self._search(rb"%b(?:(?<=extends %b)\b|(?<=<%b)\s|\s?[<(])" % (_word(name), spelled, spelled))

    def of_client(self, client: Client, file: SourceFile) -> None:
        if not self._is_new((file, client.name)):
            return
        name = _word(client.name or _stem(file))
        self._search(VERB_CALL, beside=file)
        self._search(name + CALL, beside=file)
        self._search(REQUEST_LIKE, beside=file)
        self._search(name + rb"\s*" + VERB_CALL)

    @cached_property
    def _files(self) -> list[SourceFile]:
        return list(filter(self._is_searched, self._language.files))

    def _is_new(self, subject: Hashable) -> bool:
        """Not by pattern: layers of wrappers often share a name, and each layer's users must be tried afresh."""
        is_new = subject not in self._followed
        self._followed.add(subject)
        return is_new

    def _search(self, pattern: bytes, beside: SourceFile | str | None = None) -> None:
        trigger = re.compile(pattern)
        if (pattern, beside) not in self._matches:
            self._matches[pattern, beside] = [file for file in self._near(beside) if trigger.search(file.source)]
        for file in self._matches[pattern, beside]:
            if trigger not in self._found[file]:
                self._found[file].append(trigger)

    def _near(self, beside: SourceFile | str | None) -> list[SourceFile]:
        if beside is None:
            return self._files
        if beside not in self._users:
            self._users[beside] = self._naming(beside) if isinstance(beside, str) else self._importing(beside)
        return self._users[beside]

    def _naming(self, name: str) -> list[SourceFile]:
        pattern = re.compile(_word(name) + USE)
        return [file for file in self._files if pattern.search(file.source)]

    def _importing(self, target: SourceFile) -> list[SourceFile]:
        """The file itself, and those that import it or its folder."""
        names = {_stem(target), posixpath.basename(target.folder)} - {""}
        endings = [re.compile(re.escape(name).encode() + rb"""(?:/index)?(?:\.\w{2,4})?(["'])""") for name in names]

        def imports(file: SourceFile) -> bool:
            for found in (found for ending in endings for found in ending.finditer(file.source)):
                start = file.source.rfind(found[1], max(found.start() - MAX_SPECIFIER, 0), found.start()) + 1
                specifier = file.source[start : found.end() - 1].decode("utf-8", "replace") if start else ""
                imported = self._language.resolve(specifier, file) if specifier else None
                if imported and _stem(imported) in names and imported.folder == target.folder:
                    return True
            return False

        return [file for file in self._files if file is target or imports(file)]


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
