"""A table that repeats its headings and lays out only a page of rows at a time, so its cost is linear."""

from collections.abc import Iterable, Sequence

from reportlab.platypus import Flowable

from api_mcp.reports.palette import NAVY, RULE, Label
from api_mcp.reports.pdf.blocks import CELL, CODE_CELL, COLUMN_HEADING, Block, Tag, Text
from api_mcp.reports.pdf.canvas import ReportCanvas
from api_mcp.reports.text import Code

Cell = str | Label | Block

GUTTER = 8
PADDING = 3.5


class Row(Block):
    """Cells side by side. `shares` are their relative widths."""

    def __init__(self, shares: Sequence[float], cells: Iterable[Cell], rule: str = RULE) -> None:
        super().__init__()
        self.shares, self.rule = shares, rule
        self.cells = [_as_block(cell) for cell in cells]

    def measure(self, available_height: float) -> float:
        unit = (self.width - GUTTER * (len(self.shares) - 1)) / sum(self.shares)
        sizes = [cell.wrap(share * unit, available_height) for cell, share in zip(self.cells, self.shares, strict=True)]
        return max(height for _, height in sizes) + 2 * PADDING

    def paint(self, canvas: ReportCanvas, x: float, top: float) -> None:
        if self.rule:
            canvas.box(x, top - self.height, self.width, 0.5, self.rule)
        for cell in self.cells:
            cell.paint(canvas, x, top - PADDING)
            x += cell.width + GUTTER


class Stack(Block):
    """Blocks one above the other. Where a page ends, the first `repeated` of them start the next."""

    def __init__(self, blocks: Iterable[Block], repeated: int = 0) -> None:
        super().__init__()
        self.blocks, self.repeated = list(blocks), repeated
        self.fitting = 0
        self.spaceAfter = 6

    def measure(self, available_height: float) -> float:
        height, self.fitting = 0.0, 0
        for block in self.blocks:
            height += block.wrap(self.width, available_height)[1]
            if height > available_height:
                break
            self.fitting += 1
        return height

    def split(self, available_width: float, available_height: float) -> list[Flowable]:
        self.wrap(available_width, available_height)
        if self.fitting <= self.repeated:
            return []
        rest = self.blocks[: self.repeated] + self.blocks[self.fitting :]
        return [Stack(self.blocks[: self.fitting], self.repeated), Stack(rest, self.repeated)]

    def paint(self, canvas: ReportCanvas, x: float, top: float) -> None:
        for block in self.blocks:
            block.paint(canvas, x, top)
            top -= block.height


def grid(shares: Sequence[float], headings: Sequence[str | Block], rows: Iterable[Iterable[Cell]]) -> Stack:
    body = [Row(shares, cells) for cells in rows]
    if not headings:
        return Stack(body)
    titles = [Text(heading, COLUMN_HEADING) if isinstance(heading, str) else heading for heading in headings]
    return Stack([Row(shares, titles, rule=NAVY), *body], repeated=1)


def _as_block(cell: Cell) -> Block:
    if isinstance(cell, Label):
        return Tag(cell)
    if isinstance(cell, str):
        return Text(cell, CODE_CELL if isinstance(cell, Code) else CELL)
    return cell
