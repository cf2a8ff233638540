"""The command-line door: flags in, one workflow called, the result printed."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import click
import msgspec

from api_mcp import __version__
from api_mcp.cli import call, commands, mcp, policy, setup
from api_mcp.cli.common import examples
from api_mcp.cli.output import print_error, print_json
from api_mcp.errors import AuditError
from api_mcp.model.results import RunResult, ScanResult
from api_mcp.reports.text import printable, with_flags

COULD_NOT_DO_THE_JOB = 2
OBJECTS_BETWEEN_COLLECTIONS = 50_000


@click.group(
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples(
        "api-mcp demo",
        "api-mcp scan ./shop",
        "api-mcp audit ./shop --base-url http://localhost:8000 --role admin=ada:PASSWORD --role clerk=bo:PASSWORD",
        "api-mcp install claude-code",
    ),
)
@click.version_option(__version__, prog_name="api-mcp", message="%(prog)s %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Audit an HTTP API from its source code and one login per role. With no command, serve MCP over stdio.

    Exit status: 0 clean; 1 confirmed findings; 2 could not do the whole job.
    """
    if context.invoked_subcommand is None:
        context.invoke(setup.serve)


for command in (*commands.COMMANDS, call.call, policy.policy, mcp.mcp, *setup.COMMANDS):
    cli.add_command(command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        _collect_less_garbage(is_scan=words[:1] == ["scan"])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows takes only the local code page
    try:
        sys.exit(cli.main(words, prog_name="api-mcp", standalone_mode=False) or 0)
    except AuditError as error:
        _fail(f"{error.cause} {with_flags(error.remedy)}", words)
    except click.UsageError as error:
        command_path = error.ctx.command_path if error.ctx else "api-mcp"
        _fail(f"{error.format_message()} See `{command_path} --help`.", words)
    except click.Abort:
        _fail("Interrupted.", words)
    except Exception as error:
        # Python would exit with 1, which a CI job would read as findings.
        sys.excepthook(type(error), error, error.__traceback__)
        _fail(f"api-mcp failed with {type(error).__name__}, a fault of its own. Please report the trace above.", words)


def _collect_less_garbage(*, is_scan: bool) -> None:
    """A run keeps most of what it makes, and a scan's process ends at once. Collecting took a tenth of either."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if is_scan:
        gc.disable()
        atexit.register(gc.freeze)


def _fail(message: str, words: list[str]) -> NoReturn:
    print_error(message)
    if "--json" in words:
        message = printable(message)
        empty = ScanResult(summary=message) if words[0] == "scan" else RunResult(summary=message, problems=[message])
        print_json(msgspec.to_builtins(empty) | {"error": message, "exitStatus": COULD_NOT_DO_THE_JOB})
    sys.exit(COULD_NOT_DO_THE_JOB)
