"""Where each host keeps its servers and its slash commands, and what goes there."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from api_mcp.errors import InputError
from api_mcp.files import read_file, replace_file, within
from api_mcp.hosts.jsonc import set_value
from api_mcp.prompts import PROMPTS

SERVER_NAME = "api-mcp"
OUR_MARK = "<!-- Written by `api-mcp install`. Remove this line to keep your own edits. -->"
MAX_CONFIG_MEGABYTES = 256

# Without -P, Python would import modules from the working directory, which is the untrusted project.
SERVE = ["-P", "-m", "api_mcp"]
SERVE_WORKSPACE = [*SERVE, "serve", "--project", "${workspaceFolder}"]


@dataclass(frozen=True)
class Registration:
    config: Path
    entry: dict[str, Any]
    key: str = "mcpServers"
    command_file: Path | None = None
    """Its name holds `{name}`."""
    command_head: str = ""
    command_tail: str = ""


def install(host: str, project: Path | None = None) -> list[str]:
    """Registers for the user, or for one project. Returns what was done, a line each."""
    registration = HOSTS[host](project)
    if project:
        for path in filter(None, (registration.config, registration.command_file)):
            within(project, path)
    return [
        _register(registration),
        *(_write_command(registration, name) for name in PROMPTS if registration.command_file),
    ]


def _claude_code(project: Path | None) -> Registration:
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    folder = Path(moved) if moved and not project else (project or Path.home()) / ".claude"
    return Registration(
        config=project / ".mcp.json" if project else Path(moved or Path.home()) / ".claude.json",
        entry={"type": "stdio", "command": sys.executable, "args": SERVE},
        command_file=folder / "commands" / "{name}.md",
        command_head="---\ndescription: {description}\ndisable-model-invocation: true\n---\n",
        command_tail="\n$ARGUMENTS\n",
    )


def _cursor(project: Path | None) -> Registration:
    folder = (project or Path.home()) / ".cursor"
    entry = {"command": sys.executable, "args": SERVE_WORKSPACE}
    return Registration(folder / "mcp.json", entry, command_file=folder / "commands" / "{name}.md")


def _claude_desktop(project: Path | None) -> Registration:
    if project:
        raise InputError("Claude Desktop has no settings per project.", "Leave out --project.")
    # The Microsoft Store build ignores the documented folder.
    local = os.environ.get("LOCALAPPDATA")
    packaged = Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude") if local else iter(())
    folder = next(packaged, _settings_folder("Claude"))
    return Registration(folder / "claude_desktop_config.json", {"command": sys.executable, "args": SERVE})


def _vscode(project: Path | None) -> Registration:
    profile = _settings_folder("Code") / "User"
    return Registration(
        config=(project / ".vscode" if project else profile) / "mcp.json",
        # VS Code will not start a server that names ${workspaceFolder} while no folder is open; roots name it instead.
        entry={"type": "stdio", "command": sys.executable, "args": SERVE_WORKSPACE if project else SERVE},
        key="servers",
        command_file=(project / ".github" if project else profile) / "prompts" / "{name}.prompt.md",
        command_head="---\ndescription: {description}\nagent: agent\n---\n",
    )


HOSTS = {"claude-code": _claude_code, "cursor": _cursor, "claude-desktop": _claude_desktop, "vscode": _vscode}


def _settings_folder(application: str) -> Path:
    return user_config_path(application, appauthor=False, roaming=True)


def _register(registration: Registration) -> str:
    path = registration.config.resolve()  # a config kept among dotfiles stays a link
    content = read_file(path, MAX_CONFIG_MEGABYTES) if path.exists() else b"{}\n"
    try:
        text = content.decode("utf-8-sig")
        # Key by key, so that an `env` block that the user added survives.
        for key, value in reversed(registration.entry.items()):
            text = set_value(text, (registration.key, SERVER_NAME, key), value)
    except ValueError as error:
        raise InputError(
            f"{path} is not a JSON object in UTF-8, so it was left alone.", "Mend it and try again."
        ) from error
    replace_file(path, text.encode())
    return f"Registered {SERVER_NAME} in {registration.config}"


def _write_command(registration: Registration, name: str) -> str:
    assert registration.command_file
    path = registration.command_file.with_name(registration.command_file.name.format(name=name))
    if path.exists() and OUR_MARK.encode() not in read_file(path, MAX_CONFIG_MEGABYTES):
        return f"Kept your own /{name} in {path}"
    prompt = PROMPTS[name]
    head = registration.command_head.format(description=prompt.description)
    replace_file(path, f"{head}{prompt.text}\n{registration.command_tail}\n{OUR_MARK}\n".encode())
    return f"Wrote /{name} to {path}"
