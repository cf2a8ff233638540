import httpx
import pytest

from api_mcp.runner.cookies import absorb, csrf_headers


@pytest.mark.parametrize(
    ("line", "jar"),
    [
        ("sid=a=b; Path=/; Secure", {"sid": "a=b"}),
        ("sid=new; Expires=never", {"sid": "new"}),
        ("sid=new; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT", {"sid": "new"}),
        ("sid=deleted; Expires=Thu, 01-Jan-1970 00:00:01 GMT", {}),
        ("sid=x; Max-Age=0", {}),
        ('sid=""', {}),
    ],
)
def test_a_cookie_is_replaced_or_removed(line, jar):
    kept = {"sid": "old"}
    absorb(kept, httpx.Headers({"Set-Cookie": line}))
    assert kept == jar


def test_csrf_cookies_are_echoed_in_their_frameworks_headers():
    jar = {"csrftoken": "a", "csrf_access_token": "b", "csrf_refresh_token": "c", "_csrf": "d", "sid": "e"}
    assert csrf_headers(jar) == {"X-CSRFToken": "a", "X-CSRF-Token": "b"}
