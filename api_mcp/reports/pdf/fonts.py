"""Finds a font for each character, since reportlab has no fallback between fonts."""

from functools import cache, lru_cache
from importlib.util import find_spec
from io import BytesIO
from itertools import groupby

import pymupdf_fonts
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont

from api_mcp.reports.text import escape_character

SANS = "figo"
BOLD = "figbo"
MONO = "cascadia"

_CJK_EXTRA = ("fontTools", "pylopdf_fonts_ko", "pylopdf_fonts_zh_cn")
_cjk_fonts: dict[str, TTFont] = {}


@cache
def has_cjk_fonts() -> bool:
    return all(map(find_spec, _CJK_EXTRA))


def drawable(text: str) -> str:
    """The text with each character that no font has spelled out, as in `\\u2603`."""
    if text.isascii():
        return text
    missing = {character for character in set(text) if not character.isascii() and not _font_for(character, SANS)}
    if missing and has_cjk_fonts():
        from api_mcp.reports.pdf.cjk import fonts_for

        for name, content, characters in fonts_for(missing):
            _cjk_fonts.update(dict.fromkeys(characters, _register(name, content)))
            missing.difference_update(characters)
    return text.translate({ord(character): escape_character(character) for character in missing})


def runs(text: str, face: str) -> list[tuple[TTFont, str]]:
    """Splits drawable text wherever the font has to change."""
    if text.isascii():
        return [(_bundled(face), text)]
    groups = groupby(text, lambda character: _font_for(character, face) or _bundled(face))
    return [(font, "".join(characters)) for font, characters in groups]


@lru_cache(maxsize=20_000)
def width_in_ems(text: str, face: str) -> float:
    return sum(font.stringWidth(run, 1) for font, run in runs(text, face))


def _font_for(character: str, face: str) -> TTFont | None:
    for name in (face, SANS):
        font = _bundled(name)
        if font.face.charToGlyph.get(ord(character)):
            return font
    return _cjk_fonts.get(character)


@cache
def _bundled(face: str) -> TTFont:
    return _register(face, pymupdf_fonts.myfont(face))


def _register(name: str, content: bytes) -> TTFont:
    font = TTFont(name, BytesIO(content))
    registerFont(font)
    return font
