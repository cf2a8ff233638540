"""Whole runs: the sample app, and runs that are cancelled, replayed or lose their server."""

import asyncio
import copy

import msgspec
import pytest

from api_mcp.engine import Target, execute, sign_in
from api_mcp.model.plan import Plan
from api_mcp.model.settings import Role, Settings
from detectors.scan import scan
from tests.support.audits import Notes, job_for, run_against, run_at, served, unreached
from tests.support.servers import SAMPLE_APP, sample_app, sample_roles, serve_asgi

ROLES = msgspec.convert(sample_roles(), list[Role])


def stored(app):
    return {name: value for name, value in vars(app.state.database).items() if isinstance(value, dict | list)}


@pytest.mark.parametrize("folder", ["helpdesk", "mobile"])
def test_the_sample_app_is_reached_from_its_server_or_its_dart_client_alone_and_left_as_it_was(folder):
    app = sample_app()
    before = copy.deepcopy(stored(app))
    with serve_asgi(app) as url:
        run = run_at(url, scan(SAMPLE_APP / folder), roles=ROLES, include_writes=True, include_destructive=True)
    assert (unreached(run), run.problems, run.leftovers) == ({}, [], [])
    assert stored(app) == before


def test_with_writes_the_whole_sample_app_is_reached_but_for_what_is_destructive():
    with serve_asgi(sample_app()) as url:
        run = run_at(url, scan(SAMPLE_APP), roles=ROLES, include_writes=True)
    assert [key for key, entry in unreached(run).items() if "includeDestructive" not in entry.remedy] == []
    assert [key for key in unreached(run) if "/articles" in key] == []


def test_signing_in_reports_each_login(sample_url):
    roles = [ROLES[0], Role(role="guest", email="nobody@example.test", password="wrong-4471")]
    settings = Settings(base_url=sample_url, roles=roles)
    reports = asyncio.run(sign_in(Target(project=SAMPLE_APP, inventory=scan(SAMPLE_APP), settings=settings)))
    assert [report.ok for report in reports] == [True, False]


@pytest.mark.anyio
async def test_a_cancel_during_a_creation_still_removes_the_object():
    api, loop, stop = Notes(), asyncio.get_running_loop(), asyncio.Event()

    def cancel_then_answer(row):
        loop.call_soon_threadsafe(stop.set)
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0.05), loop).result()
        return 201, row

    api.answer_creation = cancel_then_answer
    with served(api) as mock:
        job = job_for(mock.url, Notes.ROUTES, include_writes=True, job={"stop": stop})
        run = await execute(job)
    assert (run.status, api.rows, run.leftovers) == ("cancelled", api.original, [])
    assert {result.case_id for result in run.results} == {case.id for case in job.plan.cases}
    assert unreached(run)["PUT /notes/{id}"].reason == "The run was cancelled first."


def test_a_server_that_dies_gives_a_partial_run_and_a_problem():
    pages_served = []

    def handle(request):
        if len(pages_served) >= 5:
            return None
        if "/page" not in request.path:
            return 404, {}
        pages_served.append(request)
        return 200, [1]

    run, _ = run_against(handle, [f"GET /page{number}" for number in range(30)])
    assert "stopped answering" in run.problems[0]
    assert 0 < run.coverage.reached < 30


def test_too_little_reach_is_a_problem():
    replies = {"GET /ping": (200, [1])} | {f"GET /page{number}": (400, {}) for number in range(4)}
    assert "Only 1 of the 5" in run_against(replies, list(replies))[0].problems[0]
    assert run_against(replies, list(replies), min_reached=0.2)[0].problems == []


def test_an_endpoint_that_was_taken_out_of_the_plan_is_sent_nothing():
    with served(Notes()) as mock:
        job = job_for(mock.url, Notes.ROUTES, include_writes=True)
        job.plan = Plan(cases=[case for case in job.plan.cases if case.method != "POST"])
        run = asyncio.run(execute(job))
    assert "POST /notes" not in mock.keys
    assert unreached(run)["POST /notes"].reason == "The plan has no case for it."


def test_what_the_served_spec_adds_is_tested_too():
    limit = {"name": "limit", "in": "query", "schema": {"type": "integer"}}
    paths = {"/notes": {"get": {"parameters": [limit]}}, "/extra": {"get": {}}}
    replies = {
        "GET /openapi.json": (200, {"openapi": "3.0.0", "paths": paths}),
        "GET /notes": (200, [1]),
        "GET /extra": (200, [1]),
    }
    run, mock = run_against(replies, ["GET /notes"])
    assert run.coverage.reached == 2
    assert any("limit" in request.query for request in mock.requests)


def test_a_replay_sends_only_what_the_finding_needs_and_sees_a_fix():
    api = Notes()
    api.other = lambda request: (500 if request.path.startswith("/notes/") else 404, {})
    routes = ["GET /notes", "GET /notes/{id}", *(f"GET /far/away{number}" for number in range(9))]
    with served(api) as mock:
        (finding,) = run_at(mock.url, routes).findings
        still_there = run_at(mock.url, routes, job={"finding": finding})
        del api.other
        fixed = run_at(mock.url, routes, job={"finding": finding})
    assert ([each.id for each in still_there.findings], [each.id for each in fixed.fixed]) == ([finding.id],) * 2
    assert {result.path for result in fixed.results} == {"/notes/{id}"}


def test_progress_names_each_stage():
    stages = []
    run_against(
        Notes(), Notes.ROUTES, job={"progress": lambda stage, done, total: stages.append((stage, done <= total))}
    )
    assert {("reaching endpoints", True), ("testing reads", True), ("judging", True)} <= set(stages)
