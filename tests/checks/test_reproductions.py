"""A crash is blamed on its true cause, its command shows it again, and it is fixed only when its steps say so."""

import itertools
import os
import shutil
import subprocess

import msgspec
import pytest

from api_mcp.model.run import Finding
from api_mcp.model.settings import Role
from tests.checks.harness import FORBIDDEN, MISSING, UNGUARDED, Api, body, only, token_of
from tests.support.servers import serve_mock

CRASH = 500, {"error": "Internal"}
INVALID = 400, {"error": "Invalid"}
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
needs_a_shell = pytest.mark.skipif(not all(map(shutil.which, ["sh", "curl", "jq"])), reason="needs sh, curl and jq")


class Farm:
    """Barns hold pens, and a pen refers to a breed. `faults` names the crashes that are switched on."""

    def __init__(self, api, *faults):
        api.users = {1: "admin"}
        self.faults = set(faults)
        self.ids = itertools.count(100)
        self.barns, self.breeds, self.pens = ({} for _ in range(3))
        for path, table in (("/barns", self.barns), ("/breeds", self.breeds)):
            api.route(f"GET {path}", lambda user, request, table=table: list(table.values()))
            api.route(f"POST {path}", self.creator(table), body=body("name", name=TEXT))
            api.route(f"GET {path}/{{id}}", lambda user, request, key, table=table: table.get(key, MISSING))
            api.route(f"DELETE {path}/{{id}}", self.deleter(table))
        pen = body("name", "kind", "breed_id", name=TEXT, kind={"enum": ["open"]}, breed_id=NUMBER, size=NUMBER)
        api.route("GET /barns/{barn_id}/pens", lambda user, request, barn: self.pens_of(barn))
        api.route("POST /barns/{barn_id}/pens", self.add_pen, body=pen)
        api.route("GET /barns/{barn_id}/pens/{id}", lambda user, request, barn, key: self.pens.get(key, MISSING))
        api.route("DELETE /barns/{barn_id}/pens/{id}", lambda user, request, barn, key: self.remove(self.pens, key))
        api.route("PATCH /barns/{barn_id}/pens/{id}", self.change_pen, body=body(name=TEXT, size=NUMBER))

    def pens_of(self, barn):
        return [pen for pen in self.pens.values() if pen["barn_id"] == barn] if barn in self.barns else MISSING

    def store(self, table, fields):
        key = next(self.ids)
        table[key] = {**fields, "id": key}
        return 201, table[key]

    def creator(self, table):
        def create(user, request):
            name = request.json.get("name")
            if not isinstance(name, str) or any(each["name"] == name for each in table.values()):
                return INVALID
            return self.store(table, {"name": name})

        return create

    def deleter(self, table):
        return lambda user, request, key: self.remove(table, key)

    def remove(self, table, key):
        if table is self.barns:
            self.pens = {number: pen for number, pen in self.pens.items() if pen["barn_id"] != key}
        return (204, b"") if table.pop(key, None) else MISSING

    def add_pen(self, user, request, barn):
        sent = request.json
        if barn not in self.barns:
            return MISSING
        is_valid = isinstance(sent.get("name"), str) and sent.get("kind") == "open"
        if not is_valid or sent.get("breed_id") not in list(self.breeds):
            return INVALID
        if sent.get("size") == -1:
            return CRASH if "size" in self.faults else INVALID
        if "duplicate" in self.faults and any(pen["breed_id"] == sent["breed_id"] for pen in self.pens_of(barn)):
            return CRASH
        return self.store(self.pens, {"name": sent["name"], "breed_id": sent["breed_id"], "barn_id": barn})

    def change_pen(self, user, request, barn, key):
        name = request.json.get("name")
        if key not in self.pens:
            return MISSING
        if "name" in self.faults and any(pen["name"] == name and pen["id"] != key for pen in self.pens_of(barn)):
            return CRASH
        self.pens[key] |= {"name": name} if isinstance(name, str) else {}
        return self.pens[key]


def crashes(run):
    """As they are read back from a saved run."""
    found = [each for each in run.findings if each.check == "server-error"]
    return msgspec.json.decode(msgspec.json.encode(found), type=list[Finding])


def verdict(api, finding, **settings):
    run = api.audit(finding=finding, **{"include_writes": True} | settings)
    return "still there" if run.findings else "fixed" if run.fixed else "not tested"


