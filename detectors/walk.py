"""Lists a project's own files, and says which folders and names it could not take."""

import os
from collections.abc import Callable
from pathlib import Path

import rignore


def walk(root: Path, is_left_out: Callable[[str, Path], bool], skip: Callable[[str, str], None]) -> list[str]:
    """The regular files that git does not ignore, relative to `root` and with forward slashes. No link is followed."""
    listing = _Listing(root, is_left_out, skip)
    if listing.enters("", root):
        walker = rignore.walk(
            root,
            ignore_hidden=False,
            require_git=False,
            read_parents_ignores=False,
            read_global_git_ignore=False,
            should_exclude_entry=listing.visit,
        )
        list(walker)
    return sorted(listing.kept)


class _Listing:
    """The walker passes over what it cannot read in silence, so each folder is also listed here."""

    def __init__(self, root: Path, is_left_out: Callable[[str, Path], bool], skip: Callable[[str, str], None]) -> None:
        self.kept: list[str] = []
        self._is_left_out = is_left_out
        self._skip = skip
        self._start = len(name_as_text(root).rstrip(os.sep)) + 1
        self._files: set[str] = set()
        self._folders: dict[str, Path] = {}

    def visit(self, path: Path) -> bool:
        """Sees each entry that git does not ignore. True if the walker has no more to do with it."""
        name = str(path)[self._start :].replace(os.sep, "/")
        if name in self._folders:
            return not self.enters(name, self._folders[name])
        if name in self._files and self._is_wanted(name, path):
            self.kept.append(name)
        return bool(name)

    def enters(self, folder: str, path: Path) -> bool:
        if folder and not self._is_wanted(folder, path):
            return False
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    self._note(f"{folder}/" if folder else "", entry)
        except OSError as error:
            self._skip(folder or ".", error.strerror or "unreadable")
            return False
        return True

    def _note(self, prefix: str, entry: os.DirEntry[str]) -> None:
        name = prefix + name_as_text(entry.name)
        if not is_utf8(name):
            self._skip(name.encode(errors="backslashreplace").decode(), "its name is not UTF-8")
        elif entry.is_dir(follow_symlinks=False):
            self._folders[name] = Path(entry.path)
        elif entry.is_file(follow_symlinks=False):
            self._files.add(name)

    def _is_wanted(self, name: str, path: Path) -> bool:
        try:
            return not self._is_left_out(name, path)
        except OSError as error:
            self._skip(name, error.strerror or "unreadable")
            return False


def name_as_text(path: str | Path) -> str:
    """File names are taken to be UTF-8, whatever the locale."""
    return os.fsencode(path).decode(errors="surrogateescape")


def is_utf8(name: str) -> bool:
    return name.isascii() or name.encode(errors="replace").decode() == name


def path_of(root: Path, name: str) -> Path:
    """Where a file is, given its name as text."""
    return root / os.fsdecode(name.encode(errors="surrogateescape"))
