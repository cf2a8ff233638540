"""What real hosts need from a tool list, and what they do to arguments."""

import json
import re
from pathlib import Path

import pytest
from mcp import Client, MCPError, types

from api_mcp.model.results import RunResult, ScanResult
from api_mcp.server.answers import answer
from api_mcp.server.app import build_server
from tests.support.projects import write_project
from tests.support.runs import make_endpoint, make_finding
from tests.support.servers import serve_mock

pytestmark = pytest.mark.anyio
MODES = ["legacy", "auto"]


async def call(tool, arguments, server=None, **options):
    async with Client(server or build_server(), **options) as client:
        return await client.call_tool(tool, arguments)


async def listed_tools():
    async with Client(build_server()) as client:
        return {tool.name: tool for tool in (await client.list_tools()).tools}


def assert_flat(schema):
    assert not {"$ref", "$defs", "anyOf", "oneOf", "allOf"} & set(schema)
    assert isinstance(schema["type"], str)
    nested = [*schema.get("properties", {}).values(), *([schema["items"]] if schema["type"] == "array" else [])]
    for inner in nested:
        assert_flat(inner)


async def test_every_tool_has_a_flat_schema_and_short_texts():
    tools = await listed_tools()
    assert set(tools) >= {
        *("scan_endpoints", "detect_openapi", "generate_openapi", "generate_tests", "run_tests", "full_audit"),
        *("export_report", "detect_base_url", "login", "qa_audit", "get_run"),
    }
    for tool in tools.values():
        assert_flat(tool.input_schema)
        assert "projectPath" in tool.input_schema["properties"]
        assert 0 < len(tool.description) < 1000
        assert len(f"mcp__api-mcp__{tool.name}") < 60


async def test_annotations_describe_the_worst_that_a_tool_can_do():
    tools = await listed_tools()
    assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == {
        "detect_openapi",
        "detect_base_url",
    }
    for tool in tools.values():
        assert tool.annotations.destructive_hint == ("includeWrites" in tool.input_schema["properties"])
    assert tools["login"].annotations.open_world_hint
    assert not tools["scan_endpoints"].annotations.open_world_hint


@pytest.mark.parametrize("mode", MODES)
async def test_instructions_and_prompts(mode):
    async with Client(build_server(), mode=mode) as client:
        assert "qa_audit" in client.instructions
        assert len(client.instructions) < 2000
        prompts = (await client.list_prompts()).prompts
        audit = await client.get_prompt("qa-audit", {"baseUrl": "http://localhost:81", "surplus": "word"})
        with pytest.raises(MCPError, match="qa-audit, scan"):
            await client.get_prompt("audit")
        with pytest.raises(MCPError, match="scan_endpoints"):
            await client.call_tool("scan", {})
    assert [prompt.name for prompt in prompts] == ["qa-audit", "scan"]
    assert not any(prompt.title or any(one.required for one in prompt.arguments) for prompt in prompts)
    assert audit.messages[0].content.text.endswith("baseUrl: http://localhost:81")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dry_run": True}, 'Did you mean "dryRun"?'),
        ({"roles": [{"role": "a", "pasword": "plum-4471"}]}, 'Did you mean "password"?'),
        ({"timeoutMs": -1}, "timeoutMs"),
        ({"formats": ["docx"]}, "Use one of: html"),
        ({"roles": [{"role": "a", "username": "u", "password": "${NOT_SET_ANYWHERE}"}]}, "NOT_SET_ANYWHERE"),
    ],
)
async def test_a_wrong_argument_is_refused_before_anything_is_sent(arguments, message, tmp_path):
    with serve_mock(lambda request: (200, {})) as mock:
        project = str(write_project(tmp_path, "GET /notes"))
        result = await call("run_tests", {"projectPath": project, "baseUrl": mock.url, **arguments})
    assert result.is_error
    assert message in result.content[0].text
    assert "plum-4471" not in result.content[0].text
    assert mock.requests == []


