"""The sample app behaves as its README says, since other tests and the demo rest on that."""

import subprocess
import sys

import httpx
import pytest

from tests.support.servers import SAMPLE_APP, sample_roles, serve_sample_app


@pytest.fixture(scope="module")
def callers():
    """Clients for the anonymous caller, the admin, the agent and the two customers."""
    with serve_sample_app() as url:
        clients = [httpx.Client(base_url=f"{url}/api")]
        for role in sample_roles():
            token = clients[0].post("/auth/login", json=role).json()["access_token"]
            clients.append(httpx.Client(base_url=f"{url}/api", headers={"Authorization": f"Bearer {token}"}))
        yield clients
        for client in clients:
            client.close()


@pytest.mark.parametrize(
    ("path", "statuses"),
    [
        ("/articles/301/related", [200, 200, 200, 200, 200]),
        ("/auth/me", [401, 200, 200, 200, 200]),
        ("/tickets/101/comments/201", [401, 200, 200, 200, 403]),
        ("/tickets/103/comments/201", [401, 404, 404, 403, 404]),
        ("/admin/users", [401, 200, 403, 403, 403]),
        pytest.param("/on-call", [200, 200, 200, 200, 200], id="missing-auth"),
        pytest.param("/admin/revenue", [401, 200, 200, 200, 200], id="role-bypass"),
        pytest.param("/invoices/401", [401, 200, 200, 200, 200], id="object-access"),
        pytest.param("/tickets/101/history", [404, 404, 404, 404, 404], id="client-server-drift"),
        pytest.param("/articles/999/related", [500, 500, 500, 500, 500], id="server-error"),
    ],
)
def test_who_gets_what(callers, path, statuses):
    assert [caller.get(path, headers={"Connection": "close"}).status_code for caller in callers] == statuses


def test_a_ticket_can_be_created_changed_and_deleted(callers):
    customer = callers[-1]
    before = customer.get("/tickets").json()
    ticket = customer.post("/tickets", json={"subject": "Printer", "description": "It smokes."}).json()

    assert customer.post(f"/tickets/{ticket['id']}/comments", json={"text": "Still."}).status_code == 201
    assert customer.patch(f"/tickets/{ticket['id']}", json={"status": "closed"}).json()["status"] == "closed"
    assert customer.delete(f"/tickets/{ticket['id']}").status_code == 204
    assert customer.get("/tickets").json() == before


def test_serve_prints_its_url_once_it_listens(tmp_path):
    command = [sys.executable, SAMPLE_APP / "serve.py", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = server.stdout.readline().strip()
            assert httpx.get(f"{url}/api/health", timeout=60).json() == {"status": "ok"}
        finally:
            server.terminate()
