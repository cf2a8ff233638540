import httpx
import pytest

from tests.support.servers import Reply, serve_mock


def test_mock_logs_requests_and_keeps_the_connection():
    with serve_mock(lambda request: (201, {"got": request.json})) as mock, httpx.Client(base_url=mock.url) as client:
        created = client.post("/notes?draft=1", json={"title": "a"})
        client.request("PURGE", "/notes", headers={"Cookie": "session=abc"})

    first, second = mock.requests
    assert (created.status_code, created.json()) == (201, {"got": {"title": "a"}})
    assert mock.keys == ["POST /notes", "PURGE /notes"]
    assert (first.query, second.cookies) == ({"draft": "1"}, {"session": "abc"})
    assert first.connection is second.connection


def test_mock_streams_an_iterator():
    with serve_mock(lambda request: Reply(body=iter([b"one ", b"two"]))) as mock:
        assert httpx.get(mock.url).text == "one two"


def test_mock_hangs_up_without_a_reply():
    with serve_mock(lambda request: None) as mock, pytest.raises(httpx.RemoteProtocolError):
        httpx.get(mock.url)
