"""Lists a project's own files, and says which folders and names it could not take."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import rignore

IGNORE_FILE = ".gitignore"

IsLeftOut = Callable[[str, Path], bool]
Skip = Callable[[str, str], None]


def walk(root: Path, is_left_out: IsLeftOut, skip: Skip) -> list[str]:
    """The regular files that git does not ignore, relative to `root` and with forward slashes. No link is followed."""
    listing = _Listing(root, is_left_out, skip)
    listing.fill(obeys_git=True)
    if listing.blocking_file:
        skip(listing.blocking_file, "not a regular file, so no ignore file of the project was obeyed")
        listing = _Listing(root, is_left_out, skip)
        listing.fill(obeys_git=False)
    return sorted(listing.kept)


class _Listing:
    """The walker passes over what it cannot read in silence, so each folder is also listed here."""

    def __init__(self, root: Path, is_left_out: IsLeftOut, skip: Skip) -> None:
        self.kept: list[str] = []
        self.blocking_file = ""
        """An ignore file that is a pipe or a device. The walker would wait on it, even in a folder that it skips."""
        self._root = root
        self._is_left_out = is_left_out
        self._skip = skip
        self._start = len(name_as_text(root).rstrip(os.sep)) + 1
        self._files: set[str] = set()
        self._folders: dict[str, str] = {}

    def fill(self, *, obeys_git: bool) -> None:
        self._note_folder("", str(self._root))
        if not self._enters(""):
            return
        walker = rignore.walk(
            self._root,
            ignore_hidden=False,
            require_git=False,
            read_git_ignore=obeys_git,
            read_ignore_files=False,
            read_parents_ignores=False,
            read_global_git_ignore=False,
            read_git_exclude=False,
            should_exclude_entry=self._visit,
        )
        # It pauses after each folder that it enters, before it looks at the folders in that one.
        while not (obeys_git and self.blocking_file) and next(walker, None):
            pass

    def _visit(self, path: Path) -> bool:
        """Sees each entry that git does not ignore. True if the walker has no more to do with it."""
        name = str(path)[self._start :].replace(os.sep, "/")
        if not name:
            return False
        if name in self._folders:
            return not (self._is_wanted(name, Path(self._folders[name])) and self._enters(name))
        if name in self._files and self._is_wanted(name, path):
            self.kept.append(name)
        return True

    def _enters(self, folder: str) -> bool:
        try:
            with os.scandir(self._folders[folder]) as entries:
                for entry in entries:
                    self._note(_within(folder, name_as_text(entry.name)), entry)
        except OSError as error:
            self._skip(folder or ".", error.strerror or "unreadable")
            return False
        return True

    def _note(self, name: str, entry: os.DirEntry[str]) -> None:
        is_readable = is_utf8(name)
        if not is_readable:
            name = name.encode(errors="backslashreplace").decode()
            self._skip(name, "its name is not UTF-8")
        if entry.is_dir(follow_symlinks=False):
            self._note_folder(name, entry.path)
        elif is_readable and entry.is_file(follow_symlinks=False):
            self._files.add(name)

    def _note_folder(self, name: str, location: str) -> None:
        self._folders[name] = location
        with suppress(OSError):
            mode = os.stat(location + os.sep + IGNORE_FILE).st_mode  # noqa: PTH116
            if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
                self.blocking_file = _within(name, IGNORE_FILE)

    def _is_wanted(self, name: str, path: Path) -> bool:
        try:
            return not self._is_left_out(name, path)
        except OSError as error:
            self._skip(name, error.strerror or "unreadable")
            return False


def _within(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def name_as_text(path: str | Path) -> str:
    """File names are taken to be UTF-8, whatever the locale."""
    return os.fsencode(path).decode(errors="surrogateescape")


def is_utf8(name: str) -> bool:
    return name.isascii() or name.encode(errors="replace").decode() == name


def path_of(root: Path, name: str) -> Path:
    """Where a file is, given its name as text."""
    return Path(location_of(root, name))


def location_of(root: Path, name: str) -> str:
    """The same as a string: to make a `Path` takes as long as to read a source file."""
    return f"{root}{os.sep}{os.fsdecode(name.encode(errors='surrogateescape'))}"
