from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from api_mcp.cases.values import Values
from api_mcp.cases.values.patterns import matching
from api_mcp.cases.values.reserved import with_reserved_names
from api_mcp.lexicon.fields import meaning
from tests.support.schemas import INTEGER, STRING, record, ref, schemas


def assert_valid(schema, value, definitions=None):
    checker = Draft202012Validator.FORMAT_CHECKER
    Draft202012Validator(schema | {"$defs": definitions or {}}, format_checker=checker).validate(value)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(schemas, st.booleans(), st.sampled_from(["", "run42"]))
def test_values_satisfy_their_schema(schema, full, marker):
    assert_valid(schema, Values({}, marker=marker).valid(schema, full=full))


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.5},
        {"type": "integer", "maximum": -10, "multipleOf": 4},
        {"allOf": [{"type": "number", "minimum": 3, "maximum": 99}, {"type": "integer", "minimum": 8, "maximum": 9}]},
        {"allOf": [{"enum": ["a", "b"]}, {"enum": ["b", "c"]}]},
        {"allOf": [{"type": "array", "items": INTEGER}, {"minItems": 1, "items": {"minimum": 5}}]},
        {"allOf": [{"oneOf": [record("a"), record("b")]}, {"oneOf": [record("c"), record("d")]}]},
        {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3, "uniqueItems": True},
        {"type": "array", "prefixItems": [INTEGER, STRING], "minItems": 2},
        {"type": "array", "contains": {"const": 4}},
        {"type": "array", "maxItems": 0},
        {"type": "object", "minProperties": 2, "additionalProperties": INTEGER},
        {"oneOf": [record(a=INTEGER), record(a=STRING)]},
        {"type": "string", "pattern": "^[a-f0-9]+$", "minLength": 64, "maxLength": 64},
        {"type": "string", "pattern": r"^[\u0020-\uffff]{300}\.x$"},
        {"type": "string", "format": "email", "maxLength": 16},
        {"type": "null"},
    ],
)
def test_awkward_schemas(schema):
    assert_valid(schema, Values({}).valid(schema))


def test_patterns_that_cannot_be_spelled_out_end_quickly():
    assert list(matching("((a{999}){999}){999}", 0, Random(0))) == []
    assert list(matching("(?<=a+", 0, Random(0))) == []


def test_patterns_in_other_dialects():
    value = Values({}).valid({"pattern": r"^(?<code>\p{Lu}{2})[\p{N}]\P{L}$"})
    assert [character.isupper() for character in value] == [True, True, False, False]
    assert value[2:].isdigit()


@pytest.mark.parametrize(
    "schema",
    [
        {"pattern": "^((a{999}){999}){999}$"},
        {"type": "string", "minLength": 10**12},
        {"type": "array", "minItems": 10**9, "items": {"type": "array", "minItems": 10**9}},
        ref("Endless"),
        ref("Crate"),
    ],
)
def test_a_schema_that_asks_for_too_much_gives_a_small_value(schema):
    definitions = {
        "Endless": record("left", "right", left=ref("Endless"), right=ref("Endless")),
        "Crate": {"allOf": [ref("Box")]},
        "Box": {"allOf": [ref("Crate")]},
    }
    assert len(str(Values(definitions).valid(schema, full=True))) < 200_000


def test_a_recursive_schema_gets_a_small_body():
    definitions = {"Folder": record("name", name=STRING, children={"type": "array", "items": ref("Folder")})}
    values = Values(definitions)
    assert list(values.valid(ref("Folder"))) == ["name"]
    assert list(values.valid(ref("Folder"), full=True)["children"][0]) == ["name"]


def test_read_only_fields_are_left_out_even_when_required():
    schema = {"allOf": [ref("Base"), {"required": ["id", "count"]}], "examples": [{"id": 5, "count": 3}]}
    definitions = {"Base": record(id=INTEGER | {"readOnly": True}, count=INTEGER)}
    assert Values(definitions).valid(schema, full=True) == {"count": 3}


