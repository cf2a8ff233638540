"""Times a child process, and prints tables."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass

API_MCP = [sys.executable, "-m", "api_mcp"]
# A child's peak memory starts at its parent's, so the parent has to be a small process.
STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: float = 0


@contextmanager
def measured(command, **options):
    """Yields the process, and its cost, which is filled in once it has ended."""
    cost = Cost()
    with tempfile.NamedTemporaryFile("r") as figures:
        words = [sys.executable, "-S", "-c", STOPWATCH, figures.name, *map(str, command)]
        with subprocess.Popen(words, stdin=subprocess.PIPE, **options) as process:
            yield process, cost
            process.stdin.close()
            process.wait()
        cost.seconds, cost.cpu_seconds, cost.megabytes = map(float, figures.read().split())


def cost_of(command, *, repeats=1, stdout=subprocess.DEVNULL, **options):
    """The quickest of its runs. Status 1 means findings, for us and for the peer."""
    costs = []
    for _ in range(repeats):
        with measured(command, stdout=stdout, **options) as (process, cost):
            costs.append(cost)
        if process.returncode not in (0, 1):
            raise subprocess.CalledProcessError(process.returncode, command)
    return min(costs, key=lambda cost: cost.seconds)


def print_table(head, rows):
    print()
    for row in (head, ["---"] * len(head), *rows):
        print(
            "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
