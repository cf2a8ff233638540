"""When the run first saw each identifier. What it saw before a write was not made by that write."""

from collections import defaultdict
from typing import NamedTuple

from api_mcp.runner.gate.naming import resource_of
from api_mcp.runner.gate.places import values_in_path
from api_mcp.runner.gate.records import identifiers, records
from api_mcp.runner.messages import READS, Answer


class Sighting(NamedTuple):
    key: str
    """The field that held the value."""
    parents: tuple[str, ...]

    def may_be_under(self, parents: tuple[str, ...]) -> bool:
        """Paths of different depths may lead to the same object."""
        return self.parents == parents or len(self.parents) != len(parents)


class Seen:
    def __init__(self) -> None:
        self._moments: dict[tuple[str, str], dict[Sighting, float]] = defaultdict(dict)
        """By resource and value."""
        self._coined: set[tuple[str, str]] = set()
        """The names that were first seen when the run gave them to an object of its own."""

    def observe(self, answer: Answer) -> None:
        """Note the identifiers of the objects in a served answer."""
        request = answer.request
        resource, values = resource_of(request.endpoint.path), values_in_path(request)
        if isinstance(request.body, dict) and (answer.status == 201 or request.method != "POST"):
            names = ((resource, value) for _, value in identifiers(request.body, resource))
            self._coined.update(name for name in names if name not in self._moments)
        if request.endpoint.path.rstrip("/").endswith("}") and values and request.method in READS:
            # The last value may name the object itself, or the collection that the answer lists.
            self._note(resource, values[-1], Sighting("id", values[:-1]), answer)
        for record in records(answer.outline, resource):
            for key, value in identifiers(record, resource):
                parents = values[:-1] if value in values[-1:] else values
                self._note(resource, value, Sighting(key, parents), answer)

    def forget(self, resource: str, value: str) -> None:
        self._moments.pop((resource, value), None)

    def of(self, resource: str, value: str) -> list[Sighting]:
        return list(self._moments.get((resource, value), ()))

    def before(self, cause: Answer, resource: str, value: str) -> list[Sighting]:
        moments = self._moments.get((resource, value), {})
        return [sighting for sighting, moment in moments.items() if moment <= cause.started]

    def is_taken(self, key: str, value: str, resource: str) -> bool:
        """Whether an object that is not the run's has this name."""
        return (resource, value) not in self._coined and any(each.key == key for each in self.of(resource, value))

    def _note(self, resource: str, value: str, sighting: Sighting, answer: Answer) -> None:
        self._moments[resource, value].setdefault(sighting, answer.started + answer.duration_ms / 1000)
