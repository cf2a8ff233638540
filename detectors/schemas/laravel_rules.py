"""Laravel's validation rules, such as `'tags.*.name' => 'required|string|max:20'`."""

from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import chain
from detectors.engine.text import parts_of, plain, string
from detectors.engine.values import Class, Const, Either, Obj, Symbol, Text, Value, options
from detectors.languages.php.standard import values
from detectors.model import JsonSchema
from detectors.schemas.rule_words import Rule, constrained
from detectors.schemas.shapes import by_name, file_schema, formatted, nullable

TYPES: dict[str, JsonSchema] = {
    **by_name("string alpha alpha_num alpha_dash confirmed json", {"type": "string"}),
    **by_name("integer int", {"type": "integer"}),
    **by_name("numeric decimal", {"type": "number"}),
    **by_name("boolean bool accepted", {"type": "boolean"}),
    **by_name("array list", {"type": "array"}),
    **by_name("file image mimes mimetypes", file_schema()),
    "date": formatted("date"),
}
# Without a rule for its type, a value is measured and compared as text.
AS_TEXT = {"min", "max", "size", "between", "in"}


def schema_of_rules(ev: Evaluator, declared: Value | None) -> JsonSchema:
    """Where the rules depend on a condition, only what all the alternatives ask for is kept."""
    tables = [one for one in options(declared) if isinstance(one, Obj)] if declared else []
    root: JsonSchema = {}
    for name in dict.fromkeys(name for table in tables for name in table.fields):
        if name.isdigit() or "{" in name:
            continue
        written = [option for table in tables for option in options(table.get(name) or Const(""))]
        first, *others = [_rules(ev, one) for one in written]
        rules = [rule for rule in first if all(rule in other for other in others)]
        _place(root, name.split("."), rules)
        if ("confirmed", []) in rules:
            _place(root, f"{name}_confirmation".split("."), rules)
    return root


def _rules(ev: Evaluator, written: Value) -> list[Rule]:
    if isinstance(written, Const | Text):
        # The rule in which a hole falls is lost.
        spelled = "".join(part if isinstance(part, str) else "\0" for part in parts_of(written))
        return [_rule(one) for one in spelled.split("|") if "\0" not in one]
    listed = [one for one in values(written) if not isinstance(one, Either)]
    return [_rule(text) if (text := string(one)) else _rule_object(ev, one) for one in listed]


def _rule(text: str) -> Rule:
    word, _, given = text.partition(":")
    return word.strip(), given.split(",") if given else []


def _rule_object(ev: Evaluator, rule: Value) -> Rule:
    """`Rule::in([...])`, `Rule::enum(Status::class)` and `Password::min(8)`."""
    call = next(iter(chain(rule)), None) if isinstance(rule, Symbol) else None
    first = call.argument(0) if call else None
    if call and call.symbol.endswith("Password.min"):
        return "min", [str(plain(first))]
    if call is None or call.name.lower() not in ("in", "enum"):
        return "", []
    if isinstance(first, Class):
        choices = list(ev.enum_members(first).values())
    else:
        choices = [one for argument in call.arguments for one in values(argument)]
    return "in", [str(plain(one)) for one in choices] if all(isinstance(one, Const) for one in choices) else []


def _place(owner: JsonSchema, names: list[str], rules: list[Rule]) -> None:
    name, *rest = names
    words = {word for word, _ in rules}
    owner.pop("anyOf", None)
    if name == "*":
        owner["type"] = "array"
        schema = owner.setdefault("items", {})
    else:
        owner["type"] = "object"
        schema = owner.setdefault("properties", {}).setdefault(name, {})
        is_required = "required" in words and "sometimes" not in words and "*" not in rest
        if is_required and name not in owner.setdefault("required", []):
            owner["required"].append(name)
    if rest:
        _place(schema, rest, rules)
    elif not schema:
        typed = next((TYPES[word] for word, _ in rules if word in TYPES), {"type": "string"} if words & AS_TEXT else {})
        found = constrained(dict(typed), rules)
        schema |= nullable(found) if "nullable" in words else found
