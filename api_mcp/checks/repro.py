"""The command that shows a fault again."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from api_mcp.paths import PARAMETER, parameter_names, shape
from api_mcp.runner.messages import Answer
from api_mcp.runner.survey import Survey


class Repros:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._creations: dict[tuple[str, str], list[Answer]] = defaultdict(list)
        """By the shape of an object's path and its key there. A key may have been used again."""
        for own in survey.created:
            for slot in own.slots:
                self._creations[slot.prefix, str(own.sighting.path.get(slot.prefix))].append(own.creation.answer)

    def of(self, answer: Answer) -> str:
        """The run removes what it creates, so a request for such an object follows those that create it again."""
        steps: list[str] = []
        holes: dict[tuple[int, str], int] = {}
        for position, (prefix, key) in enumerate(_objects_named_by(answer)):
            earlier = [each for each in self._creations.get((prefix, key), []) if each.started < answer.started]
            if not earlier:
                continue
            step = _command(self._survey, earlier[-1], holes).replace("curl -i ", "curl -s ", 1)
            if place := next(_places(earlier[-1].json, key), None):
                holes[position, key] = number = len(holes) + 1
                step = f"ID{number}=$({step} | jq -er {shlex.quote(f'.{place}')})"
            steps.append(step)
        return " &&\n".join([*steps, _command(self._survey, answer, holes)])


def _objects_named_by(answer: Answer) -> Iterator[tuple[str, str]]:
    path = answer.request.endpoint.path
    for parameter in PARAMETER.finditer(path):
        yield shape(path[: parameter.end()]), str(answer.request.path_values.get(parameter[1]))


def _places(body: Any, wanted: str) -> Iterator[str]:
    """Where a value is in a body, as `jq` writes it; a field that is named `id` first."""
    if isinstance(body, dict):
        for name in sorted(body, key=lambda name: name not in ("id", "_id")):
            step = f"[{json.dumps(name)}]"
            if isinstance(body[name], dict):
                yield from (step + rest for rest in _places(body[name], wanted))
            elif str(body[name]) == wanted:
                yield step


def _command(survey: Survey, answer: Answer, holes: dict[tuple[int, str], int]) -> str:
    values = dict(answer.request.path_values)
    for position, name in enumerate(parameter_names(answer.request.endpoint.path)):
        if number := holes.get((position, str(values.get(name)))):
            values[name] = f"~ID{number}~"
    command = survey.session.curl(replace(answer, request=replace(answer.request, path_values=values)))
    for number in holes.values():
        # `~` is left alone in a URL and makes the shell word quoted, so the quotes can be closed around it.
        command = command.replace(f"~ID{number}~", f"'\"$ID{number}\"'", 1)
    return command
