"""One call of a tool, through MCP or the CLI."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from api_mcp.config import BASE_URL_VARIABLE, CONFIG_KEYS, resolve_arguments
from api_mcp.errors import InputError
from api_mcp.model.arguments import Arguments
from api_mcp.model.reading import read_record, refuse_unknown_keys
from api_mcp.store import Store
from api_mcp.tools import TOOLS, Tool
from detectors.walk import is_utf8, name_as_text


def project_folder(path: Path) -> Path:
    with suppress(OSError, ValueError, RuntimeError):
        if (folder := path.expanduser().resolve()).is_dir():
            if not is_utf8(name_as_text(folder)):
                raise InputError(f"The path {folder} is not UTF-8.", "Rename that folder, or audit a copy of it.")
            return folder
    raise InputError(f"There is no folder {path}.", "Give the folder that holds the project's source.")


@dataclass(kw_only=True)
class Call:
    tool: Tool
    project: Path
    given: Mapping[str, Any]
    """The arguments that the user gave, by their camelCase names."""
    out: Path | None = None
    commands: Mapping[str, str] = field(default_factory=dict)
    """What only the user's own flags may give, by its name in `Settings`: shell commands, and a policy anywhere."""

    def __post_init__(self) -> None:
        self.project = project_folder(self.project)
        self.given = {key: value for key, value in self.given.items() if value not in (None, "")}
        refuse_unknown_keys(self.given, (*self.tool.keys, "projectPath"), f"The call of {self.tool.name}")
        read_record(self.given, Arguments, "The call")
        if "baseUrl" in self.tool.keys and os.environ.get(BASE_URL_VARIABLE):
            self.given = {"baseUrl": os.environ[BASE_URL_VARIABLE], **self.given}

    @cached_property
    def store(self) -> Store:
        return Store(self.project, self.out and self.out.expanduser().absolute(), self.tool.section)

    @cached_property
    def arguments(self) -> Arguments:
        """What was given, over what the config says."""
        if not set(self.tool.keys) & set(CONFIG_KEYS):
            return read_record(self.given, Arguments, "The call")
        arguments = resolve_arguments(self.project, self.given, self.tool.config_keys or self.tool.keys)
        if "reset" in self.commands and not arguments.disposable:
            raise InputError("--reset was given without --disposable.", "Add --disposable, or leave it out.")
        return msgspec.structs.replace(arguments, **self.commands)


def audit_call(call: Call) -> Call:
    """The CLI and the Python API have one `audit`, which reports by role if the call or the config gives roles."""
    return call if call.arguments.roles else replace(call, tool=TOOLS["full_audit"])
