"""Makes text from source code and responses fit to print, in any format."""

import re
from pathlib import PureWindowsPath

CUT_MARK = "… [cut]"
_COMMON_FOLDERS = ("src", "lib", "dist", "app", "api", "server", "backend")

# What XML forbids, what a terminal obeys, and what would reorder or break the text around it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Code(str):
    """Text that a table sets in a fixed-width font."""


def escape_character(character: str) -> str:
    return character.encode("unicode_escape").decode("ascii")


def printable(text: str) -> str:
    """The text with each character that cannot be shown spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: escape_character(match[0]), text.replace("\r\n", "\n"))


def excerpt(text: str, limit: int) -> str:
    """At most `limit` printable characters, and a mark if there were more."""
    shown = printable(text[: limit + 1])
    if len(text) > limit or len(shown) > limit:
        return shown[:limit] + CUT_MARK
    return shown


def one_line(text: str, limit: int = 2000) -> str:
    return " ".join(excerpt(text, limit).split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def folder_name(path: str) -> str:
    """The last part of a path from any system. A report that is sent on should not show the rest."""
    folder = PureWindowsPath(path)
    says_too_little = folder.name in _COMMON_FOLDERS and folder.parent.name
    return f"{folder.parent.name}/{folder.name}" if says_too_little else folder.name


def place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file or ""
