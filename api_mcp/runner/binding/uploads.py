"""Files for the bodies that take one."""

import base64
from collections.abc import Callable
from typing import Any

from api_mcp.runner.binding.blueprint import Blueprint
from api_mcp.runner.binding.fields import name_of, with_value
from api_mcp.runner.messages import Upload
from api_mcp.runner.repair import FieldPath
from api_mcp.words import singular, words
from detectors.model import FORM, MULTIPART

_FILE_NOUNS = frozenset({"file", "upload", "attachment"})
_PICTURE_WORDS = frozenset({"image", "avatar", "photo", "picture", "logo", "icon", "thumbnail", "cover", "banner"})
_ONE_PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def likely_takes_a_file(blueprint: Blueprint) -> bool:
    """Upload middleware is invisible to a scan, and specs often leave it out too."""
    subjects = {*blueprint.nouns, *words(blueprint.endpoint.path)[-1:]}
    is_about_files = bool(subjects & (_FILE_NOUNS | _PICTURE_WORDS))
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
        return _file(media_type, token()), "application/octet-stream" if "*" in media_type else media_type
    declared: list[FieldPath] = [(name,) for name, field in blueprint.fields.items() if _is_file(field)]
    places = [*declared[:1], *(path for path in declared[1:] if blueprint.requires(("body", path))), *asked_for]
    if not places and (likely_takes_a_file(blueprint) or not blueprint.fields):
        places = [("file",)]
    for path in places:
        body = with_value(body, path, _file(f"{name_of(path)} {' '.join(blueprint.nouns)}", token()))
    return body, MULTIPART


def _is_file(field: Any) -> bool:
    return "'binary'" in str(field) or "contentMediaType" in str(field)


def _file(hint: str, name: str) -> Upload:
    if _PICTURE_WORDS.intersection(map(singular, words(hint))):
        return Upload(f"{name}.png", _ONE_PIXEL, "image/png")
    return Upload(f"{name}.txt")
