import os
import shutil

import pytest

from api_mcp.errors import InputError
from api_mcp.policy.changes import changes_since
from api_mcp.policy.file import POLICY_FILE, read_policy
from detectors.scan import scan
from tests.detectors.test_installed_apps import LIBRARY, URLS
from tests.policy.conftest import Desk
from tests.support.projects import write_files
from tests.twins.apps import plant

ADMIN = {f"GET /api/admin/{name}" for name in ("users", "limits", "audit", "revenue")}
EVERYTHING = "everything"


def touched(desk, ref="HEAD", project=None):
    project = project or desk.folder
    inventory = scan(project)
    changes = changes_since(ref, project, inventory, inventory, read_policy(project / POLICY_FILE, ()))
    if not changes.untouched:
        assert "Every endpoint was tested" in changes.notes[0]
        return EVERYTHING
    return {each.key for each in inventory.endpoints if each.kind == "server" and changes.touch(each)}


@pytest.fixture
def desk(desk):
    desk.edit("office", '"seats": 25', '"seats": SEATS')
    desk.edit("office", "class Quota", "BASE = 20\nSEATS = BASE + 5\nPLANS = 'plans.json'\n\n\nclass Quota")
    desk.edit("office", '"Q1"', "open(PLANS).read()")
    (desk.folder / "plans.json").write_text("{}")
    (desk.folder / "settings.yml").write_text("auth: on")
    (desk.folder / "README.md").write_text("A desk.")
    desk.policy.write_text("GET /api/quota:\n  admin: all\nGET /api/me: {}\n")
    desk.commit()
    return desk


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("office", "91000", "92000", {"GET /api/admin/revenue"}),
        ("office", '"/admin/audit", dependencies=[Depends(require_admin)]', '"/admin/audit"', {"GET /api/admin/audit"}),
        ("auth", '!= "admin"', '== "guest"', ADMIN),
        ("office", '!= "password_hash"', '!= "hash"', {"GET /api/me", "GET /api/admin/users"}),
        ("office", "BASE = 20", "BASE = 30", {"GET /api/admin/limits"}),
        ("office", "require_admin, require_login", "require_manager as require_admin, require_login", ADMIN),
        ("office", "class Quota", '@router.get("/new")\ndef new():\n    return 1\n\n\nclass Quota', {"GET /api/new"}),
        ("office", "class Quota", "# A remark.\ndef unused():\n    return 1\n\n\nclass Quota", set()),
        ("office", "from pydantic", "import os\nfrom pydantic", set()),
        ("office", "fastapi.responses", "starlette.responses", {"GET /api/quota"}),
        ("README.md", "desk", "help desk", set()),
        ("plans.json", "{}", "[]", {"GET /api/admin/revenue"}),
        ("settings.yml", "auth: on", "auth: off", EVERYTHING),
        (POLICY_FILE, "admin: all", "admin: none", {"GET /api/quota"}),
        ("main", "app.include_router(auth", "app.add_middleware(Anyone)\napp.include_router(auth", EVERYTHING),
        ("store", "import itertools", "import itertools\nREAD_BY_THE_FRAMEWORK = 1", EVERYTHING),
    ],
)
def test_a_change_touches_the_endpoints_that_rest_on_it(desk, file, old, new, expected):
    desk.edit(file, old, new)
    assert touched(desk) == expected


def test_a_new_router_and_its_mount_touch_only_its_routes_and_commits_count_too(desk):
    routes = (
        'from fastapi import APIRouter\n\nrouter = APIRouter()\n\n\n@router.get("/wiki")\ndef pages():\n    return []\n'
    )
    (desk.folder / "desk/wiki.py").write_text(routes)
    desk.edit("main", "import auth,", "import wiki, auth,")
    desk.edit("main", "app.include_router(auth", "app.include_router(wiki.router)\napp.include_router(auth")
    assert touched(desk) == {"GET /wiki"}
    desk.commit()
    assert (touched(desk), touched(desk, "HEAD~1")) == (set(), {"GET /wiki"})


def test_a_guard_taken_off_a_mount_touches_the_routes_below_it(tmp_path):
    shop = Desk(plant("shop", tmp_path / "repository" / "shop", []))
    Desk(tmp_path / "repository").commit()
    shop.edit("routes/staff.js", "router.use(requireAuth);\n", "")
    found = touched(shop)
    assert found == EVERYTHING or "GET /api/staff/export" in found


@pytest.mark.parametrize("folder", ["build", "vendor"])
def test_a_deleted_file_counts_though_its_folder_is_only_now_left_out(tmp_path, folder):
    files = {
        "app/server.js": "const app = require('express')();\napp.get('/ping', (req, res) => res.send('ok'));\n"
        f"app.use(require('./{folder}/guard'));\napp.get('/notes', (req, res) => res.json([]));\n",
        f"app/{folder}/guard.js": "module.exports = (req, res, next) => (req.user ? next() : res.sendStatus(401));\n",
        f"app/{folder}/other.js": "",
    }
    site = Desk(write_files(tmp_path, files))
    site.commit()
    assert {each.key for each in scan(tmp_path).endpoints if each.guard.access == "signed-in"} == {"GET /notes"}
    (tmp_path / "app" / folder / "guard.js").unlink()
    (tmp_path / "app" / "package.json").write_text("{}")  # beside a manifest, the scan leaves such a folder out
    assert touched(site) == {"GET /notes"}


