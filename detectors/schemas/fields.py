"""What marshmallow, DRF and Django's models share: a class whose attributes are made by field constructors."""

from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.evaluator import Evaluator
from detectors.engine.text import plain
from detectors.engine.values import Class, Const, Items, Obj, Symbol, Value
from detectors.model import JsonSchema
from detectors.schemas.types import enumeration

# By the constructor's name, in lower case and without `Field`.
TYPES = {
    "string": "str string char text regex slug",
    "integer": "int integer biginteger smallinteger positiveinteger positivesmallinteger positivebiginteger",
    "number": "float number decimal",
    "boolean": "bool boolean nullboolean",
    "object": "dict mapping hstore",
    "array": "list array tuple",
}
FORMATS = {
    "email": "email",
    "url": "uri",
    "uuid": "uuid",
    "date": "date",
    "time": "time",
    "datetime": "date-time",
    "awaredatetime": "date-time",
    "ipaddress": "ipv4",
    "genericipaddress": "ipv4",
    "file": "binary",
    "image": "binary",
}
LIMITS = {
    "string": {"min_length": "minLength", "max_length": "maxLength", "pattern": "pattern"},
    "array": {"min_length": "minItems", "max_length": "maxItems"},
    "integer": {"min_value": "minimum", "max_value": "maximum", "min": "minimum", "max": "maximum"},
    "number": {"min_value": "minimum", "max_value": "maximum", "min": "minimum", "max": "maximum"},
}


def declared_fields(ev: Evaluator, cls: Class) -> dict[str, Value]:
    """Its own and inherited attributes that are the result of a call."""
    names = [
        one.name
        for owner in reversed(cls.lineage())
        for one in owner.definition.fields
        if isinstance(one.value, ir.Call)
    ]
    return {name: value for name in names if isinstance(value := ev.member(cls, name), Symbol | Obj)}


def meta(ev: Evaluator, cls: Class, name: str) -> Value | None:
    options = ev.find(cls, "Meta")
    return ev.find(options, name) if options else None


def kind_of(field: Value) -> str:
    """`char` for a `CharField`, or for a field of the project that extends one."""
    cls = field.cls if isinstance(field, Obj) else field
    bases = cls.library_bases() if isinstance(cls, Class) else [field]
    return bases[0].name.removesuffix("Field").lower() if bases else ""


def options_of(field: Value) -> dict[str, Value]:
    """The keywords that it was made with."""
    if isinstance(field, Obj):
        return dict(field.entries())
    return field.call.keywords if isinstance(field, Symbol) and field.call else {}


def call_of(field: Value) -> Call | None:
    return field.call if isinstance(field, Symbol) else None


def scalar_schema(field: Value) -> JsonSchema:
    """Empty for a field of the project, which may take anything."""
    kind = kind_of(field) if isinstance(field, Symbol) else ""
    if kind in FORMATS:
        return {"type": "string", "format": FORMATS[kind]}
    schema: JsonSchema = next(({"type": name} for name, kinds in TYPES.items() if kind in kinds.split()), {})
    if kind.startswith("positive"):
        schema["minimum"] = 0
    if kind == "slug":
        schema["pattern"] = "^[-a-zA-Z0-9_]+$"
    return schema


def limited(schema: JsonSchema, options: dict[str, Value]) -> JsonSchema:
    limits = {
        keyword: plain(options.get(name))
        for name, keyword in LIMITS.get(schema.get("type", ""), {}).items()
        if name in options
    }
    return schema | {keyword: limit for keyword, limit in limits.items() if limit is not None}


def choices_schema(ev: Evaluator, choices: Value | None) -> JsonSchema:
    """From values, pairs of value and label, or an enum. Empty unless all are known."""
    source = getattr(choices, "parent", None) if choices and choices.name in ("choices", "values") else choices
    if isinstance(source, Class):
        values = list(ev.enum_members(source).values())
    elif isinstance(source, Obj):
        values = [Const(name) for name in source.fields]
    else:
        listed = source.items if isinstance(source, Items) else []
        values = [one.items[0] if isinstance(one, Items) and one.held else one for one in listed]
    constants = [one.value for one in values if isinstance(one, Const)]
    return enumeration(constants) if len(constants) == len(values) else {}
