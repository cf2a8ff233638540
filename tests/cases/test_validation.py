import json

from api_mcp.cases.validation import Validator
from tests.support.schemas import INTEGER, STRING, record, ref
from tests.support.servers import serve_mock


def test_problems_name_the_place_and_hold_no_value():
    definitions = {"Item": record("name", name=STRING, price=INTEGER) | {"additionalProperties": False}}
    value = {"items": [{"price": "hunter2", "sk-live-123": 1}]}
    problems = Validator(definitions).problems(record(items={"items": ref("Item")}), value)
    assert {(problem.at, problem.keyword) for problem in problems} == {
        ("items.0.price", "type"),
        ("items.0", "required"),
        ("items.0", "additionalProperties"),
    }
    assert "hunter2" not in str(problems) and "sk-live" not in str(problems)


def test_definitions_apply_at_every_depth():
    definitions = {f"Level{n}": record(next=ref(f"Level{n + 1}")) for n in range(5)} | {"Level5": INTEGER}
    value = json.loads('{"next":' * 5 + '"text"' + "}" * 5)
    assert [problem.at for problem in Validator(definitions).problems(ref("Level0"), value)] == [".".join(["next"] * 5)]


def test_each_direction_spares_its_own_required_fields():
    schema = record("id", "password", id={"readOnly": True}, password={"writeOnly": True})
    assert Validator({}, "request").accepts(schema, {"password": "x"})
    assert not Validator({}, "request").accepts(schema, {"id": 1})
    assert Validator({}, "response").accepts(schema, {"id": 1})


def test_a_remote_reference_is_never_fetched():
    with serve_mock(lambda request: (200, {"type": "integer"})) as mock:
        assert Validator({}).accepts({"$ref": f"{mock.url}/schema.json"}, "text")
        assert mock.requests == []


def test_what_cannot_be_judged_is_accepted():
    validator = Validator({})
    assert validator.accepts({"type": "string", "pattern": "("}, "x")
    assert validator.accepts({"pattern": "^a$"}, "\ud83d")
    assert validator.accepts(INTEGER, json.loads("[" * 200 + "]" * 200))


def test_text_is_read_as_a_server_would():
    validator = Validator({})
    assert validator.accepts_text(STRING, 5)
    assert validator.accepts_text({"type": "boolean"}, "yes")
    assert validator.accepts_text({"type": "array", "items": INTEGER}, "1,2")
    assert not validator.accepts_text(INTEGER, "five")