async def test_arguments_are_taken_as_hosts_send_them(tmp_path):
    loose = {
        "projectPath": str(write_project(tmp_path, "GET /notes")),
        "dryRun": "true",
        "timeoutMs": "9",
        "baseUrl": None,
        "formats": "",
        "include": '["GET /notes"]',
        "roles": ['{"role": "clerk", "username": "bo", "password": 1234}'],
    }
    result = await call("run_tests", loose)
    assert result.structured_content["summary"].startswith("Dry run")


@pytest.mark.parametrize("mode", MODES)
async def test_the_project_is_found_by_argument_option_variable_roots_then_directory(mode, tmp_path, monkeypatch):
    folders = {name: write_project(tmp_path / name) for name in ("argument", "option", "variable", "a root", "cwd")}

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=folders["a root"].as_uri())])

    async def chosen(arguments, option, **client):
        result = await call("detect_openapi", arguments, build_server(option), mode=mode, **client)
        return Path(result.structured_content["project"]).name

    monkeypatch.chdir(folders["cwd"])
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(folders["variable"]))
    assert await chosen({"projectPath": str(folders["argument"])}, str(folders["option"])) == "argument"
    assert await chosen({}, str(folders["option"])) == "option"
    assert await chosen({"projectPath": "../argument"}, str(folders["option"])) == "argument"
    assert await chosen({}, "${workspaceFolder}", list_roots_callback=roots) == "variable"
    monkeypatch.delenv("CLAUDE_PROJECT_DIR")
    assert await chosen({}, None, list_roots_callback=roots) == "a root"
    assert await chosen({}, None) == "cwd"


async def test_a_client_whose_roots_fail_still_gets_an_answer(tmp_path, monkeypatch):
    async def broken(context):
        return types.ErrorData(code=types.INTERNAL_ERROR, message="no workspace")

    monkeypatch.chdir(tmp_path)
    result = await call("detect_openapi", {}, mode="legacy", list_roots_callback=broken)
    assert result.structured_content["project"] == str(tmp_path)


@pytest.mark.parametrize("folder", [Path.home(), Path(Path.home().anchor)])
async def test_home_and_root_are_never_taken_for_the_project(folder, monkeypatch):
    monkeypatch.chdir(folder)
    result = await call("scan_endpoints", {})
    assert result.is_error
    assert "Pass projectPath" in result.content[0].text


async def test_a_long_list_is_paged_without_loss(tmp_path):
    project = str(write_project(tmp_path, *(f"GET /things/kind{number}" for number in range(400))))
    seen, offset = [], 0
    while offset is not None:
        result = await call("scan_endpoints", {"projectPath": project, "offset": offset})
        assert len(result.content[0].text) < 8000
        seen += result.structured_content["endpoints"]
        more = re.search(r"offset (\d+)", result.structured_content.get("omitted", {}).get("endpoints", ""))
        offset = int(more[1]) if more else None
    assert len(set(seen)) == len(seen) == 400


async def test_a_crowded_result_keeps_its_worst_findings_and_its_paths():
    findings = [make_finding(id=f"f{number}", title="x" * 200) for number in range(300)]
    crowded = RunResult(summary="Failed.", findings=findings, notes=["n" * 9000] * 9, artifacts=["/out/qa-audit.pdf"])
    result = answer(crowded)
    assert len(result.content[0].text) < 8000
    assert result.structured_content["findings"][0]["id"] == "f0"
    assert result.structured_content["artifacts"] == ["/out/qa-audit.pdf"]
    assert "findings" in result.structured_content["omitted"]
    lists = [key for key, value in result.structured_content.items() if isinstance(value, list)]
    assert lists == ["findings", "notes", "artifacts"]


async def test_a_lone_surrogate_is_spelled_out():
    result = answer(ScanResult(summary="One.", endpoints=[make_endpoint(file="caf\udce9.js")]))
    assert "caf\\udce9.js" in json.loads(result.content[0].text.encode())["endpoints"][0]


async def test_a_fault_of_our_own_is_named_and_the_server_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("api_mcp.workflows.source.scan", lambda project: 1 / 0)
    async with Client(build_server(str(tmp_path))) as client:
        failed = await client.call_tool("scan_endpoints", {})
        later = await client.call_tool("detect_openapi", {})
    assert failed.is_error
    assert "ZeroDivisionError" in failed.content[0].text
    assert not later.is_error
