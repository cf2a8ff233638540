"""The fields that a request carries in its body, query and headers."""

import re

from detectors.clients.browser import FormFields
from detectors.clients.sent import Sent
from detectors.engine.reading import flatten
from detectors.engine.text import string
from detectors.engine.values import Class, Const, Function, Items, Obj, Text, Unknown, Value
from detectors.framework import Scan
from detectors.model import FORM, JSON, MULTIPART, Body, JsonSchema
from detectors.schemas.shapes import JSON_TYPES, object_schema

ENCODERS = {
    **dict.fromkeys(("JSON.stringify", "JSONSerialization.data", "JSONEncoder().encode"), JSON),
    **dict.fromkeys(("jsonEncode", "json.encode", "JsonEncoder().convert"), JSON),
    **dict.fromkeys(("dart:convert.jsonEncode", "dart:convert.json.encode"), JSON),
    **dict.fromkeys(("qs.stringify", "querystring.stringify", "query-string.stringify", "$.param"), FORM),
    "FormData.fromMap": MULTIPART,
}
SERIALISERS = ("toJson", "toMap", "toJSON")
FIXED_NAME = re.compile(r"(?i)(type|kind|mode|action|provider|strategy)$")
WORD = re.compile(r"[A-Za-z_-]{1,24}")
MAX_DEPTH = 4


def unencoded(body: Value | None) -> tuple[Value | None, str | None]:
    """What was encoded, and as what, if the code says."""
    for one in flatten([body]) if not isinstance(body, Items) else ():
        if isinstance(one, Unknown) and one.call and one.call.symbol in ENCODERS:
            return one.call.argument(0, "withJSONObject"), ENCODERS[one.call.symbol]
        if isinstance(one, FormFields):
            return one.entries, MULTIPART if one.is_multipart else FORM
    return body, None


def _declared_media_type(headers: Value | None) -> str | None:
    entries = [entry for one in flatten([headers]) if isinstance(one, Obj) for entry in one.entries()]
    written = next((string(value) for name, value in entries if name.lower() == "content-type"), None)
    declared = (written or "").partition(";")[0]
    return declared if declared in (JSON, FORM, MULTIPART) else None


class Payloads:
    def __init__(self, scan: Scan) -> None:
        self._ev = scan.ev
        self._schemas = scan.schemas

    def body(self, sent: Sent) -> Body | None:
        value, media_type = unencoded(sent.body)
        if not list(flatten([value])) and not isinstance(value, Items):
            return None
        media_type = media_type or _declared_media_type(sent.headers)
        # Only a map, or what an annotated method takes, is encoded by the library itself.
        fallback = sent.media_type if isinstance(value, Obj) or sent.handler else JSON
        return Body(schema=self.schema(value), media_type=media_type or fallback, declared=False)

    def fields(self, value: Value | None) -> dict[str, JsonSchema]:
        found: dict[str, JsonSchema] = {}
        for one in flatten([unencoded(value)[0]]):
            found |= self._schemas.resolved(self.schema(one)).get("properties", {})
        return found

    def schema(self, value: Value | None, depth: int = MAX_DEPTH) -> JsonSchema:
        """Of alternatives, the one that tells most."""
        if isinstance(value, Items):
            return {"type": "array", "items": self.schema(next(iter(value.items), None), depth - 1)}
        schemas = [self._schema(one, depth) for one in flatten([value])] if depth > 0 else []
        return max(schemas, key=self.detail, default={})

    def detail(self, schema: JsonSchema) -> tuple[int, int]:
        resolved = self._schemas.resolved(schema)
        return len(resolved.get("properties", ())), len(resolved)

    def _schema(self, value: Value, depth: int) -> JsonSchema:
        if isinstance(value, Const):
            return {"type": JSON_TYPES[type(value.value)]}
        if isinstance(value, Text):
            return {"type": "string"}
        if isinstance(value, Obj) and not value.cls:
            return object_schema(
                {name: self._field(name, held, depth) for name, held in value.entries() if "{" not in name}, []
            )
        if isinstance(value, Obj) and value.cls:
            return self._serialised(value, depth) or self._schemas.of(value.cls)
        if isinstance(value, Unknown) and value.type:
            if isinstance(value.type, Class) and value.type.definition.kind == "class":
                return self._schema(self._ev.speculator.instance_of(value.type), depth)
            return self._schemas.of(value.type)
        if isinstance(value, Unknown) and value.call and value.call.name.endswith(("ToJson", *SERIALISERS)):
            return self.schema(value.call.argument(0) or value.call.receiver, 1) if depth > 1 else {}
        return {}

    def _field(self, name: str, value: Value, depth: int) -> JsonSchema:
        """A fixed word such as `grant_type: "password"` is kept; anything that may be a credential is not."""
        schema = self.schema(value, depth - 1)
        word = string(value) if isinstance(value, Const) else None
        return schema | {"default": word} if word and WORD.fullmatch(word) and FIXED_NAME.search(name) else schema

    def _serialised(self, instance: Obj, depth: int) -> JsonSchema | None:
        method = next(filter(None, (self._ev.find(instance, name) for name in SERIALISERS)), None)
        result = self._ev.speculator.attempt(method) if isinstance(method, Function) else None
        return self._schema(result, depth) if isinstance(result, Obj) and result.fields and not result.cls else None
