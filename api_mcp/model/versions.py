"""The format version of the files that we write and read back."""

import json
from typing import Any

import msgspec

from api_mcp.errors import InputError

FORMAT_VERSION = 1


def encode_file(record: object) -> bytes:
    return encode_json({"formatVersion": FORMAT_VERSION, **msgspec.to_builtins(record)})


def encode_json(document: object) -> bytes:
    try:
        return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
    except UnicodeEncodeError:
        # Half a surrogate pair has no UTF-8 form. Only the slower encoder can write it as an escape.
        return json.dumps(msgspec.to_builtins(document), indent=2).encode() + b"\n"


def current_format(document: Any, source: str) -> dict[str, Any]:
    """The file's content in today's format. A file written by hand may leave its version out."""
    if not isinstance(document, dict):
        raise InputError(f"{source} does not hold a JSON object.", "Put its keys between { and }.")
    version = document.get("formatVersion", FORMAT_VERSION)
    if version not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(
            f"{source} has format version {version!r:.20}, and this api-mcp reads version {FORMAT_VERSION}.",
            "Upgrade api-mcp.",
        )
    return {key: value for key, value in document.items() if key not in ("formatVersion", "$schema")}
