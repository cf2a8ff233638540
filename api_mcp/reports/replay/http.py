"""The test file of a run against an HTTP API."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from api_mcp.model.run import Run
from api_mcp.model.settings import Settings
from api_mcp.paths import path_values
from api_mcp.redaction import MASK
from api_mcp.reports.replay.source import INDENT, finding_tests, header, literal, marks
from api_mcp.reports.view import RunView
from api_mcp.runner.gate import Gate
from api_mcp.runner.messages import READS
from detectors.model import Endpoint, Inventory

_ACCESS_CHECKS = ("missing-auth", "role-bypass", "object-access")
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
    """One for each caller and endpoint."""
    run = view.run
    unfit = _unfit_endpoints(run)
    written = _written_values(run)
    reads: dict[tuple[str, str], tuple[str, str]] = {}
    for result in run.results:
        exchange = view.exchange(result.exchange)
        worked = result.category == "happy-path" and result.outcome == "passed"
        if not (worked and exchange) or f"{result.method} {result.path}" in unfit:
            continue
        url = _relative(exchange.url, run.base_url)
        ids = (path_values(result.path, url.partition("?")[0]) or {}).values()
        if exchange.method == "GET" and exchange.status == 200 and MASK not in url and written.isdisjoint(ids):
            reads.setdefault((result.path, result.identity), (result.identity, url))
    return [reads[key] for key in sorted(reads)]


def _written_values(run: Run) -> set[str]:
    """Every word of the writes and their answers. Among them are the IDs of what the run made, and has removed."""
    writes = (each for each in run.exchanges if each.method not in READS and run.include_writes)
    texts = (f"{each.url} {each.response_headers.get('location')} {each.response_body}" for each in writes)
    return {word for text in texts for word in re.split(r'["\s/,:{}\[\]]+', text)}


def _unfit_endpoints(run: Run) -> set[str]:
    """Those that a fix will close to someone, that have a side effect, or that a URL alone does not satisfy."""
    exposed = [finding for finding in run.findings if finding.check in _ACCESS_CHECKS]
    gate = Gate(Inventory(endpoints=run.endpoints), Settings())
    unfit = {key for finding in exposed for key in (f"GET {finding.path}", *finding.also)}
    return unfit | {each.key for each in run.endpoints if gate.forbids(each) or _needs_more_than_a_url(each)}


def _needs_more_than_a_url(endpoint: Endpoint) -> bool:
    return any(each.required and each.location in ("header", "cookie") for each in endpoint.parameters)


def _relative(url: str, base_url: str) -> str:
    """Without a credential in its query, which the client adds again."""
    parts = urlsplit(url)
    query = "&".join(pair for pair in parts.query.split("&") if MASK not in pair)
    return parts.path.removeprefix(urlsplit(base_url).path.rstrip("/")) + (query and f"?{query}")
