"""Settings and profiles. They cannot be created for a test, so a write may only put back what is already there."""

from typing import Any

from api_mcp.cases.schemas import writable_fields
from api_mcp.paths import shape
from api_mcp.redaction import is_secret_name
from api_mcp.runner.gate import vocabulary as said
from api_mcp.runner.gate.writes import leaves
from api_mcp.runner.messages import Answer, Identity, Request
from api_mcp.words import words
from detectors.model import Inventory


class Singletons:
    def __init__(self) -> None:
        self._last_read: dict[tuple[str, str], Answer] = {}
        self.learn_routes(Inventory())

    def learn_routes(self, inventory: Inventory) -> None:
        self._definitions = inventory.definitions
        self._readable = {shape(route.path) for route in inventory.endpoints if route.method in ("GET", "ANY")}

    def observe(self, answer: Answer) -> None:
        request = answer.request
        if request.method == "GET" and not request.path_values:
            self._last_read[answer.identity.name, shape(request.endpoint.path)] = answer

    def unchanged_body(self, request: Request, identity: Identity) -> dict[str, Any] | None:
        """A body that changes nothing; None until this caller has read the same path."""
        read = self._last_read.get((identity.name, shape(request.endpoint.path)))
        if read is None or not isinstance(read.json, dict):
            return None
        inner = read.json.get("data")
        present = inner if isinstance(inner, dict) else read.json
        body = request.endpoint.body
        declared = writable_fields(body.schema, self._definitions) if body else {}
        # A server shows a secret as asterisks, which must not be written back.
        return {
            name: value
            for name, value in present.items()
            if (name in declared or not declared) and not _holds_secret({name: value})
        }

    def overwrite(self, request: Request, identity: Identity) -> str | None:
        """Why this write could lose something, if it could."""
        if isinstance(request.body, bytes | str) or _holds_secret([request.query, request.body]):
            return "It could change a given user's credentials."
        if not self.is_readable(request):
            fields = [name for name, _ in leaves([request.query, request.body])]
            risky = [name for name in fields if not said.CREDENTIAL_FIELDS.isdisjoint(words(name))]
            return f"Changing {risky[0]} could lock a given user out." if risky else None
        unchanged = self.unchanged_body(request, identity)
        if unchanged is not None and isinstance(request.body, dict) and not request.query:
            # A PUT or a POST may clear the fields that it leaves out.
            is_part = request.method == "PATCH" and all(pair in unchanged.items() for pair in request.body.items())
            if is_part or request.body == unchanged:
                return None
        return "It would overwrite existing settings with other values."

    def is_readable(self, request: Request) -> bool:
        return shape(request.endpoint.path) in self._readable


def _holds_secret(value: Any) -> bool:
    return any(is_secret_name(name) for name, _ in leaves(value))
