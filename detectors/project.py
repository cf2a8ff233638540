"""The source files of a project, and the list of what could not be read."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from detectors.model import Unread
from detectors.walk import path_of, walk

MAX_FILE_BYTES = 2_000_000
MAX_MEAN_LINE_LENGTH = 500

FOREIGN_FOLDERS = {"node_modules", "bower_components", "site-packages", "__pycache__", "Pods", "Carthage", "venv"}
TEST_FOLDERS = {"__tests__", "__mocks__", "__fixtures__", "testdata", "androidTest", "cypress", "e2e"}
# These are also the names of URL segments and packages, so they count only outside route folders.
TESTING_FOLDER = re.compile(r"(?i:tests?|mocks?|fixtures)|.*[a-z.]Tests?")
# And these are also the names of features, so they count only at the top of a package or among its assets.
SIDE_FOLDERS = {"vendor", "third_party", "third-party", "spec", "specs", "coverage"}
ASSET_FOLDERS = {"static", "public", "assets", "js", "lib"}
BUILD_FOLDERS = {"dist", "build", "out", "target", "obj"}
ROUTE_FOLDERS = {"api", "routes", "controllers", "Controllers", "pages", "main"}
TEST_FILE = re.compile(
    r"(\.(test|spec|e2e|e2e-spec|cy|stories|mock|min|bundle|d)|_test|_spec)\.\w+$|^test_.*\.py$|^(conftest|tests)\.py$"
    r"|[a-z]Tests?\.(java|kt|cs|swift|php)$"
)
# A bundler's output, such as `assets/index-C9JGDOE-.js` or `main.3f2a9c1b.js`.
BUNDLE = re.compile(
    r"(?:assets|static|public|chunks|_next)/(?:.*/)?[^/]*(?:[.-](?=[\w-]*[\dA-Z])[\w-]{8,20}|\.chunk)\.m?js$"
)
MANIFEST = re.compile(
    r"package\.json|pyproject\.toml|setup\.py|requirements\.txt|manage\.py|go\.mod|pom\.xml|build\.gradle(\.kts)?"
    r"|composer\.json|Gemfile|pubspec\.yaml|Package\.swift|.*\.csproj"
)


@dataclass(eq=False)
class SourceFile:
    path: str
    """Relative to the project, with forward slashes."""
    language: str
    source: bytes
    triggers: list[re.Pattern[bytes]] = field(default_factory=list)
    """The frameworks' patterns that it matches. A file with none is read only if an import leads to it."""

    @cached_property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    def line_at(self, offset: int) -> int:
        return self.source.count(b"\n", 0, offset) + 1

    def reassigns(self, name: str) -> bool:
        return len(re.findall(re.escape(name).encode() + rb"\b(?:: [\w |?]{1,40})? = ", self.source)) > 1

    def is_triggered(self, start: int, end: int) -> bool:
        return any(trigger.search(self.source, start, end) for trigger in self.triggers)


class Project:
    def __init__(self, root: Path, languages: Mapping[str, str], *, strict: bool = False) -> None:
        """`languages` maps suffixes to language names. With `strict`, a fault of the scanner's own is raised."""
        self.root = root.resolve()
        self.strict = strict
        self.unread: dict[tuple[str, int | None, str], Unread] = {}
        self.files: dict[str, SourceFile] = {}
        self.paths = walk(self.root, self._is_left_out, self.skip)
        """Every file that is the project's own, source or not."""
        for path in self.paths:
            language = languages.get(posixpath.splitext(path)[1].lower())
            is_own = language is not None and not TEST_FILE.search(posixpath.basename(path)) and not BUNDLE.search(path)
            if language is not None and is_own and (source := self._source(path)) is not None:
                self.files[path] = SourceFile(path, language, source)

    @staticmethod
    def _is_left_out(relative: str, path: Path) -> bool:
        *parents, name = relative.split("/")
        if name.startswith("."):
            return name != ".well-known" and path.is_dir()
        if name in FOREIGN_FOLDERS or name in TEST_FOLDERS:
            return True
        if name not in BUILD_FOLDERS and name not in SIDE_FOLDERS:
            return TESTING_FOLDER.fullmatch(name) is not None and ROUTE_FOLDERS.isdisjoint(parents)
        siblings = [sibling.name for sibling in path.parent.iterdir()]
        is_at_top = any(map(MANIFEST.fullmatch, siblings))
        if name in SIDE_FOLDERS:
            is_django_app = (path / "migrations").is_dir()
            return (is_at_top or not parents or parents[-1] in ASSET_FOLDERS) and not is_django_app
        return (path / "index.html").exists() or "src" in siblings or (name != "dist" and is_at_top)

    def _source(self, path: str) -> bytes | None:
        source = self.read(path)
        if source is None:
            return None
        if b"\0" in source:
            self.skip(path, "not UTF-8 text")
        elif len(source) > MAX_MEAN_LINE_LENGTH * (source.count(b"\n") + 10):
            self.skip(path, "minified or generated")
        else:
            return source
        return None

    def read(self, path: str) -> bytes | None:
        """The content of one of `paths`, without a byte order mark. Its lines end in LF or CRLF."""
        try:
            with path_of(self.root, path).open("rb", buffering=0) as stream:
                if os.fstat(stream.fileno()).st_size <= MAX_FILE_BYTES:
                    content = stream.read().removeprefix(b"\xef\xbb\xbf")
                    return content if b"\n" in content else content.replace(b"\r", b"\n")
            self.skip(path, f"larger than {MAX_FILE_BYTES // 1_000_000} MB")
        except OSError as error:
            self.skip(path, error.strerror or "unreadable")
        return None

    def text(self, path: str) -> str:
        """A settings file or manifest. Empty if the project has no such file."""
        return (self.read(path) or b"").decode("utf-8", "replace") if path in self._known else ""

    def named(self, pattern: str) -> list[str]:
        """The paths whose file name matches a regular expression."""
        matches = re.compile(pattern).fullmatch
        return [path for path in self.paths if matches(path.rpartition("/")[2])]

    def app_of(self, path: str) -> str:
        """The folder of the nearest manifest, which tells one service of a repository from another."""
        folder = posixpath.dirname(path)
        while folder and folder not in self._packages:
            folder = posixpath.dirname(folder)
        return folder

    def skip(self, path: str, reason: str, line: int | None = None) -> None:
        self.unread[path, line, reason] = Unread(file=path, line=line, reason=reason)

    def failed(self, path: str, error: Exception, line: int | None = None) -> None:
        """One file that trips the scanner must not cost the others."""
        if self.strict:
            raise error
        self.skip(path, f"the scanner failed here ({type(error).__name__}: {error})", line)

    @cached_property
    def _known(self) -> set[str]:
        return set(self.paths)

    @cached_property
    def _packages(self) -> set[str]:
        return {posixpath.dirname(path) for path in self.named(MANIFEST.pattern)}
