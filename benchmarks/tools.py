"""The time and peak memory of every tool through both doors, and the server's start-up."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

from benchmarks import generated_api
from benchmarks.measuring import API_MCP, cost_of, measured, print_table

SIZES = (25, 500, 5000)
STARTS = 15
BARE_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare")
@server.tool()
def add(a: int, b: int) -> int:
    return a + b
server.run()
"""
# In this order, each finds the files that it needs. A tool that sends requests is also given the base URL.
COMMANDS = {
    "scan_endpoints": ["scan"],
    "detect_openapi": ["openapi", "--detect"],
    "detect_base_url": ["base-url"],
    "generate_openapi": ["openapi"],
    "generate_tests": ["generate"],
    "login": ["login", "--base-url"],
    "run_tests": ["run", "--base-url"],
    "full_audit": None,  # the CLI's `audit` is `qa_audit` when there are roles
    "qa_audit": ["audit", "--base-url"],
    "export_report": ["report"],
    "get_run": None,
}
NEED_BASE_URL = ("login", "run_tests", "full_audit", "qa_audit")


@contextmanager
def mcp_session(command):
    """Speaks the protocol by hand, so that no client's own cost is measured."""
    with measured(command, stdout=subprocess.PIPE, text=True) as (process, cost):

        def send(message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        def request(method, **params):
            send({"id": 1, "method": method, "params": params})
            return json.loads(process.stdout.readline())["result"]

        request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "b", "version": "1"})
        send({"method": "notifications/initialized"})
        yield request, cost


def start_up():
    servers = {"bare one-tool server": [sys.executable, "-c", BARE_SERVER], "api-mcp": API_MCP}
    rounds = [[_seconds_to_list_tools(command) for command in servers.values()] for _ in range(STARTS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    rows = [(name, median, median / medians[0]) for name, median in zip(servers, medians, strict=True)]
    print_table(("Server", "Seconds to `tools/list`", "Ratio"), rows)


def every_tool(work):
    costs = {}
    with generated_api.served() as url:
        for size in SIZES:
            project = generated_api.write_source(work / f"generated-{size}", size)
            shutil.rmtree(project / ".api-mcp", ignore_errors=True)
            for tool, words in COMMANDS.items():
                costs.setdefault((tool, "MCP"), []).append(_through_mcp(tool, project, url))
                if words:
                    command = [*API_MCP, *words, *([url] if tool in NEED_BASE_URL else []), project, "--json"]
                    costs.setdefault((tool, "CLI"), []).append(cost_of(command))
    rows = [
        (f"`{tool}`", door, *(f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in by_size), _growth(by_size))
        for (tool, door), by_size in costs.items()
    ]
    print_table(("Tool", "Door", *(f"{size:,} endpoints" for size in SIZES), "Time for ten times the endpoints"), rows)


def _growth(by_size):
    return f"{by_size[-1].seconds / by_size[-2].seconds:.1f}×"


def _seconds_to_list_tools(command):
    started = time.perf_counter()
    with mcp_session(command) as (request, _):
        request("tools/list")
        return time.perf_counter() - started


def _through_mcp(tool, project, url):
    """From the call to its final answer, in a new server."""
    arguments = {"projectPath": str(project)} | ({"baseUrl": url} if tool in NEED_BASE_URL else {})
    with mcp_session(API_MCP) as (request, cost):
        started = time.perf_counter()
        result = request("tools/call", name=tool, arguments=arguments)["structuredContent"]
        while result.get("status") == "running":
            result = request("tools/call", name="get_run", arguments={"runId": result["runId"]})["structuredContent"]
        seconds = time.perf_counter() - started
    assert not result.get("problems"), result
    cost.seconds = seconds
    return cost
