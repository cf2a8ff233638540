"""Aims a request that takes its IDs in the body or the query, such as a bulk delete, at one object."""

from dataclasses import replace
from typing import Any

from api_mcp.cases.schemas import Definitions, resolve, type_of, writable_fields
from api_mcp.runner.gate.writes import selectors_of
from api_mcp.runner.messages import Request
from detectors.model import JsonSchema


def selecting(request: Request, key: Any, definitions: Definitions) -> Request | None:
    """None if the endpoint declares no place for an ID, since it might then act on everything."""
    endpoint = request.endpoint
    selector = min(selectors_of(endpoint, dict(definitions)), key=lambda name: (len(name), name), default=None)
    if selector is None:
        return None
    if selector == "":
        return replace(request, body=[key])
    for parameter in endpoint.parameters:
        if (parameter.location, parameter.name) == ("query", selector):
            return replace(request, query={selector: _shaped(key, selector, parameter.schema, definitions)})
    schema = resolve(endpoint.body.schema if endpoint.body else {}, definitions)
    is_list = type_of(schema) == "array"
    fields = writable_fields(schema.get("items", {}) if is_list else schema, definitions)
    record = {selector: _shaped(key, selector, fields[selector], definitions)}
    return replace(request, body=[record] if is_list else record)


def _shaped(key: Any, name: str, schema: JsonSchema, definitions: Definitions) -> Any:
    declared = type_of(resolve(schema, definitions))
    return [key] if declared == "array" or (not declared and name.endswith("s")) else key
