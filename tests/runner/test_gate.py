import asyncio
import json
import re
from urllib.parse import unquote

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from api_mcp.model.settings import Settings
from api_mcp.runner.gate import Gate
from api_mcp.runner.messages import Answer, Identity, Request
from detectors.model import FORM, JSON, MULTIPART
from tests.support.sessions import NOT_FOUND, inventory_of, route, session_with

USER = Identity("admin", "admin", username="ann", password="plum-4471")
COLLECTIONS = ["GET /notes/{id}", "GET /pet/{id}", "GET /items/{collection}/{id}", "GET /users/{id}"]
EVERYTHING = {"include_writes": True, "include_destructive": True}


def gate_for(*routes, **options):
    return Gate(inventory_of(*routes), Settings(**options))


@pytest.mark.parametrize(
    ("kind", "keys"),
    {
        "read": "GET /reports/deleted-notes, GET /notes/{id}, GET /password-reset-history, GET /transfer/{id}, "
        "GET /updates, GET /runs/{id}/logs, GET /senders, GET /users/{id}/followers, HEAD /notes, GET /import-errors, "
        "GET /addresses, GET /changelog, GET /editors, GET /server/check-update",
        "query": "POST /notes/search, POST /dags/{id}/dagRuns/list, POST /backfills/dry_run, POST /graphql, "
        "POST /notes.list, POST /check-slug",
        "create": "POST /notes, POST /pet, POST /notes/{id}/comments, POST /items/{collection}, POST /note/create, "
        "POST /user/photos, POST /auth/register, POST /users/signup",
        "change": "PUT /notes/{id}, DELETE /notes/{id}, POST /notes/{id}, POST /notes/{id}/archive, DELETE /notes, "
        "PATCH /notes, PUT /pet, GET /notes/{id}/delete, GET /deleteNote, POST /notes/bulk-delete, POST /notes/update, "
        "POST /users/{id}/roles, POST /dags/{id}/clearTaskInstances, GET /users/{id}/block, GET /notes/delete/{id}, "
        "GET /deleteuser/{id}, POST /devices/{id}/generate_credentials, POST /authenticationProviders.delete, "
        "POST /notes/bulk-archive, POST /orders/batch/approve, "
        "POST /todos/{id}/check, POST /jobs/{id}:cancel, PUT /users/{id}/password, POST /users/{id}/settings",
        "setting": "PATCH /settings, PUT /users/me, POST /settings, POST /profile/update, PUT /me/preferences, "
        "POST /user/avatar, POST /me/photo/upload, POST /profile-picture",
        "action": "POST /check-in, POST /contact, GET /newsletter/send, POST /cache/clear, "
        "POST /auth/forgot-password, DELETE /cache",
        "sign-in": "POST /auth/login, POST /auth/token, POST /sign-in",
        "sign-out": "GET /account/signout, POST /auth/logout, GET /sign_out, POST /auth/refresh, DELETE /session, "
        "DELETE /sessions/current",
        "account": "POST /auth/change-password, DELETE /users/me, POST /users/me/tfa/enable, PUT /me/password, "
        "POST /settings/generate-api-token, "
        "POST /account/deactivate, POST /account/delete",
        "wipe": "POST /admin/reset, GET /createdb, POST /schema/apply, GET /reset/db, POST /notes/archive-all, "
        "POST /documents.empty_trash, POST /shutdown, DELETE /db/purge",
    }.items(),
)
def test_an_endpoint_is_known_by_its_name(kind, keys):
    gate = gate_for(*COLLECTIONS)
    assert {key: gate.kind(route(key)) for key in keys.split(", ")} == dict.fromkeys(keys.split(", "), kind)


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"handler": "NotesController.destroy"}, "change"),
        ({"handler": "populate_db"}, "wipe"),
        ({"handler": "user_logout"}, "sign-out"),
        ({"effects": ["logout_user"]}, "sign-out"),
        ({"handler": "tickets.nudge"}, "action"),
        ({"effects": ["send_mail"]}, "action"),
        ({"effects": ["db.drop_all"]}, "wipe"),
        ({"effects": ["db.delete"]}, "change"),
        ({"effects": ["db.notes="]}, "change"),
        ({"effects": ["db.notes.push"]}, "action"),
        ({"handler": "get_deleted"}, "read"),
        ({"handler": "sendHtml"}, "read"),
        ({"handler": "pages.send_static_file"}, "read"),
        ({"handler": "sendFile", "effects": ["sendMail"]}, "action"),
        ({"handler": "sendHtmlEmail"}, "action"),
        ({"handler": "send"}, "action"),
    ],
)
def test_a_get_is_known_by_its_handler(fields, kind):
    assert gate_for().kind(route("GET /go", **fields)) == kind


