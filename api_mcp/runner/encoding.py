"""Turns a request into the URL, headers and bytes that go on the wire."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from api_mcp.paths import as_text, fill
from api_mcp.runner.messages import Request, Upload
from detectors.model import FORM, MULTIPART

_BOUNDARY = "api-mcp-7d1c5e0b94f2a638"


def url_of(base_url: str, request: Request, credentials: Mapping[str, str] | None = None) -> str:
    query = _form_encoded({**request.query, **(credentials or {})})
    return base_url + fill(request.endpoint.path, request.path_values) + (f"?{query}" if query else "")


def body_of(request: Request) -> tuple[bytes, str]:
    """The body and its content type."""
    body, media_type = request.body, request.media_type
    if body is None:
        return b"", ""
    if isinstance(body, bytes):
        return body, media_type
    if isinstance(body, Upload):
        return body.content, media_type
    if media_type == FORM and isinstance(body, dict):
        return _form_encoded(body).encode(), FORM
    if media_type == MULTIPART and isinstance(body, dict):
        return _multipart(body)
    if isinstance(body, str) and "json" not in media_type:
        return _utf8(body), media_type
    return json.dumps(body, default=str).encode(), media_type


def _fields_of(values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Each item of a list repeats its name."""
    return [(name, item) for name, value in values.items() for item in (value if isinstance(value, list) else [value])]


def _form_encoded(values: Mapping[str, Any]) -> str:
    return urlencode([(_utf8(name), _field_bytes(value)) for name, value in _fields_of(values)], quote_via=quote)


def _multipart(values: Mapping[str, Any]) -> tuple[bytes, str]:
    content_type = f"{MULTIPART}; boundary={_BOUNDARY}"
    # Streaming parsers want the plain fields before the files.
    fields = sorted(_fields_of(values), key=lambda field: isinstance(field[1], Upload))
    if not fields:
        return f"--{_BOUNDARY}--\r\n".encode(), content_type
    parts = [(name, _part(value)) for name, value in fields]
    return httpx.Request("POST", "/", files=parts, headers={"Content-Type": content_type}).read(), content_type


def _part(value: Any) -> tuple[str | None, bytes, str | None]:
    if isinstance(value, Upload):
        return value.filename, value.content, value.media_type
    return None, _field_bytes(value), None


def _field_bytes(value: Any) -> bytes:
    return b"" if value is None else _utf8(as_text(value))


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
