"""Settings and profiles. They cannot be created for a test, so a write may only put back what is already there."""

from typing import Any

from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.objects import record_of
from api_mcp.openapi.flatten import Definitions, writable_fields
from api_mcp.paths import shape
from api_mcp.redaction import is_secret_name
from api_mcp.runner.gate.references import leaves


class Singletons:
    def __init__(self) -> None:
        self.definitions: Definitions = {}
        self._last_read: dict[tuple[str, str], Answer] = {}

    def observe(self, answer: Answer) -> None:
        request = answer.request
        if request.method == "GET" and not request.path_values:
            self._last_read[answer.identity.name, shape(request.endpoint.path)] = answer

    def unchanged_body(self, request: Request, identity: Identity) -> dict[str, Any] | None:
        """A body that changes nothing; None unless this caller has read at the same path all that it would replace."""
        read = self._last_read.get((identity.name, shape(request.endpoint.path)))
        present = record_of(read) if read else {}
        declared = writable_fields(request.endpoint.body.schema, self.definitions) if request.endpoint.body else {}
        unseen = [name for name in declared if name not in present and not is_secret_name(name)]
        # A PUT or a POST may clear the fields that it leaves out.
        if not present or (unseen and request.method != "PATCH"):
            return None
        # A server shows a secret as asterisks, which must not be written back.
        body = {
            name: value
            for name, value in present.items()
            if (name in declared or not declared) and not any(is_secret_name(key) for key, _ in leaves({name: value}))
        }
        # With nothing to write back, the request is an order, such as to replace the token that the GET shows.
        return body if body and (declared or request.method == "PATCH" or body == present) else None

    def overwriting(self, request: Request, identity: Identity) -> str | None:
        """Why this write could lose something, if it could."""
        unchanged = self.unchanged_body(request, identity)
        if unchanged is None:
            return "Its present values cannot be read, so they could not be written back."
        if isinstance(request.body, dict) and not request.query:
            is_part = request.method == "PATCH" and all(pair in unchanged.items() for pair in request.body.items())
            if is_part or request.body == unchanged:
                return None
        return "It would overwrite existing settings with other values."
