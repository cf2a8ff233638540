"""Reads the path under which a spec's operations are served. Its host is never used, since it may be production."""

import re

from api_mcp.openapi.references import Node
from api_mcp.paths import PARAMETER, segments

_OPENS_WITH_HOST = re.compile(r"[^/]*\.[a-z]{2,}(/|$)|[^/]*:|\{|localhost")


def server_paths(holder: Node) -> list[str]:
    """Of the `servers` of a document, a path or an operation."""
    return [_server_path(server) for server in holder.at("servers").members()]


def clean_base(path: str) -> str:
    """Empty for a path that still has a variable in it."""
    parts = [part for part in segments(re.split("[?#]", path)[0]) if part not in (".", "..")]
    return "" if "{" in path else "".join(f"/{part}" for part in parts)


def _server_path(server: Node) -> str:
    def default(variable: re.Match[str]) -> str:
        declared = server.at("variables").at(variable[1])
        return declared.at("default").text if "default" in declared.mapping else variable[0]

    url = PARAMETER.sub(default, server.at("url").text or server.text)
    if "//" in url:
        url = url.partition("//")[2].partition("/")[2]
    elif _OPENS_WITH_HOST.match(url):
        url = url.partition("/")[2]
    return clean_base(url)