def test_a_collection_may_be_named_with_a_verb():
    post = route("POST /leave-requests")
    assert (gate_for("GET /leave-requests/{id}").kind(post), gate_for().kind(post)) == ("create", "action")


def test_a_read_only_run_skips_gets_with_side_effects_and_says_why():
    gate = gate_for()
    assert gate.forbids(route("GET /reports/deleted-notes")) is None
    refusal = gate.forbids(route("GET /account/signout"))
    assert (refusal.reason, refusal.remedy) == (
        'It is a GET with a side effect: its name says "signout".',
        "Run with includeDestructive.",
    )
    assert gate.forbids(route("GET /notes/{id}/delete")).remedy == "Run with includeWrites and includeDestructive."


def test_each_switch_opens_only_its_own_endpoints():
    def allowed(**options):
        keys = ["POST /notes", "POST /auth/register", "GET /logout", "POST /admin/reset", "DELETE /notes"]
        return [key for key in keys if not gate_for(**options).forbids(route(key))]

    assert allowed() == []
    assert allowed(include_writes=True) == ["POST /notes"]
    assert allowed(include_destructive=True) == ["GET /logout"]
    assert allowed(**EVERYTHING) == ["POST /notes", "POST /auth/register", "GET /logout"]


NOTE = route("GET /notes/{id}")


@pytest.mark.parametrize(
    "request_",
    [
        *(Request(NOTE, {"id": value}) for value in ("", ".", "..", "1/x", "1%2Fx", "..;", "%2e%2e", "a\\b", None)),
        *(Request(route(f"GET {path}")) for path in ("@other.test/", "/a/../b", "/a?_method=DELETE", "/%2e%2e/b")),
        Request(route("GET /files/{path}"), {"path": "a/../../b"}),
        Request(NOTE, {"id": 1}, headers={"X-HTTP-Method-Override": "DELETE"}),
        Request(NOTE, {"id": 1}, headers={"x_http_method": "DELETE"}),
        Request(NOTE, {"id": 1}, headers={"X-Original-URL": "/reset"}),
        Request(NOTE, {"id": 1}, headers={"X-Note": "a\r\nX-HTTP-Method: DELETE"}),
        Request(NOTE, {"id": 1}, headers={"Content-Length": "0"}, body=b"DELETE /notes/1 HTTP/1.1\r\n\r\n"),
        Request(NOTE, {"id": 1}, query={"_method": "DELETE"}),
        Request(NOTE, {"id": 1}, query={"action": "delete"}),
        Request(route("POST /notes"), body={".method": "DELETE"}, media_type=FORM),
        Request(route("POST /notes"), body=b"a=1&%5Fmethod=DELETE", media_type=FORM),
        Request(route("POST /notes"), body=rb'{"\u005fmethod": "DELETE"}'),
        Request(route("POST /graphql"), body={"query": "mutation { deleteAll }"}),
        Request(NOTE, {"id": 1}, method="PURGE"),
    ],
)
def test_a_request_cannot_pass_for_another(request_):
    assert gate_for(**EVERYTHING).refusal(request_, USER)


def test_a_file_path_may_span_segments():
    assert gate_for().refusal(Request(route("GET /files/{path}"), {"path": "docs/a.txt"}), USER) is None


def test_a_value_cannot_steer_a_read_onto_a_route_with_a_side_effect():
    gate = gate_for("GET /account/{page}", route("GET /account/bye", effects=["session.clear"]))
    assert gate.refusal(Request(route("GET /account/{page}"), {"page": "bye"}), USER)
    assert gate.refusal(Request(route("HEAD /account/bye")), USER)
    assert gate.refusal(Request(route("GET /account/{page}"), {"page": "home"}), USER) is None


