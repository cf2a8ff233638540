"""Breaks text into lines that are ready to draw from left to right."""

import re
from collections.abc import Iterator

from arabic_reshaper import ArabicReshaper
from bidi.algorithm import get_display

from api_mcp.reports.pdf.fonts import drawable, width_in_ems
from api_mcp.reports.text import printable

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# A line may break after a space, after the punctuation of a URL or JSON, and around a CJK character.
_WORD = re.compile("[^ /,;&?\u2e80-\u9fff]+[ /,;&?]*|.")
_RESHAPER = ArabicReshaper(
    {
        "use_unshaped_instead_of_isolated": True,  # Otherwise some letters have no glyph.
        "ARABIC LIGATURE ALLAH": False,
        "delete_harakat": False,
    }
)


def prepare(text: str) -> tuple[str, bool]:
    """The text as it will be drawn, and whether a character had to be spelled out for want of a font."""
    text = printable(text).expandtabs(4)
    if _RIGHT_TO_LEFT.search(text):
        # The reshaper raises IndexError when a zero-width joiner comes before a ligature.
        text = _RESHAPER.reshape(text.replace("\N{ZERO WIDTH JOINER}", ""))
    drawn = drawable(text)
    return drawn, drawn != text


def break_lines(text: str, face: str, ems: float) -> Iterator[str]:
    """Wraps prepared text. Right-to-left runs are reordered only afterwards, line by line."""
    for paragraph in text.split("\n"):
        for line in _wrap(paragraph, face, ems):
            yield str(get_display(line, base_dir="L")) if _RIGHT_TO_LEFT.search(line) else line


def _wrap(paragraph: str, face: str, ems: float) -> Iterator[str]:
    """A word that is wider than a whole line is broken between its letters."""
    line, used = "", 0.0
    for word in _WORD.findall(paragraph):
        for piece in [word] if width_in_ems(word, face) <= ems else word:
            if line and used + width_in_ems(piece.rstrip(), face) > ems:
                yield line.rstrip()
                line, used = "", 0.0
            line += piece
            used += width_in_ems(piece, face)
    yield line.rstrip()
