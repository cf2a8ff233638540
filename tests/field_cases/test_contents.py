"""What is saved keeps the shape of the user's data, and not its contents."""

import json
import random
import re

import msgspec
import pytest

from api_mcp.redaction.contents import Contents
from detectors.model import Parameter
from tests.field_cases.harness import ALL_FORMATS, audit
from tests.field_cases.test_outputs import everything_in
from tests.support.audits import Notes, run_against
from tests.support.projects import write_project
from tests.support.sessions import route

PATIENT = {
    "id": 7,
    "ward_id": 3,
    "passport_id": "XK4471902",
    "hetu": "131052-308T",
    "kortti": 4111111111111111,
    "paino": 81.25,
    "diagnoosi": "astma",
    "aiemmat": ["astma"],
    "omaiset": {"aino@example.test": {"nimi": "Aino Virtanen"}},
    "state": "admitted",
    "insured": True,
    "left": None,
}
PRIVATE = ["XK4471902", "131052-308T", "4111111111111111", "81.25", "astma", "aino@example.test", "Virtanen"]


def masked_type(value):
    mask = re.fullmatch(r"\[(text|integer|number) \d+\]", str(value))
    return mask and mask[1]


def body_at(run, path, status=200):
    return next(each.response_body for each in run.exchanges if each.url.endswith(path) and each.status == status)


def test_keys_ids_flags_and_declared_values_stay_and_equal_values_are_masked_alike():
    declared = {"200": {"type": "array", "items": {"properties": {"state": {"enum": ["admitted", "gone"]}}}}}
    run, _ = run_against({"GET /patients": (200, [PATIENT])}, [route("GET /patients", responses=declared)])
    (shown,) = json.loads(body_at(run, "/patients"))
    assert shown.keys() == PATIENT.keys()
    kept = {name for name in PATIENT if shown[name] == PATIENT[name]}
    assert kept == {"id", "ward_id", "state", "insured", "left"}
    assert shown["aiemmat"] == [shown["diagnoosi"]] != [shown["hetu"]]
    assert [masked_type(shown[name]) for name in ("hetu", "kortti", "paino", "state")] == [
        "text",
        "integer",
        "number",
        None,
    ]


@pytest.mark.parametrize("full", [False, True])
def test_no_report_holds_the_contents_unless_the_call_asks_for_them(tmp_path, full):
    def server(request):
        return {
            "/patients": (200, [PATIENT]),
            "/patients/7": (
                500,
                {"error": "Bad row: hetu=131052-308T, name 'Aino Virtanen'", "row": PATIENT["aiemmat"]},
            ),
            "/wards": (200, {"id": 1, "hoitajat": {"aino@example.test": 1, "Aino Virtanen": {"a": 2}}}),
            "/export": (200, b"hetu,diagnoosi\n131052-308T,astma\n", {"Content-Type": "text/csv"}),
        }.get(request.path, (404, {"error": "No route"}))

    project = write_project(tmp_path, "GET /patients", "GET /patients/:id", "GET /export", "GET /wards")
    audited = audit(project, server, ALL_FORMATS, *(["--full-bodies"] if full else []))
    saved = [everything_in(path) for path in (project / ".api-mcp").rglob("*") if path.is_file()]
    everything = "".join([*saved, json.dumps(audited.printed.json)])
    assert [value for value in PRIVATE if value in everything] == (PRIVATE if full else [])
    assert "Bad row" in body_at(audited.run, "/patients/7", 500)
    assert full or body_at(audited.run, "/export").endswith("33 bytes of text/csv")


def test_what_the_run_sent_stays_readable():
    run, mock = run_against(Notes(), Notes.ROUTES, include_writes=True, only_valid=True)
    title = next(request.json["title"] for request in mock.requests if request.method == "POST")
    assert json.loads(body_at(run, "/notes", 201))["title"] == title
    assert "Note 1" not in str(run.exchanges)


def test_a_value_that_the_run_copied_into_a_request_stays_masked():
    def look_up(request):
        return (200, {"found": True}) if request.query.get("hetu") == PATIENT["hetu"] else (400, {"error": "?"})

    routes = ["GET /a", route("GET /b", parameters=[Parameter(name="hetu", location="query", required=True)])]
    run, mock = run_against({"GET /a": (200, [PATIENT]), "GET /b": look_up}, routes)
    assert any(request.query.get("hetu") == PATIENT["hetu"] for request in mock.requests)
    assert PATIENT["hetu"].encode() not in msgspec.json.encode(run)


def test_a_given_users_id_stays_readable_under_any_name():
    contents = Contents("amcp000000", [], ["bo"])
    contents.note_object({"id": 36, "tunnus": "bo"}, 36)
    assert contents.shape_of({"tekija": 36, "summa": 37}, 100) == '{"tekija":36,"summa":"[integer 1]"}'


def test_an_answers_own_headers_and_what_an_error_quotes_are_masked():
    headers = {"X-Avain": "Hh72kQ", "Content-Disposition": "attachment; filename=Aino.json", "X-Total-Count": "12"}
    error = {"error": "Jackson2ObjectMapper: 4111111111111111 has the key p9Xk2LmQ7vTz41Bc, not 4111111111111112"}
    run, _ = run_against({"GET /a": (200, [1], headers), "GET /b": (409, error)}, ["GET /a", "GET /b"])
    shown = next(each.response_headers for each in run.exchanges if each.url.endswith("/a"))
    assert [name for name, value in shown.items() if masked_type(value)] == ["x-avain", "content-disposition"]
    said = re.sub(r"\[text \d+\]", "_", body_at(run, "/b", 409))
    assert said == '{"error": "Jackson2ObjectMapper: _ has the key _, not 4111111111111112"}'


def test_the_id_of_a_session_is_a_secret():
    run, _ = run_against({"GET /sessions": (200, [{"id": "s3ss-Zk29aa71Qp", "userId": 1}])}, ["GET /sessions"])
    assert json.loads(body_at(run, "/sessions")) == [{"id": "[redacted]", "userId": 1}]


@pytest.mark.parametrize("seed", range(5))
def test_a_value_is_masked_under_any_name_and_at_any_depth(seed):
    chance, values = random.Random(seed), []

    def word():
        return "z" + "".join(chance.choices("bcdfghklmnv", k=7))

    def document(depth):
        if not depth:
            values.append(chance.choice([word(), f"{word()} ä{word()}", chance.randrange(10**9, 10**15)]))
            return values[-1]
        parts = [document(chance.randrange(depth)) for _ in range(3)]
        return {"id": len(values)} | {word(): part for part in parts} if chance.random() < 0.7 else {word(): [parts]}

    run, _ = run_against({"GET /things": (200, [document(4)])}, ["GET /things"], only_valid=True)
    saved = msgspec.json.encode(run).decode()
    assert run.coverage.reached == 1
    assert [value for value in values if str(value) in saved] == []
