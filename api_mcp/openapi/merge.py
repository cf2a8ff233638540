"""Makes one inventory of what the source declares and what a spec says."""

from collections import Counter, defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from api_mcp.openapi.operations import better_body, joined_parameters
from api_mcp.openapi.subschemas import unused_name, with_references_renamed
from api_mcp.paths import segments, shape
from detectors.model import Endpoint, Guard, Inventory, JsonSchema, Unread

_MAX_PREFIX_SEGMENTS = 4
_LEAST_OVERLAP = 0.25
_IN_EVERY_SERVICE = {"", "health", "healthz", "ping", "status", "version", "metrics", "ready", "live"}


class _Alignment(NamedTuple):
    """How a spec's paths relate to the source's. At most one of the prefixes is set."""

    app: str = ""
    source_prefix: str = ""
    spec_prefix: str = ""


def merge(scanned: Inventory, spec: Inventory, *, chosen: bool = False) -> Inventory:
    """A spec that shares too little with the source is left out, unless the user or the running server `chosen` it."""
    servers = [endpoint for endpoint in scanned.endpoints if endpoint.kind == "server"]
    if not chosen and _describes_another_service(scanned, spec):
        reason = (
            "This spec matches too little of the source and was left out. To use it, name it in the `spec` setting."
        )
        return replace(scanned, unread=[*scanned.unread, Unread(file=spec.endpoints[0].file, reason=reason)])

    alignment, _ = _align(servers, spec)
    base_paths = [path.removesuffix(alignment.source_prefix) for path in spec.base_paths]
    prefix = alignment.spec_prefix
    if prefix and all(_is_under(endpoint.path, prefix) for endpoint in spec.endpoints):
        # Whether the server itself has this prefix, or only a gateway before it, shows when it is run.
        endpoints = [replace(endpoint, path=endpoint.path.removeprefix(prefix) or "/") for endpoint in spec.endpoints]
        spec, alignment = replace(spec, endpoints=endpoints), _Alignment(alignment.app)
        base_paths = [*(path + prefix for path in base_paths), prefix]

    scanned = _with_room_for(scanned, spec.definitions)
    return replace(
        scanned,
        endpoints=_joined_endpoints(scanned.endpoints, spec.endpoints, alignment),
        unread=scanned.unread + spec.unread,
        definitions=scanned.definitions | spec.definitions,
        security=scanned.security + [scheme for scheme in spec.security if scheme not in scanned.security],
        base_paths=[path for path in dict.fromkeys(scanned.base_paths + base_paths) if path],
    )


def _describes_another_service(scanned: Inventory, spec: Inventory) -> bool:
    from_source = [endpoint for endpoint in _telling(scanned.endpoints) if "source" in endpoint.origins]
    servers = [endpoint for endpoint in from_source if endpoint.kind == "server"]
    described = _telling(spec.endpoints)
    if not described or not (servers or len(from_source) > 2):
        return False
    alignment, shared = _align(servers or from_source, replace(spec, endpoints=described))
    if not servers:
        return shared == 0
    routes = sum(endpoint.app == alignment.app for endpoint in servers)
    return shared == 0 or shared < _LEAST_OVERLAP * min(routes, len(described))


def _telling(endpoints: list[Endpoint]) -> list[Endpoint]:
    return [endpoint for endpoint in endpoints if endpoint.path.strip("/") not in _IN_EVERY_SERVICE]


