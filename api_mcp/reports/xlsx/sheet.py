"""Streams rows into a sheet. Whatever a text looks like, it is stored as text."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Alignment, Font, NamedStyle, PatternFill
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.utils import get_column_letter

from api_mcp.reports.palette import COLOURS, INK, MUTED, NAVY, WHITE, Label
from api_mcp.reports.text import excerpt

# Excel takes 32,767 UTF-16 units in a cell, and a character may need two.
CELL_LIMIT = 16_000
FONT = "Calibri"
# Excel would read `_x001B_` as the character with that code.
_CHARACTER_CODE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")

_LINE_HEIGHT = 15
_MAX_LINES = 12
_FILLED_SHARE = 0.9
"""Of a column's width, since lines break between words."""
_FORMULA_STARTS = ("=", "+", "-", "@", "#")

Value = str | Label | float | None
Rows = Iterable[Sequence[Value]]


class Column(NamedTuple):
    heading: str
    width: float
    labels: Iterable[Label] = ()
    """A cell that starts with one of these takes its colour."""


def new_workbook() -> Workbook:
    book = Workbook(write_only=True)
    book.properties.creator = "api-mcp"
    wrapped = Alignment(wrap_text=True, vertical="top")
    centred = Alignment(vertical="center", wrap_text=True)
    right = Alignment(vertical="center", horizontal="right")
    heading = Font(FONT, 11, bold=True, color=WHITE)
    styles = [
        NamedStyle("title", Font(FONT, 18, bold=True, color=NAVY)),
        NamedStyle("section", Font(FONT, 13, bold=True, color=NAVY)),
        NamedStyle("muted", Font(FONT, 11, color=MUTED)),
        NamedStyle("wrapped", Font(FONT, 11, color=INK), alignment=wrapped),
        NamedStyle("number", Font(FONT, 11, color=INK), alignment=right, number_format="#,##0"),
        NamedStyle("heading", heading, _fill(NAVY), alignment=centred),
        NamedStyle("number-heading", heading, _fill(NAVY), alignment=right),
    ]
    for tone, colours in COLOURS.items():
        font = Font(FONT, 14, bold=True, color=colours.ink)
        styles.append(NamedStyle(f"verdict-{tone}", font, _fill(colours.wash), alignment=Alignment(vertical="center")))
    for style in styles:
        book.add_named_style(style)
    return book


class Sheet:
    def __init__(self, book: Workbook, title: str, widths: Iterable[float]) -> None:
        self.worksheet: Any = book.create_sheet(title)
        self.rows = 0
        self.worksheet.page_setup.orientation = "landscape"
        self.worksheet.page_setup.fitToHeight = 0
        self.worksheet.sheet_properties.pageSetUpPr.fitToPage = True
        for number, width in enumerate(widths, 1):
            self.worksheet.column_dimensions[get_column_letter(number)].width = width

    def add(self, values: Iterable[Value] = (), style: str = "", height: float = 0) -> None:
        self.rows += 1
        if height:
            self.worksheet.row_dimensions[self.rows].height = height
        self.worksheet.append([self._cell(value, style) for value in values])

    def add_counts(self, name: str, counts: Iterable[Value], *, heading: bool = False) -> None:
        """A name on the left, and its numbers aligned to the right."""
        name_style, count_style = ("heading", "number-heading") if heading else ("", "number")
        self.rows += 1
        self.worksheet.append([self._cell(name, name_style), *(self._cell(count, count_style) for count in counts)])

    def _cell(self, value: Value, style: str) -> Cell | Value:
        if isinstance(value, Label):
            value = value.text
        looks_like_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
        stored = _stored(value) if isinstance(value, str) else value
        if not (style or looks_like_formula):
            return stored
        cell = WriteOnlyCell(self.worksheet, stored)
        if style:
            cell.style = style
        if looks_like_formula:
            cell.data_type = "s"
            cell.quotePrefix = True
        return cell


def add_table(book: Workbook, title: str, columns: Sequence[Column], rows: Rows, *, wrap: bool = False) -> None:
    """Wrapping styles every cell, which doubles the cost, so it is for short tables of prose."""
    sheet = Sheet(book, title, (column.width for column in columns))
    sheet.worksheet.freeze_panes = "A2"
    sheet.worksheet.print_title_rows = "1:1"
    sheet.add((column.heading for column in columns), "heading", height=24)
    for row in rows:
        if wrap:
            sheet.add(row, "wrapped", _wrapped_height(row, columns))
        else:
            sheet.add(row)
    sheet.worksheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{sheet.rows}"
    for number, column in enumerate(columns, 1):
        for label in column.labels:
            _colour_column(sheet, get_column_letter(number), label)


def _wrapped_height(row: Sequence[Value], columns: Sequence[Column]) -> float:
    """LibreOffice does not fit a row to its text on opening, and Excel would let one long cell fill the screen."""
    lines = [
        sum(len(line) // int(column.width * _FILLED_SHARE) + 1 for line in value.split("\n"))
        for value, column in zip(row, columns, strict=True)
        if isinstance(value, str)
    ]
    return _LINE_HEIGHT * min(max(lines, default=1), _MAX_LINES)


def _colour_column(sheet: Sheet, letter: str, label: Label) -> None:
    """By a rule, which costs nothing for each cell."""
    colours = COLOURS[label.tone]
    look = DifferentialStyle(font=Font(bold=True, color=colours.ink), fill=_fill(colours.wash))
    rule = Rule("expression", formula=[f'LEFT({letter}2,{len(label.text)})="{label.text}"'], dxf=look)
    sheet.worksheet.conditional_formatting.add(f"{letter}2:{letter}{max(sheet.rows, 2)}", rule)


@lru_cache(maxsize=1024)  # most cells repeat one a few rows above
def _stored(text: str) -> str | None:
    return _CHARACTER_CODE.sub("_x005F_", excerpt(text, CELL_LIMIT)) or None


def _fill(colour: str) -> PatternFill:
    return PatternFill("solid", start_color=colour, end_color=colour)
