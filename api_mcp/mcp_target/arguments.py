"""Valid arguments for a tool: generated, given by the user, or seen in earlier results."""

from collections.abc import Iterator, Mapping
from typing import Any

from api_mcp.cases.values import Values
from api_mcp.json_values import records
from api_mcp.lexicon.fields import meaning
from api_mcp.mcp_target.replies import Reply
from api_mcp.mcp_target.selectors import FOLDER_WORDS, KEY_MEANINGS, selectors, unused_arguments
from api_mcp.mcp_target.tools import METHOD, Tool
from api_mcp.words import singular, squashed, words

_WAITING_WORDS = frozenset({"duration", "delay", "sleep", "wait", "seconds"})


def waits(name: str) -> bool:
    return not _WAITING_WORDS.isdisjoint(words(name))


class ArgumentSource:
    """One for a run. A tool that writes is never given a value that was seen, so it meets nothing that exists."""

    def __init__(self, samples: Mapping[str, Any], marker: str) -> None:
        self._samples = samples
        self._marker = marker
        self._seen: dict[str, Any] = {}

    def values_for(self, tool: Tool) -> Values:
        return Values(tool.definitions, seed=tool.name, marker="" if tool.read_only else self._marker)

    def candidates(self, tool: Tool, values: Values, *, full: bool = False) -> Iterator[dict[str, Any]]:
        """The likeliest to work first."""
        generated = values.valid(tool.schema, full=full)
        generated = generated if isinstance(generated, dict) else {}
        generated = _fitting(tool, generated, {name: 1 for name in tool.fields if waits(name)})
        if tool.method != METHOD:
            generated = dict.fromkeys(generated, "1")  # it does for text and for a number
        if not tool.read_only:
            yield self._with_samples(tool, _fitting(tool, generated, unused_arguments(tool, generated, values)))
            return
        informed = self._with_samples(tool, _fitting(tool, generated, self._guesses(tool, generated)))
        yield informed
        if (plain := self._with_samples(tool, generated)) != informed:
            yield plain

    def has_samples(self, tool: Tool) -> bool:
        return bool(self._with_samples(tool, {}))

    def learn(self, reply: Reply, tool: Tool) -> None:
        for record in records(reply.data):
            for key, value in record.items():
                if meaning(key) in KEY_MEANINGS and isinstance(value, str | int) and str(value).isprintable():
                    # The `id` that `list_notes` gives is also a `noteId`.
                    for owner in ("", *map(singular, words(tool.name))):
                        self._seen.setdefault(owner + squashed(key), value)

    def _guesses(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        guesses = {name: "." for name in arguments if FOLDER_WORDS.intersection(words(name)[-1:])}
        owners = [*map(singular, reversed(words(tool.name))), ""]
        for name in arguments:
            keys = (owner + squashed(name) for owner in owners)
            if key := next((key for key in keys if key in self._seen), None):
                guesses[name] = self._seen[key] if tool.method == METHOD else str(self._seen[key])
        return guesses

    def _with_samples(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        """A value that was given for every tool does not choose what a destructive one acts on."""
        shared = {name: value for name, value in self._samples.items() if name in tool.fields}
        if tool.destructive:
            shared = {name: value for name, value in shared.items() if name not in selectors(tool)}
        own = self._samples.get(tool.key)
        return _fitting(tool, arguments, shared) | (own if isinstance(own, dict) else {})


def _fitting(tool: Tool, arguments: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """With those of the changes that the schema allows."""
    for name, value in changes.items():
        changed = arguments | {name: value}
        if not any(problem.at.partition(".")[0] == name for problem in tool.problems(changed)):
            arguments = changed
    return arguments
