import httpx
import pytest

from api_mcp.knowledge.messages import Identity, Request
from api_mcp.runner.cookies import absorb, csrf_headers
from tests.support.sessions import route, session_with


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


@pytest.mark.anyio
async def test_a_session_without_a_csrf_cookie_gets_one_where_another_did():
    def write(request):
        return (
            (201, {})
            if request.headers["X-CSRFToken"] == "c-1" and "sid=ann" in request.headers["Cookie"]
            else (403, {})
        )

    replies = {"GET /asetukset": (200, {"a": 1}, {"Set-Cookie": "csrftoken=c-1"}), "POST /notes": write}
    ann, bob = (Identity(name, "user", cookies={"sid": name}) for name in ("ann", "bob"))
    async with session_with(replies, include_writes=True, allow=["POST /notes"]) as (session, mock):
        await session.send(Request(route("GET /asetukset")), session.anonymous)
        answers = [await session.send(Request(route("POST /notes")), user) for user in (ann, bob, bob)]
    assert [each.status for each in answers] == [201, 403, 403]
    assert (mock.keys.count("GET /asetukset"), mock.keys.count("POST /notes")) == (3, 5)
