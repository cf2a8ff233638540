"""Logins that have tripped similar tools."""

from collections import Counter

import pytest

from tests.field_cases.harness import CLERK, NO_ROUTE, ROWS, UNAUTHORIZED, audit, write_guarded_app

PASSWORD = "a&b +%ü"
CSRF = "k+9/Qw=="
FORM = f"""<form method="post" action="/login"><input type="hidden" name="csrf" value="{CSRF}">
<input name="username"><input type="password" name="password"></form>"""


def test_the_token_is_in_a_header(tmp_path):
    token = "f3a9c1d7e5b24680aa17"
    profile = {"id": "9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d", "name": "Ines", "avatarKey": "c4ca4238a0b923820dcc509a6f"}

    def server(request):
        if request.key == "POST /signin":
            return 200, profile, {"X-Auth-Token": token}
        if request.key != "GET /orders":
            return NO_ROUTE
        return (200, ROWS) if request.headers.get("X-Auth-Token") == token else UNAUTHORIZED

    done = audit(write_guarded_app(tmp_path, "GET /orders", login="/signin"), server, CLERK)

    assert (done.status, done.access("/orders")["clerk"]) == (0, ("allowed", 200))
    sent = "".join(str(request.headers) for request in done.mock.requests)
    assert not any(value in sent for value in profile.values())
    assert "x-auth-token" in done.run.logins[0].detail.lower()
    assert token not in done.printed.out


def test_the_token_needs_its_companion_headers(tmp_path):
    issued = {"access-token": "Zx81kdhwe0aa", "client": "device-1928374", "uid": "clerk"}

    def server(request):
        if request.key == "POST /login":
            return 200, {"data": {"id": 1}}, issued
        if request.key != "GET /orders":
            return NO_ROUTE
        return (200, ROWS) if all(request.headers.get(name) == issued[name] for name in issued) else UNAUTHORIZED

    assert audit(write_guarded_app(tmp_path, "GET /orders"), server, CLERK).access("/orders")["clerk"][1] == 200


def form_server(request):
    if request.key == "GET /login":
        return 200, FORM, {"Set-Cookie": "visit=first-visit-2291; Path=/"}
    if request.key == "POST /login":
        if request.headers.get_content_type() != "application/x-www-form-urlencoded":
            return 415, "Unsupported media type"
        if (request.form.get("csrf"), request.cookies.get("visit")) != (CSRF, "first-visit-2291"):
            return 403, "CSRF check failed"
        if request.form.get("password") != PASSWORD:
            return 200, f"<p>Wrong password</p>{FORM}"
        return 302, b"", {"Location": "/orders", "Set-Cookie": "sid=signed-in-7713; Path=/"}
    if request.key != "GET /orders":
        return NO_ROUTE
    return (200, ROWS) if request.cookies.get("sid") == "signed-in-7713" else UNAUTHORIZED


def test_form_login_with_a_csrf_value(tmp_path):
    done = audit(write_guarded_app(tmp_path, "GET /orders"), form_server, f"--role=clerk=clerk:{PASSWORD}")

    assert (done.status, done.access("/orders")["clerk"]) == (0, ("allowed", 200))
    assert done.mock.keys.index("GET /login") < done.mock.keys.index("POST /login")
    assert {"csrf": CSRF, "username": "clerk", "password": PASSWORD} in [one.form for one in done.sent("POST /login")]


def test_a_form_login_that_fails_counts_no_pass(tmp_path):
    done = audit(write_guarded_app(tmp_path, "GET /orders"), form_server, CLERK)

    (login,) = done.run.logins
    assert (done.status, login.ok) == (2, False)
    assert "clerk is not logged in" in login.detail
    assert "password" in login.detail
    assert not [result for result in done.passed if result.identity == "clerk"]


@pytest.mark.parametrize(
    "expired",
    [
        UNAUTHORIZED,
        (403, {"error": "Forbidden"}),
        (500, {"error": "jwt expired"}),
        (200, {"code": 1001, "msg": "过期"}),
    ],
)
def test_the_token_expires_halfway(tmp_path, expired):
    paths = [f"/shelf{number}" for number in range(29)]
    uses = Counter()

    def server(request):
        if request.key == "POST /login":
            token = f"token-{len(uses)}-of-clerk"
            uses[token] = 0
            return 200, {"token": token}
        if request.method != "GET" or request.path not in [*paths, "/vault"]:
            return NO_ROUTE
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not token or request.path == "/vault":
            return UNAUTHORIZED
        if token not in uses:
            return expired
        uses[token] += 1
        return (200, ROWS) if uses[token] <= 10 else expired

    done = audit(write_guarded_app(tmp_path, "GET /vault", *(f"GET {path}" for path in paths)), server, CLERK)

    assert [done.access(path)["clerk"] for path in paths] == [("allowed", 200)] * 29
    assert set(done.unreached) == {"GET /vault"}
    assert (done.status, done.run.findings) == (0, [])
    assert all(count > 10 for count in list(uses.values())[:-1]), "a token that still worked was replaced"
