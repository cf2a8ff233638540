"""`client-server-drift`, `schema-mismatch`, `secret-exposure` and `cors`."""

import msgspec
import pytest

from api_mcp.openapi.merge import merge
from detectors.model import Endpoint, Inventory
from tests.checks.harness import FORBIDDEN, MISSING, only, summary

ROWS = [{"id": 1, "name": "Kettle"}]


@pytest.fixture
def shop(api):
    api.route("GET /api/items", lambda user, request: ROWS)
    api.route("PUT /api/items/{id}", lambda user, request, number: MISSING)
    return api


@pytest.mark.parametrize("prefix", ["/api", ""])
@pytest.mark.parametrize(
    ("call", "confidence"),
    [
        ("GET /stock", "confirmed"),
        ("GET /items/{id}", "confirmed"),
        ("POST /stock", "confirmed"),
        ("POST /items/{id}/cancel", "confirmed"),
        ("PATCH /items/{id}", "suspected"),
        ("PUT /items/{itemId}", None),
        ("GET /items{query}", None),
        ("GET /locales/en.json", None),
    ],
)
def test_calls_that_no_route_fits(shop, prefix, call, confidence):
    call = call.replace(" ", f" {prefix}")
    shop.client_calls(f"GET {prefix}/items", call)
    assert summary(shop.audit()) == ([f"{confidence} client-server-drift {call}"] if confidence else [])


def test_a_write_is_asked_about_whatever_its_function_is_called(shop):
    shop.client_calls("GET /api/items", "DELETE /api/stock/{id}")
    shop.endpoints[-1].handler = "deleteStock"
    assert summary(shop.audit()) == ["confirmed client-server-drift DELETE /api/stock/{id}"]


def test_a_client_of_another_api_is_left_alone(shop):
    shop.client_calls("GET /api/items")
    shop.client_calls("GET /v2/forecast", file="weather/client.js")
    assert summary(shop.audit()) == []


def test_a_route_that_only_the_scan_missed_is_no_drift(shop):
    shop.route("GET /api/stock", lambda user, request: ROWS)
    shop.route("GET /api/stock/{id}", lambda user, request, number: (404, {"error": "No route"}))
    del shop.endpoints[-2:]
    shop.client_calls("GET /api/items", "GET /api/stock", "GET /api/stock/{id}")
    assert summary(shop.audit()) == []


@pytest.mark.parametrize(("origin", "confidence"), [("spec", "confirmed"), ("source", "suspected")])
def test_a_response_that_breaks_its_schema(api, origin, confidence):
    schema = {"type": "array", "items": {"required": ["price"]}}
    api.route("GET /items", lambda user, request: ROWS, responses={"200": schema}, origins=[origin])
    assert summary(api.audit()) == [f"{confidence} schema-mismatch GET /items"]


def test_the_key_of_another_user_is_reported_and_kept_out_of_the_run(api):
    users = [
        {"id": number, "email": f"u{number}@example.test", "apiKey": f"zq{number}81x7-plum"} for number in api.users
    ]
    api.route("GET /me", lambda user, request: users[user - 1])
    api.route("GET /team", lambda user, request: users)
    run = api.audit()
    assert summary(run) == ["confirmed secret-exposure GET /team"]
    assert b"81x7-plum" not in msgspec.json.encode(run)


def test_a_repeated_origin_without_cookies_is_only_suspected(api):
    def reflect(user, request):
        allowed = {"Access-Control-Allow-Origin": request.headers.get("Origin", "*")}
        return 200, ROWS, allowed | {"Access-Control-Allow-Credentials": "true"}

    api.route("GET /items", reflect)
    assert summary(api.audit()) == ["suspected cors GET /items"]


def test_a_token_that_shows_only_in_another_users_record(api):
    users = {number: {"id": number, "email": f"u{number}@example.test"} for number in api.users}

    def detail(user, request, number):
        if user != 1:
            return FORBIDDEN
        return users[number] | {"resetToken": f"zq{number}81x7-plum"} if number in users else MISSING

    api.route("GET /me", lambda user, request: users[user])
    api.route("GET /users", lambda user, request: list(users.values()) if user == 1 else FORBIDDEN, only("admin"))
    api.route("GET /users/{id}", detail, only("admin"))
    assert summary(api.audit()) == ["confirmed secret-exposure GET /users/{id}"]


def described(api, key, answer, **properties):
    schema = {"type": "object", "properties": properties}
    api.route(key, lambda user, request: answer, responses={"200": schema}, origins=["spec"])


def test_nulls_that_a_spec_does_not_allow_make_one_suspected_finding(api):
    text = {"type": "string"}
    described(api, "GET /tickets", {"id": 1, "closed": None}, closed=text | {"enum": ["yes"]})
    described(api, "GET /teams", {"lead": {"photo": None}}, lead={"oneOf": [{"properties": {"photo": text}}, False]})
    described(api, "GET /prices", {"note": None, "sum": 4}, note=text, sum=text)
    run = api.audit()
    assert summary(run) == ["confirmed schema-mismatch GET /prices", "suspected schema-mismatch GET /teams"]
    wrong_type, nulls = run.findings
    assert wrong_type.observed.startswith("sum: ") and "note" not in wrong_type.observed
    assert nulls.particulars == {"GET /tickets": "closed"}


def test_a_field_that_goes_wrong_alike_in_many_resources_is_one_finding(api):
    for key in ("GET /charts", "GET /themes"):
        described(api, key, {"id": 1}, id={"type": "string"})
    described(api, "GET /tags", {"id": "1"}, id={"type": "integer"})
    assert {each.path: each.also for each in api.audit().findings} == {"/charts": ["GET /themes"], "/tags": []}


def test_a_download_may_be_a_json_file(api):
    file = {"type": "string", "format": "binary"}
    api.route("GET /export", lambda user, request: ROWS, responses={"200": file}, origins=["spec"])
    assert summary(api.audit()) == []


def test_a_spec_that_gives_no_schema_does_not_vouch_for_the_one_from_source(api):
    api.route("GET /items", lambda user, request: ROWS, responses={"200": {"type": "object"}})
    spec = Inventory(endpoints=[Endpoint(method="GET", path="/items", responses={"200": {}}, origins=["spec"])])
    # Once with the project's file, and again with what the server publishes.
    api.endpoints = merge(merge(Inventory(endpoints=api.endpoints), spec), spec).endpoints
    assert summary(api.audit()) == ["suspected schema-mismatch GET /items"]
