"""The command that shows a fault again."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from api_mcp.paths import parameter_names, shape
from api_mcp.runner.messages import Answer
from api_mcp.runner.survey import Survey


def repro(survey: Survey, answer: Answer) -> str:
    """The run removes what it creates, so a request for such an object comes after those that create it again."""
    steps: list[str] = []
    holes: dict[tuple[int, str], int] = {}
    for creation in _creations(survey, answer):
        position = len(creation.request.path_values)
        value = _in_order(answer)[position : position + 1]
        command = _command(survey, creation, holes).replace("curl -i ", "curl -s ", 1)
        if value and (place := next(_places(creation.json, str(value[0])), None)):
            holes[position, str(value[0])] = number = len(holes) + 1
            steps.append(f"ID{number}=$({command} | jq -er {shlex.quote(f'.{place}')})")
        else:
            steps.append(command)
    return " &&\n".join([*steps, _command(survey, answer, holes)])


def _creations(survey: Survey, answer: Answer) -> list[Answer]:
    """Of the run's objects that the path names, outermost first. An ID may have been used again, so the latest."""
    path, values = shape(answer.request.endpoint.path), [str(value) for value in _in_order(answer)]
    by_position = {}
    for own in survey.created if values else ():
        creation = own.creation.answer
        position = len(creation.request.path_values)
        for slot in own.slots:
            is_named = path.startswith(slot.prefix) and values[position : position + 1] == [
                str(own.sighting.path.get(slot.prefix))
            ]
            if is_named and creation.started < answer.started:
                by_position[position] = creation
    return [by_position[position] for position in sorted(by_position)]


def _in_order(answer: Answer) -> list[Any]:
    return [answer.request.path_values.get(name) for name in parameter_names(answer.request.endpoint.path)]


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
    command: str = survey.session.curl(replace(answer, request=replace(answer.request, path_values=values)))
    for number in holes.values():
        # `~` is left alone in a URL and makes the shell word quoted, so the quotes can be closed around it.
        command = command.replace(f"~ID{number}~", f"'\"$ID{number}\"'", 1)
    return command
