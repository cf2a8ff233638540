"""Writes files so that a reader sees the old content or the new, never a part."""

import uuid
from pathlib import Path

from api_mcp.errors import InputError


def replace_file(path: Path, content: bytes) -> Path:
    # Renaming also replaces a symbolic link rather than writing through it.
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Could not write {path}: {error.strerror}.",
            "Close any program that has it open, free some disk space, or choose another output folder.",
        ) from error
    return path
