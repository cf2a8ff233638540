import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api_mcp.hosts.jsonc import set_value
from tests.support.cli import run_cli


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for variable in ("XDG_CONFIG_HOME", "WIN_PD_OVERRIDE_APPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "settings"))
    monkeypatch.delenv("LOCALAPPDATA", raising=False)
    return tmp_path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("host", "config", "key", "commands"),
    [
        ("claude-code", ".claude.json", "mcpServers", ".claude/commands/{}.md"),
        ("cursor", ".cursor/mcp.json", "mcpServers", ".cursor/commands/{}.md"),
        ("claude-desktop", "settings/Claude/claude_desktop_config.json", "mcpServers", None),
        ("vscode", "settings/Code/User/mcp.json", "servers", "settings/Code/User/prompts/{}.prompt.md"),
    ],
)
def test_install_keeps_the_rest_and_is_safe_to_repeat(home, host, config, key, commands):
    path = home / config
    path.parent.mkdir(parents=True, exist_ok=True)
    theirs = {"theme": "тёмная", key: {"other": {"command": "x"}, "api-mcp": {"command": "old", "env": {"A": "1"}}}}
    path.write_text(json.dumps(theirs, indent=2), encoding="utf-8-sig")
    path.chmod(0o600)
    mode = path.stat().st_mode

    assert run_cli("install", host).status == 0
    first = contents(home)
    assert run_cli("install", host).status == 0

    assert contents(home) == first
    assert set(first) == {config, *(commands.format(name) for name in ("qa-audit", "scan") if commands)}
    saved = json.loads(first[config])
    assert (saved["theme"], saved[key]["other"]) == ("тёмная", {"command": "x"})
    ours = saved[key]["api-mcp"]
    assert (ours["command"], ours["args"][:3], ours["env"]) == (sys.executable, ["-P", "-m", "api_mcp"], {"A": "1"})
    assert path.stat().st_mode == mode


def test_a_project_install_keeps_comments_and_the_users_own_command(home):
    config, own = home / ".vscode" / "mcp.json", home / ".github" / "prompts" / "scan.prompt.md"
    for path, content in ((config, b'// ours\r\n{\r\n  "inputs": [], // none\r\n}\r\n'), (own, b"Scan for viruses.")):
        path.parent.mkdir(parents=True)
        path.write_bytes(content)

    assert "Kept your own /scan" in run_cli("install", "vscode", "--project", home).out

    assert config.read_bytes().startswith(b"// ours\r\n{\r\n")
    assert config.read_bytes().endswith(b'  "inputs": [], // none\r\n}\r\n')
    assert b"${workspaceFolder}" in config.read_bytes()
    assert own.read_bytes() == b"Scan for viruses."


def test_claude_code_commands_take_arguments_and_only_a_person_runs_them(home):
    run_cli("install", "claude-code", "--project", home)
    command = (home / ".claude" / "commands" / "qa-audit.md").read_text(encoding="utf-8")
    assert "disable-model-invocation: true" in command
    assert "$ARGUMENTS" in command
    assert "api-mcp" in json.loads((home / ".mcp.json").read_bytes())["mcpServers"]


def test_the_store_build_of_claude_desktop_is_found(home, monkeypatch):
    folder = home / "Packages" / "Claude_abc" / "LocalCache" / "Roaming" / "Claude"
    folder.mkdir(parents=True)
    monkeypatch.setenv("LOCALAPPDATA", str(home))
    run_cli("install", "claude-desktop")
    assert (folder / "claude_desktop_config.json").exists()
    assert "Leave out --project" in run_cli("install", "claude-desktop", "--project", home).err


@pytest.mark.parametrize("content", [b'{"mcpServers": {', b"[]", b"\xff\xfe{\x00}\x00"])
def test_a_config_that_cannot_be_read_is_left_alone(home, content):
    (home / ".claude.json").write_bytes(content)
    printed = run_cli("install", "claude-code")
    assert (printed.status, contents(home)) == (2, {".claude.json": content})
    assert "left alone" in printed.err


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.dictionaries(st.text(max_size=4), json_values, max_size=4), json_values, st.sampled_from([None, 2]))
def test_setting_a_value_changes_nothing_else(document, value, indent):
    edited = set_value(json.dumps(document, indent=indent, ensure_ascii=False), ["servers", "ours"], value)
    assert json.loads(edited) == document | {"servers": {"ours": value}}
