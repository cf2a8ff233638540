"""`audit`, the fixtures and the assertions, as a user's tests call them."""

import subprocess
import sys

import httpx
import pytest

import api_mcp
from api_mcp.errors import InputError
from api_mcp.testing import assert_clean, assert_free_of, assert_prompt, assert_refused, assert_resource, assert_result
from tests.support.mcp import FAULTY, SOUND_TOOLS
from tests.support.servers import SAMPLE_APP, free_port


def test_audit_gives_the_typed_result_of_an_app_that_the_fixture_started(http_app, sample_project, tmp_path):
    port = str(free_port())
    url = http_app([sys.executable, str(SAMPLE_APP / "serve.py"), "--port", port], f"http://127.0.0.1:{port}/api")
    result = api_mcp.audit(sample_project, base_url=url, include=["GET /api/on-call"], formats=["md"], out=tmp_path)
    assert [(finding.check, finding.path) for finding in result.findings if finding.method == "GET"][:1] == [
        ("missing-auth", "/api/on-call")
    ]
    assert str(tmp_path / "qa-audit.md") in result.artifacts
    with pytest.raises(AssertionError, match=r"missing-auth \(confirmed\) at GET /api/on-call .*on_call.py"):
        assert_clean(result)


@pytest.mark.anyio
async def test_audit_mcp_also_works_inside_an_event_loop(tmp_path):
    result = api_mcp.audit_mcp(command=FAULTY, env={"MENDED": "1"}, include=SOUND_TOOLS, formats=["md"], out=tmp_path)
    assert_clean(result)
    assert (result.coverage.reached, result.health.transport) == (2, "stdio")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api_mcp.audit(SAMPLE_APP, include_write=True), 'Did you mean "includeWrites"'),
        (lambda: api_mcp.audit(SAMPLE_APP, dry_run=True), "no dry run"),
        (lambda: api_mcp.audit_mcp(command="node server.js"), "as a list"),
    ],
)
def test_wrong_arguments_raise(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_assertions_pass_on_what_a_server_does_right(mcp_server):
    server = mcp_server(command=FAULTY, env={"MENDED": "1"})
    assert_result(server.call("wrong_output"), text="3", data={"total": 3})
    assert_refused(server.call("get_note", {"note_id": "x"}), text="No such note")
    assert_resource(server.read("notes://today"), text="Milk", mime_type="text/plain")
    assert_prompt(server.prompt("greet", {"name": "Ada"}, meta={"trace": "t1"}), text="Ada. t1", roles=["user"])
    assert [prompt["name"] for prompt in server.listed("prompts")] == ["greet"]


def test_failed_assertions_say_what_was_asked_and_what_came(mcp_server):
    server = mcp_server(command=FAULTY, env={"SERVICE_KEY": "plum-4471"})
    failures = {
        r'"by": 4.*\nExpected text that contains .twenty..\nGot a result: 25': (assert_result, "divides", {"by": 4}),
        r"Expected a refusal.\nGot an error: integer division": (assert_refused, "divides", {"by": 0}),
        r"(?s)status 3.*key \[redacted\]": (assert_result, "crashes", {"count": -1}),
        r"Got a result: \[left out": (assert_result, "environment", {}),
    }
    for message, (assertion, tool, arguments) in failures.items():
        with pytest.raises(AssertionError, match=message):
            assertion(server.call(tool, arguments), text="twenty")
    with pytest.raises(AssertionError, match="does not fit its schema"):
        assert_result(server.call("wrong_output"))
    with pytest.raises(AssertionError, match="the type text/html"):
        assert_resource(server.read("notes://today"), mime_type="text/html")
    with pytest.raises(AssertionError, match="messages from"):
        assert_prompt(server.prompt("greet", {"name": "Ada"}), roles=["assistant"])
    with pytest.raises(AssertionError, match="array without `items`"):
        assert_free_of(server.tool("untyped_list"), "host-schema")
    with pytest.raises(ValueError, match="no check 'crash'"):
        assert_free_of(server.tool("crashes"), "crash")


def test_the_plugin_loads_nothing_until_asked_and_stops_what_a_failed_test_started(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    (tmp_path / "test_user.py").write_text(
        f"""
import sys

def test_unused():
    assert "pytest_api_mcp" in sys.modules and "api_mcp" not in sys.modules

def test_failing(http_app):
    assert not http_app({[*FAULTY, "--port", str(port)]!r}, {url!r})
""",
        encoding="utf-8",
    )
    ran = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "FAILED test_user.py::test_failing" in ran.stdout
    assert "1 failed, 1 passed" in ran.stdout
    with pytest.raises(httpx.ConnectError):
        httpx.get(url, trust_env=False)
