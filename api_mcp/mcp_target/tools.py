"""A listed tool, read leniently: a broken listing is something to report."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from api_mcp.cases.schemas import resolve, writable_fields
from api_mcp.cases.validation import Problem, Validator
from api_mcp.openapi.schemas import adopt_schema
from detectors.model import Body, Endpoint, JsonSchema

METHOD = "TOOL"


class Tool:
    def __init__(self, listed: Mapping[str, Any]) -> None:
        self.listed = listed
        self.name = str(listed.get("name", ""))
        self.is_repeated = False
        """Another tool has the same name."""
        self.schema, self.definitions, self.broken_references = adopt_schema(listed.get("inputSchema"), "input")
        self.output_schema, self.output_definitions, _ = adopt_schema(listed.get("outputSchema"), "output")

    @property
    def read_only(self) -> bool:
        return self._setting("annotations", "readOnlyHint") is True

    @property
    def destructive(self) -> bool:
        """The protocol's default, for a tool that does not say."""
        return not self.read_only and self._setting("annotations", "destructiveHint") is not False

    @property
    def needs_task(self) -> bool:
        return bool(self._setting("execution", "taskSupport") == "required")

    @property
    def effect(self) -> str:
        if self.read_only:
            return "read-only"
        return "may be destructive" if self.destructive else "writes"

    @cached_property
    def fields(self) -> dict[str, JsonSchema]:
        return writable_fields(self.schema, self.definitions)

    @cached_property
    def required(self) -> list[str]:
        return list(resolve(self.schema, self.definitions).get("required", []))

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint(
            method=METHOD,
            path=self.name.encode(errors="replace").decode(),
            framework="mcp",
            summary=str(self.listed.get("description") or "").strip().partition("\n")[0][:200],
            body=Body(schema={"properties": {name: {} for name in self.fields}}) if self.fields else None,
            effects=[] if self.read_only else [self.effect],
            origins=["spec"],
        )

    def problems(self, arguments: Any) -> list[Problem]:
        return self._validator.problems(self.schema, arguments)

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self.definitions)

    def _setting(self, group: str, name: str) -> Any:
        settings = self.listed.get(group)
        return settings.get(name) if isinstance(settings, dict) else None
