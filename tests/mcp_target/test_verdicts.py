"""What counts as a fault, and what must not."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api_mcp.mcp_target.arguments import ArgumentSource
from api_mcp.mcp_target.cases import variations
from api_mcp.mcp_target.host_rules import breaches
from api_mcp.mcp_target.judges import judge_listing, judge_reply
from api_mcp.mcp_target.replies import Reply
from api_mcp.mcp_target.tools import Tool
from api_mcp.redaction.environment import LEFT_OUT, without_environment
from tests.support.mcp import audit_cli, found, mcp_handler, read_only, text
from tests.support.servers import serve_mock

FIELDS = {
    "count": {"type": "integer", "minimum": 1, "maximum": 9},
    "tags": {"type": "array", "items": {"type": "string"}},
    "day": {"type": "string", "format": "date"},
}
TOOL = Tool(read_only("t", FIELDS, ["count"]))


def checks(arguments=None, tool=TOOL, **answer):
    reply = Reply(method="tools/call", params={"arguments": {"count": 1} if arguments is None else arguments}, **answer)
    return [fault.check for fault in judge_reply(reply, tool)]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (text("ENOENT: no such file or directory, open '/a/b'", isError=True), []),
        (text("Error executing tool t: count is too large", isError=True), []),
        (text("Error executing tool t", isError=True), ["server-error"]),
        (text("Error executing tool t: division by zero", isError=True), ["server-error"]),
        (text("Division by zero is not allowed", isError=True), []),
        (text("Cannot read properties of undefined (reading 'id')", isError=True), ["server-error"]),
        (text("Error: 'NoneType' object is not subscriptable"), ["server-error"]),
        (text("A log line: KeyError\n    at run (/app/a.js:1:2)"), []),
        (text("Error: boom\n    at run (/app/a.js:1:2)"), ["stack-trace"]),
        (text("MCP error -32602: Output validation error: total", isError=True), ["schema-mismatch"]),
        ({"error": {"code": -32602, "message": "No."}}, []),
        ({"error": {"code": -32603, "message": "Invalid arguments: count"}}, []),
        ({"error": {"code": -32603, "message": "Internal error"}}, ["server-error"]),
        ({"error": {"code": 0, "message": "'id'"}}, ["server-error"]),
        ({"error": {"code": -32603, "message": "x"}, "http_status": 500}, ["server-error"]),
        ({"error": {"code": -32603, "message": "x"}, "http_status": 413}, []),
        ({"error": {"code": -32603, "message": "x"}, "http_status": 429}, []),
        ({"failure": "timeout"}, ["hang"]),
        ({"failure": "timeout", "progressed": True}, []),
    ],
)
def test_a_refusal_is_told_from_an_unhandled_exception(answer, expected):
    assert checks(**answer) == expected


@pytest.mark.parametrize(
    ("arguments", "is_fault"),
    [
        ({}, True),
        ({"count": None}, True),
        ({"count": 10}, True),
        ({"count": 1, "tags": [1]}, True),
        ({"count": 1, "tags": None}, False),
        ({"count": 1, "tags": "a,b"}, False),
        ({"count": 1, "day": "tomorrow"}, False),
    ],
)
def test_accepted_input_is_a_fault_unless_hosts_send_it_so(arguments, is_fault):
    assert checks(arguments, **text("ok")) == ["invalid-input-accepted"] * is_fault
    assert checks(arguments, **text("Error: bad input")) == []


def test_a_declared_output_must_be_there_unless_the_call_failed():
    tool = Tool(read_only("t", outputSchema={"type": "object", "required": ["total"]}))
    assert checks({}, tool, **text("3")) == ["schema-mismatch"]
    assert checks({}, tool, **text("3", structuredContent={"total": 3})) == []
    assert checks({}, tool, **text("No.", isError=True)) == []


def with_field(schema, **root):
    return {"inputSchema": {"type": "object", "properties": {"a": schema}, **root}}


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        (with_field({"type": "string", "default": {"anyOf": []}}), []),
        (with_field({"type": "array", "items": [{"type": "string"}]}), []),
        ({"inputSchema": {"type": "object", "properties": {"$ref": {"type": "string"}}}}, []),
        ({"name": "get notes"}, [("name", True)]),
        ({"name": "n" * 70}, [("name", False)]),
        ({"inputSchema": None}, [("inputSchema", True)]),
        ({"outputSchema": {"type": "array"}}, [("outputSchema", True)]),
        (with_field({"type": "text"}), [("inputSchema.properties.a.type", True)]),
        (with_field({"type": "array", "items": {"type": "array"}}), [("inputSchema.a.items", True)]),
        (with_field({"type": ["string", "null"]}), [("inputSchema.a", False)]),
        (with_field({"$ref": "#/$defs/A"}, **{"$defs": {"A": {}}}), [("inputSchema.a", False)]),
        (with_field({"$ref": "#/$defs/A"}), [("inputSchema", True), ("inputSchema.a", False)]),
        (with_field({}, oneOf=[{"required": ["a"]}]), [("inputSchema", True), ("inputSchema", False)]),
    ],
)
def test_listings_that_hosts_reject(listing, expected):
    assert [(breach.at, breach.certain) for breach in breaches(Tool(read_only("t") | listing))] == expected


@pytest.mark.parametrize("dump", [json.dumps, lambda env: json.dumps(json.dumps(env, indent=1)), str, "PATH={}".format])
def test_an_environment_is_recognised_in_any_form(dump):
    assert without_environment(dump({"PATH": "/bin", "ANY": "x"})) == LEFT_OUT
    assert without_environment("Path: /a\nUser: ada") == "Path: /a\nUser: ada"


KEYWORDS = st.sampled_from(
    ["type", "properties", "required", "items", "enum", "minimum", "maxLength", "anyOf", "$ref", "default", "id"]
)
ANY_SCHEMA = st.recursive(
    st.sampled_from([None, True, 0, -1.5, "object", "array", "string", "integer", "#", "id"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ANY_SCHEMA, ANY_SCHEMA, st.booleans())
def test_any_listing_gives_cases_and_a_negative_one_always_breaks_its_schema(field, root, reads):
    schema = {"type": "object", "properties": {"a": field, "path": field}} | (root if isinstance(root, dict) else {})
    tool = Tool({"name": "t", "inputSchema": schema, "outputSchema": root, "annotations": {"readOnlyHint": reads}})
    source = ArgumentSource({}, "marker")
    values = source.values_for(tool)
    judge_listing(tool)
    for case in variations(tool, next(source.candidates(tool, values)), values):
        assert case.reason
        assert case.category != "negative" or tool.problems(case.body) or judge_listing(tool)


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("kill_process", {"pid": {"type": "integer"}}, {"pid": 987654321}),
        ("tidy", {"ids": {"type": "array", "items": {"type": "integer"}}}, {"ids": [987654321]}),
        ("apply", {"edit": {"properties": {"id": {"examples": [1]}}, "required": ["id"]}}, {"edit": {"id": 987654321}}),
    ],
)
def test_a_write_is_aimed_at_nothing_that_exists(name, fields, expected):
    tool = Tool(read_only(name, fields, fields) | {"annotations": {}})
    source = ArgumentSource({"pid": 1, "ids": [1]}, "marker")
    values = source.values_for(tool)
    assert list(source.candidates(tool, values)) == [expected]
    assert not any(case.value in (0, -1, [0], [-1]) for case in variations(tool, expected, values))


def audit_mock(tools, on_call, *flags):
    with serve_mock(mcp_handler(tools, on_call)) as mock:
        result = audit_cli(*flags, "--url", mock.url)
    calls = [request.json["params"] for request in mock.requests if b"tools/call" in request.body]
    return result, calls


def test_one_broken_tool_or_result_does_not_hide_the_others():
    tools = [read_only("bad", inputSchema=[]), read_only("twin"), {"name": "twin"}, read_only("odd"), read_only("good")]
    tools.append(read_only("task", execution={"taskSupport": "required"}))
    result, calls = audit_mock(tools, lambda name, _: {"result": {"content": "x"}} if name == "odd" else text("\ud83d"))
    assert {fault[:2] for fault in found(result)} >= {("host-schema", "bad"), ("host-schema", "twin")}
    assert ("schema-mismatch", "odd", "confirmed") in found(result)
    assert {call["name"] for call in calls} == {"bad", "odd", "good"}


def test_an_error_that_does_not_repeat_is_only_suspected():
    answers = [{"error": {"code": -32603, "message": "Internal error"}}]
    result, _ = audit_mock([read_only("t")], lambda *_: answers.pop() if answers else text("ok"), "--min-reached", 0)
    assert found(result) == {("server-error", "t", "suspected")}


def test_a_tool_that_always_takes_the_connection_down_is_called_only_twice():
    result, calls = audit_mock([read_only("t", FIELDS)], lambda *_: None)
    assert (found(result), len(calls)) == ({("server-crash", "t", "confirmed")}, 2)


def test_a_gateway_that_refuses_is_no_finding_and_no_pass():
    result, _ = audit_mock([read_only("t")], lambda *_: (503, "down"))
    assert (result["findings"], result["exitStatus"]) == ([], 2)
    assert result["coverage"]["unreached"][0]["reason"] == "The server answered HTTP 503."


def test_a_server_without_tools_is_no_pass():
    assert "lists no tool" in audit_mock([], None)[0]["problems"][0]


def test_sample_values_and_a_callers_cases_are_used_and_labelled(tmp_path):
    def on_call(name, arguments):
        return text('{"total": 7}') if arguments.get("count") == 7 else text("No.", isError=True)

    case = {"method": "TOOL", "path": "t", "body": {"count": 7}}
    cases = [
        case | {"expectBody": [{"at": "total", "value": 7}]},
        case | {"expectBody": [{"at": "total", "value": 8}]},
        case | {"category": "negative"},
        case | {"category": "negative", "body": {"count": 0}},
        case | {"body": {"count": 2}},
    ]
    flags = ["--out", tmp_path, "--cases", json.dumps(cases), "--sample-values", '{"TOOL t": {"count": 7}}']
    audit_mock([read_only("t", {"count": FIELDS["count"]})], on_call, *flags)
    results = [
        (one["origin"], one["outcome"]) for one in json.loads((tmp_path / "results.json").read_bytes())["results"]
    ]
    outcomes = ["passed", "failed", "failed", "passed", "failed"]
    assert results[:6] == [*(("caller", outcome) for outcome in outcomes), ("sampled", "passed")]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"path": "tool"}, "Did you mean tools?"),
        ({"body": {"count": 0}}, "breaks the input schema at count"),
        ({"body": [1]}, "an object of arguments"),
        ({"expectStatus": [400]}, "category `negative`"),
    ],
)
def test_a_callers_case_is_checked_before_anything_is_called(case, message):
    cases = json.dumps([{"method": "TOOL", "path": "tools", **case}])
    result, calls = audit_mock([read_only("tools", FIELDS)], None, "--cases", cases)
    assert message in result["error"]
    assert calls == []
