"""Chopper."""

import re

from detectors.clients.annotated import AnnotatedLibrary
from detectors.engine.call import Call
from detectors.engine.values import Value


class Chopper(AnnotatedLibrary):
    name = "Chopper"
    markers = (b"@ChopperApi",)
    trigger = re.compile(rb"@ChopperApi|ChopperClient\(")
    class_annotation = "ChopperApi"

    def on_call(self, call: Call) -> Value | None:
        if call.name == "ChopperClient":
            self.create(call, call.argument(None, "baseUrl"))
        return None
