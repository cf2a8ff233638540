"""Files, names and locales as they come, and commands that are killed or overlap."""

import json
import os
import subprocess
import sys
import threading
from urllib.parse import quote

import pytest

from api_mcp.store import Store
from tests.field_cases.harness import (
    ALL_FORMATS,
    NO_ROUTE,
    ROWS,
    UNAUTHORIZED,
    audit,
    audit_of,
    with_login,
    write_guarded_app,
)
from tests.support.cli import run_cli
from tests.support.projects import write_files, write_project
from tests.support.servers import serve_mock
from tests.support.sessions import routed

COMMAND = [sys.executable, "-m", "api_mcp"]
FLASK = '# café\nfrom flask import Flask\napp = Flask(__name__)\n\n@app.get("/notes")\ndef notes():\n    return []\n'
only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such files")


def scan(project):
    result = run_cli("scan", project, "--json").json
    return [(one["path"], one["line"]) for one in result["endpoints"]], {one["file"] for one in result["unread"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("app.py", FLASK.replace("\n", "\r\n").encode("utf-8-sig")),
        ("app.py", FLASK.replace("\n", "\r")),
        ("app.py", FLASK.encode("cp1252")),
        ("my files (2)/проект/APP.PY", FLASK),
    ],
)
def test_source_as_people_save_it(tmp_path, name, content):
    assert scan(write_files(tmp_path, {name: content})) == ([("/notes", 5)], set())


@only_on_linux
def test_what_cannot_be_scanned_is_listed_and_stalls_nothing(tmp_path):
    unfit = {"bundle.js": "app.get('/x',h);" * 5000, "huge.js": "a = 1;\n" * 400_000, "image.js": b"\x89PNG\0\0"}
    write_files(tmp_path, {"app.py": FLASK, os.fsdecode(b"caf\xe9.py"): FLASK, **unfit})
    for link, target in {"loop": ".", "a.js": "b.js", "b.js": "a.js"}.items():
        (tmp_path / link).symlink_to(target)
    for name in ("pipe.js", ".env", "openapi.json"):
        os.mkfifo(tmp_path / name)

    assert scan(tmp_path) == ([("/notes", 5)], {*unfit, "caf\\udce9.py"})
    assert [run_cli(command, tmp_path).status for command in ("generate", "base-url")] == [0, 0]


def test_a_folder_that_cannot_be_opened_is_listed(tmp_path, monkeypatch):
    def scandir(path, usual=os.scandir):
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied")
        return usual(path)

    write_files(tmp_path, {"app.py": FLASK, "closed/more.py": FLASK})
    monkeypatch.setattr(os, "scandir", scandir)
    assert scan(tmp_path) == ([("/notes", 5)], {"closed"})


@only_on_linux
def test_a_project_path_that_is_not_utf_8_is_refused(tmp_path):
    project = write_files(tmp_path / os.fsdecode(b"caf\xe9"), {"app.py": FLASK})
    assert "is not UTF-8" in run_cli("scan", project, "--json").json["error"]


def test_half_a_surrogate_pair_in_the_plan_survives_regenerating(tmp_path):
    case = {"method": "GET", "path": "/notes", "query": {"q": "\ud83d"}}
    write_files(tmp_path, {"app.py": FLASK, ".api-mcp/tests.json": {"formatVersion": 1.0, "cases": [case]}})
    assert run_cli("generate", tmp_path, "--json").status == 0
    assert case["query"] in [one.query for one in Store(tmp_path, None).load_plan().cases]


def test_role_names_that_are_not_file_names(tmp_path):
    roles = [f"--role={name}=ann:plum-4471" for name in ("../up", "a:b*?", "A", "a", "Кассир")]
    done = audit(write_guarded_app(tmp_path), with_login(lambda _: NO_ROUTE), *roles, ALL_FORMATS)
    books = {path.name.casefold() for path in (tmp_path / ".api-mcp").glob("qa-report-*.xlsx")}
    assert len(books - {"qa-report-anonymous.xlsx"}) == len(done.run.logins) == len(roles)


@pytest.mark.parametrize(
    "locale", [{"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, {"PYTHONIOENCODING": "cp1252"}]
)
def test_an_audit_in_a_locale_that_is_not_utf_8(tmp_path, locale):
    project = write_guarded_app(tmp_path / "проект" / "папка", "GET /счета").parent

    def server(request):
        if request.key != f"GET {quote('/счета')}":
            return (200, {"token": "token-5731"}) if request.key == "POST /login" else NO_ROUTE
        return (200, ROWS) if request.headers.get("Authorization") == "Bearer token-5731" else UNAUTHORIZED

    with serve_mock(server) as mock:
        words = ["audit", project, "--base-url", mock.url, "--role=Кассир=zoë:plüm-4471", "--formats=html,xlsx,sarif"]
        ended = subprocess.run([*COMMAND, *words], env=os.environ | locale, capture_output=True)

    assert (ended.returncode, ended.stderr) == (0, b""), ended.stderr.decode()
    assert {"username": "zoë", "password": "plüm-4471"} in [request.json for request in mock.requests]
    assert "папка/server.js" in (project / ".api-mcp" / "qa-audit.html").read_text(encoding="utf-8")


def test_a_killed_run_and_two_at_once_leave_the_results_whole(tmp_path):
    project = write_project(tmp_path, "GET /notes")
    store, usual = Store(project, None), routed({"GET /notes": (200, ROWS)})
    earlier = audit(project, usual).run
    asked, released = threading.Semaphore(0), threading.Event()

    def holding(request):
        asked.release()
        released.wait(120)
        return usual(request)

    with serve_mock(holding) as mock, serve_mock(usual) as other:
        words = ["audit", project, "--base-url", mock.url, "--formats=md", "--timeout-ms=120000", "--json"]
        killed, overlapping = (subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE) for _ in range(2))
        assert all(asked.acquire(timeout=120) for _ in range(2))
        killed.kill()
        killed.communicate()
        assert store.last_results() == earlier

        released.set()
        ours = audit_of(project, other).run
        theirs = json.loads(overlapping.communicate()[0])

    assert set(store.run_ids()) == {earlier.id, ours.id, theirs["runId"]}
    assert [store.load_run(run_id).exit_status for run_id in store.run_ids()] == [0, 0, 0]
    assert store.last_results().id in (ours.id, theirs["runId"])
