"""Real servers for tests, each on a free loopback port and stopped when its `with` block ends."""

import json
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import uvicorn

LOOPBACK = "127.0.0.1"
SAMPLE_APP = Path(__file__).parents[2] / "examples" / "sample-app"


@dataclass
class Received:
    """A request as the mock saw it."""

    method: str
    target: str
    """The path and query, exactly as sent."""
    headers: Message
    body: bytes
    connection: socket.socket = field(repr=False)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def key(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def json(self) -> Any:
        """The body as JSON, or None if it is not JSON."""
        try:
            return json.loads(self.body)
        except ValueError:
            return None

    @property
    def cookies(self) -> dict[str, str]:
        return {name: morsel.value for name, morsel in SimpleCookie(self.headers.get("Cookie", "")).items()}


@dataclass
class Reply:
    """Bytes go out as they are, text as HTML, an iterator of bytes in chunks, and anything else as JSON."""

    status: int = 200
    body: Any = b""
    headers: dict[str, str] | list[tuple[str, str]] = field(default_factory=dict)


Handler = Callable[[Received], Reply | tuple | None]
"""Returns a `Reply` or its fields as a tuple. None closes the connection, after whatever the handler wrote to it."""


@dataclass
class Mock:
    url: str
    requests: list[Received]

    @property
    def keys(self) -> list[str]:
        """The request log as `GET /path` lines."""
        return [request.key for request in self.requests]


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name: str) -> Callable[[], None]:
        # The base class looks for `do_GET`, `do_POST` and so on; the mock takes every method.
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # the client may hang up at any moment
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, self.headers, body, self.connection)
        self.server.requests.append(request)
        reply = self.server.handler(request)
        if reply is None:
            self.close_connection = True
        else:
            self._send(reply if isinstance(reply, Reply) else Reply(*reply))

    def _send(self, reply: Reply) -> None:
        content, defaults = _encode(reply.body)
        headers = list(reply.headers.items()) if isinstance(reply.headers, dict) else reply.headers
        given = {name.lower() for name, _ in headers}
        self.send_response(reply.status)
        for name, value in headers + [header for header in defaults.items() if header[0].lower() not in given]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and reply.status not in (204, 304):
            for piece in content:
                self.wfile.write(piece)


def _encode(body: Any) -> tuple[Iterable[bytes], dict[str, str]]:
    if isinstance(body, Iterator):
        return _chunked(body), {"Transfer-Encoding": "chunked"}
    if isinstance(body, bytes):
        content, headers = body, {}
    elif isinstance(body, str):
        content, headers = body.encode(), {"Content-Type": "text/html; charset=utf-8"}
    else:
        content, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
    return [content], headers | {"Content-Length": str(len(content))}


def _chunked(pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in filter(None, pieces):
        yield b"%x\r\n%b\r\n" % (len(piece), piece)
    yield b"0\r\n\r\n"


class _MockServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler: Handler) -> None:
        super().__init__((LOOPBACK, 0), _Connection)
        self.handler = handler
        self.requests: list[Received] = []
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def serve_mock(handler: Handler) -> Iterator[Mock]:
    """Serve `handler` over HTTP/1.1 with keep-alive, one thread a connection."""
    server = _MockServer(handler)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
    try:
        yield Mock(f"http://{LOOPBACK}:{server.server_port}", server.requests)
    finally:
        server.stop()


@contextmanager
def serve_asgi(app: Any) -> Iterator[str]:
    """Serve an ASGI app under uvicorn, and give its base URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=1))
    # The socket listens before uvicorn starts, so an early request waits in its backlog.
    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def sample_app() -> Any:
    """A new copy of the sample app. Its data is in `app.state.database`."""
    if str(SAMPLE_APP) not in sys.path:
        sys.path.append(str(SAMPLE_APP))
    from helpdesk.main import create_app

    return create_app()


@contextmanager
def serve_sample_app() -> Iterator[str]:
    """Serve the sample app with fresh data, and give its base URL."""
    with serve_asgi(sample_app()) as url:
        yield url


def sample_roles() -> list[dict[str, str]]:
    """The sample app's logins, as the `roles` argument takes them."""
    return json.loads((SAMPLE_APP / "api-mcp.config.json").read_text(encoding="utf-8"))["roles"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
