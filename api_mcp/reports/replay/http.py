"""The test file of a run against an HTTP API."""

import math
from collections.abc import Iterator
from urllib.parse import urlsplit

from api_mcp.redaction import MASK
from api_mcp.reports.replay.source import INDENT, finding_tests, header, literal, marks
from api_mcp.reports.view import RunView

_NOTES = ["API_MCP_BASE_URL names another server, and API_MCP_PROJECT another place for its source."]
_FIXTURE = """
@pytest.fixture(scope="module")
def api():
    with ApiClient(PROJECT, SETTINGS) as client:
        yield client
"""
_READS_TEST = """
@pytest.mark.parametrize(("caller", "url"), WORKING_READS)
def test_read_still_works(api, caller, url):
    api.assert_served(caller, url)
"""


def blocks(view: RunView) -> Iterator[str]:
    reads = _working_reads(view)
    yield (
        f"{header(view, _NOTES)}\n\nimport os\n\nimport pytest\n\nfrom api_mcp.testing import ApiClient\n\n"
        f'PROJECT = os.environ.get("API_MCP_PROJECT", {literal(view.run.project)})\n'
        f"SETTINGS = {literal(view.run.setup)}\nWORKING_READS = {literal(reads)}"
    )
    yield _FIXTURE
    for finding, name, comment in finding_tests(view):
        arguments = [literal(finding.id), literal(f"{finding.method} {finding.path}")]
        lists = {"roles": finding.roles, "also": finding.also}
        arguments += [f"{key}={literal(items, INDENT)}" for key, items in lists.items() if items]
        yield f"{marks(finding)}def {name}(api):\n{comment}\n{INDENT}api.assert_fixed({', '.join(arguments)})"
    yield _READS_TEST


def _working_reads(view: RunView) -> list[tuple[str, str]]:
    """One for each caller and endpoint. What a finding says should not work is left out, as is all after a write."""
    run = view.run
    disputed = {key for finding in run.findings if finding.roles for key in (f"GET {finding.path}", *finding.also)}
    needs_more = {
        endpoint.key
        for endpoint in run.endpoints
        if any(each.required and each.location in ("header", "cookie") for each in endpoint.parameters)
    }
    worked = [result for result in run.results if result.category == "happy-path" and result.outcome == "passed"]
    writes = (result.exchange for result in run.results if result.method not in ("GET", "HEAD", "OPTIONS"))
    first_write = min(filter(None, writes), default=math.inf) if run.include_writes else math.inf
    prefix = urlsplit(run.base_url).path.rstrip("/")
    reads: dict[tuple[str, str], tuple[str, str]] = {}
    for result in worked:
        exchange, key = view.exchange(result.exchange), f"{result.method} {result.path}"
        if not exchange or exchange.method != "GET" or key in disputed or key in needs_more:
            continue
        if exchange.id < first_write and str(exchange.status).startswith("2"):
            url = urlsplit(exchange.url)
            query = "&".join(pair for pair in url.query.split("&") if MASK not in pair)
            if MASK not in url.path:
                target = url.path.removeprefix(prefix) + (query and f"?{query}")
                reads.setdefault((result.path, result.identity), (result.identity, target))
    return [reads[key] for key in sorted(reads)]
