"""The run as one self-contained page. Findings are markup; the long tables are data that the script pages through."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from api_mcp.model.run import AccessRow, Exchange, Result, Unreached
from api_mcp.reports import details, exchanges
from api_mcp.reports.access import (
    ALLOWED,
    EXPOSED,
    LEGEND,
    NOT_TESTED,
    access_label,
    access_with_status,
    expectation,
    is_surprising,
)
from api_mcp.reports.inventory import ENDPOINT_HEADINGS, endpoint_cells, guard_text, in_path_order
from api_mcp.reports.page import asset, figure_list, page
from api_mcp.reports.palette import OUTCOMES, Label, method_label, severity_label
from api_mcp.reports.text import Code, excerpt, place, printable, with_flags
from api_mcp.reports.view import RunView
from detectors.model import Endpoint

BODY_LIMIT = 4000
PASSED_BODY_LIMIT = 600
CELL_LIMIT = 2000
SERVED = "Served (allowed or exposed)"
DIFFERS = "Differs from the policy"


class TableCell(NamedTuple):
    text: str
    style: str = ""
    """`code`, or a tone."""
    exchange: int | None = None
    note: str = ""
    """Shown when the cell is pointed at or opened."""
    remark: str = ""
    """Shown below the text."""
    finding: str = ""
    choices: tuple[str, ...] = ()
    """Those of its column's drop-down that select it, if not just its text."""


class Table(NamedTuple):
    id: str
    title: str
    headings: Sequence[str]
    filters: list[int]
    """The columns that get a drop-down filter."""
    rows: Iterable[Iterable[TableCell]]


class Pool(dict[Any, int]):
    """Numbers each distinct value. Results repeat themselves so much that this shrinks the page severalfold."""

    def __missing__(self, value: Any) -> int:
        self[value] = len(self)
        return self[value]


def render(view: RunView) -> bytes:
    tables = _tables(view)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, finalize=_printable_value)
    body = environment.from_string(asset("report.html")).render(
        view=view,
        tables=tables,
        figures=Markup(figure_list(view.figures)),
        details=details,
        exchanges=exchanges,
        place=place,
        legend=LEGEND,
        severity_label=severity_label,
        body_limit=BODY_LIMIT,
    )
    return page(f"API audit: {view.project}", body, "report.js", _data(view, tables))


def _printable_value(value: object) -> object:
    return printable(value) if type(value) is str else value


def _data(view: RunView, tables: list[Table]) -> bytes:
    cells, texts = Pool(), Pool()
    rows = {table.id: [[cells[cell] for cell in row] for row in table.rows] for table in tables}
    notable = {result.exchange for result in view.results if result.outcome != "passed"}
    notable.update(cell.exchange for row in view.matrix for cell in row.cells.values() if is_surprising(cell))
    opened = {}
    for cell in cells:
        if exchange := view.exchange(cell.exchange):
            limit = BODY_LIMIT if exchange.id in notable else PASSED_BODY_LIMIT
            opened[exchange.id] = [texts[part] for part in _exchange_parts(exchange, limit)]
    shown = [[excerpt(part, CELL_LIMIT) if isinstance(part, str) else part for part in cell] for cell in cells]
    return msgspec.json.encode({"cells": shown, "rows": rows, "texts": list(texts), "exchanges": opened})


def _exchange_parts(exchange: Exchange, limit: int) -> list[str]:
    """In the order in which `showDetails` in report.js takes them."""
    parts = [
        f"As {exchange.identity}, in {exchange.duration_ms:,.0f} ms",
        f"{exchange.method} {exchange.url}",
        exchanges.header_lines(exchange.request_headers),
        excerpt(exchange.request_body, limit),
        exchanges.status_line(exchange),
        exchanges.header_lines(exchange.response_headers),
    ]
    return [*(excerpt(part, BODY_LIMIT) for part in parts), exchanges.response_body(exchange, limit)]


def _tables(view: RunView) -> list[Table]:
    results = (_result_row(view, result) for result in view.results)
    endpoints = map(_endpoint_row, in_path_order(view.run.endpoints))
    gaps = (
        [*_endpoint_name(item), TableCell(item.reason), TableCell(item.remedy)]
        for gap in view.gaps
        for item in gap.endpoints
    )
    result_headings = ["Outcome", "Role", "Method", "Path", "Category", "Test", "Answer"]
    return [
        *([_matrix(view)] if view.matrix else []),
        Table("results", "Tests", result_headings, [0, 1, 2, 4, 6], results),
        Table("gaps", "Not reached", ["Method", "Path", "Reason", "What would help"], [0, 2], gaps),
        Table("endpoints", f"{view.noun.capitalize()}s", ENDPOINT_HEADINGS, [0, 2], endpoints),
    ]


def _matrix(view: RunView) -> Table:
    headings = ["Method", "Path", *view.identities]
    return Table(
        "matrix", "Access matrix", headings, [0, *range(2, len(headings))], map(partial(_matrix_row, view), view.matrix)
    )


def _matrix_row(view: RunView, row: AccessRow) -> list[TableCell]:
    method, path = _endpoint_name(row)
    cells = [_access_cell(view, row, identity) for identity in view.identities]
    has_a_gap = any(NOT_TESTED.text in cell.choices for cell in cells)
    return [
        method,
        path._replace(remark=(has_a_gap and view.access.why_unreached(row)) or view.access.policy_reason(row)),
        *cells,
    ]


def _endpoint_row(endpoint: Endpoint) -> list[TableCell]:
    method, path, callers, *rest = map(_plain_cell, endpoint_cells(endpoint))
    return [method, path, callers._replace(remark=guard_text(endpoint.guard)), *rest]


def _plain_cell(cell: str | Label) -> TableCell:
    if isinstance(cell, Label):
        return TableCell(*cell)
    return TableCell(str(cell), "code" if isinstance(cell, Code) else "")


def _endpoint_name(item: AccessRow | Result | Unreached) -> list[TableCell]:
    return [TableCell(*method_label(item.method)), TableCell(item.path, "code")]


def _access_cell(view: RunView, row: AccessRow, identity: str) -> TableCell:
    access, cell = view.access, row.cells.get(identity)
    label, finding = access_label(cell), access.finding(row, identity)
    notes = [access.why_untested(row, identity) if label == NOT_TESTED else "", expectation(cell) if cell else ""]
    choices = [label.text, *([SERVED] if label in (ALLOWED, EXPOSED) else [])]
    return TableCell(
        *access_with_status(cell),
        exchange=cell.exchange if cell and view.exchange(cell.exchange) else None,
        note=" ".join(filter(None, notes)),
        remark=access.against_policy(row, identity),
        finding=finding.id if finding else "",
        choices=(*choices, *([DIFFERS] if access.change(row, identity) else [])),
    )


def _result_row(view: RunView, result: Result) -> list[TableCell]:
    exchange = view.exchange(result.exchange)
    return [
        TableCell(*OUTCOMES[result.outcome]),
        TableCell(result.identity),
        *_endpoint_name(result),
        TableCell(result.category),
        TableCell(f"{result.reason} {with_flags(result.detail)}".strip()),
        _answer_cell(exchange) if exchange else TableCell("Not sent", "plain"),
    ]


def _answer_cell(exchange: Exchange) -> TableCell:
    label = exchanges.status_label(exchange.status)
    return TableCell(str(exchange.status or label.text), label.tone, exchange.id)
