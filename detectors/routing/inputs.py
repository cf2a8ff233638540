"""Puts the parts of a request, declared or only read, on an endpoint."""

from typing import Literal

from detectors.engine.call import Call
from detectors.engine.text import strings
from detectors.engine.values import Const, Obj, Value
from detectors.model import Body, Endpoint, JsonSchema, Parameter
from detectors.routing.routers import Part
from detectors.schemas.types import Schemas

AUTOMATIC_HEADERS = {
    "authorization",
    "cookie",
    "host",
    "origin",
    "referer",
    "user-agent",
    "accept",
    "cache-control",
    "range",
    "content-type",
}
BODY_METHODS = ("POST", "PUT", "PATCH", "DELETE", "ANY")
PART_NAMES: dict[str, Part] = {
    **dict.fromkeys(("body", "json", "payload"), "body"),
    **dict.fromkeys(("query", "querystring"), "query"),
    **dict.fromkeys(("param", "params"), "path"),
    **dict.fromkeys(("header", "headers"), "header"),
    "form": "form",
}


def validated_parts(call: Call) -> list[tuple[Part, Value]]:
    named = [PART_NAMES[word] for word in [*strings(call.argument(0)), call.name] if word in PART_NAMES]
    found = [(named[0], value) for value in call.arguments if named and not isinstance(value, Const)]
    for value in call.arguments:
        entries = value.entries() if isinstance(value, Obj) else []
        found += [(PART_NAMES[key], held) for name, held in entries if (key := name.strip("{}").lower()) in PART_NAMES]
    return found


def declare(schemas: Schemas, endpoint: Endpoint, part: Part, schema: JsonSchema) -> None:
    """Gives an endpoint the schema of one part of its request, unless it has one."""
    part = _settled(endpoint, part)
    flat = schemas.resolved(schema)
    properties = flat.get("properties", {})
    if part in ("body", "form", "file"):
        if endpoint.body is None and endpoint.method in BODY_METHODS:
            endpoint.body = Body(schema=schema, media_type=_media_type(part))
        return
    for name, one in properties.items():
        add_parameter(
            endpoint, Parameter(name=name, location=part, required=name in flat.get("required", ()), schema=one)
        )


def add_parameter(endpoint: Endpoint, parameter: Parameter) -> None:
    if parameter.location == "header" and parameter.name.lower() in AUTOMATIC_HEADERS:
        return
    if not any((one.name, one.location) == (parameter.name, parameter.location) for one in endpoint.parameters):
        endpoint.parameters.append(parameter)


def add_read_fields(endpoint: Endpoint, part: Part, fields: dict[str, JsonSchema]) -> None:
    part = _settled(endpoint, part)
    if part not in ("body", "form", "file"):
        for name, schema in fields.items():
            add_parameter(endpoint, Parameter(name=name, location=part, schema={"type": "string"} | schema))
        return
    if endpoint.body is None and endpoint.method in BODY_METHODS:
        endpoint.body = Body(schema={"type": "object", "properties": {}}, media_type=_media_type(part), declared=False)
    if endpoint.body and not endpoint.body.declared:
        as_file: JsonSchema = {"type": "string", "format": "binary"} if part == "file" else {}
        endpoint.body.schema.setdefault("properties", {}).update({name: one | as_file for name, one in fields.items()})
        if part == "file":
            endpoint.body.media_type = _media_type(part)


def _settled(endpoint: Endpoint, part: Part) -> Literal["body", "form", "file", "query", "header", "cookie", "path"]:
    if part == "any":
        return "body" if endpoint.method in ("POST", "PUT", "PATCH") else "query"
    return part


def _media_type(part: Part) -> str:
    return {"form": "application/x-www-form-urlencoded", "file": "multipart/form-data"}.get(part, "application/json")
