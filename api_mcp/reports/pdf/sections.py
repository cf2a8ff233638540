"""The sections that follow the first page. Long lists stop at a limit and say where the rest is."""

from collections.abc import Iterator, Mapping, Sequence

from reportlab.platypus import CondPageBreak, Flowable

from api_mcp.model.run import Finding, Result
from api_mcp.reports import details
from api_mcp.reports.access import LEGEND, access_with_status
from api_mcp.reports.inventory import in_path_order, inputs, source, who_may_call
from api_mcp.reports.palette import OUTCOMES, Label, method_label, severity_label
from api_mcp.reports.pdf.blocks import (
    BOLD_CELL,
    CELL,
    CODE_BLOCK,
    CODE_CELL,
    COLUMN_HEADING,
    MUTED_CELL,
    NOTE,
    Style,
    Text,
)
from api_mcp.reports.pdf.fonts import BOLD
from api_mcp.reports.pdf.grid import Cell, Row, Stack, grid
from api_mcp.reports.pdf.overview import section
from api_mcp.reports.text import excerpt, one_line, place
from api_mcp.reports.view import RunView

FINDING_LIMIT = 100
RESULT_LIMIT = 500
ROW_LIMIT = 1000
ENDPOINT_LIMIT = 5000
REASON_LIMIT = 100
ROLES_PER_MATRIX = 5

_SUBHEADING = Style(BOLD, 8.5, before=7, after=3, max_lines=3)
_CENTRED_HEADING = Style(BOLD, COLUMN_HEADING.size, COLUMN_HEADING.colour, align=0.5, max_lines=3)


def left_out(total: int, limit: int, things: str) -> Iterator[Flowable]:
    if total > limit:
        yield Text(f"Cut: these are the first {limit:,} of {total:,} {things}. The xlsx report has them all.", NOTE)


def finding_list(findings: Sequence[Finding], limit: int) -> Stack:
    rows: list[list[Cell]] = []
    for finding in findings[:limit]:
        title = Text(one_line(finding.title, 160), BOLD_CELL)
        where = Text(one_line(f"{finding.method} {finding.path}", 120), CODE_CELL)
        origin = Text(one_line(place(finding.file, finding.line), 100), MUTED_CELL)
        rows.append([severity_label(finding.severity), Stack([title, where]), details.standing(finding), origin])
    return grid([10, 55, 11, 24], ["Severity", "Finding", "Standing", "Source"], rows)


def findings_in_full(view: RunView) -> Iterator[Flowable]:
    if not view.findings:
        return
    yield CondPageBreak(300)
    yield from section("Findings")
    yield from left_out(len(view.findings), FINDING_LIMIT, "findings")
    for number, finding in enumerate(view.findings[:FINDING_LIMIT], 1):
        yield from section(f"{number}. {finding.title}", level=1)
        where = Text(f"{finding.method} {finding.path}", CODE_CELL)
        yield Row([12, 12, 76], [severity_label(finding.severity), Label(details.standing(finding)), where])
        yield grid([12, 89], [], ([Text(name, MUTED_CELL), value] for name, value in details.finding_facts(finding)))
        if finding.repro:
            yield from _code("Reproduce", finding.repro)
        for label, exchange in view.evidence(finding):
            yield from _code(details.evidence_title(label, exchange), details.exchange_text(exchange, 800))


def access_matrix(view: RunView) -> Iterator[Flowable]:
    if not view.matrix:
        return
    yield from section("Access matrix")
    yield Text("What each caller got, against what was expected. Rows with a surprise come first.", NOTE)
    yield from left_out(len(view.matrix), ROW_LIMIT, "rows")
    identities = list(view.identities)
    for start in range(0, len(identities), ROLES_PER_MATRIX):
        names = identities[start : start + ROLES_PER_MATRIX]
        rows: list[list[Cell]] = [
            [Text(f"{row.method} {row.path}", CODE_CELL), *(access_with_status(row.cells.get(name)) for name in names)]
            for row in view.matrix[:ROW_LIMIT]
        ]
        headings = [Text(name, _CENTRED_HEADING) for name in names]
        yield grid([100 - 13.4 * len(names), *[13.4] * len(names)], ["Endpoint", *headings], rows)


