"""A user's side of an audit: write a project, serve its API, run the CLI and open what it saved."""

import asyncio
from dataclasses import dataclass

from mcp import Client

from api_mcp.model.run import Run
from api_mcp.server.app import build_server
from api_mcp.store import Store
from tests.support.cli import Printed, run_cli
from tests.support.projects import write_files
from tests.support.servers import Mock, serve_mock

NO_ROUTE = 404, {"error": "No route"}
UNAUTHORIZED = 401, {"error": "Unauthorized"}
ROWS = [{"id": 1, "name": "Ines", "amount": 52000}]
CLERK = "--role=clerk=clerk:plum-4471"
ADMIN = "--role=admin=admin:quince-8264"
ALL_FORMATS = "--formats=pdf,xlsx,html,md,junit,sarif,pytest"


@dataclass
class Audit:
    printed: Printed
    mock: Mock
    run: Run | None
    """None if nothing was saved."""

    @property
    def status(self):
        return self.printed.status

    @property
    def unreached(self):
        return {f"{one.method} {one.path}": one.reason for one in self.run.coverage.unreached}

    @property
    def passed(self):
        return [result for result in self.run.results if result.outcome == "passed"] if self.run else []

    def sent(self, key):
        return [request for request in self.mock.requests if request.key == key]

    def access(self, path):
        (row,) = (row for row in self.run.matrix if (row.method, row.path) == ("GET", path))
        return {name: (cell.observed, cell.status) for name, cell in row.cells.items()}


def audit(project, handler, *flags, prefix=""):
    with serve_mock(handler) as mock:
        return audit_of(project, mock, *flags, prefix=prefix)


def audit_of(project, mock, *flags, prefix=""):
    formats = [] if ALL_FORMATS in flags else ["--formats=md"]
    printed = run_cli("audit", project, "--base-url", mock.url + prefix, "--json", *formats, *flags)
    assert "Traceback" not in printed.err, printed.err
    run_id = printed.json["runId"]
    return Audit(printed, mock, Store(project, None).load_run(run_id) if run_id else None)


def call_tools(project, *calls):
    """The results of `(tool, arguments)` calls, made one after another on one MCP server."""

    async def call(client, tool, arguments):
        answer = await client.call_tool(tool, {"projectPath": str(project), **arguments})
        assert answer.model_dump_json()
        return answer.structured_content or {"error": answer.content[0].text}

    async def call_all():
        async with Client(build_server()) as client:
            return [await call(client, *each) for each in calls]

    return asyncio.run(call_all())


def write_guarded_app(project, *routes, login="/login", guard="requireAuth"):
    """An Express app with a login, and guarded routes such as `GET /notes/:id`."""
    lines = [
        'const express = require("express");',
        'const { requireAuth, requireRole } = require("./auth");',
        "const app = express();",
        f'app.post("{login}", (req, res) => res.json(signIn(req.body.username, req.body.password)));',
    ]
    for method, path in map(str.split, routes):
        reply = "{ title: req.body.title }" if method in ("POST", "PUT") else "rows"
        lines.append(f'app.{method.lower()}("{path}", {guard}, (req, res) => res.json({reply}));')
    return write_files(project, {"server.js": "\n".join(lines), "package.json": {"dependencies": {"express": "5"}}})


def with_login(handler):
    """Adds `POST /login`, whose token is `token-of-NAME-5731`, in front of a handler."""
    return lambda request: (200, {"token": token_for(request)}) if request.key == "POST /login" else handler(request)


def token_for(login):
    return f"token-of-{(login.json or login.form).get('username')}-5731"


def signed_in(request):
    return request.headers.get("Authorization") in ("Bearer token-of-clerk-5731", "Bearer token-of-admin-5731")
