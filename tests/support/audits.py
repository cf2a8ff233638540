"""A whole run of the engine against a mock server, and a small in-memory API to run it against."""

import asyncio
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from api_mcp.cases.plan import make_plan
from api_mcp.engine import Job, execute
from api_mcp.model.plan import Plan
from api_mcp.model.run import Run
from api_mcp.model.settings import Settings
from detectors.model import Body, Inventory
from tests.support.servers import serve_mock
from tests.support.sessions import NOT_FOUND, inventory_of, route, routed


def body(required="", **fields):
    """`body("title", title="string")`: a field is its type's name or its schema."""
    properties = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in fields.items()}
    return Body(schema={"type": "object", "properties": properties, "required": required.split()})


def job_for(url, routes, *, cases=(), only_valid=False, job=None, **settings):
    inventory = routes if isinstance(routes, Inventory) else inventory_of(*routes)
    generated = [case for case in make_plan(inventory).cases if case.intent == "valid" or not only_valid]
    fields = {"project": Path(), "run": Run(id="test"), "plan": Plan(cases=[*generated, *cases]), **(job or {})}
    return Job(inventory=inventory, settings=Settings(base_url=url, **settings), **fields)


def run_at(url, routes, **options):
    return asyncio.run(execute(job_for(url, routes, **options)))


def run_against(handler, routes, **options):
    """Gives the run and the mock. `handler` may be what `routed` takes."""
    with served(handler) as mock:
        return run_at(mock.url, routes, **options), mock


@contextmanager
def served(handler):
    with serve_mock(routed(handler) if isinstance(handler, dict) else handler) as mock:
        yield mock


def unreached(run):
    return {f"{entry.method} {entry.path}": entry for entry in run.coverage.unreached}


def writes(mock):
    return [request for request in mock.requests if request.method != "GET"]


class Notes:
    """Notes 1, 2 and 3, with list, read, create, replace and delete. A test overrides the method that it is about."""

    BODY = body("title", title="string")
    ROUTES = (
        "GET /notes",
        route("POST /notes", body=BODY),
        "GET /notes/{id}",
        route("PUT /notes/{id}", body=BODY),
        "DELETE /notes/{id}",
    )

    def __init__(self):
        self.rows = {str(number): {"id": number, "title": f"Note {number}"} for number in (1, 2, 3)}
        self.original = {key: dict(row) for key, row in self.rows.items()}
        self.numbers = count(4)

    def __call__(self, request):
        _, collection, key, *rest = [*request.path.split("/"), ""]
        if collection != "notes":
            return NOT_FOUND
        if not key:
            handle = {"GET": self.list, "POST": self.create}.get(request.method, self.other)
            return handle(request)
        if key not in self.rows or rest[:-1]:
            return self.other(request)
        return {"GET": self.read, "PUT": self.replace, "DELETE": self.delete}.get(request.method, self.other_on)(
            request, key
        )

    def list(self, request):
        return 200, [*self.rows.values()]

    def create(self, request):
        if not isinstance(request.json, dict) or not isinstance(request.json.get("title"), str):
            return 400, {"error": "title is required"}
        return self.answer_creation(self.add(request.json["title"]))

    def add(self, title):
        number = next(self.numbers)
        self.rows[str(number)] = {"id": number, "title": title}
        return self.rows[str(number)]

    def answer_creation(self, row):
        return 201, row

    def read(self, request, key):
        return 200, self.rows[key]

    def replace(self, request, key):
        if not isinstance(request.json, dict) or not isinstance(request.json.get("title"), str):
            return 400, {"error": "title is required"}
        self.rows[key]["title"] = request.json["title"]
        return 200, self.rows[key]

    def delete(self, request, key):
        del self.rows[key]
        return (204,)

    def other(self, request):
        return 404, {"error": "No such note"}

    def other_on(self, request, key):
        return 405, {"error": "Method not allowed"}
