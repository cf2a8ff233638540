"""The two workbooks, and their tables."""

from io import BytesIO

from openpyxl import Workbook

from api_mcp.model.run import Finding, Result
from api_mcp.reports import details, exchanges
from api_mcp.reports.access import LEGEND, row_labels
from api_mcp.reports.inventory import endpoint_cells, in_path_order
from api_mcp.reports.palette import METHOD_TONES, OUTCOMES, SEVERITY_TONES, Label, method_label, severity_label
from api_mcp.reports.text import excerpt, place
from api_mcp.reports.view import RunView
from api_mcp.reports.xlsx.sheet import Column, Rows, Value, add_table, new_workbook
from api_mcp.reports.xlsx.summary import add_summary

BODY_LIMIT = 2000

_METHOD = Column("Method", 11, [method_label(method) for method in METHOD_TONES])
_PATH = Column("Path", 40)
_SOURCE = Column("Source", 32)
_RESULT_COLUMNS = [
    Column("Outcome", 12, OUTCOMES.values()),
    Column("Role", 14),
    _METHOD,
    _PATH,
    Column("Category", 13),
    Column("Test", 46),
    Column("Detail", 40),
    Column("Status", 9, [Label("2", "good"), Label("5", "bad")]),
    Column("Duration (ms)", 16),
    Column("Error", 20),
    Column("URL", 50),
    Column("Request headers", 40),
    Column("Request body", 40),
    Column("Response headers", 40),
    Column("Response body", 80),
]
_FINDING_COLUMNS = [
    Column("Severity", 11, [severity_label(severity) for severity in SEVERITY_TONES]),
    Column("Standing", 12),
    Column("Finding", 40),
    _METHOD,
    Column("Path", 30),
    _SOURCE,
    Column("Expected", 36),
    Column("Observed", 36),
    Column("Fix", 36),
    Column("Guard", 26),
    Column("Roles", 16),
    Column("Also affects", 70),
    Column("Reproduce", 60),
    Column("Class", 30),
    Column("Check", 22),
    Column("History", 10),
    Column("Accepted because", 30),
    Column("ID", 26),
]
_ENDPOINT_COLUMNS = [
    _METHOD,
    _PATH,
    Column("Who may call", 28),
    Column("Inputs", 36),
    _SOURCE,
    Column("Kind", 10),
    Column("Framework", 14),
    Column("App", 16),
    Column("Summary", 50),
]


def results(view: RunView) -> bytes:
    book = new_workbook()
    add_summary(book, view)
    add_table(book, "Findings", _FINDING_COLUMNS, (_finding_row(view, each) for each in view.findings), wrap=True)
    add_table(book, "Test Results", _RESULT_COLUMNS, (_result_row(view, result) for result in view.results))
    if view.matrix:
        _add_matrix(book, view)
    if not view.role:  # the roles' workbooks come with one of the endpoints
        _add_endpoints(book, view)
    if view.gaps:
        _add_gaps(book, view)
    if remarks := [(title, item) for title, items in details.remarks(view).items() for item in items]:
        add_table(book, "Notes", [Column("Topic", 30), Column("Note", 120)], remarks, wrap=True)
    return _content(book)


def endpoints(view: RunView) -> bytes:
    book = new_workbook()
    _add_endpoints(book, view)
    return _content(book)


def _finding_row(view: RunView, finding: Finding) -> list[Value]:
    return [
        severity_label(finding.severity),
        details.standing(finding),
        finding.title,
        finding.method,
        finding.path,
        place(finding.file, finding.line),
        finding.expected,
        finding.observed,
        finding.fix,
        place(finding.guard_file, finding.guard_line),
        ", ".join(finding.roles),
        "\n".join(map(str, view.also_affected(finding))),
        finding.repro,
        finding.classification,
        finding.check,
        finding.history,
        finding.accepted,
        finding.id,
    ]


def _result_row(view: RunView, result: Result) -> list[Value]:
    test: list[Value] = [
        OUTCOMES[result.outcome],
        result.identity,
        result.method,
        result.path,
        result.category,
        result.reason,
        result.detail,
    ]
    exchange = view.exchange(result.exchange)
    if not exchange:
        return test
    return [
        *test,
        exchange.status,
        round(exchange.duration_ms),
        exchange.error,
        f"{exchange.method} {exchange.url}",
        exchanges.header_lines(exchange.request_headers, " | "),
        excerpt(exchange.request_body, BODY_LIMIT),
        exchanges.header_lines(exchange.response_headers, " | "),
        exchanges.response_body(exchange, BODY_LIMIT),
    ]


def _add_matrix(book: Workbook, view: RunView) -> None:
    columns = [_METHOD, _PATH, *(Column(identity, 17, LEGEND) for identity in view.identities)]
    rows: Rows = ([row.method, row.path, *row_labels(row, view.identities)] for row in view.matrix)
    add_table(book, "Access Matrix", columns, rows)


def _add_endpoints(book: Workbook, view: RunView) -> None:
    rows: Rows = (
        [*endpoint_cells(item), item.kind, item.framework, item.app, item.summary]
        for item in in_path_order(view.run.endpoints)
    )
    add_table(book, "Endpoints", _ENDPOINT_COLUMNS, rows)


def _add_gaps(book: Workbook, view: RunView) -> None:
    columns = [_METHOD, _PATH, Column("Why", 60), Column("What would help", 50), _SOURCE]
    rows = (
        [item.method, item.path, item.reason, item.remedy, place(item.file, item.line)]
        for gap in view.gaps
        for item in gap.endpoints
    )
    add_table(book, "Not Reached", columns, rows, wrap=True)


def _content(book: Workbook) -> bytes:
    content = BytesIO()
    book.save(content)
    return content.getvalue()
