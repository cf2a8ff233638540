"""The page surface: text in any script, boxes, and the footer."""

from typing import Any

from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

from api_mcp.reports.palette import MUTED, NAVY, RULE
from api_mcp.reports.pdf.fonts import SANS, has_cjk_fonts, runs, width_in_ems
from api_mcp.reports.pdf.lines import break_lines, prepare

MARGIN = 46
_FOOTER_SIZE = 7.5
_PAGE_COUNT = "pageCount"


class ReportCanvas(Canvas):
    def __init__(self, *arguments: Any, footer: str, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.page_width, self.page_height = options.get("pagesize", A4)
        self.footer = next(break_lines(prepare(footer)[0], SANS, ems=55))
        self.page_has_escapes = False

    def write(self, x: float, y: float, line: str, face: str, size: float, colour: str) -> None:
        text = self.beginText(x, y)
        text.setFillColor(f"#{colour}")
        for font, run in runs(line, face):
            text.setFont(font.fontName, size)
            text.textOut(run)
        self.drawText(text)

    def box(self, x: float, y: float, width: float, height: float, colour: str, radius: float = 0) -> None:
        self.setFillColor(f"#{colour}")
        if radius:
            self.roundRect(x, y, width, height, radius, stroke=0, fill=1)
        else:
            self.rect(x, y, width, height, stroke=0, fill=1)

    def showPage(self) -> None:
        self.box(0, self.page_height - 8, self.page_width, 8, NAVY)
        self.box(MARGIN, 40, self.page_width - 2 * MARGIN, 0.5, RULE)
        self._write_footer(MARGIN, 28, self.footer)
        number = f"Page {self.getPageNumber()} of "
        self._write_footer(self._count_left - width_in_ems(number, SANS) * _FOOTER_SIZE, 28, number)
        self.doForm(_PAGE_COUNT)
        if self.page_has_escapes:
            remedy = "" if has_cjk_fonts() else " Install api-mcp[cjk] for Chinese, Japanese and Korean."
            self._write_footer(MARGIN, 17, f"Characters that the fonts lack are shown as \\u escapes.{remedy}")
            self.page_has_escapes = False
        super().showPage()

    def save(self) -> None:
        # Every footer refers to this form, whose content is known only now.
        self.beginForm(_PAGE_COUNT)
        self._write_footer(self._count_left, 28, str(self.getPageNumber() - 1))
        self.endForm()
        self.showOutline()
        super().save()

    @property
    def _count_left(self) -> float:
        return float(self.page_width - MARGIN - 9)

    def _write_footer(self, x: float, y: float, line: str) -> None:
        self.write(x, y, line, SANS, _FOOTER_SIZE, MUTED)