def test_exclude_covers_templates_and_filled_paths():
    gate = gate_for(exclude=["GET /orders/*", "/notes/7"])
    assert gate.forbids(route("GET /orders/{id}"))
    assert gate.refusal(Request(NOTE, {"id": 7}), USER)
    assert gate.refusal(Request(NOTE, {"id": 8}), USER) is None


@pytest.mark.parametrize(
    ("key", "body", "is_sent"),
    [
        ("PATCH /users/me", {"bio": "Hello"}, True),
        ("PATCH /users/me", {"password": "new"}, False),
        ("PATCH /users/me", {"profile": {"isActive": False}}, False),
        ("PATCH /users/me", b"password=new", False),
        ("POST /auth/change-password", {"old": "plum-4471", "new": "x"}, False),
        ("DELETE /users/me", None, False),
        ("POST /auth/forgot-password", {"email": "bob@example.test"}, False),
        ("POST /auth/forgot-password", {"email": "MARKER@example.test"}, True),
        ("POST /transfer", {"from_account_id": 3, "amount": 5}, False),
        ("POST /auth/login", {"username": "ann", "password": "guess"}, False),
        ("POST /auth/login", {"username": "ann", "password": "plum-4471"}, True),
        ("POST /auth/login", {}, True),
        ("POST /auth/logout", None, True),
    ],
)
def test_given_logins_and_existing_data_survive_a_destructive_run(key, body, is_sent):
    gate = gate_for(**EVERYTHING)
    if isinstance(body, dict) and "email" in body:
        body = {"email": body["email"].replace("MARKER", gate.owned.marker)}
    assert (gate.refusal(Request(route(key), body=body), USER) is None) == is_sent


def test_settings_that_can_be_read_are_only_written_back_as_they_are():
    gate = gate_for("GET /settings", **EVERYTHING)

    def allows(method, body):
        return gate.refusal(Request(route(f"{method} /settings"), body=body), USER) is None

    present = {"name": "Shop", "email": "shop@example.test"}
    assert not allows("PATCH", present)
    content = json.dumps({"data": {**present, "password": "*****"}}).encode()
    gate.observe(Answer(Request(route("GET /settings")), USER, "served", content=content))
    assert gate.singletons.unchanged_body(Request(route("PUT /settings")), USER) == present
    assert allows("PUT", present) and allows("PATCH", {"name": "Shop"})
    assert not allows("PUT", {"name": "Shop"})
    assert not allows("PATCH", {"name": "Other"})
    assert not allows("PATCH", {"password": "*****"})


def test_a_ready_token_is_never_logged_out():
    assert gate_for(**EVERYTHING).refusal(Request(route("POST /logout")), Identity("ci", "ci", token="abc"))


def test_a_user_that_the_run_registered_may_end_its_own_account():
    gate = gate_for(**EVERYTHING)
    own_user = Identity("own", "own", username=f"{gate.owned.marker}@example.test")
    assert gate.refusal(Request(route("DELETE /users/me")), own_user) is None


@pytest.mark.parametrize(
    "key", ["DELETE /session", "POST /admin/reset", "POST /notes", "GET /logout", "POST /../login"]
)
def test_a_login_recipe_is_no_way_past_the_gate(key):
    assert gate_for().login_refusal(Request(route(key)))


ROUTES = [
    "GET /notes", "POST /notes", "GET /notes/{id}", "DELETE /notes/{id}", "ANY /echo", "GET /notes/{id}/delete",
    "GET /account/signout", "GET /account/{page}",
]  # fmt: skip
_values = st.sampled_from([1, "signout", "1/delete", "1%2Fdelete", "..", "DELETE", "a b", "1?x", "#"]) | st.text(
    max_size=5
)
_names = st.sampled_from(["_method", "X-HTTP-Method-Override", "X-Method-Override", "q", "X-Note"])
_requests = st.builds(
    Request,
    endpoint=st.sampled_from(ROUTES).map(route),
    path_values=st.fixed_dictionaries({"id": _values, "page": _values}),
    query=st.dictionaries(_names, _values, max_size=1),
    headers=st.dictionaries(_names, _values.map(str), max_size=1),
    body=st.none() | st.binary(max_size=5) | st.dictionaries(_names, _values, max_size=1),
    media_type=st.sampled_from([JSON, FORM, MULTIPART]),
    method=st.sampled_from(["", "", "GET", "get", "HEAD", "OPTIONS", "POST", "put", "PATCH", "DELETE", "ANY", "GET "]),
)


