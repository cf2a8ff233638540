"""Files for the bodies that take one."""

import base64
import mimetypes
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from api_mcp.knowledge.messages import Upload
from api_mcp.lexicon.bodies import FILE_NOUNS, PICTURE_WORDS
from api_mcp.runner.binding.blueprint import Blueprint
from api_mcp.runner.binding.fields import name_of, with_value
from api_mcp.runner.repair import FieldPath
from api_mcp.words import singular, words
from detectors.model import FORM, MULTIPART

_ONE_PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)

_SAMPLES = {
    "text/plain": b"sample\n",
    "text/csv": b"name\nsample\n",
    "image/png": _ONE_PIXEL,
    "application/json": b"{}",
    "application/xml": b"<sample/>",
    "application/zip": b"PK\x05\x06" + bytes(18),
    "application/pdf": b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
    b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj\n"
    b"trailer<</Root 1 0 R>>\n%%EOF\n",
}


def likely_takes_a_file(blueprint: Blueprint) -> bool:
    """Upload middleware is invisible to a scan, and specs often leave it out too."""
    subjects = {*blueprint.nouns, *words(blueprint.endpoint.path)[-1:]}
    is_about_files = bool(subjects & (FILE_NOUNS | PICTURE_WORDS))
    return blueprint.endpoint.method == "POST" and is_about_files and not blueprint.schema.get("required")


def with_uploads(
    body: Any, media_type: str, blueprint: Blueprint, asked_for: list[FieldPath], token: Callable[[], str]
) -> tuple[Any, str]:
    """The body and its media type. `asked_for` holds the fields in which the server says that it wants a file."""
    if "json" in media_type or media_type == FORM or body is None:
        return body, media_type
    if not media_type.startswith("multipart/"):
        if media_type.startswith("text/") and blueprint.schema.get("format") != "binary":
            return body, media_type
        upload = _file(media_type, token())
        return upload, upload.media_type
    declared: list[FieldPath] = [(name,) for name, field in blueprint.fields.items() if _is_file(field)]
    places = [*declared[:1], *(path for path in declared[1:] if blueprint.requires(("body", path))), *asked_for]
    if not places and (likely_takes_a_file(blueprint) or not blueprint.fields):
        places = [("file",)]
    for path in places:
        wanted = _declared_type(blueprint, name_of(path)) or _likely_type([name_of(path), *blueprint.nouns])
        body = with_value(body, path, _file(wanted, token()))
    return body, MULTIPART


def _is_file(field: Any) -> bool:
    return "'binary'" in str(field) or "contentMediaType" in str(field)


def _declared_type(blueprint: Blueprint, name: str) -> str:
    encodings = blueprint.endpoint.body.encodings if blueprint.endpoint.body else {}
    return encodings.get(name) or str(blueprint.fields.get(name, {}).get("contentMediaType", ""))


def _likely_type(names: list[str]) -> str:
    is_picture = any(singular(word) in PICTURE_WORDS for name in names for word in words(name))
    return "image/png" if is_picture else "text/plain"


def _file(declared: str, name: str) -> Upload:
    """A server may look into the file, so of the declared types we take one that we have a real sample of."""
    types = [each.strip() for each in declared.split(",")]
    fitting = (known for each in types for known in _SAMPLES if fnmatchcase(known, each))
    media_type = next(fitting, "application/octet-stream" if "*" in types[0] else types[0])
    extension = mimetypes.guess_extension(media_type) if media_type != "application/octet-stream" else None
    return Upload(name + (extension or ".txt"), _SAMPLES.get(media_type, _SAMPLES["text/plain"]), media_type)
