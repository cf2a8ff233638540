"""The sections that follow the first page. Long lists stop at a limit and say where the rest is."""

from collections.abc import Iterator, Sequence

from reportlab.platypus import CondPageBreak, Flowable

from api_mcp.model.run import Finding, Result
from api_mcp.reports import details, exchanges
from api_mcp.reports.access import row_labels
from api_mcp.reports.inventory import ENDPOINT_HEADINGS, endpoint_cells, in_path_order
from api_mcp.reports.palette import OUTCOMES, Label, severity_label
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
from api_mcp.reports.text import Code, excerpt, one_line, place
from api_mcp.reports.view import RunView

FINDING_LIMIT = 100
RESULT_LIMIT = 500
ROW_LIMIT = 1000
ENDPOINT_LIMIT = 5000
LIST_LIMIT = 100
ROLES_PER_MATRIX = 5
ENDPOINTS_PER_REASON = 12
EVIDENCE_BODY_LIMIT = 800
RESULT_BODY_LIMIT = 200

_ROLE_SHARE = 13.4
_SUBHEADING = Style(BOLD, 8.5, before=7, after=3, max_lines=3)
_CENTRED_HEADING = Style(BOLD, COLUMN_HEADING.size, COLUMN_HEADING.colour, align=0.5, max_lines=3)


def left_out(total: int, limit: int, things: str) -> Iterator[Flowable]:
    if total > limit:
        yield Text(f"Cut: these are the first {limit:,} of {total:,} {things}. The xlsx report has them all.", NOTE)


def finding_list(findings: Sequence[Finding], limit: int) -> Stack:
    rows: list[list[Cell]] = []
    for finding in findings[:limit]:
        title = Text(one_line(finding.title, 160), BOLD_CELL)
        where = Text(one_line(details.where(finding), 120), CODE_CELL)
        origin = Text(one_line(place(finding.file, finding.line), 100), MUTED_CELL)
        rows.append([severity_label(finding.severity), Stack([title, where]), details.standing(finding), origin])
    return grid([10, 48, 10, 32], ["Severity", "Finding", "Standing", "Source"], rows)


def findings_in_full(view: RunView) -> Iterator[Flowable]:
    if not view.findings:
        return
    yield from section("Findings", room=300)
    yield from left_out(len(view.findings), FINDING_LIMIT, "findings")
    for number, finding in enumerate(view.findings[:FINDING_LIMIT], 1):
        yield from section(f"{number}. {finding.title}", level=1, room=200)
        where = Code(f"{finding.method} {finding.path}")
        yield Row([12, 12, 76], [severity_label(finding.severity), Label(details.standing(finding)), where])
        yield grid([12, 89], [], ([Text(name, MUTED_CELL), value] for name, value in details.finding_facts(finding)))
        yield from _also_affected(view, finding)
        if finding.repro:
            yield from _code("Reproduce", finding.repro)
        for label, exchange in view.evidence(finding):
            title = details.evidence_title(label, exchange)
            yield from _code(title, exchanges.exchange_text(exchange, EVIDENCE_BODY_LIMIT))


def access_matrix(view: RunView) -> Iterator[Flowable]:
    if not view.matrix:
        return
    yield from section("Access matrix")
    yield Text("What each caller got, against what was expected. Surprises come first, and untested rows last.", NOTE)
    yield from left_out(len(view.matrix), ROW_LIMIT, "rows")
    identities = list(view.identities)
    for start in range(0, len(identities), ROLES_PER_MATRIX):
        names = identities[start : start + ROLES_PER_MATRIX]
        rows: list[list[Cell]] = [
            [Code(f"{row.method} {row.path}"), *row_labels(row, names)] for row in view.matrix[:ROW_LIMIT]
        ]
        headings = [Text(name, _CENTRED_HEADING) for name in names]
        yield grid([100 - _ROLE_SHARE * len(names), *[_ROLE_SHARE] * len(names)], ["Endpoint", *headings], rows)


