import json
from pathlib import Path

import jsonschema_rs
import pytest

from api_mcp.errors import InputError
from api_mcp.tools import TOOLS
from api_mcp.workflows.call import Call
from api_mcp.workflows.init import config_schema
from tests.support.cli import run_cli

EXAMPLE = Path(__file__).parents[2] / "api-mcp.config.example.json"


def arguments(folder, config, tool="qa_audit", **given):
    content = config if isinstance(config, bytes) else json.dumps(config).encode()
    (folder / "api-mcp.config.json").write_bytes(content)
    return Call(tool=TOOLS[tool], project=folder, given=given).arguments


def test_the_example_loads_and_fits_the_schema(tmp_path, monkeypatch):
    monkeypatch.setenv("ADMIN_PASSWORD", 'a"b\\1')
    monkeypatch.setenv("CUSTOMER_PASSWORD", "c")
    assert [role.password for role in arguments(tmp_path, EXAMPLE.read_bytes()).roles] == ['a"b\\1', "c", "c"]
    assert jsonschema_rs.is_valid(config_schema(), json.loads(EXAMPLE.read_bytes()))


def test_the_call_wins_over_the_environment_which_wins_over_the_file(tmp_path, monkeypatch):
    config = {"baseUrl": "http://localhost:1", "timeoutMs": 5}
    assert arguments(tmp_path, config).base_url == "http://localhost:1"
    monkeypatch.setenv("API_MCP_BASE_URL", "http://localhost:2")
    assert arguments(tmp_path, config).base_url == "http://localhost:2"
    called = arguments(tmp_path, config, baseUrl="http://localhost:3")
    assert (called.base_url, called.timeout_ms) == ("http://localhost:3", 5)


def test_a_variable_is_needed_only_where_it_is_used(tmp_path):
    config = {"bearerToken": "${UNSET_TOKEN}"}
    assert arguments(tmp_path, config, "generate_tests").bearer_token == ""
    assert arguments(tmp_path, config, roles=[{"role": "a", "token": "t"}]).bearer_token == ""
    assert arguments(tmp_path, {"roles": [{"role": "a", "token": "${UNSET}"}]}, bearerToken="t").roles == []
    with pytest.raises(InputError, match="UNSET_TOKEN, which is not set"):
        arguments(tmp_path, config)


def test_a_variable_that_the_host_left_unexpanded_counts_as_unset(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "${TOKEN}")
    with pytest.raises(InputError, match="not set"):
        arguments(tmp_path, {"bearerToken": "${TOKEN}"})


def test_a_doubled_dollar_is_literal(tmp_path):
    assert arguments(tmp_path, {"bearerToken": "pa$${ss}"}).bearer_token == "pa${ss}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_by_any_editor_gives_the_same_settings(tmp_path, encoding):
    text = '{\r\n\t"sampleValues": {"city": "Київ"}\r\n}\r\n'
    assert arguments(tmp_path, text.encode(encoding)).sample_values == {"city": "Київ"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"base_url": "x"}, 'Did you mean "baseUrl"?'),
        ({"login": {"tokenForm": "x"}}, 'Did you mean "tokenFrom"?'),
        ({"zzz": 1}, "Use one of: baseUrl"),
        ({"includeWrites": True}, "only a call can switch on"),
        ({"timeoutMs": "soon"}, "Expected int, got str at timeoutMs"),
        ({"roles": [{"email": "a@example.test"}]}, "missing required field role at roles[0]"),
        ({"formatVersion": 2}, "Upgrade api-mcp"),
        ({"caBundle": "../outside.pem"}, "leads outside"),
        ([], "does not hold a JSON object"),
        (b'{\n"timeoutMs": 5,\n}', "line 3, column 1"),
        (b'{"spec": "\xe9"}', "UTF-8"),
        pytest.param(b"[" * 100_000, "cannot be read as JSON", id="deep"),
        pytest.param(b" " * 9 * 2**20, "at most 8 MB", id="huge"),
    ],
)
def test_a_broken_config_names_its_fault(tmp_path, config, message):
    with pytest.raises(InputError) as refused:
        arguments(tmp_path, config)
    assert message in str(refused.value)


def test_init_writes_a_config_that_works(sample_project, sample_url, monkeypatch):
    path = sample_project / "api-mcp.config.json"
    logins = {role["role"]: role for role in json.loads(path.read_bytes())["roles"]}
    assert "already there" in run_cli("init", sample_project).err
    path.unlink()

    assert "API_MCP_ADMIN_PASSWORD" in run_cli("init", sample_project).out

    config = json.loads(path.read_bytes())
    assert jsonschema_rs.is_valid(json.loads((sample_project / config["$schema"]).read_bytes()), config)
    assert config["baseUrl"].startswith(("http://127.0.0.1:8077", "http://localhost:8077"))
    assert config["login"] == {"url": "/api/auth/login"}
    assert [role["role"] for role in config["roles"]] == ["admin", "agent", "user"]
    for name, role in {"ADMIN": "admin", "AGENT": "agent", "USER": "customer"}.items():
        monkeypatch.setenv(f"API_MCP_{name}_USER", logins[role]["email"])
        monkeypatch.setenv(f"API_MCP_{name}_PASSWORD", logins[role]["password"])
    assert "Logged in as 3 of 3" in run_cli("login", sample_project, "--base-url", sample_url).out