def _is_under(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(f"{prefix}/")


def _splits(path: str) -> list[tuple[str, str]]:
    """Each way to take a literal prefix off a path, the empty one first, with the shape of the rest."""
    parts = segments(shape(path))
    splits = [("", shape(path))]
    for length in range(1, min(len(parts), _MAX_PREFIX_SEGMENTS) + 1):
        if "{" in parts[length - 1]:
            break
        splits.append(("/" + "/".join(parts[:length]), "/" + "/".join(parts[length:])))
    return splits


def _align(routes: list[Endpoint], spec: Inventory) -> tuple[_Alignment, int]:
    """The alignment under which most operations meet a route, and how many do."""
    whole: dict[tuple[str, str], set[str]] = defaultdict(set)
    tails: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
    for route in routes:
        whole[route.method, shape(route.path)].add(route.app)
        for prefix, rest in _splits(route.path):
            if _names_something(rest) or prefix in ("", *spec.base_paths):
                tails[route.method, rest].add((route.app, prefix))

    votes: Counter[_Alignment] = Counter()
    for operation in spec.endpoints:
        for method in (operation.method, "ANY"):
            votes.update(_Alignment(app, prefix) for app, prefix in tails.get((method, shape(operation.path)), ()))
            for prefix, rest in _splits(operation.path)[1:]:
                if _names_something(rest):
                    votes.update(_Alignment(app, "", prefix) for app in whole.get((method, rest), ()))

    def is_stated(alignment: _Alignment) -> bool:
        return not alignment.spec_prefix and any(
            base.endswith(alignment.source_prefix) for base in ("", *spec.base_paths)
        )

    # One shared ending, such as `/users` and `/admin/users`, is no evidence of a prefix.
    needed = min(2, len(spec.endpoints), len(routes))
    credible = [alignment for alignment in sorted(votes) if is_stated(alignment) or votes[alignment] >= needed]
    if not credible:
        apps = {route.app for route in routes}
        return _Alignment(apps.pop() if len(apps) == 1 else ""), 0
    best = max(credible, key=lambda alignment: (votes[alignment], is_stated(alignment)))
    return best, votes[best]


def _names_something(path_shape: str) -> bool:
    return bool(path_shape.strip("/{}"))


def _joined_endpoints(known: list[Endpoint], described: list[Endpoint], alignment: _Alignment) -> list[Endpoint]:
    positions: dict[tuple[str, str], int] = {}
    for position, route in sorted(enumerate(known), key=lambda entry: entry[1].app != alignment.app):
        if route.kind == "server":
            positions.setdefault((route.method, shape(route.path)), position)

    joined: dict[int, dict[str, Endpoint]] = defaultdict(dict)
    added = []
    for operation in described:
        path = alignment.source_prefix + operation.path if alignment.source_prefix else operation.path
        shapes = [shape(path), shape(operation.path)]
        if alignment.spec_prefix and _is_under(path, alignment.spec_prefix):
            shapes.append(shape(path.removeprefix(alignment.spec_prefix)))
        keys = [(method, path_shape) for path_shape in shapes for method in (operation.method, "ANY")]
        key = next((key for key in keys if key in positions), None)
        if key is None:
            added.append(replace(operation, path=path, app=alignment.app))
            continue
        route = known[positions[key]]
        if key[1] not in shapes[:2]:  # the scan missed a mount that the spec knows
            route = replace(route, path=alignment.spec_prefix + route.path)
        joined[positions[key]].setdefault(operation.method, _joined(route, operation))

    merged = [list(joined[position].values()) or [route] for position, route in enumerate(known)]
    return [endpoint for endpoints in merged for endpoint in endpoints] + added


def _joined(route: Endpoint, operation: Endpoint) -> Endpoint:
    takes_body = route.method != "ANY" or operation.method in ("POST", "PUT", "PATCH")
    return replace(
        route,
        method=operation.method,
        summary=route.summary or operation.summary,
        handler=route.handler or operation.handler,
        parameters=joined_parameters(route, operation),
        body=better_body(route.body if takes_body else None, operation.body),
        responses=route.responses
        | {status: schema or route.responses.get(status, {}) for status, schema in operation.responses.items()},
        guard=_joined_guard(route.guard, operation.guard),
        confidence="high",
        origins=list(dict.fromkeys(route.origins + operation.origins)),
    )


def _joined_guard(source: Guard, spec: Guard) -> Guard:
    if source.access != "unknown" or spec.access == "unknown":
        return source
    return replace(spec, permissions=source.permissions or spec.permissions)


def _with_room_for(inventory: Inventory, incoming: dict[str, JsonSchema]) -> Inventory:
    """Renames the definitions whose names the spec also uses; a discriminator may rely on the spec's."""
    clashing = [name for name in inventory.definitions if name in incoming]
    if all(inventory.definitions[name] == incoming[name] for name in clashing):
        return inventory
    taken = {*inventory.definitions, *incoming}
    names = {}
    for name in clashing:
        names[name] = unused_name(name, taken)
        taken.add(names[name])

    def renamed(schema: JsonSchema) -> JsonSchema:
        return with_references_renamed(schema, names)

    endpoints = [
        replace(
            endpoint,
            parameters=[replace(parameter, schema=renamed(parameter.schema)) for parameter in endpoint.parameters],
            body=endpoint.body and replace(endpoint.body, schema=renamed(endpoint.body.schema)),
            responses={status: renamed(schema) for status, schema in endpoint.responses.items()},
        )
        for endpoint in inventory.endpoints
    ]
    definitions = {names.get(name, name): renamed(schema) for name, schema in inventory.definitions.items()}
    return replace(inventory, endpoints=endpoints, definitions=definitions)