def test_examples_and_defaults_are_used_only_when_valid():
    values = Values({})
    assert values.valid(INTEGER | {"examples": [7]}) == 7
    assert values.valid(INTEGER | {"examples": ["seven"], "default": 9}) == 9
    assert values.valid({"enum": ["a", "b"], "default": "b"}) == "b"
    assert values.valid({"type": "array", "examples": [["x"]]}) == ["x"]
    assert values.valid({"type": "object", "examples": [{"free": "form"}]}) == {"free": "form"}


def test_the_discriminator_names_the_chosen_branch():
    definitions = {
        "Pet": record("kind", kind=STRING) | {"discriminator": {"propertyName": "kind"}},
        "Dog": {"allOf": [ref("Pet")]},
        "Card": record(name=STRING),
    }
    payment = {"anyOf": [ref("Card")], "discriminator": {"propertyName": "name", "mapping": {"cc": "#/$defs/Card"}}}
    values = Values(definitions, marker="run42")
    assert values.valid(ref("Dog")) == {"kind": "Dog"}
    assert values.valid(payment) == {"name": "cc"}


def test_marked_values_are_fresh_each_time_and_repeat_with_the_seed():
    schema = record("username", "email", username=STRING | {"examples": ["ada"]}, email=STRING, title=STRING)
    values = Values({}, seed=3, marker="run42")
    first, second = values.valid(schema), values.valid(schema)
    assert all("run42" in first[name] and first[name] != second[name] for name in ("username", "email", "title"))
    assert Values({}, seed=3, marker="run42").valid(schema) == first


def test_untyped_fields_get_values_that_suit_their_names():
    names = ["ownerId", "is_active", "isAdmin", "start_date", "end_date", "password", "password_confirmation"]
    body = Values({}).valid(record(*names))
    assert (body["ownerId"], body["is_active"], body["isAdmin"]) == (1, True, False)
    assert body["start_date"] < body["end_date"]
    assert body["password"] == body["password_confirmation"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("billingEmailAddress", "email"),
        ("emailTemplateId", "identifier"),
        ("order_by", "sort"),
        ("per_page", "page-size"),
    ],
)
def test_meaning_of_names(name, expected):
    assert meaning(name) == expected


def test_real_addresses_in_examples_are_replaced():
    example = {
        "to": ["Ada <ada@gmail.com>"],
        "hook": "https://user:pw@hooks.acme.io:8443/a?b=1",
        "host": "db1",
        "peer": "10.0.0.8:22",
        "site": "www.acme.com/shop",
        "phone": "+44 20 7946 0000",
        "file": "report.pdf",
    }
    expected = {
        "to": ["Ada <ada@example.com>"],
        "hook": "https://example.test/a?b=1",
        "host": "example.test",
        "peer": "192.0.2.1:22",
        "site": "example.test/shop",
        "phone": "+12025550142",
        "file": "report.pdf",
    }
    assert with_reserved_names(example) == expected
    assert Values({}).valid({"type": "object", "examples": [example]}) == expected
    assert Values({}).valid({"pattern": r"^ftp://[a-z]+\.[a-z]+$"}) == "ftp://example.test"


def circle(link):
    """Thirty records, each of which requires the next four."""
    return {
        f"S{number}": {
            "type": "object",
            "required": list("abcd"),
            "properties": {name: link(f"#/$defs/S{(number + step) % 30}") for step, name in enumerate("abcd", start=1)},
        }
        for number in range(30)
    }


def test_a_wide_circle_with_no_way_out_is_given_up_near_the_top():
    value = Values(circle(lambda target: {"$ref": target})).valid({"$ref": "#/$defs/S0"})
    assert list(value) == list("abcd")
    assert len(str(value)) < 2000


@pytest.mark.parametrize("way_out", [{"type": "null"}, {"type": "integer"}, {"type": "array"}, None])
def test_a_wide_circle_is_left_by_its_shortest_way_out(way_out):
    if way_out:
        definitions = circle(lambda target: {"anyOf": [{"$ref": target}, way_out]})
    else:
        records = circle(lambda target: {"$ref": target})
        definitions = {name: schema | {"type": ["object", "null"]} for name, schema in records.items()}
    values, schema = Values(definitions), {"$ref": "#/$defs/S0"}
    value = values.valid(schema)
    assert values.validator.accepts(schema, value)
    assert list(value) == list("abcd")
    assert len(str(value)) < 2000
