"""Lists a project's own files, and says which folders and names it could not take."""

import os
import posixpath
from collections.abc import Callable
from pathlib import Path

import rignore


def walk(root: Path, is_left_out: Callable[[str, Path], bool], skip: Callable[[str, str], None]) -> list[str]:
    """The regular files that git does not ignore, relative to `root` and with forward slashes. No link is followed."""
    start = len(name_as_text(root).rstrip(os.sep)) + 1
    files: set[str] = set()
    folders: dict[str, Path] = {}

    def relative(path: Path) -> str:
        return str(path)[start:].replace(os.sep, "/")

    # The walker passes over what it cannot read in silence, so each folder is also listed here.
    def enter(folder: str, path: Path) -> None:
        with os.scandir(path) as entries:
            for entry in entries:
                name = posixpath.join(folder, name_as_text(entry.name))
                if not is_utf8(name):
                    skip(name.encode(errors="backslashreplace").decode(), "its name is not UTF-8")
                elif entry.is_dir(follow_symlinks=False):
                    folders[name] = Path(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    files.add(name)

    def is_excluded(name: str, path: Path) -> bool:
        try:
            if name and is_left_out(name, folders.get(name, path)):
                return True
            if name in folders:
                enter(name, folders[name])
        except OSError as error:
            skip(name or ".", error.strerror or "unreadable")
            return True
        return False

    folders[""] = root
    if is_excluded("", root):
        return []
    walker = rignore.walk(
        root,
        ignore_hidden=False,
        require_git=False,
        read_parents_ignores=False,
        read_global_git_ignore=False,
        should_exclude_entry=lambda path: is_excluded(relative(path), path),
    )
    # `files` grows during the walk, so each name is looked up only as the walker yields it.
    return sorted(name for name in map(relative, walker) if name in files)


def name_as_text(path: str | Path) -> str:
    """File names are taken to be UTF-8, whatever the locale."""
    return os.fsencode(path).decode(errors="surrogateescape")


def is_utf8(name: str) -> bool:
    return name.isascii() or name.encode(errors="replace").decode() == name


def path_of(root: Path, name: str) -> Path:
    """Where a file is, given its name as text."""
    return root / os.fsdecode(name.encode(errors="surrogateescape"))
