"""Folds the endpoints that are one operation into one record."""

from msgspec.structs import replace

from api_mcp.paths import parameter_names, shape
from detectors.model import Body, Endpoint, Inventory, Parameter


def distinct_operations(inventory: Inventory) -> list[Endpoint]:
    """The server routes, or else the client calls. `ANY` becomes GET, and also POST when it reads a body."""
    endpoints = [endpoint for endpoint in inventory.endpoints if endpoint.kind == "server"] or inventory.endpoints
    found: dict[tuple[str, str, str], Endpoint] = {}
    for endpoint in endpoints:
        if endpoint.method == "ANY":
            continue
        key = endpoint.app, endpoint.method, shape(endpoint.path)
        if key not in found:
            found[key] = endpoint
        elif endpoint.kind == "client":  # of two routes only the first is served, but every call tells something
            first = found[key]
            found[key] = replace(first, parameters=joined_parameters(first, endpoint), body=first.body or endpoint.body)
    for endpoint in endpoints:
        if endpoint.method == "ANY":
            path_shape = shape(endpoint.path)
            found.setdefault((endpoint.app, "GET", path_shape), replace(endpoint, method="GET", body=None))
            if endpoint.body:
                found.setdefault((endpoint.app, "POST", path_shape), replace(endpoint, method="POST"))
    return list(found.values())


def joined_parameters(base: Endpoint, other: Endpoint) -> list[Parameter]:
    """Those of both, with the path parameters named as in `base`. Where both have a schema, `other` wins."""
    names = dict(zip(reversed(parameter_names(other.path)), reversed(parameter_names(base.path)), strict=False))
    joined = {_identity(parameter): parameter for parameter in base.parameters}
    for parameter in other.parameters:
        if parameter.location == "path":
            if parameter.name not in names:
                continue
            parameter = replace(parameter, name=names[parameter.name])
        if parameter.schema or _identity(parameter) not in joined:
            joined[_identity(parameter)] = parameter
    return list(joined.values())


def _identity(parameter: Parameter) -> tuple[str, str]:
    return parameter.location, parameter.name.lower() if parameter.location == "header" else parameter.name


def better_body(source: Body | None, spec: Body | None) -> Body | None:
    """The spec's, unless it says no more than "an object"."""
    if source and (spec is None or spec.schema.keys() <= {"type", "additionalProperties"}):
        return source
    return spec
