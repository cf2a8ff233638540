"""Runs the sample app for `api-mcp demo`."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from api_mcp.errors import TargetError
from api_mcp.launcher import started_process

_IN_WHEEL = Path(__file__).with_name("sample-app")
SAMPLE_APP = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[1] / "examples" / "sample-app"


@contextmanager
def running_sample_app() -> Iterator[str]:
    """Yields its base URL, on a free loopback port."""
    command = [sys.executable, str(SAMPLE_APP / "serve.py"), "--port", "0"]
    with started_process(command, subprocess.PIPE) as process:
        assert process.stdout
        url = next((line.decode().strip() for line in process.stdout if line.startswith(b"http://")), None)
        if url is None:
            raise TargetError("The sample app did not start.", f"Run `{subprocess.list2cmdline(command)}` to see why.")
        yield url