def paste(api, finding, **variables):
    """Against a server on another port, with nothing in the environment but what the finding explains."""
    values = {name: token_of(1) for name in finding.variables} | variables
    with serve_mock(api.answer) as mock:
        origin = finding.repro.partition("http://")[2].partition("/")[0]
        command = finding.repro.replace(f"http://{origin}", mock.url)
        environment = {"PATH": os.environ["PATH"], **values}
        return subprocess.run(["sh", "-uc", command], env=environment, capture_output=True, encoding="utf-8")


TITLES = {
    "size": "Crashes on size=-1",
    "duplicate": "Crashes on a second one with the same values",
    "name": "Crashes on a second one with the same name",
}


@pytest.fixture(scope="module", params=TITLES)
def audited(request, tmp_path_factory):
    api = Api(tmp_path_factory.mktemp("farm"))
    farm = Farm(api, request.param)
    run = api.audit(include_writes=True)
    assert (run.leftovers, farm.barns, farm.breeds) == ([], {}, {})
    (finding,) = crashes(run)
    return api, farm, finding, request.param


def test_the_true_cause_is_named(audited):
    _, _, finding, fault = audited
    assert finding.title == TITLES[fault]


@needs_a_shell
def test_a_command_builds_what_it_needs_and_removes_it(audited):
    api, farm, finding, _ = audited
    for _ in range(2):
        assert paste(api, finding).stdout.startswith("HTTP/1.1 500"), finding.repro
    assert (farm.barns, farm.breeds) == ({}, {})


@needs_a_shell
def test_a_command_that_cannot_build_its_state_fails_aloud(audited):
    api, _, finding, _ = audited
    ran = paste(api, finding, API_MCP_ADMIN_TOKEN="expired")
    assert (ran.returncode != 0, ran.stdout, "401" in ran.stderr) == (True, "", True)


def test_it_is_still_there_until_it_is_mended(audited):
    api, farm, finding, fault = audited
    again = api.audit(finding=finding, include_writes=True)
    assert [(each.id, each.title) for each in again.findings] == [(finding.id, finding.title)]
    farm.faults.clear()
    try:
        assert verdict(api, finding, include_writes=False) == "not tested"
        assert verdict(api, finding, exclude=["POST /breeds"]) == "not tested"
        assert verdict(api, crashes(again)[0]) == "fixed"
    finally:
        farm.faults.add(fault)


def test_other_sample_values_do_not_fix_a_crash(api):
    api.users, broken = {1: "admin"}, [True]

    def create(user, request):
        if request.json.get("colour") == "blue":
            return 201, {"id": 7, **request.json}
        return CRASH if broken and isinstance(request.json.get("colour"), str) else INVALID

    api.route("POST /pens", create, body=body("colour", colour=TEXT))
    api.route("DELETE /pens/{id}", lambda user, request, key: (204, b""))
    first = api.audit(include_writes=True)
    settings = {"include_writes": True, "sample_values": {"POST /pens": {"body": {"colour": "blue"}}}}
    second = api.audit(previous=first, **settings)
    assert (second.fixed, crashes(first)[0].id in [each.id for each in second.findings]) == ([], True)
    broken.clear()
    assert crashes(first)[0].id in [each.id for each in api.audit(previous=second, **settings).fixed]


def test_a_crash_on_an_object_that_has_gone_is_not_fixed(api):
    items = {1: {"id": 1, "photo": "a.png"}, 2: {"id": 2, "photo": None}}
    api.route("GET /items", lambda user, request: list(items.values()))
    api.route(
        "GET /items/{id}",
        lambda user, request, key: MISSING if key not in items else items[key] if items[key]["photo"] else CRASH,
    )
    (finding,) = crashes(api.audit())
    del items[2]
    assert verdict(api, finding) == "not tested"


@needs_a_shell
def test_a_crash_that_needs_a_child_is_built_again_with_one(api):
    farm = Farm(api)
    api.route(
        "GET /barns/{barn_id}/summary",
        lambda user, request, barn: (
            CRASH if barn in farm.barns and farm.pens_of(barn) else farm.barns.get(barn, MISSING)
        ),
    )
    (finding,) = crashes(api.audit(include_writes=True))
    assert finding.title == "Crashes after POST /barns/{barn_id}/pens"
    assert verdict(api, finding) == "still there"
    assert paste(api, finding).stdout.startswith("HTTP/1.1 500")


