"""Builds an OpenAPI 3.0 document from an inventory."""

import json
import re
from http.client import responses as STATUS_PHRASES
from typing import Any, Literal

import yaml
from msgspec.structs import replace

from api_mcp.openapi.documents import reads_as_text
from api_mcp.openapi.downgrade import Components
from api_mcp.openapi.load import METHODS
from api_mcp.openapi.operations import distinct_operations, joined_parameters
from api_mcp.openapi.subschemas import unused_name
from api_mcp.paths import PARAMETER, parameter_names, shape
from detectors.model import JSON, Endpoint, Guard, Inventory, Parameter, SecurityScheme

Json = dict[str, Any]


def build_document(inventory: Inventory, *, title: str, base_url: str = "") -> Json:
    endpoints = distinct_operations(inventory)
    components = Components(inventory.definitions)
    schemes = _security_schemes(inventory, endpoints)
    templates: dict[str, str] = {}
    paths: dict[str, Json] = {}
    for endpoint in endpoints:
        # OpenAPI forbids two paths that differ only in the names of their parameters.
        template = templates.setdefault(shape(endpoint.path), _template(endpoint.path))
        method = endpoint.method.lower()
        method = method if method in METHODS else f"x-{method}"
        path_item = paths.setdefault(template, {})
        if method in path_item:  # another app of the project has the same route
            path_item[method].setdefault("x-also-declared", []).append(_source(endpoint))
        else:
            path_item[method] = _operation(endpoint, template, components) | _security(endpoint.guard, schemes)

    document: Json = {"openapi": "3.0.3", "info": {"title": title, "version": "1.0.0"}}
    if urls := [base_url] if base_url else inventory.base_paths:
        document["servers"] = [{"url": url} for url in urls]
    document["paths"] = dict(sorted(paths.items()))
    document["components"] = {"schemas": components.schemas(), "securitySchemes": schemes}
    return document


def dump(document: Json, file_format: Literal["json", "yaml"]) -> bytes:
    if file_format == "json":
        return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode("utf-8", errors="replace")
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, encoding="utf-8")


def _template(path: str) -> str:
    names: set[str] = set()
    pieces = PARAMETER.split(path)
    for position, piece in enumerate(pieces):
        if position % 2:
            names.add(name := unused_name(piece, names))
            pieces[position] = f"{{{name}}}"
        else:
            pieces[position] = piece.replace("{", "%7B").replace("}", "%7D")
    return "/" + "".join(pieces).lstrip("/")


def _operation(endpoint: Endpoint, template: str, components: Components) -> Json:
    operation: Json = {"summary": endpoint.summary} if endpoint.summary else {}
    if endpoint.app:
        operation["tags"] = [endpoint.app]
    in_path = [Parameter(name=name, location="path", schema={"type": "string"}) for name in parameter_names(template)]
    if parameters := joined_parameters(replace(endpoint, path=template, parameters=in_path), endpoint):
        operation["parameters"] = [_parameter(parameter, components) for parameter in parameters]
    if body := endpoint.body:
        content = {body.media_type: {"schema": components.convert(body.schema)}}
        operation["requestBody"] = {"required": body.required, "content": content}
        if not body.declared:
            operation["requestBody"]["description"] = "These fields were seen in use; no schema declares them."
    operation["responses"] = _responses(endpoint, components)
    if endpoint.file:
        operation["x-source"] = _source(endpoint)
    return operation


def _parameter(parameter: Parameter, components: Components) -> Json:
    described: Json = {
        "name": parameter.name,
        "in": parameter.location,
        "required": parameter.required or parameter.location == "path",
        "schema": components.convert(parameter.schema),
    }
    if parameter.style:
        described |= {"style": parameter.style, "explode": parameter.style == "deepObject"}
    return described


def _responses(endpoint: Endpoint, components: Components) -> Json:
    responses: Json = {}
    for status, schema in endpoint.responses.items():
        if not re.fullmatch("[1-5]([0-9]{2}|XX)|default", status):
            continue
        phrase = STATUS_PHRASES.get(int(status)) if status.isdigit() else None
        responses[status] = {"description": phrase or "Response"}
        if schema:
            responses[status]["content"] = {JSON: {"schema": components.convert(schema)}}
    return responses or {"default": {"description": "The response is not declared."}}


def _source(endpoint: Endpoint) -> Json:
    source = {"file": endpoint.file, "line": endpoint.line, "handler": endpoint.handler}
    return {key: value for key, value in source.items() if value}


def _security(guard: Guard, schemes: Json) -> Json:
    if guard.access == "unknown":
        return {}
    fields = {"x-roles": guard.roles, "x-permissions": guard.permissions, "x-guard": guard.evidence}
    security: Json = {"security": [] if guard.access == "public" else [{name: []} for name in schemes]}
    return security | {key: value for key, value in fields.items() if value}


def _security_schemes(inventory: Inventory, endpoints: list[Endpoint]) -> Json:
    schemes: Json = {}
    for scheme in inventory.security:
        if (described := _security_scheme(scheme)) not in schemes.values():
            schemes[unused_name(f"{scheme.kind}Auth", schemes)] = described
    if not schemes and any(endpoint.guard.access in ("signed-in", "roles") for endpoint in endpoints):
        description = "Assumed: the source shows guards, but not how the credential is sent."
        schemes["bearerAuth"] = {"type": "http", "scheme": "bearer", "description": description}
    return schemes


def _security_scheme(scheme: SecurityScheme) -> Json:
    if scheme.kind == "basic":
        return {"type": "http", "scheme": "basic"}
    if scheme.kind != "bearer":
        return {"type": "apiKey", "in": scheme.kind, "name": scheme.name}
    if scheme.token_url:
        return {"type": "oauth2", "flows": {"password": {"tokenUrl": scheme.token_url, "scopes": {}}}}
    return {"type": "http", "scheme": scheme.name or "bearer"}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML quotes by the rules of YAML 1.1, under which `1e3` and `08` are text; under 1.2 they are numbers.
        text = text.encode("utf-8", errors="replace").decode("utf-8")
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if reads_as_text(text) else "'")


_Dumper.add_representer(str, _Dumper.represent_text)
