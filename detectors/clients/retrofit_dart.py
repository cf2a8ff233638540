"""Retrofit for Dart."""

import re

from detectors.clients.annotated import AnnotatedLibrary
from detectors.clients.dio import Dio
from detectors.clients.library import Client
from detectors.engine.values import Class, Value


class RetrofitDart(AnnotatedLibrary):
    name = "Retrofit for Dart"
    markers = (b"@RestApi",)
    trigger = re.compile(rb"@RestApi")
    class_annotation = "RestApi"

    def client_for(self, cls: Class, path: Value) -> Client:
        """It sends through Dio, whose base URL applies."""
        return Client(next((one for one in self.language.frameworks if isinstance(one, Dio)), self), injected=True)
