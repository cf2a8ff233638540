"""Servers that have fooled similar tools about who has access."""

import secrets

import pytest

from tests.field_cases.harness import (
    ADMIN,
    CLERK,
    NO_ROUTE,
    ROWS,
    audit,
    signed_in,
    token_for,
    with_login,
    write_guarded_app,
)

ADMINS_ONLY = 'requireAuth, requireRole("admin")'
LOGIN_PAGE = "<html><form method='post'><input name='username'><input type='password' name='password'></form></html>"
CATCH_ALLS = {
    "page": lambda _: (200, "<html><div id='app'></div></html>"),
    "json": lambda _: (200, {"message": "no such route"}),
    "nonce": lambda _: (200, f"<html><script nonce='{secrets.token_urlsafe(9)}'></script><div id='app'></div></html>"),
    "title": lambda request: (200, f"<html><title>{request.path.rpartition('/')[2]}</title><div></div></html>"),
}


def test_a_cookie_leaks_into_the_anonymous_check(tmp_path):
    def callers(request):
        credentials = f"{request.headers.get('Authorization')} {request.headers.get('Cookie')}"
        return frozenset(name for name in ("admin", "clerk") if f"-of-{name}-" in credentials)

    def server(request):
        if request.key == "POST /login":
            return 200, {"token": token_for(request)}, {"Set-Cookie": f"sid=cookie-{token_for(request)}; Path=/"}
        if request.key != "GET /payroll":
            return NO_ROUTE
        return (200, ROWS) if "admin" in callers(request) else (403 if callers(request) else 401, {"error": "No"})

    done = audit(write_guarded_app(tmp_path, "GET /payroll", guard=ADMINS_ONLY), server, ADMIN, CLERK)

    assert (done.status, done.run.findings) == (0, [])
    assert done.access("/payroll") == {
        "admin": ("allowed", 200),
        "clerk": ("denied", 403),
        "anonymous": ("denied", 401),
    }
    assert set(map(callers, done.mock.requests)) == {frozenset(), frozenset({"admin"}), frozenset({"clerk"})}
    assert not any(map(callers, done.sent("POST /login")))
    bare = [request for request in done.mock.requests if not {"Authorization", "Cookie"} & set(request.headers)]
    assert len(bare) >= sum(exchange.identity == "anonymous" for exchange in done.run.exchanges)


@pytest.mark.parametrize("credentials", [[], [ADMIN, CLERK], ["--bearer-token=ready-4471"]])
@pytest.mark.parametrize("catch_all", CATCH_ALLS)
def test_everything_answers_200(tmp_path, catch_all, credentials):
    done = audit(
        write_guarded_app(tmp_path, "GET /admin/users", guard=ADMINS_ONLY), CATCH_ALLS[catch_all], *credentials
    )
    assert (done.status, done.printed.json["findings"], done.passed) == (2, [], [])
    assert "probably not the API" in done.printed.err


@pytest.mark.parametrize(
    ("everything", "said"),
    [((500, {"error": "No database"}), "answers 500 to everything"), ((301, b"", {"Location": "/app"}), "to /app")],
)
def test_everything_crashes_or_redirects(tmp_path, everything, said):
    done = audit(write_guarded_app(tmp_path, "GET /notes"), lambda _: everything, "--bearer-token=ready-4471")
    assert (done.status, done.printed.json["findings"]) == (2, [])
    assert said in done.printed.err


def test_refusal_by_redirect(tmp_path):
    def server(request):
        if request.key == "GET /login":
            return 200, LOGIN_PAGE
        if request.key != "GET /invoices":
            return NO_ROUTE
        return (200, ROWS) if signed_in(request) else (302, b"", {"Location": "/login"})

    done = audit(write_guarded_app(tmp_path, "GET /invoices"), with_login(server), CLERK)
    assert (done.status, done.run.findings) == (0, [])
    assert done.access("/invoices") == {"clerk": ("allowed", 200), "anonymous": ("denied", 302)}
