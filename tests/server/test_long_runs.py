"""Runs that outlive a call."""

import threading

import anyio
import pytest
from mcp import Client

from api_mcp.server import runs
from api_mcp.server.app import build_server
from api_mcp.store import Store, new_run_id
from tests.support.projects import write_project
from tests.support.runs import make_finding, make_run
from tests.support.servers import serve_mock

pytestmark = pytest.mark.anyio


class HeldApi:
    """Holds its answer for /notes until the test lets it go."""

    def __init__(self):
        self.asked, self.released = threading.Event(), threading.Event()

    def __call__(self, request):
        if request.key != "GET /notes":
            return 404, {"error": "no such route"}
        self.asked.set()
        self.released.wait(60)
        return 200, [{"id": 1}]


@pytest.fixture
def held(tmp_path):
    api = HeldApi()
    with serve_mock(api) as mock:
        api.arguments = {"projectPath": str(write_project(tmp_path, "GET /notes")), "baseUrl": mock.url}
        api.arguments["formats"] = ["md"]
        yield api
        api.released.set()


async def finished(client, **arguments):
    while (result := (await client.call_tool("get_run", arguments)).structured_content)["status"] == "running":
        pass
    return result


async def test_a_repeated_call_joins_the_run_and_get_run_follows_it(held, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "ANSWER_SECONDS", 0.1)
    async with Client(build_server()) as client:
        first = (await client.call_tool("full_audit", held.arguments)).structured_content
        again = (await client.call_tool("full_audit", held.arguments)).structured_content
        held.released.set()
        last = await finished(client, runId=first["runId"])
        from_the_store = await finished(client, runId=first["runId"])

    assert (first["status"], again["runId"]) == ("running", first["runId"])
    assert "get_run" in first["next"]
    assert (last["status"], last["coverage"]["reached"]) == ("done", 1)
    assert from_the_store["summary"] == last["summary"]
    assert Store(tmp_path, None).run_ids() == [first["runId"]]


async def test_an_earlier_finding_is_given_while_a_new_run_goes_on(held, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "ANSWER_SECONDS", 0.1)
    finding = make_finding()
    Store(tmp_path, None).save_run(make_run(id=new_run_id(), findings=[finding]), as_results=True)
    async with Client(build_server()) as client:
        await client.call_tool("full_audit", held.arguments)
        given = await client.call_tool("get_run", {"projectPath": str(tmp_path), "finding": finding.id})
        held.released.set()
    assert given.structured_content["summary"] == finding.title


async def test_get_run_cancels(held, monkeypatch):
    monkeypatch.setattr(runs, "ANSWER_SECONDS", 0.1)
    async with Client(build_server()) as client:
        started = (await client.call_tool("full_audit", held.arguments)).structured_content
        await anyio.to_thread.run_sync(held.asked.wait)
        await client.call_tool("get_run", {"runId": started["runId"], "cancel": True})
        held.released.set()
        result = await finished(client, runId=started["runId"])
    assert result["status"] == "cancelled"
    assert "not a pass" in result["summary"]


@pytest.mark.parametrize(("rejoin_seconds", "status"), [(0, "cancelled"), (60, "done")])
async def test_a_cancelled_call_stops_its_run_unless_it_is_taken_up_again(held, monkeypatch, rejoin_seconds, status):
    monkeypatch.setattr(runs, "REJOIN_SECONDS", rejoin_seconds)
    async with Client(build_server(), mode="legacy") as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "full_audit", held.arguments)
            await anyio.to_thread.run_sync(held.asked.wait)
            calls.cancel_scope.cancel()
        await anyio.wait_all_tasks_blocked()
        held.released.set()
        assert (await finished(client, projectPath=held.arguments["projectPath"]))["status"] == status


async def test_a_run_is_stopped_and_saved_when_the_host_goes_away(held, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "ANSWER_SECONDS", 0.1)
    async with Client(build_server()) as client:
        await client.call_tool("full_audit", held.arguments | {"timeoutMs": 1000})
        await anyio.to_thread.run_sync(held.asked.wait)
    assert Store(tmp_path, None).load_run().status == "cancelled"
