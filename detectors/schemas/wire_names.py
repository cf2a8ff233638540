"""The names under which the serialisers of mobile apps send a class's fields."""

import re

from detectors.engine.members import class_scope
from detectors.engine.reading import field_of
from detectors.engine.text import string
from detectors.engine.values import Class
from detectors.framework import Framework
from detectors.schemas.types import Field

SEPARATORS = {"snake": "_", "kebab": "-"}


class JsonSerializable(Framework):
    markers = (b"@JsonKey", b"@JsonSerializable")

    def refine_field(self, field: Field) -> None:
        for annotation in self.ev.annotations(field.owner.definition.annotations, class_scope(field.owner)):
            rename = annotation.call.argument(None, "fieldRename")
            if rename and rename.name in SEPARATORS:
                field.name = re.sub(r"(?<!^)(?=[A-Z])", SEPARATORS[rename.name], field.name).lower()
        for annotation in field.annotations:
            if annotation.name == "JsonKey":
                field.name = string(annotation.call.argument(None, "name")) or field.name


class JvmSerialisers(Framework):
    """Gson, Moshi and kotlinx.serialization."""

    markers = (b"retrofit",)

    def refine_field(self, field: Field) -> None:
        for annotation in field.annotations:
            if annotation.name in ("SerializedName", "SerialName", "Json", "JsonProperty"):
                field.name = string(annotation.call.argument(0, "value", "name")) or field.name


class Codable(Framework):
    markers = (b"CodingKeys",)

    def refine_field(self, field: Field) -> None:
        keys = self.ev.find(field.owner, "CodingKeys")
        if isinstance(keys, Class):
            field.name = string(field_of(self.ev.find(keys, field.name), "rawValue")) or ""
