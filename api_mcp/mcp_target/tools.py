"""A listed tool, prompt or resource, read leniently: a broken listing is something to report."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from api_mcp.cases.validation import Problem, Validator
from api_mcp.openapi.flatten import resolve, writable_fields
from api_mcp.openapi.schemas import adopt_schema
from detectors.model import Body, Endpoint, JsonSchema

METHOD = "TOOL"


class Tool:
    method = METHOD

    def __init__(self, listed: Mapping[str, Any], protocol: str = "") -> None:
        self.listed = listed
        self.protocol = protocol
        """The revision in which it was listed."""
        self.name = str(listed.get("name", ""))
        self.is_repeated = False
        """Another tool has the same name."""
        self.schema, self.definitions, self.broken_references = adopt_schema(listed.get("inputSchema"), "input")
        self.output_schema, self.output_definitions, _ = adopt_schema(listed.get("outputSchema"), "output")

    @property
    def key(self) -> str:
        return self.endpoint.key

    def request(self, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The JSON-RPC method and its params."""
        return "tools/call", {"name": self.name, "arguments": dict(arguments)}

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
            method=self.method,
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


class Prompt(Tool):
    """To an audit, a tool that only reads and whose arguments are all text."""

    method = "PROMPT"

    def __init__(self, listed: Mapping[str, Any]) -> None:
        given = listed.get("arguments")
        arguments = [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
        fields = {str(each.get("name")): {"type": "string"} for each in arguments}
        required = [str(each.get("name")) for each in arguments if each.get("required")]
        super().__init__(_as_tool(listed.get("name", ""), listed, fields, required))

    def request(self, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        return "prompts/get", {"name": self.name, "arguments": dict(arguments)}


class Resource(Tool):
    """A resource or a template of them. Its name is its URI, and its arguments are the template's variables."""

    method = "RESOURCE"

    def __init__(self, listed: Mapping[str, Any]) -> None:
        # The SDK takes a second to import, and reports that only name a tool do without it.
        from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

        self._template = None
        if "uriTemplate" in listed:
            with suppress(InvalidUriTemplate):
                self._template = UriTemplate.parse(str(listed["uriTemplate"]))
        names = self._template.variable_names if self._template else []
        optional = self._template.query_variable_names if self._template else ()
        fields = {name: {"type": "string", "minLength": 1} for name in names}
        uri = listed.get("uriTemplate", listed.get("uri", ""))
        super().__init__(_as_tool(uri, listed, fields, [name for name in names if name not in optional]))

    def request(self, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        values = {name: str(value) for name, value in arguments.items()}
        return "resources/read", {"uri": self._template.expand(values) if self._template else self.name}


def _as_tool(name: Any, listed: Mapping[str, Any], fields: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "name": name,
        "description": listed.get("description"),
        "inputSchema": {"type": "object", "properties": fields, "required": required},
        "annotations": {"readOnlyHint": True},
    }
