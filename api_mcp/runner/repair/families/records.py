"""One record for each field: Spring, Joi, express-validator, class-validator, JSON:API and many home-made errors."""

from collections.abc import Iterator
from typing import Any

from api_mcp.runner.repair.complaint import Complaint, FieldPath, field_path, location_named, split_location
from api_mcp.runner.repair.wording import complaint_from, without_name

_FIELD_KEYS = ("field", "fieldName", "propertyPath", "propertyName", "property", "param", "parameter", "attr", "path")
_MESSAGE_KEYS = ("defaultMessage", "message", "msg", "errorMessage", "detail", "reason", "description", "error", "code")


def read(error: dict[str, Any]) -> Iterator[Complaint]:
    path = _path_of(error)
    if not path:
        return
    name, location = str(path[-1]), location_named(error.get("location") or error.get("in"))
    if _is_within_request(error.get("path")):
        location, path = split_location(path)
    for message in _messages_of(error):
        yield complaint_from(path, without_name(message, name), location)


def _path_of(error: dict[str, Any]) -> FieldPath:
    if _is_within_request(error.get("path")):
        return field_path(error["path"])
    for holder in (error, error.get("source"), error.get("extensions")):
        if not isinstance(holder, dict):
            continue
        if pointer := holder.get("pointer"):
            return field_path(pointer)
        for key in (*_FIELD_KEYS, "name") if "location" in holder or "in" in holder else _FIELD_KEYS:
            # Spring and Nest also call the URL of the request `path`.
            if holder.get(key) and not str(holder[key]).startswith("/"):
                return field_path(holder[key])
    return ()


def _is_within_request(path: Any) -> bool:
    """As `/body/name` is, from validators that work from an OpenAPI document."""
    return isinstance(path, str) and f"{path}/".startswith(("/body/", "/query/", "/params/", "/headers/"))


def _messages_of(error: dict[str, Any]) -> list[str]:
    if isinstance(constraints := error.get("constraints"), dict):
        return [str(message) for message in constraints.values()]
    return [error[key] for key in _MESSAGE_KEYS if isinstance(error.get(key), str)][:1]
