import zipfile

import pytest
from openpyxl import load_workbook

from api_mcp.reports.write import write_qa_report, write_test_report
from tests.reports.readers import sheet_rows, text_of
from tests.support.runs import make_run, varied_run


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    [path] = write_test_report(varied_run(), tmp_path_factory.mktemp("xlsx"), ["xlsx"])
    return path


def test_each_table_has_a_filter_and_a_frozen_heading(workbook):
    book = load_workbook(workbook)
    assert book.sheetnames == [
        "Summary",
        "Findings",
        "Test Results",
        "Access Matrix",
        "Endpoints",
        "Not Reached",
        "Notes",
    ]
    for sheet in book.worksheets[1:]:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)


def test_the_summary_has_numbers_and_a_chart_of_them(workbook):
    rows = [row[:5] for row in load_workbook(workbook)["Summary"].values]
    assert ("Total", 78, 5, 16, 99) in rows
    assert ("Tests passed", 78, None, None, None) in rows
    assert ("500 Internal Server Error", 1, None, None, None) in rows
    first, last = rows.index(("admin", 18, 1, 4, 23)) + 1, rows.index(("anonymous", 12, 1, 0, 13)) + 1
    with zipfile.ZipFile(workbook) as archive:
        assert f"$B${first}:$B${last}" in archive.read("xl/charts/chart1.xml").decode()


def test_a_result_row_holds_its_whole_exchange(workbook):
    rows = sheet_rows(workbook, "Test Results")
    assert len(rows) == 99
    assert rows[0] == {
        "Outcome": "Failed",
        "Role": "admin",
        "Method": "GET",
        "Path": "/admin/audit-log",
        "Category": "happy-path",
        "Test": "A valid request is served.",
        "Detail": "Expected 200, but the answer was 500.",
        "Status": 500,
        "Duration (ms)": 12,
        "Error": None,
        "URL": "GET http://127.0.0.1:8000/admin/audit-log",
        "Request headers": "Accept: application/json | Authorization: Bearer [redacted]",
        "Request body": None,
        "Response headers": "content-type: application/json",
        "Response body": "Internal Server Error",
    }


def test_a_finding_row_lines_up_with_its_headings(workbook):
    worst = sheet_rows(workbook, "Findings")[0]
    assert (worst["Severity"], worst["Guard"], worst["Check"]) == ("Critical", "app/auth.py:40", "missing-auth")


def test_the_roles_workbooks_hold_every_result_once_and_every_finding(tmp_path):
    books = [path for path in write_qa_report(varied_run(), tmp_path, ["xlsx"]) if path.stem != "endpoints"]
    assert [len(sheet_rows(path, "Test Results")) for path in books] == [23, 21, 42, 13]
    assert {len(sheet_rows(path, "Findings")) for path in books} == {5}
    assert len(sheet_rows(tmp_path / "endpoints.xlsx", "Endpoints")) == 14


def test_excel_is_kept_from_decoding_character_codes(tmp_path):
    [path] = write_test_report(make_run(notes=["_x001B_"]), tmp_path, ["xlsx"])
    assert "_x005F_x001B_" in text_of(path)


def test_a_row_of_prose_is_as_tall_as_its_text_up_to_a_limit(tmp_path):
    [path] = write_test_report(make_run(logins=[], notes=["short", "word " * 50, "line\n" * 99]), tmp_path, ["xlsx"])
    rows = load_workbook(path)["Notes"].row_dimensions
    assert [rows[number].height for number in (2, 3, 4)] == [15, 45, 180]
