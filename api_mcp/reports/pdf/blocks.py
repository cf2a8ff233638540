"""Text for the page. reportlab's own Paragraph reads markup and keeps to one font; these take any text as it is."""

import uuid
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from reportlab.platypus import Flowable

from api_mcp.reports.palette import COLOURS, INK, MUTED, NAVY, Label, Tone
from api_mcp.reports.pdf.canvas import Line, ReportCanvas
from api_mcp.reports.pdf.fonts import BOLD, MONO, SANS, width_in_ems
from api_mcp.reports.pdf.lines import break_lines, prepare
from api_mcp.reports.text import CUT_MARK, excerpt, one_line

LONGEST_TEXT = 4000


@dataclass(frozen=True)
class Style:
    face: str = SANS
    size: float = 9
    colour: str = INK
    align: float = 0
    """The share of the spare width that goes on the left: 0.5 centres, 1 aligns right."""
    fill: str = ""
    padding: float = 0
    before: float = 0
    after: float = 0
    max_lines: int = 200

    @property
    def leading(self) -> float:
        return self.size * 1.38


BODY = Style(after=5)
NOTE = Style(size=8.5, colour=MUTED, before=3, after=6)
CODE_BLOCK = Style(MONO, 7.5, fill=COLOURS["plain"].wash, padding=6, after=4)
# A table's row is never split, so three of these, stacked, must stay shorter than a page.
CELL = Style(size=8.2, max_lines=18)
MUTED_CELL = replace(CELL, colour=MUTED)
BOLD_CELL = replace(CELL, face=BOLD)
NUMBER_CELL = replace(CELL, align=1)
CODE_CELL = replace(CELL, face=MONO, size=7.5)
COLUMN_HEADING = Style(BOLD, 7.8, NAVY, max_lines=3)


class Block(Flowable):
    canv: ReportCanvas

    def wrap(self, available_width: float, available_height: float) -> tuple[float, float]:
        self.width = available_width
        self.height = self.measure(available_height)
        return self.width, self.height

    def measure(self, available_height: float) -> float:
        """The height at `self.width`. Past the available height, any larger number will do."""
        raise NotImplementedError

    def paint(self, canvas: ReportCanvas, x: float, top: float) -> None:
        raise NotImplementedError

    def draw(self) -> None:
        self.paint(self.canv, 0, self.height)


class Text(Block):
    def __init__(self, text: str, style: Style = BODY) -> None:
        super().__init__()
        self.text, self.has_escapes = prepare(excerpt(text, LONGEST_TEXT))
        self.style = style
        self.spaceBefore, self.spaceAfter = style.before, style.after
        self.lines: list[str] = []

    def measure(self, available_height: float) -> float:
        style = self.style
        if not self.lines:
            ems = (self.width - 2 * style.padding) / style.size
            self.lines = list(islice(break_lines(self.text, style.face, ems), style.max_lines + 1))
            if len(self.lines) > style.max_lines:
                self.lines[-1] = CUT_MARK
        return len(self.lines) * style.leading + 2 * style.padding

    def split(self, available_width: float, available_height: float) -> list[Flowable]:
        self.wrap(available_width, available_height)
        fitting = int((available_height - 2 * self.style.padding) / self.style.leading)
        if not 2 <= fitting < len(self.lines):
            return []
        first, rest = Text("", self.style), Text("", self.style)
        first.lines, rest.lines = self.lines[:fitting], self.lines[fitting:]
        first.has_escapes = rest.has_escapes = self.has_escapes
        return [first, rest]

    def paint(self, canvas: ReportCanvas, x: float, top: float) -> None:
        style = self.style
        canvas.page_has_escapes |= self.has_escapes
        if style.fill:
            canvas.box(x, top - self.height, self.width, self.height, style.fill)
        first_baseline = top - style.padding - style.size
        lines = (
            Line(x + self._indent(line), first_baseline - index * style.leading, line)
            for index, line in enumerate(self.lines)
        )
        canvas.write(lines, style.face, style.size, style.colour)

    def _indent(self, line: str) -> float:
        style = self.style
        if not style.align:
            return style.padding
        spare = self.width - 2 * style.padding - width_in_ems(line, style.face) * style.size
        return style.padding + spare * style.align


class Tag(Text):
    """A word on its tone's colour, level with the plain text of its row."""

    def __init__(self, label: Label) -> None:
        super().__init__(label.text, _tag_style(label.tone))

    def paint(self, canvas: ReportCanvas, x: float, top: float) -> None:
        super().paint(canvas, x, top + 1)


@cache
def _tag_style(tone: Tone) -> Style:
    return Style(BOLD, 7.2, COLOURS[tone].ink, align=0.5, fill=COLOURS[tone].wash, padding=1.8, max_lines=3)


class Heading(Text):
    """A title with a bookmark."""

    STYLES = (Style(BOLD, 13.5, NAVY, before=18, after=5), Style(BOLD, 10.5, before=14, after=4, max_lines=6))

    def __init__(self, text: str, level: int = 0) -> None:
        super().__init__(text, self.STYLES[level])
        self.title, self.level = one_line(text, 100), level

    def draw(self) -> None:
        key = uuid.uuid4().hex
        self.canv.bookmarkHorizontal(key, 0, self.height + 10)
        self.canv.addOutlineEntry(self.title, key, self.level)
        super().draw()