@needs_a_shell
@pytest.mark.parametrize("reply", ["location", "nothing"])
def test_a_key_that_is_not_in_the_body_is_looked_up(api, reply):
    farm, answer = Farm(api, "size"), api.answer

    def terse(request):
        status, content, *_ = answer(request)
        if (request.path, status) != ("/barns", 201):
            return status, content
        return 201, b"", {"Location": f"/barns/{content['id']}"} if reply == "location" else {}

    api.answer = terse
    (finding,) = crashes(api.audit(include_writes=True))
    assert paste(api, finding).stdout.startswith("HTTP/1.1 500"), finding.repro
    assert farm.barns == {}


@needs_a_shell
def test_a_value_copied_from_stored_data_is_read_again_and_not_shown(api):
    api.users = {1: "admin"}
    rows = {1: {"id": 1, "name": "Old", "ward": "oncology", "size": 1}}

    def create(user, request):
        if request.json.get("ward") != "oncology":
            return INVALID
        if request.json.get("size") == -1:
            return CRASH
        key = max(rows) + 1
        return 201, rows.setdefault(key, {**request.json, "id": key})

    api.route("GET /beds", lambda user, request: list(rows.values()))
    api.route("POST /beds", create, body=body("name", "ward", name=TEXT, ward=TEXT, size=NUMBER))
    api.route("DELETE /beds/{id}", lambda user, request, key: (204, b"") if rows.pop(key, None) else MISSING)
    (finding,) = crashes(api.audit(include_writes=True))
    assert b"oncology" not in msgspec.json.encode(finding)
    assert paste(api, finding).stdout.startswith("HTTP/1.1 500"), finding.repro


@needs_a_shell
def test_a_command_takes_the_new_objects_key_and_not_an_equal_number(api):
    api.users, notes = {1: "admin"}, {}

    def create(user, request):
        key = max(notes, default=6) + 1
        return 201, notes.setdefault(key, {"shelf": 7, "note_id": key, "text": request.json.get("text")})

    api.route("GET /notes", lambda user, request: list(notes.values()))
    api.route("POST /notes", create, body=body("text", text=TEXT))
    api.route("GET /notes/{note_id}/print", lambda user, request, key: CRASH if key in notes else MISSING)
    api.route("DELETE /notes/{note_id}", lambda user, request, key: (204, b"") if notes.pop(key, None) else MISSING)
    (finding,) = crashes(api.audit(include_writes=True))
    notes[7] = {"shelf": 7, "note_id": 7, "text": "Somebody's"}
    assert paste(api, finding).stdout.startswith("HTTP/1.1 500"), finding.repro
    assert list(notes) == [7]


@needs_a_shell
def test_a_command_creates_the_object_that_a_listing_leaks(api):
    notes, ids = {}, itertools.count(10)

    def create(user, request):
        key = next(ids)
        return 201, notes.setdefault(key, {"id": key, "owner_id": user, "text": request.json.get("text")})

    def own(user, key):
        return key in notes and notes[key]["owner_id"] == user

    api.route("GET /notes", lambda user, request: [note for key, note in notes.items() if own(user, key)])
    api.route("GET /recent-notes", lambda user, request: list(notes.values()))
    api.route("POST /notes", create, body=body("text", text=TEXT))
    api.route("GET /notes/{id}", lambda user, request, key: notes[key] if own(user, key) else MISSING)
    api.route("DELETE /notes/{id}", lambda user, request, key: notes.pop(key) if own(user, key) else MISSING)
    found = api.audit(include_writes=True).findings
    (finding,) = [each for each in found if each.check == "object-access"]
    tokens = {
        f"API_MCP_{name}_TOKEN": token_of(user) for user, name in enumerate(("ADMIN", "CUSTOMER", "CUSTOMER_2"), 1)
    }
    assert (finding.path, "owner_id" in paste(api, finding, **tokens).stdout, notes) == ("/recent-notes", True, {})


