import pytest

from api_mcp.model.run import AccessCell, AccessRow, Coverage
from api_mcp.reports.access import access_label
from api_mcp.reports.view import RunView
from tests.support.runs import make_endpoint, make_finding, make_login, make_result, make_run, varied_run


@pytest.mark.parametrize(
    ("changes", "headline", "tone"),
    [
        ({}, "Passed: no findings in what was tested", "good"),
        ({"findings": [make_finding()]}, "Failed: 1 confirmed finding to fix", "bad"),
        ({"findings": [make_finding(confidence="suspected")]}, "Passed, with 1 finding to review", "info"),
        ({"findings": [make_finding()], "fail_on": "high"}, "Passed, with 1 finding to review", "info"),
        ({"findings": [make_finding(accepted="Known.")]}, "Passed, with 1 accepted finding", "good"),
        ({"replayed": "id", "findings": [make_finding()]}, "The finding is still there", "bad"),
        ({"replayed": "id", "fixed": [make_finding()]}, "The finding is fixed", "good"),
        ({"results": [make_result(outcome="failed")]}, "No findings, but 1 test failed", "warn"),
        ({"findings": [make_finding()], "status": "failed"}, "Incomplete run, with 1 confirmed finding to fix", "bad"),
    ],
)
def test_verdict(changes, headline, tone):
    verdict = RunView(make_run(**changes)).verdict
    assert (verdict.headline, verdict.tone) == (headline, tone)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"status": "cancelled"}, "The run was cancelled before it finished."),
        ({"status": "running"}, "The run has not finished."),
        ({"replayed": "id"}, "The finding could not be tried again."),
        ({"problems": ["The server died."]}, "The server died."),
        ({"logins": [make_login(ok=False, detail="Wrong password.")]}, "Could not log in as admin: Wrong password."),
        ({"logins": [make_login(ok=False, detail="No.")], "problems": ["admin: No."]}, "admin: No."),
        ({"coverage": Coverage(endpoints=1)}, "No endpoint was reached."),
    ],
)
def test_an_incomplete_run_is_not_a_pass(changes, problem):
    verdict = RunView(make_run(**changes)).verdict
    assert (verdict.headline, verdict.problems) == ("Incomplete run: this is not a pass", [problem])


def test_the_sentence_accounts_for_every_finding_and_endpoint():
    assert RunView(varied_run()).verdict.sentence == (
        "By severity: 1 critical, 1 high, 1 medium. "
        "Other findings: 1 suspected, 1 accepted, 1 fixed since the last run. "
        "Reached 9 of 14 endpoints; the other 5 may hide more."
    )


def test_findings_come_worst_first():
    checks = [finding.check for finding in RunView(varied_run()).findings]
    assert checks == ["missing-auth", "role-bypass", "server-error", "object-access", "cors"]


def test_a_role_counts_the_tests_of_all_its_users():
    view = RunView(varied_run(), "customer")
    assert view.tallies == [("customer", 16, 1, 4), ("customer 2", 16, 1, 4)]
    assert view.total.total == len(view.results) == 42
    assert view.statuses == [(200, 16), (403, 4), (422, 14)]


def test_a_role_that_could_not_log_in_is_listed_with_nothing_passed():
    view = RunView(make_run(logins=[make_login(), make_login("clerk", ok=False)]))
    assert view.tallies == [("admin", 1, 0, 0), ("clerk", 0, 0, 0)]


def test_gaps_are_grouped_by_reason_with_the_commonest_first():
    view = RunView(varied_run())
    assert [len(gap.endpoints) for gap in view.gaps] == [3, 1, 1]
    assert view.untested_cases[0] == ("Writes are off.", 12)


def test_an_mcp_server_has_tools():
    view = RunView(make_run(endpoints=[make_endpoint("TOOL", "search")]))
    assert view.verdict.sentence == "Reached 1 of 1 tool."


@pytest.mark.parametrize("project", ["/home/dev/shop", "C:\\code\\shop\\", "shop"])
def test_the_project_is_named_without_its_folder(project):
    assert RunView(make_run(project=project)).project == "shop"


def test_a_folder_that_every_project_has_is_named_with_its_parent():
    assert RunView(make_run(project="/code/shop/src")).project == "shop/src"


@pytest.mark.parametrize(
    ("expected", "observed", "word"),
    [
        ("denied", "allowed", "Exposed"),
        ("unknown", "allowed", "Allowed"),
        ("allowed", "denied", "Locked out"),
        ("unknown", "denied", "Denied"),
        ("allowed", "error", "Error"),
        ("denied", "not-tested", "Not tested"),
    ],
)
def test_matrix_cells(expected, observed, word):
    assert access_label(AccessCell(expected=expected, observed=observed)).text == word


def test_the_matrix_has_surprises_first_and_untested_rows_last():
    observed = {"/a": "not-tested", "/b": "denied", "/c": "allowed"}
    cells = {path: AccessCell(expected="denied", observed=outcome) for path, outcome in observed.items()}
    matrix = [AccessRow(method="GET", path=path, cells={"admin": cell}) for path, cell in cells.items()]
    assert [row.path for row in RunView(make_run(matrix=matrix)).matrix] == ["/c", "/b", "/a"]
