"""The CPU that a request costs us, a bare httpx loop and Schemathesis, against one generated API."""

import asyncio
import tempfile
import time

import httpx

from api_mcp.cases.plan import make_plan
from api_mcp.engine import Job, execute
from api_mcp.model.run import Run
from api_mcp.tools import TOOLS
from api_mcp.workflows.call import Call
from benchmarks import generated_api
from benchmarks.measuring import API_MCP, cost_of, print_table
from detectors.scan import scan

ENDPOINTS = 500
PEER_ENDPOINTS = 50
AUTHORIZATION = f"Bearer {generated_api.token_of('admin')}"


def cost_per_request(work, schemathesis):
    project = generated_api.write_source(work / f"generated-{ENDPOINTS}", ENDPOINTS)
    with generated_api.served() as url:
        ours = min((_ours(project, url) for _ in range(3)), key=lambda pair: pair[1])
        senders = {
            "bare httpx loop": min((asyncio.run(_bare(url, ours[0])) for _ in range(3)), key=lambda pair: pair[1]),
            "api-mcp: logins, binding, checks and redaction": ours,
        }
        if schemathesis:
            senders["Schemathesis"] = _peer(schemathesis, work, url)
    each = {name: seconds / requests for name, (requests, seconds) in senders.items()}
    rows = [
        (name, senders[name][0], round(cost * 1e6), round(1 / cost), cost / each["bare httpx loop"])
        for name, cost in each.items()
    ]
    print_table(("Sender", "Requests", "CPU µs each", "Per CPU second", "Ratio to the bare loop"), rows)


def _ours(project, url):
    inventory = scan(project)
    settings = Call(tool=TOOLS["qa_audit"], project=project, given={"baseUrl": url}).arguments
    job = Job(
        project=project, inventory=inventory, settings=settings, run=Run(id="benchmark"), plan=make_plan(inventory)
    )
    started = time.process_time()
    run = asyncio.run(execute(job))
    return run.coverage.requests, time.process_time() - started


async def _bare(url, requests):
    async with httpx.AsyncClient(trust_env=False, headers={"Authorization": AUTHORIZATION}) as client:
        started = time.process_time()
        for number in range(requests):
            await client.get(f"{url}/kind{number % 100}s/1")
        return requests, time.process_time() - started


def _peer(schemathesis, work, url):
    project = generated_api.write_source(work / f"generated-{PEER_ENDPOINTS}", PEER_ENDPOINTS)
    cost_of([*API_MCP, "openapi", project])
    command = [schemathesis, "run", project / ".api-mcp" / "openapi.json", "--url", url, "--max-examples", "20"]
    command += ["-H", f"Authorization: {AUTHORIZATION}", "--continue-on-failure", "--no-shrink"]
    with tempfile.TemporaryDirectory() as folder:
        before = httpx.get(f"{url}/count", trust_env=False).json()
        cost = cost_of(command, cwd=folder)
    return httpx.get(f"{url}/count", trust_env=False).json() - before, cost.cpu_seconds
