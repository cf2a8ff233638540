import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_spec_validator import validate

from api_mcp.openapi.build import build_document, dump
from api_mcp.openapi.documents import parse_document
from api_mcp.openapi.downgrade import Components
from api_mcp.openapi.load import load_served
from detectors.model import Body, Endpoint, Guard, Inventory, Parameter, SecurityScheme
from tests.support.schemas import INTEGER, STRING, record, ref, schemas

DEFINITIONS = {"Page[Item]": record(next=ref("Page[Item]")), "A": {"allOf": [ref("B")]}, "B": {"oneOf": [ref("A")]}}
SCHEMAS = schemas | st.sampled_from(
    [
        ref("Page[Item]") | {"default": 3},
        ref("A"),
        ref("Gone"),
        {"allOf": [STRING], "required": ["x"]},
        {"items": False},
    ]
)
PARAMETERS = st.builds(
    Parameter,
    name=st.sampled_from(["id", "a b", "q"]),
    location=st.sampled_from(["path", "query", "header", "cookie"]),
    schema=SCHEMAS,
)
ENDPOINTS = st.builds(
    Endpoint,
    method=st.sampled_from(["GET", "POST", "ANY", "PURGE"]),
    path=st.lists(st.sampled_from(["/", "a", "{id}", "{a b}", "{x:y}", "{", "}", "*", "é"]), max_size=5).map("".join),
    app=st.sampled_from(["", "shop"]),
    summary=st.text(max_size=8),
    parameters=st.lists(PARAMETERS, max_size=3),
    body=st.none() | st.builds(Body, schema=SCHEMAS, declared=st.booleans()),
    responses=st.dictionaries(st.sampled_from(["200", "299", "4XX", "default", "ok"]), SCHEMAS, max_size=2),
    guard=st.builds(Guard, access=st.sampled_from(["public", "signed-in", "unknown"])),
)
SCHEMES = st.builds(
    SecurityScheme,
    kind=st.sampled_from(["bearer", "basic", "header", "cookie"]),
    token_url=st.sampled_from(["", "/token"]),
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(ENDPOINTS, max_size=3), st.lists(SCHEMES, max_size=3))
def test_any_inventory_gives_a_valid_document_that_reads_the_same_in_both_formats(endpoints, security):
    document = build_document(Inventory(endpoints=endpoints, definitions=DEFINITIONS, security=security), title="1e3")
    validate(document)
    assert json.loads(dump(document, "json")) == document
    assert yaml.safe_load(dump(document, "yaml")) == parse_document(dump(document, "yaml"), "a.yaml") == document


def test_the_document_carries_what_the_scan_found():
    route = Endpoint(
        method="PUT",
        path="/carts/{id}",
        file="shop/carts.py",
        line=12,
        parameters=[Parameter(name="id", location="path", required=True, schema=INTEGER)],
        body=Body(schema=ref("Cart")),
        responses={"200": ref("Cart")},
        guard=Guard(access="roles", roles=["clerk"]),
    )
    twin = Endpoint(method="PUT", path="/carts/{key}", app="old", file="old/carts.py", line=3)
    inventory = Inventory(endpoints=[route, twin], definitions={"Cart": record("size", size=INTEGER)})
    document = build_document(inventory, title="Shop", base_url="http://localhost:8000/api")
    operation = document["paths"]["/carts/{id}"]["put"]
    assert operation["x-source"] == {"file": "shop/carts.py", "line": 12}
    assert operation["x-also-declared"] == [{"file": "old/carts.py", "line": 3}]

    loaded = load_served(dump(document, "yaml"), "openapi.yaml")
    [again] = loaded.endpoints
    assert (again.parameters, again.body, again.responses) == (route.parameters, route.body, route.responses)
    assert (again.guard.roles, loaded.definitions, loaded.base_paths) == (["clerk"], inventory.definitions, ["/api"])


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"anyOf": [STRING, {"type": "null"}], "default": "a"}, STRING | {"nullable": True, "default": "a"}),
        ({"anyOf": [STRING, INTEGER, {"type": "null"}]}, {"anyOf": [STRING, INTEGER], "nullable": True}),
        ({"type": ["string", "integer"]}, {"anyOf": [STRING, INTEGER]}),
        ({"exclusiveMinimum": 0}, {"minimum": 0, "exclusiveMinimum": True}),
        ({"const": 1, "examples": [1], "description": "One"}, {"enum": [1], "example": 1, "description": "One"}),
        ({"type": "array", "prefixItems": [STRING]}, {"type": "array", "items": {"anyOf": [STRING]}}),
        ({"patternProperties": {"^a": {}}, "additionalProperties": False}, {}),
        ({"pattern": r"\p{L}"}, {"x-pattern": r"\p{L}"}),
        (INTEGER | {"default": "many"}, INTEGER | {"x-default": "many"}),
        (STRING | {"format": "date", "default": "now"}, STRING | {"format": "date", "x-default": "now"}),
    ],
)
def test_schemas_in_the_older_dialect(schema, expected):
    assert Components({}).convert(schema) == expected