@settings(max_examples=15, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.lists(_requests, min_size=20, max_size=30))
def test_no_sequence_of_requests_gets_a_write_past_the_read_only_gate(requests):
    async def send_all():
        async with session_with(lambda r: NOT_FOUND if "no-such" in r.path else (200, []), ROUTES) as (session, mock):
            for request in requests:
                await session.send(request, session.anonymous)
        return mock.requests

    for received in asyncio.run(send_all()):
        assert received.method in ("GET", "HEAD", "OPTIONS")
        assert not re.fullmatch("/notes/.*/delete|/account/signout", unquote(received.path))
        assert (
            "method" not in f"{list(received.query)}{[name for name in received.headers if name != '_method']}".lower()
        )
        assert b"_method" not in received.body


@pytest.mark.parametrize(("others", "destructive"), [([], True), (["DELETE /users/{id}"], False)])
def test_an_open_post_of_users_that_nothing_deletes_is_a_registration(others, destructive):
    assert gate_for("POST /users", "GET /users/{id}", *others).is_destructive(route("POST /users")) is destructive


@pytest.mark.parametrize(
    ("key", "storing", "body", "sent_with"),
    [
        ("POST /transfers", "unknown", {"fromAccountId": 2, "toAccountId": 2}, "writes"),
        ("POST /transfers", "adds", {"fromAccountId": 2, "toAccountId": 1}, None),
        ("POST /transfers", "adds", {"fromAccountId": 2, "to": "NO93"}, None),
        ("POST /payments", "unknown", {"amount": 5}, None),
        ("POST /payments", "adds", {"amount": 5}, "writes"),
        ("POST /credit_notes", "unknown", {"accountId": 1}, None),
        ("POST /withdraw", "unknown", {"amount": 5}, None),
        ("POST /accounts/{id}/deposits", "adds", {"amount": 5}, None),
        ("POST /entries", "alters", {"accountId": 1}, None),
        ("POST /entries", "alters", {"accountId": 2}, "writes"),
        ("POST /entries", "unknown", {"account": 2}, "writes"),
        ("POST /entries", "unknown", {"savings_account": 1}, "both"),
        ("POST /entries", "adds", {"accountId": 1}, "writes"),
        ("POST /notes", "unknown", {"accountId": 1}, "writes"),
        ("POST /loans", "unknown", {"accountId": 1}, "both"),
        ("POST /loans", "unknown", {"accountId": 2}, "writes"),
        ("POST /notes", "alters", {"title": "MARKER"}, "writes"),
        ("POST /notes", "alters", {"text": "MARKER"}, None),
    ],
)
def test_a_creation_may_not_change_existing_objects(key, storing, body, sent_with):
    """Account 1 exists, and the run creates account 2. Payments, loans and notes can be deleted."""

    def is_sent(**options):
        gate = gate_for("DELETE /payments/{id}", "DELETE /loans/{id}", "DELETE /notes/{id}", **options)
        gate.observe(Answer(Request(route("GET /accounts")), USER, "served", content=b'[{"id": 1}]'))
        creation = Answer(Request(route("POST /accounts")), USER, "served", status=201, content=b'{"id": 2}')
        assert gate.owned.claim(creation, 2)
        marked = {name: gate.owned.marker if value == "MARKER" else value for name, value in body.items()}
        request = Request(route(key, storing=storing), {"id": 1} if "{" in key else {}, body=marked)
        return gate.refusal(request, USER) is None

    assert ("writes" if is_sent(include_writes=True) else "both" if is_sent(**EVERYTHING) else None) == sent_with


@pytest.mark.parametrize(("name", "is_sent"), [("xxxxx", True), ("Old", False)])
def test_a_name_that_the_run_coined_may_be_sent_again(name, is_sent):
    gate = gate_for(include_writes=True)
    gate.observe(Answer(Request(route("GET /notes")), USER, "served", content=b'[{"id": 1, "name": "Old"}]'))
    request = Request(route("POST /notes"), body={"name": name})
    gate.observe(Answer(request, USER, "served", status=201, content=json.dumps({"id": 2, "name": name}).encode()))
    assert (gate.refusal(request, USER) is None) == is_sent


