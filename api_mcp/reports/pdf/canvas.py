"""The page surface: text in any script, boxes, and the footer."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from reportlab import rl_config
from reportlab.lib.colors import Color, HexColor
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

from api_mcp.reports.palette import MUTED, NAVY, RULE
from api_mcp.reports.pdf.fonts import SANS, has_cjk_fonts, runs, width_in_ems
from api_mcp.reports.pdf.lines import break_lines, prepare

PAGE_WIDTH, PAGE_HEIGHT = A4
MARGIN = 46

_FOOTER_SIZE = 7.5
_FOOTER_Y = 28
_PAGE_COUNT_FORM = "pageCount"
_PAGE_COUNT_X = PAGE_WIDTH - MARGIN - 9

# Spelling compressed pages in ASCII makes a file a quarter larger, and slow to write.
rl_config.useA85 = False


class Line(NamedTuple):
    x: float
    baseline: float
    text: str


class ReportCanvas(Canvas):
    def __init__(self, *arguments: Any, footer: str, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.footer = next(break_lines(prepare(footer)[0], SANS, ems=55))
        self.page_has_escapes = False

    def write(self, lines: Iterable[Line], face: str, size: float, colour: str) -> None:
        text = self.beginText()
        text.setFillColor(_colour(colour))
        current_font = None
        for line in lines:
            text.setTextOrigin(line.x, line.baseline)
            for font, run in runs(line.text, face):
                if font is not current_font:
                    text.setFont(font.fontName, size)
                    current_font = font
                text.textOut(run)
        self.drawText(text)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.setFillColor(_colour(colour))
        self.rect(x, y, width, height, stroke=0, fill=1)

    def showPage(self) -> None:
        self.box(0, PAGE_HEIGHT - 8, PAGE_WIDTH, 8, NAVY)
        self.box(MARGIN, _FOOTER_Y + 12, PAGE_WIDTH - 2 * MARGIN, 0.5, RULE)
        number = f"Page {self.getPageNumber()} of "
        number_x = _PAGE_COUNT_X - width_in_ems(number, SANS) * _FOOTER_SIZE
        self._write_footer(Line(MARGIN, _FOOTER_Y, self.footer), Line(number_x, _FOOTER_Y, number))
        self.doForm(_PAGE_COUNT_FORM)
        if self.page_has_escapes:
            remedy = "" if has_cjk_fonts() else " Install api-mcp[cjk] for Chinese, Japanese and Korean."
            note = f"Characters that the fonts lack are shown as \\u escapes.{remedy}"
            self._write_footer(Line(MARGIN, _FOOTER_Y - 11, note))
            self.page_has_escapes = False
        super().showPage()

    def save(self) -> None:
        # Every footer refers to this form, whose content is known only now.
        self.beginForm(_PAGE_COUNT_FORM)
        self._write_footer(Line(_PAGE_COUNT_X, _FOOTER_Y, str(self.getPageNumber() - 1)))
        self.endForm()
        self.showOutline()
        super().save()

    def _write_footer(self, *lines: Line) -> None:
        self.write(lines, SANS, _FOOTER_SIZE, MUTED)


@cache
def _colour(digits: str) -> Color:
    """Given a text, reportlab would try to evaluate it at every use."""
    return HexColor(f"#{digits}")
