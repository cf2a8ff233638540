"""Error bodies in the shapes that validators give them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api_mcp.cases.values import Values
from api_mcp.runner.repair import read_complaints

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
EMAIL = STRING | {"format": "email"}


def pydantic(loc, msg, kind="value_error"):
    return {"detail": [{"type": kind, "loc": loc, "msg": msg, "input": {"note": "name is required"}}]}


def zod(**issue):
    return {"error": {"issues": [{"message": "Nope", "path": ["a"], **issue}]}}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (pydantic(["body", "items", 3, "sku"], "Field required"), [("body", "items.0.sku", "missing", {})]),
        (pydantic(["query", "n"], "Input should be a valid integer"), [("query", "n", "wrong", INTEGER)]),
        (pydantic(["body", "a"], "Input should be 'x', 'y' or 'z'"), [("body", "a", "wrong", {"enum": [*"xyz"]})]),
        (
            pydantic(["body", "a"], "String should have at least 8 characters"),
            [("body", "a", "wrong", {"minLength": 8})],
        ),
        (pydantic(["body", "a"], "Input should be greater than 4"), [("body", "a", "wrong", {"minimum": 5})]),
        (pydantic(["body", "a"], "Input should be less than 4.5"), [("body", "a", "wrong", {"maximum": 3.5})]),
        (pydantic(["body", "a"], "Extra inputs are not permitted"), [("body", "a", "unwanted", {})]),
        (pydantic(["body"], "Input should be a valid list", "list_type"), [("body", "", "wrong", {"type": "array"})]),
        (zod(code="invalid_type", expected="number", received="undefined"), [("", "a", "missing", {"type": "number"})]),
        (zod(code="invalid_value", values=["on", "off"]), [("", "a", "wrong", {"enum": ["on", "off"]})]),
        (zod(code="too_small", minimum=2, origin="array"), [("", "a", "wrong", {"minItems": 2})]),
        (zod(code="invalid_format", format="email", path=["body", "to"]), [("body", "to", "wrong", EMAIL)]),
        (zod(code="unrecognized_keys", keys=["b"]), [("", "a.b", "unwanted", {})]),
        (
            {"name": "ZodError", "message": json.dumps([{"code": "custom", "path": ["a"], "message": "Required"}])},
            [("", "a", "missing", {})],
        ),
        (
            [
                {"instancePath": "/a", "keyword": "required", "params": {"missingProperty": "b"}},
                {"instancePath": "", "keyword": "additionalProperties", "params": {"additionalProperty": "c"}},
                {"instancePath": "/d", "keyword": "enum", "params": {"allowedValues": [1, 2]}, "message": "no"},
            ],
            [("", "a.b", "missing", {}), ("", "c", "unwanted", {}), ("", "d", "wrong", {"enum": [1, 2]})],
        ),
        (
            {"path": "/api/a", "errors": [{"field": "pin", "defaultMessage": "size must be between 4 and 6"}]},
            [("", "pin", "wrong", {"minLength": 4, "maxLength": 6})],
        ),
        (
            {"errors": [{"path": "date", "msg": "Invalid date", "location": "query"}]},
            [("query", "date", "wrong", {})],
        ),
        ([{"property": "n", "constraints": {"isInt": "n must be an integer number"}}], [("", "n", "wrong", INTEGER)]),
        (
            {"errors": [{"source": {"pointer": "/data/attributes/a"}, "detail": "can't be blank"}]},
            [("", "data.attributes.a", "missing", {})],
        ),
        (
            {"message": ["This field is required."], "lines": [{"qty": ["A valid integer is required."]}]},
            [("", "message", "missing", {}), ("", "lines.0.qty", "missing", INTEGER)],
        ),
        (
            {"message": "Invalid.", "errors": {"user.work_email": ["The work email has already been taken."]}},
            [("", "user.work_email", "taken", {})],
        ),
        ({"errors": {"json": {"a": ["Must be one of: x, y."]}}}, [("body", "a", "wrong", {"enum": ["x", "y"]})]),
        ({"kind": "This field is required"}, [("", "kind", "missing", {})]),
        (
            {"details": [{"location": "body", "name": "data.id", "description": "Required"}]},
            [("body", "data.id", "missing", {})],
        ),
        ({"errors": {"a": "Missing required parameter"}}, [("", "a", "missing", {})]),
        ({"a": [{"message": "This field may not be blank.", "code": "blank"}]}, [("", "a", "missing", {})]),
        (
            {"message": ["to must be an email", "property x should not exist"], "error": "Bad Request"},
            [("", "to", "wrong", EMAIL), ("", "x", "unwanted", {})],
        ),
        (
            {"message": '"a[0].b" is required. "c" is not allowed'},
            [("", "a.0.b", "missing", {}), ("", "c", "unwanted", {})],
        ),
        ({"message": '"a" is not allowed to be empty'}, [("", "a", "missing", {})]),
        ({"message": '"a" length must be 5 characters long'}, [("", "a", "wrong", {"minLength": 5, "maxLength": 5})]),
        (
            {"message": '"a" fails to match the required pattern: /^x$/'},
            [("", "a", "wrong", STRING | {"pattern": "^x$"})],
        ),
        ({"message": "body/a must have required property 'b'"}, [("body", "a.b", "missing", {})]),
        ({"message": "querystring/n must be <= 9"}, [("query", "n", "wrong", {"maximum": 9})]),
        (
            {"error": "Key: 'In.To' Error:Field validation for 'To' failed on the 'email' tag"},
            [("", "To", "wrong", EMAIL)],
        ),
        ({"detail": "Required request parameter 'q' is not present."}, [("query", "q", "missing", {})]),
        ("Missing required fields: x, y and z", [("", name, "missing", {}) for name in "xyz"]),
        ({"error": "title and body are required"}, [("", "title", "missing", {}), ("", "body", "missing", {})]),
        ({"error": "No file uploaded"}, [("", "file", "missing", {})]),
        ("NOT NULL constraint failed: notes.title", [("", "title", "missing", {})]),
        ({"validation_errors": {"a": ["This field is required."]}}, [("", "a", "missing", {})]),
        ({"validation_errors": {"non_field_errors": ["b is required"]}}, [("", "b", "missing", {})]),
        ([{"path": "/body/a", "message": "It does not allow additional properties"}], [("body", "a", "unwanted", {})]),
        ([{"path": "/body", "message": "It must be array"}], [("body", "", "wrong", {"type": "array"})]),
        ({"message": "[Title]: Required"}, [("", "Title", "missing", {})]),
        ({"message": "Missing config option: url"}, [("", "config.url", "missing", {})]),
        ("json: cannot unmarshal string into Go struct field In.age of type int64", [("", "age", "wrong", INTEGER)]),
        (
            "isbn must be 13 digits and title is required",
            [("", "isbn", "wrong", STRING | {"pattern": "^[1-9][0-9]{12}$"}), ("", "title", "missing", {})],
        ),
        ({"a": ["JSON not valid"]}, [("", "a", "wrong", STRING | {"format": "json-string"})]),
        ({"error": "Something went wrong"}, []),
        ({"error": "This is not allowed"}, []),
        ({"message": "Invalid payload", "stack": "x is required"}, []),
    ],
)
def test_each_family_is_read(document, expected):
    found = read_complaints(document)
    assert [(each.location, ".".join(map(str, each.path)), each.fault, each.wanted) for each in found] == expected


KEY_NAMES = """loc msg type path code keys keyword params missingProperty instancePath field message errors detail
source pointer constraints minimum expected options values origin format a 0"""
WORDING = 'a|must be|one of|[|]|"|,| |is required|between|1|-2.5|and|at least|characters|match pattern|/|(|.|²|{'
KEYS = st.sampled_from(KEY_NAMES.split())
PHRASES = st.lists(st.sampled_from(WORDING.split("|")), max_size=12).map(" ".join)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | KEYS | PHRASES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=6),
    max_leaves=20,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(DOCUMENTS)
def test_any_error_body_gives_schemas_that_values_can_be_made_from(document):
    values = Values({})
    for complaint in read_complaints(document):
        assert all(isinstance(step, str | int) for step in complaint.path)
        json.dumps(values.valid(complaint.wanted, "field"))
