"""Files for the bodies that take one."""

import base64
from typing import Any

from api_mcp.runner.binding.bodies import Bodies
from api_mcp.runner.binding.fields import ABSENT, name_of, value_at, with_value
from api_mcp.runner.messages import FORM, MULTIPART, Upload
from api_mcp.runner.repair import FieldPath
from api_mcp.words import singular, words
from detectors.model import JsonSchema

_PICTURE_WORDS = frozenset({"image", "avatar", "photo", "picture", "logo", "icon", "thumbnail", "cover", "banner"})
_ONE_PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def with_uploads(
    body: Any, media_type: str, schema: JsonSchema, asked_for: list[FieldPath], bodies: Bodies
) -> tuple[Any, str]:
    """The body and its media type. `asked_for` holds the fields in which the server says that it wants a file."""
    if "json" in media_type or media_type == FORM or body is None:
        return body, media_type
    if not media_type.startswith("multipart/"):
        is_file = schema.get("format") == "binary" or not media_type.startswith("text/")
        return (_file(media_type, bodies), media_type.replace("*", "png")) if is_file else (body, media_type)
    declared = [(name,) for name, field in schema.get("properties", {}).items() if _is_file(field)]
    for path in [*declared[:1], *asked_for] or ([] if schema.get("properties") else [("file",)]):
        body = with_value(body, path, _file(name_of(path), bodies))
    for path in declared[1:]:
        if value_at(body, path) is not ABSENT:
            body = with_value(body, path, _file(name_of(path), bodies))
    return body, MULTIPART


def _is_file(field: Any) -> bool:
    return "'binary'" in str(field) or "contentMediaType" in str(field)


def _file(hint: str, bodies: Bodies) -> Upload:
    name = bodies.token({})
    if _PICTURE_WORDS.intersection(map(singular, words(hint))):
        return Upload(f"{name}.png", _ONE_PIXEL, "image/png")
    return Upload(f"{name}.txt")
