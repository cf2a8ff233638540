"""The commands that set things up, and that no tool call can run."""

from pathlib import Path

import click

from api_mcp.cli.common import examples, finish, json_option, perform, project_argument
from api_mcp.model.results import ToolResult
from api_mcp.tools import TOOLS
from api_mcp.workflows.call import Call, project_folder

HOST_NAMES = ("claude-code", "cursor", "claude-desktop", "vscode")


@click.command(epilog=examples("api-mcp serve --project ./shop"))
@click.option("--project", metavar="DIR", help="The project for calls that name none.")
def serve(project: str | None) -> None:
    """Serve MCP over stdio, as `api-mcp` alone does."""
    from api_mcp.server.app import serve

    serve(project)


@click.command(epilog=examples("api-mcp demo --out /tmp/demo"))
@click.option(
    "--out", type=click.Path(path_type=Path), default="api-mcp-demo", show_default=True, help="Where files go."
)
@json_option
def demo(out: Path, as_json: bool) -> None:
    """Start the sample app, audit it and stop it."""
    from api_mcp.demo import SAMPLE_APP, running_sample_app

    with running_sample_app() as url:
        result = perform(Call(tool=TOOLS["qa_audit"], project=SAMPLE_APP, given={"baseUrl": url}, out=out))
    if result.exit_status == 1:
        result.exit_status = 0  # its faults are planted
    finish(result, as_json)


@click.command(epilog=examples("api-mcp init ./shop"))
@project_argument
@json_option
def init(project: Path, as_json: bool) -> None:
    """Write a config, filled in with what the source shows."""
    from api_mcp.workflows.init import write_config

    finish(write_config(project_folder(project)), as_json)


@click.command(epilog=examples("api-mcp install claude-code", "api-mcp install cursor --project ."))
@click.argument("host", type=click.Choice(HOST_NAMES))
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Register for this project only, rather than for the user.",
)
def install(host: str, project: Path | None) -> None:
    """Register the server and its slash commands with an MCP host."""
    from api_mcp.hosts.install import install

    click.echo("\n".join([*install(host, project), "Restart the host to load it."]))


@click.command(epilog=examples("api-mcp trust https://staging.example.test ./shop"))
@click.argument("url")
@project_argument
def trust(url: str, project: Path) -> None:
    """Let this project's files name a host other than loopback."""
    from api_mcp.trust import trust

    folder = project_folder(project)
    finish(ToolResult(summary=f"{trust(folder, url)} is now trusted for {folder}."), as_json=False)


COMMANDS = (serve, demo, init, install, trust)
