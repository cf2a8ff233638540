"""Django REST framework's serializers, with the model fields behind a `ModelSerializer`."""

from detectors.engine.text import strings
from detectors.engine.values import FALSE, TRUE, Class, Obj, Symbol, Value, field_of
from detectors.framework import Framework
from detectors.model import JsonSchema
from detectors.schemas.fields import (
    call_of,
    choices_schema,
    declared_fields,
    kind_of,
    limited,
    meta,
    options_of,
    scalar_schema,
)
from detectors.schemas.types import nullable, object_schema

READ_ONLY_KINDS = {"serializermethod", "readonly", "stringrelated", "hyperlinkedidentity", "hidden", "auto", "bigauto"}
RELATIONS = {"foreignkey", "onetoone", "primarykeyrelated"}
KEY: JsonSchema = {"type": ["integer", "string"]}

Options = dict[str, Value]


class Serializers(Framework):
    markers = (b"rest_framework",)

    def schema_of(self, value: Value) -> JsonSchema | None:
        cls = value.cls if isinstance(value, Obj) else value
        if not isinstance(cls, Class) or not any(base.name.endswith("Serializer") for base in cls.library_bases()):
            return None
        reference, definition = self.scan.schemas.define(cls)
        if definition is not None:
            definition |= self._definition(cls)
        return reference

    def _definition(self, cls: Class) -> JsonSchema:
        declared, model = declared_fields(self.ev, cls), meta(self.ev, cls, "model")
        stored = self._model_fields(model) if isinstance(model, Class) else {}
        listed = [name for name in strings(meta(self.ev, cls, "fields")) if name != "__all__"]
        excluded, read_only = (strings(meta(self.ev, cls, name)) for name in ("exclude", "read_only_fields"))
        properties, required = {}, []
        for name in listed or [name for name in stored | declared if name not in excluded]:
            field = declared.get(name) or stored.get(name)
            options: Options = options_of(field) if field else {"required": FALSE}
            if name not in declared:
                options = _from_model(field, options) if field else options
                extra = field_of(meta(self.ev, cls, "extra_kwargs"), name)
                options |= dict(extra.entries()) if isinstance(extra, Obj) else {}
                options |= {"read_only": TRUE} if name in read_only or (not field and name in ("id", "url")) else {}
            properties[name] = self._property(field, options)
            is_optional = options.get("required", TRUE) != TRUE or "default" in options
            if not is_optional and not properties[name].get("readOnly") and properties[name].get("type") != "boolean":
                required.append(name)
        # These methods change what is taken at run time.
        is_dynamic = any(self.ev.find(cls, name) for name in ("to_internal_value", "get_fields"))
        return object_schema(properties, [] if is_dynamic else required)

    def _model_fields(self, model: Class) -> dict[str, Value]:
        fields = declared_fields(self.ev, model)
        return {name: field for name, field in fields.items() if _is_model_field(field)}

    def _property(self, field: Value | None, options: Options) -> JsonSchema:
        if options.get("read_only") == TRUE or (field and kind_of(field) in READ_ONLY_KINDS):
            return {"readOnly": True}
        schema = self._schema(field, options) if field else {}
        if options.get("many") == TRUE:
            schema = {"type": "array", "items": schema}
        schema = nullable(schema) if options.get("allow_null") == TRUE else schema
        return schema | {"writeOnly": True} if options.get("write_only") == TRUE else schema

    def _schema(self, field: Value, options: Options) -> JsonSchema:
        kind, call = kind_of(field), call_of(field)
        if (nested := self.schema_of(field)) is not None:
            return nested
        if kind in RELATIONS or kind == "manytomany":
            return dict(KEY) if kind in RELATIONS else {"type": "array", "items": dict(KEY)}
        choices = options.get("choices") or (call.argument(0) if call and kind == "choice" else None)
        if choices and kind != "multiplechoice" and (schema := choices_schema(self.ev, choices)):
            return schema
        schema = limited(scalar_schema(field), options)
        if child := options.get("child"):
            schema |= {"items": self._schema(child, options_of(child))} if kind == "list" else {}
        return schema


def _is_model_field(field: Value) -> bool:
    maker = field.cls if isinstance(field, Obj) else field
    names = [base.name for base in maker.library_bases()] if isinstance(maker, Class) else [field.name]
    return isinstance(field, Symbol | Obj) and any(name.endswith(("Field", "ForeignKey")) for name in names)


def _from_model(field: Value, options: Options) -> Options:
    """A model field's options, as those of the serializer field that is made from it."""
    is_automatic = TRUE in (options.get("auto_now"), options.get("auto_now_add")) or options.get("editable") == FALSE
    is_optional = TRUE in (options.get("blank"), options.get("null"))
    return options | {
        "read_only": TRUE if is_automatic else FALSE,
        "required": FALSE if is_optional else TRUE,
        "allow_null": options.get("null", FALSE),
    }
