"""What marshmallow, DRF and Django's models share: a class whose attributes are made by field constructors."""

from detectors.engine import ir
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import class_of
from detectors.engine.text import plain, strings
from detectors.engine.values import Class, Const, Items, Obj, Symbol, Unknown, Value
from detectors.model import JsonSchema
from detectors.schemas.shapes import enumeration, formatted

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
# By the type and the constructor's keyword. pydantic's are here too.
NUMBER_LIMITS = {
    **dict.fromkeys(("min_value", "min", "ge"), "minimum"),
    **dict.fromkeys(("max_value", "max", "le"), "maximum"),
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
LIMITS = {
    "string": {"min_length": "minLength", "max_length": "maxLength", "pattern": "pattern", "regex": "pattern"},
    "array": {"min_length": "minItems", "max_length": "maxItems", "min_items": "minItems", "max_items": "maxItems"},
    "integer": NUMBER_LIMITS,
    "number": NUMBER_LIMITS,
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


def listed_fields(ev: Evaluator, cls: Class) -> list[str]:
    return [name for name in strings(meta(ev, cls, "fields")) if name != "__all__"]


def library_kind(field: Value) -> list[str]:
    """The name of the library's class that made it, or of those that its class extends."""
    cls = class_of(field)
    return [base.name for base in cls.library_bases()] if cls else [field.name]


def kind_of(field: Value) -> str:
    """`char` for a `CharField`, or for a field of the project that extends one."""
    return next(iter(library_kind(field)), "").removesuffix("Field").lower()


def options_of(field: Value) -> dict[str, Value]:
    """The keywords that it was made with."""
    if isinstance(field, Obj):
        return dict(field.entries())
    return field.call.keywords if isinstance(field, Symbol) and field.call else {}


def scalar_schema(field: Value) -> JsonSchema:
    """Empty for a field of the project, which may take anything."""
    kind = kind_of(field) if isinstance(field, Symbol) else ""
    if kind in FORMATS:
        return formatted(FORMATS[kind])
    schema: JsonSchema = next(({"type": name} for name, kinds in TYPES.items() if kind in kinds.split()), {})
    if kind.startswith("positive"):
        schema["minimum"] = 0
    if kind == "slug":
        schema["pattern"] = "^[-a-zA-Z0-9_]+$"
    return schema


def limited(schema: JsonSchema, options: dict[str, Value]) -> JsonSchema:
    """With the limits among a constructor's keywords."""
    keywords = LIMITS.get(schema.get("type", ""), {})
    limits = {keyword: plain(options[name].force()) for name, keyword in keywords.items() if name in options}
    return schema | {keyword: limit for keyword, limit in limits.items() if limit is not None}


def choices_schema(ev: Evaluator, choices: Value | None) -> JsonSchema:
    """From values, pairs of value and label, or an enum. Empty unless all are known."""
    source = choices.parent if isinstance(choices, Unknown) and choices.name in ("choices", "values") else choices
    if isinstance(source, Class):
        values = list(ev.enum_members(source).values())
    elif isinstance(source, Obj):
        values = [Const(name) for name in source.fields]
    else:
        listed = source.items if isinstance(source, Items) else []
        values = [one.items[0] if isinstance(one, Items) and one.held else one for one in listed]
    constants = [one.value for one in values if isinstance(one, Const)]
    return enumeration(constants) if len(constants) == len(values) else {}