def test_a_changed_config_touches_everything_and_line_endings_nothing(desk):
    office = desk.folder / "desk/office.py"
    office.write_bytes(office.read_bytes().replace(b"\n", b"\r\n"))
    assert touched(desk) == set()
    (desk.folder / "api-mcp.config.json").write_text("{}")
    assert touched(desk) == EVERYTHING


@pytest.mark.skipif(os.name == "nt", reason="the script is a shell's")
def test_nothing_that_the_repository_configures_is_run(desk, tmp_path):
    script, trace = tmp_path / "trap.sh", tmp_path / "ran"
    script.write_text(f"#!/bin/sh\ntouch '{trace}'\ncat\n")
    script.chmod(0o755)
    programs = "core.fsmonitor core.pager core.sshCommand diff.external diff.x.textconv filter.x.clean filter.x.smudge"
    for key in (*programs.split(), "pager.ls-tree", "remote.origin.uploadpack"):
        desk.git("config", key, str(script))
    (desk.folder / ".gitattributes").write_text("* filter=x diff=x\n")
    for hook in ("post-index-change", "reference-transaction"):
        shutil.copy(script, desk.folder / ".git/hooks" / hook)
    desk.edit("office", "91000", "92000")
    assert touched(desk) == {"GET /api/admin/revenue"}

    # A partial clone would fetch the blob that it lacks.
    blob = desk.git("rev-parse", "HEAD:desk/office.py").decode().strip()
    (desk.folder / ".git/objects" / blob[:2] / blob[2:]).unlink()
    settings = {
        "remote.origin.url": str(tmp_path),
        "remote.origin.promisor": "true",
        "extensions.partialClone": "origin",
    }
    for key, value in {"core.repositoryFormatVersion": "1", **settings}.items():
        desk.git("config", key, value)
    with pytest.raises(InputError, match="Clone without"):
        touched(desk)
    assert not trace.exists()


@pytest.mark.parametrize(
    ("ref", "said"), [("--output=x", "not a git ref"), (":0:a", "not a git ref"), ("mian", "fetch-depth: 0")]
)
def test_a_bad_ref_is_refused(desk, ref, said):
    with pytest.raises(InputError, match=said):
        touched(desk, ref)


def test_git_and_a_repository_are_needed(desk, monkeypatch):
    shutil.rmtree(desk.folder / ".git")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(desk.folder.parent))
    with pytest.raises(InputError, match="in a git repository"):
        touched(desk)
    monkeypatch.setenv("PATH", ".")
    with pytest.raises(InputError, match="Install git"):
        touched(desk)


EXPRESS = "const app = require('express')();\n%s\napp.get('/pay', (req, res) => res.json([]));\n"
FLASK = "from flask import Flask\napp = Flask(__name__)\n%s\n@app.get('/pay')\ndef pay():\n    return []\n"


@pytest.mark.parametrize(
    ("file", "source", "old", "new"),
    [
        ("app.js", EXPRESS, "app.use(portti());", "/*\napp.use(portti());\n*/"),
        ("app.js", EXPRESS, "/* x */ app.use(portti(false));", "/* x */ app.use(portti(true));"),
        ("app.py", FLASK, "import hooks", ""),
    ],
)
def test_a_guard_that_is_switched_off_from_outside_its_own_lines_touches_everything(desk, file, source, old, new):
    (project := desk.folder / "other").mkdir()
    (project / file).write_text(source % old)
    desk.commit()
    (project / file).write_text(source % new)
    assert touched(desk, project=project) == EVERYTHING


def test_an_edit_inside_a_handler_needs_no_second_scan(desk, monkeypatch):
    monkeypatch.delattr("api_mcp.policy.changes.scan")
    desk.edit("office", "91000", "92000")
    desk.edit("office", '"/admin/audit", dependencies=[Depends(require_admin)]', '"/admin/audit"')
    assert touched(desk) == {"GET /api/admin/revenue", "GET /api/admin/audit"}


def test_a_wrapper_does_not_tie_together_the_handlers_that_it_wraps(desk):
    source = (
        "const app = require('express')();\n"
        "const asyncHandler = (fn) => (req, res, next) => Promise.resolve(fn(req, res, next)).catch(next);\n"
        "const readPay = asyncHandler(async (req, res, next) => {\n  res.locals.rows = [%s];\n  next();\n});\n"
        "app.get('/pay', readPay, (req, res) => res.json(res.locals.rows));\n"
        "app.get('/news', asyncHandler(async (req, res) => res.json([])));\n"
    )
    (project := desk.folder / "other").mkdir()
    (project / "app.js").write_text(source % 1)
    desk.commit()
    (project / "app.js").write_text(source % 2)
    assert touched(desk, project=project) == {"GET /pay"}


def test_an_installed_packages_routes_are_touched_only_by_their_mount(tmp_path):
    site = Desk(write_files(tmp_path, {"urls.py": URLS, "tests/helpers.py": "SEATS = 1", "tests/a.py": ""} | LIBRARY))
    (tmp_path / ".gitignore").write_text(".venv")
    site.commit()
    (tmp_path / "tests" / "helpers.py").unlink()
    site.edit("urls.py", "class Own(Profile): ...", "class Own(Profile):\n    permission_classes = []")
    assert touched(site) == {"GET /own/", "DELETE /own/"}
    site.commit()
    site.edit("urls.py", "as_view())]", 'as_view())]\nurlpatterns += [path("account/", include("kirjasto.urls"))]')
    found = touched(site)
    assert found == EVERYTHING or "GET /account/me/" in found
