from hypothesis import given, settings
from jsonschema import Draft202012Validator

from api_mcp.cases.probes import boundary_values, invalid_values
from api_mcp.cases.values import Values
from api_mcp.paths import as_text
from tests.support.schemas import INTEGER, STRING, schemas

VALUES = Values({})


def by_kind(probes):
    return {probe.kind: probe.value for probe in probes}


@settings(derandomize=True, max_examples=100, deadline=None)
@given(schemas)
def test_invalid_values_stay_invalid_on_the_wire_and_boundary_values_are_valid(schema):
    judge = Draft202012Validator(schema)
    for probe in invalid_values(schema, VALUES):
        assert "format" in str(schema) or not judge.is_valid(probe.value)
    for probe in invalid_values(schema, VALUES, as_text=True):
        assert not VALUES.validator.accepts(schema, as_text(probe.value))
        assert not VALUES.validator.accepts(schema, [probe.value])
    for probe in boundary_values(schema, "x", VALUES):
        assert judge.is_valid(probe.value)


def test_each_constraint_is_broken_by_the_smallest_step():
    assert by_kind(invalid_values(INTEGER | {"minimum": 1, "exclusiveMaximum": 10}, VALUES)) == {
        "minimum": 0,
        "maximum": 10,
        "type": "not-a-number",
        "null": None,
    }
    text = STRING | {"minLength": 2, "maxLength": 3}
    assert by_kind(invalid_values(text, VALUES, as_text=True)).items() >= {("minLength", "x"), ("maxLength", "xxxx")}


def test_nothing_is_of_the_wrong_type_for_text_in_a_url():
    assert invalid_values(STRING, VALUES, as_text=True) == []


def test_names_suggest_boundaries_where_the_schema_is_silent():
    assert by_kind(boundary_values({}, "limit", VALUES, as_text=True))["huge-integer"] == 2**63
    assert by_kind(boundary_values(STRING, "from_date", VALUES))["impossible-date"] == "2024-13-45"
    assert by_kind(boundary_values({"items": STRING}, "sort", VALUES))["unknown-sort-key"] == ["no_such_field"]
    assert "\x00" in by_kind(boundary_values(STRING, "q", VALUES))["special-characters"]
