"""Servers that have fooled similar tools, audited from source through the CLI."""

import json

import pytest

from tests.support.cli import run_cli
from tests.support.servers import serve_mock

SOURCE = """
const express = require("express");
const { requireAuth, requireRole } = require("./auth");
const app = express();
app.post("/login", (req, res) => res.json({ token: signIn(req.body.username, req.body.password) }));
app.get("%s", %s, (req, res) => res.json(rows));
app.listen(3000);
"""
ROWS = [{"id": 1, "name": "Ines", "amount": 52000}]
NO_ROUTE = 404, {"error": "No route"}
LOGIN_PAGE = "<html><form method='post'><input name='username'><input type='password' name='password'></form></html>"


def audit(project, path, guard, handler):
    (project / "server.js").write_text(SOURCE % (path, guard), encoding="utf-8")
    (project / "package.json").write_text('{"dependencies": {"express": "5"}}', encoding="utf-8")
    roles = [f"--role={role}={role}:{role}-Pass-1357" for role in ("admin", "clerk")]
    with serve_mock(handler) as mock:
        printed = run_cli("audit", project, "--base-url", mock.url, *roles, "--formats=md", "--json")
    return printed, mock.requests


def saved_run(project):
    return json.loads((project / ".api-mcp" / "results.json").read_text(encoding="utf-8"))


def log_in(request):
    name = (request.json or request.form).get("username")
    return 200, {"token": f"token-of-{name}-5731"}, {"Set-Cookie": f"sid=cookie-of-{name}-5731; Path=/"}


def caller(request):
    credentials = f"{request.headers.get('Authorization')} {request.headers.get('Cookie')}"
    return {name for name in ("admin", "clerk") if f"-of-{name}-" in credentials}


def test_a_cookie_does_not_leak_into_another_callers_requests(tmp_path):
    def server(request):
        if request.key == "POST /login":
            return log_in(request)
        if request.key != "GET /payroll":
            return NO_ROUTE
        return (200, ROWS) if "admin" in caller(request) else (403 if caller(request) else 401, {"error": "No"})

    printed, requests = audit(tmp_path, "/payroll", 'requireAuth, requireRole("admin")', server)
    callers = {frozenset(caller(request)) for request in requests if request.key == "GET /payroll"}
    assert callers == {frozenset(), frozenset({"admin"}), frozenset({"clerk"})}
    assert (printed.status, printed.json["findings"]) == (0, [])
    (row,) = (row for row in saved_run(tmp_path)["matrix"] if row["path"] == "/payroll")
    observed = {name: cell["observed"] for name, cell in row["cells"].items()}
    assert observed == {"admin": "allowed", "clerk": "denied", "anonymous": "denied"}


@pytest.mark.parametrize("page", ["<html><div id='app'></div></html>", {"message": "no such route"}])
def test_a_server_that_answers_200_to_everything_is_not_the_api(tmp_path, page):
    printed, _ = audit(tmp_path, "/admin/users", 'requireAuth, requireRole("admin")', lambda request: (200, page))
    assert printed.status == 2
    assert "not the API" in printed.out + printed.err
    assert not printed.json.get("findings")
    if (tmp_path / ".api-mcp" / "results.json").exists():
        assert "passed" not in {result["outcome"] for result in saved_run(tmp_path)["results"]}


def test_a_redirect_to_the_login_page_is_a_refusal(tmp_path):
    def server(request):
        if request.path == "/login":
            return log_in(request) if request.method == "POST" else (200, LOGIN_PAGE)
        if request.key != "GET /invoices":
            return NO_ROUTE
        return (200, ROWS) if caller(request) else (302, b"", {"Location": "/login"})

    printed, _ = audit(tmp_path, "/invoices", "requireAuth", server)
    assert (printed.status, printed.json["findings"]) == (0, [])
    (row,) = (row for row in saved_run(tmp_path)["matrix"] if row["path"] == "/invoices")
    assert (row["cells"]["anonymous"]["observed"], row["cells"]["anonymous"]["status"]) == ("denied", 302)
