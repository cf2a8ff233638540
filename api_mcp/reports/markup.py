"""Markdown building blocks, in which any text stays text."""

import re
from collections.abc import Iterable, Sequence

from api_mcp.reports.palette import Figure, Label
from api_mcp.reports.text import Code, one_line, printable

# Besides punctuation: what would start a list, and what GitHub would turn into a link or a mention.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\.")
_BACKTICKS = re.compile("`+")


def plain(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text))


def code(text: str) -> str:
    text = one_line(text)
    # Renderers disagree on these inside a code span in a table, and agree on them when escaped.
    if not text or re.search("[`|<]", text):
        return plain(text)
    return f"`{text}`"


def code_block(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in _BACKTICKS.findall(text))])
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {plain(item)}" for item in items)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Label]]) -> str:
    lines = [_row(headings), "|" + "---|" * len(headings), *map(_row, rows)]
    return "\n".join(lines)


def figure_table(figures: Sequence[Figure]) -> str:
    return table([figure.label for figure in figures], [[figure.value for figure in figures]])


def document(blocks: Iterable[str]) -> bytes:
    return ("\n\n".join(filter(None, blocks)) + "\n").encode("utf-8")


def _row(cells: Sequence[str | Label]) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(cell: str | Label) -> str:
    if isinstance(cell, Label):
        return plain(cell.text)
    return code(cell) if isinstance(cell, Code) else plain(cell)
