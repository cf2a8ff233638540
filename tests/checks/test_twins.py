"""Whole audits, from source, of two apps with and without their planted faults."""

import os
import shutil
import subprocess
from dataclasses import dataclass

import httpx
import pytest

from tests.support.node import installed_copy
from tests.twins.apps import LOGINS, TWINS, audit, plant, serve_desk, serve_shop
from tests.twins.faults import ANYWHERE, DESK, SHOP

FAULTS = {"desk": DESK, "shop": SHOP}
SERVE = {"desk": serve_desk, "shop": serve_shop}
LOGIN_PATHS = {"desk": "/api/auth/login", "shop": "/api/login"}


@dataclass
class Audited:
    app: str
    project: object
    printed: object

    @property
    def findings(self):
        return self.printed.json["findings"]


@pytest.fixture(scope="session")
def node_folder(tmp_path_factory):
    return installed_copy(TWINS / "shop", tmp_path_factory.mktemp("node"))


@pytest.fixture(scope="module", params=["desk", "shop"])
def app(request):
    return request.param


@pytest.fixture(scope="module")
def folder(app, request, tmp_path_factory):
    return request.getfixturevalue("node_folder") if app == "shop" else tmp_path_factory.mktemp(app)


def audited(app, project, faults, *flags):
    with SERVE[app](plant(app, project, faults)) as url:
        return Audited(app, project, audit(project, url, *flags))


@pytest.fixture(scope="module")
def faulty(app, folder):
    """Its server stays up, for the `repro` commands."""
    project = plant(app, folder / "faulty", FAULTS[app])
    with SERVE[app](project) as url:
        yield Audited(app, project, audit(project, url, "--include-writes"))


def reports(finding, fault):
    places = [f"{finding['method']} {finding['path']}", *finding["also"]]
    return finding["check"] == fault.check and fault.endpoint in (ANYWHERE, *places)


def described(findings):
    return [f"{each['confidence']} {each['check']} {each['method']} {each['path']}" for each in findings]


def test_every_planted_fault_is_found_once(faulty):
    found = {
        fault.name: [finding["confidence"] for finding in faulty.findings if reports(finding, fault)]
        for fault in FAULTS[faulty.app]
    }
    assert found == {fault.name: [fault.confidence] for fault in FAULTS[faulty.app]}
    assert faulty.printed.status == 1
    assert faulty.printed.json["leftovers"] == []


def test_nothing_else_is_reported_on_the_faulty_twin(faulty):
    unplanted = [each for each in faulty.findings if not any(reports(each, fault) for fault in FAULTS[faulty.app])]
    assert described(unplanted) == []


def test_the_mended_twin_has_no_finding(app, folder):
    mended = audited(app, folder / "mended", [], "--include-writes")
    assert described(mended.findings) == []
    assert mended.printed.status == 0


def test_a_read_only_run_finds_the_faults_in_reads_under_the_same_ids(faulty, folder):
    read_only = audited(faulty.app, folder / "read-only", FAULTS[faulty.app])
    expected = [fault for fault in FAULTS[faulty.app] if not fault.needs_writes]
    assert [fault.name for fault in expected if not any(reports(each, fault) for each in read_only.findings)] == []
    assert {each["id"] for each in read_only.findings} <= {each["id"] for each in faulty.findings}


def test_findings_are_complete(faulty):
    for finding in faulty.findings:
        assert all(finding[key] for key in ("classification", "expected", "observed", "fix", "repro", "evidence"))
        assert (faulty.project / finding["file"]).is_file()
        assert finding["line"] > 0
        if finding["check"] in ("missing-auth", "role-bypass") and finding["confidence"] == "confirmed":
            assert (faulty.project / finding["guardFile"]).is_file()
            assert any(each["label"].startswith("control") for each in finding["evidence"])


SIGNS = {
    "server-error": " 500 ",
    "stack-trace": "HTTP/1.1 ",
    "client-server-drift": " 404 ",
    "cors": "access-control-allow-origin: https://stranger.example.test",
    "secret-exposure": "hash",
}


@pytest.mark.skipif(not all(map(shutil.which, ["sh", "curl", "jq"])), reason="needs a shell, curl and jq")
def test_pasted_commands_reproduce(faulty):
    credentials = {}
    for identity, name in LOGINS.items():
        login = {"email": f"{name}@example.test", "password": f"{name}-Pass-1357"}
        token = httpx.post(faulty.printed.json["baseUrl"] + LOGIN_PATHS[faulty.app], json=login).cookies["session"]
        variable = "API_MCP_" + identity.upper().replace(" ", "_")
        credentials |= {f"{variable}_TOKEN": token, f"{variable}_COOKIE": f"session={token}"}
    for finding in faulty.findings:
        ran = subprocess.run(
            ["sh", "-uc", finding["repro"]], env=os.environ | credentials, capture_output=True, encoding="utf-8"
        )
        assert SIGNS.get(finding["check"], "HTTP/1.1 20").lower() in ran.stdout.lower(), (finding["repro"], ran)
        if finding["check"] == "stack-trace":
            assert "Traceback" in ran.stdout or "    at " in ran.stdout


REPLAYED = {
    "desk": ("server-error", "role-bypass", "object-access", "secret-exposure", "schema-mismatch", "cors"),
    "shop": (
        "missing-auth",
        "mass-assignment",
        "token-not-verified",
        "stack-trace",
        "invalid-input-accepted",
        "client-server-drift",
    ),
}


def test_the_fix_loop_follows_a_fault_of_each_check_from_still_there_to_fixed(faulty, folder):
    project = folder / "fix-loop"
    shutil.copytree(faulty.project, project)
    findings = list({each["check"]: each for each in faulty.findings if each["check"] in REPLAYED[faulty.app]}.values())
    for faults, verdict in ((FAULTS[faulty.app], "still there"), ([], "fixed")):
        with SERVE[faulty.app](plant(faulty.app, project, faults)) as url:
            verdicts = {
                name: audit(project, url, "--include-writes", "--finding", finding["id"], command="run").json["verdict"]
                for name, finding in zip(described(findings), findings, strict=True)
            }
        assert verdicts == dict.fromkeys(verdicts, verdict)
