"""What a server framework, an HTTP client library or a validation library plugs into."""

from __future__ import annotations

import re
from typing import Any, ClassVar, Literal, TypeVar

from detectors.engine.evaluator import Evaluator
from detectors.engine.interpreter import Interpreter
from detectors.engine.scope import Module
from detectors.engine.values import Value
from detectors.languages.base import Language
from detectors.model import Inventory, JsonSchema
from detectors.project import Project, SourceFile
from detectors.schemas.types import Schemas, SchemaSource
from detectors.searching import occurs

Part = Literal["body", "form", "file", "query", "header", "cookie", "path", "any"]
"""A part of a request. `any` is the body where there is one, else the query."""
Shared = TypeVar("Shared")


class Scan:
    """What the frameworks of one scan share."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.ev: Evaluator = Interpreter(project)
        self.inventory = Inventory(files_scanned=len(project.files))
        self.schemas = Schemas(self.ev, self.inventory.definitions)
        self.languages: dict[str, Language] = {}
        self.frameworks: list[Framework] = []
        self._shared: dict[type, Any] = {}

    def add(self, framework: Framework) -> None:
        self.frameworks.append(framework)
        self.ev.frameworks.append(framework)
        framework.language.frameworks.append(framework)

    def shared(self, kind: type[Shared]) -> Shared:
        """This scan's one instance of a class, such as the list of its routers."""
        if kind not in self._shared:
            self._shared[kind] = kind()
        return self._shared[kind]  # type: ignore[no-any-return]


class Framework(SchemaSource):
    """Override only the hooks that you need."""

    markers: ClassVar[tuple[bytes, ...]] = ()
    """It takes part only if some file of its language holds one of these. With none, it always does."""
    trigger: ClassVar[re.Pattern[bytes] | None] = None
    """Files that match are run, and so are their functions that match and that nothing calls."""

    def __init__(self, scan: Scan, language: Language) -> None:
        self.scan = scan
        self.ev = scan.ev
        self.language = language

    @classmethod
    def is_used(cls, language: Language) -> bool:
        return not cls.markers or any(marker in file.source for marker in cls.markers for file in language.files)

    def wants(self, file: SourceFile) -> bool:
        return self.trigger is not None and occurs(self.trigger, file.source)

    def on_module(self, module: Module) -> None:
        """A file that this framework wants has been run."""

    def finish(self) -> None:
        """All files have been run, and the functions that nothing calls. Routers are resolved after this."""

    def validated_by(self, middleware: Value) -> list[tuple[Part, JsonSchema]]:
        """The fields that a middleware of this library checks."""
        return []
