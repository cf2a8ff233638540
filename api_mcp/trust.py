"""Which hosts may be contacted. The project's own files never vouch for one."""

import ipaddress
from collections.abc import Iterable
from pathlib import Path

import httpx
import platformdirs

from api_mcp.errors import InputError, UntrustedHost
from api_mcp.files import replace_file
from api_mcp.model.reading import read_record
from api_mcp.model.versions import encode_file, read_document
from detectors.model import Record


class _TrustFile(Record, kw_only=True):
    projects: dict[str, list[str]] = {}
    """Origins, by the project's absolute path."""


def parse_url(text: str) -> httpx.URL:
    """Trust and sending share this parser, so they cannot disagree about the host."""
    remedy = "Write it in full, as in http://localhost:8080/api."
    try:
        url = httpx.URL(text.strip())
        is_complete = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError) as error:
        raise InputError("A URL in the settings cannot be read.", remedy) from error
    if url.userinfo or (not is_complete and "@" in text):
        raise InputError("A URL in the settings holds a login.", "Give the login in roles or gatewayHeaders instead.")
    if not is_complete:
        raise InputError(f"{text.partition('?')[0]!r:.200} is not an HTTP URL.", remedy)
    return url


def origin_of(url: str) -> str:
    parsed = parse_url(url)
    return f"{parsed.scheme}://{parsed.netloc.decode('ascii')}"


def is_loopback(url: str) -> bool:
    host = parse_url(url).host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    # Servers print 0.0.0.0 as their address, and connecting to it reaches this machine.
    return address.is_loopback or address.is_unspecified


def require_trusted(url: str, project: Path, named: Iterable[str] = ()) -> None:
    """`named` holds the URLs that the user gave in the call, by flag or in the environment."""
    origin = origin_of(url)
    if is_loopback(url) or origin in (origin_of(other) for other in named if "://" in other):
        return
    if origin not in _read_trusted().projects.get(str(project.resolve()), []):
        raise UntrustedHost(
            f"{origin} is named only in the project's files and may be production, so nothing was sent to it.",
            "Ask the user whether it may be tested. If so, name it in the call (as baseUrl or --base-url), "
            f"or have the user run `api-mcp trust {origin}` in the project's folder.",
        )


def trust(project: Path, url: str) -> str:
    """Let audits of `project` contact the URL's origin from now on, and give that origin."""
    origin = origin_of(url)
    trusted = _read_trusted()
    origins = trusted.projects.setdefault(str(project.resolve()), [])
    if origin not in origins:
        origins.append(origin)
        replace_file(trust_file(), encode_file(trusted))
    return origin


def trust_file() -> Path:
    return platformdirs.user_config_path("api-mcp", appauthor=False) / "trusted.json"


def _read_trusted() -> _TrustFile:
    path = trust_file()
    if not path.exists():
        return _TrustFile()
    return read_record(read_document(path, max_megabytes=5), _TrustFile, str(path))
