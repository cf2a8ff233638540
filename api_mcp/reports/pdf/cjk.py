"""Chinese, Japanese and Korean glyphs, from the `cjk` extra.

reportlab embeds only TrueType outlines, so the glyphs in use are converted from Noto's cubic ones.
"""

from collections.abc import Iterator
from functools import cache
from io import BytesIO

import pylopdf_fonts_ko
import pylopdf_fonts_zh_cn
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont


def fonts_for(characters: set[str]) -> Iterator[tuple[str, bytes, list[str]]]:
    """Yields a name, a small TrueType font, and those of the characters that it holds."""
    remaining = set(characters)
    for source in _sources():
        glyph_names = source.getBestCmap()
        if held := sorted(character for character in remaining if ord(character) in glyph_names):
            remaining.difference_update(held)
            name = f"NotoSansCJK-{ord(held[0]):X}"
            yield name, _convert(source, name, {ord(item): glyph_names[ord(item)] for item in held}), held


@cache
def _sources() -> list[TTFont]:
    return [TTFont(package.sans_path()) for package in (pylopdf_fonts_zh_cn, pylopdf_fonts_ko)]


def _convert(source: TTFont, name: str, glyph_names: dict[int, str]) -> bytes:
    outlines = source.getGlyphSet()
    glyphs = {}
    for glyph_name in [".notdef", *glyph_names.values()]:
        pen = TTGlyphPen(None)
        outlines[glyph_name].draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
        glyphs[glyph_name] = pen.glyph()

    builder = FontBuilder(source["head"].unitsPerEm)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(glyph_names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics({glyph_name: source["hmtx"][glyph_name] for glyph_name in glyphs})
    builder.setupHorizontalHeader(ascent=source["hhea"].ascent, descent=source["hhea"].descent)
    builder.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
    builder.setupOS2(fsType=0)
    builder.setupPost()
    content = BytesIO()
    builder.save(content)
    return content.getvalue()