def test_a_clients_name_for_a_call_overrules_only_a_read():
    calls = [route(f"{method} /articles", kind="client", handler="publishArticle") for method in ("GET", "POST")]
    read, creation = route("GET /articles"), route("POST /articles")
    gate = gate_for(*calls, read, creation, include_writes=True)
    assert gate.refusal(Request(creation), USER) is None
    assert gate.refusal(Request(read), USER)
    assert gate.forbids(calls[1]).reason.endswith('(its name says "publish").')


@pytest.mark.parametrize(
    ("others", "fields", "body", "is_sent"),
    [
        ([], {"storing": "adds", "effects": ["destroy"]}, None, False),
        (["GET /cart"], {}, {"note": "Soon"}, False),
        (["GET /cart"], {}, {"lineItems": [{"quantity": 1}]}, True),
        (["GET /cart"], {"storing": "adds"}, {"note": "Soon"}, True),
        ([], {}, {"note": "Soon"}, True),
    ],
)
def test_an_order_may_not_use_up_a_cart(others, fields, body, is_sent):
    request = Request(route("POST /orders", **fields), body=body)
    assert (gate_for(*others, **EVERYTHING).refusal(request, USER) is None) == is_sent


@pytest.mark.parametrize(
    ("profile", "action", "options", "is_sent"),
    [
        ({"days_left": 25}, "approve", {}, False),
        ({"days_left": 25}, "approve", {"include_destructive": True}, False),
        ({"days_left": 25}, "cancel", {}, True),
        ({"age": 25}, "approve", {}, True),
    ],
)
def test_settling_an_own_claim_is_withheld_where_users_have_balances(profile, action, options, is_sent):
    gate = gate_for(include_writes=True, **options)
    gate.observe(Answer(Request(route("GET /me")), USER, "served", content=json.dumps(profile).encode()))
    creation = Answer(Request(route("POST /leave-requests")), USER, "served", status=201, content=b'{"id": 2}')
    assert gate.owned.claim(creation, 2)
    request = Request(route(f"POST /leave-requests/{{id}}/{action}"), {"id": 2})
    assert (gate.refusal(request, USER) is None) == is_sent


@pytest.mark.parametrize(("storing", "is_sent"), [("alters", False), ("adds", True)])
def test_a_booking_of_an_own_class_may_still_cost_the_caller(storing, is_sent):
    gate = gate_for(include_writes=True)
    gate.observe(Answer(Request(route("GET /me")), USER, "served", content=b'{"credits": 10}'))
    assert gate.owned.claim(
        Answer(Request(route("POST /classes")), USER, "served", status=201, content=b'{"id": 2}'), 2
    )
    request = Request(route("POST /bookings", storing=storing), body={"class_id": 2})
    assert (gate.refusal(request, USER) is None) == is_sent


@pytest.mark.parametrize(
    ("key", "effect"),
    [
        ("DELETE /profile", "user.delete"),
        ("POST /account/delete", "user.delete"),
        ("POST /change-password", "user.save"),
        ("POST /admin/reset", "db.drop_all"),
        ("GET /goodbye", "user.delete"),
        ("POST /logout", "db.users.remove"),
    ],
)
def test_a_handler_that_also_signs_out_is_judged_by_its_other_work(key, effect):
    endpoint = route(key, effects=["Auth.logout", effect])
    assert gate_for(**EVERYTHING).refusal(Request(endpoint), USER)


@pytest.mark.parametrize(
    ("key", "fields", "is_sent"),
    [
        ("POST /logout", {"effects": ["user.auth_token.delete"]}, True),
        ("GET /invoices/late", {"effects": ["invoices.update"]}, False),
        ("POST /labels/bulk", {"handler": "LabelBulkUpdateAPI.post"}, False),
        ("POST /labels/bulk", {"handler": "LabelAPI.post"}, True),
    ],
)
def test_an_action_may_not_update_objects_that_it_does_not_name(key, fields, is_sent):
    assert (gate_for(**EVERYTHING).refusal(Request(route(key, **fields)), USER) is None) == is_sent
