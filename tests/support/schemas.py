"""Shorthand for schemas, and a strategy that draws satisfiable ones."""

from hypothesis import strategies as st

STRING = {"type": "string"}
INTEGER = {"type": "integer"}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


_PATTERNS = [r"^[A-Z]{3}-\d{4}$", r"^[a-z0-9]+(-[a-z0-9]+)*$", r"^[^@\s]+$", r"^(?=.*\d)(?=.*[A-Z]).{8,}$"]
_FORMATS = ["email", "uuid", "date", "date-time", "uri", "ipv4", "ipv6", "hostname"]
_NAMES = st.sampled_from(["name", "email", "id", "url", "price", "createdAt", "sort", "password", "limit", "x"])

_scalars = st.one_of(
    st.builds(lambda low, span: STRING | {"minLength": low, "maxLength": low + span}, *[st.integers(0, 40)] * 2),
    st.builds(lambda pattern: STRING | {"pattern": pattern}, st.sampled_from(_PATTERNS)),
    st.builds(lambda name: STRING | {"format": name}, st.sampled_from(_FORMATS)),
    st.builds(
        lambda kind, low, step: {"type": kind, "exclusiveMinimum": low, "maximum": low + 7, "multipleOf": step},
        st.sampled_from(["integer", "number"]),
        st.integers(-1000, 1000),
        st.sampled_from([0.5, 1, 7]),
    ),
    st.builds(lambda options: {"enum": options}, st.lists(st.integers() | st.text(), min_size=1, max_size=3)),
    st.sampled_from([{}, STRING, INTEGER, {"type": "boolean", "default": "no"}, {"type": ["integer", "null"]}]),
)


def _containers(inner):
    return st.one_of(
        st.builds(lambda items, least: {"type": "array", "items": items, "minItems": least}, inner, st.integers(0, 3)),
        st.builds(lambda fields: record(*list(fields)[::2], **fields), st.dictionaries(_NAMES, inner, max_size=4)),
        st.builds(lambda first, second: {"allOf": [record("a", a=first), record("b", b=second)]}, inner, inner),
        st.builds(lambda branch: {"anyOf": [{"type": "null"}, branch]}, inner),
    )


schemas = st.recursive(_scalars, _containers, max_leaves=6)
