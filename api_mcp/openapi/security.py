"""Reads who may call an operation, and how a credential is sent."""

from typing import Literal

from api_mcp.openapi.references import Node
from detectors.model import Guard, SecurityScheme

_KEY_PLACES: dict[str, Literal["header", "query", "cookie"]] = {
    "header": "header",
    "query": "query",
    "cookie": "cookie",
}


def read_guard(operation: Node, root: Node, file: str, line: int) -> Guard:
    declared = operation.at("security") if "security" in operation.mapping else root.at("security")
    if not isinstance(declared.value, list):
        return Guard(origin="spec")
    if not declared.value or {} in declared.value:
        return Guard(access="public", evidence="security: []", file=file, line=line, origin="spec")
    requirements = [entry for requirement in declared.members() for entry in requirement.entries()]
    if not requirements:
        return Guard(origin="spec")
    roles = [role.text for role in operation.at("x-roles").members() if role.text]
    return Guard(
        access="roles" if roles else "signed-in",
        roles=roles,
        permissions=list(dict.fromkeys(scope.text for _, scopes in requirements for scope in scopes.members())),
        evidence="security: " + ", ".join(dict.fromkeys(name for name, _ in requirements)),
        file=file,
        line=line,
        origin="spec",
    )


def read_scheme(scheme: Node) -> SecurityScheme | None:
    kind, word = scheme.at("type").text.lower(), scheme.at("scheme").text
    if kind == "basic" or (kind == "http" and word.lower() == "basic"):
        return SecurityScheme(kind="basic")
    if kind == "http":
        return SecurityScheme(kind="bearer", name="" if word.lower() == "bearer" else word)
    if kind in ("oauth2", "openidconnect"):
        password_flow = scheme if scheme.at("flow").text == "password" else scheme.at("flows").at("password")
        return SecurityScheme(kind="bearer", token_url=password_flow.at("tokenUrl").text)
    if kind == "apikey" and scheme.at("in").text in _KEY_PLACES:
        return SecurityScheme(kind=_KEY_PLACES[scheme.at("in").text], name=scheme.at("name").text)
    return None
