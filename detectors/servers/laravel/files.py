"""The paths by which files of routes are loaded. One that starts with a slash is from the project's root."""

import posixpath
from fnmatch import fnmatchcase

from detectors.engine.call import Call
from detectors.engine.text import concatenate, parts_of, string
from detectors.engine.values import Const, Items, Value
from detectors.languages.base import Language
from detectors.project import SourceFile

# With the folder that each stands for.
PATH_HELPERS = {"base_path": "", "basePath": "", "app_path": "app/", "module_path": ""}
# With what each adds to its argument to make a pattern.
LISTINGS = {"glob": "", "files": "/*", "allFiles": "/**"}


def file_at(language: Language, path: Value, near: SourceFile) -> SourceFile | None:
    """Of a path that does not start at the root, only the end is known."""
    parts = parts_of(path)
    ending = posixpath.normpath(parts[-1]) if isinstance(parts[-1], str) else ""
    if len(parts) == 1 and ending.startswith("/"):
        return language.project.files.get(ending.lstrip("/"))
    files = [file for file in language.files if f"/{file.path}".endswith("/" + ending.lstrip("./"))]
    return next(iter(language.nearest_first(files, near)), None) if ending else None


def file_function(language: Language, call: Call) -> Value | None:
    """The result of a call that makes a path or lists a folder."""
    if call.name in PATH_HELPERS and call.held:
        app = language.project.app_of(call.place.file)
        return concatenate([f"/{app}/{PATH_HELPERS[call.name]}", call.arguments[-1]])
    if call.name in LISTINGS and (start := string(call.argument(0))):
        pattern = posixpath.normpath(start + LISTINGS[call.name]).lstrip("/")
        return Items([Const(f"/{file.path}") for file in language.files if _matches(file.path, pattern)])
    if call.name == "basename" and (path := string(call.argument(0))):
        return Const(posixpath.basename(path).removesuffix(string(call.argument(1)) or ""))
    return call.receiver if call.name in ("getPathname", "getRealPath") and string(call.receiver) else None


def _matches(path: str, pattern: str) -> bool:
    """A single star does not reach into folders."""
    return fnmatchcase(path, pattern) and ("**" in pattern or path.count("/") == pattern.count("/"))
