"""The format version of the files that we write and read back."""

from typing import Any

import msgspec

from api_mcp.errors import InputError

FORMAT_VERSION = 1


def encode_file(record: object) -> bytes:
    content = msgspec.json.encode({"formatVersion": FORMAT_VERSION, **msgspec.to_builtins(record)})
    return msgspec.json.format(content) + b"\n"


def current_format(document: Any, source: str) -> dict[str, Any]:
    """The file's content in today's format. A file written by hand may leave its version out."""
    if not isinstance(document, dict):
        raise InputError(f"{source} does not hold a JSON object.", "Put its keys between { and }.")
    version = document.get("formatVersion", FORMAT_VERSION)
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"{source} has format version {version!r:.20}, and this api-mcp reads version {FORMAT_VERSION}.",
            "Upgrade api-mcp.",
        )
    return {key: value for key, value in document.items() if key not in ("formatVersion", "$schema")}
