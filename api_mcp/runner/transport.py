"""One HTTP exchange, bounded in time and size. It follows no redirect, keeps no cookie and repeats nothing."""

import asyncio
import ssl
import urllib.request
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import httpx

from api_mcp.errors import InputError
from api_mcp.trust import is_loopback

MAX_BODY = 2 * 2**20
STREAM_SECONDS = 0.5
"""How long to listen to a stream of events, which is meant never to end."""

_STREAM_TYPES = ("text/event-stream", "application/x-ndjson", "application/stream+json", "multipart/x-mixed-replace")
# Most servers close an idle connection after 5 s. Leaving first spares a write from being sent into that race.
_LIMITS = httpx.Limits(max_connections=1, keepalive_expiry=1.5)

Failure = Literal["connect", "certificate", "dropped", "timeout", "garbled"]


class NoAnswer(Exception):
    def __init__(self, failure: Failure, reason: str) -> None:
        super().__init__(reason)
        self.failure = failure


@dataclass
class Reply:
    status: int
    headers: httpx.Headers
    content: bytes
    cut: bool


class Transport:
    """Each exchange has a connection to itself: a shared pool rescans all its connections on every request."""

    def __init__(
        self, timeout_seconds: float, ca_bundle: Path | None = None, certificates: Mapping[str, Path] | None = None
    ) -> None:
        """`certificates` are client certificates by name. The one named `""` is shown where no other is named."""
        self._timeout = timeout_seconds
        self._tls = {name: _showing(file, ca_bundle) for name, file in (certificates or {}).items()}
        if ca_bundle and "" not in self._tls:
            self._tls[""] = trusting(ca_bundle)
        self._idle: dict[tuple[str, str], list[httpx.AsyncHTTPTransport]] = defaultdict(list)
        self._opened: list[httpx.AsyncHTTPTransport] = []

    async def exchange(
        self, origin: str, request: httpx.Request, max_body: int = MAX_BODY, certificate: str = ""
    ) -> Reply:
        idle = self._idle[origin, certificate]
        connection = idle.pop() if idle else self._open(origin, certificate)
        try:
            async with asyncio.timeout(self._timeout):
                reply = await _read(await connection.handle_async_request(request), max_body)
            if not _leaves_connection_usable(request, reply):
                await connection.aclose()
            return reply
        except TimeoutError as error:
            raise NoAnswer("timeout", f"No whole answer came within {self._timeout:g} s.") from error
        except zlib.error as error:
            raise NoAnswer("garbled", "The body is not compressed as its header says.") from error
        except (httpx.TransportError, OSError) as error:
            raise _explain(error) from error
        finally:
            idle.append(connection)

    async def close(self) -> None:
        for connection in self._opened:
            await connection.aclose()

    def _open(self, origin: str, certificate: str) -> httpx.AsyncHTTPTransport:
        # Plain HTTP never uses the context, so it gets one that trusts nothing and costs nothing to load.
        is_secure = origin.startswith("https:")
        tls = (self._tls.get(certificate) or _default_tls()) if is_secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            connection = httpx.AsyncHTTPTransport(verify=tls, limits=_LIMITS, proxy=proxy_for(origin))
        except (ValueError, ImportError, httpx.InvalidURL) as error:
            raise NoAnswer("connect", "The proxy in the environment is not an HTTP proxy.") from error
        self._opened.append(connection)
        return connection


def proxy_for(origin: str) -> str | None:
    scheme, _, host = origin.partition("://")
    if is_loopback(origin) or urllib.request.proxy_bypass(host):
        return None
    proxy = urllib.request.getproxies().get(scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


@cache
def _default_tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def trusting(ca_bundle: Path) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_bundle)
    except OSError as error:
        raise InputError(
            f"caBundle {ca_bundle} cannot be used: {error.strerror}.", "Name a file of certificates in PEM format."
        ) from error
    # As curl does. Python 3.13 would refuse an authority from a plain `openssl req -x509`, which has no key usage.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _showing(certificate: Path, ca_bundle: Path | None) -> ssl.SSLContext:
    context = trusting(ca_bundle) if ca_bundle else httpx.create_ssl_context()
    try:
        # Without a password, OpenSSL would ask for an encrypted key's on the terminal.
        context.load_cert_chain(certificate, password="")
    except OSError as error:
        raise InputError(
            f"clientCert {certificate} cannot be used: {error.strerror}.",
            "Name one PEM file with the certificate and its unencrypted key: `cat client.crt client.key > client.pem`.",
        ) from error
    return context


async def _read(response: httpx.Response, max_body: int) -> Reply:
    # httpx inflates a chunk whole, so a compression bomb would fill memory before any cap could apply.
    is_compressed = response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if is_compressed else None
    is_stream = response.headers.get("content-type", "").lower().startswith(_STREAM_TYPES)
    content = bytearray()
    cut = False
    try:
        async with asyncio.timeout(STREAM_SECONDS if is_stream else None):
            async for chunk in response.aiter_raw():
                content += inflater.decompress(chunk, max_body + 1 - len(content)) if inflater else chunk
                cut = len(content) > max_body
                if cut or (inflater and inflater.unused_data):
                    break
    except TimeoutError:
        cut = True
    finally:
        await response.aclose()
    return Reply(response.status_code, response.headers, bytes(content[:max_body]), cut)


def _leaves_connection_usable(request: httpx.Request, reply: Reply) -> bool:
    """Some servers drop it unannounced after a crash. Others send a body where HTTP has none, which garbles it."""
    has_no_body = request.method == "HEAD" or reply.status in (204, 304)
    may_send_one = reply.headers.get("content-length", "0") != "0" or "transfer-encoding" in reply.headers
    return reply.status < 500 and not (has_no_body and may_send_one)


def _explain(error: Exception) -> NoAnswer:
    cause: BaseException = error
    while deeper := cause.__cause__ or cause.__context__:
        if isinstance(cause, ssl.SSLCertVerificationError):
            break
        cause = deeper
    if isinstance(cause, ssl.SSLCertVerificationError):
        return NoAnswer("certificate", f"Its certificate is not trusted: {cause.verify_message}.")
    detail = (str(error) or str(cause) or type(error).__name__).rstrip(".")
    if isinstance(error, httpx.ConnectError | httpx.ProxyError):
        return NoAnswer("connect", f"Could not connect: {detail}.")
    return NoAnswer("dropped", f"The connection broke before a whole answer came: {detail}.")