def not_tested(view: RunView) -> Iterator[Flowable]:
    if view.gaps or view.untested_cases:
        yield from section("What was not tested", room=280)
    if view.gaps:
        rows: list[list[Cell]] = [
            [
                f"{len(gap.endpoints):,}",
                Stack([Text(excerpt(gap.reason, 600), CELL), Text(one_line(gap.remedy, 300), MUTED_CELL)]),
                Code("\n".join(details.gap_endpoints(gap, ENDPOINTS_PER_REASON))),
            ]
            for gap in view.gaps[:LIST_LIMIT]
        ]
        yield grid([10, 48, 42], [f"{view.noun.capitalize()}s", "Why not reached, and what would help", "Which"], rows)
        yield from left_out(len(view.gaps), LIST_LIMIT, "reasons")
    if view.untested_cases:
        cases = ([f"{count:,}", reason] for reason, count in view.untested_cases[:LIST_LIMIT])
        yield grid([10, 92], ["Tests", "Why not tested"], cases)
        yield from left_out(len(view.untested_cases), LIST_LIMIT, "reasons")


def remarks(view: RunView) -> Iterator[Flowable]:
    lists = details.remarks(view)
    if view.verdict.problems:  # the first page has room for only the start of the first few
        lists = {"Why the run is incomplete": view.verdict.problems, **lists}
    if lists:
        yield from section("Notes on the run")
    for title, items in lists.items():
        yield from _subheading(title)
        yield grid([1], [], ([item] for item in items[:LIST_LIMIT]))
        yield from left_out(len(items), LIST_LIMIT, "entries")


def results(view: RunView) -> Iterator[Flowable]:
    if not view.results:
        return
    yield from section("Requests and responses")
    yield Text("Failed tests come first, and those not tested last.", NOTE)
    yield from left_out(len(view.results), RESULT_LIMIT, "tests")
    rows = (_result_row(view, result) for result in view.results[:RESULT_LIMIT])
    yield grid([10, 30, 25, 35], ["Outcome", "Test", "Request", "Response"], rows)


def inventory(view: RunView) -> Iterator[Flowable]:
    endpoints = in_path_order(view.run.endpoints)
    yield from section("Inventory")
    yield from left_out(len(endpoints), ENDPOINT_LIMIT, f"{view.noun}s")
    yield grid([8, 31, 16, 14, 31], ENDPOINT_HEADINGS, map(endpoint_cells, endpoints[:ENDPOINT_LIMIT]))


def guide(view: RunView) -> Iterator[Flowable]:
    yield from section("How to read this report", room=560)
    for title, meanings in details.guide(view).items():
        yield from _subheading(title)
        yield grid([12, 88], [], meanings.items())


def _also_affected(view: RunView, finding: Finding) -> Iterator[Flowable]:
    if affected := view.also_affected(finding):
        yield from _subheading("Also affects")
        rows = ([Code(item.endpoint), item.particulars, Code(item.source)] for item in affected[:LIST_LIMIT])
        yield grid([46, 18, 36], [], rows)
        yield from left_out(len(affected), LIST_LIMIT, f"{view.noun}s")


def _result_row(view: RunView, result: Result) -> list[Cell]:
    test = [Text(one_line(result.reason, 200), CELL), Text(one_line(f"As {result.identity}", 60), MUTED_CELL)]
    if result.detail:
        test.append(Text(one_line(result.detail, 300), BOLD_CELL))
    outcome = OUTCOMES[result.outcome]
    exchange = view.exchange(result.exchange)
    if not exchange:
        return [outcome, Stack(test), Code(f"{result.method} {result.path}"), Text("Not sent", MUTED_CELL)]
    target = f"{exchange.method} {exchange.url.removeprefix(view.run.base_url)}"
    sent = [excerpt(target, RESULT_BODY_LIMIT), excerpt(exchange.request_body, RESULT_BODY_LIMIT)]
    status = excerpt(exchanges.status_line(exchange), RESULT_BODY_LIMIT)
    answered = [status, exchanges.response_body(exchange, RESULT_BODY_LIMIT)]
    return [outcome, Stack(test), Code("\n".join(sent).rstrip()), Code("\n".join(answered).rstrip())]


def _subheading(title: str) -> Iterator[Flowable]:
    yield CondPageBreak(80)
    yield Text(title, _SUBHEADING)


def _code(title: str, text: str) -> Iterator[Flowable]:
    yield from _subheading(title)
    yield Text(text, CODE_BLOCK)
