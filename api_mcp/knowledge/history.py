"""What the run itself has written so far, so that the effects of its own writes are not taken for faults."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from api_mcp.json_values import fields
from api_mcp.knowledge.documents import identifiers
from api_mcp.knowledge.messages import Answer, Identity
from api_mcp.knowledge.objects import record_of, values_in_path
from api_mcp.knowledge.resources import resource_of


class History:
    def __init__(self, answers: Sequence[Answer], marker: str, may_write: Callable[[Answer], bool]) -> None:
        """`answers` is the run's own list, which goes on growing."""
        self._answers = answers
        self._mark = re.compile(rf"{marker}\w*")
        self._may_write = may_write
        self._noted = 0
        self._last_write = 0
        self._senders: dict[str, set[Identity]] = defaultdict(set)
        self._resources: dict[str, set[str]] = defaultdict(set)
        self._texts: set[str] = set()
        self._writes: dict[str, list[Answer]] = defaultdict(list)
        self._shown: dict[str, list[tuple[Answer, set[str]]]] = defaultdict(list)

    def is_fresh(self, answer: Answer) -> bool:
        """Whether nothing was written since."""
        self._catch_up()
        return (answer.id or 0) > self._last_write

    def note_reset(self) -> None:
        self._catch_up()
        self._last_write = self._noted

    def marks_in(self, text: str) -> set[str]:
        """The words in it that the run made up."""
        return set(self._mark.findall(text))

    def is_secret(self, mark: str, resource: str, reader: Identity) -> bool:
        """Whether the mark was stored only in an object of this resource, and the reader never sent it."""
        self._catch_up()
        return self._resources[mark] == {resource} and reader not in self._senders[mark]

    def was_sent(self, text: str) -> bool:
        """Whether a served write held this text. Such a test value may be in many objects, so it identifies none."""
        self._catch_up()
        return text in self._texts

    def writes_under(self, key: str) -> list[Answer]:
        """The served writes that have the key in their path."""
        self._catch_up()
        return self._writes.get(key, [])

    def has_writes_under_objects(self) -> bool:
        self._catch_up()
        return bool(self._writes)

    def writes_showing(self, key: str) -> list[tuple[Answer, set[str]]]:
        """The served POSTs that were answered with an object of this key, each with the marks that it did not send."""
        self._catch_up()
        return self._shown.get(key, [])

    def _catch_up(self) -> None:
        for answer in self._answers[self._noted :]:
            request, may_write = answer.request, self._may_write(answer)
            has_written = may_write and answer.served
            # A refused write may still have run, if the guard forgot to end the request.
            did_nothing = answer.meaning in ("missing", "invalid", "throttled")
            self._last_write = (answer.id or 0) if may_write and not did_nothing else self._last_write
            marks = self.marks_in(f"{request.query} {request.body}")
            if answer.served and request.method == "POST" and (unsent := self.marks_in(answer.text) - marks):
                for key in identifiers(record_of(answer), resource_of(request.endpoint.path)).values():
                    self._shown[key].append((answer, unsent))
            for mark in marks:
                self._senders[mark].add(answer.identity)
                self._resources[mark] |= {resource_of(request.endpoint.path)} if has_written else set()
            if has_written:
                self._texts.update(value for _, value in fields(request.body) if isinstance(value, str))
                for key in values_in_path(request):
                    self._writes[key].append(answer)
        self._noted = len(self._answers)
