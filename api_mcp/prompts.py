"""The two prompts: served over MCP, and written as slash commands by `api-mcp install`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Prompt:
    description: str
    text: str
    argument: str = ""
    """Hosts split prompt arguments on spaces, so there is at most one, of one word."""


PROMPTS = {
    "qa-audit": Prompt(
        "Audit this project's running API, read-only, as each role.",
        "Audit this project's HTTP API with the api-mcp tools.\n\n"
        "1. Unless api-mcp.config.json or this message gives them, ask me for the API's base URL (offer the best "
        "candidate of `detect_base_url`) and for one login per role. A password may be given as the name of an "
        "environment variable. A second user of one role lets ownership be checked too. Never guess either.\n"
        "2. Call `qa_audit` with this project's folder, the base URL and the roles. Leave includeWrites off.\n"
        "3. While the status is `running`, call `get_run` with the runId.\n"
        "4. Tell me the verdict, each finding with its file:line, what was not tested and why, and where the reports "
        "are. Where an endpoint was not reached, read its handler and offer sampleValues that would reach it.",
        argument="baseUrl",
    ),
    "scan": Prompt(
        "List this project's endpoints and sum them up.",
        "Call api-mcp's `scan_endpoints` on this project's folder. Sum up what it found: the apps and frameworks, "
        "the endpoints by resource, which of them have no guard in sight, and anything that could not be read. "
        "Say where the report is.",
    ),
}