def not_tested(view: RunView) -> Iterator[Flowable]:
    if view.gaps or view.untested_cases:
        yield CondPageBreak(280)
        yield from section("What was not tested")
    if view.gaps:
        rows: list[list[Cell]] = [
            [
                f"{len(gap.endpoints):,}",
                Stack([Text(excerpt(gap.reason, 600), CELL), Text(one_line(gap.remedy, 300), MUTED_CELL)]),
                Text("\n".join(details.gap_endpoints(gap, 12)), CODE_CELL),
            ]
            for gap in view.gaps[:REASON_LIMIT]
        ]
        yield grid([10, 48, 42], [f"{view.noun.capitalize()}s", "Why not reached, and what would help", "Which"], rows)
        yield from left_out(len(view.gaps), REASON_LIMIT, "reasons")
    if view.untested_cases:
        cases = ([f"{count:,}", reason] for reason, count in view.untested_cases[:REASON_LIMIT])
        yield grid([10, 92], ["Tests", "Why not tested"], cases)
        yield from left_out(len(view.untested_cases), REASON_LIMIT, "reasons")


def remarks(view: RunView) -> Iterator[Flowable]:
    lists = details.remarks(view)
    if lists:
        yield from section("Notes on the run")
    for title, items in lists.items():
        yield from _subheading(title)
        yield grid([1], [], ([item] for item in items[:REASON_LIMIT]))
        yield from left_out(len(items), REASON_LIMIT, "entries")


def results(view: RunView) -> Iterator[Flowable]:
    if not view.results:
        return
    yield from section("Requests and responses")
    yield Text("Failed tests come first, and those not tested last.", NOTE)
    yield from left_out(len(view.results), RESULT_LIMIT, "tests")
    rows = (_result_row(view, result) for result in view.results[:RESULT_LIMIT])
    yield grid([11, 27, 30, 32], ["Outcome", "Test", "Request", "Response"], rows)


def inventory(view: RunView) -> Iterator[Flowable]:
    endpoints = in_path_order(view.run.endpoints)
    rows: list[list[Cell]] = [
        [
            method_label(endpoint.method),
            Text(endpoint.path, CODE_CELL),
            who_may_call(endpoint.guard),
            inputs(endpoint),
            Text(source(endpoint), MUTED_CELL),
        ]
        for endpoint in endpoints[:ENDPOINT_LIMIT]
    ]
    yield from section("Inventory")
    yield from left_out(len(endpoints), ENDPOINT_LIMIT, f"{view.noun}s")
    yield grid([9, 34, 18, 17, 22], ["Method", "Path", "Who may call", "Inputs", "Source"], rows)


def guide(view: RunView) -> Iterator[Flowable]:
    yield CondPageBreak(560)
    yield from section("How to read this report")
    yield from _glossary("Outcomes and findings", details.GUIDE)
    if view.matrix:
        yield from _glossary("Access matrix", LEGEND)
    if view.noun == "endpoint":
        yield from _glossary("HTTP statuses", details.STATUS_GUIDE)


def _result_row(view: RunView, result: Result) -> list[Cell]:
    test = [Text(one_line(result.reason, 200), CELL), Text(one_line(f"As {result.identity}", 60), MUTED_CELL)]
    if result.detail:
        test.append(Text(one_line(result.detail, 300), BOLD_CELL))
    exchange = view.exchange(result.exchange)
    if not exchange:
        request = Text(f"{result.method} {result.path}", CODE_CELL)
        return [OUTCOMES[result.outcome], Stack(test), request, Text("Not sent", MUTED_CELL)]
    sent, answered = details.request_text(exchange, 200), details.response_text(exchange, 200)
    return [OUTCOMES[result.outcome], Stack(test), Text(sent, CODE_CELL), Text(answered, CODE_CELL)]


def _subheading(title: str) -> Iterator[Flowable]:
    yield CondPageBreak(80)
    yield Text(title, _SUBHEADING)


def _code(title: str, text: str) -> Iterator[Flowable]:
    yield from _subheading(title)
    yield Text(text, CODE_BLOCK)


def _glossary(title: str, meanings: Mapping[Label, str]) -> Iterator[Flowable]:
    yield from _subheading(title)
    yield grid([12, 88], [], meanings.items())
