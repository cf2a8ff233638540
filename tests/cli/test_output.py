from pathlib import Path

from api_mcp.cli.output import print_result
from api_mcp.workflows.saved import run_result
from tests.support.runs import make_run


def test_a_runs_own_report_is_the_file_to_open_whatever_its_format(capsys):
    print_result(run_result(make_run(), [Path("out", "qa-audit.md"), Path("out", "discovery-report.html")]))
    *_, to_open, others = capsys.readouterr().out.splitlines()
    assert to_open.strip() == str(Path("out", "qa-audit.md"))
    assert others.strip() == "Also written: discovery-report.html"