def test_a_command_repeats_the_membership_that_let_the_caller_in(api):
    teams, members, ids = {}, {}, itertools.count(10)

    def create(table, fields):
        key = next(ids)
        return 201, table.setdefault(key, {**fields, "id": key})

    def board(user, request, team):
        is_member = any((each["team_id"], each["user_id"]) == (team, user) for each in members.values())
        return (
            {"password_hash": "$2b$12$" + "a1B" * 17 + "xy"}
            if is_member
            else {"name": "Board"}
            if user == 1
            else FORBIDDEN
        )

    api.users = {1: "admin", 2: "customer"}
    api.route("GET /me", lambda user, request: {"id": user, "username": f"user{user}"})
    api.route(
        "POST /teams",
        lambda user, request: create(teams, request.json) if user == 1 else FORBIDDEN,
        only("admin"),
        body=body("name", name=TEXT),
    )
    api.route("GET /teams", lambda user, request: list(teams.values()))
    api.route(
        "DELETE /teams/{id}",
        lambda user, request, key: teams.pop(key, MISSING) if user == 1 else FORBIDDEN,
        only("admin"),
    )
    api.route(
        "POST /teams/{team_id}/seats",
        lambda user, request, team: (
            create(members, {"team_id": team, "user_id": request.json.get("user_id")}) if user == 1 else FORBIDDEN
        ),
        only("admin"),
        body=body("user_id", user_id=NUMBER),
    )
    api.route("GET /teams/{team_id}/board", board)
    run = api.audit(
        allow=["POST /teams/*/seats"],
        include_writes=True,
        sample_values={"POST /teams/{team_id}/seats": {"body": {"user_id": 2}}},
    )
    (finding,) = [each for each in run.findings if each.check == "secret-exposure"]
    assert finding.repro.index("/seats") < finding.repro.index("/board")


def with_throwing_404_page(api):
    answer = api.answer
    api.answer = lambda request: CRASH if (reply := answer(request))[0] == 404 else reply


def test_a_404_page_that_throws_is_one_finding_and_hides_no_other(api):
    for name in ("cows", "hens", "pigs"):
        api.route(f"GET /{name}", lambda user, request: [{"id": 1}])
        api.route(f"GET /{name}/{{id}}", lambda user, request, key: {"id": 1} if key == 1 else MISSING)
    api.route("GET /broken", lambda user, request: CRASH, UNGUARDED, anonymous=True)
    answer = api.answer
    with_throwing_404_page(api)
    own, shared = crashes(api.audit())
    assert (own.path, own.title) == ("/broken", "Crashes on a valid request")
    assert (shared.title, shared.file, len(shared.also)) == ("Crashes where it should answer 404", "", 2)
    assert verdict(api, shared) == "still there"
    api.answer = answer
    assert verdict(api, shared) == "fixed"


def test_a_role_or_a_parameter_that_crashes_at_any_path_is_one_finding(api):
    for name in ("cows", "hens"):
        api.route(f"GET /{name}", lambda user, request: [{"id": 1}], query=["sivu"])
    answer = api.answer

    def middleware(request):
        is_vet = api.user_of(request) == 2 and request.path != "/welcome"
        return CRASH if is_vet or request.query.get("sivu") == "-1" else answer(request)

    api.answer = middleware
    roles = [Role(role=role, token=token_of(user)) for user, role in ((1, "admin"), (2, "vet"))]
    assert {(each.title, *each.also) for each in crashes(api.audit(roles=roles))} == {
        ("Crashes on any request from vet", "GET /hens"),
        ("Crashes on a bad sivu at any path", "GET /hens"),
    }


def test_a_crash_on_a_guessed_body_weighs_less_than_one_on_a_valid_request(api):
    api.route("POST /imports", lambda user, request: CRASH)
    api.route("GET /totals", lambda user, request: CRASH)
    ranked = [(each.path, each.severity) for each in crashes(api.audit(include_writes=True, disposable=True))]
    assert ranked == [("/totals", "high"), ("/imports", "medium")]


def test_an_object_whose_id_the_client_chooses_is_built_again_under_a_new_one(api):
    pens, used, faults = {}, set(), {"crash"}

    def create(user, request):
        key = request.json.get("uuid")
        if not isinstance(key, str) or key in used or not isinstance(request.json.get("name"), str):
            return INVALID
        used.add(key)
        return 201, pens.setdefault(len(used), {"id": len(used), "name": request.json["name"]})

    def rename(user, request, key):
        return MISSING if key not in pens else CRASH if faults else pens[key]

    api.users = {1: "admin"}
    api.route("GET /pens", lambda user, request: list(pens.values()))
    api.route("POST /pens", create, body=body("uuid", "name", uuid={"type": "string", "format": "uuid"}, name=TEXT))
    api.route("PUT /pens/{id}", rename, body=body("name", name=TEXT))
    api.route("DELETE /pens/{id}", lambda user, request, key: pens.pop(key, MISSING))
    (finding,) = crashes(api.audit(include_writes=True))
    assert verdict(api, finding) == "still there"
    faults.clear()
    assert (verdict(api, finding), pens) == ("fixed", {})
