"""MCP servers for tests."""

import json
import sys
from pathlib import Path

from tests.support.cli import run_cli
from tests.support.servers import Reply

FAULTY = [sys.executable, "-S", str(Path(__file__).with_name("faulty_mcp.py"))]
SOUND_TOOLS = ["list_notes", "get_note"]


def audit_cli(*words):
    """Its JSON, with the exit status that the shell saw."""
    printed = run_cli("mcp", "audit", "--json", *(() if "--formats" in words else ("--formats", "md")), *words)
    assert printed.json["exitStatus"] == printed.status
    return printed.json


def only(*tools):
    return [f"--include={tool}" for tool in tools]


def found(result):
    return {(one["check"], one["path"], one["confidence"]) for one in result["findings"]}


def text(words, **more):
    return {"result": {"content": [{"type": "text", "text": words}], **more}}


def read_only(name, fields=None, required=(), **more):
    schema = {"type": "object", "properties": fields or {}, "required": list(required)}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": True}, **more}


def mcp_handler(tools, on_call):
    """For `serve_mock`. `on_call(name, arguments)` gives `{"result": ...}`, `{"error": ...}` or an HTTP reply."""
    greeting = {"capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}}
    results = {"initialize": greeting | {"protocolVersion": "2025-11-25"}, "tools/list": {"tools": tools}, "ping": {}}

    def handle(request):
        if request.method != "POST" or "id" not in request.json:
            return Reply(202 if request.method == "POST" else 405, b"")
        message = request.json
        if message["method"] == "tools/call":
            answer = on_call(message["params"]["name"], message["params"]["arguments"])
        elif message["method"] in results:
            answer = {"result": results[message["method"]]}
        else:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
        return Reply(200, {"jsonrpc": "2.0", "id": message["id"], **answer}) if isinstance(answer, dict) else answer

    return handle


def logged_calls(log):
    lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
    return [(call["name"], call["arguments"]) for call in map(json.loads, lines)]
