"""The server as a host meets it: a child process, driven by the official clients."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, stdio_client

from tests.support.node import installed_copy
from tests.support.servers import sample_roles

PLANTED = {
    ("server-error", "/api/articles/{article_id}/related"),
    ("missing-auth", "/api/on-call"),
    ("role-bypass", "/api/admin/revenue"),
    ("object-access", "/api/invoices/{invoice_id}"),
    ("client-server-drift", "/api/tickets/{ticketId}/history"),
}


def confirmed(result):
    return {(one["check"], one["path"]) for one in result["findings"] if one["confidence"] == "confirmed"}


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_audit_over_stdio_finds_the_planted_faults(mode, sample_project, sample_url, tmp_path):
    (sample_project / "api-mcp.config.json").unlink()
    (sample_project / "click.py").write_text("raise SystemExit('the project was imported')", encoding="utf-8")
    server = StdioServerParameters(
        command=sys.executable, args=["-P", "-m", "api_mcp"], cwd=sample_project, env=dict(os.environ)
    )
    with (tmp_path / "stderr").open("w", encoding="utf-8") as log:
        async with Client(stdio_client(server, errlog=log), mode=mode) as client:
            version = client.protocol_version
            answer = await client.call_tool("qa_audit", {"baseUrl": sample_url, "roles": sample_roles()})

    result = answer.structured_content
    assert version == {"legacy": "2025-11-25", "auto": "2026-07-28"}[mode]
    assert (result["status"], result["project"]) == ("done", str(sample_project))
    assert confirmed(result) == PLANTED
    assert json.loads(answer.content[0].text) == result
    assert len(answer.content[0].text) < 8000
    names = {Path(path).name for path in result["artifacts"] if Path(path).stat().st_size}
    assert {"qa-audit.pdf", "qa-report-agent.pdf", "qa-report-agent.xlsx", "endpoints.pdf", "endpoints.xlsx"} <= names
    assert not any(role["password"] in answer.content[0].text for role in sample_roles())
    assert (tmp_path / "stderr").read_text(encoding="utf-8") == ""


@pytest.fixture(scope="module")
def typescript_host(tmp_path_factory):
    return installed_copy(Path(__file__).with_name("typescript"), tmp_path_factory.mktemp("host")) / "host.js"


@pytest.mark.parametrize("root_style", ["uri", "bare"])
def test_the_typescript_client_audits_the_project_that_its_roots_name(
    root_style, typescript_host, sample_project, sample_url
):
    command = ["node", typescript_host, sys.executable, sample_project, sample_url, root_style]
    seen = json.loads(subprocess.run(command, capture_output=True, check=True, cwd=typescript_host.parent).stdout)

    assert "qa_audit" in seen["tools"]
    assert "scan_endpoints" in seen["prompt"]
    assert seen["audit"]["structuredContent"]["project"] == str(sample_project)
    assert confirmed(seen["audit"]["structuredContent"]) == PLANTED
    assert seen["progress"]
    assert seen["progress"] == sorted(set(seen["progress"]))
