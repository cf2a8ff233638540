"""Replays an audit's reads and findings against an HTTP API. It sends through the runner, so the safety rules hold."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs

from anyio.from_thread import start_blocking_portal

from api_mcp.cases.plan import make_plan, testable, validate_cases
from api_mcp.checks.catalogue import KINDS
from api_mcp.config import BASE_URL_VARIABLE, CREDENTIAL_KEYS, expand
from api_mcp.engine import Job, connect_to, execute
from api_mcp.model.plan import Plan
from api_mcp.model.run import Finding, Run
from api_mcp.paths import PathIndex, path_values
from api_mcp.runner.messages import Request
from api_mcp.runner.session import Session
from api_mcp.store import new_run_id
from api_mcp.tools import TOOLS
from api_mcp.workflows.call import Call
from api_mcp.workflows.live import target_of
from api_mcp.workflows.specs import callers_cases, with_specs
from detectors.model import Endpoint
from detectors.scan import scan

__tracebackhide__ = True


class ApiClient:
    """Use as `with ApiClient(project, settings)`. The settings are a tool's arguments, and may hold `${VARIABLE}`s."""

    def __init__(self, project: str | os.PathLike[str], settings: Mapping[str, Any]) -> None:
        given = {key: value if key in CREDENTIAL_KEYS else expand(value, key) for key, value in settings.items()}
        if base_url := os.environ.get(BASE_URL_VARIABLE):
            given["baseUrl"] = base_url
        self._call = Call(tool=TOOLS["run_tests"], project=Path(project), given=given)
        self._target = target_of(self._call, with_specs(self._call, scan(self._call.project)))
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._portal = self._stack.enter_context(start_blocking_portal())
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def assert_served(self, caller: str, url: str) -> None:
        """A GET of a path, with its query, gives the caller data."""
        session = self._session
        callers = {identity.name: identity for identity in (session.anonymous, *session.identities)}
        if caller not in callers:
            details = [login.detail for login in session.logins if login.identity == caller]
            raise AssertionError(details[0] if details else f"The settings hold no login for {caller}.")
        path, _, query = url.partition("?")
        endpoint = next(iter(self._reads.match(path)), Endpoint(method="GET", path=path))
        request = Request(endpoint, path_values(endpoint.path, path) or {}, parse_qs(query, keep_blank_values=True))
        answer = self._portal.call(session.send, request, callers[caller])
        if not answer.served:
            said = session.redactor.scrub_data(f"{answer.status or ''} {answer.reason} {answer.text}")
            raise AssertionError(f"GET {url} as {caller} was not served ({answer.meaning}): {said[:1000]}")

    def assert_fixed(self, finding_id: str, endpoint: str, roles: Sequence[str] = (), also: Sequence[str] = ()) -> None:
        """Runs the finding's check again, with fresh IDs and with objects of its own for any write."""
        finding = _finding(finding_id, endpoint, roles, also)
        run = Run(id=new_run_id(), project=str(self._call.project), replayed=finding_id)
        run = self._portal.call(execute, Job(**vars(self._target), run=run, plan=self._plan, finding=finding))
        if run.findings:
            found = run.findings[0]
            raise AssertionError(f"Still there: {found.title}.\n{found.expected}\n{found.observed}\n{found.repro}")
        if not run.fixed:
            raise AssertionError("\n".join(["Not known to be fixed.", *run.problems]))

    @cached_property
    def _session(self) -> Session:
        return self._stack.enter_context(self._portal.wrap_async_context_manager(connect_to(self._target)))

    @cached_property
    def _reads(self) -> PathIndex[Endpoint]:
        return PathIndex((each.path, each) for each in testable(self._session.inventory) if each.method == "GET")

    @cached_property
    def _plan(self) -> Plan:
        inventory = self._target.inventory
        saved, _ = validate_cases(make_plan(inventory, self._call.store.load_plan()).cases, inventory)
        return Plan(cases=[*saved, *callers_cases(self._call, inventory)])


def _finding(finding_id: str, endpoint: str, roles: Sequence[str], also: Sequence[str]) -> Finding:
    """As much of it as a replay looks at."""
    check = finding_id.rpartition("-")[0]
    method, _, path = endpoint.partition(" ")
    kind = KINDS[check]
    return Finding(
        id=finding_id,
        check=check,
        severity=kind.severity,
        confidence="confirmed",
        method=method,
        path=path,
        also=list(also),
        roles=list(roles),
        title=finding_id,
        classification=kind.classification,
        expected="",
        observed="",
        fix=kind.fix,
    )
