"""Django REST framework's serializers, with the model fields behind a `ModelSerializer`."""

from detectors.engine.reading import class_of, field_of, made_by
from detectors.engine.text import strings
from detectors.engine.values import FALSE, TRUE, Class, Obj, Value
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.fields import (
    choices_schema,
    declared_fields,
    kind_of,
    library_kind,
    limited,
    listed_fields,
    meta,
    options_of,
    scalar_schema,
)
from detectors.schemas.shapes import array_schema, nullable, object_schema

READ_ONLY_KINDS = {"serializermethod", "readonly", "stringrelated", "hyperlinkedidentity", "hidden", "auto", "bigauto"}
RELATIONS = {"foreignkey", "onetoone", "primarykeyrelated"}
KEY: JsonSchema = {"type": ["integer", "string"]}

Options = dict[str, Value]


class Serializers(Framework):
    markers = (b"rest_framework",)

    def schema_of(self, value: Value) -> JsonSchema | None:
        cls = class_of(value)
        if cls is None or not any(base.name.endswith("Serializer") for base in cls.library_bases()):
            return None
        return self.scan.schemas.define(cls, self._definition)

    def _definition(self, cls: Class) -> JsonSchema:
        declared, model = declared_fields(self.ev, cls), meta(self.ev, cls, "model")
        stored = self._model_fields(model) if isinstance(model, Class) else {}
        excluded = strings(meta(self.ev, cls, "exclude"))
        properties, required = {}, []
        for name in listed_fields(self.ev, cls) or [name for name in stored | declared if name not in excluded]:
            field = declared.get(name) or stored.get(name)
            options = options_of(declared[name]) if name in declared else self._implied_options(cls, name, field)
            properties[name] = self._property(field, options)
            is_optional = options.get("required", TRUE) != TRUE or "default" in options
            if not is_optional and not properties[name].get("readOnly") and properties[name].get("type") != "boolean":
                required.append(name)
        # These methods change what is taken at run time.
        is_dynamic = any(self.ev.find(cls, name) for name in ("to_internal_value", "get_fields"))
        return object_schema(properties, [] if is_dynamic else required)

    def _implied_options(self, cls: Class, name: str, model_field: Value | None) -> Options:
        """For a field that only `Meta` names."""
        options: Options = _from_model(options_of(model_field)) if model_field else {"required": FALSE}
        extra = field_of(meta(self.ev, cls, "extra_kwargs"), name)
        if isinstance(extra, Obj):
            options.update(extra.entries())
        is_automatic = model_field is None and name in ("id", "url")
        if is_automatic or name in strings(meta(self.ev, cls, "read_only_fields")):
            options["read_only"] = TRUE
        return options

    def _model_fields(self, model: Class) -> dict[str, Value]:
        fields = declared_fields(self.ev, model)
        return {name: field for name, field in fields.items() if _is_model_field(field)}

    def _property(self, field: Value | None, options: Options) -> JsonSchema:
        if options.get("read_only") == TRUE or (field and kind_of(field) in READ_ONLY_KINDS):
            return {"readOnly": True}
        schema = self._schema(field, options) if field else {}
        if options.get("many") == TRUE:
            schema = array_schema(schema)
        schema = nullable(schema) if options.get("allow_null") == TRUE else schema
        return schema | {"writeOnly": True} if options.get("write_only") == TRUE else schema

    def _schema(self, field: Value, options: Options) -> JsonSchema:
        kind, call = kind_of(field), made_by(field)
        if (nested := self.schema_of(field)) is not None:
            return nested
        if kind in RELATIONS:
            return dict(KEY)
        if kind == "manytomany":
            return array_schema(dict(KEY))
        choices = options.get("choices") or (call.argument(0) if call and kind == "choice" else None)
        if choices and kind != "multiplechoice" and (schema := choices_schema(self.ev, choices)):
            return schema
        if kind == "regex" and call and (pattern := call.argument(0, "regex")):
            options = options | {"regex": pattern}
        schema = limited(scalar_schema(field), options)
        if kind == "list" and (child := options.get("child")):
            schema["items"] = self._schema(child, options_of(child))
        return schema


def _is_model_field(field: Value) -> bool:
    return any(name.endswith(("Field", "ForeignKey")) for name in library_kind(field))


def _from_model(options: Options) -> Options:
    """A model field's options, as those of the serializer field that is made from it."""
    is_automatic = TRUE in (options.get("auto_now"), options.get("auto_now_add")) or options.get("editable") == FALSE
    is_optional = TRUE in (options.get("blank"), options.get("null"))
    return options | {
        "read_only": TRUE if is_automatic else FALSE,
        "required": FALSE if is_optional else TRUE,
        "allow_null": options.get("null", FALSE),
    }
