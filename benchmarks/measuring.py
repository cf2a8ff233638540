"""Times a child process, and prints tables."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

API_MCP = [sys.executable, "-m", "api_mcp"]


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: float = 0


@contextmanager
def measured(command, **options):
    """Yields the process, and its cost, which is filled in once it has ended."""
    cost, started = Cost(), time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, **options) as process:
        yield process, cost
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    cost.seconds = time.perf_counter() - started
    cost.cpu_seconds = usage.ru_utime + usage.ru_stime
    cost.megabytes = usage.ru_maxrss / 1024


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
