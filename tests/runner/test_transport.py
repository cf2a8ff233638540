import asyncio
import contextlib
import datetime
import gzip
import ipaddress
import itertools
import socket
import ssl
import threading
import time
import tracemalloc
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from api_mcp.errors import InputError, TargetError
from api_mcp.knowledge.messages import Request, Upload
from api_mcp.model.settings import Settings
from api_mcp.runner import recording, sender
from api_mcp.runner.connect import connect
from api_mcp.runner.transport import MAX_BODY, Transport, proxy_for
from detectors.model import FORM, MULTIPART
from tests.support.servers import serve_mock
from tests.support.sessions import NOT_FOUND, behavior, inventory_of, route, routed, session_with

pytestmark = pytest.mark.anyio
THING = Request(route("GET /thing"))


@pytest.fixture(autouse=True)
def quick_reconnects(monkeypatch):
    monkeypatch.setattr(sender, "RECONNECT_DELAYS", (0.01, 0.01))


async def answer_to(reply, request=THING, **settings):
    async with session_with({f"{request.method} /thing": reply}, **settings) as (session, mock):
        answer = await session.send(request, session.anonymous)
    return answer, [received for received in mock.requests if received.path == "/thing"]


def drip():
    while True:
        yield b" "
        time.sleep(0.05)


@pytest.mark.parametrize("reply", [lambda _: time.sleep(3), lambda _: (200, drip())], ids=["hang", "drip"])
async def test_the_deadline_covers_the_whole_exchange(reply):
    answer, _ = await answer_to(reply, timeout_ms=1000)
    assert (answer.meaning, answer.reason) == ("no-answer", "No whole answer came within 1 s.")


async def test_an_endless_body_is_cut():
    answer, _ = await answer_to((200, itertools.repeat(b"x" * 65536)))
    assert (answer.meaning, answer.cut, len(answer.content)) == ("served", True, MAX_BODY)


async def test_an_event_stream_is_served():
    answer, _ = await answer_to((200, drip(), {"Content-Type": "text/event-stream"}))
    assert answer.served and answer.cut


async def test_a_compression_bomb_is_never_inflated_whole():
    bomb = gzip.compress(bytes(60 * 2**20), 6)
    tracemalloc.start()
    answer, _ = await answer_to((200, bomb, {"Content-Encoding": "gzip"}))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert answer.cut and peak < 25 * 2**20


async def test_compressed_bodies():
    whole, _ = await answer_to((200, gzip.compress(b"[1]"), {"Content-Encoding": "gzip"}))
    garbled, _ = await answer_to((200, b"[1]", {"Content-Encoding": "gzip"}))
    assert (whole.json, garbled.meaning) == ([1], "no-answer")


async def test_a_redirect_is_not_followed():
    with serve_mock(lambda _: (200, {})) as elsewhere:
        away, _ = await answer_to((302, b"", {"Location": f"{elsewhere.url}/thing/"}))
    loop, received = await answer_to((302, b"", {"Location": "/thing"}))
    assert (away.meaning, elsewhere.requests) == ("redirected", [])
    assert (loop.meaning, len(received)) == ("redirected", 1)


async def test_a_slash_is_added_also_to_a_path_that_is_named_like_a_login():
    replies = {"GET /signin_urls": (301, b"", {"Location": "/signin_urls/"}), "GET /signin_urls/": (200, [1])}
    async with session_with(replies) as (session, _):
        assert (await session.send(Request(route("GET /signin_urls")), session.anonymous)).served


async def test_a_redirect_that_adds_a_slash_is_followed():
    replies = {"GET /thing": (307, b"", {"Location": "/thing/"}), "GET /thing/": (200, [1])}
    async with session_with(replies) as (session, _):
        answer = await session.send(THING, session.anonymous)
    assert (answer.json, answer.request) == ([1], THING)


@pytest.mark.parametrize(("method", "sent"), [("GET", 2), ("POST", 1)])
async def test_only_a_read_is_repeated_after_a_dropped_connection(method, sent):
    request = Request(route(f"{method} /thing", behavior=behavior()))
    answer, received = await answer_to(None, request, include_writes=True, include_destructive=True)
    assert (answer.meaning, len(received)) == ("no-answer", sent)


