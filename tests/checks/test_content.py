"""The judges of response content, which need no server."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api_mcp.cases.validation import Validator
from api_mcp.checks.schema_mismatch import find_mismatches
from api_mcp.checks.secret_exposure import find_secrets
from api_mcp.checks.stack_trace import find_leak
from api_mcp.checks.token_check import forgeries
from api_mcp.model.settings import Role
from tests.checks.harness import summary

BCRYPT = "$2b$12$" + "k3Jd8sLq0Zx7" * 4


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('Traceback (most recent call last):\n  File "/app/a.py", line 3', "Python"),
        ("<pre>TypeError: x<br> &nbsp; &nbsp;at find (/app/routes/a.js:12:7)</pre>", "JavaScript"),
        ("Error\n    at C:\\app\\a.mjs:1:2", "JavaScript"),
        ("\tat com.shop.Orders.find(Orders.java:41)", "JVM"),
        ("   at Shop.Orders.Find(Int32 id) in /src/Orders.cs:line 9", ".NET"),
        ("goroutine 7 [running]:", "Go"),
        ("#0 /var/www/index.php(12): find()", "PHP"),
        ("app/models/order.rb:4:in `find'", "Ruby"),
        ("[SQL: SELECT id FROM users WHERE name = ''']", "SQL"),
        ("insert into `orders` (`id`) values (1) - SQLITE_CONSTRAINT", "SQL"),
    ],
)
def test_traces_and_queries_are_recognised(text, kind):
    assert kind in find_leak(text).kind


@pytest.mark.parametrize(
    "text",
    [
        "Internal Server Error",
        "Please select a size from the list",
        "Unexpected token at position 4 (line 1 column 5)",
        "Please SELECT a plan FROM the list",
        "Starts at 10:30:00",
        "Cannot delete from a closed account",
    ],
)
def test_ordinary_messages_are_not(text):
    assert find_leak(text) is None


def test_an_echo_of_the_request_is_no_leak():
    assert find_leak("No match for SELECT a FROM b", sent="q=SELECT a FROM b") is None


@pytest.mark.parametrize(
    ("body", "kind", "certain"),
    [
        ({"users": [{"credential": BCRYPT}]}, "a password hash", True),
        ({"passwordHash": "5f4dcc3b5aa765d61d8327deb882cf99"}, "a password hash", True),
        ({"password": "5f4dcc3b5aa765d61d8327deb882cf99"}, "a password hash", True),
        ({"password": "hunter2"}, "a password", False),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA7bq9", "a private key", True),
        ({"seen": "Bearer token-of-another"}, "another user's token", True),
    ],
)
def test_secrets_are_recognised(body, kind, certain):
    (secret,) = find_secrets(body, others=["token-of-another"])
    assert (secret.kind, secret.certain) == (kind, certain)


@pytest.mark.parametrize(
    "body",
    [
        {"password": "**********"},
        {"password": None, "password_hash": ""},
        {"password": "Enter your password"},
        {"password": "what-was-sent"},
        {"password_changed_at": "2031-01-01", "has_password": True},
        {"checksum": "5f4dcc3b5aa765d61d8327deb882cf99"},
        {"hint": "Begins with -----BEGIN PRIVATE KEY-----"},
        {"inviteLink": f"https://app.example.test/new-user?token={BCRYPT}"},
        {"properties": {"password": {"example": BCRYPT}}},
    ],
)
def test_lookalikes_are_not(body):
    assert find_secrets(body, sent='{"password": "what-was-sent"}') == []


def test_a_mismatch_is_said_once_for_a_whole_list_and_formats_do_not_count():
    item = {"properties": {"n": {"type": "integer"}, "at": {"anyOf": [{"format": "date-time"}, False]}}}
    body = [{"n": "1", "at": "2031-01-01T00:00:00"}, {"n": "2"}]
    (mismatch,) = find_mismatches(Validator({}, "response"), {"items": item}, body)
    assert mismatch.startswith("[].n: ")


@given(st.text("0189afAFzZ-_", min_size=16, max_size=60))
@settings(derandomize=True, max_examples=100)
def test_a_forgery_never_differs_only_in_case_or_in_its_last_character(signature):
    token = f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOjF9.{signature}"
    forged = forgeries(token).values()
    assert len(forged) == 3
    assert all(each[:-1].lower() != token[:-1].lower() and ".eyJzdWIiOjF9." in each for each in forged)


def test_an_opaque_token_has_no_signature_to_forge():
    assert forgeries("0123456789abcdef0123456789abcdef") == {}


def test_alternatives_that_overlap_are_no_mismatch():
    schema = {"anyOf": [{"oneOf": [{"type": "string"}, {"minLength": 1}]}, {"type": "null"}]}
    assert find_mismatches(Validator({}, "response"), schema, "2031-01-01") == []


@pytest.mark.parametrize(
    ("text", "is_certain"),
    [("{}", True), ("ada,{}", True), ("/?password={}", True), ("The manual shows {} too", False)],
)
def test_a_hash_within_a_sentence_may_be_an_example(text, is_certain):
    (secret,) = find_secrets({"body": text.format("$2b$12$" + "a" * 53)})
    assert secret.certain is is_certain


@pytest.mark.parametrize(("shown", "expected"), [(False, []), (True, ["suspected secret-exposure GET /people"])])
def test_any_token_in_the_record_of_another_user(api, shown, expected):
    def people(user, request):
        return [
            {"id": each, "feed_token": f"feed-{each}-0a1b2c" if shown or each == user else None} for each in api.users
        ]

    api.route("GET /people", people)
    assert summary(api.audit()) == expected


@pytest.mark.parametrize("is_sound", [True, False])
def test_the_key_that_another_role_sends_in_a_header(api, is_sound):
    keys = {1: "key-of-the-admin-4471", 2: "key-of-the-viewer-9920"}
    api.user_of = lambda request: next((user for user in keys if keys[user] == request.headers.get("X-Api-Key")), None)
    api.route(
        "GET /keys", lambda user, request: [{"value": keys[user if is_sound else 1], "label": "firm-of-acme-ltd"}]
    )
    headers = [{"X-Api-Key": keys[1], "X-Tenant": "firm-of-acme-ltd"}, {"X-Api-Key": keys[2]}]
    run = api.audit(roles=[Role(role="admin", headers=headers[0]), Role(role="viewer", headers=headers[1])])
    assert summary(run) == ([] if is_sound else ["confirmed secret-exposure GET /keys"])