async def test_bodies_and_values_arrive_as_given():
    async with session_with(lambda _: NOT_FOUND, include_writes=True) as (session, mock):
        notes = route("POST /folders/{name}/notes", behavior=behavior("adds"))
        query = {"tag": ["a&b", "ü"], "done": True, "none": None}
        await session.send(Request(notes, {"name": "a b?#"}, query, body={"t": "\ud83d"}), session.anonymous)
        for body, media_type in [({"t": "a+b"}, FORM), ({"f": Upload(), "t": 1}, MULTIPART), ({}, MULTIPART)]:
            await session.send(Request(notes, {"name": 1}, body=body, media_type=media_type), session.anonymous)
    as_json, as_form, as_parts, as_no_parts = mock.requests[-4:]
    assert as_json.target == "/folders/a%20b%3F%23/notes?tag=a%26b&tag=%C3%BC&done=true&none="
    assert (as_json.json, as_form.form) == ({"t": "\ud83d"}, {"t": "a+b"})
    assert as_parts.body.index(b'name="t"\r\n\r\n1') < as_parts.body.index(b'filename="sample.txt"')
    assert as_no_parts.body.endswith(b"--\r\n")


async def test_a_server_that_dies_is_reported_with_its_last_requests():
    with serve_mock(routed({"GET /thing": (200, [])})) as mock:
        opening = connect(inventory_of("GET /thing"), Settings(base_url=mock.url), project=Path())
        session = await opening.__aenter__()
        await session.send(THING, session.anonymous)
    answers = [await session.send(THING, session.anonymous) for _ in range(2)]
    await opening.__aexit__(None, None, None)
    assert session.died and "GET /thing (200)" in session.problems[0]
    assert answers[1].reason == sender.GAVE_UP


async def test_a_server_that_answers_nothing_more_is_given_up_on():
    replies = itertools.repeat(NOT_FOUND)
    async with session_with(lambda _: next(replies)) as (session, mock):
        replies = itertools.repeat(None)
        for number in range(30):
            await session.send(Request(route(f"GET /dead/{number}")), session.anonymous)
    assert session.died and "GET /dead/29" not in mock.keys


async def test_an_endpoint_that_hangs_is_soon_left_alone():
    async with session_with({"GET /thing": lambda _: time.sleep(2)}, timeout_ms=700) as (session, mock):
        answers = await asyncio.gather(*(session.send(THING, session.anonymous) for _ in range(2)))
        answers.append(await session.send(THING, session.anonymous))
    assert [(each.meaning, each.id is not None) for each in answers] == [("no-answer", True)] * 2 + [
        ("no-answer", False)
    ]
    # On a busy machine a request may time out before the server has read it.
    assert mock.keys.count("GET /thing") <= 2 and not session.died


async def test_what_a_run_keeps_is_bounded(monkeypatch):
    monkeypatch.setattr(recording, "WHOLE_BODY_BUDGET", 250_000)
    async with session_with({"GET /thing": (200, ["x" * 100_000])}) as (session, _):
        answers = [await session.send(THING, session.anonymous) for _ in range(10)]
    assert [answer.cut for answer in answers] == [True] * 8 + [False] * 2
    assert sum(len(answer.content) for answer in answers) < 300_000
    exchanges = session.exchanges()[-10:]
    assert all(len(each.response_body) <= 4000 for each in exchanges)
    # The last two are kept as the shape of the whole answer.
    assert [each.response_cut for each in exchanges] == [True] * 8 + [False] * 2


async def test_a_server_that_is_down():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        settings = Settings(base_url=f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        with pytest.raises(TargetError, match="Start the server"):
            await connect(inventory_of(), settings, project=Path()).__aenter__()


async def test_loopback_takes_no_proxy_or_login_from_the_environment(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password plum", encoding="utf-8")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with serve_mock(lambda _: (200, [])) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        _, received = await answer_to((200, []))
        assert proxy_for("http://api.example.test") == proxy.url
    assert proxy.requests == [] and "Authorization" not in received[0].headers


@pytest.fixture
def self_signed_url(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now = datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_a_self_signed_certificate_needs_a_bundle(self_signed_url, tmp_path):
    async def status_with(bundle):
        async with connect(
            inventory_of(), Settings(base_url=self_signed_url, ca_bundle=bundle), project=tmp_path
        ) as session:
            return session.answers[0].status

    with pytest.raises(TargetError, match=r"not trusted.*caBundle"):
        await status_with("")
    with pytest.raises(InputError, match="PEM"):
        await status_with("missing.pem")
    assert await status_with("ca.pem") == 404


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("DELETE", 204), ("GET", 304)])
async def test_a_body_where_http_has_none_does_not_garble_the_next_answer(method, status):
    async def serve(reader, writer):
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                writer.write(b"HTTP/1.1 %d X\r\nContent-Length: 2\r\n\r\n{}" % (200 if b"POST" in head else status))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        origin, transport = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", Transport(5)
        replies = [await transport.exchange(origin, httpx.Request(each, origin)) for each in (method, "POST")]
        await transport.close()
    assert [(each.status, each.content) for each in replies] == [(status, b""), (200, b"{}")]
